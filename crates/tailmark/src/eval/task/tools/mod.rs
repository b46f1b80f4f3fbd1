//! Items whose right answers are tool calls: the built-in set, or the calls that a log recorded.
//!
//! A language model wrote the built-in set for this project. An item's values stand in its question word for word, so
//! that arguments can be compared exactly. A changed item makes a new version.

mod apis;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Map, Value, json};
use tailmark_analysis::eval::{ExpectedCall, parse_arguments, short_hash};
use tailmark_analysis::result::eval::{EvalItem, Scoring};
use tailmark_core::{Warning, WarningCode};
use tailmark_util::file::FileError;
use tailmark_util::json::{items, plain_text};
use tailmark_util::text::{counted, printable};
use tailmark_workload::corpus::{CorpusRow, Input, RawCorpus, ReadOptions, calls_of};

pub(super) use self::apis::for_api;
use super::file::Dataset;
use super::{Item, Question};

const VERSION: &str = "tools@1";
const FUNCTIONS: &str = include_str!("functions.jsonl");
const ITEMS: &str = include_str!("items.jsonl");
/// A recorded request's other fields set its sampling, which is the eval's to choose.
const FIELDS: [&str; 3] = ["tools", "tool_choice", "parallel_tool_calls"];
/// Each item holds its whole history.
const MAX_RECORDED_BYTES: usize = 256 << 20;

fn lines(text: &str) -> impl Iterator<Item = Value> {
    text.lines().map(|line| line.parse().expect("the built-in set is tested"))
}

pub(super) fn built_in(scoring: Scoring) -> Dataset {
    let functions: HashMap<_, _> = lines(FUNCTIONS).map(|function| (plain_text(&function["name"]), function)).collect();
    let tool = |name: &Value| json!({ "type": "function", "function": functions[&plain_text(name)] });
    let of_line = |(line, number): (Value, u32)| {
        let fields = Map::from_iter([("tools".into(), items(&line["tools"]).iter().map(tool).collect())]);
        // A file may end with a line break or without.
        let lists = ["calls", "or_calls"].into_iter().filter_map(|key| line.get(key));
        let lists = lists.map(|calls| items(calls).iter().filter_map(call_in).collect()).collect();
        item(number.to_string(), plain_text(&line["group"]), items(&line["messages"]).into(), fields, lists).0
    };
    let items = lines(ITEMS).zip(1..).map(of_line).collect();
    Dataset { name: VERSION.into(), sha256: None, scoring, items, warnings: Vec::new() }
}

/// An item for each request that offered tools and has its reply recorded, up to `max_items`.
pub(super) fn recorded(path: &Path, scoring: Scoring, max_items: usize) -> Result<(Dataset, usize), FileError> {
    let options = ReadOptions { place: path.to_string_lossy().into(), ..ReadOptions::default() };
    let corpus = RawCorpus::load(&options.without_sessions())?;
    let (mut items, mut seen, mut bytes, mut unread, mut malformed) = (Vec::new(), HashSet::new(), 0, 0, 0);
    for (row, number) in corpus.contents().zip(1u64..) {
        let row = row.map_err(|error| FileError::new(path, error))?;
        for turn in (0..row.turns.len()).filter(|turn| offers_tools(&row, *turn) && !row.turns[*turn].reply.is_empty())
        {
            let Some(calls) = row.turns[turn].reply.iter().flat_map(calls_of).map(call_in).collect::<Option<Vec<_>>>()
            else {
                malformed += 1;
                continue;
            };
            if items.len() == max_items {
                unread += 1;
                continue;
            }
            let messages = match row.prompt(turn) {
                Input::Messages(messages) => messages,
                Input::Text(text) => vec![json!({ "role": "user", "content": text })],
                Input::Tokens(_) => continue,
            };
            let mut fields = row.fields_of(turn).clone();
            fields.retain(|name, _| FIELDS.contains(&name.as_str()));
            let group = match &calls[..] {
                [] => "no call".into(),
                [only] => printable(&only.name, 80),
                _ => "parallel".into(),
            };
            let id = if row.turns.len() == 1 { number.to_string() } else { format!("{number}.{}", turn + 1) };
            let (item, size) = item(id, group, messages, fields, vec![calls]);
            if seen.insert(item.record.key.clone()) {
                bytes += size;
                items.push(item);
            }
            if bytes > MAX_RECORDED_BYTES {
                return Err(FileError::new(
                    path,
                    format!("its prompts exceed the limit of 256 MiB; give --items {}", items.len() - 1),
                ));
            }
        }
    }
    if items.is_empty() {
        return Err(FileError::new(
            path,
            "has no request with `tools` and a recorded reply; a row may be a request with its response, or messages that end with the assistant's",
        ));
    }
    let origin = corpus.origin();
    let message =
        format!("{}: left out {} whose recorded call is malformed", origin.name, counted(malformed, "request"));
    let left_out = (malformed > 0).then(|| Warning::new(WarningCode::SkippedLines, message));
    let (warnings, available) = (origin.warnings.iter().cloned().chain(left_out).collect(), items.len() + unread);
    Ok((
        Dataset { name: printable(&origin.name, 200), sha256: Some(origin.sha256.clone()), scoring, items, warnings },
        available,
    ))
}

fn offers_tools(row: &CorpusRow, turn: usize) -> bool {
    row.fields_of(turn).get("tools").is_some_and(|tools| !items(tools).is_empty())
}

/// With the bytes of its question. Any of the `lists` of calls is right.
fn item(
    id: String,
    group: String,
    messages: Vec<Value>,
    fields: Map<String, Value>,
    mut lists: Vec<Vec<ExpectedCall>>,
) -> (Item, usize) {
    for call in lists.iter_mut().flatten() {
        let functions = items(&fields["tools"]).iter().map(|tool| tool.get("function").unwrap_or(tool));
        let schemas = functions
            .filter(|it| it["name"] == call.name)
            .map(|it| it.get("input_schema").unwrap_or(&it["parameters"]));
        let parameters = schemas.filter_map(|schema| schema["properties"].as_object()).flatten();
        call.defaults = parameters.filter_map(|(name, it)| Some((name.clone(), it.get("default")?.clone()))).collect();
    }
    let identity = json!([messages, fields]).to_string();
    let expected = lists.iter().map(|calls| json!(calls).to_string()).collect();
    let record = EvalItem { id, key: short_hash(&identity), group: Some(group), expected, ..EvalItem::default() };
    (Item { question: Question::WithTools { messages, fields }, worked: None, record }, identity.len())
}

/// `None` if it is malformed.
fn call_in(call: &Value) -> Option<ExpectedCall> {
    let arguments = parse_arguments(&call.get("arguments").or(call.get("input")).map(plain_text).unwrap_or_default())?;
    Some(ExpectedCall { name: call["name"].as_str()?.into(), arguments, defaults: Map::new() })
}
