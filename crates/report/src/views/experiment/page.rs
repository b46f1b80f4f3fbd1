//! An experiment in a report.

use std::collections::BTreeSet;

use tailmark_analysis::result::experiment::{ArmResult, Experiment, Prediction, PredictionOutcome, StageOutcome};
use tailmark_analysis::{Outcome, Reason};
use tailmark_core::{GateOutcome, metric};

use super::predictions::{basis, values};
use super::{amendments, answers, arms, ending, predictions, server_starts, stage, stages, warnings};
use crate::charts::loads::curve_families;
use crate::format::{clause, counted, list, printable, signed_percent};
use crate::model::{Document, Report, Tone, strong};
use crate::views::conclusion;
use crate::views::environment::page::setup;
use crate::views::run::Runs;

fn headline(experiment: &Experiment, outcome: &Outcome) -> (Tone, String) {
    let has_failed_stage = experiment.stages.iter().any(|stage| stage.outcome == StageOutcome::Failed);
    let has_commands = experiment.stages.iter().any(|stage| !stage.commands.is_empty());
    let Some(reason) = outcome.reasons.first() else {
        let (tone, headline) = match experiment.gate {
            _ if experiment.partial => (Tone::Caution, "This experiment has not come to its end"),
            _ if has_failed_stage => (Tone::Caution, "An arm of this experiment lost many of its runs"),
            Some(_) => (Tone::Good, "Every gate of this experiment passes"),
            None if !has_commands => (Tone::Neutral, "This experiment has no gate"),
            None => (Tone::Neutral, "No stage of this experiment failed"),
        };
        return (tone, headline.into());
    };
    let headline = match reason {
        Reason::SomeGateFailed => "A gate of this experiment fails",
        Reason::SomeGateInconclusive | Reason::CommandInconclusive => "A gate of this experiment is inconclusive",
        Reason::CommandFailed => "A stage of this experiment failed",
        Reason::StageBroken(_) if has_failed_stage => "A stage of this experiment failed",
        Reason::StageBroken(_) => "A part of this experiment was skipped, or measured nothing",
        Reason::ExperimentInterrupted => "This experiment was interrupted",
        Reason::ExperimentStopped(_) => "This experiment broke off",
        Reason::Unfinished => "This experiment has not come to its end",
        Reason::NothingMeasured(_) => "This experiment has no valid run",
        Reason::ArmsMissSlo(_) => "An arm of this experiment misses its SLO",
        Reason::ArmsInconclusive(_) => "The runs of an arm can't show that its SLO is met",
        Reason::ArmsWithoutRuns(_) => "An arm of this experiment has no valid run",
        Reason::ArmsWithErrors(_) => "Too many requests of an arm of this experiment failed",
        Reason::ServerChanged(_) => "The server of an arm changed during this experiment",
        Reason::TeardownFailed => "A teardown failed, so a host may still cost money",
        other => &conclusion::headline(other),
    };
    (GateOutcome::from(outcome.status).into(), headline.into())
}

impl Report {
    /// Adds an experiment. `all_runs` has the runs of each of its arm results, in their order.
    pub fn add_experiment(&mut self, name: &str, experiment: &Experiment, mut all_runs: Vec<Runs>) {
        // An arm that lacks runs was not killed: the experiment says what became of them.
        for result in all_runs.iter_mut().flat_map(|runs| &mut runs.result) {
            result.partial = result.partial && result.stopped.is_some();
        }
        let outcome = experiment.outcome();
        let (tone, headline) = headline(experiment, &outcome);
        self.announce_experiment(name, experiment, tone, &headline);
        self.warn(None, warnings(experiment));
        for stage in &experiment.stages {
            self.show(format!("Answers: {}", printable(stage.name.as_deref().unwrap_or(""), 100)), [answers(stage)]);
            stage.answers.iter().filter_map(|it| it.comparison.as_ref()).for_each(|it| self.show_eval_comparison(it));
        }
        let mut all_runs = all_runs.into_iter();
        for alike in experiment.arms.chunk_by(|a, b| a.setting == b.setting) {
            let own: Vec<_> = all_runs.by_ref().take(alike.len()).filter(|it| !it.set.entries.is_empty()).collect();
            let place = printable(&alike[0].setting.label("").replacen('/', ": ", 1), 200);
            self.show(format!("Arms{place}"), (!own.is_empty()).then(|| arms(experiment, alike)));
            let compared = experiment.comparisons.iter().filter(|it| it.setting == alike[0].setting);
            compared.for_each(|it| self.show_comparison(&it.comparison, self.all_metrics));
            self.show_arms(&place, &own);
            own.iter().for_each(|arm| self.check_runs(arm));
        }
        for of_stage in experiment.arms.chunk_by(|a, b| a.setting.stage == b.setting.stage) {
            let results = of_stage.iter().map(|arm| (printable(&arm.name, 100), &arm.result));
            curve_families(results).iter().for_each(|curves| self.show_loads(curves));
        }
        self.show("Predictions", [predictions::tables(experiment)]);
        let log = server_starts(experiment) + stages(experiment) + amendments(experiment);
        self.show("Server starts and stages", [log]);
        self.add_checks(name, &outcome, |_| None);
        self.check(name, "the experiment as a whole", outcome.status.into(), &headline);
        experiment.predictions.iter().for_each(|prediction| self.check_prediction(prediction));
        self.show_experiment_source(name, experiment);
    }

    fn announce_experiment(&mut self, name: &str, it: &Experiment, tone: Tone, headline: &str) {
        let arms = counted(BTreeSet::from_iter(it.arms.iter().map(|arm| &arm.name)).len(), "arm");
        let valid: usize = it.arms.iter().map(|arm| arm.result.counted_runs().len()).sum();
        let runs = counted(it.arms.iter().map(|arm| arm.result.runs.len()).sum::<usize>(), "run");
        let missing =
            it.arms.iter().map(|arm| (arm.result.slo_outcome() == Some(GateOutcome::Fail)).then(|| arm.label()));
        let [confirmed, refuted, open] = predictions::counts(it.predictions.iter());
        let predicted = format!("Predictions: {confirmed} confirmed, {refuted} refuted and {open} unresolved.\n");
        let body = stack![
            text!("{}: {arms}, and {valid} of {runs} count.\n", strong(name)),
            clause("The SLO is missed by ", list(missing).map(|arms| printable(&arms, 600)), ".\n"),
            it.stages.iter().filter(|it| it.reason.is_some() || !it.skipped.is_empty()).map(stage),
            (!it.predictions.is_empty()).then_some(predicted),
            ending(it)
        ];
        // Where a comparison says all that there is to say, it opens the page.
        let has_news = it.partial
            || !(Some(tone) == it.gate.map(Tone::from) || tone == Tone::Neutral)
            || it.stages.iter().any(|stage| !stage.answers.is_empty() || !stage.commands.is_empty())
            || it.stages.iter().any(|stage| stage.name.is_some() && stage.outcome != StageOutcome::Passed)
            || it.arms.iter().any(|arm| arm.result.slo_met == Some(false))
            || it.hosts.iter().any(|host| host.teardown_failed);
        let is_covered = it.comparisons.len() == 1 || (it.gate.is_none() && !it.comparisons.is_empty());
        if is_covered && !has_news { self.show("The experiment", [body]) } else { self.announce(tone, headline, body) }
    }

    fn show_experiment_source(&mut self, name: &str, it: &Experiment) {
        self.show_command(name, Some(it.started_at), &it.environment);
        let file = &it.amendments.last().map_or(&it.registration, |last| &last.registration).file;
        let mut parts = vec![Document::folded("The experiment's file, as registered", [Document::code(file)])];
        let mut seen = BTreeSet::new();
        let arms = it.arms.iter().filter(|arm| !arm.result.runs.is_empty() && seen.insert(&arm.name));
        parts.extend(arms.map(|ArmResult { name, result, .. }| {
            let title = format!("The machines and server of {}", printable(name, 100));
            Document::folded(title, setup(result.plan.target.url.as_ref(), &result.environment))
        }));
        self.show_provenance(parts);
    }

    fn check_prediction(&mut self, it: &Prediction) {
        let outcome = match it.outcome {
            PredictionOutcome::Confirmed => GateOutcome::Pass,
            PredictionOutcome::Refuted => GateOutcome::Fail,
            PredictionOutcome::Unresolved => GateOutcome::Inconclusive,
        };
        let claim = it.range.map_or("as simulated".into(), |range| range.to_string());
        let late = clause(", from amendment ", it.amendment, "");
        let seen = match it.score.as_ref().map(|score| (values(&it.metric, score), basis(score))) {
            Some(([predicted, measured, interval, error], basis)) => {
                format!("simulated {predicted}, measured {measured} (95% interval {interval}), error {error}: {basis}")
            }
            None => format!("seen: {}", it.delta.map_or("nothing".into(), signed_percent)),
        };
        let name = format!("prediction: {} {claim}{late}", metric::label(&it.metric));
        self.check(&it.setting.label(&it.arm), &name, outcome, &seen);
    }
}
