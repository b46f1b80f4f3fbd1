//! What a column or a key holds, going by its name.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tailmark_util::table::narrow;
use tailmark_util::time::TimeUnit;
use tailmark_util::{ParseError, ParseResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Prompt,
    Messages,
    Turns,
    /// A whole request, as an object.
    Request,
    PromptTokens,
    /// What follows an instruction, or else a prompt.
    Input,
    Context,
    /// Text that goes before the prompt.
    Prefix,
    /// Messages that go before the prompt.
    History,
    Image,
    /// Tokens that go before those of `PromptTokens`.
    PrefixTokens,
    System,
    Reply,
    OutputTokens,
    MaxTokens,
    Time,
    Date,
    Think,
    Route,
    Model,
    Stream,
    Blocks,
    BlockTokens,
    Session,
    /// When a call of a session ended.
    End,
    /// The call or the span that a call belongs to.
    Parent,
    /// The id of a call.
    Id,
    Latency,
    /// The place of a call in its session.
    Round,
    /// The pause after a round of a session.
    Wait,
    Api,
    /// The URL or the kind of call, which shows the API.
    Call,
    Usage,
    /// An object with settings of the request among others.
    Settings,
    /// An object of fields that are all sent on.
    Fields,
    /// One field that is sent on.
    Field,
    /// A list of rows.
    Rows,
    Span,
}

impl Role {
    /// Whether a row can be made from it alone.
    pub(super) fn is_content(self) -> bool {
        self <= Self::Input || self == Self::Span
    }

    /// Whether it places a call in its session.
    pub(super) fn is_of_session(self) -> bool {
        (Self::Session..=Self::Round).contains(&self)
    }

    /// Whether its cell stays in the row when it is used.
    pub(super) fn is_read_in_place(self) -> bool {
        use Role::{BlockTokens, Date, MaxTokens, OutputTokens, PromptTokens, Think, Time};
        matches!(self, PromptTokens | OutputTokens | MaxTokens | Time | Date | Think | BlockTokens)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The names of each role, most certain first. Letter case, spaces and signs don't count.
const NAMES: [(Role, &str); 37] = [
    (
        Role::Prompt,
        "prompt instruction question query problem user_prompt prompt_text input_text text_input user_message \
         user_input inputs text content message prompt_token_ids input_ids token_ids",
    ),
    (Role::Messages, "messages conversations conversation chat dialog dialogue"),
    (Role::Turns, "turns model_calls"),
    (Role::Request, "body request request_body proxy_server_request params payload"),
    (
        Role::PromptTokens,
        "prompt_tokens input_tokens input_length context_tokens request_tokens prompt_length prompt_len input_len \
         num_prefill_tokens num_prompt_tokens num_input_tokens prompt_token_count input_token_count \
         prompt_tokens_count input_toks tokens_in in_tokens isl",
    ),
    (Role::Input, "input"),
    (Role::Context, "context contexts passage passages document documents"),
    (Role::Prefix, "prefix prompt_prefix shared_prefix"),
    (Role::History, "history chat_history conversation_history"),
    (Role::Image, "image images image_url image_urls image_path image_paths"),
    (Role::PrefixTokens, "prefix_len"),
    (Role::System, "system system_prompt system_message instructions"),
    (Role::Reply, "reply response response_body completion answer output ground_truth solution"),
    (
        Role::OutputTokens,
        "output_tokens completion_tokens output_length generated_tokens response_tokens output_len \
         completion_length response_length num_decode_tokens num_output_tokens num_completion_tokens \
         output_token_count output_tokens_count output_toks tokens_out out_tokens osl",
    ),
    (Role::MaxTokens, "max_completion_tokens max_tokens max_output_tokens max_new_tokens"),
    (
        Role::Time,
        "time timestamp start_time arrival_time arrived_at arrival request_time created_at created datetime ts \
         offset start t",
    ),
    (Role::Date, "date"),
    (Role::Think, "think think_time delay"),
    (Role::Route, "route endpoint path log_type model_group category"),
    (Role::Model, "model model_name lora adapter"),
    (Role::Stream, "stream streaming is_stream is_streaming"),
    (Role::Blocks, "blocks hash_ids"),
    (Role::BlockTokens, "block_tokens block_size"),
    (Role::Session, "session_id litellm_session_id conversation_id thread_id trace_id"),
    (Role::End, "end_time ended_at finished_at"),
    (Role::Parent, "parent_span_id parent_id parent_request_id"),
    (Role::Id, "span_id request_id id"),
    (Role::Latency, "latency duration response_time"),
    (Role::Round, "round_idx round_index turn_index"),
    (Role::Wait, "tool_wait_after"),
    (Role::Api, "api"),
    (Role::Call, "url call_type"),
    (Role::Usage, "usage"),
    (Role::Settings, "model_parameters sampling_params parameters"),
    (Role::Fields, "fields"),
    (Role::Rows, "data rows requests prompts logs items examples results spans"),
    (Role::Span, "resource_spans attributes span_attributes"),
];

/// Only these are sent on, so that a log's keys, headers and user names go nowhere.
const FIELDS: &str = "tools tool_choice parallel_tool_calls functions function_call response_format output_config \
    structured_outputs guided_json guided_regex guided_choice guided_grammar temperature top_p top_k min_p seed stop \
    stop_sequences stop_token_ids presence_penalty frequency_penalty repetition_penalty logit_bias logprobs \
    top_logprobs reasoning_effort reasoning thinking verbosity chat_template_kwargs min_tokens ignore_eos dimensions \
    encoding_format service_tier cache_salt prompt_cache_key";

const UNIT_ENDINGS: [(Option<TimeUnit>, &str); 5] = [
    (Some(TimeUnit::Seconds), "s sec secs seconds"),
    (Some(TimeUnit::Millis), "ms msec millis milliseconds"),
    (Some(TimeUnit::Micros), "us µs micros microseconds"),
    (Some(TimeUnit::Nanos), "ns nanos nanoseconds unixnano"),
    (None, "utc unix epoch"),
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Key {
    pub role: Role,
    /// Of two keys for one role, the lower rank wins. 0 is for `--column`.
    pub rank: u8,
    /// As the table above spells it; empty for the user's choice.
    pub name: &'static str,
    pub unit: Option<TimeUnit>,
}

static KEYS: LazyLock<HashMap<String, Key>> = LazyLock::new(|| {
    let mut keys = HashMap::new();
    for (role, names) in NAMES.into_iter().chain([(Role::Field, FIELDS)]) {
        for (rank, name) in (1..).zip(names.split_whitespace()) {
            let key = Key { role, rank, name, unit: None };
            keys.extend([(fold(name), key), (name.into(), key)]);
            let has_unit = matches!(role, Role::Time | Role::Think | Role::Wait | Role::End | Role::Latency);
            for (unit, endings) in UNIT_ENDINGS.into_iter().filter(|_| has_unit) {
                for ending in endings.split(' ') {
                    keys.entry(fold(name) + ending).or_insert(Key { unit, ..key });
                }
            }
        }
    }
    keys
});

pub(super) fn fold(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    match name.is_ascii() {
        true => folded.extend(name.bytes().filter(u8::is_ascii_alphanumeric).map(|it| char::from(it | 0x20))),
        false => folded.extend(name.chars().map(narrow).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)),
    }
    folded
}

pub(super) fn key_of(name: &str, columns: &[Column]) -> Option<Key> {
    // Most names are spelled as the table has them, and every row of JSON has its names again.
    if let Some(key) = KEYS.get(name).filter(|_| columns.is_empty()) {
        return Some(*key);
    }
    let name = fold(name);
    match columns.iter().find(|column| !name.is_empty() && fold(&column.name) == name) {
        Some(column) => Some(column.key()),
        None => KEYS.get(&name).copied().filter(|key| !columns.iter().any(|column| column.replaces(key.role))),
    }
}

/// `--column ROLE=NAME`. An empty name says that no column has the role.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub role: Role,
    pub name: String,
}

impl Key {
    pub fn is_token_ids(&self) -> bool {
        self.role == Role::Prompt && self.name.ends_with("_ids")
    }

    /// Text outranks token ids, wherever in the row it stands.
    pub fn outranks(&self, other: &Self) -> bool {
        (self.is_token_ids(), self.rank) < (other.is_token_ids(), other.rank)
    }

    pub fn label(&self) -> String {
        if self.name.is_empty() { self.role.to_string() } else { self.name.into() }
    }
}

impl Column {
    pub(super) fn key(&self) -> Key {
        let last_word = self.name.to_lowercase();
        let last_word = last_word.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
        let ending = UNIT_ENDINGS.iter().find(|(_, endings)| endings.split(' ').any(|it| Some(it) == last_word));
        Key { role: self.role, rank: 0, name: "", unit: ending.and_then(|(unit, _)| *unit) }
    }

    fn replaces(&self, role: Role) -> bool {
        let is_text = role <= Role::Turns || matches!(role, Role::Input | Role::Context);
        role == self.role
            || (self.role, role) == (Role::Time, Role::Date) && self.name.is_empty()
            || (self.role <= Role::Turns && !self.name.is_empty() && is_text)
    }
}

impl FromStr for Column {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        let roles = NAMES.map(|(role, _)| role).into_iter().filter(|role| *role <= Role::Id);
        let found = text.split_once('=').and_then(|(role, name)| {
            Some(Self { role: roles.clone().find(|it| fold(&it.to_string()) == fold(role))?, name: name.trim().into() })
        });
        let listed = || roles.clone().map(|role| role.to_string()).collect::<Vec<_>>().join(", ");
        found.ok_or_else(|| format!("expected ROLE=NAME, where ROLE is one of {}", listed()).into())
    }
}
