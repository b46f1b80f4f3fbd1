//! The files of a corpus: one, or those of a folder in the order of their names.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tailmark_core::random::mix;
use tailmark_util::text::printable;
use tailmark_util::{ParseError, ParseResult, bail, ensure};

use super::layout::{Layout, Place, Record};
use super::source::Source;
use super::{Column, ReadOptions};

const EXTENSIONS: [&str; 6] = ["json", "jsonl", "ndjson", "csv", "tsv", "parquet"];

pub(super) struct Files {
    origins: Vec<Origin>,
    layouts: Vec<Layout>,
}

#[derive(Clone)]
enum Origin {
    Only(Source),
    /// It is open only while it is read, for a folder may hold more files than a process may have open.
    InFolder {
        path: PathBuf,
        length: u64,
    },
}

impl Origin {
    fn source(&self) -> ParseResult<Source> {
        match self {
            Self::Only(source) => Ok(source.clone()),
            Self::InFolder { path, length } => Ok(Source::open(path)?.cut_to(*length)),
        }
    }

    fn name(&self) -> Option<String> {
        let Self::InFolder { path, .. } = self else { return None };
        Some(printable(&path.file_name()?.to_string_lossy(), 100))
    }

    fn named(&self, problem: ParseError) -> ParseError {
        match self.name() {
            Some(name) => format!("{name}: {problem}").into(),
            None => problem,
        }
    }
}

impl Files {
    pub fn open(options: &ReadOptions) -> ParseResult<Self> {
        let path = options.fetched.as_deref().unwrap_or(Path::new(&options.place));
        let is_folder = options.place != "-" && path.is_dir();
        let origins = if is_folder { data_files(path)? } else { vec![Origin::Only(Source::open(path)?)] };
        let layout = |origin: &Origin| {
            let name = origin.name().unwrap_or_else(|| options.place.clone());
            origin.source().and_then(|source| Layout::of(&source, &name, options)).map_err(|it| origin.named(it))
        };
        let layouts: Vec<_> = origins.par_iter().map(layout).collect();
        let layouts = layouts.into_iter().collect::<ParseResult<Vec<_>>>()?;
        let kind = |layout: &Layout| layout.name().trim_end_matches(" Lines");
        if let Some(other) = layouts.iter().position(|layout| kind(layout) != kind(&layouts[0])) {
            let [one, other] = [0, other].map(|at| (origins[at].name().unwrap_or_default(), layouts[at].name()));
            bail!("has files of several formats ({} is {}, and {} is {}); name one", one.0, one.1, other.0, other.1);
        }
        Ok(Self { origins, layouts })
    }

    /// That of the first file, which stands for all.
    pub fn layout(&self) -> &Layout {
        &self.layouts[0]
    }

    pub fn layout_at(&self, place: Place) -> &Layout {
        &self.layouts[place.file as usize]
    }

    pub fn describe(&self, place: Place) -> String {
        let line = self.layout_at(place).place(place.number);
        self.origins[place.file as usize].name().map_or_else(|| line.clone(), |name| format!("{line} of {name}"))
    }

    pub fn records(&self, columns: &[Column]) -> impl Iterator<Item = ParseResult<Record>> {
        self.origins.iter().zip(&self.layouts).zip(0..).flat_map(|((origin, layout), file)| {
            let records = origin.source().and_then(|source| layout.records(&source, columns));
            records.unwrap_or_else(|problem| Box::new(std::iter::once(Err(problem)))).map(move |record| match record {
                Ok(record) => Ok(Record { place: Place { file, ..record.place }, ..record }),
                Err(problem) => Err(origin.named(problem)),
            })
        })
    }

    /// A job that gives [`Source::digests`]. A folder's SHA-256 is that of what `sha256sum` prints for its files.
    pub fn digests(&self) -> impl FnOnce() -> ParseResult<(String, u64)> + use<> {
        let origins = self.origins.clone();
        move || {
            let (mut listing, mut secret) = (Sha256::new(), 0);
            for origin in &origins {
                let own = origin.source()?.digests()?;
                let Some(name) = origin.name() else { return Ok(own) };
                listing.update(format!("{}  {name}\n", own.0));
                secret = mix(secret, own.1);
            }
            Ok((tailmark_util::hash::hex(&listing.finalize()), secret))
        }
    }
}

/// A folder also holds licences and notes, so here names decide.
pub(crate) fn is_data_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.');
    !name.starts_with('.') && extension.is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

fn data_files(folder: &Path) -> ParseResult<Vec<Origin>> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<ParseResult<Vec<_>>>()?;
    paths.retain(|path| is_data_file(path) && path.is_file());
    paths.sort();
    ensure!(!paths.is_empty(), "is a folder without a .json, .jsonl, .csv or .parquet file; name a file");
    paths.into_iter().map(|path| Ok(Origin::InFolder { length: path.metadata()?.len(), path })).collect()
}
