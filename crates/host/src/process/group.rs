//! A helper command, such as a probe or a job launcher, that ends when this process does.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

const MAX_POLL: Duration = Duration::from_millis(20);

/// It has a process group of its own, so Ctrl-C does not reach it. If it still runs when dropped, the group is killed.
pub struct ProcessGroup {
    /// `None` only while it is dropped.
    child: Option<Child>,
    /// Leads the group, so that the group's id is not reused, and signals it when its standard input closes.
    watchdog: Child,
}

impl ProcessGroup {
    /// The group gets `on_death` if this process dies first, even by `kill -9`.
    pub fn spawn(command: &mut Command, on_death: Signal) -> io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", "read -r _; kill -s $0 0", on_death.as_str().trim_start_matches("SIG")]);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut group = Self { child: None, watchdog: watchdog.process_group(0).spawn()? };
        group.child = Some(command.process_group(group.watchdog.id() as i32).spawn()?);
        Ok(group)
    }

    pub fn child(&mut self) -> &mut Child {
        self.child.as_mut().expect("it is taken only on drop")
    }

    /// `None` if the command still runs after `timeout`, or once `keeps_waiting` is false.
    pub fn wait(&mut self, timeout: Duration, mut keeps_waiting: impl FnMut() -> bool) -> Option<ExitStatus> {
        let began = Instant::now();
        loop {
            match self.child().try_wait().ok()? {
                None if keeps_waiting() && began.elapsed() < timeout => {
                    thread::sleep((began.elapsed() / 4).min(MAX_POLL))
                }
                status => return status,
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        let _ = killpg(Pid::from_raw(self.watchdog.id() as i32), signal);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take()
            && let Ok(None) = child.try_wait()
        {
            self.signal(Signal::SIGKILL);
            // A process that is stuck in a driver may never die.
            let _ = thread::Builder::new().spawn(move || child.wait());
        }
        let _ = self.watchdog.kill().and_then(|()| self.watchdog.wait());
    }
}
