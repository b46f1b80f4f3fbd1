//! Whether settings obey the rules of their keys.

use tailmark_util::ParseError;

use super::key::{Arity, Key};
use super::keys::Keys;
use super::settings::{Setting, Settings};

impl Key {
    /// The items of one value.
    pub(super) fn items<'a>(&self, value: &'a str) -> Vec<&'a str> {
        if self.syntax.is_delimited { value.split(',').collect() } else { vec![value] }
    }
}

impl Settings {
    /// Checks each value, and that no two settings conflict. Another layer may yet have what is missing.
    pub fn check(&self, keys: &Keys) -> Result<(), ParseError> {
        let set: Vec<(&Setting, &Key)> = self.active().filter_map(|it| Some((it, keys.get(&it.flag)?))).collect();
        for (setting, key) in &set {
            for item in setting.values().iter().flat_map(|value| key.items(value)) {
                (key.check)(item.as_ref()).map_err(|why| setting.problem(format!("--{}: {why}", key.flag)))?;
            }
        }
        for (at, (setting, key)) in set.iter().enumerate() {
            for (_, other) in &set[at + 1..] {
                let clash = match other.flag == key.flag {
                    true if key.syntax.arity != Arity::Many => "multiple times".into(),
                    false if keys.conflict(key.flag, other.flag) => format!("with '{}'", other.usage()),
                    _ => continue,
                };
                return Err(setting.problem(format!("the argument '{}' cannot be used {clash}", key.usage())));
            }
        }
        Ok(())
    }

    /// What must be set and is not, as the help shows it. A key that conflicts with one that is set is not asked for.
    pub fn missing(&self, keys: &Keys) -> Vec<String> {
        let is_settled = |key: &&Key| self.active().any(|it| it.flag == key.flag || keys.conflict(&it.flag, key.flag));
        let is_required = |key: &&Key| key.required_unless.is_some_and(|others| !others.iter().any(|it| self.sets(it)));
        let required = keys.iter().filter(is_required).map(|key| key.flag);
        let by_others = keys.iter().filter(|key| self.sets(key.flag)).flat_map(|key| key.requires).copied();
        let mut missing = Vec::new();
        for any_of in by_others.chain(required).map(|name| keys.named(name)) {
            let usage = any_of.iter().map(|key| key.usage()).collect::<Vec<_>>().join(" or ");
            if !any_of.is_empty() && !any_of.iter().any(is_settled) && !missing.contains(&usage) {
                missing.push(usage);
            }
        }
        missing
    }

    /// As [`Self::check`], and nothing may be missing.
    pub fn validate(&self, keys: &Keys) -> Result<(), ParseError> {
        self.check(keys)?;
        match self.missing(keys).join(" and ") {
            missing if missing.is_empty() => Ok(()),
            missing => Err(format!("another key of this run also needs {missing}").into()),
        }
    }
}
