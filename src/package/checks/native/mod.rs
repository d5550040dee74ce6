//! Native binaries that the function would load and that cannot run on its platform.
//!
//! Many packages carry one binary in several builds and pick at run time. So the builds of one
//! binary are judged together, and one that fits is enough.

mod libraries;

use std::collections::{BTreeMap, BTreeSet};

use super::binary::Binary;
use super::{CheckedFile, Layer, Warning, ZipFault};
use crate::config::Target;
use crate::error::Result;
use crate::package::runtimes::{self, Family, MajorMinor, Runtime};
use crate::text;

/// The words by which paths tell one platform's build from another's.
const PLATFORM_WORDS: &[&str] = &[
    "64",
    "aarch64",
    "alpine",
    "amd64",
    "android",
    "arm",
    "arm64",
    "armv6",
    "armv7",
    "darwin",
    "freebsd",
    "glibc",
    "gnu",
    "gnueabihf",
    "i386",
    "i686",
    "ia32",
    "linux",
    "linuxmusl",
    "macos",
    "msvc",
    "musl",
    "osx",
    "ppc64",
    "ppc64le",
    "riscv64",
    "s390x",
    "universal",
    "win",
    "win32",
    "windows",
    "x64",
    "x86",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BinaryRole {
    /// Lambda or the function starts it.
    Program,
    /// The language imports it by name.
    Module,
    /// Something may load it.
    Library,
}

/// One build of a binary.
pub struct BinaryBuild<'a> {
    pub path: &'a str,
    pub role: BinaryRole,
    /// The shared libraries that it is linked against.
    pub needs: Vec<String>,
    /// What is wrong with it, if anything.
    misfit: Option<Misfit>,
}

impl BinaryBuild<'_> {
    /// Whether it is built for the function's platform.
    pub fn fits(&self) -> bool {
        self.misfit.is_none()
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Misfit {
    Glibc(MajorMinor),
    Python(MajorMinor),
    Platform(&'static str),
}

/// The builds of each binary in a function and its layers.
fn builds<'a>(
    target: &Target,
    files: &[CheckedFile<'a>],
    layers: &[Layer<'a>],
    mut read: impl FnMut(&CheckedFile) -> Result<Option<Binary>>,
) -> Result<Vec<Vec<BinaryBuild<'a>>>> {
    let mut builds = BTreeMap::<_, Vec<_>>::new();
    for files in layers.iter().map(|layer| layer.files).chain([files]) {
        for file in files {
            let Some(role) = role(file) else { continue };
            let Some(binary) = read(file)? else { continue };
            let misfit = misfit(target, file, role, &binary);
            let needs = match binary {
                Binary::Linux { needs, .. } => needs,
                Binary::Foreign(_) => Vec::new(),
            };
            if misfit.is_none() || !has_python_fallback(file, files) {
                let found = BinaryBuild {
                    path: file.path,
                    role,
                    needs,
                    misfit,
                };
                builds.entry(identity(file)).or_default().push(found);
            }
        }
    }
    Ok(builds.into_values().collect())
}

/// The path of a binary that will be loaded, and that has no build for the target's platform.
pub fn first_unloadable(
    target: &Target,
    files: &[CheckedFile],
    read: impl FnMut(&CheckedFile) -> Result<Option<Binary>>,
) -> Result<Option<String>> {
    let builds = builds(target, files, &[], read)?;
    let binaries: Vec<&[BinaryBuild]> = builds.iter().map(Vec::as_slice).collect();
    let (certain, _) = unloadable(&binaries);
    Ok(certain.first().map(|found| found.path.to_owned()))
}

pub fn check(
    target: &Target,
    files: &[CheckedFile],
    layers: &[Layer],
    read: impl FnMut(&CheckedFile) -> Result<Option<Binary>>,
) -> Result<Vec<ZipFault>> {
    let builds = builds(target, files, layers, read)?;
    let binaries: Vec<&[BinaryBuild]> = builds.iter().map(Vec::as_slice).collect();
    let (certain, doubtful) = unloadable(&binaries);
    let doubtful =
        describe(target, &doubtful).map(|fault| fault.only_warns_if(true, Warning::OptionalBinary));
    Ok(describe(target, &certain)
        .into_iter()
        .chain(doubtful)
        .chain(libraries::check(target, files, layers, &binaries))
        .collect())
}

/// Of binaries with no build that fits: those that will be loaded, and those that may be.
fn unloadable<'a>(
    binaries: &[&'a [BinaryBuild<'a>]],
) -> (Vec<&'a BinaryBuild<'a>>, Vec<&'a BinaryBuild<'a>>) {
    let mut working = BTreeSet::new();
    let mut platforms = BTreeMap::<_, BTreeSet<_>>::new();
    for found in binaries.iter().copied().flatten() {
        match found.misfit {
            None => _ = working.insert(package(found.path)),
            Some(Misfit::Platform(name)) => {
                _ = platforms
                    .entry(package(found.path))
                    .or_default()
                    .insert(name)
            }
            Some(_) => {}
        }
    }
    let (mut certain, mut doubtful) = (Vec::new(), Vec::new());
    let closest = binaries
        .iter()
        .filter_map(|builds| builds.iter().min_by_key(|found| &found.misfit));
    for found in closest.filter(|found| found.misfit.is_some()) {
        let package = package(found.path);
        let foreign = matches!(found.misfit, Some(Misfit::Platform(_)));
        let named = words(found.path).any(|word| PLATFORM_WORDS.contains(&word));
        let spare = found.role == BinaryRole::Library && (foreign || named);
        let prebuilt = foreign && named && found.role == BinaryRole::Module;
        if (spare || prebuilt) && working.contains(&package) {
            continue;
        }
        // A package with builds for several others and none for us usually has a slower way too.
        let portable = platforms.get(&package).is_some_and(|names| names.len() > 1);
        // A build for this very platform is the one that the package will pick.
        let is_picked = matches!(found.misfit, Some(Misfit::Glibc(_)));
        if !is_picked && ((spare && named) || (prebuilt && portable)) {
            doubtful.push(found);
        } else {
            certain.push(found);
        }
    }
    (certain, doubtful)
}

fn role(file: &CheckedFile) -> Option<BinaryRole> {
    let (path, name) = (file.path, file.name());
    let folder = &path[..path.len() - name.len()];
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        _ if path == "bootstrap" || folder == "extensions/" => Some(BinaryRole::Program),
        // Only ever loaded on macOS.
        Some("node") if name == "fsevents.node" => None,
        Some("node" | "pyd") => Some(BinaryRole::Module),
        Some("so") if name.contains(".cpython-") || name.contains(".abi3.") => {
            Some(BinaryRole::Module)
        }
        Some("so") => Some(BinaryRole::Library),
        Some(number)
            if number.starts_with(|c: char| c.is_ascii_digit()) && name.contains(".so.") =>
        {
            Some(BinaryRole::Library)
        }
        None if folder == "bin/" => Some(BinaryRole::Program),
        _ => None,
    }
}

fn misfit(
    target: &Target,
    file: &CheckedFile,
    role: BinaryRole,
    binary: &Binary,
) -> Option<Misfit> {
    let (architecture, glibc) = match *binary {
        Binary::Foreign(platform) => return Some(Misfit::Platform(platform)),
        Binary::Linux {
            architecture,
            glibc,
            ..
        } => (architecture, glibc),
    };
    let runtime = Runtime::of(target);
    let known = target.runtime.as_deref().is_some_and(runtimes::is_known);
    let python = if runtime.family == Family::Python {
        python_version(file.name())
    } else {
        None
    };
    let for_musl = words(file.path).any(|word| matches!(word, "musl" | "linuxmusl"));
    if architecture != target.architecture {
        Some(Misfit::Platform(architecture.as_str()))
    } else if for_musl && role != BinaryRole::Program {
        Some(Misfit::Platform("musl"))
    } else if python.is_some() && python != runtime.version {
        python.map(Misfit::Python)
    } else {
        glibc
            .filter(|glibc| known && *glibc > runtime.glibc)
            .map(Misfit::Glibc)
    }
}

/// The version in a name such as `core.cpython-313-x86_64-linux-gnu.so`.
fn python_version(name: &str) -> Option<MajorMinor> {
    let digits = name
        .split_once(".cpython-3")?
        .1
        .split(|c: char| !c.is_ascii_digit())
        .next()?;
    Some(MajorMinor(3, digits.parse().ok()?))
}

/// Python passes over a module with another platform's tag, and imports the `.py` beside it.
fn has_python_fallback(file: &CheckedFile, files: &[CheckedFile]) -> bool {
    let module = [".cpython-", ".cp3"]
        .iter()
        .find_map(|tag| file.path.rsplit_once(tag));
    module.is_some_and(|(module, _)| {
        let is_source = |file: &CheckedFile| {
            matches!(file.path.strip_prefix(module), Some(".py" | "/__init__.py"))
        };
        // Only the modules that mypyc compiled load its shared library, and each is judged itself.
        module.ends_with("__mypyc") || files.iter().any(is_source)
    })
}

fn words(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '-', '_', '.', '+'])
        .filter(|word| !word.is_empty())
}

fn without_platform(path: &str) -> Vec<&str> {
    words(path)
        .filter(|word| !PLATFORM_WORDS.contains(word))
        .collect()
}

/// The same for all builds of one binary.
fn identity<'a>(file: &CheckedFile<'a>) -> Vec<&'a str> {
    let name = file.name();
    without_platform(
        &file.path[..file.path.len() - name.len() + name.find('.').unwrap_or(name.len())],
    )
}

/// The same for all files of one package, and of its companions for other platforms.
pub fn package(path: &str) -> Vec<&str> {
    let path = path.rsplit("node_modules/").next().unwrap_or(path);
    let path = path.rsplit("site-packages/").next().unwrap_or(path);
    let path = path.rsplit("/gems/").next().unwrap_or(path);
    let path = path.strip_prefix("python/").unwrap_or(path);
    let parts = path
        .split('/')
        .take(if path.starts_with('@') { 2 } else { 1 });
    parts.flat_map(without_platform).collect()
}

fn describe(target: &Target, found: &[&BinaryBuild]) -> Option<ZipFault> {
    let first = found.first()?;
    let runtime = target.runtime.as_deref().unwrap_or_default();
    let rebuild = match first.role {
        BinaryRole::Program => "point `source` at its Go or Rust project",
        _ => {
            "remove it and let lambdaseal install it from a manifest such as `requirements.txt` or `package.json`"
        }
    };
    let (why, help) = match first.misfit.as_ref()? {
        Misfit::Platform(platform) => (
            format!(
                "is built for {platform}, and the function runs on {} Linux",
                target.architecture.as_str()
            ),
            format!("{rebuild}, build it for that platform, or correct `architecture`"),
        ),
        Misfit::Python(version) => (
            format!("is built for Python {version}, and the runtime is {runtime}"),
            format!("{rebuild}, or correct `runtime`"),
        ),
        Misfit::Glibc(version) => (
            format!(
                "needs glibc {version}, and {runtime} has {}",
                Runtime::of(target).glibc
            ),
            match first.role {
                BinaryRole::Program => "use a newer runtime, or link for the older glibc: for Rust, install cargo-zigbuild",
                _ if first.path.contains("node_modules/") => "use a newer Node runtime, or pin an older version of that package in `package.json`",
                _ => "use a newer runtime, choose a version that is built for the older glibc, or build it on Amazon Linux",
            }
            .to_owned(),
        ),
    };
    let others = match found.len() - 1 {
        0 => String::new(),
        more => format!(
            " ({} would not load either)",
            text::count(more, "other file")
        ),
    };
    Some(ZipFault::fatal(
        format!("`{}` {why}{others}", first.path),
        help,
    ))
}
