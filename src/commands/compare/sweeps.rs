//! Compares two sweeps.

use std::path::Path;

use tailmark::spec::VerdictSpec;
use tailmark_analysis::result::sweep::{Sweep, SweepComparison, SweepKey};
use tailmark_analysis::result::{ResultKind, RunResult};
use tailmark_analysis::{CompareOptions, RunSet};
use tailmark_core::metric::is_of_slo;
use tailmark_core::{Plan, Warning};
use tailmark_store::files::read_result;

use super::name_of;
use crate::commands::sweep_common::require_one_content;
use crate::exit::CliError;

pub struct Baseline {
    name: String,
    sweep: Sweep,
    rules: CompareOptions,
}

impl Baseline {
    pub fn read(path: &Path, verdict: &VerdictSpec) -> Result<Self, CliError> {
        let (name, sweep): (_, Sweep) = (name_of(path), read_result(path, ResultKind::Sweep)?);
        let point = sweep.points.iter().find(|point| !point.summary.is_empty());
        let point = point.ok_or_else(|| CliError::no_measurement(format!("{name} has no valid run")))?;
        let rules = verdict.rules(&RunSet::of(&name, &sweep.measurement_at(point)), 1)?;
        Ok(Self { name, sweep, rules })
    }

    /// That a sweep of `plan` over `places` can be set against it.
    pub fn require_match(
        &self,
        name: &str,
        plan: &Plan,
        places: &[SweepKey],
        verdict: &VerdictSpec,
    ) -> Result<(), CliError> {
        let own = &self.sweep.series.plan;
        let is_plain = self.sweep.curves.is_empty() && places.iter().all(|place| place.sizes == places[0].sizes);
        let is_shared = |place: &&SweepKey| {
            self.sweep
                .points
                .iter()
                .any(|point| point.place == **place || (is_plain && point.place.level == place.level))
        };
        let Some(shared) = places.iter().find(is_shared) else {
            return Err(CliError::usage(format!(
                "{} and {name} have no point in common; give both the same list",
                self.name
            )));
        };
        let at_shared = |plan: &Plan| if is_plain { plan.clone() } else { shared.over(plan) };
        require_one_content([(&self.name, &at_shared(own)), (name, &at_shared(plan))], shared.level, verdict)?;
        match self.rules.gate.iter().find(|test| is_of_slo(test.key()) && own.slo != plan.slo) {
            Some(test) => Err(CliError::usage(format!(
                "--fail-on-regression: {} has {} under another --slo",
                self.name,
                test.key()
            ))),
            None => Ok(()),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.sweep.series.plan
    }

    /// Whether the noise that is assumed between server starts leaves a limit no way to pass. `planned` has no runs yet.
    pub fn unreachable_limit(&self, planned: &RunResult) -> Option<Warning> {
        let point = self.sweep.points.iter().find(|point| !point.summary.is_empty())?;
        let baseline = RunSet::of(&self.name, &self.sweep.measurement_at(point));
        tailmark_analysis::unreachable_limit(&baseline, &RunSet::of("", planned), &self.rules)
    }

    pub fn highest_level(&self) -> f64 {
        self.sweep.points.iter().map(|point| point.place.level.size()).fold(0.0, f64::max)
    }

    pub fn compare(&self, name: &str, sweep: &Sweep) -> Option<SweepComparison> {
        tailmark_analysis::sweep::compare((&self.name, &self.sweep), (name, sweep), &self.rules)
    }
}
