//! `run`, `sweep` and `capacity`, and what all commands that measure share.

use serde::Serialize;
use tailmark::spec::RunSpec;
use tailmark::{CapacitySpec, Destination, Error, Finished, Forecast, Runner, SweepSpec};
use tailmark_report::{self as view, ResultView, ViewOptions};

use crate::exit::{self, Outcome};
use crate::{console, progress};

/// Prints its progress, heeds signals, and always saves.
pub fn runner<S: Clone>(spec: &S) -> Runner<'static, S> {
    Runner::new(spec.clone()).with_events(progress::events()).save_to(Destination::Always)
}

/// Says where a result that has been shown is, and ends the command as its outcome says.
pub fn conclude<R>(finished: Finished<R>) -> Outcome {
    if let Some(saved) = finished.saved {
        console::saved(&saved.map_err(Error::no_measurement)?, "");
    }
    exit::conclude(&finished.outcome)
}

pub fn run(spec: &RunSpec) -> Outcome {
    let runner = runner(spec);
    if spec.guards.dry_run {
        let Forecast { plan, estimate, warnings, .. } = runner.dry_run()?;
        let text = || view::plan::dry_run(&plan, &estimate);
        console::answer(spec.json, &estimate.dry_run(plan.images.is_some()), text, &warnings);
        return Ok(());
    }
    let finished = runner.finish()?;
    let options = ViewOptions { all_metrics: spec.judging.verdict.all_metrics, noise: finished.noise.as_ref() };
    show(&finished.result, options, finished.warnings_emitted, spec.json);
    conclude(finished)
}

/// The first so many of the result's own warnings have been emitted already.
pub fn show(result: &(impl ResultView + Serialize), options: ViewOptions, warnings_emitted: usize, as_json: bool) {
    let warnings = result.warnings(console::already_shown(warnings_emitted));
    console::result(as_json, result, || result.text(options), warnings);
}

pub fn sweep(spec: &SweepSpec) -> Outcome {
    let (runner, as_json) = (runner(spec), spec.outcome.json);
    if spec.guards.dry_run {
        let Forecast { plan, levels, estimate, warnings } = runner.dry_run()?;
        let text = || view::sweep::dry_run(&plan, &levels.places(&plan), levels.may_end_from.is_some(), &estimate);
        console::answer(as_json, &estimate.dry_run(plan.images.is_some()), text, &warnings);
        return Ok(());
    }
    let finished = runner.finish()?;
    let options = ViewOptions { all_metrics: spec.outcome.verdict.all_metrics, noise: None };
    show(&finished.result, options, finished.warnings_emitted, as_json);
    conclude(finished)
}

pub const CAPACITY_HELP: &str = "Exit codes: 0 a capacity was found, 1 no load meets the SLO or a gate failed, 2 bad usage or input, 3 a guard \
     stopped the search or a gate is inconclusive, 4 no load had passed yet, or the search was ended by the \
     client's limit, a lost server or errors at every load, 130 interrupted (--resume continues).";

pub fn capacity(spec: &CapacitySpec) -> Outcome {
    let (runner, as_json) = (runner(spec), spec.outcome.json);
    if spec.guards.dry_run {
        let Forecast { plan, levels, estimate, warnings } = runner.dry_run()?;
        let text = || view::capacity::dry_run(&plan, &levels, spec.guards.prices());
        console::answer(as_json, &estimate, text, &warnings);
        return Ok(());
    }
    let finished = runner.finish()?;
    show(&finished.result, ViewOptions::default(), finished.warnings_emitted, as_json);
    conclude(finished)
}
