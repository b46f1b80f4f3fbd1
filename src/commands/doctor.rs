//! `tailmark doctor`

use std::num::NonZeroU32;

use tailmark::Connected;
use tailmark::doctor::checks::{self, seen};
use tailmark::doctor::link::{self, NetworkInterface};
use tailmark::doctor::self_test::{self, SelfTestPlan};
use tailmark::doctor::{host, probe_requests};
use tailmark::spec::parse::count;
use tailmark::spec::{Key, Spec, TargetSpec, TelemetrySpec, fresh_salt, sets_shape};
use tailmark_analysis::result::{CheckId, CheckResult, CheckStatus, DoctorReport, PlannedLoad, ProbeTraffic};
use tailmark_core::{Budget, LengthDistribution, Nanos, Plan, Rate, TimestampSource, Warning, WarningCode};
use tailmark_http::Pings;

use crate::console;
use crate::exit::{CliError, Exit, Outcome};
use crate::signals::Signals;

pub const HELP: &str = "The server is asked for at most 6 replies: up to 3 of one token, or the fewest it takes, and 3 of 48 tokens.\n\n\
                        Exit codes: 0 no check failed, 1 a check failed, 2 bad usage or input, \
                        3 an essential check could not be made, 4 the server did not answer.";

const PINGS: usize = 7;
const OF_THE_PATH: [CheckId; 3] = [CheckId::Network, CheckId::RoundTrip, CheckId::ServerClock];
const OF_REPLIES: [CheckId; 3] = [CheckId::Streaming, CheckId::Usage, CheckId::OutputLength];

tailmark::spec! {
    pub struct Args with adjusted {
        target: TargetSpec;
        /// The users that you mean to run; with --rate, a cap. This load goes only to an embedded server [default: 8]
        concurrency: Option<NonZeroU32> as count::<1_000_000> = key(Own, Harmless).value("N").heading("Planned load")
            .lists_numbers().reset_by(sets_shape);
        /// The requests a second that you mean to send
        rate: Option<Rate> = key(Own, Harmless).value("R").heading("Planned load").lists_numbers().reset_by(sets_shape);
        /// Tokens in each prompt, in any form that `run` takes
        prompt_tokens: LengthDistribution = key(Own, Harmless).value("N").default("256").heading("Planned load")
            .lists_numbers();
        /// Tokens in each reply
        output_tokens: LengthDistribution = key(Own, Harmless).value("N").default("64").heading("Planned load")
            .lists_numbers();
        /// The time a token that you expect of the server
        tpot: Nanos as tpot = key(Own, Harmless).value("T").default("10ms").heading("Planned load");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "url" => key.optional().help("The server, with or without /v1 [default: check this machine only]"),
        "model" => key.value("NAME").help("The model [default: the server's only model]"),
        "timeout" => key.default("30s"),
        flag if ["sim", "set"].contains(&flag) || TelemetrySpec::keys().has(flag) => key.hidden(),
        _ => key,
    }
}

fn tpot(text: &str) -> Result<Nanos, String> {
    let span = text.parse().ok().filter(|span| (Nanos::from_micros(100)..=Nanos::from_secs(5)).contains(span));
    span.ok_or_else(|| "expected a time from 0.1ms to 5s, such as 20ms".into())
}

/// What came of the server's part.
#[derive(Default)]
struct ServerChecks {
    checks: Vec<CheckResult>,
    link: Option<NetworkInterface>,
    sent: ProbeTraffic,
    warnings: Vec<Warning>,
    /// For a server that could not be checked.
    exit: Option<Exit>,
}

pub fn run(args: &Args) -> Outcome {
    let _signals = Signals::listen();
    if args.target.sim.is_some() || !args.target.set.is_empty() {
        return Err(CliError::usage("virtual time has nothing to check; give the --url of `tailmark sim serve`"));
    }
    let (mut plan, load) = (args.target.apply(probe_requests::plan())?, args.load());
    plan.telemetry.sampled = false;
    if !plan.target.replicas.is_empty() || !plan.target.models.is_empty() {
        return Err(CliError::usage("doctor checks one server and one model at a time; give --url and --model once"));
    }
    // A file of certificates or a proxy that won't do is refused before any time is spent.
    args.target.client()?;

    let url = plan.target.url.clone();
    let visit = match &url {
        Some(url) => {
            console::note(&format!("Asking {url} for {} short replies\n", probe_requests::PROMPTS.len()));
            visit(args, plan, &load)
        }
        None => {
            let checks = [CheckId::Server].into_iter().chain(OF_THE_PATH).chain(OF_REPLIES);
            ServerChecks {
                checks: checks.map(|check| seen(check, "needs --url").skipped()).collect(),
                ..ServerChecks::default()
            }
        }
    };
    // After the visit, so that a server which was still starting on this machine does not count against it.
    console::note("Trying the load on an embedded server\n");
    let of_client = check_client(&args.target, &load, visit.link == Some(NetworkInterface::Loopback));
    let checkup =
        DoctorReport { url, load, checks: of_client.into_iter().chain(visit.checks).collect(), sent: visit.sent };
    console::note("\n");
    console::answer(args.json, &checkup, || tailmark_report::checkup(&checkup), &visit.warnings);
    let of_visit = visit.exit.map(|exit| exit.because("the server could not be checked"));
    of_visit.or_else(|| fault_of(&checkup.checks)).map_or(Ok(Exit::Fine), Err)
}

impl Args {
    fn load(&self) -> PlannedLoad {
        let usual = Plan::default().shape.width().and_then(NonZeroU32::new);
        let mean = |lengths: LengthDistribution| lengths.mean().round().max(1.0) as u32;
        PlannedLoad {
            concurrency: self.concurrency.or(usual.filter(|_| self.rate.is_none())),
            rate: self.rate,
            prompt_tokens: mean(self.prompt_tokens),
            output_tokens: mean(self.output_tokens),
            tpot: self.tpot,
        }
    }
}

fn check_client(target: &TargetSpec, load: &PlannedLoad, is_loopback: bool) -> [CheckResult; 6] {
    let (open_files, ports, cpu) = (host::open_files(), host::ports(), host::cpu());
    let clock = if target.portable_clock { TimestampSource::Portable } else { TimestampSource::Kernel };
    let script = SelfTestPlan::new(load, cpu.cores, open_files);
    let rehearsal = self_test::until_clear(|| self_test::hold(&script, clock, target.io_threads));
    [
        checks::cpu(cpu, rehearsal.as_ref().ok(), is_loopback),
        checks::open_files(open_files, load),
        checks::ports(ports, load, is_loopback),
        checks::clock_sync(host::clock()),
        checks::dispatch(&rehearsal),
        checks::timing(&rehearsal),
    ]
}

fn visit(args: &Args, plan: Plan, load: &PlannedLoad) -> ServerChecks {
    let mut visit = ServerChecks::default();
    let (server, of_replies) = match question(args, plan, &mut visit) {
        Ok(lines) => lines,
        Err(CliError { exit, message }) => {
            visit.exit = Some(exit);
            // These messages end with what to do.
            let (words, advice) = message.rsplit_once("; ").unwrap_or((&message, "check --url, and the server's log"));
            let unchecked = |check| seen(check, "not checked").for_want_of_server();
            (seen(CheckId::Server, words).fail(advice), OF_REPLIES.map(unchecked))
        }
    };
    // After the questions, since --wait may have had to wait for the server.
    let pings =
        args.target.accesses().ok().and_then(|mut all| all.pop()).and_then(|access| Pings::send(access, PINGS).ok());
    visit.link = pings.as_ref().and_then(|pings| link::to(pings.address?));
    let of_path = match pings {
        None if visit.exit.is_some() => OF_THE_PATH.map(|check| seen(check, "not checked").for_want_of_server()),
        pings => {
            let answers = pings.map(|pings| pings.answers).unwrap_or_default();
            [checks::network(visit.link.as_ref(), load), checks::round_trip(&answers), checks::server_clock(&answers)]
        }
    };
    visit.checks = [server].into_iter().chain(of_path).chain(of_replies).collect();
    visit
}

fn question(args: &Args, plan: Plan, visit: &mut ServerChecks) -> Result<(CheckResult, [CheckResult; 3]), CliError> {
    let Connected { mut backend, ready, .. } =
        args.target.connect(plan.into(), Budget::default(), fresh_salt(), None)?;
    let (records, sent) = probe_requests::ask(backend.as_mut(), &ready.plan, &ready.writer, ready.budget)
        .map_err(CliError::no_measurement)?;
    let (target, environment) = (&ready.plan.target, &ready.environment);
    let of_replies = [
        checks::streaming(target, environment.proxy.as_deref(), &records),
        checks::usage(target, environment.tokenizer.is_some(), &records),
        checks::output_length(target, &records),
    ];
    // The line on usage says when a tokenizer is needed, unless one was named and can't be had.
    let is_news = |warning: &&Warning| warning.code != WarningCode::NoTokenizer || args.target.tokenizer.is_some();
    (visit.sent, visit.warnings) = (sent, ready.warnings.iter().filter(is_news).cloned().collect());
    Ok((checks::server(target, environment, &records), of_replies))
}

fn fault_of(checks: &[CheckResult]) -> Option<CliError> {
    let named = |applies: fn(&&CheckResult) -> bool| {
        let names: Vec<_> = checks.iter().filter(applies).map(|line| line.check.to_string()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    let failed = named(|line| line.status == CheckStatus::Fail);
    let unknown = named(|line| line.status == CheckStatus::Unknown && line.check.is_essential());
    failed
        .map(|names| Exit::Failed.because(format!("a check failed: {names}")))
        .or(unknown.map(|names| Exit::Inconclusive.because(format!("an essential check could not be made: {names}"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_or_a_missing_essential_check_is_not_fine() {
        let exit_for = |checks: &[CheckResult]| fault_of(checks).map_or(Exit::Fine, |fault| fault.exit);
        let unknown = |check| seen(check, "").unknown("");
        let warned = CheckResult { status: CheckStatus::Warn, ..unknown(CheckId::Timing) };
        assert_eq!(exit_for(&[warned, unknown(CheckId::ServerClock), seen(CheckId::Usage, "").skipped()]), Exit::Fine);
        assert_eq!(exit_for(&[unknown(CheckId::Streaming)]), Exit::Inconclusive);
        assert_eq!(exit_for(&[unknown(CheckId::Streaming), seen(CheckId::Ports, "").fail("")]), Exit::Failed);
    }
}
