//! Which shard a process is, by the variables that its scheduler sets.

use std::str::FromStr;

use tailmark_core::ShardId;
use tailmark_util::ParseError;
use tailmark_util::text::printable;

const OWN: &str = "TAILMARK_SHARD";
/// Kubernetes sets the index alone.
const KUBERNETES: [&str; 2] = ["JOB_COMPLETION_INDEX", "JOB_COMPLETIONS"];
/// Each launcher's index and count. Open MPI's come first, since inside a Slurm job it leaves Slurm's as they were.
const TASKS: [[&str; 2]; 3] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
];
/// A batch script has these too, though it is no task.
const SLURM_JOB: [&str; 2] = ["SLURM_PROCID", "SLURM_NTASKS"];

/// Gives a variable's value.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What `--shard` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShardChoice {
    Given(ShardId),
    /// With the number of shards, where the user gave it.
    Auto(Option<u32>),
}

impl FromStr for ShardChoice {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim().to_lowercase();
        match text.strip_prefix("auto") {
            Some("") => Ok(Self::Auto(None)),
            Some(count) => format!("0{count}").parse().map(|first: ShardId| Self::Auto(Some(first.count()))),
            None => text.parse().map(Self::Given),
        }
    }
}

impl ShardChoice {
    pub fn resolve(self, variables: Variables) -> Result<ShardId, ParseError> {
        let count = match self {
            Self::Given(id) => return Ok(id),
            Self::Auto(count) => count,
        };
        if let Some(own) = variables(OWN) {
            return own_id(&own);
        }
        let task = task(variables)?;
        // Each job of an array is also the only task of its own step.
        let found = match task.filter(|(_, tasks)| *tasks > Some(1)) {
            Some(task) => Some(task),
            None => array_job(variables)?.or(place(KUBERNETES, variables)?).or(task).or(place(SLURM_JOB, variables)?),
        };
        let (index, found_count) = found.ok_or(
            "no scheduler's variables are set; start it with srun, as a Slurm array or as an Indexed Job, or give I/N",
        )?;
        let unknown = format!("the number of shards is unknown; give auto/N, or set {}", KUBERNETES[1]);
        ShardId::new(index, count.or(found_count).ok_or(unknown)?)
    }
}

/// A launcher that sets no variables, such as `ssh HOST`, starts the only shard.
pub fn launched_as(variables: Variables) -> Result<ShardId, ParseError> {
    let task = task(variables)?;
    match (variables(OWN), task.or(place(SLURM_JOB, variables)?)) {
        (Some(own), _) => own_id(&own),
        (None, Some((index, Some(count)))) => ShardId::new(index, count),
        (None, _) => Ok(ShardId::ONLY),
    }
}

fn own_id(text: &str) -> Result<ShardId, ParseError> {
    text.parse().map_err(|why| format!("{OWN}: {why}").into())
}

fn number(name: &str, variables: Variables) -> Result<Option<u32>, ParseError> {
    let parse =
        |text: String| text.trim().parse().map_err(|_| format!("{name} is '{}', not a number", printable(&text, 40)));
    variables(name).filter(|text| !text.trim().is_empty()).map(parse).transpose().map_err(ParseError::from)
}

/// An index, and perhaps a count.
type Place = (u32, Option<u32>);

fn place([index, count]: [&str; 2], variables: Variables) -> Result<Option<Place>, ParseError> {
    number(index, variables)?.map(|index| Ok((index, number(count, variables)?))).transpose()
}

fn task(variables: Variables) -> Result<Option<Place>, ParseError> {
    let places = TASKS.map(|names| place(names, variables)).into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(places.into_iter().flatten().find(|(_, count)| count.is_some()))
}

fn array_job(variables: Variables) -> Result<Option<Place>, ParseError> {
    let read = |name: &str| number(&format!("SLURM_ARRAY_TASK_{name}"), variables);
    let (first, step, count) = (read("MIN")?.unwrap_or(0), read("STEP")?.unwrap_or(1).max(1), read("COUNT")?);
    Ok(read("ID")?.map(|id| (id.saturating_sub(first) / step, count)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(all: &str) -> impl Fn(&str) -> Option<String> {
        move |name| all.split(' ').find_map(|one| one.strip_prefix(name)?.strip_prefix('=').map(String::from))
    }

    fn resolved(choice: &str, all: &str) -> String {
        let id = choice.parse::<ShardChoice>().and_then(|it| it.resolve(&variables(all)));
        id.map_or_else(|why| why.to_string(), |id| id.to_string())
    }

    #[test]
    fn each_scheduler_names_its_shard() {
        let array = "SLURM_ARRAY_TASK_ID=5 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_STEP=2 SLURM_ARRAY_TASK_COUNT=4";
        for (choice, all, id) in [
            ("auto", "SLURM_PROCID=2 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=4", "2/4"),
            ("auto", "SLURM_PROCID=0 SLURM_NTASKS=1", "0/1"),
            ("auto", &format!("{array} SLURM_PROCID=0 SLURM_NTASKS=1"), "2/4"),
            ("auto", &format!("{array} SLURM_PROCID=0 SLURM_NTASKS=2"), "2/4"),
            ("auto", &format!("{array} SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=3"), "1/3"),
            ("auto", "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=6 SLURM_PROCID=0 SLURM_NTASKS=2", "3/6"),
            ("AUTO/4", "JOB_COMPLETION_INDEX=3", "3/4"),
            ("auto", "JOB_COMPLETION_INDEX=3 JOB_COMPLETIONS=5", "3/5"),
            ("1/2", "JOB_COMPLETION_INDEX=3", "1/2"),
        ] {
            assert_eq!(resolved(choice, all), id, "{all}");
        }
    }

    #[test]
    fn what_is_missing_or_wrong_is_named() {
        for (choice, all, words) in [
            ("auto", "", "no scheduler's variables"),
            ("auto", "JOB_COMPLETION_INDEX=3", "auto/N"),
            ("auto/2", "JOB_COMPLETION_INDEX=3", "the last of 2 is 1"),
            ("auto", "SLURM_PROCID=x", "SLURM_PROCID is 'x'"),
            ("automatic", "", "expected I/N"),
        ] {
            assert!(resolved(choice, all).contains(words), "{}", resolved(choice, all));
        }
    }

    #[test]
    fn a_launched_process_is_not_taken_for_the_job_that_launched_it() {
        assert_eq!(launched_as(&variables("SLURM_ARRAY_TASK_ID=2 JOB_COMPLETION_INDEX=1")), Ok(ShardId::ONLY));
    }
}
