//! Whether imported runs were measured like others.

use std::collections::BTreeSet;

use tailmark_core::{Api, BenchTool, ImportSource, Plan, Warning, WarningCode as Code};
use tailmark_util::text::{percent, printable};

use crate::RunSet;

/// Files give mean lengths, which differ by chance, and with the chat template. Past this, the workloads differ.
const OTHER_LENGTHS: f64 = 0.1;
const NOTABLE_LENGTHS: f64 = 0.02;

/// What is known of a workload, whoever sent it.
struct WorkloadFacts<'a> {
    load: Option<String>,
    api: Option<Api>,
    stream: Option<bool>,
    /// The mean tokens of a prompt and of a reply.
    means: [Option<f64>; 2],
    origin: Option<&'a ImportSource>,
}

impl<'a> WorkloadFacts<'a> {
    fn of(plan: &'a Plan) -> Self {
        let Some(origin) = plan.imported.as_deref() else {
            let (target, (prompt, output)) = (&plan.target, plan.mean_tokens());
            let means = [prompt, output].map(|mean| Some(mean).filter(|mean| *mean > 0.0));
            let (load, api, stream) = (Some(plan.load()), Some(target.api), Some(target.stream));
            return Self { load, api, stream, means, origin: None };
        };
        let means = [origin.mean_prompt_tokens, origin.mean_output_tokens];
        Self { load: origin.load(), api: origin.api, stream: origin.stream, means, origin: Some(origin) }
    }

    /// The mean lengths that differ by over `share`, in words.
    fn lengths_apart(&self, other: &Self, share: f64) -> Vec<String> {
        let pairs = ["prompt", "output"].into_iter().zip(self.means.into_iter().zip(other.means));
        let apart = pairs.filter_map(|(name, (own, other))| Some((name, own?, other?)));
        apart
            .filter(|(_, own, other)| (own - other).abs() > share * own.max(*other))
            .map(|(name, own, other)| format!("mean {name} tokens: {own:.0}, against {other:.0}"))
            .collect()
    }
}

/// Of two plans of which one at least is imported. What either leaves open is not known to differ.
pub(crate) fn workload_differences(baseline: &Plan, current: &Plan) -> Vec<String> {
    fn differ<T: PartialEq + ToString>(name: &str, before: Option<T>, after: Option<T>) -> Option<String> {
        let (before, after) = before.zip(after).filter(|(before, after)| before != after)?;
        Some(format!("{name}: {}, against {}", printable(&before.to_string(), 300), printable(&after.to_string(), 300)))
    }
    let (before, after) = (WorkloadFacts::of(baseline), WorkloadFacts::of(current));
    let of_one_tool = before.origin.zip(after.origin).filter(|(a, b)| a.tool == b.tool && a.version == b.version);
    let settings = of_one_tool.into_iter().flat_map(|(before, after)| {
        before.settings.iter().map(|(name, value)| differ(&printable(name, 60), Some(value), after.settings.get(name)))
    });
    let plain = [
        differ("load", before.load.as_ref(), after.load.as_ref()),
        differ("API", before.api, after.api),
        differ("streaming", before.stream, after.stream),
    ];
    plain.into_iter().chain(settings).flatten().chain(before.lengths_apart(&after, OTHER_LENGTHS)).collect()
}

/// Tools draw their prompts from a seed, so one tool's runs of as many requests and prompt tokens sent the same.
pub(crate) fn shares_trace<'a>(plans: impl Iterator<Item = &'a Plan>) -> bool {
    let Some(origins) = plans.map(|plan| plan.imported.as_deref()).collect::<Option<Vec<_>>>() else { return false };
    let kinds: BTreeSet<_> = origins.iter().map(|origin| (origin.tool, origin.requests)).collect();
    let totals: BTreeSet<_> = origins.iter().filter_map(|origin| origin.total_prompt_tokens).collect();
    kinds.len() <= 1 && totals.len() <= 1
}

pub(crate) fn known_model(plan: &Plan) -> Option<&String> {
    plan.imported.as_ref().map_or(Some(&plan.target.model), |origin| origin.model.as_ref())
}

/// Whether two imported runs may be taken for repeats of each other.
pub fn is_one_setting(a: &ImportSource, b: &ImportSource) -> bool {
    let is_one_model = a.model.as_ref().zip(b.model.as_ref()).is_none_or(|(a, b)| a == b);
    a.tool == b.tool && is_one_model && workload_differences(&a.plan(), &b.plan()).is_empty()
}

/// Each way in which the run set's metrics came about.
fn instruments(set: &RunSet) -> BTreeSet<String> {
    let instrument = |plan: &Plan| match plan.imported.as_deref() {
        None | Some(ImportSource { tool: BenchTool::Tailmark, .. }) => BenchTool::Tailmark.to_string(),
        Some(origin) => {
            let version = origin.version.as_ref().map(|it| format!(" {}", printable(it, 40))).unwrap_or_default();
            format!("{}{version} ({})", origin.tool, if origin.has_records() { "recomputed" } else { "as stated" })
        }
    };
    set.setups.iter().map(|setup| instrument(&setup.plan)).collect()
}

fn joined(instruments: BTreeSet<String>) -> String {
    instruments.into_iter().collect::<Vec<_>>().join(" and ")
}

pub(crate) fn mixed_tools(set: &RunSet) -> Option<Warning> {
    let instruments = Some(instruments(set)).filter(|all| all.len() > 1)?;
    let message = format!(
        "its runs come from {}, whose differences count as noise; keep each tool's runs in their own folder",
        joined(instruments)
    );
    Some(Warning::new(Code::DifferentTools, message))
}

/// What a reader must know of a comparison in which a run set is imported.
pub(crate) fn caveats(sets: [&RunSet; 2]) -> Vec<Warning> {
    let is_imported = |set: &&RunSet| set.setups.iter().any(|setup| setup.plan.imported.is_some());
    if !sets.iter().any(is_imported) {
        return Vec::new();
    }
    let [before, after] = sets.map(instruments).map(|all| if all.is_empty() { "a table".into() } else { joined(all) });
    let tools = format!(
        "{before} is compared with {after}; tools differ in prompts, overhead and definitions, so a difference \
         may not be the server's. Measure both with one tool"
    );
    let unknown =
        sets.iter().filter(|set| set.setups.iter().any(|setup| WorkloadFacts::of(&setup.plan).load.is_none()));
    let unknown = unknown.map(|set| {
        let message = format!("{} doesn't say what load it sent, so the two loads may differ", set.name);
        Warning::new(Code::UnknownWorkload, message)
    });
    let lengths = sets[0].setup().zip(sets[1].setup()).and_then(|(before, after)| {
        let (before, after) = (WorkloadFacts::of(&before.plan), WorkloadFacts::of(&after.plan));
        let apart = before.lengths_apart(&after, NOTABLE_LENGTHS);
        let message = format!(
            "the token lengths are over {} apart ({}), which also changes latency and throughput",
            percent(NOTABLE_LENGTHS),
            apart.join("; ")
        );
        let is_reported = !before.lengths_apart(&after, OTHER_LENGTHS).is_empty();
        (!apart.is_empty() && !is_reported).then(|| Warning::new(Code::DifferentWorkload, message))
    });
    let tools = (before != after).then(|| Warning::new(Code::DifferentTools, tools));
    tools.into_iter().chain(unknown).chain(lengths).collect()
}
