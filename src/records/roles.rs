//! Which artifacts a plan deploys, keeps or does not use.

use std::collections::{BTreeMap, HashMap, HashSet};

use aho_corasick::AhoCorasick;

use super::record::spellings;
use super::stored_artifact::{self, ArtifactRole, StoredArtifacts};
use crate::error::{Context, Result};
use crate::name::Name;
use crate::package::Artifacts;
use crate::terraform::plan::{Plan, Raw};

/// The role of each artifact in a plan. It searches the text of every value, so it works for any
/// type of resource.
pub fn of(plan: &Plan, artifacts: &Artifacts) -> Result<BTreeMap<Name, ArtifactRole>> {
    let mut roles: BTreeMap<_, _> = artifacts
        .keys()
        .map(|n| (n.clone(), ArtifactRole::Unused))
        .collect();
    let (mut owners, mut needles) = (Vec::new(), Vec::new());
    let mut copies: HashMap<_, usize> = HashMap::new();
    for artifact in artifacts.values() {
        *copies.entry(artifact.sha256).or_default() += 1;
    }
    for (name, artifact) in artifacts {
        // A hash alone says whose it is only if no other artifact has the same bytes.
        let shares_hash = copies[&artifact.sha256] > 1;
        for (spelling, needle) in spellings::of_artifact(artifact) {
            if shares_hash && spelling.is_hash() {
                continue;
            }
            owners.push(name);
            needles.push(needle);
        }
    }
    let finder = AhoCorasick::new(&needles).context(|| "cannot search the plan for artifacts")?;
    let named_in = |side: &Raw| -> HashSet<&Name> {
        let found = finder.find_overlapping_iter(side.text());
        found.map(|hit| owners[hit.pattern()]).collect()
    };
    let resources = plan
        .resource_changes
        .iter()
        .filter(|resource| resource.mode != "data");
    for change in resources.map(|resource| &resource.change) {
        let before = named_in(&change.before);
        for name in named_in(&change.after) {
            let is_new = change.action().creates() || !before.contains(name);
            let role = if is_new {
                ArtifactRole::Deployed
            } else {
                ArtifactRole::Kept
            };
            roles.entry(name.clone()).and_modify(|r| *r = role.max(*r));
        }
    }
    Ok(roles)
}

pub fn assign(plan: &Plan, artifacts: &mut StoredArtifacts) -> Result<()> {
    let roles = of(plan, &stored_artifact::artifacts(artifacts))?;
    for (artifact, role) in artifacts.values_mut().zip(roles.into_values()) {
        artifact.role = role;
    }
    Ok(())
}
