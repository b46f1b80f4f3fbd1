//! Which model is measured, and what a failed request means for the user.

use tailmark_core::{ErrorKind, Failure, Nanos, ServerInfo, Target, Warning, WarningCode};
use tailmark_http::{Client, Model};
use tailmark_util::text::printable;

use crate::error::Error;
use crate::event::Cancel;

/// A first request may compile kernels or load the model.
const CHECK_TIMEOUT: Nanos = Nanos::from_secs(180);
/// For a server that has already let one request time out.
const SHORT_TIMEOUT: Nanos = Nanos::from_secs(5);
const MAX_NAMED: usize = 12;

pub(super) struct Found {
    pub model: Model,
    pub warning: Option<Warning>,
    /// How long the server's first token may take.
    pub timeout: Nanos,
}

/// With `takes_any`, an empty name is the first model however many there are.
pub(super) fn find(
    client: &mut Client,
    wanted: &str,
    takes_any: bool,
    wait: Nanos,
    cancel: &Cancel,
) -> Result<Found, Error> {
    let unlisted = || Model { id: wanted.into(), ..Model::default() };
    let found = |model, warning| Ok(Found { model, warning, timeout: CHECK_TIMEOUT });
    let listed = client.models_when_ready(wanted, wait, || cancel.is_cancelled());
    cancel.check()?;
    let models = match listed {
        Ok(models) => models,
        // Some gateways have only the generating route.
        Err(failure) if !wanted.is_empty() && !matches!(failure.kind, ErrorKind::Connect | ErrorKind::Tls) => {
            let timeout = if failure.kind == ErrorKind::Timeout { SHORT_TIMEOUT } else { CHECK_TIMEOUT };
            return Ok(Found { model: unlisted(), warning: None, timeout });
        }
        Err(failure) => {
            return Err(explain(client, "listing the models", &failure, "check --url, or name the model with --model"));
        }
    };
    let is_wanted = |model: &&Model| model.id == wanted || model.aliases.iter().any(|alias| alias == wanted);
    // Ollama's tag for a name that has none.
    let is_latest = |model: &&Model| model.id.trim_end_matches(":latest") == wanted.trim_end_matches(":latest");
    let serves = || format!("{} serves {}", client.endpoint(), names(&models));
    match (&models[..], models.iter().find(is_wanted).or_else(|| models.iter().find(is_latest))) {
        ([], _) if client.awaits_workers() => {
            Err(Error::NoMeasurement(format!("{}, since no worker has registered; {}", serves(), wait_advice(client))))
        }
        ([only], _) if wanted.is_empty() => found(only.clone(), None),
        ([first, ..], _) if wanted.is_empty() && takes_any => found(first.clone(), None),
        _ if wanted.is_empty() => Err(Error::Usage(format!("{}; name one with --model", serves()))),
        (_, Some(model)) => found(model.clone(), None),
        // These engines list all that they have, and some would serve their one model under any name.
        ([first, ..], None) if first.engine.capabilities().lists_all_models => {
            Err(Error::Usage(format!("there is no model '{}': {}", printable(wanted, 200), serves())))
        }
        // Azure lists the models on offer, and is asked for a deployment.
        _ if client.endpoint().is_azure_api() => found(unlisted(), None),
        _ if models.iter().any(|model| stands_for(&model.id, wanted)) => found(unlisted(), None),
        (_, None) => {
            let message =
                format!("'{}' is not listed, so another model may be answering: {}", printable(wanted, 200), serves());
            found(unlisted(), Some(Warning::new(WarningCode::ModelNotListed, message)))
        }
    }
}

/// Whether a hosted API that lists the name `listed` serves that model as `wanted` too.
fn stands_for(listed: &str, wanted: &str) -> bool {
    // Gemini's prefix.
    let [listed, wanted] = [listed, wanted].map(|name| name.trim_start_matches("models/"));
    let is_date = |text: &str| text.len() >= 8 && text.chars().all(|c| c.is_ascii_digit() || c == '-');
    let snapshot = listed.strip_prefix(wanted.trim_end_matches("-latest")).and_then(|rest| rest.strip_prefix('-'));
    // A router takes a provider or a policy after `owner/name:`.
    let routed = wanted.rsplit_once(':').map(|(name, _)| name).filter(|name| name.contains('/'));
    listed == wanted
        || snapshot.is_some_and(is_date)
        || routed == Some(listed)
        || listed.strip_suffix('*').is_some_and(|start| wanted.starts_with(start))
}

/// Sees that every replica lists every model, and that the replicas are alike. It asks none of them to generate.
pub(super) fn check_the_rest(
    client: &mut Client,
    target: &Target,
    server: &ServerInfo,
    wait: Nanos,
    cancel: &Cancel,
) -> Result<Vec<Warning>, Error> {
    let mut warnings = Vec::new();
    let mut check_models = |client: &mut Client| {
        let others = target.models.iter().filter(|model| model.name != target.model);
        let found = others.map(|model| Ok(find(client, &model.name, false, Nanos::ZERO, cancel)?.warning));
        found.collect::<Result<Vec<_>, Error>>().map(|found| warnings.extend(found.into_iter().flatten()))
    };
    check_models(client)?;
    let mut unlike = Vec::new();
    for replica in client.other_replicas() {
        let model = find(replica, &target.model, false, wait, cancel)?.model;
        check_models(replica)?;
        if (ServerInfo { boot: server.boot.clone(), ..replica.identify(&model).clone() }) != *server {
            unlike.push(replica.endpoint().to_string());
        }
    }
    let message = format!(
        "the engine, version or settings at {} differ from the first replica's, which the result records; \
         the table by replica shows whether that matters",
        unlike.join(", ")
    );
    warnings.extend((!unlike.is_empty()).then(|| Warning::new(WarningCode::UnlikeReplicas, message)));
    Ok(warnings)
}

fn names(models: &[Model]) -> String {
    let named: Vec<_> = models.iter().take(MAX_NAMED).map(|model| format!("'{}'", printable(&model.id, 100))).collect();
    match models.len() {
        0 => "no models".into(),
        count if count > MAX_NAMED => format!("{} and {} more", named.join(", "), count - MAX_NAMED),
        _ => named.join(", "),
    }
}

/// For a server that is not ready.
fn wait_advice(client: &Client) -> String {
    match client.wait() {
        Nanos::ZERO => "if it is still starting, give it time with --wait 5m".into(),
        wait => format!("it was not ready after {wait}; look in its log"),
    }
}

/// What a failure of `doing` something means for the user.
pub(super) fn explain(client: &Client, doing: &str, failure: &Failure, otherwise: &str) -> Error {
    let message =
        |advice: &str| format!("{doing} at {} failed ({}): {failure}{advice}", client.endpoint(), failure.kind);
    match (failure.kind, failure.status) {
        (ErrorKind::Connect, _) => Error::NoMeasurement(format!(
            "{failure}; check --url and that the server is running; {}",
            wait_advice(client)
        )),
        (ErrorKind::Tls | ErrorKind::Client, _) => Error::NoMeasurement(format!("{}: {failure}", client.endpoint())),
        (_, Some(401 | 403)) => Error::Usage(message("; name the variable that holds a valid key with --api-key-env")),
        (_, Some(503)) => Error::NoMeasurement(message(&format!("; {}", wait_advice(client)))),
        (ErrorKind::Rejected | ErrorKind::Protocol, _) => Error::Usage(message(&format!("; {otherwise}"))),
        // A check has a timeout of its own, so --timeout is no cure.
        (ErrorKind::Timeout, _) => Error::NoMeasurement(message("; look in the server's log for a stall")),
        (kind, _) => Error::NoMeasurement(message(&kind.advice().map(|it| format!("; {it}")).unwrap_or_default())),
    }
}
