//! Runs one load after another on one server, so that none meets the requests or the prompts of the one before.

use std::path::Path;

use serde::Serialize;
use tailmark_analysis::result::capacity::SearchStep;
use tailmark_analysis::result::{LoadSeries, ResultKind, Run};
use tailmark_core::metric::{self, LatencyMetric};
use tailmark_core::{
    Backend, Nanos, Outcome, Plan, Progress, RequestRecord, RequestStream, StopReason, Tick, Warning, WarningCode,
};
use tailmark_store::files::{Store, read_records, records_path};
use tailmark_util::file::FileError;
use tailmark_util::text::counted;

use crate::repeat::later_salt;
use crate::{EventSink, Limits, PreparedRun, RepeatRunner, RunOutput, RunParams};

const LONGEST_DRAIN: Nanos = Nanos::from_secs(120);
const DRAIN_POLL: Nanos = Nanos::from_millis(250);

/// Whoever follows a sweep or a search.
pub trait SeriesSink: EventSink {
    /// Names the load of the runs that follow.
    fn load_begins(&mut self, _name: &str) {}
    fn step_ended(&mut self, _step: &SearchStep) {}
}

/// Follows nothing, and only calls off a run that has swamped its server.
pub struct NullSink {
    pub most_in_flight: u64,
}

impl EventSink for NullSink {
    fn is_interrupted(&self) -> bool {
        false
    }

    fn calls_off(&mut self, pulse: Tick) -> bool {
        pulse.in_flight > self.most_in_flight
    }

    fn progress(&mut self, _: &Progress) {}

    fn run_ended(&mut self, _: u32, _: &Run) {}
}

impl SeriesSink for NullSink {}

pub struct SeriesRunner<'a> {
    pub ready: &'a PreparedRun,
    pub guards: Limits,
    /// Percentiles that are wanted beside the usual ones.
    pub extra: &'a [LatencyMetric],
    pub store: Option<&'a Store>,
    pub backend: &'a mut dyn Backend,
    pub audience: &'a mut dyn SeriesSink,
}

/// Sees a run as it goes.
pub(crate) trait StopRule {
    fn record(&mut self, record: &RequestRecord);
    /// Whether the run may end now.
    fn pulse(&mut self, pulse: Tick) -> bool;
}

/// A result that grows run by run.
pub(crate) trait HasHeader: Serialize {
    fn series(&mut self) -> &mut LoadSeries;
}

pub(crate) struct Order<'a> {
    pub plan: &'a Plan,
    /// Runs that agree in this have the same text.
    pub text: u32,
    /// Its place among the runs of its load, and their number.
    pub place: (u32, u32),
}

/// What the run before may have left in the server.
#[derive(Default)]
pub(crate) struct DrainState {
    /// The requests that are not ours. `None` before the first run.
    others: Option<u64>,
    /// It says what it holds.
    answers: bool,
    /// For a server that does not.
    time: Nanos,
}

pub(crate) struct Ran {
    pub run: Run,
    /// From 1.
    pub number: u32,
    pub load_time: Nanos,
}

impl SeriesRunner<'_> {
    /// `None` where it could not be run; the series then says why.
    pub(crate) fn take(
        &mut self,
        result: &mut impl HasHeader,
        residue: &mut DrainState,
        order: Order,
        onlooker: &mut dyn StopRule,
    ) -> Option<Ran> {
        result.series().stopped = self.settle(result.series(), residue, order.plan.cooldown);
        let index = Some(result.series().runs_begun).filter(|_| result.series().stopped.is_none())?;
        result.series().runs_begun += 1;
        self.save(result);
        let series = Some(result.series()).filter(|series| series.stopped.is_none())?;
        let log = self.store.map(|store| store.begin_run(index as usize)).transpose();
        let turn = RunParams {
            // A point's run k has the same traffic in every sweep, however many runs came before, so that sweeps pair.
            index: if series.kind == ResultKind::Sweep { order.place.0 } else { index },
            salt: later_salt(series.salt, order.text),
            tag: format!("tailmark-{:x}-{}", series.started_at.as_millisecond(), index + 1),
            spent: series.spent,
            template_tokens: series.environment.template_tokens,
            log: log.map_err(|error| cannot_save(series, &error)).ok()?,
        };
        let plan = with_rows_left(order.plan, series.rows_used);
        let protocol =
            RepeatRunner { plan: &plan, guards: self.guards, extra: self.extra, ..RepeatRunner::plain(self.ready) };
        let (began, rows_used) = (self.backend.elapsed(), &mut series.rows_used);
        let mut relay = Relay { audience: self.audience, onlooker, place: order.place, rows_used, unfinished: 0 };
        let (taken, unfinished) = (protocol.run_once(self.backend, turn, &mut relay), relay.unfinished);
        let RunOutput { run, spent, unsaved } = taken
            .map_err(|error| {
                series.warn(Warning::new(WarningCode::ClientFailed, error.to_string()));
                series.stopped = Some(StopReason::ClientFailed);
            })
            .ok()?;
        series.spent = spent;
        series.stopped = run.stopped.filter(|stop| *stop != StopReason::Decided).or_else(|| protocol.hopeless(&run));
        unsaved.iter().for_each(|error| cannot_save(series, error));
        if let Some(change) = run.warning(WarningCode::ServerChanged) {
            series.warn(change.clone());
            series.stopped = Some(StopReason::ServerChanged);
            return None;
        }
        let load_time = self.backend.elapsed() - began;
        let pace = run.metrics.get(metric::REQUEST_RATE).or(plan.shape.rate()).filter(|pace| *pace > 0.0);
        residue.time = pace.map_or(load_time, |pace| Nanos::from_secs_f64(unfinished as f64 / pace));
        Some(Ran { run, number: index + 1, load_time })
    }

    pub(crate) fn save(&self, result: &mut impl HasHeader) {
        if let Some(Err(error)) = self.store.map(|store| store.save(result)) {
            cannot_save(result.series(), &error);
        }
    }

    /// Waits until the server holds none of our requests, and for the cooldown.
    fn settle(&mut self, series: &mut LoadSeries, residue: &mut DrainState, cooldown: Nanos) -> Option<StopReason> {
        let (began, is_first) = (self.backend.elapsed(), residue.others.is_none());
        loop {
            let (waited, held) = (self.backend.elapsed() - began, self.backend.outstanding());
            let others = *residue.others.get_or_insert(held.unwrap_or(0));
            residue.answers |= held.is_some();
            // An engine that has answered before and now does not may be too busy to.
            let is_drained =
                held.map_or(!residue.answers && waited >= residue.time.min(LONGEST_DRAIN), |held| held <= others);
            match held {
                _ if self.audience.is_interrupted() => return Some(StopReason::Interrupted),
                _ if self.guards.max_time.is_some_and(|limit| self.backend.elapsed() >= limit) => {
                    return Some(StopReason::MaxTime);
                }
                _ if is_drained && (is_first || waited >= cooldown) => return None,
                _ if waited >= LONGEST_DRAIN.max(cooldown) => {
                    let state =
                        held.map_or("did not answer".into(), |held| format!("still held {}", counted(held, "request")));
                    let message = format!(
                        "the server {state} after {waited} without load, so the next run may not have had it alone; \
                         stop other traffic, or give a longer --cooldown"
                    );
                    series.warn(Warning::new(WarningCode::NotDrained, message));
                    (residue.others, residue.answers) = (held.or(residue.others), held.is_some());
                    return None;
                }
                _ => self.backend.pause(DRAIN_POLL),
            }
        }
    }
}

fn cannot_save(series: &mut LoadSeries, error: &FileError) {
    series.warn(Warning::new(WarningCode::CannotSave, error.to_string()));
    series.stopped.get_or_insert(StopReason::CannotSave);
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
pub fn account_for_killed_run(series: &mut LoadSeries, result: &Path) {
    let Some(index) = series.runs_begun.checked_sub(1) else { return };
    // A damaged file has counted as far as it could be read.
    let _ = read_records(&records_path(result, index as usize), |record| {
        series.spent = series.spent.plus(record.used());
        // Those in flight left no record, so each that did counts twice.
        series.rows_used[record.phase.lane() as usize] += 2 * u64::from(record.turn == 0);
    });
}

struct Relay<'a> {
    audience: &'a mut dyn SeriesSink,
    onlooker: &'a mut dyn StopRule,
    place: (u32, u32),
    rows_used: &'a mut [u64; 2],
    unfinished: u64,
}

impl EventSink for Relay<'_> {
    fn is_interrupted(&self) -> bool {
        self.audience.is_interrupted()
    }

    fn has_lost_server(&mut self) -> bool {
        self.audience.has_lost_server()
    }

    fn record(&mut self, record: &RequestRecord) {
        self.rows_used[record.phase.lane() as usize] += u64::from(record.turn == 0);
        self.unfinished += u64::from(record.outcome == Outcome::Unfinished);
        self.audience.record(record);
        self.onlooker.record(record);
    }

    fn calls_off(&mut self, pulse: Tick) -> bool {
        self.onlooker.pulse(pulse)
    }

    fn progress(&mut self, progress: &Progress) {
        self.audience.progress(&Progress { run: self.place.0, runs: self.place.1, ..*progress });
    }

    fn run_ended(&mut self, _: u32, run: &Run) {
        self.audience.run_ended(self.place.0, run);
    }
}
