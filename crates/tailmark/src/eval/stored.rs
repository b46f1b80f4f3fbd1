//! Evals that were begun or finished before: resuming one, and scoring one again.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use tailmark_analysis::eval::{Answers, COLLECTION_WARNINGS, EvalCompareOptions, score};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{Eval, EvalSetup};
use tailmark_core::eval::Replies;
use tailmark_core::{Warning, WarningCode};
use tailmark_store::files::{Output, ReplyLog, Store, read_replies, read_result};
use tailmark_util::file::FileError;

use super::task::TaskSpec;
use crate::error::Error;

/// Takes over the replies at `output` that `eval` would ask for. More items or seeds may be asked for than before.
pub fn resume(output: Output, eval: &mut Eval) -> Result<(Store, Replies), Error> {
    let mut store = Store::reopen(output)?;
    let earlier: Eval = read_result(store.path(), ResultKind::Eval)?;
    if earlier.common.warnings.iter().any(|warning| warning.code == WarningCode::ServerChanged) {
        let problem = "has replies from before and after a change of the server; begin again, without --resume";
        return Err(FileError::new(store.path(), problem).into());
    }
    let (before, now) = (Answers::Eval(&earlier), Answers::Eval(eval));
    let changes = now.against(&before, ["", ""], EvalCompareOptions { limits: &[], margin: 0.0 }).changes;
    let mut differences = before.differences(&now);
    differences.extend(changes.iter().map(|it| format!("{} {} and {}", it.setting, it.baseline, it.current)));
    let (keys, seeds): (HashSet<_>, _) = (eval.items.iter().map(|item| &item.key).collect(), &eval.setup.seeds);
    let has_all = earlier.items.iter().all(|it| keys.contains(&it.key))
        && earlier.setup.seeds.iter().all(|it| seeds.contains(it));
    differences.extend((!has_all).then(|| "it has items or seeds that are not asked for now".into()));
    if !differences.is_empty() {
        let (differences, advice) = (differences.join("; "), "and --resume would mix the two; give another --output");
        return Err(FileError::new(store.path(), format!("was begun otherwise ({differences}), {advice}")).into());
    }
    let mut replies = read_replies(store.path())?;
    replies.retain(|(key, seed), _| keys.contains(key) && seeds.contains(seed));
    let (common, earlier) = (&mut eval.common, earlier.common);
    // A finished eval may be a baseline, so more items or seeds replace it only if they succeed.
    if store.path() == store.wanted() && earlier.valid && !earlier.partial {
        store = store.begin_again()?;
        ReplyLog::open(store.path())?.append_all(&replies)?;
    }
    common.warnings.extend(earlier.warnings.iter().filter(|it| COLLECTION_WARNINGS.contains(&it.code)).cloned());
    // A server may come back at another port, and another server may look the same.
    if earlier.target.url != common.target.url && !replies.is_empty() {
        let message = "it was begun at another URL; unless that was the same server, its score mixes two";
        common.warnings.push(Warning::new(WarningCode::MixedSettings, message));
    }
    (common.started_at, common.spent) = (earlier.started_at, earlier.spent);
    Ok((store, replies))
}

/// Grades the stored replies again, by the scoring and the right answers that `spec` gives, if any.
pub fn rescore(path: &Path, spec: &TaskSpec) -> Result<(Eval, Replies), Error> {
    let (mut eval, replies): (Eval, _) = (read_result(path, ResultKind::Eval)?, read_replies(path)?);
    eval.setup.scoring = spec.scoring.unwrap_or(eval.setup.scoring);
    if spec.data.is_some() {
        let task = spec.read(eval.setup.task, Some(eval.setup.scoring), usize::MAX, 0)?;
        let by_key: HashMap<_, _> = task.items().map(|item| (&item.key, item)).collect();
        for item in &mut eval.items {
            let missing = format!("--data lacks the question of item {}; only its answers may change", item.id);
            *item = (*by_key.get(&item.key).ok_or(Error::Usage(missing))?).clone();
        }
        let EvalSetup { data, sha256, items_name_scoring, .. } = task.setup.clone();
        eval.setup = EvalSetup { data, sha256, items_name_scoring, ..eval.setup };
    }
    score(&mut eval, &replies).map_err(|why| FileError::new(path, why))?;
    // How it ended then is in its warnings, and is not how the new scoring ends.
    eval.common.stopped = None;
    Ok((eval, replies))
}
