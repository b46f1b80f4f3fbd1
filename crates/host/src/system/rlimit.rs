//! Room for one descriptor a connection.

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// For files, pipes and the event loops.
pub const SPARE_DESCRIPTORS: u64 = 64;
/// macOS reports no hard limit, and refuses a soft one above this.
const MACOS_MAX: u64 = 10_240;
const TYPICAL_TABLE: u64 = 32_768;

#[derive(Debug, thiserror::Error)]
#[error(
    "this load needs {needed} open files, and this machine allows {allowed}; raise `ulimit -Hn`, or lower the load"
)]
pub struct TooFewDescriptors {
    needed: u64,
    allowed: u64,
}

/// Raises the limit on open files as far as it goes, and fails if `connections` still don't fit.
pub fn reserve_descriptors(connections: u64) -> Result<(), TooFewDescriptors> {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return Ok(()) };
    let raise = |limit: &u64| *limit > soft && setrlimit(Resource::RLIMIT_NOFILE, *limit, hard).is_ok();
    let allowed = [hard, MACOS_MAX.min(hard)].into_iter().find(raise).unwrap_or(soft);
    let needed = connections + SPARE_DESCRIPTORS;
    if needed > allowed {
        return Err(TooFewDescriptors { needed, allowed });
    }
    // Linux stalls a threaded process for milliseconds each time its descriptor table doubles, so grow it now.
    let highest = (2 * needed).max(TYPICAL_TABLE).min(allowed) - 1;
    if let Ok(copy) = fcntl(std::io::stderr(), FcntlArg::F_DUPFD_CLOEXEC(highest as i32)) {
        let _ = nix::unistd::close(copy);
    }
    Ok(())
}
