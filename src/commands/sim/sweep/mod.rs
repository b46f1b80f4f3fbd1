//! `tailmark sim sweep`

mod flags;
mod grid;
mod study;
mod workers;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use tailmark::UnresolvedPlan;
use tailmark::spec::parse::count;
use tailmark::spec::{LoadSpec, NoteSpec, TargetSpec};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::sim_sweep::{GridParam, SimSweep, Status};
use tailmark_analysis::sim_sweep::{conclude, record_runs};
use tailmark_core::metric::{Latency, LatencyMetric, Stat};
use tailmark_core::{Budget, Plan, Slo, StopReason, Warning, WarningCode};
use tailmark_sim::Profile;
use tailmark_store::files::Store;

use self::flags::ExplicitFlags;
use self::study::Arm;
use self::workers::Workers;
use crate::commands::run::require_measurable;
use crate::commands::saving::{reserve, save};
use crate::console::{self, ProgressBar};
use crate::exit::{CliError, Exit, Outcome};
use crate::flags::Flags;
use crate::signals::Signals;

tailmark::spec! {
    pub struct Args with flags::adjusted {
        /// Values to try, as in max_num_seqs=16,32,64; once for each of max_num_seqs, max_num_batched_tokens, chunked_prefill, prefix_caching, kv_tokens, block_size and max_model_len. Up to 2,048 settings
        grid: Vec<GridParam> as grid::knob = key(Own, Harmless).value("KEY=A,B").required().heading("Grid");
        /// How many settings are simulated at once; it changes no figure [default: one for each core]
        threads: Option<NonZeroU32> as count::<1024> = key(Own, Harmless).value("N").heading("Grid");
        target: TargetSpec;
        load: LoadSpec;
        /// The result's file; the study that would confirm it goes in NAME.confirm.toml [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// A setting is feasible if every run meets these limits, as in ttft_p99:2s,tpot_p99:50ms; exit with 1 if none is
        slo: Option<Slo> = key(Own, Harmless).value("LIMITS").heading("Outcome").table_joint(":");
        /// The latency that is set against the cost [default: the SLO's first, or else ttft_p95]
        latency: Option<LatencyMetric> = key(Own, Harmless).value("METRIC").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        notes: NoteSpec;
    }
}

impl Args {
    fn profile(&self) -> &str {
        self.target.sim.as_deref().unwrap_or("default")
    }

    fn corpus(&self) -> Option<&str> {
        self.load.content.corpus.as_deref()
    }

    fn plan(&self, given: &ExplicitFlags) -> Result<(Plan, LatencyMetric), CliError> {
        if let Some(flag) = &given.stray {
            return Err(CliError::usage(format!("`sim sweep` only simulates, and takes no --{flag}")));
        }
        let plan = self.target.apply(Plan { slo: self.slo.clone().unwrap_or_default(), ..self.load.plan()? })?;
        plan.slo.0.iter().try_for_each(|limit| require_measurable("--slo", &limit.metric.key(), &plan))?;
        let usual = if plan.target.stream { Latency::Ttft } else { Latency::E2e }.at(Stat::P95);
        let latency = self.latency.or(plan.slo.0.first().map(|limit| limit.metric)).unwrap_or(usual);
        require_measurable("--latency", &latency.key(), &plan)?;
        grid::require_sound(&self.grid, plan.repeat.get())?;
        Ok((plan, latency))
    }
}

pub fn run(args: &Flags<Args>) -> Outcome {
    let (signals, notes, (plan, latency)) =
        (Signals::listen(), args.notes.notes()?, args.plan(&ExplicitFlags::of(&args.given))?);
    let (settings, profiles): (Vec<_>, Vec<_>) =
        grid::settings(args.profile(), &args.target.set, &args.grid)?.into_iter().unzip();
    let output = reserve(args.output.as_deref(), ResultKind::SimSweep)?;
    let ready = args.target.offline(UnresolvedPlan::new(plan, args.load.content.rows()?), Budget::default())?;
    let begun = crate::commands::begin(&ready, args.load.salt(false), &notes);
    let mut sweep = SimSweep { settings, ..SimSweep::new(begun.clone(), args.grid.clone(), latency.key()) };
    let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let threads = args.threads.and_then(|count| count.try_into().ok()).unwrap_or_else(cores);
    let workers = Workers { ready: &ready, begun: &begun, latency, threads, signals: &signals };

    signals.defer();
    let mut store = Store::begin(output)?;
    let jobs: Vec<_> = profiles.iter().enumerate().filter_map(|(place, it)| Some((place, it.as_ref()?))).collect();
    let (mut follower, mut done) = (ProgressBar::new(&signals, 0, false), 0);
    workers.each(&jobs, |place, measurement| {
        record_runs(&mut sweep.settings[place], measurement, [&sweep.cost, &sweep.latency]);
        done += 1;
        follower.status(|| format!("Simulated {done} of {} settings", jobs.len()));
    })?;
    follower.clear();
    conclude(&mut sweep);
    sweep.stopped = sweep.partial.then_some(StopReason::Interrupted);
    match confirm(args, &sweep, &jobs, &workers, store.wanted()) {
        Ok(path) => sweep.study = path.map(|path| path.to_string_lossy().into_owned()),
        Err(CliError { message, .. }) => {
            sweep.warnings.push(Warning::new(WarningCode::CannotSave, format!("no study was written: {message}")));
        }
    }

    let outcome = match sweep.findings.best {
        _ if signals.were_received() => Err(Exit::Interrupted.because("the sweep was interrupted")),
        Some(_) => Ok(Exit::Fine),
        None if sweep.count(Status::MissesSlo) > 0 => Err(Exit::Failed.because("no setting meets the SLO")),
        None => Err(CliError::no_measurement("no setting has a valid result")),
    };
    let is_empty = outcome.as_ref().is_err_and(|fault| fault.exit == Exit::NoMeasurement);
    let saved = save(&mut store, &sweep, !sweep.partial && !is_empty);
    console::answer(args.json, &sweep, || tailmark_report::sim_sweep(&sweep), &[]);
    console::note(&format!("\n{}", tailmark_report::sim_sweep_warnings(&sweep)));
    console::note(&saved?);
    outcome
}

/// Writes the study, unless there is nothing to confirm or the sweep was interrupted.
fn confirm(
    args: &Flags<Args>,
    sweep: &SimSweep,
    jobs: &[(usize, &Profile)],
    workers: &Workers,
    output: &Path,
) -> Result<Option<PathBuf>, CliError> {
    if sweep.partial || sweep.findings.shortlist.is_empty() {
        return Ok(None);
    }
    if args.corpus() == Some("-") {
        return Err(CliError::usage("a study can't read its corpus from standard input; give --corpus a file"));
    }
    let places = [0].iter().chain(&sweep.findings.shortlist);
    let chosen: Vec<_> = places.filter_map(|place| jobs.iter().find(|job| job.0 == *place)).collect();
    // Simulating a few again costs less than keeping every run of every setting.
    let (again, mut arms): (Vec<_>, _) = (chosen.iter().map(|job| job.1).enumerate().collect(), Vec::new());
    workers.each(&again, |rank, mut prediction| {
        prediction.warnings.extend(workers.begun.warnings.iter().cloned());
        arms.push((rank, Arm { place: chosen[rank].0, profile: chosen[rank].1, prediction }));
    })?;
    arms.sort_by_key(|(rank, _)| *rank);
    let arms: Vec<_> = arms.into_iter().map(|(_, arm)| arm).collect();
    Ok((arms.len() == chosen.len())
        .then(|| study::write(output, sweep, &arms, &ExplicitFlags::of(&args.given)))
        .transpose()?)
}
