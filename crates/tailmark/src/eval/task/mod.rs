//! What an eval asks.

mod file;
mod options;
mod question;
mod retrieval;
mod spec;
mod tools;

use std::path::Path;

use serde_json::{Map, Value, json};
use tailmark_analysis::result::eval::{Eval, EvalCommon, EvalItem, EvalSetup, Scoring, TaskKind};
use tailmark_core::eval::EvalRequest;
use tailmark_core::random::{Rng, mix};
use tailmark_core::{Api, PromptBody, Warning};
use tailmark_util::file::FileError;

pub use self::file::Columns;
use self::file::Dataset;
pub use self::spec::TaskSpec;

/// Where a task's items come from.
pub enum TaskSource<'a> {
    /// Without a file of `examples`, they are drawn from the other items.
    File {
        /// GSM8K, or the user's own.
        kind: TaskKind,
        /// Questions and answers.
        data: &'a Path,
        /// Worked examples.
        examples: Option<&'a Path>,
        /// For rows that name none. By default it is inferred from the answers.
        scoring: Option<Scoring>,
        /// In place of the default names.
        columns: Columns<'a>,
    },
    /// Generated texts, each with one fact to find.
    Retrieval {
        /// About how long each is.
        prompt_tokens: u32,
    },
    /// Requests whose right answers are tool calls.
    Tools {
        /// Recorded requests and replies, in any format of a corpus. `None` for the built-in set.
        data: Option<&'a Path>,
        /// Of tool calls.
        scoring: Scoring,
    },
}

#[derive(Clone)]
enum Question {
    Text {
        system: Option<String>,
        question: String,
    },
    Messages(Vec<Value>),
    WithTools {
        messages: Vec<Value>,
        fields: Map<String, Value>,
    },
    /// Written when it is asked, since it may be very long.
    Retrieval {
        index: u64,
        tokens: u32,
    },
}

#[derive(Clone)]
struct Item {
    question: Question,
    /// The answer as an example shows it. `None` for an item that can't be one.
    worked: Option<String>,
    record: EvalItem,
}

/// The items of an eval, and the examples that go before them.
pub struct Task {
    /// How a result records it.
    pub setup: EvalSetup,
    /// From reading its file.
    pub warnings: Vec<Warning>,
    items: Vec<Item>,
    /// Each one's key, and its text.
    examples: Vec<(String, String)>,
}

impl Task {
    /// The first `max_items` items. The setup's seeds, limit on output and concurrency are left for the caller to fill.
    pub fn open(source: &TaskSource, max_items: usize, shots: u32) -> Result<Self, FileError> {
        let mut available = None;
        let (task, dataset, examples) = match *source {
            TaskSource::Tools { data, scoring } => {
                let (dataset, count) = match data {
                    Some(data) => tools::recorded(data, scoring, max_items)?,
                    None => (tools::built_in(scoring), 0),
                };
                available = Some(count.max(dataset.items.len()));
                (TaskKind::Tools, dataset, None)
            }
            TaskSource::Retrieval { prompt_tokens } => {
                (TaskKind::Retrieval, retrieval::dataset(max_items, prompt_tokens), None)
            }
            TaskSource::File { kind, data, examples, scoring, columns } => {
                let read = |path| Dataset::read(path, kind, scoring, columns);
                (kind, read(data)?, examples.filter(|_| shots > 0).map(read).transpose()?)
            }
        };
        let pool = examples.as_ref().unwrap_or(&dataset);
        let as_example = |item: &Item| match (&item.question, &item.worked) {
            (Question::Text { question, .. }, Some(worked)) if shots > 0 => {
                Some((item.record.key.clone(), format!("{} {worked}\n\n", framed(question))))
            }
            _ => None,
        };
        let texts: Vec<_> = pool.items.iter().filter_map(as_example).collect();
        if let (TaskSource::File { data, examples, .. }, 1..) = (source, shots) {
            let is_chat = |item: &Item| matches!(item.question, Question::Messages(_));
            if dataset.items.iter().any(is_chat) {
                return Err(FileError::new(data, "has whole conversations, which take no examples; give --shots 0"));
            }
            // An item is never its own example.
            let has_own = |item: &Item| texts.iter().any(|(key, _)| *key == item.record.key);
            if texts.len() <= shots as usize
                && texts.len() < shots as usize + usize::from(dataset.items.iter().any(has_own))
            {
                let problem =
                    format!("has too few rows to draw {shots} examples from; give --examples FILE, or fewer --shots");
                return Err(FileError::new(examples.unwrap_or(data), problem));
            }
        }
        let setup = EvalSetup {
            task,
            data: dataset.name.clone(),
            sha256: dataset.sha256.clone(),
            items_available: available.or(dataset.sha256.as_ref().map(|_| dataset.items.len())),
            scoring: dataset.scoring,
            items_name_scoring: dataset.items.iter().any(|item| item.record.scoring.is_some()),
            shots,
            examples_sha256: pool.sha256.clone().filter(|_| shots > 0),
            seeds: Vec::new(),
            output_tokens: 0,
            concurrency: 1,
        };
        let Dataset { mut items, warnings, .. } = dataset;
        items.truncate(max_items);
        Ok(Self { setup, warnings, items, examples: texts })
    }

    /// Without their questions.
    pub fn items(&self) -> impl ExactSizeIterator<Item = &EvalItem> {
        self.items.iter().map(|item| &item.record)
    }

    /// With no answers yet.
    pub fn begin(&self, common: EvalCommon) -> Eval {
        let (accuracy, harness, counts, rules, seeds, groups) = <_>::default();
        let (setup, items) = (self.setup.clone(), self.items().cloned().collect());
        Eval {
            common,
            setup,
            accuracy,
            harness,
            counts,
            tools: None,
            rules,
            mean_prompt_tokens: None,
            seeds,
            groups,
            items,
        }
    }

    /// Where a model that continues the prompt's pattern should end. A chat model ends its own turn, and may restate
    /// the question in its working.
    pub fn stops(&self, api: Api) -> &'static [&'static str] {
        match (self.setup.task, api.is_chat()) {
            (TaskKind::Gsm8k, false) => &["Question:", "</s>", "<|im_end|>"],
            (TaskKind::Gsm8k, true) => &["</s>", "<|im_end|>"],
            (_, false) => &["\nQuestion:"],
            _ => &[],
        }
    }

    fn is_framed(&self, api: Api) -> bool {
        self.setup.task == TaskKind::Gsm8k || self.setup.shots > 0 || !api.is_chat()
    }

    /// Seed by seed. With `sends_seed`, each request seeds the server's sampling.
    pub fn questions(&self, api: Api, sends_seed: bool) -> impl Iterator<Item = EvalRequest> {
        let of_seed = move |seed| self.items.iter().map(move |item| self.question(item, seed, api, sends_seed));
        self.setup.seeds.iter().copied().flat_map(of_seed)
    }

    fn question(&self, item: &Item, seed: u64, api: Api, sends_seed: bool) -> EvalRequest {
        // Items share neither examples nor a stream of sampling, so their noise is independent.
        let own_seed = item.record.key.bytes().map(u64::from).fold(seed, mix);
        let text = |question: &str| match self.is_framed(api) {
            true => self.examples_for(item, own_seed) + &framed(question),
            false => question.into(),
        };
        let mut fields = Map::new();
        let wording = match &item.question {
            Question::WithTools { messages, fields: own } => {
                let (messages, own) = tools::for_api(api, messages, own);
                fields = own;
                PromptBody::Messages(messages)
            }
            Question::Text { system: None, question } => PromptBody::Text(text(question)),
            Question::Text { system: Some(system), question } => PromptBody::Messages(vec![
                json!({ "role": "system", "content": system }),
                json!({ "role": "user", "content": text(question) }),
            ]),
            Question::Messages(messages) => PromptBody::Messages(messages.clone()),
            Question::Retrieval { index, tokens } => {
                PromptBody::Text(text(&retrieval::Needle::new(*index).prompt(*tokens)))
            }
        };
        fields.extend(sends_seed.then(|| ("seed".into(), (own_seed >> 33).into())));
        let (key, output_tokens) = (item.record.key.clone(), self.setup.output_tokens);
        EvalRequest { key, pass: seed, prompt: crate::eval::prompt(wording, fields), output_tokens }
    }

    fn examples_for(&self, item: &Item, seed: u64) -> String {
        let (mut rng, mut chosen) = (Rng::new(seed), Vec::new());
        while chosen.len() < self.setup.shots as usize && !self.examples.is_empty() {
            let place = rng.below(self.examples.len() as u64) as usize;
            if self.examples[place].0 != item.record.key && !chosen.contains(&place) {
                chosen.push(place);
            }
        }
        chosen.into_iter().map(|place| self.examples[place].1.as_str()).collect()
    }
}

/// As lm-evaluation-harness frames one.
fn framed(question: &str) -> String {
    format!("Question: {question}\nAnswer:")
}
