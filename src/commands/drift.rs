//! `tailmark drift`

use std::num::NonZeroU32;

use tailmark::OptionalFields;
use tailmark::eval::{EvalOrDrift, PromptSet, weigh};
use tailmark::spec::parse::count;
use tailmark::spec::{CorpusSpec, Key};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{DriftPass, EvalCommon};
use tailmark_core::eval::Replies;
use tailmark_core::{Api, LengthDistribution, Logprobs, Plan};
use tailmark_store::files::Store;

use super::eval_common::{AskingFlags, EvalSession, MAX_REQUESTS, reworded};
use crate::console;
use crate::exit::{CliError, Outcome};
use crate::signals::Signals;

/// The most that every API which has log-probabilities allows.
const RIVAL_TOKENS: u32 = 5;
const GATE: &str =
    "A gate: by how many points more pairs of replies may differ than the baseline's own do, as in drift:10";

tailmark::spec! {
    pub struct Args with adjusted {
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
        asking: AskingFlags;
        /// Your own prompts in place of the built-in ones, in any form that `run` reads; each row's first turn is asked
        corpus: Option<String> = key(Own, Harmless).value("FILE").heading("Corpus").path_unless_url();
        reading: CorpusSpec;
    }
}

fn adjusted(key: Key) -> Key {
    reworded(key, GATE)
}

impl Args {
    /// With what there is to say of the corpus. Sends nothing.
    pub fn prompts(&self) -> Result<(PromptSet, Vec<tailmark_core::Warning>), CliError> {
        self.asking.plan()?;
        let most = self.prompts.get() as usize;
        if most * self.passes().len() > MAX_REQUESTS {
            return Err(CliError::usage(
                "a drift check makes up to 100,000 requests; give fewer --prompts or --repeat",
            ));
        }
        match self.corpus.as_ref().map(|place| self.reading.load(place)).transpose()? {
            Some(corpus) => {
                Ok((PromptSet::of(&corpus, most).map_err(CliError::usage)?, corpus.origin().warnings.clone()))
            }
            None if self.reading.is_used() => {
                Err(CliError::usage("the flags that read and choose a corpus's rows need --corpus FILE"))
            }
            None => Ok((PromptSet::built_in(most), Vec::new())),
        }
    }

    fn passes(&self) -> Vec<DriftPass> {
        let has_load = self.concurrency.get() > 1 || self.asking.has_background();
        let kinds = [false].into_iter().chain(has_load.then_some(true));
        kinds.flat_map(|under_load| vec![DriftPass { under_load, boot: 0 }; self.repeat.get() as usize]).collect()
    }

    fn wishes(&self, api: Api) -> Vec<OptionalFields> {
        let fields = api.generation().and_then(|it| it.logprobs).filter(|_| !self.no_logprobs).map(|form| match form {
            Logprobs::FlagAndCount => vec![("logprobs", true.into()), ("top_logprobs", RIVAL_TOKENS.into())],
            Logprobs::Count => vec![("logprobs", RIVAL_TOKENS.into())],
        });
        fields
            .map(|fields| OptionalFields { fields, loss: "nothing shows how near a tie a divergence was" })
            .into_iter()
            .collect()
    }
}

pub fn run(args: &Args) -> Outcome {
    let (signals, flags) = (Signals::listen(), &args.asking);
    let (plan, judge, (prompts, warnings)) = (flags.plan()?, flags.judge(ResultKind::Drift)?, args.prompts()?);
    let (passes, output_tokens, count) = (args.passes(), args.output_tokens.get(), prompts.keys().len());
    let setup = prompts.setup(output_tokens, args.concurrency.get());
    let heading = tailmark_report::prompts_line(&setup, count, &passes) + "\n";
    let mut drift = prompts.begin(
        EvalCommon::new(ResultKind::Drift, plan.target.clone(), <_>::default(), 0.0),
        setup,
        passes.clone(),
    );
    judge.admit(&EvalOrDrift::Drift(drift.clone().into(), Replies::new()))?;
    let questions = |under_load| prompts.questions(&passes, under_load, output_tokens);
    if flags.is_dry_run() {
        return flags.forecast(&heading, questions(false).chain(questions(true)), &warnings);
    }

    let (output, wishes) = (flags.output(ResultKind::Drift)?, args.wishes(plan.target.api));
    let plan = Plan { output_tokens: LengthDistribution::exactly(output_tokens), ..plan };
    let contact = flags.connect(ResultKind::Drift, plan, wishes)?;
    drift.inquiry = contact.inquiry.clone();
    drift.inquiry.warnings.extend(warnings);
    console::note(&(tailmark_report::respondent(&drift.inquiry) + &heading));
    console::note(&tailmark_report::warning_lines(&drift.inquiry.warnings));
    let told = drift.inquiry.warnings.len();

    signals.defer();
    let mut store = Store::begin(output)?;
    store.save(&drift)?;
    let mut sitting = EvalSession::open(contact, &store, Replies::new(), count * passes.len(), &signals)?;
    sitting.ask_alone(&mut drift.inquiry, questions(false));
    sitting.ask_under_load(&mut drift.inquiry, questions(true), args.concurrency.get());
    let replies = sitting.close(&mut drift.inquiry);
    weigh(&mut drift, &replies);
    judge.conclude(EvalOrDrift::Drift(drift.into(), replies), Some(&mut store), told)
}
