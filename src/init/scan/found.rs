//! A function and a stack as `init` finds them, before they are written to the config.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::tree::{self, RepositoryFiles};
use crate::config::{Stack, Tool};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::package::runtimes::{Family, Runtime};
use crate::package::{Tracked, anchored, exclude_matcher};

/// A function or a layer.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct FoundFunction {
    pub is_layer: bool,
    pub is_image: bool,
    pub is_arm: bool,
    /// Its region, if that is not the one of its stack's default provider.
    pub region: Option<String>,
    pub loading: Loading,
    pub source: Option<PathBuf>,
    pub image: Option<String>,
    pub runtime: Option<String>,
    pub handler: Option<String>,
    pub main: Option<String>,
    pub build: Option<&'static str>,
    /// The builder that compiles it and is chosen without `build`.
    pub detected_compiler: Option<&'static str>,
    pub manifest: Option<PathBuf>,
    /// Whether its dependencies are assumed to be in its layers, so that its manifest is not
    /// installed.
    pub counts_on_layers: bool,
    /// The dependency groups and the extras of its manifest that are installed.
    pub groups: Vec<String>,
    pub extras: Vec<String>,
    pub command: Option<String>,
    /// Code that is written in the Terraform, with the file that it moves to.
    pub inline_code: Vec<(PathBuf, String)>,
    /// Whether a script packages it now and does something that no setting here says.
    pub script_does_more: bool,
    /// Each path with its folder in the zip.
    pub include: Vec<(PathBuf, String)>,
    /// What the old packaging left out or wrote, and what it shipped that no zip gets by default.
    pub exclude: Vec<String>,
    /// The patterns for its tests, which the old zip had.
    pub tests: Vec<String>,
    /// Whether its packaging makes files executable, whatever mode git gives them.
    pub makes_executable: bool,
    /// What was guessed.
    pub remark: Option<&'static str>,
    /// What the user must add before it can be packaged.
    pub missing: Option<String>,
}

impl FoundFunction {
    /// Notes what the user must add before the function can be packaged. The first advice stands.
    pub fn unresolved(&mut self, advice: impl Into<String>) {
        self.missing.get_or_insert_with(|| advice.into());
    }

    /// Whether a folder, or a single file, has the file that the handler names.
    pub fn has_handler_in(&self, tree: &RepositoryFiles, source: &Path) -> bool {
        let (Some(runtime), Some(handler)) = (&self.runtime, &self.handler) else {
            return false;
        };
        let family = Runtime::parse(runtime).family;
        let (Some(module), Some(lookup)) =
            (family.handler_file(handler), &family.language().handler)
        else {
            return false;
        };
        let top = if source.is_file() {
            tree::folder(source)
        } else {
            source
        };
        let candidates = lookup
            .endings
            .iter()
            .map(|ending| format!("{module}{ending}"));
        let mut candidates = candidates
            .chain([handler.clone()])
            .map(|name| top.join(name));
        candidates.any(|file| file.starts_with(source) && file.is_file() && tree.has(&file))
    }

    /// Tells whether a path of the source or of an include stays out of the new zip by a pattern.
    pub fn excluded(&self) -> impl Fn(&Path) -> bool {
        self.matcher(&[&self.exclude[..], &self.tests].concat())
    }

    /// The same for the old zip.
    pub fn excluded_before(&self) -> impl Fn(&Path) -> bool {
        self.matcher(&self.exclude)
    }

    fn matcher(&self, patterns: &[String]) -> impl Fn(&Path) -> bool + use<> {
        let matcher = exclude_matcher(patterns).or_log("read the patterns of a function");
        let included = self.include.iter().map(|(path, _)| path);
        let roots: Vec<PathBuf> = self.source.iter().chain(included).cloned().collect();
        move |path| {
            let inside = roots.iter().find_map(|root| path.strip_prefix(root).ok());
            matcher
                .as_ref()
                .zip(inside)
                .is_some_and(|(matcher, inside)| {
                    inside != Path::new("")
                        && matcher
                            .matched_path_or_any_parents(inside, path.is_dir())
                            .is_ignore()
                })
        }
    }

    /// Brings back the committed `.env` files, which the old zip had and the code may read.
    pub fn keep_committed_settings(&mut self, tree: &RepositoryFiles) {
        let Some(source) = self.shipped_source() else {
            return;
        };
        let (tracked, is_left_out) = (Tracked::of(&tree.repository), self.excluded());
        let is_settings = |file: &&Path| {
            tree::file_name(file) == ".env" || tree::file_name(file).starts_with(".env.")
        };
        let files = tracked
            .under(&source)
            .filter(is_settings)
            .filter(|file| !is_left_out(file));
        let kept: Vec<String> = files
            .map(|file| format!("!{}", anchored(&tree::relative(file, &source))))
            .collect();
        drop(is_left_out);
        self.exclude.extend(kept);
    }

    /// The builder that compiles or bundles it, if its source does not ship as it is.
    pub fn compiler(&self) -> Option<&'static str> {
        let chosen = self.build.filter(|build| !["none", "ruby"].contains(build));
        chosen.or(self.detected_compiler)
    }

    /// The file in a folder whose dependencies a build would install without being told.
    pub fn manifest_in(&self, tree: &RepositoryFiles, dir: &Path) -> Option<PathBuf> {
        let candidates: &[(&str, &str)] = match Runtime::parse(self.runtime.as_deref()?).family {
            Family::Python => &[
                ("requirements.txt", r"(?m)^\s*[^#\s]"),
                ("pyproject.toml", "dependencies"),
            ],
            Family::Node => &[("package.json", r#""dependencies"\s*:\s*\{\s*""#)],
            _ => &[],
        };
        candidates.iter().find_map(|(name, sign)| {
            let file = Some(dir.join(name)).filter(|file| tree.has(file))?;
            let sign = Regex::new(sign).expect("the patterns above are valid");
            sign.is_match(&tree::read(&file).or_log("read a manifest")?)
                .then_some(file)
        })
    }

    /// Sets `manifest` or `build`, so that exactly this file's dependencies are installed.
    pub fn install(&mut self, tree: &RepositoryFiles, source: &Path, manifest: Option<PathBuf>) {
        match (manifest, self.manifest_in(tree, source)) {
            (None, Some(_)) => self.build = Some("none"),
            (Some(wanted), None)
                if wanted.parent() == Some(source) && is_usual_manifest(&wanted) => {}
            (wanted, usual) => {
                self.manifest = wanted.filter(|wanted| Some(wanted) != usual.as_ref())
            }
        }
    }

    /// The folder of the zip in which a layer's runtime looks for code. A function's is the top.
    pub fn code_folder(&self) -> &'static str {
        if !self.is_layer {
            return "";
        }
        let runtime = self.runtime.as_deref();
        runtime.map_or("", |id| Runtime::parse(id).family.language().layer_folder)
    }

    /// Keeps the files of `source` at the top of the zip. With its runtime, a layer that lacks the
    /// runtime's folder would be moved into it, and code that reads `/opt` would miss its files.
    pub fn keep_layout(&mut self, source: &Path) {
        let top = self.code_folder().split('/').next().unwrap_or_default();
        if !top.is_empty() && !source.join(top).is_dir() {
            self.runtime = None;
        }
    }

    /// Excludes the tests at the top of the source, unless the handler or the other code names them.
    pub fn leave_out_tests(&mut self, tree: &RepositoryFiles) {
        if self.is_layer {
            return;
        }
        let Some(source) = self.shipped_source() else {
            return;
        };
        let tests: Vec<PathBuf> = tree
            .children(&source)
            .into_iter()
            .filter(|child| tree::is_test(child))
            .collect();
        if tests.is_empty() {
            return;
        }
        let is_code = |file: &&Path| {
            ["py", "js", "mjs", "cjs", "rb", "sh"].contains(&tree::extension(file))
                && !tests.iter().any(|test| file.starts_with(test))
        };
        let code: String = tree
            .files_under(&source)
            .filter(is_code)
            .flat_map(tree::read)
            .collect();
        let handler = self.handler.clone().unwrap_or_default();
        let was_left_out = self.matcher(&self.exclude);
        for test in &tests {
            let name = regex::escape(tree::stem(test));
            let mention = format!(r#"(?m)^\s*(import|from)\s+\.?{name}\b|["'/]{name}["'/.]"#);
            let is_used = Regex::new(&mention)
                .expect("the name is escaped")
                .is_match(&code);
            if !is_used && !handler.starts_with(tree::stem(test)) && !was_left_out(test) {
                self.tests.push(anchored(tree::file_name(test)));
            }
        }
    }

    /// Excludes what the old packaging wrote inside the source. Git does not have it, so it would
    /// be in the zip only on a machine where that packaging once ran.
    pub fn leave_out_old_builds(&mut self, tree: &RepositoryFiles, outputs: &[PathBuf]) {
        let Some(source) = self.shipped_source() else {
            return;
        };
        // The tree lacks folders such as `vendor`, even where they are committed.
        let is_tracked = |path: &Path| {
            let tracked = Tracked::of(&tree.repository);
            tracked.contains(path) || tracked.under(path).next().is_some()
        };
        let is_made = |path: &&Path| {
            path.parent().is_some_and(|dir| dir.starts_with(&source))
                && !tree.has(path)
                && !is_tracked(path)
        };
        for output in outputs {
            if let Some(top) = output.ancestors().take_while(is_made).last() {
                self.leave_out(top, &source);
            }
        }
    }

    /// The source, if its files go into the zip as they are.
    pub fn shipped_source(&self) -> Option<PathBuf> {
        let is_built = self.compiler().is_some() || self.command.is_some();
        if is_built { None } else { self.source.clone() }
    }

    fn leave_out(&mut self, path: &Path, source: &Path) {
        let pattern = anchored(&tree::relative(path, source));
        if !self.exclude.contains(&pattern) {
            self.exclude.push(pattern);
        }
    }
}

/// What the checks must know to load a function as Lambda does.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Loading {
    /// Its layers that the config has.
    pub layers: Vec<Name>,
    pub env: BTreeMap<String, String>,
    /// Whether it may load code from a layer or a path that the config does not have.
    pub has_more: bool,
    /// The check that would refuse it because its entry point is not at the top of its zip.
    pub skipped_check: Option<&'static str>,
}

fn is_usual_manifest(file: &Path) -> bool {
    ["requirements.txt", "pyproject.toml", "package.json"].contains(&tree::file_name(file))
}

#[derive(Clone)]
pub struct FoundStack {
    pub name: Name,
    pub dir: PathBuf,
    pub tool: Tool,
    pub after: Vec<Name>,
    /// The variable files that it is given, beside those that Terraform loads by itself.
    pub var_files: Vec<PathBuf>,
    /// The others in its folder. Only the team knows whether it takes them.
    pub other_var_files: Vec<PathBuf>,
    pub vars: BTreeMap<String, String>,
    /// Each is `key=value` or the absolute path of a file.
    pub backend_config: Vec<String>,
    pub workspace: Option<String>,
    /// What was guessed.
    pub remark: Option<&'static str>,
    pub state: Option<StateLocation>,
    /// The id of its AWS account, if it is to have that account's roles and bucket.
    pub account: Option<String>,
    /// The region of its AWS provider, if the Terraform tells.
    pub region: Option<String>,
    pub promote_from: Option<Name>,
    pub needs_approval: bool,
    pub builds_merged_code: bool,
}

/// The settings of an S3 backend that say where the state and its lock are.
pub type StateLocation = Vec<(&'static str, String)>;

impl FoundStack {
    /// A stack as the config has it. `tool` is the one that its folder calls for.
    pub fn configured(stack: &Stack, tool: Tool) -> Self {
        Self {
            var_files: stack.var_files.clone(),
            vars: stack.vars.clone(),
            backend_config: stack.backend_config.clone(),
            workspace: stack.workspace.clone(),
            ..Self::new(
                stack.name.clone(),
                stack.dir.clone(),
                stack.tool.unwrap_or(tool),
            )
        }
    }

    pub fn new(name: Name, dir: PathBuf, tool: Tool) -> Self {
        Self {
            name,
            dir,
            tool,
            after: Vec::new(),
            var_files: Vec::new(),
            other_var_files: Vec::new(),
            vars: BTreeMap::new(),
            backend_config: Vec::new(),
            workspace: None,
            remark: None,
            state: None,
            account: None,
            region: None,
            promote_from: None,
            needs_approval: false,
            builds_merged_code: false,
        }
    }
}

/// The name nearest to `wanted`, numbered if that is taken.
pub fn unique_name(wanted: &str, is_taken: impl Fn(&Name) -> bool) -> Name {
    // Short enough that a number on its end is never cut off.
    let wanted: String = Name::nearest(wanted).as_str().chars().take(128).collect();
    let mut name = Name::nearest(&wanted);
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = Name::nearest(&format!("{wanted}-{number}"));
    }
    name
}
