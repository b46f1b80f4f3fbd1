//! Where a result came from: the machines, the server, and the command that reproduces it.

pub(super) mod page;

use std::collections::BTreeMap;

use tailmark_core::{EnvCapture, Machine};

use crate::format::{clause, counted, grouped, list, printable};
use crate::model::{Answer, Document, Table, Tone};

type Fact = (&'static str, Option<String>);

/// What `env capture` found: the server in a sentence, and the facts that most often explain a result.
pub fn result(it @ EnvCapture { url, environment, .. }: &EnvCapture) -> Document {
    let (server, deployment) = (&environment.server, &environment.deployment);
    let answer = match url {
        Some(url) => {
            let engine = format!("{}{}", server.engine, clause(" ", server.version.as_ref(), ""));
            let model = clause(" serves ", deployment.model.as_ref(), "");
            let gpus = clause(" on ", deployment.machine.as_ref().and_then(Machine::gpu_summary), "");
            let answer = Answer::new(Tone::Neutral, printable(&format!("{engine} at {url}{model}{gpus}."), 400));
            answer
                .note(format!("It shows {}; --json lists them.", counted(server.settings.len(), "setting")))
                .note(deployment.machine.is_none().then(|| "Its machine is unknown; --on 'ssh HOST' asks it.".into()))
        }
        None => Answer::new(Tone::Neutral, "Only this machine was captured; --url adds a server."),
    };
    let of_server = [
        ("revision", deployment.revision.clone()),
        ("context", server.context_tokens.map(|tokens| format!("{} tokens", grouped(tokens)))),
        ("image", deployment.image.as_ref().map(|it| it.name.clone())),
        ("command", deployment.command.clone()),
    ];
    let of = |owner: &str, facts: Vec<Fact>| {
        let row = |(label, value): Fact| (format!("{owner} {label}"), value.map(|it| printable(&it, 80)));
        Vec::from_iter(facts.into_iter().map(row))
    };
    let its_machine = deployment.machine.as_ref().map(machine).unwrap_or_default();
    let rows = [of("server", of_server.into()), of("server", its_machine), of("client", machine(&environment.client))];
    stack![answer, Document::from(Table::pairs(rows.concat())).abridging([capture(it)])]
}

/// Every fact, under its owner.
fn capture(EnvCapture { url, environment, corpus, .. }: &EnvCapture) -> Document {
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
