//! What a team adds to the generated jobs. It is kept in a file of its own, so an update keeps it.
//!
//! Each section is copied as text, with its comments and its quoting.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::LARGEST_WORKFLOW;
use super::template::TemplateValues;
use crate::error::{Error, Result};
use crate::text;

/// The default runner. Its version is pinned, since a newer image drops old versions of languages.
const RUNNER: &str = "runs-on: ubuntu-24.04";

/// The permissions that the generated jobs set for themselves.
const OWN_PERMISSIONS: [&str; 6] = [
    "actions",
    "contents",
    "id-token",
    "issues",
    "pull-requests",
    "statuses",
];

const HELP: &str = "give it any of `runs-on`, `permissions`, `steps` and `env`, written as in a job, with one item a line";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Sections {
    runs_on: Option<Value>,
    permissions: Option<BTreeMap<String, String>>,
    steps: Option<Vec<BTreeMap<String, Value>>>,
    env: Option<BTreeMap<String, Value>>,
}

/// The text of each addition, ready to go into a job. One that is not given is empty.
pub struct Additions {
    runs_on: String,
    permissions: String,
    env: String,
    /// The steps that run after the tools and the credentials are set up, and before lambdaseal.
    pub steps: String,
}

impl Additions {
    /// Reads the file. Without one, the jobs get nothing but the default runner.
    pub fn read(path: &Path) -> Result<Self> {
        let mut text = String::new();
        if path.exists() {
            text = text::read(path, LARGEST_WORKFLOW)?;
        }
        Self::parse(&text.replace("\r\n", "\n").replace('\r', "\n")).map_err(|reason| {
            Error::usage(format!("cannot add `{}` to the workflows", path.display()))
                .detail(format!("{reason}. Nothing was written."))
                .help(HELP)
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let sections: Option<Sections> =
            serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
        let sections = sections.unwrap_or_default();
        let mut permissions = sections.permissions.iter().flat_map(BTreeMap::keys);
        if let Some(name) = permissions.find(|name| OWN_PERMISSIONS.contains(&name.as_str())) {
            return Err(format!("Each job sets the permission `{name}` itself"));
        }
        let mut additions = Self {
            runs_on: RUNNER.to_owned(),
            permissions: String::new(),
            env: String::new(),
            steps: String::new(),
        };
        if sections.runs_on.is_some() {
            additions.runs_on = section(text, "runs-on")?;
        }
        if sections.env.is_some() {
            additions.env = section(text, "env")?;
        }
        if sections.permissions.is_some() {
            additions.permissions = items(text, "permissions")?;
        }
        if sections.steps.is_some() {
            additions.steps = items(text, "steps")?;
        }
        Ok(additions)
    }

    pub fn names_a_runner(&self) -> bool {
        self.runs_on != RUNNER
    }

    pub fn add_to(&self, values: TemplateValues) -> TemplateValues {
        values
            .with("RUNS_ON", &self.runs_on)
            .with("OWN_PERMISSIONS", &self.permissions)
            .with("OWN_ENV", &self.env)
    }
}

/// The lines from a top-level key up to the next one.
fn section(text: &str, key: &str) -> Result<String, String> {
    let heading = format!("{key}:");
    let mut lines = text.lines().skip_while(|line| !line.starts_with(&heading));
    let first = lines
        .next()
        .ok_or_else(|| format!("No line begins with `{heading}`"))?;
    let rest = lines
        .filter(|line| !line.starts_with('#'))
        .take_while(|line| line.is_empty() || line.starts_with([' ', '-']));
    let lines: Vec<&str> = [first].into_iter().chain(rest).collect();
    let section = lines.join("\n").trim_end().to_owned();
    // Each job gets a copy, and a copy cannot refer to an anchor in another section.
    match serde_saphyr::from_str::<Value>(&section) {
        Ok(_) => Ok(section),
        Err(_) => Err(format!("`{key}` refers to another section")),
    }
}

/// The lines under a top-level key, without their indent, to put beside the job's own items.
fn items(text: &str, key: &str) -> Result<String, String> {
    let section = section(text, key)?;
    let (heading, body) = section.split_once('\n').unwrap_or((&section, ""));
    let after_key = heading[key.len() + 1..].trim();
    let first = body.lines().find(|line| {
        let content = line.trim_start();
        !content.is_empty() && !content.starts_with('#')
    });
    let is_list_of_lines = after_key.is_empty() || after_key.starts_with('#');
    match first {
        Some(first) if is_list_of_lines && !first.trim_start().starts_with(['[', '{']) => {
            let indent = &first[..first.len() - first.trim_start().len()];
            let lines = body.lines();
            Ok(lines
                .map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line)))
                .collect())
        }
        _ => Err(format!("`{key}` is not written with one item a line")),
    }
}
