//! Whether a plan's requests fit the server's context, and whether its users would stay in step.

use std::ops::RangeInclusive;

use tailmark_core::{CorpusConfig, LengthDistribution, LoadModel, Mix, Plan, ThinkTime, Warning, WarningCode};
use tailmark_util::text::{counted, grouped};
use tailmark_workload::corpus::Corpus;
use tailmark_workload::corpus_plan;

use crate::error::{Error, refuse_if};

pub(super) fn fit(plan: &Plan, corpus: Option<&Corpus>, context: Option<u32>) -> Result<Option<Warning>, Error> {
    match (context, plan.corpus.as_ref().zip(corpus)) {
        (None, _) => Ok(None),
        (Some(context), Some((usage, corpus))) => of_corpus(plan, usage, corpus, context),
        (Some(context), None) => of_lengths(plan, context),
    }
}

/// From the lowest limit on output that a request of the plan has, to the highest.
pub(super) fn reply_lengths(plan: &Plan, corpus: Option<&Corpus>) -> RangeInclusive<u32> {
    let widen = |(min, max): (u32, u32), tokens: u32| (min.min(tokens), max.max(tokens));
    let ends = |lengths: LengthDistribution| [lengths.min(), lengths.max()];
    let (min, max) = match (plan.corpus.as_ref().zip(corpus), &plan.mix) {
        (Some((usage, corpus)), _) => {
            let all = ends(plan.output_tokens)
                .into_iter()
                .flat_map(|default| corpus_plan::lengths(plan, usage, corpus, default));
            all.map(|(_, reply)| reply).fold((u32::MAX, 0), widen)
        }
        (None, Some(mix)) => mix.classes().iter().flat_map(|it| ends(it.output_tokens)).fold((u32::MAX, 0), widen),
        (None, None) => ends(plan.output_tokens).into(),
    };
    min..=max
}

fn of_lengths(plan: &Plan, context: u32) -> Result<Option<Warning>, Error> {
    let default = (plan.prompt_tokens.max(), plan.output_tokens.max());
    let classes = plan.mix.iter().flat_map(Mix::classes).map(|it| (it.prompt_tokens.max(), it.output_tokens.max()));
    let (prompt, output) = classes.max_by_key(|(prompt, output)| prompt + output).unwrap_or(default);
    let (output, holds) = (if plan.target.api.generates() { output } else { 0 }, grouped(context.into()));
    let inputs = plan.target.inputs_per_request();
    let longest = plan.prompt_tokens.max().div_ceil(inputs);
    let pairs =
        if plan.target.api.takes_documents() { format!("make pairs of {longest}, which ") } else { String::new() };
    refuse_if!(
        longest + u32::from(plan.target.api.generates()) > context,
        "prompts of {} tokens {pairs}leave no room in the server's context of {holds}; ask for shorter ones",
        plan.prompt_tokens
    );
    let prompt = prompt.div_ceil(inputs).saturating_add(plan.max_history(output));
    let which = if plan.sessions.is_some() { "in a session's last turn, up to " } else { "" };
    let message = format!(
        "{which}{prompt} tokens in and {output} out exceed the server's context of {holds}, so replies will be \
         cut or refused; ask for fewer"
    );
    Ok((prompt.saturating_add(output) > context).then(|| Warning::new(WarningCode::PastContext, message)))
}

fn of_corpus(plan: &Plan, usage: &CorpusConfig, corpus: &Corpus, context: u32) -> Result<Option<Warning>, Error> {
    let (mut prompts, mut replies) = (0, 0);
    for (prompt, reply) in corpus_plan::lengths(plan, usage, corpus, plan.output_tokens.max()) {
        let prompt = prompt.div_ceil(plan.target.inputs_per_request());
        let leaves_no_room = prompt.saturating_add(reply.min(1)) > context;
        prompts += u64::from(leaves_no_room);
        replies += u64::from(!leaves_no_room && prompt.saturating_add(reply) > context);
    }
    let (holds, longest) = (grouped(context.into()), grouped(plan.prompt_tokens.max().into()));
    let advice = match usage.has_text {
        true => "--max-prompt-tokens leaves rows out, and --output-tokens sets the replies",
        false => "--max-prompt-tokens leaves rows out, and --scale shrinks them all",
    };
    let name = &usage.name;
    refuse_if!(prompts == usage.requests, "every prompt of {name} exceeds the server's context of {holds}; {advice}");
    let message = format!(
        "of {}, {} exceed the server's context of {holds} (the longest has {longest} tokens), and {} more do \
         with their reply, so the server will refuse or cut them; {advice}",
        counted(usage.requests, "prompt"),
        grouped(prompts),
        grouped(replies)
    );
    Ok((prompts + replies > 0).then(|| Warning::new(WarningCode::PastContext, message)))
}

/// `may_grow`: the plan's number of users is only the first of several.
pub fn lockstep(plan: &Plan, may_grow: bool) -> Option<Warning> {
    let LoadModel::Closed { concurrency } = plan.shape else { return None };
    let has_company = may_grow || plan.course.is_some() || concurrency.get() > 1;
    let thinks_alike = matches!(plan.think, Some(ThinkTime::Between(min, max)) if min == max && !max.is_zero());
    let message = "users with one fixed think time send in synchronised waves, unlike real ones; give \
                   --think-time a range such as 30s..90s, or exponential:60s";
    (has_company && thinks_alike).then(|| Warning::new(WarningCode::Lockstep, message))
}
