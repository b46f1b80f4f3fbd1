//! Which server is measured, and how it is spoken to.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde_json::{Map, Value};
use tailmark::distributed::DistributedBackend;
use tailmark::{Preflight, PreparedRun, UnresolvedPlan};
use tailmark_core::{Api, Backend, Budget, Nanos, Plan, Prices, RunLength, Target, TimestampSource, WeightedModel};
use tailmark_http::{Client, ConnectionConfig, Endpoint, Header, ProxyChoice, Threads};
use tailmark_sim::{Profile, Simulator};
use tailmark_util::redact::take_secrets;
use tailmark_util::text::printable;
use tailmark_workload::{Hub, Tokenizer};

use super::telemetry::TelemetryFlags;
use super::{Launcher, amount, count};
use crate::exit::CliError;

/// Fields that a request's timing or counts rest on, each with what to use instead.
const RESERVED_FIELDS: [(&str, &str); 8] = [
    ("model", "--model"),
    ("messages", "--prompt-tokens"),
    ("prompt", "--prompt-tokens"),
    ("input", "--prompt-tokens"),
    ("max_output_tokens", "--output-tokens"),
    ("stream", "--no-stream"),
    ("max_tokens", "--output-tokens"),
    ("max_completion_tokens", "--output-tokens"),
];

const MAX_TARGETS: usize = 256;

pub const PROVIDER_KEYS: [(&str, &str); 2] =
    [("api.openai.com", "OPENAI_API_KEY"), ("api.anthropic.com", "ANTHROPIC_API_KEY")];

/// Flags that may hold a secret are taken as plain text, since clap would quote a value that it can't parse.
#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetFlags {
    /// The server, with or without /v1; several are replicas, which take sessions in turn
    #[arg(long, required_unless_present = "sim", conflicts_with = "sim")]
    url: Vec<String>,
    /// Measure the simulator in virtual time instead: the preset `default`, or a profile's file
    #[arg(long, value_name = "PRESET|FILE", num_args = 0..=1, default_missing_value = "default")]
    pub sim: Option<String>,
    /// Change a setting of the simulator, as in max_num_seqs=32
    #[arg(long = "set", value_name = "KEY=VALUE", conflicts_with = "url")]
    pub settings: Vec<String>,
    /// Several share the load, as in --model base=3 --model lora=1 [default: the server's only model]
    #[arg(long, value_name = "NAME[=WEIGHT]")]
    model: Vec<WeightedModel>,
    /// chat, completions, responses, messages or embeddings
    #[arg(long, default_value = "chat")]
    api: Api,
    /// The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that maker's own host only]
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// The API key itself, which other users of this machine can then see
    #[arg(long, value_name = "KEY", conflicts_with = "api_key_env")]
    api_key: Option<String>,
    /// One more header, as in 'X-Team: search'
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// More fields for each request, as a JSON object; null removes a field
    #[arg(long, value_name = "JSON")]
    extra_body: Vec<String>,
    /// Ask for whole replies, which show only E2E and throughput
    #[arg(long)]
    no_stream: bool,
    /// Fail a request that has not ended this long after its start
    #[arg(long, value_name = "T", default_value = "10m", value_parser = Nanos::positive)]
    timeout: Nanos,
    /// Wait up to this long for the server to be ready
    #[arg(long, value_name = "T", default_value = "0s")]
    pub wait: Nanos,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Trust any certificate
    #[arg(long)]
    insecure: bool,
    /// Speak HTTP/2, for a gateway that needs it; each connection still carries one request at a time
    #[arg(long)]
    http2: bool,
    /// An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
    #[arg(long, value_name = "URL|none")]
    proxy: Option<String>,
    /// Threads that send and read [default: as many as the load needs]
    #[arg(long, value_name = "N", value_parser = count::<256>)]
    pub io_threads: Option<NonZeroU32>,
    /// Time tokens when the read returns, even where the kernel could stamp them
    #[arg(long)]
    pub portable_clock: bool,
    /// A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it can be had]
    #[arg(long, value_name = "DIR|ID", help_heading = "Content")]
    pub tokenizer: Option<String>,
    /// The temperature of sampling [default: 0]
    #[arg(long, value_name = "T", value_parser = amount, help_heading = "Content")]
    temperature: Option<f64>,
    #[command(flatten)]
    telemetry: TelemetryFlags,
}

/// A server that has passed its checks.
pub struct Connected {
    pub backend: Box<dyn Backend + Send>,
    pub ready: PreparedRun,
}

impl TargetFlags {
    pub fn is_real_server(&self) -> bool {
        !self.url.is_empty()
    }

    /// `plan` with what these flags say, which must all be sound. Sends nothing.
    pub fn apply(&self, plan: Plan) -> Result<Plan, CliError> {
        let (accesses, profile) = (self.accesses()?, self.profile()?);
        self.require_sense(&plan, profile.is_some())?;
        self.telemetry.wanted(&accesses)?;
        let urls: Vec<_> = accesses.iter().map(|access| access.endpoint.to_string()).collect();
        let first_model = self.model.first().map(|model| model.name.clone());
        let target = Target {
            url: urls.first().cloned(),
            replicas: if urls.len() > 1 { urls } else { Vec::new() },
            model: profile.map(|profile| profile.model).or(first_model).unwrap_or_default(),
            models: if self.model.len() > 1 { self.model.clone() } else { Vec::new() },
            api: self.api,
            stream: !self.no_stream && self.api.generates(),
            headers: accesses.iter().take(1).flat_map(|it| &it.headers).map(|header| header.name().into()).collect(),
            ..Target::default()
        };
        Ok(Plan { target, timeout: self.timeout, telemetry: self.telemetry.telemetry()?, ..plan })
    }

    fn require_sense(&self, plan: &Plan, is_simulated: bool) -> Result<(), CliError> {
        let keeps_model = plan.corpus.as_ref().is_some_and(|corpus| corpus.own_model);
        let faults = [
            (self.url.len().max(self.model.len()) > MAX_TARGETS, "--url and --model may each be given up to 256 times"),
            (is_simulated && !self.api.generates(), "the simulator only generates; --api embeddings needs --url"),
            (is_simulated && plan.images.is_some(), "the simulator has no model of pictures; --images needs --url"),
            (is_simulated && (keeps_model || self.model.len() > 1), "the simulator has one model; several need --url"),
            (
                keeps_model && self.model.len() > 1,
                "with --keep-model the rows choose, and one --model is for those that don't",
            ),
            (plan.images.is_some() && !self.api.is_chat(), "--images needs --api chat, responses or messages"),
            (plan.hang_up.is_some() && !self.api.generates(), "--hang-up needs a stream, which embeddings don't have"),
            (plan.sessions.is_some() && !self.api.generates(), "sessions need replies, which embeddings don't have"),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, fault)| Err(CliError::usage(fault)))
    }

    /// All that can be worked out without a server. `draft` has been through [`Self::apply`].
    pub fn offline(&self, draft: UnresolvedPlan, budget: Budget) -> Result<PreparedRun, CliError> {
        let place = self.tokenizer.as_ref().filter(|_| draft.rows.is_some());
        let tokenizer =
            place.map(|place| Tokenizer::open(place, &Hub::from_env())).transpose().map_err(CliError::usage)?;
        let profile = self.profile()?;
        let server = profile.as_ref().map(Profile::server_info).unwrap_or_default();
        let mut ready = PreparedRun::without_checks(draft, tokenizer.as_ref(), server, budget)?;
        ready.warnings.extend(profile.iter().flat_map(|profile| profile.caveats(ready.plan.repeat.get())));
        Ok(ready)
    }

    /// `draft` has been through [`Self::apply`].
    pub fn connect(
        &self,
        draft: UnresolvedPlan,
        budget: Budget,
        salt: u64,
        max_time: Option<Nanos>,
    ) -> Result<Connected, CliError> {
        self.connect_through(None, draft, budget, salt, max_time)
    }

    /// With a `launcher`, its shards send the load.
    pub fn connect_through(
        &self,
        launcher: Option<Launcher>,
        mut draft: UnresolvedPlan,
        budget: Budget,
        salt: u64,
        max_time: Option<Nanos>,
    ) -> Result<Connected, CliError> {
        if budget.prices != Prices::default() {
            draft.plan.telemetry.token_prices = Some(budget.prices);
        }
        let servers = self.accesses()?;
        let mut accesses = servers.iter().cloned();
        let Some(access) = accesses.next() else {
            let backend = Box::new(Simulator::new(self.profile()?.unwrap_or_default()));
            return Ok(Connected { backend, ready: self.offline(draft, budget)? });
        };
        let plan = draft.plan.clone();
        let most_sent = match (plan.warmup, plan.length, plan.shape.rate()) {
            (RunLength::Requests(warmup), RunLength::Requests(measured), Some(_)) => warmup.saturating_add(measured),
            _ => u64::MAX,
        };
        let width = plan.own_shape().width().filter(|_| launcher.is_none());
        // Each has a poll, a timer and a waker, and a handle on the poll for each replica.
        let of_threads = self.io_threads.map_or(0, |count| u64::from(count.get()) * (3 + servers.len() as u64));
        tailmark_host::system::reserve_descriptors(most_sent.min(width.unwrap_or(0).into()) + of_threads)?;
        let threads =
            self.io_threads.and_then(|count| count.try_into().ok()).map_or(Threads::AsNeeded, Threads::Exactly);
        let mut client = Client::new(access, threads)?;
        accesses.try_for_each(|access| client.add_replica(access))?;
        let max_time = max_time.unwrap_or(Nanos::MAX);
        let (hub, extra_body) = (Hub::from_env(), self.extra_body()?);
        let preflight = Preflight {
            wait: self.wait.min(max_time),
            max_time,
            tokenizer: self.tokenizer.as_deref(),
            hub: &hub,
            extra_body: &extra_body,
            salt,
        };
        let mut ready = preflight.run(&mut client, draft, budget)?;
        let wanted = self.telemetry.wanted(&servers)?;
        let backend: Box<dyn Backend + Send> = match launcher {
            Some(launcher) => {
                let crew = launcher.launch(&servers, threads, plan, &mut ready)?;
                Box::new(wanted.attach(DistributedBackend::new(client, crew), &mut ready))
            }
            // One shard's samples serve for all.
            None if plan.shard_id().index() > 0 => Box::new(client),
            None => Box::new(wanted.attach(client, &mut ready)),
        };
        Ok(Connected { backend, ready })
    }

    /// To the first server, for questions beside the load. `None` for the simulator.
    pub fn client(&self) -> Result<Option<Client>, CliError> {
        Ok(self.accesses()?.into_iter().next().map(|access| Client::new(access, Threads::AsNeeded)).transpose()?)
    }

    fn profile(&self) -> Result<Option<Profile>, CliError> {
        Ok(self.sim.as_ref().map(|name| Profile::open(name, &self.settings)).transpose()?)
    }

    pub fn accesses(&self) -> Result<Vec<ConnectionConfig>, CliError> {
        self.url.iter().map(|url| self.access(url)).collect()
    }

    fn access(&self, url: &str) -> Result<ConnectionConfig, CliError> {
        let endpoint: Endpoint = url.parse().map_err(|why| CliError::usage(format!("--url: {why}")))?;
        let of_api = headers_of_api(self.api, &endpoint, self.api_key(&endpoint)?)
            .into_iter()
            .map(|header| header.map_err(|why| format!("the API key: {why}")));
        let own = self.headers.iter().map(|header| header.parse().map_err(|why| format!("--header: {why}")));
        Ok(ConnectionConfig {
            headers: of_api.chain(own).collect::<Result<_, _>>().map_err(CliError::usage)?,
            secrets: take_secrets(&mut self.extra_body()?),
            proxy: match self.proxy.as_deref() {
                None => ProxyChoice::FromEnvironment,
                Some("none" | "") => ProxyChoice::Direct,
                Some(url) => ProxyChoice::Through(url.into()),
            },
            ca_file: self.ca_file.clone(),
            insecure: self.insecure,
            http2: self.http2,
            clock: if self.portable_clock { TimestampSource::Portable } else { TimestampSource::Kernel },
            endpoint,
        })
    }

    fn api_key(&self, endpoint: &Endpoint) -> Result<Option<String>, CliError> {
        let read = |name: &str| std::env::var(name).ok().filter(|key| !key.trim().is_empty());
        let Some(name) = &self.api_key_env else {
            // A maker's key goes to no other host unless it is asked for.
            let usual = || read(PROVIDER_KEYS.iter().find(|(host, _)| *host == endpoint.host())?.1);
            return Ok(self.api_key.clone().or_else(usual));
        };
        // People pass the key itself here by mistake, so only what looks like a variable's name is repeated.
        let is_name =
            name.len() <= 40 && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        let shown = if is_name { name } else { "that variable" };
        let unset =
            || CliError::usage(format!("--api-key-env takes a variable's name, and {shown} is not set or is empty"));
        read(name).map(Some).ok_or_else(unset)
    }

    pub fn extra_body(&self) -> Result<Map<String, Value>, CliError> {
        let mut fields: Map<_, _> =
            self.temperature.iter().map(|value| ("temperature".into(), (*value).into())).collect();
        for text in &self.extra_body {
            let why = match serde_json::from_str(text) {
                Ok(Value::Object(more)) => {
                    fields.extend(more);
                    continue;
                }
                Ok(_) => "this is JSON of another kind".into(),
                Err(error) => printable(&error.to_string(), 200),
            };
            return Err(CliError::usage(format!("--extra-body takes a JSON object such as '{{\"top_k\": 1}}': {why}")));
        }
        if let Some((name, flag)) = RESERVED_FIELDS.iter().find(|(name, _)| fields.contains_key(*name)) {
            return Err(CliError::usage(format!("--extra-body can't set {name}; use {flag}")));
        }
        if fields.get("n").is_some_and(|choices| choices != 1 && !choices.is_null()) {
            return Err(CliError::usage(
                "--extra-body can't set n: several replies in one stream have no single TTFT or TPOT",
            ));
        }
        Ok(fields)
    }
}

fn headers_of_api(api: Api, endpoint: &Endpoint, key: Option<String>) -> Vec<Result<Header, String>> {
    let is_messages = api == Api::Messages;
    // Engines that offer Anthropic's API look for the key in either header; Anthropic itself, in its own.
    let is_anthropic = is_messages && endpoint.host() == "api.anthropic.com";
    // Azure takes a key as `api-key`, and only an Entra ID token, which is a JWT, as a bearer token.
    let is_jwt = |key: &&String| key.trim().trim_start_matches("Bearer ").starts_with("eyJ");
    let azure_key = key.as_ref().filter(|key| endpoint.is_azure_api() && !is_jwt(key));
    let is_bearer = !is_anthropic && (azure_key.is_none() || !endpoint.is_azure_host());
    let headers = [
        key.as_ref().filter(|_| is_bearer).map(|key| Header::bearer(key)),
        azure_key.map(|key| Header::new("api-key", key)),
        key.as_ref().filter(|_| is_messages).map(|key| Header::new("x-api-key", key)),
        is_messages.then(|| Header::new("anthropic-version", "2023-06-01")),
    ];
    headers.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn azure_gets_a_key_and_a_token_each_in_its_own_header() {
        for (url, key, expected) in [
            ("https://r.openai.azure.com", "s3cr3t", &["api-key"][..]),
            ("https://r.openai.azure.com", "eyJhbGc.eyJhdWQ.c2ln", &["authorization"]),
            ("https://gateway/openai/deployments/d", "s3cr3t", &["authorization", "api-key"]),
            ("https://gateway/openai", "s3cr3t", &["authorization"]),
        ] {
            let headers = headers_of_api(Api::Chat, &url.parse().unwrap(), Some(key.into()));
            assert_eq!(headers.iter().flatten().map(Header::name).collect::<Vec<_>>(), expected, "{url}");
        }
    }
}
