//! Runs the real CLI against wiremock. Needs only Rust.

#[path = "../support/mod.rs"]
mod support;

mod action;
mod checks;
mod code_diff;
mod comment;
mod config;
mod gate;
mod github;
mod init;
mod invoke;
mod matching;
mod package;
mod policy;
mod project;
mod prune;
mod recovery;
mod store;
mod verbose;
