//! One run on a server that may crash or hang during it.

use std::path::{Path, PathBuf};

use tailmark_analysis::result::Run;
use tailmark_core::{BackendError, Nanos, Plan, StopReason, TokenUsage, Warning, WarningCode, metric};
use tailmark_store::files::{RecordLog, samples_path};

use super::server::ManagedServer;
use crate::driver::{Driver, RunOutput, RunParams};
use crate::event::Event;

/// Ends the run when its server exits or hangs, or its own watch says so. Returns it with all that has been spent, and whether the server hung.
pub fn run_watched(
    mut driver: Driver,
    mut params: RunParams,
    records: PathBuf,
    server: &mut ManagedServer,
) -> Result<(Run, TokenUsage, bool), BackendError> {
    let (limit, mut has_hung) = (hang_limit(params.plan), false);
    // The successes and errors so far, and the time, when the server last showed life.
    let (mut successes, mut errors, mut since) = (0, 0, Nanos::ZERO);
    let mut own_watch = params.watch.take();
    let mut watch = |event: Event| {
        let decided = own_watch.as_mut().and_then(|watch| watch(event));
        let Event::Progress { progress, .. } = event else { return None };
        if progress.finished - progress.errors > successes || progress.in_flight == 0 {
            (successes, errors, since) = (progress.finished - progress.errors, progress.errors, progress.now);
        }
        has_hung |= progress.errors > errors && progress.now - since > limit;
        (has_hung || server.exit().is_some()).then_some(StopReason::ServerLost).or(decided)
    };
    keep_cut_records(&records);
    let RunOutput { mut run, spent, unsaved } = match RecordLog::create(records) {
        Ok(log) => driver.run_once(RunParams { log: Some(log), watch: Some(&mut watch), ..params })?,
        Err(error) => RunOutput { run: Run::default(), spent: params.spent, unsaved: Some(error) },
    };
    if let Some(error) = unsaved {
        run.stopped = Some(StopReason::CannotSave);
        run.warnings.push(Warning::new(WarningCode::CannotSave, error.to_string()));
    }
    Ok((run, spent, has_hung))
}

/// A server has hung when requests fail, and none succeeds for this long.
fn hang_limit(plan: &Plan) -> Nanos {
    plan.timeout + plan.timeout
}

/// The records and samples of a run that was cut short stay, under another name.
fn keep_cut_records(records: &Path) {
    // What fails here fails again, with a message, when the file is created.
    let _ = records.parent().map(std::fs::create_dir_all);
    let unused = (1..).map(|number| records.with_extension(format!("cut-{number}.jsonl"))).find(|path| !path.exists());
    if let Some(unused) = unused {
        let _ = std::fs::rename(samples_path(records), samples_path(&unused));
        let _ = std::fs::rename(records, unused);
    }
}

/// How the server crashed or hung during `run`.
pub fn server_loss(
    server: &mut ManagedServer,
    run: &Run,
    plan: &Plan,
    has_hung: bool,
    must_end: &dyn Fn() -> bool,
) -> Option<String> {
    // A run that was decided early has cut its requests off itself.
    let has_stalled = run.metrics.count(metric::UNFINISHED) > 0 && run.stopped != Some(StopReason::Decided);
    let has_failures = run.warns(WarningCode::Errors) || has_stalled;
    let is_checked = has_failures && !must_end() && server.exit().is_none();
    let health_problem = is_checked.then(|| server.health_problem(plan, must_end)).flatten();
    let signs = [
        server.exit().map(|exit| format!("the server {exit} during the run")),
        health_problem,
        has_hung.then(|| format!("the server hung: no request succeeded for {}", hang_limit(plan))),
        run.warns(WarningCode::ServerLost).then(|| "the server stopped accepting connections during the run".into()),
    ];
    signs.into_iter().flatten().next()
}
