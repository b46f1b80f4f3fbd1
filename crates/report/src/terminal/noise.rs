//! How much of each figure is luck.

use tailmark_analysis::result::{MetricNoise, Noise};
use tailmark_core::metric;
use tailmark_util::text::{counted, grouped, percent, printable, signed_percent};

use crate::document::{Document, passage};
use crate::footnotes;
use crate::format_number::{NONE, figure, number, span, unit, with_unit};
use crate::paint::{BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};

const STRIP_WIDTH: usize = 48;
const MAX_STRIPS: usize = 3;
const MAX_FLIPS: usize = 10;
const MAX_RUNS_NAMED: usize = 6;

pub fn noise(name: &str, noise: &Noise) -> String {
    let simulated = if noise.simulated { paint(CAUTION, "SIMULATED ") } else { String::new() };
    let sittings = if noise.sittings > 1 {
        format!(" in {} server starts, which set the intervals", noise.sittings)
    } else {
        " of one server start, so the noise between starts is unmeasured".into()
    };
    let (name, runs) = (paint(BOLD, name), counted(noise.runs as u64, "run"));
    format!("{simulated}{name}: {runs}{sittings}\n\n{}{}", table(noise), modes(noise))
}

pub(crate) fn table(noise: &Noise) -> Document {
    let has_trace = noise.metrics.values().any(|metric| metric.trace.is_some());
    let mut table = Table::new(&[0, 1, 7]);
    let headings = [
        ("metric", ""),
        ("", ""),
        ("mean", ""),
        ("stdev", ""),
        ("CV", ""),
        ("run to run", "95% interval"),
        ("one run", "within"),
        ("trust", "one?"),
        ("runs for", "±10%"),
        ("", "±5%"),
        ("true value", "95% interval"),
    ];
    let headings = &headings[..headings.len() - usize::from(!has_trace)];
    table.styled_row(BOLD, headings.iter().map(|(first, _)| *first));
    table.styled_row(DIM, headings.iter().map(|(_, second)| *second));
    // A table of someone's own may hold nothing but counts.
    let has_merits = noise.metrics.keys().any(|key| metric::is_merit(key));
    let is_shown = |(key, it): &(&String, &MetricNoise)| {
        !has_merits || (metric::is_merit(key) && (it.summary.mean != 0.0 || !key.starts_with("error")))
    };
    let mut signs = Vec::new();
    for key in metric::in_order(noise.metrics.iter().filter(is_shown).map(|(key, _)| key)) {
        let sign = footnotes::mark(&noise.warnings, key);
        signs.push(sign);
        table.row(row(key, &noise.metrics[key], sign).into_iter().take(headings.len()));
    }
    let again = match noise.varied_traffic {
        true => "run to run: each run had new traffic, so this is the noise of the server and the traffic together",
        false => "run to run: would this trace give the same mean again",
    };
    let truth = if has_trace {
        "\ntrue value: how well one trace pins the value that endless traffic of its kind would give"
    } else {
        ""
    };
    let legend = footnotes::legend(&signs) + &paint(DIM, format!("{again}{truth}"));
    passage![table, legend, "\n"]
}

fn row(key: &str, noise: &MetricNoise, sign: Option<char>) -> [Cell; 11] {
    let MetricNoise { summary, modes, repeats_needed, .. } = noise;
    let or_none = |text: Option<String>| Cell::from(text.unwrap_or(NONE.into()));
    let means = || modes.iter().map(|mode| figure(key, Some(mode.mean))).collect::<Vec<_>>().join(" or ");
    let has_modes = modes.len() > 1;
    [
        metric::label(key).into(),
        Cell::styled(DIM, unit(key)),
        if has_modes {
            Cell::styled(CAUTION, format!("{} modes", modes.len()))
        } else {
            Cell::from(figure(key, Some(summary.mean))).marked(sign)
        },
        or_none(summary.stdev.map(number)),
        or_none(summary.cv.map(percent)),
        if has_modes {
            Cell::styled(CAUTION, means())
        } else {
            // Student's interval knows no floor, but a time or a count has one.
            let floor = if metric::meaning(key).is_some() { 0.0 } else { f64::MIN };
            or_none(summary.low.zip(summary.high).map(|(low, high)| span(key, low.max(floor), high)))
        },
        or_none(noise.one_run_error.map(|error| format!("±{}", percent(error)))),
        if noise.one_run_suffices { Cell::styled(GOOD, "yes") } else { "no".into() },
        or_none(repeats_needed.for_10_percent.map(grouped)),
        or_none(repeats_needed.for_5_percent.map(grouped)),
        or_none(noise.trace.map(|bounds| span(key, bounds.low, bounds.high))),
    ]
}

/// The modes of the few most telling metrics, and the requests behind them. Empty where there are none.
pub fn modes(noise: &Noise) -> String {
    let (explained, headlines) = (noise.forensics.as_ref().map(|forensics| &forensics.metric), metric::headlines());
    let mut keys = metric::in_order(noise.metrics.iter().filter(|(_, it)| it.modes.len() > 1).map(|(key, _)| key));
    keys.sort_by_key(|key| (Some(*key) != explained, !headlines.contains(key)));
    let blocks = keys.iter().take(MAX_STRIPS).map(|key| {
        let below = if Some(*key) == explained { forensics(noise) } else { passage![] };
        format!("\n{}{below}", mode_block(key, &noise.metrics[*key]))
    });
    blocks.collect()
}

fn mode_block(key: &str, noise: &MetricNoise) -> String {
    let mut table = Table::new(&[0, 3]);
    for mode in &noise.modes {
        let named: Vec<_> = mode.runs.iter().map(usize::to_string).collect();
        let runs = if named.len() <= MAX_RUNS_NAMED {
            format!("runs {}", named.join(", "))
        } else {
            format!("{} runs", grouped(named.len() as u64))
        };
        table.row([String::new(), with_unit(key, mode.mean), percent(mode.share), runs]);
    }
    let apart = noise.modes[noise.modes.len() - 1].mean / noise.modes[0].mean - 1.0;
    let apart = if apart > 0.0 && apart.is_finite() { format!(", {} apart", percent(apart)) } else { String::new() };
    format!(
        "{} has {} modes{apart}\n{table}  {}\n",
        paint(BOLD, metric::label(key)),
        noise.modes.len(),
        strip(key, &noise.values)
    )
}

/// Each place shows how many runs fell there.
fn strip(key: &str, values: &[f64]) -> String {
    let (low, high) =
        values.iter().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(*value), high.max(*value)));
    let mut counts = [0; STRIP_WIDTH];
    values
        .iter()
        .for_each(|value| counts[((value - low) / (high - low) * (STRIP_WIDTH - 1) as f64).round() as usize] += 1);
    let marks: String = counts
        .iter()
        .map(|count| if *count == 0 { '·' } else { char::from_digit(*count, 10).unwrap_or('#') })
        .collect();
    format!("{} |{marks}| {}", figure(key, Some(low)), figure(key, Some(high)))
}

pub(crate) fn forensics(noise: &Noise) -> Document {
    let Some(forensics) = &noise.forensics else { return passage![] };
    let latency =
        metric::Latency::ALL.into_iter().find(|it| it.name() == forensics.latency).map_or("latency", |it| it.label());
    let (flips, rest) = (noise.flips.len(), number(forensics.rest_shift_ms));
    let mut text = Document::from(match flips {
        0 => format!(
            "\n  None of {} stands out: their {latency} moves by {rest} ms in the median.\n",
            counted(forensics.requests as u64, "request")
        ),
        _ => format!(
            "\n  {} of {} flip between the modes. The {latency} of the rest moves by {rest} ms in the median.\n",
            grouped(flips as u64),
            counted(forensics.requests as u64, "request")
        ),
    });
    if flips > 0 {
        let mut table = Table::new(&[0]);
        table.styled_row(
            BOLD,
            ["", "request", "low ms", "high ms", "shift", "", "arrival s", "prompt", "reply", "cached: low", "high"],
        );
        for flip in noise.flips.iter().take(MAX_FLIPS) {
            let [low, high] =
                flip.cached_tokens.map_or([NONE; 2].map(String::from), |cached| cached.map(|it| grouped(it.into())));
            let times = [
                number(flip.low_ms),
                number(flip.high_ms),
                number(flip.shift_ms),
                signed_percent(flip.shift_ms / flip.low_ms),
            ];
            let rest = [
                format!("{:.2}", flip.arrival_s),
                grouped(flip.prompt_tokens.into()),
                grouped(flip.output_tokens.into()),
                low,
                high,
            ];
            table.row([String::new(), flip.request.to_string()].into_iter().chain(times).chain(rest));
        }
        text = text + table;
    }
    if flips > MAX_FLIPS {
        text = text + format!("  and {} more, which --json lists\n", grouped((flips - MAX_FLIPS) as u64));
    }
    text + forensics.findings.iter().map(|finding| format!("  - {}\n", printable(finding, 400))).collect::<String>()
}
