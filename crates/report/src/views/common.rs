//! Lines that many kinds of result share.

use std::collections::BTreeSet;
use std::fmt::Display;

use tailmark_analysis::result::{Run, TooManyErrors, worst_warnings};
use tailmark_core::{GateOutcome, Warning};

use crate::model::{Caveat, Document, Span, bad, caution, dim, good};

/// A line for each warning.
pub fn warnings<'a>(warnings: impl IntoIterator<Item = &'a Warning>) -> Document {
    warnings.into_iter().map(|warning| Caveat::new(warning, None)).collect()
}

/// The warning, with `prefix` before its message.
pub fn prefixed(prefix: &str, warning: &Warning) -> Warning {
    Warning { message: format!("{prefix}{}", warning.message), ..warning.clone() }
}

/// The warning at `place`, which a number of other places share.
pub fn placed(warning: &Warning, place: &str, others: usize) -> Caveat {
    Caveat::new(warning, Some(if others == 0 { place.into() } else { format!("{place}, and {others} more") }))
}

/// The worst warning of each kind, and the distinct places that have it: the worst run's, and the others.
pub fn worst_by_place<'a>(runs: &[(String, &'a Run)]) -> Vec<(&'a Warning, String, BTreeSet<String>)> {
    let with_places = |(warning, indexes): (_, Vec<usize>)| {
        let worst = runs[indexes[0]].0.clone();
        let others = indexes.iter().map(|index| runs[*index].0.clone()).filter(|place| *place != worst).collect();
        (warning, worst, others)
    };
    worst_warnings(runs.iter().map(|(_, run)| *run).enumerate()).into_iter().map(with_places).collect()
}

/// The worst warning of each kind, with where it was seen.
pub fn by_place(runs: &[(String, &Run)], is_shown: impl Fn(&Warning) -> bool) -> Document {
    let shown = worst_by_place(runs).into_iter().filter(|(warning, ..)| is_shown(warning));
    shown.map(|(warning, place, others)| placed(warning, &place, others.len())).collect()
}

pub fn simulated(is_simulated: bool) -> Option<Span> {
    is_simulated.then(|| caution("SIMULATED "))
}

/// `event` is such as "the sweep stopped".
pub fn stopped(event: &str, reason: Option<impl Display>) -> Option<Document> {
    reason.map(|reason| text!("{} {event} because {reason}\n", caution("Stopped:")))
}

pub fn too_many_errors(place: &str, errors: Option<TooManyErrors>) -> Option<Document> {
    errors.map(|errors| text!("{} {place}{errors}; --max-error-rate sets another limit\n", bad("Too many errors:")))
}

/// A line for what a list of `all` leaves out.
pub fn more(all: usize, shown: usize) -> Option<Span> {
    (all > shown).then(|| dim(format!("and {} more, which --json lists\n", all - shown)))
}

/// The word for an outcome, in its colour.
pub fn outcome_word(outcome: GateOutcome, [pass, inconclusive, fail]: [&str; 3]) -> Span {
    match outcome {
        GateOutcome::Pass => good(pass),
        GateOutcome::Inconclusive => caution(inconclusive),
        GateOutcome::Fail => bad(fail),
    }
}
