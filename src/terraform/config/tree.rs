//! A root module with all the modules that it calls.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Block, Dialect, Module, SourceFile, Unreadable, module_files};
use crate::config::{absolute, relative};

/// Modules that each call the next one twice make a tree of any size.
const MOST_MODULES: usize = 5_000;
const MOST_NESTED: usize = 32;

/// Each module by its key: empty for the root, `api` for its call `api`, then `api.role`.
/// A module's `dir` is its `path.module`, which starts at the working directory.
/// The calls of one folder share its module.
pub type ModuleTree = BTreeMap<String, Arc<Module>>;

pub fn child_key(parent: &str, call: &str) -> String {
    match parent {
        "" => call.to_owned(),
        _ => format!("{parent}.{call}"),
    }
}

/// Reads a root module and those that it calls by a local path, or that `installed` has a folder
/// for by key. Any other is left out.
pub fn read_tree(
    root: &Path,
    dialect: Dialect,
    installed: &BTreeMap<String, PathBuf>,
) -> ModuleTree {
    let real_root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    let mut tree = ModuleTree::new();
    let mut parsed = HashMap::<PathBuf, Arc<Module>>::new();
    let mut pending = vec![(String::new(), PathBuf::from("."))];
    while let Some((key, dir)) = pending.pop() {
        let module = if tree.len() >= MOST_MODULES || key.matches('.').count() >= MOST_NESTED {
            unread(&dir, "too many modules are called")
        } else if callers(&key).any(|caller| tree.get(caller).is_some_and(|above| above.dir == dir))
        {
            unread(&dir, "the module calls itself")
        } else {
            let read = || read_module(&real_root, &dir, dialect);
            parsed.entry(dir.clone()).or_insert_with(read).clone()
        };
        for call in module.blocks_of("module") {
            let key = child_key(&key, call.name());
            let local = || {
                // As in Terraform, `..` is resolved first and links after it.
                let written = absolute(&absolute(&real_root, &dir), local_source(call)?);
                let real = written.canonicalize().unwrap_or(written);
                Some(relative(&real, &real_root).into())
            };
            if let Some(dir) = installed.get(&key).cloned().or_else(local) {
                pending.push((key, dir));
            }
        }
        tree.insert(key, module);
    }
    tree
}

/// The keys of the modules above one: the root and `a` for `a.b`.
fn callers(key: &str) -> impl Iterator<Item = &str> {
    let inner = key.match_indices('.').map(|(end, _)| &key[..end]);
    (!key.is_empty()).then_some("").into_iter().chain(inner)
}

fn read_module(root: &Path, dir: &Path, dialect: Dialect) -> Arc<Module> {
    let files = module_files(&absolute(root, dir));
    let paths = files.as_deref().unwrap_or(&[]);
    let mut module = Module::of(dir, paths, dialect, SourceFile::read);
    module.unreadable.extend(files.err());
    Arc::new(module)
}

fn unread(dir: &Path, reason: &str) -> Arc<Module> {
    let mut module = Module::default();
    module.dir = dir.to_owned();
    module.unreadable.push(Unreadable::new(dir, reason.into()));
    Arc::new(module)
}

/// The path that a `module` block calls, unless its source is remote or computed.
pub fn local_source(call: &Block) -> Option<&str> {
    let source = call.get("source")?.as_str()?;
    (source.starts_with("./") || source.starts_with("../")).then_some(source)
}
