//! `poetry.lock` as a list of pinned, hashed requirements. Poetry itself is not needed.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::super::files;
use super::markers::LambdaPython;
use super::optional::Optional;
use super::requirement::normalize;
use super::requirements::{Requirements, RequirementsLine};
use super::{poetry_graph, pyproject};
use crate::digest::Sha256;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct PoetryLock {
    pub requirements: Requirements,
    /// URLs by name.
    pub indexes: BTreeMap<String, String>,
    pub python_range: String,
}

pub fn has_dependencies(manifest: &Value) -> bool {
    files::entries(&manifest["tool"]["poetry"]["dependencies"]).any(|(name, _)| name != "python")
}

pub fn read(dir: &Path, lambda: LambdaPython, optional: &Optional) -> Result<PoetryLock> {
    let file = dir.join("poetry.lock");
    let unusable = |why: &str| {
        Error::new(format!("`{}` {why}", file.display()))
            .help("run `poetry lock` with Poetry 2 or later, and commit the file")
    };
    let lock = files::manifest(&file)?;
    if lock.is_null() {
        return Err(unusable("is missing"));
    }
    let manifest = pyproject::read(dir)?;
    // Poetry has hashed `project` since 2.0, and `dependency-groups` since 2.3.
    let hashes = [
        content_hash(&manifest, true),
        content_hash(&manifest, false),
        content_hash(&json!({ "tool": manifest["tool"] }), false),
    ];
    let has_groups = files::items(&lock["package"]).all(|package| package["groups"].is_array());
    let is_for_poetry_1 = !has_groups && !pyproject::has_dependencies(&manifest);
    if !hashes[..if is_for_poetry_1 { 3 } else { 2 }]
        .iter()
        .any(|hash| lock["metadata"]["content-hash"] == **hash)
    {
        return Err(unusable("is out of date with `pyproject.toml`"));
    }
    let mut read = PoetryLock {
        python_range: lock["metadata"]["python-versions"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
        ..PoetryLock::default()
    };
    let packages: Vec<Value> = if has_groups {
        let wanted = files::items(&lock["package"]);
        wanted
            .filter_map(|package| selected(package, lambda, optional))
            .collect()
    } else if is_for_poetry_1 {
        let found = poetry_graph::main_packages(&manifest, &lock, lambda, optional);
        let found = found.map_err(|why| unusable(&why))?;
        found.into_iter().cloned().collect()
    } else {
        return Err(unusable(
            "is from Poetry 1, which does not read `project.dependencies`",
        ));
    };
    for mut package in packages {
        // Before Poetry 1.3, the hashes were in a table of their own.
        let name = package["name"].as_str().unwrap_or_default().to_owned();
        if package.is_object() && package["files"].is_null() {
            package["files"] = lock["metadata"]["files"][name].clone();
        }
        read.add(&package, dir);
    }
    read.requirements.files.push(file);
    Ok(read)
}

/// A package of a Poetry 2 lock, if the function needs it, with the one marker that is left to uv.
fn selected(package: &Value, lambda: LambdaPython, optional: &Optional) -> Option<Value> {
    let is_wanted = |group: &&str| *group == "main" || optional.groups.contains(&normalize(group));
    let markers: Vec<&str> = files::strings(&package["groups"])
        .filter(is_wanted)
        .map(|group| {
            let markers = &package["markers"];
            markers
                .as_str()
                .or(markers[group].as_str())
                .unwrap_or_default()
        })
        .collect();
    let mut package = package.clone();
    package["markers"] = match markers[..] {
        [] => return None,
        [""] => Value::Null,
        [only] if optional.extras.is_empty() => only.into(),
        // uv knows of no extras in a list of requirements, so these are judged here.
        _ if markers
            .iter()
            .any(|marker| lambda.satisfies_with(marker, &optional.extras)) =>
        {
            Value::Null
        }
        _ => return None,
    };
    Some(package)
}

impl PoetryLock {
    fn add(&mut self, package: &Value, dir: &Path) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (name, source) = (text(&package["name"]), &package["source"]);
        let url = text(&source["url"]);
        let markers = package["markers"].as_str();
        let mut after = markers.map_or(String::new(), |markers| format!(" ; {markers}"));
        let subdirectory = source["subdirectory"].as_str();
        let inside = subdirectory.map_or(String::new(), |path| format!("#subdirectory={path}"));
        let line = match source["type"].as_str() {
            Some("directory" | "file") => RequirementsLine::Local {
                before: format!("{name} @ "),
                path: files::join(dir, &url),
                after,
            },
            Some("git") => {
                let commit = text(&source["resolved_reference"]);
                let url = match url.split_once(':') {
                    Some((host, path)) if !path.starts_with("//") => format!("ssh://{host}/{path}"),
                    _ => url,
                };
                RequirementsLine::Package(format!("{name} @ git+{url}@{commit}{inside}{after}"))
            }
            kind => {
                for file in files::items(&package["files"]) {
                    after += &format!(" --hash={}", text(&file["hash"]));
                }
                if kind == Some("legacy") {
                    self.indexes
                        .insert(normalize(&text(&source["reference"])), url.clone());
                }
                RequirementsLine::Package(match kind {
                    Some("url") => format!("{name} @ {url}{inside}{after}"),
                    _ => format!("{name}=={}{after}", text(&package["version"])),
                })
            }
        };
        self.requirements.lines.push(line);
    }

    /// Poetry's variables for the indexes' credentials, under the names that uv reads.
    pub fn credentials(&self) -> Vec<(String, String)> {
        let names = self
            .indexes
            .keys()
            .map(|name| name.to_uppercase().replace('-', "_"));
        let variables =
            names.flat_map(|name| ["USERNAME", "PASSWORD"].map(|part| format!("{name}_{part}")));
        let set = variables.filter_map(|variable| {
            let value = std::env::var(format!("POETRY_HTTP_BASIC_{variable}")).ok()?;
            Some((format!("UV_INDEX_{variable}"), value))
        });
        set.collect()
    }
}

/// The digest of `pyproject.toml` by which Poetry tells that a lock is stale.
fn content_hash(manifest: &Value, with_groups: bool) -> String {
    let present = |table: &Value, keys: &[&str]| -> Map<String, Value> {
        let entries = files::entries(table).filter(|(key, _)| keys.contains(&key.as_str()));
        entries
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    let always = ["dependencies", "source", "extras", "dev-dependencies"];
    let mut poetry = present(
        &manifest["tool"]["poetry"],
        &[&always[..], &["group"]].concat(),
    );
    let project = present(
        &manifest["project"],
        &["requires-python", "dependencies", "optional-dependencies"],
    );
    let groups = if with_groups {
        manifest["dependency-groups"].as_object()
    } else {
        None
    };
    let mut content = Map::new();
    for (key, table) in [
        ("project", project),
        ("dependency-groups", groups.cloned().unwrap_or_default()),
    ] {
        if !table.is_empty() {
            content.insert(key.to_owned(), table.into());
        }
    }
    if content.is_empty() {
        for key in always {
            poetry.entry(key).or_insert(Value::Null);
        }
        content = poetry;
    } else {
        content.insert("tool".to_owned(), json!({ "poetry": poetry }));
    }
    Sha256::of(python_json(&content.into())).to_string()
}

/// As Python's `json.dumps` writes it with sorted keys.
fn python_json(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(python_json).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(table) => {
            let sorted = BTreeMap::from_iter(table).into_iter();
            let pairs = sorted.map(|(key, value)| {
                format!("{}: {}", python_json(&json!(key)), python_json(value))
            });
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        other => (other.to_string().encode_utf16())
            .map(|unit| match u8::try_from(unit) {
                Ok(byte @ ..0x7f) => char::from(byte).to_string(),
                _ => format!("\\u{unit:04x}"),
            })
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hashes are what Poetry 2.5.3 computes.
    #[test]
    fn the_content_hash_is_poetrys() {
        let manifest = json!({
            "project": { "name": "a", "requires-python": ">=3.12", "dependencies": ["six; os_name != \"é\""] },
            "dependency-groups": { "dev": ["mdurl"] },
        });
        let hashes = [
            "ce535b402f850e5af0ff2c33a92e41d0043b5b2c8045bcc7c542bcd649dcc719",
            "8c5f21cfdb50d85bdd425a6f13d007c3622eb66a00c934901ae2d99038f839ec",
        ];
        assert_eq!(
            [true, false].map(|groups| content_hash(&manifest, groups)),
            hashes
        );
    }

    #[test]
    fn a_git_package_is_pinned_to_its_commit_with_the_main_groups_markers() {
        let source = json!({ "type": "git", "url": "git@host:a.git", "resolved_reference": "0a1", "subdirectory": "py" });
        let markers = json!({ "main": "os_name == 'posix'", "dev": "os_name == 'nt'" });
        let mut lock = PoetryLock::default();
        let package =
            json!({ "name": "a", "source": source, "markers": markers, "groups": ["main", "dev"] });
        let lambda = LambdaPython {
            python: Default::default(),
            machine: "x86_64",
        };
        lock.add(
            &selected(&package, lambda, &Optional::default()).unwrap(),
            Path::new("/"),
        );
        let line = "a @ git+ssh://git@host/a.git@0a1#subdirectory=py ; os_name == 'posix'";
        assert_eq!(
            lock.requirements.lines,
            [RequirementsLine::Package(line.to_owned())]
        );
    }
}
