//! The production packages of a lock from Poetry 1, which records neither groups nor markers.
//!
//! They are found by following dependencies from `pyproject.toml`, as Poetry does when it installs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::super::files;
use super::markers::LambdaPython;
use super::optional::Optional;
use super::ranges;
use super::requirement::{self, normalize};

/// Each round follows one more level of dependencies.
const MOST_ROUNDS: usize = 200;

/// All that is asked of one package.
#[derive(Default, PartialEq)]
struct Demand<'a> {
    ranges: Vec<&'a str>,
    extras: BTreeSet<String>,
}

type Demands<'a> = BTreeMap<String, Demand<'a>>;

/// The error says what the lock lacks.
pub fn main_packages<'a>(
    manifest: &'a Value,
    lock: &'a Value,
    lambda: LambdaPython,
    optional: &Optional,
) -> Result<Vec<&'a Value>, String> {
    let mut locked = BTreeMap::<_, Vec<_>>::new();
    for package in files::items(&lock["package"]) {
        let name = normalize(package["name"].as_str().unwrap_or_default());
        locked.entry(name).or_default().push(package);
    }
    let poetry = &manifest["tool"]["poetry"];
    let is_wanted = |group: &str| optional.groups.contains(&normalize(group));
    let mut groups: Vec<&Value> = files::entries(&poetry["group"])
        .filter(|(name, _)| is_wanted(name))
        .map(|(_, group)| &group["dependencies"])
        .collect();
    groups.extend(is_wanted("dev").then_some(&poetry["dev-dependencies"]));
    let extras = optional.extras.iter().cloned().collect();
    let mut demands = Demands::new();
    for _ in 0..MOST_ROUNDS {
        let mut next = Demands::new();
        for dependencies in groups.iter().copied().chain([&poetry["dependencies"]]) {
            add_demands(&mut next, poetry, dependencies, &extras, lambda);
        }
        let mut chosen = Vec::new();
        for (name, demand) in &demands {
            let package = locked.get(name).and_then(|all| choose(all, demand, lambda));
            if let Some(package) = package {
                add_demands(
                    &mut next,
                    package,
                    &package["dependencies"],
                    &demand.extras,
                    lambda,
                );
            }
            chosen.push(package.ok_or_else(|| format!("does not tell which `{name}` to install")));
        }
        if next == demands {
            return chosen.into_iter().collect();
        }
        demands = next;
    }
    Err("does not tell which versions to install".into())
}

fn add_demands<'a>(
    demands: &mut Demands<'a>,
    package: &'a Value,
    dependencies: &'a Value,
    extras: &BTreeSet<String>,
    lambda: LambdaPython,
) {
    let lists =
        files::entries(&package["extras"]).filter(|(name, _)| extras.contains(&normalize(name)));
    let in_extras = lists
        .flat_map(|(_, list)| files::strings(list))
        .map(requirement::name);
    let in_extras = BTreeSet::from_iter(in_extras);
    for (name, written) in files::entries(dependencies) {
        let name = normalize(name);
        // A dependency is a range, a table, or a list of tables for different environments.
        let choices = written
            .as_array()
            .map_or(std::slice::from_ref(written), Vec::as_slice);
        for choice in choices.iter().filter(|_| name != "python") {
            let text = |key: &str| choice[key].as_str().unwrap_or_default();
            let mut asked_for = extras.iter().map(String::as_str).chain([""]);
            let applies = asked_for.any(|extra| lambda.satisfies(text("markers"), extra))
                && ranges::contains(text("python"), &lambda.full_version())
                && matches!(text("platform"), "" | "linux")
                && (choice["optional"] != true
                    || in_extras.contains(&name)
                    || (!extras.is_empty() && text("markers").contains("extra")));
            if applies {
                let demand = demands.entry(name.clone()).or_default();
                demand
                    .ranges
                    .push(choice.as_str().unwrap_or(text("version")));
                demand
                    .extras
                    .extend(files::strings(&choice["extras"]).map(normalize));
            }
        }
    }
}

/// The newest that fits. A lock has several versions where environments need different ones.
fn choose<'a>(all: &[&'a Value], demand: &Demand, lambda: LambdaPython) -> Option<&'a Value> {
    if let [only] = all {
        return Some(only);
    }
    let version = |package: &'a Value| package["version"].as_str().unwrap_or_default();
    let fits = |package: &&'a Value| {
        let python = package["python-versions"].as_str().unwrap_or_default();
        ranges::admits(python, lambda.python)
            && demand
                .ranges
                .iter()
                .all(|range| ranges::contains(range, version(package)))
    };
    let parsed = |package: &'a Value| ranges::version(version(package));
    let mut fitting: Vec<_> = all.iter().copied().filter(fits).collect();
    fitting.sort_by_key(|package| parsed(package));
    let newest = fitting.pop()?;
    // Such as one version from two sources.
    let is_tied = fitting
        .last()
        .is_some_and(|other| parsed(other) == parsed(newest));
    (!is_tied).then_some(newest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::package::runtimes::MajorMinor;

    fn installed(dependencies: Value, python: MajorMinor) -> Result<String, String> {
        let lock = json!({ "package": [
            { "name": "botocore", "version": "1", "dependencies": { "urllib3": [
                { "version": "<1.27", "markers": "python_version < '3.10'" },
                { "version": "<3", "markers": "python_version >= '3.10'" },
            ] } },
            { "name": "requests", "version": "2", "extras": { "socks": ["PySocks (>=1)"] }, "dependencies": {
                "urllib3": "*",
                "PySocks": { "version": "*", "optional": true },
                "colorama": { "version": "*", "markers": "os_name == 'nt'" },
            } },
            { "name": "pysocks", "version": "1", "dependencies": { "requests": "*" } },
            { "name": "pytest", "version": "8" },
            { "name": "urllib3", "version": "1.26" },
            { "name": "urllib3", "version": "2.2" },
        ] });
        let manifest = json!({ "tool": { "poetry": { "dependencies": dependencies } } });
        let lambda = LambdaPython {
            python,
            machine: "x86_64",
        };
        let packages = main_packages(&manifest, &lock, lambda, &Optional::default())?.into_iter();
        let named = packages.map(|package| format!("{}-{}", package["name"], package["version"]));
        Ok(named.collect::<Vec<_>>().join(" ").replace('"', ""))
    }

    #[test]
    fn versions_and_extras_follow_the_runtime() {
        let both = json!({ "python": "^3.9", "botocore": "*", "requests": "^2" });
        assert_eq!(
            installed(both.clone(), MajorMinor(3, 9)).unwrap(),
            "botocore-1 requests-2 urllib3-1.26"
        );
        assert_eq!(
            installed(both, MajorMinor(3, 12)).unwrap(),
            "botocore-1 requests-2 urllib3-2.2"
        );
        let extra =
            json!({ "requests": { "extras": ["socks"] }, "pytest": { "platform": "darwin" } });
        assert_eq!(
            installed(extra, MajorMinor(3, 9)).unwrap(),
            "pysocks-1 requests-2 urllib3-2.2"
        );
    }

    #[test]
    fn a_package_that_the_lock_lacks_is_named() {
        let lacking = installed(json!({ "urllib3": ">3" }), MajorMinor(3, 12));
        assert_eq!(
            lacking.unwrap_err(),
            "does not tell which `urllib3` to install"
        );
    }
}
