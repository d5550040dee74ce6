//! Warnings that many functions would share, printed once in a run.

use std::collections::HashSet;
use std::sync::Mutex;

use crate::name::Name;
use crate::package::parallel::lock;
use crate::ui;

#[derive(Default)]
pub struct Warnings(Mutex<HashSet<String>>);

impl Warnings {
    /// Warns for the first function that has this fault.
    pub fn once(&self, function: &Name, fault: String) {
        if lock(&self.0).insert(fault.clone()) {
            ui::warn(format!("`{function}`: {fault}"));
        }
    }
}
