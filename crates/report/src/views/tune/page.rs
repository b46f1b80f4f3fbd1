//! A search for the best server settings in a report.

use tailmark_analysis::result::tune::{TODAY, TuneResult, TuneWindow};
use tailmark_core::GateOutcome;

use super::{
    answer, command, confirmation, effects, effort, failures, heading, held, name, ranking, rate, warnings, winner,
};
use crate::format::{counted, grouped, number, range, signed_percent, when};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Scale, Size};
use crate::model::{Banner, MAX_ROWS, Overview, Report, Source, Tile, Tone};
use crate::views::conclusion::Conclusion;
use crate::views::overview::{model, slo_tile, subject};

/// Each window that kept up is a point.
fn trade_off(it: &TuneResult) -> Plot {
    let x = Axis::new("output tokens a second per user", Scale::FromZero);
    let y = Axis::new("output tokens a second per GPU", Scale::FromZero);
    let mut plot = Plot::new("Speed for each user against output for each GPU", Size::Full, x, y);
    let (search, winner) = (&it.search, winner(it).map(|winner| winner.setting).filter(|own| *own != TODAY));
    let others = it.findings.ranking.iter().map(|it| it.setting).filter(|own| *own != TODAY && Some(*own) != winner);
    let layers = others.map(|setting| (setting, Marker::Ring, Color::Faint, "other settings"));
    let layers = layers.chain([(TODAY, Marker::Square, Color::Ink, "today")]);
    for (setting, marker, color, role) in layers.chain(winner.map(|own| (own, Marker::Diamond, Color::Good, "winner")))
    {
        let point = |window: &TuneWindow| {
            Some((window.tok_s_per_user?, window.output_tok_s / f64::from(search.gpus_of(setting))))
        };
        let windows = || search.trials_of(setting).flat_map(|trial| &trial.windows);
        for window in windows().filter(|window| !window.passed() && window.served.is_none()) {
            let Some(point) = point(window) else { continue };
            let tip = format!("{} at {}", name(search, setting), rate(&it.plan, window.rate));
            plot.dot(point, Marker::Cross, Color::Faint, tip).legend("misses the SLO");
        }
        let mut points: Vec<_> = windows()
            .filter(|window| window.passed())
            .filter_map(|window| Some((window.rate, point(window)?)))
            .collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (load, point) in &points {
            let tip = format!("{} at {}", name(search, setting), rate(&it.plan, *load));
            plot.dot(*point, marker, color, tip).legend(role);
        }
        if let Some((_, highest)) = points.last().filter(|_| marker != Marker::Ring) {
            plot.draw(Form::Label(*highest, role.into()), color, "");
        }
    }
    plot.captioned("Each point is a window of load. Higher is cheaper; further right is quicker.")
}

fn overview(it: &TuneResult) -> Overview {
    let (best, plan) = (it.findings.best.as_ref(), &it.plan);
    let gain = match best {
        Some(best) if best.setting == TODAY => Tile::new("Gain", "None shown").note("keep today's setting".to_string()),
        Some(best) if let Some(gain) = best.gain => Tile::new("Capacity per GPU", signed_percent(gain))
            .toned(if best.confirmed { Tone::Good } else { Tone::Caution })
            .note(range(best.low, best.high, signed_percent).map(|range| format!("95% CI {range}")))
            .note(when(!best.confirmed, "not confirmed").to_string()),
        _ => Tile::unknown("Gain", "today's setting holds no load"),
    };
    let state = best
        .filter(|_| it.has_rates())
        .map(|best| (GateOutcome::Pass, format!("Met up to about {}", held(it, best.capacity, best.gpus))));
    let cost =
        match best.and_then(|best| Some((best.dollars_per_mtok?, best))) {
            Some((dollars, best)) => Tile::new("Cost", format!("${}", number(dollars)))
                .note("per million output tokens at capacity".to_string())
                .note(best.dollars_saved_per_month.filter(|_| best.confirmed).map(|saved| {
                    format!("saves ${} a month for each GPU in use today", grouped(saved.round() as u64))
                })),
            None if plan.telemetry.has_price() => Tile::unknown("Cost", "not measured"),
            None => Tile::unknown("Cost", "no price was given"),
        };
    Overview::new(format!("The best of {} for {}", counted(it.search.settings(), "setting"), model(&plan.target)))
        .about(subject(plan, &it.environment, None, Some(it.started_at)))
        .tiles([gain, slo_tile(&plan.slo, state), cost])
        .chart([trade_off(it)])
}

impl Report {
    /// Adds a search for the best server settings.
    pub fn add_tune(&mut self, name: &str, it: &TuneResult, among_others: bool) {
        let (source, banner) =
            (Source { name, among_others }, Banner { answer: answer(it), overview: overview(it), body: heading(it) });
        self.add_banner(source, Conclusion::new(it.outcome(), None), banner, warnings(it, 0));
        self.simulated |= it.simulated;
        self.show(source.title("The setting, and each key's effect"), [command(it), effects(it)]);
        self.show(source.title("The confirmation"), [confirmation(it)]);
        self.show(
            source.title("The settings that were tried"),
            [effort(it).into(), ranking(it, MAX_ROWS), failures(it, MAX_ROWS)],
        );
        self.show_source(name, Some(it.started_at), None, &it.environment);
    }
}
