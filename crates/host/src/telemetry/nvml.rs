//! This machine's GPUs, through NVIDIA's library, which is loaded only when it is wanted.

use std::sync::mpsc;
use std::time::Duration;

use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::{Device, Nvml};
use tailmark_core::GpuReading;
use tailmark_util::text::printable;

use crate::ProbeError;
use crate::system::processes::subtrees;

/// A driver that is not kept loaded takes seconds to start, and a broken one never does.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct LocalGpus {
    nvml: Nvml,
    count: u32,
    /// Those on which the servers compute.
    in_use: Vec<u32>,
}

impl LocalGpus {
    /// `servers` are processes of this machine.
    pub fn open(servers: Vec<u32>) -> Result<Self, ProbeError> {
        let (sender, outcome) = mpsc::channel();
        let opening = std::thread::Builder::new().spawn(move || sender.send(Self::load(&servers)).is_ok());
        let outcome = opening.ok().and_then(|_| outcome.recv_timeout(TIMEOUT).ok());
        outcome.unwrap_or_else(|| Err(ProbeError("NVIDIA's driver did not answer".into())))
    }

    fn load(servers: &[u32]) -> Result<Self, ProbeError> {
        let failed = |error| format!("NVIDIA's library can't be used: {}", printable(&format!("{error}"), 200));
        let nvml = Nvml::init().map_err(failed)?;
        let count = nvml.device_count().map_err(failed)?;
        let processes = |index| nvml.device_by_index(index).and_then(|gpu| gpu.running_compute_processes());
        let processes: Vec<_> = (0..count).map(|index| processes(index).unwrap_or_default()).collect();
        let gpus_of = |server: &u32| {
            let tree = subtrees(|process| process.stat.pid as u32 == *server);
            let is_of_server = |pid| tree.iter().any(|process| process.stat.pid as u32 == pid);
            let is_used = |index: &u32| processes[*index as usize].iter().any(|it| is_of_server(it.pid));
            Some((0..count).filter(is_used).collect::<Vec<_>>()).filter(|gpus| !gpus.is_empty())
        };
        let mut in_use = servers.iter().map(gpus_of).collect::<Option<Vec<_>>>().unwrap_or_default().concat();
        in_use.sort_unstable();
        in_use.dedup();
        Ok(Self { nvml, count, in_use })
    }

    /// Whether every one of the servers was seen to compute on some.
    pub fn are_in_use(&self) -> bool {
        !self.in_use.is_empty()
    }

    /// Those of the servers where they are known and not `all` are wanted.
    pub fn read(&self, all: bool) -> Result<Vec<GpuReading>, ProbeError> {
        let is_wanted = |index: &u32| all || !self.are_in_use() || self.in_use.contains(index);
        let read = |index| match self.nvml.device_by_index(index) {
            Ok(gpu) => Ok(reading(index, &gpu)),
            Err(error) => Err(format!("GPU {index} can't be read: {error}")),
        };
        let gpus = (0..self.count).filter(is_wanted).map(read).collect::<Result<Vec<_>, _>>()?;
        if gpus.is_empty() { Err(ProbeError("this machine has no NVIDIA GPU".into())) } else { Ok(gpus) }
    }
}

fn reading(index: u32, gpu: &Device) -> GpuReading {
    let watts = |milliwatts: u32| f64::from(milliwatts) / 1000.0;
    let mut reading = GpuReading {
        id: index.to_string(),
        name: gpu.name().ok().map(|name| printable(&name, 100)),
        power_w: gpu.power_usage().ok().map(watts),
        power_limit_w: gpu.enforced_power_limit().ok().map(watts),
        energy_j: gpu.total_energy_consumption().ok().map(|millijoules| millijoules as f64 / 1000.0),
        utilization: gpu.utilization_rates().ok().map(|rates| f64::from(rates.gpu) / 100.0),
        memory_mib: gpu.memory_info().ok().map(|memory| (memory.used >> 20) as f64),
        clock_mhz: gpu.clock_info(Clock::SM).ok().map(f64::from),
        memory_clock_mhz: gpu.clock_info(Clock::Memory).ok().map(f64::from),
        temperature_c: gpu.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
        ..GpuReading::default()
    };
    gpu.current_throttle_reasons().into_iter().for_each(|reasons| reading.set_throttle_mask(reasons.bits()));
    reading
}
