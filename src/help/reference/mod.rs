//! `docs/commands.md`: the commands from the command line's definition, then the tables for look-up.

mod limits;
mod tables;

use clap::{Arg, Command};

use self::tables::{cell, table};

const OPENING: &str = "# Reference

Generated from the code; `TAILMARK_UPDATE_DOCS=1 cargo test --workspace --lib reference` writes it again.
Flags may also come from a [`tailmark.toml`](running.md#settings-in-a-file).
";

/// How the paragraph of a command's help begins that lists its exit codes.
const EXIT_CODES: &str = "Exit codes: ";

/// Each command that the help shows, with its name as in `tailmark corpus stats`.
pub fn commands(command: &Command, path: &str) -> Vec<(String, Command)> {
    let shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    let below = shown.flat_map(|inner| commands(inner, &format!("{path} {}", inner.get_name())));
    [(path.to_string(), command.clone())].into_iter().chain(below).collect()
}

pub fn page(cli: &Command) -> String {
    let mut all = commands(cli, "tailmark").split_off(1);
    all.retain(|(_, command)| !command.is_subcommand_required_set());
    let appendices = [
        ("Exit codes", exit_codes(&all)),
        ("Metric keys", tables::metrics()),
        ("Warning codes", tables::warnings()),
        ("Failure kinds", tables::failures()),
        ("Experiment file keys", tables::experiment_keys()),
        ("Simulator settings", tables::simulator_settings()),
        ("Limits", limits::table()),
    ];
    let link = |text: &str, heading: &str| format!("[{text}](#{})", heading.to_lowercase().replace(' ', "-"));
    let links: Vec<_> = appendices.iter().map(|(heading, _)| link(heading, heading)).collect();
    let purposes = all.iter().map(|(path, command)| {
        let name = &path["tailmark ".len()..];
        [link(&format!("`{name}`"), name), cell(command.get_about())]
    });
    let mut page = format!("{OPENING}\n{}\n{}", links.join(" · "), table(["Command", "Purpose"], purposes));
    page += &format!("\nEvery command takes:\n{}", flags("Flag", &shown(cli)));
    let run = cli.find_subcommand("run").unwrap();
    page.extend(all.iter().map(|(path, command)| section(path, command, run)));
    page.extend(appendices.map(|(heading, text)| format!("\n## {heading}\n{text}")));
    page
}

/// The paragraphs that a command's help ends in.
fn closing(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    text.split_terminator("\n\n").map(String::from).collect()
}

fn exit_codes(all: &[(String, Command)]) -> String {
    let own = all.iter().flat_map(|(path, command)| closing(command).into_iter().map(move |text| (path, text)));
    let own = own.filter(|(_, text)| text != crate::exit::HELP).map(|(path, text)| (format!("`{path}`"), text));
    let displays = "`tailmark show`, and `tailmark report` without `--fail-on-regression`".into();
    let displays = (displays, format!("{EXIT_CODES}0 whatever the results say, 2 bad usage or input."));
    let all = [("Any but those below".into(), crate::exit::HELP.into()), displays].into_iter().chain(own);
    let rows = all.filter_map(|(name, text)| Some([name, cell(Some(text.strip_prefix(EXIT_CODES)?))]));
    format!(
        "\nThe last line on standard error gives the reason for any code but 0.\n{}",
        table(["Command", "Codes"], rows)
    )
}

fn shown(command: &Command) -> Vec<&Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set()).collect()
}

fn section(path: &str, command: &Command, run: &Command) -> String {
    let examples = super::examples(path).unwrap_or_default();
    let mut text = format!("\n## `{}`\n\n```sh\n{examples}\n```\n", &path["tailmark ".len()..]);
    let rows_of_run: Vec<_> = shown(run).into_iter().filter(|_| command.get_name() != "run").map(row).collect();
    let (as_for_run, own): (Vec<_>, Vec<_>) = shown(command).into_iter().partition(|it| rows_of_run.contains(&row(it)));
    text.extend(by_heading(&own).iter().map(|(heading, args)| flags(heading, args)));

    let shared: Vec<_> = by_heading(&shown(run)).iter().filter_map(|group| summary(group, &as_for_run)).collect();
    if !shared.is_empty() {
        text += &format!("\nAs for [`run`](#run): {}.\n", shared.join("; "));
    }
    text.extend(closing(command).iter().filter(|it| !it.starts_with(EXIT_CODES)).map(|it| format!("\n{it}\n")));
    text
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
        (some, others) if some > others => Some(format!("*{heading}* except {}", list(&lacks))),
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

fn flags(heading: &str, args: &[&Arg]) -> String {
    table([heading, "Meaning"], args.iter().map(|arg| row(arg)))
}

fn row(arg: &Arg) -> [String; 2] {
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
    [format!("`{}`", cell(Some(name))), cell(Some(meaning))]
}
