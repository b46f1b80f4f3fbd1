//! Whether one reply is right.

pub(crate) mod choice;
pub mod lm_eval;
pub(crate) mod number;
pub(crate) mod terms;
pub(crate) mod tools;

use regex::{Regex, RegexBuilder};
use tailmark_core::eval::EvalResponse;
use tailmark_util::ParseError;
use tailmark_util::text::printable;
use unicode_normalization::UnicodeNormalization;

use self::tools::ExpectedCall;
use crate::pattern;
use crate::result::eval::{Answer, CallCheck, ExtractionRule, Grade, Scoring};

/// How much of a reply is stored as its answer.
const FOUND_CHARS: usize = 60;
const FOUND_CALL_CHARS: usize = 200;
/// How far after a marker its answer is looked for.
const LOOKAHEAD_BYTES: usize = 400;
/// Each restated question costs a pass over all the text before it.
const MAX_RESTATEMENTS: usize = 32;

struct Found<T> {
    rule: ExtractionRule,
    value: T,
}

/// Grades the replies to one item.
pub enum Grader {
    Exact(Vec<String>),
    Choice {
        letters: Vec<char>,
        choices: Vec<String>,
    },
    Numeric(Vec<f64>),
    Contains(Vec<String>),
    Regex(Vec<Regex>),
    /// Any of the lists is right, if a reply gets as far as `needed`.
    Tools {
        lists: Vec<Vec<ExpectedCall>>,
        needed: CallCheck,
    },
}

impl Grader {
    /// Any of `expected` is right.
    pub fn new(scoring: Scoring, expected: &[String], choices: &[String]) -> Result<Self, ParseError> {
        fn each<T>(all: &[String], what: &str, read: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, ParseError> {
            let refusal = |text| ParseError::new(format!("the answer '{}' is not {what}", printable(text, 40)));
            all.iter().map(|text| read(text).ok_or_else(|| refusal(text))).collect()
        }
        let of_letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_alphabetic);
        let of_pattern = |text: &str| RegexBuilder::new(text).size_limit(1 << 20).build().ok();
        Ok(match scoring {
            Scoring::Exact => Self::Exact(expected.iter().map(|text| folded(text)).collect()),
            Scoring::Contains => Self::Contains(expected.into()),
            Scoring::Numeric => Self::Numeric(each(expected, "a number", number::value_of)?),
            Scoring::Regex => {
                let what = "a regular expression, or is too large; look-around and back-references are not supported";
                Self::Regex(each(expected, what, of_pattern)?)
            }
            Scoring::ToolCall | Scoring::ToolName => Self::Tools {
                lists: each(expected, "a list of tool calls; see --task tools", |it| serde_json::from_str(it).ok())?,
                needed: if scoring == Scoring::ToolCall { CallCheck::Right } else { CallCheck::WrongArguments },
            },
            Scoring::Choice => Self::Choice {
                letters: each(expected, "an option's letter", |it| Some(of_letter(it)?.to_ascii_uppercase()))?,
                choices: choices.iter().take(choice::MAX_CHOICES).cloned().collect(),
            },
        })
    }

    /// Only the answer is read, and never the reasoning.
    pub fn grade(&self, seed: u64, reply: &EvalResponse) -> Answer {
        let (text, is_cut_off) = self.own_answer(reply);
        let whole = |is_right: bool, is_final: bool| {
            let value = (printable(text, FOUND_CHARS), is_right);
            (!text.is_empty() && (is_final || !is_cut_off)).then_some(Found { rule: ExtractionRule::WholeReply, value })
        };
        let searched = |is_there| whole(is_there, is_there);
        let mut call = None;
        let found = match self {
            Self::Tools { lists, needed } => {
                call =
                    lists.iter().map(|expected| tools::check(expected, reply)).max().filter(|_| reply.error.is_none());
                let is_right = call >= Some(*needed);
                let value = (tools::summary(reply, FOUND_CALL_CHARS), is_right);
                let has_answer = is_right || (call > Some(CallCheck::Malformed) && !reply.cut_off);
                has_answer.then_some(Found { rule: ExtractionRule::WholeReply, value })
            }
            Self::Exact(all) => whole(all.contains(&folded(text)), false),
            Self::Contains(all) => searched(all.iter().any(|expected| mentions(text, expected))),
            Self::Regex(all) => searched(all.iter().any(|pattern| pattern.is_match(text))),
            Self::Numeric(all) => number::final_number(text, is_cut_off).map(|Found { rule, value }| Found {
                rule,
                value: (printable(&value.to_string(), FOUND_CHARS), is_among(value, all)),
            }),
            Self::Choice { letters, choices } => choice::final_choice(text, choices, is_cut_off)
                .map(|Found { rule, value }| Found { rule, value: (value.into(), letters.contains(&value)) }),
        };
        let grade = match &found {
            _ if reply.error.is_some() => Grade::Failed,
            Some(Found { value: (_, true), .. }) => Grade::Correct,
            Some(_) => Grade::Wrong,
            None if is_cut_off || (call.is_some() && reply.cut_off) => Grade::CutOff,
            None => Grade::Unparsable,
        };
        let (rule, found) = found.map(|found| (found.rule, found.value.0)).unzip();
        Answer {
            seed,
            grade,
            found,
            rule: rule.filter(|_| call.is_none()),
            reached_limit: reply.cut_off,
            strict: None,
            flexible: None,
            call,
        }
    }

    /// Whether a reply that counts as wrong marked no answer, and has the right number among its last ones.
    pub(crate) fn may_have_misread(&self, answer: &Answer, reply: &EvalResponse) -> bool {
        let Self::Numeric(all) = self else { return false };
        (answer.grade, answer.rule) == (Grade::Wrong, Some(ExtractionRule::LastSentence))
            && number::last_numbers(self.own_answer(reply).0).into_iter().any(|value| is_among(value, all))
    }

    /// Without the further questions that a model may go on to ask itself, and whether that much was cut off.
    pub(crate) fn own_answer<'a>(&self, reply: &'a EvalResponse) -> (&'a str, bool) {
        let text = reply.apart().1.trim_start();
        let questions = pattern!(r"\n\s*(?:Question|Q):").find_iter(text).take(MAX_RESTATEMENTS);
        let mut cuts = questions.map(|next| text.split_at(next.start()));
        match cuts.find(|(before, rest)| self.is_new_question(before, rest, reply)) {
            Some((before, _)) => (before.trim_end(), false),
            None if reply.cut_off => (text, true),
            None => (text.trim_end(), false),
        }
    }

    /// Whether `rest` opens with a question that follows the answer, and not with the one that is being worked on.
    fn is_new_question(&self, before: &str, rest: &str, reply: &EvalResponse) -> bool {
        let rule = match self {
            Self::Numeric(_) => number::final_number(before, false).map(|found| found.rule),
            Self::Choice { choices, .. } => choice::final_choice(before, choices, false).map(|found| found.rule),
            _ => return !before.trim_end().ends_with(':'),
        };
        match rule {
            None => false,
            Some(ExtractionRule::LastSentence | ExtractionRule::WholeReply) => {
                let question = rest.split_once(':').and_then(|(_, it)| near(it.trim_start()).split(['?', '\n']).next());
                let is_restated = question
                    .and_then(|question| terms::restates(question, &reply.question_terms, before.contains('=')));
                let repeats_the_frame = match is_restated {
                    Some(_) => pattern!(r"^\s*.*\n\s*(?:Answer|A):").is_match(rest),
                    None => pattern!(r"^\n\s*\n.*\n(?:Answer|A):").is_match(rest),
                };
                let is_bare = !before.trim().contains(' ');
                let seems_new = reply.cut_off || repeats_the_frame || !rest.trim().contains('\n');
                is_bare || (seems_new && is_restated != Some(true))
            }
            Some(_) => true,
        }
    }
}

fn is_among(value: f64, expected: &[f64]) -> bool {
    expected.iter().any(|expected| (value - expected).abs() <= 1e-14 * expected.abs())
}

/// In one Unicode form and lower case, with single spaces, and without quotes, emphasis or a full stop around it.
fn folded(text: &str) -> String {
    let text = &text.nfkc().collect::<String>();
    let is_wrapping = |c: char| c.is_whitespace() || "\"'“”‘’*`".contains(c);
    let bare = text.trim_start_matches(is_wrapping).trim_end_matches(|c| is_wrapping(c) || c == '.');
    (if bare.is_empty() { text } else { bare }).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// In any case, and not as part of a longer word or number.
fn mentions(text: &str, wanted: &str) -> bool {
    let (text, wanted) = (folded(text), folded(wanted));
    let joins = |own: Option<char>, mut beyond: std::iter::Peekable<&mut dyn Iterator<Item = char>>| {
        let is_digit = |c: Option<char>| c.is_some_and(|c| c.is_ascii_digit());
        match beyond.next_if(|c| is_digit(own) && ".,".contains(*c)) {
            Some(_) => is_digit(beyond.next()),
            // Scripts without case may set no space between words.
            None => [own, beyond.next()].iter().all(|c| is_digit(*c) || c.is_some_and(char::is_lowercase)),
        }
    };
    text.match_indices(&wanted).any(|(at, _)| {
        let before: &mut dyn Iterator<Item = char> = &mut text[..at].chars().rev();
        let after: &mut dyn Iterator<Item = char> = &mut text[at + wanted.len()..].chars();
        !joins(wanted.chars().next(), before.peekable()) && !joins(wanted.chars().next_back(), after.peekable())
    })
}

fn near(text: &str) -> &str {
    &text[..text.floor_char_boundary(LOOKAHEAD_BYTES)]
}

/// What each `\boxed{…}` holds, and where.
fn boxes(text: &str) -> impl Iterator<Item = (usize, &str)> {
    pattern!(r"\\(?:boxed|fbox)\s*\{").find_iter(text).filter_map(|opening| {
        let (rest, mut depth) = (near(&text[opening.end()..]), 1);
        let closes = |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        };
        Some((opening.start(), &rest[..rest.find(closes)?]))
    })
}

struct Statement<'a> {
    at: usize,
    said: &'a str,
    /// A bare "Answer:", or "to find the final answer:", may head the working as well as the result.
    may_be_working: bool,
}

/// What follows each "the answer is" and its kin.
fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let marker = pattern!(
        r#"(?mx)
        (?i: (?<firm>
            \b final \x20 answer [*\x20\t\r]* (?: is\b | [:=] | [-–—]\s | $ )
          | \b (?: answer | correct \x20 (?:option|choice) ) (?: \x20 to \x20 [\w\x20]{1,30}? )?
            \x20 (?: is | (?:would|should|must) \x20 be ) \b
          | (?: answer | "choice ) " \s* : | <answer> | <\|begin_of_box\|> | 答案 (?: 是 | 为 | [:：] )
        ) [*\s]* [:=]? | \b answer \** \s* [:=] )
        | ^A:"#
    );
    marker.captures_iter(text).map(|found| {
        let all = found.get_match();
        let is_sought = pattern!(r"(?i)(?-u:\b)(?:find|get|reach|calculate|compute|determine|at) the $");
        let may_be_working = found.name("firm").is_none() || is_sought.is_match(&text[..all.start()]);
        let said = near(&text[all.end()..]).trim_start_matches(['*', ' ', '\n']);
        Statement { at: all.start(), said, may_be_working }
    })
}
