//! Whether a server is up and has its models.

use tailmark_core::{Backend, ErrorKind, Failure, Nanos};

use crate::discover::{self, LITELLM_LIVENESS};
use crate::{Client, Model};

const TIMEOUT: Nanos = Nanos::from_secs(5);
const LISTENING_TIMEOUT: Nanos = Nanos::from_secs(2);
const POLL_PERIOD: Nanos = Nanos::from_millis(250);

impl Client {
    /// The models once the server is ready with `wanted`, or as they are after `wait`, or once it `is_cancelled`.
    pub fn models_when_ready(
        &mut self,
        wanted: &str,
        wait: Nanos,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Vec<Model>, Failure> {
        let deadline = self.elapsed() + wait;
        self.wait = self.wait.max(wait);
        loop {
            let listed = self.models();
            if self.elapsed() >= deadline || is_cancelled() || (is_settled(&listed, wanted) && !self.is_loading()) {
                return listed;
            }
            self.pause(POLL_PERIOD);
        }
    }

    /// The longest that the server was given to get ready.
    pub fn wait(&self) -> Nanos {
        self.wait
    }

    /// Whether anything listens there, whatever it answers.
    pub fn is_listening(&self) -> bool {
        let answer = self.connector.fetch("GET", &self.endpoint().api_path("/models"), LISTENING_TIMEOUT);
        // Through a proxy or a forwarded port, the absence of a server shows only in the answer.
        !answer.is_err_and(|it| {
            matches!(it.kind, ErrorKind::Connect | ErrorKind::Disconnected) || matches!(it.status, Some(502 | 504))
        })
    }

    /// Engines that are still loading answer 503, some while they already list their models.
    pub fn is_loading(&self) -> bool {
        let get = |path| self.connector.fetch("GET", &self.endpoint().root_path(path), TIMEOUT);
        // LiteLLM's `/health` sends a billed request to every model, so it is asked only of a server that is not LiteLLM.
        let health = match get(LITELLM_LIVENESS) {
            Ok(body) if discover::is_litellm_alive(&body) => get("/health/readiness"),
            Err(failure) if failure.status.is_none_or(|status| status >= 500 || status == 429) => Err(failure),
            _ => get("/health"),
        };
        health.is_err_and(|failure| failure.status == Some(503))
    }

    /// Whether it is a front end with which no worker has registered yet.
    pub fn awaits_workers(&self) -> bool {
        let engine = || discover::recognise(&[], |path| discover::optional(&self.connector, path));
        self.models().is_ok_and(|models| models.is_empty()) && engine().capabilities().lists_models_late
    }
}

/// Whether waiting longer would not change the list, for the model `wanted` or for any if that is empty.
fn is_settled(listed: &Result<Vec<Model>, Failure>, wanted: &str) -> bool {
    match listed {
        Ok(models) => models.first().is_some_and(|first| {
            let is_late = first.engine.capabilities().lists_models_late;
            !is_late || wanted.is_empty() || models.iter().any(|model| model.id == wanted)
        }),
        Err(failure) if failure.status.is_none_or(|status| status >= 500) => {
            matches!(failure.kind, ErrorKind::Tls | ErrorKind::Protocol)
        }
        Err(_) => true,
    }
}
