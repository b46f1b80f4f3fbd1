//! Whether a server is up and has its models.

use tailmark_core::{Engine, ErrorKind, Failure, Nanos};

use crate::Model;
use crate::discover::{self, LITELLM_LIVENESS};
use crate::net::Connector;

const TIMEOUT: Nanos = Nanos::from_secs(5);
const LISTENING_TIMEOUT: Nanos = Nanos::from_secs(2);

pub(crate) fn is_listening(route: &Connector) -> bool {
    let answer = route.fetch("GET", &route.endpoint.api_path("/models"), LISTENING_TIMEOUT);
    // Through a proxy or a forwarded port, the absence of a server shows only in the answer.
    !answer.is_err_and(|it| {
        matches!(it.kind, ErrorKind::Connect | ErrorKind::Disconnected) || matches!(it.status, Some(502 | 504))
    })
}

/// Engines that are still loading answer 503, some while they already list their models.
pub(crate) fn is_loading(route: &Connector) -> bool {
    let get = |path| route.fetch("GET", &route.endpoint.root_path(path), TIMEOUT);
    // LiteLLM's `/health` sends a billed request to every model, so only a server that has proved another is asked there.
    let health = match get(LITELLM_LIVENESS) {
        Ok(body) if discover::is_litellm_alive(&body) => get("/health/readiness"),
        Err(failure) if failure.status.is_none_or(|status| status >= 500 || status == 429) => Err(failure),
        _ => get("/health"),
    };
    health.is_err_and(|failure| failure.status == Some(503))
}

/// Whether it is a front end with which no worker has registered yet.
pub(crate) fn awaits_workers(route: &Connector) -> bool {
    discover::models(route).is_ok_and(|models| models.is_empty())
        && discover::recognise(&[], |path| discover::optional(route, path)) == Engine::Dynamo
}

/// Whether waiting longer for the model `wanted`, or for any if that is empty, would bring nothing.
pub(crate) fn is_ready(route: &Connector, listed: &Result<Vec<Model>, Failure>, wanted: &str) -> bool {
    let is_settled = match listed {
        Ok(models) => models.first().is_some_and(|first| {
            let is_late = first.engine.capabilities().lists_models_late;
            !is_late || wanted.is_empty() || models.iter().any(|model| model.id == wanted)
        }),
        Err(failure) if failure.status.is_none_or(|status| status >= 500) => {
            matches!(failure.kind, ErrorKind::Tls | ErrorKind::Protocol)
        }
        Err(_) => true,
    };
    is_settled && !is_loading(route)
}
