//! Text with a semantic style.

/// What a span means to the reader. Each writer chooses how that looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Plain,
    Strong,
    Dim,
    Good,
    Caution,
    Bad,
}

/// Unescaped text in one style.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub style: Style,
    pub text: String,
}

/// Spans without a line break.
pub type Line = Vec<Span>;

impl Style {
    pub fn of(self, text: impl Into<String>) -> Span {
        Span { style: self, text: text.into() }
    }

    /// This style if the condition holds, and else plain.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::Plain }
    }
}

pub fn strong(text: impl Into<String>) -> Span {
    Style::Strong.of(text)
}

pub fn dim(text: impl Into<String>) -> Span {
    Style::Dim.of(text)
}

pub fn good(text: impl Into<String>) -> Span {
    Style::Good.of(text)
}

pub fn caution(text: impl Into<String>) -> Span {
    Style::Caution.of(text)
}

pub fn bad(text: impl Into<String>) -> Span {
    Style::Bad.of(text)
}

impl<T: Into<String>> From<T> for Span {
    fn from(text: T) -> Self {
        Style::Plain.of(text)
    }
}
