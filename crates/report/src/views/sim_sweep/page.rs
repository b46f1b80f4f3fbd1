//! A grid of simulated settings in a report.

use tailmark_analysis::result::sim_sweep::{DefaultStatus, GPU_SECONDS, GridPoint, Sensitivity, SimSweep, Status};
use tailmark_analysis::result::{LoadAxis, MetricChange, Summary, Verdict};
use tailmark_analysis::sim_sweep::is_sure_gain;
use tailmark_core::{GateOutcome, metric};

use super::{answer, best, effects, findings, heading, label, modes, name, refusals, shares, table, warnings};
use crate::charts::bars::{Bar, bars};
use crate::charts::{draw_slo, in_rows, share_axis};
use crate::format::{counted, estimate, join, percent, printable, rounded, signed_percent, when};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Scale, Size, Weight};
use crate::model::{Banner, Document, MAX_ROWS, Overview, Report, Source, Tile};
use crate::views::conclusion::Conclusion;
use crate::views::overview::{change_tile, model, slo_tile, subject};

const OPEN_ROWS: usize = 20;
const MAX_BARS: usize = 6;

fn pareto_front(sweep: &SimSweep) -> Plot {
    let unit = if sweep.cost == GPU_SECONDS { "GPU seconds" } else { "USD" };
    let x = Axis::new(format!("{unit} for a million output tokens"), Scale::Near);
    let y = Axis::new(format!("{}, ms", label(&sweep.latency)), Scale::Fitting);
    let mut plot = Plot::new("Simulated cost against latency", Size::Full, x, y);
    let on_front: Vec<_> = sweep.findings.front.iter().filter_map(|at| sweep.settings.get(*at)).collect();
    plot.draw(Form::Line(on_front.iter().filter_map(|it| sweep.point(it)).collect()), Color::Series(0), "");
    let having = |status| sweep.settings.iter().filter(|setting| setting.status == status).collect::<Vec<_>>();
    let default = sweep.settings.iter().take(1).filter(|setting| setting.is_sound()).collect();
    let layers = [
        (having(Status::MissesSlo), Marker::Cross, Color::Bad, "misses the SLO", false),
        (having(Status::Feasible), Marker::Ring, Color::Faint, "feasible", false),
        (on_front, Marker::Disc, Color::Series(0), "Pareto front", false),
        (default, Marker::Square, Color::Ink, "default", true),
        (best(sweep).into_iter().collect(), Marker::Diamond, Color::Good, "best", true),
    ];
    for (settings, marker, color, role, is_labelled) in layers {
        for (setting, point) in settings.into_iter().filter_map(|setting| Some((setting, sweep.point(setting)?))) {
            let line = |key: &String| Some(format!("\n{} {}", label(key), estimate(key, setting.summary.get(key)?)));
            let values = join([&sweep.cost, &sweep.latency].into_iter().filter_map(line), "");
            plot.dot(point, marker, color, format!("simulated: {}{values}", name(sweep, setting))).legend(role);
            if is_labelled {
                plot.draw(Form::Label(point, role.into()), color, "");
            }
        }
    }
    draw_slo(&mut plot, &sweep.plan, &sweep.latency);
    plot.captioned("Each point is one setting's mean over its simulated runs. Lower and further left is better.")
}

fn sensitivity(effect: &Sensitivity) -> Plot {
    let settings = effect.shares.iter().map(|it| (printable(&it.key, 40), it.share, Color::Series(0)));
    let rows = settings.chain(effect.luck.map(|noise| ("noise".into(), noise, Color::Faint)));
    let (title, y) =
        (format!("What moves simulated {}", label(&effect.metric)), Axis::rows(rows.clone().map(|it| it.0)));
    let mut plot = Plot::new(title, Size::Half, share_axis("share of the variance"), y);
    for (row, (name, share, color)) in in_rows(rows) {
        plot.draw(Form::Bar((0.0, row), (share, row), Weight::Heavy), color, format!("{name}: {}", percent(share)));
    }
    plot.captioned(format!("The highest setting has {:.2} times the lowest. Switches come first.", 1.0 + effect.spread))
}

/// Where every setting keeps up with the arrivals, all cost the same, and only latency tells them apart.
fn quickest(sweep: &SimSweep) -> Plot {
    let bar = |setting: &GridPoint| {
        let (color, remark) = match setting.status {
            Status::MissesSlo => (Color::Bad, Some("misses the SLO".into())),
            _ => (Color::Series(0), None),
        };
        Some(Bar { name: name(sweep, setting), summary: *setting.summary.get(&sweep.latency)?, color, remark })
    };
    let mut rows: Vec<_> = sweep.settings.iter().filter(|it| it.is_sound()).filter_map(bar).collect();
    rows.sort_by(|a, b| a.summary.mean.total_cmp(&b.summary.mean));
    rows.truncate(MAX_BARS);
    bars(format!("Simulated {} of the quickest settings", label(&sweep.latency)), &sweep.latency, &rows)
}

/// The leaders, and the default wherever it ranks.
fn capacities(sweep: &SimSweep) -> Plot {
    let sound = sweep.settings.iter().enumerate().filter(|(_, it)| it.is_sound());
    let mut all: Vec<_> = sound.filter_map(|(at, it)| Some((at, it, it.capacity?))).collect();
    all.sort_by(|a, b| b.2.total_cmp(&a.2));
    let shown = all.into_iter().enumerate().filter(|(place, (at, ..))| *place + 1 < MAX_BARS || *at == 0);
    let bar = |(_, (at, setting, mean)): (usize, (usize, &GridPoint, f64))| {
        let summary = Summary { n: 1, mean, stdev: None, cv: None, low: None, high: None };
        let is_best = sweep.findings.best == Some(at);
        let color = if is_best { Color::Good } else { Color::Series(0) };
        Bar { name: name(sweep, setting), summary, color, remark: is_best.then(|| "best".into()) }
    };
    let mut plot = bars("Simulated capacity within the SLO", "", &Vec::from_iter(shown.map(bar)));
    plot.x.label = LoadAxis::Rate.unit(&sweep.plan).into();
    plot
}

/// The best against the default: on equal hardware, a request's cost is the inverse of the capacity.
fn cost_at_capacity(sweep: &SimSweep) -> Option<Tile> {
    let default = sweep.findings.default.as_ref().filter(|_| sweep.findings.best != Some(0))?;
    let verdict = match default.standing {
        DefaultStatus::Behind => Verdict::Better,
        DefaultStatus::AsGood => Verdict::Same,
        DefaultStatus::WithinLuck | DefaultStatus::Untested => Verdict::Inconclusive,
        DefaultStatus::Infeasible => return Some(Tile::unknown("Cost", "the default does not hold this load")),
    };
    let change = MetricChange { delta: 1.0 / (1.0 + default.capacity_gain?) - 1.0, verdict, ..MetricChange::default() };
    Some(change_tile("Cost of the best".into(), &change, "against the default, at capacity on equal hardware".into()))
}

/// The best setting's value, with the default's.
fn best_tile(sweep: &SimSweep, title: &str, key: &str, unit: &str) -> Option<Tile> {
    let shown = |setting: &GridPoint| Some(rounded(key, setting.mean(key)?));
    let gap = sweep.findings.default.iter().flat_map(|it| &it.gaps).find(|gap| gap.metric == key);
    let gap = gap.map(|it| format!("; {}{}", signed_percent(it.delta), when(!is_sure_gain(it), ", not a sure gain")));
    let default = sweep.settings.first().filter(|it| it.is_sound() && sweep.findings.best != Some(0)).and_then(shown);
    let default = default.map(|value| format!("the default: {value}{}", gap.unwrap_or_default()));
    Some(Tile::new(title, shown(best(sweep)?)?).note(unit.to_string()).note(default))
}

fn overview(sweep: &SimSweep) -> Overview {
    let (plan, feasible) = (&sweep.plan, sweep.count(Status::Feasible));
    let met = (GateOutcome::pass_if(feasible > 0), format!("Met by {feasible} of {}", sweep.settings.len()));
    let unit = format!("{}per million output tokens", when(sweep.cost == GPU_SECONDS, "GPU seconds "));
    let (cost, chart) = match (best(sweep).and_then(|it| it.capacity), sweep.findings.arrival_bound) {
        (Some(_), _) => (cost_at_capacity(sweep), capacities(sweep)),
        (None, true) => (Some(Tile::unknown("Cost", "the same for all at this fixed load")), quickest(sweep)),
        (None, false) => (best_tile(sweep, "Cost of the best", &sweep.cost, &unit), pareto_front(sweep)),
    };
    let latency = best_tile(sweep, &format!("{} of the best", label(&sweep.latency)), &sweep.latency, "");
    Overview::new(format!("{} of {}", counted(sweep.settings.len(), "simulated setting"), model(&plan.target)))
        .about(subject(plan, &sweep.environment, Some(plan.load()), Some(sweep.started_at)))
        .tiles([slo_tile(&plan.slo, Some(met))].into_iter().chain(cost).chain(latency))
        .chart([chart])
}

impl Report {
    /// Adds a simulated sweep of settings.
    pub fn add_sim_sweep(&mut self, name: &str, sweep: &SimSweep, among_others: bool) {
        let source = Source { name, among_others };
        let banner =
            Banner { answer: answer(sweep), overview: overview(sweep), body: heading(sweep) + findings(sweep) };
        let keys = [&sweep.cost, &sweep.latency].map(String::clone).into_iter().chain([metric::THROUGHPUT.into()]);
        let keys: Vec<_> = keys.chain(sweep.plan.slo.0.iter().map(|limit| limit.metric.key())).collect();
        self.add_banner(
            source,
            Conclusion::new(sweep.outcome(), Some(sweep)),
            banner,
            warnings(sweep).focused_on(&keys),
        );
        self.simulated = true;
        let has_other_chart = best(sweep).is_some_and(|it| it.capacity.is_some()) || sweep.findings.arrival_bound;
        self.show(source.title("The Pareto front"), parts![has_other_chart.then(|| pareto_front(sweep))]);
        self.show(source.title("Each setting's share"), parts![effects(sweep).map(sensitivity), shares(sweep)]);
        let rest =
            Document::folded("More settings", (sweep.settings.len() > OPEN_ROWS).then(|| table(sweep, MAX_ROWS)));
        self.show(source.title("The settings"), [table(sweep, OPEN_ROWS), rest]);
        self.show(source.title("Settings to beware of"), [modes(sweep, OPEN_ROWS), refusals(sweep, OPEN_ROWS)]);
        self.show_source(name, Some(sweep.started_at), None, &sweep.environment);
    }
}
