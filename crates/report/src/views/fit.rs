//! A fitted profile's costs, its range, and its error.

use tailmark_analysis::result::fit::{Fit, FitSplit};
use tailmark_core::{StepLimits, metric};

use crate::format::{NONE, grouped, printable, signed_percent, significant};
use crate::model::{Document, Style, Table, dim, strong};

const NOTABLE_ERROR: f64 = 0.1;

/// The fitted costs, and the simulator's error on each set of runs.
pub fn result(fit: &Fit) -> Document {
    let costs = fit.costs.iter().map(|cost| {
        let within = cost.within_factor.map(|factor| match factor {
            ..1.5 => format!("±{:.0}%", (100.0 * (factor - 1.0)).max(1.0)).into(),
            ..5.0 => format!("a factor of {factor:.1}").into(),
            _ => dim("not pinned, or too small to matter here"),
        });
        cells![cost.key.as_str(), significant(cost.value, 4).to_string(), within]
    });
    let StepLimits { sequences, prefill_tokens, context_tokens, batch_tokens } = fit.range;
    let [sequences, prefill, context, batch] = [sequences, prefill_tokens, context_tokens, batch_tokens].map(grouped);
    text!(
        "The simulator, fitted to {}\n\n{}\n{}{}\n\nThe data covers steps of up to {sequences} sequences and {prefill} \
         prefill tokens, with a context of {context} tokens in one and {batch} in all.\n",
        strong(printable(&fit.engine, 300)),
        Table::new([0, 2]).heading(["cost", "value", "pinned within"]).rows(costs),
        errors(fit),
        dim("simulated over measured; a run's own noise is part of each error")
    )
}

fn errors(fit: &Fit) -> Table {
    let mut keys = metric::in_order(fit.trials.iter().flat_map(|it| &it.metrics).map(|it| &it.metric));
    keys.dedup();
    fit.trials.chunk_by(|a, b| a.role == b.role).fold(Table::new([0]), |table, trials| {
        let title = match trials[0].role {
            FitSplit::Fitted => "error on the fitted runs",
            FitSplit::HeldOutRuns => "on later runs, not fitted",
            FitSplit::HeldOutLoad => "on loads that were not fitted",
        };
        let rows = trials.iter().map(|trial| {
            let errors = keys.iter().map(|key| match trial.metrics.iter().find(|it| it.metric == **key) {
                Some(it) => Style::Caution.when(it.error.abs() > NOTABLE_ERROR).of(signed_percent(it.error)),
                None => NONE.into(),
            });
            cells![format!("  {}", printable(&trial.load, 80)), trial.runs.to_string(), errors]
        });
        table.heading(cells![title, "runs", keys.iter().map(|key| metric::label(key))]).rows(rows)
    })
}
