//! What a capacity search came to, in a few lines.

use tailmark_analysis::Reason;
use tailmark_analysis::result::capacity::{Capacity, CapacityResult, LimitingFactor, SearchEnd, StepVerdict};
use tailmark_core::{LoadModel, Nanos, metric};

use crate::format::{capitalized, clause, counted, level, list, printable, rounded, significant, when};
use crate::model::{Answer, Tone};
use crate::views::comparison::unmarked_answer;
use crate::views::conclusion::headline;

/// A fault, or the comparison, or the load to plan on; then what limits it, and what follows from it.
pub fn answer(search: &CapacityResult) -> Answer {
    let outcome = search.outcome();
    let own = search.capacity.as_ref().map(|capacity| found(search, capacity));
    let own = match (&search.comparison, own) {
        (Some(compared), Some(own)) => {
            let Answer { tone, headline, notes, .. } = unmarked_answer(compared);
            // The candidate's name, which may open a sentence, is "this search".
            let notes = notes.iter().map(|note| capitalized(note));
            Some(notes.fold(Answer::new(tone, capitalized(&headline)).note(own.headline), Answer::note))
        }
        (_, own) => own,
    };
    let fault = outcome.reasons.iter().find(|it| !matches!(it, Reason::GateFailed | Reason::GateInconclusive));
    let answer = match (fault, own) {
        (None, Some(own)) => own,
        (Some(fault @ Reason::SearchUnfinished(_)), Some(mut own)) => {
            own.notes.insert(0, headline(fault) + ".");
            own
        }
        (Some(fault), Some(own)) => own.under(headline(fault) + "."),
        (fault, None) => {
            let words = headline(fault.unwrap_or(&Reason::NoCapacity(None))) + ".";
            Answer::new(Tone::Bad, words).note(last_miss(search)).note(advice(search))
        }
    };
    answer.judged(&outcome).simulated(search.series.simulated)
}

fn found(search: &CapacityResult, capacity: &Capacity) -> Answer {
    let (load, estimate) = (held_load(search, capacity), clause("; the maximum is ", estimated(search, capacity), ""));
    let answer = match capacity.confirmed {
        true => Answer::new(Tone::Good, format!("The server holds {load} inside the SLO{estimate}.")),
        false => Answer::new(Tone::Caution, format!("Unconfirmed: about {load}{estimate}.")),
    };
    answer.note(evidence(search, capacity)).note(consequences(search, capacity))
}

/// The capacity's load, which is a lower bound if the server was not what ended the search.
pub(super) fn held_load(search: &CapacityResult, capacity: &Capacity) -> String {
    let at_least = when(matches!(search.ending, Some(SearchEnd::Ceiling | SearchEnd::ClientBound)), "at least ");
    format!("{at_least}{}", capacity.level().in_words(&search.series.plan))
}

/// `10.5 (95% CI 10.2 to 10.8)`.
pub(super) fn estimated(search: &CapacityResult, capacity: &Capacity) -> Option<String> {
    let shown = |size: f64| level(search.recipe.by.at(significant(size, 3)).size());
    Some(format!("{} (95% CI {} to {})", shown(capacity.estimate?), shown(capacity.low?), shown(capacity.high?)))
}

/// What confirmed it, and what gives way under more load.
fn evidence(search: &CapacityResult, capacity: &Capacity) -> Option<String> {
    let windows = capacity.windows.iter().filter_map(|number| search.steps.get(number.checked_sub(1)?));
    let held = match capacity.speed {
        Some(speed) => Some(format!("That is {} times the recorded speed.", level(significant(speed, 3)))),
        None => {
            let time: Nanos = windows.filter_map(|step| Some(step.run.window?.span())).sum();
            let traffic = match search.series.plan.shape {
                LoadModel::Open { arrivals, .. } => format!("{arrivals} arrivals"),
                LoadModel::Closed { .. } | LoadModel::Gated { .. } => "new traffic".into(),
            };
            capacity.confirmed.then(|| format!("It held for {time} of {traffic}."))
        }
    };
    let limit = match &capacity.binding {
        Some(LimitingFactor::Limit(key)) => Some(format!("More load breaks {} first.", metric::label(key))),
        Some(LimitingFactor::Backlog) => Some("More load builds a backlog.".into()),
        Some(LimitingFactor::Errors) => Some("More load makes requests fail.".into()),
        Some(LimitingFactor::Crash) => Some("More load crashes the server.".into()),
        None => (search.ending == Some(SearchEnd::Ceiling)).then(|| format!("That is --max-{}.", search.recipe.by)),
    };
    [held, limit].into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

/// The replicas and the cost, or else the goodput.
fn consequences(search: &CapacityResult, capacity: &Capacity) -> Option<String> {
    let mean = |key: &str| Some(rounded(key, capacity.summary.get(key)?.mean));
    let replicas = search.fleet.map(|fleet| {
        let (target, free) = (search.recipe.by.at(fleet.target).in_words(&search.series.plan), 100.0 * fleet.headroom);
        format!("{target} needs {} with {free:.0}% kept free", counted(fleet.replicas, "replica"))
    });
    let goodput = mean(metric::GOODPUT).filter(|_| replicas.is_none() && search.series.plan.target.api.generates());
    let cost = mean(metric::COST_PER_MTOK).map(|price| format!("at {price} per million output tokens"));
    list([replicas, goodput.map(|it| format!("Goodput is {it}")), cost]).map(|words| words + ".")
}

fn last_miss(search: &CapacityResult) -> Option<String> {
    let verdict = if search.ending == Some(SearchEnd::ClientBound) { StepVerdict::Void } else { StepVerdict::Missed };
    let step = search.steps.iter().rfind(|step| step.ruling == verdict)?;
    Some(format!("At {}: {}.", step.level().in_words(&search.series.plan), printable(&step.reason, 300)))
}

fn advice(search: &CapacityResult) -> Option<String> {
    let words = match search.ending {
        Some(SearchEnd::Errors) => "Remove the cause, or change the requests that fail; --resume then continues.",
        Some(SearchEnd::ClientBound) => "Give tailmark cores of its own or another machine.",
        Some(SearchEnd::NothingMeets) => "Loosen the limit, or shorten the requests.",
        Some(SearchEnd::Found | SearchEnd::Ceiling) => return None,
        None => "The same command with --resume goes on.",
    };
    Some(words.into())
}
