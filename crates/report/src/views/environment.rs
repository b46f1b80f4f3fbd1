//! Where a result came from: the machines, the server, and the command that reproduces it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tailmark_analysis::RunSet;
use tailmark_core::{EnvCapture, Environment, ImportSource, Machine};

use crate::format::{clause, counted, grouped, list, printable, timestamp};
use crate::model::{Document, Report, Table, strong};

/// How many of a run set's results have their setup shown.
const MAX_SETUPS: usize = 3;

type Fact = (&'static str, Option<String>);

/// What `env capture` found.
pub fn capture(EnvCapture { url, environment, corpus, .. }: &EnvCapture) -> Document {
    let (server, deployment) = (&environment.server, &environment.deployment);
    let corpus = corpus.as_ref().map(|file| format!("{}, sha256 {}", file.path, file.sha256));
    let general =
        [("version", Some(environment.tailmark.clone())), ("command", environment.command.clone()), ("corpus", corpus)];
    let settings = Some(server.settings.len()).filter(|count| *count > 0);
    let image = deployment.image.as_ref();
    let of_server = [
        ("URL", url.clone()),
        ("engine", url.as_ref().map(|_| format!("{} {}", server.engine, server.version.as_deref().unwrap_or("")))),
        ("model", deployment.model.clone()),
        ("revision", deployment.revision.clone()),
        ("context", server.context_tokens.map(|tokens| format!("{} tokens", grouped(tokens)))),
        ("settings", settings.map(|count| format!("{count} visible; --json lists them"))),
        ("command", deployment.command.clone()),
        ("image", image.map(|it| format!("{} ({})", it.name, it.digest.as_deref().unwrap_or("digest not found")))),
    ];
    let unknown = || vec![("machine", url.as_ref().map(|_| "not known; --on 'ssh HOST' asks it".into()))];
    Document::spaced([
        facts("tailmark", &general, ("note", &environment.notes)),
        facts("Server", &of_server, ("variable", &deployment.variables)),
        facts("Server's machine", &deployment.machine.as_ref().map_or_else(unknown, machine), ("", &BTreeMap::new())),
        facts("Client's machine", &machine(&environment.client), ("variable", &environment.variables)),
    ])
}

fn machine(machine: &Machine) -> Vec<Fact> {
    let cpu_limit = clause(", limited to ", machine.cpu_limit.map(|limit| format!("{limit:.2}")), "");
    let memory_limit = clause(", limited to ", machine.memory_limit_bytes, "");
    vec![
        ("system", Some(format!("{} {} {}", machine.os, machine.arch, machine.kernel.as_deref().unwrap_or("")))),
        ("CPU", list([machine.cpu.clone(), Some(counted(machine.cores, "core") + &cpu_limit)])),
        ("memory", machine.memory_bytes.map(|memory| format!("{memory}{memory_limit}"))),
        ("GPUs", Some(machine.gpu_summary().unwrap_or("none that nvidia-smi lists".into()))),
        ("driver", machine.driver.clone()),
    ]
}

/// The known facts, then each `name=value` under one label. Empty if there are none.
fn facts(title: &str, facts: &[Fact], (label, map): (&'static str, &BTreeMap<String, String>)) -> Document {
    let all = facts.iter().cloned().chain(map.iter().map(|(name, value)| (label, Some(format!("{name}={value}")))));
    let rows = all.map(|(label, value)| (format!("  {label:8}"), value.map(|value| printable(&value, 2000))));
    Document::from(Table::pairs(rows)).under(Document::heading(title))
}

fn settings<'a>(settings: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Table {
    Table::pairs(settings.into_iter().map(|(name, value)| (printable(name, 100), value.map(|it| printable(&it, 300)))))
}

/// The machines, the server and its settings.
pub(super) fn setup(url: Option<&String>, environment: &Environment) -> Vec<Document> {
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
    pub(super) fn show_command(&mut self, name: &str, at: Option<Timestamp>, environment: &Environment) {
        let command = environment.command.as_deref().unwrap_or("");
        self.show_provenance(parts![
            stack![strong(printable(name, 200)), clause(", begun on ", at.map(timestamp), "")],
            (!command.is_empty()).then_some("To reproduce it, with any hidden secret put back:"),
            Document::code(command)
        ]);
    }

    /// The first result's setup stands open, and those of the others are folded.
    pub(super) fn show_source(&mut self, name: &str, at: Option<Timestamp>, url: Option<&String>, env: &Environment) {
        let (is_first, setup) = (self.provenance.is_none(), setup(url, env));
        self.show_command(name, at, env);
        self.show_provenance(if is_first { setup } else { vec![Document::folded("Its machines and server", setup)] });
    }

    pub(super) fn show_setups(&mut self, set: &RunSet, at: Option<Timestamp>) {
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
