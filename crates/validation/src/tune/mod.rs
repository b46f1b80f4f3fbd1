//! `tune`'s search on simulated grids of settings whose true capacities are known from long runs.
//!
//! Every request goes through the simulated engine, in virtual time. A server start takes a drawn time, and gives the
//! engine a drawn speed. The search sees only the keys' values, whether a start failed, and its windows.

mod problem;
mod server;
mod truth;

use tailmark_analysis::result::tune::{Trial, TrialPhase, TuneFindings, TuneSearch};
use tailmark_analysis::tune::{conclude, end_trial, leader, next_trial, next_window};
use tailmark_core::Nanos;

pub use self::problem::Problem;
use self::server::Server;
pub use self::truth::Truth;

/// One search's clock and trials.
pub struct Session<'a> {
    problem: &'a Problem,
    seed: u64,
    pub search: TuneSearch,
    /// With the time at which it began.
    current: Option<(Server, Trial, Nanos)>,
}

impl<'a> Session<'a> {
    pub fn new(problem: &'a Problem, seed: u64, max_time: Nanos) -> Self {
        Self { problem, seed, search: TuneSearch { max_time, ..problem.search() }, current: None }
    }

    /// Whether the server started.
    fn start(&mut self, trial: Trial) -> bool {
        let began = self.search.elapsed;
        let (server, time) = Server::start(self.problem, trial.setting, self.seed, self.search.trials.len() as u64);
        self.search.elapsed += time;
        match server {
            Some(server) => self.current = Some((server, trial, began)),
            None => {
                let failure = Some("it crashed".into());
                end_trial(&mut self.search, Trial { failure, total_s: time.secs(), ..trial }, true);
            }
        }
        self.current.is_some()
    }

    /// As other tuners measure: to the precision of a contender, however far behind it is. It begins at the best rate so
    /// far, on the sample and with the windows that `tune` has.
    pub fn start_plain(&mut self, setting: usize) -> bool {
        let measured = || self.search.trials.iter().filter(|trial| trial.capacity > Some(0.0));
        let per_gpu = |trial: &Trial| Some(trial.capacity? / f64::from(self.search.gpus_of(trial.setting)));
        let best = measured().filter_map(per_gpu).fold(0.0, f64::max) * f64::from(self.search.gpus_of(setting));
        let (window_s, warmup_s) = measured().next().map_or((0.0, 0.0), |first| (first.window_s, first.warmup_s));
        // A confirmation's windows never end early for being behind.
        let phase = TrialPhase::Confirm;
        self.start(Trial { setting, phase, target: best, window_s, warmup_s, ..Trial::default() })
    }

    /// Sends the present trial's next window, and returns all that it has had. `None` when it needs no more.
    pub fn window(&mut self) -> Option<&Trial> {
        let (server, trial, _) = self.current.as_mut()?;
        let window = server.window(next_window(&self.search, trial)?, trial.sample);
        self.search.elapsed += Nanos::from_secs_f64(window.load_s);
        trial.windows.push(window);
        Some(trial)
    }

    /// Returns the trial's capacity.
    pub fn stop(&mut self, is_whole: bool) -> Option<f64> {
        let (_, trial, began) = self.current.take()?;
        let total_s = (self.search.elapsed - began).secs();
        end_trial(&mut self.search, Trial { total_s, ..trial }, is_whole);
        self.search.trials.last()?.capacity
    }

    /// Makes the next trial of `tune`'s own search, and returns its setting.
    fn step(&mut self) -> Option<usize> {
        let trial = next_trial(&mut self.search)?;
        let setting = trial.setting;
        if self.start(trial) {
            while self.search.elapsed < self.search.max_time && self.window().is_some() {}
            self.stop(self.search.elapsed < self.search.max_time);
        }
        Some(setting)
    }

    /// The search and its confirmation.
    pub fn tune(&mut self) -> TuneFindings {
        while self.step().is_some() {}
        conclude(&self.search, None, &[])
    }

    /// When the search first tries a setting that is near the best, and first has one in the lead. Its windows are those
    /// of its own time, but it goes on until `limit`, as its rivals do.
    pub fn race(&mut self, truth: &mut Truth, limit: Nanos) -> [Option<Nanos>; 2] {
        let mut tried = None;
        while let Some(setting) =
            self.step().filter(|_| self.search.confirmation.is_none() && self.search.elapsed < limit)
        {
            if self.search.window_s.is_some() {
                self.search.max_time = limit + limit;
            }
            tried = tried.or(truth.is_near_best(setting).then_some(self.search.elapsed));
            if tried.is_some() && leader(&self.search).is_some_and(|leader| truth.is_near_best(leader)) {
                return [tried, Some(self.search.elapsed)];
            }
        }
        [tried, None]
    }
}
