//! A fitted profile's costs, its range, and its error.

use tailmark_analysis::result::fit::{Fit, FitSplit};
use tailmark_core::{StepLimits, metric};
use tailmark_util::text::{grouped, printable, signed_percent, significant};

use crate::format_number::NONE;
use crate::paint::{BOLD, CAUTION, DIM, paint};
use crate::table::{Cell, Table};

const NOTABLE_ERROR: f64 = 0.1;

pub fn fit(fit: &Fit) -> String {
    let mut costs = Table::new(&[0, 2]);
    costs.styled_row(BOLD, ["cost", "value", "pinned within"]);
    for cost in &fit.costs {
        let within = match cost.within_factor {
            None => Cell::default(),
            Some(factor) if factor < 1.5 => format!("±{:.0}%", (100.0 * (factor - 1.0)).max(1.0)).into(),
            Some(factor) if factor < 5.0 => format!("a factor of {factor:.1}").into(),
            Some(_) => Cell::styled(DIM, "not pinned, or too small to matter here"),
        };
        costs.row([cost.key.as_str().into(), significant(cost.value, 4).to_string().into(), within]);
    }
    let mut keys: Vec<_> = metric::in_order(fit.trials.iter().flat_map(|it| &it.metrics).map(|it| &it.metric));
    keys.dedup();
    let mut errors = Table::new(&[0]);
    for trials in fit.trials.chunk_by(|a, b| a.role == b.role) {
        let title = match trials[0].role {
            FitSplit::Fitted => "error on the fitted runs",
            FitSplit::HeldOutRuns => "on later runs, not fitted",
            FitSplit::HeldOutLoad => "on loads that were not fitted",
        };
        errors.styled_row(
            BOLD,
            [title.into(), "runs".into()].into_iter().chain(keys.iter().map(|key| metric::label(key))),
        );
        for trial in trials {
            let cell = |key: &&String| match trial.metrics.iter().find(|it| it.metric == **key) {
                Some(it) if it.error.abs() > NOTABLE_ERROR => Cell::styled(CAUTION, signed_percent(it.error)),
                found => found.map_or(NONE.into(), |it| signed_percent(it.error)).into(),
            };
            let names = [format!("  {}", printable(&trial.load, 80)), trial.runs.to_string()];
            errors.row(names.into_iter().map(Cell::from).chain(keys.iter().map(cell)));
        }
    }
    let StepLimits { sequences, prefill_tokens, context_tokens, batch_tokens } = fit.range;
    let [sequences, prefill, context, batch] =
        [sequences, prefill_tokens, context_tokens, batch_tokens].map(|it| grouped(it.into()));
    format!(
        "The simulator, fitted to {}\n\n{costs}\n{errors}{}\n\nThe data covers steps of up to {sequences} sequences and {prefill} \
         prefill tokens, with a context of {context} tokens in one and {batch} in all.\n",
        paint(BOLD, printable(&fit.engine, 300)),
        paint(DIM, "simulated over measured; a run's own luck is part of each error")
    )
}
