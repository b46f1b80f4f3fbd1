//! The launcher's process, and the shards behind it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::RecvTimeoutError::{Disconnected, Timeout};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde::Serialize;
use tailmark_core::{Nanos, ShardId};
use tailmark_host::process::{LaunchError, ProcessGroup};
use tailmark_util::text::printable;

use super::wire::{LineReassembler, Order, Report, ShardConfig};

/// For the others, once one shard has spoken. Before that the job may be in a queue, for as long as it takes.
const STRAGGLER_TIMEOUT: Nanos = Nanos::from_secs(60);
/// For a tokenizer's download and a large corpus.
const SETUP_TIMEOUT: Nanos = Nanos::from_secs(900);
const PING_TIMEOUT: Nanos = Nanos::from_secs(30);
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_LINE: u64 = 64 << 10;
const MAX_UNREAD: usize = 4096;

pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Dropped, it ends the shards.
pub struct Coordinator {
    launcher: ProcessGroup,
    /// A thread writes them, so that a launcher that reads nothing holds nothing up.
    orders: Option<Sender<String>>,
    reports: Receiver<(ShardId, Report)>,
    /// By shard.
    hosts: Vec<String>,
    pings: u32,
}

pub(crate) fn host_name() -> String {
    nix::sys::utsname::uname().map(|system| system.nodename().to_string_lossy().into()).unwrap_or_default()
}

impl Coordinator {
    /// Runs `command` in a shell, and hands each shard that it starts `config`.
    pub fn launch(command: &str, config: &ShardConfig) -> Result<Self, LaunchError> {
        let mut coordinator = Self::spawn(command).map_err(|error| format!("it can't be started: {error}"))?;
        coordinator.await_hellos()?;
        // Before any secret is sent to what may not be listening.
        let count = coordinator.count();
        coordinator
            .ping(count, |_, _| {})
            .map_err(|why| format!("{why}; it must forward its standard input to every shard"))?;
        coordinator.broadcast(config);
        coordinator.await_all(count, SETUP_TIMEOUT, |_, report| matches!(report, Report::Ready))?;
        Ok(coordinator)
    }

    pub fn count(&self) -> u32 {
        self.hosts.len() as u32
    }

    pub fn is_on_other_machines(&self) -> bool {
        let own = host_name();
        self.hosts.iter().any(|host| *host != own)
    }

    fn spawn(command: &str) -> std::io::Result<Self> {
        // It gets no Ctrl-C, so the shards can still send what they measured.
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut launcher = ProcessGroup::spawn(&mut shell, Signal::SIGTERM)?;
        let (input, output) = (launcher.child().stdin.take(), launcher.child().stdout.take());
        let ((orders, unwritten), (heard, reports)) = (mpsc::channel(), mpsc::sync_channel(MAX_UNREAD));
        let coordinator = Self { launcher, orders: Some(orders), reports, hosts: Vec::new(), pings: 0 };
        thread::Builder::new().name("orders".into()).spawn(move || input.map(|input| write(input, unwritten)))?;
        thread::Builder::new().name("reports".into()).spawn(move || output.map(|output| read(output, &heard)))?;
        Ok(coordinator)
    }

    fn await_hellos(&mut self) -> Result<(), LaunchError> {
        let (mut hosts, mut deadline): (Vec<Option<String>>, _) = (Vec::new(), None);
        while hosts.is_empty() || hosts.contains(&None) {
            let missing = hosts.iter().position(Option::is_none);
            let missing = missing.map_or("any shard".into(), |at| format!("shard {at}/{}", hosts.len()));
            let timeout = deadline.map_or(Duration::MAX, |it: Instant| it.saturating_duration_since(Instant::now()));
            let (id, report) = self.reports.recv_timeout(timeout).map_err(|error| match error {
                Timeout => format!("{missing} did not start within {STRAGGLER_TIMEOUT} of the first"),
                Disconnected => format!(
                    "it {} before {missing} had started; read its messages, and check that every machine has \
                     tailmark at this path",
                    self.exit_description()
                ),
            })?;
            let Report::Hello { release, host } = report else {
                return Err(format!(
                    "shard {id} sent an unexpected message; check that it runs this release of tailmark"
                )
                .into());
            };
            if release != RELEASE {
                return Err(format!("shard {id} is tailmark {}, and this is {RELEASE}", printable(&release, 40)).into());
            }
            if hosts.is_empty() {
                (hosts, deadline) = (vec![None; id.count() as usize], Some(Instant::now() + STRAGGLER_TIMEOUT.into()));
            }
            if id.count() as usize != hosts.len() || hosts[id.index() as usize].replace(host).is_some() {
                let advice = "give each its own TAILMARK_SHARD=I/N";
                return Err(format!("a process claims to be shard {id}, which conflicts with another; {advice}").into());
            }
        }
        self.hosts = hosts.into_iter().flatten().collect();
        Ok(())
    }

    pub(crate) fn broadcast(&self, order: &impl Serialize) {
        let line = serde_json::to_string(order).expect("an order is plain data") + "\n";
        // A launcher that has gone shows in the reports.
        let _ = self.orders.as_ref().map(|orders| orders.send(line));
    }

    /// With the shard's index. It is disconnected once the launcher has ended, or closed its output.
    pub(crate) fn receive(&self, timeout: Duration) -> Result<(usize, Report), RecvTimeoutError> {
        self.reports.recv_timeout(timeout).map(|(id, report)| (id.index() as usize, report))
    }

    /// Until each of the first `count` shards has sent what `is_awaited`.
    fn await_all(
        &mut self,
        count: u32,
        timeout: Nanos,
        mut is_awaited: impl FnMut(usize, Report) -> bool,
    ) -> Result<(), LaunchError> {
        let (mut has_answered, deadline) = (vec![false; count as usize], Instant::now() + timeout.into());
        while let Some(silent) = has_answered.iter().position(|it| !it) {
            let heard = self.receive(deadline.saturating_duration_since(Instant::now())).map_err(|error| match error {
                Timeout => format!("shard {silent} did not answer within {timeout}"),
                Disconnected => format!("it {} before shard {silent} had answered", self.exit_description()),
            });
            match heard? {
                (shard, Report::Failed(why)) => return Err(self.shard_error(shard, &why)),
                (shard, report) if shard < has_answered.len() => has_answered[shard] |= is_awaited(shard, report),
                _ => {}
            }
        }
        Ok(())
    }

    /// Asks the first `count` shards for the time, and hands over each answer as it comes.
    pub(crate) fn ping(&mut self, count: u32, mut each: impl FnMut(usize, jiff::Timestamp)) -> Result<(), LaunchError> {
        self.pings += 1;
        let asked = self.pings;
        self.broadcast(&Order::Ping(asked));
        self.await_all(count, PING_TIMEOUT, |shard, report| match report {
            Report::Pong(number, time) if number == asked => {
                each(shard, time);
                true
            }
            _ => false,
        })
    }

    pub(crate) fn shard_error(&self, shard: usize, why: &str) -> LaunchError {
        let host = self.hosts.get(shard).filter(|host| !host.is_empty());
        let host = host.map(|host| format!(" on {}", printable(host, 80))).unwrap_or_default();
        LaunchError(format!("shard {shard}{host}: {}", printable(why, 1000)))
    }

    /// How the launcher ended, in words.
    pub(crate) fn exit_description(&mut self) -> String {
        self.wait(Duration::from_secs(1)).map_or("closed its output".into(), |status| format!("ended ({status})"))
    }

    fn wait(&mut self, timeout: Duration) -> Option<std::process::ExitStatus> {
        // Shards that are still reporting must not block.
        self.launcher.wait(timeout, || {
            self.reports.try_iter().for_each(drop);
            true
        })
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        // Shards end when their input does, as they do after a `kill -9` of this process.
        self.orders = None;
        if self.wait(EXIT_TIMEOUT).is_none() {
            self.launcher.signal(Signal::SIGTERM);
            self.wait(EXIT_TIMEOUT);
        }
    }
}

fn write(mut input: ChildStdin, orders: Receiver<String>) {
    let _ = orders.iter().try_for_each(|line| input.write_all(line.as_bytes()));
}

fn read(output: ChildStdout, heard: &SyncSender<(ShardId, Report)>) {
    let (mut output, mut reassembler, mut line) =
        (BufReader::with_capacity(64 << 10, output), LineReassembler::default(), Vec::new());
    while (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        if reassembler.take(&String::from_utf8_lossy(&line)).is_some_and(|report| heard.send(report).is_err()) {
            return;
        }
        line.clear();
    }
}
