//! Translates an `archive_file` block into a function's settings.

use std::path::{Path, PathBuf};

use hcl_edit::expr::Expression;
use hcl_edit::template::Element;

use super::found::FoundFunction;
use super::scope::{ScanScope, strings};
use super::tree::{self, RepositoryFiles};
use crate::name::Name;
use crate::terraform::config::{Block, attribute};

/// What a `source` block puts in the zip.
enum ArchiveSourceContent {
    File(PathBuf),
    /// Code that is written in the block itself.
    Text(String),
}

/// Fills in the settings, and returns the source. `name` names the folder for any inline code.
pub fn translate(
    tree: &RepositoryFiles,
    scope: &ScanScope,
    archive: &Block,
    name: &str,
    function: &mut FoundFunction,
) -> Option<PathBuf> {
    if let Some(path) = ["source_dir", "source_file"]
        .iter()
        .find_map(|key| scope.text(archive, key))
    {
        let excludes = strings(&scope.get(archive, "excludes")).into_iter();
        function.exclude = excludes
            .map(|path| format!("/{}", path.trim_start_matches("./")))
            .collect();
        let mode = scope.text(archive, "output_file_mode");
        let mode = mode.and_then(|octal| u32::from_str_radix(&octal, 8).ok());
        function.makes_executable = mode.is_some_and(|mode| mode & 0o111 != 0);
        return Some(scope.path(&path));
    }
    let blocks = archive
        .body
        .blocks()
        .filter(|block| !block.has_ident("lifecycle"));
    let mut pairs: Vec<_> = blocks
        .map(|block| (&block.body, "filename", "content"))
        .collect();
    if archive.get("source_content").is_some() {
        pairs.push((&archive.body, "source_content_filename", "source_content"));
    }
    if pairs.is_empty() {
        return None;
    }
    let entries = pairs.into_iter().map(|(body, name, text)| {
        let name = scope.value(attribute(body, name)?).as_str()?.to_owned();
        let stays_inside = name.split('/').all(|part| !["", ".", ".."].contains(&part));
        stays_inside.then_some((name, content(scope, attribute(body, text)?)?))
    });
    let source = entries
        .collect::<Option<_>>()
        .and_then(|all| assemble(tree, all, name, function));
    if source.is_none() {
        function.unresolved("Terraform computes its files: put them in a folder, and set `source`");
    }
    source
}

fn content(scope: &ScanScope, expression: &Expression) -> Option<ArchiveSourceContent> {
    if let Some(call) = expression
        .as_func_call()
        .filter(|call| call.name.name.as_str() == "file")
    {
        let path = scope.value(call.args.get(0)?);
        return Some(ArchiveSourceContent::File(scope.path(path.as_str()?)));
    }
    // A value that is filled in may differ from stack to stack, so it cannot move to a file.
    let is_literal = |element: &Element| matches!(element, Element::Literal(_));
    let is_fixed = expression.is_str() || expression.as_template()?.iter().all(is_literal);
    Some(ArchiveSourceContent::Text(
        scope
            .value(expression)
            .as_str()
            .filter(|_| is_fixed)?
            .to_owned(),
    ))
}

/// Inline code moves to a new folder, which is then the source. Otherwise a file that keeps its
/// name is the source. The other files are included.
fn assemble(
    tree: &RepositoryFiles,
    entries: Vec<(String, ArchiveSourceContent)>,
    name: &str,
    function: &mut FoundFunction,
) -> Option<PathBuf> {
    let folder = tree
        .root
        .join("functions")
        .join(Name::nearest(name).as_str());
    for (in_zip, content) in entries {
        match content {
            ArchiveSourceContent::File(path) => function.include.push((path, in_zip)),
            ArchiveSourceContent::Text(text) => {
                function.inline_code.push((folder.join(in_zip), text))
            }
        }
    }
    if function.inline_code.is_empty() {
        let keeps_its_name = |(path, in_zip): &(PathBuf, String)| tree::file_name(path) == in_zip;
        let first = function.include.iter().position(keeps_its_name)?;
        return Some(function.include.remove(first).0);
    }
    // The folder may be there from an earlier run, but must hold nothing else.
    let is_ours = |file: &Path| {
        let mut inline = function.inline_code.iter();
        inline.any(|(path, code)| {
            path == file && tree::read(file).is_ok_and(|text| text == code.replace("\r\n", "\n"))
        })
    };
    let is_free = tree.files_under(&folder).all(is_ours);
    if !is_free {
        function.inline_code.clear();
    }
    is_free.then_some(folder)
}
