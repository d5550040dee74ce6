//! Imports point down the list in docs/architecture.md, never up or sideways.

use std::collections::{BTreeMap, BTreeSet};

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
    let root = format!(r"(?-u:\b)(?:{root})((?-u:\w)+|\{{[^;]*)");
    let group_member = Regex::new(r"(?-u)[{,]\s*(\w+)").unwrap();
    let inner_group = Regex::new(r"::\{[^{}]*\}").unwrap();
    let code = Regex::new(r"(?m)^ *//.*").unwrap().replace_all(code, "");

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
        let stem = path.with_extension("");
        let parts = stem.iter().skip(1).map(|part| part.to_str().unwrap());
        let parts: Vec<_> = parts.filter(|part| *part != "mod").collect();
        let is_folder = path.iter().count() > 2;
        assert!(
            !is_folder || parts[0] == "mask" || depth(parts[0]) < LAYERS.len(),
            "give src/{} a place in LAYERS",
            parts[0]
        );
        for other in forbidden(parts[0], parts.len(), &code) {
            faults.push(format!("{} uses {other}", path.display()));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_modules_of_deploy_and_of_the_gate_import_in_no_circle() {
    for folder in ["src/deploy", "src/gate"] {
        let files = super::files(folder, &["rs"]);
        let module = |path: &std::path::Path| {
            let name = path.iter().nth(2).unwrap().to_str().unwrap();
            name.trim_end_matches(".rs").to_owned()
        };
        let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (path, code) in &files {
            let own = folder.trim_start_matches("src/");
            let nesting = path.iter().count()
                - 2
                - usize::from(path.ends_with("mod.rs") && path.iter().count() > 3);
            let root = format!("crate::{own}::|(?:super::){{{nesting}}}");
            uses.entry(module(path))
                .or_default()
                .extend(imports(&root, code));
        }
        uses.remove("mod");
        // Peels off each module that uses none of those which are left.
        while let Some(leaf) = uses.iter().find(|(name, used)| {
            used.iter()
                .all(|other| other == *name || !uses.contains_key(other))
        }) {
            uses.remove(&leaf.0.clone());
        }
        assert!(
            uses.is_empty(),
            "a circle in {folder} is among {:?}",
            uses.keys()
        );
    }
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
