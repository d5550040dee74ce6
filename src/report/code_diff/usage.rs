//! Whether a plan deploys the artifacts that were built for it.

use super::deployments::Deployment;
use super::markdown::first;
use crate::digest::Sha256;
use crate::markdown::code;
use crate::name::Name;
use crate::package::Artifacts;
use crate::records::roles;
use crate::records::stored_artifact::ArtifactRole;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;

const MOST_NAMED: usize = 10;

/// A resource that points at another build of an artifact.
pub struct StaleCodeReference {
    address: String,
    name: Name,
    used: Sha256,
    built: Sha256,
}

pub fn stale(
    deployments: &[Deployment],
    artifacts: &Artifacts,
    parse_key: impl Fn(&str) -> Option<(Name, Sha256)>,
) -> Vec<StaleCodeReference> {
    let by_image = |uri: &str| {
        let (repository, digest) = uri.split_once("@sha256:")?;
        let mut built = artifacts.iter().filter(|(_, artifact)| {
            let image = artifact.image_uri().unwrap_or_default();
            image
                .split_once('@')
                .is_some_and(|(own, _)| own == repository)
        });
        let (name, _) = built.next()?;
        // Several functions may share a repository, and then it names none of them.
        if built.next().is_some() {
            return None;
        }
        Some((name.clone(), Sha256::from_hex(digest)?))
    };
    let check = |deployment: &Deployment| {
        let code = deployment.after.as_ref()?;
        let (name, used) = match &code.image_uri {
            Some(uri) => by_image(uri)?,
            None => parse_key(code.key.as_deref()?)?,
        };
        let artifact = artifacts.get(&name).filter(|found| !found.placeholder)?;
        let built = Some(artifact.sha256).filter(|built| *built != used)?;
        Some(StaleCodeReference {
            address: deployment.address.clone(),
            name,
            used,
            built,
        })
    };
    deployments.iter().filter_map(check).collect()
}

/// Says nothing of a plan that does not show all that it will deploy.
pub fn unused(
    plan: &Plan,
    deployments: &[Deployment],
    artifacts: &Artifacts,
    stale: &[StaleCodeReference],
) -> Vec<Name> {
    if plan.errored || plan.incomplete || deployments.iter().any(|d| d.code_is_unknown) {
        return Vec::new();
    }
    let roles = roles::of(plan, artifacts).unwrap_or_default().into_iter();
    let unused = roles.filter_map(|(name, role)| (role == ArtifactRole::Unused).then_some(name));
    unused
        .filter(|name| {
            !artifacts[name].placeholder && stale.iter().all(|found| found.name != *name)
        })
        .collect()
}

/// As Markdown.
pub fn warnings(stale: &[StaleCodeReference], unused: &[Name], secrets: &Secrets) -> Vec<String> {
    let named = stale.iter().take(MOST_NAMED).map(|stale| {
        format!(
            "{} points at `{}`, not at `{}`, which was just built for `{}`.",
            code(&secrets.scrub_address(&stale.address)),
            stale.used.short(),
            stale.built.short(),
            stale.name,
        )
    });
    let mut lines: Vec<String> = named.collect();
    if stale.len() > MOST_NAMED {
        let more = stale.len() - MOST_NAMED;
        lines.push(format!("{more} more point at another build too."));
    }
    if !unused.is_empty() {
        let names = first(unused.iter().map(|name| format!("`{name}`")), MOST_NAMED);
        let names = names.join(", ");
        lines.push(format!(
            "Built, but used by no resource in this plan: {names}."
        ));
    }
    lines
}
