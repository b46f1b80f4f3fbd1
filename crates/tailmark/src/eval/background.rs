//! Other load, which keeps a server busy while it is being asked.

use std::sync::OnceLock;
use std::time::Duration;

use tailmark_analysis::result::eval::{BackgroundLoad, EvalCommon};
use tailmark_core::{Nanos, Plan, Progress, RunLength, Warning, WarningCode};
use tailmark_util::shell::words;
use tailmark_util::text::{counted, grouped};

use crate::driver::{Driver, RunParams};
use crate::error::Error;
use crate::event::{Cancel, Event, Events};
use crate::spec::{LoadSpec, Settings, Spec, TargetSpec};
use crate::{Connected, Limits, UnresolvedPlan};

/// The questions decide these.
const REFUSED_FLAGS: [&str; 6] = ["--requests", "--duration", "--warmup", "--repeat", "--cooldown", "--no-stream"];
const ENDLESS: Nanos = Nanos::from_secs(30 * 24 * 3600);

/// Reads a number of users, or the content and shape flags of `run`.
pub fn parse(text: &str) -> Result<LoadSpec, Error> {
    let text = if text.trim().parse::<u64>().is_ok() { format!("--concurrency {text}") } else { text.into() };
    let words: Vec<_> = words(&text).into_iter().map(|word| word.text).collect();
    if let Some(flag) = REFUSED_FLAGS.iter().find(|flag| words.iter().any(|word| word.split('=').next() == Some(flag)))
    {
        let why = "shares the questions' duration and connection settings";
        return Err(Error::usage(format!("--background {why}, so it takes no {flag}")));
    }
    let load = Settings::of_words(&words, 0, LoadSpec::keys()).and_then(|settings| LoadSpec::from_settings(&settings));
    let takes = "--background takes a number of users, or the content and shape flags of `run`";
    let load = load.map_err(|why| Error::usage(format!("{takes}: {}", why.message)))?;
    if load.plan()?.course.is_some() {
        return Err(Error::usage("--background has no fixed duration, so it takes no ramp or steps; give one level"));
    }
    Ok(load)
}

/// A load that has passed its checks.
pub struct Background {
    connected: Connected,
    limits: Limits,
    salt: u64,
}

impl Background {
    pub fn connect(load: &LoadSpec, target: &TargetSpec, limits: Limits, cancel: &Cancel) -> Result<Self, Error> {
        let plan = load.plan()?;
        let length = if plan.shape.replay_speed().is_some() { plan.length } else { RunLength::Time(ENDLESS) };
        let plan = target.apply(Plan { warmup: RunLength::Requests(0), length, ..plan })?;
        let (unresolved, salt) = (UnresolvedPlan::new(plan, load.content.rows()?), load.salt(true));
        let connected = target.connect(None, unresolved, limits, salt, cancel)?;
        Ok(Self { connected, limits: Limits { max_error_rate: None, ..limits }, salt })
    }

    /// With nothing sent yet.
    pub fn record(&self) -> BackgroundLoad {
        BackgroundLoad { load: self.connected.ready.plan.load(), requests: 0, errors: 0 }
    }

    /// Does `work` once the load has begun, and writes into `common` what the load came to.
    pub fn during<T>(self, common: &mut EvalCommon, work: impl FnOnce() -> T) -> T {
        let Self { connected: Connected { mut backend, ready }, limits, salt } = self;
        let (begun, cancel, mut last) = (OnceLock::new(), Cancel::default(), Progress::default());
        let send = || {
            let follow = |event: Event| {
                if let Event::Progress { progress, .. } = event {
                    last = *progress;
                    begun.get_or_init(|| ());
                }
            };
            let events = Events::new(follow).with_cancel(cancel.clone());
            let (tag, spent) = (format!("tailmark-background-{salt:x}"), ready.budget.spent);
            let mut driver = Driver { limits, ..Driver::new(&ready, backend.as_mut(), &events) };
            driver.run_once(RunParams { tag, spent, ..RunParams::new(&ready.plan, 0, salt) })
        };
        let (done, ended_early, sent) = std::thread::scope(|scope| {
            let load = scope.spawn(send);
            while begun.get().is_none() && !load.is_finished() {
                std::thread::sleep(Duration::from_millis(5));
            }
            let (done, ended_early) = (work(), load.is_finished());
            cancel.cancel();
            (done, ended_early, load.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let Progress { finished: requests, errors, .. } = last;
        let why = match sent {
            Ok(sent) => {
                common.spent = common.spent.plus(sent.spent);
                sent.run.stopped.map_or("it had no more to send".into(), |stop| stop.to_string())
            }
            Err(error) => error.to_string(),
        };
        let shortfalls = [
            ended_early.then(|| format!("the background load ended before the questions did, because {why}")),
            (errors > 0)
                .then(|| format!("{} of the background's {} failed", grouped(errors), counted(requests, "request"))),
        ];
        let warn =
            |what| Warning::new(WarningCode::Background, format!("{what}, so the server had less load than planned"));
        common.warnings.extend(shortfalls.into_iter().flatten().map(warn));
        common.background = Some(BackgroundLoad { load: ready.plan.load(), requests, errors });
        done
    }
}
