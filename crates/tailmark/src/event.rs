//! What the library reports while it works, and how it is stopped.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use tailmark_analysis::result::capacity::{CapacityResult, SearchStep};
use tailmark_analysis::result::eval::{Drift, Eval, EvalPower};
use tailmark_analysis::result::experiment::{ServerStart, StageResult};
use tailmark_analysis::result::sweep::{Sweep, SweepKey};
use tailmark_analysis::result::tune::TuneResult;
use tailmark_analysis::result::{Run, RunResult};
use tailmark_core::eval::EvalResponse;
use tailmark_core::{DryRunEstimate, Nanos, Plan, Progress, RequestRecord, TelemetrySample, Tick, Warning};

use crate::error::Error;
use crate::experiment::ExperimentDryRun;

/// Something that has just happened. Events arrive in order, on the thread that started the work.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A launcher's shards, so many, are ready to send.
    ShardsLaunched(u32),
    /// The checks of a run have passed. `result` has no runs yet.
    RunPlanned { result: &'a RunResult, estimate: &'a DryRunEstimate },
    /// The checks of a sweep have passed. `points` has a list for each curve, and `estimate` is of one point.
    SweepPlanned {
        sweep: &'a Sweep,
        points: &'a [Vec<SweepKey>],
        ends_at_saturation: bool,
        estimate: &'a DryRunEstimate,
    },
    /// The checks of a capacity search have passed. A resumed one has its earlier steps.
    SearchPlanned(&'a CapacityResult),
    /// The checks of a search for server settings have passed. A resumed one has its earlier trials.
    TunePlanned(&'a TuneResult),
    /// The checks of a fit's calibration have passed, and it will send about this much.
    CalibrationPlanned { requests: u64, tokens: u64 },
    /// The checks of an eval have passed. `power` is what it can show against its baseline.
    EvalPlanned { eval: &'a Eval, power: Option<EvalPower> },
    /// The checks of a drift check have passed.
    DriftPlanned(&'a Drift),
    /// Warnings that are known before any load is sent. The result has them too.
    Warnings(&'a [Warning]),
    /// From here on there is something to lose, so stop the work with [`Cancel`] and let it save.
    Measuring,
    /// The runs that follow are of the load with this name, such as `8 users`.
    LoadStarted(&'a str),
    /// A protocol begins the step that follows `done` others, of `planned` if it knows how many there will be.
    StepStarted { title: &'a str, done: usize, planned: Option<usize> },
    /// What a step came to, in a few words, such as `40 req/s: met`.
    StepResult(&'a str),
    /// A short load begins that only shows how long runs must be. No result has its requests.
    PilotStarted(&'a Plan),
    /// Before a run of this plan, the contexts of the sessions that start part way are put into the server's cache.
    PrimingStarted(&'a Plan),
    /// A run of this plan begins.
    RunStarted(&'a Plan),
    /// A request has ended.
    Record(&'a RequestRecord),
    /// An engine or its GPUs were sampled.
    Sample(&'a TelemetrySample),
    /// About ten times a second of a run's own clock.
    Progress { progress: &'a Progress, tick: Tick },
    /// Run `index`, from 0, of at most `runs` has ended.
    RunEnded { index: u32, runs: u32, run: &'a Run },
    /// A capacity search has judged one more load.
    StepEnded(&'a SearchStep),
    /// `sim sweep` has simulated one more setting.
    SettingSimulated { done: usize, planned: usize },
    /// A calibration is over. Its results are in this folder, unless they could not be saved.
    CalibrationEnded(Option<&'a std::path::Path>),
    /// The simulator is being fitted to this many loads.
    Fitting(usize),
    /// A question of an eval or a drift check has its reply.
    Replied(&'a EvalResponse),
    /// How far the questions of an eval or a drift check have come.
    Answered { done: u64, planned: u64, failed: u64, left: Option<Nanos> },
    /// An experiment waits until the servers and the teardown of an invocation that was killed have ended.
    WaitingForCleanup,
    /// The checks of an experiment have passed.
    ExperimentPlanned(&'a ExperimentDryRun),
    /// An experiment is setting up a rented host.
    HostRequested { attempt: u32 },
    /// Why an experiment's host won't do.
    HostRefused(&'a str),
    /// An experiment begins an arm's run. `done` and `planned` count the runs of the whole experiment.
    JobStarted { label: &'a str, round: u32, done: usize, planned: usize },
    /// An experiment has recorded an arm's run.
    JobEnded(&'a Run),
    /// An experiment has stopped a server.
    ServerStopped(&'a ServerStart),
    /// An experiment has judged a stage.
    StageEnded(&'a StageResult),
}

/// Stops work from any thread. What was measured is kept, and the result says that it was interrupted.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Asks every holder of this handle to stop.
    pub fn cancel(&self) {
        self.0.store(true, SeqCst);
    }

    /// Whether any holder has asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(SeqCst)
    }

    /// For the time before there is a result.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.is_cancelled() {
            Err(Error::Interrupted("the checks of the server were interrupted".into()))
        } else {
            Ok(())
        }
    }
}

/// For a flag that a signal handler sets.
impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

/// Where events go, with the handle that stops the work.
#[derive(Clone)]
pub struct Events<'a> {
    sink: Rc<dyn Fn(Event) + 'a>,
    cancel: Cancel,
    /// As [`Runner::recorded_as`](crate::Runner::recorded_as) gave it.
    pub(crate) command: Option<String>,
}

impl<'a> Events<'a> {
    /// Hands each event to `sink`, which should return quickly.
    pub fn new(sink: impl FnMut(Event) + 'a) -> Self {
        let sink = RefCell::new(sink);
        Self { sink: Rc::new(move |event| sink.borrow_mut()(event)), cancel: Cancel::default(), command: None }
    }

    /// Drops every event.
    pub fn silent() -> Self {
        Self::new(|_| {})
    }

    /// Stops when `cancel` says so.
    pub fn with_cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Hands `event` to the sink.
    pub fn emit(&self, event: Event) {
        (self.sink)(event);
    }

    /// Emits what is `planned` with the result's `warnings` so far, and that measuring begins. Returns their number.
    pub(crate) fn announce(&self, planned: Event, warnings: &[Warning]) -> usize {
        [planned, Event::Warnings(warnings), Event::Measuring].into_iter().for_each(|event| self.emit(event));
        warnings.len()
    }

    /// Whether the work should stop.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// For other threads.
    pub fn cancel_handle(&self) -> Cancel {
        self.cancel.clone()
    }
}
