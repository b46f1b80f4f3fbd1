//! How much of each metric is noise, and the modes of those that have several.

mod summary;

pub use summary::{answer, main_keys, report};
use tailmark_analysis::result::{MetricNoise, Noise};
use tailmark_core::metric::{self, Latency};

use super::common::simulated;
use crate::charts::rows::flips as flips_chart;
use crate::format::{
    NONE, clause, counted, grouped, interval, join, number, or_dash, percent, printable, signed_percent, unit, value,
    when, with_unit,
};
use crate::model::{Cell, Document, Footnote, Section, Table, caution, dim, good, strong};

const STRIP_WIDTH: usize = 48;
const MAX_STRIPS: usize = 3;
const MAX_FLIPS: usize = 10;
const MAX_RUNS_NAMED: usize = 6;

/// For a result that was asked to report its noise.
pub fn result(name: &str, noise: &Noise) -> Document {
    summary::table(&[(name, noise)]).abridging([details(name, noise)])
}

/// The noise of every metric, and any modes.
fn details(name: &str, noise: &Noise) -> Document {
    let starts = match noise.sittings {
        ..=1 => "of one server start, so the noise between restarts is not measured".into(),
        starts => format!("in {starts} server starts, which set the intervals"),
    };
    let runs = counted(noise.runs, "run");
    text!("{}{}: {runs} {starts}\n\n{}{}", simulated(noise.simulated), strong(name), table(noise), modes(noise))
}

pub(super) fn table(noise: &Noise) -> Document {
    let has_trace = noise.metrics.values().any(|metric| metric.trace.is_some());
    // A user's own table may hold nothing but counts.
    let has_merits = noise.metrics.keys().any(|key| metric::is_merit(key));
    let is_shown = |(key, it): &(&String, &MetricNoise)| {
        !has_merits || (metric::is_merit(key) && (it.summary.mean != 0.0 || !key.starts_with("error")))
    };
    let keys = metric::in_order(noise.metrics.iter().filter(is_shown).map(|(key, _)| key));
    let legend = Footnote::legend(keys.iter().map(|key| Footnote::of(&noise.warnings, key)));
    let rows = keys.into_iter().map(|key| {
        let trace = noise.metrics[key].trace.and_then(|bounds| interval(key, Some(bounds.low), Some(bounds.high)));
        cells![row(key, &noise.metrics[key], Footnote::of(&noise.warnings, key)), has_trace.then(|| or_dash(trace))]
    });
    let names = ["metric", "", "mean", "stdev", "CV", "run to run", "one run", "trust", "runs for", ""];
    let details = ["95% CI", "within", "one?", "±10%", "±5%"];
    let table = Table::new([0, 1, 7]).heading(cells![names, has_trace.then_some("true value")]);
    let table = table.subheading(cells![[""; 5], details, has_trace.then_some("95% CI")]);
    let again = match noise.varied_traffic {
        true => "run to run: each run had new traffic, so this is the noise of the server and the traffic together\n",
        false => "run to run: where the mean of this same trace lies\n",
    };
    let truth = "true value: where the value for unlimited traffic of this kind lies\n";
    stack![table.rows(rows), legend, dim(again), dim(when(has_trace, truth))]
}

fn row(key: &str, noise: &MetricNoise, footnote: Option<Footnote>) -> Vec<Cell> {
    let MetricNoise { summary, modes, repeats_needed, .. } = noise;
    let (mean, range) = match modes.len() {
        0 | 1 => (Cell::marked(value(key, summary.mean), footnote), or_dash(mean_interval(key, noise)).into()),
        count => (Cell::marked(caution(format!("{count} modes")), None), caution(mode_means(key, noise))),
    };
    cells![
        metric::label(key),
        dim(unit(key)),
        mean,
        [summary.stdev.map(number), summary.cv.map(percent)].map(or_dash),
        range,
        or_dash(noise.one_run_error.map(|error| format!("±{}", percent(error)))),
        if noise.one_run_suffices { good("yes") } else { "no".into() },
        [repeats_needed.for_10_percent, repeats_needed.for_5_percent].map(|runs| or_dash(runs.map(grouped)))
    ]
}

/// With few runs Student's interval reaches below 0, where no time or count lies.
pub(super) fn mean_interval(key: &str, MetricNoise { summary, .. }: &MetricNoise) -> Option<String> {
    let floor = if metric::meaning(key).is_some() && summary.mean >= 0.0 { 0.0 } else { f64::MIN };
    interval(key, summary.low.map(|low| low.max(floor)), summary.high)
}

pub(super) fn mode_means(key: &str, noise: &MetricNoise) -> String {
    join(noise.modes.iter().map(|mode| value(key, mode.mean)), " or ")
}

/// The modes of the most informative metrics, and the requests behind them. Empty where there are none.
pub fn modes(noise: &Noise) -> Document {
    let (explained, headlines) = (noise.forensics.as_ref().map(|it| &it.metric), metric::headlines());
    let mut keys = metric::in_order(noise.metrics.iter().filter(|(_, it)| it.modes.len() > 1).map(|(key, _)| key));
    keys.sort_by_key(|key| (Some(*key) != explained, !headlines.contains(key)));
    let block = |key| stack!["\n", modes_of(key, noise), (Some(key) == explained).then(|| attribution(noise))];
    keys.into_iter().take(MAX_STRIPS).map(block).collect()
}

fn modes_of(key: &String, noise: &Noise) -> Document {
    let MetricNoise { modes, values, .. } = &noise.metrics[key];
    let rows = modes.iter().map(|mode| {
        let is_short = mode.runs.len() <= MAX_RUNS_NAMED;
        let runs = if is_short { format!("runs {}", join(&mode.runs, ", ")) } else { counted(mode.runs.len(), "run") };
        [with_unit(key, mode.mean), percent(mode.share), runs]
    });
    let apart = Some(modes[modes.len() - 1].mean / modes[0].mean - 1.0).filter(|it| *it > 0.0 && it.is_finite());
    let (apart, table) = (clause(", ", apart.map(percent), " apart"), Table::new([2]).indented().rows(rows));
    text!("{} has {} modes{apart}\n{}  {}\n", strong(metric::label(key)), modes.len(), table, strip(key, values))
}

/// Each character shows how many runs fell there.
fn strip(key: &str, values: &[f64]) -> String {
    let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(*it), high.max(*it)));
    let mut counts = [0; STRIP_WIDTH];
    values.iter().for_each(|it| counts[((it - low) / (high - low) * (STRIP_WIDTH - 1) as f64).round() as usize] += 1);
    let marks = counts.map(|count| if count == 0 { '·' } else { char::from_digit(count, 10).unwrap_or('#') });
    format!("{} |{}| {}", value(key, low), join(marks, ""), value(key, high))
}

fn latency_label(name: &str) -> &'static str {
    Latency::ALL.into_iter().find(|it| it.name() == name).map_or("latency", Latency::label)
}

/// The requests that flip between the modes.
fn attribution(noise: &Noise) -> Option<Document> {
    let (found, flips) = (noise.forensics.as_ref()?, noise.flips.len());
    let (latency, requests) = (latency_label(&found.latency), counted(found.requests, "request"));
    let opening = match flips {
        0 => format!("None of {requests} stands out: their {latency}"),
        _ => format!("{} of {requests} flip between the modes. The {latency} of the rest", grouped(flips)),
    };
    let rows = noise.flips.iter().take(MAX_FLIPS).map(|flip| {
        cells![
            flip.request.to_string(),
            [flip.low_ms, flip.high_ms, flip.shift_ms].map(number),
            signed_percent(flip.shift_ms / flip.low_ms),
            format!("{:.2}", flip.arrival_s),
            [flip.prompt_tokens, flip.output_tokens].map(grouped),
            flip.cached_tokens.map_or([NONE; 2].map(String::from), |cached| cached.map(grouped))
        ]
    });
    let heading = ["request", "low ms", "high ms", "shift", "", "arrival s", "prompt", "reply", "cached: low", "high"];
    Some(stack![
        format!("\n  {opening} moves by {} ms in the median.\n", number(found.rest_shift_ms)),
        Table::new([]).indented().heading(heading).rows(rows),
        (flips > MAX_FLIPS).then(|| format!("  and {} more, which --json lists\n", grouped(flips - MAX_FLIPS))),
        found.findings.iter().map(|finding| format!("  - {}\n", printable(finding, 400)))
    ])
}

pub(super) fn attribution_section(noise: &Noise) -> Option<Section> {
    let found = noise.forensics.as_ref()?;
    let chart = flips_chart(noise, latency_label(&found.latency));
    Some(Section::new(format!("Why {} has modes", metric::label(&found.metric)), parts![chart, attribution(noise)]))
}
