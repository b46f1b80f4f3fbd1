//! A capacity search: what it found, and each step on the way.

use tailmark_analysis::plot_data::PlotData;
use tailmark_analysis::result::Comparison;
use tailmark_analysis::result::capacity::{CapacityResult, SearchEnd, SearchStep, StepPhase, StepVerdict};
use tailmark_core::{GateOutcome, metric};
use tailmark_util::text::printable;

use super::charts::loads::limit;
use super::plot::{Axis, Form, Marker, Plot, Point, Scale, SeriesStyle, Size, Swatch, Ticks};
use super::{Block, Report, Tone, completion, named, requests};
use crate::document::passage;
use crate::format_number::with_unit;
use crate::paint::{BOLD, paint};
use crate::terminal::capacity::{finding, heading, ruling, steps};
use crate::{search_warnings, warning_lines};

fn dot(plot: &mut Plot, search: &CapacityResult, (number, step): (usize, &SearchStep), point: Point, more: &str) {
    let (marker, pen, name) = match (step.ruling, step.phase) {
        (StepVerdict::Met, StepPhase::Confirm) => (Marker::Square, SeriesStyle::Good, "passed a long window"),
        (StepVerdict::Met | StepVerdict::Ample, _) => (Marker::Ring, SeriesStyle::Good, "passed a short window"),
        (StepVerdict::Missed, _) => (Marker::Cross, SeriesStyle::Bad, "missed"),
        _ => (Marker::Triangle, SeriesStyle::Caution, "void"),
    };
    let (level, reason) = (step.level().in_words(&search.series.plan), printable(&step.reason, 300));
    plot.draw(Form::Dot(point, marker), pen, format!("step {number}, {level}: {}{more}\n{reason}", ruling(step).1));
    plot.explain(Swatch::Dot(marker), pen, name);
}

fn plots(search: &CapacityResult) -> Vec<Plot> {
    let (plan, unit) = (&search.series.plan, search.recipe.by.unit(&search.series.plan));
    // One user alone has no place on an axis of rates.
    let steps = || (1..).zip(&search.steps).filter(|(_, step)| step.level().axis() == search.recipe.by);
    let found = search.capacity.as_ref().map(|it| {
        let name = if it.confirmed { "capacity" } else { "unconfirmed" };
        (it.level().size(), format!("{name}: {}", it.level().in_words(plan)))
    });
    let x = Axis::new("step", Scale::Linear).ticked(Ticks::Whole);
    let mut course = Plot::new("The search's steps", Size::Full, x, Axis::new(unit, Scale::FromZero));
    course.draw(
        Form::Line(steps().map(|(number, step)| (number as f64, step.level().size())).collect()),
        SeriesStyle::Faint,
        "",
    );
    steps().for_each(|it @ (number, step)| dot(&mut course, search, it, (number as f64, step.level().size()), ""));
    if let Some((size, name)) = &found {
        course.draw(Form::level(*size), SeriesStyle::Series(0), name);
        course.explain(Swatch::Rule, SeriesStyle::Series(0), name);
    }
    let of_limit = |key: String| {
        let (title, y) = (format!("{} of each window", metric::label(&key)), Axis::new("ms", Scale::Fitting));
        let mut plot = Plot::new(title, Size::Half, Axis::new(unit, Scale::FromZero), y);
        for (it @ (_, step), value) in steps().filter_map(|it| Some((it, it.1.run.metrics.get(&key)?))) {
            dot(&mut plot, search, it, (step.level().size(), value), &format!(", at {}", with_unit(&key, value)));
        }
        found.iter().for_each(|(size, name)| plot.draw(Form::upright(*size), SeriesStyle::Series(0), name));
        limit(&mut plot, plan, &key);
        plot.captioned("A window that was ended early lacks its slowest requests, so a miss may lie under the limit.")
    };
    let course = (steps().count() > 0).then_some(course);
    course.into_iter().chain(plan.slo.0.iter().map(|limit| of_limit(limit.metric.key()))).collect()
}

impl Report {
    pub fn add_capacity_comparison(&mut self, comparison: &Comparison) {
        self.show_comparison(comparison, true);
        self.warn(&warning_lines(&comparison.warnings));
    }

    /// `portrait` is of the search's steps, as runs.
    pub fn add_search(
        &mut self,
        name: &str,
        search: &CapacityResult,
        portrait: &Result<PlotData, String>,
        has_company: bool,
    ) {
        let (series, place) = (&search.series, if has_company { format!(": {name}") } else { String::new() });
        if let Some(comparison) = search.comparison.as_ref().filter(|it| !has_company || it.gate.is_some()) {
            self.show_comparison(comparison, true);
        }
        let at_least =
            if matches!(search.ending, Some(SearchEnd::Ceiling | SearchEnd::ClientBound)) { "at least " } else { "" };
        let found = search.capacity.as_ref().map(|it| (it.confirmed, it.level().in_words(&series.plan)));
        let (outcome, headline) = match (search.ending, found) {
            (Some(SearchEnd::NothingMeets), _) => (GateOutcome::Fail, "No load meets this SLO".into()),
            (Some(SearchEnd::Errors), _) => (GateOutcome::Fail, "Requests fail whatever the load".into()),
            (Some(SearchEnd::ClientBound), _) => {
                (GateOutcome::Fail, "The client could not push the server to its limit".into())
            }
            (_, None) => (GateOutcome::Fail, "No load has passed a whole window yet".into()),
            (_, Some((true, level))) => {
                (GateOutcome::Pass, format!("The server holds {at_least}{level} inside the SLO"))
            }
            (_, Some((false, level))) => {
                (GateOutcome::Inconclusive, format!("The server may hold {at_least}{level}, but that is unconfirmed"))
            }
        };
        let end = completion::Ending { partial: series.partial, stopped: series.stopped };
        let (tone, headline) = end.over((Tone::from(outcome), headline));
        self.check(
            name,
            "a confirmed capacity",
            if tone == Tone::Bad { GateOutcome::Fail } else { outcome },
            &headline,
        );
        let body = passage![paint(BOLD, name), ": ", heading(search), end.line(), finding(search)];
        self.rule(tone, named(name, has_company, headline), body);
        self.simulated |= series.simulated;
        self.warn_of(name, has_company, &search_warnings(search, 0));
        self.show(format!("The search{place}"), [Block::plots(plots(search)), steps(search).into()]);
        self.show(format!("Errors{place}"), requests::errors(search.steps.iter().map(|step| &step.run), None).blocks);
        let scene = requests::scene(portrait);
        self.show(scene.title.replace("run", "step") + &place, scene.blocks);
        self.add_source(name, Some(series.started_at), series.plan.target.url.as_ref(), &series.environment);
    }
}
