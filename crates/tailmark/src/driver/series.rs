//! One load after another on one server, so that none meets the requests or the prompts of the one before.

use std::path::Path;

use serde::Serialize;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::{LoadSeries, ResultKind, Run};
use tailmark_core::{Nanos, Outcome, Plan, RequestStream, StopReason, Warning, WarningCode, metric};
use tailmark_store::files::{read_records, records_path};
use tailmark_util::text::counted;

use super::observer::Watch;
use super::single::{Driver, RunParams, cannot_save, later_salt, run_tag};
use crate::event::Event;

const MAX_DRAIN: Nanos = Nanos::from_secs(120);
const DRAIN_POLL: Nanos = Nanos::from_millis(250);

/// A result that grows load by load.
pub(crate) trait SeriesResult: Serialize {
    fn series(&mut self) -> &mut LoadSeries;
}

impl SeriesResult for Sweep {
    fn series(&mut self) -> &mut LoadSeries {
        &mut self.series
    }
}

impl SeriesResult for CapacityResult {
    fn series(&mut self) -> &mut LoadSeries {
        &mut self.series
    }
}

pub(crate) struct SeriesRun<'a> {
    pub plan: &'a Plan,
    /// Runs that agree in this have the same text.
    pub text: u32,
    /// Its place among the runs of its load, and their number.
    pub place: (u32, u32),
    pub watch: Watch<'a>,
}

/// What the run before may have left in the server.
#[derive(Default)]
pub(crate) struct DrainState {
    /// The requests that are not ours. `None` before the first run.
    others: Option<u64>,
    /// The server says how many requests it holds.
    answers: bool,
    /// The time that a server which does not say is given.
    pub(super) time: Nanos,
}

impl DrainState {
    /// After a `run` that left so many requests `unfinished`. Without a pace, they get as long as the load took.
    pub(crate) fn follow(&mut self, plan: &Plan, run: &Run, unfinished: u64, load_time: Nanos) {
        let pace = run.metrics.get(metric::REQUEST_RATE).or(plan.shape.rate()).filter(|pace| *pace > 0.0);
        self.time = pace.map_or(load_time, |pace| Nanos::from_secs_f64(unfinished as f64 / pace));
    }
}

impl Driver<'_> {
    /// The run, and how long it loaded the server. `None` where it could not be run; the series then says why.
    pub(crate) fn run_in_series(
        &mut self,
        result: &mut impl SeriesResult,
        drain: &mut DrainState,
        SeriesRun { plan, text, place, watch }: SeriesRun,
    ) -> Option<(Run, Nanos)> {
        let stopped = self.drain(drain, plan.cooldown, &mut |warning| result.series().warn(warning));
        result.series().stopped = stopped;
        let index = Some(result.series().runs_begun).filter(|_| result.series().stopped.is_none())?;
        result.series().runs_begun += 1;
        self.save_series(result);
        let series = Some(result.series()).filter(|series| series.stopped.is_none())?;
        let (plan, began) = (with_rows_left(plan, series.rows_used), self.backend.elapsed());
        let (rows_used, mut unfinished) = (&mut series.rows_used, 0);
        let mut count = |event: Event| {
            if let Event::Record(record) = event {
                rows_used[record.phase.sequence() as usize] += u64::from(record.turn == 0);
                unfinished += u64::from(record.outcome == Outcome::Unfinished);
            }
            watch(event)
        };
        // A point's run k has the same traffic in every sweep, however many runs came before, so that sweeps pair.
        let traffic = if series.kind == ResultKind::Sweep { place.0 } else { index };
        let params = RunParams {
            tag: run_tag(series.header.started_at, index + 1),
            place,
            watch: Some(&mut count),
            ..RunParams::new(&plan, traffic, later_salt(series.salt, text))
        };
        let run = self.run_into(&mut series.header, &mut series.spent, index, params)?;
        if let Some(change) = run.warning(WarningCode::ServerChanged) {
            series.warn(change.clone());
            series.stopped = Some(StopReason::ServerChanged);
            return None;
        }
        let load_time = self.backend.elapsed() - began;
        drain.follow(&plan, &run, unfinished, load_time);
        Some((run, load_time))
    }

    pub(crate) fn save_series(&self, result: &mut impl SeriesResult) {
        if let Err(error) = self.save(result) {
            cannot_save(result.series(), &error);
        }
    }

    /// Waits until the server holds none of our requests, and for the cooldown.
    pub(crate) fn drain(
        &mut self,
        state: &mut DrainState,
        cooldown: Nanos,
        warn: &mut dyn FnMut(Warning),
    ) -> Option<StopReason> {
        let (began, is_first) = (self.backend.elapsed(), state.others.is_none());
        loop {
            let (waited, held) = (self.backend.elapsed() - began, self.backend.outstanding());
            let others = *state.others.get_or_insert(held.unwrap_or(0));
            state.answers |= held.is_some();
            // An engine that has answered before and now does not may be too busy to.
            let is_drained = held.map_or(!state.answers && waited >= state.time.min(MAX_DRAIN), |held| held <= others);
            let stop = self.stop_by(self.backend.elapsed());
            if stop.is_some() || is_drained && (is_first || waited >= cooldown) {
                return stop;
            }
            if waited >= MAX_DRAIN.max(cooldown) {
                let seen =
                    held.map_or("did not answer".into(), |held| format!("still held {}", counted(held, "request")));
                let message = format!(
                    "the server {seen} after {waited} without load, so the next run may have shared it; \
                     stop other traffic, or give a longer --cooldown"
                );
                warn(Warning::new(WarningCode::NotDrained, message));
                (state.others, state.answers) = (held.or(state.others), held.is_some());
                return None;
            }
            self.backend.pause(DRAIN_POLL);
        }
    }
}

/// Shares what is left of a corpus that may not repeat between the warm-up and the window.
fn with_rows_left(plan: &Plan, used: [u64; 2]) -> Plan {
    let weights = [Plan::requests_in, Plan::seconds_of]
        .into_iter()
        .find_map(|of| of(plan, RequestStream::Warmup).zip(of(plan, RequestStream::Main)));
    let (warmup, window) = weights.unwrap_or((1.0, 1.0));
    let mut plan = plan.clone();
    if let Some(usage) = plan.corpus.as_mut().filter(|usage| usage.no_repeat) {
        let left = usage.rows.saturating_sub(used[0] + used[1]);
        let own = (left as f64 * warmup / (warmup + window)).round() as u64;
        (usage.allotment, usage.taken) = (Some([own, left - own]), Some(used));
    }
    plan
}

/// Charges a series for its last run, which was killed before its end was saved.
pub(crate) fn account_for_killed_run(series: &mut LoadSeries, result: &Path) {
    let Some(index) = series.runs_begun.checked_sub(1) else { return };
    // A damaged file has counted as far as it could be read.
    let _ = read_records(&records_path(result, index as usize), |record| {
        series.spent = series.spent.plus(record.used());
        // Those in flight left no record, so each that did counts twice.
        series.rows_used[record.phase.sequence() as usize] += 2 * u64::from(record.turn == 0);
    });
}
