//! A capacity search's steps, and what it found.

use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::capacity::{
    Capacity, CapacityResult, LimitingFactor, SearchConfig, SearchEnd, SearchStep, StepPhase, StepVerdict,
};
use tailmark_core::{LoadModel, Nanos, Plan, Prices, TokenUsage, WarningCode, metric};
use tailmark_util::text::{counted, grouped, percent, printable, significant};

use crate::document::{Document, passage};
use crate::format_number::{column, figure, number, span, with_unit};
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::plan::{heading_over, traffic};
use crate::terminal::sweep::level;
use crate::terminal::warnings::placed_warnings;
use crate::warning_lines;

/// A search takes about as long as this many of its windows.
const SEARCH_WINDOWS: f64 = 8.0;

fn load(plan: &Plan, recipe: &SearchConfig) -> String {
    let shape = if let LoadModel::Open { arrivals, .. } = plan.shape {
        format!("{arrivals} arrivals")
    } else {
        "closed loop".into()
    };
    let confirmation = match recipe.confirm_repeats {
        0 => "no confirmation".into(),
        repeats => format!("{} of {} to confirm", counted(repeats.into(), "window"), recipe.confirm_window),
    };
    let limits =
        plan.slo.0.iter().map(|limit| format!("{} within {}", metric::label(&limit.metric.key()), limit.limit));
    let (traffic, limits) = (traffic(plan), limits.collect::<Vec<_>>().join(", "));
    format!("{traffic}, {shape}; windows of {} to search, {confirmation}\nSLO: {limits}", recipe.search_window)
}

pub(crate) fn heading(search: &CapacityResult) -> String {
    let plan = &search.series.plan;
    heading_over(&search.series.part(plan.clone(), Vec::new()), &load(plan, &search.recipe))
}

fn usual_time(recipe: &SearchConfig) -> Nanos {
    let confirmation = f64::from(recipe.confirm_repeats) * recipe.confirm_window.secs();
    Nanos::from_secs_f64(confirmation + SEARCH_WINDOWS * recipe.search_window.secs())
}

/// Before any load is sent.
pub fn search_start(search: &CapacityResult) -> String {
    match search.steps.len() {
        0 => {
            format!("{}This takes about {}, and longer after each miss.\n", heading(search), usual_time(&search.recipe))
        }
        steps => format!("{}Going on after {}.\n", heading(search), counted(steps as u64, "step")),
    }
}

/// The answer to `--dry-run`.
pub fn search_forecast(plan: &Plan, recipe: &SearchConfig, prices: Option<Prices>) -> String {
    let (time, (prompt, output)) = (usual_time(recipe), plan.mean_tokens());
    let spend =
        TokenUsage { prompt_tokens: (time.secs() * prompt) as u64, output_tokens: (time.secs() * output) as u64 };
    let cost = prices.map(|prices| format!(", for ${}", number(spend.cost(prices)))).unwrap_or_default();
    format!(
        "{}\n\nThis takes about {time} and its warm-ups, and longer after each miss. For each request a second that the server\n\
         holds, it sends about {} requests, {} prompt tokens and {} output tokens{cost}.\n\
         --max-time, --max-total-tokens and --max-cost bound it. Nothing was sent.\n",
        load(plan, recipe),
        grouped(time.secs() as u64),
        grouped(spend.prompt_tokens),
        grouped(spend.output_tokens)
    )
}

pub(crate) fn ruling(step: &SearchStep) -> (anstyle::Style, &'static str) {
    match step.ruling {
        StepVerdict::Met | StepVerdict::Ample => (GOOD, "pass"),
        StepVerdict::Missed => (BAD, "miss"),
        StepVerdict::Void | StepVerdict::ServerLost | StepVerdict::Cut => (CAUTION, "void"),
    }
}

pub fn step_line(step: &SearchStep) -> String {
    let (style, word) = ruling(step);
    format!("{}, {}", paint(style, word), printable(&step.reason, 300))
}

pub fn search(search: &CapacityResult) -> String {
    let time = format!("{} of load in {}\n", search.load_time(), counted(search.steps.len() as u64, "step"));
    let stopped =
        search.series.stopped.map(|stop| format!("{} the search stopped because {stop}\n", paint(CAUTION, "Stopped:")));
    format!(
        "{}\n{}{}\n{}{}",
        heading(search),
        steps(search),
        paint(DIM, time),
        stopped.unwrap_or_default(),
        finding(search)
    )
}

pub(crate) fn steps(search: &CapacityResult) -> Document {
    let plan = &search.series.plan;
    let keys: Vec<_> =
        [plan.headlines().swap_remove(0)].into_iter().chain(plan.slo.0.iter().map(|it| it.metric.key())).collect();
    let mut table = Table::new(&[0, 1, keys.len() + 5, keys.len() + 6]);
    let first = [["step", "", search.recipe.by.unit(plan), "load", "requests"], ["", "", "", "s", ""]];
    for (line, style) in [BOLD, DIM].into_iter().enumerate() {
        table.styled_row(
            style,
            first[line].map(String::from).into_iter().chain(keys.iter().map(|key| column(key)[line].clone())),
        );
    }
    for (number, step) in (1u64..).zip(&search.steps) {
        let (phase, size) = match step.phase {
            StepPhase::Search => ("search", level(step.level().size())),
            StepPhase::Alone => ("search", "1 user".into()),
            StepPhase::Confirm => ("confirm", level(step.level().size())),
        };
        let counts = [step.load_time.secs().round() as u64, step.run.metrics.count(metric::REQUESTS)].map(grouped);
        // A window that was ended early lacks its slowest requests.
        let style = if step.run.stopped.is_some() { DIM } else { <_>::default() };
        let figures = keys.iter().map(|key| Cell::styled(style, figure(key, step.run.metrics.get(key))));
        let (colour, word) = ruling(step);
        let reason = match step.ruling {
            StepVerdict::Met => String::new(),
            StepVerdict::Ample => "ended early, with room to spare".into(),
            _ => printable(&step.reason, 200),
        };
        let first = [number.to_string(), phase.into(), size].into_iter().chain(counts).map(Cell::from);
        table.row(first.chain(figures).chain([Cell::styled(colour, word), reason.into()]));
    }
    table.into()
}

pub(crate) fn finding(search: &CapacityResult) -> Document {
    let plan = &search.series.plan;
    let last = |ruling| search.steps.iter().rfind(|step| step.ruling == ruling);
    let at = |step: &SearchStep| format!("at {}, {}", step.level().in_words(plan), printable(&step.reason, 300));
    let trouble = match search.ending {
        Some(SearchEnd::NothingMeets) => {
            format!(
                "{}: even {}\n",
                paint(BAD, "No load meets this SLO"),
                last(StepVerdict::Missed).map(at).unwrap_or_default()
            )
        }
        Some(SearchEnd::Errors) => format!(
            "{}: even {}\nNo lower load would meet the SLO. Remove the cause, or change the requests that fail\n",
            paint(BAD, "Requests fail whatever the load"),
            last(StepVerdict::Missed).map(at).unwrap_or_default()
        ),
        Some(SearchEnd::ClientBound) => format!(
            "{}: {}. Give tailmark cores of its own or another machine; `tailmark doctor` checks it\n",
            paint(BAD, "The client can't push the server to its limit"),
            last(StepVerdict::Void).map(at).unwrap_or_default()
        ),
        _ if search.capacity.is_none() => {
            format!("{}\n", paint(CAUTION, "No load has passed a whole window yet"))
        }
        _ => String::new(),
    };
    passage![trouble, search.capacity.as_ref().map(|capacity| self::capacity(search, capacity))]
}

fn capacity(search: &CapacityResult, capacity: &Capacity) -> Document {
    let (plan, recipe) = (&search.series.plan, &search.recipe);
    let at_least =
        if matches!(search.ending, Some(SearchEnd::Ceiling | SearchEnd::ClientBound)) { "at least " } else { "" };
    let standing = match capacity.confirmed {
        true => format!(
            "{} in {}, each with new traffic",
            paint(GOOD, "confirmed"),
            counted(capacity.windows.len() as u64, "window")
        ),
        false => paint(CAUTION, "UNCONFIRMED"),
    };
    let with_band = |key: &str| {
        let summary = capacity.summary.get(key)?;
        let band = summary.low.zip(summary.high).map(|(low, high)| format!(" (95%: {})", span(key, low, high)));
        Some(with_unit(key, summary.mean) + &band.unwrap_or_default())
    };
    let worst = |check: &tailmark_analysis::result::SloCheck| {
        let [value, limit] =
            [check.value_ms?, check.limit_ms].map(|millis| Nanos::from_millis_f64(significant(millis, 3)));
        Some(format!("{} {value} of {limit}", metric::label(&check.metric)))
    };
    let binding = match &capacity.binding {
        Some(LimitingFactor::Limit(key)) => metric::label(key),
        Some(LimitingFactor::Backlog) => "the server's throughput: more load builds a backlog".into(),
        Some(LimitingFactor::Errors) => "errors: more load makes requests fail".into(),
        Some(LimitingFactor::Crash) => "the server crashes under more load".into(),
        None if search.ending == Some(SearchEnd::Ceiling) => format!("nothing, up to --max-{}", recipe.by),
        None => "nothing has missed yet".into(),
    };
    let short = capacity.short_window_level.zip(capacity.overstated).map(|(size, share)| {
        let passed = format!("passed up to {}", recipe.by.at(size).in_words(plan));
        if share > 0.0 {
            format!("{passed}, {} more", percent(share))
        } else {
            format!("{passed}, and overstated nothing")
        }
    });
    let fleet = search.fleet.map(|fleet| {
        let target = recipe.by.at(fleet.target).in_words(plan);
        format!("{} for {target}, with {:.0}% of each kept free", grouped(fleet.replicas), fleet.headroom * 100.0)
    });
    let lines = [
        ("goodput", with_band(metric::GOODPUT)),
        (
            "completions",
            with_band(metric::REQUEST_RATE).filter(|_| recipe.by == LoadAxis::Concurrency || plan.most_turns() > 1),
        ),
        ("worst window", Some(capacity.limits.iter().filter_map(worst).collect::<Vec<_>>().join(", "))),
        ("what binds", Some(binding)),
        ("short windows", short),
        ("a million tokens", with_band(metric::COST_PER_MTOK)),
        ("1,000 requests", with_band(metric::COST_PER_1K_REQUESTS)),
        ("power", with_band(metric::POWER)),
        ("efficiency", with_band(metric::TOKENS_PER_JOULE)),
        ("replicas", fleet),
    ];
    let mut table = Table::new(&[0, 1, 2]);
    lines
        .into_iter()
        .filter_map(|(name, text)| Some([String::new(), name.into(), text?]))
        .for_each(|row| table.row(row));
    let name = paint(BOLD, format!("Capacity: {at_least}{}", capacity.level().in_words(plan)));
    passage![format!("{name}, {standing}\n"), table, diagnosis(search, capacity)]
}

/// Of the nearest miss that has one.
fn diagnosis(search: &CapacityResult, capacity: &Capacity) -> String {
    let size = |step: &SearchStep| step.level().size();
    let is_telling = |step: &&SearchStep| step.ruling == StepVerdict::Missed && size(step) > capacity.level().size();
    let misses = search.steps.iter().filter(is_telling).filter(|step| !step.run.diagnosis.is_empty());
    let Some(step) = misses.min_by(|a, b| size(a).total_cmp(&size(b))) else { return String::new() };
    let lines = step
        .run
        .diagnosis
        .iter()
        .map(|it| format!("  {}: {}\n", paint(BOLD, it.cause.label()), printable(&it.message, 600)));
    format!("Diagnosis of the miss at {}\n{}", step.level().in_words(&search.series.plan), lines.collect::<String>())
}

/// The first `told` of its own have been shown already. Of the steps, only those that the capacity rests on warn.
pub fn search_warnings(search: &CapacityResult, told: usize) -> String {
    let windows = search.capacity.iter().flat_map(|capacity| &capacity.windows);
    let run = |number: &usize| {
        let mut run = search.steps.get(number.checked_sub(1)?)?.run.clone();
        // The search has its own warning of that.
        run.warnings.retain(|warning| warning.code != WarningCode::FewSamples);
        Some((format!("step {number}"), run))
    };
    let runs: Vec<_> = windows.filter_map(run).collect();
    let runs: Vec<_> = runs.iter().map(|(name, run)| (name.clone(), run)).collect();
    let of_comparison = search.comparison.as_ref().map_or(&[][..], |comparison| &comparison.warnings);
    warning_lines(&search.series.warnings[told..]) + &placed_warnings(&runs) + &warning_lines(of_comparison)
}
