//! Packaging's warnings: gathered during a run, printed once, and kept for the comment.

mod kind;
mod saved;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

pub use kind::Warning;
pub use saved::{ZipWarnings, save};

use super::parallel::lock;
use crate::name::Name;
use crate::ui;

/// One warning in the words that the user reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Notice {
    pub kind: Warning,
    /// Plain text, with names and settings between backticks.
    pub message: String,
}

/// The warnings of one run, each with all the functions and layers that it is about.
#[derive(Default)]
pub struct Warnings(Mutex<BTreeMap<Notice, BTreeSet<Name>>>);

impl Warnings {
    pub fn add(&self, target: &Name, kind: Warning, message: String) {
        let mut all = lock(&self.0);
        let targets = all.entry(Notice { kind, message }).or_default();
        targets.insert(target.clone());
    }

    pub fn about(&self, target: &Name) -> Vec<Notice> {
        lock(&self.0)
            .iter()
            .filter(|(_, targets)| targets.contains(target))
            .map(|(notice, _)| notice.clone())
            .collect()
    }

    /// Prints each warning once, however many functions share it.
    pub fn print(&self) {
        for (notice, targets) in lock(&self.0).iter() {
            let names: Vec<&str> = targets.iter().map(Name::as_str).collect();
            ui::warn(format!("`{}`: {}", names.join("`, `"), notice.message));
        }
    }
}
