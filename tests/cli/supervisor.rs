//! Supervisor processes are the binary itself, so the crate that starts them is tested here.
#![cfg(target_os = "linux")]

use std::os::unix::process::CommandExt;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getsid};
use tailmark_core::Nanos;
use tailmark_host::process::{Hook, Job, LeakKind, ProcessExit, Server, Supervisor, log_tail};

use super::*;

const LONG: Nanos = Nanos::from_secs(60);
const SHORT: Nanos = Nanos::from_millis(200);

fn supervisor(grace: Nanos) -> Supervisor {
    Supervisor::with_program(BINARY.into(), "keep", grace).unwrap()
}

/// A process that writes its id to the file `name`, and sleeps.
fn sleeper(name: &str) -> String {
    format!("sh -c 'echo $$ > {name}; exec sleep 600'")
}

fn job_in(folder: PathBuf, command: &str) -> Job {
    Job { folder: Some(folder.clone()), ..Job::new(command, folder.join("logs/boot.log")) }
}

impl Desk {
    fn job(&self, command: &str) -> Job {
        job_in(self.path(""), command)
    }

    fn hook(&self, command: &str) -> Hook {
        self.job(command).within(LONG)
    }

    fn pid(&self, name: &str) -> i32 {
        wait_until(|| self.read(name).ends_with('\n'));
        self.read(name).trim().parse().unwrap()
    }
}

fn is_alive(pid: i32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn ending(server: &mut Server) -> ProcessExit {
    let server = std::cell::RefCell::new(server);
    wait_until(|| server.borrow_mut().ending().is_some());
    server.into_inner().ending().unwrap().clone()
}

#[test]
fn a_server_gets_its_environment_and_a_clean_stop_names_no_leak_and_spares_a_bystander() {
    let (desk, mut supervisor) = (Desk::new(), supervisor(LONG));
    let mut bystander = Command::new("sleep").arg("600").spawn().unwrap();
    let mut job = desk.job(&format!("cat; echo $WORD $HF_TOKEN; echo err >&2; {} & wait", sleeper("worker")));
    job.env = [("WORD".into(), "out".into()), ("HF_TOKEN".into(), "s3cr3t".into())].into();
    let mut server = supervisor.start(job.clone(), None).unwrap();
    let worker = desk.pid("worker");
    assert!(server.ending().is_none() && getsid(Some(Pid::from_raw(worker))) != getsid(None));
    assert_eq!(log_tail(&job.log, 5, &job.secrets()), ["out [secret]", "err"]);
    assert_eq!(server.stop().unwrap(), Default::default());
    assert!(!is_alive(worker) && bystander.try_wait().unwrap().is_none());
    assert_eq!(desk.read("logs/boot.log"), "out [secret]\nerr\n");
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
}

#[test]
fn leaks_are_named_and_ended() {
    let (desk, mut supervisor) = (Desk::new(), supervisor(LONG));
    let (session, orphan, group) = (sleeper("session"), sleeper("orphan"), sleeper("group"));
    let script = format!("(setsid {session} &); ({orphan} &); bash -c 'set -m; \"$@\" & wait' - {group}");
    let server = supervisor.start(desk.job(&script), None).unwrap();
    let pids = ["session", "orphan", "group"].map(|name| desk.pid(name));
    wait_until(|| pids.iter().all(|pid| std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap() == "sleep\n"));
    let leaks = server.stop().unwrap().leaks;
    let found = pids.map(|pid| leaks.iter().find(|leak| leak.pid == pid).map(|leak| (leak.kind, leak.name.as_str())));
    assert_eq!(
        found,
        [LeakKind::LeftSession, LeakKind::Orphaned, LeakKind::LeftGroup].map(|it| Some((it, "sleep 600")))
    );
    assert!(leaks.len() == 3 && !pids.into_iter().any(is_alive));
}

#[test]
fn a_server_that_ignores_sigterm_is_killed_after_the_grace() {
    let (desk, mut supervisor) = (Desk::new(), supervisor(SHORT));
    let server = supervisor.start(desk.job(&format!("trap '' TERM; exec {}", sleeper("deaf"))), None).unwrap();
    let (deaf, began) = (desk.pid("deaf"), Instant::now());
    let leaks = server.stop().unwrap().leaks;
    assert_eq!(leaks.iter().map(|leak| (leak.pid, leak.kind)).collect::<Vec<_>>(), [(deaf, LeakKind::IgnoredSigterm)]);
    assert!(began.elapsed() >= Duration::from(SHORT) && !is_alive(deaf));
}

#[test]
fn a_crash_is_reported_and_its_workers_are_ended() {
    let (desk, mut supervisor) = (Desk::new(), supervisor(LONG));
    let mut crashed = supervisor.start(desk.job(&format!("{} & kill -KILL $$", sleeper("worker"))), None).unwrap();
    assert_eq!(ending(&mut crashed).to_string(), "was ended by SIGKILL");
    let worker = desk.pid("worker");
    assert!(crashed.stop().unwrap().leaks[0].kind == LeakKind::Orphaned && !is_alive(worker));
    assert_eq!(ending(&mut supervisor.start(desk.job("no-such-engine"), None).unwrap()), ProcessExit::Code(127));
    let elsewhere = Job { folder: Some(desk.path("absent")), ..desk.job("true") };
    assert!(supervisor.start(elsewhere, Some(desk.hook(": > stopped"))).err().unwrap().0.contains("working folder"));
    assert!(!desk.path("stopped").exists());
}

#[test]
fn the_stop_command_runs_once_before_any_signal_and_within_its_limit() {
    let (desk, mut supervisor) = (Desk::new(), supervisor(LONG));
    let stop = desk.hook("kill $(cat detached) && echo stopped >> events");
    let mut server = supervisor.start(desk.job(&format!("setsid {} &", sleeper("detached"))), Some(stop)).unwrap();
    assert!(ending(&mut server).is_success() && is_alive(desk.pid("detached")));
    drop(server);
    assert!(desk.read("events") == "stopped\n" && !is_alive(desk.pid("detached")));
    let server = supervisor.start(desk.job(&sleeper("server")), Some(desk.job("sleep 600").within(SHORT))).unwrap();
    let pid = desk.pid("server");
    assert!(server.stop().unwrap().last_command == Some(ProcessExit::TimedOut(SHORT)) && !is_alive(pid));
}

#[test]
fn a_hook_hands_back_values_and_ends_at_its_limit_or_an_interrupt() {
    let (desk, mut supervisor) = (Desk::new(), supervisor(LONG));
    let outcome =
        supervisor.run_hook(desk.hook(r"printf 'HOST=a=b\r\n\n# c\n' > $TAILMARK_OUTPUT; exit 3"), || false).unwrap();
    assert_eq!((outcome.ending, outcome.values), (ProcessExit::Code(3), [("HOST".into(), "a=b".into())].into()));
    let garbled = supervisor.run_hook(desk.hook("echo s3cr3t > $TAILMARK_OUTPUT"), || false).unwrap();
    assert_eq!(garbled.ending.to_string(), "failed: line 1 of $TAILMARK_OUTPUT is not KEY=VALUE");
    assert_eq!(
        supervisor.run_hook(desk.job("sleep 600").within(SHORT), || false).unwrap().ending,
        ProcessExit::TimedOut(SHORT)
    );
    let interrupted = supervisor.run_hook(desk.hook(&sleeper("hook")), || desk.read("hook").ends_with('\n')).unwrap();
    assert!(interrupted.ending == ProcessExit::Interrupted && !is_alive(desk.pid("hook")));
}

#[test]
fn the_last_teardown_runs_once_after_the_servers_and_before_the_setups_tunnel_ends() {
    for ends_by_panic in [false, true] {
        let (desk, mut supervisor) = (Desk::new(), supervisor(LONG));
        supervisor.set_teardown(desk.hook("echo early >> events")).unwrap();
        let setup = format!("{} & echo HOST=h > $TAILMARK_OUTPUT", sleeper("tunnel"));
        supervisor.run_hook(desk.hook(&setup), || false).unwrap();
        supervisor.set_teardown(desk.hook("kill -0 $(cat tunnel) && echo released $HOST >> events")).unwrap();
        let server =
            supervisor.start(desk.job("sleep 600"), Some(desk.hook("sleep 0.2; echo stopped >> events"))).unwrap();
        let tunnel = desk.pid("tunnel");
        if ends_by_panic {
            let holder = std::thread::spawn(move || {
                let _held = supervisor;
                panic!("on purpose");
            });
            assert!(holder.join().is_err());
        } else {
            assert_eq!(supervisor.finish().unwrap().last_command, Some(ProcessExit::Code(0)));
        }
        assert!(desk.read("events") == "stopped\nreleased h\n" && !is_alive(tunnel), "{}", desk.read("events"));
        assert_eq!(server.stop().unwrap().last_command, Some(ProcessExit::Code(0)));
    }
}

#[test]
fn a_supervisor_process_that_was_killed_is_replaced() {
    let (desk, mut supervisor) = (Desk::new(), supervisor(LONG));
    supervisor.set_teardown(desk.hook("echo released >> events")).unwrap();
    supervisor.run_hook(desk.hook("echo $PPID > guard"), || false).unwrap();
    let server = supervisor.start(desk.job(&format!("echo $PPID > watcher; {}", sleeper("server"))), None).unwrap();
    let pid = desk.pid("server");
    for watcher in [desk.pid("watcher"), desk.pid("guard")] {
        kill(Pid::from_raw(watcher), Signal::SIGKILL).unwrap();
        wait_until(|| !is_alive(watcher) && std::fs::read_dir(format!("/proc/{watcher}/task")).unwrap().count() == 1);
    }
    assert!(server.stop().unwrap_err().0.contains("was killed"));
    wait_until(|| !is_alive(pid));
    assert!(supervisor.finish().is_ok() && desk.read("events") == "released\n");
}

/// It runs itself again, as the parent that dies.
#[test]
fn nothing_outlives_a_parent_whose_whole_group_is_signalled() {
    const FOLDER: &str = "TAILMARK_TEST_PARENT_IN";
    if let Some(folder) = std::env::var_os(FOLDER) {
        let (job, mut supervisor) = (|command: &str| job_in(folder.clone().into(), command), supervisor(SHORT));
        let teardown = "kill -0 $(cat deaf) || kill -0 $(cat setup) || echo released $MACHINE >> events";
        supervisor.set_teardown(job(teardown).within(LONG)).unwrap();
        let server = job(&format!("setsid {} & trap '' TERM; {}", sleeper("stray"), sleeper("deaf")));
        let _server = supervisor.start(server, Some(job("echo stopped >> events").within(LONG))).unwrap();
        let setup = job(&format!("echo MACHINE=m1 > $TAILMARK_OUTPUT; {}", sleeper("setup")));
        let _ = supervisor.run_hook(setup.within(LONG), || false);
        return;
    }
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        let (desk, mut parent) = (Desk::new(), Command::new(std::env::current_exe().unwrap()));
        parent.arg("nothing_outlives_a_parent").env(FOLDER, desk.path("")).process_group(0).stdout(Stdio::null());
        let mut parent = parent.spawn().unwrap();
        let pids = ["stray", "deaf", "setup"].map(|name| desk.pid(name));
        killpg(Pid::from_raw(parent.id() as i32), signal).unwrap();
        parent.wait().unwrap();
        wait_until(|| desk.read("events").ends_with("m1\n"));
        assert!(desk.read("events") == "stopped\nreleased m1\n" && !pids.into_iter().any(is_alive));
    }
}
