//! The live view, on a pseudo-terminal.

use std::io::Read;
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};
use nix::sys::signal::Signal;

use super::*;

/// Interrupts a run when `is_time` says so of what it has written to its terminal. Returns all of that.
fn on_a_terminal(variables: &[(&str, &str)], is_time: impl Fn(&str, &Desk) -> bool) -> String {
    let (desk, server) = (Desk::new(), Mock::start(|request, out| out.reply(request, 20)));
    let terminal = openpty(&Winsize { ws_row: 30, ws_col: 90, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let mut child = {
        let mut command = desk.command(&once(&server.url(), "--concurrency 2 --duration 10m --slo ttft_p50:1m"));
        command.env_remove("TAILMARK_VERBOSE").envs(variables.iter().copied());
        command.stdout(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).spawn().unwrap()
    };
    let (written, mut reader) = (Arc::new(Mutex::new(Vec::new())), std::fs::File::from(terminal.master));
    let text = || String::from_utf8_lossy(&written.lock().unwrap()).into_owned();
    let copy = written.clone();
    let reading = std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            copy.lock().unwrap().extend(&buffer[..count]);
        }
    });
    wait_until(|| is_time(&text(), &desk));
    signal(&child, Signal::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130), "{}", text());
    reading.join().unwrap();
    text()
}

#[test]
fn the_block_shows_rolling_values_and_is_erased_before_the_answer() {
    for no_color in ["", "1"] {
        let variables = [("TERM", "xterm"), ("NO_COLOR", no_color)];
        let text = on_a_terminal(&variables, |text, _| text.contains("by the latest requests"));
        let (blocks, answer) = text.rsplit_once("\x1b[2K").unwrap();
        assert!(["run 1/1", "TTFT p95", "TPOT p50", "tok/s", " left"].iter().all(|it| blocks.contains(it)), "{blocks}");
        assert!(blocks.chars().any(|c| ('▁'..='█').contains(&c)), "{blocks}");
        assert_eq!(blocks.contains("\x1b[0m"), no_color.is_empty());
        assert!(answer.contains("interrupted") && !answer.contains(" gone"), "{answer}");
        // Each row of the last block was cleared, and the cursor is back on its first.
        let (last_block, erasure) = blocks.rsplit_once(" \r\x1b[").unwrap();
        let rows = strip(last_block.rsplit_once("\x1b[2K").map_or(last_block, |it| it.1)).chars().count().div_ceil(90);
        assert_eq!(erasure.matches("\x1b[2K").count() + 1, rows, "{erasure:?}");
        assert!(answer.starts_with(&format!("\x1b[{}A", rows - 1)), "{answer:?}");
    }
}

fn strip(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

#[test]
fn a_dumb_terminal_gets_no_block() {
    // By then a block would have been drawn twice.
    let has_run_a_while = |_: &str, desk: &Desk| {
        let folders = std::fs::read_dir(desk.path("")).unwrap().flatten().map(|it| it.path());
        let files = folders.flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
        files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).any(|text| text.lines().count() > 50)
    };
    let text = on_a_terminal(&[("TERM", "dumb")], has_run_a_while);
    assert!(!text.contains('\x1b') && !text.contains(" gone") && text.contains("interrupted"), "{text:?}");
}
