//! Tells a stall of the test machine from a slow client, by a thread that does nothing but sleep.

use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_millis(2);

/// When each late wake-up came, and how late it was.
static STALLS: Mutex<Vec<(Instant, Duration)>> = Mutex::new(Vec::new());

pub fn start_watching() -> Instant {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::thread::spawn(|| {
            let mut last = Instant::now();
            loop {
                std::thread::sleep(PERIOD);
                let late = std::mem::replace(&mut last, Instant::now()).elapsed().saturating_sub(PERIOD);
                STALLS.lock().unwrap().extend((late > PERIOD).then_some((last, late)));
            }
        });
    });
    Instant::now()
}

pub fn longest_since(start: Instant) -> Duration {
    STALLS.lock().unwrap().iter().filter(|(at, _)| *at >= start).map(|(_, late)| *late).max().unwrap_or_default()
}

/// A stall delays a few requests, or all of them by about its own length. A slow client delays most.
pub fn explains(longest_stall: Duration, mut lags: Vec<Duration>) -> bool {
    lags.sort();
    let late = Duration::from(tailmark_analysis::health::LATE);
    lags.last() > Some(&late) && lags[lags.len() / 2] <= late + 2 * longest_stall
}

#[test]
fn a_client_that_is_always_late_is_not_excused() {
    let explained =
        |stall, lags: [u64; 3]| explains(Duration::from_millis(stall), lags.map(Duration::from_millis).into());
    assert!(explained(0, [0, 1, 90]) && explained(80, [90, 90, 90]));
    assert!(!explained(5, [0, 60, 60]) && !explained(80, [1, 1, 1]));
}
