//! Stages that judge answers, and which arms may go on past them.

use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::experiment::{ArmEvalResult, Experiment};
use tailmark_core::{GateOutcome, Warning, WarningCode};
use tailmark_util::text::printable;

use super::runner::ExperimentRunner;
use super::{ExperimentConfig, Job};
use crate::eval::{EvalCompareOptions, EvalOrDrift, join_boots};

/// Why an arm has no answers to judge.
enum MissingReason {
    Crash,
    Other(String),
}

impl ExperimentRunner<'_> {
    /// Sets each arm of a stage that has had all its turns against the first.
    pub(super) fn judge_answers(&mut self, at: usize, kind: ResultKind) {
        let study = self.study;
        let is_here = |job: &&Job| !self.result.stages[at].skipped.contains_key(&study.arms[job.arm].name);
        let jobs: Vec<_> = study.stages[at].jobs.iter().filter(is_here).collect();
        let mut baseline = None;
        for job in jobs {
            let found = self.gather(at, job, kind);
            let judged = judge(study, job, &found, baseline.as_ref());
            self.result.stages[at].answers.push(judged);
            if job.arm == 0 {
                baseline = found.ok().map(|(_, answers)| answers).filter(|answers| answers.inquiry().valid);
            }
        }
    }

    /// With the name of their file. The drift checks of several boots become one.
    fn gather(&mut self, at: usize, job: &Job, kind: ResultKind) -> Result<(String, EvalOrDrift), MissingReason> {
        let mut boots = Vec::new();
        for done in self.result.stages[at].commands.iter().filter(|done| done.arm == self.study.arms[job.arm].name) {
            let code = done.exit_code.ok_or(MissingReason::Crash)?;
            let unread =
                |_| MissingReason::Other(format!("its command ended with exit code {code}; see {}.log", done.file));
            boots.push((done.file.clone(), self.site.read_answers(&done.file, kind).map_err(unread)?));
        }
        let unfit = boots.iter().position(|(_, answers)| !answers.inquiry().valid);
        if let Some(only) = unfit.or((boots.len() == 1).then_some(0)) {
            return Ok(boots.swap_remove(only));
        }
        let file = format!("{}-boots", boots.first().ok_or(MissingReason::Crash)?.0);
        let drifts = boots.into_iter().filter_map(|(_, answers)| match answers {
            EvalOrDrift::Drift(drift, replies) => Some((*drift, replies)),
            EvalOrDrift::Eval(_) => None,
        });
        let (drift, replies) = join_boots(drifts).ok_or(MissingReason::Crash)?;
        let answers = EvalOrDrift::Drift(drift.into(), replies);
        let unsaved = self.site.save_answers(&file, &answers).err();
        self.result.warnings.extend(unsaved.map(|error| Warning::new(WarningCode::CannotSave, error.to_string())));
        Ok((file, answers))
    }
}

fn judge(
    study: &ExperimentConfig,
    job: &Job,
    found: &Result<(String, EvalOrDrift), MissingReason>,
    baseline: Option<&EvalOrDrift>,
) -> ArmEvalResult {
    let (arm, first) = (study.arms[job.arm].name.clone(), &study.arms[0].name);
    let when_gated = |gate| (job.arm > 0 && !job.gate.is_empty()).then_some(gate);
    let (file, answers) = match found {
        Ok(found) => found,
        Err(lack) => {
            let (gate, why) = match lack {
                MissingReason::Crash => (GateOutcome::Fail, "its server failed"),
                MissingReason::Other(why) => (GateOutcome::Inconclusive, why.as_str()),
            };
            let barred = Some(format!("its answers were never judged: {why}"));
            return ArmEvalResult { arm, gate: when_gated(gate), barred, ..ArmEvalResult::default() };
        }
    };
    let (inquiry, rules) = (answers.inquiry(), EvalCompareOptions { limits: &job.gate, margin: study.margin });
    let comparison = inquiry.comparison.clone().or_else(|| Some(answers.against(baseline?, [first, &arm], rules)));
    let gate = comparison.as_ref().map_or(when_gated(GateOutcome::Inconclusive), |comparison| comparison.gate);
    let stops = |gate| gate == GateOutcome::Fail || (gate == GateOutcome::Inconclusive && study.inconclusive_fails);
    let check = comparison.iter().flat_map(|it| &it.gate_checks).find(|check| stops(check.outcome));
    let is_lost = inquiry.stopped.filter(|stop| !stop.is_a_limit()).map(|stop| stop.to_string());
    let barred = [
        check.map(|check| format!("it did not pass its gate on {}: {}", check.metric, check.reason)),
        inquiry.why_invalid().map(String::from).or(is_lost).map(|why| format!("its answers were never judged: {why}")),
        (gate.is_some() && comparison.is_none())
            .then(|| format!("its gate never ran, since {first} has no valid result")),
    ];
    let (accuracy, contrasts) = match answers {
        EvalOrDrift::Eval(eval) => (Some(eval.accuracy).filter(|_| inquiry.valid), Vec::new()),
        EvalOrDrift::Drift(drift, _) => (None, drift.contrasts.iter().filter(|_| inquiry.valid).cloned().collect()),
    };
    let barred = barred.into_iter().flatten().next().map(|why| printable(&why, 600));
    let warnings = inquiry.warnings.clone();
    ArmEvalResult { arm, file: Some(file.clone()), accuracy, contrasts, comparison, gate, barred, warnings }
}

/// The worst gate on its answers that `arm` came through on its way to a stage, or why it may not take part.
pub(super) fn admission(
    study: &ExperimentConfig,
    result: &Experiment,
    at: usize,
    arm: &str,
) -> Result<Option<GateOutcome>, String> {
    let mut is_needed = vec![false; at + 1];
    is_needed[at] = true;
    for stage in (0..=at).rev() {
        let own = is_needed[stage];
        study.stages[stage].needs.iter().for_each(|need| is_needed[*need] |= own);
    }
    let mut worst = None;
    for need in (0..at).filter(|need| is_needed[*need]) {
        let name = printable(study.stages[need].name.as_deref().unwrap_or(""), 100);
        match result.stages[need].answers.iter().find(|answers| answers.arm == arm) {
            Some(ArmEvalResult { barred: Some(why), .. }) => return Err(format!("in {name}, {why}")),
            Some(answers) => worst = worst.max(answers.gate),
            None if study.stages[need].gates_answers() => return Err(format!("it never ran the gate of {name}")),
            None => {}
        }
    }
    Ok(worst)
}

/// The gates on answers, with those that should have been tested and were not.
pub(super) fn gates<'a>(study: &'a ExperimentConfig, result: &'a Experiment) -> impl Iterator<Item = GateOutcome> + 'a {
    study.stages.iter().zip(&result.stages).flat_map(|(stage, record)| {
        let is_untested = stage.is_wanted && stage.gates_answers() && record.answers.is_empty();
        record.answers.iter().filter_map(|answers| answers.gate).chain(is_untested.then_some(GateOutcome::Inconclusive))
    })
}
