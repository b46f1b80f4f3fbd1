//! What an eval, a drift check or a comparison of either came to, in words.

use tailmark_analysis::result::Verdict;
use tailmark_analysis::result::eval::{Drift, Eval, EvalCommon, EvalComparison, GradeCounts, signed_points};
use tailmark_core::metric::ACCURACY;

use super::drift::{compared_prompts, divergences, near_ties};
use crate::charts::rows::factor;
use crate::format::{capitalized, clause, counted, list, percent, printable, range, tally};
use crate::model::{Answer, Tone};
use crate::views::comparison::changed;
use crate::views::gate::{gated, with_fault};

/// A fault, or the comparison, or the accuracy.
pub fn answer(eval: &Eval) -> Answer {
    let Some(score) = eval.accuracy.score else {
        let headline = if eval.common.is_unfinished() { "It has no score yet." } else { "No question was answered." };
        return concluded(Answer::new(Tone::Bad, headline), &eval.common);
    };
    let interval = clause(" (95% CI ", range(eval.accuracy.low, eval.accuracy.high, percent), ")");
    let GradeCounts { cut_off, unparsable, failed, .. } = eval.counts;
    let lost = [(cut_off, "cut off"), (unparsable, "without an answer"), (failed, "failed")];
    let lost = tally(lost.map(|(count, words)| (count as usize, words)));
    let headline = format!("Accuracy is {}{interval} on {}.", percent(score), counted(eval.items.len(), "item"));
    concluded(
        Answer::new(Tone::Neutral, headline).note(tool_calls(eval)).note(lost.map(|it| format!("Replies: {it}."))),
        &eval.common,
    )
}

/// How far the replies got where a call was needed.
fn tool_calls(eval: &Eval) -> Option<String> {
    let tools = eval.tools?;
    let [formed, function, arguments] =
        [tools.well_formed?, tools.right_function?, tools.right_arguments?].map(percent);
    Some(format!(
        "Of the calls needed, {formed} were well formed, {function} named the right function, {arguments} were right."
    ))
}

/// A fault, or the comparison, or how many prompts got different replies.
pub fn drift_answer(drift: &Drift) -> Answer {
    let prompts = counted(compared_prompts(drift), "prompt");
    let own = match drift.differing {
        None if drift.common.partial => Answer::new(Tone::Neutral, "No prompt has two replies to compare."),
        None => Answer::new(Tone::Neutral, "Each prompt was sent once, so drift shows only against another result."),
        Some(0) => Answer::new(Tone::Good, format!("No drift: {prompts} got the same reply every time.")),
        Some(count) => {
            let causes = drift.contrasts.iter().map(|it| (it.beyond_repeats == Some(true)).then(|| factor(it.between)));
            Answer::new(Tone::Caution, format!("{count} of {prompts} got different replies."))
                .note(list(causes).map(|causes| format!("More differ than repeats alone explain: {causes}.")))
                .note(near_ties(&divergences(drift)).map(|ties| ties + "."))
        }
    };
    concluded(own, &drift.common)
}

fn concluded(own: Answer, common: &EvalCommon) -> Answer {
    let answer = match (common.why_invalid().filter(|_| !common.is_unfinished()), &common.comparison) {
        (Some(why), _) => Answer::new(Tone::Bad, capitalized(&printable(why, 190)) + "."),
        (None, Some(compared)) => comparison_answer(compared).note(own.headline),
        (None, None) => own,
    };
    with_fault(answer, &common.outcome()).simulated(common.simulated)
}

/// The gate's verdict if there is a gate, then the change, then what was changed.
pub fn comparison_answer(it: &EvalComparison) -> Answer {
    let [baseline, candidate] = [&it.baseline, &it.current].map(|name| printable(name, 200));
    let found = match it.metrics.iter().next() {
        None => {
            Answer::new(Tone::Caution, format!("No verdict on {candidate} against {baseline}; the warnings say why."))
        }
        Some((key, change)) => {
            let [before, after] = [change.baseline, change.current].map(percent);
            let interval =
                clause(", 95% CI ", range(change.low, change.high, |end| format!("{:+.1}", 100.0 * end)), "");
            let size = format!("{before} → {after} ({}{interval})", signed_points(change.delta));
            let (tone, finding) = match (change.verdict, key == ACCURACY) {
                (Verdict::Worse, true) => (Tone::Bad, "Accuracy fell"),
                (Verdict::Better, true) => (Tone::Good, "Accuracy rose"),
                (Verdict::Same, true) => (Tone::Neutral, "Accuracy is the same"),
                (Verdict::Inconclusive, true) => (Tone::Neutral, "No change in accuracy was proven"),
                (Verdict::Worse, false) => (Tone::Bad, "Replies drifted"),
                (Verdict::Better | Verdict::Same, false) => (Tone::Good, "No drift"),
                (Verdict::Inconclusive, false) => (Tone::Neutral, "No drift was proven"),
            };
            let evidence = new_replies(it).unwrap_or(size.clone());
            let pairs =
                it.differing.filter(|count| *count > 0).map(|_| format!("Pairs of replies that differ: {size}."));
            Answer::new(tone, format!("{finding}: {evidence}.")).note(pairs)
        }
    };
    gated(found.note(changed(&it.changes)), &candidate, &it.gate_checks)
}

pub(super) fn questions(it: &EvalComparison) -> String {
    counted(it.paired, if it.differing.is_some() { "prompt" } else { "item" })
}

pub(super) fn new_replies(it: &EvalComparison) -> Option<String> {
    Some(format!("{} of {} got a reply that the baseline never gave", it.differing?, questions(it)))
}
