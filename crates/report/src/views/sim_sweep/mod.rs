//! A grid of simulated settings: the best, the Pareto front, and what each setting explains.

mod page;

use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::sim_sweep::{
    DefaultStatus, GPU_SECONDS, GridPoint, RelativeDiff, Sensitivity, SimSweep, Status,
};
use tailmark_analysis::sim_sweep::{MARGIN, is_sure_gain};
use tailmark_core::{Warning, WarningCode, metric};
use tailmark_util::text::significant;

use super::common::placed;
use super::plan;
use crate::format::{
    clause, counted, heading as column, join, list, or_dash, percent, printable, range, signed_percent, tally, value,
    when,
};
use crate::model::{Answer, Cell, Document, Footnote, Span, Style, Table, Tone, caution, dim};

const BRIEF_ROWS: usize = 8;
const TERMINAL_ROWS: usize = 16;
const TERMINAL_LINES: usize = 5;

/// The best setting, what it gains, and how to confirm it.
pub fn answer(sweep: &SimSweep) -> Answer {
    let unit = LoadAxis::Rate.unit(&sweep.plan);
    let capacity = |setting: &GridPoint| Some(format!("{} {unit}", significant(setting.capacity?, 3)));
    let default = sweep.findings.default.as_ref().filter(|_| sweep.findings.best != Some(0));
    let gain = match best(sweep) {
        Some(_) if sweep.warnings.iter().any(|warning| warning.code == WarningCode::Unconfirmed) => {
            Some("The corpus's own bursts were not sent, so the rates may be far too high.".into())
        }
        Some(best) if let Some(own) = capacity(best) => {
            let change = clause(" (", default.and_then(|it| it.capacity_gain).map(signed_percent), ")");
            let others = clause(", and the default ", default.and_then(|_| capacity(&sweep.settings[0])), &change);
            let is_noise = default.is_some_and(|it| it.standing == DefaultStatus::WithinLuck);
            Some(format!("It holds roughly {own} within the SLO{others}{}.", when(is_noise, "; the gap may be noise")))
        }
        Some(_) => {
            let gaps = default.iter().flat_map(|it| &it.gaps).filter(|gap| is_sure_gain(gap));
            let gaps = list(gaps.map(|gap| Some(format!("{} {}", label(&gap.metric), signed_percent(gap.delta)))));
            Some(format!("{}Give --slo to rank by capacity.", clause("Against the default: ", gaps, ". ")))
        }
        None => ranked(sweep).into_iter().find(|(_, it)| it.capacity > Some(0.0)).and_then(|(_, most)| {
            Some(format!("The most capacity is roughly {}, with {}.", capacity(most)?, name(sweep, most)))
        }),
    };
    let confirm = study(sweep).map(|file| format!("To confirm it on a real server: tailmark experiment {file}"));
    Answer::new(Tone::Neutral, headline(sweep) + ".").note(gain).note(confirm).judged(&sweep.outcome())
}

/// The answer and the leading settings. The details have each setting's share of the variance, and the findings.
pub fn result(sweep: &SimSweep) -> Document {
    let (refusals, modes) = (refusals(sweep, TERMINAL_LINES), modes(sweep, TERMINAL_LINES));
    let details = parts![heading(sweep), table(sweep, TERMINAL_ROWS), shares(sweep), refusals, modes, findings(sweep)];
    stack![answer(sweep), brief_table(sweep).abridging(details)]
}

fn study(sweep: &SimSweep) -> Option<String> {
    sweep.study.as_ref().map(|file| printable(&tailmark_util::shell::quote(file), 400))
}

/// The leaders and the default, with the one or two metrics that rank them.
fn brief_table(sweep: &SimSweep) -> Document {
    let mut rows = ranked(sweep);
    rows.retain(|(_, setting)| !setting.summary.is_empty());
    let all = rows.len();
    rows.truncate(BRIEF_ROWS);
    let has_capacity = rows.iter().any(|(_, setting)| setting.capacity.is_some());
    if has_capacity {
        rows.sort_by_key(|(_, setting)| {
            std::cmp::Reverse(setting.capacity.filter(|_| setting.is_sound()).map(f64::to_bits))
        });
    }
    let keys = if has_capacity { vec![sweep.latency.clone()] } else { vec![sweep.cost.clone(), sweep.latency.clone()] };
    let roles = |at: usize, setting: &GridPoint| {
        let (is_best, status) = (sweep.findings.best == Some(at), setting.status);
        let roles = [
            (is_best, "best"),
            (at == 0, "default"),
            (status == Status::MissesSlo, "misses the SLO"),
            (status == Status::LosesRequests, "loses requests"),
        ];
        (if status == Status::Feasible { Style::Good.when(is_best) } else { Style::Bad })
            .of(join(roles.iter().filter(|it| it.0).map(|it| it.1), ", "))
    };
    stack![Document::with_legend(table_of(sweep, &rows, &keys, &roles)), more(all, BRIEF_ROWS)]
}

fn heading(sweep: &SimSweep) -> Document {
    let slo = (!sweep.plan.slo.is_empty()).then(|| format!("; SLO {}", sweep.plan.slo));
    text!("{}\n{}{}\n", plan::server(&sweep.plan.target, &sweep.environment.server, true), plan::load(&sweep.plan), slo)
}

fn headline(sweep: &SimSweep) -> String {
    let so_far = when(sweep.partial, " so far");
    let is_as_good = sweep.findings.default.as_ref().is_some_and(|it| it.standing == DefaultStatus::AsGood);
    match best(sweep) {
        None if sweep.count(Status::MissesSlo) > 0 => format!("In simulation, no setting{so_far} meets the SLO"),
        None => format!("In simulation, no setting{so_far} served the load"),
        Some(_) if is_as_good && sweep.findings.best != Some(0) => {
            format!("In simulation, the default is as good as the best setting{so_far}")
        }
        Some(best) => format!("In simulation, the best setting{so_far} is {}", name(sweep, best)),
    }
}

fn findings(sweep: &SimSweep) -> Document {
    let (found, plan, margin, latency) = (&sweep.findings, &sweep.plan, percent(MARGIN), label(&sweep.latency));
    let kinds = [
        (Status::Feasible, if plan.slo.is_empty() { "feasible (no SLO was given)" } else { "inside the SLO" }),
        (Status::MissesSlo, "outside the SLO"),
        (Status::LosesRequests, "losing requests"),
        (Status::Refused, "refused by the engine"),
        (Status::NotRun, "not run"),
    ];
    let counts = tally(kinds.map(|(status, words)| (sweep.count(status), words)));
    let is_outside = best(sweep).is_some_and(|best| best.warnings.iter().any(|it| it.code == WarningCode::OutsideFit));
    let outside = "The best goes outside the range that the profile was fitted on, so its metrics are a guess.\n";
    let bound = "The load is arrival-bound";
    let bound = match (found.arrival_bound, found.no_setting_matters) {
        (true, true) => text!("{bound}, and no setting matters to the cost or to {latency}; try a higher rate.\n"),
        (true, false) => text!("{bound}: every setting that serves it keeps up, so none changes the cost.\n"),
        (false, true) => text!("No setting moves the cost or {latency} by more than {margin}, or than noise does.\n"),
        (false, false) => Document::default(),
    };
    let has_one_trace = plan.is_random() && !plan.varies() && plan.shape.replay_speed().is_none();
    let one_trace = "Every run had the same traffic, so other traffic of its kind may favour other settings.\n";
    stack![
        text!("{}, with the default: {}.\n", counted(sweep.settings.len(), "setting"), counts),
        against_default(sweep),
        when(is_outside, outside),
        bound,
        when(has_one_trace, one_trace),
        clause("Nothing was measured. To confirm the best on a real server: tailmark experiment ", study(sweep), "\n")
    ]
}

fn against_default(sweep: &SimSweep) -> Option<Document> {
    let (default, margin) = (sweep.findings.default.as_ref()?, percent(MARGIN));
    let gap = |gap: &RelativeDiff| {
        // An end of thousands of percent says only that the runs are too few.
        let ends = range(gap.low, gap.high.filter(|high| *high < 10.0), signed_percent);
        format!("{} {}{}", label(&gap.metric), signed_percent(gap.delta), clause(" (", ends, ")"))
    };
    let gaps = join(default.gaps.iter().map(gap), ", ");
    let standing = match default.standing {
        DefaultStatus::AsGood | DefaultStatus::Behind | DefaultStatus::WithinLuck
            if let Some(gain) = default.capacity_gain =>
        {
            text!("Settings are ranked by their capacity within the SLO, in which the best gains {}", percent(gain))
        }
        DefaultStatus::AsGood if gaps.is_empty() => {
            text!("No feasible setting costs over {margin} less than the default")
        }
        DefaultStatus::AsGood => text!("The best gains no more than {margin} on either"),
        DefaultStatus::Behind => {
            let sure = default.gaps.iter().filter(|gap| is_sure_gain(gap)).map(|gap| label(&gap.metric));
            text!("The gain in {} is more than the simulator's noise", join(sure, " and in "))
        }
        DefaultStatus::WithinLuck => text!("The gain may be noise; a higher --repeat would tell"),
        DefaultStatus::Untested => text!("One run can't tell that from noise; give --repeat 3 or more"),
        DefaultStatus::Infeasible => {
            let reason = sweep.settings.first().and_then(|default| default.reason.as_deref());
            text!("The default is not feasible: {}", printable(reason.unwrap_or("it was not run"), 300))
        }
    };
    let quicker = (sweep.findings.front.len() > 1 && best(sweep)?.capacity.is_none())
        .then(|| counted(sweep.findings.front.len() - 1, "quicker setting"));
    let front = clause("The best is the cheapest on the Pareto front, which has ", quicker, " at a higher cost.\n");
    let gaps = (!gaps.is_empty()).then(|| format!("The best against the default: {gaps}.\n"));
    Some(stack![front, gaps, standing, ".\n"])
}

/// With their indexes: the best, the default, the shortlist and the front, then the rest by merit.
fn ranked(sweep: &SimSweep) -> Vec<(usize, &GridPoint)> {
    let found = &sweep.findings;
    let mut all: Vec<_> = sweep.settings.iter().enumerate().collect();
    all.sort_by_cached_key(|(at, setting)| {
        let listed = found.shortlist.iter().position(|place| place == at).unwrap_or(usize::MAX);
        let point = sweep.point(setting).map(|(cost, latency)| (cost.to_bits(), latency.to_bits()));
        let capacity = std::cmp::Reverse(setting.capacity.filter(|_| setting.is_sound()).map(f64::to_bits));
        (found.best != Some(*at), *at != 0, listed, capacity, !found.front.contains(at), setting.status, point)
    });
    all
}

fn more(all: usize, shown: usize) -> Option<Span> {
    (all > shown).then(|| dim(format!("and {} more, in the result's JSON\n", all - shown)))
}

fn table(sweep: &SimSweep, max: usize) -> Document {
    let mut ran = ranked(sweep);
    ran.retain(|(_, setting)| !setting.summary.is_empty());
    let mut keys = vec![sweep.cost.clone(), metric::THROUGHPUT.into(), sweep.latency.clone()];
    let limited = sweep.plan.slo.0.iter().map(|limit| limit.metric.key());
    let preempts = ran.iter().any(|(_, setting)| setting.mean(metric::PREEMPTIONS) > Some(0.0));
    for key in limited.chain(["tpot_p50_ms".into()]).chain(preempts.then(|| metric::PREEMPTIONS.into())) {
        keys.extend(Some(key).filter(|key| !keys.contains(key)));
    }
    let table = table_of(sweep, &ran[..ran.len().min(max)], &keys, &|at, setting| roles(sweep, at, setting));
    let legend = Footnote::legend(table.footnotes());
    stack![table, more(ran.len(), max), legend]
}

fn table_of(
    sweep: &SimSweep,
    rows: &[(usize, &GridPoint)],
    keys: &[String],
    roles: &dyn Fn(usize, &GridPoint) -> Span,
) -> Table {
    let of_settings = sweep.grid.iter().map(|axis| {
        let words: Vec<_> = axis.key.split('_').map(|word| printable(word, 20)).collect();
        let (above, below) = words.split_at(words.len().div_ceil(2));
        (above.join("_") + "_", below.join("_"))
    });
    let of_metrics = keys.iter().map(|key| match key.as_str() {
        GPU_SECONDS => ("GPU s".into(), "per Mtok".into()),
        metric::COST_PER_MTOK => ("USD".into(), "per Mtok".into()),
        _ => column(key),
    });
    let (has_capacity, gpus) =
        (rows.iter().any(|(_, it)| it.capacity.is_some()), sweep.plan.telemetry.gpus.map_or(1, u32::from));
    let of_capacity =
        has_capacity.then(|| ("capacity".into(), format!("{} per GPU", LoadAxis::Rate.unit(&sweep.plan))));
    let (above, below): (Vec<_>, Vec<_>) = of_settings.chain(of_capacity).chain(of_metrics).unzip();
    let rows = rows.iter().map(|(at, setting)| {
        let positions = sweep.grid.iter().map(|axis| or_dash(setting.set.get(&axis.key).map(ToString::to_string)));
        let capacity = has_capacity
            .then(|| or_dash(setting.capacity.map(|rate| significant(rate / f64::from(gpus), 3).to_string())));
        let mean = |key: &String| Cell::marked(value(key, setting.mean(key)), Footnote::of(&setting.warnings, key));
        cells![positions, capacity, keys.iter().map(mean), roles(*at, setting)]
    });
    Table::new([above.len()]).subheading(above).subheading(cells![below, "simulated"]).rows(rows)
}

fn roles(SimSweep { findings, .. }: &SimSweep, at: usize, setting: &GridPoint) -> Span {
    let roles = [
        (findings.best == Some(at), "best"),
        (at == 0, "default"),
        (findings.front.contains(&at), "front"),
        (findings.shortlist.contains(&at), "shortlist"),
        (setting.status == Status::MissesSlo, "misses the SLO"),
        (setting.status == Status::LosesRequests, "loses requests"),
        (!setting.modes_likely.is_empty(), "modes likely"),
        (setting.warnings.iter().any(|warning| warning.metrics.is_empty()), "see the warnings"),
    ];
    let style =
        if setting.status == Status::Feasible { Style::Good.when(findings.best == Some(at)) } else { Style::Bad };
    style.of(join(roles.iter().filter(|role| role.0).map(|role| role.1), ", "))
}

fn shares(sweep: &SimSweep) -> Option<Table> {
    let rows = effects(sweep).last()?.shares.iter().map(|share| &share.key).map(|key| {
        let is_switch = sweep.grid.iter().any(|axis| axis.key == *key && axis.is_switch());
        let shares = effects(sweep).map(|effect| effect.shares.iter().find(|it| it.key == *key));
        let name = format!("{} ({})", printable(key, 40), if is_switch { "switch" } else { "dial" });
        cells![name, shares.map(|it| or_dash(it.map(|it| percent(it.share))))]
    });
    let heading = cells!["share of the simulated effect on", effects(sweep).map(|it| label(&it.metric))];
    Some(Table::new([0]).subheading(heading).rows(rows).rows([
        cells!["noise", effects(sweep).map(|it| or_dash(it.luck.map(percent)))],
        cells!["the effect: highest over lowest", effects(sweep).map(|it| format!("{:.2}×", 1.0 + it.spread))],
    ]))
}

/// The settings that have a `note`, under a title.
fn listed(sweep: &SimSweep, title: &str, max: usize, note: impl Fn(&GridPoint) -> Option<String>) -> Document {
    let line = |(_, it): (_, &GridPoint)| Some(format!("  {}: {}\n", name(sweep, it), printable(&note(it)?, 600)));
    let lines: Vec<_> = ranked(sweep).into_iter().filter_map(line).collect();
    let shown = Document::from_iter(lines.iter().take(max)) + more(lines.len(), max);
    shown.under(text!("{} ({})\n", caution(title), lines.len()))
}

fn refusals(sweep: &SimSweep, max: usize) -> Document {
    let kinds = [(Status::Refused, "The engine would refuse"), (Status::LosesRequests, "Left out for losing requests")];
    let list = |(status, title)| listed(sweep, title, max, |it| it.reason.clone().filter(|_| it.status == status));
    Document::spaced(kinds.map(list))
}

fn modes(sweep: &SimSweep, max: usize) -> Document {
    listed(sweep, "Modes are likely", max, |setting| Some(setting.modes_likely.join("; ")).filter(|it| !it.is_empty()))
}

/// Each kind of warning once, in the words of the highest-ranked setting that has it.
pub fn warnings(sweep: &SimSweep) -> Document {
    let mut kinds: Vec<(&Warning, &GridPoint, usize)> = Vec::new();
    for (_, setting) in ranked(sweep) {
        for warning in &setting.warnings {
            match kinds.iter_mut().find(|(first, ..)| first.code == warning.code) {
                Some((.., others)) => *others += 1,
                None => kinds.push((warning, setting, 0)),
            }
        }
    }
    let of_settings =
        kinds.into_iter().map(|(warning, setting, others)| placed(warning, &name(sweep, setting), others));
    super::warnings(&sweep.warnings) + of_settings
}

fn label(key: &str) -> String {
    if key == GPU_SECONDS { "GPU seconds per Mtok".into() } else { metric::label(key) }
}

/// By what it changes of the default.
fn name(sweep: &SimSweep, setting: &GridPoint) -> String {
    let changes = sweep.settings.iter().take(1).flat_map(|default| setting.changes_from(default));
    list(changes.map(|(key, value)| Some(format!("{}={value}", printable(key, 40))))).unwrap_or("the default".into())
}

fn best(sweep: &SimSweep) -> Option<&GridPoint> {
    sweep.settings.get(sweep.findings.best?)
}

/// Shares of a negligible effect would only mislead.
fn effects(sweep: &SimSweep) -> impl Iterator<Item = &Sensitivity> {
    sweep.findings.effects.iter().filter(|effect| effect.spread > MARGIN && !effect.shares.is_empty())
}
