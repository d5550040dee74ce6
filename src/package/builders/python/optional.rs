//! The dependency groups and extras that a function asks for, beside its project's dependencies.

use std::path::Path;

use serde_json::Value;

use super::super::files;
use super::requirement::normalize;
use crate::config::Source;
use crate::error::{Error, Result};

/// The function's `groups` and `extras`, in the spelling that tools compare.
#[derive(Clone, Debug, Default)]
pub struct Optional {
    pub groups: Vec<String>,
    pub extras: Vec<String>,
}

impl Optional {
    pub fn of(source: &Source) -> Self {
        let normalized = |names: &[String]| names.iter().map(|name| normalize(name)).collect();
        Self {
            groups: normalized(&source.groups),
            extras: normalized(&source.extras),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.extras.is_empty()
    }

    /// Whether a `pyproject.toml` has a table of the kind that is asked for.
    pub fn is_in(&self, manifest: &Value) -> bool {
        (!self.groups.is_empty() && manifest["dependency-groups"].is_object())
            || (!self.extras.is_empty() && manifest["project"]["optional-dependencies"].is_object())
    }

    /// The flags for `uv export`, or for `uv pip install` from a `pylock.toml`.
    pub fn flags(&self) -> Vec<String> {
        let groups = self.groups.iter().map(|name| format!("--group={name}"));
        let extras = self.extras.iter().map(|name| format!("--extra={name}"));
        groups.chain(extras).collect()
    }

    /// Fails unless `file`, which has these groups and extras, has all that are asked for.
    pub fn check(&self, file: &Path, groups: &[&str], extras: &[&str]) -> Result<()> {
        for (kind, wanted, known) in [
            ("group", &self.groups, groups),
            ("extra", &self.extras, extras),
        ] {
            let is_known = |name: &&String| known.iter().any(|known| normalize(known) == **name);
            let Some(unknown) = wanted.iter().find(|name| !is_known(name)) else {
                continue;
            };
            let error = Error::usage(format!("`{}` has no {kind} `{unknown}`", file.display()));
            return Err(if known.is_empty() {
                error.help(format!(
                    "name the file that has it in `manifest`, or remove `{kind}s`"
                ))
            } else {
                error.help(format!("set `{kind}s` to some of: {}", known.join(", ")))
            });
        }
        Ok(())
    }

    /// Like [`Self::check`], for the `pyproject.toml` in a folder.
    pub fn check_project(&self, dir: &Path, manifest: &Value) -> Result<()> {
        let (project, tool) = (&manifest["project"], &manifest["tool"]);
        let mut groups = keys(&manifest["dependency-groups"]);
        groups.extend(keys(&tool["poetry"]["group"]));
        if !tool["poetry"]["dev-dependencies"].is_null()
            || !tool["uv"]["dev-dependencies"].is_null()
        {
            groups.push("dev");
        }
        let mut extras = keys(&project["optional-dependencies"]);
        extras.extend(keys(&tool["poetry"]["extras"]));
        extras.extend(keys(
            &tool["setuptools"]["dynamic"]["optional-dependencies"],
        ));
        // Only running a `setup.py` would list its extras, but it has to spell them out.
        let script = files::read_optional(&dir.join("setup.py"))?
            + &files::read_optional(&dir.join("setup.cfg"))?;
        let words = script.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
        extras.extend(words.filter(|word| self.extras.contains(&normalize(word))));
        let names = ["pyproject.toml", "setup.py"].map(|name| dir.join(name));
        let file = &names[usize::from(manifest.is_null() && names[1].is_file())];
        self.check(file, &groups, &extras)
    }

    /// The requirements of the groups in `[dependency-groups]`, with those that they include.
    pub fn group_requirements<'a>(&self, manifest: &'a Value) -> Result<Vec<&'a str>> {
        let mut lines = Vec::new();
        files::reachable(self.groups.clone(), |group| {
            let mut included = Vec::new();
            for (name, entries) in files::entries(&manifest["dependency-groups"]) {
                if normalize(name) == *group {
                    lines.extend(files::strings(entries));
                    let tables = files::items(entries);
                    included.extend(tables.filter_map(|entry| entry["include-group"].as_str()));
                }
            }
            Ok(included.into_iter().map(normalize).collect())
        })?;
        Ok(lines)
    }
}

pub fn keys(table: &Value) -> Vec<&str> {
    files::entries(table).map(|(key, _)| key.as_str()).collect()
}
