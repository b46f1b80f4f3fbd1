//! Each setting's capacity within the SLO, as `tune` ranks by it: where one long sample of traffic crosses the limits.

use tailmark_analysis::result::tune::{Trial, TrialPhase, TuneSearch};
use tailmark_analysis::tune::end_trial;
use tailmark_core::{Arrivals, Backend, LoadModel, Nanos, Plan, Rate};
use tailmark_sim::{Profile, Simulator};

use crate::driver::Driver;
use crate::event::{Cancel, Events};
use crate::preflight::PreparedRun;
use crate::tune::{send_windows, simulate};

/// A window should have this many requests at the default's capacity, within these seconds.
const REQUESTS: f64 = 1500.0;
const WINDOW_RANGE_S: [f64; 2] = [20.0, 1200.0];
/// The probes that find a setting's range are those of a search of this long.
const PROBING: Nanos = Nanos::from_secs(2 * 3600);

/// The windows that every setting gets.
pub(super) struct CapacityTest<'a> {
    ready: &'a PreparedRun,
    plan: Plan,
    cancel: Cancel,
    /// With the first rate and the lengths.
    template: Trial,
    /// From a crossing of this sample to a capacity in a long run.
    scale: f64,
    /// Gamma arrivals stand in for a corpus's own.
    pub lacks_bursts: bool,
}

impl<'a> CapacityTest<'a> {
    /// Sized by the first of `profiles` that holds any load. A load that has no arrivals to speed up gets a corpus's `bursts`.
    pub fn new(ready: &'a PreparedRun, bursts: Option<Arrivals>, profiles: &[&Profile], cancel: Cancel) -> Self {
        let arrivals = match ready.plan.shape {
            LoadModel::Open { arrivals: own, .. } if !matches!(own, Arrivals::Recorded(_)) => own,
            _ => bursts.unwrap_or(Arrivals::Poisson),
        };
        let shape = LoadModel::Open { rate: Rate::nearest(1.0), arrivals, cap: None };
        // A confirmation's windows go on until the crossing is known, however far behind a setting is.
        let template = Trial { phase: TrialPhase::Confirm, ..Trial::default() };
        let mut test = Self {
            ready,
            plan: Plan { shape, ..ready.plan.clone() },
            cancel,
            template,
            scale: 1.0,
            lacks_bursts: bursts == Some(arrivals),
        };
        let mut tried = profiles.iter().map_while(|profile| Some((profile, test.trial(profile, false)?)));
        let first = tried.find(|(_, trial)| trial.capacity > Some(0.0));
        if let Some((profile, Trial { capacity: Some(target), warmup_s, .. })) = first {
            let window_s = (REQUESTS / target).clamp(WINDOW_RANGE_S[0], WINDOW_RANGE_S[1]).max(2.0 * warmup_s).round();
            test.template = Trial { target, window_s, warmup_s: warmup_s.max(window_s / 8.0), ..test.template };
            let scale = test.trial(profile, true).and_then(|trial| Some(trial.estimate? / trial.capacity?));
            test.scale = scale.filter(|scale| scale.is_finite()).unwrap_or(1.0);
        }
        test
    }

    /// `None` if it was interrupted.
    pub fn capacity(&self, profile: &Profile) -> Option<f64> {
        if self.template.target == 0.0 { Some(0.0) } else { Some(self.scale * self.trial(profile, false)?.capacity?) }
    }

    fn trial(&self, profile: &Profile, is_reported: bool) -> Option<Trial> {
        let (mut server, events) = (Simulator::new(profile.clone()), Events::silent().with_cancel(self.cancel.clone()));
        let (mut search, mut trial) =
            (TuneSearch { max_time: PROBING, ..TuneSearch::default() }, self.template.clone());
        let sent = send_windows((&search, &self.plan), &mut trial, is_reported, &mut |planned, watch| {
            let (salt, driver) = (server.elapsed().0, Driver::new(self.ready, &mut server, &events));
            simulate(driver, &planned.over(&self.plan), (0, salt), watch)
        });
        sent.ok()?;
        end_trial(&mut search, trial, true);
        search.trials.pop()
    }
}
