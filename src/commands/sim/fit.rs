//! `tailmark sim fit`

use tailmark::Finished;
use tailmark::fit::{FitSpec, Fitted};
use tailmark_report::{self as view, text};
use tailmark_util::file::shown;
use tailmark_util::text::{counted, grouped};

use crate::commands::measure::runner;
use crate::console;
use crate::exit::Outcome;

pub fn run(spec: &FitSpec) -> Outcome {
    let runner = runner(spec);
    if spec.guards.dry_run {
        let estimate = runner.dry_run()?;
        let cost = estimate.cost.map(|dollars| format!(", for ${dollars:.2}")).unwrap_or_default();
        let (requests, tokens) = (counted(estimate.requests, "request"), grouped(estimate.tokens));
        console::answer(
            spec.json,
            &estimate,
            || text!("Up to {requests} and {tokens} tokens{cost}. Nothing was sent.\n"),
            &[],
        );
        return Ok(());
    }
    let Finished { result: Fitted { fit, .. }, saved, .. } = runner.finish()?;
    console::answer(spec.json, &fit, || view::fit::result(&fit), &fit.warnings);
    saved.transpose().map_err(|error| error.cause)?;
    console::note(format!("Wrote {}\n", shown(&spec.output)));
    Ok(())
}
