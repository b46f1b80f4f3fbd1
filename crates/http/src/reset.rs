//! Empties a server's prefix cache, and sees that it did.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tailmark_core::{BackendError, CacheReset, Nanos, ServerInfo};

use crate::net::Connector;

const TIMEOUT: Nanos = Nanos::from_secs(30);
/// How long an engine may go on holding the blocks of requests that have ended.
const MAX_BUSY: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// Says on failure what the user can do.
pub(crate) fn reset_cache(connector: &Connector, server: &ServerInfo) -> Result<(), BackendError> {
    let Some(kind) = server.engine.capabilities().cache_reset else {
        return Err(BackendError(format!("{} has no route that resets its cache; use --cache cold", server.engine)));
    };
    let (paths, advice): (Vec<String>, _) = match kind {
        CacheReset::EraseSlots => {
            let slots = server.settings.get("slots").and_then(|slots| slots.parse().ok()).unwrap_or(1u16);
            let paths = (0..slots).map(|slot| format!("/slots/{slot}?action=erase"));
            (paths.collect(), "start llama.cpp with --slot-save-path DIR --cache-ram 0")
        }
        CacheReset::FlushCache => {
            let storage = server.has_cache_storage().then(|| "/hicache/storage-backend/clear".into());
            let flush = format!("/flush_cache?timeout={}", MAX_BUSY.as_secs());
            ([flush].into_iter().chain(storage).collect(), "SGLang needs its admin key, if one is set")
        }
        CacheReset::ResetPrefixCache => {
            (vec!["/reset_prefix_cache?reset_external=true".into()], "vLLM needs VLLM_SERVER_DEV_MODE=1 for it")
        }
    };
    let failed = |why| BackendError(format!("the server's cache can't be reset {why}, or use --cache cold"));
    let reset = |path: &String| {
        let began = Instant::now();
        loop {
            let busy = match connector.fetch("POST", &connector.endpoint.root_path(path), TIMEOUT) {
                Ok(body) if serde_json::from_slice::<Value>(&body).is_ok_and(|it| it["success"] == false) => {
                    "blocks are still held".into()
                }
                Ok(_) => return Ok(()),
                Err(failure) if kind == CacheReset::FlushCache && failure.status == Some(400) => failure.to_string(),
                Err(failure) => return Err(failed(format!("({failure}); {advice}"))),
            };
            if began.elapsed() >= MAX_BUSY {
                return Err(failed(format!("within {} s ({busy}); stop other traffic to it", MAX_BUSY.as_secs())));
            }
            thread::sleep(RETRY_PERIOD);
        }
    };
    paths.iter().try_for_each(reset)
}
