//! Why a result did not pass.

use tailmark_core::StopReason;
use thiserror::Error;

use crate::result::experiment::ExperimentStop;
use crate::result::{ResultHeader, TooManyErrors};

/// What a result came to, in one word. Each has an exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is a valid measurement, and broke no gate or SLO.
    Passed,
    Failed,
    Inconclusive,
    /// There is no valid measurement.
    NoMeasurement,
    /// It was interrupted or killed, or is still running.
    Interrupted,
}

impl Status {
    /// The exit code of a command whose result has this status.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Inconclusive => 3,
            Self::NoMeasurement => 4,
            Self::Interrupted => 130,
        }
    }
}

/// Why a result did not pass. A list of strings names an experiment's arms.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum Reason {
    #[error("the gate failed")]
    GateFailed,
    #[error("the gate is inconclusive")]
    GateInconclusive,
    #[error("the SLO was missed")]
    SloMissed,
    #[error("the SLO is inconclusive")]
    SloInconclusive,
    #[error("which --on-inconclusive fail counts as a failure")]
    InconclusiveFails,
    /// Never for a limit that the user set.
    #[error("the measurement stopped because {0}")]
    Stopped(StopReason),
    #[error("it is still running")]
    Running,
    #[error("its process ended early or was killed")]
    Unfinished,
    #[error("no run is valid")]
    NoValidRun,
    #[error("{0}")]
    TooManyErrors(TooManyErrors),
    #[error("too many of the candidate's requests failed")]
    TooManyErrorsInCandidate,

    #[error("no point has a valid run")]
    NoValidPoint,
    #[error("at the best point, {0}")]
    TooManyErrorsAtBestPoint(TooManyErrors),

    #[error("no load meets the SLO")]
    NoLoadMeetsSlo,
    #[error("the client reached its limit before the server did")]
    ClientBound,
    #[error("requests failed at every load")]
    ErrorsAtAnyLoad,
    #[error("the search ended before any load had met the SLO{}", because(.0))]
    NoCapacity(Option<StopReason>),
    #[error("the search did not finish{}", because(.0))]
    SearchUnfinished(Option<StopReason>),

    /// Of an eval or a drift check, with the warning that invalidates it.
    #[error("the result is invalid: {0}")]
    Invalid(String),

    #[error("the latest result has no valid run")]
    LatestInvalid,
    #[error("a metric is worse now than at the start")]
    EndsWorse,
    #[error("there are too few results to look for changes")]
    TooFewResults,

    #[error("the sweep was interrupted")]
    SimSweepInterrupted,
    #[error("no setting meets the SLO")]
    NoSettingMeetsSlo,
    #[error("no setting has a valid result")]
    NoValidSetting,
    #[error("the search ended because {0}")]
    TuneStopped(ExperimentStop),
    #[error("the time ran out before a second setting was measured")]
    TooLittleTime,
    #[error("the time ran out before the winner was confirmed")]
    GainUnconfirmed,

    #[error("the experiment was interrupted")]
    ExperimentInterrupted,
    #[error("the experiment ended because {0}")]
    ExperimentStopped(ExperimentStop),
    /// With the reason, where the experiment was stopped.
    #[error("{}", .0.map_or("nothing was measured".into(), |stop| Self::ExperimentStopped(stop).to_string()))]
    NothingMeasured(Option<ExperimentStop>),
    #[error("a gate failed")]
    SomeGateFailed,
    #[error("a gate is inconclusive")]
    SomeGateInconclusive,
    #[error("the SLO was missed by {}", .0.join(", "))]
    ArmsMissSlo(Vec<String>),
    #[error("the SLO is inconclusive for {}", .0.join(", "))]
    ArmsInconclusive(Vec<String>),
    #[error("there is no valid run of {}", .0.join(", "))]
    ArmsWithoutRuns(Vec<String>),
    #[error("too many requests of {} failed", .0.join(", "))]
    ArmsWithErrors(Vec<String>),
    #[error("the server of {} changed during the experiment", .0.join(", "))]
    ServerChanged(Vec<String>),
    #[error("a stage's command failed its gate or its SLO")]
    CommandFailed,
    #[error("a stage's command is inconclusive")]
    CommandInconclusive,
    /// A stage failed or was skipped, left out an arm, or had a command that measured nothing.
    #[error("{0}")]
    StageBroken(String),
    #[error("a teardown failed, so its host may still cost money")]
    TeardownFailed,
}

fn because(stop: &Option<StopReason>) -> String {
    stop.map(|stop| format!(", because {stop}")).unwrap_or_default()
}

impl Reason {
    /// `None` where a measurement ran to its end, or to a limit that the user set.
    pub fn of_stop(stop: Option<StopReason>) -> Option<Self> {
        stop.filter(|stop| !stop.is_a_limit()).map(Self::Stopped)
    }

    /// `None` for a result that finished or was stopped.
    pub fn of_unfinished<Stop>(header: &ResultHeader<Stop>) -> Option<Self> {
        header.is_unfinished().then_some(if header.is_running { Self::Running } else { Self::Unfinished })
    }

    /// That of an outcome whose first reason this is.
    pub fn status(&self) -> Status {
        match self {
            Self::Stopped(StopReason::Interrupted)
            | Self::Running
            | Self::Unfinished
            | Self::SimSweepInterrupted
            | Self::ExperimentInterrupted => Status::Interrupted,
            Self::GateFailed
            | Self::SloMissed
            | Self::InconclusiveFails
            | Self::NoLoadMeetsSlo
            | Self::EndsWorse
            | Self::NoSettingMeetsSlo
            | Self::SomeGateFailed
            | Self::ArmsMissSlo(_)
            | Self::CommandFailed => Status::Failed,
            Self::GateInconclusive
            | Self::SloInconclusive
            | Self::SearchUnfinished(_)
            | Self::TooFewResults
            | Self::TooLittleTime
            | Self::GainUnconfirmed
            | Self::SomeGateInconclusive
            | Self::ArmsInconclusive(_)
            | Self::CommandInconclusive => Status::Inconclusive,
            Self::Stopped(_)
            | Self::NoValidRun
            | Self::TooManyErrors(_)
            | Self::TooManyErrorsInCandidate
            | Self::NoValidPoint
            | Self::TooManyErrorsAtBestPoint(_)
            | Self::ClientBound
            | Self::ErrorsAtAnyLoad
            | Self::NoCapacity(_)
            | Self::Invalid(_)
            | Self::LatestInvalid
            | Self::NoValidSetting
            | Self::TuneStopped(_)
            | Self::ExperimentStopped(_)
            | Self::NothingMeasured(_)
            | Self::ArmsWithoutRuns(_)
            | Self::ArmsWithErrors(_)
            | Self::ServerChanged(_)
            | Self::StageBroken(_)
            | Self::TeardownFailed => Status::NoMeasurement,
        }
    }
}
