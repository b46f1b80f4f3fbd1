//! A backend that sends the load from many processes.

use std::sync::mpsc::RecvTimeoutError::{Disconnected, Timeout};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tailmark_core::{
    Backend, BackendError, Nanos, Observer, Phase, RequestSource, RunEnd, RunInput, ShardRun, Skew, StopReason, Tick,
};
use tailmark_host::process::LaunchError;

use super::clock_offset::ClockOffsetBounds;
use super::coordinator::Coordinator;
use super::wire::{Job, Order, Report};

/// For the first requests and connections of the widest load.
const READY_TIMEOUT: Nanos = Nanos::from_secs(300);
/// A shard that is running reports ten times a second.
const LOST_AFTER: Duration = Duration::from_secs(20);
const PINGS: usize = 4;
/// Beyond the slowest round trip, for the start order to reach every shard.
const NOTICE: Duration = Duration::from_millis(250);

/// The shards send the load. `own`, this process's client, is for all else.
pub struct DistributedBackend<B> {
    own: B,
    coordinator: Coordinator,
    /// After it, the shards may be out of step with their orders.
    failure: Option<LaunchError>,
}

/// What has been heard from one shard during a run.
#[derive(Clone, Copy)]
struct ShardState {
    part: ShardRun,
    tick: Tick,
    heard: Instant,
    is_running: bool,
}

impl<B> DistributedBackend<B> {
    pub fn new(own: B, coordinator: Coordinator) -> Self {
        Self { own, coordinator, failure: None }
    }

    fn run_job(&mut self, job: Job, observer: &mut dyn Observer) -> Result<RunEnd, LaunchError> {
        let (count, spent, plan) = (job.shards, job.budget.spent, job.plan.clone());
        self.coordinator.broadcast(&Order::Run(Box::new(job)));
        let stop = self.await_ready(count, observer)?;
        let skew = match stop {
            Some(_) => Skew::default(),
            None => self.start(count)?,
        };
        observer.began(Nanos::ZERO);
        let end = RunEnd::of_shards(&plan, &self.follow(count, stop, observer), Some(skew));
        Ok(RunEnd { spent: spent.plus(end.spent), ..end })
    }

    /// Until every shard has its connections open, or the observer stops the run.
    fn await_ready(&mut self, count: u32, observer: &mut dyn Observer) -> Result<Option<StopReason>, LaunchError> {
        let (mut is_ready, began) = (vec![false; count as usize], Instant::now());
        while let Some(unready) = is_ready.iter().position(|it| !it) {
            match self.coordinator.receive(Tick::PERIOD.into()) {
                Ok((shard, Report::Failed(why))) => return Err(self.coordinator.shard_error(shard, &why)),
                Ok((shard, Report::Ready)) if shard < is_ready.len() => is_ready[shard] = true,
                Ok(_) => {}
                Err(Timeout) if began.elapsed() > READY_TIMEOUT.into() => {
                    let why = format!("it was not ready within {READY_TIMEOUT}");
                    return Err(self.coordinator.shard_error(unready, &why));
                }
                Err(Timeout) => match observer.tick(Tick { phase: Phase::Warmup, ..Tick::default() }) {
                    None => {}
                    stop => return Ok(stop),
                },
                Err(Disconnected) => return Err(format!("it {}", self.coordinator.exit_description()).into()),
            }
        }
        Ok(None)
    }

    /// Gives each shard the same instant by its own clock, and returns then with how far apart they may have begun.
    fn start(&mut self, count: u32) -> Result<Skew, LaunchError> {
        let (mut clocks, mut slowest) = (vec![ClockOffsetBounds::UNKNOWN; count as usize], Duration::ZERO);
        for _ in 0..PINGS {
            let (sent, asked_at) = (Instant::now(), Timestamp::now());
            self.coordinator
                .ping(count, |shard, time| clocks[shard].narrow(time.duration_since(asked_at), sent.elapsed()))?;
            slowest = slowest.max(sent.elapsed());
        }
        let (origin, time) = (Instant::now() + slowest + NOTICE, Timestamp::now() + slowest + NOTICE);
        let times = clocks.iter().map(|clock| time.checked_add(clock.guess()).unwrap_or(time));
        self.coordinator.broadcast(&Order::Go(times.collect()));
        thread::sleep(origin.saturating_duration_since(Instant::now()));
        Ok(Skew::between(clocks.iter().map(|clock| clock.error())))
    }

    /// Hands on the shards' records until each has ended or is lost.
    fn follow(&mut self, count: u32, mut stop: Option<StopReason>, observer: &mut dyn Observer) -> Vec<ShardRun> {
        let fresh =
            ShardState { part: ShardRun::default(), tick: Tick::default(), heard: Instant::now(), is_running: true };
        let (mut shards, mut ticked, mut stop_sent) = (vec![fresh; count as usize], Instant::now(), false);
        let mut running = shards.len();
        while running > 0 {
            if let Some(stop) = stop.filter(|_| !stop_sent) {
                self.coordinator.broadcast(&Order::Stop(stop));
                stop_sent = true;
            }
            let heard = self.coordinator.receive(Duration::from(Tick::PERIOD).saturating_sub(ticked.elapsed()));
            if let Err(Disconnected) = heard {
                break;
            } else if let Ok((shard, report)) = heard
                && let Some(state) = shards.get_mut(shard).filter(|state| state.is_running)
            {
                state.take(report, observer);
                running -= usize::from(!state.is_running);
            }
            let since = ticked.elapsed();
            if since >= Tick::PERIOD.into() && running > 0 {
                for state in shards.iter_mut().filter(|state| state.is_running) {
                    // While this process stood still, silence was no shard's fault.
                    state.heard += since.saturating_sub(Duration::from_secs(1));
                    state.is_running = state.heard.elapsed() < LOST_AFTER;
                    running -= usize::from(!state.is_running);
                }
                stop = stop
                    .or_else(|| shards.iter().find_map(ShardState::fault))
                    .or_else(|| observer.tick(merged_tick(&shards)));
                ticked = Instant::now();
            }
        }
        shards.iter().map(|state| state.part).collect()
    }
}

impl ShardState {
    fn take(&mut self, report: Report, observer: &mut dyn Observer) {
        self.heard = Instant::now();
        match report {
            Report::Record(record) => {
                self.part.add(&record);
                observer.record(*record);
            }
            Report::Tick(tick) => self.tick = tick,
            Report::Ended { window, stop, load_stopped, spent, client } => {
                self.part.end = Some(RunEnd { window, stop, load_stopped, spent, client, ..RunEnd::default() });
                self.is_running = false;
            }
            Report::Failed(_) => self.is_running = false,
            Report::Hello { .. } | Report::Ready | Report::Pong(..) => {}
        }
    }

    /// Why the others should not go on without it.
    fn fault(&self) -> Option<StopReason> {
        match self.part.end {
            Some(end) => end.stop.filter(|stop| !stop.is_a_limit()),
            None => (!self.is_running).then_some(StopReason::ClientFailed),
        }
    }
}

/// Its time is the earliest of theirs, so that every record from before it has been handed on.
fn merged_tick(shards: &[ShardState]) -> Tick {
    let running = || shards.iter().filter(|state| state.is_running).map(|state| state.tick);
    let heard = shards.iter().map(|state| state.tick).filter(|tick| !tick.now.is_zero());
    Tick {
        now: running().map(|tick| tick.now).min().unwrap_or_default(),
        phase: heard.map(|tick| tick.phase).max_by_key(|phase| *phase as u8).unwrap_or(Phase::Warmup),
        window_start: shards.iter().find_map(|state| state.tick.window_start),
        in_flight: running().map(|tick| tick.in_flight).sum(),
    }
}

impl<B: Backend> Backend for DistributedBackend<B> {
    fn run(
        &mut self,
        order: &RunInput,
        source: &dyn RequestSource,
        observer: &mut dyn Observer,
    ) -> Result<RunEnd, BackendError> {
        let fault = |why: &str| BackendError(format!("--launcher: {why}"));
        self.failure.as_ref().map_or(Ok(()), |error| Err(fault(&error.0)))?;
        // No other process can make the requests that fill the cache, and none of them is timed.
        let Some(salt) = source.salt() else { return self.own.run(order, source, observer) };
        order.plan.require_divisible().map_err(fault)?;
        let job = Job {
            plan: order.plan.clone(),
            index: order.index,
            tag: order.tag.into(),
            salt,
            budget: order.budget,
            shards: self.coordinator.count().min(order.plan.shape.width().unwrap_or(u32::MAX)),
        };
        let outcome = self.run_job(job, observer);
        let lost = |shard| self.coordinator.shard_error(shard as usize, "it was lost");
        self.failure = outcome.as_ref().map_or_else(|why| Some(why.clone()), |end| end.shards?.lost.map(lost));
        if outcome.is_err() {
            self.coordinator.broadcast(&Order::Stop(StopReason::ClientFailed));
        }
        outcome.map_err(|why| fault(&why.0))
    }

    fn pause(&mut self, span: Nanos) {
        self.own.pause(span);
    }

    fn reset_cache(&mut self) -> Result<(), BackendError> {
        self.own.reset_cache()
    }

    fn server_change(&self) -> Option<String> {
        self.own.server_change()
    }

    fn elapsed(&self) -> Nanos {
        self.own.elapsed()
    }
}
