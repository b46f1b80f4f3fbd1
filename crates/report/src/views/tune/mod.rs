//! A search for the best server settings: what to use, what it gains, and what each key does.

mod page;
mod progress;

pub use progress::{dry_run, start, trial_result, trial_title, window_title};
use tailmark_analysis::Reason;
use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::tune::{
    KeyEffect, RankedSetting, TODAY, TrialPhase, TuneResult, TuneSearch, TunedSetting, ValueEffect,
};
use tailmark_core::{Nanos, Plan};

use super::common::more;
use super::conclusion::headline;
use super::plan;
use crate::format::{clause, counted, grouped, join, number, or_dash, printable, range, signed_percent, when};
use crate::model::{Answer, Document, Style, Table, Tone, dim};

const MAX_ROWS: usize = 20;
const MAX_FAILURES: usize = 3;
/// A setting that is further behind was dropped too soon to say by how much, and so is one with this error.
const FAR_BEHIND: f64 = -0.4;
const ROUGH_ERROR: f64 = 0.2;
/// To keep a setting is good news only where a gain of this size is ruled out.
const OPEN_GAIN: f64 = 0.1;

/// Which setting to use, and what it gains.
pub fn answer(it: &TuneResult) -> Answer {
    let (outcome, findings) = (it.outcome(), &it.findings);
    let found = match &findings.best {
        Some(best) if best.setting != TODAY => Some(change(it, best)),
        Some(today) => Some(keep(it, today)),
        None => None,
    };
    let answer = match (found, outcome.reasons.first()) {
        (Some(found), None | Some(Reason::GainUnconfirmed)) => found,
        (_, Some(Reason::TooLittleTime)) => {
            Answer::new(Tone::Caution, "The time ran out before a second setting was measured.")
                .note("Give a longer --max-time, with --resume.".to_string())
        }
        (
            Some(found),
            Some(reason @ (Reason::Stopped(_) | Reason::Running | Reason::Unfinished | Reason::TuneStopped(_))),
        ) => Answer::new(Tone::Caution, headline(reason) + ".").note(so_far(it).or(found.notes.into_iter().next())),
        (_, Some(Reason::Invalid(why))) => {
            Answer::new(Tone::Bad, "The search was abandoned.").note(printable(why, 400) + ".")
        }
        (_, Some(Reason::NoValidSetting)) if it.search.trials.iter().all(|trial| trial.failure.is_none()) => {
            Answer::new(Tone::Bad, "The time ran out before any setting was measured; give a longer --max-time.")
        }
        (_, Some(Reason::NoValidSetting)) => Answer::new(Tone::Bad, "No setting's server could be measured."),
        (_, Some(Reason::NoSettingMeetsSlo)) => {
            let tried = counted(findings.ranking.len(), "setting");
            Answer::new(Tone::Bad, format!("None of the {tried} that were tried meets the SLO at any load."))
                .note(missed_limit(it))
        }
        (_, reason) => Answer::new(Tone::Bad, reason.map(headline).unwrap_or_default() + "."),
    };
    let can_resume = it.partial && !it.is_running;
    answer
        .note(can_resume.then(|| "The same command with --resume continues it.".into()))
        .simulated(it.simulated)
        .judged(&outcome)
}

fn change(it: &TuneResult, best: &TunedSetting) -> Answer {
    let today = it.findings.today_capacity.filter(|_| best.gain.is_some());
    let headline = match best.gain {
        Some(gain) if best.confirmed => {
            format!("Change your setting: capacity per GPU {}{}.", signed_percent(gain), interval(best))
        }
        Some(gain) => format!("Another setting leads by {}, and time ran out to confirm it.", signed_percent(gain)),
        None if it.search.fault(TODAY).is_some() => "Change your setting: today's server fails.".into(),
        None => "Change your setting: today's meets the SLO at no load.".into(),
    };
    let today = today.map(|rate| held(it, rate, it.search.gpus_of(TODAY)));
    let rates = holds(it, best, clause(", and today's ", today, ""));
    let saving = match (best.dollars_saved_per_month, best.gain) {
        _ if !best.confirmed => Some("A longer --max-time with --resume continues it.".into()),
        (Some(dollars), _) => Some(format!(
            "That saves ${} a month for each GPU that you keep busy today.",
            grouped(dollars.round() as u64)
        )),
        (None, Some(gain)) => Some(format!(
            "The same traffic needs {:.0}% fewer GPUs; --gpu-price gives the dollars.",
            100.0 * gain / (1.0 + gain)
        )),
        (None, None) => None,
    };
    Answer::new(if best.confirmed { Tone::Good } else { Tone::Caution }, headline).note(rates).note(saving)
}

fn holds(it: &TuneResult, setting: &TunedSetting, against: String) -> String {
    match it.lacks_bursts {
        true => "The corpus's own bursts were not sent; `tailmark capacity --replay` gives the true rate.".into(),
        false if !it.has_rates() => "Sessions outlast these windows; `tailmark capacity` gives the rate.".into(),
        false => format!(
            "It holds roughly {}{against}; size with `tailmark capacity`.",
            held(it, setting.capacity, setting.gpus)
        ),
    }
}

fn keep(it: &TuneResult, today: &TunedSetting) -> Answer {
    let tried = it.findings.ranking.len().saturating_sub(1);
    let rival = it.findings.challenger.as_ref().and_then(|rival| {
        let gain = signed_percent(rival.gain?);
        Some(match rival.low {
            Some(_) => format!("The best other one gained {gain}{} on fresh starts.", interval(rival)),
            None if rival.pairs > 0 => {
                format!("Time ran out after one pair of fresh starts, in which the best other one had {gain}.")
            }
            None => format!("The best other one led by {gain} in the search, which may be noise."),
        })
    });
    let may_gain = it
        .findings
        .challenger
        .as_ref()
        .is_some_and(|rival| rival.pairs == 1 || rival.high.or(rival.gain) > Some(OPEN_GAIN));
    Answer::new(
        if may_gain { Tone::Caution } else { Tone::Good },
        format!("Keep your setting: none of {} tried is shown to be better.", counted(tried, "other")),
    )
    .note(holds(it, today, String::new()))
    .note(rival)
}

/// In a few words, for a list of results.
pub(super) fn finding(it: &TuneResult) -> Option<String> {
    let best = it.findings.best.as_ref()?;
    let gain = clause(
        " ",
        best.gain.filter(|_| best.setting != TODAY).map(signed_percent),
        when(!best.confirmed, " unconfirmed"),
    );
    Some(format!("{}{gain}", name(&it.search, best.setting)))
}

fn so_far(it: &TuneResult) -> Option<String> {
    let rival = it.findings.challenger.as_ref()?;
    Some(format!("So far {} leads by {}, unconfirmed.", name(&it.search, rival.setting), signed_percent(rival.gain?)))
}

/// At the lightest load that today's setting was given.
fn missed_limit(it: &TuneResult) -> Option<String> {
    let windows = it.search.trials_of(TODAY).flat_map(|trial| &trial.windows);
    let lightest = windows.min_by(|a, b| a.rate.total_cmp(&b.rate))?;
    let (key, ratio) = lightest.binding()?;
    let (label, rate) = (tailmark_core::metric::label(key), rate(&it.plan, lightest.rate));
    Some(format!("With today's setting at {rate}, {} was {ratio:.1} times its limit.", printable(&label, 40)))
}

fn interval(setting: &TunedSetting) -> String {
    clause(" (95% CI ", range(setting.low, setting.high, signed_percent), ")")
}

fn rate(plan: &Plan, rate: f64) -> String {
    LoadAxis::Rate.at(tailmark_util::text::significant(rate, 3)).in_words(plan)
}

/// With its GPUs, where settings differ in them.
fn held(it: &TuneResult, capacity: f64, gpus: u32) -> String {
    rate(&it.plan, capacity) + &clause(" on ", has_gpu_keys(&it.search).then(|| counted(gpus, "GPU")), "")
}

fn has_gpu_keys(search: &TuneSearch) -> bool {
    search.gpus.iter().any(|gpus| *gpus != search.gpus_of(TODAY))
}

fn shown(value: &str) -> String {
    if value.is_empty() { "(none)".into() } else { printable(value, 40) }
}

/// By what it changes of today's setting.
fn name(search: &TuneSearch, setting: usize) -> String {
    let changed = search.grid.iter().zip(search.places(setting)).filter(|(_, place)| *place > 0);
    let changes = changed
        .filter_map(|(key, place)| Some(format!("{}={}", printable(&key.key, 40), shown(key.values.get(place)?))));
    Some(join(changes, " ")).filter(|name| !name.is_empty()).unwrap_or("today's setting".into())
}

/// The answer, the command, and each key's effect.
pub fn result(it: &TuneResult) -> Document {
    let brief = Document::spaced([command(it), effects(it), failures(it, MAX_FAILURES)]);
    let details = Document::detail([heading(it), ranking(it, MAX_ROWS), confirmation(it)]);
    stack![Document::spaced([answer(it).into(), stack![brief, dim(effort(it) + "\n")]]), details]
}

fn heading(it: &TuneResult) -> Document {
    text!("{}; SLO {}\n", plan::traffic(&it.plan), it.plan.slo.to_string())
}

fn command(it: &TuneResult) -> Document {
    let best = it.findings.best.as_ref().filter(|best| best.setting != TODAY);
    best.map(|best| Document::code(&join(best.command.lines().map(|line| printable(line, 16_384)), "\n"))).into()
}

fn effort(it: &TuneResult) -> String {
    let (search, minutes) = (&it.search, |time: Nanos| Nanos::from_secs_f64(time.secs().round()));
    let (tried, starts) = (it.findings.ranking.len(), counted(search.trials.len(), "server start"));
    let cost = clause(", for $", it.servers.cost.dollars.map(number), "");
    let kind = when(it.simulated, " of virtual time");
    format!(
        "Tried {tried} of {} in {starts} and {}{kind}{cost}.",
        counted(search.settings(), "setting"),
        minutes(search.elapsed)
    )
}

/// The setting that effects are taken from.
fn winner(it: &TuneResult) -> Option<&TunedSetting> {
    it.findings.challenger.as_ref().or(it.findings.best.as_ref())
}

fn effects(it: &TuneResult) -> Document {
    let Some(winner) = winner(it).filter(|_| it.findings.ranking.len() > 1) else { return Document::default() };
    let is_best = it.findings.best.as_ref().is_some_and(|best| best.setting == winner.setting);
    let row = |(KeyEffect { key, values }, chosen): (&KeyEffect, usize)| {
        let other = |(_, it): (usize, &ValueEffect)| {
            let change = match it.change {
                None => "?".into(),
                Some(change) if change < FAR_BEHIND => "far less".into(),
                Some(change) => format!("{:+.0}%", (100.0 * change).round() + 0.0),
            };
            format!("{}: {}", shown(&it.value), if it.fails { "fails" } else { &change })
        };
        let others = values.iter().enumerate().filter(|(place, _)| *place != chosen).take(MAX_ROWS).map(other);
        let [today, own] = [0, chosen].map(|place| or_dash(values.get(place).map(|it| shown(&it.value))));
        cells![printable(key, 40), today, Style::Strong.when(chosen > 0).of(own), join(others, " · ")]
    };
    let heading = cells![
        "key",
        "today",
        if is_best { "best" } else { "best other" },
        "capacity per GPU with another value (estimated)"
    ];
    Table::new(0..4)
        .heading(heading)
        .rows(it.findings.effects.iter().zip(it.search.places(winner.setting)).map(row))
        .into()
}

fn failures(it: &TuneResult, max: usize) -> Document {
    let line = |ranked: &RankedSetting| {
        let (name, fault) = (name(&it.search, ranked.setting), printable(ranked.fault.as_ref()?, 300));
        Some(text!("{} {name}: {fault}\n", Style::Caution.of("Ruled out")))
    };
    let lines: Vec<_> = it.findings.ranking.iter().filter_map(line).collect();
    // The end of the log says why nothing starts.
    let has_none = it.findings.best.is_none();
    let log = it
        .servers
        .boots
        .iter()
        .find(|start| has_none && !start.log_tail.is_empty())
        .map(super::experiment::server_start);
    let refusals = it.servers.hosts.iter().map(|host| host.refused.as_deref().map(super::experiment::host_refused));
    let count = lines.len();
    stack![lines.into_iter().take(max).collect::<Document>(), more(count, max), log, refusals]
}

fn ranking(it: &TuneResult, max: usize) -> Document {
    let (search, all) = (&it.search, &it.findings.ranking);
    let per_gpu = |ranked: &RankedSetting| Some(ranked.capacity? / f64::from(ranked.gpus.max(1)));
    let today = all.iter().find(|ranked| ranked.setting == TODAY).and_then(per_gpu).filter(|rate| *rate > 0.0);
    let row = |ranked: &RankedSetting| {
        let values = search.grid.iter().map(|key| or_dash(ranked.set.get(&key.key).map(|value| shown(value))));
        let change = per_gpu(ranked).zip(today).map(|(own, today)| signed_percent(own / today - 1.0));
        let role = match ranked.setting {
            _ if ranked.fault.is_some() => Style::Bad.of("ruled out"),
            TODAY => "today".into(),
            own if winner(it).is_some_and(|winner| winner.setting == own) => Style::Good.of("winner"),
            _ if ranked.error > Some(ROUGH_ERROR) => dim("rough: dropped early"),
            _ => "".into(),
        };
        let gpus = has_gpu_keys(search).then(|| ranked.gpus.to_string());
        cells![values, gpus, ranked.starts.to_string(), or_dash(per_gpu(ranked).map(number)), or_dash(change), role]
    };
    let (keys, unit) = (search.grid.iter().map(|key| printable(&key.key, 40)), LoadAxis::Rate.unit(&it.plan));
    let heading =
        cells![keys, has_gpu_keys(search).then_some("GPUs"), "starts", format!("{unit} per GPU"), "against today", ""];
    let table = Table::new([heading.len() - 1]).heading(heading).rows(all.iter().take(max).map(row));
    let note = "The search's estimates of its leaders are biased upwards by selection; the confirmation's are not.\n";
    stack![table, more(all.len(), max)].above(dim(note))
}

fn confirmation(it: &TuneResult) -> Document {
    let confirming = it.search.trials.iter().filter(|trial| trial.phase == TrialPhase::Confirm);
    let rows = confirming.map(|trial| {
        let found = trial.capacity.map(|capacity| rate(&it.plan, capacity));
        let window = Nanos::from_secs_f64(trial.window_s).to_string();
        cells![name(&it.search, trial.setting), trial.sample.to_string(), window, or_dash(found)]
    });
    Table::new([0]).heading(["confirmation", "sample", "window", "meets the SLO up to"]).rows(rows).into()
}

/// All but the first so many, which were shown before the search began.
pub fn warnings(it: &TuneResult, shown: usize) -> Document {
    super::warnings(it.warnings.iter().skip(shown))
}
