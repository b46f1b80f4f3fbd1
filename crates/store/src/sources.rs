//! What the files and folders that a user names hold.

use std::fs;
use std::path::{Path, PathBuf};

use tailmark_analysis::result::experiment::{ArmResult, Experiment};
use tailmark_analysis::result::{ImportedRun, RunResult};
use tailmark_util::file::{FileError, read_long_text};
use tailmark_util::text::{counted, printable};

use crate::files::{AnyResult, parse_result};
use crate::tables::{RunTable, parse_runs};
use crate::{first_damage, parse_foreign};

const MAX_NAMED: usize = 8;
const AIPERF_SUMMARY: &str = "_aiperf.json";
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
            Self::Arm(study, at) => Some(&study.arms[*at].result),
            Self::Table(_) | Self::Foreign(_) => None,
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

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let entries = fs::read_dir(folder).map_err(|error| FileError::new(folder, format!("can't be read: {error}")))?;
    // Editors and archivers leave hidden files beside the real ones.
    let is_visible = |path: &PathBuf| !name_of(path).starts_with(['.', '~']);
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_visible).collect();
    paths.sort();
    Ok(paths)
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
    let is_wanted = |path: &&PathBuf| {
        let name = name_of(path);
        let is_readable = [".json", ".jsonl", ".csv", ".tsv"].iter().any(|ending| name.ends_with(ending));
        // vLLM may write the same run again, for a dashboard.
        path.is_file() && is_readable && !name.ends_with(".pytorch.json")
    };
    let of_subfolders = paths.iter().filter_map(|path| of_aiperf(&entries(path).ok()?)).flatten();
    Ok(of_aiperf(&paths).unwrap_or_else(|| paths.iter().filter(is_wanted).cloned().chain(of_subfolders).collect()))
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
            contents.extend(runs.map_err(|why| FileError::new(&file, why))?.map(|runs| (file, Content::Foreign(runs))));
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
    let content = parse(&read_long_text(&path)?, &path, part.as_deref());
    content.map(|content| (path.clone(), content)).map_err(|problem| FileError::new(&path, problem))
}

fn parse(text: &str, path: &Path, part: Option<&str>) -> Result<Content, String> {
    if let Some(runs) = parse_foreign(text, &path.to_string_lossy()) {
        let mut runs = runs?;
        let picked = part.map(|part| pick_run(runs.len(), part)).transpose()?;
        return Ok(Content::Foreign(if let Some(at) = picked { vec![runs.swap_remove(at)] } else { runs }));
    }
    let is_json =
        text.trim_start().starts_with('{') || [".json", ".jsonl"].iter().any(|it| name_of(path).ends_with(it));
    match (is_json.then(|| parse_result(text)), part) {
        (Some(Ok(AnyResult::Experiment(study))), _) => pick_arm(&study, part).map(|at| Content::Arm(study, at)),
        (Some(Err(problem)), _) if problem.starts_with("is not a result") => Err(format!("{problem}, {OTHER_TOOLS}")),
        (Some(Err(problem)), _) => Err(problem),
        (Some(Ok(AnyResult::Measurement(result))), _) if result.plan.shard.is_some() => Err(format!(
            "is only shard {} of a measurement; join the shards with `tailmark merge` first",
            result.plan.shard_id()
        )),
        (Some(Ok(AnyResult::Measurement(mut result))), Some(part)) if result.plan.imported.is_some() => {
            let at = pick_run(result.runs.len(), part)?;
            result.runs = vec![result.runs.swap_remove(at)];
            result.plan = result.runs[0].origin.as_ref().map_or(result.plan, |origin| origin.plan());
            Ok(Content::Result(result, at))
        }
        (_, Some(_)) => Err("is no study, so it has no arms; give its name alone".into()),
        (Some(Ok(AnyResult::Measurement(result))), None) => Ok(Content::Result(result, 0)),
        (None, None) => parse_runs(text).map(Content::Table),
    }
}

/// `FILE:ARM` or `FILE:N` as its two parts, unless a file has that whole name.
fn split_part(path: &Path) -> (PathBuf, Option<String>) {
    let text = path.to_string_lossy();
    let mut splits = text.match_indices(':').map(|(at, _)| (PathBuf::from(&text[..at]), Some(text[at + 1..].into())));
    splits.find(|(file, _)| !path.exists() && file.is_file()).unwrap_or((path.into(), None))
}

fn pick_run(runs: usize, wanted: &str) -> Result<usize, String> {
    let place = wanted.parse().ok().filter(|number| (1..=runs).contains(number)).map(|number| number - 1);
    let (has, wanted) = (counted(runs as u64, "run"), printable(wanted, 40));
    place.ok_or_else(|| format!("has {has}, and none is '{wanted}'; name one by its number from 1, as FILE:N"))
}

fn pick_arm(study: &Experiment, wanted: Option<&str>) -> Result<usize, String> {
    let places = |applies: &dyn Fn(&ArmResult) -> bool| {
        (0..study.arms.len()).filter(|at| applies(&study.arms[*at])).collect::<Vec<_>>()
    };
    let exact = places(&|cell| Some(cell.label().as_str()) == wanted);
    let found = if exact.is_empty() { places(&|cell| wanted.is_none_or(|name| cell.name == name)) } else { exact };
    let names: Vec<_> = study.arms.iter().take(MAX_NAMED).map(ArmResult::label).collect();
    let more = if study.arms.len() > names.len() { ", and more" } else { "" };
    match found[..] {
        [only] => Ok(only),
        _ => Err(format!("is a study; name one of its arms as FILE:ARM, from {}{more}", names.join(", "))),
    }
}
