//! `tailmark shard`, which a `--launcher` starts on each machine.

use crate::exit::{Exit, Outcome};

pub fn run() -> Outcome {
    tailmark::distributed::serve_as_shard()?;
    Ok(Exit::Fine)
}
