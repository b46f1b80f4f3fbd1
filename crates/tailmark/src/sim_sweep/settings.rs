//! The settings of `sim sweep`: a grid, and those of `run` that make sense against one.

use std::num::NonZeroU32;
use std::path::PathBuf;

use tailmark_analysis::auto_length;
use tailmark_analysis::result::sim_sweep::GridParam;
use tailmark_core::metric::{Latency, LatencyMetric, Stat};
use tailmark_core::{Plan, Slo};

use super::grid;
use crate::error::Error;
use crate::measurable::require_measurable;
use crate::session::with_target;
use crate::spec::parse::count;
use crate::spec::{Key, LoadSpec, NoteSpec, Settings, Spec, TargetSpec};

crate::spec! {
    /// A grid of engine settings to simulate, and the load to try them on.
    pub struct SimSweepSpec with adjusted {
        /// Values to try, as in max_num_seqs=16,32,64; once for each of max_num_seqs, max_num_batched_tokens, chunked_prefill, prefix_caching, kv_tokens, block_size and max_model_len. Up to 2,048 settings
        grid: Vec<GridParam> as grid::parse_param = key(Own, Harmless).value("KEY=A,B").required().heading("Grid");
        /// How many settings are simulated at once; it changes no metric [default: one for each core]
        threads: Option<NonZeroU32> as count::<1024> = key(Own, Harmless).value("N").heading("Grid");
        target: TargetSpec;
        load: LoadSpec;
        /// The result's file; the experiment that would confirm it goes in NAME.confirm.toml [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// A setting is feasible if every run meets these limits, as in ttft_p99:2s,tpot_p99:50ms. Those are ranked by capacity; exit with 1 if there is none
        slo: Option<Slo> = key(Own, Harmless).value("LIMITS").heading("Outcome").table_joint(":");
        /// The latency that is traded off against cost [default: the SLO's first, or else ttft_p95]
        latency: Option<LatencyMetric> = key(Own, Harmless).value("METRIC").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        notes: NoteSpec;
    }
}

/// Of the target's flags: those that choose the simulated server, and those that belong to the load.
const OF_THE_SERVER: [&str; 3] = ["sim", "set", "model"];
const OF_THE_LOAD: [&str; 7] = ["api", "no-stream", "timeout", "tokenizer", "sample-every", "gpu-price", "gpus"];

fn needs_real_server(flag: &str) -> bool {
    TargetSpec::keys().has(flag) && !OF_THE_SERVER.contains(&flag) && !OF_THE_LOAD.contains(&flag)
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "sim" => key.default("default").help("The preset `default`, or a profile's file"),
        "model" => key.value("NAME").help("The model that the confirming experiment serves [default: the profile's]"),
        "repeat" => key.help("Runs of each setting [default: 3]"),
        "gpus" => key.help("How many GPUs serve the model [default: 1]"),
        flag if needs_real_server(flag) => key.optional().hidden(),
        _ => key,
    }
}

impl SimSweepSpec {
    /// With the latency that settings are judged on.
    pub(super) fn plan(&self, given: &Settings) -> Result<(Plan, LatencyMetric), Error> {
        if let Some(setting) = given.active().find(|setting| needs_real_server(&setting.flag)) {
            return Err(Error::usage(format!("`sim sweep` only simulates, and takes no --{}", setting.flag)));
        }
        let plan = with_target(self.load.plan()?, &self.target, self.slo.as_ref())?;
        let default = if plan.target.stream { Latency::Ttft } else { Latency::E2e }.at(Stat::P95);
        let latency = self.latency.or(plan.slo.0.first().map(|limit| limit.metric)).unwrap_or(default);
        require_measurable("--latency", &latency.key(), &plan)?;
        grid::require_sound(&self.grid, plan.repeat.get())?;
        let mut plan = self.load.with_auto_length(plan, &[latency]);
        // The confirming experiment runs as long on a real server, so it gets no requests for a p99 that is not shown.
        let min_requests = auto_length(&plan, &[latency], false, false).min_requests;
        plan.auto_length.iter_mut().for_each(|rule| rule.min_requests = min_requests);
        Ok((plan, latency))
    }
}

/// The `given` settings of the load, as the keys of an experiment's `[run]`.
pub(super) fn load_table(given: &Settings) -> toml::Table {
    given.only(|flag| LoadSpec::keys().has(flag) || OF_THE_LOAD.contains(&flag)).to_table()
}
