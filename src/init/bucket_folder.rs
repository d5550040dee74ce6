//! Recognises a folder in which `init` has written the bucket's stack.

use std::path::Path;

use crate::text;

pub const MAIN: &str = include_str!("../../examples/bucket/main.tf");

/// Whether a folder holds the bucket's stack. The workflows must not apply the roles that they run as.
pub fn is_bucket_stack(dir: &Path) -> bool {
    let main = text::read(&dir.join("main.tf"), 1_000_000);
    main.is_ok_and(|main| main.lines().next() == MAIN.lines().next())
}
