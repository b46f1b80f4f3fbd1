//! Brings in the results of other tools.

use std::path::PathBuf;

use tailmark_analysis::Outcome;
use tailmark_analysis::result::RunResult;
use tailmark_store::files::{OutputKind, Store};
use tailmark_util::redact;

use crate::error::Error;
use crate::output::{reserve, save};
use crate::runner::Finished;
use crate::spec::{NoteSpec, Spec};

crate::spec! {
    /// Which results of other tools to bring in.
    pub struct ImportSpec {
        /// Results of vllm bench serve, SGLang's bench_serving, GuideLLM or AIPerf, or folders of them. FILE:N picks run N of a file
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        notes: NoteSpec;
    }
}

impl ImportSpec {
    /// Saves them as one result, under a new dated name if there is no `output`.
    pub fn run(&self) -> Result<Finished<RunResult>, Error> {
        self.validate()?;
        let notes = self.notes.notes()?;
        let imported = tailmark_store::import(&self.files)?;
        let mut store = Store::begin(reserve(self.output.as_deref(), OutputKind::Measurement)?)?;
        imported.write_records(&store)?;
        let mut result = imported.measurement;
        result.environment.command = Some(tailmark_host::system::own_command());
        result.environment.notes =
            notes.iter().map(|(key, value)| (key.clone(), redact::variable(key, value).text)).collect();
        let outcome = result.outcome();
        let saved = save(&mut store, &result, outcome.fault().is_none());
        // Another tool's errors fail no import, unless they kept it from replacing an older result.
        let is_done = !result.counted_runs().is_empty() && store.path() == store.wanted();
        Ok(Finished::new(result, if is_done { Outcome::new([]) } else { outcome }, Some(saved)))
    }
}
