//! TraceLab's rounds and AIPerf's records, as objects with the common names of a request log.

use serde_json::{Value, json};
use tailmark_util::json::items;
use tailmark_util::time::parse_date;

const INPUT_EVENTS: [&str; 2] = ["user_message", "tool_result"];
const OUTPUT_EVENTS: [&str; 3] = ["reasoning", "text", "tool_call"];

/// A round begins with its last input, and ends with its last output.
pub(super) fn of_tracelab(round: &Value) -> Option<Value> {
    let last = |kinds: &[&str]| {
        let events =
            items(&round["timing_events"]).iter().filter(|it| kinds.iter().any(|kind| it["event_type"] == *kind));
        events.filter_map(|event| event["timestamp"].as_str()).max_by_key(|time| parse_date(time, None).ok())
    };
    let end = last(&OUTPUT_EVENTS);
    Some(json!({
        "session_id": round["session_id"], "round_index": round["round_index"], "model": round["model"],
        "prefix_len": round["prefix_tokens"], "input_len": round.get("newly_append_tokens")?,
        "output_tokens": round["output_tokens"], "time": last(&INPUT_EVENTS).or(end), "end_time": end,
    }))
}

/// A `conversation_id` names a row of the data set, which a run may play many times. Each play has its correlation id.
pub(super) fn of_aiperf(record: &Value) -> Option<Value> {
    let (about, metrics) = (record.get("metadata")?, &record["metrics"]);
    let is_failed = !record["error"].is_null() || about["was_cancelled"] == true;
    let count = |name: &str| if is_failed { 0.into() } else { metrics[name]["value"].clone() };
    let latency = &metrics["request_latency"];
    Some(json!({
        "session_id": about["x_correlation_id"], "turn_index": about["turn_index"],
        "time_ns": about.get("request_start_ns").unwrap_or(&about["timestamp_ns"]),
        "latency_ms": (latency["unit"] == "ms").then(|| &latency["value"]),
        "prompt_tokens": count("input_sequence_length"), "output_tokens": count("output_sequence_length"),
    }))
}
