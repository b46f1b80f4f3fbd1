//! An eval: how many of a task's items a server gets right. A stored one may be resumed, or scored again.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark_analysis::eval::{Answers, COLLECTION_WARNINGS, EvalCompareOptions, score};
use tailmark_analysis::result::eval::{Eval, EvalCommon, EvalSetup, TaskKind};
use tailmark_analysis::result::{CutPrompts, ResultKind};
use tailmark_core::eval::{EvalRequest, Replies};
use tailmark_core::{Api, LengthDistribution, Plan, PromptBody, Target, Warning, WarningCode};
use tailmark_store::files::{Output, ReplyLog, Store, read_replies, read_result};
use tailmark_util::file::FileError;
use tailmark_util::text::grouped;
use tailmark_workload::corpus::{ApproxTokenCounter, TokenCounter};

use super::common::{AnswerSpec, EvalDryRun, Flow, reworded};
use super::dispatch::Dispatcher;
use super::task::{Task, TaskSpec};
use crate::error::{Error, refuse_if};
use crate::event::{Event, Events};
use crate::output::Destination;
use crate::preflight::OptionalFields;
use crate::runner::{Finished, Protocol, Validated};
use crate::spec::Key;
use crate::spec::parse::count;

const SEED: &str = "seed";

crate::spec! {
    /// An eval: a task's questions, asked and graded.
    pub struct EvalSpec with adjusted {
        task: TaskSpec;
        /// The number of concurrent requests
        concurrency: NonZeroU32 as count::<512> = key(Own, Harmless).value("N").default("8").heading("Load")
            .lists_numbers();
        common: AnswerSpec;
        /// Continue the result at --output, sending only what has no reply yet; --items and --seeds may grow
        resume: bool = key(OneCall, Harmless).requires(&["output"]).heading("Outcome");
        /// Score a result's stored replies again without a server, optionally with another --scoring or --data
        rescore: Option<PathBuf> = key(OneCall, Harmless).value("NAME.json").heading("Outcome")
            .conflicts(&["url", "resume", "dry-run", "background", "task"]);
    }
}

fn adjusted(key: Key) -> Key {
    let key = reworded(key, "A gate: how many points of accuracy may be lost, as in accuracy:-1; also errors:0");
    if key.flag == "url" { key.required_unless(&["sim", "rescore"]) } else { key }
}

impl EvalSpec {
    /// Checks the settings, and reads the task. Sends nothing to the server.
    pub(crate) fn task(&self) -> Result<Task, Error> {
        let api = self.common.plan()?.target.api;
        refuse_if!(
            self.task.kind() == TaskKind::Tools && !api.is_chat(),
            "--api {api} has no tool calls; give chat, responses or messages"
        );
        self.task.open(self.concurrency.get())
    }

    fn prepare(&self) -> Result<(Plan, Flow<'_>, Task), Error> {
        Ok((self.common.plan()?, Flow::new(&self.common, ResultKind::Eval)?, self.task()?))
    }

    fn ask(&self, destination: Destination, events: &Events) -> Result<Finished<Eval>, Error> {
        let (plan, flow, task) = self.prepare()?;
        let power = flow.require_match(Answers::Eval(&task.begin(flow.planned(&plan))))?;
        let output = destination.reserve(self.common.output.as_deref(), ResultKind::Eval)?;
        let (api, setup) = (plan.target.api, &task.setup);
        let plan = Plan { output_tokens: LengthDistribution::exactly(setup.output_tokens), ..plan };
        let (mut dispatcher, mut common) =
            Dispatcher::connect(&self.common, ResultKind::Eval, plan, optional_fields(&task, api), events)?;
        common.warnings.extend_from_slice(&task.warnings);
        let lengths = self.task.retrieval_tokens().zip(common.environment.server.context_tokens);
        if let Some((tokens, context)) = lengths.filter(|(tokens, context)| tokens >= context) {
            let [tokens, context] = [tokens, context].map(|count| grouped(count.into()));
            return Err(Error::usage(format!(
                "prompts of about {tokens} tokens don't fit the server's context of {context}; lower --prompt-tokens"
            )));
        }
        // The server takes a seed, and the user has set none.
        let Target { body, chosen, .. } = &*dispatcher.target;
        let sends_seed = body.contains_key(SEED) && !chosen.iter().any(|name| name == SEED);
        common.target.body.extend(sends_seed.then(|| (SEED.into(), "each item's own".into())));
        let mut eval = task.begin(common);
        let (store, replies) = match output {
            Some(output) if self.resume => resume(output, &mut eval).map(|(store, replies)| (Some(store), replies))?,
            output => (output.map(Store::begin).transpose()?, Replies::new()),
        };

        let warnings_emitted = events.announce(Event::EvalPlanned { eval: &eval, power }, &eval.common.warnings);
        dispatcher.begin(store.as_ref(), &eval, replies, task.items().len() * setup.seeds.len())?;
        let replies = dispatcher.ask_all([], task.questions(api, sends_seed), setup.concurrency, &mut eval.common);
        check_prompts(&mut eval.common, task.questions(api, false), &replies);
        score(&mut eval, &replies)?;
        Ok(Finished { warnings_emitted, ..finish(&flow, eval, store)? })
    }
}

impl Protocol for EvalSpec {
    type DryRun = EvalDryRun<Eval>;
    type Result = Eval;

    fn dry_run(&self) -> Result<Self::DryRun, Error> {
        let (plan, flow, task) = self.prepare()?;
        let (result, estimate) =
            (task.begin(flow.planned(&plan)), flow.estimate(task.questions(plan.target.api, false)));
        Ok(EvalDryRun { power: flow.require_match(Answers::Eval(&result))?, result, estimate, warnings: task.warnings })
    }

    fn execute(&self, destination: Destination, events: &Events, _: Validated) -> Result<Finished<Eval>, Error> {
        let Some(path) = &self.rescore else { return self.ask(destination, events) };
        let flow = Flow::new(&self.common, ResultKind::Eval)?;
        // The stored result is there already, so a new one is written only where it is asked for.
        let output = self.common.output.as_deref().map(|path| destination.reserve(Some(path), ResultKind::Eval));
        let (output, (eval, replies)) = (output.transpose()?.flatten(), rescore(path, &self.task)?);
        flow.require_match(Answers::Eval(&eval))?;
        let store = output.map(Store::begin).transpose()?;
        store.iter().try_for_each(|store| ReplyLog::open(store.path())?.append_all(&replies))?;
        finish(&flow, eval, store)
    }
}

fn optional_fields(task: &Task, api: Api) -> Vec<OptionalFields> {
    let (Some(generation), stops) = (api.generation(), task.stops(api)) else { return Vec::new() };
    let stop =
        |field| OptionalFields { fields: vec![(field, stops.into())], loss: "a reply may continue past its answer" };
    let stop = generation.stop_field.filter(|_| !stops.is_empty()).map(stop);
    let seed = OptionalFields { fields: vec![(SEED, 0.into())], loss: "sampling is not seeded" };
    stop.into_iter().chain(generation.takes_seed.then_some(seed)).collect()
}

/// Compares a scored eval with its baseline, and saves it.
fn finish(flow: &Flow, mut eval: Eval, store: Option<Store>) -> Result<Finished<Eval>, Error> {
    eval.common.comparison = flow.compare(Answers::Eval(&eval))?;
    let (outcome, may_replace) = flow.judge(&eval.common, store.as_ref());
    Ok(Finished::save(eval, outcome, store, may_replace))
}

/// Warns of cut prompts. More of them than requests may fail make the result invalid, once it is scored.
fn check_prompts(common: &mut EvalCommon, questions: impl Iterator<Item = EvalRequest>, replies: &Replies) {
    let mut cut = CutPrompts::default();
    for EvalRequest { key, pass, prompt, .. } in questions {
        let (estimated, min_tokens) = match &prompt.wording {
            PromptBody::Text(text) => (ApproxTokenCounter.text(text), ApproxTokenCounter::min_tokens(text)),
            PromptBody::Messages(messages) => {
                (ApproxTokenCounter.chat(messages, &prompt.fields), ApproxTokenCounter::min_chat_tokens(messages))
            }
        };
        if let Some(counted) = replies.get(&(key, pass)).and_then(|it| it.prompt_tokens).filter(|tokens| *tokens > 0) {
            cut.add(estimated, min_tokens, counted);
        }
    }
    let (code, outcome) = match cut.share() > common.max_error_rate {
        true => (WarningCode::PromptLength, "more than --max-error-rate allows, so the score is not the model's"),
        false => (WarningCode::PastContext, "they may lower the score"),
    };
    let advice = "give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), or ask shorter questions";
    common.warnings.retain(|warning| warning.code != WarningCode::PromptLength);
    common.warnings.extend(cut.finding().map(|seen| Warning::new(code, format!("{seen}; {outcome}; {advice}"))));
}

/// Takes over the replies at `output` that `eval` would ask for. More items or seeds may be asked for than before.
fn resume(output: Output, eval: &mut Eval) -> Result<(Store, Replies), Error> {
    let mut store = Store::reopen(output)?;
    let earlier: Eval = read_result(store.path(), ResultKind::Eval)?;
    if earlier.common.warnings.iter().any(|warning| warning.code == WarningCode::ServerChanged) {
        let problem = "has replies from before and after a change of the server; start again without --resume";
        return Err(FileError::new(store.path(), problem).into());
    }
    let (before, now) = (Answers::Eval(&earlier), Answers::Eval(eval));
    let changes = now.against(&before, ["", ""], EvalCompareOptions { limits: &[], margin: 0.0 }).changes;
    let mut differences = before.differences(&now);
    differences.extend(changes.iter().map(|it| format!("{} {} and {}", it.setting, it.baseline, it.current)));
    let (keys, seeds): (HashSet<_>, _) = (eval.items.iter().map(|item| &item.key).collect(), &eval.setup.seeds);
    let has_all = earlier.items.iter().all(|it| keys.contains(&it.key))
        && earlier.setup.seeds.iter().all(|it| seeds.contains(it));
    differences.extend((!has_all).then(|| "it has items or seeds that this command leaves out".into()));
    if !differences.is_empty() {
        let (differences, advice) = (differences.join("; "), "and --resume would mix the two; give another --output");
        return Err(
            FileError::new(store.path(), format!("was started with other settings ({differences}), {advice}")).into()
        );
    }
    let mut replies = read_replies(store.path())?;
    replies.retain(|(key, seed), _| keys.contains(key) && seeds.contains(seed));
    let (common, earlier) = (&mut eval.common, earlier.common);
    // A finished eval may be a baseline, so more items or seeds replace it only if they succeed.
    if store.path() == store.wanted() && earlier.valid && !earlier.partial {
        store = store.begin_again()?;
        ReplyLog::open(store.path())?.append_all(&replies)?;
    }
    common.warnings.extend(earlier.warnings.iter().filter(|it| COLLECTION_WARNINGS.contains(&it.code)).cloned());
    // A server may come back at another port, and another server may look the same.
    if earlier.target.url != common.target.url && !replies.is_empty() {
        let message = "it was started at another URL; unless that was the same server, its score mixes two servers";
        common.warnings.push(Warning::new(WarningCode::MixedSettings, message));
    }
    (common.started_at, common.spent) = (earlier.started_at, earlier.spent);
    Ok((store, replies))
}

/// Grades the stored replies again, by the scoring and the right answers that `spec` gives, if any.
fn rescore(path: &Path, spec: &TaskSpec) -> Result<(Eval, Replies), Error> {
    let (mut eval, replies): (Eval, _) = (read_result(path, ResultKind::Eval)?, read_replies(path)?);
    eval.setup.scoring = spec.scoring.unwrap_or(eval.setup.scoring);
    if spec.data.is_some() {
        let task = spec.read(eval.setup.task, Some(eval.setup.scoring), usize::MAX, 0)?;
        let by_key: HashMap<_, _> = task.items().map(|item| (&item.key, item)).collect();
        for item in &mut eval.items {
            let missing = format!("--data lacks the question of item {}; only its answers may change", item.id);
            *item = (*by_key.get(&item.key).ok_or(Error::Usage(missing))?).clone();
        }
        let EvalSetup { data, sha256, items_name_scoring, .. } = task.setup.clone();
        eval.setup = EvalSetup { data, sha256, items_name_scoring, ..eval.setup };
    }
    score(&mut eval, &replies).map_err(FileError::of(path))?;
    // How it ended then is in its warnings, and is not how the new scoring ends.
    eval.common.stopped = None;
    Ok((eval, replies))
}
