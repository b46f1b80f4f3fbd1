//! A capacity search's steps, and what it found.

mod answer;
mod page;

pub use answer::answer;
use answer::{estimated, held_load};
use tailmark_analysis::capacity::{Bursts, is_whole_replay};
use tailmark_analysis::result::capacity::{
    Capacity, CapacityResult, LimitingFactor, SearchConfig, SearchEnd, SearchStep, StepPhase, StepVerdict,
};
use tailmark_analysis::result::{LoadAxis, SloCheck};
use tailmark_core::{Arrivals, LoadModel, Nanos, Plan, Prices, TokenUsage, WarningCode, metric};

use super::common::{by_place, stopped};
use super::{comparison, plan};
use crate::format::{
    clause, counted, estimate, grouped, headings, join, level, number, percent, printable, significant, value, when,
};
use crate::model::{Answer, Document, Span, Style, Table, Tone, bad, caution, dim, good, strong};

fn load(plan: &Plan, config: &SearchConfig) -> String {
    let model = match plan.shape {
        LoadModel::Open { arrivals: Arrivals::Recorded(_), .. } => {
            "the corpus's own arrivals, at several speeds".into()
        }
        LoadModel::Open { arrivals, .. } => format!("{arrivals} arrivals"),
        LoadModel::Closed { .. } | LoadModel::Gated { .. } => "closed loop".into(),
    };
    let is_stretch = plan.shape.replay_speed().is_some() && !is_whole_replay(plan);
    let longest = config.max_stretch.map(|factor| Nanos::from_secs_f64(factor * config.search_window.secs()));
    let (searching, confirming) = match is_whole_replay(plan) {
        true => ("whole replays".into(), String::new()),
        false if is_stretch => ("its busiest stretch".into(), format!(" of {} or more", config.confirm_window)),
        false => (
            format!("windows of {}{}", config.search_window, clause(" to ", longest, "")),
            format!(" of {}", config.confirm_window),
        ),
    };
    let precision = clause(" to ±", config.precision.filter(|_| !is_stretch).map(|share| level(100.0 * share)), "%");
    let confirmation = match config.confirm_repeats {
        0 => "no confirmation".into(),
        repeats => format!("{}{confirming} to confirm", counted(repeats, "window")),
    };
    let limits = plan.slo.0.iter().map(|it| format!("{} within {}", metric::label(&it.metric.key()), it.limit));
    let (traffic, limits) = (plan::traffic(plan), join(limits, ", "));
    format!("{traffic}, {model}; {searching} to search{precision}, {confirmation}\nSLO: {limits}")
}

fn heading(CapacityResult { series, recipe, .. }: &CapacityResult) -> Document {
    plan::heading(&series.plan, &series.environment, series.simulated, &load(&series.plan, recipe))
}

/// A search on a corpus's own arrivals takes about this many windows.
const TYPICAL_REPLAYS: u32 = 8;

/// `None` unless the arrivals are a corpus's own.
fn replay_time(plan: &Plan) -> Option<String> {
    let (rows, rate) = (plan.corpus.as_ref()?.rows, plan.shape.replay_speed().and(plan.shape.rate())?);
    let time = |rows: u64| Nanos::from_secs_f64(significant(rows as f64 / rate, 2));
    let each = match is_whole_replay(plan) {
        true => format!("the corpus about {TYPICAL_REPLAYS} times. Each takes {}", time(rows)),
        false => format!(
            "its busiest stretch about {TYPICAL_REPLAYS} times. Each takes up to {}",
            time(rows.min(Bursts::MIN_ROWS as u64))
        ),
    };
    Some(format!(
        "This replays {each} at the recorded speed,\nand longer by as much as the server needs it slowed down."
    ))
}

/// What is said before any load is sent.
pub fn start(search: &CapacityResult) -> Document {
    let usual = || format!("This takes about {}, and longer after each miss.", search.recipe.typical_time());
    match search.steps.len() {
        0 => text!("{}{}\n", heading(search), replay_time(&search.series.plan).unwrap_or_else(usual)),
        steps => text!("{}Going on after {}.\n", heading(search), counted(steps, "step")),
    }
}

/// The answer to `--dry-run`.
pub fn dry_run(plan: &Plan, config: &SearchConfig, prices: Option<Prices>) -> Document {
    let answered = |time: &str, detail: &str| {
        let answer = Answer::new(Tone::Neutral, format!("{time}. Nothing was sent."));
        let body =
            || text!("{}\n{detail}\n--max-time, --max-total-tokens and --max-cost bound it.\n", load(plan, config));
        stack![answer, body().abridging([body()])]
    };
    if let Some(time) = replay_time(plan) {
        return answered("The time depends on the speeds that are tried", &time);
    }
    let (time, (prompt, output)) = (config.typical_time(), plan.mean_tokens());
    let counts @ [_, prompt_tokens, output_tokens] = [1.0, prompt, output].map(|each| (time.secs() * each) as u64);
    let cost = clause(", for $", prices.map(|it| number(TokenUsage { prompt_tokens, output_tokens }.cost(it))), "");
    let [requests, prompt, output] = counts.map(grouped);
    let sent = format!(
        "For each request a second that the server holds, it sends about {requests} requests, {prompt} prompt tokens and \
         {output} output tokens{cost}."
    );
    answered(&format!("This would take about {time}, plus warm-ups and more after each miss"), &sent)
}

/// A line for a step that has ended, without a line break.
pub fn step(step: &SearchStep) -> Document {
    text!("{}, {}", verdict(step), printable(&step.reason, 300))
}

/// The answer and the steps. A comparison's table takes the place of the steps.
pub fn result(search: &CapacityResult) -> Document {
    let time = || dim(format!("{} of load in {}", search.load_time(), counted(search.steps.len(), "step")));
    let stopped = stopped("the search stopped", search.series.stopped);
    let details = [text!("{}\n{}{}\n\n{}{}", heading(search), steps(search, true), time(), stopped, findings(search))];
    match &search.comparison {
        Some(compared) => stack![answer(search), Document::detail(details), comparison::evidence(compared, true)],
        None => stack![answer(search), text!("{}{}\n", steps(search, false), time()).abridging(details)],
    }
}

/// With `is_full`, also each step's throughput and the reason for its verdict.
fn steps(search: &CapacityResult, is_full: bool) -> Table {
    let plan = &search.series.plan;
    let mut keys = Vec::from_iter(is_full.then(|| plan.headlines().swap_remove(0)));
    keys.extend(plan.slo.0.iter().map(|limit| limit.metric.key()));
    let rows = (1..).zip(&search.steps).map(|(number, step): (usize, _)| {
        let phase = match step.phase {
            StepPhase::Search => ["search".into(), level(step.level().size())],
            StepPhase::Alone => ["search".into(), "1 user".into()],
            StepPhase::Confirm => ["confirm".into(), level(step.level().size())],
        };
        let counts = [step.load_time.secs().round() as u64, step.run.metrics.count(metric::REQUESTS)].map(grouped);
        // A window that was ended early lacks its slowest requests.
        let style = Style::Dim.when(step.run.stopped.is_some());
        let values = keys.iter().map(|key| style.of(value(key, step.run.metrics.get(key))));
        let reason = match step.ruling {
            // A stretch of a corpus is judged at another percentile.
            StepVerdict::Met if step.run.slo.iter().any(|it| !keys.contains(&it.metric)) => {
                printable(&step.reason, 200)
            }
            StepVerdict::Met => String::new(),
            StepVerdict::Ample => "ended early, with room to spare".into(),
            _ if is_full => printable(&step.reason, 200),
            StepVerdict::Missed => match step.binding {
                Some(LimitingFactor::Backlog) => "a backlog grew",
                Some(LimitingFactor::Errors) => "requests failed",
                Some(LimitingFactor::Crash) => "the server crashed",
                Some(LimitingFactor::Limit(_)) | None => when(step.run.stopped.is_some(), "ended early"),
            }
            .into(),
            StepVerdict::Void => "the client fell behind".into(),
            StepVerdict::ServerLost => "the server was lost".into(),
            StepVerdict::Cut => printable(&step.reason, 40),
        };
        cells![number.to_string(), phase, counts, values, verdict(step), reason]
    });
    let (names, units) = headings(&keys);
    Table::new([0, 1, keys.len() + 5, keys.len() + 6])
        .heading(cells!["step", "", search.recipe.by.unit(plan), "load", "requests", names])
        .subheading(cells!["", "", "", "s", "", units])
        .rows(rows)
}

fn findings(search: &CapacityResult) -> Document {
    let [miss, void] = [StepVerdict::Missed, StepVerdict::Void].map(|verdict| {
        let last = search.steps.iter().rfind(|step| step.ruling == verdict);
        last.map(|it| format!("at {}, {}", it.level().in_words(&search.series.plan), printable(&it.reason, 300)))
    });
    let trouble = match search.ending {
        Some(SearchEnd::NothingMeets) => text!("{}: even {}\n", bad("No load meets this SLO"), miss),
        Some(SearchEnd::Errors) => text!(
            "{}: even {}\nNo lower load would meet the SLO. Remove the cause, or change the requests that fail\n",
            bad("Requests fail whatever the load"),
            miss
        ),
        Some(SearchEnd::ClientBound) => text!(
            "{}: {}. Give tailmark cores of its own or another machine; `tailmark doctor` checks it\n",
            bad("The client can't push the server to its limit"),
            void
        ),
        Some(SearchEnd::Found | SearchEnd::Ceiling) | None => {
            search.capacity.is_none().then(|| caution("No load has passed a whole window yet\n")).into()
        }
    };
    trouble + search.capacity.as_ref().map(|it| capacity(search, it) + diagnosis(search, it))
}

fn capacity(search: &CapacityResult, capacity: &Capacity) -> Document {
    let (plan, by) = (&search.series.plan, search.recipe.by);
    let status = match capacity.confirmed {
        true => text!("{} in {}", good("confirmed"), counted(capacity.windows.len(), "window")),
        false => caution("UNCONFIRMED").into(),
    };
    let mean = |key: &str| Some(estimate(key, capacity.summary.get(key)?));
    let worst = |check: &SloCheck| {
        let [value, limit] = [check.value_ms?, check.limit_ms].map(|it| Nanos::from_millis_f64(significant(it, 3)));
        Some(format!("{} {value} of {limit}", metric::label(&check.metric)))
    };
    let binding = match &capacity.binding {
        Some(LimitingFactor::Limit(key)) => metric::label(key),
        Some(LimitingFactor::Backlog) => "the server's throughput: more load builds a backlog".into(),
        Some(LimitingFactor::Errors) => "errors: more load makes requests fail".into(),
        Some(LimitingFactor::Crash) => "the server crashes under more load".into(),
        None if search.ending == Some(SearchEnd::Ceiling) => format!("nothing, up to --max-{by}"),
        None => "nothing has missed yet".into(),
    };
    let short = capacity.short_window_level.zip(capacity.overstated).map(|(size, share)| {
        let excess = if share > 0.0 { format!("{} more", percent(share)) } else { "and overstated nothing".into() };
        format!("passed up to {}, {excess}", by.at(size).in_words(plan))
    });
    let replicas = search.fleet.map(|fleet| {
        let target = by.at(fleet.target).in_words(plan);
        format!("{} for {target}, with {:.0}% of each kept free", grouped(fleet.replicas), fleet.headroom * 100.0)
    });
    let facts = Table::pairs([
        ("estimate", estimated(search, capacity)),
        ("goodput", mean(metric::GOODPUT)),
        ("completions", mean(metric::REQUEST_RATE).filter(|_| by == LoadAxis::Concurrency || plan.max_turns() > 1)),
        ("worst window", Some(join(capacity.limits.iter().filter_map(worst), ", "))),
        ("what binds", Some(binding)),
        ("short windows", short),
        ("a million tokens", mean(metric::COST_PER_MTOK)),
        ("1,000 requests", mean(metric::COST_PER_1K_REQUESTS)),
        ("power", mean(metric::POWER)),
        ("efficiency", mean(metric::TOKENS_PER_JOULE)),
        ("replicas", replicas),
    ]);
    text!("{}, {}\n{}", strong(format!("Capacity: {}", held_load(search, capacity))), status, facts.indented())
}

/// Of the nearest miss that has one.
fn diagnosis(search: &CapacityResult, capacity: &Capacity) -> Option<Document> {
    let size = |step: &SearchStep| step.level().size();
    let misses =
        search.steps.iter().filter(|it| it.ruling == StepVerdict::Missed && size(it) > capacity.level().size());
    let step = misses.filter(|step| !step.run.diagnosis.is_empty()).min_by(|a, b| size(a).total_cmp(&size(b)))?;
    let lines = step.run.diagnosis.iter();
    let lines = lines.map(|it| text!("  {}: {}\n", strong(it.cause.label()), printable(&it.message, 600)));
    Some(text!("Diagnosis of the miss at {}\n{}", step.level().in_words(&search.series.plan), lines))
}

/// The warnings of the search, the steps that the capacity rests on, and the comparison. The first `shown` are left out.
pub fn warnings(search: &CapacityResult, shown: usize) -> Document {
    let windows = search.capacity.iter().flat_map(|capacity| &capacity.windows);
    let run = |number: &usize| Some((format!("step {number}"), &search.steps.get(number.checked_sub(1)?)?.run));
    // The search has its own warning about few samples.
    let of_steps = by_place(&Vec::from_iter(windows.filter_map(run)), |it| it.code != WarningCode::FewSamples);
    let of_comparison = search.comparison.iter().flat_map(|comparison| &comparison.warnings);
    let keys: Vec<_> = search.series.plan.slo.0.iter().map(|limit| limit.metric.key()).collect();
    super::warnings(search.series.warnings.iter().skip(shown))
        + of_steps.focused_on(&keys)
        + super::warnings(of_comparison)
}

fn verdict(step: &SearchStep) -> Span {
    match step.ruling {
        StepVerdict::Met | StepVerdict::Ample => good("pass"),
        StepVerdict::Missed => bad("miss"),
        StepVerdict::Void | StepVerdict::ServerLost | StepVerdict::Cut => caution("void"),
    }
}
