//! A digest of what an artifact is built from, by which `apply` knows that it is the merged code.
//!
//! Every file that ships counts, tracked by git or not. Of a folder that a build only reads, the
//! tracked files count and untracked source code does, so that the output of a build or a test run
//! leaves the digest as it is.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::contents::ZipPart;
use super::files::{Blob, Files, Stamp, excludes, leftovers};
use super::layout::Layout;
use super::secrets::{Maker, Screen, SecretScanner};
use super::tracked::Tracked;
use crate::config::{Code, EsbuildSettings, Source, Target};
use crate::error::{Context, Result};
use crate::memo::Memo;

const FORMAT: &str = "lambdaseal sources v1";

/// Folders that are assumed to hold a build's output, so their untracked files stay out of the
/// digest.
const BUILD_OUTPUT: [&str; 9] = [
    ".gradle/",
    "*.egg-info/",
    "bin/Debug/",
    "bin/Release/",
    "build/",
    "dist/",
    "node_modules/",
    "obj/",
    "target/",
];

/// Untracked files of these kinds are taken for code that an earlier step has put there for a build.
const SOURCE_CODE: [&str; 17] = [
    "cjs", "cs", "cts", "fs", "go", "java", "js", "jsx", "kt", "mjs", "mts", "py", "rb", "rs",
    "scala", "ts", "tsx",
];

/// More folders whose untracked code stays out of the digest, because no build compiles it.
const NOT_BUILT_IN: [&str; 3] = [".*/", "coverage/", "site-packages/"];

/// Which of a folder's untracked files count, where git tracks others.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Untracked {
    SourceCode,
    /// No untracked file counts. This is for a `command`, which may have written them itself.
    None,
}

/// A sources digest that still lacks the shipped files. They are added last, because they are
/// hashed anyway when they are compressed.
pub struct Pending {
    hasher: Box<blake3::Hasher>,
    shipped: Vec<ZipPart>,
    /// The content of what the build reads, wherever it lies. Empty if nothing is built.
    pub build_inputs: Vec<blake3::Hash>,
}

impl Pending {
    /// Starts a digest with the target's settings. For a target with no files, that is all of it.
    pub fn of_settings(target: &Target) -> Self {
        let code = match &target.code {
            Code::Placeholder => json!(["placeholder"]),
            Code::Image(reference) => json!(["image", reference]),
            Code::Source(source) => source_settings(source),
        };
        let (runtime, handler) = (&target.runtime, &target.handler);
        let settings = json!([target.is_layer, runtime, handler, target.architecture, code]);
        let mut hasher = Box::new(blake3::Hasher::new_derive_key(FORMAT));
        field(&mut hasher, settings.to_string().as_bytes());
        if let Some(region) = &target.region {
            field(&mut hasher, format!("region {region}").as_bytes());
        }
        Self {
            hasher,
            shipped: Vec::new(),
            build_inputs: Vec::new(),
        }
    }

    pub fn finish(&self) -> Result<String> {
        let mut hasher = self.hasher.clone();
        for entry in self.shipped.iter().flat_map(ZipPart::entries) {
            add_file(&mut hasher, entry.path.as_bytes(), &entry.blob)?;
        }
        Ok(hasher.finalize().to_string())
    }
}

/// The settings of a source as they are hashed.
///
/// Stored plans hold digests, so the list must never change. A new option goes among the named ones,
/// where it counts only when it is set. Paths are left out: they are hashed with their content.
fn source_settings(source: &Source) -> Value {
    let Source {
        path: _,
        include,
        exclude,
        build,
        manifest,
        command,
        bytecode,
        allow_sdist,
        groups,
        extras,
        install_scripts,
        main,
        inputs,
        esbuild:
            EsbuildSettings {
                external,
                sourcemap,
                minify,
                args,
            },
    } = source;
    let places: Vec<_> = include.iter().map(|included| &included.to).collect();
    let mut list = json!([
        "source",
        places,
        exclude,
        build,
        command,
        bytecode,
        allow_sdist,
        install_scripts,
        main
    ]);
    let named = [
        ("manifest", json!(manifest.is_some())),
        ("inputs", json!(inputs.is_some())),
        ("external", json!(external)),
        ("sourcemap", json!(sourcemap)),
        ("minify", json!(minify)),
        ("esbuild_args", json!(args)),
        ("groups", json!(groups)),
        ("extras", json!(extras)),
    ];
    let unset = [json!(null), json!(false), json!([])];
    let set = named
        .into_iter()
        .filter(|(_, value)| !unset.contains(value));
    let set: Map<_, _> = set.map(|(name, value)| (name.to_owned(), value)).collect();
    if let Some(list) = list.as_array_mut()
        && !set.is_empty()
    {
        list.push(set.into());
    }
    list
}

/// Works out the digests of one run, reading each input once.
pub struct SourceDigester {
    repository: PathBuf,
    inputs: Memo<(PathBuf, Untracked), Result<blake3::Hash>>,
    secrets: SecretScanner,
}

impl SourceDigester {
    pub fn new(repository: PathBuf) -> Self {
        Self {
            repository,
            inputs: Memo::default(),
            secrets: SecretScanner::default(),
        }
    }

    /// Reads the inputs that are not shipped. It must come before any build, which may edit them.
    pub fn begin(
        &self,
        files: &Files,
        (target, source): (&Target, &Source),
        layout: &Layout,
        shipped: &[ZipPart],
    ) -> Result<Pending> {
        let tracked = Tracked::of(&self.repository);
        let mut pending = Pending::of_settings(target);

        let mut inputs: Vec<&PathBuf> = layout.extra_inputs.iter().collect();
        if layout.source_at.is_none() {
            inputs.push(&source.path);
        }
        if source.command.is_some() {
            // What is not committed may be the command's own output.
            let is_committed = |path: &&PathBuf| {
                let real = path.canonicalize().unwrap_or_default();
                tracked.is_empty() || tracked.contains(&real) || tracked.under(&real).any(|_| true)
            };
            let included = source.include.iter().map(|included| &included.from);
            inputs.extend(included.filter(is_committed));
        }
        for path in source.inputs.iter().flatten() {
            // A misspelt one would leave its real files out of the digest.
            files
                .locate(path)
                .map_err(|error| error.within("one of its `inputs` cannot be used"))?;
            inputs.push(path);
        }
        let untracked = match source.command {
            Some(_) => Untracked::None,
            None => Untracked::SourceCode,
        };
        for path in inputs.into_iter().filter(|path| path.exists()) {
            let place = path.strip_prefix(&self.repository).unwrap_or("".as_ref());
            let read = || digest_input(files, &tracked, &files.locate(path)?, untracked);
            let digest = self.inputs.get_now((path.clone(), untracked), read)?;
            field(&mut pending.hasher, place.as_os_str().as_bytes());
            field(&mut pending.hasher, digest.as_bytes());
            pending.build_inputs.push(digest);
        }

        for part in shipped {
            let screen = Screen::new(&self.secrets, target, source, layout);
            let part = without_credentials(part, &tracked, screen)?;
            part.files
                .iter()
                .for_each(|(_, blob)| blob.hash_when_read());
            pending.shipped.push(part);
        }
        Ok(pending)
    }
}

/// A part without the untracked credentials that lie among its tracked files, since they do not ship.
fn without_credentials(part: &ZipPart, tracked: &Tracked, mut screen: Screen) -> Result<ZipPart> {
    let all = part.files.iter();
    let untracked = all
        .clone()
        .filter(|(_, blob)| !tracked.contains(&blob.path));
    let untracked = ZipPart {
        files: untracked.cloned().collect(),
        to: part.to.clone(),
    };
    if !(1..part.files.len()).contains(&untracked.files.len()) {
        return Ok(part.clone());
    }
    let sifted = screen.sift(untracked, Maker::User)?;
    let shipped: HashSet<&String> = sifted.files.iter().map(|(name, _)| name).collect();
    let files = all.filter(|(name, blob)| shipped.contains(name) || tracked.contains(&blob.path));
    Ok(ZipPart {
        files: files.cloned().collect(),
        ..sifted.clone()
    })
}

/// Hashes one input of a build: a file, or a folder in which the build may also write.
fn digest_input(
    files: &Files,
    tracked: &Tracked,
    root: &Path,
    untracked: Untracked,
) -> Result<blake3::Hash> {
    let mut paths: Vec<PathBuf> = tracked.under(root).map(Path::to_owned).collect();
    if root.is_file() {
        paths.push(root.to_owned());
    } else if paths.is_empty() {
        paths = not_ignored(files, root)?;
    } else if untracked == Untracked::SourceCode {
        let code = source_code(files, root)?.into_iter();
        paths.extend(code.filter(|path| !tracked.contains(path)));
    }
    paths.sort();
    let defaults = files.matcher(&excludes::after_defaults(&[]))?;
    let mut hasher = blake3::Hasher::new();
    for path in &paths {
        let name = path.strip_prefix(root).unwrap_or(path);
        if path != root
            && defaults
                .matched_path_or_any_parents(name, false)
                .is_ignore()
        {
            continue;
        }
        let name = name.as_os_str().as_bytes();
        match path.metadata() {
            Ok(metadata) if metadata.is_file() => {
                let blob = Blob::on_disk(path.clone(), Stamp::from(&metadata));
                add_file(&mut hasher, name, &blob)?;
            }
            // A link to a folder, or a tracked file that has been deleted.
            _ => {
                if let Ok(target) = path.read_link() {
                    field(&mut hasher, name);
                    field(&mut hasher, target.as_os_str().as_bytes());
                }
            }
        }
    }
    Ok(hasher.finalize())
}

fn not_ignored(files: &Files, root: &Path) -> Result<Vec<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false)
        .git_ignore(true)
        .parents(true)
        .require_git(false);
    list_except(files, root, walk, &BUILD_OUTPUT)
}

/// The source code in a folder, whether git ignores it or not.
fn source_code(files: &Files, root: &Path) -> Result<Vec<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false);
    let left_out = [&BUILD_OUTPUT[..], &NOT_BUILT_IN, leftovers::NAMES].concat();
    let mut paths = list_except(files, root, walk, &left_out)?;
    paths.retain(|path| {
        let extension = path.extension().unwrap_or_default();
        SOURCE_CODE.iter().any(|known| extension == *known)
    });
    Ok(paths)
}

/// What a walk of `root` finds, without the default excludes and these patterns.
fn list_except(
    files: &Files,
    root: &Path,
    mut walk: ignore::WalkBuilder,
    patterns: &[&str],
) -> Result<Vec<PathBuf>> {
    let patterns: Vec<String> = patterns.iter().map(ToString::to_string).collect();
    let left_out = files.matcher(&excludes::after_defaults(&[&patterns]))?;
    let top = root.to_owned();
    walk.filter_entry(move |entry| {
        let name = entry.path().strip_prefix(&top).unwrap_or(entry.path());
        !left_out.matched(name, entry.path().is_dir()).is_ignore()
    });
    let paths = walk
        .build()
        .map(|found| found.map(ignore::DirEntry::into_path));
    let paths: Result<_, _> = paths.collect();
    paths.context(|| format!("cannot list `{}`", root.display()))
}

fn add_file(hasher: &mut blake3::Hasher, name: &[u8], blob: &Blob) -> Result<()> {
    field(hasher, name);
    hasher.update(&[u8::from(blob.stamp.executable)]);
    hasher.update(blob.hash()?.as_bytes());
    Ok(())
}

/// Hashes a field after its length, so that `ab`, `c` and `a`, `bc` give different digests.
fn field(hasher: &mut blake3::Hasher, bytes: &[u8]) {
    hasher.update(&(bytes.len() as u64).to_le_bytes());
    hasher.update(bytes);
}

#[cfg(test)]
mod tests {
    #[test]
    fn requirements_count_even_when_excluded_and_need_no_installer() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let config = "[functions.api]\nsource = '.'\nruntime = 'python3.13'\nexclude = ['*.txt']";
        let project = crate::config::from_text(&root.join("config"), config.into()).unwrap();
        std::fs::write(root.join("app.py"), "").unwrap();
        std::fs::write(root.join("requirements.txt"), "-r base.txt").unwrap();
        let [old, new] = ["idna==3.9", "idna==3.10"].map(|pin| {
            std::fs::write(root.join("base.txt"), pin).unwrap();
            crate::package::sources_digest(&project, &project.targets["api"]).unwrap()
        });
        assert_ne!(old, new);
    }

    #[test]
    fn untracked_code_counts_for_a_compiler_and_what_a_build_leaves_does_not() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let write = |path: &str, text: &str| {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            std::fs::write(root.join(path), text).unwrap();
        };
        write("api/go.mod", "module api\n");
        write("api/main.go", "package main\n");
        write(".gitignore", "shared/\n");
        for args in [["init", "--quiet"], ["add", "."]] {
            let mut git = std::process::Command::new("git");
            let status = git.args(args).current_dir(&root).status();
            assert!(status.unwrap().success());
        }
        let config = "[functions.api]\nsource = 'api'\nruntime = 'provided.al2023'";
        let project = crate::config::from_text(&root.join("config"), config.into()).unwrap();
        let digest = || crate::package::sources_digest(&project, &project.targets["api"]).unwrap();
        let committed = digest();
        for left in ["cover.out", "dist/index.js", "coverage/sorter.js"] {
            write(&format!("api/{left}"), "");
        }
        assert_eq!(digest(), committed);
        write("api/shared/limits.go", "package shared\n");
        assert_ne!(digest(), committed);
    }
}
