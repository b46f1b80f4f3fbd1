//! Chooses the length of runs where the user gave none: by a short load that is not measured, and within the guards.

use tailmark_analysis::Pilot;
use tailmark_core::random::mix;
use tailmark_core::{AutoLength, Budget, CacheMode, Nanos, Plan, RunExtent, RunLength, StopReason, TokenUsage};

use super::series::DrainState;
use super::single::{Driver, RunParams, later_salt};
use crate::event::{Event, Events};

/// Sets a pilot's traffic and text apart from those of every run.
const PILOT_INDEX: u32 = u32::MAX;

impl Driver<'_> {
    /// `plan` with its length, such that the guards leave room for `runs` of it. What a pilot uses is added to `spent`.
    pub fn choose_length(&mut self, plan: &Plan, runs: u32, salt: u64, spent: &mut TokenUsage) -> Plan {
        let Some(rule) = plan.pending_length() else { return plan.clone() };
        let mut pilot = Pilot::new(plan, rule);
        if plan.needs_pilot() && self.has_room_for_pilot(plan, rule, runs, *spent) {
            self.run_pilot(plan, rule, salt, spent, &mut pilot);
        }
        let wanted = pilot.extent();
        let max = if let RunLength::Time(span) = wanted.length { span } else { Plan::DEFAULT_LENGTH };
        let lengths = AutoLength::steps(Plan::DEFAULT_LENGTH, max).rev().map(RunLength::Time);
        let mut shorter = lengths.map(|length| plan.with_extent(RunExtent { length, ..wanted }));
        let fits = |sized: &Plan| {
            let (rate, reply) = (pilot.rate(), pilot.reply());
            let secs = |part| match part {
                RunLength::Time(span) => span.secs(),
                RunLength::Requests(count) => count as f64 / rate,
            };
            let load_secs = f64::from(runs) * (secs(sized.warmup) + secs(sized.length) + reply.secs());
            let time = Nanos::from_secs_f64(load_secs + f64::from(runs) * plan.cooldown.secs());
            // Each shard has its own guards, and all must arrive at one length.
            plan.shard.is_some() || self.has_room(time, plan.tokens_of(rate * load_secs), *spent)
        };
        shorter.find(fits).unwrap_or_else(|| plan.with_extent(plan.extent()))
    }

    /// False where no longer run could follow it.
    fn has_room_for_pilot(&self, plan: &Plan, rule: AutoLength, runs: u32, spent: TokenUsage) -> bool {
        let shortest = (Plan::DEFAULT_WARMUP + Plan::DEFAULT_LENGTH).secs() * f64::from(runs);
        let time = Nanos::from_secs_f64(shortest) + Plan::DEFAULT_LENGTH;
        self.has_room(time, plan.tokens_of(rule.min_requests as f64 * f64::from(runs)), spent)
    }

    fn has_room(&self, time: Nanos, tokens: TokenUsage, spent: TokenUsage) -> bool {
        let is_in_time = self.limits.max_time.is_none_or(|limit| self.backend.elapsed() + time <= limit);
        is_in_time && Budget { spent, ..self.limits.budget }.reserve(tokens).is_ok()
    }

    /// Whatever stops or breaks it will do the same to the first run, which reports it.
    fn run_pilot(&mut self, plan: &Plan, rule: AutoLength, salt: u64, spent: &mut TokenUsage, pilot: &mut Pilot) {
        let plan = &Plan {
            warmup: RunLength::Requests(0),
            length: RunLength::Time(rule.max_pilot()),
            seed: mix(plan.seed, PILOT_INDEX.into()),
            cache: CacheMode::Cold,
            ..plan.clone()
        };
        let (outer, mut drain) = (self.events, DrainState::default());
        let events = Events::new(|event| match event {
            Event::RunStarted(plan) => outer.emit(Event::PilotStarted(plan)),
            Event::RunEnded { .. } => {}
            other => outer.emit(other),
        });
        let watch = &mut |event: Event| {
            if let Event::Record(record) = event {
                pilot.record(record);
            }
            matches!(event, Event::Progress { tick, .. } if pilot.tick(tick)).then_some(StopReason::Decided)
        };
        let (events, params) =
            (events.with_cancel(outer.cancel_handle()), RunParams::new(plan, 0, later_salt(salt, PILOT_INDEX)));
        let mut driver = Driver { limits: self.limits, ..Driver::new(self.ready, self.backend, &events) };
        if driver.drain(&mut drain, Nanos::ZERO, &mut drop).is_some() {
            return;
        }
        let params = RunParams { tag: "tailmark-pilot".into(), spent: *spent, watch: Some(watch), ..params };
        if let Ok(output) = driver.run_once(params) {
            *spent = output.spent;
            // A server may go on with the requests that were cut off.
            drain.time = pilot.reply();
            driver.drain(&mut drain, Nanos::ZERO, &mut drop);
        }
    }
}
