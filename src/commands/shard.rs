//! `tailmark shard`, which a `--launcher` starts on each machine.

use crate::exit::Outcome;

pub fn run() -> Outcome {
    tailmark::distributed::serve_as_shard()?;
    Ok(())
}
