//! Which of a file's settings a command takes: its table wins over the shared keys, and its flags over both.

use std::collections::HashSet;

use clap::{Arg, Command};

use super::file::{File, run_of};
use super::layers::{SHAPES, Setting, Settings, find, takes};
use super::{Asked, trust};

/// The line of a flag of the command line.
pub const NO_LINE: usize = 0;
const OF_A_PRESET: [&str; 8] =
    ["prompt-tokens", "output-tokens", "mix", "prefix-tokens", "prefixes", "turns", "turn-tokens", "think-time"];
const OF_RATES: [&str; 4] = ["start-rate", "max-rate", "target-rate", "arrivals"];
const OF_USERS: [&str; 3] = ["start-concurrency", "max-concurrency", "target-concurrency"];
const OF_A_HOST: [&str; 5] = ["api-key-env", "api-key", "header", "dcgm-url", "gpu-command"];

pub struct Merged {
    pub taken: Settings,
    /// The keys that no flag replaced and that still don't apply, each with why.
    pub left_out: Vec<String>,
}

pub fn merge(file: &File, given: &Settings, asked: &Asked, cli: &Command) -> Merged {
    let (name, command) = (asked.path.join("."), asked.command);
    let own = file.tables.get(&name).cloned().unwrap_or_default();
    let applies = |setting: &&Setting| {
        find(command, &setting.flag).is_some_and(|arg| !arg.is_hide_set())
            && find(run_of(cli), &setting.flag).is_some_and(|arg| is_shared_with(&name, arg))
    };
    let shared = Settings(file.shared.0.iter().filter(applies).cloned().collect());
    let mut all =
        [&shared, &own, given].into_iter().fold(Settings::default(), |all, later| overlaid(all, later, asked));

    // Files in place of a server take its flags away too.
    let files = command.get_positionals().filter(|arg| asked.matches.contains_id(arg.get_id().as_str()));
    let barred: Vec<_> = files.flat_map(|arg| command.get_arg_conflicts_with(arg)).filter_map(Arg::get_long).collect();
    all.0.retain(|setting| setting.line == NO_LINE || !barred.contains(&&*setting.flag));

    let mut left_out = Vec::new();
    if let Some(url) = own.get("url").or(file.shared.get("url")) {
        let (is_far, is_other) = (trust::leads_elsewhere(given, url), trust::names_another_server(given, url));
        let is_of_url = |flag: &str| match flag {
            "metrics-url" => is_other,
            _ => is_far && OF_A_HOST.contains(&flag),
        };
        let gone = all.0.extract_if(.., |it| it.line != NO_LINE && is_of_url(&it.flag));
        left_out.extend(gone.map(|it| format!("{}, which is for the file's own url", it.key())));
    }
    while let Some((at, leader)) = first_idle(&all, command) {
        left_out.push(format!("{}, which needs --{leader}", all.0.remove(at).key()));
    }
    all.0.retain(|setting| setting.line != NO_LINE);
    Merged { taken: all, left_out }
}

/// One flag may mean different things: `run`'s `output_tokens` would cut `eval`'s answers short, and its `rate` would
/// make a sweep of one point.
fn is_shared_with(command: &str, of_run: &Arg) -> bool {
    let (flag, heading) = (of_run.get_long().unwrap_or_default(), of_run.get_help_heading().unwrap_or_default());
    match command {
        "run" | "capacity" | "doctor" | "sim.sweep" => true,
        "sweep" => !SHAPES.contains(&flag),
        "experiment" => flag != "set",
        "eval" | "drift" | "env.capture" => ["Target", "Guards"].contains(&heading) || flag == "note",
        "compare" => heading == "Verdict" || flag == "slo",
        "report" => ["margin", "restart-noise", "allow-different-workloads"].contains(&flag),
        "sim.serve" => ["sim", "set"].contains(&flag),
        "sim.predict" => heading != "Target" || ["sim", "set"].contains(&flag),
        "sim.fit" => {
            (["Target", "Guards"].contains(&heading) || flag == "tokenizer") && !["sim", "set"].contains(&flag)
        }
        "corpus.stats" | "corpus.export" => flag == "tokenizer",
        _ => false,
    }
}

/// Beside the conflicts that clap knows, there are those that a command finds in the values.
fn overlaid(mut earlier: Settings, later: &Settings, asked: &Asked) -> Settings {
    let value = |flag: &str| later.get(flag).and_then(|it| it.values().first());
    let has_steps =
        ["rate", "concurrency"].into_iter().filter_map(value).any(|it| it.contains(',') || it.contains(".."));
    let displaced: [(bool, &[&str]); 4] = [
        (value("workload").is_some(), &OF_A_PRESET),
        (value("by").is_some_and(|axis| axis == "concurrency"), &OF_RATES),
        (value("by").is_some_and(|axis| axis == "rate"), &OF_USERS),
        (has_steps && asked.path != ["sweep"], &["requests"]),
    ];
    earlier.0.retain(|old| !displaced.iter().any(|(is_so, flags)| *is_so && flags.contains(&&*old.flag)));

    let key_of = |note: &String| note.split('=').next().unwrap_or_default().trim().to_string();
    let renewed: HashSet<_> = later.get("note").into_iter().flat_map(Setting::values).map(key_of).collect();
    let is_cleared = later.get("note").is_some() && renewed.is_empty();
    for notes in earlier.0.iter_mut().filter(|it| it.flag == "note").filter_map(|it| it.values.as_mut()) {
        notes.retain(|note| !is_cleared && !renewed.contains(&key_of(note)));
    }
    earlier.under(later, asked.command)
}

/// A setting of the file that only refines a flag which is not set, and that flag.
fn first_idle(all: &Settings, command: &Command) -> Option<(usize, &'static str)> {
    let missing = |setting: &Setting| {
        let is_of_rows = find(command, &setting.flag).is_some_and(|arg| arg.get_help_heading() == Some("Corpus"));
        let leaders: &[&'static str] = match &*setting.flag {
            "fail-on-regression" => &["compare"],
            "on-inconclusive" => &["fail-on-regression", "slo"],
            "max-repeats" => &["fail-on-regression", "until"],
            "arrivals" => &["rate"],
            "speed" => &["replay"],
            flag if flag == "replay" || (is_of_rows && flag != "corpus") => &["corpus"],
            _ => &[],
        };
        let is_led = leaders.iter().any(|leader| all.get(leader).is_some());
        leaders.iter().copied().find(|leader| !is_led && takes(command, leader))
    };
    all.0.iter().enumerate().filter(|(_, it)| it.line != NO_LINE).find_map(|(at, it)| Some((at, missing(it)?)))
}
