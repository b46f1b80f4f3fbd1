//! `tailmark sweep`

use std::num::NonZeroU32;

use tailmark::spec::{GuardSpec, JUDGED, Key, LauncherSpec, LoadSpec, TargetSpec};
use tailmark::{Connected, Grid, SeriesRunner, UnresolvedPlan};
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::{LoadAxis, ResultKind};
use tailmark_core::{Budget, GateOutcome, Plan, RunLength, Slo};
use tailmark_store::files::Store;

use super::compare::sweeps::Baseline;
use super::saving::{reserve, save, was_cut_unasked};
use super::sweep_common::{self, OutcomeFlags, SweepProgress};
use crate::console;
use crate::exit::{CliError, Exit, Outcome, VerdictExit, fault_of_stop};
use crate::signals::Signals;

const CURRENT: &str = "this sweep";
/// A sweep that ends at saturation seldom has fewer levels.
const MIN_DOUBLINGS: usize = 4;

tailmark::spec! {
    pub struct Args with adjusted {
        target: TargetSpec;
        load: LoadSpec;
        guards: GuardSpec;
        /// Mark the points that meet these limits, as in ttft_p99:2s,tpot_p99:50ms; exit with 1 if none does
        slo: Option<Slo> = key(Own, Harmless).value("LIMITS").group(JUDGED).heading("Outcome").table_joint(":");
        outcome: OutcomeFlags;
        launcher: LauncherSpec;
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
"concurrency" => key.help(
"Users at each point: a list such as 1,2,4,8, or 1..64, which doubles until saturation; with --rate, a cap [default: 1..4096]"),
"rate" => key.help("Requests or new sessions a second at each point, in the same forms"),
"prompt-tokens" => key.help(
"Tokens in each prompt: a number, a range, a distribution, or a list of them to sweep, as in 256,1024,4096 [default: 256]"),
"repeat" => key.help("Runs at each point [default: 3]"),
// Its levels are points, each with that many requests.
"requests" => key.yields_to(|_| false),
"gated" | "replay" | "speed" => key.hidden(),
        _ => key,
    }
}

pub fn run(args: &Args) -> Outcome {
    let (signals, notes, verdict) = (Signals::listen(), args.outcome.notes.notes()?, &args.outcome.verdict);
    let (plan, mut grid) = args.load.grid()?;
    let mut plan = sweep_common::aim(plan, &args.target, args.slo.as_ref())?;
    plan.error_limit = args.guards.error_limit(&verdict.fail_on_regression);
    let baseline = args.outcome.baseline()?.map(|path| Baseline::read(path, verdict)).transpose()?;
    baseline.iter().for_each(|baseline| args.load.follow(baseline.plan().vary_seed, &mut plan));
    let (first, repeat) = (grid.levels[0], plan.repeat);
    let launcher = args.launcher.launcher(&first.over(&plan), &args.load.content)?;
    let draft = UnresolvedPlan::new(on_average(&plan, &grid), args.load.content.rows()?);
    if let Some(baseline) = &baseline {
        baseline.require_match(CURRENT, &draft.plan, &grid.places(&draft.plan).concat(), verdict)?;
        // A worse server saturates sooner, and its worst points would go unjudged.
        grid.may_end_from = grid.may_end_from.map(|_| baseline.highest_level());
    }
    if args.guards.dry_run {
        let ready = args.target.offline(draft, Budget::default())?;
        let plan = Plan { repeat, ..ready.plan };
        let forecast = grid.forecast(&plan, args.guards.prices());
        let text =
            || tailmark_report::sweep_forecast(&plan, &grid.places(&plan), grid.may_end_from.is_some(), &forecast);
        console::answer(args.outcome.json, &forecast.dry_run(plan.images.is_some()), text, &ready.warnings);
        return Ok(Exit::Fine);
    }
    let output = reserve(args.outcome.output.as_deref(), ResultKind::Sweep)?;
    let sends_itself = args.target.is_real_server() && launcher.is_none();
    if sends_itself && first.axis() == LoadAxis::Concurrency && grid.may_end_from.is_none() {
        tailmark_host::system::reserve_descriptors(
            grid.levels.iter().map(|level| level.size() as u64).max().unwrap_or(0),
        )?;
    }

    let salt = args.load.salt(args.target.is_real_server());
    let (Connected { mut backend, mut ready }, mut series) =
        sweep_common::connect(ResultKind::Sweep, draft, (&args.target, launcher, &args.guards), salt, &notes)?;
    for plan in [&mut ready.plan, &mut series.plan] {
        *plan = Plan { repeat, ..first.over(plan) };
    }
    let planned = series.part(series.plan.clone(), Vec::new());
    series.warnings.extend(baseline.as_ref().and_then(|baseline| baseline.unreachable_limit(&planned)));
    let mut sweep = Sweep::new(series, first.axis());
    if args.target.is_real_server() {
        let one_point = tailmark::forecast(&ready.plan, None);
        console::note(&tailmark_report::sweep_start(
            &sweep,
            &grid.places(&ready.plan),
            grid.may_end_from.is_some(),
            &one_point,
        ));
    }
    console::note(&tailmark_report::warning_lines(&sweep.series.warnings));
    let told = sweep.series.warnings.len();

    signals.defer();
    let (mut store, extra) = (Store::begin(output)?, verdict.percentiles());
    let (guards, audience) = (args.guards.guards(), &mut SweepProgress::new(&signals, &sweep.series));
    SeriesRunner { ready: &ready, guards, extra: &extra, store: Some(&store), backend: backend.as_mut(), audience }
        .sweep(&mut sweep, &grid);
    sweep.comparison = baseline.and_then(|baseline| baseline.compare(CURRENT, &sweep));

    let gate = sweep.comparison.as_ref().and_then(|comparison| comparison.whole.gate);
    // A gate that found nothing to judge has not passed.
    let gate = gate.or((!verdict.fail_on_regression.is_empty()).then_some(GateOutcome::Inconclusive));
    let is_empty = sweep.points.iter().all(|point| point.summary.is_empty());
    let failure = fault_of_stop(sweep.series.stopped)
        .or_else(|| is_empty.then(|| CliError::no_measurement("no point has a valid run")))
        .or_else(|| Some(CliError::no_measurement(format!("at the best point, {}", sweep.too_many_errors()?))));
    let succeeded =
        failure.is_none() && !was_cut_unasked(sweep.series.stopped) && args.outcome.may_replace(store.wanted(), gate);
    let saved = save(&mut store, &sweep, succeeded);
    console::note("\n");
    let text = || {
        let comparison = sweep
            .comparison
            .iter()
            .map(|it| tailmark_report::sweep_comparison(it, &sweep.series.plan, verdict.all_metrics));
        [tailmark_report::sweep(&sweep)].into_iter().chain(comparison).collect::<Vec<_>>().join("\n")
    };
    console::answer(args.outcome.json, &sweep, text, &[]);
    console::note(&format!("\n{}", tailmark_report::sweep_warnings(&sweep, told)));
    console::note(&saved?);
    // An SLO that no point was judged on is not met.
    let slo = args.slo.as_ref().map(|_| sweep.slo_outcome().unwrap_or(GateOutcome::Inconclusive));
    failure.map_or_else(|| verdict.outcome(gate, slo), |fault| Err(fault.under(gate)))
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
