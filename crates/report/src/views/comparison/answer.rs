//! What a comparison came to, in words.

use tailmark_analysis::result::{Comparison, ConfigChange, MetricChange, OverallVerdict, THIS_MEASUREMENT, Verdict};
use tailmark_core::{GateCheck, GateOutcome, WarningCode, metric};

use crate::format::{
    and_unit, capitalized, clause, delta, is_suggestive, join, list, printable, range, signed_percent,
};
use crate::model::{Answer, Footnote, Tone};

/// How many metrics or settings a sentence names.
const MAX_NAMED: usize = 2;

/// The gate's verdict if there is a gate, then how the candidate differs, then what was changed.
pub fn answer(it: &Comparison) -> Answer {
    unmarked_answer(it).simulated(it.baseline.simulated || it.current.simulated)
}

/// For a part of an answer that says itself whether it is simulated.
pub fn unmarked_answer(it: &Comparison) -> Answer {
    let finding = finding(it);
    let answer = match it.gate_checks.iter().rev().max_by_key(|check| check.outcome) {
        Some(worst) => gate_answer(it, worst, finding),
        None => finding,
    };
    let mut answer = answer.note(changed(&it.changes));
    // Any other name is a file's or an arm's, and keeps its case.
    for text in
        [&mut answer.headline].into_iter().chain(&mut answer.notes).filter(|it| it.starts_with(THIS_MEASUREMENT))
    {
        *text = capitalized(text);
    }
    answer
}

/// `+24.0% (95% CI +17.0% to +31.0%)`
fn change_with_interval(key: &str, change: &MetricChange) -> String {
    let shown = |size| delta(key, change, size);
    shown(change.delta) + &clause(" (95% CI ", range(change.low, change.high, shown), ")")
}

/// The first few `items`, and a count of the others.
pub fn named(items: impl IntoIterator<Item = String>) -> String {
    at_most(MAX_NAMED, Vec::from_iter(items))
}

fn at_most(count: usize, items: Vec<String>) -> String {
    match items.split_at(items.len().min(count)) {
        (all, []) => all.join(", "),
        (first, more) => format!("{} and {} more", first.join(", "), more.len()),
    }
}

fn names(it: &Comparison) -> [String; 2] {
    [&it.baseline, &it.current].map(|set| printable(&set.name, 200))
}

fn gate_answer(it: &Comparison, worst: &GateCheck, finding: Answer) -> Answer {
    let ([baseline, candidate], label) = (names(it), metric::label(&worst.metric));
    let is_cap = |check: &GateCheck| [metric::ERRORS, metric::ERROR_RATE].contains(&check.metric.as_str());
    let change = |check: &GateCheck| it.metrics.get(&check.metric).zip(check.limit).filter(|_| !is_cap(check));
    let alike = it.gate_checks.iter().filter(|check| check.outcome == worst.outcome && *check != worst);
    // The check on the runs themselves has no limit, and no metric to name.
    let alike = alike.filter(|check| check.limit.is_some());
    let others = Some(named(alike.map(|check| metric::label(&check.metric)))).filter(|list| !list.is_empty());
    let reason = printable(&worst.reason, 400);
    let answer = match (worst.outcome, change(worst)) {
        (GateOutcome::Pass, _) => {
            let pass = Answer::new(Tone::Good, format!("{candidate} is within every limit against {baseline}."));
            let changes = it.gate_checks.iter().filter_map(|check| {
                let ((change, limit), label) = (change(check)?, metric::label(&check.metric));
                Some(format!(
                    "{label} {} (limit {})",
                    delta(&check.metric, change, change.delta),
                    signed_percent(limit)
                ))
            });
            let changes = Some(named(changes)).filter(|list| !list.is_empty()).map(|list| capitalized(&list) + ".");
            let has_loss = matches!(it.outcome, OverallVerdict::Worse | OverallVerdict::TradeOff);
            let loss = format!("It is worse all the same in {}.", moved(it, Verdict::Worse));
            pass.note(has_loss.then_some(loss).or(changes))
        }
        (GateOutcome::Fail, Some((change, limit))) => {
            let (change, limit) = (change_with_interval(&worst.metric, change), signed_percent(limit));
            let headline = format!("{} regressed: {change}; the limit is {limit}.", capitalized(&label));
            Answer::new(Tone::Bad, headline)
                .note(doubt(it, &worst.metric))
                .note(others.map(|others| format!("Also past the limit: {others}.")))
        }
        (GateOutcome::Fail, None) => {
            Answer::new(Tone::Bad, format!("{candidate} fails the gate on {label}: {reason}."))
                .note(others.map(|others| format!("Also past the limit: {others}.")))
        }
        (GateOutcome::Inconclusive, _) => {
            let subject = worst.limit.map(|_| label + &clause(", ", others, ""));
            Answer::new(Tone::Caution, format!("These runs can't decide the gate{}.", clause(" on ", subject, "")))
                .note(capitalized(&reason) + ".")
        }
    };
    let adds_news = answer.notes.is_empty() && it.outcome != OverallVerdict::Inconclusive;
    let finding = match it.outcome {
        OverallVerdict::TradeOff => {
            format!("In exchange, {candidate} beats {baseline} in {}.", moved(it, Verdict::Better))
        }
        _ => finding.headline,
    };
    answer.note(adds_news.then_some(finding)).gated(it.gate)
}

/// Why a regression of this metric may not be the server's.
fn doubt(it: &Comparison, key: &str) -> Option<String> {
    let is_busy = it.warnings.iter().any(|warning| warning.code == WarningCode::BusyHost);
    let is_thin = Footnote::of(&it.warnings, key) == Some(Footnote::FewSamples);
    let doubts =
        list([is_busy.then_some("other processes loaded the machine"), is_thin.then_some("it rests on few requests")]);
    doubts.map(|doubts| format!("Measure again before you act on it: {doubts}."))
}

/// The metrics that have this verdict, with their changes. Main ones hide minor ones, and others hide gauges.
fn moved(it: &Comparison, verdict: Verdict) -> String {
    named(moves(it, verdict))
}

fn moves(it: &Comparison, verdict: Verdict) -> Vec<String> {
    let mut keys = metric::in_order(it.metrics.keys().filter(|key| it.metrics[*key].verdict == verdict));
    if verdict == Verdict::Better && !keys.iter().all(|key| metric::is_gauge(key)) {
        keys.retain(|key| !metric::is_gauge(key));
    }
    if keys.iter().any(|key| it.metrics[*key].main) {
        keys.retain(|key| it.metrics[*key].main);
    }
    keys.into_iter().map(|key| with_change(it, key)).collect()
}

fn with_change(it: &Comparison, key: &String) -> String {
    format!("{} {}", metric::label(key), size(key, &it.metrics[key]))
}

fn size(key: &str, change: &MetricChange) -> String {
    let shown = delta(key, change, change.delta);
    if change.absolute { and_unit(&shown, key) } else { shown }
}

/// How the candidate differs, whatever a gate says.
fn finding(it: &Comparison) -> Answer {
    let ([baseline, candidate], metrics) = (names(it), &it.metrics);
    let [better, worse] = [Verdict::Better, Verdict::Worse].map(|verdict| moved(it, verdict));
    let neutral = |headline: String| Answer::new(Tone::Neutral, headline);
    let mains = metric::in_order(metrics.keys().filter(|key| metrics[*key].main));
    let suggestive = named(mains.iter().filter(|key| is_suggestive(&metrics[**key])).map(|key| with_change(it, key)));
    match it.outcome {
        OverallVerdict::Better => Answer::new(Tone::Good, format!("{candidate} is better than {baseline}: {better}.")),
        OverallVerdict::Worse => Answer::new(Tone::Bad, format!("{candidate} is worse than {baseline}: {worse}.")),
        OverallVerdict::TradeOff => {
            let goodput = metrics.get(metric::GOODPUT);
            let gain = clause(", ", goodput.map(|it| size(metric::GOODPUT, it)), "");
            let decider = match goodput.map(|it| it.verdict) {
                Some(Verdict::Better) => format!("it wins on goodput{gain}"),
                Some(Verdict::Worse) => format!("{baseline} wins on goodput"),
                Some(Verdict::Same | Verdict::Inconclusive) => "goodput shows no winner".into(),
                None => "`compare --slo` picks one by goodput".into(),
            };
            let [better, worse] = [Verdict::Better, Verdict::Worse].map(|verdict| at_most(1, moves(it, verdict)));
            Answer::new(Tone::Caution, format!("{candidate} is a trade-off against {baseline}; {decider}."))
                .note(format!("Better: {better}. Worse: {worse}."))
        }
        OverallVerdict::Same => {
            neutral(format!("{candidate} performs the same as {baseline}: every main metric is inside the margin."))
        }
        OverallVerdict::Inconclusive if !better.is_empty() => {
            let has_one_run = it.baseline.runs.min(it.current.runs) == 1;
            let why = if has_one_run { "one of them has only one run" } else { "that is the engine's own gauge" };
            neutral(format!("{candidate} is not shown to be better than {baseline}."))
                .note(format!("It improved in {better}, but {why}."))
        }
        OverallVerdict::Inconclusive if metrics.values().all(|change| change.low.is_none()) => {
            neutral(format!("No verdict on {candidate} against {baseline}: these runs can't show how much is noise."))
        }
        OverallVerdict::Inconclusive if !suggestive.is_empty() => {
            neutral(format!("No change from {baseline} to {candidate} was proven."))
                .note(format!("{} may be noise; more runs would tell.", capitalized(&suggestive)))
        }
        OverallVerdict::Inconclusive => {
            let open = mains.iter().filter(|key| metrics[**key].verdict == Verdict::Inconclusive).filter_map(|key| {
                let change = &metrics[*key];
                Some(format!("{} {}", metric::label(key), range(change.low, change.high, |it| delta(key, change, it))?))
            });
            let open = Some(join(open.take(MAX_NAMED), ", ")).filter(|list| !list.is_empty());
            neutral(format!("No change from {baseline} to {candidate} was found."))
                .note(open.map(|open| format!("Not ruled out: {open}.")))
        }
    }
}

pub fn changed(changes: &[ConfigChange]) -> Option<String> {
    (!changes.is_empty()).then(|| format!("Changed: {}.", named(changes.iter().map(|it| setting_change(it, 40)))))
}

/// `setting before → after`, each part within `limit` characters.
pub fn setting_change(change: &ConfigChange, limit: usize) -> String {
    let [setting, before, after] = [&change.setting, &change.baseline, &change.current].map(|it| printable(it, limit));
    format!("{setting} {before} → {after}")
}
