//! Fetches tokenizer files from the model hub, once.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use tailmark_record::text::printable;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const TOKENIZER: &str = "tokenizer.json";
const OPTIONAL: [&str; 2] = ["tokenizer_config.json", "chat_template.jinja"];
const FILE_LIMIT: u64 = 64 << 20;
/// A machine without a route to the hub should learn so quickly: a run does not need it.
const PATIENCE: Duration = Duration::from_secs(5);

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
        let var = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| var(name).map(PathBuf::from);
        let caches =
            path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_else(env::temp_dir);
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        Self {
            endpoint: var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: var("HF_TOKEN").or_else(|| fs::read_to_string(home.join("token")).ok()),
            offline: var("HF_HUB_OFFLINE")
                .is_some_and(|value| !["0", "false"].contains(&value.to_lowercase().as_str())),
            shared_cache: path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            own_cache: home.join("tailmark"),
            time_limit: Duration::from_secs(60),
        }
    }

    /// The path of the model's `tokenizer.json`, with its chat template beside it where it has one.
    pub(crate) fn tokenizer_file(&self, name: &str) -> Result<PathBuf, String> {
        let repository = format!("models--{}", name.replace('/', "--"));
        let shared = self.shared_cache.join(&repository);
        let snapshot =
            fs::read_to_string(shared.join("refs/main")).map(|hash| shared.join("snapshots").join(hash.trim()));
        let own = self.own_cache.join(&repository);
        let cached = snapshot.iter().chain([&own]).map(|folder| folder.join(TOKENIZER)).find(|file| file.is_file());
        match cached {
            Some(file) => Ok(file),
            None if self.offline => Err("it is not cached, and HF_HUB_OFFLINE is set".into()),
            None => {
                let agent = self.agent();
                self.download(&agent, name, TOKENIZER, &own)?;
                for file in OPTIONAL {
                    // Many models have neither, and a tokenizer serves without them.
                    let _ = self.download(&agent, name, file, &own);
                }
                Ok(own.join(TOKENIZER))
            }
        }
    }

    fn agent(&self) -> ureq::Agent {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        #[expect(deprecated, reason = "only for lacking post-quantum key exchange; the alternative needs CMake")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::new_with_certs(&roots));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_resolve(Some(PATIENCE))
            .timeout_connect(Some(PATIENCE))
            .timeout_recv_response(Some(2 * PATIENCE))
            .timeout_global(Some(self.time_limit));
        config.build().into()
    }

    fn download(&self, agent: &ureq::Agent, name: &str, file: &str, folder: &Path) -> Result<(), String> {
        let mut request = agent.get(format!("{}/{name}/resolve/main/{file}", self.endpoint.trim_end_matches('/')));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        let mut response = request.call().map_err(|error| match error {
            ureq::Error::StatusCode(status @ (401 | 403)) => format!("HTTP {status}; a gated model needs HF_TOKEN"),
            ureq::Error::StatusCode(status) => format!("HTTP {status}"),
            other => printable(&other.to_string(), 200),
        })?;
        let mut keep = || {
            let body = response.body_mut().with_config().limit(FILE_LIMIT).read_to_vec().map_err(io::Error::other)?;
            // A login page in place of the file must not be cached.
            if file.ends_with(".json") {
                serde_json::from_slice::<&serde_json::value::RawValue>(&body)?;
            }
            fs::create_dir_all(folder)?;
            let mut partial = tempfile::NamedTempFile::new_in(folder)?;
            io::Write::write_all(&mut partial, &body)?;
            partial.persist(folder.join(file)).map(drop).map_err(|failed| failed.error)
        };
        keep().map_err(|error: io::Error| printable(&format!("{file}: {error}"), 200))
    }
}
