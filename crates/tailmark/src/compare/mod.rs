//! Sets results against a baseline.
//!
//! `compare`, `report` and the `--compare` of every measuring command make the same checks through this module.

pub(crate) mod baselines;
mod files;
pub(crate) mod runs;

use serde::Serialize;
use tailmark_analysis::Outcome;
use tailmark_analysis::result::eval::EvalComparison;
use tailmark_analysis::result::sweep::SweepComparison;
use tailmark_analysis::result::{Comparison, ResultKind};
use tailmark_core::{GateOutcome, Plan, Warning};

use self::baselines::{AnswerBaseline, CapacityBaseline, SweepBaseline};
pub use self::files::{CompareSpec, Comparisons};
use crate::error::Error;
use crate::open::NamedResult;
use crate::spec::VerdictSpec;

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

    /// What its gate came to. Without one, it passes.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Runs(it) | Self::Capacities(it) => it.outcome(),
            Self::Sweeps { comparison, .. } => comparison.whole.outcome(),
            Self::Answers(it) => it.outcome(),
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

/// Sets `candidate` against `baseline`. Both must be valid, and of one kind and one workload.
///
/// `verdict` parses from the limits of a gate, as in `ttft_p95:10%`.
pub fn compare(baseline: &NamedResult, candidate: &NamedResult, verdict: &VerdictSpec) -> Result<AnyComparison, Error> {
    match baseline.kind() {
        None | Some(ResultKind::Experiment | ResultKind::SimSweep) => {
            let [before, after] = [baseline, candidate].map(|it| runs::with_metrics(it.run_set()?, None, verdict));
            Ok(AnyComparison::Runs(runs::against_first(&[&before?, &after?], verdict, &[])?.swap_remove(0)))
        }
        Some(ResultKind::Sweep) => {
            let (baseline, sweep) = (SweepBaseline::new(baseline, verdict)?, candidate.sweep()?);
            let comparison = baseline.judge(&candidate.name, sweep)?;
            Ok(AnyComparison::Sweeps { comparison, plan: sweep.series.plan.clone().into() })
        }
        Some(ResultKind::Capacity) => {
            let (baseline, search) = (CapacityBaseline::new(baseline, verdict)?, candidate.capacity()?);
            baseline.require_match(&candidate.name, &search.series.plan, search.recipe.by)?;
            Ok(AnyComparison::Capacities(baseline.compare(&candidate.name, search)))
        }
        Some(kind @ (ResultKind::Eval | ResultKind::Drift)) => {
            let baseline = AnswerBaseline::new(baseline, kind, verdict)?;
            baseline.judge(&candidate.name, candidate.answers(kind)?).map(AnyComparison::Answers)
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
