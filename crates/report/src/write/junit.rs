//! JUnit XML: a test for each limit of a gate or an SLO, each prediction, and whether anything was measured.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use tailmark_core::GateOutcome;

use super::{SIMULATED, inert, unstyled};
use crate::model::{Check, Report};

impl Report {
    /// The report as JUnit XML. An inconclusive check counts as `undecided`; left inconclusive, it is a skipped test.
    pub fn junit(&self, undecided: GateOutcome) -> String {
        let case = |Check { suite, name, outcome, message }: &Check| {
            let is_undecided = *outcome == GateOutcome::Inconclusive;
            let message = format!("{}{}", if is_undecided { "inconclusive: " } else { "" }, inert(message.trim_end()));
            let mut status = match if is_undecided { undecided } else { *outcome } {
                GateOutcome::Pass => TestCaseStatus::success(),
                GateOutcome::Inconclusive => TestCaseStatus::skipped(),
                GateOutcome::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
            };
            status.set_message(&message);
            let mut case = TestCase::new(inert(name), status);
            case.set_classname(inert(suite)).set_system_out(message);
            case
        };
        let warnings = self.warning_lines().into_iter().flatten().map(|line| unstyled(&line));
        let notes = self.simulated.then(|| SIMULATED.into()).into_iter().chain(warnings);
        let mut suite = TestSuite::new(if self.simulated { "tailmark (simulated)" } else { "tailmark" });
        suite.add_test_cases(self.checks.iter().map(case)).set_system_out(notes.collect::<Vec<String>>().join("\n"));
        let mut report = quick_junit::Report::new("tailmark");
        report.add_test_suite(suite).to_string().expect("memory takes any XML")
    }
}
