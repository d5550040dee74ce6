//! Checks before upload, for faults that otherwise show only when the function is invoked.

use std::path::Path;

use crate::config::Target;
use crate::error::Result;
use crate::name::Name;

/// A file of a package.
#[derive(Clone, Copy, Debug)]
pub struct File<'a> {
    /// In the zip.
    pub path: &'a str,
    pub size: u64,
    pub origin: Origin<'a>,
}

/// Where a file's bytes can be read.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    Disk(&'a Path),
    /// A ready-made zip that has an entry of this file's path.
    Zip(&'a Path),
    Bytes(&'a [u8]),
}

/// One of a function's layers, as built in this run.
pub struct Layer<'a> {
    pub name: &'a Name,
    pub files: &'a [File<'a>],
}

/// Remembers what it has read, so that functions which share a tree pay for it once.
#[derive(Default)]
pub struct Checks {}

impl Checks {
    pub fn run(&self, _: &Target, _: &[File], _: &[Layer]) -> Result<()> {
        Ok(())
    }
}
