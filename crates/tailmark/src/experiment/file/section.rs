//! Reads the keys of one table: its own as a typed spec, and the others as settings of the command that it runs.

use std::collections::BTreeMap;
use std::ops::Deref;

use tailmark_core::Slo;
use tailmark_util::text::printable;
use tailmark_util::{ParseResult, ensure};

use crate::spec::document::{Entry, Table};
use crate::spec::{
    Arity, GuardSpec, JUDGED, Key, Keys, LauncherSpec, LoadSpec, NoteSpec, Setting, Settings, Spec, TargetSpec,
    VerdictSpec,
};

pub const MAX_NAME_CHARS: usize = 100;

crate::spec! {
    /// The keys of a [`RunSpec`](crate::spec::RunSpec) that make sense for one run of an experiment.
    pub struct JobKeys {
        target: TargetSpec;
        load: LoadSpec;
        guards: GuardSpec;
        /// Latency limits that the runs must meet, as in ttft_p99:2s,tpot_p99:50ms
        slo: Option<Slo> = key(Own, Harmless).value("LIMITS").group(JUDGED).heading("Outcome").table_joint(":");
        notes: NoteSpec;
        verdict: VerdictSpec;
        launcher: LauncherSpec;
    }
}

/// Typed values, with the entries that gave them, so that a later error still has its line.
#[derive(Clone, Default)]
pub struct Section<S> {
    values: S,
    entries: BTreeMap<&'static str, Entry>,
}

impl<S: Spec + Default> Section<S> {
    /// Takes the keys of `S` out of `table`.
    pub fn take(table: &mut Table) -> ParseResult<Self> {
        Self::default().overridden_by(table)
    }

    /// The same, with these values for the keys that `table` lacks.
    pub fn overridden_by(&self, table: &mut Table) -> ParseResult<Self> {
        let (mut entries, mut texts) = (self.entries.clone(), BTreeMap::new());
        for key in S::keys().iter() {
            entries.extend(table.take(&key.name()).map(|entry| (key.flag, entry)));
            texts.insert(key.flag, entries.get(key.flag).map_or(Ok(Vec::new()), |entry| checked_texts(entry, key))?);
        }
        Ok(Self { values: S::from_values(&|key| texts[key.flag].iter().map(Into::into).collect())?, entries })
    }

    /// `None` for a key that was left out.
    pub fn entry(&self, flag: &str) -> Option<&Entry> {
        self.entries.get(flag)
    }
}

impl<S> Deref for Section<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.values
    }
}

fn checked_texts(entry: &Entry, key: &Key) -> ParseResult<Vec<String>> {
    let text = |item: &Entry| item.read(|text| (key.check)(text.as_ref()).map(|_| text.to_string()));
    match key.syntax.arity {
        Arity::Switch => Ok(vec![entry.switch()?.to_string()]),
        Arity::One => Ok(vec![text(entry)?]),
        Arity::Many => entry.items().iter().map(text).collect(),
    }
}

/// All that is left of `table`, and of its own `run` table.
pub fn remaining_settings(mut table: Table, keys: &Keys) -> ParseResult<Settings> {
    let mut settings = table.get("run", |run| remaining_settings(run.table()?, keys))?.unwrap_or_default();
    let advice = "the keys here are this table's own, and the flags of the command that it runs";
    for entry in table.rest() {
        settings.0.push(Setting::of(entry, keys)?.ok_or_else(|| table.unknown(entry, &keys.names(), advice))?);
    }
    Ok(settings)
}

/// Takes the name of an arm, a load or a stage.
pub fn name(text: &str) -> ParseResult<String> {
    let is_valid = !text.is_empty() && printable(text, MAX_NAME_CHARS) == text;
    ensure!(is_valid, "expected a name of 1 to {MAX_NAME_CHARS} printable characters");
    Ok(text.into())
}
