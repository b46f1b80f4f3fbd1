//! Questions and their answers, from a file.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;
use tailmark_analysis::eval::{Grader, letter, lettered, short_hash, value_of};
use tailmark_analysis::pattern;
use tailmark_analysis::result::eval::{EvalItem, Scoring, TaskKind};
use tailmark_core::{Warning, WarningCode};
use tailmark_util::file::FileError;
use tailmark_util::text::{counted, printable};
use tailmark_util::{ParseError, ensure};
use tailmark_workload::corpus::{RawRow, RawTable, convert_image_parts, strip_unknown_keys};

use super::options::{self, Options};
use super::question::{self, CONTEXT, SYSTEM, text, texts};
use super::{Item, Question};

const QUESTION: [&str; 12] = [
    "question",
    "prompt",
    "messages",
    "instruction",
    "input",
    "problem",
    "query",
    "text",
    "question_stem",
    "goal",
    "ctx",
    "sentence",
];
const ANSWER: [&str; 20] = [
    "answer",
    "answers",
    "expected",
    "expected_answer",
    "expected_output",
    "correct_answer",
    "target",
    "ideal",
    "reference",
    "label",
    "output",
    "pattern",
    "regex",
    "answer_key",
    "answer_idx",
    "answer_index",
    "correct_answer_num",
    "correct",
    "cop",
    "gold",
];
const GROUP: [&str; 3] = ["group", "category", "subject"];
const OTHER_COLUMNS: [&str; 2] = ["id", "scoring"];

/// The user's names for columns, in place of the default ones.
#[derive(Clone, Copy, Default)]
pub struct Columns<'a> {
    /// The column of the questions.
    pub question: Option<&'a str>,
    /// The column of the right answers.
    pub answer: Option<&'a str>,
}

pub(super) struct Dataset {
    pub name: String,
    pub sha256: Option<String>,
    pub scoring: Scoring,
    pub items: Vec<Item>,
    pub warnings: Vec<Warning>,
}

/// Whether a download has the form of GSM8K's files, and is no error page.
pub fn is_gsm8k(bytes: &[u8]) -> bool {
    let is_row = |line: &[u8]| {
        let row = serde_json::from_slice::<Value>(line).unwrap_or_default();
        row["question"].is_string() && row["answer"].as_str().is_some_and(|answer| answer.contains("####"))
    };
    bytes.trim_ascii().split(|byte| *byte == b'\n').all(is_row)
}

impl Dataset {
    pub fn read(path: &Path, kind: TaskKind, scoring: Option<Scoring>, columns: Columns) -> Result<Self, FileError> {
        let names = [(columns.question, &QUESTION[..]), (columns.answer, &ANSWER[..])];
        let [question, answer] = names.map(|(own, defaults)| own.map_or(defaults.to_vec(), |own| vec![own]));
        let option_columns = options::columns();
        let option_columns: Vec<_> = option_columns.iter().map(String::as_str).collect();
        let wanted = [&question[..], &answer, &option_columns, &GROUP, &CONTEXT, &SYSTEM, &OTHER_COLUMNS].concat();
        let file = RawTable::read(path, &wanted)?;
        let [question, answer] = [question, answer].map(|names| aliases(&names, &file.rows));
        let at = |line: u64| move |why: ParseError| FileError::new(path, ParseError::at(line, why));
        let read = |(row, number): (&RawRow, u64)| item(row, number, [&question, &answer]).map_err(at(row.line));
        let mut items = file.rows.iter().zip(1..).map(read).collect::<Result<Vec<_>, _>>()?;

        let scoring =
            scoring.or((kind == TaskKind::Gsm8k).then_some(Scoring::Numeric)).unwrap_or_else(|| infer_scoring(&items));
        // A JSON number beside options that are text is a place, even where an option reads the same.
        let is_place = |row: &RawRow| {
            row.get(options::LISTS).is_none_or(|choices| !choices[0].is_number())
                && row.get(answer.iter().copied()).is_some_and(Value::is_number)
        };
        let with_choices = items.iter().map(|item| &item.record).filter(|it| !it.choices.is_empty());
        let naming = Naming::of(with_choices, file.rows.iter().all(is_place));
        let folder = path.canonicalize().ok().and_then(|file| Some(file.parent()?.to_owned()));
        let (mut kept, mut seen) = (Vec::new(), HashMap::new());
        for (mut item, row) in items.drain(..).zip(&file.rows) {
            if let Question::Messages(messages) = &mut item.question {
                convert_image_parts(messages, folder.as_deref()).map_err(|why| at(row.line)(ParseError::new(why)))?;
            }
            normalize_answers(&mut item, scoring, naming, file.delimiter).map_err(at(row.line))?;
            match seen.insert(item.record.key.clone(), (row.line, item.record.expected.clone())) {
                None => kept.push(item),
                Some((_, expected)) if expected == item.record.expected => {}
                Some((line, _)) => {
                    let why = format!("repeats the question of line {line} with a different answer; keep one");
                    return Err(at(row.line)(why.into()));
                }
            }
        }
        let repeated = (file.rows.len() - kept.len()) as u64;
        let rows = counted(repeated, "row");
        let message = format!("{}: {rows} left out, because the question is repeated", file.name);
        let no_question = |line| format!("{}: line {line} holds units or totals, and is left out", file.name);
        let messages = file.left_out.iter().map(no_question).chain((repeated > 0).then_some(message));
        let mut warnings: Vec<_> = messages.map(|message| Warning::new(WarningCode::SkippedLines, message)).collect();
        // An instruction's input is part of its question.
        let has_instructions =
            question.contains(&"instruction") && file.rows.iter().any(|row| row.get(["instruction"]).is_some());
        let holds_passages = |name: &&str| {
            file.rows.iter().filter_map(|row| row.get([*name])).all(|cell| question::passages_of(cell).is_some())
        };
        let contexts: Vec<_> = CONTEXT.into_iter().filter(holds_passages).collect();
        let mut used = [&contexts[..], &OTHER_COLUMNS, has_instructions.then_some("input").as_slice()].concat();
        // A list of options leaves no part for columns of them.
        if file.rows.iter().any(|row| row.get(options::LISTS).is_none()) {
            used.extend(option_columns.iter().filter(|name| !options::LISTS.contains(name)));
        }
        let mut unused = file.unused(&used, &[&question, &answer, &options::LISTS, &GROUP, &SYSTEM]);
        for item in &mut kept {
            if let Question::Messages(messages) = &mut item.question {
                unused.extend(messages.iter_mut().flat_map(strip_unknown_keys).map(|name| printable(&name, 40)));
            }
        }
        if !unused.is_empty() {
            let names = printable(&Vec::from_iter(unused).join(", "), 2000);
            let message = format!("{}: columns and keys that are not used: {names}", file.name);
            warnings.push(Warning::new(WarningCode::CorpusRead, message));
        }
        Ok(Self { name: file.name, sha256: Some(file.sha256), scoring, items: kept, warnings })
    }
}

/// Rows may use different `names`, but one that stands beside an earlier one holds something else, and fills no gap.
fn aliases<'a>(names: &[&'a str], rows: &[RawRow]) -> Vec<&'a str> {
    let stands_beside =
        |at: usize, row: &RawRow| row.get([names[at]]).is_some() && row.get(names[..at].iter().copied()).is_some();
    (0..names.len()).filter(|at| !rows.iter().any(|row| stands_beside(*at, row))).map(|at| names[at]).collect()
}

fn item(row: &RawRow, number: u64, [question, answer]: [&[&str]; 2]) -> Result<Item, ParseError> {
    let required = |names: &[&str], what: &str| {
        let advice = format!("fill it in, or name its column with --{what}-column");
        row.get(names.iter().copied()).ok_or_else(|| format!("has no {what} among [{}]; {advice}", row.names()))
    };
    let optional = |names: &[&str]| row.get(names.iter().copied()).map(text).transpose();
    let question = required(question, "question")?;
    let Options { choices, right } = Options::of(row, question, row.get(answer.iter().copied()))?;
    let expected = match &right[..] {
        [] => texts(required(answer, "answer")?)?,
        places => places.iter().map(|place| letter(*place).into()).collect(),
    };
    // ARC's own files keep the options inside the question.
    let question = question.get("stem").unwrap_or(question);
    ensure!(!expected.is_empty() && !expected.iter().any(String::is_empty), "has an empty answer");
    let (question, identity) = question::whole(row, question, &choices)?;
    let scoring = optional(&["scoring"])?.map(|it| it.parse().map_err(|why| format!("scoring: {why}"))).transpose()?;
    let record = EvalItem {
        id: optional(&["id"])?.map_or(number.to_string(), |id| printable(&id, 80)),
        key: short_hash(&identity),
        group: optional(&GROUP)?.map(|group| printable(&group, 80)),
        expected,
        choices,
        scoring,
        answers: Vec::new(),
    };
    Ok(Item { question, worked: record.expected.first().cloned(), record })
}

/// A worked answer ends in `####` and its result.
fn result_in(answer: &str) -> &str {
    answer.rsplit("####").next().unwrap_or(answer).trim()
}

/// Its answer is a letter, and its question's own text has options with that letter among them.
fn lists_its_options(item: &Item) -> bool {
    let question = match &item.question {
        Question::Text { question, .. } => question.as_str(),
        Question::Messages(messages) => messages.last().and_then(|last| last["content"].as_str()).unwrap_or(""),
        Question::Retrieval { .. } | Question::WithTools { .. } => "",
    };
    let listed = |own: &str| {
        pattern!(r"(?:^|[\s(])([A-Z])[.):]").captures_iter(question).any(|it| it[1].eq_ignore_ascii_case(own))
    };
    listed("A") && listed("B") && item.record.expected.iter().all(|answer| listed(bare_letter(answer)))
}

fn bare_letter(answer: &str) -> &str {
    let answer = pattern!(r"^(?i:option|choice|answer)[ _:]*").find(answer).map_or(answer, |it| &answer[it.end()..]);
    answer.trim_matches(['(', ')', '.'])
}

/// Most rows decide, so that a stray cell is refused, and does not change how all the others are scored.
fn infer_scoring(items: &[Item]) -> Scoring {
    let open = || items.iter().map(|item| &item.record).filter(|record| record.scoring.is_none());
    let is_number = |answer: &String| value_of(&result_in(answer).replace(',', "")).is_some();
    let majority = |fits: &dyn Fn(&EvalItem) -> bool| 2 * open().filter(|record| fits(record)).count() > open().count();
    match () {
        () if majority(&|record| !record.choices.is_empty()) => Scoring::Choice,
        () if 2 * items.iter().filter(|item| lists_its_options(item)).count() > items.len() => Scoring::Choice,
        () if majority(&|record| record.expected.iter().all(is_number)) => Scoring::Numeric,
        () => Scoring::Exact,
    }
}

/// How a file's answers name their options. One row alone may not show it.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Letter,
    Text,
    CountedFrom(usize),
}

impl Naming {
    fn of<'a>(items: impl Iterator<Item = &'a EvalItem> + Clone, are_places: bool) -> Option<Self> {
        let fits = |naming: &Self| {
            items.clone().all(|item| item.expected.iter().all(|answer| naming.place(answer, &item.choices).is_some()))
        };
        let counts: Vec<_> = [0, 1].map(Self::CountedFrom).into_iter().filter(fits).collect();
        let by_name = [Self::Letter, Self::Text].into_iter().find(fits).filter(|_| !are_places || counts.is_empty());
        by_name.or(counts.first().copied().filter(|_| counts.len() == 1))
    }

    fn place(self, answer: &str, choices: &[String]) -> Option<usize> {
        (0..choices.len()).find(|at| match self {
            Self::Letter => {
                bare_letter(answer).eq_ignore_ascii_case(&letter(*at).to_string())
                    || lettered(answer) == Some((*at, &choices[*at]))
            }
            Self::Text => answer.to_lowercase() == choices[*at].to_lowercase(),
            Self::CountedFrom(first) => answer.parse() == Ok((at + first) as f64),
        })
    }
}

/// Puts the answers in the form that their scoring takes.
fn normalize_answers(
    item: &mut Item,
    default: Scoring,
    naming: Option<Naming>,
    delimiter: Option<u8>,
) -> Result<(), ParseError> {
    let EvalItem { expected, choices, scoring, .. } = &mut item.record;
    let scoring = scoring.unwrap_or(default);
    for answer in expected.iter_mut() {
        match scoring {
            Scoring::Numeric => *answer = with_point(result_in(answer), delimiter)?,
            Scoring::Choice if !choices.is_empty() => {
                let place = naming.and_then(|naming| naming.place(answer, choices)).ok_or(
                    "the file's answers must all be their options' letters, or all their texts, or numbers that show \
                     whether they count from 0 or from 1",
                )?;
                *answer = letter(place).into();
                item.worked = Some(answer.clone());
            }
            Scoring::Choice => *answer = bare_letter(answer).into(),
            Scoring::Regex => item.worked = None,
            _ => {}
        }
    }
    Grader::new(scoring, expected, choices).map_err(|why| format!("{why}; correct it, or give another --scoring"))?;
    Ok(())
}

/// Spreadsheets that write decimal commas separate cells by semicolons.
fn with_point(number: &str, delimiter: Option<u8>) -> Result<String, ParseError> {
    let may_be_grouped = pattern!(r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$").is_match(number);
    match delimiter {
        Some(other) if may_be_grouped && (other == b';' || (other != b',' && number.contains(','))) => Err(format!(
            "{number} may have decimals or thousands; write it without a thousands separator, or with a fourth \
                 decimal"
        )
        .into()),
        Some(_) if !may_be_grouped && pattern!(r"^-?[0-9]+,[0-9]+$").is_match(number) => Ok(number.replace(',', ".")),
        _ => Ok(number.into()),
    }
}
