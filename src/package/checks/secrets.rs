//! Credentials that could not be left out: those in manifests, and those in a ready-made zip.
//!
//! `package::secrets` has already screened the user's other files.

use super::{BlobOrigin, CheckedFile, CheckedFileReader, ZipFault, leave_out, listed};
use crate::config::Target;
use crate::error::Result;
use crate::package::builders::credentials;
use crate::package::secrets::{self, PublishedPackageFiles, SecretEvidence};

/// Whether a file may name a registry. It often ships for other reasons, so it is always checked.
fn is_manifest(file: &CheckedFile) -> bool {
    let name = file.name();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let has_the_name = match (stem, extension) {
        ("", "npmrc")
        | (".yarnrc", "yml")
        | ("pip", "conf")
        | ("Pipfile" | "Gemfile", "" | "lock")
        | ("package" | "package-lock" | "npm-shrinkwrap", "json")
        | ("pnpm-lock", "yaml")
        | ("pyproject" | "uv" | "pylock", "toml")
        | ("uv" | "poetry" | "yarn", "lock") => true,
        (_, "txt" | "in") => file.path.contains("requirements") || stem.contains("constraints"),
        ("setup", "py" | "cfg") => file.path == name,
        _ => false,
    };
    let elsewhere = ["node_modules/", "/gems/", "/test/", "/tests/"];
    has_the_name && !elsewhere.iter().any(|folder| file.path.contains(folder))
}

pub fn check(
    target: &Target,
    files: &[CheckedFile],
    reader: &mut CheckedFileReader,
) -> Result<Vec<ZipFault>> {
    let mut manifests = Vec::new();
    for file in files.iter().filter(|file| is_manifest(file)) {
        if credentials::are_in(&reader.text(file)?) {
            manifests.push(file.path);
        }
    }
    let mut faults = Vec::new();
    for (paths, what) in [
        (manifests, "a registry's credentials"),
        (in_ready_made_zip(files, reader)?, "credentials"),
    ] {
        if let Some(paths) = listed(paths) {
            let help = format!(
                "take them from an environment variable, or {}",
                leave_out(target)
            );
            faults.push(ZipFault::fatal(
                format!("{what} would ship in {paths}"),
                help,
            ));
        }
    }
    Ok(faults)
}

fn in_ready_made_zip<'a>(
    files: &[CheckedFile<'a>],
    reader: &mut CheckedFileReader,
) -> Result<Vec<&'a str>> {
    if !files
        .iter()
        .all(|file| matches!(file.origin, BlobOrigin::Zip(_)))
    {
        return Ok(Vec::new());
    }
    let paths: Vec<&str> = files.iter().map(|file| file.path).collect();
    let published = PublishedPackageFiles::among(&paths, |index| reader.text(&files[index]))?;
    let mut found = Vec::new();
    for file in files {
        // A jar has its libraries' classes among its own, by the thousand.
        if file.size > secrets::SIZE_LIMIT
            || file.path.ends_with(".class")
            || published.has(file.path, file.path)
            || secrets::is_for_tests(file.path)
        {
            continue;
        }
        let content = reader.start(file, secrets::SIZE_LIMIT)?;
        if let Some(SecretEvidence::Certain(_)) = secrets::evidence(file.path, &content) {
            found.push(file.path);
        }
    }
    Ok(found)
}
