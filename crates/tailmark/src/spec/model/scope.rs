//! The two things that every setting must declare: where it applies, and what it can do.

/// Which files may hold a setting, and which commands inherit it from the shared keys of `tailmark.toml`.
///
/// One name may mean different things: `run`'s `output_tokens` would cut `eval`'s answers short, and its `rate` would
/// make a sweep of one point. The shared keys are `run`'s, so it is the scope of `run`'s key that counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// How a real server is reached.
    Server,
    /// Which simulated server is measured.
    Simulator,
    /// A change to the simulated server.
    SimulatorSetting,
    /// A bound on what is spent.
    Guard,
    /// What is sent, or measured beside it.
    Load,
    /// How fast it is sent, which a sweep chooses itself.
    Shape,
    /// How tokens are counted.
    Tokenizer,
    /// What is recorded of the setup.
    Note,
    /// How a result is judged.
    Verdict,
    /// What counts as a difference between results.
    Difference,
    /// Only in its own command's table.
    Own,
    /// Wrong for the next call, so in no `tailmark.toml`. An experiment's stage may have it.
    OneCall,
    /// In no file.
    CommandLine,
}

impl Scope {
    /// Whether `command`, named as in `corpus.stats`, inherits such a key where it has one of that name.
    pub fn is_shared_with(self, command: &str) -> bool {
        let others: &[&str] = match self {
            Self::Server => &["sweep", "experiment", "eval", "drift", "env.capture", "sim.fit"],
            Self::Simulator => &["sweep", "experiment", "sim.predict", "sim.serve"],
            Self::SimulatorSetting => &["sweep", "sim.predict", "sim.serve"],
            Self::Guard => &["sweep", "tune", "experiment", "sim.predict", "eval", "drift", "sim.fit"],
            Self::Load => &["sweep", "tune", "experiment", "sim.predict"],
            Self::Shape => &["experiment", "sim.predict"],
            Self::Tokenizer => {
                &["sweep", "tune", "experiment", "sim.predict", "sim.fit", "corpus.stats", "corpus.export"]
            }
            Self::Note => &["sweep", "tune", "experiment", "sim.predict", "eval", "drift", "env.capture"],
            Self::Verdict => &["sweep", "experiment", "sim.predict", "compare"],
            Self::Difference => &["sweep", "experiment", "sim.predict", "compare", "report"],
            Self::Own | Self::OneCall | Self::CommandLine => return false,
        };
        ["run", "capacity", "doctor", "sim.sweep"].contains(&command) || others.contains(&command)
    }

    /// Whether a `tailmark.toml` may hold such a key.
    pub fn is_configurable(self) -> bool {
        !matches!(self, Self::OneCall | Self::CommandLine)
    }
}

/// What a setting can do, which decides whether a `tailmark.toml` that was only discovered may hold it.
/// The most dangerous comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// It never may.
    StartsProgram,
    /// It picks one of the user's API keys: not where that would go to another machine.
    ChoosesKey,
    /// It decides who gets to read an API key: not where one would go to another machine.
    RoutesKey,
    /// It always may.
    Harmless,
}
