//! Finds the functions that a variable file would change, where no stack is known to take that file.
//!
//! With `runtime = var.runtime`, a lone `prod.tfvars` may be what the team deploys with. The config would
//! then get the default, and the migration would change the function.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::configuration::ScannedModules;
use super::found::FoundStack;
use super::loaded::LoadedStack;
use super::tree::RepositoryFiles;
use super::var_files;
use super::wiring::{BlockMigration, Wiring};
use crate::terraform::config::Block;

/// Each file costs one more evaluation of the stacks.
const MOST_FILES: usize = 30;

/// The first such file for each block, by the block's own file and address.
#[derive(Default)]
pub struct Doubts(BTreeMap<(PathBuf, String), String>);

impl Doubts {
    /// `wire` works out the functions of one stack.
    pub fn find(
        tree: &RepositoryFiles,
        configurations: &ScannedModules,
        stacks: &[FoundStack],
        wire: impl Fn(LoadedStack) -> Wiring,
    ) -> Self {
        let mut doubts = Self::default();
        // A file that cannot be read is noted if a stack takes it.
        let wire = |stack: &FoundStack| {
            wire(LoadedStack::new(
                tree,
                configurations,
                stack,
                &mut Vec::new(),
            ))
        };
        for stack in stacks {
            let files = var_files::unused(tree, configurations, stack);
            if files.is_empty() {
                continue;
            }
            let usual = wire(stack).moves;
            for file in files.into_iter().take(MOST_FILES) {
                let mut other = stack.clone();
                other.var_files.push(file.clone());
                let others = wire(&other).moves;
                for moved in &usual {
                    let is_same = |other: &BlockMigration| {
                        place(&other.block) == place(&moved.block)
                            && (&other.functions, &other.names) == (&moved.functions, &moved.names)
                    };
                    if !others.iter().any(is_same) {
                        doubts
                            .0
                            .entry(place(&moved.block))
                            .or_insert(tree.show(&file));
                    }
                }
            }
        }
        doubts
    }

    /// What the user must settle before the block's functions can be migrated.
    pub fn about(&self, block: &Block) -> Option<String> {
        let file = self.0.get(&place(block))?;
        Some(format!(
            "`{file}` would give it other code or settings than these: if a stack takes that file, add it to `var_files` and correct this table"
        ))
    }
}

fn place(block: &Block) -> (PathBuf, String) {
    (block.file.path.clone(), block.address.clone())
}
