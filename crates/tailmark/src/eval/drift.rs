//! A drift check: whether a server gives the same replies to the same prompts.

use std::collections::HashSet;
use std::num::NonZeroU32;

use serde_json::{Map, Value};
use tailmark_analysis::eval::{Answers, short_hash};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{Drift, DriftItem, DriftPass, DriftSetup, EvalCommon};
use tailmark_core::eval::{EvalRequest, Replies};
use tailmark_core::random::mix;
use tailmark_core::{Api, LengthDistribution, Logprobs, Plan, Prompt, PromptBody, Warning};
use tailmark_store::files::Store;
use tailmark_util::hash::sha256;
use tailmark_util::text::printable;
use tailmark_util::{ParseError, ensure};
use tailmark_workload::corpus::{Input, RawCorpus};

use super::common::{AnswerSpec, EvalDryRun, Flow, reworded};
use super::dispatch::Dispatcher;
use super::{MAX_REQUESTS, prompt};
use crate::error::{Error, refuse_if};
use crate::event::{Event, Events};
use crate::output::Destination;
use crate::preflight::OptionalFields;
use crate::runner::{Finished, Protocol, Validated};
use crate::spec::parse::count;
use crate::spec::{CorpusSpec, Key};

/// The most that every API which has log-probabilities allows.
const TOP_LOGPROBS: u32 = 5;
/// An id, a tab and a prompt in each line, with `\n` for a line break. The set is frozen: a change is a new version.
const BUILT_IN: &str = include_str!("prompts-v1.tsv");
const VERSION: &str = "built-in v1";
/// A row's own would make its replies differ by design.
const SAMPLING_FIELDS: [&str; 6] = ["temperature", "top_p", "top_k", "min_p", "logprobs", "top_logprobs"];

crate::spec! {
    /// A drift check: the same prompts, asked several times.
    pub struct DriftSpec with adjusted {
        /// How often each prompt is sent alone, and again under load
        repeat: NonZeroU32 as count::<100> = key(Own, Harmless).value("N").default("3").heading("Prompts");
        /// Use only the first N prompts
        prompts: NonZeroU32 as count::<10_000> = key(Own, Harmless).value("N").default("50").heading("Prompts");
        /// The most tokens in each reply
        output_tokens: NonZeroU32 as count::<1_000_000> = key(Own, Harmless).value("N").default("128")
            .heading("Prompts").lists_numbers();
        /// Ask for no log-probabilities, which some engines compute on another path
        no_logprobs: bool = key(Own, Harmless).heading("Prompts");
        /// Also send the prompts at this concurrency, and compare those replies with the unloaded ones
        concurrency: NonZeroU32 as count::<512> = key(Own, Harmless).value("N").default("1").heading("Load")
            .lists_numbers();
        common: AnswerSpec;
        /// Your own prompts in place of the built-in ones, in any form that `run` reads; each row's first turn is sent
        corpus: Option<String> = key(Own, Harmless).value("FILE").heading("Corpus").path_unless_url();
        rows: CorpusSpec;
    }
}

fn adjusted(key: Key) -> Key {
    let gate =
        "A gate: by how many points the share of differing replies may exceed the baseline's own, as in drift:10";
    reworded(key, gate)
}

impl DriftSpec {
    /// Checks the settings, and reads the prompts. Sends nothing to the server.
    pub(crate) fn prompts(&self) -> Result<PromptSet, Error> {
        self.common.plan()?;
        let count = self.prompts.get() as usize;
        if count * self.passes().len() > MAX_REQUESTS {
            return Err(Error::usage("a drift check makes up to 100,000 requests; give fewer --prompts or --repeat"));
        }
        if let Some(place) = &self.corpus {
            return Ok(PromptSet::of(&RawCorpus::load(&self.rows.reading(place)?.without_sessions())?, count)?);
        }
        refuse_if!(self.rows.is_used(), "corpus flags need --corpus FILE");
        Ok(PromptSet::built_in(count))
    }

    fn passes(&self) -> Vec<DriftPass> {
        let has_load = self.concurrency.get() > 1 || self.common.background.is_some();
        let kinds = [false].into_iter().chain(has_load.then_some(true));
        kinds.flat_map(|under_load| vec![DriftPass { under_load, boot: 0 }; self.repeat.get() as usize]).collect()
    }

    /// With a result that has not met its server yet.
    fn prepare(&self) -> Result<(Plan, Flow<'_>, PromptSet, Drift), Error> {
        let (plan, flow, prompts) = (self.common.plan()?, Flow::new(&self.common, ResultKind::Drift)?, self.prompts()?);
        let setup = prompts.setup(self.output_tokens.get(), self.concurrency.get());
        let planned = prompts.begin(flow.planned(&plan), setup, self.passes());
        flow.require_match(Answers::Drift(&planned, &Replies::new()))?;
        Ok((plan, flow, prompts, planned))
    }

    fn optional_fields(&self, api: Api) -> Vec<OptionalFields> {
        let fields = match api.generation().and_then(|it| it.logprobs).filter(|_| !self.no_logprobs) {
            None => return Vec::new(),
            Some(Logprobs::Count) => vec![("logprobs", TOP_LOGPROBS.into())],
            Some(Logprobs::FlagAndCount) => vec![("logprobs", true.into()), ("top_logprobs", TOP_LOGPROBS.into())],
        };
        vec![OptionalFields { fields, loss: "near ties can't be recognised" }]
    }
}

impl Protocol for DriftSpec {
    type DryRun = EvalDryRun<Drift>;
    type Result = Drift;

    fn dry_run(&self) -> Result<Self::DryRun, Error> {
        let (_, flow, prompts, result) = self.prepare()?;
        let questions = |under_load| prompts.questions(&result.passes, under_load, self.output_tokens.get());
        let estimate = flow.estimate(questions(false).chain(questions(true)));
        Ok(EvalDryRun { result, power: None, estimate, warnings: prompts.warnings })
    }

    fn execute(&self, destination: Destination, events: &Events, _: Validated) -> Result<Finished<Drift>, Error> {
        let (plan, flow, prompts, planned) = self.prepare()?;
        let output = destination.reserve(self.common.output.as_deref(), ResultKind::Drift)?;
        let (optional, output_tokens) = (self.optional_fields(plan.target.api), self.output_tokens.get());
        let plan = Plan { output_tokens: LengthDistribution::exactly(output_tokens), ..plan };
        let (mut dispatcher, mut common) =
            Dispatcher::connect(&self.common, ResultKind::Drift, plan, optional, events)?;
        common.warnings.extend_from_slice(&prompts.warnings);
        let (mut drift, store) = (Drift { common, ..planned }, output.map(Store::begin).transpose()?);

        let warnings_emitted = events.announce(Event::DriftPlanned(&drift), &drift.common.warnings);
        dispatcher.begin(store.as_ref(), &drift, Replies::new(), drift.items.len() * drift.passes.len())?;
        let [alone, loaded] =
            [false, true].map(|under_load| prompts.questions(&drift.passes, under_load, output_tokens));
        let replies = dispatcher.ask_all(alone, loaded, self.concurrency.get(), &mut drift.common);
        tailmark_analysis::drift::measure(&mut drift, &replies);
        drift.common.comparison = flow.compare(Answers::Drift(&drift, &replies))?;
        let (outcome, may_replace) = flow.judge(&drift.common, store.as_ref());
        Ok(Finished { warnings_emitted, ..Finished::save(drift, outcome, store, may_replace) })
    }
}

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
    fn of(corpus: &RawCorpus, max_items: usize) -> Result<Self, ParseError> {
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
        let problem = "has only lengths, and a drift check needs the prompts' text";
        ensure!(!entries.is_empty(), "{name} {problem}");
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
