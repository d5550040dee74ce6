//! A root's variable files, and the environments that they stand for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::configuration::{ScannedModules, has_partial_backend};
use super::environments::stage_of;
use super::found::FoundStack;
use super::tree::{self, RepositoryFiles};

/// The names of files whose values every environment takes.
const SHARED: [&str; 5] = ["common", "default", "defaults", "global", "shared"];

/// The files that Terraform loads by itself, in its order.
pub fn automatic<'a>(tree: &'a RepositoryFiles, dir: &'a Path) -> Vec<&'a Path> {
    let mut files: Vec<&Path> = tree
        .files_under(dir)
        .filter(|file| is_automatic(file, dir))
        .collect();
    files.sort_by_key(|file| stem(file) != "terraform");
    files
}

fn is_automatic(file: &Path, dir: &Path) -> bool {
    tree::language(file) == "tfvars"
        && tree::folder(file) == dir
        && (stem(file) == "terraform" || stem(file).ends_with(".auto"))
}

fn is_example(file: &Path) -> bool {
    let mut words = stem(file).split(['.', '-', '_']);
    words.any(|word| ["example", "sample", "template"].contains(&word))
}

/// The variable files that a stack may be given by hand: the others in its folder, and those of the
/// repository that are in no module's folder, as `envs/prod.tfvars` beside `infra/` is.
pub fn unused(
    tree: &RepositoryFiles,
    configurations: &ScannedModules,
    stack: &FoundStack,
) -> Vec<PathBuf> {
    let is_loose = |file: &&Path| {
        let mut folders = file.ancestors();
        tree::language(file) == "tfvars"
            && !is_example(file)
            && !folders.any(|folder| configurations.modules.contains_key(folder))
    };
    let loose = tree
        .files_under(&tree.root)
        .filter(is_loose)
        .map(Path::to_owned);
    stack.other_var_files.iter().cloned().chain(loose).collect()
}

fn stem(file: &Path) -> &str {
    tree::stem(tree::without_json(file))
}

/// The stacks of one root, each with the name of its environment. There is one for each environment
/// if several have a variable file, as with `vars/dev.tfvars` and `vars/prod.tfvars`.
pub fn stacks_of(
    tree: &RepositoryFiles,
    configurations: &ScannedModules,
    mut root: FoundStack,
) -> Vec<(Option<String>, FoundStack)> {
    let dir = root.dir.clone();
    let is_own = |file: &&Path| {
        let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != dir);
        !is_automatic(file, &dir)
            && !folders.any(|folder| configurations.modules.contains_key(folder))
    };
    let (mut values, mut backends) = (BTreeMap::<String, Vec<PathBuf>>::new(), BTreeMap::new());
    let mut shared = Vec::new();
    for file in tree.files_under(&dir).filter(is_own) {
        let inside = tree::relative(file, &dir);
        let is_variables = tree::language(file) == "tfvars";
        if is_example(file) {
            continue;
        }
        let is_backend = inside.contains("backend")
            && ["conf", "config", "hcl", "tfbackend", "tfvars"].contains(&tree::language(file));
        match environment_in(&inside) {
            Some(environment) if is_backend => backends.extend([(environment, file)]),
            Some(environment) if is_variables => {
                values.entry(environment).or_default().push(file.to_owned())
            }
            None if is_variables && SHARED.contains(&stem(file)) => shared.push(file.to_owned()),
            _ if is_variables && !is_backend => root.other_var_files.push(file.to_owned()),
            _ => {}
        }
    }
    // Beside `vars/dev.tfvars` and `vars/prod.tfvars`, `vars/demo.tfvars` is an environment too.
    let own_folders: Vec<&Path> = values
        .values()
        .flatten()
        .map(|file| tree::folder(file))
        .collect();
    let is_environment = |file: &mut PathBuf| {
        let folder = tree::folder(file);
        let neighbours = own_folders.iter().filter(|own| **own == folder).count();
        folder != dir && neighbours > 1 && !stem(file).contains("secret")
    };
    let more: Vec<PathBuf> = root
        .other_var_files
        .extract_if(.., is_environment)
        .collect();
    for file in more {
        values.entry(stem(&file).to_owned()).or_default().push(file);
    }
    let with_files = |environment: &str, own: &[PathBuf]| {
        let backend = backends.get(environment);
        FoundStack {
            var_files: [&shared[..], own].concat(),
            backend_config: backend
                .iter()
                .map(|file| file.to_string_lossy().into_owned())
                .collect(),
            ..root.clone()
        }
    };
    // A root that is named after an environment is that one, whatever lies beside it.
    if let Some(stage) = stage_of(root.name.as_str()) {
        let own: Vec<_> = values
            .iter()
            .filter(|(name, _)| stage_of(name) == Some(stage))
            .collect();
        if let [(environment, files)] = own[..] {
            return vec![(None, with_files(environment, files))];
        }
    } else if values.len() > 1 {
        let is_partial = has_partial_backend(&configurations.modules[&dir]);
        let stack = |(environment, files): (&String, &Vec<PathBuf>)| {
            let mut stack = with_files(environment, files);
            if stack.backend_config.is_empty() && !is_partial {
                // With one backend, nothing else keeps their states apart.
                stack.workspace = Some(environment.clone());
                stack.remark = Some(
                    "check that its state is in this workspace. If a backend setting tells the environments apart, put that in `backend_config` instead",
                );
            }
            (Some(environment.clone()), stack)
        };
        return values.iter().map(stack).collect();
    }
    root.other_var_files
        .extend(shared.iter().cloned().chain(values.into_values().flatten()));
    vec![(None, root)]
}

/// The environment that a file or one of its folders is named after: `prod-eu` for
/// `vars/prod-eu.tfvars`, `backend-prod-eu.hcl` and `envs/prod-eu/terraform.tfvars`.
fn environment_in(path: &str) -> Option<String> {
    const FILLERS: [&str; 16] = [
        "backend",
        "conf",
        "config",
        "env",
        "hcl",
        "json",
        "s3",
        "secret",
        "secrets",
        "terraform",
        "tfbackend",
        "tfvars",
        "values",
        "variables",
        "vars",
        "auto",
    ];
    path.rsplit('/').find_map(|part| {
        let words: Vec<&str> = part
            .split(['.', '-', '_'])
            .filter(|word| !FILLERS.contains(word))
            .collect();
        Some(words.join("-")).filter(|name| stage_of(name).is_some())
    })
}
