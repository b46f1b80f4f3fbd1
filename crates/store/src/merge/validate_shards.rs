//! Whether a set of files is every shard of one measurement, once.

use serde_json::{Value, json};
use tailmark_analysis::result::RunResult;
use tailmark_core::Plan;
use tailmark_util::text::printable;

use super::{ShardFile, shown};

const MAX_NAMED: usize = 8;

pub(super) fn check(files: &[ShardFile]) -> Result<(), String> {
    let recipes: Vec<_> = files.iter().map(|file| recipe(&file.result)).collect();
    // The odd one out is the one to blame, wherever it stands.
    let company = |at: &usize| recipes.iter().filter(|other| **other == recipes[*at]).count();
    let usual =
        (0..files.len()).rev().max_by_key(company).ok_or("no shard was found; give the results of `run --shard`")?;
    if let Some((file, difference)) =
        files.iter().zip(&recipes).find_map(|(file, own)| Some((file, difference("", own, &recipes[usual])?)))
    {
        return Err(format!(
            "{} is a shard of another measurement than {}: {difference}; give every shard the same flags",
            shown(&file.path),
            shown(&files[usual].path)
        ));
    }
    let count = files[usual].result.plan.shard_id().count();
    let mut places = vec![None; count as usize];
    for file in files {
        let id = file.result.plan.shard_id();
        if let Some(earlier) = places[id.index() as usize].replace(&file.path) {
            return Err(format!(
                "shard {id} is there twice, as {} and {}; give one",
                shown(earlier),
                shown(&file.path)
            ));
        }
    }
    let missing: Vec<_> =
        (0..count).filter(|at| places[*at as usize].is_none()).map(|at| format!("{at}/{count}")).collect();
    let advice = "the others alone did not make the planned load, so give every shard's result";
    match missing.len() {
        0 => Ok(()),
        1 => Err(format!("shard {} is missing; {advice}", missing[0])),
        2..=MAX_NAMED => Err(format!("shards {} are missing; {advice}", missing.join(", "))),
        all => Err(format!(
            "shards {} and {} more are missing; {advice}",
            missing[..MAX_NAMED].join(", "),
            all - MAX_NAMED
        )),
    }
}

/// All that its requests and their times follow from. Of two differences, the earlier explains more.
fn recipe(RunResult { plan, salt, environment, .. }: &RunResult) -> Value {
    json!({
        "release of tailmark": environment.tailmark,
        "number of shards": plan.shard_id().count(),
        "--start-at": plan.timetable().map(|timetable| timetable.start_at),
        "plan": Plan { shard: None, ..plan.clone() },
        "--run-every": plan.timetable().filter(|_| plan.repeat.get() > 1).map(|it| it.run_every.to_string()),
        "salt": salt,
        "use of a tokenizer": environment.tokenizer.is_some(),
        "template's length": environment.template_tokens,
    })
}

fn difference(name: &str, own: &Value, usual: &Value) -> Option<String> {
    let text = |value: &Value| printable(&value.to_string(), 80);
    match (own.as_object(), usual.as_object()) {
        (Some(fields), Some(usual_fields)) if fields.keys().any(|key| usual_fields.contains_key(key)) => fields
            .keys()
            .chain(usual_fields.keys())
            .find_map(|key| difference(format!("{name}.{key}").trim_start_matches('.'), &own[key], &usual[key])),
        _ => (own != usual).then(|| format!("its {name} is {}, not {}", text(own), text(usual))),
    }
}
