//! Finds the packages in a zip, with one file for each ecosystem.

mod dotnet;
mod go;
mod java;
mod node;
mod package;
mod python;
mod ruby;

pub use self::package::{Ecosystem, Package};
pub use self::python::{normalized, source_of};
use super::{Archive, Inventory};
use crate::error::Result;

/// Finds one ecosystem's packages in a zip. It need only find those that the changed paths touch.
type PackageFinder = fn(&Archive, changed: &[&str]) -> Result<Vec<Package>>;

const FINDERS: &[PackageFinder] = &[
    python::packages,
    node::packages,
    java::packages,
    dotnet::packages,
    ruby::packages,
];

/// The packages that some changed paths belong to, each with its files.
pub fn touched(archive: &Archive, changed: &[&str]) -> Result<Vec<Package>> {
    let mut packages = Vec::new();
    for find in FINDERS {
        packages.extend(find(archive, changed)?);
    }
    Ok(packages)
}

/// All the packages in a zip, and where it may have more.
pub fn all(archive: &Archive) -> Result<Inventory> {
    let paths: Vec<&str> = archive.files.keys().map(String::as_str).collect();
    let mut inventory = Inventory::default();
    python::list(archive, &mut inventory);
    node::list(archive, &mut inventory)?;
    for find in [dotnet::packages, ruby::packages] {
        for package in find(archive, &paths)? {
            inventory.add_package(&package);
        }
    }
    ruby::list_from_git(&paths, &mut inventory);
    // These two read whole files, and so may use up what one zip is allowed to unpack.
    java::list(archive, &mut inventory)?;
    go::list(archive, &mut inventory)?;
    if inventory.dependencies.is_empty() && inventory.gaps.is_empty() {
        inventory.add_gap(
            "No package names itself in it. It has none, or they were bundled or stripped.",
        );
    }
    Ok(inventory)
}
