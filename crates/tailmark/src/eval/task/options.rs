//! The options of a multiple-choice question, in the layouts that public data sets have.

use serde_json::{Map, Value};
use tailmark_analysis::eval::{MAX_CHOICES, letter, lettered, short_hash};
use tailmark_util::{ParseError, ensure};
use tailmark_workload::corpus::{RawRow, parse_literal};

use super::question::{text, texts};

/// Columns that hold all of a row's options.
pub(super) const LISTS: [&str; 6] = ["choices", "options", "endings", "answer_choices", "mc1_targets", "target_scores"];
/// What the names of columns with one option each begin with. A letter or a number follows.
const PREFIXES: [&str; 7] = ["option", "choice", "op", "sol", "ending", "mc_answer", "ans"];
/// The same for wrong options, where the answer's column holds the right one.
const WRONG_PREFIXES: [&str; 3] = ["incorrect_answer", "wrong_answer", "distractor"];
const WRONG_LISTS: [&str; 3] = ["incorrect_answers", "wrong_answers", "distractors"];

#[derive(Default)]
pub(super) struct Options {
    pub choices: Vec<String>,
    /// The places of the right ones, where the layout settles them.
    pub right: Vec<usize>,
}

/// The names of a column for each option.
type Series = (&'static str, Numbering);

#[derive(Clone, Copy)]
enum Numbering {
    Letters,
    From(usize),
}

fn name((prefix, numbering): Series, at: usize) -> String {
    match numbering {
        Numbering::Letters => format!("{prefix}{}", letter(at)),
        Numbering::From(first) => format!("{prefix}{}", first + at),
    }
}

fn all_series(prefixes: &'static [&'static str]) -> impl Iterator<Item = Series> {
    let numberings = [Numbering::Letters, Numbering::From(0), Numbering::From(1)];
    prefixes.iter().flat_map(move |prefix| numberings.map(|numbering| (*prefix, numbering)))
}

fn option_series() -> impl Iterator<Item = Series> {
    // `answer1` and `answer2` would more likely be two right answers.
    [("", Numbering::Letters), ("answer", Numbering::Letters)].into_iter().chain(all_series(&PREFIXES))
}

/// Every name that a column of options may have.
pub(super) fn columns() -> Vec<String> {
    let series = option_series().chain(all_series(&WRONG_PREFIXES));
    let numbered = series.flat_map(|series| (0..MAX_CHOICES).map(move |at| name(series, at)));
    LISTS.iter().chain(&WRONG_LISTS).map(|name| name.to_string()).chain(numbered).collect()
}

/// The cells of the first series that the row has.
fn in_columns(row: &RawRow, mut all: impl Iterator<Item = Series>) -> Result<Vec<String>, ParseError> {
    let cell = |series, at| row.get([&*name(series, at)]);
    let Some(series) = all.find(|series| cell(*series, 0).is_some()) else { return Ok(Vec::new()) };
    let cells: Vec<_> = (0..MAX_CHOICES).map_while(|at| cell(series, at)).map(text).collect::<Result<_, _>>()?;
    if cells.len() < MAX_CHOICES - 1 && cell(series, cells.len() + 1).is_some() {
        return Err(format!("lacks option {}, but has a later one; fill it in", letter(cells.len())).into());
    }
    Ok(cells)
}

/// A table's cell has JSON, or a list of strings as Python or NumPy prints it.
fn parsed(cell: &Value) -> Result<Value, ParseError> {
    let Value::String(cell) = cell else { return Ok(cell.clone()) };
    let advice = "its choices must be a JSON list, as in [\"red\", \"green\"], or columns named A, B, C and so on";
    parse_literal(cell).ok_or_else(|| advice.into())
}

impl Options {
    pub fn of(row: &RawRow, question: &Value, answer: Option<&Value>) -> Result<Self, ParseError> {
        let wrong = match row.get(WRONG_LISTS).map(parsed) {
            Some(Ok(list)) => texts(&list)?,
            _ => in_columns(row, all_series(&WRONG_PREFIXES))?,
        };
        let options = match (row.get(LISTS).or(question.get("choices")), answer) {
            (Some(cell), _) => Self::listed(&parsed(cell)?, question, answer)?,
            (None, Some(right)) if !wrong.is_empty() => Self::shuffled(
                [(text(right)?, true)].into_iter().chain(wrong.into_iter().map(|it| (it, false))),
                question,
            ),
            (None, _) => Self { choices: in_columns(row, option_series())?, right: Vec::new() },
        };
        ensure!(options.choices.len() <= MAX_CHOICES, "has over {MAX_CHOICES} choices");
        Ok(Self { choices: without_letters(options.choices), ..options })
    }

    fn listed(list: &Value, question: &Value, answer: Option<&Value>) -> Result<Self, ParseError> {
        let field = |entries: &[Value], name| entries.iter().map(|entry| entry[name].clone()).collect::<Value>();
        match list {
            Value::Array(entries) if entries.first().is_some_and(Value::is_object) => {
                let labels = entries[0].get("label").map(|_| field(entries, "label"));
                Self::labelled(&field(entries, "text"), labels.as_ref(), answer)
            }
            Value::Object(lists) if list["text"].is_array() => {
                Self::labelled(&list["text"], lists.get("label"), answer)
            }
            Value::Object(_) if list["choices"].is_array() && list["labels"].is_array() => {
                let scores = list["labels"].as_array().into_iter().flatten().cloned();
                Self::scored(&texts(&list["choices"])?.into_iter().zip(scores).collect(), question)
            }
            Value::Object(scores) if answer.is_none() && scores.values().all(Value::is_number) => {
                Self::scored(scores, question)
            }
            Value::Object(by_label) => {
                let filled = || by_label.iter().filter(|(_, choice)| !choice.is_null());
                let labels = filled().map(|(label, _)| label.as_str()).collect();
                Self::labelled(&filled().map(|(_, choice)| choice.clone()).collect(), Some(&labels), answer)
            }
            _ => Self::labelled(list, None, answer),
        }
    }

    /// The answer is one of the file's own labels, which may differ from row to row, or an option's text.
    fn labelled(choices: &Value, labels: Option<&Value>, answer: Option<&Value>) -> Result<Self, ParseError> {
        let (choices, labels) = (texts(choices)?, labels.map(texts).transpose()?.unwrap_or_default());
        let place = |answer: &String| {
            let among = |all: &[String]| all.iter().position(|it| it.eq_ignore_ascii_case(answer));
            among(&labels).or(among(&choices)).filter(|at| *at < choices.len() && !labels.is_empty())
        };
        let right = answer.map(texts).transpose()?.and_then(|all| all.iter().map(place).collect());
        Ok(Self { choices, right: right.unwrap_or_default() })
    }

    /// Each option's text with its score, which is 1 for a right one.
    fn scored(scores: &Map<String, Value>, question: &Value) -> Result<Self, ParseError> {
        let all = scores.iter().map(|(choice, score)| (choice.clone(), score.as_f64() == Some(1.0)));
        Some(Self::shuffled(all, question))
            .filter(|it| !it.right.is_empty())
            .ok_or("has no option with a score of 1".into())
    }

    /// These layouts put the right option first, and a model that always says A must not score by that.
    fn shuffled(all: impl Iterator<Item = (String, bool)>, question: &Value) -> Self {
        let mut all: Vec<_> = all.map(|(choice, is_right)| (choice.trim().to_string(), is_right)).collect();
        all.sort_by_cached_key(|(choice, _)| short_hash(&format!("{question}{choice}")));
        let right = (0..all.len()).filter(|at| all[*at].1).collect();
        Self { choices: all.into_iter().map(|(choice, _)| choice).collect(), right }
    }
}

/// Options that each begin with their own letter would get it twice.
fn without_letters(choices: Vec<String>) -> Vec<String> {
    let bare = |(at, choice): (usize, &String)| Some(lettered(choice).filter(|(own, _)| *own == at)?.1.to_string());
    choices.iter().enumerate().map(bare).collect::<Option<_>>().unwrap_or(choices)
}
