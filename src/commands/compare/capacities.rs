//! Compares two capacity searches.

use std::path::Path;

use tailmark::spec::VerdictSpec;
use tailmark_analysis::MetricThreshold;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::{Comparison, LoadAxis, ResultKind};
use tailmark_core::Plan;
use tailmark_store::files::read_result;

use super::name_of;
use crate::commands::sweep_common::require_one_content;
use crate::exit::CliError;

pub struct Baseline {
    name: String,
    search: CapacityResult,
    margin: f64,
    restart_noise: f64,
    gate: Vec<MetricThreshold>,
}

impl Baseline {
    pub fn read(path: &Path, verdict: &VerdictSpec) -> Result<Self, CliError> {
        let (name, search): (_, CapacityResult) = (name_of(path), read_result(path, ResultKind::Capacity)?);
        if search.capacity.is_none() {
            return Err(CliError::no_measurement(format!("{name} found no capacity to compare with")));
        }
        let gate = verdict.fail_on_regression.iter().map(MetricThreshold::for_capacity).collect::<Result<_, _>>();
        let gate = gate.map_err(|why| CliError::usage(format!("--fail-on-regression: {why}")))?;
        Ok(Self { name, search, margin: verdict.margin, restart_noise: verdict.restart_noise, gate })
    }

    /// That a search of `plan` answers the same question.
    pub fn require_match(&self, name: &str, plan: &Plan, by: LoadAxis, verdict: &VerdictSpec) -> Result<(), CliError> {
        let (own, both) = (&self.search.series.plan, format!("{} and {name}", self.name));
        if by != self.search.recipe.by {
            return Err(CliError::usage(format!(
                "of {both}, one is by rate and one by concurrency; give both the same --by"
            )));
        }
        let has_all = |some: &Plan, other: &Plan| some.slo.0.iter().all(|limit| other.slo.0.contains(limit));
        if !(verdict.allow_different_workloads || has_all(own, plan) && has_all(plan, own)) {
            return Err(CliError::usage(format!(
                "{both} have different SLOs ({}, against {}); search under one, or give --allow-different-workloads",
                own.slo, plan.slo
            )));
        }
        require_one_content([(&self.name, own), (name, plan)], by.at(1.0), verdict)
    }

    pub fn compare(&self, name: &str, search: &CapacityResult) -> Comparison {
        tailmark_analysis::capacity::compare(
            (&self.name, &self.search),
            (name, search),
            self.margin,
            self.restart_noise,
            &self.gate,
        )
    }
}
