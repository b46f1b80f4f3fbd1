//! What is measured, and what it will take.

use tailmark_analysis::result::RunResult;
use tailmark_core::{DryRunEstimate, Nanos, Plan, ServerInfo, Target, TimestampSource, UpperBound};
use tailmark_util::text::{counted, grouped, percent, printable};

use crate::paint::{BOLD, CAUTION, paint};

/// The server, then the load.
pub fn heading(measurement: &RunResult) -> String {
    match &measurement.plan.imported {
        Some(origin) => crate::terminal::imported::heading(measurement, origin),
        None => heading_over(measurement, &load(&measurement.plan)) + &super::shards::line(measurement),
    }
}

pub(crate) fn heading_over(measurement: &RunResult, load: &str) -> String {
    let clock = if measurement.environment.clock == TimestampSource::Portable { "; portable clock" } else { "" };
    let server = server(&measurement.plan.target, &measurement.environment.server, measurement.simulated);
    format!("{server}\n{load}{clock}\n")
}

pub(crate) fn server(target: &Target, server: &ServerInfo, is_simulated: bool) -> String {
    let version = server.version.as_ref().map(|version| format!(" {}", printable(version, 40))).unwrap_or_default();
    let place = match &target.url {
        Some(url) if target.replicas.is_empty() => format!("at {}", printable(url, 200)),
        Some(url) => {
            format!("at {} and {}", printable(url, 200), counted(target.replicas.len() as u64 - 1, "more replica"))
        }
        None => "in virtual time".into(),
    };
    let simulated = if is_simulated { paint(CAUTION, "SIMULATED ") } else { String::new() };
    let names: Vec<_> = target.models.iter().map(|model| model.name.as_str()).collect();
    let model = paint(BOLD, printable(&if names.is_empty() { target.model.clone() } else { names.join(", ") }, 200));
    format!("{simulated}{model} ({}{version}) {place}", server.engine)
}

pub(crate) fn load(plan: &Plan) -> String {
    let load = plan.load();
    let load =
        if plan.most_turns() > 1 { load.replace("req/s", "sessions/s").replace("in flight", "open") } else { load };
    format!("{}, {load}; {}", traffic(plan), runs(plan))
}

/// The API and the content.
pub(crate) fn traffic(plan: &Plan) -> String {
    let target = &plan.target;
    let streamed = if plan.corpus.as_ref().is_some_and(|corpus| corpus.own_stream) {
        "partly streamed "
    } else if target.stream {
        "streamed "
    } else if target.api.generates() {
        "unstreamed "
    } else {
        ""
    };
    format!("{streamed}{}, {}", target.api, content(plan))
}

pub(crate) fn runs(plan: &Plan) -> String {
    let warmup = if plan.warmup.is_empty() { "no warm-up".into() } else { format!("a warm-up of {}", plan.warmup) };
    let runs = counted(plan.repeat.get().into(), "run");
    let runs = plan.peeking.as_ref().map_or(runs.clone(), |peeking| format!("{} to {runs}", peeking.from_run));
    let varied = if plan.varies() { ", each with new traffic" } else { "" };
    format!("{runs} of {}{varied}, after {warmup}", plan.length)
}

fn content(plan: &Plan) -> String {
    let Plan { prompt_tokens, output_tokens, .. } = plan;
    let prefixes = plan.prefixes.map(|it| format!(" (the first {} from one of {})", it.tokens, it.count));
    let prefixes = prefixes.unwrap_or_default();
    let lengths = match (&plan.corpus, &plan.mix) {
        (Some(corpus), _) => {
            let (name, rows) = (printable(&corpus.name, 80), counted(corpus.rows, "row"));
            let (prompt, output) = plan.mean_tokens();
            format!("{name} ({}, {rows}), {prompt:.0} tokens in and {output:.0} out on average", corpus.format)
        }
        (_, Some(mix)) => format!("the mix {mix}{prefixes}"),
        _ if plan.target.api.generates() => format!("{prompt_tokens} tokens in{prefixes} and {output_tokens} out"),
        _ => format!("{prompt_tokens} tokens in{prefixes}"),
    };
    let has_sessions = plan.most_turns() > 1;
    let turns = match plan.sessions {
        Some(sessions) => format!("sessions of {} turns that add {} tokens", sessions.turns, sessions.turn_tokens),
        None => format!("sessions of up to {} turns", plan.most_turns()),
    };
    let parts = [
        plan.preset.as_ref().map(|preset| format!("preset {}", printable(preset, 40))),
        Some(lengths),
        plan.images.map(|it| format!("{} of {}", counted(it.count.get().into(), "image"), it.size)),
        has_sessions.then_some(turns),
        plan.think.filter(|_| has_sessions).map(|think| format!("thinking for {think}")),
        (has_sessions && !plan.history.is_real()).then(|| "with recorded replies".into()),
        plan.hang_up.map(|share| format!("{} hanging up", percent(share))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// One line, or with `in_full` the answer to `--dry-run`.
pub fn forecast(plan: &Plan, forecast: &DryRunEstimate, in_full: bool) -> String {
    let time = forecast.duration_s.map(|seconds| Nanos::from_secs_f64(seconds).to_string());
    if !in_full {
        let about = if plan.peeking.is_some() { "up to" } else { "about" };
        return match (time, forecast.requests) {
            (Some(time), _) => format!("This takes {about} {time}, and the wait for each run's last replies.\n"),
            (None, Some(requests)) => {
                format!("This takes as long as the server needs for {}.\n", counted(requests, "request"))
            }
            (None, None) => "How long this takes depends on the server's speed; --max-time bounds it.\n".into(),
        };
    }
    format!("{}\n\n{}", load(plan), totals(plan, forecast))
}

/// A row of a dry run's table.
pub(crate) fn upper_bound(bound: UpperBound) -> [String; 2] {
    let cost = bound.cost.map(|cost| format!(" and ${}", crate::format_number::number(cost))).unwrap_or_default();
    ["upper bound".into(), format!("{}{cost}, on a slow or faulty server", counted(bound.tokens, "token"))]
}

pub(crate) fn totals(plan: &Plan, forecast: &DryRunEstimate) -> String {
    let time = forecast.duration_s.map(|seconds| Nanos::from_secs_f64(seconds).to_string());
    let open = |guard: &str| format!("depends on the server's speed; {guard} bounds it");
    let each = |mean: f64| format!("{mean:.0} a request on average; the total {}", open("--max-total-tokens"));
    let cost = forecast.cost.map(|cost| format!("${}", crate::format_number::number(cost)));
    let unpriced = || {
        if forecast.requests.is_some() { "give --input-price and --output-price".into() } else { open("--max-cost") }
    };
    let mut table = crate::table::Table::new(&[0, 1]);
    table.row(["requests".into(), forecast.requests.map_or_else(|| open("--requests"), grouped)]);
    table.row(["prompt tokens".into(), forecast.prompt_tokens.map_or_else(|| each(plan.mean_tokens().0), grouped)]);
    table.row([
        "output tokens".into(),
        forecast
            .output_tokens
            .or((!plan.target.api.generates()).then_some(0))
            .map_or_else(|| each(plan.mean_tokens().1), grouped),
    ]);
    table.row(["time".into(), time.unwrap_or_else(|| open("--max-time"))]);
    table.row(["cost".into(), cost.unwrap_or_else(unpriced)]);
    forecast.upper_bound(plan.images.is_some()).into_iter().for_each(|bound| table.row(upper_bound(bound)));
    let drain = match plan.length {
        tailmark_core::RunLength::Time(_) => {
            "Load goes on after each window until its last replies end, for less than the run's own length.\n"
        }
        tailmark_core::RunLength::Requests(_) => "",
    };
    let images = if plan.images.is_some() {
        "The images' tokens come on top of this, since only the server can count them.\n"
    } else {
        ""
    };
    format!("{table}\n{drain}{images}Nothing was sent.\n")
}
