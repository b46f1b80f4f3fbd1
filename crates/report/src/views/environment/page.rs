//! The provenance section of a report.

use jiff::Timestamp;
use tailmark_analysis::RunSet;
use tailmark_core::{EnvCapture, Environment, ImportSource};

use super::capture;
use crate::format::{clause, counted, printable, timestamp};
use crate::model::{Document, Report, Table, strong};

/// How many of a run set's results have their setup shown.
const MAX_SETUPS: usize = 3;

fn settings<'a>(settings: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Table {
    Table::pairs(settings.into_iter().map(|(name, value)| (printable(name, 100), value.map(|it| printable(&it, 300)))))
}

/// The machines, the server and its settings.
pub(in crate::views) fn setup(url: Option<&String>, environment: &Environment) -> Vec<Document> {
    let mut environment = Environment { command: None, ..environment.clone() };
    let visible = std::mem::take(&mut environment.server.settings);
    let title = format!("The server's {}", counted(visible.len(), "visible setting"));
    let table = settings(visible.iter().map(|(name, value)| (name.as_str(), Some(value.clone()))));
    let captured = EnvCapture { url: url.cloned(), environment, ..EnvCapture::default() };
    vec![capture(&captured), Document::folded(title, parts![table])]
}

/// All that another tool's file says of its run.
fn imported(origin: &ImportSource) -> Table {
    let basis = if origin.has_records() { "worked out from its requests" } else { "as the file states them" };
    let known = [
        ("file", Some(origin.name())),
        ("tool", Some(format!("{} {}", origin.tool, origin.version.as_deref().unwrap_or("")))),
        ("metrics", Some(basis.into())),
        ("begun", origin.started_at.map(timestamp)),
        ("model", origin.model.clone()),
        ("URL", origin.url.clone()),
        ("load", origin.load()),
    ];
    settings(known.into_iter().chain(origin.settings.iter().map(|(name, value)| (name.as_str(), Some(value.clone())))))
}

impl Report {
    /// A result's name, its date, and the command that reproduces it.
    pub(in crate::views) fn show_command(&mut self, name: &str, at: Option<Timestamp>, environment: &Environment) {
        let command = environment.command.as_deref().unwrap_or("");
        self.show_provenance(parts![
            stack![strong(printable(name, 200)), clause(", begun on ", at.map(timestamp), "")],
            (!command.is_empty()).then_some("To reproduce it, with any hidden secret put back:"),
            Document::code(command)
        ]);
    }

    /// The first result's setup stands open, and those of the others are folded.
    pub(in crate::views) fn show_source(
        &mut self,
        name: &str,
        at: Option<Timestamp>,
        url: Option<&String>,
        env: &Environment,
    ) {
        let (is_first, setup) = (self.provenance.is_none(), setup(url, env));
        self.show_command(name, at, env);
        self.show_provenance(if is_first { setup } else { vec![Document::folded("Its machines and server", setup)] });
    }

    pub(in crate::views) fn show_setups(&mut self, set: &RunSet, at: Option<Timestamp>) {
        let (name, count) = (&set.name, set.setups.len());
        for (number, setup) in (1..).zip(&set.setups).take(MAX_SETUPS) {
            let name = if count > 1 { format!("{name}, result {number} of {count}") } else { name.clone() };
            match &setup.plan.imported {
                Some(origin) => self.show_provenance(parts![Document::heading(name), imported(origin)]),
                None => self.show_source(&name, at, setup.plan.target.url.as_ref(), &setup.environment),
            }
        }
        if count == 0 {
            self.show_provenance(vec![text!("{} does not say how it was measured.", strong(name))]);
        }
    }
}
