//! Compares two sweeps.

use tailmark_analysis::result::RunResult;
use tailmark_analysis::result::sweep::{Sweep, SweepComparison, SweepKey};
use tailmark_analysis::{CompareOptions, RunSet};
use tailmark_core::metric::is_of_slo;
use tailmark_core::{Plan, Warning};

use super::checks::require_one_content;
use crate::error::Error;
use crate::open::NamedResult;
use crate::spec::VerdictSpec;

/// A sweep with a valid run, and limits that suit it.
pub struct SweepBaseline<'a> {
    name: &'a str,
    sweep: &'a Sweep,
    /// The runs of its first point that has a valid one.
    first_point: RunSet,
    verdict: &'a VerdictSpec,
    rules: CompareOptions,
}

impl<'a> SweepBaseline<'a> {
    pub fn new(result: &'a NamedResult, verdict: &'a VerdictSpec) -> Result<Self, Error> {
        let (name, sweep) = (&result.name, result.sweep()?);
        let point = sweep.points.iter().find(|point| !point.summary.is_empty());
        let point = point.ok_or_else(|| Error::no_measurement(format!("{name} has no valid run")))?;
        let first_point = RunSet::of(name, &sweep.measurement_at(point));
        Ok(Self { name, sweep, rules: verdict.rules(&first_point, 1)?, first_point, verdict })
    }

    /// That a sweep of `plan` over `places` can be set against it.
    pub fn require_match(&self, name: &str, plan: &Plan, places: &[SweepKey]) -> Result<(), Error> {
        let (own_name, own, points) = (self.name, self.plan(), &self.sweep.points);
        let is_plain = self.sweep.curves.is_empty() && places.iter().all(|place| place.sizes == places[0].sizes);
        let is_shared = |place: &&SweepKey| {
            points.iter().any(|it| it.place == **place || (is_plain && it.place.level == place.level))
        };
        let disjoint =
            || Error::usage(format!("{own_name} and {name} have no point in common; give both the same list"));
        let shared = places.iter().find(is_shared).ok_or_else(disjoint)?;
        let at_shared = |plan: &Plan| if is_plain { plan.clone() } else { shared.over(plan) };
        require_one_content([(own_name, &at_shared(own)), (name, &at_shared(plan))], shared.level, self.verdict)?;
        match self.rules.gate.iter().map(|test| test.key()).find(|key| is_of_slo(key) && own.slo != plan.slo) {
            Some(key) => Err(Error::usage(format!("--fail-on-regression: {own_name} has {key} under another --slo"))),
            None => Ok(()),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.sweep.series.plan
    }

    /// Warns where the noise that is assumed between server starts leaves a limit no way to pass. `planned` has no runs yet.
    pub fn unreachable_limit(&self, planned: &RunResult) -> Option<Warning> {
        tailmark_analysis::unreachable_limit(&self.first_point, &RunSet::of("", planned), &self.rules)
    }

    pub fn highest_level(&self) -> f64 {
        self.sweep.points.iter().map(|point| point.place.level.size()).fold(0.0, f64::max)
    }

    /// `None` where they share no point with valid runs.
    pub fn compare(&self, name: &str, sweep: &Sweep) -> Option<SweepComparison> {
        tailmark_analysis::sweep::compare((self.name, self.sweep), (name, sweep), &self.rules)
    }

    /// Checks and compares a finished sweep.
    pub fn judge(&self, name: &str, sweep: &Sweep) -> Result<SweepComparison, Error> {
        let places: Vec<_> = sweep.points.iter().map(|point| point.place).collect();
        self.require_match(name, &sweep.series.plan, &places)?;
        let nothing = || Error::no_measurement(format!("{} has no valid run at a point of {name}", self.name));
        self.compare(name, sweep).ok_or_else(nothing)
    }
}
