//! The lists beside the tables of APIs and engines, which the compiler can't check.

use serde_json::json;
use tailmark_core::{Api, Engine};

#[test]
fn every_api_is_listed_and_reads_back() {
    assert_eq!(schemars::schema_for!(Api).get("enum"), Some(&json!(Api::ALL)));
    assert!(Api::ALL.iter().all(|api| api.to_string().to_uppercase().parse().ok() == Some(*api)));
    assert_eq!(Api::listed(Api::is_chat), "chat, responses or messages");
    assert_eq!(Api::listed(|api| api == Api::Chat), "chat");
}

#[test]
fn every_engine_is_listed() {
    let all = [&Engine::KNOWN[..], &[Engine::Unknown]].concat();
    assert_eq!(schemars::schema_for!(Engine).get("enum"), Some(&json!(all)));
}
