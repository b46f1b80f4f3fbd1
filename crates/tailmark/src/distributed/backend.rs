//! Many clients behind the seam.

use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tailmark_core::{
    Backend, BackendError, Nanos, Observer, Phase, RequestSource, RunEnd, RunInput, ShardRun, Skew, StopReason, Tick,
};

use crate::distributed::clock_offset::ClockOffsetBounds;
use crate::distributed::coordinator::{Coordinator, Gone};
use crate::distributed::wire::{Job, Order, Report};

/// For the first requests and connections of the widest load.
const ARMING_TIMEOUT: Nanos = Nanos::from_secs(300);
/// A shard that is running reports ten times a second.
const LOST_AFTER: Duration = Duration::from_secs(20);
const PINGS: usize = 4;
/// Beyond the slowest round trip, for the word to start to reach every shard.
const NOTICE: Duration = Duration::from_millis(250);

/// The crew sends the load. `own`, this process's client, is for all else.
pub struct DistributedBackend<B> {
    own: B,
    crew: Coordinator,
    /// After it, the shards may be out of step with their orders.
    trouble: Option<String>,
}

/// What has been heard from one shard during a run.
#[derive(Clone, Copy)]
struct ShardState {
    part: ShardRun,
    pulse: Tick,
    heard: Instant,
    is_running: bool,
}

impl<B> DistributedBackend<B> {
    pub fn new(own: B, crew: Coordinator) -> Self {
        Self { own, crew, trouble: None }
    }

    fn conduct(&mut self, job: Job, observer: &mut dyn Observer) -> Result<RunEnd, String> {
        let (count, spent, plan) = (job.shards, job.budget.spent, job.plan.clone());
        self.crew.tell(&Order::Run(Box::new(job)));
        let stop = self.await_arming(count, observer)?;
        let skew = match stop {
            Some(_) => Skew::default(),
            None => self.start(count)?,
        };
        observer.began(Nanos::ZERO);
        let end = RunEnd::of_shards(&plan, &self.follow(count, stop, observer), Some(skew));
        Ok(RunEnd { spent: spent.plus(end.spent), ..end })
    }

    /// Until every shard has its connections open, or the observer calls the run off.
    fn await_arming(&mut self, count: u32, observer: &mut dyn Observer) -> Result<Option<StopReason>, String> {
        let (mut is_armed, began) = (vec![false; count as usize], Instant::now());
        while let Some(unarmed) = is_armed.iter().position(|it| !it) {
            match self.crew.hear(Tick::PERIOD.into()) {
                Ok(Some((shard, Report::Failed(why)))) => return Err(self.crew.blame(shard, &why)),
                Ok(Some((shard, Report::Ready))) if shard < is_armed.len() => is_armed[shard] = true,
                Ok(Some(_)) => {}
                Ok(None) if began.elapsed() > ARMING_TIMEOUT.into() => {
                    return Err(self.crew.blame(unarmed, &format!("it was not ready within {ARMING_TIMEOUT}")));
                }
                Ok(None) => match observer.pulse(Tick { phase: Phase::Warmup, ..Tick::default() }) {
                    None => {}
                    stop => return Ok(stop),
                },
                Err(Gone) => return Err(format!("it {}", self.crew.ending())),
            }
        }
        Ok(None)
    }

    /// Tells each shard the same instant by its own clock, and returns then. Gives how far apart they may have begun.
    fn start(&mut self, count: u32) -> Result<Skew, String> {
        let (mut clocks, mut slowest) = (vec![ClockOffsetBounds::UNKNOWN; count as usize], Duration::ZERO);
        for _ in 0..PINGS {
            let (sent, asked_at) = (Instant::now(), Timestamp::now());
            self.crew.ping(count, |shard, time| clocks[shard].narrow(time.duration_since(asked_at), sent.elapsed()))?;
            slowest = slowest.max(sent.elapsed());
        }
        let (origin, time) = (Instant::now() + slowest + NOTICE, Timestamp::now() + slowest + NOTICE);
        self.crew
            .tell(&Order::Go(clocks.iter().map(|clock| time.checked_add(clock.guess()).unwrap_or(time)).collect()));
        thread::sleep(origin.saturating_duration_since(Instant::now()));
        Ok(Skew::between(clocks.iter().map(|clock| clock.error())))
    }

    /// Hands on the shards' records until each has ended or is lost.
    fn follow(&mut self, count: u32, mut stop: Option<StopReason>, observer: &mut dyn Observer) -> Vec<ShardRun> {
        let fresh =
            ShardState { part: ShardRun::default(), pulse: Tick::default(), heard: Instant::now(), is_running: true };
        let (mut members, mut pulsed, mut has_told) = (vec![fresh; count as usize], Instant::now(), false);
        let mut running = members.len();
        while running > 0 {
            if let Some(stop) = stop.filter(|_| !has_told) {
                self.crew.tell(&Order::Stop(stop));
                has_told = true;
            }
            let Ok(heard) = self.crew.hear(Duration::from(Tick::PERIOD).saturating_sub(pulsed.elapsed())) else {
                break;
            };
            if let Some((shard, report)) = heard
                && let Some(member) = members.get_mut(shard).filter(|member| member.is_running)
            {
                member.take(report, observer);
                running -= usize::from(!member.is_running);
            }
            let since = pulsed.elapsed();
            if since >= Tick::PERIOD.into() && running > 0 {
                for member in members.iter_mut().filter(|member| member.is_running) {
                    // While this process stood still, silence was no shard's fault.
                    member.heard += since.saturating_sub(Duration::from_secs(1));
                    member.is_running = member.heard.elapsed() < LOST_AFTER;
                    running -= usize::from(!member.is_running);
                }
                stop = stop
                    .or_else(|| members.iter().find_map(ShardState::fault))
                    .or_else(|| observer.pulse(pulse_of(&members)));
                pulsed = Instant::now();
            }
        }
        members.iter().map(|member| member.part).collect()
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
            Report::Pulse(pulse) => self.pulse = pulse,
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
fn pulse_of(members: &[ShardState]) -> Tick {
    let running = || members.iter().filter(|member| member.is_running).map(|member| member.pulse);
    let heard = members.iter().map(|member| member.pulse).filter(|pulse| !pulse.now.is_zero());
    Tick {
        now: running().map(|pulse| pulse.now).min().unwrap_or_default(),
        phase: heard.map(|pulse| pulse.phase).max_by_key(|phase| *phase as u8).unwrap_or(Phase::Warmup),
        window_start: members.iter().find_map(|member| member.pulse.window_start),
        in_flight: running().map(|pulse| pulse.in_flight).sum(),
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
        self.trouble.as_deref().map_or(Ok(()), Err).and(order.plan.require_divisible()).map_err(fault)?;
        let job = Job {
            plan: order.plan.clone(),
            index: order.index,
            tag: order.tag.into(),
            salt: source.salt().ok_or_else(|| fault("these requests can't be made by another process"))?,
            budget: order.budget,
            shards: self.crew.count().min(order.plan.shape.width().unwrap_or(u32::MAX)),
        };
        let outcome = self.conduct(job, observer);
        self.trouble = match &outcome {
            Ok(end) => {
                end.shards.and_then(|unison| unison.lost).map(|shard| self.crew.blame(shard as usize, "it was lost"))
            }
            Err(why) => Some(why.clone()),
        };
        if outcome.is_err() {
            self.crew.tell(&Order::Stop(StopReason::ClientFailed));
        }
        outcome.map_err(|why| fault(&why))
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
