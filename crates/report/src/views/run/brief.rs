//! The one table of a result's default output.

use tailmark_analysis::min_samples;
use tailmark_analysis::result::{GroupBy, Noise, RunResult};
use tailmark_core::metric::Latency::{E2e, Tpot, Ttft, WorstGap};
use tailmark_core::metric::{self, Stat};

use super::answer::is_supported;
use super::sessions;
use super::tables::group_table;
use crate::format::{NONE, and_unit, clause, counted, grouped, list, percent, plus_minus, rounded, when};
use crate::model::{Cell, Document, Footnote, Table, dim};
use crate::views::requests::total;

const P90: Stat = Stat::Percentile(90.0);

/// The latencies, or each step of a load that changes; then the rates, the engine and the cost, a line each.
pub fn table(result: &RunResult, noise: &Noise) -> Document {
    let has_steps = !result.summary.is_empty() && !result.groups.by(GroupBy::Step).is_empty();
    let table =
        if has_steps { Document::with_legend(group_table(result, GroupBy::Step)) } else { latencies(result, noise) };
    table + totals(result)
}

/// Only the percentiles that the runs have enough requests for, and the median in any case.
fn latencies(result: &RunResult, noise: &Noise) -> Document {
    let runs = result.counted_runs();
    let rows = [Ttft, Tpot, WorstGap, E2e].into_iter();
    let rows: Vec<_> = rows.filter(|it| result.summary.contains_key(&it.at(Stat::P50).key())).collect();
    let has = |stat| rows.iter().any(|latency| is_supported(result, &latency.at(stat).key()));
    let tail = [Stat::P95, P90].into_iter().find(|stat| has(*stat));
    let stats: Vec<_> =
        [Some(Stat::P50), tail, has(Stat::P99).then_some(Stat::P99), Some(Stat::Max)].into_iter().flatten().collect();
    let cell = |key: String, stat| match noise.metrics.get(&key).map_or(0, |it| it.modes.len()) {
        _ if stat != Stat::P50 && !is_supported(result, &key) => Cell::marked(NONE, None),
        0 | 1 => {
            Cell::marked(plus_minus(&key, result.summary.get(&key)), Footnote::of_runs(runs.iter().copied(), &key))
        }
        modes => Cell::marked(format!("{modes} modes"), None),
    };
    let body = rows.iter().map(|it| cells![it.label(), stats.iter().map(|stat| cell(it.at(*stat).key(), *stat))]);
    let title = if runs.len() > 1 { "ms ±95% CI" } else { "ms" };
    let table = Table::new([0]).heading(cells![title, stats.iter().map(Stat::to_string)]).rows(body);
    let fewest = runs
        .iter()
        .map(|run| run.metrics.count(metric::REQUESTS).saturating_sub(run.metrics.count(metric::ERRORS)))
        .min();
    let lack =
        fewest.filter(|_| !has(Stat::P95) && result.summary.contains_key(&E2e.at(Stat::P95).key())).map(|count| {
            dim(format!("p95 needs at least {} requests a run; one had {}.\n", min_samples(Stat::P95), grouped(count)))
        });
    Document::with_legend(table).above(lack)
}

fn totals(result: &RunResult) -> Document {
    let (runs, summary) = (result.counted_runs(), &result.summary);
    if runs.is_empty() {
        return Document::default();
    }
    let mean = |key: &str| summary.get(key).map(|it| rounded(key, it.mean));
    let supported = |key: &str| mean(key).filter(|_| is_supported(result, key));
    let [errors, requests] = [metric::ERRORS, metric::REQUESTS].map(|key| total(runs.iter().copied(), key));
    let is_stated = runs.iter().all(|run| run.metrics.get(metric::ERRORS).is_some());
    let throughput = summary.get(metric::THROUGHPUT).filter(|_| result.plan.target.api.generates());
    let rates = [
        throughput.map(|it| and_unit(&plus_minus(metric::THROUGHPUT, Some(it)), metric::THROUGHPUT) + " out"),
        supported(metric::INPUT_THROUGHPUT).map(|rate| rate + " in"),
        supported(metric::REQUEST_RATE),
        is_stated.then(|| format!("{} in {}", counted(errors, "error"), counted(requests, "request"))),
    ];
    let hits = summary.get(metric::HIT_RATE).filter(|_| summary.contains_key(metric::REUSABLE_SHARE));
    let count = |key: &str| summary.get(key).map(|it| format!("{:.1}", it.mean));
    let engine = [
        count(metric::RUNNING_MEAN).map(|count| count + " running"),
        count(metric::QUEUE_MEAN).map(|count| count + " queued"),
        mean(metric::KV_USAGE_MAX).map(|share| format!("KV use up to {share}")),
        hits.filter(|_| !sessions::shows_hit_rate(result)).map(|it| format!("{} prefix cache hits", percent(it.mean))),
    ];
    let value = [
        mean(metric::GOODPUT)
            .map(|rate| format!("goodput {rate}{}", clause(" (", mean(metric::SLO_SHARE), " of requests)"))),
        mean(metric::COST_PER_MTOK).map(|cost| cost + " a million output tokens"),
        mean(metric::POWER),
    ];
    let has_groups = GroupBy::ALL.iter().any(|by| *by != GroupBy::Step && !result.groups.by(*by).is_empty());
    let hint = when(has_groups, "--verbose divides these by class, turn, context, model or replica.\n");
    let lines = [list(rates), list(engine).map(|it| format!("engine: {it}")), list(value)];
    stack![lines.into_iter().map(|line| line.map(|line| line + "\n")), sessions::lines(result), dim(hint)]
}
