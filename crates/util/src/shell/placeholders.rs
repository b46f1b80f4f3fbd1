//! `{name}` in an experiment's commands and URLs. `${name}` is the shell's, and `{{name}}` stands for `{name}` itself.

use std::collections::BTreeMap;

use super::embed::embed;
use super::is_variable_name;

pub const PORT: &str = "port";

pub type Values = BTreeMap<String, String>;

struct Found<'a> {
    name: &'a str,
    is_doubled: bool,
    /// With the earlier placeholders filled.
    before: &'a str,
    after: &'a str,
}

/// Where `replace` gives `None`, the placeholder stays.
fn scan(text: &str, mut replace: impl FnMut(Found) -> Option<String>) -> String {
    let (mut done, mut rest) = (String::new(), text);
    while let Some(open) = rest.find('{') {
        let is_of_shell = rest[..open].ends_with('$');
        done += &rest[..open];
        rest = &rest[open..];
        let braces = if rest.starts_with("{{") { 2 } else { 1 };
        let inside = &rest[braces..];
        let name = &inside[..inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inside.len())];
        let is_closed = inside[name.len()..].starts_with(&"}}"[..braces]);
        let length = if is_closed && is_variable_name(name) && !is_of_shell { name.len() + 2 * braces } else { 1 };
        let found = Found { name, is_doubled: braces == 2, before: &done, after: &rest[length..] };
        done += &(length > 1).then(|| replace(found)).flatten().unwrap_or_else(|| rest[..length].into());
        rest = &rest[length..];
    }
    done + rest
}

impl Found<'_> {
    fn literal(&self) -> Option<String> {
        self.is_doubled.then(|| format!("{{{}}}", self.name))
    }

    fn value<'v>(&self, values: &'v Values) -> Option<&'v String> {
        values.get(self.name).filter(|_| !self.is_doubled)
    }
}

pub fn names(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    scan(text, |found| {
        names.extend((!found.is_doubled).then(|| found.name.to_string()));
        None
    });
    names
}

/// Leaves the names that `values` lacks for later.
pub fn fill_some(text: &str, values: &Values) -> String {
    scan(text, |found| found.value(values).cloned())
}

pub fn fill(text: &str, value: impl Fn(&str) -> String) -> String {
    scan(text, |found| found.literal().or_else(|| Some(value(found.name))))
}

/// As [`fill_some`], for a shell's command.
pub fn fill_some_of_command(command: &str, values: &Values) -> String {
    scan(command, |found| Some(embed(found.before, found.value(values)?, found.after)))
}

/// Each value arrives as it is, however its placeholder is quoted.
pub fn fill_command(command: &str, value: impl Fn(&str) -> String) -> String {
    scan(command, |found| found.literal().or_else(|| Some(embed(found.before, &value(found.name), found.after))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_name_in_braces_is_filled() {
        let text = r#"a {port} ${HOME} {"k":{n}} awk '{{print}}' {{.Id}} {x,y} {é} {"#;
        assert_eq!(names(text), ["port", "n"]);
        assert_eq!(fill(text, str::to_uppercase), r#"a PORT ${HOME} {"k":N} awk '{print}' {{.Id}} {x,y} {é} {"#);
        assert_eq!(fill_some("{a} {b} {{a}}", &[("a".into(), "1".into())].into()), "1 {b} {{a}}");
    }
}
