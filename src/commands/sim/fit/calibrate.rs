//! Measures a server for a fit.

use std::num::NonZeroU32;

use tailmark::fit::{FitPlan, FitRuns, Settings, why_unfit};
use tailmark::spec::fresh_salt;
use tailmark::spec::parse::count;
use tailmark::{Connected, Limits};
use tailmark_analysis::RunSet;
use tailmark_analysis::result::RunResult;
use tailmark_core::{Plan, RunLength, StopReason, TokenUsage, Warning, WarningCode};
use tailmark_store::files::{Store, raw_folder, records_path};
use tailmark_util::text::{counted, grouped};

use super::Args;
use crate::commands::compare::name_of;
use crate::commands::run::fault_of_runs;
use crate::console::{self, ProgressBar};
use crate::exit::{CliError, Exit};
use crate::signals::Signals;

const DEFAULT_LONGEST_PROMPT: u32 = 4096;
const DEFAULT_MAX_USERS: u32 = 64;

tailmark::spec! {
    pub struct CalibrationFlags in "Calibration, with --url" {
        /// Tokens in its longest prompt; predictions are trusted about as far [default: 4096, or what the context holds]
        longest_prompt: Option<NonZeroU32> as count::<10_000_000> = key(Own, Harmless).value("N");
        /// The most users to try [default: 64, or the server's cap on sequences]
        max_concurrency: Option<NonZeroU32> as count::<4096> = key(Own, Harmless).value("N");
        /// Runs of each load; the last third are held out [default: 3]
        repeat: Option<NonZeroU32> as count::<100> = key(Own, Harmless).value("N");
    }
}

impl CalibrationFlags {
    fn sized(&self, context: u32, most_sequences: u32) -> Result<FitPlan, CliError> {
        let room = context.saturating_sub(FitPlan::LONGEST_REPLY);
        let longest_prompt = self.longest_prompt.map_or(DEFAULT_LONGEST_PROMPT.min(room), u32::from);
        if !(2 * FitPlan::SHORT_PROMPT..=room).contains(&longest_prompt) {
            let least = 2 * FitPlan::SHORT_PROMPT;
            return Err(CliError::usage(format!(
                "--longest-prompt must be from {least} to {room}, which this context has room for"
            )));
        }
        let most_users = self.max_concurrency.map_or(DEFAULT_MAX_USERS.min(most_sequences), u32::from);
        Ok(FitPlan { longest_prompt, most_users, repeat: self.repeat.unwrap_or(const { NonZeroU32::new(3).unwrap() }) })
    }

    /// A side for each load, the last being for the trial. `None` after a dry run.
    pub fn measure(&self, args: &Args, warnings: &mut Vec<Warning>) -> Result<Option<Vec<RunSet>>, CliError> {
        let (signals, target) = (Signals::listen(), &args.target);
        let widest = self.sized(u32::MAX, u32::MAX)?;
        // Its shortest prompts are those that a chat template may not leave room in.
        let plan = target.apply(widest.loads(&Plan::default()).swap_remove(3).1)?;
        why_unfit(&plan).map_or(Ok(()), |why| Err(CliError::usage(format!("this can't be fitted: {why}"))))?;
        if args.guards.dry_run {
            let (requests, spend) = size(&widest);
            let (tokens, cost) = (spend.tokens(), args.guards.prices().map(|prices| spend.cost(prices)));
            let text = || {
                let cost = cost.map(|dollars| format!(", for ${dollars:.2}")).unwrap_or_default();
                format!(
                    "Up to {} and {} tokens{cost}. Nothing was sent.\n",
                    counted(requests, "request"),
                    grouped(tokens)
                )
            };
            let forecast = serde_json::json!({ "requests": requests, "tokens": tokens, "cost": cost });
            console::answer(args.json, &forecast, text, &[]);
            return Ok(None);
        }
        let (guards, salt) = (args.guards.guards(), fresh_salt());
        let Connected { mut backend, ready } = target.connect(plan.into(), guards.budget, salt, guards.max_time)?;
        let begun = crate::commands::begin(&ready, salt, &[]);
        let shown = Settings::of("", &begun.environment, &target.set)?.profile;
        let calibration = self.sized(shown.max_model_len.min(shown.kv_tokens), shown.max_num_seqs)?;
        let (requests, spend) = size(&calibration);
        let tokens = spend.tokens();
        console::note(&format!("Sending {} with about {} tokens.\n", counted(requests, "request"), grouped(tokens)));
        warnings.extend(ready.warnings.iter().cloned());

        let names: Vec<_> = calibration.loads(&ready.plan).into_iter().map(|(name, _)| name).collect();
        let folder = args.output.with_extension("raw");
        let store = |name: &&str| Store::create(&folder.join(name.replace(", ", "-").replace(' ', "-") + ".json"));
        let mut stores = names.iter().map(store).collect::<Result<Vec<_>, _>>()?;
        let mut follower = ProgressBar::new(&signals, calibration.repeat.get(), false);
        signals.defer();
        let guards = Limits { budget: ready.budget, ..guards };
        let FitRuns { results, stop } =
            calibration.measure((&ready, guards), &begun, &stores, backend.as_mut(), &mut follower);
        let keep = |((_, result), store): (&(_, RunResult), &mut Store)| {
            if result.runs.is_empty() {
                let _ = std::fs::remove_dir(raw_folder(store.path()));
                return Ok(());
            }
            // Only a whole calibration replaces an older one.
            let succeeded = matches!(stop, Ok(None)) && fault_of_runs(result).is_none();
            store.save(result).and_then(|()| if succeeded { store.publish() } else { Ok(()) })
        };
        let failures: Vec<_> = results.iter().zip(&mut stores).map(keep).filter_map(Result::err).collect();
        match failures.first() {
            None => console::note(&format!("Saved what was measured in {}/\n\n", name_of(&folder))),
            Some(error) => warnings.push(Warning::new(WarningCode::CannotSave, error.to_string())),
        }
        signals.stop_deferring();
        match stop.map_err(CliError::no_measurement)? {
            Some(StopReason::Interrupted) => {
                return Err(CliError { exit: Exit::Interrupted, message: "the calibration was interrupted".into() });
            }
            Some(stop) if !stop.is_a_limit() => {
                return Err(CliError::no_measurement(format!("the calibration stopped because {stop}")));
            }
            stop => warnings.extend(
                stop.map(|stop| Warning::new(WarningCode::Partial, format!("the calibration stopped because {stop}"))),
            ),
        }
        let side = |((name, result), store): (&(&str, RunResult), &Store)| {
            let mut side = RunSet { name: name.to_string(), ..RunSet::default() };
            side.add(result, |index| Some(records_path(store.path(), index)));
            side
        };
        Ok(Some(results.iter().zip(&stores).map(side).collect()))
    }
}

/// Requests and tokens, with the two runs that warm the engine.
fn size(calibration: &FitPlan) -> (u64, TokenUsage) {
    let of_load = |(at, (_, plan)): (usize, &(_, Plan))| {
        let runs = u64::from(calibration.repeat.get()) + u64::from(FitPlan::WARMING.contains(&at));
        let requests = if let RunLength::Requests(count) = plan.length { runs * count } else { 0 };
        let [prompt_tokens, output_tokens] =
            <[f64; 2]>::from(plan.mean_tokens()).map(|it| (it * requests as f64) as u64);
        (requests, TokenUsage { prompt_tokens, output_tokens })
    };
    let loads = calibration.loads(&Plan::default());
    loads
        .iter()
        .enumerate()
        .map(of_load)
        .fold((0, TokenUsage::default()), |sum, own| (sum.0 + own.0, sum.1.plus(own.1)))
}
