//! What an experiment needs of its host, checked before anything is started there.

use std::fmt;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tailmark_core::Bytes;
use tailmark_util::shell::quote;
use tailmark_util::text::{counted, printable};

use crate::telemetry::{Gpu, gpus};
use crate::{ProbeError, Shell};

/// Paths are the host's, and may begin with `~/`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HostRequirements {
    /// The NVIDIA driver's least version, as in "550.54"
    #[schemars(with = "u32", extend("type" = ["integer", "string"]))]
    pub min_driver: Option<DriverVersion>,
    /// The least number of GPUs
    #[schemars(extend("type" = ["integer", "string"]))]
    pub gpus: Option<u32>,
    /// On each of `gpus`, or on one, as in "70GiB"
    #[serde(deserialize_with = "size")]
    #[schemars(with = "String")]
    pub free_gpu_memory: Option<Bytes>,
    /// As in "50GB"
    #[serde(deserialize_with = "size")]
    #[schemars(with = "String")]
    pub free_disk: Option<Bytes>,
    /// Where `free_disk` is needed; by default, in the working folder. It need not exist yet
    pub disk_path: Option<String>,
    /// Files that must exist
    pub files: Vec<String>,
    /// Programs that must be on the PATH
    pub programs: Vec<String>,
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Bytes>, D::Error> {
    String::deserialize(deserializer).unwrap_or_default().parse().map(Some).map_err(D::Error::custom)
}

/// As in `550.54.15`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DriverVersion(Vec<u32>);

impl DriverVersion {
    fn read(text: &str) -> Option<Self> {
        let mut parts: Vec<_> = text.trim().split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        while parts.len() > 1 && parts.pop_if(|last| *last == 0).is_some() {}
        Some(Self(parts))
    }
}

/// A bare `550.120` is refused, since as a number it is `550.12`.
impl<'de> Deserialize<'de> for DriverVersion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let version = match Value::deserialize(deserializer).unwrap_or_default() {
            Value::String(text) => Self::read(&text),
            major => u32::deserialize(major).ok().map(|major| Self(vec![major])),
        };
        version.ok_or_else(|| D::Error::custom("expected a driver's version in quotes, such as \"550.54\""))
    }
}

impl fmt::Display for DriverVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}

impl HostRequirements {
    /// Every need that the host does not meet, or can't be shown to. An error means that it could not be asked.
    pub fn unmet(&self, shell: &Shell) -> Result<Vec<String>, ProbeError> {
        let on_disk = self.unmet_on_disk(shell)?;
        let needs_gpus = self.gpus > Some(0) || self.min_driver.is_some() || self.free_gpu_memory.is_some();
        let of_gpus = match needs_gpus.then(|| gpus(shell)) {
            Some(Ok(found)) => self.unmet_by(&found),
            Some(Err(error)) => vec![error.0],
            None => Vec::new(),
        };
        Ok([of_gpus, on_disk].concat())
    }

    fn unmet_by(&self, found: &[Gpu]) -> Vec<String> {
        let wanted = self.gpus.unwrap_or(1).max(1) as usize;
        let needs = counted(wanted as u64, "GPU");
        let Some(first) = found.first() else {
            return vec![format!("needs {needs}, and nvidia-smi is absent or lists none")];
        };
        let count = (found.len() < wanted).then(|| format!("needs {needs}, and has {}", found.len()));
        let installed = first.driver.as_deref();
        let driver =
            self.min_driver.as_ref().filter(|least| installed.and_then(DriverVersion::read).as_ref() < Some(least));
        let driver = driver
            .map(|least| format!("needs driver {least} or later, and has {}", installed.unwrap_or("an unknown one")));
        let is_short = |least: &Bytes| {
            found.iter().filter(|gpu| gpu.memory_free >= Some(*least)).count() < wanted.min(found.len())
        };
        let memory = self.free_gpu_memory.filter(is_short).map(|least| {
            let free: Vec<_> = found.iter().map(|gpu| amount(gpu.memory_free)).collect();
            format!("needs {least} free on {needs}, and has {}", free.join(", "))
        });
        [count, driver, memory].into_iter().flatten().collect()
    }

    /// One script asks for all, with a line for each answer.
    fn unmet_on_disk(&self, shell: &Shell) -> Result<Vec<String>, ProbeError> {
        let files = self.files.iter().map(|file| (format!("test -r {}", path(file)), file.as_str(), "can't be read"));
        let program = |name| (format!("command -v -- {}", path(name)), name, "is not installed, or not on PATH");
        let checks: Vec<_> = files.chain(self.programs.iter().map(String::as_str).map(program)).collect();
        let mut script: String = checks.iter().map(|(test, ..)| format!("{test} >/dev/null 2>&1; echo $?\n")).collect();
        let place = self.disk_path.as_deref().unwrap_or(".");
        if self.free_disk.is_some() {
            let nearest = r#"until test -e "$p" || test "$p" = . || test -z "$p"; do p=$(dirname -- "$p"); done"#;
            script += &format!("p={}; {nearest}; df -Pk -- \"$p\"", path(place));
        }
        let output = shell.run(&script)?.stdout;
        let mut lines = output.lines();
        let failed = checks.iter().filter(|_| lines.next() != Some("0"));
        let mut unmet: Vec<_> =
            failed.map(|(_, name, problem)| format!("{} {problem}", printable(name, 200))).collect();
        let free = lines.last().and_then(available);
        if let Some(least) = self.free_disk.filter(|least| free < Some(*least)) {
            unmet.push(format!("needs {least} of free disk at {}, and has {}", printable(place, 200), amount(free)));
        }
        Ok(unmet)
    }
}

fn amount(size: Option<Bytes>) -> String {
    size.map_or("an unknown amount".into(), |size| size.to_string())
}

fn path(text: &str) -> String {
    match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("\"$HOME\"{}", quote(rest)),
        None => quote(text),
    }
}

/// From a row of `df -Pk`, whose first and last columns may hold spaces.
fn available(row: &str) -> Option<Bytes> {
    let cells: Vec<_> = row.split_whitespace().collect();
    cells.windows(2).find(|pair| pair[1].ends_with('%'))?[0].parse().ok().map(Bytes::from_kib)
}
