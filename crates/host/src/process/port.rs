//! This machine's TCP ports.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};

use crate::process::LaunchError;

const TRIES: usize = 20;

/// One that nothing listens on now. Another program may still take it before the server does.
pub fn free_port() -> Result<u16, LaunchError> {
    let pick = || -> io::Result<_> { Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port()) };
    let found = (0..TRIES).filter_map(|_| pick().ok()).find(|port| is_port_free(*port));
    found.ok_or_else(|| LaunchError("this machine has no free port".into()))
}

/// Whether a server could listen on it, on whichever address it chooses.
fn is_port_free(port: u16) -> bool {
    let addresses: [IpAddr; 4] = [
        Ipv4Addr::LOCALHOST.into(),
        Ipv4Addr::UNSPECIFIED.into(),
        Ipv6Addr::LOCALHOST.into(),
        Ipv6Addr::UNSPECIFIED.into(),
    ];
    // Other errors come from a machine without IPv6.
    !addresses
        .into_iter()
        .any(|at| TcpListener::bind((at, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_free_until_something_listens() {
        let port = free_port().unwrap();
        let _listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        assert!(!is_port_free(port));
    }
}
