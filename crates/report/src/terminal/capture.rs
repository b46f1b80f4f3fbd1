//! What `env capture` found.

use std::collections::BTreeMap;

use tailmark_core::{EnvCapture, Machine};
use tailmark_util::text::{counted, grouped, printable};

use crate::document::{Document, passage};
use crate::paint::{BOLD, paint};
use crate::table::Table;

type Row = (&'static str, Option<String>);

pub fn capture(capture: &EnvCapture) -> String {
    setup(capture).to_string()
}

pub(crate) fn setup(capture: &EnvCapture) -> Document {
    let environment = &capture.environment;
    let (server, deployment) = (&environment.server, &environment.deployment);
    let corpus = capture.corpus.as_ref().map(|file| format!("{}, sha256 {}", file.path, file.sha256));
    let general =
        [("version", Some(environment.tailmark.clone())), ("command", environment.command.clone()), ("corpus", corpus)];
    let engine = format!("{} {}", server.engine, server.version.as_deref().unwrap_or(""));
    let settings = format!("{} visible; --json lists them", server.settings.len());
    let image = deployment
        .image
        .as_ref()
        .map(|it| format!("{} ({})", it.name, it.digest.as_deref().unwrap_or("digest not found")));
    let of_server = [
        ("URL", capture.url.clone()),
        ("engine", capture.url.as_ref().map(|_| engine)),
        ("model", deployment.model.clone()),
        ("revision", deployment.revision.clone()),
        ("context", server.context_tokens.map(|tokens| format!("{} tokens", grouped(tokens.into())))),
        ("settings", (!server.settings.is_empty()).then_some(settings)),
        ("command", deployment.command.clone()),
        ("image", image),
    ];
    let unknown = || vec![("machine", capture.url.as_ref().map(|_| "not known; --on 'ssh HOST' asks it".into()))];
    let sections = [
        section("tailmark", general.into_iter().chain(pairs("note", &environment.notes))),
        section("Server", of_server.into_iter().chain(pairs("variable", &deployment.variables))),
        section("Server's machine", deployment.machine.as_ref().map_or_else(unknown, machine)),
        section(
            "Client's machine",
            machine(&environment.client).into_iter().chain(pairs("variable", &environment.variables)),
        ),
    ];
    Document::spaced(sections)
}

fn machine(machine: &Machine) -> Vec<Row> {
    let limited = |limit: Option<String>| limit.map(|limit| format!(", limited to {limit}")).unwrap_or_default();
    let cores = counted(machine.cores as u64, "core") + &limited(machine.cpu_limit.map(|limit| format!("{limit:.2}")));
    let memory_limit = limited(machine.memory_limit_bytes.map(|limit| limit.to_string()));
    vec![
        ("system", Some(format!("{} {} {}", machine.os, machine.arch, machine.kernel.as_deref().unwrap_or("")))),
        ("CPU", Some(machine.cpu.iter().cloned().chain([cores]).collect::<Vec<_>>().join(", "))),
        ("memory", machine.memory_bytes.map(|memory| format!("{memory}{memory_limit}"))),
        ("GPUs", Some(machine.gpu_summary().unwrap_or("none that nvidia-smi lists".into()))),
        ("driver", machine.driver.clone()),
    ]
}

fn pairs(label: &'static str, pairs: &BTreeMap<String, String>) -> impl Iterator<Item = Row> {
    pairs.iter().map(move |(name, value)| (label, Some(format!("{name}={value}"))))
}

/// `None` where no row is known.
fn section(title: &str, rows: impl IntoIterator<Item = Row>) -> Option<Document> {
    let mut table = Table::new(&[0, 1]);
    for (label, value) in rows {
        value.into_iter().for_each(|value| table.row([format!("  {label:8}"), printable(&value, 2000)]));
    }
    (!table.is_empty()).then(|| passage![paint(BOLD, title), "\n", table])
}
