//! Runs a short script on this machine, or on another through a user's prefix such as `ssh host`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{fmt, io};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tailmark_core::Nanos;
use tailmark_util::redact;
use tailmark_util::shell::quote;
use tailmark_util::text::printable;

use crate::ProbeError;

const MAX_BYTES: u64 = 4 << 20;
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// What follows it is the script's, and no greeting of a login.
const MARK: &str = "tailmark-probe:";
/// Each shell on the way halves them, which allows three.
const BACKSLASHES: usize = 8;

/// Runs `$1`, and ends its whole process group if standard input closes first.
const TETHER: &str = r#"exec 3<&0 </dev/null; (read -r _ <&3; kill -s KILL 0) & guard=$!
/bin/sh -c "$1" 3<&-; code=$?; kill -s KILL "$guard"; wait "$guard" 2>/dev/null; exit "$code""#;

#[derive(Clone)]
pub struct Shell {
    prefix: Option<String>,
    limit: Nanos,
    /// How many shells read the words after the prefix again: none for `docker exec`, one for `ssh`.
    rereadings: OnceLock<u32>,
}

pub struct Output {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The last thing that it said, fit for a terminal.
    pub fn complaint(&self) -> String {
        let last =
            [&self.stderr, &self.stdout].into_iter().find_map(|text| text.lines().rfind(|it| !it.trim().is_empty()));
        printable(&redact::hide(last.unwrap_or("it gave no reason"), &[]), 300)
    }
}

impl Shell {
    pub fn here() -> Self {
        Self { prefix: None, limit: Nanos::from_secs(10), rereadings: OnceLock::new() }
    }

    /// `prefix` is shell text, to which a program and its arguments are added. It must ask nothing of the terminal.
    pub fn through(prefix: &str) -> Self {
        let prefix = Some(prefix.trim().to_string()).filter(|prefix| !prefix.is_empty());
        Self { prefix, limit: Nanos::from_secs(20), ..Self::here() }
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
        let Some(prefix) = &self.prefix else { return self.execute(&[script]) };
        let script = (0..self.rereadings(prefix)?).fold(format!("printf {MARK}; {script}"), |text, _| quote(&text));
        self.execute_through(prefix, &["sh", "-c", &script])
    }

    /// On this machine. The script ends with tailmark, however that ends, so nobody needs to wait for it.
    /// An error lacks its subject.
    pub(crate) fn run_tethered(&self, script: &str) -> Result<Output, String> {
        self.attempt(&[TETHER, "sh", script], Stdio::piped())
    }

    /// Found by trial, since the prefix may be any program or a chain of them.
    fn rereadings(&self, prefix: &str) -> Result<u32, ProbeError> {
        if let Some(known) = self.rereadings.get() {
            return Ok(*known);
        }
        let output =
            self.execute_through(prefix, &["printf", "%s", &format!("{MARK}{}.", "\\".repeat(BACKSLASHES))])?;
        let left = output.stdout.bytes().take_while(|byte| *byte == b'\\').count();
        let count = (0..=BACKSLASHES.ilog2()).find(|count| BACKSLASHES >> count == left);
        let count = count
            .ok_or_else(|| ProbeError(format!("{self} changes the words that follow it; use a plainer prefix")))?;
        Ok(*self.rereadings.get_or_init(|| count))
    }

    fn execute_through(&self, prefix: &str, words: &[&str]) -> Result<Output, ProbeError> {
        let mut output = self.execute(&[&[&format!("{prefix} \"$@\""), "sh"], words].concat())?;
        output.stderr = redact::hide(&output.stderr, &redact::command(prefix).secrets);
        match output.stdout.split_once(MARK) {
            Some((_, own)) => Ok(Output { stdout: own.into(), ..output }),
            None => Err(ProbeError(format!("{self} did not run a command: {}", output.complaint()))),
        }
    }

    fn execute(&self, arguments: &[&str]) -> Result<Output, ProbeError> {
        self.attempt(arguments, Stdio::null()).map_err(|problem| ProbeError(format!("{self} {problem}")))
    }

    fn attempt(&self, arguments: &[&str], stdin: Stdio) -> Result<Output, String> {
        let run = || -> io::Result<_> {
            // Not pipes, which an ssh that stays in the background would hold open.
            let (out, err) = (tempfile::tempfile()?, tempfile::tempfile()?);
            let mut command = Command::new("/bin/sh");
            command.arg("-c").args(arguments).process_group(0);
            let mut child = command.stdin(stdin).stdout(out.try_clone()?).stderr(err.try_clone()?).spawn()?;
            let began = Instant::now();
            loop {
                let status = child.try_wait()?;
                let is_flooding = [&out, &err].iter().any(|file| file.metadata().is_ok_and(|it| it.len() > MAX_BYTES));
                let problem = match status {
                    _ if is_flooding => "answered with over 4 MiB".into(),
                    Some(status) => {
                        return Ok(Ok(Output { code: status.code(), stdout: text(&out)?, stderr: text(&err)? }));
                    }
                    None if began.elapsed() >= self.limit.into() => format!("did not answer within {}", self.limit),
                    None => {
                        std::thread::sleep((began.elapsed() / 4).min(LONGEST_PAUSE));
                        continue;
                    }
                };
                if status.is_none() {
                    let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
                    // One that is stuck in a driver may never die.
                    std::thread::spawn(move || child.wait());
                }
                return Ok(Err(problem));
            }
        };
        run().unwrap_or_else(|error| Err(format!("got no shell to run: {error}")))
    }
}

fn text(file: &File) -> io::Result<String> {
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
