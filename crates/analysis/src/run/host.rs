//! Whether other processes competed with the client and the server for their machine's cores.

use tailmark_core::{HostLoad, Warning, WarningCode};

/// Less is the ordinary background of a machine.
const MIN_OTHER_CORES: f64 = 0.5;
/// Of the cores. Past it, shared caches and clock speed suffer even while cores are idle.
const MAX_OTHER_SHARE: f64 = 0.25;
const SATURATED_SHARE: f64 = 0.9;

pub(super) fn warning(HostLoad { cores, busy_cpu, other_cpu }: HostLoad) -> Option<Warning> {
    let is_saturated = busy_cpu >= SATURATED_SHARE * f64::from(cores);
    let message = match other_cpu {
        Some(other) if other >= MIN_OTHER_CORES && (is_saturated || other >= MAX_OTHER_SHARE * f64::from(cores)) => {
            format!(
                "other processes used {other:.1} of the {cores} cores that client and server share, which may have slowed \
                 both; stop them, and measure again"
            )
        }
        None if is_saturated => format!(
            "{busy_cpu:.1} of the {cores} cores that client and server share were busy, and the server's part of that is \
             not visible; see that nothing else runs there"
        ),
        _ => return None,
    };
    Some(Warning::new(WarningCode::BusyHost, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_load_that_can_slow_the_server_is_reported() {
        let warns = |cores, busy_cpu, other_cpu| warning(HostLoad { cores, busy_cpu, other_cpu }).is_some();
        assert!(warns(2, 1.2, Some(1.0)) && warns(16, 15.9, Some(1.0)) && warns(2, 1.95, None));
        assert!(!warns(2, 2.0, Some(0.1)) && !warns(64, 9.0, Some(3.0)) && !warns(2, 1.0, None));
    }
}
