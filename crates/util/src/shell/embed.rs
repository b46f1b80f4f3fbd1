//! A value inside a shell command, escaped for the quotes and the further shells that it stands in.

use super::{OPERATORS, quote, words};

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];
/// The options of `ssh` that take a value.
const SSH_OPTIONS: &str = "BbcDEeFIiJLlmOoPpQRSWw";
/// Stands for the value, so that the word that it begins is seen.
const STAND_IN: char = '\0';

/// What to write between `before` and `after`, so that `value` arrives unchanged.
pub(super) fn embed(before: &str, value: &str, after: &str) -> String {
    let rest = after.trim_start_matches(['\'', '"']).trim_start();
    escape(before, value, rest.is_empty() || rest.starts_with([';', '&', '|', ')']))
}

fn escape(before: &str, value: &str, ends_command: bool) -> String {
    let mut scanner = Scanner { text: before, at: 0 };
    let Err(Place { quoting, script }) = scanner.commands(false) else { return quote(value) };
    let value = match script {
        // As in `sh -c {script}`, the value is the whole of what that shell is to run.
        Some(script) if ends_command && script.trim().is_empty() => value.into(),
        Some(script) => escape(&script, value, ends_command),
        None => value.into(),
    };
    let has_open_escape = before.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    let follows_variable = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').ends_with('$');
    let separator = |quotes| if follows_variable { quotes } else { "" };
    match quoting {
        // A backslash and a line break are nothing to a shell.
        Quoting::None => format!("{}{}", if has_open_escape { "\n" } else { separator("\"\"") }, quote(&value)),
        Quoting::Single => value.replace('\'', r"'\''"),
        Quoting::Backslashes(special) => {
            let start = if has_open_escape { "\\" } else { separator(if special.contains('"') { "\"\"" } else { "" }) };
            let escaped = value.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]));
            start.chars().chain(escaped).collect()
        }
        Quoting::Literal => value,
        Quoting::Comment => value.replace('\n', " "),
    }
}

enum Quoting {
    None,
    Single,
    /// These characters need one.
    Backslashes(&'static str),
    Literal,
    Comment,
}

/// What surrounds the end of a text.
struct Place {
    quoting: Quoting,
    /// All that a further shell has read before it.
    script: Option<String>,
}

/// An `Err` says that the text has ended, and where.
type Scan<T = ()> = Result<T, Place>;

struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

struct HereDocument {
    end: String,
    is_literal: bool,
    is_script: bool,
}

const IN_QUOTES: &str = "\\$`\"";
const IN_EXPANSION: &str = "\\$`\"}";
const IN_DOCUMENT: &str = "\\$`";

impl Scanner<'_> {
    fn next(&mut self, quoting: Quoting) -> Scan<char> {
        let c = self.text[self.at..].chars().next().ok_or(Place { quoting, script: None })?;
        self.at += c.len_utf8();
        Ok(c)
    }

    fn takes(&mut self, expected: &str) -> bool {
        let is_there = self.text[self.at..].starts_with(expected);
        self.at += if is_there { expected.len() } else { 0 };
        is_there
    }

    /// Up to the end of the text, or of the parentheses that it `is_nested` in.
    fn commands(&mut self, is_nested: bool) -> Scan {
        let (first, mut start, mut documents) = (self.at, self.at, Vec::new());
        loop {
            let (text, at) = (self.text, self.at);
            // Only the command that the text ends in can pass the value on.
            let with_script = |place| Place { script: script_of(&text[start..]), ..place };
            match self.next(Quoting::None).map_err(with_script)? {
                '\\' => drop(self.next(Quoting::None).map_err(with_script)?),
                '\'' => while self.next(Quoting::Single).map_err(with_script)? != '\'' {},
                '"' => self.expanded('"', IN_QUOTES).map_err(|end| end.unwrap_or_else(with_script))?,
                '`' => self.backquotes(IN_DOCUMENT)?,
                '$' if self.takes("((") => self.arithmetic()?,
                '(' => self.commands(true)?,
                ')' if is_nested && !is_in_case(&text[first..at]) => return Ok(()),
                '#' if text[start..at].chars().next_back().is_none_or(char::is_whitespace) => {
                    while !text[self.at..].starts_with('\n') {
                        self.next(Quoting::Comment)?;
                    }
                }
                '<' if self.takes("<") && !self.takes("<") => {
                    self.takes("-");
                    documents.extend(HereDocument::of(&text[start..at], &text[self.at..]));
                }
                '\n' => {
                    documents.drain(..).try_for_each(|document| self.document(&document))?;
                    start = self.at;
                }
                c if OPERATORS.contains(c) && !text[..at].ends_with(['>', '<']) => start = self.at,
                _ => {}
            }
        }
    }

    /// Text in which `$` and backquotes act, up to `end`. Where the text ends first, the place is `Ok` if it lies in a
    /// command of its own.
    fn expanded(&mut self, end: char, special: &'static str) -> Result<(), Result<Place, Place>> {
        loop {
            match self.next(Quoting::Backslashes(special)).map_err(Err)? {
                c if c == end => return Ok(()),
                '\\' => drop(self.next(Quoting::Backslashes(special)).map_err(Err)?),
                '`' => self.backquotes(if special.contains('"') { IN_QUOTES } else { IN_DOCUMENT }).map_err(Ok)?,
                '$' if self.takes("((") => self.arithmetic().map_err(Ok)?,
                '$' if self.takes("(") => self.commands(true).map_err(Ok)?,
                '$' if self.takes("{") => self.expanded('}', IN_EXPANSION)?,
                _ => {}
            }
        }
    }

    fn arithmetic(&mut self) -> Scan {
        let mut depth = 2;
        while depth > 0 {
            match self.next(Quoting::Backslashes("\\$`\"'()"))? {
                '(' => depth += 1,
                ')' => depth -= 1,
                '\\' => drop(self.next(Quoting::Backslashes(IN_QUOTES))?),
                _ => {}
            }
        }
        Ok(())
    }

    fn backquotes(&mut self, special: &'static str) -> Scan {
        let start = self.at;
        let text = self.text;
        let with_script = |place| Place { script: Some(unescaped(&text[start..], special)), ..place };
        loop {
            match self.next(Quoting::Backslashes(special)).map_err(with_script)? {
                '`' => return Ok(()),
                '\\' => drop(self.next(Quoting::Backslashes(special)).map_err(with_script)?),
                _ => {}
            }
        }
    }

    fn document(&mut self, document: &HereDocument) -> Scan {
        let (text, start) = (self.text, self.at);
        for line in text[start..].split_inclusive('\n') {
            self.at += line.len();
            if line.trim_start_matches('\t').strip_suffix('\n') == Some(&document.end) {
                return Ok(());
            }
        }
        let script = |special| document.is_script.then(|| unescaped(&text[start..], special));
        if document.is_literal {
            return Err(Place { quoting: Quoting::Literal, script: script("") });
        }
        self.at = start;
        let with_script = |place| Place { script: script(IN_DOCUMENT), ..place };
        self.expanded(STAND_IN, IN_DOCUMENT).map_err(|end| end.unwrap_or_else(with_script))
    }
}

impl HereDocument {
    /// `rest` follows the `<<` of `command`.
    fn of(command: &str, rest: &str) -> Option<Self> {
        let word = words(rest).into_iter().next()?;
        let names_shell = words(command).iter().any(|word| SHELLS.contains(&program(&word.text)));
        let is_script = names_shell || script_of(&format!("{command} ")).is_some_and(|script| script.is_empty());
        Some(Self { is_literal: word.span.len() > word.text.len(), end: word.text, is_script })
    }
}

fn unescaped(text: &str, special: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        plain.push(chars.next_if(|next| c == '\\' && special.contains(*next)).unwrap_or(c));
    }
    plain
}

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// The start of the script that the unfinished `command` hands to `ssh`, `sh -c`, `eval` or `trap`, if it ends in one.
fn script_of(command: &str) -> Option<String> {
    let command = format!("{command}{STAND_IN}");
    let (written, words): (Vec<_>, Vec<_>) = words(&command).into_iter().map(|it| (&command[it.span], it.text)).unzip();
    let of_program = |at: usize| match (program(&words[at]), &words[at + 1..]) {
        // The value of an option, as in `rsync -e ssh`.
        ("ssh", _) if at > 0 && words[at - 1].len() == 2 && words[at - 1].starts_with('-') && words[at - 1] != "--" => {
            None
        }
        ("ssh", arguments) => Some(after_options(after_options(arguments).get(1..)?)),
        ("eval", arguments) if begins_command(&written[..at]) => Some(arguments),
        ("trap", [.., _]) if begins_command(&written[..at]) => {
            Some(&words[at + 1 + usize::from(words[at + 1] == "--")..]).filter(|script| script.len() == 1)
        }
        (name, [options @ .., _]) if SHELLS.contains(&name) || name == "su" => {
            let runs = |flag: &String| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c');
            // The script is the first word after the flag that is neither an option nor the value of `-o`.
            let rest = &options[options.iter().position(runs)?..];
            let is_option = |pair: &[String]| pair[1].starts_with(['-', '+']) || pair[0].ends_with(['o', 'O']);
            rest.windows(2).all(is_option).then(|| &words[words.len() - 1..])
        }
        _ => None,
    };
    // The file of a redirection is the first shell's own.
    let is_file = written.last()?.trim_start_matches(char::is_numeric).starts_with(['>', '<'])
        || written.iter().nth_back(1).is_some_and(|word| word.ends_with(['>', '<']));
    let script = (0..words.len()).find_map(of_program).filter(|_| !is_file)?.join(" ");
    script.strip_suffix(STAND_IN).map(String::from)
}

/// Whether a `)` after these commands ends a pattern of `case`.
fn is_in_case(commands: &str) -> bool {
    let written: Vec<_> = words(commands).into_iter().map(|word| &commands[word.span]).collect();
    let opened = written.windows(3).filter(|three| three[0] == "case" && three[2] == "in").count();
    opened > written.iter().filter(|word| **word == "esac").count()
}

/// Whether the word after these, as they are written, names the command to run.
fn begins_command(before: &[&str]) -> bool {
    let keywords = "! { if then elif else while until do time command builtin";
    // A pattern of `case`, or the name of a function, ends what came before.
    let start = before.iter().rposition(|word| word.ends_with(')') || *word == "{").map_or(0, |at| at + 1);
    (start..before.len()).all(|at| {
        let is_redirection = before[at].contains(['<', '>']) || (at > 0 && before[at - 1].ends_with(['<', '>']));
        is_redirection || before[at].contains('=') || keywords.split(' ').any(|keyword| keyword == before[at])
    })
}

fn after_options(mut arguments: &[String]) -> &[String] {
    while let Some(option) = arguments.first().and_then(|word| word.strip_prefix('-')) {
        let takes_next = option.find(|c| SSH_OPTIONS.contains(c)).is_some_and(|at| at + 1 == option.len());
        arguments = arguments.get(1 + usize::from(takes_next)..).unwrap_or_default();
    }
    arguments
}
