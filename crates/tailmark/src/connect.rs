//! From a target's settings to a backend that is ready for load.

use tailmark_core::{Backend, Budget, Nanos, Prices, RunLength};
use tailmark_http::{Client, Threads};
use tailmark_sim::{Profile, Simulator};
use tailmark_workload::{Hub, Tokenizer};

use crate::distributed::DistributedBackend;
use crate::error::Error;
use crate::launcher::Launcher;
use crate::preflight::{Preflight, PreparedRun, UnresolvedPlan};
use crate::spec::TargetSpec;
use crate::telemetry_sources::TelemetrySources;

/// A server that has passed its checks.
pub struct Connected {
    /// What sends the load.
    pub backend: Box<dyn Backend + Send>,
    /// The plan, fitted to this server.
    pub ready: PreparedRun,
}

impl TargetSpec {
    /// All that can be worked out without a server. `draft` has been through [`Self::apply`].
    pub fn offline(&self, draft: UnresolvedPlan, budget: Budget) -> Result<PreparedRun, Error> {
        let place = self.tokenizer.as_ref().filter(|_| draft.rows.is_some());
        let tokenizer =
            place.map(|place| Tokenizer::open(place, &Hub::from_env())).transpose().map_err(Error::usage)?;
        let profile = self.profile()?;
        let server = profile.as_ref().map(Profile::server_info).unwrap_or_default();
        let mut ready = PreparedRun::without_checks(draft, tokenizer.as_ref(), server, budget)?;
        ready.warnings.extend(profile.iter().flat_map(|profile| profile.caveats(ready.plan.repeat.get())));
        Ok(ready)
    }

    /// `draft` has been through [`Self::apply`].
    pub fn connect(
        &self,
        draft: UnresolvedPlan,
        budget: Budget,
        salt: u64,
        max_time: Option<Nanos>,
    ) -> Result<Connected, Error> {
        self.connect_through(None, draft, budget, salt, max_time)
    }

    /// With a `launcher`, its shards send the load.
    pub fn connect_through(
        &self,
        launcher: Option<Launcher>,
        mut draft: UnresolvedPlan,
        budget: Budget,
        salt: u64,
        max_time: Option<Nanos>,
    ) -> Result<Connected, Error> {
        if budget.prices != Prices::default() {
            draft.plan.telemetry.token_prices = Some(budget.prices);
        }
        let servers = self.accesses()?;
        let mut accesses = servers.iter().cloned();
        let Some(access) = accesses.next() else {
            let backend = Box::new(Simulator::new(self.profile()?.unwrap_or_default()));
            return Ok(Connected { backend, ready: self.offline(draft, budget)? });
        };
        let plan = draft.plan.clone();
        let most_sent = match (plan.warmup, plan.length, plan.shape.rate()) {
            (RunLength::Requests(warmup), RunLength::Requests(measured), Some(_)) => warmup.saturating_add(measured),
            _ => u64::MAX,
        };
        let width = plan.own_shape().width().filter(|_| launcher.is_none());
        // Each has a poll, a timer and a waker, and a handle on the poll for each replica.
        let of_threads = self.io_threads.map_or(0, |count| u64::from(count.get()) * (3 + servers.len() as u64));
        tailmark_host::system::reserve_descriptors(most_sent.min(width.unwrap_or(0).into()) + of_threads)?;
        let threads =
            self.io_threads.and_then(|count| count.try_into().ok()).map_or(Threads::AsNeeded, Threads::Exactly);
        let mut client = Client::new(access, threads)?;
        accesses.try_for_each(|access| client.add_replica(access))?;
        let max_time = max_time.unwrap_or(Nanos::MAX);
        let (hub, extra_body) = (Hub::from_env(), self.extra_body()?);
        let preflight = Preflight {
            wait: self.wait.min(max_time),
            max_time,
            tokenizer: self.tokenizer.as_deref(),
            hub: &hub,
            extra_body: &extra_body,
            salt,
        };
        let mut ready = preflight.run(&mut client, draft, budget)?;
        let wanted = TelemetrySources::of(&self.telemetry, &servers)?;
        let backend: Box<dyn Backend + Send> = match launcher {
            Some(launcher) => {
                let coordinator = launcher.launch(&servers, threads, plan, &mut ready)?;
                Box::new(wanted.attach(DistributedBackend::new(client, coordinator), &mut ready))
            }
            // One shard's samples serve for all.
            None if plan.shard_id().index() > 0 => Box::new(client),
            None => Box::new(wanted.attach(client, &mut ready)),
        };
        Ok(Connected { backend, ready })
    }

    /// To the first server, for questions beside the load. `None` for the simulator.
    pub fn client(&self) -> Result<Option<Client>, Error> {
        Ok(self.accesses()?.into_iter().next().map(|access| Client::new(access, Threads::AsNeeded)).transpose()?)
    }
}
