//! Which of a file's settings a command takes.

use std::collections::HashSet;

use tailmark_util::ParseError;

use super::file::{CommandKeys, ConfigFile};
use super::trust;
use crate::spec::{Binding, Keys, RunSpec, Setting, Settings, Spec};

/// What a file adds to a command's flags.
pub struct Merged {
    /// The settings that apply.
    pub taken: Settings,
    /// The keys that no flag replaced and that still don't apply, each with why.
    pub left_out: Vec<String>,
    /// Why a file that the user did not name may not do this.
    pub distrust: Option<ParseError>,
}

impl ConfigFile {
    /// `given` are the command's flags, which have no lines.
    pub fn merge(&self, (command, keys): CommandKeys, given: &Settings) -> Merged {
        let own = self.tables.get(command).cloned().unwrap_or_default();
        let shared = self.shared.only(|flag| {
            keys.flags().any(|key| key.flag == flag && !key.is_hidden)
                && RunSpec::keys().get(flag).is_some_and(|key| key.scope.is_shared_with(command))
        });
        let mut all = [&shared, &own, given].into_iter().fold(Settings::default(), |all, it| overlaid(all, it, keys));

        let mut left_out = Vec::new();
        if let Some(url) = own.get("url").or(self.shared.get("url")) {
            let is_for_another = |binding| match binding {
                Binding::Host => trust::names_another_host(given, url),
                Binding::Server => trust::names_another_server(given, url),
            };
            let is_gone = |it: &mut Setting| {
                is_of_file(it) && keys.get(&it.flag).and_then(|key| key.binding).is_some_and(is_for_another)
            };
            let gone = all.0.extract_if(.., is_gone);
            left_out.extend(gone.map(|it| format!("{}, which is for the file's own url", it.key())));
        }
        while let Some((at, needed)) = first_without_effect(&all, keys) {
            left_out.push(format!("{}, which needs --{needed}", all.0.remove(at).key()));
        }
        all.0.retain(is_of_file);
        Merged { distrust: trust::objection(&all, given, keys), taken: all, left_out }
    }
}

fn is_of_file(setting: &Setting) -> bool {
    setting.line != Setting::NO_LINE
}

/// As [`Settings::under`], with the rules that an experiment's layers don't have.
fn overlaid(earlier: Settings, later: &Settings, keys: &Keys) -> Settings {
    let mut earlier = earlier.only(|flag| keys.get(flag).is_some_and(|key| !(key.yields_to)(later)));
    let name_of = |value: &String| value.split('=').next().unwrap_or_default().trim().to_string();
    for old in earlier.0.iter_mut().filter(|old| keys.get(&old.flag).is_some_and(|key| key.accumulates)) {
        if let (Some(values), Some(new)) = (&mut old.values, later.get(&old.flag)) {
            let renewed: HashSet<_> = new.values().iter().map(name_of).collect();
            values.retain(|value| !new.is_off() && !renewed.contains(&name_of(value)));
        }
    }
    earlier.under(later, keys)
}

/// A setting of the file that only refines a flag which is not set, and that flag.
fn first_without_effect(all: &Settings, keys: &Keys) -> Option<(usize, &'static str)> {
    let needed = |setting: &Setting| {
        let refined =
            Some(keys.get(&setting.flag)?.refines).filter(|flags| !flags.iter().any(|flag| all.sets(flag)))?;
        refined.iter().copied().find(|flag| keys.has(flag))
    };
    all.0.iter().enumerate().filter(|(_, it)| is_of_file(it)).find_map(|(at, it)| Some((at, needed(it)?)))
}
