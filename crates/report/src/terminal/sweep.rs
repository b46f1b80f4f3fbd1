//! A sweep's table, and its knee in words.

use std::collections::BTreeMap;

use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::sweep::{Knee, Point, Saturation, Sweep, SweepKey, TokenLengths};
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{DryRunEstimate, GateOutcome, LoadModel, Nanos, Plan};
use tailmark_util::text::{counted, grouped, percent, printable, significant};

use crate::document::{Document, passage};
use crate::format_number::{NONE, column, figure, with_unit};
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::measurement::half_width;
use crate::terminal::plan::{heading_over, runs, totals, traffic};
use crate::terminal::warnings::placed_warnings;
use crate::{footnotes, warning_lines};

pub(crate) fn level(size: f64) -> String {
    significant(size, 6).to_string()
}

pub(crate) fn lengths(sizes: TokenLengths) -> String {
    format!("{} tokens in and {} out", sizes.prompt_tokens, sizes.output_tokens)
}

fn load(plan: &Plan, has_curves: bool) -> String {
    let own = traffic(plan);
    let traffic = if has_curves { own.replace(&lengths(TokenLengths::of(plan)), "several lengths") } else { own };
    let shape = match plan.shape {
        LoadModel::Open { arrivals, cap, .. } => {
            format!("{arrivals} arrivals{}", cap.map(|cap| format!(", at most {cap} in flight")).unwrap_or_default())
        }
        _ => "closed loop".into(),
    };
    format!("{traffic}, {shape}; at each point {}", runs(plan))
}

pub(crate) fn heading(sweep: &Sweep, has_curves: bool) -> String {
    let plan = &sweep.series.plan;
    heading_over(&sweep.series.part(plan.clone(), Vec::new()), &load(plan, has_curves))
}

fn points(plan: &Plan, curves: &[Vec<SweepKey>], may_end_early: bool) -> String {
    let places = curves.first().map_or(&[][..], Vec::as_slice);
    let levels: Vec<_> = places.iter().map(|place| level(place.level.size())).collect();
    let unit = places.first().map_or("", |place| place.level.axis().unit(plan));
    let pairs =
        if curves.len() > 1 { format!(", for each of {} pairs of lengths", curves.len()) } else { String::new() };
    format!("{} {unit}{}{pairs}", levels.join(", "), if may_end_early { ", until saturation" } else { "" })
}

/// Before any load is sent.
pub fn sweep_start(sweep: &Sweep, curves: &[Vec<SweepKey>], may_end_early: bool, one_point: &DryRunEstimate) -> String {
    let is_alike = matches!(sweep.series.plan.length, tailmark_core::RunLength::Time(_));
    let time = one_point.duration_s.filter(|_| is_alike).map(Nanos::from_secs_f64);
    let time =
        time.map(|time| format!(" Each takes about {time}, and the wait for its last replies.")).unwrap_or_default();
    format!(
        "{}Points: {}.{time}\n",
        heading(sweep, curves.len() > 1),
        points(&sweep.series.plan, curves, may_end_early)
    )
}

/// The answer to `--dry-run`.
pub fn sweep_forecast(plan: &Plan, curves: &[Vec<SweepKey>], may_end_early: bool, forecast: &DryRunEstimate) -> String {
    let bound = if may_end_early { "If it never saturates:\n" } else { "" };
    let (load, points) = (load(plan, curves.len() > 1), points(plan, curves, may_end_early));
    format!("{load}\nPoints: {points}.\n\n{bound}{}", totals(plan, forecast))
}

/// Only the lengths vary, so there is no curve.
pub(crate) fn is_of_lengths(sweep: &Sweep) -> bool {
    sweep.points.len() > 1 && sweep.points.windows(2).all(|pair| pair[0].place.sizes != pair[1].place.sizes)
}

pub fn sweep(sweep: &Sweep) -> String {
    let plan = &sweep.series.plan;
    let curve = |(points, bend): (&[Point], &Saturation)| {
        let title = sweep.curves.first().map(|_| paint(BOLD, lengths(points[0].place.sizes)) + "\n");
        format!(
            "\n{}{}{}{}",
            title.unwrap_or_default(),
            table(points, bend, plan),
            findings(points, bend, plan),
            diagnosis(points, plan)
        )
    };
    let curves: String = match is_of_lengths(sweep) {
        true => format!("\n{}", table(&sweep.points, &Saturation::default(), plan)),
        false => sweep.by_curve().map(curve).collect(),
    };
    let stopped =
        sweep.series.stopped.map(|stop| format!("\n{} the sweep stopped because {stop}\n", paint(CAUTION, "Stopped:")));
    let errors = sweep.too_many_errors().map(|errors| super::warnings::errors_line("even at the best point, ", errors));
    let ending: String = stopped.into_iter().chain(errors).collect();
    format!("{}{curves}{ending}", heading(sweep, !sweep.curves.is_empty()))
}

fn keys(points: &[Point], plan: &Plan) -> Vec<String> {
    use Latency::*;
    let has = |key: &String| points.iter().any(|point| point.summary.contains_key(key));
    let first = if has(&Ttft.at(Stat::P95).key()) { Ttft } else { E2e };
    let usual = [first.at(Stat::P95), Tpot.at(Stat::P50), WorstGap.at(Stat::P95)];
    // A limit's own percentile takes the place of the usual one.
    let usual = usual.into_iter().filter(|it| plan.slo.0.iter().all(|limit| limit.metric.latency != it.latency));
    let mut latencies: Vec<_> = plan.slo.0.iter().map(|limit| limit.metric).chain(usual).collect();
    latencies.sort_by_key(|metric| metric.latency);
    let mut keys = vec![plan.headlines().swap_remove(0)];
    keys.extend(latencies.into_iter().map(|metric| metric.key()).filter(has));
    keys.extend([metric::QUEUE_P95, metric::PREEMPTIONS].map(String::from));
    keys.extend([metric::TOKENS_PER_JOULE, metric::COST_PER_MTOK].map(String::from).into_iter().filter(has));
    keys
}

pub(crate) fn table(points: &[Point], bend: &Saturation, plan: &Plan) -> Document {
    let (keys, axis) = (keys(points, plan), points[0].place.level.axis());
    let names_sizes = points.iter().any(|point| point.place.sizes != points[0].place.sizes);
    let before = 1 + usize::from(names_sizes);
    let of_text: Vec<_> = (0..keys.len()).map(|at| before + 2 * at + 1).chain([before + 2 * keys.len() + 1]).collect();
    let mut table = Table::new(&of_text);
    for (line, style) in [BOLD, DIM].into_iter().enumerate() {
        let figures = keys.iter().flat_map(|key| [column(key)[line].clone(), String::new()]);
        let first = names_sizes.then_some(["tokens", "in/out"][line]).into_iter().chain([[axis.unit(plan), ""][line]]);
        table.styled_row(style, first.map(String::from).chain(figures).chain([["errors", ""][line].into()]));
    }
    let mut signs = Vec::new();
    for point in points {
        let mut figure_of = |key: &String| {
            let (summary, valid) = (point.summary.get(key), point.runs.iter().filter(|run| run.valid));
            let sign = summary.and(footnotes::mark(valid.flat_map(|run| &run.warnings), key));
            signs.push(sign);
            let half = summary.filter(|it| it.high > Some(it.mean)).and_then(half_width).map(|half| format!("±{half}"));
            [
                Cell::from(figure(key, summary.map(|it| it.mean))).marked(sign),
                Cell::styled(DIM, half.unwrap_or_default()),
            ]
        };
        let figures: Vec<_> = keys.iter().flat_map(&mut figure_of).collect();
        let SweepKey { level: own, sizes } = point.place;
        let sizes = names_sizes.then(|| format!("{}/{}", sizes.prompt_tokens, sizes.output_tokens));
        let first = sizes.into_iter().chain([level(own.size())]).map(|text| Cell::styled(BOLD, text));
        table.row(first.chain(figures).chain([errors(point), note(point, bend)]));
    }
    let lacks = keys.iter().any(|key| points.iter().any(|point| !point.summary.contains_key(key)));
    let has_intervals = points.iter().flat_map(|point| point.summary.values()).any(|it| it.high.is_some());
    let notes =
        [has_intervals.then(|| "± the 95% interval over runs".into()), lacks.then(|| format!("{NONE} not available"))];
    let notes = notes.into_iter().flatten().collect::<Vec<String>>().join("   ");
    let legend = footnotes::legend(&signs);
    let gap = if notes.is_empty() { "" } else { "   " };
    passage![table, paint(DIM, notes), if legend.is_empty() { "\n".into() } else { format!("{gap}{legend}") }]
}

fn errors(point: &Point) -> Cell {
    let total = |key| point.runs.iter().map(|run| run.metrics.count(key)).sum::<u64>();
    match total(metric::ERRORS) {
        0 => "0".into(),
        errors => Cell::styled(
            BAD,
            format!("{} ({})", grouped(errors), percent(errors as f64 / total(metric::REQUESTS) as f64)),
        ),
    }
}

fn note(point: &Point, bend: &Saturation) -> Cell {
    let size = point.place.level.size();
    let invalid = point.runs.iter().filter(|run| !run.valid).count() as u64;
    let (style, slo) = match point.slo_outcome() {
        Some(GateOutcome::Pass) => (GOOD, Some("SLO met")),
        Some(GateOutcome::Inconclusive) => (CAUTION, Some("SLO inconclusive")),
        Some(GateOutcome::Fail) => (BAD, Some("SLO missed")),
        None => (CAUTION, None),
    };
    let notes = [
        slo.map(String::from),
        bend.knee.filter(|knee| (knee.low..=knee.high).contains(&size)).map(|_| "knee".into()),
        point.backlog.then(|| "backlog".into()),
        (invalid > 0).then(|| counted(invalid, "invalid run")),
        point.runs.iter().any(|run| run.stopped.is_some()).then(|| "cut short".into()),
    ];
    Cell::styled(style, notes.into_iter().flatten().collect::<Vec<String>>().join(", "))
}

pub(crate) fn knee(knee: Knee, unit: &str) -> String {
    format!("{}–{} {unit}", level(knee.low), level(knee.high))
}

pub(crate) fn findings(points: &[Point], bend: &Saturation, plan: &Plan) -> String {
    let (first, key) = (points[0].place.level, &plan.headlines()[0]);
    let (axis, unit) = (first.axis(), first.axis().unit(plan));
    let throughput = |size: f64| {
        let point = points.iter().find(|point| point.place.level.size() == size)?;
        Some(with_unit(key, point.summary.get(key)?.mean))
    };
    let mut text = match (bend.knee, points.iter().rfind(|point| !point.summary.is_empty())) {
        (Some(found), _) => {
            let early =
                if found.low < first.size() { "; it was saturated from the first point, so begin lower" } else { "" };
            let plateau = bend.plateau_tok_s.map(|plateau| format!(" The plateau is {}.", with_unit(key, plateau)));
            let fall = bend.falls_back_at.map(|size| {
                format!(
                    " Throughput falls back at {} {unit}, to {}.",
                    level(size),
                    throughput(size).unwrap_or("nothing".into())
                )
            });
            let name = paint(BOLD, format!("The knee is at {}", knee(found, unit)));
            format!("\n{name}{early}.{}{}\n", plateau.unwrap_or_default(), fall.unwrap_or_default())
        }
        (None, Some(last)) => {
            let seen = if axis == LoadAxis::Rate {
                "these short runs showed no backlog"
            } else {
                "throughput had not been seen to level off"
            };
            format!(
                "\n{}: {seen} at {}; sweep further.\n",
                paint(BOLD, "No knee was reached"),
                last.place.level.in_words(plan)
            )
        }
        (None, None) => format!("\n{}\n", paint(BAD, "No point has a valid run.")),
    };
    if points.iter().any(|point| point.slo_met.is_some()) {
        text += &match bend.within_slo {
            Some(size) => format!(
                "The SLO is met up to {}. `tailmark capacity` finds the highest load that holds it.\n",
                axis.at(size).in_words(plan)
            ),
            None if points[0].slo_inconclusive => {
                "These runs are too short to show that the SLO is met; `tailmark capacity` finds what holds.\n".into()
            }
            None => "The SLO is missed from the first point.\n".into(),
        };
    }
    text
}

/// Each cause that most runs of a point have, with the evidence from the first such point.
pub(crate) fn diagnosis(points: &[Point], plan: &Plan) -> String {
    let mut causes = BTreeMap::new();
    for point in points {
        let findings: Vec<_> = point.runs.iter().filter(|run| run.valid).flat_map(|run| &run.diagnosis).collect();
        let valid = point.runs.iter().filter(|run| run.valid).count();
        for finding in &findings {
            if 2 * findings.iter().filter(|other| other.cause == finding.cause).count() > valid {
                let (levels, _): &mut (Vec<_>, _) =
                    causes.entry(finding.cause).or_insert((Vec::new(), &finding.message));
                levels.push(level(point.place.level.size()));
                levels.dedup();
            }
        }
    }
    let unit = points[0].place.level.axis().unit(plan);
    let line = |(cause, (levels, message)): (tailmark_analysis::result::Bottleneck, (Vec<String>, &String))| {
        let first = if levels.len() > 1 { format!("at {}, ", levels[0]) } else { String::new() };
        format!(
            "  {} at {} {unit}: {first}{}\n",
            paint(BOLD, cause.label()),
            levels.join(", "),
            printable(message, 600)
        )
    };
    if causes.is_empty() {
        String::new()
    } else {
        format!("Diagnosis\n{}", causes.into_iter().map(line).collect::<String>())
    }
}

/// The first `told` of its own have been shown already.
pub fn sweep_warnings(sweep: &Sweep, told: usize) -> String {
    let name = |point: &Point| {
        let sizes = sweep.curves.first().map(|_| format!("{}, ", lengths(point.place.sizes)));
        format!("{}at {}", sizes.unwrap_or_default(), point.place.level.in_words(&sweep.series.plan))
    };
    let runs: Vec<_> = sweep.points.iter().flat_map(|point| point.runs.iter().map(|run| (name(point), run))).collect();
    let of_comparison = sweep.comparison.iter().flat_map(|comparison| &comparison.whole.warnings);
    let is_told = |code| runs.iter().any(|(_, run)| run.warns(code));
    let untold: Vec<_> = of_comparison.filter(|warning| !is_told(warning.code)).cloned().collect();
    warning_lines(&sweep.series.warnings[told..]) + &placed_warnings(&runs) + &warning_lines(&untold)
}
