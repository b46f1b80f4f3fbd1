//! Two seconds of the planned load, sent by the real client to embedded servers that know the true times.

use std::collections::HashMap;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use tailmark_analysis::health::{LATE, too_many_late};
use tailmark_analysis::result::PlannedLoad;
use tailmark_core::{
    Api, Arrivals, Backend, BackendError, Budget, LengthDistribution, LoadModel, Nanos, Plan, Rate, RequestRecord,
    RunInput, RunLength, Target, TimestampSource,
};
use tailmark_http::reference_server::{ReferenceServer, ResponseShape, TrueTimings};
use tailmark_http::{ConnectionConfig, ProxyChoice, Threads};
use tailmark_workload::{PromptGenerator, SyntheticRequests};

use super::probe_requests::RecordCollector;
use crate::connect::client_of;

const SPAN_SECS: f64 = 2.0;
const MAX_ROUNDS: u32 = 3;
const LONGEST_REPLY: Nanos = Nanos::from_millis(500);
const TIMEOUT: Nanos = Nanos::from_secs(15);
/// Enough requests for a p99, however light the planned load.
const MIN_RATE: f64 = 150.0;
/// What one server surely keeps up with, each second.
const SERVER_CHUNKS: f64 = 40_000.0;
const SERVER_REQUESTS: f64 = 2000.0;
const SERVER_PROMPT_TOKENS: f64 = 2e6;
const MAX_SERVERS: usize = 8;
/// A longer request may take several writes, and the time between those is no error of the client's.
const MAX_PROMPT_TOKENS: f64 = 4000.0;
/// Both ends of a connection are in this process, and random arrivals open more than the mean.
const FILES_A_STREAM: f64 = 4.0;
const SPARE_FILES: u64 = 128;

/// An open loop with as many streams, chunks and prompt bytes as the planned load, in replies that are short enough.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SelfTestPlan {
    pub rate: f64,
    pub prompt_tokens: u32,
    pub output_tokens: u32,
    pub gap: Nanos,
    pub servers: usize,
    /// Of the planned load: less than 1 where the servers or the open files would not do for all of it.
    pub share: f64,
}

impl SelfTestPlan {
    pub fn new(load: &PlannedLoad, cores: usize, open_files: Option<u64>) -> Self {
        let (chunks, gap) = (load.chunks_per_s(), load.tpot.min(Nanos(LONGEST_REPLY.0 / 2)));
        let prompt_flow = load.requests_per_s() * f64::from(load.prompt_tokens);
        let max_tokens = (LONGEST_REPLY.secs() / gap.secs()).min(load.output_tokens.into());
        let tokens = (chunks / MIN_RATE).min(max_tokens).floor().max(2.0);
        let rate = (chunks / tokens).max(load.requests_per_s()).max(prompt_flow / MAX_PROMPT_TOKENS).max(MIN_RATE);
        let work = (rate * tokens / SERVER_CHUNKS).max(rate / SERVER_REQUESTS).max(prompt_flow / SERVER_PROMPT_TOKENS);
        let servers = (work.ceil() as usize).min(cores / 2).clamp(1, MAX_SERVERS);
        let files = FILES_A_STREAM * rate * (tokens + 1.0) * gap.secs();
        let room = open_files.map_or(f64::INFINITY, |limit| limit.saturating_sub(SPARE_FILES) as f64);
        let share = (servers as f64 / work).min(room / files).min(1.0);
        let prompt_tokens = (prompt_flow / rate).ceil().max(1.0) as u32;
        Self { rate: rate * share, prompt_tokens, output_tokens: tokens as u32, gap, servers, share }
    }

    fn plan(&self, urls: Vec<String>) -> Plan {
        let (url, replicas) = (urls.first().cloned(), if urls.len() > 1 { urls } else { Vec::new() });
        Plan {
            target: Target { url, replicas, model: "reference".into(), ..Target::default() },
            prompt_tokens: LengthDistribution::exactly(self.prompt_tokens),
            output_tokens: LengthDistribution::exactly(self.output_tokens),
            shape: LoadModel::Open { rate: Rate::nearest(self.rate), arrivals: Arrivals::Poisson, cap: None },
            warmup: RunLength::Requests(0),
            length: RunLength::Requests((self.rate * SPAN_SECS).ceil() as u64),
            timeout: TIMEOUT,
            ..Plan::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SelfTestResult {
    /// Of the planned load.
    pub share: f64,
    pub clock: TimestampSource,
    /// What the client used, without the servers.
    pub cores: f64,
    /// The share of a core that its busiest I/O thread used.
    pub busiest_thread: f64,
    pub times: TimingErrors,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TimingErrors {
    /// How long after it was due each request was sent.
    pub send_lags: Vec<Nanos>,
    /// How long each reply may have lain unread, which a run counts as lag too.
    pub read_lags: Vec<Nanos>,
    /// How far each of the client's times was from the server's, either way.
    pub ttft_errors: Vec<Nanos>,
    pub gap_errors: Vec<Nanos>,
}

/// Whether a run with these lags would be invalid.
pub(crate) fn would_invalidate_a_run(lags: &[Nanos]) -> bool {
    too_many_late(lags.iter().filter(|lag| **lag > LATE).count() as u64, lags.len())
}

/// One stall is over 1% of so short a round, so a round that would invalidate a run gets more to go with it. All count.
pub fn until_clear(
    mut round: impl FnMut() -> Result<SelfTestResult, BackendError>,
) -> Result<SelfTestResult, BackendError> {
    let mut all = round()?;
    for done in (1..MAX_ROUNDS).map(f64::from) {
        if !would_invalidate_a_run(&all.times.send_lags) && !would_invalidate_a_run(&all.times.read_lags) {
            break;
        }
        let SelfTestResult { cores, busiest_thread, times, .. } = round()?;
        all.cores += (cores - all.cores) / (done + 1.0);
        all.busiest_thread += (busiest_thread - all.busiest_thread) / (done + 1.0);
        all.times.send_lags.extend(times.send_lags);
        all.times.read_lags.extend(times.read_lags);
        all.times.ttft_errors.extend(times.ttft_errors);
        all.times.gap_errors.extend(times.gap_errors);
    }
    Ok(all)
}

/// One round. Says why, if it could not be run.
pub fn run_round(
    test: &SelfTestPlan,
    clock: TimestampSource,
    threads: Threads,
) -> Result<SelfTestResult, BackendError> {
    if test.rate < 1.0 {
        return Err(BackendError("the limit on open files is too low".into()));
    }
    let pace = ResponseShape { tokens: test.output_tokens, gap: test.gap };
    let servers: Vec<_> = (0..test.servers)
        .map(|_| ReferenceServer::start(pace))
        .collect::<Result<_, _>>()
        .map_err(|error| BackendError(format!("no server can be started on loopback: {error}")))?;
    let plan = test.plan(servers.iter().map(ReferenceServer::url).collect());
    let access = |server: &ReferenceServer| {
        let endpoint = server.url().parse().map_err(|why| BackendError(format!("{why}")))?;
        Ok(ConnectionConfig { clock, proxy: ProxyChoice::Direct, ..ConnectionConfig::to(endpoint) })
    };
    let accesses = servers.iter().map(access).collect::<Result<Vec<_>, BackendError>>()?;
    let mut client = client_of(&accesses, threads).map_err(|error| BackendError(error.to_string()))?;
    let source = SyntheticRequests { plan: &plan, writer: &PromptGenerator::new(None, Api::Chat), seed: 0, salt: 0 };
    let order = RunInput { plan: &plan, index: 0, tag: "self-test", budget: Budget::default() };

    let (mut kept, cpu_before) = (RecordCollector::default(), process_cpu());
    let end = client.run(&order, &source, &mut kept)?;
    let (mut cpu, mut truths) = (process_cpu() - cpu_before, Vec::new());
    for server in servers {
        let log = server.finish().map_err(|error| BackendError(format!("the embedded server failed: {error}")))?;
        cpu = cpu - log.cpu;
        truths.extend(log.replies);
    }
    Ok(SelfTestResult {
        share: test.share,
        clock: client.clock(),
        cores: cpu.secs() / SPAN_SECS,
        busiest_thread: end.client.map_or(0.0, |client| client.busiest_thread_cpu),
        times: TimingErrors::of(&kept.0, &truths)?,
    })
}

fn process_cpu() -> Nanos {
    clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).map_or(Nanos::ZERO, |time| Duration::from(time).into())
}

impl TimingErrors {
    /// Compares each record with the server's own times.
    fn of(records: &[RequestRecord], truths: &[TrueTimings]) -> Result<Self, BackendError> {
        if let Some(failure) = records.iter().find_map(RequestRecord::failure) {
            return Err(BackendError(format!("a request to the embedded server failed: {failure}")));
        }
        let truths: HashMap<_, _> = truths.iter().map(|truth| (truth.id, &truth.sent)).collect();
        let apart = |seen: Nanos, real: Nanos| Nanos(seen.0.abs_diff(real.0));
        let (mut ttft_errors, mut gap_errors) = (Vec::new(), Vec::new());
        for record in records {
            let sent = truths.get(&record.id).filter(|sent| sent.len() == record.chunk_gaps.len());
            let sent = sent
                .ok_or_else(|| BackendError("the client and the embedded server did not see the same tokens".into()))?;
            let first = record.chunk_times().zip(*sent).next();
            ttft_errors.extend(first.map(|(seen, real)| apart(seen - record.sent_at(), *real)));
            gap_errors.extend(record.gaps().iter().zip(sent.windows(2)).map(|(seen, it)| apart(*seen, it[1] - it[0])));
        }
        let send_lags = records.iter().map(|record| record.start - record.due).collect();
        let read_lags = records.iter().map(|record| record.read_lag).collect();
        Ok(Self { send_lags, read_lags, ttft_errors, gap_errors })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::test_fixtures::{micros, passing_self_test, users};

    #[test]
    fn a_self_test_has_the_planned_flow_of_chunks_and_prompts_and_enough_requests() {
        for count in [8, 32, 256] {
            let (load, test) = (users(count), SelfTestPlan::new(&users(count), 2, None));
            assert!((test.rate * f64::from(test.output_tokens) / load.chunks_per_s() - 1.0).abs() < 1e-9);
            assert!(test.rate * f64::from(test.prompt_tokens) >= load.requests_per_s() * 256.0);
            assert!(test.rate >= MIN_RATE && test.share == 1.0, "{test:?}");
        }
    }

    #[test]
    fn a_load_that_does_not_fit_is_tried_in_part() {
        let shape = |cores, files| SelfTestPlan::new(&users(1600), cores, files);
        assert_eq!([2, 16].map(|cores| (shape(cores, None).servers, shape(cores, None).share)), [(1, 0.25), (4, 1.0)]);
        assert!(shape(16, Some(1024)).share < 0.15);
        assert!(
            run_round(&shape(16, Some(100)), TimestampSource::Kernel, Threads::AsNeeded)
                .unwrap_err()
                .0
                .contains("files")
        );
    }

    #[test]
    fn errors_are_the_distances_from_the_truth() {
        let [due, start, connect_wait] = [100, 130, 50].map(Nanos::from_micros);
        let record =
            RequestRecord { id: 7, due, start, connect_wait, chunk_gaps: micros([1060, 990, 1025]), ..<_>::default() };
        let against = |id, sent| TimingErrors::of(std::slice::from_ref(&record), &[TrueTimings { id, sent }]);
        let times = against(7, micros([1000, 2000, 3000])).unwrap();
        assert_eq!(
            [times.send_lags, times.ttft_errors, times.gap_errors],
            [micros([30]), micros([10]), micros([10, 25])]
        );
        assert!(against(7, micros([1000, 2000])).is_err() && against(8, micros([1000, 2000, 3000])).is_err());
    }

    #[test]
    fn one_stall_is_diluted_and_lasting_lateness_is_not() {
        let outcome = |late: [usize; 3]| {
            let mut rounds = late.into_iter().map(|late| {
                let mut round = passing_self_test();
                round.times.send_lags[..late].fill(Nanos::from_millis(30));
                Ok(round)
            });
            let lags = until_clear(|| rounds.next().unwrap()).unwrap().times.send_lags;
            (lags.len(), would_invalidate_a_run(&lags))
        };
        assert_eq!([[0, 9, 9], [5, 0, 9], [5, 5, 5]].map(outcome), [(300, false), (600, false), (900, true)]);
    }
}
