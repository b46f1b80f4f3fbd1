//! What the user knows of a setup, and tailmark can't see.

use tailmark_util::{ParseResult, bail, ensure};

const MAX_NOTES: usize = 100;
const KEY_CHARS: usize = 64;
const VALUE_CHARS: usize = 1000;

crate::spec! {
    /// Notes on the setup. They are plain text, since an error would quote a value, and it may be secret.
    pub struct NoteSpec {
        /// Record what tailmark can't see, as in kernel=flashinfer; `compare` names a note that differs
        note: Vec<String> = key(Note, Harmless).value("KEY=VALUE").heading("Outcome").accumulates();
    }
}

impl NoteSpec {
    /// Each key and its value, which must all be sound.
    pub fn notes(&self) -> ParseResult<Vec<(String, String)>> {
        let mut notes: Vec<(String, String)> = Vec::new();
        for text in &self.note {
            let (key, value) = text.split_once('=').map_or(("", ""), |(key, value)| (key.trim(), value.trim()));
            let is_plain = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
            if key.is_empty() || key.chars().count() > KEY_CHARS || !key.chars().all(is_plain) {
                bail!("--note takes KEY=VALUE, with a key of up to {KEY_CHARS} letters, digits, dots and dashes");
            }
            let chars = value.chars().count();
            ensure!(chars <= VALUE_CHARS, "--note {key} is over {VALUE_CHARS} characters long; shorten it");
            ensure!(notes.iter().all(|(earlier, _)| earlier != key), "--note {key} is given twice; keep one");
            ensure!(notes.len() < MAX_NOTES, "--note may be given {MAX_NOTES} times at most");
            notes.push((key.into(), value.into()));
        }
        Ok(notes)
    }
}
