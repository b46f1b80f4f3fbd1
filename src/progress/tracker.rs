//! Turns the events of any command into the status that the live view shows.

use std::collections::VecDeque;
use std::time::Instant;

use tailmark::Event;
use tailmark_analysis::live::Rolling;
use tailmark_analysis::result::Run;
use tailmark_analysis::result::experiment::{BootOutcome, ServerStart};
use tailmark_core::{Nanos, Phase, Plan, Progress, RequestStream, Severity, Slo, Tick, Warning};
use tailmark_report::live::{self, Status, TimeLeft};
use tailmark_util::text::{counted, grouped};

use super::steps::Steps;

/// More would not fit a line.
const MAX_RESULTS: usize = 12;
/// A counted run's pace is not known before this share of it has ended.
const MIN_SHARE_FOR_A_PACE: f64 = 0.05;

/// What a command's runs belong to.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    Repeats,
    /// So many have begun, of at most so many.
    Points(usize, usize),
    /// The protocol names its steps and their results.
    OwnSteps,
    Jobs,
}

/// The run that is going on.
struct ActiveRun {
    /// Its warm-up and window, where the plan sets them.
    planned: Option<Nanos>,
    cooldown: Nanos,
    is_virtual: bool,
    is_pilot: bool,
    is_priming: bool,
    progress: Progress,
    tick: Tick,
}

pub struct Tracker {
    /// The command stops then, whatever is left to do.
    pub max_time: Option<Nanos>,
    began: Instant,
    work: Work,
    title: String,
    /// Of the present point, step or job.
    label: String,
    /// What is done between runs.
    activity: &'static str,
    run: Option<ActiveRun>,
    steps: Option<Steps>,
    may_end_early: bool,
    /// Of a search that uses the time that it is given.
    time_limit: Option<Nanos>,
    /// An eval's replies, their planned number and the time left, and when it began to ask.
    answered: Option<(u64, u64, Option<Nanos>)>,
    asking_since: Instant,
    rolling: Rolling,
    /// Each with its label, by which a point's later run replaces an earlier one.
    results: VecDeque<(String, String)>,
    problem: Option<String>,
    warnings: Vec<Warning>,
}

impl Tracker {
    pub fn new(began: Instant) -> Self {
        let (title, label, run, steps, answered, rolling, results, problem, warnings) = Default::default();
        Self {
            max_time: None,
            began,
            work: Work::Repeats,
            title,
            label,
            activity: "preparing",
            run,
            steps,
            may_end_early: false,
            time_limit: None,
            answered,
            asking_since: began,
            rolling,
            results,
            problem,
            warnings,
        }
    }

    /// The `clock` is read only for events that are rare.
    pub fn follow(&mut self, event: Event, clock: impl Fn() -> Instant) {
        match event {
            Event::Record(record) => self.rolling.add_record(record),
            Event::Sample(sample) => self.rolling.add_sample(sample),
            Event::Progress { progress, tick } => {
                self.rolling.tick(tick);
                self.run.iter_mut().for_each(|run| (run.progress, run.tick) = (*progress, tick));
            }
            Event::Replied(reply) => self.rolling.add_answer((clock() - self.asking_since).into(), reply),
            Event::Answered { done, planned, left, .. } => self.answered = Some((done, planned, left)),

            Event::RunPlanned { result, .. } => self.may_end_early = result.plan.peeking.is_some(),
            Event::SweepPlanned { points, ends_at_saturation, .. } => {
                (self.work, self.may_end_early) = (Work::Points(0, points.concat().len()), ends_at_saturation);
            }
            Event::SearchPlanned(_) | Event::CalibrationPlanned { .. } => self.work = Work::OwnSteps,
            Event::TunePlanned(tune) => {
                let left = (!tune.simulated).then(|| tune.search.max_time - tune.search.elapsed);
                (self.work, self.may_end_early, self.time_limit) = (Work::OwnSteps, true, left);
            }
            Event::EvalPlanned { eval, .. } => self.begin_asking(&eval.common.target.model, clock()),
            Event::DriftPlanned(drift) => self.begin_asking(&drift.common.target.model, clock()),
            Event::ExperimentPlanned(dry_run) => (self.work, self.warnings) = (Work::Jobs, dry_run.warnings.clone()),
            Event::Warnings(warnings) => self.warnings = warnings.to_vec(),
            Event::Measuring | Event::ShardsLaunched(_) | Event::StageEnded(_) => {}

            Event::PilotStarted(plan) => self.begin_run(plan, true),
            Event::PrimingStarted(plan) => {
                self.begin_run(plan, false);
                self.run.iter_mut().for_each(|run| (run.is_priming, run.planned) = (true, None));
            }
            Event::RunStarted(plan) => self.begin_run(plan, false),
            Event::RunEnded { index, run, .. } => self.end_run(index, run),
            Event::LoadStarted(name) => {
                self.label = name.into();
                if let Work::Points(begun, planned) = self.work {
                    self.work = Work::Points(begun + 1, planned);
                    self.begin_step("point", begun, Some(planned), clock());
                }
            }
            Event::StepStarted { title, done, planned } => {
                (self.work, self.title, self.label) = (Work::OwnSteps, title.into(), String::new());
                self.begin_step("step", done, planned, clock());
            }
            Event::StepResult(words) => self.add_result(words.into(), words.into()),
            Event::StepEnded(step) => {
                let words = format!("{}: {}", self.label, if step.passed { "met" } else { "not met" });
                self.add_result(words.clone(), words);
            }
            Event::SettingSimulated { done, planned } => {
                (self.title, self.activity) = ("Simulated settings".into(), "simulating");
                self.begin_step("setting", done, Some(planned), clock());
            }
            Event::CalibrationEnded(_) => self.steps = None,
            Event::Fitting(loads) => {
                (self.title, self.label) = (format!("The simulator, on {}", counted(loads as u64, "load")), "".into());
                self.activity = "fitting";
            }

            Event::WaitingForCleanup => self.activity = "waiting for an earlier invocation's servers to end",
            Event::HostRequested { .. } => self.activity = "setting up a host",
            Event::HostRefused(why) => self.problem = Some(format!("a host was refused: {why}")),
            Event::JobStarted { label, done, planned, .. } => {
                (self.label, self.activity) = (label.into(), "waiting for the server or the stage's command");
                self.begin_step("run", done, Some(planned), clock());
            }
            Event::JobEnded(run) => self.add_result(String::new(), live::run_result(&self.label, run)),
            Event::ServerStopped(start) => self.problem = failure_of(start).or(self.problem.take()),
        }
    }

    /// Call it at even intervals, since each call adds a point to the sparklines.
    pub fn status(&mut self, now: Instant) -> Status {
        let (elapsed, run) = (Nanos::from(now - self.began), self.run.as_ref());
        let has_repeats = matches!(self.work, Work::Repeats | Work::Points(..));
        let in_step = run.and_then(|run| run.left(has_repeats));
        let left = match (&self.steps, self.answered) {
            (_, Some((.., left))) => left.map(TimeLeft::About),
            _ if let Some(limit) = self.time_limit => Some(TimeLeft::About(limit - elapsed)),
            (Some(steps), _) => steps.left(in_step, now),
            _ => in_step.map(if has_repeats { TimeLeft::About } else { TimeLeft::InStep }),
        };
        let within_limit = |span: Nanos| self.max_time.map_or(span, |limit| span.min(limit - elapsed));
        let left = left.map(|left| match left {
            TimeLeft::About(span) => TimeLeft::About(within_limit(span)),
            TimeLeft::UpTo(span) => TimeLeft::UpTo(within_limit(span)),
            TimeLeft::InStep(span) => TimeLeft::InStep(within_limit(span)),
        });
        let share_done = match (self.answered, left) {
            (Some((done, planned, _)), _) => Some(done as f64 / planned.max(1) as f64),
            (_, Some(TimeLeft::About(left))) => Some(elapsed.secs() / (elapsed + left).secs()),
            _ => self.steps.as_ref().and_then(Steps::share_done).or(run.map(|run| run.progress.done)),
        };
        let places = [
            self.answered.map(|(done, planned, _)| format!("{}/{} answered", grouped(done), grouped(planned))),
            self.steps.as_ref().map(Steps::place),
            run.filter(|_| has_repeats).and_then(ActiveRun::place),
        ];
        let names = [self.title.as_str(), &self.label].into_iter().filter(|name| !name.is_empty());
        Status {
            title: names.collect::<Vec<_>>().join(", "),
            place: places.into_iter().flatten().collect::<Vec<_>>().join(", "),
            activity: run.map_or(self.activity, ActiveRun::activity).into(),
            elapsed,
            left: left.map(|left| match left {
                TimeLeft::About(span) if self.may_end_early => TimeLeft::UpTo(span),
                other => other,
            }),
            share_done,
            readings: self.rolling.read(),
            results: self.results.iter().map(|(_, words)| words.clone()).collect(),
            problem: self.problem.clone(),
            warnings: self.warnings.clone(),
        }
    }

    fn begin_asking(&mut self, model: &str, now: Instant) {
        (self.title, self.activity, self.asking_since) = (model.into(), "", now);
    }

    fn begin_step(&mut self, noun: &'static str, done: usize, planned: Option<usize>, now: Instant) {
        (self.steps, self.run) = (Some(Steps::advance(self.steps.take(), noun, done, planned, now)), None);
    }

    fn begin_run(&mut self, plan: &Plan, is_pilot: bool) {
        match self.work {
            Work::Repeats => (self.title, self.label) = (plan.target.model.clone(), plan.load()),
            Work::Points(..) => self.title = plan.target.model.clone(),
            Work::OwnSteps | Work::Jobs => {}
        }
        let parts = [RequestStream::Warmup, RequestStream::Main].into_iter().map(|part| plan.seconds_of(part));
        let (planned, (progress, tick)) = (parts.sum::<Option<f64>>().map(Nanos::from_secs_f64), <_>::default());
        let is_virtual = plan.target.url.is_none();
        self.run = Some(ActiveRun {
            planned,
            cooldown: plan.cooldown,
            is_virtual,
            is_pilot,
            is_priming: false,
            progress,
            tick,
        });
        // A pilot has no warm-up, so it would miss an SLO that the runs meet.
        self.rolling.begin_run(&if is_pilot { Slo::default() } else { plan.slo.clone() });
    }

    fn end_run(&mut self, index: u32, run: &Run) {
        (self.run, self.activity) = (None, "between runs");
        self.rolling.end_run();
        // A sweep or a search overloads its server on purpose.
        if matches!(self.work, Work::Repeats | Work::Jobs) {
            let is_new = |new: &&Warning| self.warnings.iter().all(|known| known.code != new.code);
            let grave = run.warnings.iter().filter(|it| it.severity() <= Severity::Major).filter(is_new);
            self.warnings.extend(grave.cloned().collect::<Vec<_>>());
        }
        match self.work {
            Work::Repeats => self.add_result(String::new(), live::run_result(&format!("run {}", index + 1), run)),
            Work::Points(..) => self.add_result(self.label.clone(), live::run_result(&self.label, run)),
            Work::OwnSteps | Work::Jobs => {}
        }
    }

    fn add_result(&mut self, label: String, words: String) {
        self.results.pop_back_if(|(last, _)| *last == label && !label.is_empty());
        self.results.push_back((label, words));
        self.results.drain(..self.results.len().saturating_sub(MAX_RESULTS));
    }
}

impl ActiveRun {
    /// `None` before its first tick.
    fn place(&self) -> Option<String> {
        let Progress { run, runs, .. } = self.progress;
        (!self.is_pilot && runs > 0).then(|| format!("run {}/{runs}", run + 1))
    }

    fn activity(&self) -> &'static str {
        match self.progress.phase {
            _ if self.is_priming => "filling the cache",
            _ if self.is_pilot => "choosing the length of a run",
            _ if self.progress.runs == 0 => "starting",
            Phase::Warmup => "warming up",
            Phase::Measured => "measuring",
            Phase::Drain => "finishing",
        }
    }

    /// Of this run, and `with_repeats` of those that follow it. Virtual time says nothing of the wall clock.
    fn left(&self, with_repeats: bool) -> Option<Nanos> {
        let Progress { run, runs, phase, now, done, .. } = self.progress;
        let by_pace = || {
            let start = self.tick.window_start.filter(|_| phase == Phase::Measured && done >= MIN_SHARE_FOR_A_PACE)?;
            Some(start + Nanos::from_secs_f64((now - start).secs() / done))
        };
        let whole = self.planned.or_else(by_pace).filter(|_| !self.is_virtual && !self.is_pilot && runs > 0)?.max(now);
        let later = if with_repeats { runs.saturating_sub(run + 1) } else { 0 };
        Some(whole - now + Nanos::from_secs_f64((whole + self.cooldown).secs() * f64::from(later)))
    }
}

fn failure_of(start: &ServerStart) -> Option<String> {
    let is_failure = matches!(start.outcome, BootOutcome::NotReady | BootOutcome::Lost | BootOutcome::Rejected);
    let reason = start.reason.as_ref().filter(|_| is_failure)?;
    Some(format!("server start {} ({}): {reason}", start.number, start.arm))
}
