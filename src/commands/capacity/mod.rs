//! `tailmark capacity`

mod flags;
mod resume;

use tailmark::spec::{ContentSpec, GuardSpec, LauncherSpec, SeedSpec, TargetSpec};
use tailmark::{Connected, SeriesRunner, UnresolvedPlan};
use tailmark_analysis::result::capacity::{CapacityResult, SearchConfig, SearchEnd};
use tailmark_analysis::result::{LoadAxis, ResultKind};
use tailmark_core::metric::Latency;
use tailmark_core::{Budget, DryRunEstimate, GateOutcome, Plan, Slo, Warning, WarningCode};
use tailmark_store::files::Store;
use tailmark_util::text::{counted, grouped};

use self::flags::SearchFlags;
use self::resume::{ResumeState, Start};
use super::compare::capacities::Baseline;
use super::saving::{reserve, save};
use super::sweep_common::{self, OutcomeFlags, SweepProgress};
use crate::console;
use crate::exit::{CliError, Exit, Outcome, VerdictExit, fault_of_stop};
use crate::signals::Signals;

pub const EXIT_HELP: &str = "Exit codes: 0 a capacity was found, 1 no load meets the SLO or a gate failed, 2 bad usage or \
                             input, 3 a guard stopped the search or a gate is inconclusive, 4 nothing had passed by then, or the client, a lost \
                             server or errors that load does not cause ended it, 130 interrupted (--resume goes on).";
const CURRENT: &str = "this search";

tailmark::spec! {
    pub struct Args {
        /// The limits that must hold, as in ttft_p99:2s,tpot_p99:50ms
        slo: Slo = key(Own, Harmless).value("LIMITS").heading("Search").table_joint(":");
        search: SearchFlags;
        target: TargetSpec;
        content: ContentSpec;
        draws: SeedSpec;
        guards: GuardSpec;
        outcome: OutcomeFlags;
        launcher: LauncherSpec;
    }
}

pub fn run(args: &Args) -> Outcome {
    let (signals, notes, verdict) = (Signals::listen(), args.outcome.notes.notes()?, &args.outcome.verdict);
    let recipe = args.search.recipe()?;
    let plan = args.search.plan(args.draws.apply(args.content.plan()?)?, &recipe);
    let launcher = args.launcher.launcher(&plan, &args.content)?;
    let draft = UnresolvedPlan::new(sweep_common::aim(plan, &args.target, Some(&args.slo))?, args.content.rows()?);
    let baseline = args.outcome.baseline()?.map(|path| Baseline::read(path, verdict)).transpose()?;
    baseline.iter().try_for_each(|baseline| baseline.require_match(CURRENT, &draft.plan, recipe.by, verdict))?;
    if args.guards.dry_run {
        let mut ready = args.target.offline(draft, Budget::default())?;
        add_caveats(&mut ready.warnings, &ready.plan, &recipe);
        let duration_s = tailmark::forecast(&ready.plan, None).duration_s;
        let forecast =
            DryRunEstimate { requests: None, prompt_tokens: None, output_tokens: None, duration_s, cost: None };
        let text = || tailmark_report::search_forecast(&ready.plan, &recipe, args.guards.prices());
        console::answer(args.outcome.json, &forecast, text, &ready.warnings);
        return Ok(Exit::Fine);
    }
    let output = reserve(args.outcome.output.as_deref(), ResultKind::Capacity)?;
    let start = match args.search.resume {
        true => Start::Resumed(ResumeState::find(output, &draft.plan, &recipe)?.into()),
        false => Start::New(output),
    };

    let salt = args.draws.salt(args.target.is_real_server());
    let (Connected { mut backend, ready }, mut series) =
        sweep_common::connect(ResultKind::Capacity, draft, (&args.target, launcher, &args.guards), salt, &notes)?;
    add_caveats(&mut series.warnings, &ready.plan, &recipe);
    let (mut search, mut store) = match start {
        Start::Resumed(earlier) => earlier.resume(series, recipe)?,
        Start::New(output) => (CapacityResult::new(series, recipe), Store::begin(output)?),
    };
    signals.defer();
    if args.target.is_real_server() {
        console::note(&tailmark_report::search_start(&search));
    }
    console::note(&tailmark_report::warning_lines(&search.series.warnings));
    let told = search.series.warnings.len();

    let (guards, audience) = (args.guards.guards(), &mut SweepProgress::new(&signals, &search.series));
    SeriesRunner { ready: &ready, guards, extra: &[], store: Some(&store), backend: backend.as_mut(), audience }
        .search(&mut search);
    search.fleet = args
        .search
        .target()
        .and_then(|(target, headroom)| tailmark_analysis::capacity::fleet(&search, target, headroom));
    search.comparison = baseline.map(|baseline| baseline.compare(CURRENT, &search));

    let gate = search.comparison.as_ref().and_then(|comparison| comparison.gate);
    let has_answer = !matches!(search.ending, None | Some(SearchEnd::ClientBound | SearchEnd::Errors));
    let succeeded = has_answer && args.outcome.may_replace(store.wanted(), gate);
    let saved = save(&mut store, &search, succeeded);
    console::note("\n");
    let text = || {
        let comparison = search.comparison.iter().map(|it| tailmark_report::comparison(it, true));
        [tailmark_report::search(&search)].into_iter().chain(comparison).collect::<Vec<_>>().join("\n")
    };
    console::answer(args.outcome.json, &search, text, &[]);
    console::note(&format!("\n{}", tailmark_report::search_warnings(&search, told)));
    console::note(&saved?);
    fault_of_stop(search.series.stopped).map_or(Ok(()), Err)?;
    let stopped = search.series.stopped.map(|stop| format!(", because {stop}")).unwrap_or_default();
    Err(match search.ending {
        Some(SearchEnd::Found | SearchEnd::Ceiling) => return verdict.outcome(gate, None),
        Some(SearchEnd::NothingMeets) => Exit::Failed.because("no load meets the SLO"),
        Some(SearchEnd::ClientBound) => CliError::no_measurement("the client reached its limit before the server did"),
        Some(SearchEnd::Errors) => CliError::no_measurement("requests failed whatever the load"),
        None if gate == Some(GateOutcome::Fail) => return verdict.outcome(gate, None),
        None if search.capacity.is_none() => {
            CliError::no_measurement(format!("the search ended before any load had met the SLO{stopped}"))
        }
        None => Exit::Inconclusive.because(format!("the search did not finish{stopped}")),
    })
}

fn add_caveats(warnings: &mut Vec<Warning>, plan: &Plan, recipe: &SearchConfig) {
    let limits_waiting = |latency| matches!(latency, Latency::Ttft | Latency::FirstAnswer | Latency::E2e);
    if recipe.by == LoadAxis::Concurrency && !plan.slo.0.iter().any(|limit| limits_waiting(limit.metric.latency)) {
        let message = "this SLO lets users wait for their first token until --timeout, so most of them may be in the \
                       queue; add a limit such as ttft_p99:2s";
        warnings.push(Warning::new(WarningCode::LooseSlo, message));
    }
    // Its own warning is of runs of one load.
    warnings.retain(|warning| warning.code != WarningCode::CorpusSmall);
    if let Some(corpus) = plan.corpus.as_ref().filter(|corpus| corpus.no_repeat) {
        let secs = f64::from(recipe.confirm_repeats) * recipe.confirm_window.secs() + 8.0 * recipe.search_window.secs();
        let message = format!(
            "--no-repeat-corpus has {}, and a search takes about {} for each request a second that the server holds; \
             it stops unconfirmed if they run out",
            counted(corpus.rows, "row"),
            grouped(secs as u64)
        );
        warnings.push(Warning::new(WarningCode::CorpusSmall, message));
    }
}
