//! Apply is held to what was reviewed, with real Terraform against moto.

mod applied;
mod functions;
mod inputs;
mod pins;
mod refused;
mod stacks;
pub mod team;
