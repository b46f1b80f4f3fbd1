//! `tailmark run`

use tailmark::spec::{Key, RunSpec};
use tailmark::{Finished, Forecast, THIS_MEASUREMENT};
use tailmark_analysis::result::{Noise, RunResult};
use tailmark_report::{self as view, text};

use super::measure::{conclude, runner};
use crate::console;
use crate::exit::Outcome;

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
        Some(noise) => show(
            result,
            noise,
            *warnings_emitted,
            Style { as_json: spec.json, all_metrics: spec.judging.verdict.all_metrics },
        ),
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

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub as_json: bool,
    pub all_metrics: bool,
}

/// The first so many of the result's own warnings have been shown already.
pub(super) fn show(result: &RunResult, noise: &Noise, warnings_shown: usize, style: Style) {
    console::note("\n");
    if style.as_json {
        console::json(result);
    } else {
        console::out(view::run::result(result, noise));
        console::out(match result.noise {
            Some(_) => text!("\n{}", view::noise::result("Noise", noise)),
            None => view::noise::modes(noise),
        });
        if let Some(comparison) = &result.comparison {
            console::out(text!("\n{}", view::comparison::result(comparison, style.all_metrics)));
        }
        console::note("\n");
    }
    console::note(view::warnings(&result.warnings[warnings_shown..]));
    console::note(view::run::warnings(result));
    let of_comparison = result.comparison.iter().flat_map(|comparison| &comparison.warnings);
    let new: Vec<_> = of_comparison.filter(|warning| !warning.has_subject(THIS_MEASUREMENT)).cloned().collect();
    console::note(view::warnings(&new));
}
