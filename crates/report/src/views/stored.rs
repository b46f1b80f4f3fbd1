//! What each kind of stored result shows. Its command, `show` and `list` all go through [`ResultView`].

use tailmark_analysis::RunSet;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::sim_sweep::SimSweep;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::tune::TuneResult;
use tailmark_analysis::result::{LoadLevel, Noise, OverallVerdict, RunResult};
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{Engine, LoadModel, Plan, ServerInfo, Target};

use super::{capacity, eval, experiment, run, sim_sweep, sweep, tune};
use crate::charts::loads::knee;
use crate::format::{clause, counted, level, list, percent, printable, rounded, tally, when};
use crate::model::{Answer, Document};

/// What a view needs besides the result.
#[derive(Clone, Copy, Default)]
pub struct ViewOptions<'a> {
    /// A comparison shows every metric.
    pub all_metrics: bool,
    /// Of a plain measurement, where its records have explained its modes.
    pub noise: Option<&'a Noise>,
}

/// A result in a few words, for a row of `list`.
pub struct Synopsis {
    /// The model.
    pub model: String,
    /// The engine, its version and its URL.
    pub engine: String,
    pub simulated: bool,
    pub load: String,
    /// The one or two values that the result is about.
    pub finding: Option<String>,
}

impl Synopsis {
    fn new(target: &Target, server: &ServerInfo, load: String, finding: Option<String>) -> Self {
        let (version, url) = (clause(" ", server.version.as_ref(), ""), clause(" at ", target.url.as_ref(), ""));
        let engine = printable(&format!("{}{version}{url}", server.engine), 300);
        Self {
            model: printable(&target.model, 200),
            engine,
            simulated: server.engine == Engine::Simulator,
            load,
            finding,
        }
    }
}

/// The terminal's view of one kind of result.
pub trait ResultView {
    fn answer(&self) -> Answer;
    /// All that goes to standard output.
    fn text(&self, options: ViewOptions) -> Document;
    /// Without the first `shown` of the result's own.
    fn warnings(&self, shown: usize) -> Document;
    fn synopsis(&self) -> Synopsis;
}

fn short_load(plan: &Plan) -> String {
    match plan.imported.as_ref().map_or(Some(plan.shape), |origin| origin.shape) {
        _ if plan.course.is_some() => "a schedule".into(),
        Some(shape) if shape.replay_speed().is_some() => "a replay".into(),
        Some(LoadModel::Closed { concurrency }) => LoadLevel::Concurrency(concurrency).in_words(plan),
        Some(LoadModel::Open { rate, .. }) => LoadLevel::Rate(rate).in_words(plan),
        Some(LoadModel::Gated { .. }) | None => printable(&plan.load(), 40),
    }
}

impl ResultView for RunResult {
    fn answer(&self) -> Answer {
        run::answer(self)
    }

    fn text(&self, options: ViewOptions) -> Document {
        let noise = options.noise.cloned().unwrap_or_else(|| tailmark_analysis::noise(&RunSet::of("", self)));
        match self.plan.imported {
            Some(_) => run::imported(self, &noise),
            None => run::measurement(self, &noise, options.all_metrics),
        }
    }

    fn warnings(&self, shown: usize) -> Document {
        run::all_warnings(self, shown)
    }

    fn synopsis(&self) -> Synopsis {
        let mean = |key: &str| Some(rounded(key, self.summary.get(key)?.mean));
        let median = |it: Latency| Some(format!("{} p50 {}", it.label(), mean(&it.at(Stat::P50).key())?));
        let rate = mean(metric::THROUGHPUT).filter(|_| self.plan.target.api.generates()).or(mean(metric::REQUEST_RATE));
        let finding = match self.plan.shard {
            Some(_) => Some(format!("shard {}", self.plan.shard_id())),
            None if self.is_unfinished() => {
                Some(format!("{} of {} ended", self.runs.len(), counted(self.plan.repeat.get(), "run")))
            }
            None => list([rate, median(Latency::Ttft).or(median(Latency::E2e))]),
        };
        let mut synopsis = Synopsis::new(&self.plan.target, &self.environment.server, short_load(&self.plan), finding);
        if let Some(origin) = &self.plan.imported {
            (synopsis.engine, synopsis.simulated) = (format!("measured by {}", origin.tool), self.simulated);
        }
        synopsis
    }
}

impl ResultView for Sweep {
    fn answer(&self) -> Answer {
        sweep::answer(self)
    }

    fn text(&self, options: ViewOptions) -> Document {
        sweep::result(self, options.all_metrics)
    }

    fn warnings(&self, shown: usize) -> Document {
        sweep::warnings(self, shown)
    }

    fn synopsis(&self) -> Synopsis {
        let (plan, found) = (&self.series.plan, self.saturation);
        let sizes = || self.points.iter().map(|point| point.place.level.size());
        let ends = sizes().reduce(f64::min).zip(sizes().reduce(f64::max));
        let load = ends.map(|(low, high)| format!("{}–{} {}", level(low), level(high), self.by.unit(plan)));
        let of_slo = found.within_slo.map(|size| format!("SLO met up to {}", self.by.at(size).in_words(plan)));
        let finding = of_slo.or(found.knee.map(|it| format!("knee at {}", knee(it, self.by.unit(plan)))));
        let finding = finding.or(Some(counted(self.points.len(), "point")));
        Synopsis::new(&plan.target, &self.series.environment.server, load.unwrap_or_default(), finding)
    }
}

impl ResultView for CapacityResult {
    fn answer(&self) -> Answer {
        capacity::answer(self)
    }

    fn text(&self, _: ViewOptions) -> Document {
        capacity::result(self)
    }

    fn warnings(&self, shown: usize) -> Document {
        capacity::warnings(self, shown)
    }

    fn synopsis(&self) -> Synopsis {
        let plan = &self.series.plan;
        let finding = self
            .capacity
            .as_ref()
            .map(|it| format!("{}{}", it.level().in_words(plan), when(!it.confirmed, ", unconfirmed")));
        Synopsis::new(&plan.target, &self.series.environment.server, counted(self.steps.len(), "step"), finding)
    }
}

impl ResultView for Experiment {
    fn answer(&self) -> Answer {
        experiment::answer(self)
    }

    fn text(&self, options: ViewOptions) -> Document {
        experiment::result(self, options.all_metrics)
    }

    fn warnings(&self, _: usize) -> Document {
        experiment::warnings(self)
    }

    fn synopsis(&self) -> Synopsis {
        use OverallVerdict::{Better, Inconclusive, Same, TradeOff, Worse};
        let verdicts = [
            (Better, "better"),
            (Worse, "worse"),
            (TradeOff, "trade-off"),
            (Same, "the same"),
            (Inconclusive, "unproven"),
        ];
        let count = |verdict| self.comparisons.iter().filter(|it| it.comparison.outcome == verdict).count();
        let arms = counted(std::collections::BTreeSet::from_iter(self.arms.iter().map(|arm| &arm.name)).len(), "arm");
        let finding = Some(arms + &clause(": ", tally(verdicts.map(|(verdict, word)| (count(verdict), word))), ""));
        let mut loads: Vec<_> = self.arms.iter().map(|arm| short_load(&arm.result.plan)).collect();
        loads.sort();
        loads.dedup();
        let load = if let [only] = &loads[..] { only.clone() } else { counted(loads.len(), "load") };
        match self.arms.iter().find(|arm| !arm.result.runs.is_empty()).map(|arm| &arm.result) {
            Some(first) => Synopsis::new(&first.plan.target, &first.environment.server, load, finding),
            None => Synopsis { model: String::new(), engine: String::new(), simulated: false, load, finding },
        }
    }
}

impl ResultView for Eval {
    fn answer(&self) -> Answer {
        eval::answer(self)
    }

    fn text(&self, _: ViewOptions) -> Document {
        eval::result(self)
    }

    fn warnings(&self, shown: usize) -> Document {
        eval::warnings(&self.common, shown)
    }

    fn synopsis(&self) -> Synopsis {
        let score = self.accuracy.score.filter(|_| self.common.valid);
        let finding = score.map(|score| format!("accuracy {}", percent(score)));
        Synopsis::new(&self.common.target, &self.common.environment.server, counted(self.items.len(), "item"), finding)
    }
}

impl ResultView for Drift {
    fn answer(&self) -> Answer {
        eval::drift_answer(self)
    }

    fn text(&self, _: ViewOptions) -> Document {
        eval::drift_result(self)
    }

    fn warnings(&self, shown: usize) -> Document {
        eval::warnings(&self.common, shown)
    }

    fn synopsis(&self) -> Synopsis {
        let finding = self.differing.filter(|_| self.common.valid).map(|count| match count {
            0 => "no drift".into(),
            _ => format!("drift in {}", counted(count, "prompt")),
        });
        Synopsis::new(&self.common.target, &self.common.environment.server, counted(self.prompts, "prompt"), finding)
    }
}

impl ResultView for TuneResult {
    fn answer(&self) -> Answer {
        tune::answer(self)
    }

    fn text(&self, _: ViewOptions) -> Document {
        tune::result(self)
    }

    fn warnings(&self, shown: usize) -> Document {
        tune::warnings(self, shown)
    }

    fn synopsis(&self) -> Synopsis {
        let settings = counted(self.search.settings(), "setting");
        Synopsis::new(&self.plan.target, &self.environment.server, settings, tune::finding(self))
    }
}

impl ResultView for SimSweep {
    fn answer(&self) -> Answer {
        sim_sweep::answer(self)
    }

    fn text(&self, _: ViewOptions) -> Document {
        sim_sweep::result(self)
    }

    fn warnings(&self, _: usize) -> Document {
        sim_sweep::warnings(self)
    }

    fn synopsis(&self) -> Synopsis {
        let finding = Some(counted(self.settings.len(), "setting"));
        Synopsis::new(&self.plan.target, &self.environment.server, short_load(&self.plan), finding)
    }
}
