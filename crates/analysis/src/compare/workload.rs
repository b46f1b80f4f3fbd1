//! Whether two run sets asked the same of their servers.

use tailmark_core::{CacheMode, CorpusConfig, Images, Plan, Prefixes, SessionStart, Sessions, Target, WeightedModel};

use super::config_diff::ABSENT;
use crate::result::{ConfigChange, Metrics, table_load};
use crate::{RunConfig, RunSet, imported};

/// Every struct is taken apart without `..`, so that a new field does not compile until it is compared or ruled out.
fn workload(plan: &Plan) -> Vec<(&'static str, String)> {
    fn shown(part: Option<impl ToString>) -> String {
        part.map_or(ABSENT.into(), |part| part.to_string())
    }
    let Plan {
        target,
        corpus,
        prompt_tokens,
        output_tokens,
        mix,
        prefixes,
        images,
        sessions,
        think,
        history,
        hang_up,
        cache,
        shard,
        // `Plan::load` has these, and `preset` only names the fields above.
        shape: _,
        course: _,
        preset: _,
        // Another sample of the same traffic, or another amount of it.
        seed: _,
        vary_seed: _,
        warmup: _,
        length: _,
        auto_length: _,
        repeat: _,
        peeking: _,
        cooldown: _,
        // How it is measured and judged. Imported plans are compared by what their files state.
        timeout: _,
        slo: _,
        error_limit: _,
        telemetry: _,
        imported: _,
    } = plan;
    let Target {
        models,
        api,
        stream,
        documents,
        // The server under test and how it is addressed, which a comparison lists as changes.
        url: _,
        replicas: _,
        model: _,
        limit_field: _,
        body: _,
        chosen: _,
        headers: _,
    } = target;
    let (sha256, selection, [own_prompt, own_output, own_model, own_stream]) = match corpus {
        Some(CorpusConfig {
            sha256,
            selection,
            own_output,
            own_model,
            own_stream,
            // `session_differences` has these.
            session_start: _,
            max_think: _,
            steady_state: _,
            // Another sample of its rows, or what suits the server.
            no_repeat: _,
            allotment: _,
            taken: _,
            salting: _,
            bypasses_tool_parser: _,
            // These follow from the file and the selection.
            name: _,
            format: _,
            rows: _,
            requests: _,
            most_turns: _,
            has_text: _,
            mean_prompt_tokens: _,
            mean_output_tokens: _,
            mean_think_s: _,
            most_output_tokens: _,
            most_bytes: _,
            burst: _,
            has_branches: _,
        }) => (Some(sha256), Some(selection), [true, *own_output, *own_model, *own_stream]),
        None => (None, None, [false; 4]),
    };
    let unless_own = |is_own: bool, planned: String| if is_own { "the corpus's own".into() } else { planned };
    let weights: Vec<_> = models.iter().map(|WeightedModel { name: _, weight }| weight.to_string()).collect();
    let sessions = sessions.map(|Sessions { turns, turn_tokens }| format!("{turns} turns of {turn_tokens} tokens"));
    vec![
        ("load", plan.load()),
        ("part of the load", shard.map_or("all".into(), |shard| format!("1/{}", shard.id.count()))),
        ("corpus", shown(sha256.map(|sha256| format!("SHA-256 {sha256:.12}")))),
        ("rows", shown(selection.filter(|selection| !selection.is_empty()))),
        ("prompt tokens", unless_own(own_prompt, prompt_tokens.to_string())),
        ("output tokens", unless_own(own_output, output_tokens.to_string())),
        ("mix", shown(mix.as_ref())),
        ("shared prefixes", shown(prefixes.map(|Prefixes { count, tokens }| format!("{count} of {tokens} tokens")))),
        ("sessions", shown(sessions)),
        ("think time", shown(*think)),
        ("history", if history.is_real() { "real" } else { "recorded" }.into()),
        ("images", shown(images.map(|Images { count, size }| format!("{count} of {size}")))),
        ("hang-ups", shown(*hang_up)),
        ("models' weights", unless_own(own_model, shown(Some(weights.join(":")).filter(|all| !all.is_empty())))),
        ("cache", if *cache == CacheMode::Warm { "warm" } else { "cold" }.into()),
        ("API", api.to_string()),
        ("documents", shown(*documents)),
        ("streaming", unless_own(own_stream, stream.to_string())),
    ]
}

/// The load and the lengths, by which a table separates runs that are no repeats.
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
    let of_settings = ConfigChange::between(workload(baseline), workload(current)).map(ConfigChange::in_words);
    of_settings.chain(session_differences(baseline, current)).collect()
}

/// Their defaults follow from the corpus, so until that has been measured only what the user gave is known.
fn session_differences(baseline: &Plan, current: &Plan) -> Vec<String> {
    let settings = |plan: &Plan| {
        let unmeasured = plan.corpus.as_ref().filter(|corpus| corpus.rows == 0);
        let start = if plan.steady_state().is_some() { SessionStart::PartWay } else { SessionStart::Beginning };
        let start = unmeasured.map_or(Some(start), |corpus| corpus.session_start);
        let cap = plan.max_think().map(|cap| format!("{}s", cap.secs()));
        [start.map(|it| it.to_string()), cap.or(unmeasured.is_none().then(|| ABSENT.into()))]
    };
    let pairs =
        ["start of sessions", "cap on pauses"].into_iter().zip(settings(baseline).into_iter().zip(settings(current)));
    let known = pairs.filter_map(|(name, (before, after))| Some(((name, before?), (name, after?))));
    let (before, after): (Vec<_>, Vec<_>) = known.unzip();
    ConfigChange::between(before, after).map(ConfigChange::in_words).collect()
}

/// Whether every run of both run sets gave each id the same request, and `to_the_end` also sent as many.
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

/// The first difference between what rows of tables state, or between that and a plan, with the two run sets' names.
pub fn table_load_differences<'a>(sets: &[&'a RunSet]) -> Option<([&'a String; 2], Vec<String>)> {
    // The first value of each setting is set against all others. Rows need not state the same settings.
    let (mut known, mut first_name) = (Metrics::default(), None);
    let rows = |set: &'a RunSet| set.counted().filter(|(_, entry)| entry.setup.is_none());
    for (name, load) in sets.iter().flat_map(|set| rows(set).map(|(_, entry)| (&set.name, &entry.run.stated))) {
        let (first_name, differences) = (*first_name.get_or_insert(name), table_load::differences(&known, load));
        if !differences.is_empty() {
            return Some(([first_name, name], differences));
        }
        load.iter().for_each(|(setting, value)| known.set(setting, known.get(setting).unwrap_or(value)));
    }
    let first_name = first_name?;
    let plans =
        sets.iter().flat_map(|set| set.setups.iter().map(|setup| (&set.name, table_load::of_plan(&setup.plan))));
    let of_plans = plans.map(|(name, load)| ([first_name, name], table_load::differences(&known, &load)));
    let mut exports = sets.iter().flat_map(|set| set.table_settings.iter().map(|setting| (&set.name, setting)));
    let of_exports = exports.next().and_then(|(first_name, first)| {
        let (name, other) = exports.find(|(_, other)| *other != first)?;
        Some(([first_name, name], vec![format!("{first}; against {other}")]))
    });
    of_plans.chain(of_exports).find(|(_, differences)| !differences.is_empty())
}
