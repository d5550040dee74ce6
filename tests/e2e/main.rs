//! Runs the real CLI with real tools. `tests/e2e/run` installs and starts them.

#[path = "../support/mod.rs"]
mod support;

mod archive;
mod bucket;
mod builders;
mod cases;
mod compatibility;
mod contracts;
mod environments;
mod examples;
mod gate;
mod init;
mod invoke;
mod messages;
mod plans;
mod recovery;
mod releases;
mod rig;
mod shown;
mod simulation;
mod stacks;
mod team;
mod versions;
mod workflow;
