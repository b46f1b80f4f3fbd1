//! Compares stored results: several candidates with one baseline, or the arms of an experiment.

use std::path::PathBuf;

use serde::{Serialize, Serializer};
use tailmark_analysis::result::{GoodputRank, ResultKind};
use tailmark_analysis::{Outcome, RunSet};
use tailmark_core::{Slo, Warning, metric};
use tailmark_store::files::kind_of;
use tailmark_store::{Arms, load_arms, load_run_set};
use tailmark_util::file::shown;

use super::runs::with_metrics;
use super::{AnyComparison, Compared, compare, compare_runs, outcome_of_all};
use crate::error::{Error, refuse_if};
use crate::open::NamedResult;
use crate::spec::{Spec, VerdictSpec};

crate::spec! {
    /// Which stored results to compare, and how to judge them.
    pub struct CompareSpec {
        /// The baseline: a result of any kind or tool, a CSV table of runs, a folder of them, or EXPERIMENT.json:ARM. An experiment alone compares its arms with its first
        baseline: PathBuf = key(CommandLine, Harmless).positional().value("BASE");
        /// The candidates, in the same forms; each is compared with the baseline
        currents: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("CURRENT");
        /// Rank the results by their goodput under these limits, as in ttft_p99:2s,tpot_p99:50ms
        slo: Option<Slo> = key(Own, Harmless).value("LIMITS").table_joint(":");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
        verdict: VerdictSpec;
    }
}

/// Candidates, each set against its baseline. It serializes as the first comparison with the worst gate of all.
#[derive(Clone, Debug)]
pub struct Comparisons {
    /// One for each candidate.
    pub each: Vec<AnyComparison>,
    /// By goodput, where an SLO was given.
    pub ranking: Vec<GoodputRank>,
    outcome: Outcome,
}

impl CompareSpec {
    /// Reads the results and compares them.
    pub fn run(&self) -> Result<Comparisons, Error> {
        self.validate()?;
        let kind = match kind_of(&self.baseline) {
            None | Some(ResultKind::Experiment | ResultKind::SimSweep | ResultKind::Tune) => {
                return self.compare_runs();
            }
            Some(kind) => kind,
        };
        let (noun, is_of_answers) = (kind.noun(), matches!(kind, ResultKind::Eval | ResultKind::Drift));
        if is_of_answers && (self.currents.is_empty() || self.slo.is_some()) {
            return Err(Error::usage(format!("BASE is {noun}, so CURRENT must be one too, and --slo does not apply")));
        } else if self.slo.is_some() {
            return Err(Error::usage(format!("{noun} is compared under its own SLO; remove --slo")));
        } else if !is_of_answers && self.currents.len() != 1 {
            return Err(Error::usage(format!("{} is {noun}; give another to compare it with", shown(&self.baseline))));
        }
        let baseline = NamedResult::read_as(&self.baseline, Some(kind))?;
        let against = |path: &PathBuf| compare(&baseline, &NamedResult::read_as(path, Some(kind))?, &self.verdict);
        Ok(self.judged(self.currents.iter().map(against).collect::<Result<_, _>>()?, Vec::new()))
    }

    fn judged(&self, all: Vec<Compared>, ranking: Vec<GoodputRank>) -> Comparisons {
        let outcome = outcome_of_all(&all, &self.verdict);
        Comparisons { each: all.into_iter().map(|it| it.comparison).collect(), ranking, outcome }
    }

    fn compare_runs(&self) -> Result<Comparisons, Error> {
        let Arms { groups, main } = if self.currents.is_empty() { self.load_arms()? } else { self.load_files()? };
        let (mut all, mut ranking) = (Vec::new(), Vec::new());
        for sets in &groups {
            let is_bare_table = |runs: &&RunSet| runs.setups.is_empty() && runs.resolve(metric::GOODPUT).is_none();
            if let Some(table) = sets.iter().find(is_bare_table).filter(|_| self.slo.is_some()) {
                let problem = "is a table without goodput_tok_s, and has no requests to judge";
                return Err(Error::usage(format!("--slo: {} {problem}", table.name)));
            }
            let sets: Vec<_> = sets.iter().collect();
            all.extend(compare_runs(&sets, &self.verdict, &main)?);
            if self.slo.is_some() {
                ranking.extend(tailmark_analysis::rank(&sets, &self.verdict.rules(sets[0], 1)?));
            }
        }
        Ok(self.judged(all, ranking))
    }

    fn with_metrics(&self, runs: RunSet) -> Result<RunSet, Error> {
        with_metrics(runs, self.slo.as_ref(), &self.verdict)
    }

    fn load_files(&self) -> Result<Arms, Error> {
        let load = |path: &PathBuf| self.with_metrics(load_run_set(std::slice::from_ref(path))?);
        let (baseline, candidates) =
            rayon::join(|| load(&self.baseline), || self.currents.iter().map(load).collect::<Result<Vec<_>, _>>());
        Ok(Arms { groups: vec![[baseline?].into_iter().chain(candidates?).collect()], main: Vec::new() })
    }

    fn load_arms(&self) -> Result<Arms, Error> {
        let (mut groups, main) = load_arms(&self.baseline)?.map(|arms| (arms.groups, arms.main)).unwrap_or_default();
        // A stage that was skipped has arms without runs.
        groups.retain(|arms| arms.len() > 1 && arms.iter().all(|arm| !arm.entries.is_empty()));
        refuse_if!(groups.is_empty(), "give a BASE and a CURRENT, or one experiment with runs in at least two arms");
        if self.slo.is_some() && groups.len() > 1 {
            return Err(Error::usage("--slo ranks the arms of one load; name them, as in EXPERIMENT.json:ARM/LOAD"));
        }
        let complete = |arms: Vec<RunSet>| arms.into_iter().map(|arm| self.with_metrics(arm)).collect();
        Ok(Arms { groups: groups.into_iter().map(complete).collect::<Result<_, _>>()?, main })
    }
}

impl Comparisons {
    /// That of the worst candidate, with `on_inconclusive` applied.
    pub fn outcome(&self) -> Outcome {
        self.outcome.clone()
    }

    /// Of all the comparisons, without repeats.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut distinct = Vec::new();
        for warning in self.each.iter().flat_map(AnyComparison::warnings) {
            if !distinct.contains(warning) {
                distinct.push(warning.clone());
            }
        }
        distinct
    }
}

impl Serialize for Comparisons {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            first: Option<AnyComparison>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            comparisons: &'a [AnyComparison],
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            ranking: &'a [GoodputRank],
        }
        let (mut first, worst) = (self.each.first().cloned(), self.each.iter().filter_map(AnyComparison::gate).max());
        match &mut first {
            Some(AnyComparison::Runs(it) | AnyComparison::Capacities(it)) => it.gate = worst,
            Some(AnyComparison::Sweeps { comparison, .. }) => comparison.whole.gate = worst,
            Some(AnyComparison::Answers(it)) => it.gate = worst,
            None => {}
        }
        let comparisons = if self.each.len() > 1 { &self.each[..] } else { &[] };
        Document { first, comparisons, ranking: &self.ranking }.serialize(serializer)
    }
}
