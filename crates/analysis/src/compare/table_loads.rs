//! Whether tables, which have no plan, state one load.

use crate::RunSet;
use crate::result::{Metrics, table_load};

/// The first difference between what rows of tables state, or between that and a plan, with the two run sets' names.
pub fn table_load_differences<'a>(sets: &[&'a RunSet]) -> Option<([&'a String; 2], Vec<String>)> {
    // The first value of each setting is set against all others. Rows need not state the same settings.
    let (mut known, mut first_name) = (Metrics::default(), None);
    let rows = |set: &'a RunSet| set.counted().filter(|(_, entry)| entry.setup.is_none());
    for (name, load) in sets.iter().flat_map(|set| rows(set).map(|(_, entry)| (&set.name, &entry.run.stated))) {
        let (first_name, differences) = (*first_name.get_or_insert(name), table_load::differences(&known, load));
        if !differences.is_empty() {
            return Some(([first_name, name], differences));
        }
        load.iter().for_each(|(setting, value)| known.set(setting, known.get(setting).unwrap_or(value)));
    }
    let first_name = first_name?;
    let of_plans = sets
        .iter()
        .flat_map(|set| set.setups.iter().map(|setup| (&set.name, &setup.plan)))
        .map(|(name, plan)| ([first_name, name], table_load::differences(&known, &table_load::of_plan(plan))));
    let mut exports = sets.iter().flat_map(|set| set.table_settings.iter().map(|setting| (&set.name, setting)));
    let of_exports = exports.next().and_then(|(first_name, first)| {
        let (name, other) = exports.find(|(_, other)| *other != first)?;
        Some(([first_name, name], vec![format!("{first}; against {other}")]))
    });
    of_plans.chain(of_exports).find(|(_, differences)| !differences.is_empty())
}
