//! Load from the processes that a job launcher starts.

use std::path::Path;

use tailmark_core::{Plan, Warning, WarningCode};
use tailmark_http::{ConnectionConfig, Threads};
use tailmark_util::shell::quote;
use tailmark_workload::corpus::{AGENT_PRESET, ReadOptions};

use super::coordinator::Coordinator;
use super::wire::ShardConfig;
use crate::error::{Error, refuse_if};
use crate::preflight::PreparedRun;
use crate::spec::{ContentSpec, LauncherSpec};

/// The hidden command that a launcher is given.
pub const SHARD_COMMAND: &str = "shard";

pub(crate) struct Launcher {
    command: String,
    reading: Option<ReadOptions>,
}

fn fault(why: impl std::fmt::Display) -> Error {
    Error::usage(format!("--launcher: {why}"))
}

/// A shard may start in another folder. What is no file stays as it is.
fn absolute(place: &str) -> String {
    let path = Some(Path::new(place)).filter(|path| path.exists()).and_then(|path| std::path::absolute(path).ok());
    path.map_or(place.into(), |path| path.to_string_lossy().into())
}

impl LauncherSpec {
    /// `None` where this process sends the load itself.
    pub(crate) fn launcher(&self, plan: &Plan, content: &ContentSpec) -> Result<Option<Launcher>, Error> {
        let Some(command) = self.launcher.as_deref().map(str::trim) else { return Ok(None) };
        refuse_if!(command.is_empty(), "--launcher: give a command, as in 'srun -n 8'");
        plan.require_divisible().map_err(fault)?;
        let reading = content.reading()?.map(|reading| ReadOptions { place: absolute(&reading.place), ..reading });
        let is_readable =
            |place: &str| place == AGENT_PRESET || Path::new(place).is_file() || Path::new(place).is_dir();
        if reading.as_ref().is_some_and(|it| it.fetched.is_none() && !is_readable(&it.place)) {
            return Err(fault(
                "each shard reads the corpus itself, so --corpus must be a file that all of them can read",
            ));
        }
        Ok(Some(Launcher { command: command.into(), reading }))
    }
}

impl Launcher {
    /// Returns when every shard is ready. `unresolved` is the plan that `ready` was made from.
    pub fn launch(
        self,
        servers: &[ConnectionConfig],
        threads: Threads,
        unresolved: Plan,
        ready: &mut PreparedRun,
    ) -> Result<Coordinator, Error> {
        let rooted = |access: &ConnectionConfig| {
            let ca_file = access.ca_file.as_ref().map(|path| absolute(&path.to_string_lossy()).into());
            ConnectionConfig { ca_file, ..access.clone() }
        };
        let config = ShardConfig {
            servers: servers.iter().map(rooted).collect(),
            threads,
            server: ready.environment.server.clone(),
            unresolved,
            reading: self.reading,
            tokenizer: ready.environment.tokenizer.as_deref().map(absolute),
            calibration: ready.writer.calibration(),
        };
        let binary = tailmark_host::process::tailmark_program().map_err(fault)?;
        let command = format!("{} {} {SHARD_COMMAND} --no-config", self.command, quote(&binary.to_string_lossy()));
        let coordinator = Coordinator::launch(&command, &config).map_err(fault)?;
        ready.environment.shards = Some(coordinator.count());
        if coordinator.is_on_other_machines() && servers.iter().any(|server| server.endpoint.is_local()) {
            let message = "--url names localhost, so a shard on another machine would load a different server; give a URL \
                 that reaches the same server from every machine";
            ready.warnings.push(Warning::new(WarningCode::UnlikeReplicas, message));
        }
        Ok(coordinator)
    }
}
