//! Runs a short script on this machine, or on another through a user's prefix such as `ssh host`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};
use std::{fmt, io};

use nix::sys::signal::Signal;
use regex::regex;
use tailmark_core::Nanos;
use tailmark_util::redact;
use tailmark_util::text::printable;

use crate::ProbeError;
use crate::process::ProcessGroup;

const MAX_BYTES: u64 = 4 << 20;
/// Separates a login's greeting from the script's output.
const MARK: &str = "tailmark-probe:";

#[derive(Clone)]
pub struct Shell {
    prefix: Option<String>,
    limit: Nanos,
}

pub struct Output {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Its last line of output, fit for a terminal.
    pub fn complaint(&self) -> String {
        let last =
            [&self.stderr, &self.stdout].into_iter().find_map(|text| text.lines().rfind(|it| !it.trim().is_empty()));
        printable(&redact::hide(last.unwrap_or("it gave no reason"), &[]), 300)
    }
}

impl Shell {
    pub fn here() -> Self {
        Self { prefix: None, limit: Nanos::from_secs(10) }
    }

    /// `prefix` is shell text, to which `sh` is added. It must pass standard input on, and ask nothing of the terminal.
    pub fn through(prefix: &str) -> Self {
        let prefix = Some(prefix.trim().to_string()).filter(|prefix| !prefix.is_empty());
        Self { prefix, limit: Nanos::from_secs(20) }
    }

    /// The limit holds for each script.
    pub fn within(self, limit: Nanos) -> Self {
        Self { limit, ..self }
    }

    pub fn is_here(&self) -> bool {
        self.prefix.is_none()
    }

    /// Runs POSIX shell text. An error means that it did not get to run, or did not end in time.
    pub fn run(&self, script: &str) -> Result<Output, ProbeError> {
        let named = |error: ProbeError| ProbeError(format!("{self} {error}"));
        let Some(prefix) = &self.prefix else { return self.execute(script, "").map_err(named) };
        // These pass standard input on only with `-i`.
        let container = regex!(r"\b(docker|podman|nerdctl|crictl|kubectl|oc)(\s+\S+)*?\s+(exec|run)\s");
        let command = container.replace_all(prefix, "${0}-i ");
        // The braces keep the script from reading the rest of itself. A terminal echoes its input and never ends it, so
        // the mark is written in two parts, and the shell exits.
        let (head, tail) = MARK.split_at(1);
        let input = format!("{{ printf %s%s {head} {tail}; {script}\n}} </dev/null; exit\n");
        let mut output = self.execute(&format!("{command} sh"), &input).map_err(named)?;
        output.stderr = redact::hide(&output.stderr, &redact::command(prefix).secrets);
        let why = match output.stdout.split_once(MARK) {
            Some((_, own)) => return Ok(Output { stdout: own.into(), ..output }),
            None if output.code == Some(0) => "it must forward its standard input; add -i, or drop -n".into(),
            None => output.complaint(),
        };
        Err(ProbeError(format!("{self} did not run a command: {why}")))
    }

    /// Runs `command` on this machine. The error's message continues a sentence that names the command.
    pub(crate) fn execute(&self, command: &str, input: &str) -> Result<Output, ProbeError> {
        let failed = |error| ProbeError(format!("could not start a shell: {error}"));
        // Not pipes, which an ssh that stays in the background would hold open.
        let [stdin, out, err] = [(); 3].map(|()| tempfile::tempfile().map_err(failed));
        let (stdin, out, err) = (stdin?, out?, err?);
        stdin.write_all_at(input.as_bytes(), 0).map_err(failed)?;
        let copy = |file: &File| file.try_clone().map(Stdio::from).map_err(failed);
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).stdin(stdin).stdout(copy(&out)?).stderr(copy(&err)?);
        let mut group = ProcessGroup::spawn(&mut shell, Signal::SIGKILL).map_err(failed)?;
        let fits = || [&out, &err].iter().all(|file| !file.metadata().is_ok_and(|it| it.len() > MAX_BYTES));
        let text = |file| read_text(file).map_err(failed);
        match group.wait(self.limit.into(), fits) {
            _ if !fits() => Err(ProbeError("answered with over 4 MiB".into())),
            None => Err(ProbeError(format!("did not answer within {}", self.limit))),
            Some(status) => Ok(Output { code: status.code(), stdout: text(&out)?, stderr: text(&err)? }),
        }
    }
}

fn read_text(file: &File) -> io::Result<String> {
    let mut bytes = vec![0; file.metadata()?.len().min(MAX_BYTES) as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| String::from_utf8_lossy(&bytes).into())
}

/// Without secrets.
impl fmt::Display for Shell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.prefix {
            Some(prefix) => write!(f, "`{}`", printable(&redact::command(prefix).text, 200)),
            None => f.write_str("this machine"),
        }
    }
}
