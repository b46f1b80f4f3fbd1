//! `tailmark run`

mod gate;
mod sharding;

use tailmark::spec::{Key, RunSpec, fresh_salt};
use tailmark::{Connected, Limits, PreparedRun, RepeatRunner, UnresolvedPlan};
use tailmark_analysis::RunSet;
use tailmark_analysis::result::{Noise, RunResult};
use tailmark_core::{Budget, CacheMode, GateOutcome, Plan, WarningCode};
use tailmark_store::files::{OutputKind, Store, records_path};

pub(super) use self::gate::require_measurable;
use self::gate::{CURRENT, planned};
use super::saving::{reserve, save, was_cut_unasked};
use crate::console::{self, ProgressBar};
use crate::exit::{CliError, Exit, Outcome, VerdictExit, fault_of_stop};
use crate::signals::Signals;

tailmark::spec! {
    /// `sim predict`: a run that can only be simulated.
    pub struct PredictArgs with adjusted {
        run: RunSpec;
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "url" | "launcher" | "shard" | "start-at" | "run-every" => key.hidden(),
        "sim" => key.required().help("The profile that `sim fit` made, or the preset `default`"),
        "repeat" => key.help("Runs, each with other traffic and jitter [default: 3]"),
        _ => key,
    }
}

pub fn run(args: &RunSpec) -> Outcome {
    let signals = Signals::listen();
    let notes = args.notes.notes()?;
    let mut plan = args.target.apply(Plan { slo: args.slo.clone().unwrap_or_default(), ..args.load.plan()? })?;
    plan.telemetry.token_prices = args.guards.prices();
    plan.error_limit = args.guards.error_limit(&args.judging.verdict.fail_on_regression);
    plan.slo.0.iter().try_for_each(|limit| require_measurable("--slo", &limit.metric.key(), &plan))?;
    let launcher = args.launcher.launcher(&plan, &args.load.content)?;
    let mut draft = UnresolvedPlan::new(sharding::apply(&args.sharding, plan)?, args.load.content.rows()?);
    let judge = gate::prepare(&args.judging, &mut draft.plan, &args.load)?;
    if args.guards.dry_run {
        console::note(&tailmark_report::warning_lines(judge.warning(&planned(&draft.plan)).as_slice()));
        let PreparedRun { plan, warnings, .. } = args.target.offline(draft, Budget::default())?;
        let forecast = tailmark::forecast(&plan, args.guards.prices());
        console::answer(
            args.json,
            &forecast.dry_run(plan.images.is_some()),
            || tailmark_report::forecast(&plan, &forecast, true),
            &warnings,
        );
        return Ok(Exit::Fine);
    }
    let (id, start_at) = (draft.plan.shard_id(), draft.plan.timetable().map(|timetable| timetable.start_at));
    sharding::require_time_to_start(start_at, args.guards.max_time)?;
    let shard_name = start_at.map(|start_at| sharding::output(args.output.as_deref(), id, start_at));
    let output = reserve(shard_name.as_deref().or(args.output.as_deref()), OutputKind::Measurement)?;
    if start_at.is_some() {
        sharding::require_own_name(&output, id)?;
    }
    let replaces_baseline = gate::replaces_baseline(&args.judging, output.path())?;

    let salt = args.load.salt_or(args.target.is_real_server(), || start_at.map_or_else(fresh_salt, sharding::salt_at));
    let (guards, share) = (args.guards.guards(), draft.plan.own_share());
    let budget = if start_at.is_some() { guards.budget.part(share) } else { guards.budget };
    let Connected { mut backend, mut ready } =
        args.target.connect_through(launcher, draft, budget, salt, guards.max_time)?;
    sharding::space_runs(&args.sharding, &mut ready.plan)?;
    if ready.plan.cache == CacheMode::Reset && id.index() == 0 {
        backend.reset_cache().map_err(CliError::usage)?;
    }
    let mut measurement = super::begin(&ready, salt, &notes);
    if args.target.is_real_server() {
        let forecast = tailmark::forecast(&ready.plan, None);
        console::note(
            &(tailmark_report::heading(&measurement) + &tailmark_report::forecast(&ready.plan, &forecast, false)),
        );
    }
    measurement.header.warnings.extend(judge.warning(&RunSet::of(CURRENT, &measurement)));
    console::note(&tailmark_report::warning_lines(&measurement.warnings));

    signals.defer();
    let mut store = Store::begin(output)?;
    if let Some(start_at) = start_at {
        let server = args.target.accesses()?.into_iter().next();
        let check = sharding::check_clock(server, || backend.time_until(start_at), &signals);
        (measurement.started_at, measurement.environment.clock_check) = (start_at, Some(check));
    }
    let guards = Limits { budget: ready.budget, ..guards };
    let is_decided = |measurement: &RunResult| judge.is_decided(measurement);
    let plain = RepeatRunner::plain(&ready);
    let protocol =
        RepeatRunner { guards, extra: &judge.percentiles, store: Some(&store), is_decided: &is_decided, ..plain };
    let mut follower = ProgressBar::new(&signals, ready.plan.repeat.get(), args.target.is_real_server());
    let told = measurement.warnings.len();
    protocol.measure(backend.as_mut(), &mut measurement, &mut follower);
    if start_at.is_some() {
        return hand_in_shard(&measurement, &mut store, told, args.json);
    }

    let (side, noise) = add_noise(&mut measurement, &store);
    measurement.noise = args.report_variance.then(|| noise.clone());
    measurement.comparison = judge.compare(&side);

    let (failure, gate) = (fault_of_runs(&measurement), measurement.comparison.as_ref().and_then(|it| it.gate));
    // A second try would pass against a baseline that a failure had replaced.
    let succeeded = failure.is_none()
        && !was_cut_unasked(measurement.stopped)
        && (gate == Some(GateOutcome::Pass) || !replaces_baseline);
    let saved = save(&mut store, &measurement, succeeded);
    show(&measurement, &noise, told, Style { as_json: args.json, all_metrics: args.judging.verdict.all_metrics });
    console::note(&saved?);
    failure.map_or_else(|| args.judging.verdict.outcome(gate, measurement.slo_outcome()), |it| Err(it.under(gate)))
}

/// A shard's figures are of a part of the load, so it shows none, and leaves its runs and the SLO for `merge` to judge.
fn hand_in_shard(measurement: &RunResult, store: &mut Store, told: usize, as_json: bool) -> Outcome {
    let failure = fault_of_stop(measurement.stopped);
    let saved = save(store, measurement, failure.is_none());
    let id = measurement.plan.shard_id();
    let text = || format!("Shard {id} has ended; `tailmark merge` joins the results of all {}.\n", id.count());
    console::answer(as_json, measurement, text, &measurement.warnings[told..]);
    let limit = measurement.stopped.filter(|stop| stop.is_a_limit());
    limit.iter().for_each(|stop| console::note(&format!("It stopped because {stop}.\n")));
    console::note(&saved?);
    failure.map_or(Ok(Exit::Fine), Err)
}

/// Gives `measurement` the warnings that only its runs together show.
pub(super) fn add_noise(measurement: &mut RunResult, store: &Store) -> (RunSet, Noise) {
    let mut side = RunSet { name: CURRENT.into(), ..RunSet::default() };
    side.add(measurement, |index| Some(records_path(store.path(), index)));
    let noise = tailmark_store::noise_with_records(&side);
    let is_across_runs = |code| matches!(code, WarningCode::Modes | WarningCode::Trend);
    measurement.warnings.extend(noise.warnings.iter().filter(|warning| is_across_runs(warning.code)).cloned());
    (side, noise)
}

/// `None` for a measurement that succeeded, whatever it found.
pub(super) fn fault_of_runs(measurement: &RunResult) -> Option<CliError> {
    let of_errors = measurement.too_many_errors().map(|errors| match measurement.slo_outcome() {
        Some(GateOutcome::Fail) => Exit::Failed.because(format!("the SLO was missed, and {errors}")),
        _ => CliError::no_measurement(errors),
    });
    fault_of_stop(measurement.stopped).or_else(|| no_valid_run(measurement)).or(of_errors)
}

pub(super) fn no_valid_run(measurement: &RunResult) -> Option<CliError> {
    measurement.counted_runs().is_empty().then(|| CliError::no_measurement("no run is valid"))
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub as_json: bool,
    pub all_metrics: bool,
}

/// The first `told` of the measurement's own warnings have been shown already.
pub(super) fn show(measurement: &RunResult, noise: &Noise, told: usize, style: Style) {
    console::note("\n");
    if style.as_json {
        console::json(measurement);
    } else {
        console::out(&tailmark_report::measurement(measurement, noise));
        console::out(&match measurement.noise {
            Some(_) => format!("\n{}", tailmark_report::noise("Noise", noise)),
            None => tailmark_report::modes(noise),
        });
        if let Some(comparison) = &measurement.comparison {
            console::out(&format!("\n{}", tailmark_report::comparison(comparison, style.all_metrics)));
        }
        console::note("\n");
    }
    console::note(&tailmark_report::warning_lines(&measurement.warnings[told..]));
    console::note(&tailmark_report::run_warnings(measurement));
    let of_comparison = measurement.comparison.iter().flat_map(|comparison| &comparison.warnings);
    let untold: Vec<_> = of_comparison.filter(|warning| !warning.message.starts_with(CURRENT)).cloned().collect();
    console::note(&tailmark_report::warning_lines(&untold));
}
