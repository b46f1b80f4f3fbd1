//! JUnit XML: a test for each limit of a gate or an SLO, each prediction, and whether anything was measured.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use tailmark_core::GateOutcome;

use super::{SIMULATED, plain};
use crate::page::{Check, Report};

impl Report {
    /// An inconclusive check counts as `undecided`; left inconclusive, it is a skipped test.
    pub fn junit(&self, undecided: GateOutcome) -> String {
        let case = |Check { suite, name, outcome, message }: &Check| {
            let message = format!(
                "{}{}",
                if *outcome == GateOutcome::Inconclusive { "inconclusive: " } else { "" },
                plain(message)
            );
            let mut status = match if *outcome == GateOutcome::Inconclusive { undecided } else { *outcome } {
                GateOutcome::Pass => TestCaseStatus::success(),
                GateOutcome::Inconclusive => TestCaseStatus::skipped(),
                GateOutcome::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
            };
            status.set_message(&message);
            let mut case = TestCase::new(plain(name), status);
            case.set_classname(plain(suite)).set_system_out(message);
            case
        };
        let notes = self
            .simulated
            .then(|| SIMULATED.into())
            .into_iter()
            .chain(self.warnings().into_iter().map(|line| plain(&line)));
        let mut suite = TestSuite::new(if self.simulated { "tailmark (simulated)" } else { "tailmark" });
        suite.add_test_cases(self.checks.iter().map(case)).set_system_out(notes.collect::<Vec<String>>().join("\n"));
        let mut report = quick_junit::Report::new("tailmark");
        report.add_test_suite(suite).to_string().expect("memory takes any XML")
    }
}
