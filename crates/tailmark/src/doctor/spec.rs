//! The settings of `doctor`.

use std::num::NonZeroU32;

use tailmark_analysis::result::PlannedLoad;
use tailmark_core::{LengthDistribution, Nanos, Plan, Rate};
use tailmark_util::ParseError;

use crate::spec::parse::count;
use crate::spec::{Key, Spec, TargetSpec, TelemetrySpec, sets_shape};

crate::spec! {
    /// The load to check this machine for, and the server to check.
    pub struct DoctorSpec with adjusted {
        target: TargetSpec;
        /// The number of users that you plan to run; with --rate, a cap. This load goes only to an embedded server [default: 8]
        concurrency: Option<NonZeroU32> as count::<1_000_000> = key(Own, Harmless).value("N").heading("Planned load")
            .lists_numbers().reset_by(sets_shape);
        /// The requests a second that you plan to send
        rate: Option<Rate> = key(Own, Harmless).value("R").heading("Planned load").lists_numbers().reset_by(sets_shape);
        /// Tokens in each prompt, in any form that `run` takes
        prompt_tokens: LengthDistribution = key(Own, Harmless).value("N").default("256").heading("Planned load")
            .lists_numbers();
        /// Tokens in each reply
        output_tokens: LengthDistribution = key(Own, Harmless).value("N").default("64").heading("Planned load")
            .lists_numbers();
        /// The time per output token that you expect of the server
        tpot: Nanos as tpot = key(Own, Harmless).value("T").default("10ms").heading("Planned load");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "url" => key.optional().help("The server, with or without /v1 [default: check this machine only]"),
        "model" => key.value("NAME").help("The model [default: the server's only model]"),
        "timeout" => key.default("30s"),
        flag if ["sim", "set"].contains(&flag) || TelemetrySpec::keys().has(flag) => key.hidden(),
        _ => key,
    }
}

fn tpot(text: &str) -> Result<Nanos, ParseError> {
    let span = text.parse().ok().filter(|span| (Nanos::from_micros(100)..=Nanos::from_secs(5)).contains(span));
    span.ok_or_else(|| "expected a time from 0.1ms to 5s, such as 20ms".into())
}

impl DoctorSpec {
    pub(super) fn load(&self) -> PlannedLoad {
        let default = Plan::default().shape.width().and_then(NonZeroU32::new);
        let mean = |lengths: LengthDistribution| lengths.mean().round().max(1.0) as u32;
        PlannedLoad {
            concurrency: self.concurrency.or(default.filter(|_| self.rate.is_none())),
            rate: self.rate,
            prompt_tokens: mean(self.prompt_tokens),
            output_tokens: mean(self.output_tokens),
            tpot: self.tpot,
        }
    }
}
