//! What is measured, and what it will take.

use tailmark_core::{
    DryRunEstimate, Environment, Nanos, Plan, RunLength, ServerInfo, Target, TimestampSource, UpperBound,
};

use super::common::simulated;
use crate::format::{clause, counted, grouped, join, list, number, percent, printable, when};
use crate::model::{Answer, Document, Table, Tone, strong};

/// The server, then the load.
pub(super) fn heading(plan: &Plan, environment: &Environment, is_simulated: bool, load: &str) -> Document {
    let clock = when(environment.clock == TimestampSource::Portable, "; portable clock");
    text!("{}\n{load}{clock}\n", server(&plan.target, &environment.server, is_simulated))
}

pub(super) fn server(target: &Target, server: &ServerInfo, is_simulated: bool) -> Document {
    let version = clause(" ", server.version.as_ref().map(|version| printable(version, 40)), "");
    let replicas = clause(" and ", target.replicas.len().checked_sub(1).map(|more| counted(more, "more replica")), "");
    let place =
        target.url.as_ref().map_or("in virtual time".into(), |url| format!("at {}{replicas}", printable(url, 200)));
    let names = list(target.models.iter().map(|model| Some(&model.name))).unwrap_or(target.model.clone());
    let engine = server.engine;
    text!("{}{} ({engine}{version}) {place}", simulated(is_simulated), strong(printable(&names, 200)))
}

pub(super) fn load(plan: &Plan) -> String {
    format!("{}; {}", traffic_and_level(plan), runs(plan))
}

pub(super) fn traffic_and_level(plan: &Plan) -> String {
    let load = plan.load();
    let load =
        if plan.max_turns() > 1 { load.replace("req/s", "sessions/s").replace("in flight", "open") } else { load };
    format!("{}, {load}", traffic(plan))
}

/// The API and the content.
pub(super) fn traffic(plan: &Plan) -> String {
    let streamed = match &plan.corpus {
        Some(corpus) if corpus.own_stream => "partly streamed ",
        _ if plan.target.stream => "streamed ",
        _ => when(plan.target.api.generates(), "unstreamed "),
    };
    format!("{streamed}{}, {}", plan.target.api, content(plan))
}

pub(super) fn runs(plan: &Plan) -> String {
    // While the server's speed is unknown, the plan has the shortest.
    let (longest, up_to) = (plan.longest(), |differs: bool| when(differs && !plan.pilot_time().is_zero(), "up to "));
    let length = format!("{}{}", up_to(plan.shape.rate().is_none()), longest.length);
    let warmup = match longest.warmup {
        none if none.is_empty() => "no warm-up".into(),
        warmup => format!("a warm-up of {}{warmup}", up_to(warmup != plan.warmup)),
    };
    let min = clause("", plan.peeking.as_ref().map(|sequential| sequential.from_run), " to ");
    let (runs, varied) = (counted(plan.repeat.get(), "run"), when(plan.varies(), ", each with new traffic"));
    format!("{min}{runs} of {length}{varied}, after {warmup}")
}

/// Where no length was given, each point of a sweep has its own.
pub(super) fn runs_at_each_point(plan: &Plan) -> String {
    let Some(rule) = plan.pending_length() else { return runs(plan) };
    let (runs, varied) = (counted(plan.repeat.get(), "run"), when(plan.varies(), ", each with new traffic"));
    let max = clause(" to ", (!rule.is_free()).then_some(rule.max), "");
    format!("{runs} of {}{max}{}, as its percentiles need{varied}", plan.length, when(rule.is_free(), " or more"))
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
    let has_sessions = plan.max_turns() > 1;
    let turns = match plan.sessions {
        Some(sessions) => format!("sessions of {} turns that add {} tokens", sessions.turns, sessions.turn_tokens),
        None => format!("sessions of up to {} turns", plan.max_turns()),
    };
    let parts = [
        plan.preset.as_ref().map(|preset| format!("preset {}", printable(preset, 40))),
        Some(lengths),
        plan.target.documents.map(|count| format!("as a query with {}", counted(count.get(), "document"))),
        plan.images.map(|it| format!("{} of {}", counted(it.count.get(), "image"), it.size)),
        has_sessions.then_some(turns),
        plan.think.filter(|_| has_sessions).map(|think| format!("thinking for {think}")),
        plan.steady_state().map(|_| "started part way".into()),
        plan.max_think().filter(|_| plan.think.is_none()).map(|cap| format!("pauses cut to {cap}")),
        (has_sessions && !plan.history.is_real()).then(|| "with recorded replies".into()),
        plan.hang_up.map(|share| format!("{} cancelled by the client", percent(share))),
    ];
    join(parts.into_iter().flatten(), ", ")
}

/// A line on how long the measurement will take.
pub fn duration(plan: &Plan, estimate: &DryRunEstimate) -> Document {
    let about = if plan.peeking.is_some() || plan.needs_pilot() { "up to" } else { "about" };
    match (estimate.duration_s.map(Nanos::from_secs_f64), estimate.requests) {
        (Some(time), _) => text!("This takes {about} {time}, plus the wait for each run's last replies.\n"),
        (None, Some(count)) => text!("This takes as long as the server needs for {}.\n", counted(count, "request")),
        (None, None) => text!("How long this takes depends on the server's speed; --max-time bounds it.\n"),
    }
}

/// The answer to `run --dry-run`.
pub fn dry_run(plan: &Plan, estimate: &DryRunEstimate) -> Document {
    dry_run_of(plan, false, &load(plan), estimate)
}

/// The answer, `description` and the totals. The estimate is an upper limit where the measurement `may_end_early`.
pub(super) fn dry_run_of(plan: &Plan, may_end_early: bool, description: &str, estimate: &DryRunEstimate) -> Document {
    let answer = dry_run_answer(if may_end_early || plan.needs_pilot() { "up to" } else { "about" }, estimate);
    let answer = answer
        .note(plan.target.url.is_none().then(|| "The simulator runs in virtual time, so it ends far sooner.".into()));
    // Only an abridged part is wrapped.
    let body = || text!("{description}\n{}", totals(plan, estimate));
    stack![answer, body().abridging([body()])]
}

/// What is known of the time, the requests and the cost. `bound` is "about" or "up to".
pub(super) fn dry_run_answer(bound: &str, estimate: &DryRunEstimate) -> Answer {
    let known = list([
        estimate.duration_s.map(|seconds| Nanos::from_secs_f64(seconds).to_string()),
        estimate.requests.map(|count| counted(count, "request")),
        estimate.cost.map(|cost| format!("${}", number(cost))),
    ]);
    let forecast = known.map_or("Time and cost depend on the server's speed".into(), |known| {
        format!("This would take {bound} {known}")
    });
    Answer::new(Tone::Neutral, format!("{forecast}. Nothing was sent."))
}

/// A dry run's table, which ends with its upper bound.
pub(super) fn totals_table(rows: &[(&str, String)], bound: Option<UpperBound>) -> Table {
    let bound = bound.map(|bound| {
        let cost = clause(" and $", bound.cost.map(number), "");
        format!("{}{cost}, on a slow or faulty server", counted(bound.tokens, "token"))
    });
    Table::pairs(rows.iter().map(|(label, value)| (*label, Some(value.clone()))).chain([("upper bound", bound)]))
}

fn totals(plan: &Plan, estimate: &DryRunEstimate) -> Document {
    let open = |guard: &str| format!("depends on the server's speed; {guard} bounds it");
    let each = |mean: f64| format!("{mean:.0} a request on average; --max-total-tokens bounds the total");
    let output_tokens = estimate.output_tokens.or((!plan.target.api.generates()).then_some(0));
    let cost = match (estimate.cost, estimate.requests) {
        (Some(cost), _) => format!("${}", number(cost)),
        (None, Some(_)) => "give --input-price and --output-price".into(),
        (None, None) => open("--max-cost"),
    };
    let is_counted = matches!(plan.length, RunLength::Requests(_));
    let rows = [
        (
            "requests",
            estimate.requests.map_or(open(if is_counted { "--max-total-tokens" } else { "--requests" }), grouped),
        ),
        ("prompt tokens", estimate.prompt_tokens.map_or(each(plan.mean_tokens().0), grouped)),
        ("output tokens", output_tokens.map_or(each(plan.mean_tokens().1), grouped)),
        ("time", estimate.duration_s.map_or(open("--max-time"), |seconds| Nanos::from_secs_f64(seconds).to_string())),
        ("cost", cost),
    ];
    let drain = "Each run also waits for its last replies, for at most its own length.\n";
    let priming = Some(plan.priming().1.prompt_tokens).filter(|tokens| *tokens > 0).map(|it| counted(it, "token"));
    text!(
        "{}{}{}{}",
        totals_table(&rows, estimate.upper_bound(plan.images.is_some())),
        clause("Before each run, about ", priming, " fill the cache. The time leaves that out.\n"),
        when(matches!(plan.length, RunLength::Time(_)), drain),
        when(plan.images.is_some(), "Image tokens are not included, since only the server can count them.\n")
    )
}
