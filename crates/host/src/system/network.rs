//! The network interface through which a server is reached.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::thread;
use std::time::Instant;

use nix::ifaddrs::getifaddrs;
use nix::sys::socket::SockaddrStorage;

use crate::system::resources::{SAMPLE_TIME, read};

#[derive(Clone, Debug, PartialEq)]
pub enum NetworkInterface {
    /// The address is one of this machine's own.
    Loopback,
    Interface {
        name: String,
        /// Virtual and wireless interfaces often state none.
        speed_mbit_s: Option<f64>,
        /// Its present traffic, in the busier direction.
        used_mbit_s: f64,
    },
}

/// Watches the interface for a moment, and sends nothing.
pub fn interface_to(server: SocketAddr) -> Option<NetworkInterface> {
    let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    // Connecting a datagram socket only looks up the route.
    let socket = UdpSocket::bind((any, 0)).ok()?;
    let own = socket.connect(server).and_then(|()| socket.local_addr()).ok()?.ip();
    if own.is_loopback() || own == server.ip() {
        return Some(NetworkInterface::Loopback);
    }
    let name = getifaddrs().ok()?.find(|it| it.address.as_ref().and_then(ip_of) == Some(own))?.interface_name;
    let number = |file: &str| read(&format!("/sys/class/net/{name}/{file}")).trim().parse::<f64>().ok();
    let bytes = || ["rx", "tx"].map(|way| number(&format!("statistics/{way}_bytes")).unwrap_or(0.0));
    let (began, before) = (Instant::now(), bytes());
    thread::sleep(SAMPLE_TIME);
    let moved = bytes().into_iter().zip(before).map(|(after, before)| after - before).fold(0.0, f64::max);
    let speed_mbit_s = number("speed").filter(|speed| *speed > 0.0);
    let used_mbit_s = moved * 8.0 / 1e6 / began.elapsed().as_secs_f64();
    Some(NetworkInterface::Interface { name, speed_mbit_s, used_mbit_s })
}

fn ip_of(address: &SockaddrStorage) -> Option<IpAddr> {
    address.as_sockaddr_in().map(|it| it.ip().into()).or(address.as_sockaddr_in6().map(|it| it.ip().into()))
}
