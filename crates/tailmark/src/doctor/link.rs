//! The network.

pub use tailmark_host::system::{NetworkInterface, interface_to as to};
