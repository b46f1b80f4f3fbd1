//! Where an export goes: a stream, or a file that is replaced whole or not at all.

use std::fs::File;
use std::io;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tailmark_util::FileError;
use tailmark_util::file::{PRIVATE, Replacement, is_same_file};

use crate::corpus::read::is_data_file;

enum Stream {
    Plain(BufWriter<Box<dyn Write>>),
    Gzip(GzEncoder<File>),
    Zstd(zstd::Encoder<'static, File>),
}

pub struct Sink {
    name: PathBuf,
    stream: Stream,
    replacement: Option<Replacement>,
}

impl Sink {
    /// Messages call the `stream` standard output.
    pub fn stream(stream: impl Write + 'static) -> Self {
        let stream = Stream::Plain(BufWriter::new(Box::new(stream)));
        Self { name: "standard output".into(), stream, replacement: None }
    }

    /// Compressed where its name ends in `.gz` or `.zst`. Only its owner may read it, for it may hold what users wrote.
    pub fn file(path: &Path, source: &Path) -> Result<Self, FileError> {
        if is_same_file(path, source) {
            return Err(FileError::new(path, "is the input file; give --output another name"));
        }
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        if is_data_file(path) && is_same_file(folder, source) {
            return Err(FileError::new(path, "is inside the input folder; give --output another folder"));
        }
        let create = || {
            let (file, replacement) = Replacement::begin(path, PRIVATE)?;
            let stream = match path.extension().and_then(|extension| extension.to_str()) {
                Some("gz") => Stream::Gzip(GzEncoder::new(file, Compression::default())),
                Some("zst") => Stream::Zstd(zstd::Encoder::new(file, 0)?),
                _ => Stream::Plain(BufWriter::new(Box::new(file))),
            };
            Ok(Self { name: path.into(), stream, replacement: Some(replacement) })
        };
        create().map_err(FileError::writing(path))
    }

    pub(super) fn write(&mut self, line: &[u8]) -> Result<(), FileError> {
        let written = match &mut self.stream {
            Stream::Plain(stream) => stream.write_all(line),
            Stream::Gzip(encoder) => encoder.write_all(line),
            Stream::Zstd(encoder) => encoder.write_all(line),
        };
        unless_reader_left(written).map_err(FileError::writing(&self.name))
    }

    /// Gives its name.
    pub(super) fn close(self) -> Result<String, FileError> {
        let close = || {
            match self.stream {
                Stream::Plain(mut stream) => stream.flush()?,
                Stream::Gzip(encoder) => drop(encoder.finish()?),
                Stream::Zstd(encoder) => drop(encoder.finish()?),
            }
            self.replacement.map_or(Ok(()), Replacement::commit)
        };
        unless_reader_left(close()).map_err(FileError::writing(&self.name))?;
        Ok(self.name.to_string_lossy().into())
    }
}

/// As when the output is piped to `head`.
fn unless_reader_left(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
