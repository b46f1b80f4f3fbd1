//! A corpus that has been read, before its tokens are counted.

use std::collections::{HashMap, HashSet};
use std::io;
use std::num::NonZeroU32;

use tailmark_core::random::mix;
use tailmark_core::{Api, Nanos};
use tailmark_util::file::FileError;

use crate::corpus::content::{api_by_shape, has_images, is_constrained};
use crate::corpus::read::{Reader, read_back};
use crate::corpus::spool::{Extent, Spool, trouble};
use crate::corpus::token_lengths::{chain, hash};
use crate::corpus::varint::{pack, unpack};
use crate::corpus::{Blocks, Corpus, CorpusRow, CorpusSource, Input, ReadOptions, Row, Selection, TokenCounter, Turn};

/// Where a row's content is.
pub(crate) enum Body {
    /// One request without text or fields. Traces have millions of these, and they take no room.
    Lengths {
        prompt: u32,
        output: Option<u32>,
        limit: Option<u32>,
        api: Option<Api>,
        blocks: Option<PackedBlocks>,
    },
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

    pub fn sample(&self, row: &Row) -> io::Result<CorpusRow> {
        match &row.body {
            Body::Spooled(extent) => read_back(&self.spool.read(*extent)?).map_err(io::Error::other),
            Body::Lengths { prompt, output, limit, api, blocks } => Ok(CorpusRow {
                time: row.time.map(|time| self.zero + time),
                route: row.route.map(|route| self.routes.list[route as usize].clone()),
                model: row.model.map(|model| self.models.list[usize::from(model)].clone()),
                stream: row.stream,
                api: *api,
                fields: Default::default(),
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
    pub(crate) shelf: ContentStore,
    pub(crate) first_rows: Vec<CorpusRow>,
}

impl RawCorpus {
    /// Parses all of the file. Rows come in its order, or by time where they have one.
    pub fn load(reading: &ReadOptions) -> Result<Self, FileError> {
        let reader = Reader::open(reading)?;
        let (mut rows, mut shelf) = (Vec::new(), ContentStore::default());
        let origin = reader.scan(Draft::of, |Draft { mut row, route, model, bytes }| {
            row.route = route.map(|route| shelf.routes.number(route));
            row.model = model.map(|model| shelf.models.number(model).try_into()).transpose().map_err(|_| {
                "names more than the limit of 65,536 models; if that column is something else, give --column model="
            })?;
            match &mut row.body {
                Body::Spooled(extent) => *extent = shelf.spool.append(&bytes).map_err(trouble)?,
                Body::Lengths { blocks: Some(blocks), .. } => {
                    blocks.offset = shelf.ids.len();
                    shelf.ids.extend(bytes);
                }
                Body::Lengths { .. } => {}
            }
            rows.push(row);
            Ok(())
        })?;
        shelf.spool.flush().map_err(|error| reading.error(trouble(error)))?;
        if !rows.is_sorted_by_key(|row| row.time) {
            rows.sort_by_key(|row| row.time);
        }
        if rows[0].time.is_some() != rows[rows.len() - 1].time.is_some() {
            return Err(
                reading.error("has rows with a time and rows without; give all one, or --column time= to do without")
            );
        }
        Ok(Self { origin, selection: reading.selection.clone(), rows, shelf, first_rows: reader.first_rows })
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

    pub fn samples(&self) -> impl Iterator<Item = io::Result<CorpusRow>> {
        self.rows.iter().map(|row| self.shelf.sample(row))
    }

    /// Leaves out the rows whose first prompt is that of an earlier row, and gives their number.
    pub fn drop_duplicates(&mut self) -> usize {
        let (before, mut seen) = (self.rows.len(), HashSet::new());
        self.rows.retain(|row| row.identity.is_none_or(|identity| seen.insert(identity)));
        before - self.rows.len()
    }

    /// Counts tokens on all cores, leaves out prompts that are too long, and stops once it has `most_rows` rows.
    pub fn measure(self, counter: &dyn TokenCounter, most_rows: usize) -> Result<Corpus, FileError> {
        let name = self.origin.name.clone();
        Corpus::measure(self, counter, most_rows).map_err(|problem| FileError::new(name.as_ref(), problem))
    }
}

/// As much of a row as can be made apart from the others.
struct Draft {
    row: Row,
    route: Option<String>,
    model: Option<String>,
    /// What its body will point to.
    bytes: Vec<u8>,
}

impl Draft {
    fn of(sample: CorpusRow) -> Self {
        let mut row = Row {
            time: sample.time,
            model: None,
            stream: sample.stream,
            api: api_by_shape(&sample).and(sample.api),
            has_text: sample.has_text(),
            has_images: has_images(&sample),
            is_constrained: is_constrained(&sample),
            bytes: 0,
            route: None,
            identity: identity(&sample).and_then(|identity| identity.try_into().ok()),
            body: Body::Spooled(Extent::default()),
        };
        let bytes = match &sample.turns[..] {
            [Turn { input: Input::Tokens(prompt), reply, think: None, output_tokens, output_limit, .. }]
                if reply.is_empty() && sample.fields.is_empty() =>
            {
                let (output, limit, api) = (*output_tokens, *output_limit, sample.api);
                let ids = sample.blocks.as_ref().map(|blocks| pack(&blocks.ids)).unwrap_or_default();
                let tokens = sample.blocks.and_then(|blocks| NonZeroU32::new(blocks.tokens));
                let blocks = tokens.map(|tokens| PackedBlocks { tokens, bytes: ids.len() as u32, offset: 0 });
                row.body = Body::Lengths { prompt: *prompt, output, limit, api, blocks };
                ids
            }
            _ => {
                let line = sample.to_line();
                row.bytes = line.len() as u32;
                line
            }
        };

        Self { row, route: sample.route, model: sample.model, bytes }
    }
}

/// Equal for rows with the same first prompt. Text that is made up for a row is unlike any other.
fn identity(sample: &CorpusRow) -> Option<u64> {
    let prompt = match (&sample.turns[0].input, &sample.blocks) {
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
    Some(sample.fields.get("tools").map_or(prompt, |tools| mix(prompt, hash(&tools.to_string()))))
}
