//! A row's cells, made into a [`CorpusRow`].

use serde_json::Value;
use tailmark_core::{Api, Nanos};
use tailmark_util::table::parse_flag;
use tailmark_util::text::printable;
use tailmark_util::{ParseResult, bail, ensure};

use super::cells::{Cells, discard_misfits, discard_misfits_of_prompt, is_blank, spelled};
use super::chat::{is_withheld, is_withheld_in, wrap_bare_tools};
use super::column_roles::{Key, Role, key_of};
use super::dialect::{Dialect, MOONCAKE_BLOCK_TOKENS};
use super::history::{whole_text, with_history};
use super::notes::Note;
use super::{chat, image, strip_unknown_keys, turn_graph};
use crate::corpus::blocks::{PIECE_TOKENS, chain, hash};
use crate::corpus::content::{api_by_shape, is_assistants, message};
use crate::corpus::row::{MAX_CALLS, TOO_MANY_CALLS};
use crate::corpus::{Blocks, CorpusRow, Input, Turn};

const MAX_TURNS: usize = 1000;
const MAX_NAME_CHARS: usize = 400;
pub(super) const NO_PROMPT: &str = "has no prompt, messages or prompt length";

pub(super) struct RowBuilder<'a> {
    pub dialect: &'a Dialect,
    pub notes: &'a mut Vec<Note>,
}

impl RowBuilder<'_> {
    /// `None` for a row that is left out, with a note that says why.
    pub fn build(&mut self, mut cells: Cells) -> ParseResult<Option<CorpusRow>> {
        let has_place_for_content = cells.keys().any(|key| key.role.is_content());
        let call = cells.take_as(Role::Call, name_of).map(|call| path_of(&call));
        let route = cells.take_as(Role::Route, name_of).map(|route| path_of(&route));
        let mut built = CorpusRow {
            time: self.dialect.time(&cells)?,
            model: cells.take_as(Role::Model, name_of),
            stream: cells.take(Role::Stream).map(|value| flag(&value)).transpose()?,
            ..CorpusRow::default()
        };
        let given_api = cells.take_as(Role::Api, |api| api.as_str()?.parse().ok());
        let called_api = call.iter().chain(&route).find_map(|call| api_called(call));
        built.route = route.or(call);
        discard_misfits(&mut cells);
        built.is_agent = cells.name(Role::Turns) == Some("model_calls");
        built.turns = self.turns(&mut cells, built.is_agent)?;
        if built.turns.is_empty() {
            self.notes.push(Note::NoPrompt);
            return if has_place_for_content { Ok(None) } else { Err(NO_PROMPT.into()) };
        }
        ensure!(built.is_agent || built.turns.len() <= MAX_TURNS, "exceeds the limit of 1,000 turns");
        ensure!(built.turns.len() <= MAX_CALLS, "{TOO_MANY_CALLS}");
        if built.turns.len() == 1 {
            cells.discard(Role::Think);
        }
        self.add_images(&mut built.turns, &mut cells)?;
        built.turns.iter_mut().try_for_each(|turn| self.tidy_messages(turn))?;
        if cells.fields.get_mut("tools").is_some_and(wrap_bare_tools) {
            self.notes.push(Note::BareTools);
        }
        if let Some(fields) = cells.take_as(Role::Fields, |it| it.as_object().cloned()) {
            cells.fields.extend(fields);
        }
        built.fields = std::mem::take(&mut cells.fields);
        built.api = given_api.or_else(|| api_by_shape(&built)).or(called_api);
        let (has_text, generates) = (built.has_text(), built.api.is_none_or(Api::generates));
        for turn in &mut built.turns {
            match turn.input {
                Input::Tokens(_) if has_text => bail!("has turns with text and turns without"),
                // A session would come apart without one of its calls.
                Input::Tokens(_) if built.is_agent => {}
                Input::Tokens(tokens) if tokens == 0 || (generates && turn.output_tokens == Some(0)) => {
                    self.notes.push(Note::NoTokens);
                    return Ok(None);
                }
                _ => turn.output_tokens = turn.output_tokens.filter(|tokens| *tokens > 0),
            }
        }
        if built.is_agent {
            turn_graph::check(&built.turns)?;
        }
        if let Input::Tokens(tokens) = built.turns[0].input {
            built.blocks = self.blocks(&mut cells, tokens)?;
        }
        self.notes.extend(cells.into_unused().map(Note::Unused));
        Ok(Some(built))
    }

    fn add_images(&self, turns: &mut [Turn], cells: &mut Cells) -> ParseResult<()> {
        let has_text = turns.iter().any(Turn::has_text);
        // A number under such a name is how many there were.
        let is_count = |value: &Value| value.is_number() || value.as_str().is_some_and(|it| it.parse::<u32>().is_ok());
        let images = cells.take_as(Role::Image, |images| (has_text && !is_count(images)).then(|| images.clone()));
        images.map_or(Ok(()), |images| image::attach(images, self.dialect.folder.as_deref(), turns))
    }

    /// Takes a pause from the turn's messages, and leaves in them only what an API defines.
    fn tidy_messages(&mut self, turn: &mut Turn) -> ParseResult<()> {
        let asked = if let Input::Messages(messages) = &mut turn.input { &mut messages[..] } else { &mut [] };
        for keys in asked.iter_mut().filter_map(Value::as_object_mut).filter(|keys| keys.len() > 2) {
            let as_pause = |(name, value): (&String, &Value)| {
                let key = key_of(name, &[]).filter(|key| key.role == Role::Think && value.is_number())?;
                Some((name.clone(), key))
            };
            if let Some((name, key)) = keys.iter().find_map(as_pause) {
                turn.think = turn.think.or(self.pause(keys.shift_remove(&name).map(|value| (key, value)).as_ref())?);
            }
        }
        image::convert_image_parts(asked, self.dialect.folder.as_deref())?;
        let removed = asked.iter_mut().chain(&mut turn.reply).flat_map(strip_unknown_keys);
        self.notes.extend(removed.map(Note::Unused));
        Ok(())
    }

    fn pause(&mut self, cell: Option<&(Key, Value)>) -> ParseResult<Option<Nanos>> {
        let is_bare = |(key, _): &(Key, Value)| key.name == "delay" && key.unit.is_none();
        self.notes.extend(cell.is_some_and(is_bare).then_some(Note::BareDelay));
        cell.map(|cell| self.dialect.pause(cell)).transpose()
    }

    fn turns(&mut self, cells: &mut Cells, is_agent: bool) -> ParseResult<Vec<Turn>> {
        let is_conversation = cells
            .get(Role::Messages)
            .is_some_and(|(key, list)| !["messages", ""].contains(&key.name) || list[0].get("from").is_some());
        let mut turns = match cells.take(Role::Turns) {
            Some(Value::Array(list)) if list[0].get("role").or(list[0].get("from")).is_some() => {
                chat::session(chat::messages(list)?)
            }
            Some(Value::Array(list)) => {
                (1..).zip(list).map(|it| self.listed_turn(it, cells, is_agent)).collect::<Result<_, _>>()?
            }
            _ => match self.input(cells)? {
                Some(Input::Messages(messages))
                    if !cells.has(Role::Reply) && (is_conversation || messages.last().is_some_and(is_assistants)) =>
                {
                    chat::session(messages)
                }
                input => return self.only_turn(cells, input),
            },
        };
        match &mut turns[..] {
            [] => {}
            [only] if only.output_tokens.is_none() && only.prompt_tokens.is_none() => self.complete(only, cells)?,
            all => {
                let limit = self.limit(cells)?;
                let pause = self.pause(cells.get(Role::Think))?;
                [Role::PromptTokens, Role::OutputTokens].into_iter().for_each(|role| cells.discard(role));
                all.iter_mut().for_each(|turn| turn.output_limit = turn.output_limit.or(limit));
                all.iter_mut().skip(1).for_each(|turn| turn.think = turn.think.or(pause));
            }
        }
        turns.iter_mut().take(1).for_each(|first| add_system(first, cells));
        Ok(turns)
    }

    fn only_turn(&mut self, cells: &mut Cells, input: Option<Input>) -> ParseResult<Vec<Turn>> {
        let mut turn = Turn::from(input.unwrap_or(Input::Tokens(0)));
        let is_given = cells.has(Role::PromptTokens) || turn.input != Input::Tokens(0);
        self.complete(&mut turn, cells)?;
        if turn.input == Input::Tokens(0) {
            match turn.prompt_tokens.take() {
                Some(tokens) => turn.input = Input::Tokens(tokens + self.prefix_tokens(cells)?),
                None if is_given => {}
                None => return Ok(Vec::new()),
            }
        }
        add_system(&mut turn, cells);
        Ok(vec![turn])
    }

    fn prefix_tokens(&mut self, cells: &mut Cells) -> ParseResult<u32> {
        if !cells.adds_prefix() {
            return Ok(0);
        }
        let tokens = self.count(cells, Role::PrefixTokens)?.unwrap_or(0);
        cells.take(Role::PrefixTokens);
        self.notes.extend((tokens > 0).then_some(Note::UnsharedPrefix));
        Ok(tokens)
    }

    fn listed_turn(&mut self, (number, value): (usize, Value), row: &mut Cells, is_agent: bool) -> ParseResult<Turn> {
        let turn = match value {
            Value::String(text) => Ok(Some(Input::Messages(vec![message("user", text)]).into())),
            Value::Object(object) if is_agent => turn_graph::read(number - 1, object, |object| {
                self.turn_of(Cells::of_object(object, &[]), (number == 1).then_some(row))
            }),
            Value::Object(object) => self.turn_of(Cells::of_object(object, &[]), (number == 1).then_some(row)),
            _ => Ok(None),
        };
        turn.and_then(|turn| turn.ok_or(NO_PROMPT.into())).map_err(|problem| format!("turn {number}: {problem}").into())
    }

    /// A first turn is given its `row`, which takes its blocks.
    fn turn_of(&mut self, mut cells: Cells, row: Option<&mut Cells>) -> ParseResult<Option<Turn>> {
        discard_misfits_of_prompt(&mut cells);
        let input = self.input(&mut cells)?;
        let mut turns = self.only_turn(&mut cells, input)?;
        self.add_images(&mut turns, &mut cells)?;
        if let Some(row) = row.filter(|_| cells.ids.is_some()) {
            row.ids = cells.ids.take();
            row.put(Role::BlockTokens, PIECE_TOKENS.into());
        }
        self.notes.extend(cells.into_unused().map(|name| Note::Unused(format!("turns.{name}"))));
        Ok(turns.pop())
    }

    /// The text of a prompt, or the length of one that is given as token ids.
    fn input(&mut self, cells: &mut Cells) -> ParseResult<Option<Input>> {
        let takes_more = cells.name(Role::Prompt).is_some_and(|name| ["instruction", "question", ""].contains(&name));
        let is_weak = cells.name(Role::Prompt).is_some_and(|name| ["text", "content", "message"].contains(&name));
        let has_counts = cells.has(Role::PromptTokens) || cells.has(Role::Usage);
        if has_counts && cells.name(Role::Prompt) == Some("message") {
            // A logger's own remark, such as "request finished".
            cells.discard(Role::Prompt);
        }
        let is_unread = |(key, ids): &(Key, Value)| key.is_token_ids() && ids.is_string() && !is_blank(ids);
        if cells.get(Role::Prompt).is_some_and(is_unread) {
            bail!("its token ids are not a whole list of numbers; save all of them, or their count");
        }
        let [first, second] = if is_weak { [Role::Input, Role::Prompt] } else { [Role::Prompt, Role::Input] };
        let order = [Role::Messages, first, second];
        let Some((role, value)) = order.into_iter().find_map(|role| Some((role, cells.take(role)?))) else {
            return Ok(None);
        };
        let input = match value {
            Value::String(text) if role == Role::Messages && text.starts_with(['[', '{']) => {
                bail!("its messages are not JSON");
            }
            Value::String(text) => Input::Text(whole_text(text, takes_more, cells)),
            Value::Array(list) if list.iter().all(Value::is_u64) => {
                let block = |ids: &[Value]| ids.iter().filter_map(Value::as_u64).fold(hash("ids"), chain) >> 16;
                cells.ids = Some(list.chunks(PIECE_TOKENS as usize).map(block).collect());
                cells.discard(Role::BlockTokens);
                cells.put(Role::BlockTokens, PIECE_TOKENS.into());
                self.notes.push(Note::TokenIds);
                Input::Tokens(list.len() as u32)
            }
            Value::Array(list) if list.iter().all(Value::is_string) => {
                self.notes.extend((list.len() > 1).then_some(Note::Joined));
                Input::Text(list.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"))
            }
            Value::Array(list) => Input::Messages(chat::messages(list)?),
            other => {
                let advice =
                    if other.is_number() { "; if it is a length, give --column prompt_tokens=NAME" } else { "" };
                bail!("its {role} is {}, not text{advice}", printable(&other.to_string(), 40));
            }
        };
        let is_lost = match &input {
            Input::Text(text) => is_withheld(text),
            Input::Messages(messages) => messages.iter().any(is_withheld_in),
            Input::Tokens(_) => false,
        };
        if is_lost && has_counts {
            self.notes.push(Note::Withheld);
            return Ok(None);
        }
        Ok(Some(with_history(input, cells)))
    }

    /// Adds what a row records of its request and the reply.
    fn complete(&mut self, turn: &mut Turn, cells: &mut Cells) -> ParseResult<()> {
        let (reply, usage) = cells.take(Role::Reply).map(chat::reply).unwrap_or_default();
        let usage = cells.take(Role::Usage).or(usage).unwrap_or_default();
        let used = |names: &[&str]| spelled(&usage, names).and_then(|it| self.dialect.count(it).ok()?);
        // Anthropic counts cached tokens apart from the others.
        let cached = used(&["cache_read_input_tokens"]).into_iter().chain(used(&["cache_creation_input_tokens"]));
        let input_tokens = used(&["input_tokens"]).map(|fresh| fresh + cached.sum::<u32>());
        let prompt_tokens = self.count(cells, Role::PromptTokens)?.or(used(&["prompt_tokens"])).or(input_tokens);
        let output_tokens = self.count(cells, Role::OutputTokens)?.or(used(&["completion_tokens", "output_tokens"]));
        turn.prompt_tokens = match turn.input {
            Input::Tokens(1..) => None,
            Input::Tokens(0) => prompt_tokens,
            _ => prompt_tokens.filter(|tokens| *tokens > 0),
        };
        turn.output_tokens = output_tokens;
        turn.output_limit = turn.output_limit.or(self.limit(cells)?);
        turn.think = turn.think.or(self.pause(cells.get(Role::Think))?);
        if !reply.is_empty() {
            turn.reply = reply;
        }
        Ok(())
    }

    fn count(&self, cells: &Cells, role: Role) -> ParseResult<Option<u32>> {
        let count = cells.get(role).map(|(_, value)| self.dialect.count(value));
        count.unwrap_or(Ok(None)).map_err(|problem| format!("{role} {problem}").into())
    }

    /// Some servers take 0 or -1 for no limit.
    fn limit(&self, cells: &Cells) -> ParseResult<Option<u32>> {
        match cells.get(Role::MaxTokens) {
            Some((_, value)) if *value == -1 || *value == "-1" => Ok(None),
            _ => Ok(self.count(cells, Role::MaxTokens)?.filter(|limit| *limit > 0)),
        }
    }

    fn blocks(&mut self, cells: &mut Cells, prompt_tokens: u32) -> ParseResult<Option<Blocks>> {
        let id = |id: &Value| {
            let number = id.as_u64().or(id.as_i64().map(|id| id as u64));
            let whole = id.as_f64().filter(|id| id.fract() == 0.0).map(|id| id as u64);
            number.or(whole).or(id.as_str().map(|id| id.parse().unwrap_or_else(|_| hash(id))))
        };
        let listed = |list: Value| {
            list.as_array().and_then(|list| list.iter().map(id).collect()).ok_or("its blocks are not a list of ids")
        };
        let ids: Option<Vec<u64>> = cells.ids.take().map(Ok).or(cells.take(Role::Blocks).map(listed)).transpose()?;
        let Some(mut ids) = ids.filter(|ids| !ids.is_empty()) else { return Ok(None) };
        let tokens =
            self.count(cells, Role::BlockTokens)?.or(self.dialect.block_tokens).unwrap_or(MOONCAKE_BLOCK_TOKENS);
        ensure!(tokens != 0, "its blocks have 0 tokens");
        let needed = prompt_tokens.div_ceil(tokens) as usize;
        self.notes.extend((ids.len() > needed).then_some(Note::SpareBlocks));
        ids.truncate(needed);
        Ok(Some(Blocks { tokens, ids }))
    }
}

fn add_system(turn: &mut Turn, cells: &mut Cells) {
    let has_text = turn.has_text();
    let mut take = |role| cells.take_as(role, |it| (has_text && (it.is_string() || it.is_array())).then(|| it.clone()));
    // A prefix that is still there has no text to go before.
    let Some(system) = take(Role::System).or_else(|| take(Role::Prefix)) else { return };
    match &mut turn.input {
        Input::Text(text) => {
            turn.input = Input::Messages(vec![message("system", system), message("user", std::mem::take(text))]);
        }
        Input::Messages(messages) if messages[0]["content"] != system => messages.insert(0, message("system", system)),
        _ => {}
    }
}

fn name_of(value: &Value) -> Option<String> {
    match value {
        Value::String(name) if name.len() <= MAX_NAME_CHARS => Some(name.clone()),
        Value::String(name) => Some(name.chars().take(MAX_NAME_CHARS).collect()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A URL's host and query may hold a password or a key.
fn path_of(route: &str) -> String {
    let path = route.split_once("://").map_or(route, |(_, rest)| rest.find('/').map_or("/", |at| &rest[at..]));
    if path.contains('/') { path.split('?').next().unwrap_or(path) } else { path }.into()
}

fn api_called(call: &str) -> Option<Api> {
    match call.trim_end_matches('/').rsplit('/').next()? {
        "completions" if call.contains("/chat/") => Some(Api::Chat),
        name => Api::ALL.iter().copied().find(|api| api.capabilities().call_names.contains(&name)),
    }
}

fn flag(value: &Value) -> ParseResult<bool> {
    let word = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase());
    parse_flag(&word).ok_or_else(|| format!("stream is '{}', not true or false", printable(&word, 40)).into())
}
