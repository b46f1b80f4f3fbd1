//! `tailmark shard`, which a `--launcher` starts on each machine.

use tailmark::distributed::{WorkerChannel, launched_as};
use tailmark::{PreparedRun, RepeatRunner, ShardConfig, UnresolvedPlan};
use tailmark_core::{Backend, BackendError};
use tailmark_http::Client;
use tailmark_workload::corpus::RawCorpus;
use tailmark_workload::{Hub, Tokenizer};

use crate::exit::{CliError, Exit, Outcome};

pub fn run() -> Outcome {
    let id = launched_as(&|name| std::env::var(name).ok()).map_err(CliError::usage)?;
    let Some((post, kit)) = WorkerChannel::open(id) else { return Ok(Exit::NoMeasurement) };
    let (mut client, ready) = match kit.map_err(CliError::usage).and_then(unpack) {
        Ok(unpacked) => unpacked,
        Err(fault) => {
            post.refuse(fault.message);
            return Ok(fault.exit);
        }
    };
    post.serve(|order, salt, observer| {
        let connections = order.plan.own_shape().width().filter(|_| order.plan.shape.rate().is_none());
        tailmark_host::system::reserve_descriptors(connections.unwrap_or(0).into())
            .map_err(|error| BackendError(error.to_string()))?;
        let protocol = RepeatRunner { plan: order.plan, ..RepeatRunner::plain(&ready) };
        client.run(order, protocol.source(order.index, salt).as_ref(), observer)
    });
    Ok(Exit::Fine)
}

fn unpack(kit: ShardConfig) -> Result<(Client, PreparedRun), CliError> {
    let mut servers = kit.servers.into_iter();
    let mut client =
        Client::new(servers.next().ok_or_else(|| CliError::usage("it was given no server"))?, kit.threads)?;
    servers.try_for_each(|server| client.add_replica(server))?;
    let unreached = |why| CliError::no_measurement(format!("{why}; give a --url that every machine can reach"));
    client.adopt(kit.server).map_err(unreached)?;
    let rows = kit.reading.as_ref().map(RawCorpus::load).transpose()?;
    if rows.as_ref().map(|rows| &rows.origin().sha256) != kit.draft.corpus.as_ref().map(|corpus| &corpus.sha256) {
        return Err(CliError::usage("its copy of the corpus is another file"));
    }
    let tokenizer = kit.tokenizer.map(|place| Tokenizer::open(&place, &Hub::from_env()));
    let draft = UnresolvedPlan { plan: kit.draft, rows };
    Ok((client, PreparedRun::as_elsewhere(draft, tokenizer.transpose().map_err(CliError::usage)?, kit.calibration)?))
}
