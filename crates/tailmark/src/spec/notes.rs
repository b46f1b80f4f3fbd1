//! What the user knows of a setup, and tailmark can't see.

use crate::error::Error;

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
    pub fn notes(&self) -> Result<Vec<(String, String)>, Error> {
        let mut notes: Vec<(String, String)> = Vec::new();
        for text in &self.note {
            let (key, value) = text.split_once('=').map_or(("", ""), |(key, value)| (key.trim(), value.trim()));
            let is_plain = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
            let problem = if key.is_empty() || key.chars().count() > KEY_CHARS || !key.chars().all(is_plain) {
                format!("takes KEY=VALUE, with a key of up to {KEY_CHARS} letters, digits, dots and dashes")
            } else if value.chars().count() > VALUE_CHARS {
                format!("{key} is over {VALUE_CHARS} characters long; shorten it")
            } else if notes.iter().any(|(earlier, _)| earlier == key) {
                format!("{key} is given twice; keep one")
            } else if notes.len() == MAX_NOTES {
                format!("may be given {MAX_NOTES} times at most")
            } else {
                notes.push((key.into(), value.into()));
                continue;
            };
            return Err(Error::usage(format!("--note {problem}")));
        }
        Ok(notes)
    }
}
