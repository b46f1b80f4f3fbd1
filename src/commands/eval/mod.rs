//! `tailmark eval`

mod stored;
mod task;

use std::num::NonZeroU32;
use std::path::PathBuf;

use tailmark::OptionalFields;
use tailmark::eval::{EvalOrDrift, Task, reach, score};
use tailmark::spec::Key;
use tailmark::spec::parse::count;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::EvalCommon;
use tailmark_core::eval::Replies;
use tailmark_core::{Api, LengthDistribution, Plan};
use tailmark_store::files::Store;
use tailmark_util::text::grouped;

use self::task::TaskFlags;
use super::eval_common::{AskingFlags, EvalSession, reworded};
use crate::console;
use crate::exit::{CliError, Outcome};
use crate::signals::Signals;

const SEED: &str = "seed";
const GATE: &str = "A gate: how many points of accuracy may be lost, as in accuracy:-1; also errors:0";

tailmark::spec! {
    pub struct Args with adjusted {
        task: TaskFlags;
        /// Ask this many at once
        concurrency: NonZeroU32 as count::<512> = key(Own, Harmless).value("N").default("8").heading("Load")
            .lists_numbers();
        asking: AskingFlags;
        /// Go on with the result at --output: ask only what has no reply yet, which may be more items or seeds
        resume: bool = key(OneCall, Harmless).requires(&["output"]).heading("Outcome");
        /// Score a result's stored replies again, without a server; --scoring and --data may change what is right
        rescore: Option<PathBuf> = key(OneCall, Harmless).value("NAME.json").heading("Outcome")
            .conflicts(&["url", "resume", "dry-run", "background", "task"]);
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "url" => reworded(key, GATE).required_unless(&["sim", "rescore"]),
        _ => reworded(key, GATE),
    }
}

impl Args {
    /// Sends nothing to the server.
    pub fn task(&self) -> Result<Task, CliError> {
        self.asking.plan()?;
        self.task.open(self.concurrency.get())
    }
}

fn wishes(task: &Task, api: Api) -> Vec<OptionalFields> {
    let field = api.generation().and_then(|it| it.stop_field);
    let stop = field.filter(|_| !task.stops(api).is_empty()).map(|field| OptionalFields {
        fields: vec![(field, task.stops(api).into())],
        loss: "a reply may go on past its answer",
    });
    let seed = OptionalFields { fields: vec![(SEED, 0.into())], loss: "sampling is not seeded" };
    stop.into_iter().chain(api.generation().is_some_and(|it| it.takes_seed).then_some(seed)).collect()
}

pub fn run(args: &Args) -> Outcome {
    if let Some(path) = &args.rescore {
        return stored::rescore(args, path);
    }
    let (signals, flags) = (Signals::listen(), &args.asking);
    let (plan, judge, task) = (flags.plan()?, flags.judge(ResultKind::Eval)?, args.task()?);
    let (api, items, seeds) = (plan.target.api, task.items().len(), task.setup.seeds.len());
    let mut eval = task.begin(EvalCommon::new(ResultKind::Eval, plan.target.clone(), <_>::default(), 0.0));
    let shared = judge.admit(&EvalOrDrift::Eval(eval.clone().into()))?;
    let mut heading = tailmark_report::task_line(&task.setup, items) + "\n";
    if let Some(((_, EvalOrDrift::Eval(baseline)), shared)) = judge.baseline.as_ref().zip(shared) {
        heading += &tailmark_report::reach(&reach(Some(baseline), shared, seeds, judge.rules.limits));
    }
    if flags.is_dry_run() {
        return flags.forecast(&heading, task.questions(api, false), &task.warnings);
    }

    let output = flags.output(ResultKind::Eval)?;
    let plan = Plan { output_tokens: LengthDistribution::exactly(task.setup.output_tokens), ..plan };
    let mut contact = flags.connect(ResultKind::Eval, plan, wishes(&task, api))?;
    let context = contact.inquiry.environment.server.context_tokens;
    if let Some((tokens, context)) =
        args.task.prompt_tokens().zip(context).filter(|(tokens, context)| tokens >= context)
    {
        let [tokens, context] = [tokens, context].map(|count| grouped(count.into()));
        return Err(CliError::usage(format!(
            "prompts of about {tokens} tokens don't fit the server's context of {context}; lower --prompt-tokens"
        )));
    }
    let sends_seed = contact.target.body.contains_key(SEED) && !contact.target.chosen.iter().any(|name| name == SEED);
    if sends_seed {
        contact.inquiry.target.body.insert(SEED.into(), "each item's own".into());
    }
    eval.inquiry = contact.inquiry.clone();
    eval.inquiry.warnings.extend(task.warnings.clone());
    let (mut store, replies) =
        if args.resume { stored::resume(output, &mut eval)? } else { (Store::begin(output)?, Replies::new()) };
    console::note(&(tailmark_report::respondent(&eval.inquiry) + &heading));
    console::note(&tailmark_report::warning_lines(&eval.inquiry.warnings));
    let told = eval.inquiry.warnings.len();

    signals.defer();
    let mut sitting = EvalSession::open(contact, &store, replies, items * seeds, &signals)?;
    store.save(&eval)?;
    sitting.ask_under_load(&mut eval.inquiry, task.questions(api, sends_seed), task.setup.concurrency);
    let replies = sitting.close(&mut eval.inquiry);
    tailmark::eval::check_prompts(&mut eval.inquiry, task.questions(api, false), &replies);
    score(&mut eval, &replies).map_err(CliError::usage)?;
    let has_one_server = eval.inquiry.warnings.iter().all(|it| it.code != tailmark_core::WarningCode::ServerChanged);
    let has_more = has_one_server && (eval.inquiry.partial || eval.inquiry.errors > 0);
    let outcome = judge.conclude(EvalOrDrift::Eval(eval.into()), Some(&mut store), told);
    console::note(if has_more {
        "With --resume and this --output, the same command asks what has no reply yet.\n"
    } else {
        ""
    });
    outcome
}
