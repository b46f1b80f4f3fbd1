//! Evidence about single requests: errors, the slowest, those that flip, and one run's course.

use std::collections::BTreeMap;

use tailmark_analysis::plot_data::PlotData;
use tailmark_analysis::result::{Noise, Run};
use tailmark_core::metric::{self, Latency};
use tailmark_util::text::{counted, grouped, printable};

use super::charts::timeline::{timeline, waterfall};
use super::plot::{Axis, Form, Marker, Plot, Scale, SeriesStyle, Size, Swatch, Weight};
use super::{Block, Section};
use crate::format_number::{NONE, number};
use crate::paint::{BOLD, DIM, paint};
use crate::table::Table;

const MAX_FLIPS: usize = 20;

/// A run stores the first message of each kind, and its records hold them all.
pub(super) fn errors<'a>(runs: impl Iterator<Item = &'a Run>, portrait: Option<&PlotData>) -> Section {
    let mut kinds = BTreeMap::new();
    for error in runs.flat_map(|run| &run.errors) {
        let count = &mut kinds.entry(error.kind).or_insert((0u64, &error.message)).0;
        *count = count.saturating_add(error.count);
    }
    let mut table = Table::new(&[1, 2]);
    table.styled_row(BOLD, ["requests", "kind", "message"]);
    for (kind, (count, first)) in &kinds {
        let known = portrait.iter().flat_map(|portrait| &portrait.errors.0).filter(|((own, _), _)| own == kind);
        let mut known: Vec<_> =
            known.filter_map(|((_, message), count)| Some((*count, printable(message.as_ref()?, 600)))).collect();
        known.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        let rest = count.saturating_sub(known.iter().map(|(count, _)| count).sum());
        let others = match (known.is_empty(), rest) {
            (true, 1) => printable(first, 600),
            (true, _) => format!("the first: {}", printable(first, 600)),
            (false, _) => "other messages, or in runs that do not count".into(),
        };
        for (count, message) in known.into_iter().chain((rest > 0).then_some((rest, others))) {
            table.row([grouped(count), kind.to_string(), message]);
        }
    }
    Section::new("Errors", [(!kinds.is_empty()).then_some(table).into()])
}

pub(super) fn slowest(portrait: &Result<PlotData, String>) -> Block {
    let latencies = [Latency::Ttft, Latency::Tpot, Latency::WorstGap, Latency::E2e];
    let mut table = Table::new(&[]);
    let names = ["run", "request", "due", "prompt", "reply"];
    table.styled_row(BOLD, names.into_iter().chain(latencies.map(Latency::label)));
    table.styled_row(DIM, ["", "", "s", "tokens", "tokens", "ms", "ms", "ms", "ms"]);
    let slowest = portrait.as_ref().map_or(&[][..], |portrait| &portrait.slowest);
    for (run, row) in slowest {
        let [prompt, reply] = [row.prompt_tokens, row.output_tokens].map(|tokens| grouped(tokens.into()));
        let first = [run.to_string(), row.id.to_string(), format!("{:.2}", row.due.secs()), prompt, reply];
        table.row(first.into_iter().chain(latencies.map(|latency| row.latency(latency).map_or(NONE.into(), number))));
    }
    Block::Folded(Section::new("The requests that waited longest", [(!slowest.is_empty()).then_some(table).into()]))
}

pub(super) fn flips(noise: &Noise) -> Section {
    let Some(forensics) = &noise.forensics else { return Section::new("", []) };
    let flips = &noise.flips[..noise.flips.len().min(MAX_FLIPS)];
    let latency = Latency::ALL.into_iter().find(|it| it.name() == forensics.latency).map_or("latency", Latency::label);
    let rows = Axis::rows(flips.iter().map(|flip| format!("request {}", flip.request)));
    let mut plot =
        Plot::new("The requests that flip", Size::Full, Axis::new(format!("{latency}, ms"), Scale::Fitting), rows);
    for (row, flip) in (0..).map(f64::from).zip(flips) {
        let ends = [flip.low_ms.min(flip.high_ms), flip.low_ms.max(flip.high_ms)];
        plot.draw(Form::Bar((ends[0], row), (ends[1], row), Weight::Thin), SeriesStyle::Faint, "");
        for (at, (name, millis)) in
            [("in the low mode", flip.low_ms), ("in the high mode", flip.high_ms)].into_iter().enumerate()
        {
            let cached =
                flip.cached_tokens.map(|cached| format!(", with {} cached", counted(cached[at].into(), "token")));
            let tip = format!("request {} {name}: {} ms{}", flip.request, number(millis), cached.unwrap_or_default());
            plot.draw(Form::Dot((millis, row), Marker::of_series(at)), SeriesStyle::Series(at), tip);
            plot.explain(Swatch::Dot(Marker::of_series(at)), SeriesStyle::Series(at), name);
        }
    }
    let title = format!("Why {} has modes", metric::label(&forensics.metric));
    Section::new(title, [Block::plots([plot]), crate::terminal::noise::forensics(noise).into()])
}

pub(super) fn scene(portrait: &Result<PlotData, String>) -> Section {
    match portrait {
        Ok(PlotData { scene: Some(scene), .. }) => Section::new(
            format!("Inside run {}", scene.run),
            [Block::plots(timeline(scene).into_iter().chain([waterfall(scene)]))],
        ),
        Ok(_) => Section::new("", []),
        Err(why) => {
            let note = format!("No distribution, timeline or waterfall is drawn: {}.", printable(why, 600));
            Section::new("Single requests", [paint(DIM, note).into()])
        }
    }
}
