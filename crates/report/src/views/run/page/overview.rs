//! The first screen of one setting's runs, and of several settings beside each other.

use tailmark_analysis::result::{Comparison, Summary};
use tailmark_analysis::{SloFinding, judge_slo, slo_outcome};
use tailmark_core::metric::{self, Direction, Latency, LatencyMetric, Stat};
use tailmark_core::{GateOutcome, Plan};

use super::Runs;
use crate::charts::bars::{Bar, bars};
use crate::charts::{dots, in_rows, title_of};
use crate::format::{and_unit, clause, counted, join, percent, rounded, when};
use crate::model::plot::{Color, Form, Plot};
use crate::model::{Footnote, Overview, Tile};
use crate::views::comparison::page::Context;
use crate::views::overview::{
    CostBasis, SLO, change_tile, cost_change_tile, cost_tile, latency_name, metric_name, metric_tile, model,
    short_name, slo_state, slo_tile, subject,
};
use crate::views::{comparison, noise};

/// The most settings in the main chart.
const MAX_BARS: usize = 12;

/// A ranking that an answer rests on.
pub struct Order<'a> {
    /// The metric that decided it.
    pub key: &'a str,
    /// The best first.
    pub names: Vec<String>,
}

impl Runs {
    fn plan(&self) -> Option<&Plan> {
        self.set.setup().map(|setup| &setup.plan)
    }

    fn summary(&self, key: &str) -> Option<Summary> {
        self.noise.metrics.get(key).map(|it| it.summary)
    }

    fn slo_findings(&self) -> Vec<SloFinding> {
        self.plan().map(|plan| judge_slo(plan, &self.counted())).unwrap_or_default()
    }

    fn slo_outcome(&self) -> Option<GateOutcome> {
        slo_outcome(&self.slo_findings())
    }

    fn cost_basis(&self) -> CostBasis {
        self.plan().map_or(CostBasis::Unknown, CostBasis::of)
    }

    fn subject(&self) -> Vec<String> {
        let of_setup = |it: &tailmark_analysis::RunConfig| {
            subject(&it.plan, &it.environment, Some(it.plan.load()), self.started_at())
        };
        self.set.setup().map(of_setup).unwrap_or_default()
    }

    /// The one that a reader cares most about: the SLO's worst limit, or else the first headline at p95.
    fn main_latency(&self) -> Option<String> {
        let worst = self.slo_findings().into_iter().rev().max_by_key(|it| it.outcome).map(|it| it.limit.metric.key());
        let keys = self.headlines();
        worst.or_else(|| keys.iter().find(|key| key.ends_with("p95_ms")).or(keys.get(1)).cloned())
    }

    /// The first headline, which is mostly throughput, and the main latency.
    pub(super) fn main_keys(&self) -> Vec<String> {
        let mut keys = Vec::from_iter(self.headlines().first().cloned());
        keys.extend(self.main_latency().filter(|key| !keys.contains(key)));
        keys
    }

    fn tile(&self, key: &str) -> Option<Tile> {
        let own = self.noise.metrics.get(key)?;
        let tile = match own.modes.len() {
            0 | 1 => metric_tile(key, &own.summary),
            _ => Tile::new(metric_name(key), and_unit(&noise::mode_means(key, own), key))
                .note(format!("in {} of runs", join(own.modes.iter().map(|mode| percent(mode.share)), " and "))),
        };
        Some(tile.note(Footnote::of(&self.noise.warnings, key).map(|it| it.meaning().to_string())))
    }

    /// The percentiles of one latency, against the SLO's limits on them.
    fn percentiles(&self, latency: Latency) -> Option<Plot> {
        let limits: Vec<_> = self.slo().0.into_iter().filter(|it| it.metric.latency == latency).collect();
        let mut stats = Stat::DEFAULT[1..5].to_vec();
        stats.extend(limits.iter().map(|it| it.metric.stat));
        stats.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        stats.dedup();
        stats.retain(|stat| self.summary(&latency.at(*stat).key()).is_some());
        let bar = |stat: &Stat| {
            let (key, name) = match stat {
                Stat::Percentile(rank) => (latency.at(*stat).key(), format!("{rank}% of requests ({stat})")),
                Stat::Mean | Stat::Max => (latency.at(*stat).key(), stat.to_string()),
            };
            // A mean would hide the modes.
            let summary = self.noise.metrics.get(&key).filter(|it| it.modes.len() < 2)?.summary;
            let is_thin = Footnote::of(&self.noise.warnings, &key) == Some(Footnote::FewSamples);
            Some(Bar { name, summary, color: Color::Series(0), remark: is_thin.then(|| "few requests".into()) })
        };
        let rows: Vec<_> = stats.iter().map(bar).collect::<Option<_>>().filter(|rows: &Vec<_>| rows.len() > 1)?;
        let mut plot = bars(latency_name(latency), &latency.at(Stat::P50).key(), &rows);
        for (row, stat) in in_rows(stats) {
            for limit in limits.iter().filter(|it| it.metric.stat == stat).map(|it| it.limit) {
                let name = format!("SLO: {stat} within {limit}");
                let rule = Form::Rule((limit.millis(), row - 0.45), (limit.millis(), row + 0.45));
                plot.draw(rule, Color::Bad, &name).legend(name);
            }
        }
        Some(plot)
    }

    fn overview(&self) -> Overview {
        let name = self.plan().map_or(short_name(&self.set.name), |plan| model(&plan.target));
        let (keys, latency) = (self.main_keys(), self.main_latency());
        let progress = self.result.as_ref().filter(|it| it.partial).map(|it| {
            Tile::new("Measured so far", format!("{} of {}", it.runs.len(), counted(it.plan.repeat.get(), "run")))
        });
        let judged = self.plan().into_iter().flat_map(|plan| {
            let cost = cost_tile(plan, |key| Some(self.summary(key)?.mean), self.cost_basis().place());
            let so_far = when(self.result.as_ref().is_some_and(|it| it.is_unfinished()), " so far");
            let state = self.slo_outcome().map(slo_state).map(|(outcome, words)| (outcome, words + so_far));
            [slo_tile(&plan.slo, state), cost]
        });
        let percentiles = latency.as_ref().and_then(|key| self.percentiles(key.parse::<LatencyMetric>().ok()?.latency));
        let each_run = keys.last().filter(|_| self.set.entries.len() > 1);
        Overview::new(format!("Benchmark of {name}"))
            .about(self.subject())
            .tiles(progress.into_iter().chain(judged).chain(keys.iter().filter_map(|key| self.tile(key))))
            .chart(percentiles.into_iter().chain(each_run.map(|key| dots::in_order(&self.set, &self.noise, key))))
    }
}

/// Who meets the SLO, among the `arms` that were judged on one.
pub fn slo_of_all(arms: &[&Runs]) -> Tile {
    let judged: Vec<_> = arms.iter().filter_map(|arm| Some((*arm, arm.slo_outcome()?))).collect();
    let Some(slo) = judged.last().map(|(arm, _)| arm.slo()) else {
        return slo_tile(&arms.last().map(|arm| arm.slo()).unwrap_or_default(), None);
    };
    let with = |outcome| judged.iter().filter(move |it| it.1 == outcome).map(|it| short_name(&it.0.set.name));
    let [met, missed] = [GateOutcome::Pass, GateOutcome::Fail].map(|outcome| with(outcome).count());
    let all = if judged.len() == 2 { "both".into() } else { format!("all {}", judged.len()) };
    let state = match judged[..] {
        [(only, outcome)] if arms.len() > 1 => {
            (outcome, format!("{} by {}", slo_state(outcome).1, short_name(&only.set.name)))
        }
        [(_, outcome)] => slo_state(outcome),
        _ if met == judged.len() => (GateOutcome::Pass, format!("Met by {all}")),
        _ if missed == judged.len() => (GateOutcome::Fail, format!("Missed by {all}")),
        _ if met == 0 => slo_state(GateOutcome::Inconclusive),
        [_, (_, candidate)] => (candidate, format!("Met only by {}", join(with(GateOutcome::Pass), ""))),
        _ => (GateOutcome::Inconclusive, format!("Met by {met} of {}", judged.len())),
    };
    match judged.iter().all(|(arm, _)| arm.slo() == slo) {
        true => slo_tile(&slo, Some(state)),
        false => Tile::new(SLO, state.1).toned(state.0).note("each has limits of its own".to_string()),
    }
}

/// Of a comparison of `arms`, the candidate last. The baseline's runs may not be at hand.
fn context(arms: &[&Runs]) -> Context {
    let Some(candidate) = arms.last() else { return Context::default() };
    let gpus: Vec<_> = arms.iter().filter_map(|arm| Some(arm.summary(metric::GPUS)?.mean)).collect();
    let is_alike = gpus.windows(2).all(|it| it[0] == it[1])
        && arms.iter().all(|arm| arm.plan().map(|it| it.shape) == candidate.plan().map(|it| it.shape));
    Context {
        subject: candidate.plan().map(|plan| model(&plan.target)).into_iter().chain(candidate.subject()).collect(),
        slo: candidate.plan().map(|_| slo_of_all(arms)),
        basis: if is_alike { candidate.cost_basis() } else { CostBasis::Unknown },
        load: None,
    }
}

/// Where nothing ranked the settings: throughput, or a latency at a fixed load, which all keep up with alike.
fn ranked_by(arms: &[&Runs]) -> Option<String> {
    let first = arms.iter().find(|arm| arm.noise.runs > 0)?;
    if first.cost_basis() == CostBasis::FixedLoad { first.main_latency() } else { first.headlines().first().cloned() }
}

/// The best first, each with its value.
fn ranked<'a>(arms: &[&'a Runs], key: &str) -> Vec<(&'a Runs, Summary)> {
    let sign = if metric::direction(key) == Some(Direction::Lower) { 1.0 } else { -1.0 };
    let mut all: Vec<_> = arms.iter().filter_map(|arm| Some((*arm, arm.summary(key)?))).collect();
    all.sort_by(|a, b| (sign * a.1.mean).total_cmp(&(sign * b.1.mean)));
    all
}

fn ranking(all: &[(&Runs, Summary)], key: &str, baseline: &Runs) -> Plot {
    let bar = |(arm, summary): &(&Runs, Summary)| {
        let (color, remark) = match arm.slo_outcome() {
            Some(GateOutcome::Fail) => (Color::Bad, Some("misses the SLO")),
            Some(GateOutcome::Inconclusive) => (Color::Caution, Some("may miss the SLO")),
            Some(GateOutcome::Pass) | None => (Color::Series(0), None),
        };
        let name = short_name(&arm.set.name) + when(std::ptr::eq(*arm, baseline), " (baseline)");
        Bar { name, summary: *summary, color, remark: remark.map(String::from) }
    };
    let better = match metric::direction(key) {
        Some(Direction::Lower) => ": lower is better",
        Some(Direction::Higher) => ": higher is better",
        None => "",
    };
    let cut = clause(&format!(", the first {MAX_BARS} of "), (all.len() > MAX_BARS).then_some(all.len()), "");
    bars(format!("{}{cut}{better}", metric_name(key)), key, &Vec::from_iter(all.iter().take(MAX_BARS).map(bar)))
}

/// Settings under one load, the baseline first. The tiles are of the candidate that the gate rejects, or else of the
/// first in the chart that neither misses the SLO nor is the baseline.
pub fn of_arms(arms: &[&Runs], comparisons: &[&Comparison], order: Option<Order>) -> Overview {
    let of_pair = |it: &Comparison| {
        let pair = arms.iter().filter(|arm| [&it.baseline.name, &it.current.name].contains(&&arm.set.name));
        comparison::page::overview(it, context(&if arms.len() > 2 { pair.copied().collect() } else { arms.to_vec() }))
    };
    let (title, rejected) =
        (format!("{} compared", counted(arms.len(), "setting")), comparisons.iter().rev().max_by_key(|it| it.gate));
    match (arms, comparisons, rejected.filter(|it| it.gate > Some(GateOutcome::Pass))) {
        (_, [only], _) if arms.len() <= 2 => return of_pair(only),
        ([], ..) => return Overview::default(),
        ([only], ..) => return only.overview(),
        (.., Some(rejected)) => return Overview { title, ..of_pair(rejected) },
        _ => {}
    }
    let Context { subject, slo, .. } = context(arms);
    let key = order.as_ref().map(|it| it.key.into()).or_else(|| ranked_by(arms)).unwrap_or_default();
    let mut all = ranked(arms, &key);
    all.sort_by_key(|(arm, _)| order.iter().flat_map(|it| &it.names).position(|name| *name == arm.set.name));
    let mut sound = all.iter().map(|it| it.0).filter(|arm| arm.slo_outcome() != Some(GateOutcome::Fail));
    let leader = sound.find_map(|arm| Some((arm, comparisons.iter().find(|it| it.current.name == arm.set.name)?)));
    let tiles = leader.into_iter().flat_map(|(arm, it)| {
        let changes = arm.main_keys().into_iter().filter_map(|key| {
            let (change, name) =
                (it.metrics.get(&key)?, format!("{} of {}", title_of(&key, None), short_name(&arm.set.name)));
            Some(change_tile(
                name,
                change,
                format!("{} → {}", rounded(&key, change.baseline), rounded(&key, change.current)),
            ))
        });
        [cost_change_tile(it, context(&[arms[0], arm]).basis, None)].into_iter().chain(changes)
    });
    Overview::new(title).about(subject).tiles(slo.into_iter().chain(tiles)).chart([ranking(&all, &key, arms[0])])
}
