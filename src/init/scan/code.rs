//! Works out the settings that give a declared function the files that it has now.

use std::path::{Path, PathBuf};

use super::found::FoundFunction;
use super::handlers::Handler;
use super::packaging::{ARCHIVE, is_script, words, zip_path};
use super::scope::{ScanScope, strings};
use super::tree::{self, RepositoryFiles};
use super::{archive, dependencies, outside, provider, script, source_path, understood};
use crate::package::anchored;
use crate::terraform::config::Block;

/// The function that a block declares. `builders` are the blocks that package it now.
pub fn function<'a>(
    tree: &RepositoryFiles,
    handlers: &[Handler],
    scope: &ScanScope<'a>,
    block: &'a Block,
    builders: &[&'a Block],
) -> FoundFunction {
    let first = |names: [&str; 2]| {
        names
            .iter()
            .find_map(|name| strings(&scope.get(block, name)).into_iter().next())
    };
    let is_layer =
        block.kind() == "aws_lambda_layer_version" || scope.get(block, "create_layer") == true;
    let architecture = first(["architectures", "compatible_architectures"]);
    let mut function = FoundFunction {
        is_layer,
        runtime: first(["runtime", "compatible_runtimes"]),
        handler: if is_layer {
            None
        } else {
            scope.text(block, "handler")
        },
        is_arm: architecture.as_deref() == Some("arm64"),
        ..FoundFunction::default()
    };
    if scope.has(block, "image_uri") && function.runtime.is_none() {
        function.is_image = true;
        function.image = scope.text(block, "image_uri");
        if !builders.is_empty() {
            function.unresolved("Terraform pushes its image, which must exist before the plan: push it in an earlier step, and set `image`");
        } else if function.image.is_none() {
            function.unresolved("set `image` to its ECR tag");
        }
        return function;
    }

    let written = written_source(tree, &mut function, scope, block, builders);
    let scripts: Vec<&Block> = builders
        .iter()
        .copied()
        .filter(|builder| is_script(builder))
        .collect();
    // A zip that Terraform builds may have been committed as well; it is not the source.
    let is_output = |path: &Path| tree::is_archive(path) && !scripts.is_empty();
    // The tree lacks installed packages, and a layer may be nothing else.
    let is_there = |path: &Path| {
        !function.inline_code.is_empty()
            || (tree.has(path) && !is_output(path))
            || (is_layer && scripts.is_empty() && dependencies::has_committed_packages(tree, path))
    };
    let has_layers =
        scope.has(block, "layers") && scope.get(block, "layers") != serde_json::json!([]);
    let is_written = written.as_deref().is_some_and(is_there);
    if is_written {
        function.source = written.clone();
    } else if function.missing.is_none() {
        function.exclude.clear();
        if let Some(manifest) =
            installed_as_layer(tree, scope, &scripts, &function, written.as_deref())
        {
            (function.source, function.manifest) = (Some(manifest.clone()), Some(manifest));
            return finished(tree, scope, block, builders, function);
        }
        let hints = outside::Hints {
            folders: hints(tree, scope, &scripts, written.clone()),
            output: written.as_deref(),
            has_script: !scripts.is_empty(),
            block,
        };
        outside::infer_source(tree, &mut function, handlers, &hints);
        function.leave_out_old_builds(tree, written.as_slice());
    }
    if !scripts.is_empty() {
        follow_scripts(tree, scope, &scripts, &mut function);
    } else if !is_written {
        outside::complete(tree, &mut function, written.as_deref(), has_layers);
    } else if let Some(source) = function.source.clone()
        && with_source_path(block, builders).is_none()
    {
        // Otherwise a step before Terraform installs them, or the runtime has them.
        let is_committed = dependencies::has_committed_packages(tree, &source);
        if has_layers || is_committed {
            function.install(tree, &source, None);
            function.counts_on_layers = !is_committed && function.build == Some("none");
        }
        if builders.iter().any(|builder| builder.kind() == ARCHIVE) {
            function.keep_layout(&source);
        }
    }
    dependencies::settle(tree, &mut function, has_layers);
    let mut function = finished(tree, scope, block, builders, function);
    if is_written && let Some(doubt) = understood::doubt_about_ignored_files(tree, &function) {
        function.unresolved(doubt);
    }
    function
}

/// Settles which of the source's files ship, and whether all about the function is understood.
fn finished<'a>(
    tree: &RepositoryFiles,
    scope: &ScanScope<'a>,
    block: &'a Block,
    builders: &[&'a Block],
    mut function: FoundFunction,
) -> FoundFunction {
    let old_zips = builders.iter().filter_map(|builder| {
        let scope = scope.beside(builder);
        Some(scope.path(&scope.text(builder, "output_path")?))
    });
    function.leave_out_old_builds(tree, &old_zips.collect::<Vec<_>>());
    function.leave_out_tests(tree);
    function.keep_committed_settings(tree);
    provider::place(scope, block, &mut function);
    if let Some(doubt) = understood::doubt(tree, scope, block, builders, &function) {
        function.unresolved(doubt);
    }
    function
}

/// The manifest of a layer that is made of nothing but its packages, as by
/// `pip install -r requirements.txt -t layer/python`.
fn installed_as_layer<'a>(
    tree: &RepositoryFiles,
    scope: &ScanScope<'a>,
    scripts: &[&'a Block],
    layer: &FoundFunction,
    written: Option<&Path>,
) -> Option<PathBuf> {
    let folder = Some(layer.code_folder()).filter(|folder| *folder == "python")?;
    let done = script::read(tree, scope, scripts, layer).ok()?;
    let is_zip = written.is_some_and(tree::is_archive);
    let fills_the_layer = |output: &PathBuf| match written {
        Some(top) if !is_zip => output.starts_with(top.join(folder)),
        _ => output.iter().any(|part| part == folder),
    };
    done.manifest.filter(|manifest| {
        tree.has(manifest) && done.shipped.is_empty() && done.outputs.iter().any(fills_the_layer)
    })
}

/// The path that Terraform is given, which may be one that only a build creates.
fn written_source<'a>(
    tree: &RepositoryFiles,
    function: &mut FoundFunction,
    scope: &ScanScope<'a>,
    block: &'a Block,
    builders: &[&'a Block],
) -> Option<PathBuf> {
    if let Some(found) = builders.iter().find(|builder| builder.kind() == ARCHIVE) {
        return archive::translate(tree, &scope.beside(found), found, block.name(), function);
    }
    if let Some(call) = with_source_path(block, builders) {
        let scope = scope.beside(call);
        return source_path::translate(tree, &scope, &scope.get(call, "source_path"), function);
    }
    let mut uploaded = builders.iter();
    (uploaded.find_map(|object| zip_path(&scope.beside(object), object)))
        .or_else(|| zip_path(scope, block))
}

/// The call of terraform-aws-modules/lambda that builds the zip: the function's own, or another.
fn with_source_path<'a>(block: &'a Block, builders: &[&'a Block]) -> Option<&'a Block> {
    let mut calls = [block].into_iter().chain(builders.iter().copied());
    calls.find(|call| call.get("source_path").is_some())
}

/// Makes the function install and ship what its scripts do, or notes that they do more.
fn follow_scripts<'a>(
    tree: &RepositoryFiles,
    scope: &ScanScope<'a>,
    scripts: &[&'a Block],
    function: &mut FoundFunction,
) {
    let Some(source) = function.source.clone() else {
        function.script_does_more = true;
        return;
    };
    let is_compiled = function.compiler().is_some();
    // A builder that compiles ships its output alone, and would lose a file that is copied beside it.
    let is_lost = |path: &&PathBuf| is_compiled || !path.starts_with(&source);
    let done = script::read(tree, scope, scripts, function).and_then(|done| {
        match done.shipped.iter().find(is_lost) {
            Some(path) => Err(format!("its script adds `{}` to the zip", tree.show(path))),
            None => Ok(done),
        }
    });
    let done = match done {
        Ok(done) => done,
        Err(reason) => {
            function.script_does_more = true;
            // The command takes the builder's place.
            (function.build, function.main, function.missing) = (None, None, None);
            return function.unresolved(format!(
                "{reason}: set `command` to do the same and fill `$LAMBDASEAL_OUT`"
            ));
        }
    };
    if is_compiled {
        return;
    }
    function.makes_executable |= done.changes_modes;
    if !done.shipped.is_empty() && !done.shipped.contains(&source) {
        let is_shipped = |child: &PathBuf| done.shipped.iter().any(|path| path.starts_with(child));
        let left_out = tree
            .children(&source)
            .into_iter()
            .filter(|child| !is_shipped(child));
        function
            .exclude
            .extend(left_out.map(|child| anchored(tree::file_name(&child))));
    }
    function.leave_out_old_builds(tree, &done.outputs);
    function.exclude.extend(done.excludes);
    function.install(tree, &source, done.manifest);
    if function.build == Some("none") {
        function.remark = Some(
            "Terraform did not install its dependencies: remove `build` to have them installed",
        );
    }
}

/// The folders that a build's scripts name, and the one that holds its missing output.
fn hints<'a>(
    tree: &RepositoryFiles,
    scope: &ScanScope<'a>,
    scripts: &[&'a Block],
    output: Option<PathBuf>,
) -> Vec<PathBuf> {
    let text: String = scripts
        .iter()
        .map(|block| scope.beside(block).all_text(&block.body))
        .collect();
    let named = words(&text)
        .map(|word| scope.path(word))
        .filter(|path| tree.has(path));
    let above = output.and_then(|path| {
        tree.upward(&path)
            .find(|dir| tree.has(dir))
            .map(Path::to_owned)
    });
    let folder = |path: PathBuf| {
        if path.is_file() {
            tree::folder(&path).to_owned()
        } else {
            path
        }
    };
    named.chain(above).map(folder).collect()
}
