//! Prisma, whose client is generated into the user's own `node_modules` unless the schema names
//! another place. No install here has it.

use super::super::BuildJob;
use crate::config::Check;
use crate::error::{Error, Result};

pub const CLIENT: &str = "@prisma/client";

pub const ADVICE: &str = "give the Prisma schema's generator an `output` inside `source`, import \
                          the client from there, and run `prisma generate` in an earlier step";

/// Fails if the code imports the generated client through the package. A client that was generated
/// elsewhere imports only the package's `runtime` folder.
pub fn check<'a>(job: BuildJob, mut imports: impl Iterator<Item = &'a str>) -> Result<()> {
    let needs_generating = |import: &str| {
        let inside = import.strip_prefix(CLIENT);
        matches!(
            inside,
            Some("" | "/default" | "/edge" | "/index" | "/index.js")
        )
    };
    let source = job.source;
    let is_included = source
        .include
        .iter()
        .any(|included| included.from.ends_with(".prisma") || included.to.contains("node_modules"));
    let may_come_otherwise =
        is_included || source.command.is_some() || !job.target.layers.is_empty();
    let is_skipped = job.target.skip_checks.contains(&Check::Manifest);
    if may_come_otherwise || is_skipped || !imports.any(needs_generating) {
        return Ok(());
    }
    Err(Error::new(format!(
        "the code imports `{CLIENT}`, which does not work until `prisma generate` has run"
    ))
    .help(ADVICE))
}
