//! The command line's definition, with the examples that its help ends in.

#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use clap::Command;

/// For each command, a line such as `[tailmark corpus stats]` and then shell text.
const EXAMPLES: &str = include_str!("examples.txt");

pub fn command() -> Command {
    with_examples(crate::cli::command(), "tailmark")
}

fn examples(path: &str) -> Option<&'static str> {
    let (_, rest) = EXAMPLES.split_once(&format!("[{path}]\n"))?;
    rest.split("\n[tailmark").next().map(str::trim_end)
}

fn with_examples(command: Command, path: &str) -> Command {
    let command = command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        with_examples(inner, &path)
    });
    let Some(examples) = examples(path) else { return command };
    let style = *command.get_styles().get_header();
    let lines: String = examples.lines().map(|line| format!("\n  {line}")).collect();
    let rest = command.get_after_help().map(|text| format!("\n\n{text}")).unwrap_or_default();
    command.after_help(format!("{style}Examples:{style:#}{lines}{rest}"))
}
