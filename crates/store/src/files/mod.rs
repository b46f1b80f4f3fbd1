//! `NAME.json` and `NAME.raw/` on disk.
//!
//! A measurement is saved as it goes. Where its name is taken it grows beside the old one, as `NAME.partial.json`, and
//! takes the name only once it has succeeded.

pub(crate) mod folder;
mod logs;
mod output;
pub(crate) mod read;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use folder::read_folder;
pub use logs::{RecordLog, ReplyLog, read_records, read_replies, read_samples};
pub use output::{Output, OutputKind, PROFILE_HEADING, owner_of_raw_file};
pub use read::{kind_of, read_measurement, read_result};
use tailmark_analysis::result::experiment::ArmResult;
use tailmark_util::FileError;
use tailmark_util::file::{with_ending, write_json};
pub use tailmark_util::lock::Lock;

use self::output::has_content;

/// Thousands of replies may end at once.
pub const RECORDS_PER_WRITE: u64 = 1000;

/// The file of the records of run `index` (from 0) of the result at `result`.
pub fn records_path(result: &Path, index: usize) -> PathBuf {
    raw_folder(result).join(format!("run-{:03}.jsonl", index + 1))
}

/// The file of a run's samples, beside that of its `records`.
pub fn samples_path(records: &Path) -> PathBuf {
    records.with_extension("samples.jsonl")
}

fn replies_path(result: &Path) -> PathBuf {
    raw_folder(result).join("replies.jsonl")
}

/// The name that an experiment's arm would have as a result, from which its records are found.
pub(crate) fn arm_path(result: &Path, arm: &ArmResult) -> PathBuf {
    raw_folder(result).join(format!("{}.json", arm.folder.replace(['/', '\\'], "-")))
}

pub fn raw_folder(result: &Path) -> PathBuf {
    with_ending(result, ".raw")
}

fn partial_name(result: &Path, attempt: u32) -> PathBuf {
    with_ending(result, &if attempt == 1 { ".partial.json".into() } else { format!(".partial-{attempt}.json") })
}

/// The measurements that were meant to replace `result`, and did not succeed.
pub fn partial_results(result: &Path) -> impl Iterator<Item = PathBuf> {
    // One that was killed may have left only its folder, which holds the name too.
    let is_taken = |path: &PathBuf| path.exists() || raw_folder(path).exists();
    (1..).map(|attempt| partial_name(result, attempt)).take_while(is_taken).filter(|path| path.exists())
}

/// Whether a live process is writing the result at `path`. Ask before reading it, since it may end in between.
pub(crate) fn is_being_written(path: &Path) -> bool {
    // A measurement that grows beside an older result locks that one's name too.
    Lock::is_held(path) && !partial_results(path).any(|partial| Lock::is_held(&partial))
}

/// A result that is being written.
pub struct Store {
    output: Output,
    working: PathBuf,
    /// Of `working`, where that is not the output's own name.
    _lock: Option<Lock>,
}

impl Store {
    /// For a plain measurement that nothing is spent on beforehand.
    pub fn create(path: &Path) -> Result<Self, FileError> {
        Self::begin(Output::reserve(path, OutputKind::Measurement)?)
    }

    /// Under the output's own name if that is free, and else beside it.
    pub fn begin(output: Output) -> Result<Self, FileError> {
        let (mut working, mut lock) = (output.path.clone(), Ok(None));
        for attempt in 1.. {
            if lock.is_ok() && !has_content(&working) {
                match fs::create_dir(raw_folder(&working)) {
                    Ok(()) => break,
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    Err(error) => return Err(FileError::writing(&raw_folder(&working))(error)),
                }
            }
            working = partial_name(&output.path, attempt);
            lock = Lock::take(&working).map(Some);
        }
        Ok(Self { output, working, _lock: lock? })
    }

    /// For `--resume`: the result that was last written under this name, or beside it in order to replace it.
    pub fn reopen(output: Output) -> Result<Self, FileError> {
        let written = |path: PathBuf| Some((fs::metadata(&path).and_then(|it| it.modified()).ok()?, path));
        let names = partial_results(&output.path).chain(output.is_taken().then(|| output.path.clone()));
        let Some((_, working)) = names.filter_map(written).max() else {
            let problem = "does not exist, so there is nothing to resume; remove --resume to start";
            return Err(FileError::new(&output.path, problem));
        };
        let lock = (working != output.path).then(|| Lock::take(&working)).transpose()?;
        Ok(Self { output, working, _lock: lock })
    }

    /// A new result beside this one, which stays as it is unless the new one is published in its place.
    pub fn begin_again(self) -> Result<Self, FileError> {
        Self::begin(self.output)
    }

    /// The name that the result takes once it is published.
    pub fn wanted(&self) -> &Path {
        &self.output.path
    }

    /// Where the result is while it is being measured.
    pub fn path(&self) -> &Path {
        &self.working
    }

    pub fn begin_run(&self, index: usize) -> Result<RecordLog, FileError> {
        RecordLog::create(records_path(&self.working, index))
    }

    pub fn save(&self, result: &impl serde::Serialize) -> Result<(), FileError> {
        write_json(&self.working, result)
    }

    /// Gives the saved result its own name, in place of any older one. Wherever a kill falls, the new result has all
    /// its records under one of its names, and no result has another's.
    pub fn publish(&mut self) -> Result<(), FileError> {
        let wanted = &self.output.path;
        if self.working == *wanted {
            return Ok(());
        }
        // Another program may have written there during the measurement.
        self.output.kind.require_replaceable(wanted)?;
        let (from, to) = (raw_folder(&self.working), raw_folder(wanted));
        let replace = || {
            fs::create_dir_all(&to)?;
            // Only records and samples are removed: the folder may hold files of the user's.
            let old_runs = (0..).take_while(|index| records_path(wanted, *index).exists()).count();
            for records in (0..old_runs).rev().map(|index| records_path(wanted, index)) {
                remove_any(&samples_path(&records))?;
                fs::remove_file(records)?;
            }
            remove_any(wanted)?;
            for entry in fs::read_dir(&from)? {
                let entry = entry?;
                let (old, new) = (entry.path(), to.join(entry.file_name()));
                remove_any(&new)?;
                // Not every file system has links.
                fs::hard_link(&old, &new).or_else(|_| fs::rename(&old, &new))?;
            }
            fs::rename(&self.working, wanted)?;
            fs::remove_dir_all(&from)
        };
        replace().map_err(FileError::writing(wanted))?;
        self.working = wanted.clone();
        Ok(())
    }
}

fn remove_any(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
