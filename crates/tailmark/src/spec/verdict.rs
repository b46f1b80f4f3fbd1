//! How a result is judged against a baseline.

use tailmark_analysis::eval::EvalCompareOptions;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::{CompareOptions, MetricThreshold, Outcome, RunSet};
use tailmark_core::metric::LatencyMetric;
use tailmark_core::{GateOutcome, Threshold};

use super::parse::share;
use crate::error::Error;

/// The group of the flags whose answer may be inconclusive.
pub const JUDGED: &str = "judged";

crate::spec! {
    /// How a result is judged against a baseline.
    pub struct VerdictSpec in "Verdict" {
        /// A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
        fail_on_regression: Vec<Threshold> = key(Verdict, Harmless).value("LIMITS").delimited().group(JUDGED)
            .table_joint(":").refines(&["compare"]);
        /// How an inconclusive gate or SLO counts in the exit code [default: exit with 3]
        on_inconclusive: Option<OnInconclusive> = key(Verdict, Harmless).value("pass|fail").requires(&[JUDGED])
            .refines(&["fail-on-regression", "slo"]).per_experiment();
        /// A change counts as none if its whole 95% CI lies within this
        margin: f64 as share = key(Difference, Harmless).value("SHARE")
            .default(tailmark_analysis::DEFAULT_MARGIN).per_experiment();
        /// The variation between server starts, assumed if the results don't measure it
        restart_noise: f64 as share = key(Difference, Harmless).value("SHARE")
            .default(tailmark_analysis::DEFAULT_RESTART_NOISE);
        /// Compare even if the workloads, or the lengths that the servers delivered, differ
        allow_different_workloads: bool = key(Difference, Harmless);
        /// Show every metric of a comparison, not only the main ones
        all_metrics: bool = key(Verdict, Harmless);
    }
}

crate::choices! {
    /// What an inconclusive gate or SLO counts as.
    pub enum OnInconclusive {
        /// A pass.
        Pass = "pass",
        /// A failure.
        Fail = "fail",
    }
}

impl std::str::FromStr for VerdictSpec {
    type Err = tailmark_util::ParseError;

    /// A gate's limits, as in `ttft_p95:10%,errors:0`, with the default of every other setting.
    fn from_str(limits: &str) -> Result<Self, Self::Err> {
        let fail_on_regression = limits.split(',').map(str::parse).collect::<Result<_, _>>()?;
        Ok(Self { fail_on_regression, ..Self::default() })
    }
}

impl VerdictSpec {
    /// `outcome` with an inconclusive gate or SLO counted as `on_inconclusive` says.
    pub fn decide(&self, outcome: Outcome) -> Outcome {
        outcome.with_inconclusive_as(self.inconclusive_as())
    }

    pub(crate) fn inconclusive_as(&self) -> GateOutcome {
        match self.on_inconclusive {
            Some(OnInconclusive::Pass) => GateOutcome::Pass,
            Some(OnInconclusive::Fail) => GateOutcome::Fail,
            None => GateOutcome::Inconclusive,
        }
    }

    /// The latencies that the gate names, which a result may have only in its records.
    pub fn percentiles(&self) -> Vec<LatencyMetric> {
        let latency =
            |limit: &Threshold| if let Threshold::Change { metric, .. } = limit { metric.parse().ok() } else { None };
        self.fail_on_regression.iter().filter_map(latency).collect()
    }

    /// For a comparison of `baseline` with so many `rivals`.
    pub fn rules(&self, baseline: &RunSet, rivals: usize) -> Result<CompareOptions, Error> {
        let gate =
            self.fail_on_regression.iter().map(|limit| MetricThreshold::new(limit, baseline)).collect::<Result<_, _>>();
        Ok(CompareOptions {
            margin: self.margin,
            rivals,
            restart_noise: self.restart_noise,
            allow_different_workloads: self.allow_different_workloads,
            main: Vec::new(),
            gate: gate.map_err(|why| Error::usage(format!("--fail-on-regression: {why}")))?,
        })
    }

    /// For an eval or a drift check.
    pub fn answer_rules(&self, kind: ResultKind) -> Result<EvalCompareOptions<'_>, Error> {
        let rules = EvalCompareOptions { limits: &self.fail_on_regression, margin: self.margin };
        rules.require_suited(kind).map(|()| rules).map_err(|why| Error::usage(format!("--fail-on-regression: {why}")))
    }
}
