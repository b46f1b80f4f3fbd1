//! Claims about changes, and how they stand against measured noise.

use serde::Serialize;
use tailmark_core::Warning;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Claim {
    pub line: u64,
    pub name: String,
    pub metric: String,
    /// A fraction of the baseline.
    pub change: f64,
    /// The size of change at which the conclusion would turn, where that is not 0.
    pub limit: Option<f64>,
    /// Behind each of its two values.
    pub runs: u32,
    /// In the claim's own words.
    pub concluded: String,
    pub conclusion: ClaimVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimVerdict {
    Pass,
    Fail,
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Audit {
    pub claims: Vec<ScoredClaim>,
    pub passes: ClaimTally,
    pub failures: ClaimTally,
    pub others: ClaimTally,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ScoredClaim {
    #[serde(flatten)]
    pub claim: Claim,
    /// The rise that noise alone stays under, 95 times in 100 with the like fall.
    pub band: f64,
    /// The claim's size, in bands. `None` where the band is 0.
    pub ratio: Option<f64>,
    pub score: ClaimResolution,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimResolution {
    Inside,
    /// Clear of the band by less than a factor of two.
    Marginal,
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ClaimTally {
    pub claims: usize,
    /// Those inside the noise.
    pub unresolved: usize,
}
