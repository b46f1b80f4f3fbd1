//! A grid of simulated settings: the front, what moves it, and every setting.

use tailmark_analysis::result::sim_sweep::{GPU_SECONDS, GridPoint, Sensitivity, SimSweep, Status};
use tailmark_util::text::{percent, printable};

use super::charts::estimate;
use super::charts::loads::limit;
use super::completion::Ending;
use super::plot::{Axis, Form, Marker, Plot, Scale, SeriesStyle, Size, Swatch, Ticks, Weight};
use super::{Block, MAX_ROWS, Report, Tone, named, passed};
use crate::document::passage;
use crate::paint::{BOLD, paint};
use crate::sim_sweep_warnings;
use crate::terminal::sim_sweep::{
    best, effects, findings, heading, headline, label, modes, name, refusals, shares, table,
};

const OPEN_ROWS: usize = 20;

fn tip(sweep: &SimSweep, setting: &GridPoint) -> String {
    let figure = |key: &String| Some(format!("\n{} {}", label(key), estimate(key, setting.summary.get(key)?)));
    let figures: String = [&sweep.cost, &sweep.latency].into_iter().filter_map(figure).collect();
    format!("simulated: {}{figures}", name(sweep, setting))
}

fn front(sweep: &SimSweep) -> Plot {
    let unit = if sweep.cost == GPU_SECONDS { "GPU seconds" } else { "USD" };
    let x = Axis::new(format!("{unit} for a million output tokens"), Scale::Near);
    let y = Axis::new(format!("{}, ms", label(&sweep.latency)), Scale::Fitting);
    let mut plot = Plot::new("Simulated cost against latency", Size::Full, x, y);
    let on_front: Vec<_> = sweep.findings.front.iter().filter_map(|at| sweep.settings.get(*at)).collect();
    plot.draw(
        Form::Line(on_front.iter().filter_map(|setting| sweep.point(setting)).collect()),
        SeriesStyle::Series(0),
        "",
    );
    let having = |status| sweep.settings.iter().filter(|setting| setting.status == status).collect::<Vec<_>>();
    let default = sweep.settings.iter().take(1).filter(|setting| setting.is_sound()).collect();
    let layers = [
        (having(Status::MissesSlo), Marker::Cross, SeriesStyle::Bad, "misses the SLO", false),
        (having(Status::Feasible), Marker::Ring, SeriesStyle::Faint, "feasible", false),
        (on_front, Marker::Disc, SeriesStyle::Series(0), "front", false),
        (default, Marker::Square, SeriesStyle::Ink, "default", true),
        (best(sweep).into_iter().collect(), Marker::Diamond, SeriesStyle::Good, "best", true),
    ];
    for (settings, marker, pen, role, is_labelled) in layers {
        for (setting, point) in settings.into_iter().filter_map(|setting| Some((setting, sweep.point(setting)?))) {
            plot.draw(Form::Dot(point, marker), pen, tip(sweep, setting));
            plot.explain(Swatch::Dot(marker), pen, role);
            if is_labelled {
                plot.draw(Form::Label(point, role.into()), pen, "");
            }
        }
    }
    limit(&mut plot, &sweep.plan, &sweep.latency);
    plot.captioned("Each point is one setting's mean over its simulated runs. Lower and further left is better.")
}

fn bars(effect: &Sensitivity) -> Plot {
    let knobs = effect.shares.iter().map(|it| (printable(&it.key, 40), it.share, SeriesStyle::Series(0)));
    let rows: Vec<_> = knobs.chain(effect.luck.map(|luck| ("luck".into(), luck, SeriesStyle::Faint))).collect();
    let x = Axis::new("share of the variance", Scale::FromZero).ticked(Ticks::Percent).over(0.0, 1.0);
    let title = format!("What moves simulated {}", label(&effect.metric));
    let mut plot = Plot::new(title, Size::Half, x, Axis::rows(rows.iter().map(|row| row.0.clone())));
    for (at, (name, share, pen)) in rows.into_iter().enumerate() {
        let bar = Form::Bar((0.0, at as f64), (share, at as f64), Weight::Heavy);
        plot.draw(bar, pen, format!("{name}: {}", percent(share)));
    }
    plot.captioned(format!("The highest setting has {:.2} times the lowest. Switches come first.", 1.0 + effect.spread))
}

impl Report {
    pub fn add_sim_sweep(&mut self, name: &str, sweep: &SimSweep, has_company: bool) {
        let (headline, place) = (headline(sweep), if has_company { format!(": {name}") } else { String::new() });
        let has_best = best(sweep).is_some();
        // A simulation is never good news yet.
        let tone = if has_best { Tone::Neutral } else { Tone::Bad };
        let end = Ending { partial: sweep.partial, stopped: sweep.stopped };
        let (tone, headline) = end.over((tone, headline));
        self.check(name, "a feasible setting, in simulation", passed(tone != Tone::Bad), &headline);
        let body = passage![paint(BOLD, name), ": ", heading(sweep), end.line(), findings(sweep)];
        self.rule(tone, named(name, has_company, headline), body);
        self.simulated = true;
        self.warn_of(name, has_company, &sim_sweep_warnings(sweep));
        self.show(format!("The front{place}"), [Block::plots([front(sweep)])]);
        let effects = Block::plots(effects(sweep).map(bars));
        self.show(format!("Each setting's share{place}"), [effects, shares(sweep).into()]);
        let rest = (sweep.settings.len() > OPEN_ROWS).then(|| Block::from(table(sweep, MAX_ROWS)));
        let rest = Block::Folded(super::Section::new("More settings", rest));
        self.show(format!("The settings{place}"), [table(sweep, OPEN_ROWS).into(), rest]);
        let notes = [modes(sweep, OPEN_ROWS), refusals(sweep, OPEN_ROWS)];
        self.show(format!("Settings to beware of{place}"), notes.map(Block::from));
        self.add_source(name, Some(sweep.started_at), None, &sweep.environment);
    }
}
