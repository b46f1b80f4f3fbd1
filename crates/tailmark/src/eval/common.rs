//! The settings that an eval and a drift check share.

use std::path::PathBuf;

use tailmark_core::Plan;

use super::background;
use crate::error::Error;
use crate::spec::{GuardSpec, Key, NoteSpec, Spec, TargetSpec, TelemetrySpec, VerdictSpec};

/// Settings of the target and the verdict that only timing needs.
const TIMING_KEYS: [&str; 6] = ["sim", "set", "io-threads", "portable-clock", "tokenizer", "all-metrics"];

crate::spec! {
    /// Which server answers the questions, and what is done with the result.
    pub struct AnswerSpec {
        target: TargetSpec;
        /// Keep the server busy meanwhile: a number of users, or flags of `run`, as in '--rate 8 --prompt-tokens 512'
        background: Option<String> = key(Own, Harmless).value("N|FLAGS").allows_dashes().heading("Load");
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
pub(super) fn reworded(key: Key, gate: &'static str) -> Key {
    match key.flag {
        flag if TIMING_KEYS.contains(&flag) => key.hidden(),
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

impl AnswerSpec {
    /// Checks the settings, and sends nothing.
    pub(super) fn plan(&self) -> Result<Plan, Error> {
        self.notes.notes()?;
        self.background.as_deref().map(background::parse).transpose()?;
        let plan = self.target.apply(Plan::default())?;
        let problem = if !self.target.is_real_server() {
            "the simulator in virtual time writes no text; give a server's --url".into()
        } else if !plan.target.api.generates() {
            format!("{} have no text to judge; give another --api", plan.target.api.plural())
        } else if !plan.target.replicas.is_empty() || !plan.target.models.is_empty() {
            "answers are judged for one --url and one --model at a time; set the results side by side with --compare"
                .into()
        } else {
            return Ok(plan);
        };
        Err(Error::Usage(problem))
    }
}
