//! The words of a POSIX shell command. Nothing is expanded.

mod embed;
pub mod placeholders;

use std::ops::Range;

const OPERATORS: &str = ";&|\n";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// Without its quotes and escapes.
    pub text: String,
    /// Where it stands in the command, with them.
    pub span: Range<usize>,
    /// It ends a command, as `;` and `&&` do.
    pub is_operator: bool,
}

/// A quote that is never closed runs to the end.
pub fn words(command: &str) -> Vec<Word> {
    let (mut words, mut open_quote): (Vec<Word>, _) = (Vec::new(), None);
    let mut chars = command.char_indices().peekable();
    while let Some((start, c)) = chars.next() {
        let is_operator = open_quote.is_none() && OPERATORS.contains(c);
        let follows_word = words.last().is_some_and(|last| last.span.end == start && last.is_operator == is_operator);
        let kept = match (open_quote, c) {
            (None | Some('"'), '\\') if chars.next_if(|(_, next)| *next == '\n').is_some() => match follows_word {
                true => None,
                false => continue,
            },
            (None, '\\') => chars.next().map(|(_, next)| next),
            (Some('"'), '\\') => Some(chars.next_if(|(_, next)| "\"\\$`".contains(*next)).map_or(c, |(_, next)| next)),
            (None, '\'' | '"') => open_quote.replace(c),
            (Some(quote), _) if c == quote => open_quote.take().and(None),
            (None, _) if c.is_ascii_whitespace() && !is_operator => continue,
            _ => Some(c),
        };
        if !follows_word {
            words.push(Word { text: String::new(), span: start..start, is_operator });
        }
        if let Some(word) = words.last_mut() {
            word.text.extend(kept);
            word.span.end = chars.peek().map_or(command.len(), |(next, _)| *next);
        }
    }
    words
}

/// The words' text, with those of a command in quotes, as after `ssh host` or `sh -c`, in its place.
pub fn flat_words(command: &str) -> Vec<String> {
    let unpack = |Word { text, span, .. }| {
        let is_command = text.contains(" -") && !text.starts_with(['{', '[']) && span.len() > text.len();
        if is_command { flat_words(&text) } else { vec![text] }
    };
    words(command).into_iter().filter(|word| !word.is_operator).flat_map(unpack).collect()
}

/// As one word, in which a shell expands nothing.
pub fn quote(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,=+%@".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Whether a shell takes it as a variable's name.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(command: &str) -> Vec<String> {
        words(command).into_iter().map(|word| word.text).collect()
    }

    #[test]
    fn quotes_escapes_and_operators_part_words_as_in_a_shell() {
        assert_eq!(
            texts("a 'b c'd \\\n  \"e\\\"\\n\" f\\ g&&h; ''"),
            ["a", "b cd", "e\"\\n", "f g", "&&", "h", ";", ""]
        );
        assert_eq!(
            flat_words("ssh h 'cd x && run --json \"{ -1}\"'"),
            ["ssh", "h", "cd", "x", "run", "--json", "{ -1}"]
        );
    }

    #[test]
    fn a_quoted_word_reads_back() {
        for text in ["", "a", "it's $HOME; `x` \\ \"é\"\n"] {
            assert_eq!(texts(&quote(text)), [text]);
        }
    }
}
