//! A command to run.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tailmark_core::Nanos;
use tailmark_util::file::shown;
use tailmark_util::redact;

use crate::process::LaunchError;

/// It has no `Debug`, since it may hold secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// For `sh -c`.
    pub command: String,
    /// Beside this process's own variables.
    pub env: BTreeMap<String, String>,
    /// This process's own if `None`.
    pub folder: Option<PathBuf>,
    /// Both outputs are added to it.
    pub log: PathBuf,
    /// Of a teardown: its command has placeholders for what the hooks return.
    pub is_template: bool,
    /// To be hidden in its log, beside those that show in its command and variables.
    pub known_secrets: Vec<String>,
}

/// A job that is meant to end.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hook {
    pub job: Job,
    pub limit: Nanos,
}

impl Job {
    pub fn new(command: impl Into<String>, log: impl Into<PathBuf>) -> Self {
        let (env, known_secrets) = <_>::default();
        Self { command: command.into(), env, folder: None, log: log.into(), is_template: false, known_secrets }
    }

    pub fn within(self, limit: Nanos) -> Hook {
        Hook { job: self, limit }
    }

    /// Those in its command, and in its own and inherited variables.
    pub fn secrets(&self) -> Vec<String> {
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let variables = inherited.chain(self.env.clone()).map(|(name, value)| redact::variable(&name, &value));
        let found = variables.chain([redact::command(&self.command)]).flat_map(|found| found.secrets);
        found.chain(self.known_secrets.clone()).collect()
    }

    /// As the leader of a new process group. The caller reaps it.
    pub(crate) fn spawn(&self) -> Result<Pid, LaunchError> {
        let (out, err) = self.open_log()?;
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(&self.command).envs(&self.env).process_group(0);
        if let Some(folder) = &self.folder {
            std::fs::read_dir(folder).map_err(|error| unusable("working folder", folder, &error))?;
            command.current_dir(folder);
        }
        let child = command.stdin(Stdio::null()).stdout(out).stderr(err).spawn();
        Ok(Pid::from_raw(child.map_err(|error| format!("the command can't be started: {error}"))?.id() as i32))
    }

    /// Only its owner may read it: a running engine's log may hold its key.
    pub(crate) fn open_log(&self) -> Result<(File, File), LaunchError> {
        let open = || {
            self.log.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            let log = File::options().create(true).append(true).mode(0o600).open(&self.log)?;
            Ok((log.try_clone()?, log))
        };
        open().map_err(|error| unusable("log", &self.log, &error))
    }
}

fn unusable(what: &str, path: &Path, error: &io::Error) -> LaunchError {
    LaunchError(format!("the {what} {} can't be used: {error}", shown(path)))
}
