//! A corpus that has been read, before its tokens are counted.

use std::collections::{HashMap, HashSet};
use std::io;
use std::num::{NonZeroU32, NonZeroU64};

use tailmark_core::random::mix;
use tailmark_core::{Api, Nanos};
use tailmark_util::FileError;

use super::blocks::{chain, hash, pack, unpack};
use super::content::{api_by_shape, has_images, is_constrained};
use super::read::{Reader, read_back};
use super::spool::{Extent, Spool, spool_error};
use super::{Blocks, CorpusRow, CorpusSource, Input, ReadOptions, Selection, Turn};

const TOO_MANY_MODELS: &str =
    "names more than the limit of 65,536 models; if that column is something else, give --column model=";

/// What is kept of a row in memory.
pub struct Row {
    /// From the first selected row.
    pub time: Option<Nanos>,
    /// Its place in [`Corpus::models`](super::Corpus::models).
    pub model: Option<u16>,
    pub stream: Option<bool>,
    /// Only where the row has tools, formats or parts that depend on it.
    pub api: Option<Api>,
    pub has_text: bool,
    pub has_images: bool,
    /// It is a session of an agent trace.
    pub is_agent: bool,
    /// It has tools, a response format or stop strings, so a reply can't be forced to a length.
    pub is_constrained: bool,
    /// As JSON; 0 for bare lengths.
    pub bytes: u32,
    pub(crate) route: Option<u32>,
    pub(crate) identity: Option<NonZeroU64>,
    pub(crate) body: Body,
}

/// Where a row's content is.
pub(crate) enum Body {
    /// One request without text or fields. Traces have millions of these, so they stay in memory.
    Lengths { prompt: u32, output: Option<u32>, limit: Option<u32>, api: Option<Api>, blocks: Option<PackedBlocks> },
    /// A line in the spool.
    Spooled(Extent),
}

pub(crate) struct PackedBlocks {
    pub tokens: NonZeroU32,
    bytes: u32,
    /// In [`ContentStore::ids`].
    offset: usize,
}

/// Each name once, by number.
#[derive(Default)]
pub(crate) struct Names {
    pub list: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Names {
    fn number(&mut self, name: String) -> u32 {
        let list = &mut self.list;
        *self.numbers.entry(name).or_insert_with_key(|name| {
            list.push(name.clone());
            list.len() as u32 - 1
        })
    }
}

/// The rows' contents.
#[derive(Default)]
pub(crate) struct ContentStore {
    pub spool: Spool,
    ids: Vec<u8>,
    pub routes: Names,
    pub models: Names,
    /// What the rows' times are counted from.
    pub zero: Nanos,
}

impl ContentStore {
    pub fn ids(&self, blocks: &PackedBlocks) -> impl Iterator<Item = u64> {
        unpack(&self.ids[blocks.offset..][..blocks.bytes as usize])
    }

    pub fn content(&self, row: &Row) -> io::Result<CorpusRow> {
        match &row.body {
            Body::Spooled(extent) => read_back(&self.spool.read(*extent)?).map_err(io::Error::other),
            Body::Lengths { prompt, output, limit, api, blocks } => Ok(CorpusRow {
                time: row.time.map(|time| self.zero + time),
                route: row.route.map(|route| self.routes.list[route as usize].clone()),
                model: row.model.map(|model| self.models.list[usize::from(model)].clone()),
                stream: row.stream,
                api: *api,
                fields: Default::default(),
                is_agent: false,
                blocks: blocks.as_ref().map(|it| Blocks { tokens: it.tokens.get(), ids: self.ids(it).collect() }),
                turns: vec![Turn { output_tokens: *output, output_limit: *limit, ..Input::Tokens(*prompt).into() }],
            }),
        }
    }
}

pub struct RawCorpus {
    pub(crate) origin: CorpusSource,
    pub(crate) selection: Selection,
    pub(crate) rows: Vec<Row>,
    pub(crate) store: ContentStore,
    pub(crate) first_rows: Vec<CorpusRow>,
}

impl RawCorpus {
    /// Parses all of the file. Rows come in its order, or by time where they have one.
    pub fn load(options: &ReadOptions) -> Result<Self, FileError> {
        let reader = Reader::open(options)?;
        let (mut rows, mut store) = (Vec::new(), ContentStore::default());
        let add = |PendingRow { mut row, route, model, bytes }| {
            row.route = route.map(|route| store.routes.number(route));
            row.model =
                model.map(|model| store.models.number(model).try_into()).transpose().or(Err(TOO_MANY_MODELS))?;
            match &mut row.body {
                Body::Spooled(extent) => *extent = store.spool.append(&bytes).map_err(spool_error)?,
                Body::Lengths { blocks: Some(blocks), .. } => {
                    blocks.offset = store.ids.len();
                    store.ids.extend(bytes);
                }
                Body::Lengths { .. } => {}
            }
            rows.push(row);
            Ok(())
        };
        let origin = reader.scan(PendingRow::of, add).map_err(|problem| options.error(problem))?;
        store.spool.flush().map_err(|error| options.error(spool_error(error)))?;
        if !rows.is_sorted_by_key(|row| row.time) {
            rows.sort_by_key(|row| row.time);
        }
        if rows[0].time.is_some() != rows[rows.len() - 1].time.is_some() {
            let advice = "give every row a time, or ignore times with --column time=";
            return Err(options.error(format!("has rows with a time and rows without; {advice}")));
        }
        Ok(Self { origin, selection: options.selection.clone(), rows, store, first_rows: reader.head.first_rows })
    }

    pub fn origin(&self) -> &CorpusSource {
        &self.origin
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// In seconds. `None` unless every row has one.
    pub fn times(&self) -> Option<Vec<f64>> {
        self.rows.iter().map(|row| Some(row.time?.secs())).collect()
    }

    pub fn contents(&self) -> impl Iterator<Item = io::Result<CorpusRow>> {
        self.rows.iter().map(|row| self.store.content(row))
    }

    /// Leaves out the rows whose first prompt is that of an earlier row, and gives their number.
    pub fn drop_duplicates(&mut self) -> usize {
        let (before, mut seen) = (self.rows.len(), HashSet::new());
        self.rows.retain(|row| row.identity.is_none_or(|identity| seen.insert(identity)));
        before - self.rows.len()
    }
}

/// As much of a row as can be made apart from the others.
struct PendingRow {
    row: Row,
    route: Option<String>,
    model: Option<String>,
    /// What its body will point to.
    bytes: Vec<u8>,
}

impl PendingRow {
    fn of(content: CorpusRow) -> Self {
        let mut row = Row {
            time: content.time,
            model: None,
            stream: content.stream,
            api: api_by_shape(&content).and(content.api),
            has_text: content.has_text(),
            is_agent: content.is_agent,
            has_images: has_images(&content),
            is_constrained: is_constrained(&content),
            bytes: 0,
            route: None,
            identity: identity(&content).and_then(|identity| identity.try_into().ok()),
            body: Body::Spooled(Extent::default()),
        };
        let bytes = match &content.turns[..] {
            [Turn { input: Input::Tokens(prompt), reply, think: None, output_tokens, output_limit, .. }]
                if reply.is_empty() && content.fields.is_empty() && !content.is_agent =>
            {
                let (output, limit, api) = (*output_tokens, *output_limit, content.api);
                let ids = content.blocks.as_ref().map(|blocks| pack(&blocks.ids)).unwrap_or_default();
                let tokens = content.blocks.and_then(|blocks| NonZeroU32::new(blocks.tokens));
                let blocks = tokens.map(|tokens| PackedBlocks { tokens, bytes: ids.len() as u32, offset: 0 });
                row.body = Body::Lengths { prompt: *prompt, output, limit, api, blocks };
                ids
            }
            _ => {
                let line = content.to_line();
                row.bytes = line.len() as u32;
                line
            }
        };
        Self { row, route: content.route, model: content.model, bytes }
    }
}

/// Equal for rows with the same first prompt. Text that is made up for a row is unlike any other.
fn identity(content: &CorpusRow) -> Option<u64> {
    let prompt = match (&content.turns[0].input, &content.blocks) {
        (Input::Text(text), _) => hash(text),
        (Input::Messages(messages), _) => match &messages[..] {
            [only] if only["role"] == "user" && only["content"].is_string() => hash(only["content"].as_str()?),
            _ => messages.iter().fold(0, |key, message| mix(key, hash(&message.to_string()))),
        },
        (Input::Tokens(tokens), Some(blocks)) if blocks.ids.len() >= tokens.div_ceil(blocks.tokens) as usize => {
            blocks.ids.iter().fold(mix(0, (*tokens).into()), |key, id| chain(key, *id))
        }
        (Input::Tokens(_), _) => return None,
    };
    Some(content.fields.get("tools").map_or(prompt, |tools| mix(prompt, hash(&tools.to_string()))))
}
