//! What a grid of simulated settings says.

mod modes;
mod pareto;
mod sensitivity;

use tailmark_core::{Environment, GateOutcome, WarningCode, metric};
use tailmark_stats::MeanEstimate;
use tailmark_util::text::percent;

pub use self::pareto::is_sure_gain;
use crate::SloFinding;
use crate::result::sim_sweep::{GPU_SECONDS, GridPoint, GridSummary, Sensitivity, SimSweep, Status};
use crate::result::{Bottleneck, Run, RunResult};

/// A smaller difference between two settings is of no practical weight.
pub const MARGIN: f64 = 0.02;
/// A rate under this share of a setting's capacity meets the SLO.
const SURE_SHARE: f64 = 0.7;

/// Fills in a setting from its runs. `judged` names the cost and the latency.
pub fn record_runs(setting: &mut GridPoint, mut measurement: RunResult, judged: [&str; 2]) {
    let gpus = measurement.plan.telemetry.gpus.map_or(1.0, |count| count.get().into());
    for run in &mut measurement.runs {
        run.metrics.set(GPU_SECONDS, run.metrics.get(metric::THROUGHPUT).map(|rate| 1e6 * gpus / rate));
    }
    crate::conclude(&mut measurement);
    let runs = measurement.counted_runs();
    let of_runs =
        crate::result::worst_warnings(measurement.runs.iter().enumerate()).into_iter().map(|(first, _)| first);
    setting.warnings = measurement.warnings.iter().chain(of_runs).cloned().collect();
    let is_arrival_bound = |run: &&Run| run.diagnosis.iter().any(|finding| finding.cause == Bottleneck::ArrivalBound);
    setting.arrival_bound = !runs.is_empty() && runs.iter().all(is_arrival_bound);
    setting.modes_likely = modes::of_runs(&measurement, judged[1]);
    setting.runs = runs.iter().map(|run| run.metrics.clone()).collect();
    setting.runs.iter_mut().for_each(|values| values.retain(|key, _| judged.contains(&key)));
    let is_whole = setting.runs.len() == measurement.plan.repeat.get() as usize
        && setting.runs.iter().all(|run| judged.iter().all(|key| run.get(key).is_some_and(|value| value > 0.0)));
    // The capacity settles what these runs are too short to show.
    let rate = measurement.plan.shape.rate().filter(|_| measurement.plan.is_steady_open_loop());
    let has_room = setting.capacity.zip(rate).is_some_and(|(capacity, rate)| rate <= SURE_SHARE * capacity);
    let is_unmet =
        |it: &SloFinding| it.outcome == GateOutcome::Fail || (it.outcome == GateOutcome::Inconclusive && !has_room);
    let unmet = crate::judge_slo(&measurement.plan, &runs).into_iter().filter(is_unmet);
    let missed = unmet.rev().max_by_key(|finding| finding.outcome);
    (setting.status, setting.reason) = match missed {
        _ if !is_whole => {
            let error = measurement.runs.iter().flat_map(|run| &run.errors).next();
            let lack = || format!("a run gave no throughput or no {}", metric::label(judged[1]));
            (Status::LosesRequests, Some(error.map_or_else(lack, |error| error.message.clone())))
        }
        Some(SloFinding { limit, doubt, .. }) => {
            let (label, limit) = (metric::label(&limit.metric.key()), limit.limit.millis());
            let reason = match doubt {
                Some(doubt) => format!("{label} is not shown to be within {limit} ms: {doubt}"),
                None => format!("{label} is over {limit} ms"),
            };
            (Status::MissesSlo, Some(reason))
        }
        None => (Status::Feasible, None),
    };
    setting.summary = measurement.summary;
}

/// Sets all that follows from the settings together.
pub fn conclude(sweep: &mut SimSweep) {
    sweep.partial = sweep.count(Status::NotRun) > 0;
    mark_losses(&mut sweep.settings);
    modes::mark_eviction(&mut sweep.settings);
    let effects: Vec<_> =
        [&sweep.cost, &sweep.latency].into_iter().filter_map(|key| sensitivity::effect(sweep, key)).collect();
    let (front, best) = pareto::front_and_best(sweep);
    sweep.findings = GridSummary {
        front,
        best,
        shortlist: pareto::shortlist(sweep),
        default: best.map(|best| pareto::default_against(sweep, best)),
        arrival_bound: !sweep.partial && is_arrival_bound(sweep),
        no_setting_matters: !sweep.partial && effects.len() == 2 && is_indifferent(sweep, &effects),
        effects,
    };
}

fn is_indifferent(sweep: &SimSweep, effects: &[Sensitivity]) -> bool {
    // Shares are of the grid alone, and say nothing of a default that lies off it.
    let is_spanned =
        sweep.grid.iter().all(|param| param.values.iter().any(|it| sweep.settings[0].set.get(&param.key) == Some(it)));
    let is_idle = |it: &Sensitivity| {
        let is_noise = || it.luck >= Some(sensitivity::ALL_NOISE) && !has_sure_gap(sweep, &it.metric);
        it.spread <= MARGIN || (is_spanned && is_noise())
    };
    let outcomes = [Status::Feasible, Status::MissesSlo, Status::LosesRequests];
    let capacities = || sweep.settings.iter().filter(|it| it.is_sound()).filter_map(|it| it.capacity);
    let is_level = capacities().fold(0.0, f64::max) <= (1.0 + MARGIN) * capacities().fold(f64::INFINITY, f64::min);
    is_level
        && effects.iter().all(is_idle)
        && outcomes.into_iter().filter(|status| sweep.count(*status) > 0).count() == 1
}

/// Settings share each run's noise, so a gap that is small beside that noise can still show in every run.
fn has_sure_gap(sweep: &SimSweep, key: &str) -> bool {
    let all: Vec<_> = sweep.settings.iter().filter(|it| it.is_sound()).map(|it| logs(it, key)).collect();
    let runs = all.iter().map(Vec::len).min().unwrap_or(0);
    let typical: Vec<_> = (0..runs).map(|run| all.iter().map(|it| it[run]).sum::<f64>() / all.len() as f64).collect();
    let own = |logs: &Vec<f64>| MeanEstimate::over(logs.iter().zip(&typical).map(|(own, all)| own - all));
    let own: Vec<_> = all.iter().filter_map(own).collect();
    let count = own.len() as f64;
    let error = (own.iter().filter_map(|it| it.variance).sum::<f64>() / (count - 1.0) / runs as f64).sqrt();
    let means = || own.iter().map(|it| it.mean);
    let gap = means().fold(f64::MIN, f64::max) - means().fold(f64::MAX, f64::min);
    // The largest of n normal draws is seldom over √(2 ln n) + 1 of their errors.
    gap > MARGIN && gap > 2.0 * ((2.0 * count.ln()).sqrt() + 1.0) * error
}

/// What every setting loses is the load's fault, and sets none apart.
fn mark_losses(settings: &mut [GridPoint]) {
    let failed = |setting: &GridPoint| setting.mean(metric::ERROR_RATE).unwrap_or(0.0);
    let cuts = |setting: &GridPoint| setting.warnings.iter().any(|warning| warning.code == WarningCode::ShortOutput);
    let sound = || settings.iter().filter(|setting| setting.is_sound());
    let lowest = sound().map(failed).fold(1.0, f64::min);
    // In a closed loop, a quicker setting meets a somewhat different share of the load's bad requests.
    let allowed = 1.25 * lowest;
    let all_cut = sound().filter(|setting| failed(setting) <= allowed).all(cuts);
    for setting in settings.iter_mut().filter(|setting| setting.is_sound()) {
        let reason = match failed(setting) {
            share if share > allowed => format!("{} of requests fail", percent(share)),
            _ if cuts(setting) && !all_cut => "replies are cut short".into(),
            _ => continue,
        };
        (setting.status, setting.reason) = (Status::LosesRequests, Some(reason));
    }
}

/// Equal throughputs alone may be those of servers that are all saturated.
fn is_arrival_bound(sweep: &SimSweep) -> bool {
    let sound = || sweep.settings.iter().filter(|setting| setting.is_sound());
    let rates = || sound().filter_map(|setting| setting.mean(metric::THROUGHPUT));
    let grows = |setting: &GridPoint| setting.warnings.iter().any(|warning| warning.code == WarningCode::QueueGrowing);
    sound().any(|setting| setting.arrival_bound)
        && !sound().any(grows)
        && rates().fold(0.0, f64::max) <= (1.0 + MARGIN) * rates().fold(f64::INFINITY, f64::min)
}

/// The profile's own noise from run to run, as a share.
fn run_jitter(environment: &Environment) -> f64 {
    environment.server.settings.get("run_jitter").and_then(|it| it.parse().ok()).unwrap_or(0.0)
}

fn logs(setting: &GridPoint, key: &str) -> Vec<f64> {
    setting.runs.iter().filter_map(|run| run.get(key)).map(f64::ln).collect()
}
