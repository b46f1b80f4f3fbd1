//! Stages that judge answers, and which arms may go on past them.

use tailmark_analysis::drift::join_server_starts;
use tailmark_analysis::eval::{Answers, EvalCompareOptions};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::experiment::{ArmEvalResult, Experiment};
use tailmark_core::{GateOutcome, Warning, WarningCode};
use tailmark_util::text::printable;

use super::config::{ExperimentConfig, Job};
use super::env::StoredAnswers;
use super::session::Session;

/// Why an arm has no answers to judge.
pub(super) enum MissingReason {
    Crash,
    Other(String),
}

/// An arm's answers, with the name of their file.
type Found = Result<(String, StoredAnswers), MissingReason>;

impl Session<'_> {
    /// Compares each arm of a finished stage with the first.
    pub(super) fn judge_answers(&mut self, at: usize, kind: ResultKind) {
        let config = self.config;
        let is_here = |job: &&Job| !self.result.stages[at].skipped.contains_key(&config.arm(job).name);
        let jobs: Vec<_> = config.stages[at].jobs.iter().filter(is_here).collect();
        let mut baseline = None;
        for job in jobs {
            let found = self.answers_of(at, job, kind);
            let judged = judge(config, job, &found, baseline.as_ref());
            self.result.stages[at].answers.push(judged);
            if job.arm == 0 {
                baseline = found.ok().map(|(_, answers)| answers).filter(StoredAnswers::is_valid);
            }
        }
    }

    /// The worst gate on its answers that `arm` came through on its way to a stage, or why it may not take part.
    pub fn admission(&self, at: usize, arm: &str) -> (Option<GateOutcome>, Option<String>) {
        let Self { config, result, .. } = self;
        let mut is_needed = vec![false; at + 1];
        is_needed[at] = true;
        for stage in (0..=at).rev() {
            let own = is_needed[stage];
            config.stages[stage].needs.iter().for_each(|need| is_needed[*need] |= own);
        }
        let mut worst = None;
        for need in (0..at).filter(|need| is_needed[*need]) {
            let name = printable(config.stages[need].name.as_deref().unwrap_or(""), 100);
            match result.stages[need].answers.iter().find(|answers| answers.arm == arm) {
                Some(ArmEvalResult { barred: Some(why), .. }) => return (None, Some(format!("in {name}, {why}"))),
                Some(answers) => worst = worst.max(answers.gate),
                None if config.stages[need].gates_answers() => {
                    return (None, Some(format!("it never ran the gate of {name}")));
                }
                None => {}
            }
        }
        (worst, None)
    }

    /// The drift checks of several server starts are joined.
    fn answers_of(&mut self, at: usize, job: &Job, kind: ResultKind) -> Found {
        let mut starts = Vec::new();
        for done in self.result.stages[at].commands.iter().filter(|done| done.arm == self.config.arm(job).name) {
            let code = done.exit_code.ok_or(MissingReason::Crash)?;
            let unread =
                |_| MissingReason::Other(format!("its command ended with exit code {code}; see {}.log", done.file));
            starts.push((done.file.clone(), self.env.read_answers(&done.file, kind).map_err(unread)?));
        }
        let invalid = starts.iter().position(|(_, answers)| !answers.is_valid());
        if let Some(only) = invalid.or((starts.len() == 1).then_some(0)) {
            return Ok(starts.swap_remove(only));
        }
        let file = format!("{}-boots", starts.first().ok_or(MissingReason::Crash)?.0);
        let drifts = starts.into_iter().filter_map(|(_, answers)| match answers {
            StoredAnswers::Drift(drift, replies) => Some((*drift, replies)),
            StoredAnswers::Eval(_) => None,
        });
        let (drift, replies) = join_server_starts(drifts).ok_or(MissingReason::Crash)?;
        let unsaved = self.env.save_drift(&file, &drift, &replies).err();
        self.result.warnings.extend(unsaved.map(|error| Warning::new(WarningCode::CannotSave, error.to_string())));
        Ok((file, StoredAnswers::Drift(drift.into(), replies)))
    }
}

pub(super) fn judge(
    config: &ExperimentConfig,
    job: &Job,
    found: &Found,
    baseline: Option<&StoredAnswers>,
) -> ArmEvalResult {
    let (arm, first) = (config.arm(job).name.clone(), &config.arms[0].name);
    let when_gated = |gate| (job.arm > 0 && !job.gate.is_empty()).then_some(gate);
    let (file, answers) = match found {
        Ok(found) => found,
        Err(missing) => {
            let (gate, why) = match missing {
                MissingReason::Crash => (GateOutcome::Fail, "its server failed"),
                MissingReason::Other(why) => (GateOutcome::Inconclusive, why.as_str()),
            };
            let barred = Some(format!("its answers were never judged: {why}"));
            return ArmEvalResult { arm, gate: when_gated(gate), barred, ..ArmEvalResult::default() };
        }
    };
    let (answers, rules) = (answers.answers(), EvalCompareOptions { limits: &job.gate, margin: config.margin });
    let common = answers.common();
    let comparison =
        common.comparison.clone().or_else(|| Some(answers.against(&baseline?.answers(), [first, &arm], rules)));
    let gate = comparison.as_ref().map_or(when_gated(GateOutcome::Inconclusive), |comparison| comparison.gate);
    let check = comparison.iter().flat_map(|it| &it.gate_checks).find(|check| config.fails(check.outcome));
    let is_lost = common.stopped.filter(|stop| !stop.is_a_limit()).map(|stop| stop.to_string());
    let barred = [
        check.map(|check| format!("it did not pass its gate on {}: {}", check.metric, check.reason)),
        common.why_invalid().map(String::from).or(is_lost).map(|why| format!("its answers were never judged: {why}")),
        (gate.is_some() && comparison.is_none())
            .then(|| format!("its gate never ran, since {first} has no valid result")),
    ];
    let (accuracy, contrasts) = match answers {
        Answers::Eval(eval) => (Some(eval.accuracy).filter(|_| common.valid), Vec::new()),
        Answers::Drift(drift, _) => (None, drift.contrasts.iter().filter(|_| common.valid).cloned().collect()),
    };
    let barred = barred.into_iter().flatten().next().map(|why| printable(&why, 600));
    let warnings = common.warnings.clone();
    ArmEvalResult { arm, file: Some(file.clone()), accuracy, contrasts, comparison, gate, barred, warnings }
}

/// The gates on answers, with those that should have been tested and were not.
pub fn gates(config: &ExperimentConfig, result: &Experiment) -> impl Iterator<Item = GateOutcome> {
    config.stages.iter().zip(&result.stages).flat_map(|(stage, record)| {
        let is_untested = stage.is_selected && stage.gates_answers() && record.answers.is_empty();
        record.answers.iter().filter_map(|answers| answers.gate).chain(is_untested.then_some(GateOutcome::Inconclusive))
    })
}
