//! Finds tailmark's own results in a folder, among whatever else it holds.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use regex::regex;
use serde::de::IgnoredAny;
use tailmark_util::file::read_text;
use tailmark_util::text::decode;
use tailmark_util::{FileError, ParseError};

use super::is_being_written;
use super::read::{AnyResult, ResultError};

/// How deep results are looked for, since downloaded artifacts come in folders.
pub(crate) const MAX_DEPTH: usize = 3;
const HEAD_BYTES: u64 = 256;

/// Whether the file's name has one of these endings, in either case.
pub(crate) fn ends_in(path: &Path, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name_of(path).ends_with(ending))
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let entries = std::fs::read_dir(folder).map_err(|error| FileError::new(folder, ParseError::from(error)))?;
    // Editors and archivers leave hidden files beside the real ones.
    let is_visible = |path: &PathBuf| !name_of(path).starts_with(['.', '~']);
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_visible).collect();
    paths.sort();
    Ok(paths)
}

/// What `summarise` makes of each result in `folder` and three levels under it, in the order of their paths.
///
/// A result that can't be read gives its error, and other files give nothing. Each core holds one result at a time.
pub fn read_folder<T: Send>(
    folder: &Path,
    summarise: impl Fn(&Path, AnyResult) -> Result<T, FileError> + Sync,
) -> Result<Vec<Result<T, FileError>>, FileError> {
    let paths = json_files(folder, MAX_DEPTH)?;
    Ok(paths.par_iter().filter_map(|path| Some(read_own(path)?.and_then(|it| summarise(path, it)))).collect())
}

fn json_files(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, FileError> {
    let mut files = Vec::new();
    for path in entries(folder)?.into_iter().filter(|path| !ends_in(path, &[".raw"])) {
        if path.is_file() {
            let is_json = ends_in(&path, &[".json"]);
            files.extend(is_json.then(|| path.strip_prefix(".").unwrap_or(&path).to_path_buf()));
        } else if depth > 0 && !path.is_symlink() {
            // A subfolder that can't be read is as unrelated as any other file.
            files.extend(json_files(&path, depth - 1).unwrap_or_default());
        }
    }
    Ok(files)
}

/// `None` for a file that tailmark did not write.
fn read_own(path: &Path) -> Option<Result<AnyResult, FileError>> {
    let has_label = |text: &str| regex!(r#""format"\s*:\s*"tailmark/"#).is_match(text);
    let mut head = Vec::new();
    File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).ok()?;
    let head = Some(decode(&head)).filter(|head| head.trim_start().starts_with('{'))?;
    let is_running = is_being_written(path);
    // Another program may have sorted the keys, so the label need not be in the head.
    let text = match read_text(path) {
        Ok(text) => Some(text).filter(|text| has_label(text))?,
        Err(error) => return has_label(&head).then_some(Err(error)),
    };
    match AnyResult::parse(&text) {
        Err(ResultError::NotAResult(_)) if serde_json::from_str::<IgnoredAny>(&text).is_ok() => None,
        Err(ResultError::NotAResult(why)) => Some(Err(FileError::new(path, format!("is a damaged result: {why}")))),
        parsed => Some(parsed.map(|result| result.running_if(is_running)).map_err(FileError::of(path))),
    }
}
