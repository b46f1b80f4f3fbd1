//! `run`, `sweep` and `capacity`, and what all commands that measure share.

use tailmark::spec::RunSpec;
use tailmark::{CapacitySpec, Destination, Error, Finished, Forecast, Runner, SweepSpec, THIS_MEASUREMENT};
use tailmark_analysis::result::{Noise, RunResult};
use tailmark_report::{self as view, Document, text};

use crate::exit::{self, Outcome};
use crate::{console, progress};

/// Prints its progress, heeds signals, and always saves.
pub fn runner<S: Clone>(spec: &S) -> Runner<'static, S> {
    Runner::new(spec.clone()).with_events(progress::events()).save_to(Destination::Always)
}

/// Says where a result that has been shown is, and ends the command as its outcome says.
pub fn conclude<R>(finished: Finished<R>) -> Outcome {
    if let Some(saved) = finished.saved {
        console::note(format!("{}\n", saved.map_err(Error::no_measurement)?));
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
    match noise {
        Some(noise) => show(result, noise, *warnings_emitted, spec.json, spec.judging.verdict.all_metrics),
        None => show_shard(result, *warnings_emitted, spec.json),
    }
    conclude(finished)
}

/// A shard's metrics are of a part of the load, so it shows none.
fn show_shard(result: &RunResult, warnings_shown: usize, as_json: bool) {
    let id = result.plan.shard_id();
    let text =
        || text!("Shard {id} has ended; `tailmark merge` joins the results of all {}.\n", id.count().to_string());
    console::answer(as_json, result, text, &result.warnings[warnings_shown..]);
    if let Some(limit) = result.stopped.filter(|stop| stop.is_a_limit()) {
        console::note(format!("It stopped because {limit}.\n"));
    }
}

/// The first so many of the result's own warnings have been shown already.
pub fn show(result: &RunResult, noise: &Noise, warnings_shown: usize, as_json: bool, all_metrics: bool) {
    console::note("\n");
    if as_json {
        console::json(result);
    } else {
        console::out(view::run::result(result, noise));
        console::out(match result.noise {
            Some(_) => text!("\n{}", view::noise::result("Noise", noise)),
            None => view::noise::modes(noise),
        });
        if let Some(comparison) = &result.comparison {
            console::out(text!("\n{}", view::comparison::result(comparison, all_metrics)));
        }
        console::note("\n");
    }
    console::note(view::warnings(&result.warnings[warnings_shown..]));
    console::note(view::run::warnings(result));
    let of_comparison = result.comparison.iter().flat_map(|comparison| &comparison.warnings);
    let new: Vec<_> = of_comparison.filter(|warning| !warning.has_subject(THIS_MEASUREMENT)).cloned().collect();
    console::note(view::warnings(&new));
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
