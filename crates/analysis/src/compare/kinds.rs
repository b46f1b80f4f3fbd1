//! Which kinds of request moved, where both sides sent one trace.

use tailmark_record::KindChange;
use tailmark_record::metric::{self, Latency};
use tailmark_record::text::grouped;

use super::evidence::{Evidence, Sides};
use crate::{Row, RunRows, Side};

const FEWEST: usize = 5;

/// Requests are paired by id. Each run gives one figure for a kind, so the interval is still one over runs.
pub fn request_kinds(baseline: (&Side, &RunRows), current: (&Side, &RunRows)) -> Vec<KindChange> {
    let sides = Sides::new(baseline.0, current.0);
    let all_runs = || baseline.1.values().chain(current.1.values());
    let paired: Vec<&Row> = all_runs()
        .take(1)
        .flatten()
        .filter(|row| all_runs().all(|run| Row::find(run, row.id).is_some_and(|row| row.succeeded)))
        .collect();
    let change = |(kind, members): &(String, Vec<&Row>), latency: Latency| {
        let geometric_mean = |run: &Vec<Row>| {
            let logs = members
                .iter()
                .map(|member| Row::find(run, member.id)?.latency(latency).filter(|it| *it > 0.0).map(f64::ln));
            Some((logs.sum::<Option<f64>>()? / members.len() as f64).exp())
        };
        let column = |at: usize, rows: &RunRows| {
            Some(sides.columns[at].get(metric::REQUESTS)?.with_values(|run| geometric_mean(rows.get(&run)?)))
        };
        let evidence = Evidence::of([&column(0, baseline.1)?, &column(1, current.1)?])?;
        let (low, high) = evidence.bounds(1.0 - sides.level()).map(|it| (it.low, it.high)).unzip();
        Some(KindChange {
            kind: kind.clone(),
            latency: latency.name().into(),
            requests: members.len(),
            delta: evidence.delta(),
            low,
            high,
        })
    };
    let kinds = kinds(&paired);
    kinds
        .iter()
        .flat_map(|kind| [Latency::Ttft, Latency::Tpot, Latency::E2e].map(|latency| change(kind, latency)))
        .flatten()
        .collect()
}

fn kinds<'a>(paired: &[&'a Row]) -> Vec<(String, Vec<&'a Row>)> {
    let mut kinds = Vec::new();
    let mut split = |names: [String; 2], is_first: &dyn Fn(&Row) -> bool, is_second: &dyn Fn(&Row) -> bool| {
        let parts =
            [is_first, is_second].map(|is_in| paired.iter().copied().filter(|row| is_in(row)).collect::<Vec<_>>());
        if parts.iter().all(|part| part.len() >= FEWEST) {
            kinds.extend(names.into_iter().zip(parts));
        }
    };
    let thirds = |of: &dyn Fn(&Row) -> u64| {
        let mut values: Vec<_> = paired.iter().map(|row| of(row)).collect();
        values.sort_unstable();
        Some((*values.get(values.len() / 3)?, values[values.len() - 1 - values.len() / 3]))
            .filter(|(low, high)| low < high)
    };
    type Length = fn(&Row) -> u64;
    let lengths: [(&str, Length); 2] =
        [("prompts", |row| row.prompt_tokens.into()), ("replies", |row| row.output_tokens.into())];
    for (name, length) in lengths {
        if let Some((low, high)) = thirds(&length) {
            let names = [
                format!("short {name} (to {} tokens)", grouped(low)),
                format!("long {name} (from {} tokens)", grouped(high)),
            ];
            split(names, &|row| length(row) <= low, &|row| length(row) >= high);
        }
    }
    let is_cached = |row: &Row| row.cached_tokens.is_some_and(|cached| cached >= row.prompt_tokens / 2);
    split(["cached in the baseline".into(), "not cached".into()], &is_cached, &|row| !is_cached(row));
    if let Some((low, high)) = thirds(&|row| row.id) {
        split(["early in the run".into(), "late in the run".into()], &|row| row.id <= low, &|row| row.id >= high);
    }
    kinds
}
