//! The process that a launcher starts on each machine.

use tailmark_core::{Backend, BackendError};
use tailmark_host::system::reserve_descriptors;
use tailmark_http::Client;
use tailmark_workload::corpus::RawCorpus;
use tailmark_workload::{Hub, Tokenizer};

use super::rank::launched_as;
use super::worker::WorkerChannel;
use crate::error::Error;
use crate::launcher::ShardConfig;
use crate::preflight::{PreparedRun, UnresolvedPlan};

/// Runs the orders on standard input until it ends. A failure to set up is reported to the launching process.
pub fn serve_as_shard() -> Result<(), Error> {
    let id = launched_as(&|name| std::env::var(name).ok())?;
    let (channel, config) = WorkerChannel::open(id).ok_or_else(|| Error::no_measurement("a shard got no orders"))?;
    match config.map_err(Error::usage).and_then(connect) {
        Err(error) => channel.refuse(error.to_string()),
        Ok((mut client, ready)) => channel.serve(|input, salt, observer| {
            let connections = input.plan.own_shape().width().filter(|_| input.plan.shape.rate().is_none());
            reserve_descriptors(connections.unwrap_or(0).into()).map_err(|error| BackendError(error.to_string()))?;
            client.run(input, ready.requests(input.plan, input.index, salt).as_ref(), observer)
        }),
    }
    Ok(())
}

fn connect(config: ShardConfig) -> Result<(Client, PreparedRun), Error> {
    let mut servers = config.servers.into_iter();
    let mut client =
        Client::new(servers.next().ok_or_else(|| Error::usage("it was given no server"))?, config.threads)?;
    servers.try_for_each(|server| client.add_replica(server))?;
    let unreached = |why| Error::no_measurement(format!("{why}; give a --url that every machine can reach"));
    client.adopt(config.server).map_err(unreached)?;
    let rows = config.reading.as_ref().map(RawCorpus::load).transpose()?;
    if rows.as_ref().map(|rows| &rows.origin().sha256) != config.draft.corpus.as_ref().map(|corpus| &corpus.sha256) {
        return Err(Error::usage("its copy of the corpus is another file"));
    }
    let tokenizer = config.tokenizer.map(|place| Tokenizer::open(&place, &Hub::from_env()));
    let draft = UnresolvedPlan { plan: config.draft, rows };
    Ok((client, PreparedRun::as_elsewhere(draft, tokenizer.transpose().map_err(Error::usage)?, config.calibration)?))
}
