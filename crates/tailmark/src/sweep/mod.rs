//! Sweeps, which find the load past which throughput stops growing.

mod grid;
mod points;

use std::num::NonZeroU32;

use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::{LoadAxis, ResultKind};
use tailmark_core::{Budget, Plan, RunLength, Slo};
use tailmark_store::files::Store;

pub use self::grid::Grid;
use crate::compare::baselines::SweepBaseline;
use crate::distributed::Launcher;
use crate::dry_run::forecast;
use crate::error::Error;
use crate::event::{Event, Events};
use crate::open::NamedResult;
use crate::output::Destination;
use crate::preflight::{PreparedRun, UnresolvedPlan};
use crate::runner::{Finished, Protocol, Validated};
use crate::series::{OutcomeSpec, begin_series};
use crate::session::{Forecast, Session, has_succeeded, with_target};
use crate::spec::{GuardSpec, JUDGED, Key, LauncherSpec, LoadSpec, TargetSpec};

const THIS_SWEEP: &str = "this sweep";
/// A sweep that ends at saturation seldom has fewer levels.
const MIN_DOUBLINGS: usize = 4;

crate::spec! {
    /// A sweep: the same runs at one load after another.
    pub struct SweepSpec with adjusted {
        target: TargetSpec;
        load: LoadSpec;
        guards: GuardSpec;
        /// Mark the points that meet these limits, as in ttft_p99:2s,tpot_p99:50ms; exit with 1 if none does
        slo: Option<Slo> = key(Own, Harmless).value("LIMITS").group(JUDGED).heading("Outcome").table_joint(":");
        outcome: OutcomeSpec;
        launcher: LauncherSpec;
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "concurrency" => key.help(
            "Users at each point: a list such as 1,2,4,8, or 1..64, which doubles until saturation; with --rate, a cap \
             [default: 1..4096]",
        ),
        "rate" => key.help("Requests or new sessions a second at each point, in the same forms"),
        "prompt-tokens" => key.help(
            "Tokens in each prompt: a number, a range, a distribution, or a list of them to sweep, as in 256,1024,4096 \
             [default: 256]",
        ),
        "repeat" => key.help("Runs at each point [default: 3]"),
        // Its levels are points, each with that many requests.
        "requests" => key.yields_to(|_| false),
        "gated" | "replay" | "speed" => key.hidden(),
        _ => key,
    }
}

/// All that can be checked without a server.
struct Prepared<'a> {
    /// See [`on_average`].
    unresolved: UnresolvedPlan,
    /// At each point.
    repeat: NonZeroU32,
    grid: Grid,
    launcher: Option<Launcher>,
    baseline: Option<SweepBaseline<'a>>,
}

impl SweepSpec {
    fn prepare<'a>(&'a self, stored: Option<&'a NamedResult>) -> Result<Prepared<'a>, Error> {
        let verdict = &self.outcome.verdict;
        let (plan, mut grid) = self.load.grid()?;
        let mut plan = with_target(plan, &self.target, self.slo.as_ref())?;
        plan.error_limit = self.guards.error_limit(&verdict.fail_on_regression);
        let baseline = stored.map(|it| SweepBaseline::new(it, verdict)).transpose()?;
        plan = self.load.with_auto_length(plan, &verdict.percentiles());
        if let Some(baseline) = stored.map(NamedResult::sweep).transpose()? {
            self.load.follow(baseline.series.plan.vary_seed, &mut plan);
            self.take_lengths_of(baseline, &mut plan, &mut grid);
        }
        let launcher = self.launcher.launcher(&grid.levels[0].over(&plan), &self.load.content)?;
        let unresolved = UnresolvedPlan::new(on_average(&plan, &grid), self.load.content.rows()?);
        if let Some(baseline) = &baseline {
            baseline.require_match(THIS_SWEEP, &unresolved.plan, &grid.places(&unresolved.plan).concat())?;
            // A worse server saturates sooner, and its worst points would go unjudged.
            grid.may_end_from = grid.may_end_from.map(|_| baseline.highest_level());
        }
        Ok(Prepared { unresolved, repeat: plan.repeat, grid, launcher, baseline })
    }

    /// Each point runs as long as the baseline's did, unless a length is given.
    fn take_lengths_of(&self, baseline: &Sweep, plan: &mut Plan, grid: &mut Grid) {
        if baseline.series.plan.pending_length().is_some() {
            let plans = baseline.points.iter().map(|point| (point.place, baseline.plan_at(point)));
            let usable = plans.filter(|(_, other)| plan.can_take_length_of(other));
            grid.extents = usable.map(|(place, other)| (place, other.extent())).collect();
            return;
        }
        self.load.take_length_of(&baseline.series.plan, plan);
        if let (RunLength::Requests(count), LoadAxis::Concurrency) = (plan.length, grid.levels[0].axis()) {
            // More users than requests would never all be sending.
            grid.levels.truncate(grid.levels.partition_point(|level| level.size() <= count as f64).max(1));
        }
    }
}

impl Protocol for SweepSpec {
    type Result = Sweep;
    type DryRun = Forecast<Grid>;

    fn dry_run(&self) -> Result<Forecast<Grid>, Error> {
        let stored = self.outcome.baseline(ResultKind::Sweep)?;
        let Prepared { unresolved, repeat, grid, .. } = self.prepare(stored.as_ref())?;
        let PreparedRun { plan, warnings, .. } = self.target.offline(unresolved, Budget::default())?;
        let plan = Plan { repeat, ..plan };
        Ok(Forecast { estimate: grid.forecast(&plan, self.guards.prices()), plan, levels: grid, warnings })
    }

    fn execute(&self, output: Destination, events: &Events, _: Validated) -> Result<Finished<Sweep>, Error> {
        let stored = self.outcome.baseline(ResultKind::Sweep)?;
        let Prepared { unresolved, repeat, grid, launcher, baseline } = self.prepare(stored.as_ref())?;
        let (OutcomeSpec { compare, verdict, notes, .. }, first) = (&self.outcome, grid.levels[0]);
        let output = output.reserve(self.outcome.output.as_deref(), ResultKind::Sweep)?;
        let (is_real_server, ends_at_saturation) = (self.target.is_real_server(), grid.may_end_from.is_some());
        if is_real_server && launcher.is_none() && first.axis() == LoadAxis::Concurrency && !ends_at_saturation {
            tailmark_host::system::reserve_descriptors(grid.levels.last().map_or(0, |level| level.size() as u64))?;
        }

        let salt = self.load.salt(is_real_server);
        let mut session = Session::connect(&self.target, launcher, unresolved, self.guards.guards(), salt, events)?;
        let ready = &mut session.server.ready;
        ready.plan = Plan { repeat, ..first.over(&ready.plan) };
        let mut sweep = Sweep::new(begin_series(ResultKind::Sweep, ready, salt, &notes.notes()?), first.axis());
        let planned = sweep.series.part(sweep.series.plan.clone(), Vec::new());
        sweep.series.warnings.extend(baseline.as_ref().and_then(|baseline| baseline.unreachable_limit(&planned)));
        let (points, estimate) = (&grid.places(&ready.plan), &forecast(&ready.plan, None));
        let planned = Event::SweepPlanned { sweep: &sweep, points, ends_at_saturation, estimate };
        session.announce(planned, &sweep.series.warnings);
        session.store = output.map(Store::begin).transpose()?;

        session.driver(&verdict.percentiles()).sweep(&mut sweep, &grid);
        sweep.comparison = baseline.and_then(|baseline| baseline.compare(THIS_SWEEP, &sweep));

        let outcome = verdict.decide(sweep.gated_outcome(!verdict.fail_on_regression.is_empty()));
        let gate = sweep.comparison.as_ref().and_then(|comparison| comparison.whole.gate);
        let may_replace = has_succeeded(&outcome, sweep.series.stopped)
            && !verdict.would_replace(compare.as_deref(), session.store.as_ref(), gate);
        Ok(session.finish(sweep, outcome, may_replace))
    }
}

/// One load that sends about as much as the whole sweep, by which a corpus is found too small before it starts.
fn on_average(plan: &Plan, grid: &Grid) -> Plan {
    let is_counted = matches!(plan.length, RunLength::Requests(_));
    let count = if grid.may_end_from.is_some() && !is_counted { MIN_DOUBLINGS } else { usize::MAX };
    let levels = &grid.levels[..count.min(grid.levels.len())];
    let mean = levels.iter().map(|level| level.size()).sum::<f64>() / levels.len() as f64;
    let points = NonZeroU32::new((levels.len() * grid.sizes.len().max(1)) as u32).unwrap_or(NonZeroU32::MIN);
    Plan { repeat: plan.repeat.saturating_mul(points), ..levels[0].axis().at(mean).over(plan) }
}
