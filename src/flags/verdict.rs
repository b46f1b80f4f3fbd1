//! How two sides are judged.

use tailmark_analysis::result::ResultKind;
use tailmark_analysis::{CompareOptions, MetricThreshold, RunSet};
use tailmark_core::metric::LatencyMetric;
use tailmark_core::{GateOutcome, Threshold};

use super::share;
use crate::exit::{CliError, Exit, Outcome, judged};

/// The group of the flags whose answer may be inconclusive.
pub const JUDGED: &str = "judged";

#[derive(clap::Args)]
#[command(next_help_heading = "Verdict", group(clap::ArgGroup::new(JUDGED).multiple(true)))]
pub struct VerdictFlags {
    /// A gate: how much worse each metric may get, as in ttft_p95:10%,throughput:-10%,errors:0
    #[arg(long, value_name = "LIMITS", value_delimiter = ',', group = JUDGED)]
    pub fail_on_regression: Vec<Threshold>,
    /// What an inconclusive gate or SLO does to the exit code [default: exit with 3]
    #[arg(long, value_name = "pass|fail", requires = JUDGED, hide_possible_values = true)]
    on_inconclusive: Option<Undecided>,
    /// A change whose whole interval lies within this counts as the same
    #[arg(long, value_name = "SHARE", default_value = "2%", value_parser = share)]
    pub margin: f64,
    /// The noise of performance between server starts, assumed where the results don't show it
    #[arg(long, value_name = "SHARE", default_value = "3%", value_parser = share)]
    pub restart_noise: f64,
    /// Go on even where the workloads differ, or the servers delivered other lengths
    #[arg(long)]
    pub allow_different_workloads: bool,
    /// Show every metric of a comparison, not only the main ones
    #[arg(long)]
    pub all_metrics: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Undecided {
    Pass,
    Fail,
}

impl VerdictFlags {
    /// The latencies that the gate names, which a result may have only in its records.
    pub fn percentiles(&self) -> Vec<LatencyMetric> {
        let latency =
            |limit: &Threshold| if let Threshold::Change { metric, .. } = limit { metric.parse().ok() } else { None };
        self.fail_on_regression.iter().filter_map(latency).collect()
    }

    pub fn rules(&self, baseline: &RunSet, rivals: usize) -> Result<CompareOptions, CliError> {
        let gate =
            self.fail_on_regression.iter().map(|limit| MetricThreshold::new(limit, baseline)).collect::<Result<_, _>>();
        Ok(CompareOptions {
            margin: self.margin,
            rivals,
            restart_noise: self.restart_noise,
            allow_different_workloads: self.allow_different_workloads,
            main: Vec::new(),
            gate: gate.map_err(|why| CliError::usage(format!("--fail-on-regression: {why}")))?,
        })
    }

    /// For an eval or a drift check.
    pub fn answer_rules(&self, kind: ResultKind) -> Result<tailmark::eval::EvalCompareOptions<'_>, CliError> {
        let rules = tailmark::eval::EvalCompareOptions { limits: &self.fail_on_regression, margin: self.margin };
        rules
            .require_suited(kind)
            .map(|()| rules)
            .map_err(|why| CliError::usage(format!("--fail-on-regression: {why}")))
    }

    /// The exit code of a gate or an SLO that is inconclusive.
    pub fn when_undecided(&self) -> Exit {
        match self.on_inconclusive {
            Some(Undecided::Fail) => Exit::Failed,
            Some(Undecided::Pass) => Exit::Fine,
            None => Exit::Inconclusive,
        }
    }

    pub fn outcome(&self, gate: Option<GateOutcome>, slo: Option<GateOutcome>) -> Outcome {
        judged(gate, slo, self.when_undecided())
    }
}
