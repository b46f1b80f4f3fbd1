//! What the files and folders that a user names hold.

use std::path::{Path, PathBuf};

use tailmark_analysis::result::experiment::{ArmResult, Experiment};
use tailmark_analysis::result::{ImportedRun, RunResult};
use tailmark_util::file::read_long_text;
use tailmark_util::text::{counted, printable};
use tailmark_util::{FileError, ParseResult, bail};

use crate::files::folder::{ends_in, entries, name_of};
use crate::import::first_damage;
use crate::tables::{RunTable, parse_runs};
use crate::{AnyResult, ResultError, parse_foreign};

const MAX_NAMED: usize = 8;
const AIPERF_SUMMARY: &str = "_aiperf.json";
/// vLLM may write the same run again, for a dashboard.
pub(super) const DASHBOARD_COPY: &str = ".pytorch.json";
const OTHER_TOOLS: &str = "or a result of vllm bench serve, SGLang, GuideLLM or AIPerf";

pub(crate) enum Content {
    /// With the place that its first run has in the file.
    Result(Box<RunResult>, usize),
    /// With the place of the arm that is meant.
    Arm(Box<Experiment>, usize),
    Table(RunTable),
    Foreign(Vec<ImportedRun>),
}

impl Content {
    pub fn measurement(&self) -> Option<&RunResult> {
        match self {
            Self::Result(result, _) => Some(result),
            Self::Arm(experiment, at) => Some(&experiment.arms[*at].result),
            Self::Table(_) | Self::Foreign(_) => None,
        }
    }

    pub fn is_copy_of(&self, other: &Self) -> bool {
        match (self, other, self.measurement().zip(other.measurement())) {
            (.., Some((own, other))) => own.started_at == other.started_at && own.runs == other.runs,
            (Self::Table(own), Self::Table(other), _) => own.runs == other.runs,
            _ => false,
        }
    }
}

/// Each with its file's own path.
pub(crate) fn read_all(paths: &[PathBuf]) -> Result<Vec<(PathBuf, Content)>, FileError> {
    let mut contents = Vec::new();
    for path in paths {
        contents.extend(if path.is_dir() { read_folder(path)? } else { vec![read(path)?] });
    }
    Ok(contents)
}

/// The summary and the records, if AIPerf wrote this folder. It leaves its inputs and tables there too.
pub(crate) fn of_aiperf(paths: &[PathBuf]) -> Option<Vec<PathBuf>> {
    let names: Vec<_> = paths.iter().map(|path| name_of(path)).collect();
    let is_wanted = |path: &&PathBuf| {
        let name = name_of(path);
        let summary = name.strip_suffix(".jsonl").map(|stem| format!("{stem}{AIPERF_SUMMARY}"));
        name.ends_with(AIPERF_SUMMARY) || summary.is_some_and(|summary| names.contains(&summary))
    };
    let wanted: Vec<_> = paths.iter().filter(is_wanted).cloned().collect();
    let has_more = names.iter().any(|name| name == "inputs.json" || name.ends_with("_aiperf.csv"));
    (has_more && !wanted.is_empty()).then_some(wanted)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let paths = entries(folder)?;
    let is_readable = |path: &&PathBuf| path.is_file() && ends_in(path, &[".json", ".jsonl", ".csv", ".tsv"]);
    let own = paths.iter().filter(is_readable).filter(|path| !ends_in(path, &[DASHBOARD_COPY])).cloned();
    let of_subfolders = paths.iter().filter_map(|path| of_aiperf(&entries(path).ok()?)).flatten();
    Ok(of_aiperf(&paths).unwrap_or_else(|| own.chain(of_subfolders).collect()))
}

fn read_folder(folder: &Path) -> Result<Vec<(PathBuf, Content)>, FileError> {
    let (tables, others): (Vec<_>, Vec<_>) =
        files_in(folder)?.into_iter().partition(|file| name_of(file).ends_with("sv"));
    let mut contents = Vec::new();
    for file in others {
        if name_of(&file).ends_with(".jsonl") {
            // Any other file of lines, such as a corpus, has no part in the folder's runs.
            let text = read_long_text(&file)?;
            let runs =
                parse_foreign(&text, &file.to_string_lossy()).or_else(|| first_damage(&text).map(Err)).transpose();
            contents.extend(runs.map_err(FileError::of(&file))?.map(|runs| (file, Content::Foreign(runs))));
        } else {
            contents.push(read(&file)?);
        }
    }
    for table in tables {
        // It holds the same runs again, as GuideLLM's table or as an export.
        if contents.iter().all(|(file, _)| name_of(file).ends_with("sv") || file.file_stem() != table.file_stem()) {
            contents.push(read(&table)?);
        }
    }
    if contents.is_empty() {
        return Err(FileError::new(folder, "holds no .json or .csv file; give a result, a table, or a folder of them"));
    }
    Ok(contents)
}

pub(crate) fn read(path: &Path) -> Result<(PathBuf, Content), FileError> {
    let (path, part) = split_part(path);
    let content = parse(&read_long_text(&path)?, &path, part.as_deref()).map_err(FileError::of(&path))?;
    Ok((path, content))
}

fn parse(text: &str, path: &Path, part: Option<&str>) -> ParseResult<Content> {
    if let Some(runs) = parse_foreign(text, &path.to_string_lossy()) {
        let mut runs = runs?;
        let picked = part.map(|part| pick_run(runs.len(), part)).transpose()?;
        return Ok(Content::Foreign(if let Some(at) = picked { vec![runs.swap_remove(at)] } else { runs }));
    }
    let is_json = text.trim_start().starts_with('{') || ends_in(path, &[".json", ".jsonl"]);
    let result = match is_json.then(|| AnyResult::parse(text)) {
        None => None,
        Some(Ok(AnyResult::Run(result))) => Some(result),
        Some(Ok(AnyResult::Experiment(experiment))) => {
            return pick_arm(&experiment, part).map(|at| Content::Arm(experiment, at));
        }
        Some(Ok(other)) => return Err(other.refusal_as_runs()),
        Some(Err(error @ ResultError::NotAResult(_))) => bail!("{error}, {OTHER_TOOLS}"),
        Some(Err(error)) => bail!("{error}"),
    };
    result.as_deref().map_or(Ok(()), require_merged)?;
    match (result, part) {
        (Some(mut result), Some(part)) if result.plan.imported.is_some() => {
            let at = pick_run(result.runs.len(), part)?;
            result.runs = vec![result.runs.swap_remove(at)];
            result.plan = result.runs[0].origin.as_ref().map_or(result.plan, |origin| origin.plan());
            Ok(Content::Result(result, at))
        }
        (_, Some(_)) => bail!("is not an experiment, so it has no arms; give its name alone"),
        (Some(result), None) => Ok(Content::Result(result, 0)),
        (None, None) => parse_runs(text).map(Content::Table),
    }
}

pub(crate) fn require_merged(result: &RunResult) -> ParseResult<()> {
    if result.plan.shard.is_some() {
        bail!("is only shard {} of a measurement; join the shards with `tailmark merge` first", result.plan.shard_id());
    }
    Ok(())
}

/// `FILE:ARM` or `FILE:N` as its two parts, unless a file has that whole name.
fn split_part(path: &Path) -> (PathBuf, Option<String>) {
    let text = path.to_string_lossy();
    let mut splits = text.match_indices(':').map(|(at, _)| (PathBuf::from(&text[..at]), Some(text[at + 1..].into())));
    splits.find(|(file, _)| !path.exists() && file.is_file()).unwrap_or((path.into(), None))
}

fn pick_run(runs: usize, wanted: &str) -> ParseResult<usize> {
    let place = wanted.parse().ok().filter(|number| (1..=runs).contains(number)).map(|number| number - 1);
    let (has, wanted) = (counted(runs as u64, "run"), printable(wanted, 40));
    place.ok_or_else(|| format!("has {has}, and none is '{wanted}'; name one by its number from 1, as FILE:N").into())
}

fn pick_arm(experiment: &Experiment, wanted: Option<&str>) -> ParseResult<usize> {
    let places = |applies: &dyn Fn(&ArmResult) -> bool| {
        (0..experiment.arms.len()).filter(|at| applies(&experiment.arms[*at])).collect::<Vec<_>>()
    };
    let exact = places(&|arm| Some(arm.label().as_str()) == wanted);
    let found = if exact.is_empty() { places(&|arm| wanted.is_none_or(|name| arm.name == name)) } else { exact };
    let names: Vec<_> = experiment.arms.iter().take(MAX_NAMED).map(ArmResult::label).collect();
    let more = if experiment.arms.len() > names.len() { ", and more" } else { "" };
    match found[..] {
        [only] => Ok(only),
        _ => bail!("is an experiment; name one of its arms as FILE:ARM, from {}{more}", names.join(", ")),
    }
}
