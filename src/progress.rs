//! Prints the library's events on standard error, and turns signals into its cancellation.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use tailmark::experiment::ExperimentDryRun;
use tailmark::{Event, Events};
use tailmark_analysis::result::eval::{Drift, Eval, EvalPower};
use tailmark_core::{Phase, Plan, Progress};
use tailmark_report::{self as view, Document, text};
use tailmark_util::text::{counted, grouped, printable};

use crate::console;
use crate::signals::Signals;

const REDRAW_PERIOD: Duration = Duration::from_millis(200);
const LOG_PERIOD: Duration = Duration::from_secs(10);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Begins to listen for signals. The last line of progress is cleared when it is dropped.
pub fn events() -> Events<'static> {
    let mut printer = Printer {
        signals: Signals::listen(),
        is_live: std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb"),
        is_drawn: false,
        logs_phases: false,
        logs_runs: true,
        label: String::new(),
        shown_at: Instant::now(),
        shown_phase: None,
    };
    let cancel = printer.signals.cancel_handle();
    Events::new(move |event| printer.print(event)).with_cancel(cancel)
}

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

/// Progress is a line that is redrawn on a terminal, and a plain line now and then in a log.
struct Printer {
    signals: Signals,
    is_live: bool,
    is_drawn: bool,
    /// Virtual time passes too quickly to be worth a line at each change of phase.
    logs_phases: bool,
    /// A search and an experiment have lines of their own for a run.
    logs_runs: bool,
    /// Begins each line.
    label: String,
    shown_at: Instant,
    /// With its run.
    shown_phase: Option<(u32, Phase)>,
}

impl Printer {
    fn print(&mut self, event: Event) {
        match event {
            Event::ShardsLaunched(count) => {
                self.note(format!("The launcher started {}.\n", counted(count.into(), "shard")));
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
            Event::CalibrationPlanned { requests, tokens } => {
                self.note(format!("Sending {} with about {} tokens.\n", counted(requests, "request"), grouped(tokens)));
            }
            Event::EvalPlanned { eval, power } => {
                self.note(view::eval::server(&eval.common) + eval_heading(eval, power))
            }
            Event::DriftPlanned(drift) => self.note(view::eval::server(&drift.common) + drift_heading(drift)),
            Event::Warnings(warnings) => self.note(view::warnings(warnings)),
            Event::Measuring => self.signals.defer(),
            Event::LoadStarted(name) => self.label = format!("{name}: "),
            Event::Record(_) => {}
            Event::Progress { progress, .. } => self.progress(progress),
            Event::RunEnded { index, runs, run } if self.logs_runs => {
                self.note(text!("{}{}\n", &self.label, view::run::ended(index, runs, run)));
            }
            Event::RunEnded { .. } => self.clear(),
            Event::StepEnded(step) => self.note(text!("{}{}\n", &self.label, view::capacity::step(step))),
            Event::SettingSimulated { done, planned } => {
                self.status(|| text!("Simulated {done} of {planned} settings"))
            }
            Event::CalibrationEnded(folder) => {
                folder.iter().for_each(|it| self.note(format!("Saved what was measured in {}/\n\n", it.display())));
                self.signals.stop_deferring();
            }
            Event::Fitting(loads) => {
                self.note(format!("Fitting the simulator to {}.\n", counted(loads as u64, "load")))
            }
            Event::Answered { done, planned, failed, left } => {
                self.status(|| view::eval::progress(done, planned, failed, left));
            }
            Event::WaitingForCleanup => self.note("Waiting for the end of what the experiment had started before\n"),
            Event::ExperimentPlanned(dry_run) => {
                self.note(view::experiment::duration(&dry_run.plan) + experiment_notes(dry_run));
            }
            Event::HostRequested { attempt } => self.note(format!("Setting up a host (attempt {attempt})\n")),
            Event::HostRefused(why) => self.note(view::experiment::host_refused(why)),
            Event::JobStarted { label, round, done, planned } => {
                self.note(view::experiment::job_started(label, round, done, planned));
                (self.logs_runs, self.shown_at) = (false, Instant::now());
            }
            Event::JobEnded(run) => self.note(view::experiment::job_ended(run)),
            Event::ServerStopped(start) => self.note(view::experiment::server_start(start)),
            Event::StageEnded(stage) => self.note(view::experiment::stage(stage)),
        }
    }

    /// A simulation ends too soon to need a `heading`.
    fn planned(&mut self, plan: &Plan, heading: impl FnOnce() -> Document) {
        self.logs_phases = plan.target.url.is_some();
        if self.logs_phases {
            self.note(heading());
        }
    }

    fn progress(&mut self, progress: &Progress) {
        let phase = Some((progress.run, progress.phase));
        let is_new_phase = self.logs_phases && phase != self.shown_phase && progress.phase != Phase::Drain;
        if is_new_phase || self.is_due() {
            self.shown_phase = phase;
            let line = view::run::progress(progress, self.is_live && self.label.is_empty());
            self.show(text!("{}{}", &self.label, line));
        }
    }

    /// Shows `line`, unless one was shown a moment ago.
    fn status(&mut self, line: impl FnOnce() -> Document) {
        if self.is_due() {
            self.show(line());
        }
    }

    fn is_due(&self) -> bool {
        self.shown_at.elapsed() >= if self.is_live { REDRAW_PERIOD } else { LOG_PERIOD }
    }

    fn show(&mut self, line: Document) {
        self.shown_at = Instant::now();
        if self.is_live { self.draw(&line.terminal()) } else { console::note(line + "\n") }
    }

    fn note(&mut self, text: impl Into<Document>) {
        self.clear();
        console::note(text);
    }

    fn clear(&mut self) {
        if self.is_drawn {
            self.draw("");
        }
    }

    fn draw(&mut self, line: &str) {
        // A line that wrapped could not be drawn over.
        let width = terminal_size::terminal_size_of(std::io::stderr()).map_or(80, |(width, _)| width.0.into());
        let line: String = line.chars().take(usize::saturating_sub(width, 1)).collect();
        self.is_drawn = !line.is_empty();
        let _ = std::io::stderr().write_all(format!("{CLEAR_LINE}{line}").as_bytes());
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        self.clear();
    }
}
