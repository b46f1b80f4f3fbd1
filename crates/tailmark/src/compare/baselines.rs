//! A sweep, a capacity search, an eval or a drift check, as the baseline of another of its kind.

use tailmark_analysis::eval::{Answers, EvalCompareOptions};
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::eval::EvalComparison;
use tailmark_analysis::result::sweep::{Sweep, SweepComparison, SweepKey};
use tailmark_analysis::result::{Comparison, LoadAxis, ResultKind, RunResult};
use tailmark_analysis::{CompareOptions, MetricThreshold, RunSet, capacity};
use tailmark_core::metric::is_of_slo;
use tailmark_core::{GateOutcome, Plan, Warning};

use super::runs::require_one_content;
use crate::error::{Error, refuse_if};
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
            || Error::usage(format!("{own_name} and {name} have no point in common; sweep the same loads in both"));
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
        let problem = "one is by rate and one by concurrency; give both the same --by";
        refuse_if!(by != self.search.recipe.by, "of {both}, {problem}");
        let has_all = |some: &Plan, other: &Plan| some.slo.0.iter().all(|limit| other.slo.0.contains(limit));
        refuse_if!(
            !(self.verdict.allow_different_workloads || has_all(own, plan) && has_all(plan, own)),
            "{both} have different SLOs ({}, against {}); search under one, or give --allow-different-workloads",
            own.slo,
            plan.slo
        );
        require_one_content([(self.name, own), (name, plan)], by.at(1.0), self.verdict)
    }

    pub fn compare(&self, name: &str, search: &CapacityResult) -> Comparison {
        let VerdictSpec { margin, restart_noise, .. } = *self.verdict;
        capacity::compare((self.name, self.search), (name, search), margin, restart_noise, &self.gate)
    }
}

/// A valid eval or drift check, with limits that suit it.
pub struct AnswerBaseline<'a> {
    name: &'a str,
    pub answers: Answers<'a>,
    rules: EvalCompareOptions<'a>,
    allow_different_workloads: bool,
}

fn require_valid(name: &str, answers: Answers) -> Result<(), Error> {
    answers.common().why_invalid().map_or(Ok(()), |why| Err(Error::no_measurement(format!("{name} is invalid: {why}"))))
}

impl<'a> AnswerBaseline<'a> {
    pub fn new(result: &'a NamedResult, kind: ResultKind, verdict: &'a VerdictSpec) -> Result<Self, Error> {
        let (rules, answers) = (verdict.answer_rules(kind)?, result.answers(kind)?);
        require_valid(&result.name, answers)?;
        Ok(Self { name: &result.name, answers, rules, allow_different_workloads: verdict.allow_different_workloads })
    }

    /// That `candidate` is asked in the same way. Returns the number of questions that the two share.
    pub fn require_match(&self, name: &str, candidate: Answers) -> Result<usize, Error> {
        let both = format!("{} and {name}", self.name);
        match (self.answers.in_common(&candidate), self.answers.differences(&candidate).join("; ")) {
            (0, _) => Err(Error::usage(format!("{both} have no question in common; use the same data for both"))),
            (shared, differences) if self.allow_different_workloads || differences.is_empty() => Ok(shared),
            (_, differences) => Err(Error::usage(format!(
                "{both} used different request settings ({differences}), so a difference may not be the \
                 server's; use the same for both, or give --allow-different-workloads"
            ))),
        }
    }

    pub fn compare(&self, name: &str, candidate: Answers) -> EvalComparison {
        candidate.against(&self.answers, [self.name, name], self.rules)
    }

    /// Checks and compares a finished result.
    pub fn judge(&self, name: &str, candidate: Answers) -> Result<EvalComparison, Error> {
        self.require_match(name, candidate)?;
        let mut comparison = self.compare(name, candidate);
        comparison.warnings.extend(candidate.caveats(name));
        // Errors fail a gate even where they left nothing valid.
        if comparison.gate != Some(GateOutcome::Fail) {
            require_valid(name, candidate)?;
        }
        Ok(comparison)
    }
}
