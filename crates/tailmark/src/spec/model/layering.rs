//! Layers of settings, of which the later win.

use tailmark_util::ParseError;
use tailmark_util::shell::placeholders;
use tailmark_util::text::printable;

use super::keys::Keys;
use super::scope::Trust;
use super::settings::{Setting, Settings};

impl Settings {
    /// From the words of a command line, which stand on `line` of a file.
    pub fn of_words(words: &[String], line: u64, keys: &Keys) -> Result<Self, ParseError> {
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
}
