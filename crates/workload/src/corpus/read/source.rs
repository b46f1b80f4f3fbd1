//! A corpus's bytes: from a file or a pipe, unpacked, as UTF-8 with plain line breaks.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use sha2::{Digest, Sha256};
use twox_hash::XxHash3_64;

use crate::corpus::spool::trouble;

const BUFFER_BYTES: usize = 1 << 18;

/// It can be read any number of times: a pipe is copied to a temporary file first.
#[derive(Clone)]
pub(super) struct Source {
    file: Arc<File>,
    /// A log may grow while it is read. Every pass sees it as it was when opened.
    length: u64,
}

pub(super) struct Digests {
    pub sha256: String,
    /// Known only to those who have the file, even where its SHA-256 is published.
    pub secret: u64,
}

pub(super) fn unreadable(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "ends in the middle of its compressed data; fetch or pack it again".into(),
        _ => format!("can't be read: {error}"),
    }
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = if path == Path::new("-") {
            if io::stdin().is_terminal() {
                return Err("is a terminal; pipe a corpus in, or name a file".into());
            }
            copy(io::stdin().lock())?
        } else {
            let file = File::open(path).map_err(unreadable)?;
            match file.metadata().map_err(unreadable)? {
                found if found.is_file() => file,
                found if found.is_dir() => {
                    return Err("is a folder; name one file, or pipe several in with `cat`".into());
                }
                _ => copy(file)?,
            }
        };
        Self::of(file)
    }

    fn of(file: File) -> Result<Self, String> {
        Ok(Self { length: file.metadata().map_err(unreadable)?.len(), file: Arc::new(file) })
    }

    fn raw(&self) -> impl BufRead + use<> {
        BufReader::with_capacity(BUFFER_BYTES, Cursor { source: self.clone(), offset: 0 })
    }

    pub fn digests(&self) -> io::Result<Digests> {
        let (mut raw, mut sha256, mut secret) = (self.raw(), Sha256::new(), XxHash3_64::new());
        while let chunk @ [_, ..] = raw.fill_buf()? {
            sha256.update(chunk);
            secret.write(chunk);
            let length = chunk.len();
            raw.consume(length);
        }
        let sha256 = tailmark_util::hash::hex(&sha256.finalize());
        Ok(Digests { sha256, secret: secret.finish() })
    }

    fn unpacked(&self) -> io::Result<Box<dyn BufRead>> {
        let mut raw = self.raw();
        let unpacked: Box<dyn Read> = match raw.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::with_buffer(raw)?)
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
                return Err(io::Error::other("of compressed files, gzip and zstd are read; pipe it in unpacked"));
            }
            _ => return Ok(Box::new(raw)),
        };
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, unpacked)))
    }

    /// The file, unpacked if need be, where it is Parquet.
    pub fn parquet(&self) -> Result<Option<File>, String> {
        let is_parquet = |bytes: &mut dyn BufRead| {
            let magic = |head: &[u8]| head.starts_with(b"PAR1") && head.get(4).is_some_and(|next| *next < b' ');
            bytes.fill_buf().map(magic).map_err(unreadable)
        };
        if is_parquet(&mut self.raw())? {
            return self.file.try_clone().map(Some).map_err(unreadable);
        }
        let mut unpacked = self.unpacked().map_err(unreadable)?;
        is_parquet(&mut unpacked)?.then(|| copy(unpacked)).transpose()
    }

    /// Bytes that are not UTF-8 pass through, for the row that has them to deal with.
    pub fn text(&self) -> io::Result<impl BufRead + use<>> {
        let mut bytes = self.unpacked()?;
        let without_mark = match bytes.fill_buf()? {
            [1..=255, 0, _, 0, ..] => Some(encoding_rs::UTF_16LE),
            [0, 1..=255, 0, _, ..] => Some(encoding_rs::UTF_16BE),
            _ => None,
        };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(without_mark).bom_override(true).utf8_passthru(true).strip_bom(true);
        Ok(BufReader::with_capacity(BUFFER_BYTES, PlainBreaks { inner: decoder.build(bytes), is_after_return: false }))
    }
}

fn copy(mut from: impl Read) -> Result<File, String> {
    let mut file = tempfile::tempfile().map_err(trouble)?;
    io::copy(&mut from, &mut file).and_then(|_| file.rewind()).map_err(|error| match error.kind() {
        io::ErrorKind::StorageFull => trouble(error),
        _ => unreadable(error),
    })?;
    Ok(file)
}

struct Cursor {
    source: Source,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = (self.source.length - self.offset).min(buffer.len() as u64) as usize;
        let count = self.source.file.read_at(&mut buffer[..room], self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// Turns CRLF and CR into LF.
struct PlainBreaks<R> {
    inner: R,
    is_after_return: bool,
}

impl<R: Read> Read for PlainBreaks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.inner.read(buffer)?;
            if count == 0 || (!self.is_after_return && memchr::memchr(b'\r', &buffer[..count]).is_none()) {
                return Ok(count);
            }
            let mut kept = 0;
            for at in 0..count {
                let byte = buffer[at];
                if !(self.is_after_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.is_after_return = byte == b'\r';
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}
