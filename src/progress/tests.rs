//! The live view of simulated commands, on a clock that follows virtual time.

use std::time::{Duration, Instant};

use anstream::adapter::strip_str;
use tailmark::spec::{Setting, Settings, Spec};
use tailmark::{Event, Protocol, RunSpec, Runner, SweepSpec};
use tailmark_core::{Nanos, Plan, Warning, WarningCode};
use tailmark_report::Document;
use tailmark_report::live::{self, Status};

use super::tracker::Tracker;

/// The status of a command with these `NAME=VALUE` flags when it has run for `secs`, as if on a real server.
fn status_after<S: Protocol + Spec>(secs: u64, flags: &str) -> Status {
    let settings = flags.split_whitespace().map(|it| it.split_once('=').unwrap());
    let spec = S::from_settings(&Settings(settings.map(|(flag, value)| Setting::new(flag, value, 0)).collect()));
    let (began, until) = (Instant::now(), Nanos::from_secs(secs));
    let (mut tracker, mut status) = (Tracker::new(began), Status::default());
    let (mut earlier, mut in_run) = (Nanos::ZERO, Nanos::ZERO);
    let follow = |event: Event| {
        match event {
            Event::Progress { progress, .. } => in_run = progress.now,
            Event::RunEnded { .. } => earlier += std::mem::take(&mut in_run),
            _ => {}
        }
        let (elapsed, now) = (earlier + in_run, began + Duration::from(earlier + in_run));
        if let Event::RunStarted(plan) = event {
            let mut real: Plan = plan.clone();
            real.target.url = Some("http://server".into());
            return tracker.follow(Event::RunStarted(&real), || now);
        }
        tracker.follow(event, || now);
        if status.elapsed < until && elapsed >= status.elapsed + Nanos::from_millis(500) {
            status = tracker.status(now);
        }
    };
    assert!(Runner::new(spec.unwrap()).on_event(follow).run().is_ok());
    status
}

fn plain(document: Document) -> String {
    strip_str(&document.terminal()).to_string()
}

#[test]
fn the_block_and_the_log_line_show_the_same_values() {
    let run = status_after::<RunSpec>(75, "sim=default set=max_num_seqs=8 rate=5..26 duration=30s slo=ttft_p99:300ms");
    let sweep = status_after::<SweepSpec>(65, "sim=default concurrency=1..64 duration=8s warmup=2s repeat=2");
    let blocks = [(&run, 120), (&run, 64), (&run, 30), (&sweep, 80)].map(|(it, width)| plain(live::block(it, width)));
    let lines = [&run, &sweep].map(|status| plain(live::log_line(status))).concat();
    insta::with_settings!({ snapshot_path => "../../tests/snapshots", omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!("live", blocks.join("\n") + "\n" + &lines);
    });
}

#[test]
fn no_text_makes_a_line_wrap_or_reaches_the_terminal_as_a_command() {
    let text = "\x1b[2J\r\n\u{202e}模型".repeat(60);
    let status = Status {
        title: text.clone(),
        results: vec![text.clone(); 3],
        problem: Some(text.clone()),
        warnings: vec![Warning::new(WarningCode::Errors, &text), Warning::new(WarningCode::NoTelemetry, "minor")],
        ..status_after::<RunSpec>(3, "sim=default duration=4s warmup=0 repeat=1")
    };
    let columns = |line: &str| line.chars().map(|c| if "模型".contains(c) { 2 } else { 1 }).sum::<usize>();
    for width in 1..=130 {
        let styled = live::block(&status, width).terminal();
        let block = strip_str(&styled).to_string();
        assert!(block.lines().all(|line| columns(line) <= width) && block.lines().count() <= 13, "{block}");
        assert!(["\x1b[2J", "\r", "\u{202e}", "minor"].iter().all(|it| !styled.contains(it)), "{styled:?}");
    }
    assert!(plain(live::block(&status, 80)).lines().last().unwrap().starts_with("warning: "));
    assert_eq!(plain(live::log_line(&status)).lines().count(), 1);
}
