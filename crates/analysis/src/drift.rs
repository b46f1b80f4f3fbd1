//! From the replies of several passes to how much they differ, and between what.

use tailmark_core::eval::{EvalResponse, Replies, Token};
use tailmark_core::{Warning, WarningCode};
use tailmark_stats::WilsonMean;

use crate::eval::validity::count_failures;
use crate::eval::{share_of, short_hash};
use crate::result::eval::{
    Divergence, Drift, DriftComparison, DriftFactor, DriftItem, DriftPass, Hashes, LogprobGap, ResponsePart,
};

const SHOWN_CHARS: usize = 32;
/// Room for the tags around reasoning, which are tokens and no part of either text.
const TAG_CHARS: usize = 20;
const FACTORS_WITHIN_A_RESULT: [DriftFactor; 4] =
    [DriftFactor::Repeat, DriftFactor::Load, DriftFactor::RepeatUnderLoad, DriftFactor::Restart];

/// The indices of two passes.
pub(crate) type Pair = [usize; 2];

/// The pairs of passes that differ by the factor `between`, and by no other.
pub(crate) fn pairs(passes: &[DriftPass], between: DriftFactor) -> Vec<Pair> {
    let variation = |a: DriftPass, b: DriftPass| match (a.boot == b.boot, a.under_load, b.under_load) {
        (true, false, false) => Some(DriftFactor::Repeat),
        (true, true, true) => Some(DriftFactor::RepeatUnderLoad),
        (true, ..) => Some(DriftFactor::Load),
        (false, false, false) => Some(DriftFactor::Restart),
        (false, ..) => None,
    };
    let all = (0..passes.len()).flat_map(|a| (a + 1..passes.len()).map(move |b| [a, b]));
    all.filter(|[a, b]| variation(passes[*a], passes[*b]) == Some(between)).collect()
}

/// The pairs of which both requests succeeded.
fn answered<'a>(items: [&'a DriftItem; 2], pairs: &[Pair]) -> impl Iterator<Item = [&'a Hashes; 2]> {
    let reply = move |item: usize, pass: usize| items[item].replies.get(pass)?.as_ref();
    pairs.iter().filter_map(move |[a, b]| Some([reply(0, *a)?, reply(1, *b)?]))
}

pub(crate) fn differing_share(items: [&DriftItem; 2], pairs: &[Pair]) -> Option<f64> {
    share_of(answered(items, pairs).map(|[a, b]| a != b))
}

pub(crate) fn reply_to<'a>(replies: &'a Replies, item: &DriftItem, pass: usize) -> Option<&'a EvalResponse> {
    replies.get(&(item.key.clone(), pass as u64)).filter(|reply| reply.error.is_none())
}

pub(crate) fn earliest(found: impl Iterator<Item = Divergence>) -> Option<Divergence> {
    found.min_by_key(|divergence| (divergence.part, divergence.at_char))
}

fn hashes(reply: &EvalResponse) -> Hashes {
    let (reasoning, answer) = reply.apart();
    Hashes { reasoning: (!reasoning.is_empty()).then(|| short_hash(reasoning)), answer: short_hash(answer) }
}

/// Whether no reply to it had any text.
pub(crate) fn is_blank(item: &DriftItem) -> bool {
    let blank = hashes(&EvalResponse::default());
    item.replies.iter().flatten().all(|it| *it == blank)
}

/// Works out all that follows from the replies. A request that failed is in no pair.
pub fn measure(drift: &mut Drift, replies: &Replies) {
    let passes = 0..drift.passes.len();
    let kinds = FACTORS_WITHIN_A_RESULT.map(|between| (between, pairs(&drift.passes, between)));
    for item in &mut drift.items {
        item.replies = passes.clone().map(|pass| reply_to(replies, item, pass).map(hashes)).collect();
        let first = item.replies.iter().flatten().next();
        item.differs = item.replies.iter().flatten().any(|hashes| Some(hashes) != first);
        let within = |(between, pairs): &(DriftFactor, Vec<Pair>)| {
            let of_pair = |[a, b]: &Pair| {
                divergence(&item.id, *between, [reply_to(replies, item, *a)?, reply_to(replies, item, *b)?])
            };
            earliest(pairs.iter().filter(|[a, b]| item.replies[*a] != item.replies[*b]).filter_map(of_pair))
        };
        item.divergence = kinds.iter().find_map(within);
    }
    let has_pairs = drift.items.iter().any(|item| item.replies.iter().flatten().nth(1).is_some());
    drift.differing = has_pairs.then(|| drift.items.iter().filter(|item| item.differs).count());
    drift.contrasts =
        kinds.iter().filter_map(|(between, pairs)| contrast(&drift.items, *between, pairs, &kinds[0].1)).collect();
    let planned =
        drift.items.iter().flat_map(|item| passes.clone().map(|pass| replies.get(&(item.key.clone(), pass as u64))));
    count_failures(&mut drift.common, planned.clone());

    let blank = planned.flatten().filter(|reply| reply.error.is_none() && reply.apart() == ("", "")).count();
    let is_greedy = drift.common.target.body.get("temperature").is_some_and(|it| it.as_f64() == Some(0.0));
    let mut warn = |code, message: String| drift.common.warnings.push(Warning::new(code, message));
    if !is_greedy {
        warn(WarningCode::Sampled, "the temperature is not 0, so replies may differ by design".into());
    }
    if blank > 0 {
        let advice = "a model that hides its reasoning needs more --output-tokens";
        let seen = format!("{blank} of the replies had no text, so they match trivially");
        warn(WarningCode::CutOff, format!("{seen}; {advice}"));
    }
}

fn contrast(items: &[DriftItem], between: DriftFactor, pairs: &[Pair], repeats: &[Pair]) -> Option<DriftComparison> {
    let shares: Vec<_> = items.iter().filter_map(|item| differing_share([item; 2], pairs)).collect();
    let count =
        |differ: fn([&Hashes; 2]) -> bool| items.iter().filter(|item| answered([item; 2], pairs).any(differ)).count();
    let excess = |item| Some(differing_share([item; 2], pairs)? - differing_share([item; 2], repeats)?);
    let excess = WilsonMean::of(&items.iter().filter_map(excess).collect::<Vec<_>>(), WilsonMean::DIFFERENCE);
    Some(DriftComparison {
        between,
        prompts: shares.len(),
        differing: count(|[a, b]| a != b),
        reasoning_differs: count(|[a, b]| a.reasoning != b.reasoning),
        answer_differs: count(|[a, b]| a.answer != b.answer),
        pair_share: WilsonMean::of(&shares, WilsonMean::SHARE)?.mean,
        beyond_repeats: excess.filter(|_| between != DriftFactor::Repeat).map(|excess| excess.bounds(0.95).low > 0.0),
    })
}

/// One result from the same check of several server starts.
pub fn join_server_starts(checks: impl IntoIterator<Item = (Drift, Replies)>) -> Option<(Drift, Replies)> {
    let mut checks = checks.into_iter();
    let (mut all, mut replies) = checks.next()?;
    for ((drift, own), start) in checks.zip(1..) {
        let first = all.passes.len() as u64;
        replies.extend(own.into_iter().map(|((key, pass), reply)| ((key, first + pass), reply)));
        all.passes.extend(drift.passes.iter().map(|pass| DriftPass { boot: start, ..*pass }));
        all.common.spent = all.common.spent.plus(drift.common.spent);
        all.common.stopped = all.common.stopped.or(drift.common.stopped);
    }
    measure(&mut all, &replies);
    Some((all, replies))
}

/// Where two replies part, and how near a tie that was. `None` for replies that say the same.
pub(crate) fn divergence(id: &str, between: DriftFactor, replies: [&EvalResponse; 2]) -> Option<Divergence> {
    let [first, second] = replies.map(EvalResponse::apart);
    let parts = [(ResponsePart::Reasoning, first.0, second.0), (ResponsePart::Answer, first.1, second.1)];
    let (part, first, second) = parts.into_iter().find(|(_, first, second)| first != second)?;
    let at_char = first.chars().zip(second.chars()).take_while(|(a, b)| a == b).count();
    let excerpt = |text: &str, from: usize, length: usize| text.chars().skip(from).take(length).collect();
    let from = at_char.saturating_sub(SHOWN_CHARS);
    let fork = replies[0].tokens.iter().zip(&replies[1].tokens).enumerate().find(|(_, (a, b))| a.text != b.text);
    // Where a server lists only some of the tokens, these may part later than the texts do.
    let shared_chars = at_char + if part == ResponsePart::Answer { replies[0].apart().0.chars().count() } else { 0 };
    let chars_before = |at: usize| replies[0].tokens[..at].iter().map(|it| it.text.chars().count()).sum::<usize>();
    let fork = fork.filter(|(at, _)| chars_before(*at) <= shared_chars + TAG_CHARS);
    Some(Divergence {
        id: id.into(),
        between,
        part,
        at_char,
        at_token: fork.map(|(at, _)| at),
        shared: excerpt(first, from, at_char - from),
        first: excerpt(first, at_char, SHOWN_CHARS),
        second: excerpt(second, at_char, SHOWN_CHARS),
        gaps: fork.map_or([None, None], |(_, (a, b))| [lead(a, b), lead(b, a)]),
    })
}

fn lead(own: &Token, other: &Token) -> Option<LogprobGap> {
    let listed = own.top.iter().find(|(text, _)| *text == other.text).map(|(_, logprob)| *logprob);
    let lowest = own.top.iter().filter(|(text, _)| *text != own.text).map(|(_, logprob)| *logprob).reduce(f64::min);
    Some(LogprobGap { nats: own.logprob - listed.or(lowest)?, at_least: listed.is_none() })
}
