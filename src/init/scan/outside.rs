//! Finds the code of a function whose zip is built by a script, or before Terraform runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::found::FoundFunction;
use super::handlers::Handler;
use super::projects;
use super::tree::{self, RepositoryFiles};
use crate::log::OrLog as _;
use crate::terraform::config::Block;

const GUESSED: &str =
    "check that `source` is its code, since Terraform names only what a build makes";

/// Clues to where a function's code is.
pub struct Hints<'a> {
    /// The folders that the build names, and the one that holds its output.
    pub folders: Vec<PathBuf>,
    /// The zip or the folder that Terraform is given.
    pub output: Option<&'a Path>,
    /// Whether Terraform itself runs a script that builds it.
    pub has_script: bool,
    pub block: &'a Block,
}

/// Guesses a function's source from the zip's name, the build or the block's name. It takes a
/// folder only if that is the one match: a wrong guess would deploy one function's code as
/// another's.
pub fn infer_source(
    tree: &RepositoryFiles,
    function: &mut FoundFunction,
    handlers: &[Handler],
    hints: &Hints,
) {
    if let Some((project, builder)) = projects::of_handler(tree, function) {
        (function.source, function.build) = (Some(project), Some(builder));
        return;
    }
    let suited: Vec<&Handler> = handlers
        .iter()
        .filter(|found| !function.is_layer && found.suits(function))
        .collect();
    let zip_name = hints
        .output
        .filter(|path| tree::is_archive(path))
        .map(tree::stem);
    let is_named = |dir: &Path, name: &str| plain(tree::file_name(dir)) == plain(name);
    let clues: [&dyn Fn(&Handler) -> bool; 3] = [
        &|found| {
            hints
                .folders
                .iter()
                .any(|hint| hint == found.home || hint == tree::folder(found.file))
        },
        &|found| zip_name.is_some_and(|name| is_named(found.home, name)),
        &|found| is_named(found.home, hints.block.name()),
    ];
    let chosen = clues
        .iter()
        .map(|fits| {
            suited
                .iter()
                .filter(|found| fits(found))
                .collect::<Vec<_>>()
        })
        .find(|fitting| !fitting.is_empty());
    if let Some([found]) = chosen.as_deref() {
        take(function, found);
    } else if let Some(folder) = zip_name.and_then(|name| folder_named(tree, function, name)) {
        function.keep_layout(&folder);
        function.source = Some(folder);
    } else {
        let is_made_beforehand = if hints.has_script { None } else { hints.output };
        let meanwhile = is_made_beforehand.map(|output| format!(". Until then a plan needs `{}`, so add the step that makes it to `.github/lambdaseal-jobs.yml`", tree.show(output)));
        return function.unresolved(format!(
            "set `source` to its code, and `command` if it needs building{}",
            meanwhile.unwrap_or_default()
        ));
    }
    function.remark = Some(GUESSED);
}

/// Normalises a name, so that `list-orders`, `list_orders` and `listOrders` are equal.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

fn take(function: &mut FoundFunction, found: &Handler) {
    let is_compiled = found.function.compiler().is_some();
    function.source = if is_compiled || found.function.handler == function.handler {
        found.function.source.clone()
    } else {
        Some(found.handler_root(function))
    };
    function.main = found.function.main.clone();
    function.build = found.function.build;
    function.detected_compiler = found.function.detected_compiler;
    if let Some(advice) = &found.function.missing {
        function.unresolved(advice);
    }
}

/// The one folder with the zip's name that has the function's handler, or a layer's libraries.
fn folder_named(tree: &RepositoryFiles, function: &FoundFunction, name: &str) -> Option<PathBuf> {
    let files = tree
        .files_under(&tree.root)
        .filter(|file| !tree.is_sample(file));
    let folders: BTreeSet<&Path> = files
        .flat_map(|file| tree.upward(tree::folder(file)))
        .collect();
    let name = plain(name);
    let mut fitting = folders
        .into_iter()
        .filter(|dir| plain(tree::file_name(dir)) == name)
        .filter(|dir| {
            if function.is_layer {
                let libraries = function.code_folder();
                !libraries.is_empty() && tree.has(&dir.join(libraries))
            } else {
                function.has_handler_in(tree, dir)
            }
        });
    let folder = fitting.next()?;
    fitting.next().is_none().then(|| folder.to_owned())
}

/// Completes a function that is built before Terraform runs, in a way that cannot be read here.
/// `layers` says whether it has any, in which case they may hold its dependencies.
pub fn complete(
    tree: &RepositoryFiles,
    function: &mut FoundFunction,
    old_zip: Option<&Path>,
    has_layers: bool,
) {
    let Some(source) = function.shipped_source() else {
        return;
    };
    let own = function.manifest_in(tree, &source);
    if own.is_none() && !has_layers && !function.is_layer {
        // As with `lambdas/requirements.txt` beside `lambdas/orders/` and `lambdas/refunds/`.
        let beside = tree.upward(&source).nth(1);
        function.manifest = beside.and_then(|dir| function.manifest_in(tree, dir));
    }
    if own.is_some() || function.manifest.is_some() {
        return;
    }
    // With nothing to install, all that the old zip has must be in the source.
    let folder = if source.is_file() {
        tree::folder(&source)
    } else {
        &source
    };
    let names = old_zip
        .filter(|zip| zip.is_file())
        .and_then(names_in)
        .unwrap_or_default();
    let absent = names
        .iter()
        .filter(|name| !name.contains("__pycache__") && !folder.join(name).exists());
    let absent: BTreeSet<&str> = absent
        .filter_map(|name| name.split_inclusive('/').next())
        .collect();
    if !absent.is_empty() {
        let absent: Vec<&str> = absent.into_iter().collect();
        function.unresolved(format!(
            "its zip has `{}`, which its source lacks: set `include`, `manifest` or `command`",
            absent.join("`, `")
        ));
    }
}

fn names_in(zip: &Path) -> Option<Vec<String>> {
    let file = fs_err::File::open(zip).or_log("open the old zip")?;
    let mut archive = zip::ZipArchive::new(file).or_log("read the old zip")?;
    let count = archive.len();
    let name = |index| {
        Some(
            archive
                .by_index_raw(index)
                .or_log("read the old zip")?
                .enclosed_name()?
                .to_string_lossy()
                .into_owned(),
        )
    };
    Some((0..count).filter_map(name).collect())
}
