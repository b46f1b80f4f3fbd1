//! Where two replies part, and how near a tie that was.

use tailmark_core::eval::{EvalResponse, Token};

use crate::result::eval::{Divergence, DriftFactor, LogprobGap, ResponsePart};

const SHOWN_CHARS: usize = 32;
/// Room for the tags around reasoning, which are tokens and no part of either text.
const TAG_CHARS: usize = 20;

/// `None` for replies that say the same.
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
    let least = own.top.iter().filter(|(text, _)| *text != own.text).map(|(_, logprob)| *logprob).reduce(f64::min);
    Some(LogprobGap { nats: own.logprob - listed.or(least)?, at_least: listed.is_none() })
}
