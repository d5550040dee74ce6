//! pip's index settings, passed on to uv, which reads none of them.
//!
//! `aws codeartifact login` and its like write `pip.conf`. Without this, uv would look a private
//! name up on PyPI, and install whatever it found there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use configparser::ini::Ini;
use serde_json::Value;

use super::super::{BuildJob, files};
use super::pyproject;
use crate::error::{Error, Result};

const KEYS: &[&str] = &[
    "index-url",
    "extra-index-url",
    "find-links",
    "no-index",
    "trusted-host",
    "cert",
    "client-cert",
];

/// The settings by their names in `pip.conf`, read once in a run.
#[derive(Default)]
struct PipSettings(OnceLock<Result<BTreeMap<&'static str, String>>>);

/// The settings, one to a line.
pub fn text(job: BuildJob) -> Result<String> {
    let settings = job.cache::<PipSettings>().0.get_or_init(read).clone()?;
    let lines = settings
        .iter()
        .map(|(name, value)| format!("{name}={value}\n"));
    Ok(lines.collect())
}

/// Gives the settings to a `uv pip` command that runs in `dir`, for this list of requirements.
pub fn apply(job: BuildJob, uv: &mut Command, dir: &Path, requirements: &str) -> Result<()> {
    let cache = job.cache::<PipSettings>();
    let settings = cache.0.get_or_init(read).as_ref().map_err(Error::clone)?;
    let words = |key: &str| {
        settings
            .get(key)
            .into_iter()
            .flat_map(|value| value.split_whitespace())
    };

    let is_off = words("no-index")
        .any(|word| ["1", "true", "yes", "on"].contains(&word.to_lowercase().as_str()));
    if (is_off || settings.contains_key("index-url")) && !has_own_index(dir, requirements)? {
        if is_off {
            uv.arg("--no-index");
        } else {
            uv.env("UV_DEFAULT_INDEX", &settings["index-url"]);
        }
    }
    // pip passes over a folder that is not there, and starts a relative one where it was called.
    let links = words("find-links").filter_map(|place| {
        if place.contains("://") {
            return Some(place.to_owned());
        }
        Some(Path::new(place).canonicalize().ok()?.display().to_string())
    });
    extend(uv, "UV_FIND_LINKS", ",", links);
    extend(
        uv,
        "UV_EXTRA_INDEX_URL",
        " ",
        words("extra-index-url").map(str::to_owned),
    );
    extend(
        uv,
        "UV_INSECURE_HOST",
        " ",
        words("trusted-host").map(str::to_owned),
    );
    for (key, name) in [
        ("cert", "SSL_CERT_FILE"),
        ("client-cert", "SSL_CLIENT_CERT"),
    ] {
        if let Some(file) = settings.get(key)
            && variable(name).is_none()
        {
            uv.env(name, std::path::absolute(file)?);
        }
    }
    Ok(())
}

/// Adds values after those that one of uv's variables has already.
fn extend(uv: &mut Command, name: &str, separator: &str, more: impl Iterator<Item = String>) {
    let values: Vec<String> = variable(name).into_iter().chain(more).collect();
    if !values.is_empty() {
        uv.env(name, values.join(separator));
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether the index is chosen in a place that outranks pip's settings: the requirements, the
/// project, uv's variables or, unless pip's comes from a variable too, uv's files for this machine.
fn has_own_index(dir: &Path, requirements: &str) -> Result<bool> {
    let flags = ["-i", "--index-url", "--no-index"];
    let mut lines = requirements.lines();
    if lines.any(|line| flags.iter().any(|flag| line.starts_with(flag)))
        || variable("UV_DEFAULT_INDEX")
            .or(variable("UV_INDEX_URL"))
            .is_some()
    {
        return Ok(true);
    }
    let mut tables = Vec::new();
    for dir in files::upwards(dir) {
        tables.push(pyproject::read(dir)?["tool"]["uv"].clone());
        tables.push(files::manifest(&dir.join("uv.toml"))?);
    }
    if variable("PIP_INDEX_URL").is_none() {
        let usual = config_folders()
            .into_iter()
            .map(|dir| dir.join("uv/uv.toml"));
        let named = variable("UV_CONFIG_FILE").map(PathBuf::from);
        for file in usual.chain(["/etc/uv/uv.toml".into()]).chain(named) {
            tables.push(files::manifest_as(&file, "toml")?);
        }
    }
    let sets_it = |table: &Value| {
        table["index-url"].is_string()
            || table["pip"]["index-url"].is_string()
            || files::items(&table["index"]).any(|index| index["default"] == true)
    };
    Ok(tables.iter().any(sets_it))
}

/// The machine's folders for settings, and last the user's.
fn config_folders() -> Vec<PathBuf> {
    let shared = variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".to_owned());
    let own = variable("XDG_CONFIG_HOME").map(PathBuf::from);
    let own = own.or_else(|| Some(std::env::home_dir()?.join(".config")));
    std::env::split_paths(&shared).chain(own).collect()
}

/// The files that pip reads. A later one overrides an earlier one.
fn config_files() -> Vec<PathBuf> {
    let named = variable("PIP_CONFIG_FILE").map(PathBuf::from);
    if named.as_deref() == Some("/dev/null".as_ref()) {
        return Vec::new();
    }
    let mut found: Vec<_> = config_folders()
        .iter()
        .map(|dir| dir.join("pip/pip.conf"))
        .collect();
    let own = found.pop();
    found.push("/etc/pip.conf".into());
    if !named.as_ref().is_some_and(|file| file.exists()) {
        let home = std::env::home_dir().unwrap_or_default();
        found.push(home.join(".pip/pip.conf"));
        found.extend(own);
        found.push(home.join("Library/Application Support/pip/pip.conf"));
    }
    found.extend(variable("VIRTUAL_ENV").map(|dir| Path::new(&dir).join("pip.conf")));
    found.extend(named);
    found
}

fn read() -> Result<BTreeMap<&'static str, String>> {
    let mut parsed = Vec::new();
    for file in config_files().iter().filter(|file| file.is_file()) {
        let mut ini = Ini::new();
        ini.set_multiline(true);
        // A password may have any character.
        ini.set_inline_comment_symbols(Some(&[]));
        ini.read(files::read(file)?).map_err(|why| {
            Error::new(format!("`{}` cannot be read: {why}", file.display()))
                .help("correct that line")
        })?;
        parsed.push(ini);
    }
    let mut settings = BTreeMap::new();
    for key in KEYS {
        let underscored = key.replace('-', "_");
        let mut value = None;
        for section in ["global", "install"] {
            for ini in &parsed {
                value = ini
                    .get(section, key)
                    .or(ini.get(section, &underscored))
                    .or(value);
            }
        }
        let value = variable(&format!("PIP_{}", underscored.to_uppercase())).or(value);
        if let Some(value) = value.filter(|value| !value.trim().is_empty()) {
            settings.insert(*key, value.trim().to_owned());
        }
    }
    Ok(settings)
}
