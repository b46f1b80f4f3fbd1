//! Before any load is sent: whether a baseline can decide a gate, and by how many runs.

use tailmark_record::text::counted;
use tailmark_record::{Warning, WarningCode, metric};
use tailmark_stats::{Contrast, Sample, least_size};

use super::evidence::Evidence;
use super::gate::{MOST_REPEATS, Worsening};
use super::{LEVEL, PEEKED_LEVEL, Test};
use crate::Side;

/// For a server that has not changed, and is as noisy as the baseline.
#[derive(Clone, Debug, PartialEq)]
pub enum Outlook {
    /// Runs may be added until the gate is decided.
    Peek,
    /// The baseline can't afford the stricter level of peeking, but one look after this many runs can decide.
    Once(u32),
    /// More runs of this sitting would not help, and are not needed.
    AsPlanned,
    TooThin(Warning),
}

pub fn outlook(baseline: &Side, tests: &[Test], most_runs: u32) -> Outlook {
    let columns = baseline.columns();
    let of_test = |test: &Test| {
        let Test::Change { key, limit } = test else { return None };
        let Worsening { evidence, limit, .. } = Worsening::new(Evidence::of([columns.get(key)?; 2])?, *limit);
        Some(of_metric(&metric::label(key), &evidence, limit, most_runs, baseline.has_peeked()))
    };
    let urgency = |outlook: &Outlook| match outlook {
        Outlook::AsPlanned => (0, 0),
        Outlook::Peek => (1, 0),
        Outlook::Once(runs) => (2, *runs),
        Outlook::TooThin(_) => (3, 0),
    };
    tests.iter().filter_map(of_test).max_by_key(urgency).unwrap_or(Outlook::AsPlanned)
}

fn of_metric(label: &str, evidence: &Evidence, limit: f64, most_runs: u32, has_peeked: bool) -> Outlook {
    let (units, once) = (evidence.units[0], if has_peeked { PEEKED_LEVEL } else { LEVEL });
    let passes = |before: usize, after: u32, level: f64| {
        let of = |n: usize| Sample { n, variance: units.variance.filter(|_| n > 1), ..units };
        Contrast::of(of(before), of(after as usize))
            .interval(1.0 - 2.0 * level)
            .is_some_and(|bounds| bounds.high <= limit)
    };
    let thin = |why: String| {
        let message = format!("the baseline is too thin to decide this gate, unless the change is large: {why}");
        Outlook::TooThin(Warning::new(WarningCode::ThinBaseline, message))
    };
    if units.n == 1 {
        return thin(format!("its one run can't show the noise of {label}; measure it with --repeat 10"));
    }
    if evidence.counts_boots {
        let why = format!(
            "{label} differs too much between its {} sittings; add more, or compare several boots a side",
            units.n
        );
        return if passes(units.n, 1, once) { Outlook::AsPlanned } else { thin(why) };
    }
    // Past twice the baseline's runs, its own noise is nearly all that is left.
    let fewest = most_runs.min(2 * units.n as u32);
    if passes(units.n, most_runs, PEEKED_LEVEL) {
        Outlook::Peek
    } else if let Some(runs) = [fewest, most_runs].into_iter().find(|runs| passes(units.n, *runs, once)) {
        Outlook::Once(runs)
    } else {
        let advice = match least_size(MOST_REPEATS, |runs| passes(runs as usize, most_runs, PEEKED_LEVEL)) {
            Some(runs) => format!("measure it with --repeat {runs} or more"),
            None => "widen the limit, make runs longer, or raise --max-repeats".into(),
        };
        let runs = counted(units.n as u64, "run");
        thin(format!(
            "with its {runs} and their noise in {label}, {most_runs} more would not pass an unchanged server; {advice}"
        ))
    }
}
