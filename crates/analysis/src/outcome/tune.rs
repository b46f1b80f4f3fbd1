//! The outcome of a search for the best server settings.

use tailmark_core::{StopReason, WarningCode};

use super::{Check, CheckKind, Outcome, Reason};
use crate::result::experiment::ExperimentStop;
use crate::result::tune::{TODAY, TrialPhase, TuneResult};

impl TuneResult {
    /// Passed where it names a confirmed winner, or says to keep today's setting.
    pub fn outcome(&self) -> Outcome {
        let teardown = self.servers.hosts.iter().any(|host| host.teardown_failed).then_some(Reason::TeardownFailed);
        let outcome = Outcome::new(self.reason().into_iter().chain(teardown));
        let check = Check::new(CheckKind::TunedSetting, outcome.status.into(), outcome.to_string());
        outcome.with_checks([check])
    }

    fn reason(&self) -> Option<Reason> {
        let (trials, best) = (&self.search.trials, self.findings.best.as_ref());
        let of_gate = self.search.trials_of(TODAY).filter(|trial| trial.phase == TrialPhase::Accuracy);
        let is_client_bound = self.warnings.iter().any(|warning| warning.code == WarningCode::ClientResources);
        let has_rival = trials.iter().any(|it| it.setting != TODAY && (it.capacity.is_some() || it.failure.is_some()));
        Some(match self.stopped {
            Some(ExperimentStop::Interrupted) => Reason::Stopped(StopReason::Interrupted),
            Some(stop) if !stop.is_a_limit() => Reason::TuneStopped(stop),
            None if self.partial => return Reason::of_unfinished(&self.header),
            _ if let Some(why) = of_gate.filter_map(|trial| trial.failure.as_ref()).next() => {
                Reason::Invalid(format!("the accuracy gate has no baseline: for today's setting, {why}"))
            }
            _ if is_client_bound => Reason::ClientBound,
            _ if trials.iter().all(|trial| trial.capacity.is_none()) => Reason::NoValidSetting,
            _ if !has_rival => Reason::TooLittleTime,
            _ if best.is_none() && self.findings.challenger.is_none() => Reason::NoSettingMeetsSlo,
            // One pair neither confirms the search's winner nor refutes it.
            _ if self.findings.challenger.as_ref().is_some_and(|it| it.pairs == 1) => Reason::GainUnconfirmed,
            _ if best.is_some_and(|best| best.confirmed || best.setting == TODAY) => return None,
            _ => Reason::GainUnconfirmed,
        })
    }
}
