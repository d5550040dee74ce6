//! Translates the `source_path` of terraform-aws-modules/lambda into a function's settings.

use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;
use regex::Regex;
use serde_json::Value;

use super::found::FoundFunction;
use super::scope::{ScanScope, strings};
use super::tree::{self, RepositoryFiles};
use crate::log::OrLog as _;
use crate::package::anchored;

const NO_EQUIVALENT: &str =
    "its `source_path` has steps to write as `command`, `include` or `exclude`";

/// The keys that make the module install dependencies, each with the file that it reads.
const INSTALLERS: [(&str, &str); 5] = [
    ("pip_requirements", "requirements.txt"),
    ("uv_install", "pyproject.toml"),
    ("poetry_install", "pyproject.toml"),
    ("npm_requirements", "package.json"),
    ("npm_package_json", "package.json"),
];

/// The other keys of an item that are understood.
const KEYS: [&str; 9] = [
    "commands",
    "npm_tmp_dir",
    "path",
    "patterns",
    "pip_tmp_dir",
    "poetry_export_extra_args",
    "poetry_tmp_dir",
    "prefix_in_zip",
    "uv_export_extra_args",
];

/// The options of `poetry export` and `uv export` that change nothing that is installed.
const HARMLESS_EXPORT_OPTIONS: [&str; 6] = [
    "--frozen",
    "--locked",
    "--no-dev",
    "--no-hashes",
    "--with-credentials",
    "--without-hashes",
];

/// One item of `source_path`.
#[derive(Default)]
struct Item {
    path: Option<PathBuf>,
    prefix: String,
    /// The file whose dependencies are installed.
    manifest: Option<PathBuf>,
    groups: Vec<String>,
    extras: Vec<String>,
    patterns: Vec<String>,
    commands: Vec<String>,
}

/// Fills in the settings, and returns the source. The first path without a prefix is the source,
/// and the others are included beside it.
pub fn translate(
    tree: &RepositoryFiles,
    scope: &ScanScope,
    value: &Value,
    function: &mut FoundFunction,
) -> Option<PathBuf> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let items: Option<Vec<Item>> = items
        .iter()
        .map(|item| read(tree, scope, item, function))
        .collect();
    let source = items.and_then(|items| settings(tree, items, function));
    if source.is_none() {
        function.unresolved(NO_EQUIVALENT);
    }
    source
}

/// Reads one item of `source_path`. None if a part of it is not known before Terraform runs.
fn read(
    tree: &RepositoryFiles,
    scope: &ScanScope,
    value: &Value,
    function: &mut FoundFunction,
) -> Option<Item> {
    if let Some(path) = value.as_str().map(|path| scope.path(path)) {
        return Some(Item {
            manifest: function.manifest_in(tree, &path),
            path: Some(path),
            ..Item::default()
        });
    }
    let is_known = |value: &Value| {
        value
            .as_array()
            .map_or(!value.is_null(), |all| !all.contains(&Value::Null))
    };
    let keys = value
        .as_object()
        .filter(|keys| keys.values().all(is_known))?;
    let is_understood =
        |key: &str| KEYS.contains(&key) || INSTALLERS.iter().any(|(known, _)| *known == key);
    if let Some(key) = keys.keys().find(|key| !is_understood(key)) {
        function.unresolved(format!("its `source_path` sets `{key}`, which may change what its zip must be: write the same with `command`, `include` or `exclude`"));
    }
    let options =
        ["poetry_export_extra_args", "uv_export_extra_args"].map(|key| strings(&value[key]));
    let (groups, extras) = groups_and_extras(&options.concat(), function);
    let path = value["path"].as_str().map(|path| scope.path(path));
    let manifest = INSTALLERS.iter().find_map(|(key, file)| {
        let named = match &value[key] {
            Value::Bool(true) => path.clone()?,
            other => scope.path(other.as_str()?),
        };
        Some(if named.is_dir() {
            named.join(file)
        } else {
            named
        })
    });
    let lines = |key: &str| {
        let text = strings(&value[key]).join("\n");
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.map(str::to_owned).collect()
    };
    Some(Item {
        prefix: value["prefix_in_zip"]
            .as_str()
            .unwrap_or_default()
            .trim_start_matches("./")
            .trim_matches('/')
            .to_owned(),
        patterns: lines("patterns"),
        commands: lines("commands"),
        path,
        manifest,
        groups,
        extras,
    })
}

/// What options such as `--with api,db` and `--extra=postgres` add to an export.
fn groups_and_extras(
    options: &[String],
    function: &mut FoundFunction,
) -> (Vec<String>, Vec<String>) {
    let (mut groups, mut extras) = (Vec::new(), Vec::new());
    let mut words = options
        .iter()
        .flat_map(|option| option.splitn(2, ['=', ' ']));
    while let Some(option) = words.next() {
        let list = match option {
            "--with" | "--group" => &mut groups,
            "--extras" | "--extra" | "-E" => &mut extras,
            _ if HARMLESS_EXPORT_OPTIONS.contains(&option) => continue,
            _ => {
                function.unresolved(format!("its dependencies are exported with `{option}`: choose the same ones with `groups` and `extras`"));
                break;
            }
        };
        let names = words.next().unwrap_or_default().split([',', ' ']);
        list.extend(names.filter(|name| !name.is_empty()).map(str::to_owned));
    }
    (groups, extras)
}

fn settings(
    tree: &RepositoryFiles,
    mut items: Vec<Item>,
    function: &mut FoundFunction,
) -> Option<PathBuf> {
    if items.iter().any(|item| !item.commands.is_empty()) {
        let [item] = &items[..] else { return None };
        if !item.patterns.is_empty() {
            return None;
        }
        function.command = Some(command(&item.commands)?);
        return item.path.clone();
    }
    // A layer's source goes to its runtime's folder without being told.
    let folder = function.code_folder();
    let is_in_folder = |item: &Item| {
        let is_pythons = folder == "python" && item.prefix.ends_with("/site-packages");
        item.prefix == folder || is_pythons
    };
    let has_folder = items.iter().any(is_in_folder);
    let is_at_the_top = |item: &Item| {
        if has_folder {
            is_in_folder(item)
        } else {
            item.prefix.is_empty()
        }
    };
    let installed: Vec<&Item> = items
        .iter()
        .filter(|item| item.manifest.is_some())
        .collect();
    let manifest = match installed[..] {
        [] => None,
        [item] if is_at_the_top(item) => {
            (function.groups, function.extras) = (item.groups.clone(), item.extras.clone());
            item.manifest.clone()
        }
        _ => return None,
    };
    let first = items
        .iter()
        .position(|item| item.path.is_some() && is_at_the_top(item));
    let first = first.map(|at| items.remove(at)).unwrap_or_default();
    let source = first.path.clone().or(manifest.clone())?;
    let keeps_layout = !has_folder && manifest.is_none();
    function.install(tree, &source, manifest);
    if keeps_layout {
        function.keep_layout(&source);
    }
    for item in items {
        if let Some(path) = item.path {
            item.patterns.is_empty().then_some(())?;
            function.include.push((path, format!("{}/", item.prefix)));
        }
    }
    function.exclude = excludes(tree, &source, &first, &function.include)?;
    Some(source)
}

/// The module's commands as one script, in which `:zip [FOLDER [PREFIX]]` becomes a copy.
fn command(commands: &[String]) -> Option<String> {
    let line = |command: &String| {
        let Some(arguments) = command.strip_prefix(":zip") else {
            return Some(command.clone());
        };
        let mut words = shlex::split(arguments)?.into_iter();
        let quote = |word: String| Some(shlex::try_quote(&word).ok()?.into_owned());
        let from = quote(words.next().unwrap_or(".".into()))?;
        let to = format!(
            "\"$LAMBDASEAL_OUT\"/{}",
            quote(words.next().unwrap_or(".".into()))?
        );
        Some(format!(
            "mkdir -p {to}; if [ -d {from} ]; then cp -R {from}/. {to}; else cp {from} {to}; fi"
        ))
    };
    let lines: Vec<String> = commands.iter().map(line).collect::<Option<_>>()?;
    Some(format!("set -e\n{}", lines.join("\n")))
}

/// Gitignore patterns that leave out the files that the module's regular expressions do. Where no
/// pattern says the same, they name each file that is left out today.
fn excludes(
    tree: &RepositoryFiles,
    source: &Path,
    Item {
        prefix, patterns, ..
    }: &Item,
    include: &[(PathBuf, String)],
) -> Option<Vec<String>> {
    let mut rules = Vec::new();
    for pattern in patterns {
        let (drops, regex) = pattern
            .strip_prefix('!')
            .map_or((false, &pattern[..]), |rest| (true, rest));
        let whole =
            Regex::new(&format!("^(?:{regex})$")).or_log("read a pattern of `source_path`")?;
        rules.push((drops, regex, whole));
    }
    let files = tree
        .files_under(source)
        .map(|file| tree::relative(file, source));
    let is_dropped = |file: &String| {
        let in_zip = Path::new(prefix).join(file);
        let last = rules
            .iter()
            .rfind(|(_, _, regex)| regex.is_match(&in_zip.to_string_lossy()));
        last.is_some_and(|(drops, _, _)| *drops)
    };
    let (dropped, mut kept): (Vec<String>, Vec<String>) = files.partition(is_dropped);
    // The module's patterns are for one path, but `exclude` reaches the included folders too.
    for (path, _) in include.iter().filter(|(path, _)| path.is_dir()) {
        kept.extend(
            tree.files_under(path)
                .map(|file| tree::relative(file, path)),
        );
    }

    let glob = |(drops, regex, _): &(bool, &str, _)| {
        Some(format!("{}{}", if *drops { "" } else { "!" }, glob(regex)?))
    };
    let say_the_same = |globs: &Vec<String>| {
        let mut builder = GitignoreBuilder::new("");
        let all_read = globs
            .iter()
            .all(|glob| builder.add_line(None, glob).is_ok());
        builder.build().is_ok_and(|matcher| {
            let ignores =
                |file: &String| matcher.matched_path_or_any_parents(file, false).is_ignore();
            all_read && dropped.iter().all(ignores) && !kept.iter().any(ignores)
        })
    };
    let globs: Option<Vec<String>> = rules.iter().map(glob).collect();
    let each_file = || dropped.iter().map(|file| anchored(file)).collect();
    Some(globs.filter(say_the_same).unwrap_or_else(each_file))
}

/// The gitignore pattern for a regular expression that is a path with `.*` at either end.
fn glob(regex: &str) -> Option<String> {
    let (start, rest) = match regex.strip_prefix(".*") {
        Some(rest) if rest.starts_with('/') => ("/*/**", rest),
        Some(rest) => ("*", rest),
        None => ("/", regex),
    };
    let (middle, end) = rest
        .strip_suffix("/.*")
        .map_or((rest, ""), |middle| (middle, "/"));
    let middle = middle.replace("\\.", ".");
    let is_plain = |c: char| c.is_alphanumeric() || "-_./".contains(c);
    (!middle.is_empty() && middle.chars().all(is_plain)).then(|| format!("{start}{middle}{end}"))
}
