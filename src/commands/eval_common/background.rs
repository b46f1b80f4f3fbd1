//! Other load, which keeps a server busy while it is being asked.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use clap::Parser;
use tailmark::spec::{LoadSpec, TargetSpec};
use tailmark::{Connected, EventSink, Limits, RepeatRunner, RunParams, UnresolvedPlan};
use tailmark_analysis::result::Run;
use tailmark_analysis::result::eval::{BackgroundLoad, EvalCommon};
use tailmark_core::{Nanos, Plan, Progress, RunLength, Warning, WarningCode};
use tailmark_util::shell::words;
use tailmark_util::text::{counted, grouped};

use crate::exit::CliError;
use crate::flags::Flags;

const NOT_ITS_OWN: [&str; 6] = ["--requests", "--duration", "--warmup", "--repeat", "--cooldown", "--no-stream"];
const ENDLESS: Nanos = Nanos::from_secs(30 * 24 * 3600);

tailmark::spec! {
    pub struct BackgroundFlags {
        /// Keep the server busy meanwhile: a number of users, or flags of `run`, as in '--rate 8 --prompt-tokens 512'
        background: Option<String> = key(Own, Harmless).value("N|FLAGS").allows_dashes().heading("Load");
    }
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Load {
    #[command(flatten)]
    flags: Flags<LoadSpec>,
}

/// A load that has passed its checks.
pub struct BackgroundRunner {
    connected: Connected,
    guards: Limits,
    salt: u64,
}

impl BackgroundFlags {
    pub fn is_wanted(&self) -> bool {
        self.background.is_some()
    }

    pub fn load(&self) -> Result<Option<LoadSpec>, CliError> {
        let Some(text) = &self.background else { return Ok(None) };
        let text = if text.trim().parse::<u64>().is_ok() { format!("--concurrency {text}") } else { text.clone() };
        let words: Vec<_> = words(&text).into_iter().map(|word| word.text).collect();
        if let Some(flag) =
            NOT_ITS_OWN.iter().find(|flag| words.iter().any(|word| word.split('=').next() == Some(flag)))
        {
            return Err(CliError::usage(format!(
                "--background lasts as long as the questions do and is sent as they are, so it takes no {flag}"
            )));
        }
        let load = Load::try_parse_from(words).map_err(|error| {
            let why = error.to_string();
            let why = why.lines().next().unwrap_or("").trim_start_matches("error: ");
            CliError::usage(format!(
                "--background takes a number of users, or the content and shape flags of `run`: {why}"
            ))
        })?;
        if load.flags.plan()?.course.is_some() {
            return Err(CliError::usage(
                "--background has no set length to divide into a ramp or steps; give one level",
            ));
        }
        Ok(Some(load.flags.spec))
    }

    pub fn connect(&self, target: &TargetSpec, guards: Limits) -> Result<Option<BackgroundRunner>, CliError> {
        let Some(load) = self.load()? else { return Ok(None) };
        let plan = load.plan()?;
        let length = if plan.shape.replay_speed().is_some() { plan.length } else { RunLength::Time(ENDLESS) };
        let plan = target.apply(Plan { warmup: RunLength::Requests(0), length, ..plan })?;
        let (draft, salt) = (UnresolvedPlan::new(plan, load.content.rows()?), load.salt(true));
        let connected = target.connect(draft, guards.budget, salt, guards.max_time)?;
        Ok(Some(BackgroundRunner { connected, guards: Limits { max_error_rate: None, ..guards }, salt }))
    }
}

struct BackgroundMonitor<'a> {
    has_begun: &'a AtomicBool,
    must_end: &'a AtomicBool,
    last: Progress,
}

impl EventSink for BackgroundMonitor<'_> {
    fn is_interrupted(&self) -> bool {
        self.must_end.load(SeqCst)
    }

    fn progress(&mut self, progress: &Progress) {
        self.last = *progress;
        self.has_begun.store(true, SeqCst);
    }

    fn run_ended(&mut self, _: u32, _: &Run) {}
}

impl BackgroundRunner {
    /// With nothing sent yet.
    pub fn record(&self) -> BackgroundLoad {
        BackgroundLoad { load: self.connected.ready.plan.load(), requests: 0, errors: 0 }
    }

    /// Does `work` once the load has begun, and writes into `inquiry` what the load came to.
    pub fn during<T>(self, inquiry: &mut EvalCommon, work: impl FnOnce() -> T) -> T {
        let Self { connected: Connected { mut backend, ready }, guards, salt } = self;
        let [has_begun, must_end] = [false, false].map(AtomicBool::new);
        let mut sentry = BackgroundMonitor { has_begun: &has_begun, must_end: &must_end, last: Progress::default() };
        let (outcome, ended_early, taken) = std::thread::scope(|scope| {
            let load = scope.spawn(|| {
                let (tag, spent) = (format!("tailmark-background-{salt:x}"), ready.budget.spent);
                let turn = RunParams {
                    index: 0,
                    salt,
                    tag,
                    spent,
                    template_tokens: ready.environment.template_tokens,
                    log: None,
                };
                RepeatRunner { guards, ..RepeatRunner::plain(&ready) }.run_once(backend.as_mut(), turn, &mut sentry)
            });
            while !has_begun.load(SeqCst) && !load.is_finished() {
                std::thread::sleep(Duration::from_millis(5));
            }
            let (outcome, ended_early) = (work(), load.is_finished());
            must_end.store(true, SeqCst);
            (outcome, ended_early, load.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let Progress { finished: requests, errors, .. } = sentry.last;
        let why = match taken {
            Ok(taken) => {
                inquiry.spent = inquiry.spent.plus(taken.spent);
                taken.run.stopped.map_or("it had no more to send".into(), |stop| stop.to_string())
            }
            Err(error) => error.0,
        };
        let doubts = [
            (ended_early, format!("the background load ended before the questions did, because {why}")),
            (errors > 0, format!("{} of the background's {} failed", grouped(errors), counted(requests, "request"))),
        ];
        let tell = |(_, what)| {
            Warning::new(WarningCode::Background, format!("{what}, so the server had less load than planned"))
        };
        inquiry.warnings.extend(doubts.into_iter().filter(|(applies, _)| *applies).map(tell));
        inquiry.background = Some(BackgroundLoad { load: ready.plan.load(), requests, errors });
        outcome
    }
}
