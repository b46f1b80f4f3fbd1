//! A file's hash, as `sha256sum` gives it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};
use tailmark_core::HashedFile;
use tailmark_util::file::FileError;
use tailmark_util::hash::hex;

pub fn hash_file(path: &Path) -> Result<HashedFile, FileError> {
    let unreadable = |error| FileError::new(path, format_args!("can't be read: {error}"));
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(FileError::new(path, "is not a plain file"));
    }
    let (mut reader, mut hash) =
        (BufReader::with_capacity(1 << 20, File::open(path).map_err(unreadable)?), Sha256::new());
    while let bytes @ [_, ..] = reader.fill_buf().map_err(unreadable)? {
        let length = bytes.len();
        hash.update(bytes);
        reader.consume(length);
    }
    Ok(HashedFile { path: path.to_string_lossy().into(), sha256: hex(&hash.finalize()) })
}
