//! From an eval's replies to its score.

use std::collections::BTreeMap;

use tailmark_core::eval::Replies;
use tailmark_core::{Warning, WarningCode};
use tailmark_stats::{WilsonMean, mean};
use tailmark_util::text::{counted, grouped};
use tailmark_util::{ParseError, ensure};

use crate::eval::validity::count_failures;
use crate::eval::{Grader, lm_eval, share_of};
use crate::result::eval::{
    Accuracy, Answer, CallCheck, Eval, EvalItem, Grade, GradeCounts, GroupScore, HarnessScores, SeedScore, TaskKind,
    ToolScores,
};

/// A share of replies without a clear answer that is worth a warning.
const WARNING_SHARE: f64 = 0.02;

/// Grades every item anew. Fails where an item's answer does not suit its scoring.
pub fn score(eval: &mut Eval, replies: &Replies) -> Result<(), ParseError> {
    let Eval { setup, items, common, .. } = eval;
    ensure!(
        setup.task != TaskKind::Tools || setup.scoring.is_of_tools(),
        "tool calls take --scoring tool_call or tool_name"
    );
    let reply_to = |item: &EvalItem, seed: u64| replies.get(&(item.key.clone(), seed));
    let mut ambiguous = 0;
    for item in items.iter_mut() {
        let grader = Grader::new(item.scoring.unwrap_or(setup.scoring), &item.expected, &item.choices)
            .map_err(|why| ParseError::new(format!("item {}: {why}", item.id)))?;
        let answer = |seed: &u64| {
            let reply = reply_to(item, *seed)?;
            let of_harness = setup.task == TaskKind::Gsm8k && reply.error.is_none();
            // The harness would have stopped the reply at its next question.
            let harness_text =
                if reply.answer.contains("Question:") { grader.own_answer(reply).0 } else { reply.apart().1 };
            let by = |rule: fn(&str, &str) -> bool| {
                item.expected.first().filter(|_| of_harness).map(|it| rule(harness_text, it))
            };
            Some(Answer { strict: by(lm_eval::strict), flexible: by(lm_eval::flexible), ..grader.grade(*seed, reply) })
        };
        item.answers = setup.seeds.iter().filter_map(answer).collect();
        let is_ambiguous =
            |it: &&Answer| reply_to(item, it.seed).is_some_and(|reply| grader.may_have_misread(it, reply));
        ambiguous += item.answers.iter().filter(is_ambiguous).count() as u64;
    }
    let planned = || items.iter().flat_map(|item| setup.seeds.iter().map(move |seed| reply_to(item, *seed)));
    count_failures(common, planned());
    eval.mean_prompt_tokens = mean(planned().filter_map(|reply| reply?.prompt_tokens).map(f64::from));

    let answers: Vec<_> = eval.items.iter().map(|item| &item.answers[..]).collect();
    (eval.accuracy, eval.harness, eval.counts) = summarize(&answers);
    let of_seed = |seed: &u64| {
        let own = answers.iter().filter_map(|all| all.iter().find(|it| it.seed == *seed)).map(std::slice::from_ref);
        let (accuracy, harness, counts) = summarize(&own.collect::<Vec<_>>());
        SeedScore { seed: *seed, accuracy, harness, counts }
    };
    eval.seeds = eval.setup.seeds.iter().map(of_seed).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (group, item) in eval.items.iter().filter_map(|item| Some((item.group.as_ref()?, item))) {
        groups.entry(group.clone()).or_default().push(&item.answers[..]);
    }
    let of_group = |(group, own): (_, Vec<_>)| GroupScore { group, items: own.len(), accuracy: summarize(&own).0 };
    eval.groups = groups.into_iter().map(of_group).collect();
    eval.tools = (eval.setup.task == TaskKind::Tools).then(|| tool_scores(&eval.items));
    eval.rules.clear();
    for rule in answers.iter().copied().flatten().filter_map(|it| it.rule) {
        *eval.rules.entry(rule).or_default() += 1;
    }
    let warnings = grading_warnings(eval, ambiguous);
    eval.common.warnings.extend(warnings);
    Ok(())
}

/// The share of right answers among the requests that did not fail.
pub(crate) fn share(answers: &[Answer], is_right: impl Fn(&Answer) -> Option<bool>) -> Option<f64> {
    share_of(answers.iter().filter(|answer| answer.grade != Grade::Failed).filter_map(is_right))
}

/// The item is the unit of evidence: asking it again shows sampling noise, and nothing about other items.
fn summarize(items: &[&[Answer]]) -> (Accuracy, HarnessScores, GradeCounts) {
    let over_items = |is_right: fn(&Answer) -> Option<bool>| {
        let shares: Vec<_> = items.iter().filter_map(|answers| share(answers, is_right)).collect();
        WilsonMean::of(&shares, WilsonMean::SHARE)
    };
    let own = over_items(|answer| Some(answer.is_correct()));
    let (low, high) = own.map(|it| it.bounds(0.975)).map(|it| (it.low, it.high)).unzip();
    let [strict, flexible] = [over_items(|it| it.strict), over_items(|it| it.flexible)].map(|it| Some(it?.mean));
    let mut counts = GradeCounts::default();
    for answer in items.iter().copied().flatten() {
        counts.reached_limit += u64::from(answer.reached_limit);
        *match answer.grade {
            Grade::Correct => &mut counts.correct,
            Grade::Wrong => &mut counts.wrong,
            Grade::CutOff => &mut counts.cut_off,
            Grade::Unparsable => &mut counts.unparsable,
            Grade::Failed => &mut counts.failed,
        } += 1;
    }
    (Accuracy { score: own.map(|it| it.mean), low, high }, HarnessScores { strict, flexible }, counts)
}

fn tool_scores(items: &[EvalItem]) -> ToolScores {
    let reaching = |step: CallCheck, needs_call: bool| {
        let own = items.iter().filter(|item| (item.expected != ["[]"]) == needs_call);
        mean(own.filter_map(|item| share(&item.answers, |answer| Some(answer.call? >= step))))
    };
    ToolScores {
        well_formed: reaching(CallCheck::WrongFunction, true),
        right_function: reaching(CallCheck::WrongArguments, true),
        right_arguments: reaching(CallCheck::Right, true),
        right_without_call: reaching(CallCheck::Right, false),
    }
}

fn grading_warnings(eval: &Eval, ambiguous: u64) -> Vec<Warning> {
    let answered = eval.common.requests - eval.common.errors;
    let cut_off = format!("reached {} before an answer", counted(eval.setup.output_tokens.into(), "token"));
    let unmarked = "marked no answer but ended on several numbers, the right one among them";
    let parser = "check the server's tool-call parser (vLLM and SGLang: --tool-call-parser; llama.cpp: --jinja)";
    let (unparsable, advice) = match eval.tools {
        Some(_) => ("were empty, had a malformed tool call or left one in their text", parser),
        None => ("had no recognisable answer", "read them in replies.jsonl"),
    };
    let has_no_call = eval.tools.is_some_and(|tools| tools.well_formed == Some(0.0));
    let answers = eval.items.iter().flat_map(|item| &item.answers);
    let in_words =
        answers.filter(|it| has_no_call && it.call == Some(CallCheck::NoCall) && !it.reached_limit).count() as u64;
    let template = "no reply had a call, so check that the model's chat template takes tools";
    let counts = [
        (in_words, WarningCode::Unparsable, "answered in words where a call was needed", template),
        (eval.counts.cut_off, WarningCode::CutOff, cut_off.as_str(), "raise --output-tokens"),
        (eval.counts.unparsable, WarningCode::Unparsable, unparsable, advice),
        (ambiguous, WarningCode::Unmarked, unmarked, "ask for the answer after ####, or give examples with --shots"),
    ];
    let warn = |(count, code, what, advice)| {
        let share = format!("{} of {}", grouped(count), grouped(answered));
        Warning::new(code, format!("{share} replies {what}, and count as wrong; {advice}"))
    };
    counts.into_iter().filter(|(count, ..)| *count as f64 > WARNING_SHARE * answered as f64).map(warn).collect()
}
