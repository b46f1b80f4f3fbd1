//! Fetches tokenizers and the files of data sets from the model hub, once.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tailmark_util::FileError;
use tailmark_util::file::{PRIVATE, replace};
use tailmark_util::text::printable;
use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

const TOKENIZER: &str = "tokenizer.json";
const OPTIONAL: [&str; 2] = ["tokenizer_config.json", "chat_template.jinja"];
const FILE_LIMIT: u64 = 64 << 20;
const DATA_LIMIT: u64 = 64 << 30;
const DATA_TIME_LIMIT: Duration = Duration::from_secs(2 * 3600);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// A machine without a route to the hub should learn so quickly: a run does not need it.
const TIMEOUT: Duration = Duration::from_secs(5);
const TRUE_VALUES: [&str; 4] = ["1", "ON", "YES", "TRUE"];
const NOT_CACHED: &str = "is not cached, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set";

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    #[error("it {NOT_CACHED}")]
    Offline,
    #[error("HTTP {status}; a gated {kind} needs HF_TOKEN")]
    Gated { status: u16, kind: &'static str },
    #[error("{0}")]
    Transfer(String),
}

fn transfer_error(cause: impl ToString) -> HubError {
    HubError::Transfer(printable(&cause.to_string(), 200))
}

pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
    pub offline: bool,
    /// The cache of the hub's own client. It is only read.
    pub shared_cache: PathBuf,
    pub own_cache: PathBuf,
    pub time_limit: Duration,
}

/// Other names (aliases, paths, hosted models) would only leak to the hub.
pub(crate) fn is_model_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.len() <= 96
            && !part.contains("..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

impl Hub {
    /// Set up by the variables that the hub's own client reads.
    pub fn from_env() -> Self {
        Self::from_variables(|name| env::var(name).ok())
    }

    fn from_variables(read: impl Fn(&str) -> Option<String>) -> Self {
        // The first of the names that is set decides.
        let var = |names: &[&str]| names.iter().find_map(|name| read(name).filter(|value| !value.is_empty()));
        let is_true = |names: &[&str]| var(names).is_some_and(|value| TRUE_VALUES.contains(&&*value.to_uppercase()));
        let user_home = || read("HOME").or_else(|| env::home_dir()?.to_str().map(String::from));
        let expand = |text: String| PathBuf::from(&*shellexpand::full_with_context_no_errors(&text, user_home, &read));
        let path = |names: &[&str]| var(names).map(expand);
        let caches = path(&["XDG_CACHE_HOME"]).or_else(|| Some(PathBuf::from(user_home()?).join(".cache")));
        let home = path(&["HF_HOME"]).unwrap_or_else(|| caches.unwrap_or_else(env::temp_dir).join("huggingface"));
        let token = var(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"])
            .or_else(|| fs::read_to_string(path(&["HF_TOKEN_PATH"]).unwrap_or_else(|| home.join("token"))).ok());
        Self {
            endpoint: var(&["HF_ENDPOINT"]).unwrap_or_else(|| "https://huggingface.co".into()),
            token: token.filter(|token| !token.trim().is_empty() && !is_true(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"])),
            offline: is_true(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]),
            shared_cache: path(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]).unwrap_or_else(|| home.join("hub")),
            own_cache: home.join("tailmark"),
            time_limit: Duration::from_secs(60),
        }
    }

    /// The path of the model's `tokenizer.json`, with its chat template beside it where it has one.
    pub(crate) fn tokenizer_file(&self, name: &str) -> Result<PathBuf, HubError> {
        let repository = format!("models--{}", name.replace('/', "--"));
        let own = self.own_cache.join(&repository);
        if let Some(file) = self.cached(&repository, "main", TOKENIZER, &own) {
            return Ok(file);
        }
        let agent = self.agent(self.time_limit)?;
        self.download(&agent, name, TOKENIZER, &own)?;
        // Many models have neither, and a tokenizer serves without them.
        OPTIONAL.into_iter().for_each(|file| drop(self.download(&agent, name, file, &own)));
        Ok(own.join(TOKENIZER))
    }

    /// The local copy of `hf://datasets/OWNER/NAME/PATH`, where NAME may end in `@REVISION`.
    pub fn data_file(&self, place: &str) -> Result<PathBuf, FileError> {
        let failed = |why: String| FileError::new(Path::new(place), why);
        let (name, revision, file) = parse_place(place)
            .ok_or_else(|| failed("is not of the form hf://datasets/OWNER/NAME/PATH, with one file's path".into()))?;
        let repository = format!("datasets--{}", name.replace('/', "--"));
        let own = self.own_cache.join(&repository).join(revision);
        if let Some(cached) = self.cached(&repository, revision, file, &own) {
            return Ok(cached);
        }
        let agent = self.agent(DATA_TIME_LIMIT).map_err(|_| failed(NOT_CACHED.into()))?;
        let path = format!("datasets/{name}/resolve/{revision}/{}", utf8_percent_encode(file, ESCAPED));
        let fetch = || {
            let mut response = self.get(&agent, &path, "data set")?;
            // A login page in place of the file must not be cached.
            if response.body().mime_type() == Some("text/html") {
                return Err(transfer_error("it sent a web page"));
            }
            if response.body().content_length() > Some(DATA_LIMIT) {
                return Err(transfer_error(format!("it is larger than the limit of {} GiB", DATA_LIMIT >> 30)));
            }
            keep(response.body_mut().with_config().limit(DATA_LIMIT).reader(), &own.join(file)).map_err(transfer_error)
        };
        fetch().map(|()| own.join(file)).map_err(|why| failed(format!("the hub gave no such file: {why}")))
    }

    /// The local copy, at `place` in the cache, of a file that is not on the hub. Only one that `is_whole` is kept.
    pub fn public_file(&self, url: &str, place: &Path, is_whole: impl Fn(&[u8]) -> bool) -> Result<PathBuf, HubError> {
        let file = self.own_cache.join(place);
        if file.is_file() {
            return Ok(file);
        }
        let response = self.agent(self.time_limit)?.get(url).call();
        let body = response.and_then(|mut it| it.body_mut().with_config().limit(FILE_LIMIT).read_to_vec());
        match body.map_err(transfer_error)? {
            body if is_whole(&body) => keep(&body[..], &file).map(|()| file).map_err(transfer_error),
            _ => Err(transfer_error("the download is not the data")),
        }
    }

    fn cached(&self, repository: &str, revision: &str, file: &str, own: &Path) -> Option<PathBuf> {
        let shared = self.shared_cache.join(repository);
        let commit = fs::read_to_string(shared.join("refs").join(revision)).unwrap_or_else(|_| revision.into());
        let snapshot = shared.join("snapshots").join(commit.trim());
        [&snapshot, own].into_iter().map(|folder| folder.join(file)).find(|file| file.is_file())
    }

    fn agent(&self, time_limit: Duration) -> Result<Agent, HubError> {
        if self.offline {
            return Err(HubError::Offline);
        }
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        #[expect(deprecated, reason = "only for lacking post-quantum key exchange; the alternative needs CMake")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::new_with_certs(&roots));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_resolve(Some(TIMEOUT))
            .timeout_connect(Some(TIMEOUT))
            .timeout_recv_response(Some(2 * TIMEOUT))
            .timeout_global(Some(time_limit));
        Ok(config.build().into())
    }

    fn get(&self, agent: &Agent, path: &str, kind: &'static str) -> Result<Response<Body>, HubError> {
        let mut request = agent.get(format!("{}/{path}", self.endpoint.trim_end_matches('/')));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        request.call().map_err(|error| match error {
            ureq::Error::StatusCode(status @ (401 | 403)) => HubError::Gated { status, kind },
            ureq::Error::StatusCode(status) => transfer_error(format!("HTTP {status}")),
            other => transfer_error(other),
        })
    }

    fn download(&self, agent: &Agent, name: &str, file: &str, folder: &Path) -> Result<(), HubError> {
        let mut response = self.get(agent, &format!("{name}/resolve/main/{file}"), "model")?;
        let mut check_and_keep = || {
            let body = response.body_mut().with_config().limit(FILE_LIMIT).read_to_vec().map_err(io::Error::other)?;
            // A login page in place of the file must not be cached.
            if file.ends_with(".json") {
                serde_json::from_slice::<&serde_json::value::RawValue>(&body)?;
            }
            keep(&body[..], &folder.join(file))
        };
        check_and_keep().map_err(|error: io::Error| transfer_error(format!("{file}: {error}")))
    }
}

/// A data set's name, a revision and a path, none of which can lead out of the cache.
fn parse_place(place: &str) -> Option<(String, &str, &str)> {
    let (owner, rest) = place.strip_prefix("hf://datasets/")?.split_once('/')?;
    let (set, file) = rest.split_once('/')?;
    let (set, revision) = set.split_once('@').unwrap_or((set, "main"));
    let name = format!("{owner}/{set}");
    let is_plain = file.split('/').all(|step| !["", ".", ".."].contains(&step) && !step.contains('*'));
    (is_model_name(&name) && is_model_name(&format!("{owner}/{revision}")) && is_plain)
        .then_some((name, revision, file))
}

/// Writes the file whole or not at all.
fn keep(mut content: impl io::Read, file: &Path) -> io::Result<()> {
    replace(file, PRIVATE, |file| io::copy(&mut content, file).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hub(variables: &str) -> Hub {
        let pairs = || variables.split(' ').chain(["HOME=/absent"]).filter_map(|pair| pair.split_once('='));
        Hub::from_variables(|name| pairs().find(|(it, _)| *it == name).map(|(_, value)| value.into()))
    }

    #[test]
    fn only_the_true_values_turn_the_hub_off() {
        for variables in ["HF_HUB_OFFLINE=on", "HF_HUB_OFFLINE=Yes", "HF_HUB_OFFLINE= TRANSFORMERS_OFFLINE=1"] {
            assert!(hub(variables).offline, "{variables}");
        }
        for variables in ["", "HF_HUB_OFFLINE=OFF", "HF_HUB_OFFLINE=no", "HF_HUB_OFFLINE=0 TRANSFORMERS_OFFLINE=1"] {
            assert!(!hub(variables).offline, "{variables}");
        }
    }

    #[test]
    fn the_cache_is_where_the_hub_s_client_has_it() {
        for (variables, cache) in [
            ("", "/absent/.cache/huggingface/hub"),
            ("XDG_CACHE_HOME=/x", "/x/huggingface/hub"),
            ("HF_HOME=~/hf", "/absent/hf/hub"),
            ("HF_HOME=/h HUGGINGFACE_HUB_CACHE=${SCRATCH}/old SCRATCH=/s", "/s/old"),
            ("HUGGINGFACE_HUB_CACHE=/old HF_HUB_CACHE=/new/$UNSET", "/new/$UNSET"),
        ] {
            assert_eq!(hub(variables).shared_cache, Path::new(cache), "{variables}");
        }
    }

    #[test]
    fn the_token_comes_from_a_variable_or_else_a_file() {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in [("token", "usual"), ("other", "chosen"), ("blank", "\n")] {
            fs::write(folder.path().join(name), content).unwrap();
        }
        for (variables, token) in [
            ("", Some("usual")),
            ("HF_TOKEN_PATH=$HF_HOME/other", Some("chosen")),
            ("HF_TOKEN_PATH=$HF_HOME/blank", None),
            ("HUGGING_FACE_HUB_TOKEN=old", Some("old")),
            ("HUGGING_FACE_HUB_TOKEN=old HF_TOKEN=new", Some("new")),
            ("HF_TOKEN=new HF_HUB_DISABLE_IMPLICIT_TOKEN=1", None),
        ] {
            let hub = hub(&format!("{variables} HF_HOME={}", folder.path().display()));
            assert_eq!(hub.token.as_deref(), token, "{variables}");
        }
    }
}
