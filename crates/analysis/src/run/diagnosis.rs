//! What held a run back. Each finding gives its evidence, and none is made without any.

use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{LoadModel, Nanos, Plan, RequestRecord, SchedulerLimits, Throttle, WarningCode as Code, Window};
use tailmark_util::text::{counted, grouped, percent};

use super::health::RELIEF;
use super::stalls::{PrefillStalls, Stalls};
use super::telemetry::{ENGINE_METRICS, SLOWDOWNS, Seen};
use crate::result::{Bottleneck, Diagnosis, Run};

/// A wait is a cause from this share of the mean TTFT.
const WAIT_SHARE: f64 = 0.25;
/// A wait that comes to more, beyond the error of sampling, was partly that of other requests.
const MAX_WAIT_SHARE: f64 = 1.1;
const MIN_QUEUED_SHARE: f64 = 0.1;
/// Without the engine's queue: the median TTFT over the quickest of a like prompt, and their distance in tokens' times.
const TIMES_QUICKEST: f64 = 4.0;
const TOKENS_WAITED: f64 = 20.0;
const MIN_OUTSIDE: f64 = 2.0;
const MIN_PREEMPTED_SHARE: f64 = 0.01;
/// Enough to set the p95 of the worst gap.
const MIN_STALLED_SHARE: f64 = 0.05;
const MIN_STALLS: u64 = 2;
const MIN_CAPPED_SHARE: f64 = 0.5;
/// Of the requests that were sent, beside a few that the window's edges cut.
const MIN_KEPT_UP_SHARE: f64 = 0.9;
const CUT_BY_EDGES: f64 = 2.0;
const MIN_ARRIVALS: u64 = 10;
/// Of the offered rate.
const MIN_COMPLETED_SHARE: f64 = 0.75;
/// Of the mean E2E.
const MAX_CAP_WAIT_SHARE: f64 = 0.05;
/// Waiting in a queue spreads TTFT: an M/M/1 queue's p95 is over four times its median.
const UNQUEUED_SPREAD: f64 = 2.0;
/// Of the KV pool, and of the limit on sequences.
const FULL_SHARE: f64 = 0.9;
/// With this many sequences compute is usually the limit, and more of them only slow each one.
const LARGE_BATCH: f64 = 256.0;

/// What was seen, and what to try.
type Finding = (String, String);

/// Whether requests found the server free: by its queue where it shows one, else by the spread of their latency.
pub(crate) fn is_unqueued(plan: &Plan, value_of: impl Fn(&str) -> Option<f64>) -> Option<bool> {
    let spread =
        |latency: Latency| Some(value_of(&latency.at(Stat::P95).key())? / value_of(&latency.at(Stat::P50).key())?);
    let of_lengths = f64::from(plan.max_tokens().0) / plan.mean_tokens().0;
    let by_spread = || Some(spread(Latency::Ttft).or(spread(Latency::E2e))? <= UNQUEUED_SPREAD * of_lengths);
    if is_held_back(plan, &value_of) {
        return Some(false);
    }
    value_of(metric::QUEUE_P95).map(|queue| queue < 0.5).or_else(by_spread)
}

/// Whether an open loop's requests waited behind its cap, where the engine's queue doesn't show them, or were completed
/// far more slowly than they were offered.
fn is_held_back(plan: &Plan, value_of: impl Fn(&str) -> Option<f64>) -> bool {
    let offered = plan.shape.rate().map(|rate| plan.course.as_ref().map_or(rate, |course| course.mean()));
    // Random arrivals may fall short of their rate by two standard deviations.
    let noise = value_of(metric::REQUESTS).map_or(0.0, |requests| 2.0 / requests.sqrt());
    let is_behind = offered
        .zip(value_of(metric::REQUEST_RATE))
        .is_some_and(|(offered, done)| done < (MIN_COMPLETED_SHARE - noise) * offered);
    let waited = value_of(metric::CAP_WAIT).zip(value_of(&Latency::E2e.at(Stat::Mean).key()));
    is_behind || waited.is_some_and(|(waited, e2e)| waited > MAX_CAP_WAIT_SHARE * e2e)
}

/// What only single records show.
pub(super) struct DiagnosisInputs {
    stalls: Stalls,
    mean_prompt_tokens: f64,
    /// In any phase, of a prompt of at least the mean length that no cache can have held.
    quickest_ttft: Option<Nanos>,
}

impl DiagnosisInputs {
    pub fn new(plan: &Plan) -> Self {
        Self { stalls: Stalls::default(), mean_prompt_tokens: plan.mean_tokens().0.floor(), quickest_ttft: None }
    }

    pub fn add(&mut self, record: &RequestRecord) {
        self.stalls.add(record);
        let new_tokens = record.planned_prompt_tokens.saturating_sub(record.reusable_tokens);
        if record.succeeded() && f64::from(new_tokens) >= self.mean_prompt_tokens {
            self.quickest_ttft = self.quickest_ttft.into_iter().chain(record.ttft()).min();
        }
    }

    pub fn diagnose(self, run: &Run, plan: &Plan, limits: SchedulerLimits, seen: &Seen) -> Vec<Diagnosis> {
        let is_measured = !run.warns(Code::NothingMeasured) && !run.warns(Code::ServerLost);
        let Some(window) = run.window.filter(|_| is_measured) else { return Vec::new() };
        let case = DiagnosedRun { run, plan, limits, seen, window };
        let (client, preemption) = (case.client(), case.preemption());
        let queueing = case.queueing(self.quickest_ttft.filter(|_| client.is_none()), preemption.is_some());
        let queueing = queueing
            .into_iter()
            .chain(case.waiting_outside())
            .reduce(|(seen, advice), (more, other)| (format!("{seen}; and {more}"), format!("{advice}; {other}")));
        let is_held_back = client.is_some() || preemption.is_some() || queueing.is_some();
        // A client that reads late sees gaps in all its streams too.
        let stalls = self.stalls.by_prefills(window).filter(|_| !run.warns(Code::ClientOverloaded));
        let found = [
            (Bottleneck::Client, client),
            (Bottleneck::Throttling, case.throttling()),
            (Bottleneck::Preemption, preemption),
            (Bottleneck::Queueing, queueing),
            (Bottleneck::PrefillStalls, stalls.and_then(|stalls| case.prefill_stalls(&stalls))),
            (Bottleneck::ArrivalBound, case.arrival_bound().filter(|_| !is_held_back)),
        ];
        let diagnosis =
            |cause, (seen, advice): Finding| Diagnosis { cause, message: format!("{seen}; {advice}"), advice };
        found.into_iter().filter_map(|(cause, finding)| Some(diagnosis(cause, finding?))).collect()
    }
}

struct DiagnosedRun<'a> {
    run: &'a Run,
    plan: &'a Plan,
    limits: SchedulerLimits,
    seen: &'a Seen,
    window: Window,
}

fn time(millis: f64) -> Nanos {
    Nanos::from_millis_f64(if millis >= 10.0 { millis.round() } else { millis })
}

impl DiagnosedRun<'_> {
    /// An engine that did not serve the whole run is no evidence about it.
    fn get(&self, key: &str) -> Option<f64> {
        self.run.metrics.get(key).filter(|_| !(ENGINE_METRICS.contains(&key) && self.run.warns(Code::PartialTelemetry)))
    }

    fn latency(&self, latency: Latency, stat: Stat) -> Option<f64> {
        self.get(&latency.at(stat).key())
    }

    /// To the first token, or to the end of a reply that is not streamed.
    fn mean_response(&self) -> Option<(f64, &'static str)> {
        [Latency::Ttft, Latency::E2e].into_iter().find_map(|it| Some((self.latency(it, Stat::Mean)?, it.label())))
    }

    fn client(&self) -> Option<Finding> {
        let is_strain = |code| matches!(code, Code::ClientOverloaded | Code::ClientResources | Code::ClientCpu);
        if let Some(warning) = self.run.warnings.iter().find(|warning| is_strain(warning.code)) {
            let seen = warning.message.trim_end_matches(RELIEF).trim_end_matches("; ");
            return Some((seen.into(), RELIEF.into()));
        }
        let ((response, name), wait) = (self.mean_response()?, self.get(metric::CAP_WAIT)?);
        let cap = self.plan.shape.width().filter(|_| wait >= WAIT_SHARE * response)?;
        let (wait, response) = (time(wait), time(response));
        let seen = format!("requests waited {wait} on average in the client, of a mean {name} of {response}");
        Some((seen, format!("its own cap of {cap} in flight holds them back: raise --concurrency, or leave it out")))
    }

    fn throttling(&self) -> Option<Finding> {
        let share = |reason: Throttle| Some((reason.names().1, self.get(reason.names().0)?));
        let slowdown = SLOWDOWNS.iter().filter_map(|(reason, _)| share(*reason)).max_by(|a, b| a.1.total_cmp(&b.1));
        let mut cap = [Throttle::PowerCap, Throttle::Unspecified].into_iter().filter_map(share);
        let ((reason, share), advice) = match slowdown.filter(|_| self.run.warns(Code::GpuSlowdown)) {
            Some(slowdown) => (slowdown, "look at the host's cooling and power supply"),
            None => (
                cap.find(|(_, share)| *share >= MIN_CAPPED_SHARE)?,
                "a power cap is usual at full load; a host with another limit will measure differently",
            ),
        };
        let signs = [
            self.get(metric::GPU_CLOCK).map(|clock| format!(", at {} MHz", grouped(clock.round() as u64))),
            self.get(metric::GPU_TEMPERATURE).map(|degrees| format!(", up to {degrees:.0} °C")),
            self.seen.power_limit_w.map(|limit| format!(", with a limit of {limit:.0} W")),
        ];
        let signs: String = signs.into_iter().flatten().collect();
        Some((format!("a GPU was under {reason} for {} of the window{signs}", percent(share)), advice.into()))
    }

    fn preemption(&self) -> Option<Finding> {
        let (count, requests) = (self.get(metric::PREEMPTIONS)?, self.get(metric::REQUESTS)?);
        let pool = self.get(metric::KV_USAGE_MAX).map(|it| format!(", with its KV pool up to {} full", percent(it)));
        let gaps =
            self.latency(Latency::WorstGap, Stat::Max).map(time).zip(self.latency(Latency::Itl, Stat::P50).map(time));
        let gaps = gaps.map(|(worst, typical)| format!(", and a stream stalled for up to {worst} (usually {typical})"));
        let signs: String = pool.into_iter().chain(gaps).collect();
        let seen = format!("{} in {}{signs}", counted(count as u64, "time"), counted(requests as u64, "request"));
        let advice = "give the engine a larger KV pool, or let it run fewer sequences at once";
        (count >= 1.0 && count >= MIN_PREEMPTED_SHARE * requests)
            .then(|| (format!("the engine preempted {seen}"), advice.into()))
    }

    fn queueing_advice(&self) -> String {
        let limit = self.limits.max_sequences.map(f64::from).zip(self.get(metric::RUNNING_MEAN));
        let is_pool_full = self.get(metric::KV_USAGE_MAX).is_some_and(|used| used >= FULL_SHARE);
        match limit {
            _ if is_pool_full => "the KV pool is full: enlarge it, lower the load, or add a replica".into(),
            Some((limit, running)) if running < FULL_SHARE * limit || limit >= LARGE_BATCH => {
                "lower the load, or add a replica".into()
            }
            // More than the limit are running where there are several replicas.
            Some((limit, running)) if running.round() <= limit => {
                format!("raise the engine's limit of {}, or lower the load", counted(limit as u64, "sequence"))
            }
            _ => "lower the load, add a replica, or let the engine run more sequences".into(),
        }
    }

    fn queueing(&self, quickest_ttft: Option<Nanos>, is_preempting: bool) -> Option<Finding> {
        let Some((queue, share)) = self.get(metric::QUEUE_MEAN).zip(self.seen.queued_share) else {
            return self.queueing_by_latency(quickest_ttft).map(|seen| (seen, self.queueing_advice()));
        };
        let (response, name) = self.mean_response()?;
        // Little's law.
        let time_each = self.window.span().millis() / self.get(metric::REQUESTS)?;
        let mut wait = (queue - self.seen.queued_or_prefill).max(0.0) * time_each;
        // Of the requests that may have been in prefill, only the latency shows whether they waited.
        if self.seen.queued_or_prefill > 0.0 && self.queueing_by_latency(quickest_ttft).is_some() {
            wait = wait.max(queue * time_each - quickest_ttft?.millis());
        }
        let is_cause = wait >= WAIT_SHARE * response || self.run.warns(Code::QueueGrowing);
        let running = self.get(metric::RUNNING_MEAN).map(|running| format!(" beside {running:.1} running"));
        // The law holds only for a steady queue of the measured requests.
        let is_steady = self.plan.course.is_none() && !self.run.warns(Code::QueueGrowing);
        let (share_of_wait, advice) = if is_preempting {
            (String::new(), "those that were preempted wait there too".into())
        } else if self.run.warns(Code::ForeignTraffic) {
            (String::new(), "someone else's requests wait there too".into())
        } else if is_steady && wait <= MAX_WAIT_SHARE * response {
            let (wait, response) = (time(wait.min(response)), time(response));
            (format!(": about {wait} of a mean {name} of {response}"), self.queueing_advice())
        } else {
            (String::new(), self.queueing_advice())
        };
        let seen =
            format!("the engine had a queue for {} of the window, of {queue:.1} requests on average", percent(share));
        (share >= MIN_QUEUED_SHARE && is_cause).then(|| (seen + &running.unwrap_or_default() + &share_of_wait, advice))
    }

    /// In a steady closed loop, Little's law gives the requests in flight, and the engine should hold them all.
    fn waiting_outside(&self) -> Option<Finding> {
        let LoadModel::Closed { concurrency } = self.plan.shape else { return None };
        let by_law = self.get(metric::REQUEST_RATE)? * self.latency(Latency::E2e, Stat::Mean)? / 1000.0;
        let in_flight = by_law.min(concurrency.get().into());
        let held = self.get(metric::QUEUE_MEAN)? + self.get(metric::RUNNING_MEAN)?;
        let waited = (in_flight - held) / in_flight * self.latency(Latency::E2e, Stat::Mean)?;
        let is_comparable = self.plan.course.is_none() && !self.run.warns(Code::NoTelemetry);
        // Requests that were outside had no tokens meanwhile, or else the readings missed them by chance.
        let fits_ttft = self.mean_response()?.0 >= waited / 2.0;
        // An engine sets its gauges once a step, so they miss the requests that came during a long one.
        let step = self.latency(Latency::WorstGap, Stat::Max).unwrap_or(0.0);
        let skipped = match self.seen.steps_between_updates {
            Some(steps) => f64::from(steps) * self.latency(Latency::Tpot, Stat::Mean)?,
            None => 0.0,
        };
        let outlasts_steps = step + skipped < waited / 2.0;
        (is_comparable && fits_ttft && outlasts_steps && in_flight - held >= MIN_OUTSIDE.max(WAIT_SHARE * in_flight))
            .then(|| {
                let seen =
                    format!("of {in_flight:.1} requests in flight the engine's batch and queue held only {held:.1}");
                (seen, "requests wait in front of the engine: check the network, gateway and HTTP layer".into())
            })
    }

    fn queueing_by_latency(&self, quickest_ttft: Option<Nanos>) -> Option<String> {
        let (quickest, median) = (quickest_ttft?.millis(), self.latency(Latency::Ttft, Stat::P50)?);
        let pace = self.latency(Latency::Tpot, Stat::P50)?;
        let seen =
            format!("the median TTFT was {}, where a prompt as long took {} at best", time(median), time(quickest));
        let has_waited = median > TIMES_QUICKEST * quickest && median - quickest > TOKENS_WAITED * pace;
        has_waited.then(|| seen + " (the engine's queue was not seen)")
    }

    fn prefill_stalls(&self, stalls: &PrefillStalls) -> Option<Finding> {
        let advice = match self.limits {
            SchedulerLimits { chunked_prefill: Some(false), .. } => "turn on chunked prefill".into(),
            SchedulerLimits { tokens_per_step: Some(tokens), .. } => {
                format!("lower the engine's limit of {} tokens a step", grouped(tokens.into()))
            }
            SchedulerLimits { .. } => "let the engine prefill fewer tokens in one step".to_string(),
        };
        let (typical, length) = (time(self.latency(Latency::Itl, Stat::P50)?), time(stalls.length.millis()));
        let (times, tokens) = (counted(stalls.count, "time"), grouped(stalls.prompt_tokens as u64));
        let (end, apart) = match stalls.prompts as u64 {
            ..=1 => (format!("a prompt of {tokens} tokens had its first token"), ", or serve long prompts apart"),
            count => (format!("{count} prompts of up to {tokens} tokens had their first tokens"), ""),
        };
        let seen = format!("{times}, typically {:.0} streams slowed together for {length}", stalls.streams);
        let is_often = stalls.count >= MIN_STALLS && stalls.per_request >= MIN_STALLED_SHARE;
        is_often.then(|| (format!("{seen} (a gap is usually {typical}), until {end}"), advice + apart))
    }

    fn arrival_bound(&self) -> Option<Finding> {
        let (sent, done) = (self.get(metric::SEND_RATE)?, self.get(metric::REQUEST_RATE)?);
        let kept_up = done >= MIN_KEPT_UP_SHARE * sent - CUT_BY_EDGES / self.window.span().secs();
        let is_pressed =
            [Code::QueueGrowing, Code::RateShortfall, Code::Errors].into_iter().any(|it| self.run.warns(it));
        let is_clear = self.run.metrics.count(metric::REQUESTS) >= MIN_ARRIVALS && kept_up && !is_pressed;
        // A queue that is mostly prefills is not empty at any load.
        let is_of_prefills = self.get(metric::QUEUE_MEAN).is_some_and(|all| self.seen.queued_or_prefill > all / 2.0);
        let value_of = |key: &str| self.get(key).filter(|_| !(is_of_prefills && key == metric::QUEUE_P95));
        let queue = match value_of(metric::QUEUE_P95) {
            Some(_) => "the engine's queue was empty at p95",
            None => "the spread of latencies shows no long queue",
        };
        (is_clear && is_unqueued(self.plan, value_of)?).then(|| {
            let seen = format!("{sent:.2} requests a second came and {done:.2} were done, and {queue}");
            (seen, "the server keeps up, so the load sets the throughput and no setting will raise it".into())
        })
    }
}
