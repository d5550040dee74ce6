//! Imports point down the list in docs/architecture.md, never up or sideways.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// From the top. Modules in one row may not use each other. Any other file is below them all.
const LAYERS: &[&[&str]] = &[
    &["main"],
    &["cli"],
    &["commands"],
    &["init"],
    &["report"],
    &["drift", "prune", "status"],
    &["deploy"],
    &["recovery", "release"],
    &["gate"],
    &["records"],
    &["inventory"],
    &["package"],
    &["invoke"],
    &["terraform", "github"],
    &["store"],
    &["aws"],
    &["config"],
];

fn depth(module: &str) -> usize {
    let row = LAYERS.iter().position(|row| row.contains(&module));
    row.unwrap_or(LAYERS.len())
}

/// The modules that a file may not use, and does. `nesting` is the length of its module's path.
fn forbidden(module: &str, nesting: usize, code: &str) -> Vec<String> {
    let mut used = imports(&format!("crate::|(?:super::){{{nesting}}}"), code);
    used.retain(|other| {
        other != module && depth(other) < LAYERS.len() && depth(other) <= depth(module)
    });
    used
}

/// The names that follow a pattern for the start of a path.
fn imports(root: &str, code: &str) -> Vec<String> {
    // ASCII classes, since Unicode ones are slow to compile for each file.
    let root = format!(r"(?:^|[^:a-z_])(?:{root})((?-u:\w)+|\{{[^;]*)");
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"(?-u)[{,]\s*(\w+)", r"::\{[^{}]*\}", r"(?m)^ *//.*"]
            .map(|pattern| Regex::new(pattern).unwrap())
    });
    let [group_member, inner_group, comment] = &*PATTERNS;
    let code = comment.replace_all(code, "");

    let mut used = Vec::new();
    for path in Regex::new(&root).unwrap().captures_iter(&code) {
        let mut group = format!(",{}", &path[1]);
        while inner_group.is_match(&group) {
            group = inner_group.replace_all(&group, "").into_owned();
        }
        let members = group_member.captures_iter(&group);
        used.extend(members.map(|member| member[1].to_owned()));
    }
    used
}

#[test]
fn imports_point_down() {
    let mut faults = Vec::new();
    for (path, code) in super::files("src", &["rs"]) {
        let parts = module_path(&path);
        let is_folder = path.iter().count() > 2;
        assert!(
            !is_folder || parts[0] == "mask" || depth(&parts[0]) < LAYERS.len(),
            "give src/{} a place in LAYERS",
            parts[0]
        );
        for other in forbidden(&parts[0], parts.len(), &code) {
            faults.push(format!("{} uses {other}", path.display()));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The path of the module in a file of `src/`, such as `["deploy", "skip"]`.
fn module_path(file: &Path) -> Vec<String> {
    let stem = file.with_extension("");
    let parts = stem.iter().skip(1).map(|part| part.to_str().unwrap());
    parts
        .filter(|part| *part != "mod")
        .map(str::to_owned)
        .collect()
}

/// The modules that are in a circle, or that use one which is.
fn circle(mut uses: BTreeMap<String, BTreeSet<String>>) -> Vec<String> {
    // Peels off each module that uses none of those which are left.
    while let Some((leaf, _)) = uses.iter().find(|(name, used)| {
        used.iter()
            .all(|other| other == *name || !uses.contains_key(other))
    }) {
        uses.remove(&leaf.clone());
    }
    uses.into_keys().collect()
}

#[test]
fn no_folder_has_a_circle_of_imports() {
    let mut folders: BTreeMap<String, BTreeMap<String, BTreeSet<String>>> = BTreeMap::new();
    for (file, code) in super::files("src", &["rs"]) {
        let path = module_path(&file);
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        if file.to_str().unwrap().ends_with("tests.rs") {
            continue;
        }
        // In each folder above it, the file counts as part of that folder's child.
        for depth in 1..path.len() {
            let folder = path[..depth].join("::");
            let root = format!("crate::{folder}::|(?:super::){{{}}}", path.len() - depth);
            let uses = folders
                .entry(folder)
                .or_default()
                .entry(path[depth].clone());
            uses.or_default().extend(imports(&root, code));
        }
    }
    let circles = folders
        .into_iter()
        .map(|(folder, uses)| (folder, circle(uses)));
    let circles: Vec<_> = circles.filter(|(_, modules)| !modules.is_empty()).collect();
    assert_eq!(circles, []);

    let pair = |from: &str, to: &str| (from.to_owned(), BTreeSet::from([to.to_owned()]));
    assert_eq!(
        circle([pair("a", "b"), pair("b", "a"), pair("c", "d")].into()),
        ["a", "b"]
    );
}

#[test]
fn no_two_types_have_one_name() {
    let declaration =
        Regex::new(r"(?m-u)^(?:pub(?:\(\w+\))? )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let mut files_by_name: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (file, code) in super::files("src", &["rs"]) {
        for found in declaration.captures_iter(&code) {
            files_by_name
                .entry(found[1].to_owned())
                .or_default()
                .push(file.clone());
        }
    }
    assert!(files_by_name.contains_key("Stack"));
    files_by_name.retain(|_, files| files.len() > 1);
    assert_eq!(files_by_name, BTreeMap::new());
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let sees = |code| forbidden("github", 2, code);
    assert_eq!(sees("use crate::records::Record;"), ["records"]);
    assert_eq!(sees("let plan = crate::terraform::parse();"), ["terraform"]);
    assert_eq!(sees("use super::super::cli;"), ["cli"]);
    assert_eq!(sees("use crate::{ui::{a, cli}, package};"), ["package"]);
    assert_eq!(sees("use crate::{config, github, store, ui};"), [""; 0]);
    assert_eq!(forbidden("ui", 1, "use crate::config::Stack;"), ["config"]);
}
