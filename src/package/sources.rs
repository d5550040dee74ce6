//! A digest of what an artifact is built from, by which `apply` knows that it is the merged code.
//!
//! Where git tracks any of a folder's files, only those count, so nothing that a build, a test
//! run or an editor leaves there can change the digest.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::builders::Layout;
use super::contents::Part;
use super::files::{Blob, Files, Stamp, excludes};
use super::parallel::Memo;
use super::tracked::Tracked;
use crate::config::{Code, EsbuildSettings, Source, Target};
use crate::error::{Context, Result};

const FORMAT: &str = "lambdaseal sources v1";

/// Without git, these are taken for what a build leaves behind.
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

/// A digest that lacks only the shipped files, whose hashes come free with compressing them.
pub struct Pending {
    hasher: Box<blake3::Hasher>,
    shipped: Vec<Part>,
    /// The content of what the build reads, wherever it lies. Empty if nothing is built.
    pub build_inputs: Vec<blake3::Hash>,
}

impl Pending {
    /// For a target that has no files.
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
        Self {
            hasher,
            shipped: Vec::new(),
            build_inputs: Vec::new(),
        }
    }

    pub fn finish(&self) -> Result<String> {
        let mut hasher = self.hasher.clone();
        for entry in self.shipped.iter().flat_map(Part::entries) {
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
    let places = Vec::from_iter(include.iter().map(|one| &one.to));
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
    let set = Map::from_iter(set.map(|(name, value)| (name.to_owned(), value)));
    if let Some(list) = list.as_array_mut().filter(|_| !set.is_empty()) {
        list.push(set.into());
    }
    list
}

/// Works out the digests of one run, reading each input once.
pub struct Sources {
    repository: PathBuf,
    inputs: Memo<PathBuf, Result<blake3::Hash>>,
}

impl Sources {
    pub fn new(repository: PathBuf) -> Self {
        let inputs = Memo::default();
        Self { repository, inputs }
    }

    /// Reads the inputs that are not shipped. It must come before any build, which may edit them.
    pub fn begin(
        &self,
        files: &Files,
        (target, source): (&Target, &Source),
        layout: &Layout,
        shipped: &[Part],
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
            let included = source.include.iter().map(|one| &one.from);
            inputs.extend(included.filter(is_committed));
        }
        for path in source.inputs.iter().flatten() {
            // A misspelt one would leave its real files out of the digest.
            files
                .locate(path)
                .map_err(|error| error.within("one of its `inputs` cannot be used"))?;
            inputs.push(path);
        }
        for path in inputs.into_iter().filter(|path| path.exists()) {
            let place = path.strip_prefix(&self.repository).unwrap_or("".as_ref());
            let read = || digest_input(files, &tracked, &files.locate(path)?);
            let digest = self.inputs.get(path.clone(), read)?;
            field(&mut pending.hasher, place.as_os_str().as_bytes());
            field(&mut pending.hasher, digest.as_bytes());
            pending.build_inputs.push(digest);
        }

        for part in shipped {
            let mut part = part.clone();
            let is_tracked = |(_, blob): &&(_, Arc<Blob>)| tracked.contains(&blob.path);
            let committed = part.files.iter().filter(is_tracked);
            if (1..part.files.len()).contains(&committed.clone().count()) {
                part.files = committed.cloned().collect();
            }
            part.files
                .iter()
                .for_each(|(_, blob)| blob.hash_when_read());
            pending.shipped.push(part);
        }
        Ok(pending)
    }
}

/// A file, or a folder that a build reads and may write in.
fn digest_input(files: &Files, tracked: &Tracked, root: &Path) -> Result<blake3::Hash> {
    let mut paths: Vec<PathBuf> = tracked.under(root).map(Path::to_owned).collect();
    if root.is_file() {
        paths.push(root.to_owned());
    } else if paths.is_empty() {
        paths = not_ignored(files, root)?;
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
    let left_out = files.matcher(&excludes::after_defaults(
        &[&BUILD_OUTPUT.map(String::from)],
    ))?;
    let top = root.to_owned();
    let walk = ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .git_ignore(true)
        .parents(true)
        .require_git(false)
        .filter_entry(move |entry| {
            let name = entry.path().strip_prefix(&top).unwrap_or(entry.path());
            !left_out.matched(name, entry.path().is_dir()).is_ignore()
        })
        .build();
    let paths: Result<_, _> = walk.map(|found| found.map(|e| e.into_path())).collect();
    paths.context(|| format!("cannot list `{}`", root.display()))
}

fn add_file(hasher: &mut blake3::Hasher, name: &[u8], blob: &Blob) -> Result<()> {
    field(hasher, name);
    hasher.update(&[u8::from(blob.stamp.executable)]);
    hasher.update(blob.hash()?.as_bytes());
    Ok(())
}

/// The length keeps one field from running into the next.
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
}
