//! `tailmark sweep`

use tailmark::{Forecast, SweepSpec};
use tailmark_report::{self as view, Document, text};

use super::measure::{conclude, runner};
use crate::console;
use crate::exit::Outcome;

pub fn run(spec: &SweepSpec) -> Outcome {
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
    console::note("\n");
    console::answer(as_json, sweep, text, &[]);
    console::note(text!("\n{}", view::sweep::warnings(sweep, finished.warnings_emitted)));
    conclude(finished)
}
