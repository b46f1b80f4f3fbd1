//! What a machine is: this one, or one behind a shell.

use std::collections::BTreeMap;
use std::{env, fs, thread};

use tailmark_core::{Bytes, GpuModel, Machine};
use tailmark_util::text::printable;

use crate::telemetry::gpus;
use crate::{ProbeError, Shell};

const CPUS: &str = "/proc/cpuinfo";
const MEMORY: &str = "/proc/meminfo";
/// A container sees its own control group at the root, in the second version's files or the first's.
const CPU_MAX: &str = "/sys/fs/cgroup/cpu.max";
const CPU_QUOTA: &str = "/sys/fs/cgroup/cpu/cpu.cfs_quota_us";
const CPU_PERIOD: &str = "/sys/fs/cgroup/cpu/cpu.cfs_period_us";
const MEMORY_MAX: &str = "/sys/fs/cgroup/memory.max";
const MEMORY_LIMIT: &str = "/sys/fs/cgroup/memory/memory.limit_in_bytes";
const FILES: [&str; 7] = [CPUS, MEMORY, CPU_MAX, CPU_QUOTA, CPU_PERIOD, MEMORY_MAX, MEMORY_LIMIT];
/// `nproc` would give OpenMP's count.
const SYSTEM: &str =
    "uname -s; uname -m; uname -r; unset OMP_NUM_THREADS OMP_THREAD_LIMIT; nproc || getconf _NPROCESSORS_ONLN";
const NEXT_FILE: &str = "next-file:";

/// Without its GPUs, which take a process to ask for.
pub(crate) fn this_machine() -> Machine {
    let files = FILES.into_iter().filter_map(|path| Some((path, fs::read_to_string(path).ok()?))).collect();
    Machine {
        os: env::consts::OS.into(),
        arch: env::consts::ARCH.into(),
        kernel: nix::sys::utsname::uname().ok().map(|system| system.release().to_string_lossy().into_owned()),
        cores: thread::available_parallelism().map_or(1, usize::from),
        ..from_files(&files)
    }
}

/// With no GPUs where nvidia-smi is absent or fails.
pub fn machine(shell: &Shell) -> Result<Machine, ProbeError> {
    let machine = if shell.is_here() { this_machine() } else { other_machine(shell)? };
    let found = gpus(shell).unwrap_or_default();
    let driver = found.first().and_then(|gpu| gpu.driver.clone());
    let gpus = found.into_iter().map(|gpu| GpuModel { name: gpu.name, memory_bytes: gpu.memory_total }).collect();
    Ok(Machine { gpus, driver, ..machine })
}

fn other_machine(shell: &Shell) -> Result<Machine, ProbeError> {
    let script = format!("{SYSTEM}; for file in {}; do printf {NEXT_FILE}; head -n 30 $file; done", FILES.join(" "));
    let output = shell.run(&script)?;
    let mut parts = output.stdout.split(NEXT_FILE);
    let system: Vec<_> = parts.next().unwrap_or("").lines().map(|line| printable(line, 100)).collect();
    let unreadable = || ProbeError(format!("{shell} did not say what machine it is: {}", output.complaint()));
    let [os, arch, kernel, cores] = <[String; 4]>::try_from(system).map_err(|_| unreadable())?;
    let machine = from_files(&FILES.into_iter().zip(parts.map(String::from)).collect());
    let quota = machine.cpu_limit.map_or(usize::MAX, |limit| (limit as usize).max(1));
    let cores = cores.parse::<usize>().map_err(|_| unreadable())?.min(quota);
    // As Rust names them for this machine.
    let (os, arch) = (os.to_lowercase().replace("darwin", "macos"), arch.replace("arm64", "aarch64"));
    Ok(Machine { os, arch, kernel: Some(kernel), cores, ..machine })
}

fn from_files(files: &BTreeMap<&str, String>) -> Machine {
    let field =
        |path, name| Some(files.get(path)?.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim());
    // No limit is `max` or -1.
    let number = |path, place| files.get(path)?.split_whitespace().nth(place)?.parse::<u64>().ok();
    let quota = number(CPU_MAX, 0).zip(number(CPU_MAX, 1)).or(number(CPU_QUOTA, 0).zip(number(CPU_PERIOD, 0)));
    let memory = field(MEMORY, "MemTotal").and_then(|it| it.trim_end_matches(" kB").parse().ok()).map(Bytes::from_kib);
    let memory_limit = number(MEMORY_MAX, 0).or(number(MEMORY_LIMIT, 0)).map(Bytes);
    Machine {
        cpu: field(CPUS, "model name").map(|name| printable(name, 200)),
        cpu_limit: quota.filter(|(_, period)| *period > 0).map(|(quota, period)| quota as f64 / period as f64),
        memory_bytes: memory,
        memory_limit_bytes: memory_limit.filter(|limit| Some(*limit) < memory),
        ..Machine::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(files: &[(&'static str, &str)]) -> (Option<f64>, Option<Bytes>) {
        let all =
            files.iter().chain(&[(MEMORY, "MemTotal:   1000 kB\n")]).map(|(path, text)| (*path, text.to_string()));
        let machine = from_files(&all.collect());
        (machine.cpu_limit, machine.memory_limit_bytes)
    }

    #[test]
    fn a_containers_limits_are_read_from_either_version() {
        let limited = (Some(2.5), Some(Bytes(4096)));
        assert_eq!(limits(&[(CPU_MAX, "250000 100000\n"), (MEMORY_MAX, "4096\n")]), limited);
        assert_eq!(limits(&[(CPU_QUOTA, "250000\n"), (CPU_PERIOD, "100000\n"), (MEMORY_LIMIT, "4096\n")]), limited);
        assert_eq!(limits(&[(CPU_MAX, "max 100000\n"), (MEMORY_MAX, "max\n")]), (None, None));
        assert_eq!(
            limits(&[(CPU_QUOTA, "-1"), (CPU_PERIOD, "100000"), (MEMORY_LIMIT, "9223372036854771712")]),
            (None, None)
        );
    }
}
