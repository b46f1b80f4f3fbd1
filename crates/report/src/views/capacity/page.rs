//! A capacity search in a report.

use tailmark_analysis::Reason;
use tailmark_analysis::result::Comparison;
use tailmark_analysis::result::capacity::{CapacityResult, SearchStep, StepPhase, StepVerdict};
use tailmark_core::metric;

use super::{findings, heading, held_load, steps, verdict, warnings};
use crate::charts::draw_slo;
use crate::format::{printable, with_unit};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Point, Scale, Size, Ticks};
use crate::model::{Report, Source, Tone};
use crate::views::conclusion::{Conclusion, headline};
use crate::views::requests::{self, Drawn};

fn dot(plot: &mut Plot, search: &CapacityResult, (number, step): (usize, &SearchStep), point: Point, more: &str) {
    let (marker, color, name) = match (step.ruling, step.phase) {
        (StepVerdict::Met, StepPhase::Confirm) => (Marker::Square, Color::Good, "passed a long window"),
        (StepVerdict::Met | StepVerdict::Ample, _) => (Marker::Ring, Color::Good, "passed a short window"),
        (StepVerdict::Missed, _) => (Marker::Cross, Color::Bad, "missed"),
        _ => (Marker::Triangle, Color::Caution, "void"),
    };
    let (level, reason) = (step.level().in_words(&search.series.plan), printable(&step.reason, 300));
    plot.dot(point, marker, color, format!("step {number}, {level}: {}{more}\n{reason}", verdict(step).text))
        .legend(name);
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
    let mut in_order = Plot::new("The search's steps", Size::Full, x, Axis::new(unit, Scale::FromZero));
    let place = |(number, step): (usize, &SearchStep)| (number as f64, step.level().size());
    in_order.draw(Form::Line(steps().map(place).collect()), Color::Faint, "");
    steps().for_each(|step| dot(&mut in_order, search, step, place(step), ""));
    if let Some((size, name)) = &found {
        in_order.draw(Form::level(*size), Color::Series(0), name).legend(name);
    }
    let of_limits = plan.slo.0.iter().map(|limit| limit.metric.key()).map(|key| {
        let (title, y) = (format!("{} of each window", metric::label(&key)), Axis::new("ms", Scale::Fitting));
        let mut plot = Plot::new(title, Size::Half, Axis::new(unit, Scale::FromZero), y);
        for (it @ (_, step), value) in steps().filter_map(|it| Some((it, it.1.run.metrics.get(&key)?))) {
            dot(&mut plot, search, it, (step.level().size(), value), &format!(", at {}", with_unit(&key, value)));
        }
        if let Some((size, name)) = &found {
            plot.draw(Form::upright(*size), Color::Series(0), name);
        }
        draw_slo(&mut plot, plan, &key);
        plot.captioned("A window that was ended early lacks its slowest requests, so a miss may lie under the limit.")
    });
    [in_order].into_iter().chain(of_limits).collect()
}

impl Report {
    /// Adds a comparison of two capacities.
    pub fn add_capacity_comparison(&mut self, comparison: &Comparison) {
        self.show_comparison(comparison, true);
        self.warn(None, crate::views::warnings(&comparison.warnings));
    }

    /// Adds a capacity search. `data` is of its steps, as runs.
    pub fn add_capacity(&mut self, name: &str, search: &CapacityResult, data: &Drawn, among_others: bool) {
        let (series, source) = (&search.series, Source { name, among_others });
        if let Some(comparison) = search.comparison.as_ref().filter(|it| !among_others || it.gate.is_some()) {
            self.show_comparison(comparison, true);
        }
        let conclusion = Conclusion::new(search.outcome(), Some(series));
        let verdict = match (conclusion.reason(), &search.capacity) {
            (None | Some(Reason::SearchUnfinished(_)), Some(it)) => match (it.confirmed, held_load(search, it)) {
                (true, load) => (Tone::Good, format!("The server holds {load} inside the SLO")),
                (false, load) => (Tone::Caution, format!("The server may hold {load}, but that is unconfirmed")),
            },
            (reason, _) => (Tone::Bad, headline(reason.unwrap_or(&Reason::NoCapacity(None)))),
        };
        self.conclude(source, conclusion, verdict, [heading(search), findings(search), warnings(search, 0)]);
        self.simulated |= series.simulated;
        self.show(source.title("The search"), parts![plots(search), steps(search)]);
        self.show(source.title("Errors"), [requests::errors(search.steps.iter().map(|step| &step.run), None)]);
        let inside = requests::inside("step", data);
        self.show(source.title(&inside.title), inside.parts);
        self.show_source(name, Some(series.started_at), series.plan.target.url.as_ref(), &series.environment);
    }
}
