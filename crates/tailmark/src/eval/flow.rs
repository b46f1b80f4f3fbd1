//! The steps that an eval and a drift check share: check, connect, ask, score, compare and save.

use serde::Serialize;
use tailmark_analysis::eval::{Answers, power};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{EvalCommon, EvalPower};
use tailmark_core::eval::{EvalRequest, Replies};
use tailmark_core::{Api, DryRunEstimate, GateOutcome, LengthDistribution, Plan, Target, TokenUsage, Warning};
use tailmark_store::files::{Output, ReplyLog, Store};
use tailmark_util::file::is_same_file;

use super::common::AnswerSpec;
use super::dispatch::Dispatcher;
use crate::compare::answers::AnswerBaseline;
use crate::compare::read_baseline;
use crate::error::Error;
use crate::event::{Event, Events};
use crate::open::NamedResult;
use crate::output::{Destination, save};
use crate::preflight::OptionalFields;
use crate::runner::Finished;

const CANDIDATE: &str = "this result";

/// The result of an eval or of a drift check.
pub(super) trait AnswerResult: Serialize {
    fn common(&mut self) -> &mut EvalCommon;

    fn answers<'a>(&'a self, replies: &'a Replies) -> Answers<'a>;
}

/// How many requests there are, how long their replies may be, and how many are sent at once under load.
pub(super) struct Sizes {
    pub requests: usize,
    pub output_tokens: u32,
    pub concurrency: u32,
}

/// What an eval or a drift check asks, and how its replies are scored.
pub(super) trait Questions {
    type Result: AnswerResult;

    fn sizes(&self) -> Sizes;

    /// From reading the questions.
    fn warnings(&self) -> &[Warning];

    /// With no replies yet.
    fn begin(&self, common: EvalCommon) -> Self::Result;

    /// Request fields that help, if the server takes them.
    fn optional_fields(&self, api: Api) -> Vec<OptionalFields>;

    /// Those that are asked `under_load`, or those that are asked one at a time.
    fn requests(&self, target: &Target, under_load: bool) -> impl Iterator<Item = EvalRequest>;

    /// Adapts `result` to the server that has answered, and opens its file. Returns the replies that it has already.
    fn start(
        &self,
        _: &mut Self::Result,
        _: &Target,
        output: Option<Output>,
    ) -> Result<(Option<Store>, Replies), Error> {
        Ok((output.map(Store::begin).transpose()?, Replies::new()))
    }

    fn score(&self, result: &mut Self::Result, replies: &Replies) -> Result<(), Error>;
}

/// What an eval or a drift check would ask.
#[derive(Clone, Debug)]
pub struct EvalDryRun<R> {
    /// With its items, and no replies.
    pub result: R,
    /// What an eval could show against its baseline.
    pub power: Option<EvalPower>,
    /// Without any background load.
    pub estimate: DryRunEstimate,
    /// From reading the questions.
    pub warnings: Vec<Warning>,
}

/// Settings and a baseline that have passed the checks which need no server.
pub(super) struct Flow<'a> {
    spec: &'a AnswerSpec,
    baseline: Option<NamedResult>,
    kind: ResultKind,
}

impl<'a> Flow<'a> {
    pub fn new(spec: &'a AnswerSpec, kind: ResultKind) -> Result<Self, Error> {
        spec.verdict.answer_rules(kind)?;
        let flow = Self { spec, baseline: read_baseline(spec.compare.as_deref(), Some(kind), &spec.verdict)?, kind };
        flow.baseline()?;
        Ok(flow)
    }

    fn baseline(&self) -> Result<Option<AnswerBaseline<'_>>, Error> {
        self.baseline.as_ref().map(|it| AnswerBaseline::new(it, self.kind, &self.spec.verdict)).transpose()
    }

    /// That the baseline, if any, was asked in the same way. Returns what an eval can show against it.
    pub fn require_match(&self, planned: &impl AnswerResult) -> Result<Option<EvalPower>, Error> {
        let (Some(baseline), no_replies) = (self.baseline()?, Replies::new()) else { return Ok(None) };
        let planned = planned.answers(&no_replies);
        let shared = baseline.require_match(CANDIDATE, planned)?;
        let (Answers::Eval(before), Answers::Eval(now)) = (baseline.answers, planned) else { return Ok(None) };
        Ok(Some(power(Some(before), shared, now.setup.seeds.len(), &self.spec.verdict.fail_on_regression)))
    }

    fn draft<Q: Questions>(&self, questions: &Q, plan: &Plan) -> Q::Result {
        questions.begin(EvalCommon::new(self.kind, plan.target.clone(), <_>::default(), 0.0))
    }

    pub fn dry_run<Q: Questions>(&self, questions: &Q) -> Result<EvalDryRun<Q::Result>, Error> {
        let plan = self.spec.plan()?;
        let result = self.draft(questions, &plan);
        let requests = [false, true].into_iter().flat_map(|under_load| questions.requests(&plan.target, under_load));
        let spend = requests.fold(TokenUsage::default(), |sum, request| sum.plus(request.max_spend()));
        let estimate = DryRunEstimate {
            requests: Some(questions.sizes().requests as u64),
            prompt_tokens: Some(spend.prompt_tokens),
            output_tokens: Some(spend.output_tokens),
            duration_s: None,
            cost: self.spec.guards.prices().map(|prices| spend.cost(prices)),
        };
        Ok(EvalDryRun { power: self.require_match(&result)?, result, estimate, warnings: questions.warnings().into() })
    }

    pub fn execute<Q: Questions>(
        &self,
        questions: &Q,
        destination: Destination,
        events: &Events,
    ) -> Result<Finished<Q::Result>, Error> {
        let (plan, sizes) = (self.spec.plan()?, questions.sizes());
        let power = self.require_match(&self.draft(questions, &plan))?;
        let output = destination.reserve(self.spec.output.as_deref(), self.kind)?;
        let optional_fields = questions.optional_fields(plan.target.api);
        let plan = Plan { output_tokens: LengthDistribution::exactly(sizes.output_tokens), ..plan };
        let (mut dispatcher, mut common) = Dispatcher::connect(self.spec, self.kind, plan, optional_fields, events)?;
        common.warnings.extend_from_slice(questions.warnings());
        let (mut result, target) = (questions.begin(common), dispatcher.target());
        let (store, replies) = questions.start(&mut result, &target, output)?;
        events.emit(match result.answers(&replies) {
            Answers::Eval(eval) => Event::EvalPlanned { eval, power },
            Answers::Drift(drift, _) => Event::DriftPlanned(drift),
        });
        events.emit(Event::Warnings(&result.common().warnings));
        let warnings_emitted = result.common().warnings.len();

        events.emit(Event::Measuring);
        dispatcher.begin(
            store.as_ref().map(|store| ReplyLog::open(store.path())).transpose()?,
            replies,
            sizes.requests,
        );
        store.iter().try_for_each(|store| store.save(&result))?;
        let [alone, under_load] = [false, true].map(|under_load| questions.requests(&target, under_load));
        let replies = dispatcher.ask_all(alone, under_load, sizes.concurrency, result.common());
        questions.score(&mut result, &replies)?;
        Ok(Finished { warnings_emitted, ..self.finish(result, &replies, store)? })
    }

    /// Compares a scored result with the baseline, and saves it.
    pub fn finish<R: AnswerResult>(
        &self,
        mut result: R,
        replies: &Replies,
        store: Option<Store>,
    ) -> Result<Finished<R>, Error> {
        let comparison = self.baseline()?.map(|baseline| baseline.compare(CANDIDATE, result.answers(replies)));
        let has_passed = comparison.as_ref().and_then(|it| it.gate).is_none_or(|gate| gate == GateOutcome::Pass);
        result.common().comparison = comparison;
        let outcome = self.spec.verdict.decide(result.common().rescored_outcome());
        let is_complete = outcome.fault().is_none() && !result.common().partial;
        let saved = store.map(|mut store| {
            // A second try would pass against a baseline that a failure had replaced.
            let is_baseline = self.spec.compare.as_ref().is_some_and(|path| is_same_file(path, store.wanted()));
            save(&mut store, &result, is_complete && (has_passed || !is_baseline))
        });
        Ok(Finished::new(result, outcome, saved))
    }
}
