//! The dependencies that setuptools would read from `setup.cfg` or from files that `pyproject.toml`
//! names. Reading them here works for a folder of loose modules too, which setuptools refuses.

use std::path::Path;

use configparser::ini::Ini;
use serde_json::Value;

use super::super::files;
use super::optional::Optional;
use super::requirement::normalize;
use super::requirements::Requirements;
use crate::error::{Error, Result};

/// The `install_requires` of a `setup.cfg`, with the extras that are asked for. None if it has neither.
pub fn from_setup_cfg(
    file: &Path,
    dir: &Path,
    optional: &Optional,
) -> Result<Option<Requirements>> {
    let mut ini = Ini::new();
    ini.set_multiline(true);
    // A `;` begins a marker.
    ini.set_inline_comment_symbols(Some(&['#']));
    let text = files::read(file)?.replace("\r\n", "\n").replace('\r', "\n");
    ini.read(text).map_err(|why| {
        Error::new(format!("`{}` cannot be read: {why}", file.display())).help("correct that line")
    })?;
    let spellings = ["install_requires", "install-requires"];
    let required = spellings.iter().find_map(|key| ini.get("options", key));
    let mut values: Vec<String> = required.into_iter().collect();
    let extras = ini
        .remove_section("options.extras_require")
        .unwrap_or_default();
    let mut names: Vec<&str> = extras.keys().map(String::as_str).collect();
    names.sort_unstable();
    optional.check(file, &[], &names)?;
    for name in names {
        if optional.extras.contains(&normalize(name)) {
            values.extend(extras[name].clone());
        }
    }
    if values.is_empty() {
        return Ok(None);
    }
    let mut list = Requirements::default();
    list.files.push(file.to_owned());
    for value in values {
        if let Some(names) = value.trim().strip_prefix("file:") {
            for name in names.split(',') {
                list.include(&files::join(files::parent(file), name.trim()), dir, false)?;
            }
            continue;
        }
        let separator = if value.contains('\n') { '\n' } else { ';' };
        for line in value.split(separator).map(str::trim) {
            if !line.is_empty() {
                list.add(line, dir, dir)?;
            }
        }
    }
    Ok(Some(list))
}

/// The files of `tool.setuptools.dynamic.dependencies`. None if it names none.
pub fn from_dynamic(manifest: &Value, dir: &Path) -> Result<Option<Requirements>> {
    let named = &manifest["tool"]["setuptools"]["dynamic"]["dependencies"]["file"];
    let mut list = Requirements::default();
    for name in files::strings(named).chain(named.as_str()) {
        list.include(&files::join(dir, name), dir, false)?;
    }
    Ok((!list.files.is_empty()).then_some(list))
}
