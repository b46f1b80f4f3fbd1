//! Whether a set of files is every shard of one measurement, once.

use serde_json::{Value, json};
use tailmark_analysis::result::RunResult;
use tailmark_core::Plan;
use tailmark_util::file::shown;
use tailmark_util::text::printable;
use tailmark_util::{ParseResult, bail};

use super::ShardFile;

const MAX_NAMED: usize = 8;

pub(super) fn check(files: &[ShardFile]) -> ParseResult<()> {
    let settings: Vec<_> = files.iter().map(|file| settings_of(&file.result)).collect();
    // The odd one out is the one to blame, wherever it stands.
    let agreeing = |at: &usize| settings.iter().filter(|other| **other == settings[*at]).count();
    let common =
        (0..files.len()).rev().max_by_key(agreeing).ok_or("no shard was found; give the results of `run --shard`")?;
    for (file, own) in files.iter().zip(&settings) {
        if let Some(why) = difference("", own, &settings[common]) {
            let (file, other) = (shown(&file.path), shown(&files[common].path));
            bail!("{file} is a shard of another measurement than {other}: {why}; give every shard the same flags");
        }
    }
    let count = files[common].result.plan.shard_id().count();
    let mut places = vec![None; count as usize];
    for file in files {
        let id = file.result.plan.shard_id();
        if let Some(earlier) = places[id.index() as usize].replace(&file.path) {
            bail!("shard {id} was given twice, as {} and {}; give one", shown(earlier), shown(&file.path));
        }
    }
    let missing: Vec<_> =
        (0..count).filter(|at| places[*at as usize].is_none()).map(|at| format!("{at}/{count}")).collect();
    let advice = "the others sent only part of the load, so give every shard's result";
    let (named, more) = missing.split_at(missing.len().min(MAX_NAMED));
    match (named, more.len()) {
        ([], _) => Ok(()),
        ([only], _) => bail!("shard {only} is missing; {advice}"),
        (_, 0) => bail!("shards {} are missing; {advice}", named.join(", ")),
        (_, more) => bail!("shards {} and {more} more are missing; {advice}", named.join(", ")),
    }
}

/// All that its requests and their times follow from. Of two differences, the earlier explains more.
fn settings_of(RunResult { header, plan, salt, .. }: &RunResult) -> Value {
    json!({
        "release of tailmark": header.environment.tailmark,
        "number of shards": plan.shard_id().count(),
        "--start-at": plan.timetable().map(|timetable| timetable.start_at),
        "plan": Plan { shard: None, ..plan.clone() },
        "--run-every": plan.timetable().filter(|_| plan.repeat.get() > 1).map(|it| it.run_every.to_string()),
        "salt": salt,
        "use of a tokenizer": header.environment.tokenizer.is_some(),
        "template's length": header.environment.template_tokens,
    })
}

fn difference(name: &str, own: &Value, common: &Value) -> Option<String> {
    let text = |value: &Value| printable(&value.to_string(), 80);
    match (own.as_object(), common.as_object()) {
        (Some(fields), Some(common_fields)) if fields.keys().any(|key| common_fields.contains_key(key)) => fields
            .keys()
            .chain(common_fields.keys())
            .find_map(|key| difference(format!("{name}.{key}").trim_start_matches('.'), &own[key], &common[key])),
        _ => (own != common).then(|| format!("its {name} is {}, not {}", text(own), text(common))),
    }
}
