//! What `doctor` gives.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;

use serde::Serialize;
use tailmark_core::time::seconds;
use tailmark_core::{Nanos, Rate};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DoctorReport {
    pub url: Option<String>,
    pub load: PlannedLoad,
    pub checks: Vec<CheckResult>,
    pub sent: ProbeTraffic,
}

/// The load that the client is checked for. With neither a concurrency nor a rate it is nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PlannedLoad {
    /// With a rate, a cap.
    pub concurrency: Option<NonZeroU32>,
    pub rate: Option<Rate>,
    pub prompt_tokens: u32,
    pub output_tokens: u32,
    /// The pace that the server is expected to keep.
    #[serde(rename = "tpot_s", with = "seconds")]
    pub tpot: Nanos,
}

impl PlannedLoad {
    fn reply_secs(&self) -> f64 {
        f64::from(self.output_tokens) * self.tpot.secs()
    }

    pub fn requests_per_s(&self) -> f64 {
        let of_users = self.concurrency.map(|users| f64::from(users.get()) / self.reply_secs());
        of_users.into_iter().chain(self.rate.map(Rate::per_second)).reduce(f64::min).unwrap_or(0.0)
    }

    pub fn chunks_per_s(&self) -> f64 {
        self.requests_per_s() * f64::from(self.output_tokens)
    }

    /// Open at once: the most where there is a bound, else the mean.
    pub fn streams(&self) -> u64 {
        self.concurrency.map_or((self.requests_per_s() * self.reply_secs()).ceil() as u64, |users| users.get().into())
    }
}

/// The generating requests that went to the server, beside the checks of one token before them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ProbeTraffic {
    pub requests: u32,
    /// With those checks; as the server counted them, else as they were asked for.
    pub prompt_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CheckResult {
    pub check: CheckId,
    pub status: CheckStatus,
    pub seen: String,
    /// What to do. Whatever is neither OK nor skipped has one.
    pub advice: Option<String>,
    pub figures: BTreeMap<&'static str, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    /// A run would work, and some of its metrics need care.
    Warn,
    /// A run would be refused or invalid, or some of its metrics wrong or missing.
    Fail,
    /// The check could not be made.
    Unknown,
    /// The check does not apply to what was asked.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckId {
    Cpu,
    OpenFiles,
    Ports,
    ClockSync,
    Dispatch,
    Timing,
    Server,
    Network,
    RoundTrip,
    ServerClock,
    Streaming,
    Usage,
    OutputLength,
}

impl CheckId {
    /// Whether a run can't be vouched for without it. The others rest on what many systems don't show.
    pub fn is_essential(self) -> bool {
        !matches!(self, Self::Ports | Self::ClockSync | Self::Network | Self::RoundTrip | Self::ServerClock)
    }
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cpu => "CPU",
            Self::OpenFiles => "open files",
            Self::Ports => "ports",
            Self::ClockSync => "clock sync",
            Self::Dispatch => "dispatch",
            Self::Timing => "timing error",
            Self::Server => "server",
            Self::Network => "network",
            Self::RoundTrip => "round trip",
            Self::ServerClock => "server's clock",
            Self::Streaming => "streaming",
            Self::Usage => "usage",
            Self::OutputLength => "output length",
        })
    }
}
