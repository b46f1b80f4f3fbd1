//! Runs every check, the server's first.

use tailmark_analysis::Status;
use tailmark_analysis::result::{CheckId, CheckResult, CheckStatus, DoctorReport, PlannedLoad, ProbeTraffic};
use tailmark_core::{Plan, TimestampSource, Warning, WarningCode};
use tailmark_host::system::{NetworkInterface, interface_to, resources};
use tailmark_http::Pings;

use super::checks::{self, seen};
use super::probe_requests;
use super::self_test::{self, SelfTestPlan};
use super::spec::DoctorSpec;
use crate::connect::Connected;
use crate::error::Error;
use crate::event::Cancel;
use crate::limits::Limits;
use crate::spec::{Spec, TargetSpec, fresh_salt};

const PINGS: usize = 7;
const OF_THE_PATH: [CheckId; 3] = [CheckId::Network, CheckId::RoundTrip, CheckId::ServerClock];
const OF_REPLIES: [CheckId; 3] = [CheckId::Streaming, CheckId::Usage, CheckId::OutputLength];

/// What [`check`] is about to do.
pub enum Step<'a> {
    /// Asks the server for a few short replies.
    Server {
        /// Without secrets.
        url: &'a str,
        /// How many.
        replies: usize,
    },
    /// Sends the planned load to an embedded server.
    Client,
}

/// What the checks found.
pub struct DoctorResult {
    /// A line for each check.
    pub report: DoctorReport,
    /// From the checks that precede any measurement.
    pub warnings: Vec<Warning>,
    /// Why the server could not be checked.
    pub server_error: Option<Error>,
    /// The checks that failed, or else the essential ones that could not be made.
    pub failure: Option<(Status, String)>,
}

#[derive(Default)]
struct ServerChecks {
    checks: Vec<CheckResult>,
    link: Option<NetworkInterface>,
    sent: ProbeTraffic,
    warnings: Vec<Warning>,
    error: Option<Error>,
}

/// Checks this machine for the planned load, and the server if the spec has one.
pub fn check(spec: &DoctorSpec, mut on_step: impl FnMut(Step)) -> Result<DoctorResult, Error> {
    spec.validate()?;
    if spec.target.sim.is_some() || !spec.target.set.is_empty() {
        return Err(Error::usage("doctor can't check --sim; give the --url of `tailmark sim serve`"));
    }
    let (mut plan, load) = (spec.target.apply(probe_requests::plan(spec.target.api))?, spec.load());
    plan.telemetry.sampled = false;
    if !plan.target.replicas.is_empty() || !plan.target.models.is_empty() {
        return Err(Error::usage("doctor checks one server and one model at a time; give --url and --model once"));
    }
    // A file of certificates or a proxy that won't do is refused before any time is spent.
    spec.target.client()?;

    let url = plan.target.url.clone();
    let mut server = match &url {
        Some(url) => {
            on_step(Step::Server { url, replies: probe_requests::PROMPTS.len() });
            check_server(spec, plan, &load)
        }
        None => {
            let checks = [CheckId::Server].into_iter().chain(OF_THE_PATH).chain(OF_REPLIES);
            let checks = checks.map(|check| seen(check, "needs --url").skipped()).collect();
            ServerChecks { checks, ..ServerChecks::default() }
        }
    };
    // Last, so that a server which was still starting on this machine does not count against the client.
    on_step(Step::Client);
    let client = check_client(&spec.target, &load, server.link == Some(NetworkInterface::Loopback));
    let checks: Vec<_> = client.into_iter().chain(server.checks.drain(..)).collect();
    let (failure, ServerChecks { sent, warnings, error: server_error, .. }) = (failure_of(&checks), server);
    Ok(DoctorResult { report: DoctorReport { url, load, checks, sent }, warnings, server_error, failure })
}

fn check_client(target: &TargetSpec, load: &PlannedLoad, is_loopback: bool) -> [CheckResult; 6] {
    let (open_files, ports, cpu) = (resources::open_files(), resources::ports(), resources::cpu());
    let clock = if target.portable_clock { TimestampSource::Portable } else { TimestampSource::Kernel };
    let plan = SelfTestPlan::new(load, cpu.cores, open_files);
    let tested = self_test::until_clear(|| self_test::run_round(&plan, clock, target.threads()));
    [
        checks::cpu(cpu, tested.as_ref().ok(), is_loopback),
        checks::open_files(open_files, load),
        checks::ports(ports, load, is_loopback),
        checks::clock_sync(resources::clock()),
        checks::dispatch(&tested),
        checks::timing(&tested),
    ]
}

fn check_server(spec: &DoctorSpec, plan: Plan, load: &PlannedLoad) -> ServerChecks {
    let mut found = ServerChecks::default();
    let (server, of_replies) = match check_replies(spec, plan, &mut found) {
        Ok(lines) => lines,
        Err(error) => {
            let message = found.error.insert(error).to_string();
            // These messages end with what to do.
            let (words, advice) = message.rsplit_once("; ").unwrap_or((&message, "check --url, and the server's log"));
            let unchecked = |check| seen(check, "not checked").needs_server();
            (seen(CheckId::Server, words).fail(advice), OF_REPLIES.map(unchecked))
        }
    };
    // After the requests, since --wait may have had to wait for the server.
    let pings =
        spec.target.accesses().ok().and_then(|mut all| all.pop()).and_then(|access| Pings::send(access, PINGS).ok());
    found.link = pings.as_ref().and_then(|pings| interface_to(pings.address?));
    let of_path = match pings {
        None if found.error.is_some() => OF_THE_PATH.map(|check| seen(check, "not checked").needs_server()),
        pings => {
            let answers = pings.map(|pings| pings.answers).unwrap_or_default();
            [checks::network(found.link.as_ref(), load), checks::round_trip(&answers), checks::server_clock(&answers)]
        }
    };
    found.checks = [server].into_iter().chain(of_path).chain(of_replies).collect();
    found
}

fn check_replies(
    spec: &DoctorSpec,
    plan: Plan,
    found: &mut ServerChecks,
) -> Result<(CheckResult, [CheckResult; 3]), Error> {
    let Connected { mut backend, ready, .. } =
        spec.target.connect(None, plan.into(), Limits::default(), fresh_salt(), &Cancel::default())?;
    let (records, sent) = probe_requests::ask(backend.as_mut(), &ready.plan, &ready.writer, ready.budget)
        .map_err(Error::no_measurement)?;
    let (target, environment) = (&ready.plan.target, &ready.environment);
    let of_replies = [
        checks::streaming(target, environment.proxy.as_deref(), &records),
        checks::usage(target, environment.tokenizer.is_some(), &records),
        checks::output_length(target, &records),
    ];
    // The line on usage says when a tokenizer is needed, unless one was named and can't be had.
    let is_news = |warning: &&Warning| warning.code != WarningCode::NoTokenizer || spec.target.tokenizer.is_some();
    (found.sent, found.warnings) = (sent, ready.warnings.iter().filter(is_news).cloned().collect());
    Ok((checks::server(target, environment, &records), of_replies))
}

fn failure_of(checks: &[CheckResult]) -> Option<(Status, String)> {
    let named = |applies: fn(&&CheckResult) -> bool| {
        let names: Vec<_> = checks.iter().filter(applies).map(|line| line.check.to_string()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    let failed = named(|line| line.status == CheckStatus::Fail);
    let unknown = named(|line| line.status == CheckStatus::Unknown && line.check.is_essential());
    failed
        .map(|names| (Status::Failed, format!("a check failed: {names}")))
        .or(unknown.map(|names| (Status::Inconclusive, format!("an essential check could not be made: {names}"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_or_a_missing_essential_check_is_not_fine() {
        let status_of = |checks: &[CheckResult]| failure_of(checks).map_or(Status::Passed, |(status, _)| status);
        let unknown = |check| seen(check, "").unknown("");
        let warned = CheckResult { status: CheckStatus::Warn, ..unknown(CheckId::Timing) };
        assert_eq!(
            status_of(&[warned, unknown(CheckId::ServerClock), seen(CheckId::Usage, "").skipped()]),
            Status::Passed
        );
        assert_eq!(status_of(&[unknown(CheckId::Streaming)]), Status::Inconclusive);
        assert_eq!(status_of(&[unknown(CheckId::Streaming), seen(CheckId::Ports, "").fail("")]), Status::Failed);
    }
}
