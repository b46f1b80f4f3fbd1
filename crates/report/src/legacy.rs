//! The views as text.

use tailmark_analysis::result::capacity::*;
use tailmark_analysis::result::eval::*;
use tailmark_analysis::result::experiment::*;
use tailmark_analysis::result::sweep::*;
use tailmark_analysis::result::{self as r, Run, RunResult};
use tailmark_core::{DryRunEstimate, Plan};

use crate::views as v;

macro_rules! text_of {
    ($($old:ident($($name:ident: $ty:ty),*) = $new:expr;)*) => {$(
        pub fn $old($($name: $ty),*) -> String {
            ($new)($($name),*).terminal()
        }
    )*};
}

text_of! {
    audit(a: &r::Audit) = v::audit::result;
    search(a: &CapacityResult) = v::capacity::result;
    search_forecast(a: &Plan, b: &SearchConfig, c: Option<tailmark_core::Prices>) = v::capacity::dry_run;
    search_start(a: &CapacityResult) = v::capacity::start;
    search_warnings(a: &CapacityResult, b: usize) = v::capacity::warnings;
    step_line(a: &SearchStep) = v::capacity::step;
    capture(a: &tailmark_core::EnvCapture) = v::environment::capture;
    comparison(a: &r::Comparison, b: bool) = v::comparison::result;
    ranking(a: &[r::GoodputRank]) = v::comparison::ranking;
    corpus(a: &tailmark_workload::corpus::CorpusStats) = v::corpus::stats;
    export(a: &tailmark_workload::corpus::Exported) = v::corpus::export;
    checkup(a: &r::DoctorReport) = v::doctor::result;
    drift(a: &Drift) = v::eval::drift::result;
    eval(a: &Eval) = v::eval::result;
    reach(a: &EvalPower) = v::eval::power;
    answer_comparison(a: &EvalComparison) = v::eval::comparison;
    asking_forecast(a: &DryRunEstimate) = v::eval::dry_run;
    asking_line(a: u64, b: u64, c: u64, d: Option<tailmark_core::Nanos>) = v::eval::progress;
    respondent(a: &EvalCommon) = v::eval::server;
    experiment(a: &Experiment, b: bool) = v::experiment::result;
    experiment_warnings(a: &Experiment) = v::experiment::warnings;
    boot_lines(a: &ServerStart) = v::experiment::server_start;
    itinerary(a: &ExperimentPlan, b: bool) = |a, b| if b { v::experiment::dry_run(a) } else { v::experiment::duration(a) };
    refusal_line(a: &str) = v::experiment::host_refused;
    result_line(a: &Run) = v::experiment::job_ended;
    stage_line(a: &StageResult) = v::experiment::stage;
    turn_line(a: &str, b: u32, c: usize, d: usize) = v::experiment::job_started;
    fit(a: &r::fit::Fit) = v::fit::result;
    imported(a: &RunResult, b: &r::Noise) = v::run::imported;
    measurement(a: &RunResult, b: &r::Noise) = v::run::result;
    modes(a: &r::Noise) = v::noise::modes;
    noise(a: &str, b: &r::Noise) = v::noise::result;
    forecast(a: &Plan, b: &DryRunEstimate, c: bool) = |a, b, c| if c { v::plan::dry_run(a, b) } else { v::plan::duration(a, b) };
    heading(a: &RunResult) = v::run::heading;
    progress_line(a: &tailmark_core::Progress, b: bool) = v::run::progress;
    run_line(a: u32, b: u32, c: &Run) = v::run::ended;
    sim_sweep(a: &r::sim_sweep::SimSweep) = v::sim_sweep::result;
    sim_sweep_warnings(a: &r::sim_sweep::SimSweep) = v::sim_sweep::warnings;
    sweep(a: &Sweep) = v::sweep::result;
    sweep_forecast(a: &Plan, b: &[Vec<SweepKey>], c: bool, d: &DryRunEstimate) = v::sweep::dry_run;
    sweep_start(a: &Sweep, b: &[Vec<SweepKey>], c: bool, d: &DryRunEstimate) = v::sweep::start;
    sweep_warnings(a: &Sweep, b: usize) = v::sweep::warnings;
    sweep_comparison(a: &SweepComparison, b: &Plan, c: bool) = v::sweep::comparison;
    run_warnings(a: &RunResult) = v::run::warnings;
    warning_lines(a: &[tailmark_core::Warning]) = v::warnings;
}

pub fn task_line(setup: &EvalSetup, items: usize) -> String {
    v::eval::task(setup, items).terminal().trim_end().into()
}

pub fn prompts_line(setup: &DriftSetup, prompts: usize, passes: &[DriftPass]) -> String {
    v::eval::drift::prompts(setup, prompts, passes).terminal().trim_end().into()
}
