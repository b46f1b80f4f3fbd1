//! A measurement's tables.

use std::collections::BTreeMap;

use tailmark_analysis::result::{MetricNoise, Noise, ReproducibilityVerdict, Run, RunResult, Summary};
use tailmark_analysis::{CV_LIMIT, SloFinding, judge_slo, slo_outcome};
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{CacheMode, GateOutcome, SloLimit};
use tailmark_util::text::{counted, grouped, percent, printable};

use crate::document::{Document, passage};
use crate::footnotes;
use crate::format_number::{NONE, figure, number, number_like, unit, with_unit};
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::groups::groups;
use crate::terminal::telemetry::{diagnosis, telemetry};

pub fn measurement(measurement: &RunResult, noise: &Noise) -> String {
    let (all, latencies): (Vec<_>, _) = (measurement.runs.iter().collect(), latencies(measurement, noise));
    let errors = if latencies.is_empty() { errors(&all) } else { errors(&measurement.counted_runs()) };
    let sections = [
        runs(measurement, noise),
        latencies + errors,
        groups(measurement),
        passage![rates(measurement), telemetry(measurement)],
        slo(measurement),
        diagnosis(&all).into(),
        verdict(measurement).into(),
    ];
    format!("{}\n{}", crate::heading(measurement), Document::spaced(sections))
}

fn mark(runs: &[&Run], key: &str) -> Option<char> {
    footnotes::mark(runs.iter().flat_map(|run| &run.warnings), key)
}

pub(crate) fn runs(measurement: &RunResult, noise: &Noise) -> Document {
    let is_present = |key: &String| measurement.runs.iter().any(|run| run.metrics.get(key).is_some());
    let counts = [metric::REQUESTS, metric::ERRORS].map(String::from);
    let headlines: Vec<_> = measurement.plan.headlines().into_iter().filter(is_present).collect();
    let keys = || counts.iter().chain(&headlines);
    let mut table = Table::new(&[0, counts.len() + headlines.len() + 1]);
    let split = |key: &String| match metric::label(key).rsplit_once(' ') {
        Some((name, stat)) => (name.to_string(), format!("{stat} {}", unit(key))),
        None => (metric::label(key), unit(key).into()),
    };
    table.styled_row(BOLD, ["run".into()].into_iter().chain(keys().map(|key| split(key).0)));
    table.styled_row(DIM, [String::new()].into_iter().chain(keys().map(|key| split(key).1)));
    let counted_runs = measurement.counted_runs();
    for (index, run) in measurement.runs.iter().enumerate() {
        let note = match (run.valid, run.stopped) {
            (false, _) => Cell::styled(BAD, "invalid"),
            (true, Some(_)) if counted_runs.contains(&run) => Cell::styled(CAUTION, "cut short"),
            (true, Some(_)) => Cell::styled(CAUTION, "cut short, left out"),
            (true, None) => Cell::default(),
        };
        let figures = keys().map(|key| Cell::from(figure(key, run.metrics.get(key))));
        table.row([Cell::from((index + 1).to_string())].into_iter().chain(figures).chain([note]));
    }
    if counted_runs.len() > 1 {
        let mut row = |name: &str, cell: &dyn Fn(&str, &MetricNoise) -> Option<Cell>| {
            let cells =
                headlines.iter().map(|key| noise.metrics.get(key).and_then(|it| cell(key, it)).unwrap_or(NONE.into()));
            table.row([Cell::styled(BOLD, name), Cell::default(), Cell::default()].into_iter().chain(cells));
        };
        row("mean", &|key, it| match it.modes.len() {
            1 => Some(Cell::styled(BOLD, figure(key, Some(it.summary.mean))).marked(mark(&counted_runs, key))),
            modes => Some(Cell::styled(CAUTION, format!("{modes} modes"))),
        });
        row("95%", &|_, it| Some(format!("±{}", half_width(&it.summary).filter(|_| it.modes.len() == 1)?).into()));
        row("CV", &|_, it| {
            let is_expected = |cv| cv < CV_LIMIT || noise.varied_traffic;
            it.summary.cv.map(|cv| Cell::styled(if is_expected(cv) { <_>::default() } else { CAUTION }, percent(cv)))
        });
        row("one run", &|_, it| Some(format!("±{}", percent(it.one_run_error?)).into()));
        row("runs for ±5%", &|_, it| Some(grouped(it.repeats_needed.for_5_percent?).into()));
    }
    table.into()
}

pub(crate) fn half_width(summary: &Summary) -> Option<String> {
    let half = summary.high? - summary.mean;
    let shown = number_like(half, summary.mean);
    Some(if half > 0.0 && shown.chars().all(|c| matches!(c, '0' | '.')) {
        tailmark_util::text::significant(half, 2).to_string()
    } else {
        shown
    })
}

pub(crate) fn latencies(measurement: &RunResult, noise: &Noise) -> Document {
    let runs = measurement.counted_runs();
    let mut table = Table::new(&[0]);
    let title = if runs.len() > 1 { format!("ms, mean of {} runs", runs.len()) } else { "ms".into() };
    table.styled_row(BOLD, [title].into_iter().chain(Stat::DEFAULT.map(|stat| stat.to_string())));
    let mut is_empty = true;
    let has_any = |it: &Latency| Stat::DEFAULT.iter().any(|stat| measurement.summary.contains_key(&it.at(*stat).key()));
    for latency in Latency::ALL.into_iter().filter(has_any) {
        let keys = Stat::DEFAULT.map(|stat| latency.at(stat).key());
        is_empty = false;
        let mean = |key: &String| measurement.summary.get(key).map(|summary| summary.mean);
        let modes = |key: &String| noise.metrics.get(key).map(|it| it.modes.len()).filter(|modes| *modes > 1);
        let shown = |key| modes(key).map_or_else(|| figure(key, mean(key)), |modes| format!("{modes} modes"));
        let cells = keys.iter().map(|key| Cell::from(shown(key)).marked(mark(&runs, key)));
        table.row([latency.label().into()].into_iter().chain(cells));
    }
    // The tables above and below have no legend of their own.
    let all_marks: Vec<_> = measurement.summary.keys().map(|key| mark(&runs, key)).collect();
    if is_empty { passage![] } else { passage![table, footnotes::legend(&all_marks)] }
}

fn errors(runs: &[&Run]) -> String {
    let total = |key| runs.iter().map(|run| run.metrics.count(key)).sum::<u64>();
    let (errors, requests) = (total(metric::ERRORS), total(metric::REQUESTS));
    let mut text = match errors {
        0 if runs.iter().any(|run| run.origin.is_some() && run.metrics.get(metric::ERRORS).is_none()) => {
            "errors: not stated".into()
        }
        0 => format!("errors: none in {}", counted(requests, "request")),
        _ => paint(
            BAD,
            format!(
                "errors: {} in {} ({})",
                grouped(errors),
                counted(requests, "request"),
                percent(errors as f64 / requests as f64)
            ),
        ),
    };
    for (key, what) in [
        (metric::HUNG_UP, "hung up as planned"),
        (metric::UNFINISHED, "unfinished"),
        (metric::RESENT, "sent again on a new connection"),
    ] {
        if total(key) > 0 {
            text += &format!("; {} {what}", grouped(total(key)));
        }
    }
    let mut kinds = BTreeMap::new();
    for error in runs.iter().flat_map(|run| &run.errors) {
        kinds.entry(error.kind).or_insert((0, &error.message)).0 += error.count;
    }
    let mut table = Table::new(&[0, 2, 3]);
    for (kind, (count, message)) in kinds {
        table.row([String::new(), grouped(count), kind.to_string(), printable(message, 200)]);
    }
    format!("{text}\n{table}")
}

pub(crate) fn rates(measurement: &RunResult) -> String {
    let runs = measurement.counted_runs();
    let mean = |key: &str| measurement.summary.get(key).map(|summary| summary.mean);
    let part = |key: &str, what: &str| {
        let sign = mark(&runs, key).map(String::from).unwrap_or_default();
        Some(format!("{}{sign} {} {what}", figure(key, Some(mean(key)?)), unit(key)))
    };
    let wait = |key, what| part(key, what).filter(|_| mean(key) >= Some(0.05));
    let share = |key, before, after| Some(format!("{before}{} {after}", percent(mean(key)?)).trim_end().to_string());
    let shares_prompts = mean(metric::REUSABLE_SHARE).is_some() || measurement.plan.cache == CacheMode::Warm;
    let windows: Vec<_> = runs.iter().filter_map(|run| Some(run.window?.span().secs())).collect();
    let window = format!("over {} s a run", number(windows.iter().sum::<f64>() / windows.len().max(1) as f64));
    let clock = measurement.environment.clock;
    let cpu = runs.iter().filter_map(|run| Some(run.client?.busiest_thread_cpu)).reduce(f64::max);
    let lines = [
        (
            "rates",
            vec![
                part(metric::THROUGHPUT, "out"),
                part(metric::INPUT_THROUGHPUT, "in"),
                part(metric::REQUEST_RATE, "done"),
                part(metric::USER_THROUGHPUT, "a user"),
                (!windows.is_empty()).then_some(window),
            ],
        ),
        (
            "load",
            vec![
                part(metric::SEND_RATE, "sent"),
                wait(metric::CAP_WAIT, "mean wait behind the cap"),
                wait(metric::CONNECT_WAIT, "mean wait for a connection"),
            ],
        ),
        (
            "prefix cache",
            vec![
                share(metric::HIT_RATE, "", "of prompt tokens hit").filter(|_| shares_prompts),
                share(metric::REUSABLE_SHARE, "the traffic shares up to ", "").filter(|_| shares_prompts),
            ],
        ),
        (
            "client",
            cpu.map_or_else(Vec::new, |cpu| {
                vec![
                    part(metric::LAG_P99, "lag at p99"),
                    Some(format!("{} of a core on its busiest thread", percent(cpu))),
                    Some(format!("{clock} clock")),
                ]
            }),
        ),
    ];
    let line = |(name, parts): (&str, Vec<Option<String>>)| {
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| format!("{name}: {}\n", parts.join(", ")))
    };
    lines.into_iter().filter_map(line).collect()
}

pub(crate) fn slo(measurement: &RunResult) -> Document {
    let runs = measurement.counted_runs();
    let findings = judge_slo(&measurement.plan, &runs);
    let Some(outcome) = slo_outcome(&findings) else { return passage![] };
    let mean = |key| measurement.summary.get(key).map(|summary| summary.mean);
    let goodput = mean(metric::GOODPUT).map(|rate| format!(", goodput {}", with_unit(metric::GOODPUT, rate)));
    let mut table = Table::new(&[0, 1, 2, 3, 4]);
    for finding in &findings {
        let SloLimit { metric, limit } = finding.limit;
        table.row([
            String::new(),
            metric::label(&metric.key()),
            format!("within {limit}"),
            slo_evidence(finding, runs.len()),
        ]);
    }
    let (style, word) = match outcome {
        GateOutcome::Pass => (GOOD, "SLO met:"),
        GateOutcome::Inconclusive => (CAUTION, "SLO inconclusive:"),
        GateOutcome::Fail => (BAD, "SLO missed:"),
    };
    let share = figure(metric::SLO_SHARE, mean(metric::SLO_SHARE));
    let opening =
        format!("{} {share} of requests met every limit{}\n", paint(style, word), goodput.unwrap_or_default());
    let advice = (outcome == GateOutcome::Inconclusive)
        .then_some("These runs are too short to tell. `tailmark capacity` finds the load that holds this SLO.\n");
    passage![opening, table, advice]
}

pub(crate) fn slo_evidence(finding: &SloFinding, runs: usize) -> String {
    let worst = finding.worst_ms.map(|worst| format!("worst {}", with_unit(&finding.limit.metric.key(), worst)));
    let doubt = finding.doubt.as_ref().map(|doubt| format!("; {doubt}")).unwrap_or_default();
    let (inside, runs) = (finding.runs_inside, counted(runs as u64, "run"));
    format!("met in {inside} of {runs}, {}{doubt}", worst.unwrap_or("no finite value".into()))
}

fn verdict(measurement: &RunResult) -> String {
    let reasons: Vec<_> = measurement.reproducibility.reasons.iter().map(|reason| printable(reason, 200)).collect();
    let verdict = match measurement.reproducibility.verdict {
        ReproducibilityVerdict::Pass if measurement.plan.varies() => {
            format!("{}: the runs differ by no more than their traffic explains", paint(GOOD, "PASS"))
        }
        ReproducibilityVerdict::Pass => {
            format!("{}: every CV above is under {:.0}%", paint(GOOD, "PASS"), CV_LIMIT * 100.0)
        }
        ReproducibilityVerdict::Warn if reasons.is_empty() => format!("{}: no run was made", paint(CAUTION, "WARN")),
        ReproducibilityVerdict::Warn => format!("{}: {}", paint(CAUTION, "WARN"), reasons.join("; ")),
    };
    let stopped = measurement
        .stopped
        .map(|stop| format!("{} the measurement stopped because {stop}\n", paint(CAUTION, "Stopped:")));
    let errors = measurement.too_many_errors().map(|errors| super::warnings::errors_line("", errors));
    format!("{}{}Reproducibility {verdict}\n", stopped.unwrap_or_default(), errors.unwrap_or_default())
}
