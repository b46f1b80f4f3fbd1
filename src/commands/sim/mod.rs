//! `tailmark sim`

pub mod fit;
pub mod serve;
pub mod sweep;
