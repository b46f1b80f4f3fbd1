//! An eval: how many of a task's items a server gets right.

use std::num::NonZeroU32;
use std::path::PathBuf;

use tailmark_analysis::eval::{Answers, score};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{Eval, EvalCommon};
use tailmark_core::eval::{EvalRequest, Replies};
use tailmark_core::{Api, Target, Warning};
use tailmark_store::files::{Output, ReplyLog, Store};
use tailmark_util::text::grouped;

use super::common::{AnswerSpec, reworded};
use super::cut_prompts::check_prompts;
use super::flow::{AnswerResult, EvalDryRun, Flow, Questions, Sizes};
use super::stored::{rescore, resume};
use super::task::{Task, TaskSpec};
use crate::error::Error;
use crate::event::Events;
use crate::output::Destination;
use crate::preflight::OptionalFields;
use crate::runner::{Finished, Protocol};
use crate::spec::Key;
use crate::spec::parse::count;

const SEED: &str = "seed";

crate::spec! {
    /// An eval: a task's questions, asked and graded.
    pub struct EvalSpec with adjusted {
        task: TaskSpec;
        /// Ask this many at once
        concurrency: NonZeroU32 as count::<512> = key(Own, Harmless).value("N").default("8").heading("Load")
            .lists_numbers();
        common: AnswerSpec;
        /// Go on with the result at --output: ask only what has no reply yet, which may be more items or seeds
        resume: bool = key(OneCall, Harmless).requires(&["output"]).heading("Outcome");
        /// Score a result's stored replies again, without a server; --scoring and --data may change what is right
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
    pub fn task(&self) -> Result<Task, Error> {
        self.common.plan()?;
        self.task.open(self.concurrency.get())
    }

    fn prepare(&self) -> Result<(Flow<'_>, EvalQuestions<'_>), Error> {
        self.common.plan()?;
        Ok((Flow::new(&self.common, ResultKind::Eval)?, EvalQuestions { task: self.task()?, spec: self }))
    }
}

impl Protocol for EvalSpec {
    type DryRun = EvalDryRun<Eval>;
    type Result = Eval;

    fn dry_run(&self) -> Result<Self::DryRun, Error> {
        self.prepare().and_then(|(flow, questions)| flow.dry_run(&questions))
    }

    fn execute(&self, destination: Destination, events: &Events) -> Result<Finished<Eval>, Error> {
        let Some(path) = &self.rescore else {
            return self.prepare().and_then(|(flow, questions)| flow.execute(&questions, destination, events));
        };
        let flow = Flow::new(&self.common, ResultKind::Eval)?;
        // The stored result is there already, so a new one is written only where it is asked for.
        let output = self.common.output.as_deref().map(|path| destination.reserve(Some(path), ResultKind::Eval));
        let (output, (eval, replies)) = (output.transpose()?.flatten(), rescore(path, &self.task)?);
        flow.require_match(&eval)?;
        let store = output.map(Store::begin).transpose()?;
        store.iter().try_for_each(|store| ReplyLog::open(store.path())?.append_all(&replies))?;
        flow.finish(eval, &replies, store)
    }
}

impl AnswerResult for Eval {
    fn common(&mut self) -> &mut EvalCommon {
        &mut self.common
    }

    fn answers<'a>(&'a self, _: &'a Replies) -> Answers<'a> {
        Answers::Eval(self)
    }
}

struct EvalQuestions<'a> {
    spec: &'a EvalSpec,
    task: Task,
}

/// The server takes a seed, and the user has set none.
fn sends_seed(target: &Target) -> bool {
    target.body.contains_key(SEED) && !target.chosen.iter().any(|name| name == SEED)
}

impl Questions for EvalQuestions<'_> {
    type Result = Eval;

    fn sizes(&self) -> Sizes {
        let (setup, items) = (&self.task.setup, self.task.items().len());
        Sizes {
            requests: items * setup.seeds.len(),
            output_tokens: setup.output_tokens,
            concurrency: setup.concurrency,
        }
    }

    fn warnings(&self) -> &[Warning] {
        &self.task.warnings
    }

    fn begin(&self, common: EvalCommon) -> Eval {
        self.task.begin(common)
    }

    fn optional_fields(&self, api: Api) -> Vec<OptionalFields> {
        let (Some(generation), stops) = (api.generation(), self.task.stops(api)) else { return Vec::new() };
        let stop = generation.stop_field.filter(|_| !stops.is_empty()).map(|field| OptionalFields {
            fields: vec![(field, stops.into())],
            loss: "a reply may go on past its answer",
        });
        let seed = OptionalFields { fields: vec![(SEED, 0.into())], loss: "sampling is not seeded" };
        stop.into_iter().chain(generation.takes_seed.then_some(seed)).collect()
    }

    fn requests(&self, target: &Target, under_load: bool) -> impl Iterator<Item = EvalRequest> {
        under_load.then(|| self.task.questions(target.api, sends_seed(target))).into_iter().flatten()
    }

    fn start(
        &self,
        eval: &mut Eval,
        target: &Target,
        output: Option<Output>,
    ) -> Result<(Option<Store>, Replies), Error> {
        let lengths = self.spec.task.retrieval_tokens().zip(eval.common.environment.server.context_tokens);
        if let Some((tokens, context)) = lengths.filter(|(tokens, context)| tokens >= context) {
            let [tokens, context] = [tokens, context].map(|count| grouped(count.into()));
            return Err(Error::usage(format!(
                "prompts of about {tokens} tokens don't fit the server's context of {context}; lower --prompt-tokens"
            )));
        }
        if sends_seed(target) {
            eval.common.target.body.insert(SEED.into(), "each item's own".into());
        }
        match output {
            Some(output) if self.spec.resume => resume(output, eval).map(|(store, replies)| (Some(store), replies)),
            output => Ok((output.map(Store::begin).transpose()?, Replies::new())),
        }
    }

    fn score(&self, eval: &mut Eval, replies: &Replies) -> Result<(), Error> {
        let questions = self.task.questions(eval.common.target.api, false);
        check_prompts(&mut eval.common, questions, replies);
        Ok(score(eval, replies)?)
    }
}
