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
    // Other errors come from a machine without IPv6.
    let is_taken = |at: IpAddr| TcpListener::bind((at, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
    let v4 = [Ipv4Addr::LOCALHOST, Ipv4Addr::UNSPECIFIED].map(IpAddr::V4);
    let v6 = [Ipv6Addr::LOCALHOST, Ipv6Addr::UNSPECIFIED].map(IpAddr::V6);
    !v4.into_iter().chain(v6).any(is_taken)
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
