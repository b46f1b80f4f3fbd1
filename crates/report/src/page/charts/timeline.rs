//! One run along its clock: gauges over one axis, and a row for each request.

use tailmark_analysis::plot_data::{Gauge, RequestSpan, RunTimeline};
use tailmark_core::{Nanos, Phase};
use tailmark_util::text::{counted, grouped, percent};

use crate::format_number::number;
use crate::page::plot::{Axis, Form, Marker, Plot, Scale, SeriesStyle, Size, Swatch, Ticks, Weight};

const MAX_LINES: usize = 16;
/// In one plot.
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

pub fn timeline(scene: &RunTimeline) -> Vec<Plot> {
    let count = || Axis::new("requests", Scale::FromZero).ticked(Ticks::Whole);
    let share = Axis::new("of the pool", Scale::FromZero).ticked(Ticks::Percent).over(0.0, 1.0);
    let mut power = strip(scene, "GPU power and throttling", &[Gauge::Power], Axis::new("W", Scale::FromZero));
    for (reason, windows) in &scene.throttling {
        let name = format!("throttled: {}", reason.names().1);
        for window in windows {
            let (from, to) = (window.from.secs(), window.to.secs());
            power.draw(
                Form::column(from, to),
                SeriesStyle::Bad,
                format!("{name}, from {} to {} s", number(from), number(to)),
            );
            power.draw(Form::Bar((from, 0.0), (to, 0.0), Weight::Medium), SeriesStyle::Bad, &name);
        }
        power.explain(Swatch::Bar(Weight::Medium), SeriesStyle::Bad, name);
    }
    vec![
        strip(scene, "Requests in flight", &[Gauge::InFlight, Gauge::BeforeFirstToken], count()),
        strip(
            scene,
            "Slowest first token, by the request's start",
            &[Gauge::SlowestFirstToken],
            Axis::new("ms", Scale::FromZero),
        ),
        strip(scene, "The engine's batch and queue", &[Gauge::Running, Gauge::Queued], count()),
        strip(scene, "KV cache in use", &[Gauge::KvUse], share),
        power,
    ]
}

fn strip(scene: &RunTimeline, title: &str, gauges: &[Gauge], y: Axis) -> Plot {
    let mut plot = Plot::new(title, Size::Strip, Axis::new(CLOCK, Scale::Linear).over(0.0, scene.end.secs()), y);
    let traces: Vec<_> = scene.traces.iter().filter(|trace| gauges.contains(&trace.gauge)).collect();
    let outside = scene.window.into_iter().flat_map(|window| [(Nanos::ZERO, window.from), (window.to, scene.end)]);
    for (from, to) in outside.filter(|(from, to)| (*to - *from).0 > scene.end.0 / 200) {
        plot.draw(Form::column(from.secs(), to.secs()), SeriesStyle::Faint, "");
        if gauges[0] == Gauge::InFlight {
            plot.explain(Swatch::Area, SeriesStyle::Faint, "outside the measured window");
        }
    }
    let stride = traces.iter().take(MAX_LINES).map(|trace| trace.points.len()).sum::<usize>().div_ceil(MAX_TIPS);
    for (at, trace) in traces.iter().take(MAX_LINES).enumerate() {
        let name = format!("{} {}", trace.name, name_of(trace.gauge)).trim().to_string();
        plot.draw(Form::Line(trace.points.clone()), SeriesStyle::Series(at), "");
        if traces.len() > 1 {
            plot.explain(Swatch::Line, SeriesStyle::Series(at), &name);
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
            plot.draw(
                Form::Dot((time, value), Marker::Hidden),
                SeriesStyle::Series(at),
                format!("{time:.2} s, {name}: {shown}"),
            );
        }
    }
    let left_out = traces.len().saturating_sub(MAX_LINES) as u64;
    plot.captioned(if left_out > 0 { format!("{} left out.", counted(left_out, "more line")) } else { String::new() })
}

fn name_of_request(life: &RequestSpan) -> String {
    if life.phase == Phase::Warmup { "warm-up".into() } else { life.id.to_string() }
}

/// Streams that stall together show it as a column.
pub fn waterfall(scene: &RunTimeline) -> Plot {
    let rows = Axis { label: "request".into(), ..Axis::rows(scene.lives.iter().map(name_of_request)) };
    let centre = if scene.longest_stall.is_some() { "longest stall" } else { "slowest request" };
    let mut plot =
        Plot::new(format!("Requests around the {centre}"), Size::Full, Axis::new(CLOCK, Scale::Linear), rows);
    for (row, life) in (0..).map(f64::from).zip(&scene.lives) {
        let mut bar = |from: Nanos, to: Nanos, weight, pen, what: &str| {
            let (name, prompt) = (name_of_request(life), grouped(life.prompt_tokens.into()));
            let tip = format!("request {name}, {prompt} tokens in: {what} for {} ms", number((to - from).millis()));
            plot.draw(Form::Bar((from.secs(), row), (to.secs(), row), weight), pen, tip);
            plot.explain(Swatch::Bar(weight), pen, what);
        };
        bar(life.start, life.first_token.unwrap_or(life.end), Weight::Thin, SeriesStyle::Ink, "waiting");
        life.first_token
            .into_iter()
            .for_each(|first| bar(first, life.end, Weight::Medium, SeriesStyle::Series(0), "streaming"));
        life.stalls.iter().for_each(|stall| bar(stall.from, stall.to, Weight::Heavy, SeriesStyle::Bad, "stalled"));
        if life.failed {
            plot.draw(
                Form::Dot((life.end.secs(), row), Marker::Cross),
                SeriesStyle::Bad,
                format!("request {} failed", name_of_request(life)),
            );
            plot.explain(Swatch::Dot(Marker::Cross), SeriesStyle::Bad, "failed");
        }
    }
    plot.captioned(format!(
        "{} of {}. A stall is a gap of four times the stream's usual one, and 25 ms more; \
         stalls in a column have one cause, such as another request's prefill.",
        scene.lives.len(),
        counted(scene.requests as u64, "request")
    ))
}
