//! This machine.

pub use tailmark_host::system::resources::*;
