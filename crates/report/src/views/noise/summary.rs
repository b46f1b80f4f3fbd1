//! The answer of `noise`, and its short table.

use tailmark_analysis::result::{MetricNoise, Noise};
use tailmark_core::metric;

use super::{details, mean_interval, mode_means};
use crate::format::{NONE, and_unit, clause, counted, grouped, or_dash, percent, printable, with_unit};
use crate::model::{Answer, Cell, Document, Footnote, Table, Tone, caution, dim};

const MAX_METRICS: usize = 8;
/// For each of several arms.
const MAX_METRICS_EACH: usize = 3;

/// The headline metrics and any with modes. A table or another tool's file may have other metrics than ours.
pub fn main_keys(noise: &Noise) -> Vec<String> {
    let mut keys = Vec::from_iter(metric::headlines().into_iter().filter(|key| noise.metrics.contains_key(key)));
    let (needs_more, has_merits) = (keys.len() < 3, noise.metrics.keys().any(|key| metric::is_merit(key)));
    let is_wanted = |key: &&String| {
        let is_main = !has_merits || (metric::is_merit(key) && !key.starts_with("error"));
        !keys.contains(key) && (noise.metrics[*key].modes.len() > 1 || (needs_more && is_main))
    };
    keys.extend(metric::in_order(noise.metrics.keys().filter(is_wanted)).into_iter().cloned());
    keys.truncate(MAX_METRICS);
    keys
}

/// The main metric in which a single run is least to be trusted: one with modes, or else the noisiest.
fn noisiest(noise: &Noise) -> Option<(String, &MetricNoise)> {
    let all = main_keys(noise).into_iter().rev().map(|key| (key.clone(), &noise.metrics[&key]));
    let is_explained = |key: &String| noise.forensics.as_ref().is_some_and(|it| it.metric == *key);
    all.max_by(|a, b| is_explained(&a.0).cmp(&is_explained(&b.0)).then(spread(a.1).total_cmp(&spread(b.1))))
}

fn spread(noise: &MetricNoise) -> f64 {
    if noise.modes.len() > 1 { f64::INFINITY } else { noise.one_run_error.unwrap_or(-1.0) }
}

/// Whether one run is enough, and how many are.
pub fn answer(noise: &Noise) -> Answer {
    let Some((key, worst, error)) = noisiest(noise).and_then(|(key, it)| Some((key, it, it.one_run_error?))) else {
        let headline = "One run can't show its noise; measure at least three.";
        return Answer::new(Tone::Caution, headline).simulated(noise.simulated);
    };
    let (label, error) = (metric::label(&key), percent(error));
    let answer = if worst.modes.len() > 1 {
        let modes = format!("{} modes, at {}", worst.modes.len(), and_unit(&mode_means(&key, worst), &key));
        let found = noise.forensics.as_ref().filter(|it| it.metric == key && !noise.flips.is_empty());
        let flips = found.map(|it| format!("{} of {}", grouped(noise.flips.len()), counted(it.requests, "request")));
        Answer::new(Tone::Caution, format!("One run would mislead: {label} has {modes}."))
            .note(flips.map(|flips| format!("{flips} flip between the modes; --verbose lists them.")))
    } else if worst.one_run_suffices {
        Answer::new(Tone::Good, format!("One run is enough: it gives every main metric within ±{error}."))
    } else {
        let needed = worst.repeats_needed.for_5_percent.map(|runs| counted(runs, "run"));
        Answer::new(Tone::Caution, format!("One run is not enough: it gives {label} only within ±{error}."))
            .note(needed.map(|runs| format!("A mean within ±5% needs {runs}.")))
    };
    let starts = "All runs share one server start, so the noise between restarts is not measured.";
    answer.note((noise.sittings <= 1).then(|| starts.into())).simulated(noise.simulated)
}

/// The noise of one setting or of several arms, each with its name. The noisiest gives the answer.
pub fn report(all: &[(&str, &Noise)]) -> Document {
    let worst = |noise: &Noise| noisiest(noise).map_or(-1.0, |(_, it)| spread(it));
    let Some((name, noise)) = all.iter().rev().max_by(|a, b| worst(a.1).total_cmp(&worst(b.1))) else {
        return Document::default();
    };
    let mut answer = answer(noise);
    if all.len() > 1 {
        answer.notes.insert(0, format!("That is in the arm {}, the noisiest of {}.", printable(name, 60), all.len()));
    }
    stack![answer, table(all).abridging(all.iter().map(|(name, noise)| details(name, noise)))]
}

pub(super) fn table(all: &[(&str, &Noise)]) -> Document {
    let has_arms = all.len() > 1;
    let rows = all.iter().flat_map(|(name, noise)| {
        let keys = main_keys(noise).into_iter().take(if has_arms { MAX_METRICS_EACH } else { MAX_METRICS });
        keys.map(move |key| cells![has_arms.then(|| printable(name, 24)), row(&key, noise)])
    });
    let heading = cells![has_arms.then_some("arm"), ["metric", "mean", "95% CI", "CV", "one run", "runs for ±5%"]];
    let context = all.first().filter(|_| !has_arms).map(|(name, noise)| {
        let starts = clause(" in ", (noise.sittings > 1).then_some(noise.sittings), " server starts");
        format!("{}: {}{starts}\n", printable(name, 200), counted(noise.runs, "run"))
    });
    let table = Document::with_legend(Table::new(0..=usize::from(has_arms)).heading(heading).rows(rows));
    stack![context, table, dim("one run: how far a single run falls from the mean, 95 times in 100\n")]
}

fn row(key: &str, noise: &Noise) -> Vec<Cell> {
    let own = &noise.metrics[key];
    let of_mean = match own.modes.len() {
        0 | 1 => {
            let mean = Cell::marked(with_unit(key, own.summary.mean), Footnote::of(&noise.warnings, key));
            cells![mean, or_dash(mean_interval(key, own))]
        }
        _ => cells![caution(and_unit(&mode_means(key, own), key)), NONE],
    };
    let error = own.one_run_error.map(|error| format!("±{}", percent(error)));
    cells![
        metric::label(key),
        of_mean,
        [own.summary.cv.map(percent), error, own.repeats_needed.for_5_percent.map(grouped)].map(or_dash)
    ]
}
