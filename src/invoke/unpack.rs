//! Unpacks zips into a folder, and brings a folder that is kept between calls up to date.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use crate::error::{Context as _, Error, Result};
use crate::log::OrLog as _;

/// Lambda's limit for a function with its layers.
const MOST_UNZIPPED: u128 = 262_144_000;
const FAILED: &str = "cannot unpack the zip";

/// Each file's checksum, size and mode, by its path.
type UnpackedFiles = BTreeMap<PathBuf, (u32, u64, u32)>;
type ZipToUnpack = ZipArchive<BufReader<fs_err::File>>;

/// Unpacks the zips in order, so that a later one's files replace an earlier one's.
pub fn all(zips: &[PathBuf], into: &Path) -> Result<()> {
    fs_err::create_dir_all(into)?;
    for zip in zips {
        open(zip)?.extract(into).context(|| FAILED)?;
    }
    Ok(())
}

/// Like [`all`], but writes only the files that differ from those of the last call.
pub fn changes(zips: &[PathBuf], into: &Path) -> Result<()> {
    let list = into.with_extension("json");
    let old = fs_err::read(&list).or_log("read what was unpacked last time");
    let old: Option<UnpackedFiles> =
        old.and_then(|old| serde_json::from_slice(&old).or_log("parse that"));
    // Without the list, a call that is cut short leaves a folder that the next one makes anew.
    if list.exists() {
        fs_err::remove_file(&list)?;
    }
    let mut archives: Vec<ZipToUnpack> = zips.iter().map(|zip| open(zip)).collect::<Result<_>>()?;
    let (mut new, mut places, mut is_plain) = (UnpackedFiles::new(), BTreeMap::new(), true);
    for (number, archive) in archives.iter_mut().enumerate() {
        for index in 0..archive.len() {
            let file = archive.by_index_raw(index).context(|| FAILED)?;
            is_plain &= file.is_file();
            let path = file.enclosed_name().ok_or_else(|| Error::new(FAILED))?;
            let mode = file.unix_mode().unwrap_or(0o644);
            new.insert(path.clone(), (file.crc32(), file.size(), mode));
            places.insert(path, (number, index));
        }
    }
    let (Some(old), true) = (old, is_plain && into.is_dir()) else {
        if into.exists() {
            fs_err::remove_dir_all(into)?;
        }
        all(zips, into)?;
        return if is_plain { save(&new, &list) } else { Ok(()) };
    };
    for path in old.keys().filter(|path| new.get(*path) != old.get(*path)) {
        fs_err::remove_file(into.join(path))?;
        // An empty folder is a package to Python.
        let mut folders = path
            .ancestors()
            .skip(1)
            .filter(|folder| folder.parent().is_some());
        folders.all(|folder| std::fs::remove_dir(into.join(folder)).is_ok());
    }
    for (path, (.., mode)) in new.iter().filter(|(path, now)| old.get(*path) != Some(now)) {
        let ((number, index), path) = (places[path], into.join(path));
        fs_err::create_dir_all(path.parent().unwrap_or(into))?;
        let mut content = archives[number].by_index(index).context(|| FAILED)?;
        std::io::copy(&mut content, &mut fs_err::File::create(&path)?)?;
        fs_err::set_permissions(path, std::fs::Permissions::from_mode(*mode))?;
    }
    save(&new, &list)
}

fn save(listing: &UnpackedFiles, list: &Path) -> Result<()> {
    let json = serde_json::to_vec(listing).context(|| "cannot list what was unpacked")?;
    Ok(fs_err::write(list, json)?)
}

fn open(zip: &Path) -> Result<ZipToUnpack> {
    let archive = ZipArchive::new(BufReader::new(fs_err::File::open(zip)?)).context(|| FAILED)?;
    if archive
        .decompressed_size()
        .is_some_and(|size| size > MOST_UNZIPPED)
    {
        return Err(Error::new(FAILED).detail("Unzipped, it is over Lambda's limit."));
    }
    Ok(archive)
}
