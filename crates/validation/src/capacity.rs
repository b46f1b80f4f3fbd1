//! Capacity searches on simulated servers whose true capacity is known from very long runs.

use tailmark::driver::{RunParams, stop_above};
use tailmark::{Driver, Events, PreparedRun};
use tailmark_analysis::capacity::compare;
use tailmark_analysis::result::capacity::{CapacityResult, SearchConfig};
use tailmark_analysis::result::{LoadAxis, LoadSeries, OverallVerdict, ResultKind, Run, RunResult};
use tailmark_core::random::Rng;
use tailmark_core::{Budget, LoadModel, Mix, Nanos, Plan, Rate, RunLength, Slo};
use tailmark_sim::{CostParam, Profile, Simulator};
use tailmark_stats::{mean, median};

/// No SLO here is met by a server that holds this many, and simulating more is slow.
const SWAMPED: u64 = 3000;
/// The truth's trace is none that a search meets.
const SEED_OF_TRUTH: u64 = u64::MAX >> 11;

#[derive(Clone, Debug)]
pub struct Server {
    pub name: String,
    pub settings: String,
    /// As `--mix` takes it, or `PROMPT/REPLY`.
    pub lengths: String,
    pub arrivals: String,
    pub slo: String,
    /// Every cost and every limit is divided by this, which multiplies the capacity by exactly as much.
    pub speedup: f64,
}

const SERVERS: [[&str; 5]; 8] = [
    ["16 slots and a queue", "max_num_seqs=16,step_ms=40", "256/32", "poisson", "ttft_p99:2s,tpot_p99:60ms"],
    [
        "A batch that slows as it grows",
        "step_ms=25,decode_us_per_seq=600,prefill_us_per_token=60",
        "lognormal:300:200/16..48",
        "poisson",
        "ttft_p99:2s,tpot_p99:50ms",
    ],
    [
        "A small KV pool that preempts",
        "step_ms=40,kv_tokens=4096,prefix_caching=off,prefill_us_per_token=50",
        "64..320/lognormal:40:20",
        "poisson",
        "ttft_p95:1s,worst_gap_p99:2s",
    ],
    ["Bursty arrivals", "max_num_seqs=24,step_ms=40", "256/16..48", "gamma:0.25", "e2e_p95:4s"],
    ["A queue that builds over ten minutes", "max_num_seqs=12,step_ms=40", "256/32", "poisson", "ttft_p99:30s"],
    ["A slow server", "max_num_seqs=4,step_ms=60,prefill_us_per_token=500", "128/24..40", "poisson", "ttft_p95:5s"],
    [
        "A large batch of mixed lengths",
        "",
        "60:300/150,30:1500/250,10:4000/400",
        "poisson",
        "ttft_p99:2s,tpot_p99:50ms",
    ],
    ["Rare long replies", "max_num_seqs=2", "997:32/16,3:32/3000", "poisson", "ttft_p99:1s"],
];

pub fn servers() -> [Server; 8] {
    SERVERS.map(|fields| {
        let [name, settings, lengths, arrivals, slo] = fields.map(String::from);
        Server { name, settings, lengths, arrivals, slo, speedup: 1.0 }
    })
}

impl Server {
    /// Its costs, limits, lengths and arrivals are drawn from `key`. Its SLO is a drawn multiple of one user's latency.
    pub fn random(key: u64) -> Self {
        let mut draws = Rng::new(key);
        let [kind_of_lengths, kind_of_arrivals, kind_of_slo, kind_of_rank] = [(); 4].map(|()| draws.uniform());
        let mut between = |low: f64, high: f64| (low * (high / low).powf(draws.uniform()) * 10.0).round() / 10.0;
        // No prompts share a prefix, so the cache would only slow the simulation.
        let settings = format!(
            "step_ms={},prefill_us_per_token={},decode_us_per_seq={},context_ns_per_token={},max_num_seqs={:.0},\
             kv_tokens={:.0},max_num_batched_tokens={:.0},max_model_len=32768,prefix_caching=off",
            between(8.0, 50.0),
            between(15.0, 120.0),
            between(20.0, 500.0),
            between(10.0, 100.0),
            between(8.0, 512.0),
            between(33e3, 8e5),
            between(1024.0, 8192.0)
        );
        let (prompt, reply, spread) = (between(100.0, 800.0), between(24.0, 128.0), between(0.3, 1.0));
        let class = |prompts: f64, replies: f64| format!("{:.0}/{:.0}", prompts * prompt, replies * reply);
        let lengths = match kind_of_lengths {
            ..0.5 => {
                let (middle, long) =
                    (class(between(2.0, 5.0), between(1.0, 2.0)), class(between(5.0, 14.0), between(1.0, 3.0)));
                format!("60:{},{:.0}:{middle},{:.0}:{long}", class(1.0, 1.0), between(15.0, 40.0), between(3.0, 15.0))
            }
            ..0.85 => [prompt, reply].map(|mean| format!("lognormal:{mean:.0}:{:.0}", spread * mean)).join("/"),
            _ => class(1.0, 1.0),
        };
        let arrivals = if kind_of_arrivals < 0.2 { "gamma:0.5" } else { "poisson" }.into();
        let (ttft, others) = (between(4.0, 40.0), between(2.0, 10.0));
        let limits = match kind_of_slo {
            ..0.5 => vec![("ttft", ttft), ("tpot", others)],
            ..0.8 => vec![("ttft", ttft)],
            _ => vec![("e2e", others)],
        };
        let rank = if kind_of_rank < 0.6 { 99 } else { 95 };
        let unlimited =
            Self { name: format!("Random {key}"), settings, lengths, arrivals, slo: "e2e_p99:1h".into(), speedup: 1.0 };
        let (mut server, ready) = unlimited.start(SEED_OF_TRUTH, "run_jitter=0");
        let plan = Plan { length: RunLength::Requests(500), ..LoadAxis::Concurrency.at(1.0).over(&ready.plan) };
        let alone = run(&mut server, &ready, 0, &plan).expect("one user is served").metrics;
        let limit = |(latency, factor): (&str, f64)| {
            let millis = alone.get(&format!("{latency}_p{rank}_ms")).expect("it is a usual metric");
            format!("{latency}_p{rank}:{:.0}ms", factor * millis)
        };
        Self { slo: limits.into_iter().map(limit).collect::<Vec<_>>().join(","), ..unlimited }
    }

    fn start(&self, seed: u64, more: &str) -> (Simulator, PreparedRun) {
        let settings = [&self.settings, more].into_iter().filter(|it| !it.is_empty()).map(String::from);
        let mut profile = Profile::open("default", &settings.collect::<Vec<_>>()).expect("its settings are sound");
        let times = CostParam::ALL.into_iter().filter(|cost| cost.key != "step_jitter");
        times.for_each(|cost| *(cost.of)(&mut profile) /= self.speedup);
        let mut slo: Slo = self.slo.parse().expect("its SLO is sound");
        slo.0.iter_mut().for_each(|it| it.limit = Nanos::from_secs_f64(it.limit.secs() / self.speedup));
        let mix = self.lengths.contains(',').then(|| self.lengths.parse::<Mix>().expect("its mix is sound"));
        let [prompt_tokens, output_tokens] = mix.as_ref().map(Mix::spans).unwrap_or_else(|| {
            let pair = self.lengths.split_once('/').expect("it has two lengths");
            [pair.0, pair.1].map(|lengths| lengths.parse().expect("its lengths are sound"))
        });
        let arrivals = self.arrivals.parse().expect("its arrivals are sound");
        let plan = Plan {
            prompt_tokens,
            output_tokens,
            mix,
            seed,
            vary_seed: true,
            shape: LoadModel::Open { rate: Rate::nearest(1.0), arrivals, cap: None },
            slo,
            ..Plan::default()
        };
        let ready = PreparedRun::without_checks(plan, None, profile.server_info(), Budget::default());
        (Simulator::new(profile), ready.expect("its requests fit"))
    }

    /// The rate at which one run of this many requests just meets the SLO, to about that run's own noise.
    pub fn truth(&self, requests: f64) -> f64 {
        let (mut server, ready) = self.start(SEED_OF_TRUTH, "run_jitter=0");
        let mut holds =
            |rate: f64, requests: f64| meets(&mut server, &ready, 0, rate, Nanos::from_secs_f64(requests / rate));
        // Short runs find the neighbourhood, and long ones move its edges if they must.
        let (mut low, mut high) = (0.25_f64, 128.0_f64);
        while high > 1.04 * low {
            let middle = (low * high).sqrt();
            if holds(middle, requests / 20.0) { low = middle } else { high = middle }
        }
        let first = high;
        while !holds(low, requests) {
            (low, high) = (low / 1.04, low);
        }
        while high >= first && holds(high, requests) {
            (low, high) = (high, high * 1.04);
        }
        while high > (1.0 + 2.2 / requests.sqrt()) * low {
            let middle = (low * high).sqrt();
            if holds(middle, requests) { low = middle } else { high = middle }
        }
        (low * high).sqrt()
    }

    /// tailmark's own search.
    pub fn search(&self, recipe: SearchConfig, seed: u64) -> CapacityResult {
        let (mut server, ready) = self.start(seed, "");
        let begun = RunResult::new(ready.plan.clone(), seed, ready.environment.clone(), Default::default());
        let mut search = CapacityResult::new(LoadSeries::new(ResultKind::Capacity, begun), recipe);
        Driver::new(&ready, &mut server, &Events::silent()).search(&mut search);
        search
    }
}

/// How some searches of one server did against its truth.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// The share whose rate was more than 1% above it.
    pub above: f64,
    /// Of the rate over the truth, less 1.
    pub median_error: f64,
    /// The share whose interval held it.
    pub coverage: f64,
    pub mean_minutes: f64,
}

impl Score {
    pub fn of(searches: &[CapacityResult], truth: f64) -> Self {
        let errors = searches.iter().map(|search| search.capacity.as_ref().map_or(0.0, |it| it.rate) / truth - 1.0);
        let bounds = searches.iter().filter_map(|search| search.capacity.as_ref().and_then(|it| it.low.zip(it.high)));
        let share = |count: usize| count as f64 / searches.len() as f64;
        Self {
            above: share(errors.clone().filter(|error| *error > 0.01).count()),
            median_error: median(errors).unwrap_or(f64::NAN),
            coverage: share(bounds.filter(|(low, high)| (*low..=*high).contains(&truth)).count()),
            mean_minutes: mean(searches.iter().map(|search| search.load_time().secs() / 60.0)).unwrap_or(f64::NAN),
        }
    }
}

/// The share of pairs of a baseline and a candidate that `compare` gives one of `verdicts`, with no restart noise.
pub fn share_judged(baselines: &[CapacityResult], candidates: &[CapacityResult], verdicts: &[OverallVerdict]) -> f64 {
    // Each comparison estimates both capacities again, so each baseline meets only a few candidates.
    let partners =
        |at: usize| (0..candidates.len().min(5)).map(move |step| &candidates[(at + step) % candidates.len()]);
    let pairs = baselines.iter().enumerate().flat_map(|(at, baseline)| partners(at).map(move |it| (baseline, it)));
    let judged = pairs.map(|(a, b)| f64::from(verdicts.contains(&compare(("", a), ("", b), 0.02, 0.0, &[]).outcome)));
    mean(judged).unwrap_or(f64::NAN)
}

fn meets(server: &mut Simulator, ready: &PreparedRun, index: u32, rate: f64, span: Nanos) -> bool {
    let plan = Plan { length: RunLength::Time(span), ..LoadAxis::Rate.at(rate).over(&ready.plan) };
    run(server, ready, index, &plan).is_some_and(|run| run.is_whole() && run.slo.iter().all(|check| check.met))
}

fn run(server: &mut Simulator, ready: &PreparedRun, index: u32, plan: &Plan) -> Option<Run> {
    let params = RunParams { watch: Some(&mut stop_above(SWAMPED)), ..RunParams::new(plan, index, index.into()) };
    Some(Driver::new(ready, server, &Events::silent()).run_once(params).ok()?.run)
}
