//! A team's own list of functions, which the config can name in `functions_from`.

use std::path::{Path, PathBuf};

use super::tree::{self, RepositoryFiles};
use crate::config::{self, Code, Target};

pub struct FunctionList {
    pub file: PathBuf,
    pub targets: Vec<Target>,
}

/// The longest list that the config's own reader accepts.
pub fn find(tree: &RepositoryFiles, notes: &mut Vec<String>) -> Option<FunctionList> {
    let mut lists = Vec::new();
    for file in tree
        .files_under(&tree.root)
        .filter(|file| !tree.is_sample(file) && looks_like_one(file))
    {
        let shown = tree.show(file);
        let text = format!("functions_from = {}", toml::Value::from(shown.as_str()));
        match config::from_text(&tree.root.join(config::FILE_NAME), text) {
            Ok(project) if project.targets.is_empty() => {}
            Ok(project) => lists.push(FunctionList {
                file: file.to_owned(),
                targets: project.targets.into_values().collect(),
            }),
            Err(error) => notes.push(format!(
                "`{shown}` was not taken as a list of functions: {error}"
            )),
        }
    }
    lists.sort_by_key(|list| std::cmp::Reverse(list.targets.len()));
    let mut lists = lists.into_iter();
    let chosen = lists.next()?;
    notes.extend(lists.map(|other| {
        format!(
            "`{}` lists functions too, but a config reads one list",
            tree.show(&other.file)
        )
    }));
    let has_no_code = |target: &&Target| matches!(target.code, Code::Placeholder);
    let empty: Vec<&str> = chosen
        .targets
        .iter()
        .filter(has_no_code)
        .map(|target| target.name.as_str())
        .collect();
    if !empty.is_empty() {
        notes.push(format!(
            "`{}` gives no code for `{}`, so each gets a placeholder: set `source` for any that has code",
            tree.show(&chosen.file),
            empty.join("`, `"),
        ));
    }
    Some(chosen)
}

fn looks_like_one(file: &Path) -> bool {
    let is_data = matches!(tree::extension(file), "yaml" | "yml" | "json")
        && !matches!(tree::language(file), "tf" | "tofu" | "tfvars");
    is_data
        && tree::read(file).is_ok_and(|text| {
            // A saved plan or state names functions too.
            text.contains("function_name")
                && ["runtime", "handler"].iter().any(|key| text.contains(key))
                && !text.contains("\"terraform_version\"")
        })
}
