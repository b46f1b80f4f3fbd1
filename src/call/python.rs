//! `python/tailmark/_commands.py`, from the commands' keys: a typed function for each command.

use std::path::Path;

use tailmark::spec::{Arity, Key, PathKind};

use crate::cli;
use crate::subcommand::Subcommand;

const HEADER: &str = r#""""A function for each command. `TAILMARK_UPDATE_DOCS=1 cargo test --lib python` generates this file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from ._process import StrPath
from ._result import Result, execute
"#;

/// The first is for shells, and the others are written by hand.
const LEFT_OUT: [&str; 3] = ["completions", "schema", "sim.serve"];

/// Each with its type, default and help.
const COMMON: [[&str; 4]; 3] = [
    [
        "config",
        "StrPath | bool",
        "True",
        "A settings file; True for the working folder's tailmark.toml, False for none",
    ],
    ["verbose", "bool", "False", "Keep every table and warning in the text"],
    ["progress", "bool", "True", "Show progress while the command runs"],
];

fn module() -> String {
    let cli = cli::command();
    let mut functions = Vec::new();
    for command in cli::subcommands().iter().filter(|it| !LEFT_OUT.contains(&it.name)) {
        let definition = command.name.split('.').fold(&cli, |outer, name| outer.find_subcommand(name).unwrap());
        if !definition.is_hide_set() && !definition.is_subcommand_required_set() {
            functions.push((identifier(command.name), function(command, &definition.get_about().unwrap().to_string())));
        }
    }
    let names: String = functions.iter().map(|(name, _)| format!("    \"{name}\",\n")).collect();
    format!("{HEADER}\n__all__ = [\n{names}]\n{}", functions.into_iter().map(|(_, text)| text).collect::<String>())
}

/// A Python keyword gets a trailing underscore.
fn identifier(name: &str) -> String {
    let is_keyword = ["import", "from", "in", "as", "for", "with", "class", "global"].contains(&name);
    name.replace(['.', '-'], "_") + if is_keyword { "_" } else { "" }
}

fn function(command: &Subcommand, about: &str) -> String {
    let keys = command.keys.iter().filter(|key| !key.is_hidden && key.flag != "json");
    let (positional, flags): (Vec<&Key>, Vec<&Key>) = keys.partition(|key| key.syntax.is_positional);
    let mut parameters: Vec<_> = positional.iter().map(|key| parameter(key)).collect();
    parameters.extend(positional.iter().all(|key| key.syntax.arity != Arity::Many).then(|| "*".into()));
    parameters.extend(flags.iter().map(|key| parameter(key)));
    parameters.extend(COMMON.map(|[name, kind, default, _]| format!("{name}: {kind} = {default}")));

    let help = positional.iter().chain(&flags).map(|key| {
        let default = key.default.map(|text| format!(" [default: {text}]")).unwrap_or_default();
        format!("{}: {}{default}", identifier(key.flag), key.help.replace('\\', "\\\\"))
    });
    let help = help.chain(COMMON.map(|[name, .., help]| format!("{name}: {help}")));
    format!(
        "\n\ndef {}(\n{}) -> Result:\n    \"\"\"{about}.\n\n    Args:\n{}    \"\"\"\n    return execute(\"{}\", **locals())\n",
        identifier(command.name),
        parameters.iter().map(|it| format!("    {it},\n")).collect::<String>(),
        help.map(|it| format!("        {it}\n")).collect::<String>(),
        command.name,
    )
}

/// No flag is required, since a settings file may give it.
fn parameter(key: &Key) -> String {
    let name = identifier(key.flag);
    match (key.syntax.is_positional, key.syntax.arity) {
        (_, Arity::Switch) => format!("{name}: bool | None = None"),
        (true, Arity::Many) => format!("*{name}: StrPath | Sequence[StrPath]"),
        (true, Arity::One) if key.required_unless == Some(&[]) => format!("{name}: StrPath"),
        (true, Arity::One) => format!("{name}: StrPath | None = None"),
        (false, _) => format!("{name}: {} | None = None", value_type(key)),
    }
}

/// A key's parser is asked which kinds of value it takes.
fn value_type(key: &Key) -> String {
    let takes = |text: &str| (key.check)(text.as_ref()).is_ok();
    let syntax = &key.syntax;
    let one = match key.path {
        Some(PathKind::Always | PathKind::UnlessUrl | PathKind::IfExists) => "StrPath".into(),
        None if !syntax.choices.is_empty() => format!("Literal{:?}", syntax.choices),
        None if takes("any ? text") => "str".into(),
        None => {
            let number = if takes("0.5") || takes("4.5") { ("float", true) } else { ("int", takes("1") || takes("8")) };
            let kinds = [number, ("timedelta", takes("1.0s")), ("datetime", takes("2026-03-01T14:30:00+00:00"))];
            let kinds = kinds.into_iter().filter(|(_, is_taken)| *is_taken).map(|(kind, _)| kind);
            kinds.chain(["str"]).collect::<Vec<_>>().join(" | ")
        }
    };
    let is_list = syntax.arity == Arity::Many || syntax.lists_numbers;
    let is_table = syntax.table_joint != Some("=") || syntax.value_name.contains('=');
    let list = if is_list { format!(" | Sequence[{one}]") } else { String::new() };
    format!("{one}{list}{}", if is_table { " | Mapping[str, Any]" } else { "" })
}

#[test]
fn the_python_module_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("python/tailmark/_commands.py");
    if std::env::var_os("TAILMARK_UPDATE_DOCS").is_some() {
        std::fs::write(&path, module()).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).is_ok_and(|stored| stored == module()),
        "python/tailmark/_commands.py is stale; run: TAILMARK_UPDATE_DOCS=1 cargo test --workspace --lib python"
    );
}
