//! Putting an artifact into a second store: a stack's own bucket, or that of the function's region.

use std::collections::BTreeMap;

use super::{Artifact, Packaged};
use crate::config::Project;
use crate::error::{Context, Error, Result};
use crate::name::Name;
use crate::store::Store;

/// Copies an artifact to the store `to`. It is downloaded, and checked against its hash, only if
/// `to` lacks it.
pub async fn copy_to(
    artifact: &Artifact,
    name: &Name,
    from: &Store,
    to: &Store,
) -> Result<Artifact> {
    let (Some(source), sha256) = (artifact.key(), &artifact.sha256) else {
        return Ok(artifact.clone());
    };
    let key = to.artifact_key(name, sha256);
    if to.bucket() == from.bucket() && key == source {
        return Ok(artifact.clone());
    }
    if let Some(stored) = to.verify(&key, sha256).await? {
        return Ok(artifact.clone().stored_in(to, name, stored.version_id));
    }
    let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
    let zip = scratch.path().join("artifact.zip");
    from.download(source, &zip, sha256).await?;
    let stored = to.put_file(&key, &zip, sha256).await?;
    Ok(artifact.clone().stored_in(to, name, stored.version_id))
}

/// Like [`copy_to`], from the zip on this machine. An image has none and stays where it is.
pub async fn upload_to(packaged: &Packaged, name: &Name, to: &Store) -> Result<Packaged> {
    let (Some(zip), sha256) = (&packaged.path, &packaged.artifact.sha256) else {
        return Ok(packaged.clone());
    };
    let key = to.artifact_key(name, sha256);
    let stored = to.put_file(&key, zip, sha256).await?;
    Ok(Packaged {
        artifact: packaged
            .artifact
            .clone()
            .stored_in(to, name, stored.version_id),
        uploaded: stored.uploaded,
        ..packaged.clone()
    })
}

/// The artifact as a function in `region` takes it: from that region's bucket if there is one, and
/// otherwise from `home`, which has every zip.
pub async fn copy_to_region(
    artifact: &Artifact,
    name: &Name,
    home: &Store,
    region: Option<&str>,
) -> Result<Artifact> {
    let to = home.for_region(region.unwrap_or_default()).await?;
    let bucket = artifact.zip().and_then(|zip| zip.bucket.as_deref());
    let is_ours =
        bucket == home.bucket() || bucket.is_some_and(|name| home.region_for(name).is_some());
    if !is_ours || bucket == to.bucket() {
        return Ok(artifact.clone());
    }
    let stored = match to
        .verify(&to.artifact_key(name, &artifact.sha256), &artifact.sha256)
        .await?
    {
        Some(stored) => artifact.clone().stored_in(&to, name, stored.version_id),
        None => copy_to(artifact, name, home, &to).await?,
    };
    check_region(home, &to)?;
    Ok(stored)
}

/// Uploads the zips of those targets whose `region` has a bucket, which their artifacts then name.
pub async fn upload_regional(
    project: &Project,
    mut packaged: BTreeMap<Name, Packaged>,
    home: &Store,
) -> Result<BTreeMap<Name, Packaged>> {
    for (name, zip) in &mut packaged {
        if let Some(region) = &project.targets[name].region {
            let to = home.for_region(region).await?;
            if to.bucket() != home.bucket() {
                *zip = upload_to(zip, name, &to).await?;
                check_region(home, &to)?;
            }
        }
    }
    Ok(packaged)
}

/// Fails if a regional bucket has turned out to be in another region than the config says.
fn check_region(home: &Store, regional: &Store) -> Result<()> {
    let bucket = regional.bucket().unwrap_or_default();
    match home.region_for(bucket).zip(regional.region()) {
        Some((stated, real)) if stated != real => Err(Error::usage(format!(
            "the bucket `{bucket}` is in {real}, not in {stated}"
        ))
        .detail("Lambda takes code only from its own region.")
        .help(format!(
            "make a bucket in {stated}, and name it in `regional_buckets`"
        ))),
        _ => Ok(()),
    }
}
