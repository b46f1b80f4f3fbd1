//! The settings that say what an eval asks, and where that comes from.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark_analysis::result::eval::{Scoring, TaskKind};
use tailmark_core::{Warning, WarningCode};
use tailmark_util::ParseError;
use tailmark_util::text::printable;
use tailmark_workload::Hub;

use super::file::{Columns, is_gsm8k};
use super::{Task, TaskSource};
use crate::error::{Error, refuse_if};
use crate::eval::MAX_REQUESTS;
use crate::spec::parse::{between, count};

/// The folder of `test.jsonl` and `train.jsonl`, at a fixed commit of OpenAI's repository (MIT licence).
const GSM8K_SOURCE: &str = "https://raw.githubusercontent.com/openai/grade-school-math/\
                                3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data";
const DEFAULT_ITEMS: usize = 200;
const DEFAULT_SHOTS: u32 = 5;
const DEFAULT_PROMPT_TOKENS: u32 = 4000;
const MIRROR: &str = "TAILMARK_GSM8K_URL";
const TEST: &str = "test.jsonl";
const TRAIN: &str = "train.jsonl";

crate::spec! {
    /// What an eval asks.
    pub struct TaskSpec in "Task" {
        /// gsm8k, retrieval (a fact in a long text; needs no download), tools (tool calls; built in, or recorded ones with --data), or custom [default: custom with --data, else gsm8k]
        task: Option<TaskKind> = key(Own, Harmless).value("NAME");
        /// Questions and answers as JSON Lines or CSV; for gsm8k, its test.jsonl or its folder, in place of the download; for tools, requests with their replies in any format of a corpus
        data: Option<PathBuf> = key(Own, Harmless).value("FILE");
        /// Use the first N items, or `all` [default: 200; all of a custom file, and of the built-in tools]
        items: Option<usize> as items = key(Own, Harmless).value("N").conflicts(&["rescore"]);
        /// Worked examples before each question [default: 5 for gsm8k, else 0]
        shots: Option<u32> as between::<0, 256> = key(Own, Harmless).value("N").conflicts(&["rescore"]);
        /// Where examples are drawn from [default: for gsm8k, train.jsonl beside the data; else the data's other rows]
        examples: Option<PathBuf> = key(Own, Harmless).value("FILE").conflicts(&["rescore"]);
        /// Ask each item this many times; each seed picks other examples, and seeds the server's sampling
        seeds: NonZeroU32 as count::<100> = key(Own, Harmless).value("N").default("1").conflicts(&["rescore"]);
        /// The first seed
        seed: u32 = key(Own, Harmless).value("N").default("0").conflicts(&["rescore"]);
        /// exact, choice, numeric, contains or regex, for rows that name none; for tools, tool_call or tool_name (any arguments) [default: choice, numeric or exact, by the answers; tool_call]
        scoring: Option<Scoring> = key(Own, Harmless).value("KIND");
        /// The column or key of the questions [default: question, prompt, messages, input and the like]
        question_column: Option<String> = key(Own, Harmless).value("NAME").requires(&["data"]);
        /// The column or key of the right answers [default: answer, expected, target, label and the like]
        answer_column: Option<String> = key(Own, Harmless).value("NAME").requires(&["data"]);
        /// The approximate tokens in each retrieval prompt [default: 4000]
        prompt_tokens: Option<u32> as between::<64, 2_000_000> = key(Own, Harmless).value("N").conflicts(&["rescore"])
            .lists_numbers();
        /// The most tokens in each reply; a reasoning model needs thousands
        output_tokens: NonZeroU32 as count::<1_000_000> = key(Own, Harmless).value("N").default("512")
            .conflicts(&["rescore"]).lists_numbers();
    }
}

fn items(text: &str) -> Result<usize, ParseError> {
    let counted =
        count::<100_000>(text).map(|count| count.get() as usize).map_err(|why| format!("{why}, or all").into());
    if text.trim().eq_ignore_ascii_case("all") { Ok(usize::MAX) } else { counted }
}

fn download(file: &str) -> Result<PathBuf, Error> {
    let mirror = std::env::var(MIRROR).ok().filter(|url| !url.is_empty());
    let url = format!("{}/{file}", mirror.as_deref().unwrap_or(GSM8K_SOURCE).trim_end_matches('/'));
    Hub::from_env().public_file(&url, &Path::new("gsm8k").join(file), is_gsm8k).map_err(|why| {
        let source = if mirror.is_some() { MIRROR } else { &url };
        Error::usage(format!(
            "GSM8K's {file} can't be downloaded from {source}: {why}; give a copy with --data, or use --task \
             retrieval"
        ))
    })
}

impl TaskSpec {
    pub(crate) fn kind(&self) -> TaskKind {
        self.task.unwrap_or(if self.data.is_some() { TaskKind::Custom } else { TaskKind::Gsm8k })
    }

    /// How long the prompts are, if the task is retrieval.
    pub(crate) fn retrieval_tokens(&self) -> Option<u32> {
        (self.kind() == TaskKind::Retrieval).then(|| self.prompt_tokens.unwrap_or(DEFAULT_PROMPT_TOKENS))
    }

    pub(crate) fn open(&self, concurrency: u32) -> Result<Task, Error> {
        let kind = self.kind();
        let asks_all = kind == TaskKind::Custom || (kind == TaskKind::Tools && self.data.is_none());
        let max_items = self.items.unwrap_or(if asks_all { usize::MAX } else { DEFAULT_ITEMS });
        let shots = self.shots.unwrap_or(if kind == TaskKind::Gsm8k { DEFAULT_SHOTS } else { 0 });
        let has_file_flags = self.data.is_some() || self.examples.is_some() || self.scoring.is_some() || shots > 0;
        let mut task = if let Some(prompt_tokens) = self.retrieval_tokens() {
            let flags = "--data, --examples, --shots, --scoring or --items all";
            refuse_if!(has_file_flags || max_items == usize::MAX, "retrieval is generated, so it takes no {flags}");
            Task::open(&TaskSource::Retrieval { prompt_tokens }, max_items, 0)?
        } else {
            refuse_if!(self.prompt_tokens.is_some(), "--prompt-tokens is for --task retrieval");
            refuse_if!(self.examples.is_some() && shots == 0, "--examples needs --shots");
            self.read(kind, self.scoring, max_items, shots)?
        };
        if task.items().len() * self.seeds.get() as usize > MAX_REQUESTS {
            return Err(Error::usage("an eval makes up to 100,000 requests; give fewer --items or --seeds"));
        }
        task.setup.seeds = (0..self.seeds.get()).map(|number| u64::from(self.seed) + u64::from(number)).collect();
        (task.setup.output_tokens, task.setup.concurrency) = (self.output_tokens.get(), concurrency);
        Ok(task)
    }

    pub(crate) fn read(
        &self,
        kind: TaskKind,
        scoring: Option<Scoring>,
        max_items: usize,
        shots: u32,
    ) -> Result<Task, Error> {
        if kind == TaskKind::Tools {
            let (scoring, has_columns) = (
                scoring.unwrap_or(Scoring::ToolCall),
                self.question_column.as_ref().or(self.answer_column.as_ref()).is_some(),
            );
            refuse_if!(shots > 0 || has_columns, "--task tools takes no --shots, --question-column or --answer-column");
            refuse_if!(!scoring.is_of_tools(), "tool calls take --scoring tool_call or tool_name");
            return Ok(Task::open(&TaskSource::Tools { data: self.data.as_deref(), scoring }, max_items, 0)?);
        }
        let (data, beside) = match (&self.data, kind) {
            (None, TaskKind::Gsm8k) => {
                (download(TEST)?, (shots > 0 && self.examples.is_none()).then(|| download(TRAIN)).transpose()?)
            }
            (Some(place), TaskKind::Gsm8k) => {
                let data = if place.is_dir() { place.join(TEST) } else { place.clone() };
                let train = Some(data.with_file_name(TRAIN)).filter(|train| train.is_file());
                (data, train)
            }
            (Some(data), _) => (data.clone(), None),
            (None, _) => {
                return Err(Error::usage("--task custom needs your questions and answers; give --data FILE"));
            }
        };
        let columns = Columns { question: self.question_column.as_deref(), answer: self.answer_column.as_deref() };
        let examples = self.examples.as_deref().or(beside.as_deref());
        let mut task =
            Task::open(&TaskSource::File { kind, data: &data, examples, scoring, columns }, max_items, shots)?;
        if kind == TaskKind::Gsm8k && shots > 0 && examples.is_none() {
            let name = printable(&task.setup.data, 80);
            let message = format!(
                "there is no {TRAIN} next to {name}, so examples come from its other rows; --examples names a \
                     file"
            );
            task.warnings.push(Warning::new(WarningCode::CorpusRead, message));
        }
        Ok(task)
    }
}
