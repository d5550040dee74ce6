//! Apply is held to what was reviewed, with real Terraform against moto.

mod applied;
mod functions;
mod pins;
mod refused;
mod stacks;
mod team;
