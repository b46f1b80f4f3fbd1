//! `docs/commands.md`, from the command line's definition.

use clap::{Arg, Command};

const OPENING: &str = "# Commands

Every command and flag, as `--help` gives them. Flags may also come from a [`tailmark.toml`](install.md#settings-in-a-file).
A test keeps this page current, and `TAILMARK_UPDATE_DOCS=1 cargo test --workspace --lib reference` writes it anew.
";

/// Each command that the help shows, with its name as in `tailmark corpus stats`.
pub fn commands(command: &Command, path: &str) -> Vec<(String, Command)> {
    let shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    let below = shown.flat_map(|inner| commands(inner, &format!("{path} {}", inner.get_name())));
    [(path.to_string(), command.clone())].into_iter().chain(below).collect()
}

pub fn page(cli: &Command) -> String {
    let mut all = commands(cli, "tailmark").split_off(1);
    all.retain(|(_, command)| !command.is_subcommand_required_set());
    let mut page = format!("{OPENING}\n| Command | Purpose |\n|---|---|\n");
    for (path, command) in &all {
        let name = &path["tailmark ".len()..];
        page += &format!("| [`{name}`](#{}) | {} |\n", name.replace(' ', "-"), cell(command.get_about()));
    }
    page += &format!("\n{}\n\nEvery command takes:\n{}", crate::exit::HELP, table("Flag", &shown(cli)));
    let run = cli.find_subcommand("run").unwrap();
    all.iter().fold(page, |page, (path, command)| page + &section(path, command, run))
}

fn shown(command: &Command) -> Vec<&Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set()).collect()
}

fn section(path: &str, command: &Command, run: &Command) -> String {
    let examples = super::examples(path).unwrap_or_default();
    let mut text = format!("\n## `{}`\n\n```sh\n{examples}\n```\n", &path["tailmark ".len()..]);
    let rows_of_run: Vec<_> = shown(run).into_iter().filter(|_| command.get_name() != "run").map(row).collect();
    let (as_for_run, own): (Vec<_>, Vec<_>) = shown(command).into_iter().partition(|it| rows_of_run.contains(&row(it)));
    text.extend(by_heading(&own).iter().map(|(heading, args)| table(heading, args)));

    let shared: Vec<_> = by_heading(&shown(run)).iter().filter_map(|group| summary(group, &as_for_run)).collect();
    if !shared.is_empty() {
        text += &format!("\nAs for [`run`](#run): {}.\n", shared.join("; "));
    }
    let closing = command.get_after_help().map(ToString::to_string).filter(|it| it != crate::exit::HELP);
    text + &closing.map(|it| format!("\n{it}\n")).unwrap_or_default()
}

/// Which of a group of `run`'s flags are among `taken`, in the fewest words.
fn summary((heading, group): &(&str, Vec<&Arg>), taken: &[&Arg]) -> Option<String> {
    let (has, lacks): (Vec<&Arg>, Vec<&Arg>) = group.iter().partition(|arg| taken.iter().any(|it| row(it) == row(arg)));
    let list = |args: &[&Arg]| {
        args.iter().map(|arg| format!("`--{}`", arg.get_long().unwrap_or_default())).collect::<Vec<_>>().join(", ")
    };
    match (has.len(), lacks.len()) {
        (0, _) => None,
        (_, 0) => Some(format!("all of *{heading}*")),
        (some, others) if some > others => Some(format!("*{heading}* but for {}", list(&lacks))),
        _ => Some(list(&has)),
    }
}

fn by_heading<'a>(args: &[&'a Arg]) -> Vec<(&'a str, Vec<&'a Arg>)> {
    let mut groups: Vec<(&str, Vec<&Arg>)> = Vec::new();
    for arg in args {
        let heading = arg.get_help_heading().unwrap_or("Argument");
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, group)) => group.push(arg),
            None => groups.push((heading, vec![arg])),
        }
    }
    groups
}

fn table(heading: &str, args: &[&Arg]) -> String {
    format!("\n| {heading} | Meaning |\n|---|---|\n{}", args.iter().map(|arg| row(arg)).collect::<String>())
}

fn row(arg: &Arg) -> String {
    let takes_values = arg.get_action().takes_values();
    let value = arg.get_value_names().filter(|_| takes_values).map(|names| names[0].to_string());
    let flag = arg.get_long().map(|long| match arg.get_short() {
        Some(short) => format!("-{short}, --{long}"),
        None => format!("--{long}"),
    });
    let name = flag.into_iter().chain(value).collect::<Vec<_>>().join(" ");

    let choices: Vec<_> = arg.get_possible_values().iter().map(|it| it.get_name().to_string()).collect();
    let has_choices = takes_values && !choices.is_empty() && !arg.is_hide_possible_values_set();
    let default = arg.get_default_values().first().filter(|_| takes_values);
    let parts = [
        arg.get_help().map(ToString::to_string),
        default.map(|value| format!("[default: {}]", value.to_string_lossy())),
        has_choices.then(|| format!("[one of: {}]", choices.join(", "))),
    ];
    let meaning = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    format!("| `{}` | {} |\n", cell(Some(name)), cell(Some(meaning)))
}

fn cell(text: Option<impl ToString>) -> String {
    text.map(|it| it.to_string().replace('|', "\\|")).unwrap_or_default()
}
