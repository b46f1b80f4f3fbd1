//! Evals that were begun or finished before: going on with one, and scoring one again.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use tailmark::eval::{EvalCompareOptions, EvalOrDrift, OF_THE_ASKING, score};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::{Eval, EvalSetup};
use tailmark_core::eval::Replies;
use tailmark_core::{Warning, WarningCode};
use tailmark_store::files::{Output, ReplyLog, Store, read_replies, read_result};
use tailmark_util::file::FileError;

use super::Args;
use crate::exit::{CliError, Outcome};

/// Takes over the replies at `output` that `eval` would ask for. More items or seeds may be asked for than before.
pub fn resume(output: Output, eval: &mut Eval) -> Result<(Store, Replies), CliError> {
    let mut store = Store::reopen(output)?;
    let earlier: Eval = read_result(store.path(), ResultKind::Eval)?;
    if earlier.inquiry.warnings.iter().any(|warning| warning.code == WarningCode::ServerChanged) {
        let problem = "has replies from before and after a change of the server; begin again, without --resume";
        return Err(FileError::new(store.path(), problem).into());
    }
    let [before, now] = [&earlier, &*eval].map(|eval| EvalOrDrift::Eval(eval.clone().into()));
    let changes = now.against(&before, ["", ""], EvalCompareOptions { limits: &[], margin: 0.0 }).changes;
    let mut differences = before.differences(&now);
    differences.extend(changes.iter().map(|it| format!("{} {} and {}", it.setting, it.baseline, it.current)));
    let (keys, seeds): (HashSet<_>, _) = (eval.items.iter().map(|item| &item.key).collect(), &eval.setup.seeds);
    let has_all = earlier.items.iter().all(|it| keys.contains(&it.key))
        && earlier.setup.seeds.iter().all(|it| seeds.contains(it));
    differences.extend((!has_all).then(|| "it has items or seeds that are not asked for now".into()));
    if !differences.is_empty() {
        let problem = format!(
            "was begun otherwise ({}), and --resume would mix the two; give another --output",
            differences.join("; ")
        );
        return Err(FileError::new(store.path(), problem).into());
    }
    let mut replies = read_replies(store.path())?;
    replies.retain(|(key, seed), _| keys.contains(key) && seeds.contains(seed));
    // A finished eval may be a baseline, so more items or seeds replace it only if they succeed.
    if store.path() == store.wanted() && earlier.inquiry.valid && !earlier.inquiry.partial {
        store = store.begin_again()?;
        ReplyLog::open(store.path())?.append_all(&replies)?;
    }
    let warnings = &mut eval.inquiry.header.warnings;
    warnings.extend(earlier.inquiry.header.warnings.into_iter().filter(|it| OF_THE_ASKING.contains(&it.code)));
    // A server may come back at another port, and another server may look the same.
    if earlier.inquiry.target.url != eval.inquiry.target.url && !replies.is_empty() {
        let message = "it was begun at another URL; unless that was the same server, its score mixes two";
        warnings.push(Warning::new(WarningCode::MixedSettings, message));
    }
    (eval.inquiry.started_at, eval.inquiry.spent) = (earlier.inquiry.header.started_at, earlier.inquiry.spent);
    Ok((store, replies))
}

pub fn rescore(args: &Args, path: &Path) -> Outcome {
    let judge = args.asking.judge(ResultKind::Eval)?;
    let output = args.asking.output.is_some().then(|| args.asking.output(ResultKind::Eval)).transpose()?;
    let (mut eval, replies): (Eval, _) = (read_result(path, ResultKind::Eval)?, read_replies(path)?);
    eval.setup.scoring = args.task.scoring.unwrap_or(eval.setup.scoring);
    if args.task.data.is_some() {
        let task = args.task.read(eval.setup.task, Some(eval.setup.scoring), usize::MAX, 0)?;
        let by_key: HashMap<_, _> = task.items().map(|item| (&item.key, item)).collect();
        for item in &mut eval.items {
            let missing = || {
                CliError::usage(format!("--data lacks the question of item {}; only its answers may change", item.id))
            };
            *item = (*by_key.get(&item.key).ok_or_else(missing)?).clone();
        }
        let EvalSetup { data, sha256, items_name_scoring, .. } = task.setup.clone();
        eval.setup = EvalSetup { data, sha256, items_name_scoring, ..eval.setup };
    }
    score(&mut eval, &replies).map_err(|why| FileError::new(path, why))?;
    // How it ended then is in its warnings, and is not how this command ends.
    eval.inquiry.stopped = None;
    let answers = EvalOrDrift::Eval(eval.into());
    judge.admit(&answers)?;
    let Some(output) = output else { return judge.conclude(answers, None, 0) };
    let mut store = Store::begin(output)?;
    ReplyLog::open(store.path())?.append_all(&replies)?;
    judge.conclude(answers, Some(&mut store), 0)
}
