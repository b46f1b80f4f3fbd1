//! Sets each item of one result beside the same item of another.

use std::collections::HashMap;

use tailmark_core::eval::Replies;
use tailmark_core::{Warning, WarningCode};

use crate::drift::{Pair, differing_share, divergence, earliest, is_blank, pairs, reply_to};
use crate::eval::grade::tools::describe_calls;
use crate::eval::score::share;
use crate::result::eval::{Answer, Drift, DriftFactor, Eval, EvalComparison, EvalItem, Grade, ItemChange};

#[derive(Default)]
pub(super) struct Paired {
    /// The metric of each item, for the baseline and for the candidate.
    pub values: Vec<[f64; 2]>,
    /// How much worse each item may have got that both were to answer, and only the baseline did.
    pub lost: Vec<f64>,
    /// Why a change can't be distinguished from noise.
    pub doubt: Option<&'static str>,
}

impl Paired {
    pub fn mean(&self, column: usize) -> f64 {
        self.values.iter().map(|it| it[column]).sum::<f64>() / self.values.len() as f64
    }
}

pub(super) fn evals(baseline: &Eval, current: &Eval, comparison: &mut EvalComparison) -> Paired {
    let by_key: HashMap<_, _> = current.items.iter().map(|item| ((&item.key, &item.expected), item)).collect();
    let right = |answers: &[Answer]| share(answers, |answer| Some(answer.is_correct()));
    let scoring = |item: &EvalItem| item.scoring.unwrap_or(baseline.setup.scoring);
    let mut paired = Paired::default();
    for before in &baseline.items {
        let after = by_key.get(&(&before.key, &before.expected)).filter(|after| scoring(after) == scoring(before));
        let Some((after, was)) = after.zip(right(&before.answers)) else { continue };
        let Some(is) = right(&after.answers) else {
            paired.lost.push(was);
            continue;
        };
        paired.values.push([was, is]);
        let showing = |answers: &[Answer], is_right: bool| {
            answers.iter().find(|it| it.grade != Grade::Failed && it.is_correct() == is_right).cloned()
        };
        let answers = showing(&before.answers, was > is).zip(showing(&after.answers, is > was)).filter(|_| was != is);
        comparison.flips.extend(answers.map(|(baseline_answer, current_answer)| {
            ItemChange {
                id: after.id.clone(),
                expected: after
                    .expected
                    .iter()
                    .map(|it| scoring(after).is_of_tools().then(|| describe_calls(it)).flatten().unwrap_or(it.clone()))
                    .collect::<Vec<_>>()
                    .join(" or "),
                baseline: was,
                current: is,
                baseline_answer,
                current_answer,
            }
        }));
    }
    comparison.flips.sort_by(|a, b| (a.current - a.baseline).total_cmp(&(b.current - b.baseline)));
    paired
}

/// Replies that were asked alone are set against each other, and how often they differ against the baseline's own:
/// across its restarts if it has any, since another setting is another server start too.
pub(super) fn drifts(results: [(&Drift, &Replies); 2], comparison: &mut EvalComparison) -> Paired {
    let [(baseline, old_replies), (current, new_replies)] = results;
    let alone = |drift: &Drift| (0..drift.passes.len()).filter(|at| !drift.passes[*at].under_load).collect::<Vec<_>>();
    let (old, new) = (alone(baseline), alone(current));
    let across: Vec<Pair> = old.iter().flat_map(|a| new.iter().map(move |b| [*a, *b])).collect();
    let own = [DriftFactor::Restart, DriftFactor::Repeat].map(|between| pairs(&baseline.passes, between));
    let own = own.into_iter().find(|pairs| !pairs.is_empty());
    let by_key: HashMap<_, _> = current.items.iter().map(|item| (&item.key, item)).collect();
    let (mut paired, mut differing, mut blank) = (Paired::default(), 0, 0);
    for (before, after) in baseline.items.iter().filter_map(|item| Some((item, *by_key.get(&item.key)?))) {
        let Some(was) = own.as_ref().map_or(Some(0.0), |own| differing_share([before; 2], own)) else { continue };
        let Some(is) = differing_share([before, after], &across) else {
            paired.lost.push(1.0 - was);
            continue;
        };
        if is_blank(before) && is_blank(after) {
            blank += 1;
            continue;
        }
        paired.values.push([was, is]);
        let is_new =
            |pass: usize| after.replies.get(pass).is_some_and(|it| it.is_some() && !before.replies.contains(it));
        differing += usize::from(new.iter().any(|pass| is_new(*pass)));
        let of_pair = |[a, b]: &Pair| {
            let replies = [reply_to(old_replies, before, *a)?, reply_to(new_replies, after, *b)?];
            divergence(&after.id, DriftFactor::Setting, replies)
        };
        comparison.divergences.extend(earliest(across.iter().filter(|[_, b]| is_new(*b)).filter_map(of_pair)));
    }
    // Replies without text are alike whatever the model did. Where they are most, the rest can't speak for all.
    if blank > paired.values.len() {
        paired.lost.extend(vec![1.0; blank]);
    }
    comparison.differing = Some(differing);
    if differing > 0 && (old_replies.is_empty() || new_replies.is_empty()) {
        let message = "one result's NAME.raw/replies.jsonl is missing, so where replies diverge can't be shown";
        comparison.warnings.push(Warning::new(WarningCode::NoRecords, message));
    }
    paired.doubt = own
        .is_none()
        .then_some("the baseline sent each prompt once, so its own drift is unknown; measure it with --repeat 3");
    paired
}
