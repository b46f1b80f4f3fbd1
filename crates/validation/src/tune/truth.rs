//! The true capacities of a problem's settings: by long runs of one sample, on a server with no noise between starts.

use std::collections::BTreeMap;

use tailmark_analysis::RequestSummary;
use tailmark_analysis::result::LoadAxis;
use tailmark_core::metric::Stat;
use tailmark_core::{Observer, Plan, RequestRecord, RunLength, StopReason, Tick};

use super::problem::Problem;
use super::server::Server;

/// Its sample is none that a search meets.
const SEED: u64 = u64::MAX >> 11;
const RESOLUTION: f64 = 1.005;
const MIN_RATE: f64 = 0.05;
/// No SLO here is met by a server that holds this many.
const SWAMPED: u64 = 600;

/// All rates are per GPU.
pub struct Truth<'a> {
    problem: &'a Problem,
    gpus: Vec<u32>,
    requests: u64,
    /// By setting: the highest rate that it has held, and the lowest that it has missed.
    bounds: BTreeMap<usize, (f64, f64)>,
    best: Option<f64>,
}

impl<'a> Truth<'a> {
    /// From runs of this many requests.
    pub fn new(problem: &'a Problem, requests: u64) -> Self {
        Self { problem, gpus: problem.search().gpus, requests, bounds: BTreeMap::new(), best: None }
    }

    fn holds(&mut self, setting: usize, rate: f64) -> bool {
        let (held, missed) = self.bounds.entry(setting).or_insert((0.0, f64::MAX));
        if (*held..*missed).contains(&rate) && rate > *held {
            let holds = self.problem.profile(setting, 1.0).is_some_and(|profile| {
                let mut server = Server::new(self.problem, profile, SEED);
                let load = LoadAxis::Rate.at(rate * f64::from(self.gpus[setting])).over(server.plan());
                let plan = Plan { length: RunLength::Requests(self.requests), ..load };
                let mut tally =
                    Tally { plan: &plan, requests: self.requests, over: vec![0; plan.slo.0.len()], is_lost: false };
                server.send(&plan, 0, &mut tally);
                !tally.is_lost
            });
            *if holds { &mut *held } else { &mut *missed } = rate;
        }
        rate <= *held
    }

    /// It is looked for from `guess` on.
    pub fn capacity(&mut self, setting: usize, guess: f64) -> f64 {
        let (mut low, mut step) = (guess.max(MIN_RATE), 1.04);
        while !self.holds(setting, low) {
            (low, step) = (low / step, step * step);
            if low < MIN_RATE {
                return 0.0;
            }
        }
        while self.holds(setting, low * step) {
            (low, step) = (low * step, step * step);
        }
        loop {
            let (held, missed) = self.bounds[&setting];
            if missed <= RESOLUTION * held {
                return (held * missed).sqrt();
            }
            self.holds(setting, (held * missed).sqrt());
        }
    }

    /// The highest capacity of any setting.
    pub fn best(&mut self) -> f64 {
        let count = self.gpus.len();
        let best = self.best.unwrap_or_else(|| {
            // In a scattered order, few settings beat all before them.
            (0..count).map(|place| place * 7919 % count).fold(1.0, |best, setting| {
                if self.holds(setting, best * RESOLUTION) { self.capacity(setting, best * 1.04) } else { best }
            })
        });
        *self.best.insert(best)
    }

    /// Whether a setting is within 3% of the best.
    pub fn is_near_best(&mut self, setting: usize) -> bool {
        let best = self.best();
        self.holds(setting, 0.97 * best)
    }
}

/// Counts the requests over each limit, and ends the run when they are too many.
struct Tally<'a> {
    plan: &'a Plan,
    requests: u64,
    over: Vec<u64>,
    is_lost: bool,
}

impl Observer for Tally<'_> {
    fn record(&mut self, record: RequestRecord) {
        let row = RequestSummary::of(&record);
        for (limit, over) in self.plan.slo.0.iter().zip(&mut self.over) {
            let Stat::Percentile(rank) = limit.metric.stat else { panic!("every limit is a percentile") };
            *over += u64::from(row.latency(limit.metric.latency).is_none_or(|millis| millis > limit.limit.millis()));
            self.is_lost |= *over as f64 > (1.0 - rank / 100.0) * self.requests as f64;
        }
    }

    fn tick(&mut self, tick: Tick) -> Option<StopReason> {
        self.is_lost |= tick.in_flight > SWAMPED;
        self.is_lost.then_some(StopReason::Decided)
    }
}
