//! Simulates many profiles at once. Each has a simulator of its own, so no metric depends on the threads.

use std::num::NonZeroUsize;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;

use tailmark_analysis::result::RunResult;
use tailmark_core::StopReason;
use tailmark_core::metric::LatencyMetric;
use tailmark_sim::{Profile, Simulator};

use crate::driver::Driver;
use crate::error::Error;
use crate::event::{Cancel, Events};
use crate::preflight::PreparedRun;

pub(super) struct Workers<'a> {
    pub ready: &'a PreparedRun,
    /// Without runs.
    pub begun: &'a RunResult,
    pub latency: LatencyMetric,
    pub threads: NonZeroUsize,
    pub cancel: Cancel,
}

impl Workers<'_> {
    /// `None` if it was interrupted.
    fn simulate(&self, profile: &Profile) -> Option<RunResult> {
        let mut result = self.begun.clone();
        (result.warnings, result.environment.server) = (Vec::new(), profile.server_info());
        let (mut server, events) = (Simulator::new(profile.clone()), Events::silent().with_cancel(self.cancel.clone()));
        Driver { percentiles: &[self.latency], ..Driver::new(self.ready, &mut server, &events) }.repeat(&mut result);
        Some(result).filter(|result| result.stopped != Some(StopReason::Interrupted))
    }

    /// Hands each result to `take` with its profile's number, as they end.
    pub fn each(&self, profiles: &[(usize, &Profile)], mut take: impl FnMut(usize, RunResult)) -> Result<(), Error> {
        let (next, (results, inbox)) = (&AtomicUsize::new(0), mpsc::sync_channel(self.threads.get()));
        thread::scope(|scope| {
            let spawn = |results: mpsc::SyncSender<_>| {
                thread::Builder::new().spawn_scoped(scope, move || {
                    while let Some((number, profile)) = profiles.get(next.fetch_add(1, Relaxed))
                        && let Some(result) = self.simulate(profile)
                        && results.send((*number, result)).is_ok()
                    {}
                })
            };
            let started =
                (0..self.threads.get().min(profiles.len())).filter(|_| spawn(results.clone()).is_ok()).count();
            drop(results);
            inbox.into_iter().for_each(|(number, result)| take(number, result));
            if started == 0 {
                Err(Error::no_measurement("no thread can be started; raise `ulimit -u`"))
            } else {
                Ok(())
            }
        })
    }
}
