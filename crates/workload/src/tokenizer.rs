//! A model's tokenizer, from a folder or the model hub.

use std::path::Path;
use std::sync::OnceLock;

use serde_json::{Map, Value};
use tailmark_core::Api;
use tailmark_util::file::read_text;
use tailmark_util::text::printable;
use tailmark_util::{FileError, ParseResult};

use crate::corpus::content::{message, role_of};
use crate::corpus::{ApproxTokenCounter, TokenCounter, text_of};
use crate::hub::is_model_name;
use crate::template::ChatTemplate;
use crate::{Hub, HubError};

#[derive(Debug, thiserror::Error)]
pub enum TokenizerError {
    #[error("'{}' is neither a folder nor a hub name of the form owner/name", printable(.0, 100))]
    NoSuchPlace(String),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the model hub gave no tokenizer for {name}: {why}")]
    Hub { name: String, why: HubError },
}

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// Or why there is none.
    template: ParseResult<ChatTemplate>,
    template_fault: OnceLock<String>,
    unknown_ids: Vec<u32>,
}

impl Tokenizer {
    /// `place` is a folder, a `tokenizer.json`, or a model's name on the hub.
    pub fn open(place: &str, hub: &Hub) -> Result<Self, TokenizerError> {
        let path = Path::new(place);
        match path.is_dir() {
            true => Self::from_file(&path.join("tokenizer.json")),
            false if path.is_file() => Self::from_file(path),
            false => Self::from_hub(place, hub),
        }
    }

    pub fn from_hub(name: &str, hub: &Hub) -> Result<Self, TokenizerError> {
        if !is_model_name(name) {
            return Err(TokenizerError::NoSuchPlace(name.into()));
        }
        let file = hub.tokenizer_file(name).map_err(|why| TokenizerError::Hub { name: name.into(), why })?;
        Self::from_file(&file)
    }

    fn from_file(path: &Path) -> Result<Self, TokenizerError> {
        let unusable = |error| FileError::new(path, format!("is not a tokenizer.json: {error}"));
        let mut inner = tokenizers::Tokenizer::from_bytes(read_text(path)?).map_err(unusable)?;
        // Some files ask for every text to be cut or padded to one length.
        inner.with_padding(None).with_truncation(None).map_err(unusable)?;
        let unknown_ids = ["<unk>", "[UNK]", "<UNK>"].iter().filter_map(|token| inner.token_to_id(token)).collect();
        let template = ChatTemplate::in_folder(path.parent().unwrap_or(path));
        Ok(Self { inner, template, template_fault: OnceLock::new(), unknown_ids })
    }

    /// Without special tokens.
    pub fn count(&self, text: &str) -> Option<u32> {
        Some(self.inner.encode_fast(text, false).ok()?.len() as u32)
    }

    /// `None` for text that the vocabulary can't spell.
    pub(crate) fn count_known(&self, text: &str) -> Option<u32> {
        let encoding = self.inner.encode_fast(text, false).ok()?;
        (!encoding.get_ids().iter().any(|id| self.unknown_ids.contains(id))).then_some(encoding.len() as u32)
    }

    /// As a server would count `text` sent as a prompt, or as a chat's only message.
    pub fn count_prompt(&self, text: &str, api: Api) -> Option<u32> {
        match api.is_chat().then(|| self.render(&[message("user", text)], &Map::new())).flatten() {
            Some(chat) => self.count(&chat),
            None => Some(self.inner.encode_fast(text, true).ok()?.len() as u32),
        }
    }

    fn render(&self, messages: &[Value], fields: &Map<String, Value>) -> Option<String> {
        let chat = self.template.as_ref().map_err(Clone::clone).and_then(|template| template.render(messages, fields));
        chat.map_err(|why| self.template_fault.get_or_init(|| why.message)).ok()
    }

    /// Up to `limit` of the vocabulary's own words, in the order of their ids.
    pub(crate) fn words(&self, limit: usize) -> Vec<String> {
        (0..self.inner.get_vocab_size(false) as u32)
            .filter_map(|id| Some(self.inner.decode(&[id], true).ok()?.trim().to_string()))
            .filter(|word| !word.is_empty() && word.chars().all(char::is_alphanumeric))
            .take(limit)
            .collect()
    }
}

impl TokenCounter for Tokenizer {
    fn is_estimate(&self) -> bool {
        false
    }

    fn template_fault(&self) -> Option<&str> {
        self.template_fault.get().map(String::as_str)
    }

    fn prompt_ids(&self, text: &str) -> Vec<u32> {
        let encoding = self.inner.encode_fast(text, false);
        encoding.map_or_else(|_| ApproxTokenCounter.prompt_ids(text), |encoding| encoding.get_ids().to_vec())
    }

    /// Without a template, or where it refuses the chat, those of the tools and of each message.
    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> Vec<u32> {
        if let Some(chat) = self.render(messages, fields) {
            return self.prompt_ids(&chat);
        }
        let said = messages.iter().map(|message| format!("{}\n{}", role_of(message), text_of(message)));
        let texts = fields.get("tools").map(Value::to_string).into_iter().chain(said);
        texts.flat_map(|text| self.prompt_ids(&text)).collect()
    }
}
