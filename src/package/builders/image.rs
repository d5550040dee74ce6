//! An image's tag as a digest, so that moving the tag cannot split a plan from its apply.

use serde_json::Value;

use super::files;
use crate::aws::Access;
use crate::aws::ecr::{self, ImageManifest};
use crate::config::{Architecture, Target};
use crate::digest::Sha256;
use crate::error::{Context as _, Error, Result};
use crate::package::{Artifact, Form};

pub async fn resolve_image(access: &Access, target: &Target, reference: &str) -> Result<Artifact> {
    let digest = digest(access, reference, target.architecture)
        .await
        .map_err(|error| error.within(format!("cannot resolve the image of `{}`", target.name)))?;
    Ok(Artifact {
        form: Form::Image {
            uri: format!("{}@sha256:{digest}", repository(reference)),
        },
        sha256: digest,
        architecture: target.architecture,
        placeholder: false,
        sources: None,
        notes: Default::default(),
    })
}

async fn digest(access: &Access, reference: &str, architecture: Architecture) -> Result<Sha256> {
    let manifest = ecr::manifest(access, reference).await?.ok_or_else(|| {
        Error::new(format!("ECR has no image `{reference}`"))
            .help("push the image before this step, or correct its repository and tag")
    })?;
    let digest = for_platform(&manifest, architecture)?;
    let hash = digest.strip_prefix("sha256:").and_then(Sha256::from_hex);
    hash.ok_or_else(|| {
        Error::new(format!(
            "ECR gave `{digest}`, which is not a SHA-256 digest"
        ))
    })
}

fn repository(reference: &str) -> &str {
    reference.split(['@', ':']).next().unwrap_or(reference)
}

/// Lambda refuses an index, and buildx wraps even one platform in one to attach its provenance.
fn for_platform(manifest: &ImageManifest, architecture: Architecture) -> Result<String> {
    let body: Value =
        serde_json::from_str(&manifest.body).context(|| "cannot read the image's manifest")?;
    if !body["manifests"].is_array() {
        return Ok(manifest.digest.clone());
    }
    let wanted = match architecture {
        Architecture::X86_64 => "linux/amd64",
        Architecture::Arm64 => "linux/arm64",
    };
    let images = files::items(&body["manifests"]).filter_map(|image| {
        let platform = &image["platform"];
        let (os, processor) = (platform["os"].as_str()?, platform["architecture"].as_str()?);
        Some((format!("{os}/{processor}"), image["digest"].as_str()?))
    });
    let images: Vec<_> = images
        .filter(|image| image.0 != "unknown/unknown")
        .collect();
    if let Some((_, digest)) = images.iter().find(|image| image.0 == wanted) {
        return Ok((*digest).to_owned());
    }
    let platforms: Vec<_> = images.iter().map(|image| image.0.as_str()).collect();
    Err(Error::new(format!("the image is not built for {wanted}"))
        .detail(format!(
            "Its `{}` lists: {}.",
            manifest.media_type,
            platforms.join(", ")
        ))
        .help(format!(
            "build it with `--platform {wanted}`, or change `architecture`"
        )))
}
