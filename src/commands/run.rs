//! `tailmark run`

use std::path::{Path, PathBuf};

use tailmark_lab::{Guards, Protocol};
use tailmark_record::metric::Latency;
use tailmark_record::store::{Store, raw_folder, read_measurement, write_measurement};
use tailmark_record::text::printable;
use tailmark_record::{Cache, Measurement, Plan, Slo, Stop};

use crate::console::{self, Follower};
use crate::exit::{Exit, Fault, Outcome};
use crate::flags::{Connected, GuardFlags, LoadFlags, TargetFlags};
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    guards: GuardFlags,
    /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
    #[arg(long, short, value_name = "NAME.json", help_heading = "Outcome")]
    output: Option<PathBuf>,
    /// Limits that every run must meet, as in ttft_p99:2s,tpot_p99:50ms
    #[arg(long, value_name = "LIMITS", help_heading = "Outcome")]
    slo: Option<Slo>,
    /// Set the result against an earlier one
    #[arg(long, value_name = "BASE.json", help_heading = "Outcome")]
    compare: Option<PathBuf>,
    /// Print the result as JSON, and nothing else, on standard output
    #[arg(long, help_heading = "Outcome")]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let signals = Signals::listen();
    let plan = args.target.apply(Plan { slo: args.slo.clone().unwrap_or_default(), ..args.load.plan() })?;
    if let Some(limit) = plan.slo.0.iter().find(|limit| !plan.target.stream && limit.metric.latency != Latency::E2e) {
        return Err(Fault::usage(format!("--slo {} can't be measured with --no-stream; only e2e can", limit.metric)));
    }
    let baseline = args.compare.as_deref().map(read_measurement).transpose()?;
    let forecast = tailmark_lab::forecast(&plan, args.guards.prices());
    if args.guards.dry_run {
        if args.json {
            console::json(&forecast)
        } else {
            console::out(&tailmark_report::forecast(&plan, &forecast, true))
        }
        return Ok(Exit::Fine);
    }
    let output = args.output.clone().unwrap_or_else(unused_name);
    Store::check(&output)?;

    let (guards, salt) = (args.guards.guards(), args.load.salt(args.target.is_real_server()));
    let Connected { mut backend, ready } = args.target.connect(plan, guards.budget, salt, guards.max_time)?;
    if ready.plan.cache == Cache::Reset {
        backend.reset_cache().map_err(Fault::usage)?;
    }
    let mut measurement = super::begin(&ready, salt);
    if args.target.is_real_server() {
        console::note(
            &(tailmark_report::heading(&measurement) + &tailmark_report::forecast(&ready.plan, &forecast, false)),
        );
    }
    console::note(&tailmark_report::warning_lines(&ready.warnings));

    signals.defer();
    let mut store = Store::create(&output)?;
    let guards = Guards { budget: ready.budget, ..guards };
    let protocol = Protocol { plan: &ready.plan, writer: &ready.writer, guards, extra: &[], store: Some(&store) };
    let mut follower = Follower::new(&signals, ready.plan.repeat.get(), args.target.is_real_server());
    protocol.measure(backend.as_mut(), &mut measurement, &mut follower);
    measurement.comparison = baseline.map(|baseline| tailmark_analysis::compare(&baseline, &measurement));

    let exit = exit_for(&measurement);
    let saved = save(&mut store, &measurement, &output, matches!(exit, Exit::Fine | Exit::Failed));
    show(&measurement, ready.warnings.len(), args.json);
    console::note(&saved?);
    Ok(exit)
}

fn unused_name() -> PathBuf {
    let stamp = jiff::ZonedDateTime::now().strftime("tailmark-%Y%m%d-%H%M%S").to_string();
    let names =
        (1..).map(|number| if number == 1 { format!("{stamp}.json") } else { format!("{stamp}-{number}.json") });
    names.map(PathBuf::from).find(|path| !path.exists() && !raw_folder(path).exists()).unwrap_or_default()
}

fn exit_for(measurement: &Measurement) -> Exit {
    match measurement.stopped {
        Some(Stop::Interrupted) => Exit::Interrupted,
        _ if measurement.counted_runs().is_empty() => Exit::NoMeasurement,
        None | Some(Stop::MaxTime | Stop::MaxTotalTokens | Stop::MaxCost) => {
            if measurement.slo_met == Some(false) {
                Exit::Failed
            } else {
                Exit::Fine
            }
        }
        Some(_) => Exit::NoMeasurement,
    }
}

/// Says where the result is. Only one that `succeeded` replaces an older one.
fn save(store: &mut Store, measurement: &Measurement, wanted: &Path, succeeded: bool) -> Result<String, Fault> {
    let shown = |path: &Path| printable(&path.to_string_lossy(), 400);
    if let Err(error) = store.save(measurement).and_then(|()| if succeeded { store.publish() } else { Ok(()) }) {
        let elsewhere = std::env::temp_dir().join(format!("tailmark-{}.json", std::process::id()));
        let rescue = match write_measurement(&elsewhere, measurement) {
            Ok(()) => format!("the result is in {}", shown(&elsewhere)),
            Err(_) => format!("make room, then run `tailmark recover {}`", shown(store.path())),
        };
        return Err(Fault::no_measurement(format!("{error}; {rescue}")));
    }
    let kept = if store.path() == wanted { String::new() } else { format!("; {} is as it was", shown(wanted)) };
    Ok(format!("Saved {} and {}/{kept}\n", shown(store.path()), shown(&raw_folder(store.path()))))
}

/// The first `told` of the measurement's own warnings have been shown already.
pub(super) fn show(measurement: &Measurement, told: usize, as_json: bool) {
    console::note("\n");
    if as_json {
        console::json(measurement);
    } else {
        console::out(&tailmark_report::measurement(measurement));
        if let Some(comparison) = &measurement.comparison {
            console::out(&format!("\n{}", tailmark_report::comparison(comparison)));
        }
        console::note("\n");
    }
    console::note(&tailmark_report::warning_lines(&measurement.warnings[told..]));
    console::note(&tailmark_report::run_warnings(measurement));
    measurement.comparison.iter().for_each(|it| console::note(&tailmark_report::warning_lines(&it.warnings)));
}
