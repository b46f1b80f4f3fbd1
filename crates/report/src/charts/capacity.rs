//! A capacity search's steps in their order, and each limited metric against the load.

use tailmark_analysis::result::capacity::{CapacityResult, SearchStep, StepPhase, StepVerdict};
use tailmark_core::metric;

use super::draw_slo;
use crate::format::{printable, with_unit};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Point, Scale, Size, Ticks};
use crate::model::{Span, bad, caution, good};

pub fn verdict(step: &SearchStep) -> Span {
    match step.ruling {
        StepVerdict::Met | StepVerdict::Ample => good("pass"),
        StepVerdict::Missed => bad("miss"),
        StepVerdict::Void | StepVerdict::ServerLost | StepVerdict::Cut => caution("void"),
    }
}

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

pub fn plots(search: &CapacityResult) -> Vec<Plot> {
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
