//! What a file may not do unasked. One that lies in the working folder may have come with someone else's repository.

use tailmark::spec::PROVIDER_KEYS;
use tailmark_http::Endpoint;
use tailmark_util::redact;

use super::document::ConfigError;
use super::layers::{Setting, Settings};

const PROGRAMS: [&str; 4] = ["gpu-command", "on", "arm", "launcher"];
/// These choose which key is sent, or who gets to read it.
const OF_A_KEYS_WAY: [&str; 5] = ["api-key-env", "url", "proxy", "insecure", "ca-file"];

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
pub fn leads_elsewhere(given: &Settings, url: &Setting) -> bool {
    let known = far_hosts([url]);
    far_hosts(&given.0).iter().any(|host| !known.contains(host))
}

/// Whether `given` names a server, on any machine, that the file's `url` does not.
pub fn names_another_server(given: &Settings, url: &Setting) -> bool {
    urls(&given.0).any(|given| !urls([url]).any(|own| own.trim_end_matches('/') == given.trim_end_matches('/')))
}

pub fn require_harmless(taken: &Settings, given: &Settings) -> Result<(), ConfigError> {
    let refuse = |flags: &[&str], deed: &str| match flags.iter().find_map(|flag| taken.get(flag)) {
        Some(setting) => Err(ConfigError::at(
            setting.line,
            format!(
                "{}: a file that was only found may not {deed}. If you trust it, give --config {}; --no-config leaves it unread",
                setting.key(),
                super::DEFAULT_NAME
            ),
        )),
        None => Ok(()),
    };
    refuse(&PROGRAMS, "start a program")?;

    let all = || taken.0.iter().chain(&given.0);
    let hosts = far_hosts(all());
    let has_proxy = all().any(|it| it.flag == "proxy" && it.values() != ["none"]);
    let has_key = all().any(|it| it.flag == "api-key-env")
        || hosts.iter().any(|host| PROVIDER_KEYS.iter().any(|(maker, _)| maker == host))
        || !redact::arguments(given.words()).secrets.is_empty();
    if has_key && (has_proxy || !hosts.is_empty()) {
        refuse(&OF_A_KEYS_WAY, "choose which of your keys goes to another machine, or by what way")?;
    }
    Ok(())
}
