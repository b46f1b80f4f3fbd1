//! The option that a reply chooses.

use unicode_normalization::UnicodeNormalization;

use super::{Found, boxes, folded, mentions, statements};
use crate::pattern;
use crate::result::eval::ExtractionRule;

/// One for each letter.
pub const MAX_CHOICES: usize = 26;
/// Where the options are part of the question's text.
const DEFAULT_CHOICES: usize = 10;

/// The letter of the option at `place`, from 0.
pub fn letter(place: usize) -> char {
    char::from(b'A' + place as u8)
}

/// A text that begins with its option's letter, as `(B) green` and `B. green` do: that option's place, and the rest.
pub fn lettered(text: &str) -> Option<(usize, &str)> {
    let found = pattern!(r"(?s)^(?:\(([A-Za-z])\)|([A-Za-z])(?:\)|[.:]\s))\s*(\S.*)$").captures(text)?;
    let own = found.get(1).or(found.get(2))?.as_str().as_bytes()[0];
    Some(((own.to_ascii_uppercase() - b'A').into(), found.get(3)?.as_str()))
}

/// The options whose texts the reply has, less those that are only part of a longer one there.
fn mentioned(reply: &str, choices: &[String]) -> Vec<usize> {
    let all: Vec<_> = (0..choices.len()).filter(|at| mentions(reply, &choices[*at])).collect();
    let stands_alone = |at: &usize| {
        let longer = all.iter().map(|other| &choices[*other]).filter(|other| other.len() > choices[*at].len());
        mentions(&longer.fold(folded(reply), |text, other| text.replace(&folded(other), "|")), &choices[*at])
    };
    all.iter().copied().filter(stands_alone).collect()
}

/// The letter of the last choice that is marked as the answer, else the one that the reply opens or ends with, else the
/// only one that it names.
pub(super) fn final_choice(reply: &str, choices: &[String], is_cut_off: bool) -> Option<Found<char>> {
    // Chinese and Japanese text has letters and brackets of full width.
    let reply = &reply.nfkc().collect::<String>();
    let count = if choices.is_empty() { DEFAULT_CHOICES } else { choices.len() };
    let known = |text: &str| text.chars().next().map(|c| c.to_ascii_uppercase()).filter(|c| *c < letter(count));
    let by_text = |text: &str| choices.iter().position(|choice| folded(choice) == folded(text)).map(letter);
    // "A" and "I" are words too.
    let by_letter = |text: &str| {
        let opens = pattern!(
            r#"^(?:[\s*_`$(\[{"'【:]|\\[(\[]|\\(?:text|math)\w*\{|(?i:option|choice|letter)\s|选项)*(?:([A-Za-z])(?:[)\]}*_`$:"<\\】。]|['.,](?:\s|$)|[ \t]*(?:\r?\n|$)| [-–—(])|([B-HJ-Z])\s|([AI]) (?:is|because)\b)"#
        );
        let is_hedged = pattern!(
            r"^\W*[A-Z](?:\W+(?:or|and)\W+|\s*[,/&]\s*)[A-Z](?:\W*$|\W*\n|[.,)*]| or\b| and\b| are\b)|^\W*[A-Z]\W+(?:or|and)\W+[A-Z]\b"
        );
        let found = opens.captures(text).filter(|_| !is_hedged.is_match(text))?;
        known(found.iter().skip(1).flatten().next()?.as_str())
    };
    // An option's text may look like a letter, as "E. coli" does.
    let opening = |text: &str| {
        let line = text.lines().find(|line| !line.trim().is_empty())?;
        let own_text = by_text(line);
        let before_its_text = || {
            let (own, rest) = line.trim().split_once(' ').filter(|(own, _)| own.len() == 1)?;
            by_text(rest).filter(|it| Some(*it) == known(own))
        };
        own_text.filter(|_| folded(line).len() > 1).or_else(|| by_letter(text)).or(own_text).or_else(before_its_text)
    };
    let boxed = boxes(reply).filter_map(|(at, inside)| Some((at, ExtractionRule::Boxed, opening(inside)?)));
    let said = statements(reply).filter_map(|it| Some((it.at, ExtractionRule::Stated, opening(it.said)?)));
    if let Some((_, rule, value)) = boxed.chain(said).max_by_key(|(at, ..)| *at) {
        return Some(Found { rule, value });
    }
    let only = |mut letters: Vec<char>| {
        letters.dedup();
        (letters.len() == 1 && !is_cut_off).then(|| letters[0])
    };
    let lists_options = reply.lines().filter(|line| pattern!(r"^\W*[A-Z][.):]").is_match(line)).nth(1).is_some();
    let mentioned = mentioned(reply, choices);
    // The C of "vitamin C" names no option.
    let is_in_a_text = |own: &regex::Match| {
        let before = reply[..own.start()].trim_end().rsplit(' ').next().unwrap_or("");
        let pair = format!("{before} {}", own.as_str());
        !before.is_empty() && mentioned.iter().any(|at| mentions(&choices[*at], &pair))
    };
    let named = pattern!(r"\(([A-Z])\)|\b([B-HJ-Z])\b|\b(A)(?:[.,)*/]|$| or\b| and\b| is\b)|(?i:option|choice) (A)\b");
    let named = named.captures_iter(reply).filter_map(|it| {
        let own = it.iter().skip(1).flatten().next().filter(|own| !is_in_a_text(own))?;
        let rejection = pattern!(r"^[)*]* is (?:wrong|incorrect|not (?:right|correct|the answer))\b");
        Some((known(own.as_str())?, rejection.is_match(&reply[own.end()..])))
    });
    let (rejected, upheld): (Vec<_>, Vec<_>) = named.partition(|(_, is_rejected)| *is_rejected);
    let [rejected, upheld] = [rejected, upheld].map(|all| all.into_iter().map(|(it, _)| it).collect::<Vec<_>>());
    // Alone, "B is wrong" may answer "which of these is wrong?".
    let (named, ruled_out) = if upheld.is_empty() { (rejected, Vec::new()) } else { (upheld, rejected) };
    let last_line = reply.lines().next_back().filter(|line| !is_cut_off && pattern!(r"^\W*[A-Z]\W*$").is_match(line));
    let value = opening(reply)
        .filter(|it| !lists_options && !ruled_out.contains(it))
        .or_else(|| by_letter(last_line.filter(|_| reply.lines().rev().nth(1).is_none_or(|it| it.trim().len() != 1))?))
        .or_else(|| only(if named.is_empty() { mentioned.iter().copied().map(letter).collect() } else { named }))?;
    Some(Found { rule: ExtractionRule::WholeReply, value })
}
