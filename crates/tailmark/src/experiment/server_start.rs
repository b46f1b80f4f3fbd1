//! Checked server starts: the first of each kind is discarded, and one with the wrong KV pool is tried again.

use tailmark_analysis::result::experiment::{BootOutcome, ExperimentStop, ServerStart};
use tailmark_core::{Warning, WarningCode};
use tailmark_util::text::{grouped, printable};

use super::config::Arm;
use super::env::{JobContext, StartError};
use super::preregistration::slug;
use super::session::Session;
use crate::event::Event;

/// Why a run has no server.
pub(crate) enum NoServer {
    Failed(Warning),
    /// No later run of the job will have one either.
    Unsuitable(String),
    Stopped(ExperimentStop),
}

impl Session<'_> {
    /// Leaves the server running, for [`Self::stop_server`].
    pub fn start_server(&mut self, context: &mut JobContext, arm: &Arm) -> Result<(), NoServer> {
        let mut rejections = 0;
        loop {
            if let Some(stop) = self.check_limits() {
                return Err(NoServer::Stopped(stop));
            }
            let is_discarded = self.config.discard_first_start && !arm.is_screening && !self.has_warm_caches(arm);
            let (log, began) = (self.record_start(arm), self.env.elapsed());
            context.spent = self.result.cost.tokens;
            let ready = self.env.start_server(context, log.as_deref()).map_err(|error| self.give_up(arm, error))?;
            (self.result.cost.tokens, context.spent) = (ready.spent, ready.spent);
            let (mismatch, ready_s) = (self.pool_mismatch(arm, ready.kv_tokens), (self.env.elapsed() - began).secs());
            let Some(start) = self.current_start(arm) else { return Ok(()) };
            (start.ready_s, start.kv_tokens) = (Some(ready_s), ready.kv_tokens);
            match mismatch.filter(|_| !arm.is_screening) {
                _ if is_discarded => self.stop_server(arm, BootOutcome::Discarded, None),
                None => return Ok(()),
                Some(why) => {
                    let message = format!("no server start of {} had the right KV pool: {why}", rejections + 1);
                    self.stop_server(arm, BootOutcome::Rejected, Some(why));
                    rejections += 1;
                    if rejections == self.config.start_attempts {
                        return Err(NoServer::Failed(Warning::new(WarningCode::WrongPool, message)));
                    }
                }
            }
        }
    }

    /// `None` for an arm whose server was already running.
    pub fn current_start(&mut self, arm: &Arm) -> Option<&mut ServerStart> {
        self.result.boots.last_mut().filter(|_| arm.shape.is_some())
    }

    fn give_up(&mut self, arm: &Arm, error: StartError) -> NoServer {
        match &error {
            StartError::Stopped => self.stop_server(arm, BootOutcome::Interrupted, None),
            StartError::Unsuitable(why) | StartError::Failed(why) => {
                self.stop_server(arm, BootOutcome::NotReady, Some(why.clone()));
            }
        }
        match error {
            StartError::Stopped => NoServer::Stopped(self.check_limits().unwrap_or(ExperimentStop::MaxHours)),
            StartError::Unsuitable(why) => NoServer::Unsuitable(why),
            StartError::Failed(why) => {
                NoServer::Failed(Warning::new(WarningCode::ServerLost, format!("the server never became ready: {why}")))
            }
        }
    }

    /// Whether a server of this shape has filled its compile caches on this machine.
    fn has_warm_caches(&self, arm: &Arm) -> bool {
        let is_here = |host: usize| self.config.host_attempts.is_none() || host + 1 == self.result.hosts.len();
        let mut starts = self.result.boots.iter().filter(|start| Some(&start.shape) == arm.shape.as_ref());
        starts.any(|start| is_here(start.host) && start.ready_s.is_some())
    }

    /// Saved before the server starts, so that a kill leaves none unlisted. Returns the path of its log.
    fn record_start(&mut self, arm: &Arm) -> Option<String> {
        let number = self.result.boots.len() as u32 + 1;
        let log = format!("boots/{number:03}-{}.log", slug(&arm.name));
        self.result.boots.push(ServerStart {
            number,
            arm: arm.name.clone(),
            shape: arm.shape.clone()?,
            host: self.result.hosts.len() - 1,
            started_at: self.env.now(),
            outcome: BootOutcome::Interrupted,
            reason: None,
            ready_s: None,
            kv_tokens: None,
            log: log.clone(),
            log_tail: Vec::new(),
            leaked: Vec::new(),
        });
        self.save();
        Some(log)
    }

    /// What is wrong with the KV pool that the server was `granted`.
    fn pool_mismatch(&self, arm: &Arm, granted: Option<u64>) -> Option<String> {
        let was_used = |start: &&ServerStart| {
            start.arm == arm.name
                && Some(&start.shape) == arm.shape.as_ref()
                && matches!(start.outcome, BootOutcome::Measured | BootOutcome::Lost)
        };
        let (wanted, source) = match arm.kv_tokens {
            Some(tokens) => (tokens, "kv_tokens is"),
            None => (self.result.boots.iter().filter(was_used).find_map(|it| it.kv_tokens)?, "its other starts had"),
        };
        let expected = format!("{source} {}", grouped(wanted));
        let Some(tokens) = granted else {
            let advice = "kv_pattern can say where it is";
            return Some(format!("its pool is not in its log or metrics, and {expected}; {advice}"));
        };
        (tokens.abs_diff(wanted) as f64 > arm.kv_tolerance * wanted as f64)
            .then(|| format!("it was granted {} tokens, and {expected}", grouped(tokens)))
    }

    /// After a run or a command, during which the server may have been lost.
    pub fn stop_after_use(&mut self, arm: &Arm, loss: Option<String>) {
        self.stop_server(arm, if loss.is_some() { BootOutcome::Lost } else { BootOutcome::Measured }, loss);
    }

    /// Gives the server start its outcome.
    pub fn stop_server(&mut self, arm: &Arm, outcome: BootOutcome, reason: Option<String>) {
        let shutdown = self.env.stop_server();
        let Some(start) = self.result.boots.last_mut().filter(|_| arm.shape.is_some()) else { return };
        (start.outcome, start.reason, start.leaked) = (outcome, reason, shutdown.leaked);
        if matches!(outcome, BootOutcome::NotReady | BootOutcome::Lost) {
            start.log_tail = shutdown.log_tail;
        }
        self.env.emit(Event::ServerStopped(start));
        let after = format!("after server start {} of {}", start.number, printable(&arm.name, 100));
        for warning in arm_warnings(arm, &self.result.boots) {
            if !self.result.warnings.contains(&warning) {
                self.result.header.warnings.push(warning);
            }
        }
        for problem in shutdown.problem.iter().chain(&shutdown.still_busy) {
            self.result.warnings.push(Warning::new(WarningCode::Cleanup, format!("{after}, {problem}")));
        }
        if shutdown.still_busy.is_some() {
            self.result.stopped.get_or_insert(ExperimentStop::NotIdle);
        }
    }
}

/// Each names the first server start that showed it, so it stays the same as more follow.
fn arm_warnings(arm: &Arm, starts: &[ServerStart]) -> impl Iterator<Item = Warning> {
    let own = || starts.iter().filter(|start| start.arm == arm.name);
    let warning =
        |code, what, sign| Warning::new(code, format!("the server of {} {what}: {sign}", printable(&arm.name, 100)));
    let leak = own().find_map(|start| start.leaked.first());
    let leak = leak.map(|leak| warning(WarningCode::Leaked, "leaked processes, which were ended", leak));
    let no_pool = own().find(|start| start.outcome == BootOutcome::Measured && start.kv_tokens.is_none());
    let what = "shows no KV pool, so its starts may differ; kv_pattern can find the pool in its log";
    leak.into_iter().chain(no_pool.map(|start| warning(WarningCode::PoolUnknown, what, &start.log)))
}
