//! Draws the live view, or writes its lines to a log. It has a thread of its own, so that the time goes on while a
//! server starts, and so that a slow terminal never holds up the guards.

use std::io::Write;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tailmark::{Cancel, Event};
use tailmark_core::Nanos;
use tailmark_report::live::{self, Status};
use tailmark_util::redact;

use super::tracker::Tracker;
use crate::{console, reply, screen};

const REDRAW_PERIOD: Duration = Duration::from_millis(500);
const FRAME_PERIOD: Duration = Duration::from_secs(1);
const FRAME_WIDTH: usize = 100;
const VERBOSE_LOG_PERIOD: Duration = Duration::from_secs(10);
const FIRST_LOG_WAIT: Duration = Duration::from_secs(30);
/// Some CI services end a job that prints nothing for ten minutes.
const MAX_LOG_WAIT: Duration = Duration::from_secs(9 * 60);

pub struct Display {
    tracker: Arc<Mutex<Tracker>>,
    /// The thread ends when the sender is dropped. Where none could be started, the work goes on unseen.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Display {
    pub fn start(cancel: Cancel, max_time: Option<Nanos>) -> Self {
        let mut tracker = Tracker::new(Instant::now());
        tracker.max_time = max_time;
        let (tracker, (sender, ended)) = (Arc::new(Mutex::new(tracker)), mpsc::channel());
        let shared = tracker.clone();
        let status = move || {
            let status = shared.lock().unwrap_or_else(PoisonError::into_inner).status(Instant::now());
            let stopping = "stopping; Ctrl-C again quits at once".into();
            if cancel.is_cancelled() { Status { activity: stopping, left: None, ..status } } else { status }
        };
        let wants_frames = reply::with(|reply| reply.wants_frames) == Some(true);
        let show = move || match () {
            () if wants_frames => send_frames(&ended, status),
            () if screen::can_draw() => draw(&ended, status),
            () => log(&ended, status),
        };
        let thread = thread::Builder::new().name("display".into()).spawn(show).ok();
        Self { tracker, thread: thread.map(|thread| (sender, thread)) }
    }

    pub fn follow(&self, event: Event) {
        self.tracker.lock().unwrap_or_else(PoisonError::into_inner).follow(event, Instant::now);
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            let _ = thread.join();
        }
        screen::without_block(|| ());
    }
}

fn goes_on_after(wait: Duration, ended: &Receiver<()>) -> bool {
    ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout)
}

fn draw(ended: &Receiver<()>, status: impl Fn() -> Status) {
    while goes_on_after(REDRAW_PERIOD, ended) {
        let mut status = status();
        if console::is_verbose() {
            // They stand above the block in full.
            status.warnings.clear();
        }
        screen::draw(|width| redact::outgoing(&live::block(&status, width).terminal()).to_string());
    }
}

/// For a notebook, which draws the block itself. Each stands between two form feeds.
fn send_frames(ended: &Receiver<()>, status: impl Fn() -> Status) {
    while goes_on_after(FRAME_PERIOD, ended) {
        let block = live::block(&status(), FRAME_WIDTH).terminal();
        let plain = anstream::adapter::strip_str(&redact::outgoing(&block)).to_string();
        let _ = std::io::stderr().write_all(format!("\x0c{plain}\x0c").as_bytes());
    }
}

fn log(ended: &Receiver<()>, status: impl Fn() -> Status) {
    let mut has_warned = console::is_verbose();
    for _ in log_waits(console::is_verbose()).take_while(|wait| goes_on_after(*wait, ended)) {
        let status = status();
        console::note(live::log_line(&status));
        let warnings = live::warnings(&status.warnings);
        if !has_warned && !warnings.is_empty() {
            console::note(warnings);
            has_warned = true;
        }
    }
}

fn log_waits(is_verbose: bool) -> impl Iterator<Item = Duration> {
    let (first, growth) = if is_verbose { (VERBOSE_LOG_PERIOD, 1) } else { (FIRST_LOG_WAIT, 3) };
    std::iter::successors(Some(first), move |wait| Some(MAX_LOG_WAIT.min(*wait * growth)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_gets_few_lines_and_is_never_silent_for_ten_minutes() {
        let times = || {
            log_waits(false).scan(0, |secs, wait| {
                *secs += wait.as_secs();
                Some(*secs)
            })
        };
        let lines_in = |minutes: u64| times().take_while(|secs| *secs <= 60 * minutes).count();
        assert_eq!([0, 1, 10, 30, 120].map(lines_in), [0, 1, 3, 5, 15]);
        assert!(log_waits(false).take(100).all(|wait| wait.as_secs() < 600));
    }
}
