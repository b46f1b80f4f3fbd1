//! Gets a run a server that is fit to be measured.

use tailmark_analysis::result::experiment::{BootOutcome, ExperimentStop, ServerStart};
use tailmark_core::{Warning, WarningCode};
use tailmark_util::text::{grouped, printable};

use super::preregistration::slug;
use super::runner::ExperimentRunner;
use super::{Arm, Event, JobContext, StartError};

/// Why a run had no server.
pub(super) enum NoServer {
    Failed(Warning),
    /// And no later run will have one.
    Unfit(String),
    Halted(ExperimentStop),
}

impl ExperimentRunner<'_> {
    /// Leaves the server running, for [`Self::stop`].
    pub(super) fn start(&mut self, errand: &mut JobContext, arm: &Arm) -> Result<(), NoServer> {
        let mut rejections = 0;
        loop {
            self.halt().map_or(Ok(()), |halt| Err(NoServer::Halted(halt)))?;
            let is_first = self.study.discard_first_boot && self.alike(arm).all(|boot| boot.ready_s.is_none());
            let (log, began) = (self.list_boot(arm), self.site.elapsed());
            errand.spent = self.result.cost.tokens;
            let started = match self.site.start(errand, log.as_deref()) {
                Ok(started) => started,
                Err(unready) => return Err(self.give_up(arm, unready)),
            };
            self.result.cost.tokens = started.spent;
            errand.spent = started.spent;
            if log.is_none() {
                return Ok(());
            }
            let misfit = self.misfit(arm, started.kv_tokens);
            if let Some(boot) = self.result.boots.last_mut() {
                (boot.ready_s, boot.kv_tokens) = (Some((self.site.elapsed() - began).secs()), started.kv_tokens);
            }
            match misfit {
                _ if is_first => self.stop(arm, BootOutcome::Discarded, None),
                None => return Ok(()),
                Some(why) => {
                    self.stop(arm, BootOutcome::Rejected, Some(why.clone()));
                    rejections += 1;
                    if rejections == self.study.boot_attempts {
                        let message = format!("no boot of {rejections} had the right KV pool: {why}");
                        return Err(NoServer::Failed(Warning::new(WarningCode::WrongPool, message)));
                    }
                }
            }
        }
    }

    fn give_up(&mut self, arm: &Arm, unready: StartError) -> NoServer {
        match unready {
            StartError::Ended => {
                self.stop(arm, BootOutcome::Interrupted, None);
                NoServer::Halted(self.halt().unwrap_or(ExperimentStop::MaxHours))
            }
            StartError::Unfit(why) => {
                self.stop(arm, BootOutcome::NotReady, Some(why.clone()));
                NoServer::Unfit(why)
            }
            StartError::Failed(why) => {
                self.stop(arm, BootOutcome::NotReady, Some(why.clone()));
                NoServer::Failed(Warning::new(WarningCode::ServerLost, format!("the server never got ready: {why}")))
            }
        }
    }

    /// The boots of this shape on this machine, which have filled its compile caches.
    fn alike(&self, arm: &Arm) -> impl Iterator<Item = &ServerStart> {
        let is_here = |boot: &ServerStart| !self.study.rents || boot.host + 1 == self.result.hosts.len();
        self.result.boots.iter().filter(move |boot| Some(&boot.shape) == arm.shape.as_ref() && is_here(boot))
    }

    /// Before it starts, so that a kill leaves no boot unlisted. Gives its log.
    fn list_boot(&mut self, arm: &Arm) -> Option<String> {
        let number = self.result.boots.len() as u32 + 1;
        let log = format!("boots/{number:03}-{}.log", slug(&arm.name));
        self.result.boots.push(ServerStart {
            number,
            arm: arm.name.clone(),
            shape: arm.shape.clone()?,
            host: self.result.hosts.len() - 1,
            started_at: self.site.now(),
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

    /// What is wrong with the pool that the latest boot was granted.
    fn misfit(&self, arm: &Arm, granted: Option<u64>) -> Option<String> {
        let was_used = |boot: &&ServerStart| {
            boot.arm == arm.name
                && Some(&boot.shape) == arm.shape.as_ref()
                && matches!(boot.outcome, BootOutcome::Measured | BootOutcome::Lost)
        };
        let earlier = self.result.boots.iter().filter(was_used).find_map(|boot| boot.kv_tokens);
        let (wanted, source) =
            arm.kv_tokens.map(|it| (it, "kv_tokens is")).or(earlier.map(|it| (it, "its other boots had")))?;
        let shown = grouped(wanted);
        match granted {
            None => Some(format!(
                "its pool is not in its log or metrics, and {source} {shown}; kv_pattern can say where it is"
            )),
            Some(tokens) => (tokens.abs_diff(wanted) as f64 > arm.kv_tolerance * wanted as f64)
                .then(|| format!("it was granted {} tokens, and {source} {shown}", grouped(tokens))),
        }
    }

    /// Gives the boot its outcome.
    pub(super) fn stop(&mut self, arm: &Arm, outcome: BootOutcome, reason: Option<String>) {
        let departure = self.site.stop();
        let Some(boot) = self.result.boots.last_mut().filter(|_| arm.shape.is_some()) else { return };
        let has_failed = matches!(outcome, BootOutcome::NotReady | BootOutcome::Lost);
        (boot.outcome, boot.reason, boot.leaked) = (outcome, reason, departure.leaked);
        boot.log_tail = if has_failed { departure.log_tail } else { Vec::new() };
        self.site.tell(Event::Stopped(boot));
        let place = format!("boot {} of {}", boot.number, printable(&arm.name, 100));
        let doubts = [
            (boot.leaked.first(), WarningCode::Leaked, "leaked processes, which were ended"),
            (
                (outcome == BootOutcome::Measured && boot.kv_tokens.is_none()).then_some(&boot.log),
                WarningCode::PoolUnknown,
                "shows no KV pool, so its boots are not known to be alike; kv_pattern can find it in its log",
            ),
        ];
        for (sign, code, what) in doubts {
            let start = format!("the server of {} {what}", printable(&arm.name, 100));
            let is_new = self.result.header.warnings.iter().all(|told| !told.message.starts_with(&start));
            self.result
                .header
                .warnings
                .extend(sign.filter(|_| is_new).map(|sign| Warning::new(code, format!("{start}: {sign}"))));
        }
        let troubles = departure.trouble.iter().chain(&departure.still_busy);
        self.result
            .warnings
            .extend(troubles.map(|it| Warning::new(WarningCode::Cleanup, format!("after {place}, {it}"))));
        if departure.still_busy.is_some() {
            self.result.stopped.get_or_insert(ExperimentStop::NotIdle);
        }
    }
}
