//! A page being filled, and what its gate has found so far.

use tailmark_analysis::plot_data::PlotData;
use tailmark_analysis::{Outcome, Reason, RunSet};
use tailmark_core::GateOutcome;
use tailmark_report::{Drawn, NotDrawn, Report as Page};

use super::Report;
use crate::compare::AnyComparison;
use crate::error::Error;
use crate::spec::VerdictSpec;

/// Of files, and of the settings that they hold.
pub const MAX_RESULTS: usize = 100;

pub struct ReportBuilder<'a> {
    pub verdict: &'a VerdictSpec,
    pub page: Page,
    /// Only HTML draws single requests, and reading them is the slow part.
    pub draws_requests: bool,
    /// The run whose timeline is drawn, from 1.
    pub drawn_run: Option<usize>,
    /// Other tools' files were read together, as one result.
    pub is_pooled: bool,
    pub has_too_many_errors: bool,
    gate: Option<GateOutcome>,
}

impl<'a> ReportBuilder<'a> {
    pub fn new(verdict: &'a VerdictSpec) -> Self {
        let page = Page::new(verdict.all_metrics);
        Self {
            verdict,
            page,
            draws_requests: true,
            drawn_run: None,
            is_pooled: false,
            has_too_many_errors: false,
            gate: None,
        }
    }

    pub fn has_gate(&self) -> bool {
        !self.verdict.fail_on_regression.is_empty()
    }

    /// Returns whether there were any. Results that can't be compared are still shown, unless there is a gate.
    pub fn add_comparisons(&mut self, comparisons: Result<Vec<AnyComparison>, Error>) -> Result<bool, Error> {
        match &comparisons {
            Err(error) if self.has_gate() => return Err(error.clone()),
            Err(error) => self.page.add_refusal(&error.to_string()),
            Ok(_) => {}
        }
        for comparison in comparisons.iter().flatten() {
            self.gate = self.gate.max(comparison.gate());
            match comparison {
                AnyComparison::Runs(it) => self.page.add_comparison(it),
                AnyComparison::Sweeps { comparison, plan } => self.page.add_sweep_comparison(comparison, plan),
                AnyComparison::Capacities(it) => self.page.add_capacity_comparison(it),
                AnyComparison::Answers(it) => self.page.add_eval_comparison(it),
            }
        }
        Ok(comparisons.is_ok())
    }

    /// The report's own gate takes the place of the one that a result was measured under.
    pub fn supersede<T>(&self, stored: &mut Option<T>) {
        stored.take_if(|_| self.has_gate());
    }

    /// The requests to draw, or why the page has none. `place` is that of `runs` on the page.
    pub fn plot_data(&self, runs: &RunSet, place: usize, default_run: Option<usize>) -> Result<Drawn, Error> {
        let count = runs.entries.len();
        if self.drawn_run.is_some_and(|run| place == 0 && run > count) {
            return Err(Error::usage(format!("--run: {} has only {count}", runs.name)));
        }
        Ok(if !self.draws_requests {
            Ok(PlotData::default())
        } else if place >= Page::MAX_DRAWN {
            Err(NotDrawn::TooManySettings)
        } else {
            let run = self.drawn_run.filter(|run| *run <= count).or(default_run);
            tailmark_store::plot_data(runs, run).map_err(NotDrawn::from)
        })
    }

    pub fn finish(self) -> Report {
        let fault = (self.has_gate() && self.has_too_many_errors).then_some(Reason::TooManyErrorsInCandidate);
        let inconclusive = self.verdict.inconclusive_as();
        let outcome = Outcome::judge(fault, self.gate, None).with_inconclusive_as(inconclusive);
        Report { outcome, page: self.page, inconclusive }
    }
}
