//! Which files belong to published packages. Those carry keys for their own tests, which are
//! nobody's secret, and may stop working without them.

use std::collections::HashSet;

use crate::error::Result;

const PACKAGE_FOLDERS: &[&str] = &["node_modules/", "vendor/bundle/", "ruby/gems/"];

/// The files of the Python packages that were installed among some files.
pub struct PublishedPackageFiles(HashSet<String>);

impl PublishedPackageFiles {
    /// Finds the installed packages' files among `paths`. `read` gives the text of the file at an
    /// index of `paths`.
    pub fn among(paths: &[&str], mut read: impl FnMut(usize) -> Result<String>) -> Result<Self> {
        let mut installed = HashSet::new();
        for (index, path) in paths.iter().enumerate() {
            let Some(stem) = path.strip_suffix(".dist-info/RECORD") else {
                continue;
            };
            // pip notes the folder from which it installed a local package.
            let origin = format!("{stem}.dist-info/direct_url.json");
            if let Some(origin) = paths.iter().position(|path| *path == origin)
                && read(origin)?.contains("dir_info")
            {
                continue;
            }
            let folder = &stem[..stem.rfind('/').map_or(0, |slash| slash + 1)];
            for row in read(index)?.lines() {
                let file = row.rsplitn(3, ',').last().unwrap_or(row).trim_matches('"');
                installed.insert(format!("{folder}{file}"));
            }
        }
        Ok(Self(installed))
    }

    /// Whether a file belongs to a published package. `real` is its path without links, since a
    /// link in `node_modules` leads to a package of the user's own.
    pub fn has(&self, path: &str, real: &str) -> bool {
        let is_in = |folder: &&str| path.contains(folder) && real.contains(folder);
        PACKAGE_FOLDERS.iter().any(is_in) || self.0.contains(path)
    }
}
