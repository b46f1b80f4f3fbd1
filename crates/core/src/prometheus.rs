//! Prometheus's text format.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq)]
pub struct Sample<'a> {
    pub name: &'a str,
    pub labels: Vec<(&'a str, Cow<'a, str>)>,
    /// It may be infinite or NaN.
    pub value: f64,
}

impl Sample<'_> {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.iter().find(|(other, _)| *other == name).map(|(_, value)| &**value)
    }
}

/// Comments and lines that can't be read are passed over, as are timestamps and exemplars.
pub fn samples(text: &str) -> impl Iterator<Item = Sample<'_>> {
    text.lines().filter_map(sample)
}

pub fn sample(line: &str) -> Option<Sample<'_>> {
    let (name, rest) = split_name(line)?;
    let (mut rest, mut labels) = (rest.trim_start(), Vec::new());
    if let Some(mut inside) = rest.strip_prefix('{') {
        rest = loop {
            if let Some(after) = inside.trim_start().strip_prefix('}') {
                break after;
            }
            let (label, after) = split_name(inside)?;
            let (value, after) = split_quoted(after.trim_start().strip_prefix('=')?.trim_start())?;
            labels.push((label, value));
            inside = after.trim_start().strip_prefix(',').unwrap_or(after);
        };
    }
    Some(Sample { name, labels, value: rest.split_whitespace().next()?.parse().ok()? })
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ':')?;
    (end > 0 && !text.starts_with(|c: char| c.is_ascii_digit())).then(|| text.split_at(end))
}

fn split_quoted(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let text = text.strip_prefix('"')?;
    let (plain, rest) = text.split_at(text.find(['"', '\\'])?);
    let (mut value, mut chars) = (Cow::Borrowed(plain), rest.chars());
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => value.to_mut().push(chars.next().map(|c| if c == 'n' { '\n' } else { c })?),
            c => value.to_mut().push(c),
        }
    }
}
