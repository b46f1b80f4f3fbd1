//! Sets results against a baseline.
//!
//! `compare`, `report` and the `--compare` of every measuring command make the same checks through this module.

pub(crate) mod baselines;
mod files;
pub(crate) mod runs;

use serde::Serialize;
use tailmark_analysis::result::eval::EvalComparison;
use tailmark_analysis::result::sweep::{Sweep, SweepComparison};
use tailmark_analysis::result::{Comparison, ResultKind};
use tailmark_analysis::{Check, Outcome, Reason, RunSet};
use tailmark_core::{GateOutcome, Plan, Warning};

use self::baselines::{AnswerBaseline, CapacityBaseline, SweepBaseline};
pub use self::files::{CompareSpec, Comparisons};
use crate::error::Error;
use crate::open::NamedResult;
use crate::spec::{Spec, VerdictSpec};

/// A candidate, set against a baseline of its kind.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum AnyComparison {
    /// Of two sets of runs.
    Runs(Comparison),
    /// Of two sweeps.
    Sweeps {
        /// Point by point, and as a whole.
        #[serde(flatten)]
        comparison: SweepComparison,
        /// The candidate's.
        #[serde(skip)]
        plan: Box<Plan>,
    },
    /// Of two capacity searches.
    Capacities(Comparison),
    /// Of two evals, or two drift checks.
    Answers(EvalComparison),
}

impl AnyComparison {
    /// `None` where there were no limits.
    pub fn gate(&self) -> Option<GateOutcome> {
        match self {
            Self::Runs(it) | Self::Capacities(it) => it.gate,
            Self::Sweeps { comparison, .. } => comparison.whole.gate,
            Self::Answers(it) => it.gate,
        }
    }

    fn checks(&self) -> Vec<Check> {
        match self {
            Self::Runs(it) | Self::Capacities(it) => it.outcome().checks,
            Self::Sweeps { comparison, .. } => comparison.whole.outcome().checks,
            Self::Answers(it) => it.outcome().checks,
        }
    }

    /// What limits the trust that it deserves.
    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Runs(it) | Self::Capacities(it) => &it.warnings,
            Self::Sweeps { comparison, .. } => &comparison.whole.warnings,
            Self::Answers(it) => &it.warnings,
        }
    }
}

/// A comparison, with what it came to under the [`VerdictSpec`] that it was made with.
#[derive(Clone, Debug, Serialize)]
pub struct Compared {
    /// Metric by metric.
    #[serde(flatten)]
    pub comparison: AnyComparison,
    #[serde(skip)]
    outcome: Outcome,
}

impl Compared {
    /// The candidate's `fault` counts only under a gate.
    fn new(comparison: AnyComparison, fault: Option<Reason>, verdict: &VerdictSpec) -> Self {
        let fault = fault.filter(|_| !verdict.fail_on_regression.is_empty());
        let mut outcome = verdict.decide(Outcome::judge(fault, comparison.gate(), None));
        outcome.checks = comparison.checks();
        Self { comparison, outcome }
    }

    /// What its gate came to, with `on_inconclusive` applied. Without a gate, it passes. A gated candidate with too
    /// many errors never does.
    pub fn outcome(&self) -> Outcome {
        self.outcome.clone()
    }

    /// The gate's own verdict on the metrics. `None` where there were no limits.
    pub fn gate(&self) -> Option<GateOutcome> {
        self.comparison.gate()
    }
}

/// Of several candidates together. `compare` and `report` both end by it.
pub(crate) fn outcome_of_all(all: &[Compared], verdict: &VerdictSpec) -> Outcome {
    let fault = all.iter().find_map(|it| it.outcome.fault().cloned());
    verdict.decide(Outcome::judge(fault, all.iter().filter_map(Compared::gate).max(), None))
}

/// Holds a verdict that was built in Rust to the rules of the flags. JUnit has a use for `on_inconclusive` without a gate.
pub(crate) fn validate(verdict: &VerdictSpec) -> Result<(), Error> {
    VerdictSpec { on_inconclusive: None, ..verdict.clone() }.validate()
}

/// Each of the other `sets` against the first. `main` names the main metrics, where they are not the default ones.
pub(crate) fn compare_runs(sets: &[&RunSet], verdict: &VerdictSpec, main: &[String]) -> Result<Vec<Compared>, Error> {
    let judged = |(comparison, candidate): (Comparison, &&RunSet)| {
        let reasons = runs::with_error_limit((*candidate).clone(), verdict).outcome(None).reasons;
        let has_errors = reasons.iter().any(|it| matches!(it, Reason::TooManyErrors(_)));
        Compared::new(AnyComparison::Runs(comparison), has_errors.then_some(Reason::TooManyErrorsInCandidate), verdict)
    };
    Ok(runs::against_first(sets, verdict, main)?.into_iter().zip(&sets[1..]).map(judged).collect())
}

fn fault_of_sweep(mut sweep: Sweep, verdict: &VerdictSpec) -> Option<Reason> {
    verdict.set_error_limit(&mut sweep.series.plan);
    let is_empty = sweep.points.iter().all(|point| point.summary.is_empty());
    is_empty.then_some(Reason::NoValidPoint).or(sweep.too_many_errors().map(|_| Reason::TooManyErrorsInCandidate))
}

/// Sets `candidate` against `baseline`. Both must be valid, and of one kind and one workload.
///
/// `verdict` parses from the limits of a gate, as in `ttft_p95:10%`.
pub fn compare(baseline: &NamedResult, candidate: &NamedResult, verdict: &VerdictSpec) -> Result<Compared, Error> {
    validate(verdict)?;
    match baseline.kind() {
        None | Some(ResultKind::Experiment | ResultKind::SimSweep | ResultKind::Tune) => {
            let [before, after] = [baseline, candidate].map(|it| runs::with_metrics(it.run_set()?, None, verdict));
            Ok(compare_runs(&[&before?, &after?], verdict, &[])?.swap_remove(0))
        }
        Some(ResultKind::Sweep) => {
            let (baseline, sweep) = (SweepBaseline::new(baseline, verdict)?, candidate.sweep()?);
            let comparison = baseline.judge(&candidate.name, sweep)?;
            let comparison = AnyComparison::Sweeps { comparison, plan: sweep.series.plan.clone().into() };
            Ok(Compared::new(comparison, fault_of_sweep(sweep.clone(), verdict), verdict))
        }
        Some(ResultKind::Capacity) => {
            let (baseline, search) = (CapacityBaseline::new(baseline, verdict)?, candidate.capacity()?);
            baseline.require_match(&candidate.name, &search.series.plan, search.recipe.by)?;
            Ok(Compared::new(AnyComparison::Capacities(baseline.compare(&candidate.name, search)), None, verdict))
        }
        Some(kind @ (ResultKind::Eval | ResultKind::Drift)) => {
            let baseline = AnswerBaseline::new(baseline, kind, verdict)?;
            let comparison = baseline.judge(&candidate.name, candidate.answers(kind)?)?;
            Ok(Compared::new(AnyComparison::Answers(comparison), None, verdict))
        }
    }
}

/// Reads the baseline that a measuring command's `--compare` names, which a gate needs.
pub(crate) fn read_baseline(
    path: Option<&std::path::Path>,
    kind: Option<ResultKind>,
    verdict: &VerdictSpec,
) -> Result<Option<NamedResult>, Error> {
    if path.is_none() && !verdict.fail_on_regression.is_empty() {
        return Err(Error::usage("--fail-on-regression needs a baseline; give --compare BASE.json"));
    }
    path.map(|path| NamedResult::read_as(path, kind)).transpose()
}
