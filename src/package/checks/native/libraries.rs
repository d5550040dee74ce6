//! Binaries that are linked against a shared library which neither the zip nor Lambda has.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{BinaryBuild, BinaryRole, package};
use crate::config::Target;
use crate::invoke::libraries::may_be_on_lambda;
use crate::package::checks::{CheckedFile, Layer, Warning, ZipFault};
use crate::package::runtimes::{Family, Runtime};

/// Only for tracing, and left alone by .NET where it does not load.
const NEVER_NEEDED: &str = "libcoreclrtraceptprovider.so";

/// `binaries` has, for each binary, its builds for all platforms.
pub fn check(
    target: &Target,
    files: &[CheckedFile],
    layers: &[Layer],
    binaries: &[&[BinaryBuild]],
) -> Vec<ZipFault> {
    let fitting = || {
        binaries
            .iter()
            .copied()
            .flatten()
            .filter(|found| found.fits())
    };
    if fitting().all(|found| found.needs.iter().all(|library| may_be_on_lambda(library))) {
        return Vec::new();
    }
    let all = layers.iter().flat_map(|layer| layer.files).chain(files);
    let shipped: HashSet<&str> = all.map(CheckedFile::name).collect();
    let by_name: BTreeMap<&str, &BinaryBuild> =
        fitting().map(|found| (name(found.path), found)).collect();

    // Each package's binaries, with the library that each lacks.
    let mut packages = BTreeMap::<_, Vec<(&BinaryBuild, Option<&str>)>>::new();
    for builds in binaries {
        let builds = builds
            .iter()
            .filter(|found| found.fits() && name(found.path) != NEVER_NEEDED);
        let judged = builds.map(|found| (found, lacks(found, &shipped, &by_name)));
        if let Some(best) = judged.min_by_key(|(_, lacking)| *lacking) {
            packages.entry(package(best.0.path)).or_default().push(best);
        }
    }
    // The function, or another layer, may bring what a layer lacks.
    let is_all_known = !target.is_layer && layers.len() >= target.layers.len();
    let (mut certain, mut doubtful) = (None, None);
    for binaries in packages.values() {
        let Some((found, Some(library))) = binaries.iter().find(|(_, lacking)| lacking.is_some())
        else {
            continue;
        };
        let slot = if is_all_known && cannot_do_without(target, binaries) {
            &mut certain
        } else {
            &mut doubtful
        };
        slot.get_or_insert(ZipFault::fatal(
            format!(
                "`{}` needs `{library}`, which Lambda does not have",
                found.path
            ),
            "use a build that brings its libraries, such as `psycopg2-binary` or \
             `opencv-python-headless`, or put the library in `lib/` of the zip or of a layer. If a \
             layer that the config does not list has it, turn this check off",
        ));
    }
    let doubtful = doubtful.map(|fault| fault.only_warns_if(true, Warning::MissingLibrary));
    certain.or(doubtful).into_iter().collect()
}

/// Whether the package is unusable because every one of its entry points lacks a library. If only
/// some do, those are most likely optional, as numba's binary for TBB is.
fn cannot_do_without(target: &Target, binaries: &[(&BinaryBuild, Option<&str>)]) -> bool {
    let is_entry = |found: &BinaryBuild| match found.role {
        BinaryRole::Module => true,
        BinaryRole::Program => !found.path.starts_with("bin/"),
        // A gem's extension and a library for `ctypes` have plain names. Those in `.libs` and in
        // `lib/` are there for other binaries.
        BinaryRole::Library => {
            matches!(Runtime::of(target).family, Family::Python | Family::Ruby)
                && found.path.contains('/')
                && !found.path.starts_with("lib/")
                && !found.path.contains(".libs/")
                && binaries
                    .iter()
                    .all(|(other, _)| other.role == BinaryRole::Library)
        }
    };
    let mut entries = binaries
        .iter()
        .filter(|(found, _)| is_entry(found))
        .peekable();
    entries.peek().is_some() && entries.all(|(_, lacking)| lacking.is_some())
}

/// A library that a binary needs, directly or through shipped ones, and that is nowhere.
fn lacks<'a>(
    binary: &'a BinaryBuild,
    shipped: &HashSet<&str>,
    by_name: &BTreeMap<&str, &'a BinaryBuild>,
) -> Option<&'a str> {
    let (mut queue, mut seen) = (vec![binary], BTreeSet::new());
    while let Some(binary) = queue.pop() {
        for library in binary.needs.iter().map(|library| name(library)) {
            if !shipped.contains(library) && !may_be_on_lambda(library) {
                return Some(library);
            }
            if seen.insert(library) {
                queue.extend(by_name.get(library));
            }
        }
    }
    None
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
