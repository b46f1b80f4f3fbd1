//! Whether two sides asked the same of their servers.

use tailmark_core::{CacheMode, Plan};

use super::config_diff::ABSENT;
use crate::{RunConfig, RunSet, imported};

fn workload(plan: &Plan) -> [(&'static str, String); 16] {
    fn shown(part: Option<impl ToString>) -> String {
        part.map_or(ABSENT.into(), |part| part.to_string())
    }
    let corpus = plan.corpus.as_ref();
    let own = |has: fn(&tailmark_core::CorpusConfig) -> bool, usual: String| match corpus.is_some_and(has) {
        true => "the corpus's own".into(),
        false => usual,
    };
    let weights: Vec<_> = plan.target.models.iter().map(|model| model.weight.to_string()).collect();
    [
        ("load", plan.load()),
        ("corpus", shown(corpus.map(|it| format!("SHA-256 {:.12}", it.sha256)))),
        ("rows", shown(corpus.map(|it| &it.selection).filter(|selection| !selection.is_empty()))),
        ("prompt tokens", own(|_| true, plan.prompt_tokens.to_string())),
        ("output tokens", own(|it| it.own_output, plan.output_tokens.to_string())),
        ("mix", shown(plan.mix.as_ref())),
        ("shared prefixes", shown(plan.prefixes.map(|it| format!("{} of {} tokens", it.count, it.tokens)))),
        ("sessions", shown(plan.sessions.map(|it| format!("{} turns of {} tokens", it.turns, it.turn_tokens)))),
        ("think time", shown(plan.think)),
        ("history", if plan.history.is_real() { "real" } else { "recorded" }.into()),
        ("images", shown(plan.images.map(|it| format!("{} of {}", it.count, it.size)))),
        ("hang-ups", shown(plan.hang_up)),
        ("models' weights", own(|it| it.own_model, shown(Some(weights.join(":")).filter(|all| !all.is_empty())))),
        ("cache", if plan.cache == CacheMode::Warm { "warm" } else { "cold" }.into()),
        ("API", plan.target.api.to_string()),
        ("streaming", own(|it| it.own_stream, plan.target.stream.to_string())),
    ]
}

/// The load and the lengths, by which a table tells runs that are no repeats apart.
pub fn workload_in_words(plan: &Plan) -> String {
    match &plan.imported {
        Some(origin) => {
            let settings = origin.settings.iter().map(|(name, value)| format!(", {name} {value}"));
            plan.load() + &settings.collect::<String>()
        }
        None if plan.corpus.is_some() || plan.mix.is_some() => plan.load(),
        None => format!("{}, {} tokens in and {} out", plan.load(), plan.prompt_tokens, plan.output_tokens),
    }
}

/// Each way in which the two plans ask different things of a server.
pub fn workload_differences(baseline: &Plan, current: &Plan) -> Vec<String> {
    if baseline.imported.is_some() || current.imported.is_some() {
        return imported::workload_differences(baseline, current);
    }
    let pairs = workload(baseline).into_iter().zip(workload(current)).filter(|(before, after)| before != after);
    pairs.map(|((name, before), (_, after))| format!("{name}: {before}, against {after}")).collect()
}

/// Whether every run of both sides gave each id the same request, and `to_the_end` also sent as many.
pub fn shares_trace(baseline: &RunSet, current: &RunSet, to_the_end: bool) -> bool {
    let Some(RunConfig { plan: first, .. }) = baseline.setup().filter(|_| current.setup().is_some()) else {
        return false;
    };
    let plans = || baseline.setups.iter().chain(&current.setups).map(|setup| &setup.plan);
    if plans().any(|plan| plan.imported.is_some()) {
        return imported::shares_trace(plans());
    }
    plans().all(|plan| {
        let has_same_draws = !plan.is_random() || (plan.seed == first.seed && !plan.varies());
        has_same_draws && workload_differences(first, plan).is_empty() && (!to_the_end || plan.length == first.length)
    })
}
