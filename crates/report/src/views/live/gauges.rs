//! Rolling values with their sparklines, laid out for a width.

use tailmark_analysis::live::{Gauge, Reading};
use tailmark_core::metric::{self, Latency, Stat};

use crate::format::{counted, grouped, or_dash, rounded, significant};
use crate::model::{Line, Span, Style, dim};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LABEL_WIDTH: usize = 11;
const VALUE_WIDTH: usize = 13;
const MAX_SPARKLINE: usize = 24;
const MIN_SPARKLINE: usize = 6;
const GUTTER: usize = 2;
/// Times its mean, the least that a sparkline's scale reaches. A steady value then lies in the middle of one bar's range.
const HEADROOM: f64 = 2.8;

/// It has a value between runs too.
pub(super) const ALWAYS_SET: Gauge = Gauge::Errors;

fn name(gauge: Gauge) -> &'static str {
    match gauge {
        Gauge::TtftP50 => "TTFT p50",
        Gauge::TtftP95 => "TTFT p95",
        Gauge::TpotP50 => "TPOT p50",
        Gauge::E2eP50 => "E2E p50",
        Gauge::Throughput | Gauge::RequestRate => "throughput",
        Gauge::Errors => "errors",
        Gauge::InFlight => "in flight",
        Gauge::Queue => "queue",
        Gauge::KvUsage => "KV use",
    }
}

fn value(gauge: Gauge, value: f64) -> String {
    match gauge {
        Gauge::TtftP50 | Gauge::TtftP95 | Gauge::TpotP50 | Gauge::E2eP50 => {
            rounded(&Latency::E2e.at(Stat::P50).key(), value)
        }
        Gauge::Throughput => rounded(metric::THROUGHPUT, value),
        Gauge::RequestRate => rounded(metric::REQUEST_RATE, value),
        Gauge::Errors | Gauge::InFlight | Gauge::Queue => grouped(value.round() as u64),
        Gauge::KvUsage => format!("{:.0}%", 100.0 * value),
    }
}

/// For a log's line, which has room only for the medians.
pub(super) fn in_words(&Reading { gauge, value: size, .. }: &Reading) -> Option<String> {
    let size = size?;
    let latency = |name| format!("{name} {}", value(gauge, significant(size, 2)));
    match gauge {
        Gauge::TtftP50 => Some(latency("TTFT")),
        Gauge::TpotP50 => Some(latency("TPOT")),
        Gauge::E2eP50 => Some(latency("E2E")),
        Gauge::Throughput | Gauge::RequestRate => Some(value(gauge, size)),
        Gauge::Errors => Some(counted(size as u64, "error")),
        Gauge::Queue => Some(format!("queue {}", value(gauge, size))),
        Gauge::KvUsage => Some(format!("KV {}", value(gauge, size))),
        Gauge::TtftP95 | Gauge::InFlight => None,
    }
}

pub(super) fn label(name: &str) -> Span {
    dim(format!("{name:LABEL_WIDTH$}"))
}

/// In two columns where they fit. The narrowest terminals get no sparklines.
pub(super) fn lines(readings: &[Reading], width: usize) -> Vec<Line> {
    let fixed = LABEL_WIDTH + VALUE_WIDTH + 1;
    let columns = if width >= 2 * (fixed + MIN_SPARKLINE) + GUTTER { 2 } else { 1 };
    let room = ((width - (columns - 1) * GUTTER) / columns).saturating_sub(fixed).min(MAX_SPARKLINE);
    let cell = |reading: &Reading, pads: bool| {
        let text = or_dash(reading.value.map(|size| value(reading.gauge, size)));
        let style = Style::Bad.when(reading.gauge == Gauge::Errors && reading.value > Some(0.0));
        let (name, padded) = (label(name(reading.gauge)), if pads { room + GUTTER } else { 0 });
        match room {
            ..MIN_SPARKLINE => vec![name, style.of(text)],
            _ => {
                let bars = format!(" {:padded$}", sparkline(reading, room));
                vec![name, style.of(format!("{text:>VALUE_WIDTH$}")), bars.into()]
            }
        }
    };
    let rows = readings.len().div_ceil(columns);
    let row = |at: usize| match readings.get(at + rows) {
        Some(right) => [cell(&readings[at], true), cell(right, false)].concat(),
        None => cell(&readings[at], false),
    };
    (0..rows).map(row).collect()
}

/// Its scale starts at 0, so that noise looks flat, and only 0 gets the lowest bar. That of KV use ends at a full pool.
fn sparkline(Reading { gauge, history: points, .. }: &Reading, max_width: usize) -> String {
    let width = points.len().min(max_width);
    let part = |at: usize| &points[at * points.len() / width..(at + 1) * points.len() / width];
    let means: Vec<_> = (0..width).map(part).map(|part| part.iter().sum::<f64>() / part.len() as f64).collect();
    let typical = means.iter().sum::<f64>() / width as f64;
    let top = if *gauge == Gauge::KvUsage { 1.0 } else { means.iter().copied().fold(HEADROOM * typical, f64::max) };
    let highest = BARS.len() - 1;
    means.iter().map(|mean| BARS[((mean / top * highest as f64).ceil() as usize).min(highest)]).collect()
}
