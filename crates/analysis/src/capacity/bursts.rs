//! Windows of a bursty corpus, at its own times.
//!
//! A trace's slowest requests come in its few worst bursts, which a random stretch would miss, and a whole replay can
//! take hours. So a window replays the busiest stretch. That has more than its share of slow requests, and is allowed as
//! large a part of the corpus's slow requests as it has of its busy ones.

use tailmark_core::metric::{LatencyMetric, Stat};
use tailmark_core::{Nanos, Plan, RequestSource, RequestStream, RunLength, SloLimit};
use tailmark_stats::{Sorted, median};
use tailmark_util::text::significant;

use crate::statistic::tail_share;

/// A stretch grows by this factor until it lasts a window. Past this share of the corpus, all of it is sent.
const GROWTH: f64 = 1.25;
const MAX_SHARE: f64 = 0.5;
/// A row's backlog is that of a queue that serves this many times the median rate of groups of so many arrivals.
const SERVICE: (f64, usize) = (1.5, 50);
/// The share of the rows that count as busy: those with the largest backlog.
const BUSY: f64 = 0.05;
/// A stretch may have at most this share over a limit, unless the SLO itself allows more.
const MAX_TAIL: f64 = 0.35;

/// Whether each window sends all of a corpus at its recorded times, and not its busiest stretch.
pub fn is_whole_replay(plan: &Plan) -> bool {
    plan.shape.replay_speed().is_some() && !plan.vary_seed
}

/// Where a corpus is busy.
pub struct Bursts {
    /// Of each row at the plan's speed, and of the end.
    secs: Vec<f64>,
    /// The backlog of each busy row, and 0 for the others.
    backlogs: Vec<f64>,
    /// Whether each row found no backlog.
    calm: Vec<bool>,
}

impl Bursts {
    /// Of a stretch.
    pub const MIN_ROWS: usize = 1000;

    /// `requests` are those of the plan's first run. `None` unless its windows are stretches of a corpus.
    pub fn of(plan: &Plan, requests: &dyn RequestSource) -> Option<Self> {
        let corpus = plan.corpus.as_ref().filter(|_| plan.shape.replay_speed().is_some() && !is_whole_replay(plan))?;
        let (prompt, output) = plan.mean_tokens();
        let rows = (0..corpus.rows).map_while(|row| requests.request(RequestStream::Main, row, 0));
        let work = |tokens: u32, mean: f64| if mean > 0.0 { f64::from(tokens) / mean } else { 1.0 };
        let rows =
            rows.map(|it| (it.gap.secs(), work(it.prompt_tokens, prompt).midpoint(work(it.output_tokens, output))));
        Self::from_rows(&rows.collect::<Vec<_>>())
    }

    /// Each row has the time to the next, and its work as a multiple of the mean.
    fn from_rows(rows: &[(f64, f64)]) -> Option<Self> {
        let span = median(rows.chunks_exact(SERVICE.1).map(|group| group.iter().map(|row| row.0).sum()))?;
        let service_rate = SERVICE.0 * SERVICE.1 as f64 / span.max(1e-9);
        let (mut secs, mut backlogs, mut backlog) = (vec![0.0], Vec::new(), 0.0);
        for (gap, work) in rows {
            backlogs.push(backlog + work);
            backlog = (backlog + work - service_rate * gap).max(0.0);
            secs.push(secs[secs.len() - 1] + gap);
        }
        let calm = backlogs.iter().zip(rows).map(|(backlog, row)| *backlog == row.1).collect();
        let least = Sorted::new(backlogs.clone())?.quantile(1.0 - BUSY);
        backlogs.iter_mut().filter(|backlog| **backlog < least).for_each(|backlog| *backlog = 0.0);
        Some(Self { secs, backlogs, calm })
    }

    /// The first of the `count` rows in a row that have the most backlog.
    fn busiest(&self, count: usize) -> usize {
        let (mut sum, mut best) = (self.backlogs[..count].iter().sum::<f64>(), (f64::MIN, 0));
        for first in 0..=self.backlogs.len() - count {
            if sum > best.0 {
                best = (sum, first);
            }
            sum += self.backlogs.get(first + count).unwrap_or(&0.0) - self.backlogs[first];
        }
        // A backlog outlasts its burst, and must build up again in the window.
        let began = self.calm[..=best.1].iter().rposition(|is_calm| *is_calm).unwrap_or(0);
        began.max(best.1.saturating_sub(count / 2))
    }

    /// `plan`, which is `speed` times as fast as the search's, for at least `window`.
    pub(super) fn narrow(&self, mut plan: Plan, speed: f64, window: Nanos) -> Plan {
        let (rows, needed) = (self.backlogs.len(), speed * window.secs());
        let counts = std::iter::successors(Some(Self::MIN_ROWS), |count| Some((GROWTH * *count as f64) as usize));
        let mut stretches = counts
            .take_while(|count| *count as f64 <= MAX_SHARE * rows as f64)
            .map(|count| (self.busiest(count), count));
        (plan.vary_seed, plan.warmup) = (false, RunLength::Requests(0));
        let Some((first, count)) =
            stretches.find(|(first, count)| self.secs[first + count - 1] - self.secs[*first] >= needed)
        else {
            let rounds = ((needed + self.secs[rows] - self.secs[rows - 1]) / self.secs[rows]).ceil().max(1.0) as u64;
            return Plan { length: RunLength::Requests(rounds.saturating_mul(rows as u64)), ..plan };
        };
        let busy_share =
            |backlogs: &[f64]| backlogs.iter().filter(|it| **it > 0.0).count() as f64 / backlogs.len() as f64;
        let concentration = busy_share(&self.backlogs[first..first + count]) / busy_share(&self.backlogs);
        plan.slo.0.iter_mut().for_each(|limit| *limit = loosened(*limit, concentration));
        if let Some(corpus) = &mut plan.corpus {
            (corpus.taken, corpus.allotment) = (Some([0, first as u64]), Some([0, count as u64]));
        }
        Plan { length: RunLength::Requests(count as u64), ..plan }
    }
}

/// With `factor` times as many requests allowed over it. A mean or a maximum stays as it is.
fn loosened(limit: SloLimit, factor: f64) -> SloLimit {
    let stat @ Stat::Percentile(_) = limit.metric.stat else { return limit };
    let tail = significant((factor * tail_share(stat)).min(MAX_TAIL), 2);
    let stat = if tail > tail_share(stat) { Stat::Percentile(significant(100.0 * (1.0 - tail), 8)) } else { stat };
    SloLimit { metric: LatencyMetric { stat, ..limit.metric }, ..limit }
}

#[cfg(test)]
mod tests {
    use tailmark_core::CorpusConfig;

    use super::*;

    #[test]
    fn a_window_is_the_busiest_stretch_or_as_many_rounds_as_fill_it() {
        let gap = |row| if (6000..6800).contains(&row) { 0.1 } else { 1.0 };
        let bursts = Bursts::from_rows(&Vec::from_iter((0..10_000).map(|row| (gap(row), 1.0)))).unwrap();
        let slo = "ttft_p99:2s,ttft_p50:1s,e2e_mean:9s".parse().unwrap();
        let plan = Plan { slo, corpus: Some(CorpusConfig::default()), ..Plan::default() };
        let window = |speed| bursts.narrow(plan.clone(), speed, Nanos::from_secs(600));

        let (slow, fast) = (window(0.25), window(40.0));
        let [_, first] = slow.corpus.unwrap().taken.unwrap();
        assert!((5900..6400).contains(&first) && slow.length == RunLength::Requests(1000), "{first}");
        let tails: Vec<_> = slow.slo.0.iter().map(|limit| tail_share(limit.metric.stat)).collect();
        assert!((0.05..0.101).contains(&tails[0]) && slow.slo.0[1..] == plan.slo.0[1..], "{}", slow.slo);
        assert_eq!((fast.length, &fast.slo), (RunLength::Requests(30_000), &plan.slo));
    }
}
