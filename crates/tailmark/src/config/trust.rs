//! What a file may not do unasked. One that lies in the working folder may have come with someone else's repository.

use tailmark_http::Endpoint;
use tailmark_util::{ParseError, redact};

use super::file::FILE_NAME;
use crate::spec::{Keys, PROVIDER_KEYS, Setting, Settings, Trust};

fn urls<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> impl Iterator<Item = &'a str> {
    settings.into_iter().flat_map(|setting| {
        setting.values().iter().filter_map(|value| match &*setting.flag {
            "url" => Some(value.as_str()),
            "arm" => Some(value.split_once('=')?.1).filter(|server| server.to_lowercase().starts_with("http")),
            _ => None,
        })
    })
}

/// The servers on other machines. A URL that can't be read is refused before anything is sent.
fn far_hosts<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Vec<String> {
    let endpoints = urls(settings).filter_map(|url| url.parse::<Endpoint>().ok());
    endpoints.filter(|it| !it.is_local()).map(|it| it.host().to_string()).collect()
}

/// Whether `given` names another machine than the file's `url` does.
pub fn names_another_host(given: &Settings, url: &Setting) -> bool {
    let known = far_hosts([url]);
    far_hosts(&given.0).iter().any(|host| !known.contains(host))
}

/// Whether `given` names a server, on any machine, that the file's `url` does not.
pub fn names_another_server(given: &Settings, url: &Setting) -> bool {
    urls(&given.0).any(|given| !urls([url]).any(|own| own.trim_end_matches('/') == given.trim_end_matches('/')))
}

/// The worst of what `taken` may not do beside the flags that were `given`.
pub fn objection(taken: &Settings, given: &Settings, keys: &Keys) -> Option<ParseError> {
    let all = || taken.0.iter().chain(&given.0);
    let trust = |setting: &Setting| keys.get(&setting.flag).map(|key| key.trust);
    let hosts = far_hosts(all());
    let has_proxy = all().any(|it| it.flag == "proxy" && it.values() != ["none"]);
    let has_key = all().any(|it| trust(it) == Some(Trust::ChoosesKey))
        || hosts.iter().any(|host| PROVIDER_KEYS.iter().any(|(provider, _)| provider == host))
        || !redact::arguments(given.words()).secrets.is_empty();
    let key_leaves = has_key && (has_proxy || !hosts.is_empty());

    let forbidden = |trust| match trust {
        Trust::StartsProgram => Some("run commands"),
        Trust::ChoosesKey | Trust::RoutesKey => {
            key_leaves.then_some("choose which API key is sent to another machine, or through which proxy")
        }
        Trust::Harmless => None,
    };
    let refused = taken.0.iter().filter_map(|setting| Some((setting, forbidden(trust(setting)?)?)));
    let (setting, action) = refused.min_by_key(|(setting, _)| trust(setting))?;
    Some(setting.problem(format!(
        "{}: an auto-discovered {FILE_NAME} cannot {action}. If you trust it, give --config {FILE_NAME}; \
         --no-config ignores it",
        setting.key()
    )))
}
