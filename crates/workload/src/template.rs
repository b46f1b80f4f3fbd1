//! A model's chat template, rendered as the transformers library does.
//!
//! It matters only where a server reports no token counts; otherwise the server's own count decides.

use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind};
use serde_json::{Value, json};
use tailmark_record::store::read_text;

/// Steps that a template may take, so that a downloaded one can't loop for ever.
const FUEL: u64 = 1_000_000;

pub(crate) struct ChatTemplate {
    source: String,
    bos_token: String,
    eos_token: String,
}

impl ChatTemplate {
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let config = read_text(&folder.join("tokenizer_config.json")).ok();
        let config: Value = config.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let in_config = || match &config["chat_template"] {
            Value::Array(named) => named.iter().find(|one| one["name"] == "default")?["template"].as_str(),
            single => single.as_str(),
        };
        let token = |name: &str| config[name].as_str().or(config[name]["content"].as_str()).unwrap_or("").to_string();
        let source = read_text(&folder.join("chat_template.jinja")).ok().or_else(|| in_config().map(String::from))?;
        Some(Self { source, bos_token: token("bos_token"), eos_token: token("eos_token") })
    }

    /// A chat of one user message, up to where the reply begins.
    pub fn render(&self, message: &str) -> Option<String> {
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().ok()?);
        jinja.set_fuel(Some(FUEL));
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |why: String| {
            Err::<String, _>(Error::new(ErrorKind::InvalidOperation, why))
        });
        jinja.add_function("strftime_now", |format: String| {
            jiff::fmt::strtime::format(&format, &jiff::ZonedDateTime::now()).unwrap_or_default()
        });
        let context = json!({
            "messages": [{ "role": "user", "content": message }],
            "add_generation_prompt": true,
            "bos_token": self.bos_token,
            "eos_token": self.eos_token,
        });
        jinja.render_str(&self.source, Serde(context)).ok()
    }
}
