//! What a result is set against, how it is shown and saved, and the exit code.

use std::path::Path;

use tailmark::eval::{EvalCompareOptions, EvalOrDrift};
use tailmark_analysis::result::ResultKind;
use tailmark_core::GateOutcome;
use tailmark_store::files::Store;
use tailmark_util::file::is_same_file;
use tailmark_util::text::printable;

use super::AskingFlags;
use crate::console;
use crate::exit::{CliError, Outcome, VerdictExit, fault_of_stop};

const CURRENT: &str = "this result";

pub struct EvalGate<'a> {
    flags: &'a AskingFlags,
    pub rules: EvalCompareOptions<'a>,
    pub baseline: Option<(String, EvalOrDrift)>,
}

/// With its name. An invalid one is refused unless it `may_be_invalid`.
pub fn read_side(path: &Path, kind: ResultKind, may_be_invalid: bool) -> Result<(String, EvalOrDrift), CliError> {
    let (name, side) = (printable(&path.to_string_lossy(), 200), EvalOrDrift::read(path, kind)?);
    match side.inquiry().why_invalid().filter(|_| !may_be_invalid) {
        Some(why) => Err(CliError::no_measurement(format!("{name} is invalid: {why}"))),
        None => Ok((name, side)),
    }
}

/// Gives the number of questions that they share.
pub fn require_alike(sides: [(&str, &EvalOrDrift); 2], any_workload: bool) -> Result<usize, CliError> {
    let [(first, baseline), (second, current)] = sides;
    match (baseline.in_common(current), baseline.differences(current).join("; ")) {
        (0, _) => Err(CliError::usage(format!("{first} and {second} have no question in common; ask both the same"))),
        (shared, differences) if any_workload || differences.is_empty() => Ok(shared),
        (_, differences) => Err(CliError::usage(format!(
            "{first} and {second} were asked differently ({differences}), so a difference would not be the server's; \
             ask both alike, or give --allow-different-workloads"
        ))),
    }
}

impl AskingFlags {
    pub fn judge(&self, kind: ResultKind) -> Result<EvalGate<'_>, CliError> {
        let rules = self.verdict.answer_rules(kind)?;
        if self.compare.is_none() && !rules.limits.is_empty() {
            return Err(CliError::usage("--fail-on-regression needs a baseline; give --compare BASE.json"));
        }
        let baseline = self.compare.as_ref().map(|path| read_side(path, kind, false)).transpose()?;
        Ok(EvalGate { flags: self, rules, baseline })
    }
}

impl EvalGate<'_> {
    /// Before anything is asked. Gives the number of questions that the baseline has too.
    pub fn admit(&self, planned: &EvalOrDrift) -> Result<Option<usize>, CliError> {
        let any_workload = self.flags.verdict.allow_different_workloads;
        let alike = |(name, baseline): &(String, EvalOrDrift)| {
            require_alike([(name, baseline), (CURRENT, planned)], any_workload)
        };
        self.baseline.as_ref().map(alike).transpose()
    }

    /// The first `told` of its warnings have been shown.
    pub fn conclude(&self, mut answers: EvalOrDrift, store: Option<&mut Store>, told: usize) -> Outcome {
        let comparison = self.baseline.as_ref().map(|(name, it)| answers.against(it, [name, CURRENT], self.rules));
        let gate = comparison.as_ref().and_then(|comparison| comparison.gate);
        answers.inquiry_mut().comparison = comparison;
        let inquiry = answers.inquiry();
        let invalid =
            || inquiry.why_invalid().map(|why| CliError::no_measurement(format!("the result is invalid: {why}")));
        let failure = fault_of_stop(inquiry.stopped).or_else(invalid);
        let saved = store.map(|store| {
            // A second try would pass against a baseline that a failure had replaced.
            let is_baseline = |path: &Path| is_same_file(path, store.wanted());
            let is_held = gate.is_some_and(|gate| gate != GateOutcome::Pass)
                && self.flags.compare.as_deref().is_some_and(is_baseline);
            crate::commands::saving::save(store, &answers, failure.is_none() && !inquiry.partial && !is_held)
        });
        let text = || {
            let own = match &answers {
                EvalOrDrift::Eval(eval) => tailmark_report::eval(eval),
                EvalOrDrift::Drift(drift, _) => tailmark_report::drift(drift),
            };
            own + &inquiry
                .comparison
                .iter()
                .map(|it| format!("\n{}", tailmark_report::answer_comparison(it)))
                .collect::<String>()
        };
        let warnings = inquiry.warnings.iter().skip(told).chain(inquiry.comparison.iter().flat_map(|it| &it.warnings));
        console::note("\n");
        console::answer(self.flags.json, &answers, text, &warnings.cloned().collect::<Vec<_>>());
        console::note(&saved.transpose()?.unwrap_or_default());
        failure.map_or_else(|| self.flags.verdict.outcome(gate, None), |fault| Err(fault.under(gate)))
    }
}
