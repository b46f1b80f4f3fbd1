//! One run along its clock: gauges over one axis, and a row for each request.

use tailmark_analysis::plot_data::{Gauge, RequestSpan, RunTimeline};
use tailmark_core::{Nanos, Phase};

use super::{in_rows, share_axis};
use crate::format::{clause, counted, grouped, number, percent};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Scale, Size, Ticks, Weight};

const MAX_LINES: usize = 16;
/// The most tooltips in one plot.
const MAX_TIPS: usize = 240;
const CLOCK: &str = "seconds since the run began";

fn name_of(gauge: Gauge) -> &'static str {
    match gauge {
        Gauge::InFlight => "in flight",
        Gauge::BeforeFirstToken => "before their first token",
        Gauge::SlowestFirstToken => "slowest TTFT",
        Gauge::Running => "running",
        Gauge::Queued => "queued",
        Gauge::KvUse => "KV use",
        Gauge::Power => "power",
    }
}

pub fn timeline(run: &RunTimeline) -> Vec<Plot> {
    let count = || Axis::new("requests", Scale::FromZero).ticked(Ticks::Whole);
    let millis = Axis::new("ms", Scale::FromZero);
    let mut power = strip(run, "GPU power and throttling", &[Gauge::Power], Axis::new("W", Scale::FromZero));
    for (reason, windows) in &run.throttling {
        let name = format!("throttled: {}", reason.names().1);
        for window in windows {
            let (from, to) = (window.from.secs(), window.to.secs());
            let tip = format!("{name}, from {} to {} s", number(from), number(to));
            power.draw(Form::column(from, to), Color::Bad, tip);
            power.draw(Form::Bar((from, 0.0), (to, 0.0), Weight::Medium), Color::Bad, &name).legend(&name);
        }
    }
    vec![
        strip(run, "Requests in flight", &[Gauge::InFlight, Gauge::BeforeFirstToken], count()),
        strip(run, "Slowest first token, by the request's start", &[Gauge::SlowestFirstToken], millis),
        strip(run, "The engine's batch and queue", &[Gauge::Running, Gauge::Queued], count()),
        strip(run, "KV cache in use", &[Gauge::KvUse], share_axis("of the pool")),
        power,
    ]
}

fn strip(run: &RunTimeline, title: &str, gauges: &[Gauge], y: Axis) -> Plot {
    let mut plot = Plot::new(title, Size::Strip, Axis::new(CLOCK, Scale::Linear).over(0.0, run.end.secs()), y);
    let traces: Vec<_> = run.traces.iter().filter(|trace| gauges.contains(&trace.gauge)).collect();
    let outside = run.window.into_iter().flat_map(|window| [(Nanos::ZERO, window.from), (window.to, run.end)]);
    for (from, to) in outside.filter(|(from, to)| (*to - *from).0 > run.end.0 / 200) {
        plot.draw(Form::column(from.secs(), to.secs()), Color::Faint, "");
        if gauges[0] == Gauge::InFlight {
            plot.legend("outside the measured window");
        }
    }
    let stride = traces.iter().take(MAX_LINES).map(|trace| trace.points.len()).sum::<usize>().div_ceil(MAX_TIPS);
    for (at, trace) in traces.iter().take(MAX_LINES).enumerate() {
        let name = format!("{} {}", trace.name, name_of(trace.gauge)).trim().to_string();
        plot.draw(Form::Line(trace.points.clone()), Color::Series(at), "");
        if traces.len() > 1 {
            plot.legend(&name);
        }
        let highest = |points: &[(f64, f64)]| {
            points.iter().copied().filter(|it| !it.1.is_nan()).max_by(|a, b| a.1.total_cmp(&b.1))
        };
        for (time, value) in trace.points.chunks(stride.max(1)).filter_map(highest) {
            let shown = match trace.gauge {
                Gauge::KvUse => percent(value),
                Gauge::Power => number(value) + " W",
                Gauge::SlowestFirstToken => number(value) + " ms",
                _ => ((value * 10.0).round() / 10.0).to_string(),
            };
            plot.dot((time, value), Marker::Hidden, Color::Series(at), format!("{time:.2} s, {name}: {shown}"));
        }
    }
    let left_out = (traces.len() > MAX_LINES).then(|| counted(traces.len() - MAX_LINES, "more line"));
    plot.captioned(clause("", left_out, " left out."))
}

fn name_of_request(request: &RequestSpan) -> String {
    if request.phase == Phase::Warmup { "warm-up".into() } else { request.id.to_string() }
}

/// Streams that stall together show it as a column.
pub fn waterfall(run: &RunTimeline) -> Plot {
    let rows = Axis { label: "request".into(), ..Axis::rows(run.spans.iter().map(name_of_request)) };
    let centre = if run.longest_stall.is_some() { "longest stall" } else { "slowest request" };
    let mut plot =
        Plot::new(format!("Requests around the {centre}"), Size::Full, Axis::new(CLOCK, Scale::Linear), rows);
    for (row, request) in in_rows(&run.spans) {
        let mut bar = |from: Nanos, to: Nanos, weight, color, what: &str| {
            let (name, prompt) = (name_of_request(request), grouped(request.prompt_tokens));
            let tip = format!("request {name}, {prompt} tokens in: {what} for {} ms", number((to - from).millis()));
            plot.draw(Form::Bar((from.secs(), row), (to.secs(), row), weight), color, tip).legend(what);
        };
        bar(request.start, request.first_token.unwrap_or(request.end), Weight::Thin, Color::Ink, "waiting");
        if let Some(first) = request.first_token {
            bar(first, request.end, Weight::Medium, Color::Series(0), "streaming");
        }
        request.stalls.iter().for_each(|stall| bar(stall.from, stall.to, Weight::Heavy, Color::Bad, "stalled"));
        if request.failed {
            let tip = format!("request {} failed", name_of_request(request));
            plot.dot((request.end.secs(), row), Marker::Cross, Color::Bad, tip).legend("failed");
        }
    }
    plot.captioned(format!(
        "{} of {}. A stall is a gap of four times the stream's usual one, and 25 ms more; \
         stalls in a column have one cause, such as another request's prefill.",
        run.spans.len(),
        counted(run.requests, "request")
    ))
}
