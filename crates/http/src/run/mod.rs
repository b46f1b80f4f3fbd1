//! One run over HTTP.
//!
//! I/O threads ([`worker`]) send and read. A [`request_builder`] thread writes their requests ahead of need. The calling
//! thread hands finished records to the observer, so that tokenizing, files and the terminal never delay a read.

mod in_flight;
mod pool;
mod request_builder;
mod shared;
mod start;
mod worker;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::thread::{self, Scope, ScopedJoinHandle};

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use tailmark_core::{
    BackendError, BackendResult, ClientLoad, Nanos, Observer, Outcome, Plan, RequestRecord, RequestSource, RunEnd,
    RunInput, StopReason, Tick,
};

use self::in_flight::Finished;
use self::request_builder::RequestBuilder;
use self::shared::SharedState;
use self::start::StartTime;
use self::worker::Worker;
use crate::net::Connector;
use crate::request::without_echo;

/// One thread reads about 100,000 chunks a second; these keep it well under half of that.
const CHUNKS_PER_THREAD: f64 = 50_000.0;
const STREAMS_PER_THREAD: f64 = 1000.0;
const MAX_THREADS: usize = 32;
/// Another thread starts when one is this busy over a whole `CPU_PERIOD`.
const BUSY: f64 = 0.5;
const CPU_PERIOD: Nanos = Nanos::from_millis(500);

/// How many threads send and read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Threads {
    /// As many as the load looks to need, and more when one gets busy.
    #[default]
    AsNeeded,
    Exactly(NonZeroUsize),
}

#[derive(Clone, Copy)]
pub(crate) struct Replica<'a> {
    pub connector: &'a Connector,
    pub address: SocketAddr,
}

#[derive(Clone, Copy)]
pub(crate) struct RunTarget<'a> {
    /// At least one.
    pub replicas: &'a [Replica<'a>],
    pub threads: Threads,
    /// The server is known to close after a reply, whatever its header says.
    pub closes_after_reply: bool,
}

pub(crate) fn run(
    target: RunTarget,
    input: &RunInput,
    source: &dyn RequestSource,
    observer: &mut dyn Observer,
) -> BackendResult {
    let (first_threads, max_threads) = thread_counts(target.threads, input.plan);
    let shared = SharedState::new(target, input, source, first_threads, max_threads);
    let mut builder = RequestBuilder::new(&shared, source, input.tag);
    builder.prime()?;
    let deliver = |observer: &mut dyn Observer| {
        for finished in shared.take_finished() {
            observer.record(complete(finished, target.replicas, source, input.plan));
        }
    };
    let outcome = thread::scope(|scope| {
        // However this closure ends, the threads that the scope waits for must end too.
        let _ending = shared.end_on_drop();
        let mut pool = WorkerPool { shared: &shared, scope, workers: Vec::new(), checked: (Nanos::ZERO, Vec::new()) };
        (0..first_threads).try_for_each(|_| pool.add())?;
        let StartTime { origin, late, mut stop } = start::wait_for_start_time(&shared, &mut builder, observer);
        let building = thread::Builder::new().name("builder".into()).spawn_scoped(scope, move || builder.run())?;
        origin.into_iter().for_each(|origin| shared.start_at(origin));
        let origin = shared.wait_for_start();
        observer.began(origin.elapsed().into());
        let cpu_before = cpu_time(ClockId::CLOCK_PROCESS_CPUTIME_ID);
        while stop.is_none() && !shared.wait_for_end(Tick::PERIOD) {
            deliver(observer);
            let now = origin.elapsed().into();
            stop = observer.tick(shared.tick(now));
            pool.grow(now, max_threads);
        }
        let now = Nanos::from(origin.elapsed());
        shared.end();
        let io_threads = pool.workers.len() as u32;
        let shares: Vec<_> = pool.workers.into_iter().map(|worker| worker.join().ok().and_then(Result::ok)).collect();
        let client = ClientLoad {
            io_threads,
            busiest_thread_cpu: shares.iter().flatten().copied().fold(0.0, f64::max),
            process_cpu: (cpu_time(ClockId::CLOCK_PROCESS_CPUTIME_ID) - cpu_before).secs()
                / (now - late).secs().max(1e-6),
            late,
            host: None,
        };
        let has_failed = shares.contains(&None) || !matches!(building.join(), Ok(Ok(())));
        io::Result::Ok((if has_failed { Some(StopReason::ClientFailed) } else { stop }, now, client))
    });
    let (stop, now, client) = outcome.map_err(|error| BackendError(format!("the client can't start: {error}")))?;
    deliver(observer);
    let end = shared.lock().schedule.close(now, stop, |record| observer.record(record));
    Ok(RunEnd { client: Some(client), ..end })
}

fn thread_counts(threads: Threads, plan: &Plan) -> (usize, usize) {
    if let Threads::Exactly(count) = threads {
        return (count.get(), count.get());
    }
    let max = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let shape = plan.own_shape();
    let needed = match shape.rate() {
        Some(rate) => rate * plan.mean_turns() * plan.mean_tokens().1 / CHUNKS_PER_THREAD,
        None => f64::from(shape.width().unwrap_or(1)) / STREAMS_PER_THREAD,
    };
    ((needed.ceil() as usize).clamp(1, max), max)
}

/// Does to a record what is too slow for an I/O thread.
fn complete(finished: Finished, replicas: &[Replica], source: &dyn RequestSource, plan: &Plan) -> RequestRecord {
    let Finished { mut record, text, local_prompt_tokens, request, .. } = finished;
    replicas[record.replica.map_or(0, usize::from)].connector.tidy_record(&mut record);
    let is_private = plan.corpus.as_ref().is_some_and(|corpus| corpus.has_text);
    if let (Outcome::Failed { error }, Some(request)) = (&mut record.outcome, request.filter(|_| is_private)) {
        error.message = without_echo(&error.message, &request);
    }
    if let Some(text) = text.filter(|_| record.output_tokens.is_none())
        && let Some(tokens) = text.decode().and_then(|text| source.count_tokens(&text))
    {
        text.set_count(tokens, &mut record);
    }
    if record.succeeded() {
        record.prompt_tokens = record.prompt_tokens.or(local_prompt_tokens);
    }
    record
}

fn cpu_time(clock: ClockId) -> Nanos {
    clock_gettime(clock).map_or(Nanos::ZERO, |time| std::time::Duration::from(time).into())
}

/// The I/O threads.
struct WorkerPool<'scope, 'env> {
    shared: &'env SharedState<'env>,
    scope: &'scope Scope<'scope, 'env>,
    /// Each ends with the share of a core that it used.
    workers: Vec<ScopedJoinHandle<'scope, io::Result<f64>>>,
    /// When their CPU times were last read, and those times.
    checked: (Nanos, Vec<Nanos>),
}

impl WorkerPool<'_, '_> {
    fn add(&mut self) -> io::Result<()> {
        let worker = Worker::new(self.shared, self.workers.len())?;
        let thread = thread::Builder::new().name(format!("io-{}", self.workers.len()));
        self.workers.push(thread.spawn_scoped(self.scope, || worker.run())?);
        Ok(())
    }

    fn grow(&mut self, now: Nanos, max: usize) {
        let period = now - self.checked.0;
        if period < CPU_PERIOD || self.workers.len() >= max {
            return;
        }
        let times = self.shared.cpu_times();
        let before = self.checked.1.iter().copied().chain(std::iter::repeat(Nanos::ZERO));
        if times.iter().zip(before).any(|(time, before)| (*time - before).secs() > BUSY * period.secs()) {
            // Without another thread the run goes on, and its lag says whether that mattered.
            let _ = self.add();
        }
        self.checked = (now, times);
    }
}
