//! Which server is measured, and how it is spoken to.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde_json::{Map, Value};
use tailmark_core::{Api, Nanos, Plan, Target, TimestampSource, WeightedModel};
use tailmark_http::{ConnectionConfig, Endpoint, Header, ProxyChoice, reserved_fields};
use tailmark_sim::Profile;
use tailmark_util::redact::take_secrets;
use tailmark_util::text::printable;
use tailmark_util::{ParseResult, bail, ensure};

use super::Key;
use super::parse::{amount, count};
use super::telemetry::TelemetrySpec;
use crate::error::Error;

const MAX_TARGETS: usize = 256;
const DEFAULT_DOCUMENTS: NonZeroU32 = NonZeroU32::new(8).unwrap();
/// Room for a query, a document and the special tokens around them.
const MIN_TOKENS_PER_DOCUMENT: u32 = 8;

/// Each provider's host, and the variable that its key is read from by default.
pub const PROVIDER_KEYS: [(&str, &str); 2] =
    [("api.openai.com", "OPENAI_API_KEY"), ("api.anthropic.com", "ANTHROPIC_API_KEY")];

crate::spec! {
    /// Which server is measured. What may hold a secret is plain text, since an error would quote a value.
    pub struct TargetSpec in "Target" with adjusted {
        /// The server, with or without /v1; repeat it for replicas, which take sessions in turn
        url: Vec<String> = key(Server, RoutesKey).required_unless(&["sim"]).conflicts(&["sim"]).placeholders();
        /// Measure the simulator in virtual time instead: the preset `default`, or a profile's file
        sim: Option<String> = key(Simulator, Harmless).value("PRESET|FILE").implied("default").path_if_exists();
        /// Change a setting of the simulator, as in max_num_seqs=32
        set: Vec<String> = key(SimulatorSetting, Harmless).value("KEY=VALUE").conflicts(&["url"]);
        /// The model; repeat it to split the load, as in --model base=3 --model lora=1 [default: the server's only model]
        model: Vec<WeightedModel> = key(Server, Harmless).value("NAME[=WEIGHT]").placeholders();
        /// The API to use
        api: Api = key(Server, Harmless).default("chat");
        /// The environment variable that holds the API key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY, for that provider's own host only]
        api_key_env: Option<String> = key(Server, ChoosesKey).value("NAME").of_host();
        /// The API key itself, which other users of this machine can then see
        api_key: Option<String> = key(Server, Harmless).value("KEY").conflicts(&["api-key-env"]).secret().of_host()
            .placeholders();
        /// An extra header, as in 'X-Team: search'
        header: Vec<String> = key(Server, Harmless).short('H').value("NAME: VALUE").table_joint(": ").secret()
            .of_host().placeholders();
        /// More fields for each request, as a JSON object; null removes a field
        extra_body: Vec<String> = key(Server, Harmless).value("JSON").json_table();
        /// Don't stream replies; only E2E and throughput are then measured
        no_stream: bool = key(Server, Harmless);
        /// Fail a request that has not ended this long after its start
        timeout: Nanos as Nanos::positive = key(Server, Harmless).value("T").default("10m");
        /// Wait up to this long for the server to be ready
        wait: Nanos = key(Server, Harmless).value("T").default("0s");
        /// Also trust the certificates in this PEM file
        ca_file: Option<PathBuf> = key(Server, RoutesKey).value("FILE");
        /// Trust any certificate
        insecure: bool = key(Server, RoutesKey);
        /// Use HTTP/2, for a gateway that needs it; each connection still carries one request at a time
        http2: bool = key(Server, Harmless);
        /// An HTTP proxy, or `none` [default: from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY]
        proxy: Option<String> = key(Server, RoutesKey).value("URL|none").placeholders();
        /// Threads that send and read [default: as many as the load needs]
        io_threads: Option<NonZeroU32> as count::<256> = key(Server, Harmless).value("N");
        /// Time tokens in user space, even where kernel timestamps are available
        portable_clock: bool = key(Server, Harmless);
        /// A folder with a tokenizer.json, or a name on the model hub [default: the model's, if it is available]
        tokenizer: Option<String> = key(Tokenizer, Harmless).value("DIR|ID").heading("Content").path_if_exists();
        /// The sampling temperature [default: 0]
        temperature: Option<f64> as amount = key(Load, Harmless).value("T").heading("Content");
        telemetry: TelemetrySpec;
    }
}

impl TargetSpec {
    /// A real server, with or without `/v1`.
    pub fn url(url: &str) -> Result<Self, Error> {
        let target = Self { url: vec![url.into()], ..Self::default() };
        target.accesses()?;
        Ok(target)
    }

    /// The simulator in virtual time: the preset `default`, or a profile's file.
    pub fn sim(profile: &str) -> Self {
        Self { sim: Some(profile.into()), ..Self::default() }
    }

    /// Whether there is a URL, and no simulator.
    pub fn is_real_server(&self) -> bool {
        !self.url.is_empty()
    }

    /// `plan` with what these settings say, which must all be sound. Sends nothing.
    pub fn apply(&self, plan: Plan) -> Result<Plan, Error> {
        let (servers, profile) = (self.accesses()?, self.profile()?);
        self.require_sense(&plan, profile.is_some())?;
        self.telemetry.endpoints(&servers)?;
        let urls: Vec<_> = servers.iter().map(|server| server.endpoint.to_string()).collect();
        let first_model = self.model.first().map(|model| model.name.clone());
        let target = Target {
            url: urls.first().cloned(),
            replicas: if urls.len() > 1 { urls } else { Vec::new() },
            model: profile.map(|profile| profile.model).or(first_model).unwrap_or_default(),
            models: if self.model.len() > 1 { self.model.clone() } else { Vec::new() },
            api: self.api,
            documents: self.documents(&plan),
            stream: !self.no_stream && self.api.generates(),
            headers: servers.iter().take(1).flat_map(|it| &it.headers).map(|header| header.name().into()).collect(),
            ..Target::default()
        };
        Ok(Plan { target, timeout: self.timeout, telemetry: self.telemetry.telemetry()?, ..plan })
    }

    fn documents(&self, plan: &Plan) -> Option<NonZeroU32> {
        self.api.takes_documents().then(|| plan.target.documents.unwrap_or(DEFAULT_DOCUMENTS))
    }

    fn require_sense(&self, plan: &Plan, is_simulated: bool) -> ParseResult<()> {
        let (api, requests, models) = (self.api, self.api.plural(), self.model.len());
        let keeps_model = plan.corpus.as_ref().is_some_and(|corpus| corpus.own_model);
        ensure!(self.url.len().max(models) <= MAX_TARGETS, "--url and --model may each be given up to 256 times");
        if is_simulated {
            ensure!(api.generates(), "the simulator only generates text; --api {api} needs --url");
            ensure!(plan.images.is_none(), "the simulator has no model of images; --images needs --url");
            ensure!(!keeps_model && models <= 1, "the simulator has one model; several need --url");
        }
        if keeps_model {
            ensure!(models <= 1, "with --keep-model, give at most one --model, for the rows that name none");
        }
        ensure!(plan.images.is_none() || api.is_chat(), "--images needs --api {}", Api::listed(Api::is_chat));
        ensure!(plan.hang_up.is_none() || api.generates(), "--hang-up needs a stream, which {requests} don't have");
        ensure!(plan.sessions.is_none() || api.generates(), "sessions need replies, which {requests} don't have");
        ensure!(plan.target.documents.is_none() || api.takes_documents(), "--api {api} takes no --documents");
        if let Some(min) = self.documents(plan).map(|count| count.get() * MIN_TOKENS_PER_DOCUMENT) {
            ensure!(plan.prefixes.is_none(), "{requests} have no shared prefix; drop --prefix-tokens");
            if plan.corpus.is_none() && plan.prompt_tokens.min() < min {
                bail!(
                    "--prompt-tokens counts the query with each document, so give {min} or more, or fewer --documents"
                );
            }
        }
        Ok(())
    }

    /// The simulated server, if there is one.
    pub fn profile(&self) -> Result<Option<Profile>, Error> {
        Ok(self.sim.as_ref().map(|name| Profile::open(name, &self.set)).transpose()?)
    }

    /// How each server is reached, with its secrets.
    pub fn accesses(&self) -> Result<Vec<ConnectionConfig>, Error> {
        self.url.iter().map(|url| self.connection(url)).collect()
    }

    fn connection(&self, url: &str) -> Result<ConnectionConfig, Error> {
        let endpoint: Endpoint = url.parse().map_err(|why| Error::usage(format!("--url: {why}")))?;
        let of_api = Header::for_api(self.api, &endpoint, self.api_key(&endpoint)?.as_deref());
        let mut headers = of_api.map_err(|why| Error::usage(format!("the API key: {why}")))?;
        for header in &self.header {
            headers.push(header.parse().map_err(|why| Error::usage(format!("--header: {why}")))?);
        }
        Ok(ConnectionConfig {
            headers,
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

    fn api_key(&self, endpoint: &Endpoint) -> Result<Option<String>, Error> {
        let read = |name: &str| std::env::var(name).ok().filter(|key| !key.trim().is_empty());
        let Some(name) = &self.api_key_env else {
            // A provider's key goes to no other host unless it is asked for.
            let default = || read(PROVIDER_KEYS.iter().find(|(host, _)| *host == endpoint.host())?.1);
            return Ok(self.api_key.clone().or_else(default));
        };
        // People pass the key itself here by mistake, so only what looks like a variable's name is repeated.
        let is_name =
            name.len() <= 40 && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        let shown = if is_name { name } else { "that variable" };
        let unset =
            || Error::usage(format!("--api-key-env takes a variable's name, and {shown} is not set or is empty"));
        read(name).map(Some).ok_or_else(unset)
    }

    /// The fields that are added to each request.
    pub fn extra_body(&self) -> Result<Map<String, Value>, Error> {
        let mut fields: Map<_, _> =
            self.temperature.iter().map(|value| ("temperature".into(), (*value).into())).collect();
        for text in &self.extra_body {
            let refusal = |why: &str| format!("--extra-body takes a JSON object such as '{{\"top_k\": 1}}': {why}");
            match serde_json::from_str(text) {
                Ok(Value::Object(more)) => fields.extend(more),
                Ok(_) => return Err(Error::Usage(refusal("this is not an object"))),
                Err(error) => return Err(Error::Usage(refusal(&printable(&error.to_string(), 200)))),
            }
        }
        if let Some((name, flag)) = reserved_fields(self.api).find(|(name, _)| fields.contains_key(*name)) {
            return Err(Error::usage(format!("--extra-body can't set {name}; use {flag}")));
        }
        if fields.get("n").is_some_and(|choices| choices != 1 && !choices.is_null()) {
            let why = "several replies in one stream have no single TTFT or TPOT";
            return Err(Error::usage(format!("--extra-body can't set n: {why}")));
        }
        Ok(fields)
    }
}

/// The help lists the APIs that there are.
fn adjusted(key: Key) -> Key {
    if key.flag == "api" { key.help(Api::listed(|_| true).leak()) } else { key }
}
