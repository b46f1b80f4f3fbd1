//! What `eval` and `drift` share: their flags, the asking, and what is done with the result.

mod background;
mod gate;
mod runner;

use std::path::PathBuf;

use tailmark::{CheckedServer, OptionalFields, check_respondent};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::EvalCommon;
use tailmark_core::eval::EvalRequest;
use tailmark_core::{DEFAULT_MAX_ERROR_RATE, DryRunEstimate, Nanos, Plan, TokenUsage, Warning};
use tailmark_store::files::Output;

use self::background::{BackgroundFlags, BackgroundRunner};
pub use self::gate::{read_side, require_alike};
use self::runner::EvalConnection;
pub use self::runner::EvalSession;
use crate::console;
use crate::exit::{CliError, Exit, Outcome};
use crate::flags::{GuardFlags, NoteFlags, TargetFlags, VerdictFlags};

/// So that a result stays small enough to be read again.
pub const MAX_REQUESTS: usize = 100_000;
/// Flags of the target and the verdict that only timing needs.
const OF_TIMING: [&str; 6] = ["sim", "set", "io-threads", "portable-clock", "tokenizer", "all-metrics"];

#[derive(clap::Args)]
pub struct AskingFlags {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    background: BackgroundFlags,
    #[command(flatten)]
    guards: GuardFlags,
    /// The result's file; the replies go in NAME.raw/ [default: tailmark-DATE-TIME.json]
    #[arg(long, short, value_name = "NAME.json", help_heading = "Outcome")]
    pub output: Option<PathBuf>,
    /// Set the result against an earlier one of this command
    #[arg(long, value_name = "BASE", help_heading = "Outcome")]
    compare: Option<PathBuf>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long, help_heading = "Outcome")]
    json: bool,
    #[command(flatten)]
    notes: NoteFlags,
    #[command(flatten)]
    verdict: VerdictFlags,
}

/// Gives a shared flag the help that it needs here.
pub fn reworded(arg: clap::Arg, gate: &'static str) -> clap::Arg {
    match arg.get_long().unwrap_or_default() {
        flag if OF_TIMING.contains(&flag) => arg.hide(true),
        _ if arg.get_help_heading().is_some_and(|heading| heading.starts_with("Telemetry")) => arg.hide(true),
        "url" => arg.help("The server, with or without /v1"),
        "model" => arg.help("The model [default: the server's only model]").value_name("NAME"),
        "api" => arg.help("chat, completions, responses or messages"),
        "no-stream" => arg.help("Ask for whole replies"),
        "max-error-rate" => {
            arg.help("With a larger share of failed requests, stop; the result is invalid [default: 5%]")
        }
        "fail-on-regression" => arg.help(gate),
        _ => arg,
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
            (!plan.target.api.generates(), "embeddings have no text to judge; give another --api"),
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
        let inquiry = EvalCommon { warnings, background: background.as_ref().map(BackgroundRunner::record), ..fresh };
        Ok(EvalConnection { client, target, timeout, guards, inquiry, background })
    }
}
