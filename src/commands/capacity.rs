//! `tailmark capacity`

use tailmark::{CapacitySpec, Forecast};
use tailmark_report::{self as view, Document, text};

use super::measure::{conclude, runner};
use crate::console;
use crate::exit::Outcome;

pub const EXIT_HELP: &str = "Exit codes: 0 a capacity was found, 1 no load meets the SLO or a gate failed, 2 bad usage or \
                             input, 3 a guard stopped the search or a gate is inconclusive, 4 nothing had passed by then, or the client, a lost \
                             server or errors that load does not cause ended it, 130 interrupted (--resume goes on).";

pub fn run(spec: &CapacitySpec) -> Outcome {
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
    console::note("\n");
    console::answer(as_json, search, text, &[]);
    console::note(text!("\n{}", view::capacity::warnings(search, finished.warnings_emitted)));
    conclude(finished)
}
