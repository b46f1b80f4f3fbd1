//! The outcome of each kind of result but an experiment, and of comparisons.

use tailmark_core::{GateCheck, GateOutcome, Plan};
use tailmark_util::text::counted;

use super::{Check, CheckKind, Outcome, Reason};
use crate::history::{History, HistorySeries, MetricHistory};
use crate::result::capacity::{CapacityResult, SearchEnd};
use crate::result::eval::{EvalCommon, EvalComparison};
use crate::result::sim_sweep::{SimSweep, Status};
use crate::result::sweep::Sweep;
use crate::result::{Comparison, ResultHeader, Run, RunResult, TooManyErrors, Verdict};
use crate::run_set::RunSet;
use crate::slo::{SloFinding, judge_slo, slo_outcome};

/// Why a measurement broke off. A limit that the user set is no break.
fn breakage(header: &ResultHeader) -> Option<Reason> {
    Reason::of_stop(header.stopped).or(Reason::of_unfinished(header))
}

/// `summary` says how much of the measurement is valid, and `errors` what failed.
fn validity(fault: Option<&Reason>, summary: String, errors: Option<String>) -> Check {
    let ending = match fault {
        Some(Reason::Stopped(stop)) => format!("; it did not finish: {stop}"),
        Some(why @ (Reason::Running | Reason::Unfinished)) => format!("; it did not finish: {why}"),
        _ => String::new(),
    };
    let reason = summary + &ending + &errors.unwrap_or_default();
    Check::new(CheckKind::ValidMeasurement, GateOutcome::pass_if(fault.is_none()), reason)
}

/// Of the `valid` runs among `all`.
fn of_runs(breakage: Option<Reason>, plan: &Plan, valid: &[&Run], all: usize, gate: Option<&Comparison>) -> Outcome {
    let errors = TooManyErrors::find(plan.error_limit.unwrap_or_default(), valid.iter().copied());
    let fault = breakage.or(valid.is_empty().then_some(Reason::NoValidRun)).or(errors.map(Reason::TooManyErrors));
    let summary = format!("{} of {} count", valid.len(), counted(all as u64, "run"));
    let validity = validity(fault.as_ref(), summary, errors.map(|errors| format!("; {errors}")));
    let findings = judge_slo(plan, valid);
    let check = |it: &SloFinding| Check::new(CheckKind::Slo(it.clone()), it.outcome, it.doubt.as_deref().unwrap_or(""));
    Outcome::judge(fault, gate.and_then(|it| it.gate), slo_outcome(&findings))
        .with_gate_checks(gate.iter().flat_map(|it| &it.gate_checks))
        .with_checks([validity].into_iter().chain(findings.iter().map(check)))
}

impl RunResult {
    /// What it came to, with its SLO and the comparison that it holds.
    pub fn outcome(&self) -> Outcome {
        of_runs(breakage(&self.header), &self.plan, &self.counted_runs(), self.runs.len(), self.comparison.as_ref())
    }
}

impl RunSet {
    /// What its runs came to, without any gate. `result` says how they ended, where they are of one result.
    pub fn outcome(&self, result: Option<&RunResult>) -> Outcome {
        let (valid, of_table): (Vec<_>, _) = (self.runs().collect(), Plan::default());
        let plan = self.setup().map_or(&of_table, |setup| &setup.plan);
        of_runs(result.and_then(|it| breakage(&it.header)), plan, &valid, self.entries.len(), None)
    }
}

impl Sweep {
    /// What it came to, with its SLO and the comparison that it holds.
    pub fn outcome(&self) -> Outcome {
        self.gated_outcome(false)
    }

    /// Where it `has_gate` and no point could be compared, the gate is inconclusive.
    pub fn gated_outcome(&self, has_gate: bool) -> Outcome {
        let comparison = self.comparison.as_ref().map(|it| &it.whole);
        let gate = comparison.and_then(|it| it.gate).or(has_gate.then_some(GateOutcome::Inconclusive));
        // An SLO that no point was judged on is not met.
        let slo = self.slo_outcome().or((!self.series.plan.slo.0.is_empty()).then_some(GateOutcome::Inconclusive));
        let valid = self.points.iter().filter(|point| !point.summary.is_empty()).count();
        let errors = self.too_many_errors();
        let fault = breakage(&self.series.header)
            .or((valid == 0).then_some(Reason::NoValidPoint))
            .or(errors.map(Reason::TooManyErrorsAtBestPoint));
        let summary = format!("{valid} of {} have a valid run", counted(self.points.len() as u64, "point"));
        let validity = validity(fault.as_ref(), summary, errors.map(|errors| format!("; even at the best, {errors}")));
        let met = counted(self.points.iter().filter(|point| point.slo_met == Some(true)).count() as u64, "point");
        Outcome::judge(fault, gate, slo)
            .with_gate_checks(comparison.iter().flat_map(|it| &it.gate_checks))
            .with_checks([validity])
            .with_checks(slo.map(|slo| Check::new(CheckKind::SloAtSomePoint, slo, format!("met at {met}"))))
    }
}

impl CapacityResult {
    /// What the search came to, with the comparison that it holds.
    pub fn outcome(&self) -> Outcome {
        let (gate, stopped) = (self.comparison.as_ref().and_then(|it| it.gate), self.series.stopped);
        let fault = breakage(&self.series.header).or(match self.ending {
            Some(SearchEnd::Found | SearchEnd::Ceiling) => None,
            Some(SearchEnd::NothingMeets) => Some(Reason::NoLoadMeetsSlo),
            Some(SearchEnd::ClientBound) => Some(Reason::ClientBound),
            Some(SearchEnd::Errors) => Some(Reason::ErrorsAtAnyLoad),
            None if gate == Some(GateOutcome::Fail) => None,
            None if self.capacity.is_none() => Some(Reason::NoCapacity(stopped)),
            None => Some(Reason::SearchUnfinished(stopped)),
        });
        let is_confirmed = self.capacity.as_ref().is_some_and(|capacity| capacity.confirmed);
        let found = if is_confirmed { GateOutcome::Pass } else { GateOutcome::Inconclusive };
        let (found, why) = fault.as_ref().map_or((found, String::new()), |it| (it.status().into(), it.to_string()));
        fault
            .map_or_else(|| Outcome::of_gates([gate]), |fault| Outcome::new([fault]))
            .with_gate_checks(self.comparison.iter().flat_map(|it| &it.gate_checks))
            .with_checks([Check::new(CheckKind::ConfirmedCapacity, found, why)])
    }
}

impl EvalCommon {
    /// What an eval or a drift check came to, with the comparison that it holds.
    pub fn outcome(&self) -> Outcome {
        self.outcome_given(breakage(&self.header))
    }

    /// As when its stored replies have been graded again, which succeeds even where it was killed before its end.
    pub fn rescored_outcome(&self) -> Outcome {
        self.outcome_given(Reason::of_stop(self.stopped))
    }

    fn outcome_given(&self, breakage: Option<Reason>) -> Outcome {
        let ending = breakage.as_ref().map(|it| self.stopped.map_or(it.to_string(), |stop| stop.to_string()));
        let why = self.why_invalid().map(String::from).or(ending).unwrap_or_default();
        let invalid = self.why_invalid().map(|why| Reason::Invalid(why.into()));
        let fault = if self.stopped.is_some() || self.is_running { breakage.or(invalid) } else { invalid.or(breakage) };
        let validity = Check::new(CheckKind::ValidMeasurement, GateOutcome::pass_if(fault.is_none()), why);
        Outcome::judge(fault, self.comparison.as_ref().and_then(|it| it.gate), None)
            .with_gate_checks(self.comparison.iter().flat_map(|it| &it.gate_checks))
            .with_checks([validity])
    }
}

impl SimSweep {
    /// Whether it found a feasible setting.
    pub fn outcome(&self) -> Outcome {
        let outcome = Outcome::new(match self.findings.best {
            _ if self.stopped.is_some() => Some(Reason::SimSweepInterrupted),
            _ if self.partial => Reason::of_unfinished(&self.header),
            Some(_) => None,
            None if self.count(Status::MissesSlo) > 0 => Some(Reason::NoSettingMeetsSlo),
            None => Some(Reason::NoValidSetting),
        });
        let check = Check::new(CheckKind::FeasibleSetting, outcome.status.into(), outcome.to_string());
        outcome.with_checks([check])
    }
}

impl History {
    /// That of its worst series, unless the latest result is invalid. Each series has its own checks.
    pub fn outcome(&self, all_metrics: bool) -> Outcome {
        if !self.invalid_at_end.is_empty() {
            let check = Check::new(CheckKind::ValidLatestResult, GateOutcome::Fail, "");
            return Outcome::new([Reason::LatestInvalid]).with_checks([check]);
        }
        let reasons = self.series.iter().flat_map(|series| series.outcome(all_metrics).reasons);
        Outcome::new(reasons.max_by_key(|reason| GateOutcome::from(reason.status())))
    }
}

impl HistorySeries {
    /// That of its gate. Without one: whether each metric that is [judged](Self::judged) ends no worse than it began.
    pub fn outcome(&self, all_metrics: bool) -> Outcome {
        if let Some(gate) = GateCheck::worst(&self.gate_checks) {
            return Outcome::of_gates([Some(gate)]).with_gate_checks(&self.gate_checks);
        }
        let reason = |it: &&MetricHistory| match it.verdict() {
            _ if !self.is_tested => Some(Reason::TooFewResults),
            verdict => (verdict == Some(Verdict::Worse)).then_some(Reason::EndsWorse),
        };
        let check = |it: &&MetricHistory| {
            Check::new(CheckKind::NoWorse(it.key.clone()), Outcome::new(reason(it)).status.into(), "")
        };
        let judged = self.judged(all_metrics);
        Outcome::new(judged.iter().find_map(reason)).with_checks(judged.iter().map(check))
    }
}

impl Comparison {
    /// What its gate came to. Without one, it passes.
    pub fn outcome(&self) -> Outcome {
        Outcome::of_gates([self.gate]).with_gate_checks(&self.gate_checks)
    }
}

impl EvalComparison {
    /// What its gate came to. Without one, it passes.
    pub fn outcome(&self) -> Outcome {
        Outcome::of_gates([self.gate]).with_gate_checks(&self.gate_checks)
    }
}
