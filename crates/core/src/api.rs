//! The APIs that tailmark speaks, and what each can do. Their wire formats are in the HTTP backend.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    #[default]
    Chat,
    Completions,
    Responses,
    Messages,
    Embeddings,
    Rerank,
}

#[derive(Clone, Copy, Debug)]
pub struct ApiCapabilities {
    pub input: ApiInput,
    /// `None` for an API that answers at once, without text.
    pub generation: Option<Generation>,
    /// What messages call its requests.
    pub plural: &'static str,
    /// What logs and traces call it, or the last part of its route.
    pub call_names: &'static [&'static str],
    /// Its `backend` in the results of `vllm bench serve`.
    pub vllm_backend: &'static str,
}

/// What a request's prompt is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiInput {
    Text,
    /// The server wraps them in the model's chat template. They may hold images.
    Messages,
    /// The model reads the query once with each document.
    QueryAndDocuments,
}

/// What an API that generates text takes and sends.
#[derive(Clone, Copy, Debug)]
pub struct Generation {
    pub limit_field: MaxTokensField,
    /// The same on OpenAI's own host.
    pub openai_limit_field: MaxTokensField,
    pub stop_field: Option<&'static str>,
    pub logprobs: Option<Logprobs>,
    pub takes_seed: bool,
    pub takes_cache_salt: bool,
    /// A stream has token counts only if `stream_options` asks for them.
    pub takes_stream_options: bool,
    /// The server keeps replies unless `store` is false.
    pub stores_replies: bool,
    /// A stream has chunks that hold only a role or a finish.
    pub has_textless_chunks: bool,
}

/// How a request asks for the likeliest tokens at each position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logprobs {
    /// `logprobs` is their number.
    Count,
    /// `logprobs` is true, and `top_logprobs` their number.
    FlagAndCount,
}

/// The field that carries a request's limit on output. Some servers know only one, and some ignore the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
    MaxOutputTokens,
}
crate::text_by_serde!(MaxTokensField);

impl Api {
    pub const ALL: &[Self] =
        &[Self::Chat, Self::Completions, Self::Responses, Self::Messages, Self::Embeddings, Self::Rerank];

    pub const fn capabilities(self) -> ApiCapabilities {
        match self {
            Self::Chat => ApiCapabilities {
                input: ApiInput::Messages,
                generation: Some(Generation {
                    limit_field: MaxTokensField::MaxTokens,
                    openai_limit_field: MaxTokensField::MaxCompletionTokens,
                    stop_field: Some("stop"),
                    logprobs: Some(Logprobs::FlagAndCount),
                    takes_seed: true,
                    takes_cache_salt: true,
                    takes_stream_options: true,
                    stores_replies: false,
                    has_textless_chunks: true,
                }),
                plural: "chat requests",
                call_names: &[],
                vllm_backend: "openai-chat",
            },
            Self::Completions => ApiCapabilities {
                input: ApiInput::Text,
                generation: Some(Generation {
                    limit_field: MaxTokensField::MaxTokens,
                    openai_limit_field: MaxTokensField::MaxTokens,
                    stop_field: Some("stop"),
                    logprobs: Some(Logprobs::Count),
                    takes_seed: true,
                    takes_cache_salt: true,
                    takes_stream_options: true,
                    stores_replies: false,
                    has_textless_chunks: false,
                }),
                plural: "completions",
                call_names: &["completions", "text_completion", "atext_completion"],
                vllm_backend: "openai",
            },
            Self::Responses => ApiCapabilities {
                input: ApiInput::Messages,
                generation: Some(Generation {
                    limit_field: MaxTokensField::MaxOutputTokens,
                    openai_limit_field: MaxTokensField::MaxOutputTokens,
                    stop_field: None,
                    logprobs: None,
                    takes_seed: false,
                    takes_cache_salt: false,
                    takes_stream_options: false,
                    stores_replies: true,
                    has_textless_chunks: true,
                }),
                plural: "responses",
                call_names: &["responses", "aresponses"],
                vllm_backend: "openai-responses",
            },
            Self::Messages => ApiCapabilities {
                input: ApiInput::Messages,
                generation: Some(Generation {
                    limit_field: MaxTokensField::MaxTokens,
                    openai_limit_field: MaxTokensField::MaxTokens,
                    stop_field: Some("stop_sequences"),
                    logprobs: None,
                    takes_seed: false,
                    takes_cache_salt: false,
                    takes_stream_options: false,
                    stores_replies: false,
                    has_textless_chunks: true,
                }),
                plural: "messages",
                call_names: &["messages", "anthropic_messages"],
                vllm_backend: "openai-messages",
            },
            Self::Embeddings => ApiCapabilities {
                input: ApiInput::Text,
                generation: None,
                plural: "embeddings",
                call_names: &["embeddings", "embedding", "aembedding"],
                vllm_backend: "openai-embeddings",
            },
            Self::Rerank => ApiCapabilities {
                input: ApiInput::QueryAndDocuments,
                generation: None,
                plural: "rerank requests",
                call_names: &["rerank", "arerank", "reranking"],
                vllm_backend: "vllm-rerank",
            },
        }
    }

    pub fn generation(self) -> Option<Generation> {
        self.capabilities().generation
    }

    pub fn generates(self) -> bool {
        self.generation().is_some()
    }

    /// Whether the server wraps a prompt in the model's chat template.
    pub fn is_chat(self) -> bool {
        self.capabilities().input == ApiInput::Messages
    }

    pub fn takes_documents(self) -> bool {
        self.capabilities().input == ApiInput::QueryAndDocuments
    }

    /// Its requests, as messages call them.
    pub fn plural(self) -> &'static str {
        self.capabilities().plural
    }

    /// The names of those that `qualify`, as in `chat, responses or messages`.
    pub fn listed(qualify: impl Fn(Self) -> bool) -> String {
        let names: Vec<_> = Self::ALL.iter().filter(|api| qualify(**api)).map(Self::to_string).collect();
        match names.split_last() {
            Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
            _ => names.concat(),
        }
    }
}

crate::text_by_serde!(Api, Api::listed(|_| true));
