//! A fitted profile's costs, its range, and its error.

use tailmark_analysis::result::fit::{Fit, FitSplit};
use tailmark_core::{StepLimits, metric};

use crate::format::{NONE, clause, counted, grouped, percent, printable, signed_percent, significant};
use crate::model::{Answer, Document, Span, Style, Table, Tone, dim, strong};

const NOTABLE_ERROR: f64 = 0.1;

/// How well the simulator matches the server, and its largest error in each metric.
pub fn result(fit: &Fit) -> Document {
    stack![answer(fit), largest_errors(fit).abridging([details(fit)])]
}

fn role_name(role: FitSplit) -> &'static str {
    match role {
        FitSplit::Fitted => "fitted runs",
        FitSplit::HeldOutRuns => "held-out runs",
        FitSplit::HeldOutLoad => "held-out loads",
    }
}

/// By the strictest test that was made.
fn answer(fit: &Fit) -> Answer {
    let role = fit.trials.iter().map(|trial| trial.role).max();
    let trials = fit.trials.iter().filter(|trial| Some(trial.role) == role);
    let mut errors: Vec<_> = trials.flat_map(|trial| trial.metrics.iter().map(move |it| (it, trial))).collect();
    errors.sort_by(|a, b| a.0.error.abs().total_cmp(&b.0.error.abs()));
    let Some((worst, trial)) = errors.last() else {
        return Answer::new(Tone::Caution, "The simulator was fitted, but could not be checked against any run.");
    };
    let [median, largest] = [errors[errors.len() / 2].0, worst].map(|it| percent(it.error.abs()));
    let tone = if worst.error.abs() > NOTABLE_ERROR { Tone::Caution } else { Tone::Good };
    let (runs, label) = (role_name(trial.role), metric::label(&worst.metric));
    let [sequences, context] = [fit.range.sequences, fit.range.context_tokens].map(grouped);
    Answer::new(tone, format!("The fitted simulator is within {largest} of the {runs}; its median error is {median}."))
        .note(format!("It is furthest off in {label}, on {}.", printable(&trial.load, 60)))
        .note(format!("The data covers up to {sequences} sequences at once, and contexts of up to {context} tokens."))
}

fn largest_errors(fit: &Fit) -> Document {
    let keys = keys(fit);
    let rows = fit.trials.chunk_by(|a, b| a.role == b.role).map(|trials| {
        let largest = |key: &&String| {
            let errors = trials.iter().flat_map(|it| &it.metrics).filter(|it| it.metric == **key).map(|it| it.error);
            error_cell(errors.max_by(|a, b| a.abs().total_cmp(&b.abs())))
        };
        cells![role_name(trials[0].role), trials.len().to_string(), keys.iter().map(largest)]
    });
    let heading = cells!["largest error on", "loads", keys.iter().map(|key| metric::label(key))];
    text!("{}\n{}", strong(printable(&fit.engine, 300)), Table::new([0]).heading(heading).rows(rows))
}

fn keys(fit: &Fit) -> Vec<&String> {
    let mut keys = metric::in_order(fit.trials.iter().flat_map(|it| &it.metrics).map(|it| &it.metric));
    keys.dedup();
    keys
}

fn error_cell(error: Option<f64>) -> Span {
    error.map_or(NONE.into(), |error| Style::Caution.when(error.abs() > NOTABLE_ERROR).of(signed_percent(error)))
}

/// The fitted costs, and the simulator's error on each set of runs.
fn details(fit: &Fit) -> Document {
    let costs = fit.costs.iter().map(|cost| {
        let within = cost.within_factor.map(|factor| match factor {
            ..1.5 => format!("±{:.0}%", (100.0 * (factor - 1.0)).max(1.0)).into(),
            ..5.0 => format!("a factor of {factor:.1}").into(),
            _ => dim("undetermined, or too small to matter here"),
        });
        cells![cost.key.as_str(), significant(cost.value, 4).to_string(), within]
    });
    let StepLimits { sequences, prefill_tokens, context_tokens, batch_tokens } = fit.range;
    let [sequences, prefill, context, batch] = [sequences, prefill_tokens, context_tokens, batch_tokens].map(grouped);
    text!(
        "The simulator, fitted to {}\n\n{}\n{}{}\n\nThe data covers steps of up to {sequences} sequences and {prefill} \
         prefill tokens, with a context of {context} tokens in one and {batch} in all.\n",
        strong(printable(&fit.engine, 300)),
        Table::new([0, 2]).heading(["cost", "value", "known within"]).rows(costs),
        errors(fit),
        dim("Each error is simulated against measured, and includes the run's own noise.")
    )
}

fn errors(fit: &Fit) -> Table {
    let keys = keys(fit);
    fit.trials.chunk_by(|a, b| a.role == b.role).fold(Table::new([0]), |table, trials| {
        let title = format!("error on {}", role_name(trials[0].role));
        let rows = trials.iter().map(|trial| {
            let error = |key: &String| trial.metrics.iter().find(|it| it.metric == *key).map(|it| it.error);
            let errors = keys.iter().map(|key| error_cell(error(key)));
            cells![format!("  {}", printable(&trial.load, 80)), trial.runs.to_string(), errors]
        });
        table.heading(cells![title, "runs", keys.iter().map(|key| metric::label(key))]).rows(rows)
    })
}

/// The answer to `sim fit --dry-run`.
pub fn dry_run(requests: u64, tokens: u64, cost: Option<f64>) -> Document {
    let (requests, cost) = (counted(requests, "request"), clause(", for $", cost.map(|it| format!("{it:.2}")), ""));
    let headline = format!("This would take up to {requests} and {} tokens{cost}. Nothing was sent.", grouped(tokens));
    Answer::new(Tone::Neutral, headline).into()
}
