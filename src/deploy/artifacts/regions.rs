//! Points each artifact at a bucket in its function's region.

use futures_util::{StreamExt as _, TryStreamExt as _, stream};

use crate::deploy::StackContext;
use crate::error::Result;
use crate::name::Name;
use crate::package;
use crate::records::stored_artifact::StoredArtifacts;

/// Copies each zip to the regional bucket that its function needs, unless it is there.
///
/// A rollback plans earlier Terraform files, so there a function keeps the bucket that it has.
pub async fn place_in_regions(
    cx: &StackContext<'_>,
    artifacts: &mut StoredArtifacts,
    is_rollback: bool,
) -> Result<()> {
    if cx.stack.storage.regional_buckets.is_empty() {
        return Ok(());
    }
    let deployed = cx.history.deployed().await?;
    let region_of = |name: &Name| match (cx.run.project.targets.get(name), deployed.get(name)) {
        (Some(target), live) if !is_rollback || live.is_none() => target.region.as_deref(),
        (_, live) => cx.store.region_for(live?.zip()?.bucket.as_deref()?),
    };
    // What a `package` step has made without a config is where that step has put it.
    let known = artifacts.iter_mut().filter(|(name, _)| {
        cx.run.project.targets.contains_key(*name) || (is_rollback && deployed.contains_key(*name))
    });
    let copies = stream::iter(known).map(async |(name, code)| {
        let copy = package::copy_to_region(code, name, &cx.store, region_of(name)).await;
        let headline = format!("cannot copy `{name}` to the bucket of its region");
        code.artifact = copy.map_err(|error| error.within(headline))?;
        Ok(())
    });
    copies
        .buffered(package::REQUESTS_AT_ONCE)
        .try_collect()
        .await
}
