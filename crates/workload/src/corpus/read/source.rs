//! A corpus's bytes: from a file or a pipe, unpacked, as UTF-8 with plain line breaks.

use std::fs::File;
use std::hash::Hasher;
use std::io;
use std::io::{BufRead, BufReader, IsTerminal, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tailmark_util::table::refuse_binary;
use tailmark_util::text::{decode, decoding};
use tailmark_util::{ParseResult, ensure};
use twox_hash::XxHash3_64;

use crate::corpus::generated::{AGENT_PRESET, agent_sessions};
use crate::corpus::spool::spool_error;

const BUFFER_BYTES: usize = 1 << 18;

/// It can be read any number of times: a pipe is copied to a temporary file first.
#[derive(Clone)]
pub(super) struct Source {
    file: Arc<File>,
    /// A log may grow while it is read. Every pass sees it as it was when opened.
    length: u64,
}

impl Source {
    pub fn open(path: &Path) -> ParseResult<Self> {
        let file = if path == Path::new("-") {
            ensure!(!io::stdin().is_terminal(), "is a terminal; pipe a corpus in, or name a file");
            copy(io::stdin().lock())?
        } else if path.as_os_str() == AGENT_PRESET {
            copy(&agent_sessions().flat_map(|row| row.to_line()).collect::<Vec<_>>()[..])?
        } else {
            let file = File::open(path)?;
            ensure!(!file.metadata()?.is_dir(), "is a folder; name one file");
            if file.metadata()?.is_file() { file } else { copy(file)? }
        };
        Ok(Self { length: file.metadata()?.len(), file: Arc::new(file) })
    }

    /// As it was when it had this length.
    pub fn cut_to(self, length: u64) -> Self {
        Self { length: length.min(self.length), ..self }
    }

    fn raw(&self) -> impl BufRead + use<> {
        BufReader::with_capacity(BUFFER_BYTES, Cursor { source: self.clone(), offset: 0 })
    }

    /// Its SHA-256, and a secret that is known only to those who have the file, even where that is published.
    pub fn digests(&self) -> io::Result<(String, u64)> {
        let (mut raw, mut sha256, mut secret) = (self.raw(), Sha256::new(), XxHash3_64::new());
        while let chunk @ [_, ..] = raw.fill_buf()? {
            sha256.update(chunk);
            secret.write(chunk);
            let length = chunk.len();
            raw.consume(length);
        }
        Ok((tailmark_util::hash::hex(&sha256.finalize()), secret.finish()))
    }

    fn unpacked(&self) -> io::Result<Box<dyn BufRead>> {
        let mut raw = self.raw();
        let unpacked: Box<dyn Read> = match raw.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::with_buffer(raw)?)
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
                return Err(io::Error::other("only gzip and zstd compression are supported; decompress it first"));
            }
            _ => return Ok(Box::new(raw)),
        };
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, unpacked)))
    }

    /// The file, unpacked if need be, where it is Parquet.
    pub fn parquet(&self) -> ParseResult<Option<File>> {
        let is_parquet = |head: &[u8]| head.starts_with(b"PAR1") && head.get(4).is_some_and(|next| *next < b' ');
        if is_parquet(self.raw().fill_buf()?) {
            return Ok(Some(self.file.try_clone()?));
        }
        let mut unpacked = self.unpacked()?;
        is_parquet(unpacked.fill_buf()?).then(|| copy(unpacked)).transpose()
    }

    /// Bytes that are not UTF-8 pass through, for the row that has them to deal with.
    pub fn text(&self) -> io::Result<impl BufRead + use<>> {
        let text = PlainBreaks { inner: decoding(self.unpacked()?)?, is_after_return: false };
        Ok(BufReader::with_capacity(BUFFER_BYTES, text))
    }

    /// The beginning of the text. `wanted` names the formats, for the error if it is no text.
    pub fn head(&self, wanted: &str) -> ParseResult<String> {
        let mut head = Vec::new();
        if self.text()?.take(BUFFER_BYTES as u64).read_to_end(&mut head)? == BUFFER_BYTES {
            head.truncate(head.iter().rposition(u8::is_ascii).unwrap_or(0));
        }
        let head = decode(&head);
        refuse_binary(&head, wanted).map(|()| head)
    }
}

fn copy(mut from: impl Read) -> ParseResult<File> {
    let mut file = tempfile::tempfile().map_err(spool_error)?;
    io::copy(&mut from, &mut file).and_then(|_| file.rewind()).map_err(|error| match error.kind() {
        io::ErrorKind::StorageFull => spool_error(error),
        _ => error.into(),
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
