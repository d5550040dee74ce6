//! Gems, by their folders under `vendor/bundle` or a layer's `ruby/gems`.

use std::collections::BTreeSet;

use super::package::{Ecosystem, Package, name_and_version};
use crate::error::Result;
use crate::inventory::{Archive, Inventory};

/// The gems that hold any of the changed paths.
pub fn packages(archive: &Archive, changed: &[&str]) -> Result<Vec<Package>> {
    let present = changed
        .iter()
        .filter(|path| archive.files.contains_key(**path));
    let gems: BTreeSet<_> = present.filter_map(|path| gem_of(path)).collect();
    let found = gems.into_iter().filter_map(|(gem, place)| {
        let (name, rest) = name_and_version(gem)?;
        Some(Package {
            ecosystem: Ecosystem::Ruby,
            name: name.to_owned(),
            // A platform may follow.
            version: rest.split('-').next()?.to_owned(),
            places: vec![place.to_owned()],
        })
    });
    Ok(found.collect())
}

/// Lists the gems that Bundler took from git. Their folders are `NAME-COMMIT`, with no version.
pub fn list_from_git(paths: &[&str], inventory: &mut Inventory) {
    let names = paths.iter().filter_map(|path| {
        let (_, below) = path.split_once("/bundler/gems/")?;
        Some(below.split_once('/')?.0.rsplit_once('-')?.0)
    });
    for name in names {
        inventory.add(Ecosystem::Ruby, name, None);
    }
}

/// The `NAME-VERSION` of the gem that a file belongs to, and its file or folder that has this one.
fn gem_of(path: &str) -> Option<(&str, &str)> {
    let home = ["vendor/bundle/ruby/", "ruby/gems/"]
        .iter()
        .find_map(|home| path.strip_prefix(home))?;
    let parts: Vec<_> = home.splitn(6, '/').collect();
    let depth = match parts[..] {
        [_, "specifications", file] => return Some((file.strip_suffix(".gemspec")?, path)),
        [_, "cache", file] => return Some((file.strip_suffix(".gem")?, path)),
        [_, "gems", _, _, ..] => 2,
        [_, "extensions", _, _, _, _] => 4,
        _ => return None,
    };
    let length: usize = parts[..=depth].iter().map(|part| part.len() + 1).sum();
    Some((parts[depth], &path[..path.len() - home.len() + length]))
}
