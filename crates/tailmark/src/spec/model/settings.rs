//! Settings as text: what a command line or a table of a file says, before it is read as a spec.

use tailmark_util::ParseError;

/// One key and its text.
#[derive(Clone, PartialEq, Eq)]
pub struct Setting {
    /// Without its leading dashes.
    pub flag: String,
    /// `None` for a switch that is on. Empty to turn off what an earlier layer set.
    pub values: Option<Vec<String>>,
    /// In its file, or [`Setting::NO_LINE`].
    pub line: u64,
}

/// One layer of settings, or several that have been merged.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings(pub Vec<Setting>);

impl Setting {
    /// The line of a setting that no file gave.
    pub const NO_LINE: u64 = 0;

    /// With one value.
    pub fn new(flag: &str, value: impl Into<String>, line: u64) -> Self {
        Self { flag: flag.into(), values: Some(vec![value.into()]), line }
    }

    /// None for a switch.
    pub fn values(&self) -> &[String] {
        self.values.as_deref().unwrap_or_default()
    }

    /// As a file spells it.
    pub fn key(&self) -> String {
        self.flag.replace('-', "_")
    }

    /// Whether it only takes an earlier layer's setting away.
    pub fn is_off(&self) -> bool {
        self.values.as_ref().is_some_and(Vec::is_empty)
    }

    /// An error at its line.
    pub fn problem(&self, message: impl ToString) -> ParseError {
        ParseError { line: Some(self.line).filter(|line| *line != Self::NO_LINE), message: message.to_string() }
    }
}

impl Settings {
    /// The first setting of `flag`, even one that is off.
    pub fn get(&self, flag: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.flag == flag)
    }

    /// The first value of `flag`.
    pub fn value(&self, flag: &str) -> Option<&str> {
        Some(self.get(flag)?.values().first()?)
    }

    /// Those that are not off.
    pub fn active(&self) -> impl Iterator<Item = &Setting> {
        self.0.iter().filter(|setting| !setting.is_off())
    }

    /// Whether `flag` is set, and not off.
    pub fn sets(&self, flag: &str) -> bool {
        self.active().any(|setting| setting.flag == flag)
    }

    /// Those whose flag is wanted.
    pub fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|setting| is_wanted(&setting.flag)).cloned().collect())
    }

    /// As on a command line, as in `--rate=2`. Stored hashes rest on this form.
    pub fn words(&self) -> Vec<String> {
        let words = |Setting { flag, values, .. }: &Setting| match values {
            Some(values) => values.iter().map(|value| format!("--{flag}={value}")).collect(),
            None => vec![format!("--{flag}")],
        };
        self.0.iter().flat_map(words).collect()
    }

    /// An error at the line of the first of these flags that `message` names.
    pub fn problem(&self, message: impl ToString) -> ParseError {
        let message = message.to_string();
        let mut words = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        match words.find_map(|word| self.get(word.strip_prefix("--")?)) {
            Some(setting) => setting.problem(message),
            None => message.into(),
        }
    }
}
