//! Service-level objectives, as `--slo` takes them.

use std::fmt;
use std::str::FromStr;

use tailmark_util::text::printable;
use tailmark_util::{ParseError, ensure};

use crate::metric::LatencyMetric;
use crate::{Nanos, serde_as_text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SloLimit {
    pub metric: LatencyMetric,
    pub limit: Nanos,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slo(pub Vec<SloLimit>);

impl Slo {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromStr for SloLimit {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let shown = printable(text, 60);
        let (metric, limit) =
            text.split_once(':').ok_or_else(|| format!("'{shown}' needs a metric and a limit, as in ttft_p99:2s"))?;
        // Peers take bare limits as milliseconds and other flags here as seconds, so neither can be assumed.
        ensure!(limit.trim().parse::<f64>().is_err(), "the limit in '{shown}' needs its unit, as in 2s or 50ms");
        Ok(Self { metric: metric.parse()?, limit: Nanos::positive(limit).map_err(|why| format!("'{shown}': {why}"))? })
    }
}

impl FromStr for Slo {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.split(',').map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Slo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits: Vec<_> = self.0.iter().map(|one| format!("{}:{}ms", one.metric, one.limit.millis())).collect();
        f.write_str(&limits.join(","))
    }
}
serde_as_text!(Slo);
