//! The machines at both ends: their hardware, limits and software.

mod hash;
mod image;
mod machine;
mod model_size;
mod network;
pub(crate) mod processes;
mod provenance;
mod requirements;
pub mod resources;

pub use hash::hash_file;
pub use machine::machine;
pub use model_size::{PrecisionOverride, read_model_memory};
pub use network::{NetworkInterface, interface_to};
pub use provenance::{LaunchInfo, ProvenanceInputs, ServerLocation, own_command, record_arguments, server_location};
pub use requirements::{DriverVersion, HostRequirements};
pub use resources::{SPARE_DESCRIPTORS, TooFewDescriptors, reserve_descriptors};
