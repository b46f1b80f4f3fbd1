use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ErrorKind};

use super::*;

#[path = "../../tests/cli/manual.rs"]
mod manual;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// In the README and the pages that are written by hand, as `wc -w` counts them.
const MAX_WORDS: usize = 15_000;

fn read(path: PathBuf) -> (PathBuf, String) {
    let page = std::fs::read_to_string(&path).unwrap();
    (path, page)
}

/// The README, and the pages under `docs/`.
fn pages() -> Vec<(PathBuf, String)> {
    let paths = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    paths.chain([Path::new(ROOT).join("README.md")]).map(read).collect()
}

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
    let (mut faults, mut count) = (Vec::new(), 0);
    for (path, page) in pages() {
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
fn the_manual_is_short() {
    let pages = pages().into_iter().filter(|(path, _)| !path.ends_with("commands.md"));
    let words: usize = pages.map(|(_, page)| page.split_whitespace().count()).sum();
    assert!(words <= MAX_WORDS, "the manual has {words} words; move details to the help or a doc comment");
}

fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2)
}

fn links(page: &str) -> Vec<String> {
    prose(page)
        .flat_map(|text| text.split("](").skip(1))
        .filter_map(|rest| Some(rest.split_once(')')?.0.into()))
        .collect()
}

/// Those that GitHub gives to a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = prose(page).flat_map(str::lines).filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_ ".contains(c);
    headings.map(|(_, text)| text.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (mut broken, mut count) = (Vec::new(), 0);
    for (path, page) in pages().into_iter().chain([read(Path::new(ROOT).join("CHANGELOG.md"))]) {
        for link in links(&page).into_iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            count += 1;
            if !target.exists() || !(anchor.is_empty() || anchors(&read(target).1).contains(&anchor.into())) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    assert!(count > 50, "only {count} links were found");
}

#[test]
fn the_readme_lists_every_page() {
    let listed = links(&read(Path::new(ROOT).join("README.md")).1);
    for (path, _) in pages().iter().filter(|(path, _)| !path.ends_with("README.md")) {
        assert!(listed.iter().any(|link| path.ends_with(link)), "{}", path.display());
    }
}
