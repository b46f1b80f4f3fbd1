//! A grid of simulated settings, in words and tables.

use tailmark_analysis::result::sim_sweep::{
    DefaultStatus, GPU_SECONDS, GridPoint, RelativeDiff, Sensitivity, SimSweep, Status,
};
use tailmark_analysis::sim_sweep::{MARGIN, is_sure_gain};
use tailmark_core::{Warning, WarningCode, metric};
use tailmark_util::text::{counted, percent, printable, signed_percent};

use crate::document::{Document, passage};
use crate::format_number::{NONE, column, figure};
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::plan;
use crate::{footnotes, warning_lines};

const TERMINAL_ROWS: usize = 16;
const TERMINAL_LINES: usize = 5;

pub fn sim_sweep(sweep: &SimSweep) -> String {
    let notes = [refusals(sweep, TERMINAL_LINES), modes(sweep, TERMINAL_LINES)];
    let verdict = passage![paint(BOLD, headline(sweep)), "\n", findings(sweep)];
    let parts = [heading(sweep).into(), table(sweep, TERMINAL_ROWS), shares(sweep)];
    Document::spaced(parts.into_iter().chain(notes).chain([verdict])).to_string()
}

pub(crate) fn heading(sweep: &SimSweep) -> String {
    let slo = if sweep.plan.slo.is_empty() { String::new() } else { format!("; SLO {}", sweep.plan.slo) };
    let server = plan::server(&sweep.plan.target, &sweep.environment.server, true);
    format!("{server}\n{}{slo}\n", plan::load(&sweep.plan))
}

pub(crate) fn label(key: &str) -> String {
    if key == GPU_SECONDS { "GPU seconds per Mtok".into() } else { metric::label(key) }
}

/// By what it changes of the default.
pub(crate) fn name(sweep: &SimSweep, setting: &GridPoint) -> String {
    let changes = sweep.settings.iter().take(1).flat_map(|default| setting.changes_from(default));
    let changes: Vec<_> = changes.map(|(key, value)| format!("{}={value}", printable(key, 40))).collect();
    if changes.is_empty() { "the default".into() } else { changes.join(", ") }
}

pub(crate) fn best(sweep: &SimSweep) -> Option<&GridPoint> {
    sweep.settings.get(sweep.findings.best?)
}

pub(crate) fn headline(sweep: &SimSweep) -> String {
    let so_far = if sweep.partial { " so far" } else { "" };
    let is_as_good = sweep.findings.default.as_ref().is_some_and(|lag| lag.standing == DefaultStatus::AsGood);
    match best(sweep) {
        None if sweep.count(Status::MissesSlo) > 0 => format!("In simulation, no setting{so_far} meets the SLO"),
        None => format!("In simulation, no setting{so_far} served the load"),
        Some(_) if is_as_good && sweep.findings.best != Some(0) => {
            format!("In simulation, the default is as good as the best setting{so_far}")
        }
        Some(best) => format!("In simulation, the best setting{so_far} is {}", name(sweep, best)),
    }
}

pub(crate) fn findings(sweep: &SimSweep) -> String {
    let (found, margin) = (&sweep.findings, percent(MARGIN));
    let kinds = [
        (Status::Feasible, if sweep.plan.slo.is_empty() { "feasible (no SLO was given)" } else { "inside the SLO" }),
        (Status::MissesSlo, "outside the SLO"),
        (Status::LosesRequests, "losing requests"),
        (Status::Refused, "refused by the engine"),
        (Status::NotRun, "not run"),
    ];
    let counts = kinds.map(|(status, words)| (sweep.count(status), words));
    let counts: Vec<_> = counts.iter().filter(|it| it.0 > 0).map(|(count, words)| format!("{count} {words}")).collect();
    let mut lines =
        vec![format!("{}, with the default: {}.", counted(sweep.settings.len() as u64, "setting"), counts.join(", "))];
    if let Some(lag) = &found.default {
        let gap = |gap: &RelativeDiff| {
            // An end of thousands of percent says only that the runs are too few.
            let ends = gap.low.zip(gap.high).filter(|(_, high)| *high < 10.0);
            let ends = ends.map(|(low, high)| format!(" ({} to {})", signed_percent(low), signed_percent(high)));
            format!("{} {}{}", label(&gap.metric), signed_percent(gap.delta), ends.unwrap_or_default())
        };
        let gaps = lag.gaps.iter().map(gap).collect::<Vec<_>>().join(", ");
        lines.extend((found.front.len() > 1).then(|| {
            let quicker = counted(found.front.len() as u64 - 1, "quicker setting");
            format!("The best is the cheapest on the front, which has {quicker} at a higher cost.")
        }));
        lines.extend((!gaps.is_empty()).then(|| format!("The best against the default: {gaps}.")));
        lines.push(match lag.standing {
            DefaultStatus::AsGood if gaps.is_empty() => {
                format!("No feasible setting costs over {margin} less than the default.")
            }
            DefaultStatus::AsGood => format!("The best gains no more than {margin} on either."),
            DefaultStatus::Behind => {
                let sure = lag.gaps.iter().filter(|gap| is_sure_gain(gap));
                let sure: Vec<_> = sure.map(|gap| label(&gap.metric)).collect();
                format!("The gain in {} is more than the simulator's luck.", sure.join(" and in "))
            }
            DefaultStatus::WithinLuck => "The gain may be luck; a higher --repeat would tell.".into(),
            DefaultStatus::Untested => "One run can't tell that from luck; give --repeat 3 or more.".into(),
            DefaultStatus::Infeasible => {
                let reason = sweep.settings.first().and_then(|default| default.reason.as_deref());
                format!("The default is not feasible: {}.", printable(reason.unwrap_or("it was not run"), 300))
            }
        });
    }
    if best(sweep).is_some_and(|best| best.warnings.iter().any(|it| it.code == WarningCode::OutsideFit)) {
        lines
            .push("The best goes outside the range that the profile was fitted on, so its figures are a guess.".into());
    }
    let latency = label(&sweep.latency);
    lines.extend(match (found.arrival_bound, found.no_setting_matters) {
        (true, true) => Some(format!(
            "The load is arrival-bound, and no setting matters to the cost or to {latency}; try a higher rate."
        )),
        (true, false) => {
            Some("The load is arrival-bound: every setting that serves it keeps up, so none changes the cost.".into())
        }
        (false, true) => {
            Some(format!("No setting moves the cost or {latency} by more than {margin}, or than luck does."))
        }
        (false, false) => None,
    });
    if sweep.plan.is_random() && !sweep.plan.varies() && sweep.plan.shape.replay_speed().is_none() {
        lines.push("Every run had the same traffic, so other traffic of its kind may favour other settings.".into());
    }
    lines.extend(sweep.study.as_ref().map(|file| {
        let command = format!("tailmark experiment {}", printable(&tailmark_util::shell::quote(file), 400));
        format!("Nothing was measured. To confirm the best on a real server: {command}")
    }));
    lines.join("\n") + "\n"
}

/// With their places: the best, the default, the shortlist and the front, then the rest by merit.
fn ranked(sweep: &SimSweep) -> Vec<(usize, &GridPoint)> {
    let found = &sweep.findings;
    let mut all: Vec<_> = sweep.settings.iter().enumerate().collect();
    all.sort_by_cached_key(|(at, setting)| {
        let listed = found.shortlist.iter().position(|place| place == at).unwrap_or(usize::MAX);
        let point = sweep.point(setting).map(|(cost, latency)| (cost.to_bits(), latency.to_bits()));
        (found.best != Some(*at), *at != 0, listed, !found.front.contains(at), setting.status, point)
    });
    all
}

fn more(total: usize, shown: usize) -> Option<String> {
    (total > shown).then(|| paint(DIM, format!("and {} more, in the result's JSON", total - shown)) + "\n")
}

pub(crate) fn table(sweep: &SimSweep, most: usize) -> Document {
    let ran: Vec<_> = ranked(sweep).into_iter().filter(|(_, setting)| !setting.summary.is_empty()).collect();
    if ran.is_empty() {
        return Document::default();
    }
    let mut keys = vec![sweep.cost.clone(), metric::THROUGHPUT.into(), sweep.latency.clone()];
    let limited = sweep.plan.slo.0.iter().map(|limit| limit.metric.key());
    let preempts = ran.iter().any(|(_, setting)| setting.mean(metric::PREEMPTIONS) > Some(0.0));
    for key in limited.chain(["tpot_p50_ms".into()]).chain(preempts.then(|| metric::PREEMPTIONS.into())) {
        keys.extend(Some(key).filter(|key| !keys.contains(key)));
    }
    let of_knob = |key: &str| {
        let words: Vec<_> = key.split('_').map(|word| printable(word, 20)).collect();
        let (above, below) = words.split_at(words.len().div_ceil(2));
        [above.join("_") + "_", below.join("_")]
    };
    let of_metric = |key: &String| match key.as_str() {
        GPU_SECONDS => ["GPU s".into(), "per Mtok".into()],
        metric::COST_PER_MTOK => ["USD".into(), "per Mtok".into()],
        _ => column(key),
    };
    let knobs = sweep.grid.iter().map(|knob| of_knob(&knob.key));
    let heads: Vec<_> = knobs.chain(keys.iter().map(of_metric)).chain([[String::new(), "simulated".into()]]).collect();
    let (mut table, mut signs) = (Table::new(&[heads.len() - 1]), Vec::new());
    (0..2).for_each(|line| table.styled_row(DIM, heads.iter().map(|head| head[line].clone())));
    for (at, setting) in ran.iter().take(most) {
        let position = |key| Cell::from(setting.set.get(key).map_or(NONE.into(), ToString::to_string));
        let mean =
            |key: &String| Cell::from(figure(key, setting.mean(key))).marked(footnotes::mark(&setting.warnings, key));
        let is_warned = setting.warnings.iter().any(|warning| warning.metrics.is_empty());
        let roles = [
            (sweep.findings.best == Some(*at), "best"),
            (*at == 0, "default"),
            (sweep.findings.front.contains(at), "front"),
            (sweep.findings.shortlist.contains(at), "shortlist"),
            (setting.status == Status::MissesSlo, "misses the SLO"),
            (setting.status == Status::LosesRequests, "loses requests"),
            (!setting.modes_likely.is_empty(), "modes likely"),
            (is_warned, "see the warnings"),
        ];
        let roles = roles.iter().filter(|role| role.0).map(|role| role.1).collect::<Vec<_>>().join(", ");
        let style = match setting.status {
            Status::Feasible if sweep.findings.best == Some(*at) => GOOD,
            Status::Feasible => anstyle::Style::new(),
            _ => BAD,
        };
        let cells: Vec<_> = sweep.grid.iter().map(|knob| position(&knob.key)).chain(keys.iter().map(mean)).collect();
        signs.extend(cells.iter().map(Cell::mark));
        table.row(cells.into_iter().chain([Cell::styled(style, roles)]));
    }
    passage![table, more(ran.len(), most), footnotes::legend(&signs)]
}

/// Shares of next to nothing would only mislead.
pub(crate) fn effects(sweep: &SimSweep) -> impl Iterator<Item = &Sensitivity> {
    sweep.findings.effects.iter().filter(|effect| effect.spread > MARGIN && !effect.shares.is_empty())
}

pub(crate) fn shares(sweep: &SimSweep) -> Document {
    let effects: Vec<_> = effects(sweep).collect();
    let Some(last) = effects.last() else { return Document::default() };
    let mut table = Table::new(&[0]);
    table.styled_row(
        DIM,
        ["share of the simulated effect on".into()].into_iter().chain(effects.iter().map(|it| label(&it.metric))),
    );
    let mut row = |name: String, values: Vec<Option<f64>>| {
        table.row([name].into_iter().chain(values.into_iter().map(|value| value.map_or(NONE.into(), percent))));
    };
    for key in last.shares.iter().map(|share| &share.key) {
        let is_switch = sweep.grid.iter().any(|knob| knob.key == *key && knob.is_switch());
        let shares = effects.iter().map(|effect| Some(effect.shares.iter().find(|it| it.key == *key)?.share));
        row(format!("{} ({})", printable(key, 40), if is_switch { "switch" } else { "dial" }), shares.collect());
    }
    row("luck".into(), effects.iter().map(|effect| effect.luck).collect());
    let spreads = effects.iter().map(|effect| format!("{:.2}×", 1.0 + effect.spread));
    table.row(["the effect: highest over lowest".into()].into_iter().chain(spreads));
    table.into()
}

fn listed(sweep: &SimSweep, title: &str, most: usize, tell: impl Fn(&GridPoint) -> Option<String>) -> Document {
    let line = |(_, setting): (usize, &GridPoint)| {
        Some(format!("  {}: {}\n", name(sweep, setting), printable(&tell(setting)?, 600)))
    };
    let lines: Vec<_> = ranked(sweep).into_iter().filter_map(line).collect();
    let title = (!lines.is_empty()).then(|| format!("{} ({})\n", paint(CAUTION, title), lines.len()));
    passage![title, lines.iter().take(most).cloned().collect::<String>(), more(lines.len(), most)]
}

pub(crate) fn refusals(sweep: &SimSweep, most: usize) -> Document {
    let of = |status, title| {
        listed(sweep, title, most, |setting| setting.reason.clone().filter(|_| setting.status == status))
    };
    Document::spaced([
        of(Status::Refused, "The engine would refuse"),
        of(Status::LosesRequests, "Left out for losing requests"),
    ])
}

pub(crate) fn modes(sweep: &SimSweep, most: usize) -> Document {
    listed(sweep, "Modes are likely", most, |setting| Some(setting.modes_likely.join("; ")).filter(|it| !it.is_empty()))
}

/// Each kind once, in the words of the highest-ranked setting that has it.
pub fn sim_sweep_warnings(sweep: &SimSweep) -> String {
    let mut kinds: Vec<(&Warning, &GridPoint, usize)> = Vec::new();
    for (_, setting) in ranked(sweep) {
        for warning in &setting.warnings {
            match kinds.iter_mut().find(|(first, ..)| first.code == warning.code) {
                Some((.., others)) => *others += 1,
                None => kinds.push((warning, setting, 0)),
            }
        }
    }
    let placed = |(warning, setting, others): (&Warning, &GridPoint, usize)| {
        let others = if others > 0 { format!(", and {others} more") } else { String::new() };
        crate::terminal::warnings::line(warning, &format!(" ({}{others})", name(sweep, setting)))
    };
    warning_lines(&sweep.warnings) + &kinds.into_iter().map(placed).collect::<String>()
}
