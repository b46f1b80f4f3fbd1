//! Sends the windows of one trial, to a real server or a simulated one.

use tailmark_analysis::capacity::estimate;
use tailmark_analysis::result::Run;
use tailmark_analysis::result::experiment::ExperimentStop;
use tailmark_analysis::result::tune::{Trial, TuneSearch};
use tailmark_analysis::tune::{PlannedWindow, StepWatch, WindowWatch, next_window};
use tailmark_core::{Nanos, Plan, StopReason, Warning, WarningCode};

use crate::driver::{Driver, RunParams, Watch};
use crate::event::Event;

/// What a window may show that bears on the whole search. The rest is about percentiles that it does not report.
const KEPT_WARNINGS: [WarningCode; 9] = {
    use WarningCode::*;
    [
        ClientOverloaded,
        ClientResources,
        BusyHost,
        ForeignTraffic,
        CacheHits,
        NotStreamed,
        NoTpot,
        GpuSlowdown,
        OutsideFit,
    ]
};

/// Sends windows with `send` until the trial has shown enough, and returns their warnings. Each ends early once it is
/// clearly lost. A trial that `is_reported` also gets its estimate, which takes some computing.
pub(crate) fn send_windows<E>(
    (search, plan): (&TuneSearch, &Plan),
    trial: &mut Trial,
    is_reported: bool,
    send: &mut dyn FnMut(PlannedWindow, Watch) -> Result<Run, E>,
) -> Result<Vec<Warning>, E> {
    let (mut steps, mut warnings, mut may_repeat) = (Vec::new(), Vec::new(), true);
    while let Some(planned) = next_window(search, trial) {
        let own = planned.over(plan);
        let mut watch = WindowWatch::new(&own);
        let mut step = (is_reported && !planned.is_probe).then(|| StepWatch::new(&own, planned));
        let run = send(planned, &mut |event: Event| match event {
            Event::Record(record) => {
                watch.record(record);
                step.iter_mut().for_each(|step| step.record(record));
                None
            }
            Event::Progress { tick, .. } => {
                step.iter_mut().for_each(|step| step.tick(tick));
                watch.tick(tick).then_some(StopReason::Decided)
            }
            _ => None,
        })?;
        let window = watch.finish(planned.is_probe);
        // A miss while the client was late may be the client's, so it gets one more try.
        let is_void = !window.passed() && run.warns(WarningCode::ClientOverloaded);
        if is_void && std::mem::take(&mut may_repeat) {
            continue;
        }
        // A probe or a window that was given up has overloaded the server on purpose.
        let is_telling = !planned.is_probe && (run.stopped.is_none() || is_void);
        let kept = run.warnings.iter().filter(|it| is_telling && KEPT_WARNINGS.contains(&it.code));
        warnings.extend(kept.map(|it| match it.code {
            // One window does not invalidate a search.
            WarningCode::ClientOverloaded => {
                Warning::new(WarningCode::ClientLag, format!("in a window, {}", it.message))
            }
            _ => it.clone(),
        }));
        steps.extend(step.map(|step| step.finish(run, Nanos::from_secs_f64(window.load_s))));
        trial.windows.push(window);
    }
    trial.estimate = estimate(plan, &steps).map(|estimate| estimate.load);
    Ok(warnings)
}

/// One window on a simulated server, of a sample of traffic and with a salt that gives it text of its own.
pub(crate) fn simulate(
    mut driver: Driver,
    plan: &Plan,
    (sample, salt): (u32, u64),
    watch: Watch,
) -> Result<Run, ExperimentStop> {
    let mut plan = plan.clone();
    plan.telemetry.sampled = false;
    let output = driver.run_once(RunParams { watch: Some(watch), ..RunParams::new(&plan, sample, salt) });
    match output.map(|output| (output.run.stopped, output.run)) {
        Ok((Some(StopReason::MaxTime), _)) => Err(ExperimentStop::MaxHours),
        Ok((Some(StopReason::Interrupted), _)) | Err(_) => Err(ExperimentStop::Interrupted),
        Ok((_, run)) => Ok(run),
    }
}
