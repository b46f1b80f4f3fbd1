//! Whether requests come faster than they are served, seen from those in flight.
//!
//! Their number also rises while a server fills with long replies, and by chance. So a backlog must have slowed the
//! replies, and must be larger than the noise in the work that arrived and than the growth that a batch can absorb.

use tailmark_core::{Arrivals, LoadModel, Nanos, Outcome, Plan, RequestRecord, Tick};
use tailmark_stats::{SECTIONS, trend};

use crate::ramp_up::fill_time;

/// In deviations of the work that arrived: enough to end a run at any moment, and to fail one at its end.
const GROSS: f64 = 3.5;
const STEADY: f64 = 1.0;
const TREND_LEVEL: f64 = 0.05;
const SMALLEST: f64 = 5.0;
const MIN_SERVED: f64 = 40.0;
/// Filling explains no wait for a first token that is this long, and this many times the shortest.
const QUEUED_SECS: f64 = 2.0;
const QUEUED_FACTOR: f64 = 10.0;
/// Behind a cap, or in sessions, requests wait without being in flight. Then too few of them end.
const SHORTFALL: f64 = 0.85;
const SLOWDOWN: f64 = 1.15;
/// A request in a batch has had its prefill and half its reply, so one request's work that is left undone adds about
/// this many to those in flight.
const IN_BATCH_PER_REQUEST: f64 = 3.0;
/// Assumed of a corpus's own arrivals, so that a burst does not pass for a backlog.
const RECORDED_DISPERSION: f64 = 50.0;
/// Marks lie this share of the time apart, so a long run has few.
const RESOLUTION: f64 = 0.004;

/// Sums from the run's beginning.
#[derive(Clone, Copy, Default)]
struct Mark {
    secs: f64,
    in_flight: f64,
    /// Of `in_flight` over time.
    area: f64,
    ended: f64,
    wait_secs: f64,
    reply_secs: f64,
    reply_tokens: f64,
}

/// The sums of some values and of their squares.
#[derive(Clone, Copy, Default)]
struct Moments {
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.squares += value * value;
    }

    /// The mean, with each value weighted by itself.
    fn weighted_mean(self) -> f64 {
        self.squares / self.sum.max(1e-9)
    }

    fn squared_cv(self, count: f64) -> f64 {
        (self.weighted_mean() * count / self.sum.max(1e-9) - 1.0).max(0.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BacklogGrowth {
    /// Requests in flight.
    pub from: f64,
    pub to: f64,
    pub over: Nanos,
    /// The plan's arrivals a second that did end.
    pub served: f64,
}

pub struct Backlog<'a> {
    plan: &'a Plan,
    /// The variance of a number of requests over its mean. `None` in a closed loop, which can have no backlog.
    dispersion: Option<f64>,
    /// The plan's mean, which is slow to work out.
    turns: f64,
    now: Mark,
    marks: Vec<Mark>,
    shortest_wait_secs: f64,
    /// The least time for a token in any whole reply, with its wait.
    fastest_pace: Option<f64>,
    /// The times from first token to last.
    ages: Moments,
    /// Of prompts, and of replies.
    lengths: [Moments; 2],
}

pub(crate) fn dispersion(plan: &Plan) -> Option<f64> {
    let LoadModel::Open { arrivals, .. } = plan.shape else { return None };
    let of_arrivals = match arrivals {
        Arrivals::Poisson | Arrivals::Constant => 1.0,
        Arrivals::Gamma(shape) => shape.recip().max(1.0),
        Arrivals::Recorded(_) => RECORDED_DISPERSION,
    };
    Some(plan.mean_turns() * of_arrivals)
}

impl<'a> Backlog<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            dispersion: dispersion(plan),
            turns: plan.mean_turns(),
            now: Mark::default(),
            marks: vec![Mark::default()],
            shortest_wait_secs: f64::MAX,
            fastest_pace: None,
            ages: Moments::default(),
            lengths: Default::default(),
        }
    }

    pub fn record(&mut self, record: &RequestRecord) {
        if record.outcome == Outcome::Unfinished {
            return;
        }
        self.now.ended += 1.0;
        let (secs, tokens) = ((record.end - record.due).secs(), record.chunk_gaps.len().max(1) as f64);
        self.now.reply_secs += secs;
        self.now.reply_tokens += tokens;
        if record.succeeded() {
            self.fastest_pace = Some(self.fastest_pace.unwrap_or(f64::MAX).min(secs / tokens));
        }
        self.lengths[0].add(record.planned_prompt_tokens.into());
        self.lengths[1].add(record.output_tokens.unwrap_or(record.asked_output_tokens).into());
        let wait = record.ttft().unwrap_or_default();
        self.now.wait_secs += wait.secs();
        self.shortest_wait_secs = self.shortest_wait_secs.min(record.ttft().map_or(f64::MAX, Nanos::secs));
        self.ages.add((record.end - record.start - wait).secs());
    }

    pub fn tick(&mut self, tick: Tick) {
        let (secs, in_flight) = (tick.now.secs(), tick.in_flight as f64);
        let area = self.now.area + (secs - self.now.secs) * in_flight.midpoint(self.now.in_flight);
        self.now = Mark { secs, in_flight, area, ..self.now };
        if self.marks.last().is_some_and(|last| secs - last.secs >= RESOLUTION * secs) {
            self.marks.push(self.now);
        }
    }

    /// How long this traffic takes to fill the server, by the age of the reply that a moment finds.
    pub fn fill(&self) -> Nanos {
        fill_time(self.plan, self.turns, Nanos::from_secs_f64(self.ages.weighted_mean()))
    }

    fn is_queued(&self, from: Mark, to: Mark) -> bool {
        (to.wait_secs - from.wait_secs) / (to.ended - from.ended)
            > QUEUED_SECS.max(QUEUED_FACTOR * self.shortest_wait_secs)
    }

    /// A growth in the last half of the run so far that leaves no doubt.
    pub fn gross(&self) -> Option<BacklogGrowth> {
        let [first, middle, last] = [0.5, 0.75, 1.0].map(|share| self.at(share * self.now.secs));
        let bound = self.noise(GROSS, first, last)?.max(2.0 * SMALLEST) + self.absorbed(first, middle, last);
        let has_grown = last.in_flight - first.in_flight > bound;
        // A burst of arrivals stalls a server for a moment, in which it serves next to nothing.
        let has_served = last.ended - first.ended >= MIN_SERVED;
        let is_not_filling = || first.secs >= self.fill().secs() || self.is_queued(middle, last);
        (has_grown && has_served && is_not_filling() && has_slowed([first, middle], [middle, last]))
            .then(|| self.growth([first.in_flight, last.in_flight], first, last))
    }

    /// A growth through the whole of a window that has ended.
    pub fn steady(&self, from: Nanos, to: Nanos) -> Option<BacklogGrowth> {
        let edge = |place: usize| self.at(from.secs() + (to - from).secs() * place as f64 / SECTIONS as f64);
        let edges: Vec<_> = (0..=SECTIONS).map(edge).collect();
        let mean = |pair: &[Mark]| (pair[1].area - pair[0].area) / (pair[1].secs - pair[0].secs);
        let means: Vec<_> = edges.windows(2).map(mean).filter(|mean| mean.is_finite()).collect();
        let (first, last) = (edges[0], edges[SECTIONS]);
        let rise = trend(&means).filter(|_| means.len() == SECTIONS)?;
        let bound = self.noise(STEADY, first, last)?.max(SMALLEST) + self.absorbed(first, edges[SECTIONS - 2], last);
        let has_grown = rise.estimate > bound && rise.p_above() < TREND_LEVEL;
        let (is_filled, is_queued) =
            (edges[1].secs >= self.fill().secs() / 2.0, self.is_queued(edges[SECTIONS - 2], last));
        let is_growing =
            has_grown && (is_filled || is_queued) && has_slowed([first, edges[2]], [edges[SECTIONS - 2], last]);
        let (due, ended) = (self.plan.shape.rate()? * self.turns * (last.secs - first.secs), last.ended - first.ended);
        let falls_short = ended < SHORTFALL * due && due - ended > GROSS * (due * self.dispersion?).sqrt();
        (is_growing || (falls_short && is_filled && is_queued))
            .then(|| self.growth([means[0], means[SECTIONS - 1]], first, last))
    }

    /// Whether the last half of the run so far shows so little growth that more load is worth trying.
    pub fn is_calm(&self) -> bool {
        let first = self.at(self.now.secs / 2.0);
        let is_level = |bound: f64| self.now.in_flight - first.in_flight <= bound;
        self.now.secs >= self.fill().secs() && self.noise(STEADY, first, self.now).is_none_or(is_level)
    }

    fn at(&self, secs: f64) -> Mark {
        self.marks.get(self.marks.partition_point(|mark| mark.secs < secs)).copied().unwrap_or(self.now)
    }

    /// This many deviations of the work that arrived between two marks, in requests. It varies with their number and
    /// with their lengths.
    fn noise(&self, deviations: f64, first: Mark, last: Mark) -> Option<f64> {
        Some(deviations * (arrivals(first, last) * (self.dispersion? + self.length_spread())).sqrt())
    }

    /// The squared CV of the prompts or of the replies so far, whichever is larger.
    pub(crate) fn length_spread(&self) -> f64 {
        let [prompts, replies] = self.lengths.map(|lengths| lengths.squared_cv(self.now.ended));
        prompts.max(replies)
    }

    /// The growth from `first` to `last` that a batch can have at a rate that it holds, by the replies since `recent`.
    ///
    /// A larger batch shares a step's fixed cost among more requests, so it serves more: at most by the share that the
    /// fastest pace has of the present one. Requests that wait for a first token add nothing to the batch.
    fn absorbed(&self, first: Mark, recent: Mark, last: Mark) -> f64 {
        let pace = pace([recent, last]);
        let Some(fastest) = self.fastest_pace.filter(|it| *it < pace && !self.is_queued(recent, last)) else {
            return 0.0;
        };
        let headroom = arrivals(first, last) * fastest / pace;
        if self.shortest_wait_secs == f64::MAX {
            // Without a first token, a batch looks like a queue.
            return headroom;
        }
        let waited = last.wait_secs - recent.wait_secs - self.shortest_wait_secs * (last.ended - recent.ended);
        let waiting_share = waited / (last.reply_tokens - recent.reply_tokens) / (pace - fastest);
        IN_BATCH_PER_REQUEST * headroom * (1.0 - waiting_share).clamp(0.0, 1.0)
    }

    fn growth(&self, [from, to]: [f64; 2], first: Mark, last: Mark) -> BacklogGrowth {
        let secs = last.secs - first.secs;
        let served = (last.ended - first.ended) / secs / self.turns;
        BacklogGrowth { from, to, over: Nanos::from_secs_f64(secs), served }
    }
}

fn arrivals(first: Mark, last: Mark) -> f64 {
    (last.ended - first.ended + last.in_flight - first.in_flight).max(0.0)
}

/// The time that a token took, with its wait, in the replies that ended in a stretch.
fn pace([from, to]: [Mark; 2]) -> f64 {
    (to.reply_secs - from.reply_secs) / (to.reply_tokens - from.reply_tokens)
}

fn has_slowed(earlier: [Mark; 2], later: [Mark; 2]) -> bool {
    pace(later) > SLOWDOWN * pace(earlier)
}
