//! The settings of `tailmark run`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use jiff::Timestamp;
use tailmark_core::{Nanos, Rate, Slo, TargetCiWidth};
use tailmark_util::ParseResult;

use super::guards::GuardSpec;
use super::load::{Levels, LoadSpec};
use super::notes::NoteSpec;
use super::parse::count;
use super::target::TargetSpec;
use super::verdict::{JUDGED, VerdictSpec};
use crate::distributed::ShardChoice;
use crate::error::Error;

/// A shard sees only a part of the load, so it judges nothing.
const NOT_FOR_A_SHARD: [&str; 6] = ["sim", "launcher", "compare", "until", "fail-on-regression", "report-variance"];

crate::spec! {
    /// A measurement: repeated runs of one load on one server.
    pub struct RunSpec {
        target: TargetSpec;
        load: LoadSpec;
        guards: GuardSpec;
        /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// Latency limits that the runs must meet, as in ttft_p99:2s,tpot_p99:50ms
        slo: Option<Slo> = key(Verdict, Harmless).value("LIMITS").group(JUDGED).heading("Outcome").table_joint(":");
        /// Print the noise of every metric, as `tailmark noise` does
        report_variance: bool = key(Load, Harmless).heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        judging: JudgingSpec;
        notes: NoteSpec;
        launcher: LauncherSpec;
        sharding: ShardSpec;
    }
}

crate::spec! {
    /// What a measurement is judged against, and when it has runs enough.
    pub struct JudgingSpec {
        /// Repeat until each 95% CI is this narrow, as in ttft_p95:5%; --repeat is then the minimum
        until: Vec<TargetCiWidth> = key(Load, Harmless).value("WIDTHS").delimited().heading("Length");
        /// The most runs for --until, or for a gate, which without --repeat runs until it is decided [default: 20]
        max_repeats: Option<NonZeroU32> as count::<10_000> = key(Load, Harmless).value("N").heading("Length")
            .refines(&["fail-on-regression", "until"]);
        /// Compare the result with this baseline: a result, a CSV table, or a folder of them
        compare: Option<PathBuf> = key(Load, Harmless).value("BASE").heading("Outcome");
        verdict: VerdictSpec;
    }
}

crate::spec! {
    /// Load from the processes that a job launcher starts.
    pub struct LauncherSpec {
        /// Send the load from the processes that this command starts, as in 'srun -n 8'
        launcher: Option<String> = key(Load, StartsProgram).value("COMMAND").conflicts(&["sim"])
            .heading("Many machines");
    }
}

crate::spec! {
    /// One part of a load that several machines send.
    pub struct ShardSpec in "Many machines" {
        /// Send only part I of N of the load, from 0; auto reads Slurm's variables, and auto/N an Indexed Job's too
        shard: Option<ShardChoice> = key(Load, Harmless).value("I/N|auto").requires(&["start-at"])
            .conflicts(&NOT_FOR_A_SHARD);
        /// When the first run begins, the same for every shard, as in 2026-03-01T14:30:00Z
        start_at: Option<Timestamp> as time = key(Load, Harmless).value("TIME").requires(&["shard"]);
        /// The time between the starts of runs [default: 1.5 times a run's planned time, and at least 10s more than it]
        run_every: Option<Nanos> as Nanos::positive = key(Load, Harmless).value("T").requires(&["shard"]);
    }
}

fn time(text: &str) -> ParseResult<Timestamp> {
    text.trim().parse().map_err(|_| "expected a time with its zone, as in 2026-03-01T14:30:00Z (RFC 3339)".into())
}

/// How fast a run sends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    /// A closed loop of this many users, and at least one.
    Concurrency(u32),
    /// An open loop; see [`Load::rate`].
    Rate(Rate),
}

impl Load {
    /// An open loop of this many requests a second, from 0.0001 to 1,000,000.
    pub fn rate(per_second: f64) -> Result<Self, Error> {
        Ok(Self::Rate(per_second.try_into()?))
    }
}

impl RunSpec {
    /// With the default load and length.
    pub fn new(target: TargetSpec) -> Self {
        Self { target, ..Self::default() }
    }

    /// Replaces the shape of the load.
    pub fn load(mut self, load: Load) -> Self {
        (self.load.concurrency, self.load.rate) = match load {
            Load::Concurrency(users) => (Some(Levels::One(at_least_one(users))), None),
            Load::Rate(rate) => (None, Some(Levels::One(rate))),
        };
        self
    }

    /// Sets how many runs there are, and at least one.
    pub fn repeats(mut self, runs: u32) -> Self {
        self.load.repeat = Some(at_least_one(runs));
        self
    }
}

fn at_least_one(count: u32) -> NonZeroU32 {
    NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN)
}
