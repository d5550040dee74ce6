//! Reads the `local-exec` commands that package a function, to tell whether a builder replaces them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use wildmatch::WildMatch;

use super::commands::{self, NPM, PIP};
use super::found::FoundFunction;
use super::scope::{ScanScope, strings};
use super::tree::{self, RepositoryFiles};
use crate::config;
use crate::log::OrLog as _;
use crate::package::Tracked;
use crate::terraform::config::{Block, attribute};

/// Commands that change no file that is zipped.
const HOUSEKEEPING: &[&str] = &["mkdir", "rmdir", "echo", "set", "true", "pwd", "ls"];

/// The settings of a provisioner that are understood.
const SETTINGS: &[&str] = &[
    "command",
    "environment",
    "interpreter",
    "on_failure",
    "quiet",
    "when",
    "working_dir",
];

/// What scripts do that a config can say as well.
#[derive(Default)]
pub struct Packaging {
    /// The file whose dependencies they install.
    pub manifest: Option<PathBuf>,
    /// The repository's files and folders that they copy or zip.
    pub shipped: Vec<PathBuf>,
    /// The files and folders that they install, copy or zip into.
    pub outputs: Vec<PathBuf>,
    /// The patterns after `zip -x`.
    pub excludes: Vec<String>,
    /// Whether they run `chmod`.
    pub changes_modes: bool,
    /// The command that is being read.
    current: String,
    /// The scripts of a `package.json` that have been read.
    followed: BTreeSet<(PathBuf, String)>,
}

/// If the scripts do anything else, or cannot be read before Terraform runs, the error says what.
pub fn read<'a>(
    tree: &RepositoryFiles,
    scope: &ScanScope<'a>,
    scripts: &[&'a Block],
    function: &FoundFunction,
) -> Result<Packaging, String> {
    let mut found = Packaging::default();
    for script in scripts {
        let scope = scope.beside(script);
        for provisioner in script.body.get_blocks("provisioner") {
            let when = attribute(&provisioner.body, "when").map(ToString::to_string);
            if when.is_some_and(|when| when.contains("destroy")) {
                continue;
            }
            let address = &script.address;
            let (mut dir, commands) = commands_of(&scope, provisioner)
                .ok_or_else(|| format!("`{address}` has a provisioner that cannot be followed"))?;
            if found.add_all(tree, &mut dir, &commands, function).is_none() {
                // The rest of the command may hold a credential.
                let words = found
                    .current
                    .split_whitespace()
                    .filter(|word| !word.contains(['=', ':']));
                let start: Vec<&str> = words.take(2).collect();
                return Err(format!(
                    "`{address}` runs `{}` in a way that no builder repeats",
                    start.join(" ")
                ));
            }
        }
    }
    Ok(found)
}

/// The folder and the text of a provisioner that runs a shell on this machine.
fn commands_of(
    scope: &ScanScope,
    provisioner: &hcl_edit::structure::Block,
) -> Option<(PathBuf, String)> {
    let setting = |name| attribute(&provisioner.body, name).map(|value| scope.value(value));
    let mut names = provisioner
        .body
        .attributes()
        .map(|setting| setting.key.as_str());
    let is_shell = setting("interpreter").is_none_or(|words| {
        strings(&words)
            .first()
            .is_some_and(|program| ["sh", "bash"].contains(&tree::file_name(program.as_ref())))
    });
    let has_known_variables = setting("environment").is_none_or(|variables| {
        variables.as_object().is_some_and(|variables| {
            variables.iter().all(|(name, value)| {
                let value = value.as_str().map_or(value.to_string(), str::to_owned);
                commands::is_known_variable(&format!("{name}={value}"))
            })
        })
    });
    if !(provisioner.has_labels(&["local-exec"])
        && is_shell
        && has_known_variables
        && names.all(|name| SETTINGS.contains(&name)))
    {
        return None;
    }
    let dir = match setting("working_dir") {
        Some(dir) => scope.path(dir.as_str()?),
        None => scope.dir().to_owned(),
    };
    let text = setting("command")?.as_str()?.to_owned();
    // A script that was written for Windows, as in `-t layer\python`.
    let has_windows_paths = Regex::new(r"\w\\\w\w")
        .expect("the pattern is valid")
        .is_match(&text);
    Some((
        dir,
        if has_windows_paths {
            text.replace('\\', "/")
        } else {
            text
        },
    ))
}

/// Whether `cp` with these operands gives one of the repository's files another name.
fn is_rename(tree: &RepositoryFiles, dir: &Path, operands: &[String]) -> bool {
    let [from, to] = operands else {
        return false;
    };
    let is_to_folder = to.ends_with('/');
    let [from, to] = [from, to].map(|path| config::absolute(dir, path));
    let is_file = tree.has(&from) && from.is_file() && to.extension().is_some() && !is_to_folder;
    is_file && !to.is_dir() && from.file_name() != to.file_name()
}

impl Packaging {
    fn add_all(
        &mut self,
        tree: &RepositoryFiles,
        dir: &mut PathBuf,
        commands: &str,
        function: &FoundFunction,
    ) -> Option<()> {
        let commands = commands.replace("\\\n", " ").replace("&&", ";");
        for command in commands.split([';', '\n']) {
            command.clone_into(&mut self.current);
            // A pipe, a redirection or a shell's variable could do anything.
            if command.contains(['|', '$', '`', '>', '<']) {
                return None;
            }
            let words = shlex::split(command)?;
            let words: Vec<&str> = words
                .iter()
                .map(String::as_str)
                .skip_while(|word| commands::is_known_variable(word))
                .collect();
            self.add(tree, dir, &words, function)?;
        }
        Some(())
    }

    /// Follows `npm run NAME` into the `package.json` in `dir`.
    fn add_package_script(
        &mut self,
        tree: &RepositoryFiles,
        dir: &Path,
        name: &str,
        function: &FoundFunction,
    ) -> Option<()> {
        let file = dir.join("package.json");
        // A script may call itself.
        self.followed
            .insert((file.clone(), name.to_owned()))
            .then_some(())?;
        let text = tree::read(&file).ok()?;
        let manifest: serde_json::Value =
            serde_json::from_str(&text).or_log("read the scripts of a package.json")?;
        let scripts = &manifest["scripts"];
        scripts.get(name)?;
        for stage in ["pre", "", "post"] {
            if let Some(commands) = scripts[format!("{stage}{name}")].as_str() {
                self.add_all(tree, &mut dir.to_owned(), commands, function)?;
            }
        }
        Some(())
    }

    fn add(
        &mut self,
        tree: &RepositoryFiles,
        dir: &mut PathBuf,
        words: &[&str],
        function: &FoundFunction,
    ) -> Option<()> {
        let operands = |words: &[&str]| -> Vec<String> {
            words
                .iter()
                .filter(|word| !word.starts_with('-'))
                .map(|word| word.to_string())
                .collect()
        };
        let compiler = function.compiler().unwrap_or_default();
        let is_committed = |path: &String| {
            let (path, tracked) = (config::absolute(dir, path), Tracked::of(&tree.repository));
            !tree::is_archive(&path)
                && (tracked.contains(&path) || tracked.under(&path).next().is_some())
        };
        match words {
            [] => {}
            ["npm" | "pnpm" | "yarn", "run", name] if compiler == "esbuild" => {
                self.add_package_script(tree, dir, name, function)?
            }
            [tool, ..] if HOUSEKEEPING.contains(tool) || commands::is_done_by(compiler, words) => {}
            ["rm", rest @ ..] if !operands(rest).iter().any(is_committed) => {}
            ["chmod", ..] => self.changes_modes = true,
            ["cd", folder] => *dir = config::absolute(dir, folder),
            ["npx" | "uv", rest @ ..] => self.add(tree, dir, rest, function)?,
            [python, "-m", rest @ ..] if python.starts_with("python") => {
                self.add(tree, dir, rest, function)?
            }
            ["cp", rest @ ..] if is_rename(tree, dir, &operands(rest)) => return None,
            ["cp", rest @ ..] if commands::has_only_flags(rest, "rRapfvL") => {
                self.ship(tree, dir, operands(rest).split_last()?)
            }
            ["zip" | "zipfile", rest @ ..]
                if commands::has_only_flags(rest, "rqXugcxjFS0123456789") =>
            {
                // With `-j`, the files of a folder would lose their paths.
                let flags: String = rest
                    .iter()
                    .filter(|word| word.starts_with('-'))
                    .copied()
                    .collect();
                (!(flags.contains('j') && flags.contains('r'))).then_some(())?;
                let (shipped, left_out) = rest.split_at(
                    rest.iter()
                        .position(|word| *word == "-x")
                        .unwrap_or(rest.len()),
                );
                self.ship(tree, dir, operands(shipped).split_first()?);
                self.excludes.extend(operands(left_out));
            }
            ["pip" | "pip3", "install", rest @ ..] if PIP.others(rest).is_empty() => {
                let mut words = rest.iter().flat_map(|word| word.splitn(2, '='));
                while let Some(word) = words.next() {
                    let mut path = || Some(config::absolute(&*dir, words.next()?));
                    match word {
                        "-r" | "--requirement" => self.install(path()?)?,
                        "-t" | "--target" => self.outputs.push(path()?),
                        _ => {}
                    }
                }
            }
            [
                "npm" | "pnpm" | "yarn",
                "ci" | "install" | "prune",
                rest @ ..,
            ] if NPM.others(rest).is_empty() => {
                // In a build folder, it reads a copy of the function's own.
                let own = function.source.as_ref()?.join("package.json");
                self.install(
                    Some(dir.join("package.json"))
                        .filter(|file| tree.has(file))
                        .unwrap_or(own),
                )?;
            }
            _ => return None,
        }
        Some(())
    }

    fn install(&mut self, manifest: PathBuf) -> Option<()> {
        (*self.manifest.get_or_insert(manifest.clone()) == manifest).then_some(())
    }

    /// Notes where a command writes, and which of the paths that it reads are in the repository.
    fn ship(&mut self, tree: &RepositoryFiles, dir: &Path, (to, from): (&String, &[String])) {
        self.outputs.push(config::absolute(dir, to));
        for operand in from {
            let path = config::absolute(dir, operand);
            let pattern = WildMatch::new(tree::file_name(&path));
            let children = tree.children(tree::folder(&path));
            self.shipped.extend(
                children
                    .into_iter()
                    .filter(|child| pattern.matches(tree::file_name(child))),
            );
        }
    }
}
