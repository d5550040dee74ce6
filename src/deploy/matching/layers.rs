//! Which of the project's layers a planned function has.

use super::resources::{Layers, Resource};
use crate::name::Name;

#[derive(Default)]
pub struct Attached {
    /// The project's layers that it has, in their order.
    pub ours: Vec<Name>,
    /// Those that the config gives it and Terraform does not.
    pub missing: Vec<Name>,
    /// Whether it may have a layer whose files are not known here.
    pub has_others: bool,
}

/// `configured` is the function's `layers` in the config, and `all` has the plan's layer versions.
pub fn attached(function: &Resource, configured: &[Name], all: &[Resource]) -> Attached {
    let layers: Vec<&Resource> = all.iter().filter(|resource| resource.is_layer).collect();
    let arns = match function.layers() {
        Layers::Listed(arns) => arns,
        Layers::Unknown if let Some(carried) = carried_over(function, configured, &layers) => {
            return carried;
        }
        unlisted => {
            return Attached {
                ours: configured.to_vec(),
                missing: Vec::new(),
                has_others: matches!(unlisted, Layers::Unknown),
            };
        }
    };

    // A version that this plan publishes has no ARN yet, so it is told by what else points to it.
    let mut published = layers.clone();
    published.retain(|layer| layer.text("arn").is_none());
    if published.len() != arns.iter().filter(|arn| arn.is_none()).count() {
        published.retain(|layer| {
            function.had(layer)
                || layer
                    .artifact
                    .as_ref()
                    .is_some_and(|name| configured.contains(name))
        });
    }
    published.sort_by_key(|layer| {
        configured
            .iter()
            .position(|name| layer.artifact.as_ref() == Some(name))
    });
    let mut published = published.into_iter();

    let mut attached = Attached::default();
    let mut others = Vec::new();
    for arn in arns {
        let layer = match arn {
            Some(_) => layers
                .iter()
                .copied()
                .find(|layer| layer.text("arn") == arn),
            None => published.next(),
        };
        match layer.and_then(|layer| layer.artifact.clone()) {
            Some(name) => attached.ours.push(name),
            None => others.push(arn),
        }
    }
    for name in configured {
        if attached.ours.contains(name) {
            continue;
        }
        match layers
            .iter()
            .find(|layer| layer.artifact.as_ref() == Some(name))
        {
            Some(layer) if others.iter().any(|arn| may_be_version_of(*arn, layer)) => {}
            // Another stack publishes it, so it is taken to be one of the others.
            None if others.pop().is_some() => attached.ours.push(name.clone()),
            _ => attached.missing.push(name.clone()),
        }
    }
    attached.has_others = !others.is_empty();
    attached
}

/// The provider makes the whole list unknown when one of its layers gets a new version. If that explains
/// it, the function is taken to have the layers that it had, and those of the config.
fn carried_over(
    function: &Resource,
    configured: &[Name],
    layers: &[&Resource],
) -> Option<Attached> {
    let is_expected = |layer: &Resource| {
        let name = layer.artifact.as_ref();
        function.had(layer) || name.is_some_and(|name| configured.contains(name))
    };
    let mut published = layers.iter().filter(|layer| layer.text("arn").is_none());
    // A layer that is new to the stack may be for any function.
    let is_stranger = |layer: &&Resource| layer.old_arn().is_none() && !is_expected(layer);
    if published.clone().any(is_stranger) || !published.any(|layer| is_expected(layer)) {
        return None;
    }
    let mut attached = Attached::default();
    for arn in function.old_layers()? {
        let layer = layers.iter().find(|layer| layer.old_arn() == Some(arn));
        match layer.and_then(|layer| layer.artifact.clone()) {
            Some(name) => attached.ours.push(name),
            None => attached.has_others = true,
        }
    }
    for name in configured {
        if !attached.ours.contains(name) {
            attached.ours.push(name.clone());
        }
    }
    Some(attached)
}

fn may_be_version_of(arn: Option<&str>, layer: &Resource) -> bool {
    let both = arn.zip(layer.text("layer_name"));
    both.is_none_or(|(arn, name)| arn.contains(&format!(":layer:{name}:")))
}
