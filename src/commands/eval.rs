//! `tailmark eval` and `tailmark drift`

use serde::Serialize;
use tailmark::eval::{AnswerSpec, EvalDryRun};
use tailmark::{DriftSpec, EvalSpec, Finished};
use tailmark_analysis::result::eval::EvalCommon;
use tailmark_core::WarningCode;
use tailmark_report::{self as view, Document, text};

use super::measure::{conclude, runner};
use crate::console;
use crate::exit::Outcome;
use crate::progress::{drift_heading, eval_heading};

pub fn eval(spec: &EvalSpec) -> Outcome {
    if spec.common.guards.dry_run {
        let planned = runner(spec).dry_run()?;
        return show_dry_run(&spec.common, &planned, eval_heading(&planned.result, planned.power));
    }
    let finished = runner(spec).finish()?;
    let common = &finished.result.common;
    show(&spec.common, &finished, common, view::eval::result);
    let has_one_server = common.warnings.iter().all(|it| it.code != WarningCode::ServerChanged);
    let can_resume = spec.rescore.is_none() && has_one_server && (common.partial || common.errors > 0);
    let outcome = conclude(finished);
    if can_resume {
        console::note("With --resume and this --output, the same command asks what has no reply yet.\n");
    }
    outcome
}

pub fn drift(spec: &DriftSpec) -> Outcome {
    if spec.common.guards.dry_run {
        let planned = runner(spec).dry_run()?;
        return show_dry_run(&spec.common, &planned, drift_heading(&planned.result));
    }
    let finished = runner(spec).finish()?;
    show(&spec.common, &finished, &finished.result.common, view::drift::result);
    conclude(finished)
}

fn show_dry_run<R>(spec: &AnswerSpec, planned: &EvalDryRun<R>, heading: Document) -> Outcome {
    let background = if spec.background.is_some() { "The background load comes on top of this.\n" } else { "" };
    let estimate = &planned.estimate;
    let text = || text!("{}{background}\n{}", heading, view::eval::dry_run(estimate));
    console::answer(spec.json, &estimate.dry_run(false), text, &planned.warnings);
    Ok(())
}

fn show<R: Serialize>(spec: &AnswerSpec, finished: &Finished<R>, common: &EvalCommon, describe: fn(&R) -> Document) {
    let comparison = common.comparison.iter().map(|it| text!("\n{}", view::eval::comparison(it)));
    let text = || describe(&finished.result) + comparison;
    let of_comparison = common.comparison.iter().flat_map(|it| &it.warnings);
    let warnings: Vec<_> =
        common.warnings.iter().skip(finished.warnings_emitted).chain(of_comparison).cloned().collect();
    console::note("\n");
    console::answer(spec.json, &finished.result, text, &warnings);
}
