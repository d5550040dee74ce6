//! The files that a function's old zip had and its new one lacks.

use std::collections::BTreeSet;
use std::path::Path;

use crate::config::{Project, Target, relative};
use crate::error::Result;
use crate::init::scan::{FoundFunction, RepositoryFiles};
use crate::package::{self, Tracked};

/// Each such file by its path from the config. Of what git does not track, such as an earlier
/// install, a folder from which nothing ships is named as a whole.
pub fn files(
    tree: &RepositoryFiles,
    project: &Project,
    target: &Target,
    function: &FoundFunction,
) -> Result<BTreeSet<String>> {
    let mut lost = BTreeSet::new();
    let Some(source) = function.shipped_source().filter(|source| source.exists()) else {
        return Ok(lost);
    };
    let mut shipped = package::own_files(project, target)?;
    // The zips that are deployed are built in a job's checkout.
    shipped.retain(|file| !tree.ignored.iter().any(|path| file.starts_with(path)));
    let tracked = Tracked::of(&project.repository());
    let was_left_out = function.excluded_before();
    let is_whole_loss = |folder: &Path| {
        let first_inside = shipped.range(folder.to_owned()..).next();
        !first_inside.is_some_and(|file| file.starts_with(folder))
            && tracked.under(folder).next().is_none()
    };
    let included = function.include.iter().map(|(path, _)| path);
    for root in [&source].into_iter().chain(included) {
        let mut walk = walkdir::WalkDir::new(root).follow_links(true).into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.map_err(std::io::Error::from)?;
            let (real, shown) = (
                fs_err::canonicalize(entry.path())?,
                relative(entry.path(), &project.root),
            );
            if !entry.file_type().is_dir() {
                if !was_left_out(entry.path()) && !shipped.contains(&real) {
                    lost.insert(shown);
                }
            } else if was_left_out(entry.path()) {
                walk.skip_current_dir();
            } else if is_whole_loss(&real) {
                lost.insert(format!("{shown}/"));
                walk.skip_current_dir();
            }
        }
    }
    Ok(lost)
}
