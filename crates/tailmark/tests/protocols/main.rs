//! Whole protocols against the simulator, in virtual time.

mod courses;
mod diagnosis;
mod drains;
mod experiment_specs;
mod experiments;
mod guards;
mod lengths;
mod rigs;
mod runners;
mod searches;
mod sessions;
mod shapes;
mod shards;
mod storage;
mod sweeps;

use std::num::NonZeroU32;
use std::path::Path;

use tailmark::{Cancel, Driver, Events, Limits, PreparedRun};
use tailmark_analysis::result::{Run, RunResult};
use tailmark_core::{Nanos, Plan, RequestRecord, RunLength, StopReason};
use tailmark_sim::{Profile, Simulator};
use tailmark_store::files::{Store, read_records, records_path};

/// Interrupts at this run and time.
#[derive(Default)]
struct User {
    interrupts_at: Option<(u32, Nanos)>,
}

impl User {
    fn events(self) -> Events<'static> {
        let cancel = Cancel::default();
        let handle = cancel.clone();
        let follow = move |event: tailmark::Event| {
            if let tailmark::Event::Progress { progress, .. } = event
                && self.interrupts_at.is_some_and(|at| (progress.run, progress.now) >= at)
            {
                handle.cancel();
            }
        };
        Events::new(follow).with_cancel(cancel)
    }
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

fn measure_into(path: &Path, plan: Plan, settings: &str, guards: Limits, user: User) -> Measured {
    let settings: Vec<_> = settings.split_whitespace().map(String::from).collect();
    let profile = Profile::open("default", &settings).unwrap();
    let ready = PreparedRun::without_checks(plan, None, profile.server_info(), guards.budget).unwrap();
    let mut result = RunResult::new(ready.plan.clone(), 0, ready.environment.clone(), Default::default());
    let store = Store::create(path).unwrap();
    let (mut server, events) = (Simulator::new(profile), user.events());
    Driver { limits: guards, store: Some(&store), ..Driver::new(&ready, &mut server, &events) }.repeat(&mut result);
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
