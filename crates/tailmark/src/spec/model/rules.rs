//! Settings under the rules of their keys: how layers of them are merged, and whether they are sound.

use tailmark_util::shell::placeholders;
use tailmark_util::text::printable;
use tailmark_util::{ParseError, ParseResult, bail, ensure};

use super::key::{Arity, Key, Keys};
use super::scope::Trust;
use super::settings::{Setting, Settings};

impl Settings {
    /// From the words of a command line, which stand on `line` of a file.
    pub fn of_words(words: &[String], line: u64, keys: &Keys) -> ParseResult<Self> {
        let (mut settings, mut words) = (Vec::new(), words.iter());
        while let Some(word) = words.next() {
            let (name, value) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
            let key = keys.flags().find(|key| name.strip_prefix("--") == Some(key.flag));
            let key = key.ok_or_else(|| ParseError::at(line, format!("it has no flag '{}'", printable(name, 60))))?;
            let value = (!key.is_switch()).then(|| value.or_else(|| Some(words.next()?)).unwrap_or("").into());
            settings.push(Setting { flag: key.flag.into(), values: value.map(|value| vec![value]), line });
        }
        Ok(Self(settings))
    }

    /// With `later` in place of whatever it repeats or contradicts, and without what `keys` lacks.
    pub fn under(mut self, later: &Self, keys: &Keys) -> Self {
        let is_kept = |old: &Setting| {
            let replaces =
                |new: &Setting| new.flag == old.flag || (!new.is_off() && keys.conflict(&old.flag, &new.flag));
            keys.get(&old.flag)
                .is_some_and(|key| key.accumulates || !((key.is_reset_by)(later) || later.0.iter().any(replaces)))
        };
        self.0.retain(is_kept);
        self.0.extend(later.active().filter(|new| keys.get(&new.flag).is_some()).cloned());
        self
    }

    /// The names of the placeholders in it, such as `host` for `{host}`.
    pub fn placeholders(&self, keys: &Keys) -> Vec<String> {
        let filled = self.0.iter().filter(|setting| keys.get(&setting.flag).is_some_and(|key| key.has_placeholders));
        filled.flat_map(Setting::values).flat_map(|text| placeholders::names(text)).collect()
    }

    /// With each placeholder replaced by its value, which in a command is quoted for the shell.
    pub fn filled(&self, keys: &Keys, value_of: &dyn Fn(&str) -> String) -> Self {
        let mut filled = self.clone();
        for setting in &mut filled.0 {
            let Some(key) = keys.get(&setting.flag).filter(|key| key.has_placeholders) else { continue };
            for value in setting.values.iter_mut().flatten() {
                *value = match key.trust {
                    Trust::StartsProgram => placeholders::fill_command(value, value_of),
                    Trust::Harmless | Trust::ChoosesKey | Trust::RoutesKey => placeholders::fill(value, value_of),
                };
            }
        }
        filled
    }

    /// Checks each value, and that no two settings conflict. Another layer may yet have what is missing.
    pub fn check(&self, keys: &Keys) -> ParseResult<()> {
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

    /// What must be set and is not, as the help shows it.
    pub fn missing(&self, keys: &Keys) -> Vec<String> {
        let is_unused = |key: &Key| key.may_be_unused && key.requires.iter().any(|it| self.rules_out(it, keys));
        let by_others = keys.iter().filter(|key| self.sets(key.flag) && !is_unused(key));
        let by_others = by_others.flat_map(|key| key.requires).copied();
        let mut missing = Vec::new();
        for any_of in by_others.chain(self.missing_required(keys).map(|key| key.flag)).map(|name| keys.named(name)) {
            let usage = any_of.iter().map(|key| key.usage()).collect::<Vec<_>>().join(" or ");
            if !any_of.is_empty() && !any_of.iter().any(|key| self.sets(key.flag)) && !missing.contains(&usage) {
                missing.push(usage);
            }
        }
        missing
    }

    /// A required key is not asked for beside one that it conflicts with.
    fn missing_required<'a>(&self, keys: &'a Keys) -> impl Iterator<Item = &'a Key> {
        let is_required = |key: &&Key| key.required_unless.is_some_and(|others| !others.iter().any(|it| self.sets(it)));
        keys.iter().filter(is_required).filter(|key| !self.sets(key.flag) && !self.rules_out(key.flag, keys))
    }

    fn rules_out(&self, flag: &str, keys: &Keys) -> bool {
        self.active().any(|it| keys.conflict(&it.flag, flag))
    }

    /// As [`Self::check`], and nothing may be missing.
    pub fn validate(&self, keys: &Keys) -> ParseResult<()> {
        self.check(keys)?;
        if let Some(key) = self.missing_required(keys).next() {
            let others = key.required_unless.into_iter().flatten().filter_map(|flag| keys.get(flag));
            let one = |key: &Key| format!("a {}", key.name().trim_end_matches('s'));
            bail!("give {}", [key].into_iter().chain(others).map(one).collect::<Vec<_>>().join(" or "));
        }
        let missing = self.missing(keys).join(" and ");
        ensure!(missing.is_empty(), "another key of this run also needs {missing}");
        Ok(())
    }
}
