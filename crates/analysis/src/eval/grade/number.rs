//! The number that a reply gives as its final answer.

use super::{Found, boxes, statements};
use crate::pattern;
use crate::result::eval::ExtractionRule;

const NUMBER: &str = r"(?xi)
    (?<minus>-)? [$€£¥]? (?<late_minus>-)?
    (?<digits> [0-9]{1,3} (?:,[0-9]{3})+ (?-u:\b) (?:\.[0-9]+)? | [0-9]+ (?:\.[0-9]+)? | \.[0-9]+ )
    (?: e (?<exponent>[-+]?[0-9]{1,3}) (?-u:\b) | / (?<below>[0-9]+) | \x20 (?<part>[0-9]+) / (?<whole>[0-9]+) )?
    (?: \x20 (?<scale>thousand|million|billion) (?-u:\b) )?";
const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
                     sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
/// After one of these, a number more likely repeats the question: "she earns $18 in 7 days".
const BEFORE_GIVEN_NUMBER: &str =
    "in after for over per within every each on across from during by all the these those her his their than not";
/// After "to" and one of these comes a result, and after any other verb what the result is for.
const RESULT_VERBS: &str = "get be give find obtain equal total yield have pay spend about approximately around only";

#[derive(Clone, Copy)]
struct Number {
    value: f64,
    start: usize,
    end: usize,
}

fn numbers(text: &str) -> impl Iterator<Item = Number> {
    pattern!(NUMBER).captures_iter(text).filter_map(|found| {
        let (all, digits) = (found.get_match(), found.name("digits")?);
        let part = |name| found.name(name).and_then(|it| it.as_str().parse::<f64>().ok());
        let follows_word = text[..all.start()].ends_with(|c: char| c.is_ascii_alphanumeric() || c == ')');
        let is_negative = (found.name("minus").is_some() && !follows_word) || found.name("late_minus").is_some();
        // A full stop without a space after it is no decimal point.
        let is_full_stop = digits.start() == all.start() && (follows_word || text[..all.start()].ends_with('.'));
        let digits = if is_full_stop { digits.as_str().trim_start_matches('.') } else { digits.as_str() };
        let scale = match found.name("scale").map(|it| it.as_str().to_lowercase()).as_deref() {
            Some("thousand") => 1e3,
            Some("million") => 1e6,
            Some(_) => 1e9,
            None => 10f64.powf(part("exponent").unwrap_or(0.0)),
        };
        let size = digits.replace(',', "").parse::<f64>().ok()? / part("below").unwrap_or(1.0)
            + part("part").zip(part("whole")).map_or(0.0, |(part, whole)| part / whole);
        let value = if is_negative { -size * scale } else { size * scale } + 0.0;
        value.is_finite().then_some(Number { value, start: all.start(), end: all.end() })
    })
}

/// The value of a text that is one number and nothing else.
pub fn value_of(text: &str) -> Option<f64> {
    let text = plain(text);
    let text = text.trim().trim_start_matches('+').trim_end_matches(['%', '.', ' ']);
    numbers(text).next().filter(|number| (number.start, number.end) == (0, text.len())).map(|number| number.value)
}

/// Without a calculator's notes, and with TeX's numbers as people write them.
fn plain(text: &str) -> String {
    let text = pattern!(r"<<[^<>\n]*>>").replace_all(text, "");
    let text = pattern!(r"([0-9])(?:\{,\}|,\\!|\\,|[\x{a0}\x{2009}\x{202f}])([0-9]{3})").replace_all(&text, "$1,$2");
    let text = pattern!(r"([0-9])\\[dt]?frac").replace_all(&text, r"$1 \frac");
    let text = pattern!(r"\\[dt]?frac\{(-?[0-9]+)\}\{([0-9]+)\}").replace_all(&text, "$1/$2");
    let text = pattern!(r"([0-9]) ?(?:\\times|\\cdot|[×x*]) ?10\^\{?(-?[0-9]+)\}?").replace_all(&text, "${1}e$2");
    let text = pattern!(r"\^\{?[0-9]\}?|\\[()\[\]]|\\(?:text|textbf|mathbf|mathrm)\b").replace_all(&text, "");
    let narrow = |c: char| match c {
        '−' | '–' => '-',
        '０'..='９' => char::from(b'0' + (c as u32 - '０' as u32) as u8),
        _ => c,
    };
    text.replace("\\$", "$").chars().map(narrow).collect()
}

fn in_words(text: &str) -> Option<f64> {
    let text = text.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    let place = |list: &str, word| list.split(' ').position(|it| it == word);
    let words: Vec<_> = text.split([' ', '-']).take(4).collect();
    let unit = |at: usize| words.get(at).and_then(|word| place(SMALL, *word));
    let (value, used) = match (place(TENS, words[0]), unit(1)) {
        (Some(tens), Some(unit @ 1..10)) => (20 + 10 * tens + unit, 2),
        (Some(tens), _) => (20 + 10 * tens, 1),
        (None, _) => (unit(0)?, 1),
    };
    let is_larger = words.iter().any(|word| ["hundred", "thousand", "million"].contains(word));
    (words.len() <= used + 1 && !is_larger).then_some(value as f64)
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"\n|[.!?]\s").split(text).filter(|sentence| !sentence.trim().is_empty())
}

/// What one sentence comes to. `None` too where it offers a choice of numbers.
fn result_of(sentence: &str) -> Option<f64> {
    let has_number = |text: &str| numbers(text).next().is_some();
    let outside = pattern!(r"\([^()]*\)").replace_all(sentence, "");
    let sentence = if has_number(&outside) { &outside } else { sentence };
    let bold = pattern!(r"\*\*([^*]+)\*\*").find_iter(sentence).map(|it| it.as_str());
    let sentence = bold.filter(|text| has_number(text) && !text.ends_with(":**")).last().unwrap_or(sentence);
    let after_equals = sentence.rsplit_once(['=', '≈']).map(|(_, after)| after).filter(|after| has_number(after));
    let sentence = after_equals.unwrap_or(sentence);
    let all: Vec<_> = numbers(sentence).collect();
    let is_given = |number: &&Number| {
        let before = sentence[..number.start].trim_end();
        let word = before.rsplit(' ').next().unwrap_or("");
        pattern!(r"(?-u:\b)(?:out of|(?:by|after|from) [a-z]+ing)$").is_match(before)
            || BEFORE_GIVEN_NUMBER.split(' ').any(|it| it.eq_ignore_ascii_case(word))
    };
    let is_hedged = |pair: &[Number]| {
        sentence[pair[0].end..pair[1].start].trim_matches([' ', ',']) == "or" && pair[0].value != pair[1].value
    };
    // "$64 to buy 16 glasses" has its result first, and "add 3 to get 16" last.
    let is_purpose = |number: &&Number| {
        let verb = pattern!(r"(?-u:\b)to ([a-z]+)$").captures(sentence[..number.start].trim_end());
        verb.is_some_and(|verb| !RESULT_VERBS.split(' ').any(|it| it == &verb[1]))
    };
    let free = || all.iter().filter(|number| !is_given(number));
    let chosen = free().rfind(|number| !is_purpose(number)).or(free().next_back()).or(all.last());
    chosen.filter(|_| !all.windows(2).any(is_hedged)).map(|number| number.value)
}

/// The number that `said` begins with, unless that only opens the working.
fn stated(said: &str, may_be_working: bool) -> Option<f64> {
    let is_list = pattern!(r"^1[.)][ *]+\p{L}").is_match(said)
        && (may_be_working || pattern!(r"\n[\s*]*2[.)][ *]").is_match(said));
    let sentence = sentences(said).next().filter(|_| !is_list)?;
    let Some(first) = numbers(sentence).next() else { return in_words(sentence) };
    let (before, after) = (&sentence[..first.start], &sentence[first.end..]);
    let is_direct = pattern!(r"(?i)^[\W_]*(?:about|approximately|exactly|therefore|indeed)?[\W_]*$").is_match(before);
    let goes_on = pattern!(r"^\s*(?:[-+*/×÷x=\\]|,? or\b)\s*[^\s*]").is_match(after) && numbers(after).next().is_some();
    let is_described = pattern!(
        r"(?i)\bnot\b|^\s*(?:found|obtained|calculated|computed|given by|an? (?:whole|positive|integer|multiple)|between|(?:less|more|greater) than)\b"
    );
    match (is_direct, goes_on) {
        (true, false) if !may_be_working || after.split_whitespace().nth(2).is_none() => Some(first.value),
        _ if may_be_working || is_described.is_match(before) => None,
        _ => result_of(sentence),
    }
}

fn last_with_number(text: &str) -> Option<&str> {
    sentences(text).filter(|sentence| numbers(sentence).next().is_some()).last()
}

/// All that an answer without a mark could have meant.
pub(super) fn last_numbers(reply: &str) -> Vec<f64> {
    let text = plain(reply);
    let conclusion = last_with_number(&text).and_then(|sentence| sentence.rsplit(['=', '≈']).next());
    conclusion.into_iter().flat_map(numbers).map(|number| number.value).collect()
}

/// The last answer that is marked as one, else what the last sentence with a number comes to. In a reply that was
/// cut off, only a marked answer counts, and only if its line or sentence had ended.
pub(super) fn final_number(reply: &str, is_cut_off: bool) -> Option<Found<f64>> {
    let text = plain(reply);
    let ended = pattern!(r"\n|[.!?]\s|\}").find_iter(&text).last().map_or(0, |end| end.end());
    let text = if is_cut_off { &text[..ended] } else { &text };
    // Markdown's headings have four hashes too.
    let is_heading = |line: &str| pattern!(r"^[\s*]*(?:[0-9]+(?:[.):]|st|nd|rd|th)[\s*]+)?\p{L}").is_match(line);
    let hashes = pattern!(r"#{4,}(.{1,200})").captures_iter(text).filter(|found| !is_heading(&found[1]));
    let hashes =
        hashes.filter_map(|found| Some((found.get_match().start(), ExtractionRule::Hashes, stated(&found[1], false)?)));
    let boxed = boxes(text).filter_map(|(at, inside)| Some((at, ExtractionRule::Boxed, result_of(inside)?)));
    let said =
        statements(text).filter_map(|it| Some((it.at, ExtractionRule::Stated, stated(it.said, it.may_be_working)?)));
    let marked = hashes.chain(boxed).chain(said).max_by_key(|(at, ..)| *at);
    let unmarked = || {
        let value = last_with_number(text).map_or_else(|| in_words(text), result_of)?;
        Some(Found { rule: ExtractionRule::LastSentence, value })
    };
    marked.map(|(_, rule, value)| Found { rule, value }).or_else(|| unmarked().filter(|_| !is_cut_off))
}
