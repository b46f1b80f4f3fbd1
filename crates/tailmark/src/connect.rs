//! From a target's settings to a backend that is ready for load.

use tailmark_core::{Backend, Budget, Nanos, Prices, RunLength, TokenUsage};
use tailmark_http::{Client, ConnectionConfig, Threads};
use tailmark_sim::{Profile, Simulator};
use tailmark_workload::{Hub, Tokenizer};

use crate::distributed::{DistributedBackend, Launcher};
use crate::driver::Driver;
use crate::error::Error;
use crate::event::{Cancel, Events};
use crate::limits::Limits;
use crate::preflight::{Preflight, PreparedRun, UnresolvedPlan};
use crate::spec::TargetSpec;

/// A server that has passed its checks.
pub(crate) struct Connected {
    pub backend: Box<dyn Backend + Send>,
    pub ready: PreparedRun,
}

impl TargetSpec {
    /// All that can be worked out without a server. `unresolved` has been through [`Self::apply`].
    pub(crate) fn offline(&self, unresolved: UnresolvedPlan, budget: Budget) -> Result<PreparedRun, Error> {
        let place = self.tokenizer.as_ref().filter(|_| unresolved.rows.is_some());
        let tokenizer =
            place.map(|place| Tokenizer::open(place, &Hub::from_env())).transpose().map_err(Error::usage)?;
        let profile = self.profile()?;
        let server = profile.as_ref().map(Profile::server_info).unwrap_or_default();
        let mut ready = PreparedRun::without_checks(unresolved, tokenizer.as_ref(), server, budget)?;
        ready.warnings.extend(profile.iter().flat_map(|profile| profile.caveats(ready.plan.repeat.get())));
        Ok(ready)
    }

    /// `unresolved` has been through [`Self::apply`]. With a `launcher`, its shards send the load.
    pub(crate) fn connect(
        &self,
        launcher: Option<Launcher>,
        mut unresolved: UnresolvedPlan,
        Limits { budget, max_time, .. }: Limits,
        salt: u64,
        cancel: &Cancel,
    ) -> Result<Connected, Error> {
        if budget.prices != Prices::default() {
            unresolved.plan.telemetry.token_prices = Some(budget.prices);
        }
        let servers = self.accesses()?;
        if servers.is_empty() {
            let backend = Box::new(Simulator::new(self.profile()?.unwrap_or_default()));
            return Ok(Connected { backend, ready: self.offline(unresolved, budget)? });
        }
        let plan = unresolved.plan.clone();
        let max_sent = match (plan.warmup, plan.length, plan.shape.rate()) {
            (RunLength::Requests(warmup), RunLength::Requests(measured), Some(_)) => warmup.saturating_add(measured),
            _ => u64::MAX,
        };
        let width = plan.own_shape().width().filter(|_| launcher.is_none());
        // Each has a poll, a timer and a waker, and a handle on the poll for each replica.
        let of_threads = self.io_threads.map_or(0, |count| u64::from(count.get()) * (3 + servers.len() as u64));
        tailmark_host::system::reserve_descriptors(max_sent.min(width.unwrap_or(0).into()) + of_threads)?;
        let mut client = client_of(&servers, self.threads())?;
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
        let mut ready = preflight.run_unless(cancel, &mut client, unresolved, budget)?;
        let backend: Box<dyn Backend + Send> = match launcher {
            Some(launcher) => {
                let coordinator = launcher.launch(&servers, self.threads(), plan, &mut ready)?;
                Box::new(self.telemetry.attach(DistributedBackend::new(client, coordinator), &servers, &mut ready)?)
            }
            // One shard's samples serve for all.
            None if plan.shard_id().index() > 0 => Box::new(client),
            None => Box::new(self.telemetry.attach(client, &servers, &mut ready)?),
        };
        Ok(Connected { backend, ready })
    }

    /// Gives a simulated plan its length, by a pilot on a simulator of its own.
    pub(crate) fn choose_simulated_length(&self, ready: &mut PreparedRun, limits: Limits) -> Result<(), Error> {
        if let Some(mut server) = self.profile()?.filter(|_| !self.is_real_server()).map(Simulator::new) {
            let (plan, events) = (&ready.plan, Events::silent());
            let mut driver = Driver { limits, ..Driver::new(ready, &mut server, &events) };
            ready.plan = driver.choose_length(plan, plan.min_runs(), 0, &mut TokenUsage::default());
        }
        Ok(())
    }

    pub(crate) fn threads(&self) -> Threads {
        self.io_threads.and_then(|count| count.try_into().ok()).map_or(Threads::AsNeeded, Threads::Exactly)
    }

    /// To the first server, for questions beside the load. `None` for the simulator.
    pub(crate) fn client(&self) -> Result<Option<Client>, Error> {
        Ok(self.accesses()?.into_iter().next().map(|access| Client::new(access, Threads::AsNeeded)).transpose()?)
    }
}

/// The first of the `servers`, with the others as its replicas.
pub(crate) fn client_of(servers: &[ConnectionConfig], threads: Threads) -> Result<Client, Error> {
    let (first, others) = servers.split_first().ok_or_else(|| Error::usage("it was given no server"))?;
    let mut client = Client::new(first.clone(), threads)?;
    others.iter().try_for_each(|other| client.add_replica(other.clone()))?;
    Ok(client)
}
