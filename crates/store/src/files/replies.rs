//! The replies of an eval or a drift check as JSON Lines, appended as they come.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tailmark_core::eval::{EvalResponse, Replies};
use tailmark_util::file::FileError;

use super::raw_folder;
use super::read_records::LINE_LIMIT_MIB;

#[derive(Serialize, Deserialize)]
struct Line<R> {
    key: String,
    pass: u64,
    #[serde(flatten)]
    reply: R,
}

pub fn replies_path(result: &Path) -> PathBuf {
    raw_folder(result).join("replies.jsonl")
}

pub struct ReplyLog {
    path: PathBuf,
    file: File,
}

impl ReplyLog {
    /// Goes on after the replies that are there.
    pub fn open(result: &Path) -> Result<Self, FileError> {
        let path = replies_path(result);
        let open = || {
            let mut file = File::options().append(true).create(true).open(&path)?;
            // A kill may have torn the last line.
            file.write_all(if file.metadata()?.len() > 0 { b"\n" } else { b"" }).map(|()| file)
        };
        Ok(Self { file: open().map_err(FileError::writing(&path))?, path })
    }

    pub fn append(&mut self, key: &str, pass: u64, reply: &EvalResponse) -> Result<(), FileError> {
        let mut line = serde_json::to_vec(&Line { key: key.into(), pass, reply }).expect("a reply is plain data");
        line.push(b'\n');
        self.file.write_all(&line).map_err(FileError::writing(&self.path))
    }

    pub fn append_all(&mut self, replies: &Replies) -> Result<(), FileError> {
        replies.iter().try_for_each(|((key, pass), reply)| self.append(key, *pass, reply))
    }
}

/// Of two replies to one question, the later holds. A torn line is a question that has none.
pub fn read_replies(result: &Path) -> Result<Replies, FileError> {
    let path = replies_path(result);
    let unreadable = |error| FileError::new(&path, format!("can't be read: {error}"));
    let mut reader = BufReader::new(File::open(&path).map_err(unreadable)?);
    let (mut replies, mut bytes) = (Replies::new(), Vec::new());
    for number in 1u64.. {
        bytes.clear();
        match (&mut reader).take(LINE_LIMIT_MIB << 20).read_until(b'\n', &mut bytes).map_err(unreadable)? as u64 {
            0 => break,
            length if length < LINE_LIMIT_MIB << 20 => {}
            _ => {
                let problem = format!("line {number} is longer than the limit of {LINE_LIMIT_MIB} MiB");
                return Err(FileError::new(&path, problem));
            }
        }
        let line = serde_json::from_slice::<Line<EvalResponse>>(&bytes);
        replies.extend(line.ok().map(|line| ((line.key, line.pass), line.reply)));
    }
    Ok(replies)
}
