//! NVIDIA's GPUs, as nvidia-smi shows them.

use std::time::{Duration, Instant};

use tailmark_core::{Bytes, Nanos};
use tailmark_util::text::printable;

use crate::{ProbeError, Shell};

const QUERY: &str = "command -v nvidia-smi >/dev/null || exit 0; exec nvidia-smi --format=csv \
                     --query-gpu=driver_version,memory.total,memory.used,memory.free,utilization.gpu,name";
/// An idle GPU's metrics wander by less. A CUDA context that is still held takes more.
const MEMORY_SLACK: Bytes = Bytes(128 << 20);
const LOAD_SLACK: f64 = 0.1;
const IDLE_POLL: Duration = Duration::from_millis(250);

/// A metric is `None` where the driver has none, as for memory that is shared with the CPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpu {
    pub name: String,
    pub driver: Option<String>,
    pub memory_total: Option<Bytes>,
    pub memory_used: Option<Bytes>,
    pub memory_free: Option<Bytes>,
    /// The share of the last moment in which any kernel ran.
    pub utilization: Option<f64>,
}

/// In nvidia-smi's order. None where it is not installed; an error where it is, and fails.
pub fn gpus(shell: &Shell) -> Result<Vec<Gpu>, ProbeError> {
    let output = shell.run(QUERY)?;
    match output.code {
        Some(0) => Ok(parse_gpus(&output.stdout)),
        _ if output.stdout.contains("No devices were found") => Ok(Vec::new()),
        _ => Err(ProbeError(format!("nvidia-smi failed on {shell}: {}", output.complaint()))),
    }
}

/// Reads `--query-gpu --format=csv`, with any columns in any order.
pub fn parse_gpus(csv: &str) -> Vec<Gpu> {
    let mut lines = csv.lines().skip_while(|line| !line.contains("memory.used"));
    let columns: Vec<_> = lines.next().unwrap_or("").split(',').map(|it| it.split_whitespace().next()).collect();
    let rows = lines.map(|line| line.splitn(columns.len(), ',').map(str::trim).collect::<Vec<_>>());
    let gpu = |row: Vec<&str>| {
        let cell = |name| columns.iter().position(|column| *column == Some(name)).map(|at| row[at]);
        let text = |name| cell(name).filter(|it| !it.starts_with('[') && *it != "N/A").map(|it| printable(it, 100));
        let size = |name| cell(name)?.parse().ok();
        let percent = cell("utilization.gpu").and_then(|it| it.trim_end_matches(['%', ' ']).parse::<u8>().ok());
        Gpu {
            name: text("name").unwrap_or_else(|| "unnamed GPU".into()),
            driver: text("driver_version"),
            memory_total: size("memory.total"),
            memory_used: size("memory.used"),
            memory_free: size("memory.free"),
            utilization: percent.filter(|percent| *percent <= 100).map(|percent| f64::from(percent) / 100.0),
        }
    };
    rows.filter(|row| row.len() == columns.len()).map(gpu).collect()
}

/// Each way in which the GPUs are not back at what they were `before` a server start. Empty when they are.
pub fn still_busy(before: &[Gpu], now: &[Gpu]) -> Vec<String> {
    if before.len() != now.len() {
        return vec![format!("nvidia-smi lists {} GPUs, against {} before", now.len(), before.len())];
    }
    let differences = before.iter().zip(now).enumerate().flat_map(|(index, (before, now))| {
        let memory =
            before.memory_used.zip(now.memory_used).filter(|(was, is)| is.0.saturating_sub(was.0) > MEMORY_SLACK.0);
        // An idle L40S has been seen to report 100%. Nothing runs without memory.
        let is_empty = now.memory_used.is_some_and(|used| used <= MEMORY_SLACK);
        let load = before.utilization.zip(now.utilization).filter(|(was, is)| !is_empty && is - was > LOAD_SLACK);
        [
            memory.map(|(was, is)| format!("GPU {index} holds {is}, against {was} before")),
            load.map(|(was, is)| format!("GPU {index} is {:.0}% busy, against {:.0}% before", is * 100.0, was * 100.0)),
        ]
    });
    differences.flatten().collect()
}

/// Gives what is [`still_busy`] when they are idle, the time is up, or the wait is interrupted.
pub fn wait_for_idle(
    shell: &Shell,
    before: &[Gpu],
    limit: Nanos,
    is_interrupted: impl Fn() -> bool,
) -> Result<Vec<String>, ProbeError> {
    let began = Instant::now();
    loop {
        let busy = if before.is_empty() { Vec::new() } else { still_busy(before, &gpus(shell)?) };
        if busy.is_empty() || began.elapsed() >= limit.into() || is_interrupted() {
            return Ok(busy);
        }
        std::thread::sleep(IDLE_POLL);
    }
}
