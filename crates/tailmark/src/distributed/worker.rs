//! A shard's side of the launcher: it takes orders on standard input, and reports on standard output.

use std::io::{self, BufRead, Write};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tailmark_core::{
    BackendError, Observer, Plan, RequestRecord, RunEnd, RunInput, Shard, ShardId, Start, StopReason, Tick,
};
use tailmark_host::process::LaunchError;

use crate::distributed::coordinator::{RELEASE, host_name};
use crate::distributed::wire::{Job, Order, Report, lines};

pub struct WorkerChannel {
    id: ShardId,
    orders: Receiver<Order>,
}

/// A failure to write needs no answer: the launcher has gone, and standard input ends too.
fn send(from: ShardId, report: &Report) {
    let json = serde_json::to_string(report).expect("a report is plain data");
    let mut output = io::stdout().lock();
    let _ = lines(from, &json).try_for_each(|line| output.write_all(line.as_bytes()));
}

/// Answers at once, whatever the rest of the process is doing. Gives any other order back.
fn unless_ping(id: ShardId, order: Order) -> Option<Order> {
    let Order::Ping(number) = order else { return Some(order) };
    send(id, &Report::Pong(number, Timestamp::now()));
    None
}

fn pass_on(id: ShardId, orders: &Sender<Order>) {
    let all = io::stdin().lock().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
    let _ = all.filter_map(|order| unless_ping(id, order)).try_for_each(|order| orders.send(order));
}

impl WorkerChannel {
    /// With the config that [`super::Coordinator::launch`] was given. `None` where the input ended first.
    pub fn open<K: DeserializeOwned>(id: ShardId) -> Option<(Self, Result<K, LaunchError>)> {
        send(id, &Report::Hello { release: RELEASE.into(), host: host_name() });
        let is_config =
            |line: &String| serde_json::from_str(line).map_or(true, |order| unless_ping(id, order).is_some());
        let config = io::stdin().lock().lines().map_while(Result::ok).find(is_config)?;
        // serde's own message might quote a secret.
        let config = serde_json::from_str(&config)
            .map_err(|_| LaunchError("its orders can't be read; is it the same build?".into()));
        let (sender, orders) = mpsc::channel();
        thread::Builder::new().name("orders".into()).spawn(move || pass_on(id, &sender)).ok()?;
        Some((Self { id, orders }, config))
    }

    pub fn refuse(self, why: String) {
        send(self.id, &Report::Failed(why));
    }

    /// Does each run with `run`, which is given its salt, until the orders end.
    pub fn serve(self, mut run: impl FnMut(&RunInput, u64, &mut dyn Observer) -> Result<RunEnd, BackendError>) {
        send(self.id, &Report::Ready);
        // An order to start or stop that comes between runs was for an earlier one.
        for job in self.orders.iter().filter_map(|order| if let Order::Run(job) = order { Some(job) } else { None }) {
            let Job { plan, index, tag, salt, budget, shards } = *job;
            let Ok(id) = ShardId::new(self.id.index(), shards) else { continue };
            let plan = Plan { shard: Some(Shard { id, timetable: None }), ..plan };
            let order = RunInput { plan: &plan, index, tag: &tag, budget: budget.part(plan.own_share()) };
            let report = match run(&order, salt, &mut &self) {
                Ok(RunEnd { window, stop, load_stopped, spent, client, .. }) => {
                    Report::Ended { window, stop, load_stopped, spent, client }
                }
                Err(error) => Report::Failed(error.0),
            };
            send(self.id, &report);
        }
    }
}

impl Observer for &WorkerChannel {
    fn start(&mut self) -> Start {
        send(self.id, &Report::Ready);
        match self.orders.recv() {
            Ok(Order::Go(times)) => {
                times.get(self.id.index() as usize).copied().map_or(Start::Never(StopReason::Killed), Start::At)
            }
            Ok(Order::Stop(stop)) => Start::Never(stop),
            _ => Start::Never(StopReason::Killed),
        }
    }

    fn record(&mut self, record: RequestRecord) {
        send(self.id, &Report::Record(Box::new(record)));
    }

    fn tick(&mut self, tick: Tick) -> Option<StopReason> {
        send(self.id, &Report::Tick(tick));
        match self.orders.try_recv() {
            Ok(Order::Stop(stop)) => Some(stop),
            Err(TryRecvError::Disconnected) => Some(StopReason::Killed),
            _ => None,
        }
    }
}
