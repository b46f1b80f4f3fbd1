//! The settings that an eval and a drift check share, and their steps around the asking: check, compare and judge.

use std::path::PathBuf;

use tailmark_analysis::Outcome;
use tailmark_analysis::eval::{Answers, power};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{EvalCommon, EvalComparison, EvalPower};
use tailmark_core::eval::EvalRequest;
use tailmark_core::{DryRunEstimate, Plan, Target, TokenUsage, Warning};
use tailmark_store::files::Store;

use super::background;
use crate::compare::baselines::AnswerBaseline;
use crate::compare::read_baseline;
use crate::error::{Error, refuse_if};
use crate::open::NamedResult;
use crate::spec::{GuardSpec, Key, NoteSpec, Spec, TargetSpec, TelemetrySpec, VerdictSpec};

/// Settings of the target and the verdict that only timing needs.
const TIMING_KEYS: [&str; 6] = ["sim", "set", "io-threads", "portable-clock", "tokenizer", "all-metrics"];
const CANDIDATE: &str = "this result";

crate::spec! {
    /// Which server answers the questions, and what is done with the result.
    pub struct AnswerSpec {
        target: TargetSpec;
        /// Keep the server busy meanwhile: a number of users, or flags of `run`, as in '--rate 8 --prompt-tokens 512'
        background: Option<String> = key(Own, Harmless).value("N|FLAGS").allows_dashes().heading("Load");
        guards: GuardSpec;
        /// The result's file; the replies go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// Compare the result with this baseline, from the same command
        compare: Option<PathBuf> = key(Own, Harmless).value("BASE").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        notes: NoteSpec;
        verdict: VerdictSpec;
    }
}

/// Gives a shared flag the help that it needs here.
pub(super) fn reworded(key: Key, gate: &'static str) -> Key {
    match key.flag {
        flag if TIMING_KEYS.contains(&flag) => key.hidden(),
        flag if TelemetrySpec::keys().has(flag) => key.hidden(),
        "url" => key.help("The server, with or without /v1"),
        "model" => key.help("The model [default: the server's only model]").value("NAME"),
        "api" => key.help("chat, completions, responses or messages"),
        "no-stream" => key.help("Don't stream replies"),
        "max-error-rate" => {
            key.help("Stop, with an invalid result, when more than this share of requests has failed [default: 5%]")
        }
        "fail-on-regression" => key.help(gate),
        _ => key,
    }
}

impl AnswerSpec {
    /// Checks the settings, and sends nothing.
    pub(super) fn plan(&self) -> Result<Plan, Error> {
        self.notes.notes()?;
        self.background.as_deref().map(background::parse).transpose()?;
        let plan = self.target.apply(Plan::default())?;
        let Target { api, replicas, models, .. } = &plan.target;
        refuse_if!(!self.target.is_real_server(), "--sim generates no text; give a server's --url");
        refuse_if!(!api.generates(), "{} have no text to judge; give another --api", api.plural());
        let why = "give one --url and one --model; to compare servers, use --compare";
        refuse_if!(!replicas.is_empty() || !models.is_empty(), "{why}");
        Ok(plan)
    }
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

    /// The start of a result that has not met its server yet.
    pub fn planned(&self, plan: &Plan) -> EvalCommon {
        EvalCommon::new(self.kind, plan.target.clone(), <_>::default(), 0.0)
    }

    /// That the baseline, if any, was asked in the same way. Returns what an eval can show against it.
    pub fn require_match(&self, planned: Answers) -> Result<Option<EvalPower>, Error> {
        let Some(baseline) = self.baseline()? else { return Ok(None) };
        let shared = baseline.require_match(CANDIDATE, planned)?;
        let (Answers::Eval(before), Answers::Eval(now)) = (baseline.answers, planned) else { return Ok(None) };
        Ok(Some(power(Some(before), shared, now.setup.seeds.len(), &self.spec.verdict.fail_on_regression)))
    }

    pub fn estimate(&self, requests: impl Iterator<Item = EvalRequest>) -> DryRunEstimate {
        let add = |(count, sum): (u64, TokenUsage), request: EvalRequest| (count + 1, sum.plus(request.max_spend()));
        let (count, spend) = requests.fold(Default::default(), add);
        DryRunEstimate {
            requests: Some(count),
            prompt_tokens: Some(spend.prompt_tokens),
            output_tokens: Some(spend.output_tokens),
            duration_s: None,
            cost: self.spec.guards.prices().map(|prices| spend.cost(prices)),
        }
    }

    pub fn compare(&self, scored: Answers) -> Result<Option<EvalComparison>, Error> {
        Ok(self.baseline()?.map(|baseline| baseline.compare(CANDIDATE, scored)))
    }

    /// What a compared result comes to, and whether it may replace an older one in `store`.
    pub fn judge(&self, common: &EvalCommon, store: Option<&Store>) -> (Outcome, bool) {
        let (AnswerSpec { verdict, compare, .. }, gate) =
            (self.spec, common.comparison.as_ref().and_then(|it| it.gate));
        let outcome = verdict.decide(common.rescored_outcome());
        let is_complete = outcome.fault().is_none() && !common.partial;
        (outcome, is_complete && !verdict.would_replace(compare.as_deref(), store, gate))
    }
}
