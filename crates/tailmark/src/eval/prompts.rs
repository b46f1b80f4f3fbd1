//! What a drift check asks.

use std::collections::HashSet;

use serde_json::{Map, Value};
use tailmark_analysis::eval::short_hash;
use tailmark_analysis::result::eval::{Drift, DriftItem, DriftPass, DriftSetup, EvalCommon};
use tailmark_core::eval::EvalRequest;
use tailmark_core::random::mix;
use tailmark_core::{Prompt, PromptBody, Warning};
use tailmark_util::ParseError;
use tailmark_util::hash::sha256;
use tailmark_util::text::printable;
use tailmark_workload::corpus::{Input, RawCorpus};

use super::prompt;

/// An id, a tab and a prompt in each line, with `\n` for a line break. The set is frozen: a change is a new version.
const BUILT_IN: &str = include_str!("prompts-v1.tsv");
const VERSION: &str = "built-in v1";
/// A row's own would make its replies differ by design.
const SAMPLING_FIELDS: [&str; 6] = ["temperature", "top_p", "top_k", "min_p", "logprobs", "top_logprobs"];

struct Entry {
    id: String,
    key: String,
    prompt: Prompt,
}

/// The prompts of a drift check.
pub struct PromptSet {
    /// From reading the corpus.
    pub warnings: Vec<Warning>,
    name: String,
    entries: Vec<Entry>,
}

impl PromptSet {
    /// The first `max_items` of the frozen prompts.
    pub fn built_in(max_items: usize) -> Self {
        let entry = |(id, text): (&str, &str)| {
            let text = text.replace("\\n", "\n");
            Entry { id: id.into(), key: short_hash(&text), prompt: prompt(PromptBody::Text(text), Map::new()) }
        };
        let entries = BUILT_IN.lines().filter_map(|line| line.split_once('\t')).map(entry).take(max_items).collect();
        Self { warnings: Vec::new(), name: VERSION.into(), entries }
    }

    /// The first turn of each row, until there are `max_items` different ones.
    pub fn of(corpus: &RawCorpus, max_items: usize) -> Result<Self, ParseError> {
        let (name, mut entries, mut seen) = (printable(&corpus.origin().name, 200), Vec::new(), HashSet::new());
        for (sample, number) in corpus.contents().zip(1u64..) {
            let mut sample = sample.map_err(|error| format!("the corpus's temporary file can't be read: {error}"))?;
            sample.fields.retain(|name, _| !SAMPLING_FIELDS.contains(&name.as_str()));
            let (mut identity, wording) = match sample.turns.swap_remove(0).input {
                Input::Text(text) => (text.clone(), PromptBody::Text(text)),
                Input::Messages(all) => (Value::from(all.clone()).to_string(), PromptBody::Messages(all)),
                Input::Tokens(_) => continue,
            };
            if !sample.fields.is_empty() {
                identity += &Value::from(sample.fields.clone()).to_string();
            }
            let key = short_hash(&identity);
            if seen.insert(key.clone()) {
                entries.push(Entry { id: format!("row {number}"), key, prompt: prompt(wording, sample.fields) });
            }
            if entries.len() == max_items {
                break;
            }
        }
        if entries.is_empty() {
            let problem = "has lengths and no text, so it has no prompts whose replies could be compared";
            return Err(format!("{name} {problem}").into());
        }
        Ok(Self { warnings: corpus.origin().warnings.clone(), name, entries })
    }

    /// The hashes by which replies are matched.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries.iter().map(|entry| entry.key.as_str())
    }

    /// How a result records them.
    pub fn setup(&self, output_tokens: u32, concurrency: u32) -> DriftSetup {
        let sha256 = sha256(self.keys().collect::<String>());
        DriftSetup { prompt_set: self.name.clone(), sha256, output_tokens, concurrency }
    }

    /// With no replies yet.
    pub fn begin(&self, common: EvalCommon, setup: DriftSetup, passes: Vec<DriftPass>) -> Drift {
        let item = |entry: &Entry| DriftItem { id: entry.id.clone(), key: entry.key.clone(), ..DriftItem::default() };
        let items: Vec<_> = self.entries.iter().map(item).collect();
        Drift { common, setup, prompts: items.len(), differing: None, contrasts: Vec::new(), passes, items }
    }

    /// Those of the passes that are `under_load`, or of the others. Under load each pass has an order of its own, so
    /// that a prompt meets other neighbours in the batch.
    pub fn questions(
        &self,
        passes: &[DriftPass],
        under_load: bool,
        output_tokens: u32,
    ) -> impl Iterator<Item = EvalRequest> {
        (0..).zip(passes).filter(move |(_, pass)| pass.under_load == under_load).flat_map(move |(pass, _)| {
            let mut order: Vec<_> = (0..self.entries.len()).collect();
            order.sort_by_key(|at| under_load.then(|| mix(pass, *at as u64)));
            order.into_iter().map(move |at| {
                let Entry { key, prompt, .. } = &self.entries[at];
                EvalRequest { key: key.clone(), pass, prompt: prompt.clone(), output_tokens }
            })
        })
    }
}
