//! Agent traces: sessions of model calls that wait for one another.
//!
//! A `weka` trace is a session, and so are `mlperf`'s lines of one conversation. In a log, each row is a call: its
//! `link` names its session, and `join` makes a session of them. The `graph` of dependencies follows from their times.

mod graph;
pub(super) mod join;
mod lineage;
pub(super) mod link;
pub(super) mod mlperf;
mod records;
pub(super) mod weka;

use std::collections::BTreeMap;

use regex::regex;
use serde::de::IgnoredAny;
use serde_json::Value;
use tailmark_util::text::decode_piece;

use super::layout::Raw;
use super::record::json_text;

/// The formats of JSON that the names of their keys alone don't explain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AgentFormat {
    Weka,
    Mlperf,
    TraceLabRounds,
    AiperfRecords,
}

impl AgentFormat {
    pub fn of(raw: &Raw) -> Option<Self> {
        let Raw::Json(bytes) = raw else { return None };
        let text = decode_piece(bytes);
        if regex!(r#"(?s)"requests"\s*:\s*\[.*"in"\s*:"#).is_match(&text) && regex!(r#""out"\s*:"#).is_match(&text) {
            return Some(Self::Weka);
        }
        let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(json_text(&text)).ok()?;
        let has = |names: &[&str]| names.iter().all(|name| keys.contains_key(*name));
        match () {
            () if has(&["conversation_id", "turn", "role"]) => Some(Self::Mlperf),
            () if has(&["session_id", "prefix_tokens", "newly_append_tokens"]) => Some(Self::TraceLabRounds),
            () if has(&["metadata", "metrics"]) && text.contains("\"x_correlation_id\"") => Some(Self::AiperfRecords),
            () => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Weka => "WEKA trace",
            Self::Mlperf => "MLPerf conversations",
            Self::TraceLabRounds => "TraceLab rounds",
            Self::AiperfRecords => "AIPerf records",
        }
    }

    /// Gives a call's record the common names of a request log. One that is not JSON is left for its fault to be named.
    pub fn with_common_names(self, raw: Raw) -> Raw {
        let rename = match self {
            Self::Weka | Self::Mlperf => return raw,
            Self::TraceLabRounds => records::of_tracelab,
            Self::AiperfRecords => records::of_aiperf,
        };
        let Raw::Json(bytes) = &raw else { return raw };
        match json_text(&decode_piece(bytes)).parse().ok().and_then(|record| rename(&record)) {
            Some(Value::Object(row)) => Raw::Object(row),
            _ => raw,
        }
    }
}
