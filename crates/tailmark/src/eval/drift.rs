//! A drift check: whether a server gives the same replies to the same prompts.

use std::num::NonZeroU32;

use tailmark_analysis::eval::Answers;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{Drift, DriftPass, EvalCommon};
use tailmark_core::eval::{EvalRequest, Replies};
use tailmark_core::{Api, Logprobs, Target, Warning};

use super::MAX_REQUESTS;
use super::common::{AnswerSpec, reworded};
use super::flow::{AnswerResult, EvalDryRun, Flow, Questions, Sizes};
use super::prompts::PromptSet;
use crate::error::Error;
use crate::event::Events;
use crate::output::Destination;
use crate::preflight::OptionalFields;
use crate::runner::{Finished, Protocol};
use crate::spec::parse::count;
use crate::spec::{CorpusSpec, Key};

/// The most that every API which has log-probabilities allows.
const TOP_LOGPROBS: u32 = 5;

crate::spec! {
    /// A drift check: the same prompts, asked several times.
    pub struct DriftSpec with adjusted {
        /// How many times each prompt is asked alone, and as many again under load
        repeat: NonZeroU32 as count::<100> = key(Own, Harmless).value("N").default("3").heading("Prompts");
        /// Take only the first so many
        prompts: NonZeroU32 as count::<10_000> = key(Own, Harmless).value("N").default("50").heading("Prompts");
        /// The limit on each reply
        output_tokens: NonZeroU32 as count::<1_000_000> = key(Own, Harmless).value("N").default("128")
            .heading("Prompts").lists_numbers();
        /// Ask for no log-probabilities, which some engines compute on another path
        no_logprobs: bool = key(Own, Harmless).heading("Prompts");
        /// Also ask this many at once, and set those replies against the ones that were asked alone
        concurrency: NonZeroU32 as count::<512> = key(Own, Harmless).value("N").default("1").heading("Load")
            .lists_numbers();
        common: AnswerSpec;
        /// Your own prompts in place of the built-in ones, in any form that `run` reads; each row's first turn is asked
        corpus: Option<String> = key(Own, Harmless).value("FILE").heading("Corpus").path_unless_url();
        rows: CorpusSpec;
    }
}

fn adjusted(key: Key) -> Key {
    reworded(
        key,
        "A gate: by how many points more pairs of replies may differ than the baseline's own do, as in drift:10",
    )
}

impl DriftSpec {
    /// Checks the settings, and reads the prompts. Sends nothing to the server.
    pub fn prompts(&self) -> Result<PromptSet, Error> {
        self.common.plan()?;
        let count = self.prompts.get() as usize;
        if count * self.passes().len() > MAX_REQUESTS {
            return Err(Error::usage("a drift check makes up to 100,000 requests; give fewer --prompts or --repeat"));
        }
        match &self.corpus {
            Some(place) => Ok(PromptSet::of(&self.rows.load(place)?, count)?),
            None if self.rows.is_used() => {
                Err(Error::usage("the flags that read and choose a corpus's rows need --corpus FILE"))
            }
            None => Ok(PromptSet::built_in(count)),
        }
    }

    fn passes(&self) -> Vec<DriftPass> {
        let has_load = self.concurrency.get() > 1 || self.common.background.is_some();
        let kinds = [false].into_iter().chain(has_load.then_some(true));
        kinds.flat_map(|under_load| vec![DriftPass { under_load, boot: 0 }; self.repeat.get() as usize]).collect()
    }

    fn prepare(&self) -> Result<(Flow<'_>, DriftQuestions<'_>), Error> {
        self.common.plan()?;
        let flow = Flow::new(&self.common, ResultKind::Drift)?;
        Ok((flow, DriftQuestions { prompts: self.prompts()?, passes: self.passes(), spec: self }))
    }
}

impl Protocol for DriftSpec {
    type DryRun = EvalDryRun<Drift>;
    type Result = Drift;

    fn dry_run(&self) -> Result<Self::DryRun, Error> {
        self.prepare().and_then(|(flow, questions)| flow.dry_run(&questions))
    }

    fn execute(&self, destination: Destination, events: &Events) -> Result<Finished<Drift>, Error> {
        self.prepare().and_then(|(flow, questions)| flow.execute(&questions, destination, events))
    }
}

impl AnswerResult for Drift {
    fn common(&mut self) -> &mut EvalCommon {
        &mut self.common
    }

    fn answers<'a>(&'a self, replies: &'a Replies) -> Answers<'a> {
        Answers::Drift(self, replies)
    }
}

struct DriftQuestions<'a> {
    spec: &'a DriftSpec,
    prompts: PromptSet,
    passes: Vec<DriftPass>,
}

impl Questions for DriftQuestions<'_> {
    type Result = Drift;

    fn sizes(&self) -> Sizes {
        let requests = self.prompts.keys().len() * self.passes.len();
        Sizes { requests, output_tokens: self.spec.output_tokens.get(), concurrency: self.spec.concurrency.get() }
    }

    fn warnings(&self) -> &[Warning] {
        &self.prompts.warnings
    }

    fn begin(&self, common: EvalCommon) -> Drift {
        let setup = self.prompts.setup(self.spec.output_tokens.get(), self.spec.concurrency.get());
        self.prompts.begin(common, setup, self.passes.clone())
    }

    fn optional_fields(&self, api: Api) -> Vec<OptionalFields> {
        let fields = match api.generation().and_then(|it| it.logprobs).filter(|_| !self.spec.no_logprobs) {
            None => return Vec::new(),
            Some(Logprobs::Count) => vec![("logprobs", TOP_LOGPROBS.into())],
            Some(Logprobs::FlagAndCount) => vec![("logprobs", true.into()), ("top_logprobs", TOP_LOGPROBS.into())],
        };
        vec![OptionalFields { fields, loss: "nothing shows how near a tie a divergence was" }]
    }

    fn requests(&self, _: &Target, under_load: bool) -> impl Iterator<Item = EvalRequest> {
        self.prompts.questions(&self.passes, under_load, self.spec.output_tokens.get())
    }

    fn score(&self, drift: &mut Drift, replies: &Replies) -> Result<(), Error> {
        tailmark_analysis::drift::measure(drift, replies);
        Ok(())
    }
}
