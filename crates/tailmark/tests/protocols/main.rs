//! Whole protocols against the simulator, in virtual time.

mod courses;
mod diagnosis;
mod drains;
mod guards;
mod rigs;
mod searches;
mod sessions;
mod shapes;
mod shards;
mod storage;
mod studies;
mod sweeps;

use std::num::NonZeroU32;
use std::path::Path;

use tailmark::{EventSink, Limits, PreparedRun, RepeatRunner};
use tailmark_analysis::result::{Run, RunResult};
use tailmark_core::{Nanos, Plan, Progress, RequestRecord, RunLength, StopReason};
use tailmark_sim::{Profile, Simulator};
use tailmark_store::files::{Store, read_records, records_path};

/// Interrupts at this run and time.
#[derive(Default)]
struct User {
    interrupts_at: Option<(u32, Nanos)>,
    has_interrupted: bool,
}

impl EventSink for User {
    fn is_interrupted(&self) -> bool {
        self.has_interrupted
    }

    fn progress(&mut self, progress: &Progress) {
        self.has_interrupted |= self.interrupts_at.is_some_and(|at| (progress.run, progress.now) >= at);
    }

    fn run_ended(&mut self, _: u32, _: &Run) {}
}

struct Measured {
    result: RunResult,
    /// By run, in the order that they fell due.
    records: Vec<Vec<RequestRecord>>,
}

fn n(count: u32) -> NonZeroU32 {
    count.try_into().unwrap()
}

fn secs(secs: u64) -> Nanos {
    Nanos::from_secs(secs)
}

fn short_plan() -> Plan {
    Plan { warmup: RunLength::Time(secs(1)), length: RunLength::Time(secs(4)), ..Plan::default() }
}

fn measure_into(path: &Path, plan: Plan, settings: &str, guards: Limits, mut user: User) -> Measured {
    let settings: Vec<_> = settings.split_whitespace().map(String::from).collect();
    let profile = Profile::open("default", &settings).unwrap();
    let ready = PreparedRun::without_checks(plan, None, profile.server_info(), guards.budget).unwrap();
    let mut result = RunResult::new(ready.plan.clone(), 0, ready.environment.clone(), Default::default());
    let store = Store::create(path).unwrap();
    let protocol = RepeatRunner { guards, store: Some(&store), ..RepeatRunner::plain(&ready) };
    protocol.measure(&mut Simulator::new(profile), &mut result, &mut user);
    let read = |index| {
        let mut records = Vec::new();
        read_records(&records_path(store.path(), index), |record| records.push(record)).unwrap();
        records.sort_by_key(|record| (record.due, record.id));
        records
    };
    Measured { records: (0..result.runs.len()).map(read).collect(), result }
}

fn measure_guarded(plan: Plan, settings: &str, guards: Limits, user: User) -> Measured {
    measure_into(&tempfile::tempdir().unwrap().path().join("r.json"), plan, settings, guards, user)
}

fn measure(plan: Plan, settings: &str) -> Measured {
    measure_guarded(plan, settings, Limits::default(), User::default())
}
