//! What is measured, and what it will take.

use tailmark_record::text::{counted, grouped, printable};
use tailmark_record::{Clock, Forecast, Measurement, Nanos, Plan};

use crate::paint::{BOLD, CAUTION, paint};

/// The server, then the load.
pub fn heading(measurement: &Measurement) -> String {
    let (target, server) = (&measurement.plan.target, &measurement.environment.server);
    let version = server.version.as_ref().map(|version| format!(" {}", printable(version, 40))).unwrap_or_default();
    let place = match &target.url {
        Some(url) => format!("at {}", printable(url, 200)),
        None => "in virtual time".into(),
    };
    let simulated = if measurement.simulated { paint(CAUTION, "SIMULATED ") } else { String::new() };
    let clock = if measurement.environment.clock == Clock::Portable { "; portable clock" } else { "" };
    let model = paint(BOLD, printable(&target.model, 200));
    format!("{simulated}{model} ({}{version}) {place}\n{}{clock}\n", server.engine, load(&measurement.plan))
}

fn load(plan: &Plan) -> String {
    let Plan { target, shape, prompt_tokens, output_tokens, length, .. } = plan;
    let streamed = if target.stream {
        "streamed "
    } else if target.api.generates() {
        "unstreamed "
    } else {
        ""
    };
    let warmup = if plan.warmup.is_empty() { "no warm-up".into() } else { format!("a warm-up of {}", plan.warmup) };
    let runs = counted(plan.repeat.get().into(), "run");
    let runs = plan.peeking.as_ref().map_or(runs.clone(), |peeking| format!("{} to {runs}", peeking.from_run));
    let prefixes = plan.prefixes.map(|it| format!(" (the first {} from one of {})", it.tokens, it.count));
    let prefixes = prefixes.unwrap_or_default();
    let content = match &plan.mix {
        Some(mix) => format!("the mix {mix}{prefixes}"),
        None if target.api.generates() => format!("{prompt_tokens} tokens in{prefixes} and {output_tokens} out"),
        None => format!("{prompt_tokens} tokens in{prefixes}"),
    };
    let varied = if plan.vary_seed { ", each with new traffic" } else { "" };
    format!("{streamed}{}, {content}, {shape}; {runs} of {length}{varied}, after {warmup}", target.api)
}

/// One line, or with `in_full` the answer to `--dry-run`.
pub fn forecast(plan: &Plan, forecast: &Forecast, in_full: bool) -> String {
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
    let open = |guard: &str| format!("depends on the server's speed; {guard} bounds it");
    let each = |lengths| format!("{lengths} a request; the total {}", open("--max-total-tokens"));
    let cost = forecast.cost.map(|cost| format!("${}", crate::figure::number(cost)));
    let unpriced = || {
        if forecast.requests.is_some() { "give --input-price and --output-price".into() } else { open("--max-cost") }
    };
    let mut table = crate::table::Table::new(&[0, 1]);
    table.row(["requests".into(), forecast.requests.map_or_else(|| open("--requests"), grouped)]);
    table.row(["prompt tokens".into(), forecast.prompt_tokens.map_or_else(|| each(plan.prompt_tokens), grouped)]);
    table.row([
        "output tokens".into(),
        forecast
            .output_tokens
            .or((!plan.target.api.generates()).then_some(0))
            .map_or_else(|| each(plan.output_tokens), grouped),
    ]);
    table.row(["time".into(), time.unwrap_or_else(|| open("--max-time"))]);
    table.row(["cost".into(), cost.unwrap_or_else(unpriced)]);
    let drain = match plan.length {
        tailmark_record::Extent::Time(_) => {
            "Load goes on after each window until its last replies end. On a server that can't keep up, that multiplies \
             all of this,\nso bound it with --max-time or --max-total-tokens. "
        }
        tailmark_record::Extent::Requests(_) => "",
    };
    format!("{}\n\n{table}\n{drain}Nothing was sent.\n", load(plan))
}
