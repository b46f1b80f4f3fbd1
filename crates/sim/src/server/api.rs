//! The routes. A word of a prompt counts as one token.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Request, StatusCode};
use serde_json::{Value, json};
use tailmark_core::random::mix;
use tailmark_core::{Engine, Failure};

use super::driver::{self, Command, Listener};
use super::metrics::Metrics;
use super::reply::{Dialect, Reply};
use crate::Profile;
use crate::engine::Job;

const BODY_LIMIT_MIB: usize = 128;
const DEFAULT_OUTPUT_TOKENS: u64 = 16;

type Response = hyper::Response<Either<Full<Bytes>, Reply>>;

pub(super) struct Api {
    profile: Profile,
    engine: Sender<Command>,
    metrics: Arc<Mutex<Metrics>>,
    requests: AtomicU64,
}

impl Api {
    pub fn start(profile: Profile) -> io::Result<Self> {
        let metrics = Arc::<Mutex<Metrics>>::default();
        let engine = driver::spawn(profile.clone(), metrics.clone())?;
        Ok(Self { profile, engine, metrics, requests: AtomicU64::new(0) })
    }

    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let answer = match (request.method().as_str(), request.uri().path()) {
            ("POST", "/v1/chat/completions") => self.generate(Dialect::Chat, request).await,
            ("POST", "/v1/completions") => self.generate(Dialect::Completions, request).await,
            ("POST", "/reset_prefix_cache") => self.command(Command::ForgetCache).map(|()| document(&json!({}))),
            ("GET", "/health") => Ok(document(&json!({}))),
            ("GET", "/version") => Ok(document(&json!({ "version": env!("CARGO_PKG_VERSION") }))),
            ("GET", "/server_info") => Ok(document(&json!(self.profile.server_info().settings))),
            ("GET", "/v1/models") => Ok(document(&json!({ "object": "list", "data": [{
                "id": self.profile.model,
                "object": "model",
                "owned_by": Engine::SIMULATOR_OWNER,
                "max_model_len": self.profile.context(),
            }]}))),
            ("GET", "/metrics") => {
                let text = self.metrics.lock().unwrap_or_else(PoisonError::into_inner).render(&self.profile);
                Ok(response("text/plain; version=0.0.4", Either::Left(text.into())))
            }
            _ => Err(Failure::http(404, "no such route")),
        };
        Ok(answer.unwrap_or_else(|Failure { status, message, .. }| {
            let mut refusal = document(&json!({ "error": { "message": message, "code": status } }));
            *refusal.status_mut() = status.and_then(|code| code.try_into().ok()).unwrap_or(StatusCode::BAD_REQUEST);
            refusal
        }))
    }

    fn command(&self, command: Command) -> Result<(), Failure> {
        self.engine.send(command).map_err(|_| stopping())
    }

    async fn generate(&self, api: Dialect, request: Request<Incoming>) -> Result<Response, Failure> {
        let bad = |why: String| Failure::http(400, why);
        let body = Limited::new(request.into_body(), BODY_LIMIT_MIB << 20).collect().await;
        let body = body.map_err(|error| bad(format!("the body was cut, or is over {BODY_LIMIT_MIB} MiB: {error}")))?;
        let arrived = Instant::now();
        let body: Value =
            serde_json::from_slice(&body.to_bytes()).map_err(|error| bad(format!("not JSON: {error}")))?;
        if let Some(model) = body["model"].as_str().filter(|model| *model != self.profile.model) {
            return Err(Failure::http(404, format!("no model '{model}' here, only '{}'", self.profile.model)));
        }
        let prompt = prompt_tokens(api, &body).ok_or_else(|| bad("the request has no prompt or messages".into()))?;
        let limit = [&body["max_completion_tokens"], &body["max_tokens"]].into_iter().find(|limit| !limit.is_null());
        let asked = limit.map_or(Some(DEFAULT_OUTPUT_TOKENS), Value::as_u64).filter(|tokens| *tokens > 0);
        let asked = asked.ok_or_else(|| bad("max_tokens must be 1 or more".into()))?;
        let prompt_tokens = prompt.len() as u32;
        let output_tokens = self.profile.room_for(prompt_tokens, asked.try_into().unwrap_or(u32::MAX))?;
        let mut hash = word_hash(body["cache_salt"].as_str().unwrap_or(""));
        let chain = |block: &[u64]| {
            hash = block.iter().copied().fold(hash, mix);
            hash
        };
        let prompt_hashes = prompt.chunks_exact(self.profile.block_size as usize).map(chain).collect();
        let (sender, tokens) = tokio::sync::mpsc::unbounded_channel();
        let listener = Listener { tokens: sender, arrived, last_token: arrived };
        self.command(Command::Submit(Job { prompt_tokens, output_tokens, prompt_hashes, reply: listener }))?;
        let reply = Reply {
            api,
            id: self.requests.fetch_add(1, Ordering::Relaxed),
            created: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            model: self.profile.model.clone(),
            prompt_tokens,
            include_usage: body["stream_options"]["include_usage"] == true,
            tokens,
        };
        if body["stream"] == true {
            return Ok(response("text/event-stream", Either::Right(reply)));
        }
        reply.whole().await.map(|whole| document(&whole)).ok_or_else(stopping)
    }
}

/// A chat has a token for each message's role and one for its end, and one more to open the reply.
fn prompt_tokens(api: Dialect, body: &Value) -> Option<Vec<u64>> {
    fn push(tokens: &mut Vec<u64>, content: &Value) {
        match content {
            Value::String(text) => tokens.extend(text.split_whitespace().map(word_hash)),
            Value::Number(id) => tokens.extend(id.as_u64()),
            Value::Array(parts) => parts.iter().for_each(|part| push(tokens, part)),
            Value::Object(part) => part.get("text").into_iter().for_each(|text| push(tokens, text)),
            _ => {}
        }
    }
    let mut tokens = Vec::new();
    match api {
        Dialect::Completions => push(&mut tokens, &body["prompt"]),
        Dialect::Chat => {
            for message in body["messages"].as_array().filter(|messages| !messages.is_empty())? {
                tokens.push(word_hash(message["role"].as_str()?));
                push(&mut tokens, &message["content"]);
                tokens.push(word_hash("<end>"));
            }
            tokens.push(word_hash("assistant"));
        }
    }
    (!tokens.is_empty()).then_some(tokens)
}

fn word_hash(word: &str) -> u64 {
    word.bytes().map(u64::from).fold(0, mix)
}

fn stopping() -> Failure {
    Failure::http(503, "the server is stopping")
}

fn document(value: &Value) -> Response {
    response("application/json", Either::Left(value.to_string().into()))
}

fn response(content_type: &'static str, body: Either<Full<Bytes>, Reply>) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
