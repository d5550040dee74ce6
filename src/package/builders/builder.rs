//! The trait that every builder implements, and the values that it takes and returns.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::files::{self, Scratch};
use crate::config::{Build, Check, Source, Target};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::name::Name;
use crate::package::parallel::lock;
use crate::package::reuse::Earlier;
use crate::package::runtimes::Family;
use crate::package::warnings::{Warning, Warnings};

/// One way to build a function. The type that implements it holds what the manifests say.
///
/// Only [`Self::build`] may run a tool. The rest also runs where no tool is installed, to work out
/// the sources digest. Nothing may write in the user's folders.
pub trait Builder {
    /// Reads the project when `build` names this builder.
    fn open(site: Site) -> Result<Self>
    where
        Self: Sized;

    /// Reads the project when `build` is not set, if the source has this builder's manifest.
    fn detect(_site: Site) -> Result<Option<Self>>
    where
        Self: Sized,
    {
        Ok(None)
    }

    /// The files and folders that the build reads, such as manifests, lock files and local
    /// libraries. They count in the sources digest, beside the source. Absent ones are passed over.
    fn inputs(&self) -> Result<Vec<PathBuf>>;

    /// The manifests that it installs from, if it may pass over others of its language.
    fn manifests_read(&self) -> Option<Vec<PathBuf>> {
        None
    }

    /// Whether the source's files go into the zip, as they do for an interpreted language.
    fn ships_source(&self) -> bool {
        false
    }

    /// Files and folders of the source that must not ship, because the build takes their place.
    fn replaced(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The language whose folder a layer's source goes in, if it is not told by the runtime.
    fn family(&self) -> Option<Family> {
        None
    }

    /// Describes the installer, for the key under which an install is reused: the tool's version
    /// and the package indexes. None if the install cannot be taken from an earlier zip, as when it
    /// is made from the source.
    fn installer(&self, _job: BuildJob) -> Result<Option<String>> {
        Ok(None)
    }

    /// What decides the whole zip besides the digest of the sources, which leaves out an installer's
    /// settings. None if that cannot be told.
    fn settings(&self, _job: BuildJob) -> Result<Option<String>> {
        Ok(Some(String::new()))
    }

    /// Checks the source as [`Self::build`] would, when the install is reused and `build` does not
    /// run. `ships` tells whether the zip has a folder of the install.
    fn check_own_code(&self, _job: BuildJob, _ships: &dyn Fn(&str) -> bool) -> Result<()> {
        Ok(())
    }

    /// Builds into folders from `job.scratch`, and returns those that go into the zip.
    fn build(&self, job: BuildJob) -> Result<Vec<Tree>>;
}

/// A builder's line in the list of builders.
pub struct BuilderRow {
    pub build: Build,
    pub detected_for: &'static [Family],
    /// Patterns for the file names by which `manifest` chooses this builder.
    pub manifests: &'static [&'static str],
    pub open: fn(Site) -> Result<AnyBuilder>,
    pub detect: fn(Site) -> Result<Option<AnyBuilder>>,
}

pub type AnyBuilder = Box<dyn Builder>;

impl BuilderRow {
    pub const fn of<B: Builder + 'static>(build: Build, detected_for: &'static [Family]) -> Self {
        Self {
            build,
            detected_for,
            manifests: &[],
            open: |site| Ok(Box::new(B::open(site)?)),
            detect: |site| Ok(B::detect(site)?.map(|found| Box::new(found) as AnyBuilder)),
        }
    }

    pub const fn reading(self, manifests: &'static [&'static str]) -> Self {
        Self { manifests, ..self }
    }
}

/// A function or layer, and the folder in which a builder looks for its manifest.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub target: &'a Target,
    pub source: &'a Source,
    /// The source, or the folder of a source that is one file.
    pub dir: &'a Path,
}

impl Site<'_> {
    /// The source if it has one of these manifests. For a layer, its `layer_folder` may instead.
    pub fn folder_with(&self, manifests: &[&str], layer_folder: &str) -> Option<PathBuf> {
        let inner = self.target.is_layer.then(|| self.dir.join(layer_folder));
        let mut places = std::iter::once(self.dir.to_owned()).chain(inner);
        places.find(|place| manifests.iter().any(|name| place.join(name).is_file()))
    }

    /// Like [`Self::folder_with`], but also looks in the folders above, and fails if none has one.
    /// The `manifest` setting takes the place of the search, and must have one of these names.
    pub fn nearest_with(&self, manifests: &[&str], layer_folder: &str) -> Result<PathBuf> {
        if let Some(file) = &self.source.manifest {
            if manifests.contains(&files::name(file)) {
                return Ok(files::parent(file).to_owned());
            }
            let (names, file) = (manifests.join("` or `"), file.display());
            return Err(Error::usage(format!("`{file}` is not named `{names}`"))
                .help("rename it, since its tool reads no other name, or correct `manifest`"));
        }
        self.folder_with(manifests, layer_folder)
            .or_else(|| files::nearest_with(self.dir, manifests).map(Path::to_owned))
            .ok_or_else(|| {
                let (manifests, dir) = (manifests.join("` or `"), self.dir.display());
                Error::usage(format!("there is no `{manifests}` in `{dir}` or above it"))
                    .help("add one, name the file in `manifest`, or remove `build`")
            })
    }
}

/// A built folder of regular files. It lasts until the run ends.
#[derive(Clone, Debug)]
pub struct Tree {
    pub dir: PathBuf,
    /// Its folder in the zip, empty for the root.
    pub to: String,
}

/// What all builds of one run have in common.
#[derive(Default)]
pub struct SharedBuildState {
    scratch: Scratch,
    pub warnings: Warnings,
    pub earlier: Earlier,
    /// The targets whose builds have turned out to depend on more than their keys cover.
    pub unrepeatable: Mutex<BTreeSet<Name>>,
    /// The kept installs that each target was built from.
    pub installs: Mutex<BTreeMap<Name, BTreeMap<String, Sha256>>>,
    caches: Memo<TypeId, Arc<dyn Any + Send + Sync>>,
}

/// The build of one function or layer. Several run at once, each on a thread of its own.
#[derive(Clone, Copy)]
pub struct BuildJob<'a> {
    pub target: &'a Target,
    pub source: &'a Source,
    pub scratch: &'a Scratch,
    shared: &'a SharedBuildState,
}

impl<'a> BuildJob<'a> {
    pub fn new(target: &'a Target, source: &'a Source, shared: &'a SharedBuildState) -> Self {
        let scratch = &shared.scratch;
        Self {
            target,
            source,
            scratch,
            shared,
        }
    }

    /// The run's one value of this type, in which a builder keeps work that functions can share.
    pub fn cache<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let new = || Arc::new(T::default()) as Arc<dyn Any + Send + Sync>;
        let cache = self.shared.caches.get_now(TypeId::of::<T>(), new);
        cache.downcast().expect("it is kept under its own type")
    }

    pub fn earlier(&self) -> &'a Earlier {
        &self.shared.earlier
    }

    /// Keeps later builds from taking this one's dependencies.
    pub fn note_unrepeatable(&self) {
        lock(&self.shared.unrepeatable).insert(self.target.name.clone());
    }

    /// Tells later builds of a kept install that this one has used.
    pub fn note_install(&self, key: &str, sha256: Sha256) {
        let mut all = lock(&self.shared.installs);
        all.entry(self.target.name.clone())
            .or_default()
            .insert(key.to_owned(), sha256);
    }

    /// Warns about this function. The same words about several are printed once, with their names.
    pub fn warn_about(&self, kind: Warning, message: String) {
        self.shared.warnings.add(&self.target.name, kind, message);
    }

    /// Warns of dependencies whose version can change, unless that check is turned off.
    pub fn warn_unpinned(&self, loose: &[&str], remedy: &str) {
        if !loose.is_empty() && !self.target.skip_checks.contains(&Check::Unpinned) {
            let loose = loose.join(", ");
            self.warn_about(
                Warning::Unpinned,
                format!(
                    "not pinned, so the zip can change between plan and apply: {loose}. {remedy}"
                ),
            );
        }
    }

    /// A new tree for a compiled program, and the path that the program must get in it.
    pub fn program(&self) -> Result<(Tree, PathBuf)> {
        let dir = self.scratch.folder()?;
        let (to, name) = if self.target.is_layer {
            ("bin", self.target.name.as_str())
        } else {
            ("", "bootstrap")
        };
        let (program, to) = (dir.join(name), to.to_owned());
        Ok((Tree { dir, to }, program))
    }
}
