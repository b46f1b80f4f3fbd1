//! The same runs at one load after another.

use tailmark_analysis::result::sweep::{Point, Sweep, SweepKey};
use tailmark_analysis::result::{LoadAxis, Run, RunResult};
use tailmark_analysis::{Backlog, conclude, filled, fills, sweep};
use tailmark_core::{
    Budget, CacheMode, DryRunEstimate, Nanos, Phase, Prices, StopReason, TokenUsage, Warning, WarningCode,
};

use super::grid::Grid;
use crate::driver::{DrainState, Driver, SeriesRun, later_salt};
use crate::event::Event;

/// How often a point begins again with a longer warm-up.
const MAX_FRESH_STARTS: u32 = 2;

/// Looks for a backlog, and lets the run go on: its metrics are wanted all the same.
struct BacklogDetector<'a> {
    backlog: Backlog<'a>,
    is_gross: bool,
    /// The first and the last measured arrival.
    arrivals: Option<(Nanos, Nanos)>,
}

impl BacklogDetector<'_> {
    fn watch(&mut self, event: Event) -> Option<StopReason> {
        if let Event::Record(record) = event {
            self.backlog.record(record);
            if record.phase == Phase::Measured {
                let (first, last) = self.arrivals.unwrap_or((record.due, record.due));
                self.arrivals = Some((first.min(record.due), last.max(record.due)));
            }
        } else if let Event::Progress { tick, .. } = event {
            self.backlog.tick(tick);
            self.is_gross |= self.backlog.gross().is_some();
        }
        None
    }

    fn saw_backlog(&self) -> bool {
        self.is_gross || self.arrivals.is_some_and(|(first, last)| self.backlog.steady(first, last).is_some())
    }
}

impl Driver<'_> {
    /// Whatever goes wrong, `result` keeps what was measured and says why it stopped.
    pub fn sweep(&mut self, result: &mut Sweep, grid: &Grid) {
        let (mut drain, limit) = (DrainState::default(), self.default_limit(grid));
        for curve in grid.places(&self.ready.plan) {
            let (first, mut fill) = (result.points.len(), Nanos::ZERO);
            for place in curve {
                if result.series.stopped.is_some() || self.is_saturated(&result.points[first..], grid) {
                    break;
                }
                self.measure_point(result, &mut drain, &mut fill, place, grid, limit);
            }
        }
        result.series.finish();
    }

    /// For a sweep that has to begin a point again with a longer warm-up, which its dry run could not foresee.
    fn default_limit(&self, grid: &Grid) -> Option<TokenUsage> {
        let DryRunEstimate { prompt_tokens, output_tokens, .. } = grid.forecast(&self.ready.plan, None);
        let is_free = self.ready.plan.target.url.is_none() && self.limits.budget.prices == Prices::default();
        let estimate = TokenUsage { prompt_tokens: prompt_tokens?, output_tokens: output_tokens? };
        (self.ready.plan.images.is_none() && !is_free).then(|| estimate.times(Budget::MAX_TIMES_ESTIMATE))
    }

    /// A closed loop goes one point past its knee, which shows whether throughput holds or falls back.
    fn is_saturated(&self, points: &[Point], grid: &Grid) -> bool {
        let may_end = |last: &&Point| grid.may_end_from.is_some_and(|from| last.place.level.size() >= from);
        let Some(last) = points.last().filter(may_end) else { return false };
        let (knee, level) = (sweep::saturation(points, &self.ready.plan).knee, last.place.level);
        last.summary.is_empty() || knee.is_some_and(|knee| level.axis() == LoadAxis::Rate || level.size() > knee.high)
    }

    /// `fill` is what the points before have shown of the time that this traffic takes to fill the server.
    fn measure_point(
        &mut self,
        result: &mut Sweep,
        drain: &mut DrainState,
        fill: &mut Nanos,
        place: SweepKey,
        grid: &Grid,
        limit: Option<TokenUsage>,
    ) {
        let (planned, names_sizes) = (grid.plan_at(place, &self.ready.plan), grid.sizes.len() > 1);
        let sizes = format!("{}/{} tokens, ", planned.prompt_tokens, planned.output_tokens);
        let name = format!("{}{}", if names_sizes { &sizes } else { "" }, place.level.in_words(&planned));
        self.events.emit(Event::LoadStarted(&name));
        let (mut runs, mut backlogs, mut fresh_starts) = (Vec::new(), Vec::new(), 0);
        let (at, repeats) = (result.points.len(), planned.repeat.get());
        let runs_left = (grid.levels.len() * grid.sizes.len().max(1)).saturating_sub(at) as u32 * repeats;
        let salt = later_salt(result.series.salt, result.series.runs_begun);
        let planned = self.choose_length(&planned, runs_left, salt, &mut result.series.spent);
        let mut plan = filled(planned.clone(), *fill);
        while (runs.len() as u32) < repeats && result.series.stopped.is_none() {
            let (repeat, begun) = (runs.len() as u32, result.series.runs_begun);
            let text = if plan.cache == CacheMode::Cold { begun } else { begun - repeat };
            let mut detector = BacklogDetector { backlog: Backlog::new(&plan), is_gross: false, arrivals: None };
            let next =
                SeriesRun { plan: &plan, text, place: (repeat, repeats), watch: &mut |event| detector.watch(event) };
            let Some((run, _)) = self.run_in_series(result, drain, next) else { return };
            let (saw_backlog, seen) = (detector.saw_backlog(), detector.backlog.fill());
            let is_filling =
                place.level.axis() == LoadAxis::Rate && run.is_whole() && !saw_backlog && !fills(&plan, seen);
            if is_filling && runs.is_empty() && fresh_starts < MAX_FRESH_STARTS {
                (*fill, fresh_starts) = (seen, fresh_starts + 1);
                plan = filled(planned.clone(), seen);
                self.limits.budget.default_limit = limit;
                continue;
            }
            if plan.warmup != planned.warmup && plan.auto_length.is_none_or(|rule| !rule.sets_warmup) {
                let message = format!(
                    "this traffic is slow to reach a steady state, so from {} on each run had a warm-up of {} \
                     or more",
                    place.level.in_words(&plan),
                    plan.warmup
                );
                result.series.warn(Warning::new(WarningCode::LongerWarmup, message));
            }
            // Replies that outgrow every warm-up are a backlog inside the batch.
            backlogs.extend(run.valid.then_some(saw_backlog || (is_filling && fresh_starts == MAX_FRESH_STARTS)));
            runs.push(run);
            let mut measured = result.series.part(plan.clone(), runs.clone());
            conclude(&mut measured);
            let backlog = 2 * backlogs.iter().filter(|saw| **saw).count() > backlogs.len();
            // The requests that a stop cut off would count as too slow.
            let holds = !backlog && measured.too_many_errors().is_none();
            let slo_met = measured.slo_met.filter(|_| runs.iter().any(Run::is_whole)).map(|is_met| is_met && holds);
            let slo_inconclusive = slo_met.is_some() && measured.slo_inconclusive && holds;
            let (RunResult { runs, summary, .. }, first_run) = (measured, begun - repeat + 1);
            result.points.truncate(at);
            let extent = self.ready.plan.pending_length().map(|_| plan.extent());
            result.points.push(Point { place, first_run, extent, runs, summary, backlog, slo_met, slo_inconclusive });
            sweep::conclude(result);
            // The wait before the next run may be long, and a kill during it must not cost this one.
            self.save_series(result);
        }
    }
}
