//! A capacity search in a report.

use tailmark_analysis::Reason;
use tailmark_analysis::result::Comparison;
use tailmark_analysis::result::capacity::{
    Capacity, CapacityResult, LimitingFactor, SearchStep, StepPhase, StepVerdict,
};
use tailmark_core::{GateOutcome, metric};

use super::{estimated, findings, heading, held_load, steps, verdict, warnings};
use crate::charts::draw_slo;
use crate::format::{clause, grouped, printable, with_unit};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Point, Scale, Size, Ticks};
use crate::model::{Overview, Report, Source, Tile, Tone};
use crate::views::conclusion::{Conclusion, headline};
use crate::views::overview;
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

/// The steps that have a place on the search's axis, which one user alone has not in a search by rate.
fn numbered(search: &CapacityResult) -> impl Iterator<Item = (usize, &SearchStep)> {
    (1..).zip(&search.steps).filter(|(_, step)| step.level().axis() == search.recipe.by)
}

fn load_axis(search: &CapacityResult) -> Axis {
    Axis::new(search.recipe.by.unit(&search.series.plan), Scale::FromZero)
}

fn name_of(search: &CapacityResult, capacity: &Capacity) -> String {
    format!("{}: {}", if capacity.confirmed { "capacity" } else { "unconfirmed" }, held_load(search, capacity))
}

fn in_order(search: &CapacityResult) -> Plot {
    let x = Axis::new("step", Scale::Linear).ticked(Ticks::Whole);
    let mut plot = Plot::new("The search's steps", Size::Full, x, load_axis(search));
    let place = |(number, step): (usize, &SearchStep)| (number as f64, step.level().size());
    plot.draw(Form::Line(numbered(search).map(place).collect()), Color::Faint, "");
    numbered(search).for_each(|step| dot(&mut plot, search, step, place(step), ""));
    if let Some(capacity) = &search.capacity {
        let name = name_of(search, capacity);
        plot.draw(Form::level(capacity.level().size()), Color::Series(0), &name).legend(&name);
    }
    plot
}

/// One limit's metric against the load, with the capacity and the interval of its estimate.
fn against_load(search: &CapacityResult, key: &str) -> Plot {
    let (title, y) = (format!("{} of each window", metric::label(key)), Axis::new("ms", Scale::Fitting));
    let mut plot = Plot::new(title, Size::Half, load_axis(search), y);
    if let Some(capacity) = &search.capacity {
        if let Some((low, high)) = capacity.low.zip(capacity.high) {
            let tip = clause("the limit is ", estimated(search, capacity), "");
            plot.draw(Form::column(low, high), Color::Series(0), tip).legend("95% CI of the limit");
        }
        let name = name_of(search, capacity);
        plot.draw(Form::upright(capacity.level().size()), Color::Series(0), &name).legend(&name);
    }
    for (it @ (_, step), value) in numbered(search).filter_map(|it| Some((it, it.1.run.metrics.get(key)?))) {
        dot(&mut plot, search, it, (step.level().size(), value), &format!(", at {}", with_unit(key, value)));
    }
    draw_slo(&mut plot, &search.series.plan, key);
    plot.captioned("A window that was ended early lacks its slowest requests, so a miss may lie under the limit.")
}

/// The keys of the SLO's metrics, the one that gives way first in front.
fn limit_keys(search: &CapacityResult) -> Vec<String> {
    let mut keys: Vec<_> = search.series.plan.slo.0.iter().map(|limit| limit.metric.key()).collect();
    let binding = search.capacity.as_ref().and_then(|capacity| capacity.binding.as_ref());
    keys.sort_by_key(|key| !matches!(binding, Some(LimitingFactor::Limit(own)) if own == key));
    keys
}

fn first_screen(search: &CapacityResult, chart: Option<Plot>) -> Overview {
    let (series, plan) = (&search.series, &search.series.plan);
    let tiles = search.capacity.iter().flat_map(|capacity| {
        let (load, limit) = (held_load(search, capacity), clause("the limit is ", estimated(search, capacity), ""));
        let state = match capacity.confirmed {
            true => (GateOutcome::Pass, "Met at capacity".into()),
            false => (GateOutcome::Inconclusive, "Not confirmed".into()),
        };
        let replicas = search.fleet.map(|fleet| {
            let (target, free) = (search.recipe.by.at(fleet.target).in_words(plan), 100.0 * fleet.headroom);
            Tile::new("Replicas", grouped(fleet.replicas)).note(format!("for {target}, with {free:.0}% kept free"))
        });
        let cost = overview::cost_tile(plan, |key| Some(capacity.summary.get(key)?.mean), "at capacity");
        [Tile::new("Capacity", load).note(limit), overview::slo_tile(&plan.slo, Some(state)), cost]
            .into_iter()
            .chain(replicas)
    });
    Overview::new(format!("Capacity of {}", overview::model(&plan.target)))
        .about(overview::subject(plan, &series.environment, None, Some(series.started_at)))
        .tiles(tiles)
        .chart(chart)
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
        let mut plots: Vec<_> = limit_keys(search).iter().map(|key| against_load(search, key)).collect();
        self.present(first_screen(search, (!among_others && !plots.is_empty()).then(|| plots.remove(0))));
        self.show(source.title("The search"), parts![in_order(search), plots, steps(search, true)]);
        self.show(source.title("Errors"), [requests::errors(search.steps.iter().map(|step| &step.run), None)]);
        let inside = requests::inside("step", data);
        self.show(source.title(&inside.title), inside.parts);
        self.show_source(name, Some(series.started_at), series.plan.target.url.as_ref(), &series.environment);
    }
}
