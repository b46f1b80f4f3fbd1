//! `run`, `sweep` and `capacity`, and what all commands that measure share.

use tailmark::spec::RunSpec;
use tailmark::{CapacitySpec, Destination, Error, Finished, Forecast, Runner, SweepSpec};
use tailmark_analysis::result::{Noise, RunResult};
use tailmark_report::{self as view, Document};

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
    let Finished { result, warnings_emitted, noise, .. } = &finished;
    show(result, &noise.clone().unwrap_or_default(), *warnings_emitted, spec.json, spec.judging.verdict.all_metrics);
    conclude(finished)
}

/// The first so many of the result's own warnings have been emitted already.
pub fn show(result: &RunResult, noise: &Noise, warnings_emitted: usize, as_json: bool, all_metrics: bool) {
    let warnings = view::run::all_warnings(result, console::already_shown(warnings_emitted));
    console::result(as_json, result, || view::run::measurement(result, noise, all_metrics), warnings);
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
    let (sweep, all_metrics) = (&finished.result, spec.outcome.verdict.all_metrics);
    let text = || {
        let comparison = sweep.comparison.iter().map(|it| view::sweep::comparison(it, &sweep.series.plan, all_metrics));
        Document::spaced([view::sweep::result(sweep)].into_iter().chain(comparison))
    };
    console::result(as_json, sweep, text, view::sweep::warnings(sweep, finished.warnings_emitted));
    conclude(finished)
}

pub const CAPACITY_HELP: &str = "Exit codes: 0 a capacity was found, 1 no load meets the SLO or a gate failed, 2 bad usage or \
                             input, 3 a guard stopped the search or a gate is inconclusive, 4 nothing had passed by then, or the client, a lost \
                             server or errors that load does not cause ended it, 130 interrupted (--resume goes on).";

pub fn capacity(spec: &CapacitySpec) -> Outcome {
    let (runner, as_json) = (runner(spec), spec.outcome.json);
    if spec.guards.dry_run {
        let Forecast { plan, levels, estimate, warnings } = runner.dry_run()?;
        let text = || view::capacity::dry_run(&plan, &levels, spec.guards.prices());
        console::answer(as_json, &estimate, text, &warnings);
        return Ok(());
    }
    let finished = runner.finish()?;
    let search = &finished.result;
    let text = || {
        let comparison = search.comparison.iter().map(|it| view::comparison::result(it, true));
        Document::spaced([view::capacity::result(search)].into_iter().chain(comparison))
    };
    console::result(as_json, search, text, view::capacity::warnings(search, finished.warnings_emitted));
    conclude(finished)
}
