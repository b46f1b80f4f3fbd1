use std::path::Path;

use clap::error::{ContextKind, ErrorKind};

use super::*;

#[path = "../../tests/cli/manual.rs"]
mod manual;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The command that `words` call, or why they can't be parsed. Prose may name a command without all that it needs.
fn parsed(words: &[String], may_be_partial: bool) -> Result<String, String> {
    match crate::cli::command().try_get_matches_from(words) {
        Ok(matches) => {
            let names = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
            Ok(names.fold("tailmark".into(), |path, (name, _)| format!("{path} {name}")))
        }
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => Ok(String::new()),
            ErrorKind::MissingRequiredArgument | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
                if may_be_partial =>
            {
                Ok(String::new())
            }
            ErrorKind::InvalidValue if may_be_partial && is_placeholder(&error) => Ok(String::new()),
            _ => Err(format!("{}\n{error}", words.join(" "))),
        },
    }
}

/// As in `tailmark schema NAME`.
fn is_placeholder(error: &clap::Error) -> bool {
    error.get(ContextKind::InvalidValue).is_some_and(|it| it.to_string().chars().all(|c| c.is_ascii_uppercase()))
}

#[test]
fn the_definition_is_sound() {
    command().debug_assert();
}

/// A rule that names a key which its command lacks is ignored, and so would a misspelt one be.
#[test]
fn every_rule_names_a_key_and_every_default_parses() {
    let all = crate::cli::subcommands();
    for key in all.iter().flat_map(|command| command.keys.iter()) {
        let rules = [&key.conflicts, key.requires, key.refines, key.required_unless.unwrap_or_default()];
        for name in rules.concat() {
            assert!(all.iter().any(|command| !command.keys.named(name).is_empty()), "--{}: {name}", key.flag);
        }
        assert!(key.default.is_none_or(|text| (key.check)(text.as_ref()).is_ok()), "--{}", key.flag);
    }
}

#[test]
fn every_command_has_examples_of_itself_that_parse_and_fit_a_narrow_terminal() {
    let all = reference::commands(&command(), "tailmark");
    for (path, mut command) in all.clone() {
        let script = examples(&path).unwrap_or_else(|| panic!("examples.txt has no [{path}]"));
        assert_eq!(command.render_help().to_string().matches("Examples:").count(), 1, "{path}");
        let calls = manual::calls(script);
        assert!(!calls.is_empty(), "{path}");
        for words in calls {
            let called = parsed(&words, false).unwrap_or_else(|why| panic!("{why}"));
            assert!(called.starts_with(&path), "{words:?} is no example of {path}");
        }
        assert_eq!(script.lines().find(|line| line.len() > 78), None);
    }
    assert_eq!(EXAMPLES.lines().filter(|line| line.starts_with('[')).count(), all.len(), "one is for no command");
}

#[test]
fn every_command_in_the_readme_and_the_docs_parses() {
    let pages = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let (mut faults, mut count) = (Vec::new(), 0);
    for path in pages.chain([Path::new(ROOT).join("README.md")]) {
        let page = std::fs::read_to_string(&path).unwrap();
        // A page that shows a tailmark.toml leaves flags to it.
        let has_settings = manual::settings(&page).is_some();
        let scripts = manual::blocks(&page, &["sh", "bash", "yaml"]).into_iter().map(|it| (it, has_settings));
        for (script, may_be_partial) in scripts.chain(manual::spans(&page).into_iter().map(|span| (span, true))) {
            for words in manual::calls(&script) {
                count += 1;
                faults.extend(parsed(&words, may_be_partial).err().map(|why| format!("{}: {why}", path.display())));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 100, "only {count} commands were found");
}

#[test]
fn the_reference_is_current() {
    let (path, page) = (Path::new(ROOT).join("docs/commands.md"), reference::page(&crate::cli::command()));
    if std::env::var_os("TAILMARK_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).is_ok_and(|stored| stored == page),
        "docs/commands.md is stale; run: TAILMARK_UPDATE_DOCS=1 cargo test --workspace --lib reference"
    );
}

#[test]
fn every_code_of_a_warning_is_explained() {
    let read = |file: &str| std::fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
    let schema: serde_json::Value = serde_json::from_str(&read("schema/result.json")).unwrap();
    let codes = schema["$defs"]["WarningCode"]["oneOf"][0]["enum"].as_array().unwrap();
    let explained = manual::spans(&read("docs/warnings.md"));
    let missing: Vec<_> = codes.iter().filter(|code| !explained.iter().any(|span| *code == span)).collect();
    assert!(missing.is_empty(), "docs/warnings.md lacks {missing:?}");
}
