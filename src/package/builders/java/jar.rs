//! Writes jars that depend only on their files' names and contents.
//!
//! Maven and Gradle put dates in the jar of a sibling module unless the project tells them not to.

use std::collections::BTreeMap;
use std::io::{BufReader, BufWriter, Read as _, Write as _};
use std::path::Path;

use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

use super::super::files;
use crate::error::{Context as _, Result};

const MANIFEST: &str = "META-INF/MANIFEST.MF";

/// Contents by path.
type JarContents = BTreeMap<String, Vec<u8>>;

/// Writes a jar of the files in a folder.
pub fn pack(dir: &Path, jar: &Path) -> Result<()> {
    let mut contents = JarContents::new();
    for file in files::list(dir)? {
        contents.insert(
            file.to_string_lossy().into_owned(),
            fs_err::read(dir.join(&file))?,
        );
    }
    write(contents, jar).context(|| format!("cannot write `{}`", files::name(jar)))
}

/// Writes a jar of the files in another.
pub fn repack(from: &Path, jar: &Path) -> Result<()> {
    let copied = read(from).and_then(|contents| write(contents, jar));
    copied.context(|| format!("cannot rewrite `{}`", files::name(from)))
}

fn read(jar: &Path) -> ZipResult<JarContents> {
    let mut archive = ZipArchive::new(BufReader::new(fs_err::File::open(jar)?))?;
    let mut contents = JarContents::new();
    for index in 0..archive.len() {
        let mut file = archive.by_index(index)?;
        if !file.is_dir() {
            let (name, mut bytes) = (file.name()?.into_owned(), Vec::new());
            file.read_to_end(&mut bytes)?;
            let bytes = without_stamps(&name, bytes);
            contents.insert(name, bytes);
        }
    }
    Ok(contents)
}

/// Removes the date and the user's name that older Maven plugins note.
fn without_stamps(name: &str, bytes: Vec<u8>) -> Vec<u8> {
    let stamp: &[u8] = match name {
        MANIFEST => b"Built-By:",
        _ if name.starts_with("META-INF/maven/") && name.ends_with("/pom.properties") => b"#",
        _ => return bytes,
    };
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    lines
        .filter(|line| !line.starts_with(stamp))
        .flatten()
        .copied()
        .collect()
}

/// Nothing is compressed, so the bytes depend on no compressor. The function's zip compresses it.
fn write(mut contents: JarContents, jar: &Path) -> ZipResult<()> {
    // Frameworks that scan the class path find a package by its folder's entry.
    let names: Vec<_> = contents.keys().cloned().collect();
    for name in &names {
        let folders = name
            .match_indices('/')
            .map(|(end, _)| name[..=end].to_owned());
        contents.extend(folders.map(|folder| (folder, Vec::new())));
    }
    let mut entries = Vec::from_iter(contents);
    // A jar that is read as a stream must begin with its manifest.
    entries.sort_by_key(|(name, _)| !matches!(name.as_str(), "META-INF/" | MANIFEST));
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::default());
    let mut writer = ZipWriter::new(BufWriter::new(fs_err::File::create(jar)?));
    for (name, bytes) in entries {
        if name.ends_with('/') {
            writer.add_directory(name, options)?;
        } else {
            writer.start_file(name, options)?;
            writer.write_all(&bytes)?;
        }
    }
    Ok(writer.finish()?.flush()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change of this hash would deploy every layer and multi-module function again.
    #[test]
    fn a_jar_has_its_manifest_first_and_no_date_or_user() {
        let dir = tempfile::tempdir().unwrap();
        let jars = [("ann", "Mon"), ("bob", "Tue")].map(|(user, day)| {
            let contents = [
                ("A.class", "code".to_owned()),
                (
                    MANIFEST,
                    format!("Manifest-Version: 1.0\r\nBuilt-By: {user}\r\n"),
                ),
                (
                    "META-INF/maven/a/b/pom.properties",
                    format!("#{day}\nversion=1\n"),
                ),
            ];
            let (built, shipped) = (dir.path().join("built.jar"), dir.path().join(user));
            write(
                contents
                    .map(|(name, text)| (name.into(), text.into()))
                    .into(),
                &built,
            )
            .unwrap();
            repack(&built, &shipped).unwrap();
            std::fs::read(shipped).unwrap()
        });
        assert_eq!(jars[0], jars[1]);
        let mut jar = ZipArchive::new(std::io::Cursor::new(&jars[0])).unwrap();
        assert_eq!(jar.by_index(1).unwrap().name().unwrap(), MANIFEST);
        assert_eq!(&blake3::hash(&jars[0]).to_hex()[..16], "6bbbf0fe9fbbe585");
    }
}
