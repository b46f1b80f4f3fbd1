//! A row for each point of a sweep.

use tailmark_analysis::result::sweep::{Point, Saturation};
use tailmark_core::Plan;
use tailmark_core::metric::Latency::{E2e, Tpot, Ttft, WorstGap};
use tailmark_core::metric::{self, Stat};

use crate::format::{NONE, clause, counted, grouped, half_width, headings, join, level, percent, value};
use crate::model::{Cell, Document, Footnote, Span, Style, Table, bad, dim, strong};
use crate::views::common::outcome_word;
use crate::views::requests::total;

fn keys(points: &[Point], plan: &Plan) -> Vec<String> {
    let has = |key: &String| points.iter().any(|point| point.summary.contains_key(key));
    let first = if has(&Ttft.at(Stat::P95).key()) { Ttft } else { E2e };
    let defaults = [first.at(Stat::P95), Tpot.at(Stat::P50), WorstGap.at(Stat::P95)];
    // An SLO's own percentile takes the place of the default.
    let defaults = defaults.into_iter().filter(|it| plan.slo.0.iter().all(|limit| limit.metric.latency != it.latency));
    let mut latencies: Vec<_> = plan.slo.0.iter().map(|limit| limit.metric).chain(defaults).collect();
    latencies.sort_by_key(|metric| metric.latency);
    let mut keys = vec![plan.headlines().swap_remove(0)];
    keys.extend(latencies.into_iter().map(|metric| metric.key()).filter(has));
    keys.extend([metric::QUEUE_P95, metric::PREEMPTIONS].map(String::from));
    keys.extend([metric::TOKENS_PER_JOULE, metric::COST_PER_MTOK].map(String::from).into_iter().filter(has));
    keys
}

pub fn table(points: &[Point], saturation: &Saturation, plan: &Plan) -> Document {
    let (keys, unit) = (keys(points, plan), points[0].place.level.axis().unit(plan));
    let has_sizes = points.iter().any(|point| point.place.sizes != points[0].place.sizes);
    let rows = points.iter().map(|point| {
        let values = keys.iter().map(|key| {
            let (summary, valid) = (point.summary.get(key), point.runs.iter().filter(|run| run.valid));
            let half = clause("±", summary.filter(|it| it.high > Some(it.mean)).and_then(half_width), "");
            let mean = Cell::marked(value(key, summary.map(|it| it.mean)), summary.and(Footnote::of_runs(valid, key)));
            cells![mean, dim(half)]
        });
        let sizes = point.place.sizes;
        let sizes = has_sizes.then(|| strong(format!("{}/{}", sizes.prompt_tokens, sizes.output_tokens)));
        cells![sizes, strong(level(point.place.level.size())), values, errors(point), note(point, saturation)]
    });
    // The ± after each value aligns left, and so does the note after the errors.
    let (names, units) = headings(&keys);
    let table = Table::new((0..=keys.len()).map(|at| usize::from(has_sizes) + 2 * at + 2))
        .heading(cells![has_sizes.then_some("tokens"), unit, names.iter().map(|name| [name, ""]), "errors"])
        .subheading(cells![has_sizes.then_some("in/out"), "", units.iter().map(|unit| [unit, ""])])
        .rows(rows);
    let lacks = keys.iter().any(|key| points.iter().any(|point| !point.summary.contains_key(key)));
    let has_intervals = points.iter().flat_map(|point| point.summary.values()).any(|it| it.high.is_some());
    let notes =
        [has_intervals.then(|| "± the 95% interval over runs".into()), lacks.then(|| format!("{NONE} not available"))];
    let (notes, legend) = (join(notes.into_iter().flatten(), "   "), Footnote::legend(table.footnotes()));
    let gap = legend.as_ref().map_or("\n", |_| if notes.is_empty() { "" } else { "   " });
    stack![table, dim(notes), gap, legend]
}

fn errors(point: &Point) -> Span {
    match [metric::ERRORS, metric::REQUESTS].map(|key| total(&point.runs, key)) {
        [0, _] => "0".into(),
        [errors, requests] => bad(format!("{} ({})", grouped(errors), percent(errors as f64 / requests as f64))),
    }
}

fn note(point: &Point, saturation: &Saturation) -> Span {
    let (size, invalid) = (point.place.level.size(), point.runs.iter().filter(|run| !run.valid).count());
    let slo = point.slo_outcome().map(|it| outcome_word(it, ["SLO met", "SLO inconclusive", "SLO missed"]));
    let style = slo.as_ref().map_or(Style::Caution, |word| word.style);
    let notes = [
        slo.map(|word| word.text),
        saturation.knee.filter(|knee| (knee.low..=knee.high).contains(&size)).map(|_| "knee".into()),
        point.backlog.then(|| "backlog".into()),
        (invalid > 0).then(|| counted(invalid, "invalid run")),
        point.runs.iter().any(|run| run.stopped.is_some()).then(|| "cut short".into()),
    ];
    style.of(join(notes.into_iter().flatten(), ", "))
}
