//! How long sessions took, and what the prefix cache did for them.

use tailmark_analysis::min_samples;
use tailmark_analysis::result::{GroupBy, RunResult};
use tailmark_core::metric::{self, Latency, Stat};

use crate::format::{NONE, clause, counted, grouped, percent, rounded};
use crate::model::{Document, Table};
use crate::views::requests::total;

fn mean(result: &RunResult, key: &str) -> Option<f64> {
    result.summary.get(key).map(|summary| summary.mean)
}

/// `None` unless every run has it, since those that do are the ones with the shorter sessions.
fn session_time(result: &RunResult, stat: Stat) -> Option<String> {
    let key = Latency::Session.at(stat).key();
    let is_in_every_run = result.counted_runs().iter().all(|run| run.metrics.get(&key).is_some());
    mean(result, &key).filter(|_| is_in_every_run).map(|millis| rounded(&key, millis))
}

/// A line on the sessions and one on the cache, where the plan has sessions.
pub fn lines(result: &RunResult) -> Document {
    let lines = [sessions_line(result), cache_line(result)].into_iter().flatten();
    lines.map(|line| Document::from(line + "\n")).collect()
}

fn sessions_line(result: &RunResult) -> Option<String> {
    let waiting = percent(mean(result, metric::MODEL_WAIT_SHARE)?);
    let source = match result.plan.steady_state() {
        Some(_) => "projected".into(),
        None => grouped(total(result.counted_runs(), metric::SESSIONS)) + " ended",
    };
    let failed = mean(result, metric::FAILED_SESSIONS);
    let has_tail = mean(result, metric::SESSIONS).is_none_or(|ended| ended >= min_samples(Stat::P95) as f64);
    let tail = session_time(result, Stat::P95).filter(|_| has_tail);
    let times = match session_time(result, Stat::P50) {
        Some(median) => format!("p50 {median}{}", clause(", p95 ", tail, "")),
        None if failed.is_some() => "too few finish".into(),
        None => "most outlasted the window".into(),
    } + &clause(", ", failed.map(percent), " fail");
    Some(format!("sessions ({source}): {times}; {waiting} of their time is waiting for the model"))
}

/// Whether [`lines`] gives the hit rate.
pub fn shows_hit_rate(result: &RunResult) -> bool {
    cache_line(result).is_some()
}

fn cache_line(result: &RunResult) -> Option<String> {
    let ideal = mean(result, metric::REUSABLE_SHARE).filter(|_| result.plan.max_turns() > 1)?;
    let hits = mean(result, metric::HIT_RATE)?;
    let recomputed = mean(result, metric::RECOMPUTED_TOKENS).map(|tokens| counted(tokens.round() as u64, "token"));
    let ttft = |place: usize| {
        let key = Latency::Ttft.at(Stat::P50).key();
        Some(rounded(&key, result.groups.by(GroupBy::Cache).get(place)?.get(&key)?.mean))
    };
    let by_use = ttft(0).zip(ttft(1)).map(|(hit, miss)| format!("TTFT p50 {hit} on a hit, {miss} on a miss"));
    let (hits, ideal, recomputed) = (percent(hits), percent(ideal), clause("; ", recomputed, " recomputed a run"));
    Some(format!("cache: {hits} hits of an ideal {ideal}{recomputed}{}", clause("\n       ", by_use, "")))
}

/// Every statistic of the sessions' time, and how it was found.
pub fn table(result: &RunResult) -> Document {
    let times = Stat::DEFAULT.map(|stat| session_time(result, stat));
    if times.iter().all(Option::is_none) {
        return Document::default();
    }
    let table = Table::new([0]).heading(cells!["", Stat::DEFAULT.map(|stat| stat.to_string())]);
    let row = cells![Latency::Session.label(), times.map(|time| time.unwrap_or(NONE.into()))];
    let method = match result.plan.steady_state() {
        Some(_) => "Projected: each session of the corpus, with its own pauses, and call times fitted to the run.\n",
        None => "Sessions still open at the window's end count as lasting at least that long.\n",
    };
    stack![table.rows([row]), method]
}
