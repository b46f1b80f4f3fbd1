//! Where no length is given, all arms and rounds of one load get the same, also after a resume.

use tailmark_analysis::auto_length;
use tailmark_analysis::result::experiment::{ArmResult, Experiment, StageLoad};
use tailmark_core::metric::LatencyMetric;
use tailmark_core::{Plan, RunExtent};

use super::config::{ExperimentConfig, Job, StageKind};

impl ExperimentConfig {
    /// Gives the arms of each load one rule, which serves the `named` percentiles and the SLOs of all.
    pub(super) fn share_length_rules(&mut self, named: &[LatencyMetric]) {
        for stage in &mut self.stages {
            for jobs in stage.jobs.chunk_by_mut(|a, b| a.setting == b.setting) {
                let of_slos = jobs.iter().flat_map(|job| &job.plan.slo.0).map(|limit| limit.metric);
                let is_free = jobs.iter().all(|job| job.plan.target.url.is_none());
                let named: Vec<_> = of_slos.chain(named.iter().copied()).collect();
                for Job { plan, .. } in jobs {
                    let own = plan.auto_length.filter(|_| stage.kind == StageKind::Runs);
                    plan.auto_length = own.map(|own| auto_length(plan, &named, own.sets_warmup, is_free));
                }
            }
        }
    }

    /// Has the arms of a load run as long as the `simulated` result that predicts one of them.
    pub(super) fn take_length_of(&mut self, simulated: &Plan, setting: &StageLoad) {
        let jobs = self.stages.iter_mut().flat_map(|stage| &mut stage.jobs).filter(|job| job.setting == *setting);
        for Job { plan, .. } in
            jobs.filter(|it| it.plan.pending_length().is_some() && it.plan.can_take_length_of(simulated))
        {
            *plan = plan.with_extent(simulated.extent());
        }
    }

    /// That of the job's load, once it has been chosen.
    pub(super) fn extent_of(&self, job: &Job, result: &Experiment) -> Option<RunExtent> {
        let chosen = result.arms.iter().filter(|arm| self.shares_length(job, arm)).map(|arm| &arm.result.plan);
        chosen.into_iter().find(|plan| plan.pending_length().is_none()).map(Plan::extent)
    }

    /// Stores the extent that `job` has chosen with every arm of its load.
    pub(super) fn keep_extent(&self, job: &Job, extent: RunExtent, result: &mut Experiment) {
        for arm in result.arms.iter_mut().filter(|arm| self.shares_length(job, arm)) {
            arm.result.plan = arm.result.plan.with_extent(extent);
        }
    }

    fn shares_length(&self, job: &Job, arm: &ArmResult) -> bool {
        let is_automatic = |job: &Job| job.plan.auto_length.is_some();
        let is_own = |other: &Job| self.is_result_of(other, arm) && is_automatic(other);
        is_automatic(job) && arm.setting == job.setting && self.jobs().any(is_own)
    }
}
