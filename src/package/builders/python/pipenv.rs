//! Pipenv's files as a list of requirements. Pipenv itself is not needed.

use std::path::Path;
use std::sync::LazyLock;

use pep440_rs::{Version, VersionSpecifiers};
use regex::Regex;
use serde_json::Value;

use super::super::files;
use super::optional::{Optional, keys};
use super::requirement::normalize;
use super::requirements::{Requirements, RequirementsLine, file_url};
use crate::error::{Context as _, Error, Result};

const PYPI: [&str; 2] = ["https://pypi.org/simple", "https://pypi.python.org/simple"];

/// The production packages of a Pipfile, and those of the categories in `groups`: those of the lock file beside it, if there is one.
pub fn read(
    pipfile: &Path,
    lock_file: &Path,
    dir: &Path,
    optional: &Optional,
) -> Result<Requirements> {
    let manifest = files::manifest(pipfile)?;
    let mut list = Requirements::default();
    let lock = if lock_file.is_file() {
        Some(read_lock(lock_file)?)
    } else {
        None
    };
    let sources = lock
        .as_ref()
        .map_or(&manifest["source"], |lock| &lock["_meta"]["sources"]);
    let categories = categories(pipfile, &manifest, optional)?;
    let stale = lock.as_ref().and_then(|lock| {
        let mut categories = categories.iter();
        categories.find_map(|(declared, locked)| first_stale(&manifest[declared], &lock[locked]))
    });
    if let Some(name) = stale {
        return Err(Error::new(format!(
            "`{}` is out of date with `{}`",
            lock_file.display(),
            files::name(pipfile)
        ))
        .detail(format!("It has no fitting version of `{name}`."))
        .help("run `pipenv lock`, and commit the file"));
    }
    list.files = vec![pipfile.to_owned(), lock_file.to_owned()];
    list.lines
        .extend(index_options(sources).map(RequirementsLine::Option));
    if lock.is_some() {
        // Each file is pinned by its hash, so it does not matter which index has it.
        list.args
            .push("--index-strategy=unsafe-first-match".to_owned());
    }
    let mut lines = Vec::new();
    for (declared, locked) in categories {
        let packages = lock
            .as_ref()
            .map_or(&manifest[declared], |lock| &lock[locked]);
        for (name, entry) in files::entries(packages) {
            let line = requirement(name, entry, files::parent(pipfile));
            if !lines.contains(&line) {
                list.add(&line, dir, dir)?;
                lines.push(line);
            }
        }
    }
    Ok(list)
}

/// The tables that are installed, each by its name in the Pipfile and in the lock file.
fn categories<'a>(
    pipfile: &Path,
    manifest: &'a Value,
    optional: &Optional,
) -> Result<Vec<(&'a str, &'a str)>> {
    let mut names = keys(manifest);
    names.retain(|name| !["packages", "source", "requires", "scripts", "pipenv"].contains(name));
    optional.check(pipfile, &names, &[])?;
    let mut categories = vec![("packages", "default")];
    for name in names {
        if optional.groups.contains(&normalize(name)) {
            categories.push((
                name,
                if name == "dev-packages" {
                    "develop"
                } else {
                    name
                },
            ));
        }
    }
    Ok(categories)
}

fn read_lock(file: &Path) -> Result<Value> {
    let parsed = serde_json::from_str(&files::read(file)?);
    let parsed = parsed.context(|| format!("`{}` cannot be read", file.display()));
    parsed.map_err(|error| error.help("run `pipenv lock`, and commit the file"))
}

/// A package of the Pipfile that the lock file lacks, or has in a version that is not allowed.
fn first_stale<'a>(declared: &'a Value, locked: &Value) -> Option<&'a String> {
    let is_stale = |(name, entry): &(&String, &Value)| {
        let mut locked = files::entries(locked);
        let Some((_, locked)) = locked.find(|(other, _)| normalize(other) == normalize(name))
        else {
            // Pipenv leaves out a package whose markers do not fit the machine that locks.
            return entry.is_string()
                || files::entries(entry).all(|(key, _)| key == "version" || key == "extras");
        };
        let allowed = version(entry).parse::<VersionSpecifiers>();
        let found = version(locked).trim_start_matches('=').parse::<Version>();
        matches!((allowed, found), (Ok(allowed), Ok(found)) if !allowed.contains(&found))
    };
    files::entries(declared)
        .find(is_stale)
        .map(|(name, _)| name)
}

/// Empty if any version will do.
fn version(entry: &Value) -> &str {
    let written = entry.as_str().or(entry["version"].as_str());
    written
        .filter(|version| *version != "*")
        .unwrap_or_default()
}

/// PyPI is left to uv, so that a mirror in its settings applies.
fn index_options(sources: &Value) -> impl Iterator<Item = String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\w+)").expect("the pattern is valid"));
    let urls = files::items(sources).filter_map(|source| source["url"].as_str());
    let is_pypi = |url: &&str| PYPI.contains(&url.trim_end_matches('/'));
    let (pypi, others): (Vec<_>, Vec<_>) = urls.partition(is_pypi);
    others.into_iter().enumerate().map(move |(number, url)| {
        let flag = if number == 0 && pypi.is_empty() {
            "--index-url"
        } else {
            "--extra-index-url"
        };
        format!("{flag} {}", VARIABLE.replace_all(url, "$${$1}"))
    })
}

/// One entry as a line of a requirements file. Its paths start at `dir`.
fn requirement(name: &str, entry: &Value, dir: &Path) -> String {
    let text = |key: &str| entry[key].as_str();
    let extras = files::strings(&entry["extras"])
        .collect::<Vec<_>>()
        .join(",");
    let extras = if extras.is_empty() {
        extras
    } else {
        format!("[{extras}]")
    };
    let mut line = match (text("git"), text("path").or(text("file"))) {
        (Some(url), _) => {
            let at = text("ref")
                .map(|commit| format!("@{commit}"))
                .unwrap_or_default();
            let folder = text("subdirectory").map(|path| format!("#subdirectory={path}"));
            let url = url.trim_start_matches("git+");
            format!(
                "{name}{extras} @ git+{url}{at}{}",
                folder.unwrap_or_default()
            )
        }
        (_, Some(url)) if url.contains("://") => format!("{name}{extras} @ {url}"),
        (_, Some(path)) => format!(
            "{}{extras}",
            file_url(&files::join(dir, path.trim_start_matches("file:")))
        ),
        _ => format!("{name}{extras}{}", version(entry)),
    };
    // A Pipfile may also give each marker as a key of its own.
    let is_marker = |key: &str| {
        ["os_", "sys_", "platform_", "python_", "implementation_"]
            .iter()
            .any(|start| key.starts_with(start))
    };
    let keyed = files::entries(entry).filter(|(key, _)| is_marker(key));
    let keyed = keyed.filter_map(|(key, test)| Some(format!("{key} {}", test.as_str()?)));
    let markers: Vec<_> = text("markers")
        .map(|all| format!("({all})"))
        .into_iter()
        .chain(keyed)
        .collect();
    if !markers.is_empty() {
        line += &format!(" ; {}", markers.join(" and "));
    }
    line.extend(files::strings(&entry["hashes"]).map(|hash| format!(" --hash={hash}")));
    line
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_entry_becomes_a_requirement() {
        for (entry, line) in [
            (json!("*"), "a"),
            (
                json!({"version": "==1", "extras": ["x"], "hashes": ["sha256:0"]}),
                "a[x]==1 --hash=sha256:0",
            ),
            (
                json!({"markers": "os_name == 'posix'", "sys_platform": "!= 'win32'"}),
                "a ; (os_name == 'posix') and sys_platform != 'win32'",
            ),
            (
                json!({"git": "https://h/a.git", "ref": "abc", "subdirectory": "py"}),
                "a @ git+https://h/a.git@abc#subdirectory=py",
            ),
            (
                json!({"path": "../lib", "editable": true}),
                "file:///repo/lib",
            ),
            (json!({"file": "https://h/a.whl"}), "a @ https://h/a.whl"),
        ] {
            assert_eq!(requirement("a", &entry, "/repo/api".as_ref()), line);
        }
    }

    #[test]
    fn a_private_index_replaces_pypi_unless_both_are_listed() {
        let options = |urls: &[&str]| {
            let sources = Value::from_iter(urls.iter().map(|url| json!({ "url": url })));
            Vec::from_iter(index_options(&sources))
        };
        assert_eq!(
            options(&["https://$USER@h/s"]),
            ["--index-url https://${USER}@h/s"]
        );
        assert_eq!(
            options(&[PYPI[0], "https://h/s"]),
            ["--extra-index-url https://h/s"]
        );
    }

    #[test]
    fn a_lock_is_stale_if_it_lacks_a_package_or_has_a_version_that_is_not_allowed() {
        let lock = json!({"py-yaml": {"version": "==6.0"}});
        let is_stale = |packages| first_stale(&packages, &lock).is_some();
        assert!(!is_stale(
            json!({"Py_YAML": ">=6", "win": {"sys_platform": "== 'win32'"}})
        ));
        assert!(is_stale(json!({"py-yaml": "<6"})));
        assert!(is_stale(json!({"six": "*"})));
    }
}
