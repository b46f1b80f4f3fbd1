//! A capacity search in a report.

use tailmark_analysis::result::Comparison;
use tailmark_analysis::result::capacity::{
    CAPACITY, Capacity, CapacityResult, LimitingFactor, SearchStep, StepPhase, StepVerdict,
};
use tailmark_core::{GateOutcome, Plan, metric};

use super::{answer, estimated, findings, heading, held_load, steps, verdict, warnings};
use crate::charts::draw_slo;
use crate::charts::loads::level_of;
use crate::format::{clause, grouped, printable, with_unit};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Point, Scale, Size, Ticks};
use crate::model::{Banner, Overview, Report, Source, Tile};
use crate::views::comparison::page::Context;
use crate::views::conclusion::Conclusion;
use crate::views::overview::CostBasis;
use crate::views::requests::{self, Drawn};
use crate::views::{comparison, overview, plan};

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
            let tip = clause("estimated maximum ", estimated(search, capacity), "");
            plot.draw(Form::column(low, high), Color::Series(0), tip).legend("95% CI of the maximum");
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
        let (load, limit) =
            (held_load(search, capacity), clause("estimated maximum ", estimated(search, capacity), ""));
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

/// `plan` is that of either search.
fn compared(comparison: &Comparison, plan: &Plan) -> Overview {
    // Only two confirmed capacities have an interval.
    let state = comparison.metrics.get(CAPACITY).map(|change| match change.low {
        Some(_) => (GateOutcome::Pass, "Met at each capacity".into()),
        None => (GateOutcome::Inconclusive, "Not confirmed for both".into()),
    });
    let slo = overview::slo_tile(&plan.slo, state);
    let subject = vec![overview::model(&plan.target), plan::traffic(plan)];
    let mut own = comparison::page::overview(
        comparison,
        Context { subject, slo: Some(slo), basis: CostBasis::Capacity, load: None },
    );
    let unit = clause(", in ", level_of(plan).map(|level| level.axis().unit(plan)), "");
    own.tiles
        .iter_mut()
        .filter(|tile| tile.label == CAPACITY)
        .for_each(|tile| tile.label = format!("Estimated limit{unit}"));
    Overview { title: format!("Capacity of {}", own.title), ..own }
}

impl Report {
    /// Adds a comparison of two capacities. `plan` is that of either search.
    pub fn add_capacity_comparison(&mut self, it: &Comparison, plan: &Plan) {
        self.banners.push(Banner {
            answer: comparison::answer(it),
            overview: compared(it, plan),
            body: comparison::heading(it),
        });
        self.show_comparisons(&[it], "", true);
        self.warn(None, crate::views::warnings(&it.warnings));
    }

    /// Adds a capacity search. `data` is of its steps, as runs.
    pub fn add_capacity(&mut self, name: &str, search: &CapacityResult, data: &Drawn, among_others: bool) {
        let (series, source) = (&search.series, Source { name, among_others });
        let mut plots: Vec<_> = limit_keys(search).iter().map(|key| against_load(search, key)).collect();
        let overview = match search.comparison.as_ref().filter(|it| !among_others || it.gate.is_some()) {
            Some(it) => {
                self.show_comparisons(&[it], "", true);
                compared(it, &series.plan)
            }
            None => first_screen(search, (!plots.is_empty()).then(|| plots.remove(0))),
        };
        let banner = Banner { answer: answer(search), overview, body: heading(search) + findings(search) };
        self.add_banner(source, Conclusion::new(search.outcome(), Some(series)), banner, warnings(search, 0));
        self.simulated |= series.simulated;
        self.show(source.title("The search"), parts![in_order(search), plots, steps(search, true)]);
        self.show(source.title("Errors"), [requests::errors(search.steps.iter().map(|step| &step.run), None)]);
        let inside = requests::inside("step", data);
        self.show(source.title(&inside.title), inside.parts);
        self.show_source(name, Some(series.started_at), series.plan.target.url.as_ref(), &series.environment);
    }
}
