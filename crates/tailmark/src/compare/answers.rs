//! Compares evals, or drift checks.

use tailmark_analysis::eval::{Answers, EvalCompareOptions};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::EvalComparison;
use tailmark_core::GateOutcome;

use crate::error::Error;
use crate::open::NamedResult;
use crate::spec::VerdictSpec;

/// A valid eval or drift check, with limits that suit it.
pub struct AnswerBaseline<'a> {
    name: &'a str,
    pub answers: Answers<'a>,
    rules: EvalCompareOptions<'a>,
    allow_different_workloads: bool,
}

fn require_valid(name: &str, answers: Answers) -> Result<(), Error> {
    answers.common().why_invalid().map_or(Ok(()), |why| Err(Error::no_measurement(format!("{name} is invalid: {why}"))))
}

impl<'a> AnswerBaseline<'a> {
    pub fn new(result: &'a NamedResult, kind: ResultKind, verdict: &'a VerdictSpec) -> Result<Self, Error> {
        let (rules, answers) = (verdict.answer_rules(kind)?, result.answers(kind)?);
        require_valid(&result.name, answers)?;
        Ok(Self { name: &result.name, answers, rules, allow_different_workloads: verdict.allow_different_workloads })
    }

    /// That `candidate` is asked in the same way. Returns the number of questions that the two share.
    pub fn require_match(&self, name: &str, candidate: Answers) -> Result<usize, Error> {
        let both = format!("{} and {name}", self.name);
        match (self.answers.in_common(&candidate), self.answers.differences(&candidate).join("; ")) {
            (0, _) => Err(Error::usage(format!("{both} have no question in common; ask both the same"))),
            (shared, differences) if self.allow_different_workloads || differences.is_empty() => Ok(shared),
            (_, differences) => Err(Error::usage(format!(
                "{both} were asked differently ({differences}), so a difference would not be the server's; \
                 ask both alike, or give --allow-different-workloads"
            ))),
        }
    }

    pub fn compare(&self, name: &str, candidate: Answers) -> EvalComparison {
        candidate.against(&self.answers, [self.name, name], self.rules)
    }

    /// Checks and compares a finished result.
    pub fn judge(&self, name: &str, candidate: Answers) -> Result<EvalComparison, Error> {
        self.require_match(name, candidate)?;
        let mut comparison = self.compare(name, candidate);
        comparison.warnings.extend(candidate.caveats(name));
        // Errors fail a gate even where they left nothing valid.
        if comparison.gate != Some(GateOutcome::Fail) {
            require_valid(name, candidate)?;
        }
        Ok(comparison)
    }
}
