//! `tailmark eval` and `tailmark drift`

use tailmark::eval::{AnswerSpec, EvalDryRun};
use tailmark::{DriftSpec, EvalSpec};
use tailmark_core::WarningCode;
use tailmark_report::{self as view, Document, ViewOptions};

use super::measure::{conclude, runner, show};
use crate::console;
use crate::exit::Outcome;
use crate::progress::{drift_heading, eval_heading};

pub fn eval(spec: &EvalSpec) -> Outcome {
    if spec.common.guards.dry_run {
        let planned = runner(spec).dry_run()?;
        return show_dry_run(&spec.common, &planned, || eval_heading(&planned.result, planned.power));
    }
    let finished = runner(spec).finish()?;
    let common = &finished.result.common;
    show(&finished.result, ViewOptions::default(), finished.warnings_emitted, spec.common.json);
    let has_one_server = common.warnings.iter().all(|it| it.code != WarningCode::ServerChanged);
    let can_resume = spec.rescore.is_none() && has_one_server && (common.partial || common.errors > 0);
    let outcome = conclude(finished);
    if can_resume {
        console::note("To ask only what has no reply yet, run the same command with --resume and this --output.\n");
    }
    outcome
}

pub fn drift(spec: &DriftSpec) -> Outcome {
    if spec.common.guards.dry_run {
        let planned = runner(spec).dry_run()?;
        return show_dry_run(&spec.common, &planned, || drift_heading(&planned.result));
    }
    let finished = runner(spec).finish()?;
    show(&finished.result, ViewOptions::default(), finished.warnings_emitted, spec.common.json);
    conclude(finished)
}

fn show_dry_run<R>(spec: &AnswerSpec, planned: &EvalDryRun<R>, heading: impl Fn() -> Document) -> Outcome {
    let background = if spec.background.is_some() { "The background load is not included.\n" } else { "" };
    let estimate = &planned.estimate;
    let text = || view::eval::dry_run(&|| heading() + background, estimate);
    console::answer(spec.json, &estimate.dry_run(false), text, &planned.warnings);
    Ok(())
}
