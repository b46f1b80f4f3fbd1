//! Whether tables, which have no plan, state one load.

use crate::RunSet;
use crate::result::{Metrics, table_load};

/// The first difference between what rows of tables state, or between that and a plan, with the two sides' names.
pub fn table_load_differences<'a>(sides: &[&'a RunSet]) -> Option<([&'a String; 2], Vec<String>)> {
    // The first value of each setting is set against all others. Rows need not state the same settings.
    let (mut known, mut first_name) = (Metrics::default(), None);
    let rows = |side: &'a RunSet| side.counted().filter(|(_, trial)| trial.setup.is_none());
    for (name, load) in sides.iter().flat_map(|side| rows(side).map(|(_, trial)| (&side.name, &trial.run.stated))) {
        let (first_name, differences) = (*first_name.get_or_insert(name), table_load::differences(&known, load));
        if !differences.is_empty() {
            return Some(([first_name, name], differences));
        }
        load.iter().for_each(|(setting, value)| known.set(setting, known.get(setting).unwrap_or(value)));
    }
    let first_name = first_name?;
    let of_plans = sides
        .iter()
        .flat_map(|side| side.setups.iter().map(|setup| (&side.name, &setup.plan)))
        .map(|(name, plan)| ([first_name, name], table_load::differences(&known, &table_load::of_plan(plan))));
    let mut exports = sides.iter().flat_map(|side| side.table_settings.iter().map(|setting| (&side.name, setting)));
    let of_exports = exports.next().and_then(|(first_name, first)| {
        let (name, other) = exports.find(|(_, other)| *other != first)?;
        Some(([first_name, name], vec![format!("{first}; against {other}")]))
    });
    of_plans.chain(of_exports).find(|(_, differences)| !differences.is_empty())
}
