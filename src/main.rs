//! Reproducible Lambda zips under immutable keys, and applies held to the plan that was reviewed.

mod aws;
mod cli;
mod commands;
mod config;
mod deploy;
mod digest;
mod drift;
mod error;
mod gate;
mod git;
mod github;
mod init;
mod inventory;
mod invoke;
mod log;
mod markdown;
mod mask;
mod memo;
mod name;
mod package;
mod prune;
mod records;
mod recovery;
mod release;
mod report;
mod status;
mod store;
mod terraform;
mod text;
mod transport;
mod ui;

use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(exit) = invoke::supervisor::run_if_asked() {
        return exit;
    }
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    use_only_built_in_name_services();
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui::error(&error);
            ExitCode::from(error.exit() as u8)
        }
    }
}

/// A static glibc would load the modules in the host's `nsswitch.conf`, which are built for the
/// host's glibc and can crash it.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[expect(unsafe_code)]
fn use_only_built_in_name_services() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that live for ever, and no other thread has started.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
