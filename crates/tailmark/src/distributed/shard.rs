//! The process that a launcher starts on each machine. It takes orders on standard input, and reports on standard output.

use std::io::{self, BufRead, Write};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;

use jiff::Timestamp;
use tailmark_core::{
    Backend, BackendError, Budget, Observer, Plan, RequestRecord, RunEnd, RunInput, ServerInfo, Shard, ShardId, Start,
    StopReason, Tick,
};
use tailmark_host::system::reserve_descriptors;
use tailmark_http::Client;
use tailmark_workload::corpus::RawCorpus;
use tailmark_workload::{Hub, PromptGenerator, Tokenizer};

use super::coordinator::{RELEASE, host_name};
use super::rank::launched_as;
use super::wire::{Job, Order, Report, ShardConfig, lines};
use crate::connect::client_of;
use crate::error::Error;
use crate::preflight::{PreparedRun, UnresolvedPlan};

/// Runs the orders on standard input until it ends. A failure to set up is reported to the launching process.
pub fn serve_as_shard() -> Result<(), Error> {
    let id = launched_as(&|name| std::env::var(name).ok())?;
    let (channel, config) = WorkerChannel::open(id)
        .ok_or_else(|| Error::no_measurement("a shard got no instructions from its coordinator"))?;
    match config.and_then(connect) {
        Err(error) => send(id, &Report::Failed(error.to_string())),
        Ok((mut client, ready)) => channel.serve(|input, salt, observer| {
            let connections = input.plan.own_shape().width().filter(|_| input.plan.shape.rate().is_none());
            reserve_descriptors(connections.unwrap_or(0).into()).map_err(|error| BackendError(error.to_string()))?;
            client.run(input, ready.requests(input.plan, input.index, salt).as_ref(), observer)
        }),
    }
    Ok(())
}

fn connect(config: ShardConfig) -> Result<(Client, PreparedRun), Error> {
    let mut client = client_of(&config.servers, config.threads)?;
    let unreached = |why| Error::no_measurement(format!("{why}; give a --url that every machine can reach"));
    client.adopt(config.server).map_err(unreached)?;
    let rows = config.reading.as_ref().map(RawCorpus::load).transpose()?;
    if rows.as_ref().map(|rows| &rows.origin().sha256) != config.unresolved.corpus.as_ref().map(|corpus| &corpus.sha256)
    {
        return Err(Error::usage("its copy of the corpus differs"));
    }
    let tokenizer = config.tokenizer.map(|place| Tokenizer::open(&place, &Hub::from_env()));
    let (tokenizer, unresolved) =
        (tokenizer.transpose().map_err(Error::usage)?, UnresolvedPlan { plan: config.unresolved, rows });
    let ready = PreparedRun::without_checks(unresolved, tokenizer.as_ref(), ServerInfo::default(), Budget::default())?;
    // The launching process's checks have calibrated the prompts.
    let mut writer = PromptGenerator::new(tokenizer, ready.plan.target.api);
    writer.calibrate(config.calibration);
    Ok((client, PreparedRun { writer, ..ready }))
}

struct WorkerChannel {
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
    /// `None` where the input ended first.
    fn open(id: ShardId) -> Option<(Self, Result<ShardConfig, Error>)> {
        send(id, &Report::Hello { release: RELEASE.into(), host: host_name() });
        let is_config =
            |line: &String| serde_json::from_str(line).map_or(true, |order| unless_ping(id, order).is_some());
        let config = io::stdin().lock().lines().map_while(Result::ok).find(is_config)?;
        // serde's own message might quote a secret.
        let unreadable = |_| Error::usage("its instructions can't be read; check that it is the same build");
        let (sender, orders) = mpsc::channel();
        thread::Builder::new().name("orders".into()).spawn(move || pass_on(id, &sender)).ok()?;
        Some((Self { id, orders }, serde_json::from_str(&config).map_err(unreadable)))
    }

    /// Does each run with `run`, which is given its salt, until the orders end.
    fn serve(self, mut run: impl FnMut(&RunInput, u64, &mut dyn Observer) -> Result<RunEnd, BackendError>) {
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
