//! Compares two capacity searches.

use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::{Comparison, LoadAxis};
use tailmark_analysis::{MetricThreshold, capacity};
use tailmark_core::Plan;

use super::checks::require_one_content;
use crate::error::Error;
use crate::open::NamedResult;
use crate::spec::VerdictSpec;

/// A search that found a capacity, with limits that suit it.
pub struct CapacityBaseline<'a> {
    name: &'a str,
    search: &'a CapacityResult,
    verdict: &'a VerdictSpec,
    gate: Vec<MetricThreshold>,
}

impl<'a> CapacityBaseline<'a> {
    pub fn new(result: &'a NamedResult, verdict: &'a VerdictSpec) -> Result<Self, Error> {
        let (name, search) = (&result.name, result.capacity()?);
        if search.capacity.is_none() {
            return Err(Error::no_measurement(format!("{name} found no capacity to compare with")));
        }
        let gate = verdict.fail_on_regression.iter().map(MetricThreshold::for_capacity).collect::<Result<_, _>>();
        let gate = gate.map_err(|why| Error::usage(format!("--fail-on-regression: {why}")))?;
        Ok(Self { name, search, verdict, gate })
    }

    /// That a search of `plan` answers the same question.
    pub fn require_match(&self, name: &str, plan: &Plan, by: LoadAxis) -> Result<(), Error> {
        let (own, both) = (&self.search.series.plan, format!("{} and {name}", self.name));
        if by != self.search.recipe.by {
            let problem = "one is by rate and one by concurrency; give both the same --by";
            return Err(Error::usage(format!("of {both}, {problem}")));
        }
        let has_all = |some: &Plan, other: &Plan| some.slo.0.iter().all(|limit| other.slo.0.contains(limit));
        if !(self.verdict.allow_different_workloads || has_all(own, plan) && has_all(plan, own)) {
            return Err(Error::usage(format!(
                "{both} have different SLOs ({}, against {}); search under one, or give --allow-different-workloads",
                own.slo, plan.slo
            )));
        }
        require_one_content([(self.name, own), (name, plan)], by.at(1.0), self.verdict)
    }

    pub fn compare(&self, name: &str, search: &CapacityResult) -> Comparison {
        let VerdictSpec { margin, restart_noise, .. } = *self.verdict;
        capacity::compare((self.name, self.search), (name, search), margin, restart_noise, &self.gate)
    }
}
