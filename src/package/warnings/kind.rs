//! The closed list of what packaging warns about.

/// A doubt about a zip that a working function could also raise.
///
/// A zip that leaks or cannot work is an error, never a warning. `tests/e2e/builders/warnings.rs`
/// includes this file, and runs a function that works in spite of each kind.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Warning {
    /// A dependency's version can change between two builds.
    Unpinned,
    /// The handler or `bootstrap` is not in the zip, and a layer that was not seen may have it.
    EntryElsewhere,
    /// A placeholder's handler does not have the runtime's usual form.
    PlaceholderHandler,
    /// A file in a layer's `bin` cannot be started as it is.
    LayerProgram,
    /// A binary cannot load on Lambda, and its package may do without it.
    OptionalBinary,
    /// A binary needs a library that Lambda lacks, and is optional or may get it from a layer.
    MissingLibrary,
    /// A layer has code where no runtime looks, which a function may open by its path.
    LayerFolder,
    /// Every file of the zip is empty, so any code is in a layer.
    OnlyEmptyFiles,
    /// This release does not know the runtime.
    UnknownRuntime,
    /// Lambda has deprecated the runtime, and may refuse to create or update the function.
    DeprecatedRuntime,
    /// A dependency or a ready-made zip has a Git LFS pointer in place of a file.
    LfsPointer,
    /// A submodule that the build might read is not checked out.
    Submodule,
    /// The code imports a package that only a manifest elsewhere in the repository declares.
    NotInstalled,
    /// Two wheels install different files at one path, and none is a module with code in it.
    SharedFile,
    /// A file with credentials was left out of the zip.
    CredentialsLeftOut,
    /// A Node package, or the project itself, has an install script that was not run.
    InstallScript,
    /// A package that may open its own files could not ship beside the bundle.
    BundledWithoutFiles,
    /// esbuild printed a warning about the code.
    Esbuild,
}
