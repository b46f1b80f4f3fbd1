//! Finds what can be sampled of a real server, and tries each source once.

use std::thread;
use std::time::Instant;

use tailmark_core::{Engine, EngineReading, ErrorKind, GpuReading, Nanos, Warning, WarningCode};
use tailmark_host::ProbeError;
use tailmark_host::system::{ServerLocation, server_location};
use tailmark_host::telemetry::{
    EngineReader, LocalGpus, Sampler, SharedHost, WithTelemetry, gpu_command, parse_readings,
};
use tailmark_http::{ConnectionConfig, MetricsEndpoint};
use tailmark_util::{ParseError, ensure};

use crate::error::Error;
use crate::preflight::PreparedRun;
use crate::spec::{NOT_HERE, TelemetrySpec};

/// The second is TensorRT-LLM's, whose first is JSON.
const ROUTES: [&str; 2] = ["/metrics", "/prometheus/metrics"];
const SHORT_TIMEOUT: Nanos = Nanos::from_secs(2);
/// A late answer is of no use: llama.cpp, with all its HTTP threads taken, answers just when requests end. It is waited
/// for all the same, so that questions don't pile up.
const TIMEOUT: Nanos = Nanos::from_secs(10);

type GpuInstrument = Sampler<Vec<GpuReading>>;

impl TelemetrySpec {
    /// A source that was asked for and fails gets a warning now, and the measurement goes on.
    pub(crate) fn attach<B>(
        &self,
        backend: B,
        servers: &[ConnectionConfig],
        ready: &mut PreparedRun,
    ) -> Result<WithTelemetry<B>, Error> {
        let [metrics, exporters] = self.endpoints(servers)?;
        let host = SharedHost::of(servers.iter().map(|server| server.endpoint.to_string()));
        if !ready.plan.telemetry.sampled {
            return Ok(WithTelemetry::new(backend, Vec::new(), Vec::new()).on(host));
        }
        let mut warn = |flag: &str, failure: Option<ProbeError>| {
            let message = |why| format!("{flag} can't be read, so its metrics may be missing: {why}");
            ready.warnings.extend(failure.map(|why| Warning::new(WarningCode::NoTelemetry, message(why))));
        };
        let try_page = |page| read_page(page, SHORT_TIMEOUT, |text| EngineReader::default().read(text)).err();
        warn("--metrics-url", at_once(&metrics, try_page).into_iter().flatten().next());

        let commands = distinct(self.gpu_command.iter().collect(), PartialEq::eq).into_iter().map(|it| gpu_command(it));
        let exporters = distinct(exporters, MetricsEndpoint::is_same).into_iter().map(exporter);
        let mut gpus = Vec::new();
        for (flag, mut sources) in [("--dcgm-url", Vec::from_iter(exporters)), ("--gpu-command", commands.collect())] {
            warn(flag, at_once(&mut sources, |read| read().err()).into_iter().flatten().next());
            gpus.append(&mut sources);
        }
        if gpus.is_empty() {
            match own_gpus(servers, self.nvml, !ready.plan.telemetry.gpu_ids.is_empty()) {
                Ok(source) => gpus.extend(source),
                Err(why) => warn("--nvml", self.nvml.then_some(why)),
            }
        }
        let pages = if metrics.is_empty() { own_pages(servers, ready.environment.server.engine) } else { metrics };
        let engines = distinct(pages, MetricsEndpoint::is_same).into_iter().map(engine).collect();
        Ok(WithTelemetry::new(backend, engines, gpus).on(host))
    }
}

/// This machine's GPUs are taken for the servers' only where those are seen to compute on them, or it `is_vouched` for.
fn own_gpus(servers: &[ConnectionConfig], is_vouched: bool, all: bool) -> Result<Option<GpuInstrument>, ProbeError> {
    let process = |server: &ConnectionConfig| match server_location(&server.endpoint.to_string()) {
        ServerLocation::Here(process) => Ok(process),
        ServerLocation::Elsewhere => Err(ProbeError(NOT_HERE.into())),
    };
    let processes = servers.iter().map(process).collect::<Result<Vec<_>, _>>()?;
    let processes: Option<Vec<_>> = processes.into_iter().collect();
    if processes.is_none() && !is_vouched {
        return Ok(None);
    }
    let gpus = LocalGpus::open(processes.unwrap_or_default())?;
    Ok((is_vouched || gpus.are_in_use()).then(|| Box::new(move || gpus.read(all)) as GpuInstrument))
}

/// Leaves out the work for which there is no thread.
fn at_once<T: Send, U: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    thread::scope(|scope| {
        let spawn = |item| thread::Builder::new().spawn_scoped(scope, || work(item)).ok();
        let threads: Vec<_> = items.into_iter().filter_map(spawn).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    })
}

/// One that was given twice would be summed twice.
fn distinct<T>(sources: Vec<T>, is_same: fn(&T, &T) -> bool) -> Vec<T> {
    sources.into_iter().fold(Vec::new(), |mut kept, source| {
        if !kept.iter().any(|other| is_same(&source, other)) {
            kept.push(source);
        }
        kept
    })
}

/// Of every server or of none, since a sum over some would pass for the whole.
fn own_pages(servers: &[ConnectionConfig], engine: Engine) -> Vec<MetricsEndpoint> {
    let route_of = |server: &ConnectionConfig| {
        for route in ROUTES {
            match MetricsEndpoint::of_server(server, route).ok()?.fetch(SHORT_TIMEOUT) {
                Ok(text) if EngineReader::default().read(&text).is_ok() => return Some(route),
                // An engine that is busy now may well answer later.
                Err(failure) if failure.kind == ErrorKind::Timeout => {
                    return engine.capabilities().has_metrics.then_some(route);
                }
                _ => {}
            }
        }
        None
    };
    let routes = at_once(servers, route_of);
    let Some(first) = routes.iter().flatten().next().filter(|_| routes.len() == servers.len()) else {
        return Vec::new();
    };
    let pages =
        servers.iter().zip(&routes).map(|(server, route)| MetricsEndpoint::of_server(server, route.unwrap_or(first)));
    pages.collect::<Result<_, _>>().unwrap_or_default()
}

fn read_page<T>(
    page: &MetricsEndpoint,
    timeout: Nanos,
    parse: impl FnOnce(&str) -> Result<T, ParseError>,
) -> Result<T, ProbeError> {
    let text = page.fetch(timeout).map_err(ParseError::new);
    text.and_then(|text| parse(&text)).map_err(|why| ProbeError(format!("{}: {why}", page.origin())))
}

fn engine(page: MetricsEndpoint) -> Sampler<EngineReading> {
    let mut reader = EngineReader::default();
    Box::new(move || {
        let began = Instant::now();
        read_page(&page, TIMEOUT, |text| {
            let (took, why) = (Nanos::from(began.elapsed()), "slow scrapes tend to finish when the server is idle");
            ensure!(took <= SHORT_TIMEOUT, "the scrape took {took} and was dropped: {why}");
            reader.read(text)
        })
    })
}

fn exporter(page: MetricsEndpoint) -> GpuInstrument {
    Box::new(move || read_page(&page, SHORT_TIMEOUT, parse_readings))
}
