//! One invocation of an experiment: its host, its limits on time and cost, and its saved result.

use tailmark_analysis::result::experiment::{Experiment, ExperimentStop, Host, Invocation};
use tailmark_core::{Nanos, Warning, WarningCode};

use super::config::ExperimentConfig;
use super::env::ExperimentEnv;
use crate::event::Event;

const SECONDS_PER_HOUR: f64 = 3600.0;

/// It knows nothing of the order of runs, so any protocol that restarts servers can be built on it.
pub(crate) struct Session<'a> {
    pub config: &'a ExperimentConfig,
    pub env: &'a mut dyn ExperimentEnv,
    pub result: &'a mut Experiment,
    /// When the present host's setup began.
    host_since: Option<Nanos>,
}

impl<'a> Session<'a> {
    pub fn begin(config: &'a ExperimentConfig, env: &'a mut dyn ExperimentEnv, result: &'a mut Experiment) -> Self {
        (result.partial, result.stopped) = (true, None);
        result.warnings.retain(|warning| warning.code != WarningCode::CannotSave);
        result.sittings.push(Invocation { started_at: env.now(), hours: 0.0 });
        let mut session = Self { config, env, result, host_since: None };
        session.save();
        session
    }

    pub fn end(mut self, is_partial: bool) {
        self.release_host();
        (self.result.partial, self.result.stopped) = (is_partial, self.result.stopped.filter(|_| is_partial));
        self.save();
    }

    /// Sets one up only when a run needs it, so that an experiment with nothing left to do costs nothing.
    pub fn ensure_host(&mut self) -> bool {
        for attempt in 1..=self.config.host_attempts.unwrap_or(1) {
            if self.host_since.is_none() && self.check_limits().is_none() {
                self.try_host(attempt);
            }
        }
        if self.host_since.is_none() && self.check_limits().is_none() {
            self.result.stopped = Some(ExperimentStop::NoHost);
        }
        self.host_since.is_some()
    }

    fn try_host(&mut self, attempt: u32) {
        if self.config.host_attempts.is_some() {
            self.env.emit(Event::HostRequested { attempt });
        }
        let (index, price_per_hour) = (self.result.hosts.len(), self.config.price_per_hour);
        self.host_since = Some(self.env.elapsed());
        self.result.hosts.push(Host { price_per_hour, ..Host::default() });
        self.save();
        let deadline = self.deadline();
        let host = self.env.provision_host(index + 1, deadline);
        self.result.hosts[index] = Host { price_per_hour: host.price_per_hour.or(price_per_hour), ..host };
        if let Some(why) = &self.result.hosts[index].refused {
            self.env.emit(Event::HostRefused(why));
            self.release_host();
        }
    }

    fn release_host(&mut self) {
        if self.host_since.is_none() {
            return;
        }
        self.save();
        if let Some((problem, host)) = self.env.release_host().zip(self.result.hosts.last_mut()) {
            host.teardown_failed = true;
            self.result.warnings.push(Warning::new(WarningCode::Cleanup, problem));
        }
        self.update_cost();
        self.host_since = None;
    }

    fn update_cost(&mut self) {
        let (now, result) = (self.env.elapsed(), &mut *self.result);
        if let Some(invocation) = result.sittings.last_mut() {
            invocation.hours = now.secs() / SECONDS_PER_HOUR;
        }
        if let Some((host, since)) = result.hosts.last_mut().zip(self.host_since) {
            host.hours = (now - since).secs() / SECONDS_PER_HOUR;
        }
        result.cost.hours = result.sittings.iter().map(|invocation| invocation.hours).sum();
        let of_hosts = result.hosts.iter().filter_map(|host| Some(host.hours * host.price_per_hour?));
        let of_tokens = self.config.token_prices.map(|prices| result.cost.tokens.cost(prices));
        result.cost.dollars = of_hosts.chain(of_tokens).reduce(|a, b| a + b);
    }

    /// The time until `max_time` is reached, and until `max_cost` is.
    fn time_left(&mut self) -> [Nanos; 2] {
        self.update_cost();
        let of_hours = |hours: f64| Nanos::from_secs_f64(hours * SECONDS_PER_HOUR);
        let (cost, price) = (self.result.cost, self.result.hosts.last().and_then(|host| host.price_per_hour));
        let by_cost = self.config.max_cost.map(|max| match max - cost.dollars.unwrap_or(0.0) {
            ..=0.0 => Nanos::ZERO,
            left => of_hours(left / price.unwrap_or(0.0)),
        });
        [self.config.max_time.map(|max| max - of_hours(cost.hours)), by_cost].map(|left| left.unwrap_or(Nanos::MAX))
    }

    pub fn deadline(&mut self) -> Nanos {
        let [by_time, by_cost] = self.time_left();
        self.env.elapsed() + by_time.min(by_cost)
    }

    /// Records and returns why the experiment must stop, if it must.
    pub fn check_limits(&mut self) -> Option<ExperimentStop> {
        // Hours are stored as a fraction, which may leave a moment over at the deadline.
        let [no_time, no_money] = self.time_left().map(|left| left < Nanos::from_millis(1));
        let stops = [
            self.result.stopped,
            self.env.is_interrupted().then_some(ExperimentStop::Interrupted),
            no_time.then_some(ExperimentStop::MaxHours),
            no_money.then_some(ExperimentStop::MaxCost),
        ];
        self.result.stopped = stops.into_iter().flatten().next();
        self.result.stopped
    }

    pub fn save(&mut self) {
        self.update_cost();
        if let Err(error) = self.env.save(self.result)
            && self.result.stopped.replace(ExperimentStop::CannotSave) != Some(ExperimentStop::CannotSave)
        {
            self.result.warnings.push(Warning::new(WarningCode::CannotSave, error.to_string()));
        }
    }
}
