//! How far a command's steps have come, and the time that the rest will take.

use std::time::Instant;

use tailmark_core::Nanos;
use tailmark_report::live::TimeLeft;
use tailmark_util::text::grouped;

/// A sweep's points, an experiment's runs, or the like.
pub struct Steps {
    noun: &'static str,
    done: usize,
    planned: Option<usize>,
    /// When the first step of this invocation began, and how many were done by then.
    first: (Instant, usize),
    began: Instant,
}

impl Steps {
    /// The step that follows `done` others begins `now`.
    pub fn advance(known: Option<Self>, noun: &'static str, done: usize, planned: Option<usize>, now: Instant) -> Self {
        let first = known.filter(|it| it.noun == noun && it.done <= done).map_or((now, done), |it| it.first);
        Self { noun, done, planned, first, began: now }
    }

    /// As in `point 3/13`.
    pub fn place(&self) -> String {
        let number = self.planned.map_or(self.done + 1, |planned| planned.min(self.done + 1));
        let of = self.planned.map(|planned| format!("/{}", grouped(planned as u64))).unwrap_or_default();
        format!("{} {}{of}", self.noun, grouped(number as u64))
    }

    pub fn share_done(&self) -> Option<f64> {
        self.planned.map(|planned| self.done as f64 / planned.max(1) as f64)
    }

    /// Each later step is taken to last as long as those before, or else as this one. `in_step` is what is left of it.
    pub fn left(&self, in_step: Option<Nanos>, now: Instant) -> Option<TimeLeft> {
        let Some(planned) = self.planned else { return in_step.map(TimeLeft::InStep) };
        let (spent, timed) = (Nanos::from(now - self.began), self.done - self.first.1);
        let mean = (timed > 0).then(|| Nanos::from_secs_f64((self.began - self.first.0).as_secs_f64() / timed as f64));
        let each = mean.or(in_step.map(|left| spent + left))?;
        let later = Nanos::from_secs_f64(each.secs() * planned.saturating_sub(self.done + 1) as f64);
        Some(TimeLeft::About(in_step.unwrap_or(each - spent) + later))
    }
}
