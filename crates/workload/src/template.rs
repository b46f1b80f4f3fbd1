//! A model's chat template, rendered as the transformers library does.
//!
//! It gives a corpus's lengths before a server is asked. Once one has counted a prompt, its own count decides.

use std::io;
use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, Error, ErrorKind};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};
use serde_json::{Map, Value, json};
use tailmark_util::file::read_text;
use tailmark_util::{ParseError, ParseResult, ensure};

use crate::corpus::content::{role_of, text_part};
use crate::corpus::text_of;

/// Steps that a template may take, so that a downloaded one can't loop for ever.
const FUEL: u64 = 1_000_000;
const DEFAULT: &str = "default";
const WITH_TOOLS: &str = "tool_use";

pub(crate) struct ChatTemplate {
    jinja: Environment<'static>,
    special_tokens: Map<String, Value>,
    /// It finds a message's text only in a list of parts, as those of vision models do.
    takes_parts: bool,
}

impl ChatTemplate {
    pub fn in_folder(folder: &Path) -> ParseResult<Self> {
        let json = |name| read_text(&folder.join(name)).ok().and_then(|text| text.parse().ok()).unwrap_or(Value::Null);
        let (config, processor) = (json("tokenizer_config.json"), json("chat_template.json"));
        let in_config = |name: &str| match &config["chat_template"] {
            Value::Array(named) => named.iter().find(|one| one["name"] == name)?["template"].as_str(),
            single => single.as_str().or(processor["chat_template"].as_str()).filter(|_| name == DEFAULT),
        };
        let own_file = read_text(&folder.join("chat_template.jinja")).ok();
        let default = own_file.as_deref().or(in_config(DEFAULT)).ok_or("the tokenizer has no chat template")?;
        let mut jinja = environment().map_err(fault)?;
        jinja.add_template_owned(DEFAULT, without_generation_tags(default)).map_err(fault)?;
        if let Some(source) = in_config(WITH_TOOLS) {
            jinja.add_template_owned(WITH_TOOLS, without_generation_tags(source)).map_err(fault)?;
        }
        let mut special_tokens = Map::from_iter(["bos_token", "eos_token"].map(|name| (name.into(), "".into())));
        for (name, token) in config.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("_token")) {
            special_tokens.extend(token.as_str().or(token["content"].as_str()).map(|it| (name.clone(), it.into())));
        }
        let mut template = Self { jinja, special_tokens, takes_parts: false };
        if template.shows_a_question().is_err() {
            template.takes_parts = true;
            template.shows_a_question()?;
        }
        Ok(template)
    }

    fn shows_a_question(&self) -> ParseResult<()> {
        const QUESTION: &str = "Is this question shown?";
        let chat = self.render(&[json!({ "role": "user", "content": QUESTION })], &Map::new())?;
        ensure!(chat.contains(QUESTION), "the chat template leaves out a message's text");
        Ok(())
    }

    /// A chat, up to where the reply begins.
    pub fn render(&self, messages: &[Value], fields: &Map<String, Value>) -> ParseResult<String> {
        let mut context = Value::from(self.special_tokens.clone());
        context["add_generation_prompt"] = true.into();
        context["documents"] = Value::Null;
        context["tools"] = fields.get("tools").cloned().unwrap_or_default();
        let taken = |message| {
            let mut taken = as_templates_take_it(message);
            if self.takes_parts {
                taken["content"] = json!([text_part(&taken["content"])]);
            }
            taken
        };
        context["messages"] = messages.iter().map(taken).collect();
        let own = fields.get("chat_template_kwargs").and_then(Value::as_object).into_iter().flatten();
        for (name, value) in fields.get_key_value("reasoning_effort").into_iter().chain(own) {
            context[name] = value.clone();
        }
        let with_tools = self.jinja.get_template(WITH_TOOLS).ok().filter(|_| fields.contains_key("tools"));
        let template = with_tools.map_or_else(|| self.jinja.get_template(DEFAULT), Ok);
        template.and_then(|template| template.render(Serde(context))).map_err(fault)
    }
}

/// Without the error's own words, which may quote a prompt.
fn fault(error: Error) -> ParseError {
    let line = error.line().map(|line| format!(" on its line {line}")).unwrap_or_default();
    format!("the chat template fails{line} ({})", error.kind()).into()
}

/// With Jinja2's meaning of what differs here.
fn environment() -> Result<Environment<'static>, Error> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    jinja.set_fuel(Some(FUEL));
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("raise_exception", |why: String| Err::<String, _>(Error::new(ErrorKind::InvalidOperation, why)));
    jinja.add_function("strftime_now", |format: String| {
        jiff::fmt::strtime::format(&format, &jiff::ZonedDateTime::now()).unwrap_or_default()
    });
    jinja.add_filter("tojson", to_json);
    jinja.add_test("iterable", |value: minijinja::Value| !value.is_none() && value.try_iter().is_ok());
    jinja.add_test("sequence", |value: minijinja::Value| value.is_undefined() || value.len().is_some());
    Ok(jinja)
}

/// They mark the assistant's text for training, and add nothing to it.
fn without_generation_tags(source: &str) -> String {
    let plain = |piece: &str| match piece.split_once("%}").map(|(tag, _)| tag.trim_matches(['-', '+']).trim()) {
        Some("generation") => piece.replacen("generation", "with", 1),
        Some("endgeneration") => piece.replacen("endgeneration", "endwith", 1),
        _ => piece.into(),
    };
    source.split("{%").map(plain).collect::<Vec<_>>().join("{%")
}

/// As servers hand a message over: its parts as one text, and the arguments of its calls parsed.
fn as_templates_take_it(message: &Value) -> Value {
    let mut taken = if message["role"].is_string() { message.clone() } else { json!({ "role": role_of(message) }) };
    if !message["content"].is_string() {
        taken["content"] = text_of(if message["role"].is_string() { &message["content"] } else { message }).into();
    }
    for call in taken.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(arguments) = call.pointer_mut("/function/arguments")
            && let Some(parsed) = arguments.as_str().and_then(|text| text.parse().ok())
        {
            *arguments = parsed;
        }
    }
    taken
}

/// As Python writes it. The built-in filter leaves out spaces and escapes HTML, which changes the count.
fn to_json(value: minijinja::Value, options: Kwargs) -> Result<String, Error> {
    let mut text = Vec::new();
    let written = match options.get::<Option<usize>>("indent")? {
        Some(width) => {
            let indent = " ".repeat(width.min(16));
            value.serialize(&mut Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(indent.as_bytes())))
        }
        None => {
            let given = options.get::<Option<Vec<String>>>("separators")?.and_then(|it| it.try_into().ok());
            let [item, key] = given.unwrap_or([", ".into(), ": ".into()]);
            value.serialize(&mut Serializer::with_formatter(&mut text, Separators { item, key }))
        }
    };
    written.map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))?;
    let text = String::from_utf8_lossy(&text);
    if options.get::<Option<bool>>("ensure_ascii")? != Some(true) {
        return Ok(text.into());
    }
    let escaped = |unit: u16| if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
    Ok(text.encode_utf16().map(escaped).collect())
}

struct Separators {
    item: String,
    key: String,
}

impl Formatter for Separators {
    fn begin_array_value<W: ?Sized + io::Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        out.write_all(if is_first { b"" } else { self.item.as_bytes() })
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(self.key.as_bytes())
    }
}
