//! What `eval` and `drift` share: their flags, the asking, and what is done with the result.

mod background;
mod gate;
mod runner;

use std::path::PathBuf;

use tailmark::spec::{GuardSpec, Key, NoteSpec, Spec, TargetSpec, TelemetrySpec, VerdictSpec};
use tailmark::{CheckedServer, OptionalFields, check_respondent};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::EvalCommon;
use tailmark_core::eval::EvalRequest;
use tailmark_core::{DEFAULT_MAX_ERROR_RATE, DryRunEstimate, Nanos, Plan, TokenUsage, Warning};
use tailmark_store::files::Output;

use self::background::{BackgroundFlags, BackgroundRunner};
use self::runner::EvalConnection;
pub use self::runner::EvalSession;
use crate::console;
use crate::exit::{CliError, Exit, Outcome};

/// So that a result stays small enough to be read again.
pub const MAX_REQUESTS: usize = 100_000;
/// Flags of the target and the verdict that only timing needs.
const OF_TIMING: [&str; 6] = ["sim", "set", "io-threads", "portable-clock", "tokenizer", "all-metrics"];

tailmark::spec! {
    pub struct AskingFlags {
        target: TargetSpec;
        background: BackgroundFlags;
        guards: GuardSpec;
        /// The result's file; the replies go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// Set the result against an earlier one of this command
        compare: Option<PathBuf> = key(Own, Harmless).value("BASE").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        notes: NoteSpec;
        verdict: VerdictSpec;
    }
}

/// Gives a shared flag the help that it needs here.
pub fn reworded(key: Key, gate: &'static str) -> Key {
    match key.flag {
        flag if OF_TIMING.contains(&flag) => key.hidden(),
        flag if TelemetrySpec::keys().has(flag) => key.hidden(),
        "url" => key.help("The server, with or without /v1"),
        "model" => key.help("The model [default: the server's only model]").value("NAME"),
        "api" => key.help("chat, completions, responses or messages"),
        "no-stream" => key.help("Ask for whole replies"),
        "max-error-rate" => {
            key.help("With a larger share of failed requests, stop; the result is invalid [default: 5%]")
        }
        "fail-on-regression" => key.help(gate),
        _ => key,
    }
}

impl AskingFlags {
    /// Sends nothing.
    pub fn plan(&self) -> Result<Plan, CliError> {
        self.notes.notes()?;
        self.background.load()?;
        let plan = self.target.apply(Plan::default())?;
        let faults = [
            (!self.target.is_real_server(), "the simulator in virtual time writes no text; give a server's --url"),
            (
                !plan.target.api.generates(),
                &format!("{} have no text to judge; give another --api", plan.target.api.plural()),
            ),
            (
                !plan.target.replicas.is_empty() || !plan.target.models.is_empty(),
                "answers are judged for one --url and one --model at a time; set the results side by side with --compare",
            ),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(plan), |(_, fault)| Err(CliError::usage(fault)))
    }

    pub fn has_background(&self) -> bool {
        self.background.is_wanted()
    }

    pub fn is_dry_run(&self) -> bool {
        self.guards.dry_run
    }

    pub fn forecast(
        &self,
        heading: &str,
        questions: impl Iterator<Item = EvalRequest>,
        warnings: &[Warning],
    ) -> Outcome {
        let (requests, spend) =
            questions.fold((0, TokenUsage::default()), |(count, all), it| (count + 1, all.plus(it.most_spend())));
        let forecast = DryRunEstimate {
            requests: Some(requests),
            prompt_tokens: Some(spend.prompt_tokens),
            output_tokens: Some(spend.output_tokens),
            duration_s: None,
            cost: self.guards.prices().map(|prices| spend.cost(prices)),
        };
        let beside = if self.has_background() { "The background load comes on top of this.\n" } else { "" };
        console::answer(
            self.json,
            &forecast.dry_run(false),
            || format!("{heading}{beside}\n{}", tailmark_report::asking_forecast(&forecast)),
            warnings,
        );
        Ok(Exit::Fine)
    }

    pub fn output(&self, kind: ResultKind) -> Result<Output, CliError> {
        Ok(super::saving::reserve(self.output.as_deref(), kind)?)
    }

    /// Checks the server, with a request for one token.
    pub fn connect(
        &self,
        kind: ResultKind,
        plan: Plan,
        wishes: Vec<OptionalFields>,
    ) -> Result<EvalConnection, CliError> {
        let (mut guards, timeout) = (self.guards.guards(), plan.timeout);
        let max_error_rate = *guards.max_error_rate.get_or_insert(DEFAULT_MAX_ERROR_RATE);
        if self.has_background() {
            guards.budget.max_tokens = guards.budget.max_tokens.map(|tokens| tokens / 2);
            guards.budget.max_cost = guards.budget.max_cost.map(|cost| cost / 2.0);
        }
        let (of_background, max_time) = (guards, guards.max_time.unwrap_or(Nanos::MAX));
        let mut client = self.target.client()?.ok_or_else(|| CliError::usage("give a server's --url"))?;
        let (own_fields, wait) = (self.target.extra_body()?, self.target.wait.min(max_time));
        let plan = Plan { timeout: timeout.min(max_time), ..plan };
        let CheckedServer { target, mut environment, warnings } =
            check_respondent(&mut client, plan, &own_fields, wishes, wait, &mut guards.budget)?;
        let (url, notes) = (target.url.as_deref(), &self.notes.notes()?);
        // Only another machine can fail to answer, and none is asked.
        let _ = tailmark_host::system::ProvenanceInputs { url, model: Some(&target.model), notes, ..<_>::default() }
            .fill(&mut environment);
        let background = self.background.connect(&self.target, of_background)?;
        let fresh = EvalCommon::new(kind, target.clone(), environment, max_error_rate);
        let mut inquiry = EvalCommon { background: background.as_ref().map(BackgroundRunner::record), ..fresh };
        inquiry.warnings = warnings;
        Ok(EvalConnection { client, target, timeout, guards, inquiry, background })
    }
}
