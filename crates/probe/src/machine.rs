//! The machine that the client runs on.

use std::{env, fs, thread};

use tailmark_record::ClientMachine;

pub fn client_machine() -> ClientMachine {
    let cpu = fs::read_to_string("/proc/cpuinfo").ok().and_then(|info| {
        let (_, name) = info.lines().find(|line| line.starts_with("model name"))?.split_once(':')?;
        Some(name.trim().to_string())
    });
    ClientMachine {
        os: env::consts::OS.into(),
        arch: env::consts::ARCH.into(),
        kernel: nix::sys::utsname::uname().ok().map(|system| system.release().to_string_lossy().into_owned()),
        cpu,
        cores: thread::available_parallelism().map_or(1, usize::from),
    }
}
