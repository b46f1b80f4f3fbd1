//! Lines that follow a measurement as it goes.

use tailmark_analysis::result::Run;
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{Phase, Progress};
use tailmark_util::text::{counted, grouped};

use crate::format_number::with_unit;

const BAR: usize = 12;

/// Short enough for 80 columns. The bar is for terminals.
pub fn progress_line(progress: &Progress, with_bar: bool) -> String {
    let phase = match progress.phase {
        Phase::Warmup => "warming up",
        Phase::Measured => "measuring",
        Phase::Drain => "finishing",
    };
    let filled = ((progress.done * BAR as f64) as usize).min(BAR);
    let bar = if with_bar { format!(" [{}{}]", "#".repeat(filled), "-".repeat(BAR - filled)) } else { String::new() };
    format!(
        "run {}/{} {phase}{bar} {:.0}%, {} done, {} in flight, {}",
        progress.run + 1,
        progress.runs,
        progress.done * 100.0,
        grouped(progress.finished),
        grouped(progress.in_flight),
        counted(progress.errors, "error")
    )
}

pub fn run_line(index: u32, runs: u32, run: &Run) -> String {
    format!("run {}/{runs}{}: {}", index + 1, if run.valid { "" } else { " is invalid" }, in_brief(run))
}

pub(crate) fn in_brief(run: &Run) -> String {
    let figure = |key: &str| Some(format!(", {} {}", metric::label(key), with_unit(key, run.metrics.get(key)?)));
    let latency = figure(&Latency::Ttft.at(Stat::P50).key()).or_else(|| figure(&Latency::E2e.at(Stat::P50).key()));
    format!(
        "{}, {}{}{}",
        counted(run.metrics.count(metric::REQUESTS), "request"),
        counted(run.metrics.count(metric::ERRORS), "error"),
        figure(metric::THROUGHPUT).unwrap_or_default(),
        latency.unwrap_or_default()
    )
}
