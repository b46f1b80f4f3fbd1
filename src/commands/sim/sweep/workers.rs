//! Simulates many profiles at once. Each has a simulator of its own, so no figure depends on the threads.

use std::num::NonZeroUsize;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;

use tailmark::{PreparedRun, RepeatRunner};
use tailmark_analysis::result::RunResult;
use tailmark_core::StopReason;
use tailmark_core::metric::LatencyMetric;
use tailmark_sim::{Profile, Simulator};

use crate::console::Silent;
use crate::exit::CliError;
use crate::signals::Signals;

pub struct Workers<'a> {
    pub ready: &'a PreparedRun,
    /// Without runs.
    pub begun: &'a RunResult,
    pub latency: LatencyMetric,
    pub threads: NonZeroUsize,
    pub signals: &'a Signals,
}

impl Workers<'_> {
    /// `None` if it was interrupted.
    fn simulate(&self, profile: &Profile) -> Option<RunResult> {
        let mut measurement = self.begun.clone();
        measurement.warnings.clear();
        measurement.environment.server = profile.server_info();
        let protocol = RepeatRunner { extra: &[self.latency], ..RepeatRunner::plain(self.ready) };
        protocol.measure(&mut Simulator::new(profile.clone()), &mut measurement, &mut Silent(self.signals));
        Some(measurement).filter(|measurement| measurement.stopped != Some(StopReason::Interrupted))
    }

    /// Hands each result to `take` with its profile's number, as they end.
    pub fn each(&self, profiles: &[(usize, &Profile)], mut take: impl FnMut(usize, RunResult)) -> Result<(), CliError> {
        let (next, (results, inbox)) = (&AtomicUsize::new(0), mpsc::sync_channel(self.threads.get()));
        thread::scope(|scope| {
            let spawn = |results: mpsc::SyncSender<_>| {
                thread::Builder::new().spawn_scoped(scope, move || {
                    while let Some((number, profile)) = profiles.get(next.fetch_add(1, Relaxed))
                        && let Some(measurement) = self.simulate(profile)
                        && results.send((*number, measurement)).is_ok()
                    {}
                })
            };
            let started =
                (0..self.threads.get().min(profiles.len())).filter(|_| spawn(results.clone()).is_ok()).count();
            drop(results);
            inbox.into_iter().for_each(|(number, measurement)| take(number, measurement));
            if started == 0 {
                Err(CliError::no_measurement("no thread can be started; raise `ulimit -u`"))
            } else {
                Ok(())
            }
        })
    }
}
