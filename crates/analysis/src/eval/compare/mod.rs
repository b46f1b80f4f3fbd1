//! An eval or a drift check against an earlier one.

mod gate;
mod pairing;

use std::collections::HashSet;

use tailmark_core::eval::Replies;
use tailmark_core::metric::{ACCURACY, DRIFT};
use tailmark_core::{GateCheck, GateOutcome, Plan, Threshold, Warning, WarningCode};
use tailmark_stats::{Interval, WilsonMean};
use tailmark_util::text::{counted, printable};
use tailmark_util::{ParseError, ensure};

pub use self::gate::power;
use self::gate::{EvalRegression, cap};
use self::pairing::Paired;
use crate::eval::validity::{COLLECTION_WARNINGS, REPLY_WARNINGS};
use crate::result::eval::{Drift, Eval, EvalCommon, EvalComparison};
use crate::result::{ConfigChange, MetricChange, ResultKind, Verdict};
use crate::{RunConfig, setup_changes};

/// An eval or a drift check, as one operand of a comparison.
#[derive(Clone, Copy)]
pub enum Answers<'a> {
    Eval(&'a Eval),
    /// Without its replies, it can still show which prompts differ.
    Drift(&'a Drift, &'a Replies),
}

#[derive(Clone, Copy)]
pub struct EvalCompareOptions<'a> {
    pub limits: &'a [Threshold],
    /// A share of all answers.
    pub margin: f64,
}

fn metric_of(kind: ResultKind) -> &'static str {
    if kind == ResultKind::Eval { ACCURACY } else { DRIFT }
}

impl EvalCompareOptions<'_> {
    /// Whether a result of this kind has what `limit` is about.
    pub fn suits(limit: &Threshold, kind: ResultKind) -> bool {
        match limit {
            Threshold::Points { metric, .. } => *metric == metric_of(kind),
            Threshold::Cap { .. } => true,
            Threshold::Change { .. } => false,
        }
    }

    pub fn require_suited(&self, kind: ResultKind) -> Result<(), ParseError> {
        let example = if kind == ResultKind::Eval { "accuracy:-1" } else { "drift:10" };
        let is_suited = self.limits.iter().all(|limit| Self::suits(limit, kind));
        ensure!(is_suited, "{} takes a limit in points, as in {example}, and errors or error_rate", kind.noun());
        Ok(())
    }
}

impl Answers<'_> {
    pub fn common(&self) -> &EvalCommon {
        match self {
            Self::Eval(eval) => &eval.common,
            Self::Drift(drift, _) => &drift.common,
        }
    }

    fn keys(&self) -> HashSet<&str> {
        match self {
            Self::Eval(eval) => eval.items.iter().map(|item| item.key.as_str()).collect(),
            Self::Drift(drift, _) => drift.items.iter().map(|item| item.key.as_str()).collect(),
        }
    }

    /// The items or prompts that both have.
    pub fn in_common(&self, other: &Answers) -> usize {
        self.keys().intersection(&other.keys()).count()
    }

    /// What was asked otherwise, so that a difference would not be the server's.
    pub fn differences(&self, other: &Answers) -> Vec<String> {
        let terms = |result: &Answers| {
            let mut terms = vec![("--api", result.common().target.api.to_string())];
            match result {
                Answers::Eval(eval) => terms.extend([
                    ("--output-tokens", eval.setup.output_tokens.to_string()),
                    ("--task", eval.setup.task.to_string()),
                    ("--scoring", eval.setup.scoring.to_string()),
                    ("--shots", eval.setup.shots.to_string()),
                    ("examples", eval.setup.examples_sha256.as_ref().map_or("none".into(), |it| printable(it, 8))),
                ]),
                Answers::Drift(drift, _) => terms.push(("--output-tokens", drift.setup.output_tokens.to_string())),
            }
            terms
        };
        let differing = ConfigChange::between(terms(self), terms(other));
        differing.map(|it| format!("{} {} and {}", it.setting, it.baseline, it.current)).collect()
    }

    /// What the replies that are compared were given under.
    fn load(&self) -> Vec<(&'static str, String)> {
        let Self::Eval(eval) = self else { return Vec::new() };
        let background = eval.common.background.as_ref().map_or("none".into(), |it| it.load.clone());
        vec![("concurrency", eval.setup.concurrency.to_string()), ("background load", background)]
    }

    /// Its warnings about its replies, each under its `name`.
    pub fn caveats(&self, name: &str) -> impl Iterator<Item = Warning> {
        let is_own = |it: &&Warning| REPLY_WARNINGS.contains(&it.code) || COLLECTION_WARNINGS.contains(&it.code);
        let own = self.common().warnings.iter().filter(is_own);
        own.map(move |warning| Warning::new(warning.code, &warning.message).with_subject(name))
    }

    /// Both are of one kind, and every limit suits it.
    pub fn against(&self, baseline: &Answers, names: [&str; 2], options: EvalCompareOptions) -> EvalComparison {
        let setup = |result: &Answers| {
            let EvalCommon { target, header, simulated, .. } = result.common().clone();
            RunConfig { plan: Plan { target, ..Plan::default() }, environment: header.environment, simulated }
        };
        let (mut changes, settings_visible) = setup_changes(&setup(baseline), &setup(self));
        changes.extend(ConfigChange::between(baseline.load(), self.load()));
        let mut comparison = EvalComparison { changes, settings_visible, ..EvalComparison::default() };
        [comparison.baseline, comparison.current] = names.map(String::from);
        let paired = match (baseline, self) {
            _ if !(baseline.common().valid && self.common().valid) => Paired::default(),
            (Answers::Eval(before), Answers::Eval(after)) => pairing::evals(before, after, &mut comparison),
            (Answers::Drift(before, old), Answers::Drift(after, new)) => {
                pairing::drifts([(before, old), (after, new)], &mut comparison)
            }
            _ => Paired::default(),
        };
        let metric = metric_of(self.common().kind);
        let worsening = worsening(&paired, if metric == ACCURACY { -1.0 } else { 1.0 });
        // The prompts are frozen, so where no reply differs at all there is no noise to allow for.
        let is_identical = metric == DRIFT && paired.lost.is_empty() && paired.values.iter().all(|it| *it == [0.0; 2]);
        comparison.paired = paired.values.len();
        let tested = worsening.as_ref().filter(|it| it.doubt.is_none());
        comparison.metrics.extend(tested.map(|it| (metric.into(), change(&paired, it, options.margin, is_identical))));
        let (noun, available) = match self {
            Self::Eval(eval) => ("item", eval.setup.items_available),
            Self::Drift(..) => ("prompt", None),
        };
        let mut judge = |limit: &Threshold| match (limit, &worsening) {
            (Threshold::Cap { metric, max }, _) => cap(self.common(), metric, *max),
            (Threshold::Points { max, .. }, Some(_)) if is_identical => {
                GateCheck::new(metric, Some(*max), GateOutcome::Pass, "every reply without load is identical")
            }
            (Threshold::Points { max, .. }, Some(worsening)) => {
                let (outcome, reason, needed) = worsening.judge(*max, noun, available);
                comparison.items_needed = needed.max(comparison.items_needed);
                GateCheck::new(metric, Some(worsening.sign * max), outcome, reason)
            }
            _ => GateCheck::new(metric, None, GateOutcome::Inconclusive, "the results have no valid answers in common"),
        };
        comparison.gate_checks = options.limits.iter().map(&mut judge).collect();
        for (result, name) in [baseline, self].into_iter().zip(names) {
            if result.common().partial && !options.limits.is_empty() {
                let reason = format!("{name} did not send all its planned requests");
                comparison.gate_checks.push(GateCheck::new("requests", None, GateOutcome::Inconclusive, reason));
            }
        }
        comparison.gate = GateCheck::worst(&comparison.gate_checks);
        comparison.warnings.extend(self.warnings(baseline, &paired).into_iter().chain(baseline.caveats(names[0])));
        comparison
    }

    fn warnings(&self, baseline: &Answers, paired: &Paired) -> Vec<Warning> {
        let left_out = baseline.keys().union(&self.keys()).count().saturating_sub(paired.values.len());
        let unpaired = format!(
            "{} left out: a result has no reply, or the question, answer or scoring differs",
            counted(left_out as u64, "item")
        );
        let differences = baseline.differences(self).join("; ");
        let asked = format!("the results used different request settings ({differences})");
        let is_simulated = baseline.common().simulated || self.common().simulated;
        let warnings = [
            (left_out > 0).then_some((WarningCode::Unpaired, unpaired.as_str())),
            (!differences.is_empty()).then_some((WarningCode::DifferentWorkload, asked.as_str())),
            paired.doubt.map(|doubt| (WarningCode::ThinBaseline, doubt)),
            is_simulated
                .then_some((WarningCode::Simulated, "one result is from the simulator, whose replies are filler text")),
        ];
        warnings.into_iter().flatten().map(|(code, message)| Warning::new(code, message)).collect()
    }
}

fn worsening(paired: &Paired, sign: f64) -> Option<EvalRegression> {
    let mut values: Vec<_> = paired.values.iter().map(|[before, after]| sign * (after - before)).collect();
    let seen = WilsonMean::of(&values, WilsonMean::DIFFERENCE)?;
    values.extend(&paired.lost);
    let room = if sign > 0.0 { 1.0 - paired.mean(0) } else { paired.mean(0) };
    let at_worst = WilsonMean::of(&values, WilsonMean::DIFFERENCE)?;
    Some(EvalRegression { seen, at_worst, sign, room, doubt: paired.doubt })
}

fn change(paired: &Paired, worsening: &EvalRegression, margin: f64, is_identical: bool) -> MetricChange {
    let bounds = if is_identical { Interval::around(0.0, 0.0) } else { worsening.seen.bounds(0.975) };
    // Replies can't be more like the baseline's than its own are, except by chance.
    let (is_loss, is_gain) = (bounds.low > 0.0, bounds.high < 0.0 && worsening.sign < 0.0);
    let verdict = Verdict::of(Some(bounds), margin, is_loss || is_gain, is_gain);
    let bounds = if worsening.sign > 0.0 { bounds } else { Interval { low: -bounds.high, high: -bounds.low } };
    let (means, delta) = ([paired.mean(0), paired.mean(1)], worsening.sign * worsening.seen.mean + 0.0);
    MetricChange {
        absolute: true,
        significant: !bounds.holds(0.0),
        verdict,
        ..MetricChange::new(means, delta, Some(bounds))
    }
}
