//! Bytes kept out of memory, in a file without a name that goes when the process does.

use std::fs::File;
use std::io;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use tailmark_util::ParseError;

const BUFFER_BYTES: usize = 1 << 18;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    offset: u64,
    bytes: u32,
}

impl Extent {
    pub fn len(self) -> usize {
        self.bytes as usize
    }
}

#[derive(Default)]
pub(crate) struct Spool {
    /// Made when first needed, so that a trace of lengths needs no temporary folder.
    file: Option<BufWriter<File>>,
    length: u64,
}

impl Spool {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<Extent> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?)),
        };
        file.write_all(bytes)?;
        let extent = Extent { offset: self.length, bytes: bytes.len() as u32 };
        self.length += bytes.len() as u64;
        Ok(extent)
    }

    /// Makes what was appended readable.
    pub fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), Write::flush)
    }

    pub fn read(&self, extent: Extent) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; extent.bytes as usize];
        self.file.iter().try_for_each(|file| file.get_ref().read_exact_at(&mut bytes, extent.offset))?;
        Ok(bytes)
    }
}

pub(crate) fn spool_error(error: io::Error) -> ParseError {
    format!("needs a temporary file, which failed ({error}); set TMPDIR to a folder with room").into()
}
