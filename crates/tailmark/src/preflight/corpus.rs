//! Fits a plan to its corpus, and says what the corpus can't give.

use tailmark_core::{
    CacheMode, CorpusConfig, LoadModel, Plan, RequestStream, RunLength, SessionStart, Warning, WarningCode,
};
use tailmark_util::text::{counted, grouped};
use tailmark_workload::corpus::{ApproxTokenCounter, AsChat, Corpus, RawCorpus, TokenCounter};
use tailmark_workload::{Tokenizer, corpus_plan};

use crate::error::{Error, refuse_if};

const SEQUENCES: [RequestStream; 2] = [RequestStream::Warmup, RequestStream::Main];
const MAX_MODELS: usize = 1000;

/// Counts the corpus's tokens, and completes `plan` from them.
pub(super) fn measure(
    plan: &mut Plan,
    mut rows: RawCorpus,
    tokenizer: Option<&Tokenizer>,
    warnings: &mut Vec<Warning>,
) -> Result<Corpus, Error> {
    let mut usage = plan.corpus.take().unwrap_or_default();
    let duplicates = if usage.no_repeat { rows.drop_duplicates() as u64 } else { 0 };
    if duplicates > 0 {
        let message =
            format!("--no-repeat-corpus leaves out {} that repeat an earlier prompt", counted(duplicates, "row"));
        warnings.push(Warning::new(WarningCode::CorpusRead, message));
    }
    let counter = tokenizer.map_or(&ApproxTokenCounter as &dyn TokenCounter, |tokenizer| tokenizer);
    let counter = if plan.target.api.is_chat() { &AsChat(counter) } else { counter };
    let corpus = rows.measure(counter, corpus_plan::reachable_rows(plan, &usage)).map_err(Error::usage)?;
    warnings.extend(corpus.origin().warnings.iter().cloned());
    refuse_if!(
        plan.shape.replay_speed().is_some() && corpus.rows().iter().all(|row| row.is_agent && row.time.is_none()),
        "--replay needs the time at which each session began, which {} lacks; use --rate or --concurrency, which keep \
         a session's own pauses",
        usage.name
    );
    refuse_if!(
        plan.shape.replay_speed().is_some() && corpus.rows().iter().any(|row| row.time.is_none()),
        "--replay needs a time in every row of {}; name its column with --column time=NAME, or use --rate or \
         --concurrency instead",
        usage.name
    );
    if usage.own_model && corpus.models().len() > MAX_MODELS {
        return Err(Error::usage(format!("--keep-model takes up to {MAX_MODELS} models; choose rows with --route")));
    }
    corpus_plan::survey(plan, &mut usage, &corpus);
    refuse_if!(
        usage.session_start == Some(SessionStart::PartWay) && usage.steady_state.is_none(),
        "--session-start part-way needs a corpus of sessions, and --concurrency or --rate for a --duration, without \
         --no-repeat-corpus"
    );
    refuse_if!(
        usage.steady_state.is_some() && plan.cache == CacheMode::Reset && plan.timetable().is_some(),
        "one shard would reset the cache that the others have filled with their sessions; use --cache cold"
    );
    let (api, advice) = (plan.target.api, "`tailmark corpus export --shape-only` keeps those");
    refuse_if!(
        usage.has_text && api.takes_documents(),
        "--api {api} takes only a corpus's lengths and times; {advice}"
    );
    warnings.extend(of_another_api(plan, &corpus));
    plan.corpus = Some(usage.clone());
    warnings.extend(too_few_sessions(plan));
    if usage.no_repeat {
        let allotment = allot(plan, &usage, &corpus, warnings)?;
        plan.corpus = Some(CorpusConfig { allotment: Some(allotment), ..usage });
    }
    Ok(corpus)
}

/// A set number of requests is sent as whole sessions, so long ones leave users with nothing to send.
fn too_few_sessions(plan: &Plan) -> Option<Warning> {
    let (RunLength::Requests(count), LoadModel::Closed { concurrency }) = (plan.length, plan.shape) else {
        return None;
    };
    let (turns, users) = (plan.mean_turns(), u64::from(concurrency.get()));
    let sessions = (count as f64 / turns).ceil() as u64;
    let message = format!(
        "{} make about {} of {turns:.0} turns, so fewer than {users} will be open at once; give a --duration",
        counted(count, "request"),
        counted(sessions, "session")
    );
    (sessions < users && count >= users).then(|| Warning::new(WarningCode::CorpusSmall, message))
}

fn of_another_api(plan: &Plan, corpus: &Corpus) -> Option<Warning> {
    let mut others = corpus.rows().iter().filter_map(|row| row.api).filter(|api| *api != plan.target.api);
    let (api, count) = (others.next()?, others.count() as u64 + 1);
    let message = format!(
        "in {}, tools, formats or parts are written for the {api} API, and are sent unchanged; if the server refuses \
         them, use --api {api}",
        counted(count, "row")
    );
    Some(Warning::new(WarningCode::CorpusRead, message))
}

/// The rows that each run may use for its warm-up, and for the rest.
fn allot(plan: &Plan, usage: &CorpusConfig, corpus: &Corpus, warnings: &mut Vec<Warning>) -> Result<[u64; 2], Error> {
    let runs = u64::from(plan.repeat.get());
    let needs = SEQUENCES
        .map(|sequence| plan.requests_in(sequence).map(|requests| (requests / plan.mean_turns()).ceil() as u64));
    let min = needs.map(|need| need.unwrap_or(plan.shape.width().unwrap_or(1).into()));
    let (share, wanted) = (usage.rows / runs, min[0].saturating_add(min[1]));
    let has = format!("{} has {}", usage.name, counted(usage.rows, "row"));
    refuse_if!(
        wanted > share,
        "the corpus is too small for --no-repeat-corpus: {has}, and {} with warm-up would take {}{}; give fewer \
             --requests or repeats, or a shorter --warmup",
        counted(runs, "run"),
        if needs.contains(&None) { "at least " } else { "" },
        grouped(wanted.saturating_mul(runs))
    );
    let is_exact =
        |extent: RunLength| extent.is_empty() || (matches!(extent, RunLength::Requests(_)) && usage.most_turns == 1);
    let weights = match needs {
        _ if is_exact(plan.warmup) && is_exact(plan.length) => return Ok(min),
        [Some(warmup), Some(main)] => [warmup as f64, main as f64],
        _ => SEQUENCES.map(|sequence| plan.seconds_of(sequence).unwrap_or(1.0)),
    };
    let warmup = match () {
        () if is_exact(plan.warmup) => min[0],
        () if is_exact(plan.length) => share - min[1],
        () => ((share as f64 * weights[0] / (weights[0] + weights[1])) as u64).clamp(min[0], share - min[1]),
    };
    // A counted warm-up may be all first turns.
    let warmup =
        if let RunLength::Requests(count) = plan.warmup { count.min(share - min[1]).max(min[0]) } else { warmup };
    let allotment = [warmup, share - warmup];
    let turns_of = |run: u64| {
        (run * allotment[1]..(run + 1) * allotment[1]).map(|row| corpus.turns(row as usize).len() as u64).sum::<u64>()
    };
    let is_safe = |at: usize| match [plan.warmup, plan.length][at] {
        RunLength::Requests(count) => {
            count <= allotment[at] || (at == 1 && (0..runs).all(|run| turns_of(run) >= count))
        }
        // Random arrivals stay within four deviations of their number.
        RunLength::Time(_) => {
            needs[at].is_some_and(|need| need as f64 + 4.0 * (need as f64).sqrt() <= allotment[at] as f64)
        }
    };
    if !is_safe(0) || !is_safe(1) {
        let message = format!(
            "the corpus may be too small: {has}, which leaves each run {} for its warm-up and {} to measure, and a run \
             that needs more is cut short; to be sure, count --requests and --warmup in requests",
            grouped(allotment[0]),
            grouped(allotment[1])
        );
        warnings.push(Warning::new(WarningCode::CorpusSmall, message));
    }
    Ok(allotment)
}
