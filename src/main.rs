//! Reproducible Lambda zips under immutable keys, and applies held to the plan that was reviewed.

mod aws;
mod cli;
mod commands;
mod config;
mod digest;
mod error;
mod github;
mod markdown;
mod name;
mod package;
mod recovery;
mod review;
mod store;
mod terraform;
mod text;
mod ui;

use std::process::ExitCode;

fn main() -> ExitCode {
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui::error(&error);
            ExitCode::from(error.exit() as u8)
        }
    }
}
