//! The lines that `--verbose` adds while a command works: headings, early warnings, and one for each run or step.

use tailmark::Event;
use tailmark::experiment::ExperimentDryRun;
use tailmark_analysis::result::eval::{Drift, Eval, EvalPower};
use tailmark_core::{Phase, Plan, Progress};
use tailmark_report::{self as view, Document, text};
use tailmark_util::text::{counted, grouped, printable};

use crate::console::note;
use crate::screen;

/// What an eval is about to ask, and what it can show.
pub fn eval_heading(eval: &Eval, power: Option<EvalPower>) -> Document {
    view::eval::task(&eval.setup, eval.items.len()) + power.as_ref().map(view::eval::power)
}

pub fn drift_heading(drift: &Drift) -> Document {
    view::drift::prompts(&drift.setup, drift.prompts, &drift.passes)
}

/// What an experiment's evals can resolve, and which simulations it preregisters.
pub fn experiment_notes(dry_run: &ExperimentDryRun) -> Document {
    let mut powers = Vec::from_iter(&dry_run.eval_power);
    powers.sort_by_key(|(stage, _)| stage);
    powers.dedup();
    let of_evals = powers.into_iter().map(|(stage, it)| text!("Stage {stage}: {}", view::eval::power(it)));
    let of_simulations = dry_run.predictions.iter().map(|it| {
        let (label, file) = (printable(&it.setting.label(&it.arm), 200), printable(&it.file, 200));
        format!("The simulated prediction for {label} is {file}, SHA-256 {:.12}\n", printable(&it.sha256, 64))
    });
    Document::from(of_evals) + of_simulations
}

pub struct Transcript {
    /// A terminal has the live view for that, and virtual time passes too quickly.
    logs_phases: bool,
    /// A search and an experiment have lines of their own for a run.
    logs_runs: bool,
    /// Begins each line.
    label: String,
    /// With its run.
    shown_phase: Option<(u32, Phase)>,
    is_in_pilot: bool,
}

impl Transcript {
    pub fn new() -> Self {
        Self { logs_phases: false, logs_runs: true, label: String::new(), shown_phase: None, is_in_pilot: false }
    }

    pub fn print(&mut self, event: Event) {
        match event {
            Event::ShardsLaunched(count) => {
                note(format!("The launcher started {}.\n", counted(count.into(), "shard")));
            }
            Event::RunPlanned { result, estimate } => {
                self.planned(&result.plan, || view::run::heading(result) + view::plan::duration(&result.plan, estimate))
            }
            Event::SweepPlanned { sweep, points, ends_at_saturation, estimate } => {
                self.planned(&sweep.series.plan, || view::sweep::start(sweep, points, ends_at_saturation, estimate));
            }
            Event::SearchPlanned(search) => {
                self.logs_runs = false;
                self.planned(&search.series.plan, || view::capacity::start(search));
            }
            Event::TunePlanned(tune) => {
                self.logs_runs = false;
                note(view::tune::start(tune));
            }
            Event::CalibrationPlanned { requests, tokens } => {
                note(format!("Sending {} with about {} tokens.\n", counted(requests, "request"), grouped(tokens)));
            }
            Event::EvalPlanned { eval, power } => note(view::eval::server(&eval.common) + eval_heading(eval, power)),
            Event::DriftPlanned(drift) => note(view::eval::server(&drift.common) + drift_heading(drift)),
            Event::Warnings(warnings) => note(view::warnings(warnings)),
            Event::PrimingStarted(_) => {}
            Event::PilotStarted(_) => self.is_in_pilot = true,
            Event::RunStarted(Plan { length, warmup, .. }) => {
                if std::mem::take(&mut self.is_in_pilot) && self.logs_phases {
                    note(format!("{}A pilot chose runs of {length}, after a warm-up of {warmup}.\n", self.label));
                }
            }
            Event::LoadStarted(name) => self.label = format!("{name}: "),
            Event::Progress { progress, .. } => self.progress(progress),
            Event::RunEnded { index, runs, run } if self.logs_runs => {
                note(text!("{}{}\n", &self.label, view::run::ended(index, runs, run)));
            }
            Event::StepEnded(step) => note(text!("{}{}\n", &self.label, view::capacity::step(step))),
            Event::CalibrationEnded(folder) => {
                folder.iter().for_each(|it| note(format!("Saved what was measured in {}/\n\n", it.display())));
            }
            Event::Fitting(loads) => note(format!("Fitting the simulator to {}.\n", counted(loads as u64, "load"))),
            Event::WaitingForCleanup => note("Waiting for an earlier invocation's processes to end\n"),
            Event::ExperimentPlanned(dry_run) => {
                note(view::experiment::duration(&dry_run.plan) + experiment_notes(dry_run));
            }
            Event::HostRequested { attempt } => note(format!("Setting up a host (attempt {attempt})\n")),
            Event::HostRefused(why) => note(view::experiment::host_refused(why)),
            Event::JobStarted { label, round, done, planned } => {
                note(view::experiment::job_started(label, round, done, planned));
                self.logs_runs = false;
            }
            Event::JobEnded(run) => note(view::experiment::job_ended(run)),
            Event::ServerStopped(start) => note(view::experiment::server_start(start)),
            Event::StageEnded(stage) => note(view::experiment::stage(stage)),
            Event::StepResult(words) => note(format!("{}\n", printable(words, 300))),
            // The live view shows these.
            Event::Measuring
            | Event::Record(_)
            | Event::Sample(_)
            | Event::Replied(_)
            | Event::RunEnded { .. }
            | Event::StepStarted { .. }
            | Event::SettingSimulated { .. }
            | Event::Answered { .. } => {}
        }
    }

    /// A simulation ends too soon to need a `heading`.
    fn planned(&mut self, plan: &Plan, heading: impl FnOnce() -> Document) {
        self.logs_phases = plan.target.url.is_some() && !screen::can_draw();
        if plan.target.url.is_some() {
            note(heading());
        }
    }

    fn progress(&mut self, progress: &Progress) {
        let phase = Some((progress.run, progress.phase));
        if self.logs_phases && !self.is_in_pilot && phase != self.shown_phase && progress.phase != Phase::Drain {
            self.shown_phase = phase;
            note(text!("{}{}\n", &self.label, view::run::progress(progress)));
        }
    }
}
