//! What changes inside each zip, where Terraform can only say that its key did.

mod compare;
mod dependencies;
mod deployments;
mod markdown;
mod patch;
mod report;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::{StreamExt as _, stream};

pub use self::compare::{Diff, DiffDetail, ListedZip, Summary, compare};
use self::deployments::{CodeInPlan, Deployment, deployments};
pub use self::markdown::{CodeRow, without_timings};
pub use self::report::CodeReport;
use self::report::{PackageContents, ReportedCodeChange};
use crate::config::Target;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::inventory::source::{self, ZipSource};
use crate::invoke::StartVerdict;
use crate::name::Name;
use crate::package::{Artifact, Artifacts, ZipWarnings};
use crate::store::Store;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::{HIDDEN, Secrets};

const AT_ONCE: usize = 8;
/// For all of a plan's zips. The comment is worth more than the rest of the comparison.
const TIME_ALLOWED: Duration = Duration::from_secs(120);

/// What was packaged for a plan.
pub struct Built<'a> {
    pub artifacts: &'a Artifacts,
    /// The stored copies of live code that was deployed in some other way.
    pub replaced: Vec<&'a Artifact>,
    pub targets: &'a BTreeMap<Name, Target>,
    /// The verdicts of the start check.
    pub starts: BTreeMap<Name, StartVerdict>,
    pub warnings: ZipWarnings,
    /// That this plan does not use these is no cause for a warning.
    pub for_others: BTreeSet<Name>,
}

impl Built<'_> {
    /// The name of the artifact that this code is.
    fn name_of(&self, code: &CodeInPlan) -> Option<&Name> {
        let mut artifacts = self.artifacts.iter();
        let own = artifacts.find(|(_, artifact)| {
            artifact.key().is_some() && artifact.key() == code.key.as_deref()
        });
        own.map(|(name, _)| name)
    }

    /// The layers that the config gives the function whose code this is.
    fn layers_of(&self, code: &CodeInPlan) -> &[Name] {
        let target = self.name_of(code).and_then(|name| self.targets.get(name));
        target.map_or(&[], |target| &target.layers)
    }
}

/// Never fails: a zip that cannot be read is reported as such.
pub async fn for_plan(
    plan: &Plan,
    secrets: &Secrets,
    built: &Built<'_>,
    store: &Store,
) -> CodeReport {
    let mut deployments = deployments(plan);
    for deployment in &mut deployments {
        deployment.start_from_copy(&built.replaced);
    }
    let deadline = Instant::now() + TIME_ALLOWED;
    let changed = deployments.iter();
    let changed = changed.filter_map(|deployment| Some((deployment, deployment.new_code()?)));
    let layers = changed.clone().flat_map(|(_, code)| built.layers_of(code));
    let sizes = &unzipped_sizes(layers.collect(), built.artifacts, store, deadline).await;
    let is_deployed = |name: &Name| {
        changed
            .clone()
            .any(|(_, code)| built.name_of(code) == Some(name))
    };
    let of_zips = built.warnings.markdown(is_deployed, secrets);
    let changes: Vec<_> = changed
        .map(|(deployment, code)| async move {
            let layers = built.layers_of(code).iter();
            let sizes = layers.filter_map(|name| sizes.get(name).copied());
            ReportedCodeChange {
                artifact: built.name_of(code).map(Name::to_string),
                layers_size: sizes.fold(0, u64::saturating_add),
                start: built
                    .name_of(code)
                    .and_then(|name| built.starts.get(name))
                    .cloned(),
                ..describe(deployment, code, secrets, store, deadline).await
            }
        })
        .collect();
    let artifacts = built.artifacts;
    let stale = usage::stale(&deployments, artifacts, |key| store.parse_artifact_key(key));
    let mut unused = usage::unused(plan, &deployments, artifacts, &stale);
    unused.retain(|name| !built.for_others.contains(name));
    CodeReport {
        changes: stream::iter(changes).buffered(AT_ONCE).collect().await,
        secrets: secrets.clone(),
        warnings: [usage::warnings(&stale, &unused, secrets), of_zips].concat(),
    }
}

/// Leaves out a zip that cannot be read.
async fn unzipped_sizes<'a>(
    names: BTreeSet<&'a Name>,
    artifacts: &Artifacts,
    store: &Store,
    deadline: Instant,
) -> BTreeMap<&'a Name, u64> {
    let mut sizes = BTreeMap::new();
    for name in names {
        let code = CodeInPlan {
            key: artifacts
                .get(name)
                .and_then(|layer| layer.key().map(str::to_owned)),
            ..CodeInPlan::default()
        };
        match open(&code, store, deadline).await {
            Ok(zip) => _ = sizes.insert(name, zip.summary().unzipped_size),
            Err(error) => tracing::debug!("the size of the layer `{name}` is unknown: {error}"),
        }
    }
    sizes
}

async fn describe(
    deployment: &Deployment,
    after: &CodeInPlan,
    secrets: &Secrets,
    store: &Store,
    deadline: Instant,
) -> ReportedCodeChange {
    let before = deployment.before.as_ref();
    let contents = match after.image_uri {
        Some(_) => PackageContents::Image,
        None => contents(before, after, store, deadline).await,
    };
    ReportedCodeChange {
        name: deployment
            .name
            .as_ref()
            .unwrap_or(&deployment.address)
            .clone(),
        artifact: None,
        is_layer: deployment.is_layer,
        before: before.map(|code| label(code, secrets)),
        after: label(after, secrets),
        contents,
        layers_size: 0,
        start: None,
    }
}

async fn contents(
    before: Option<&CodeInPlan>,
    after: &CodeInPlan,
    store: &Store,
    by: Instant,
) -> PackageContents {
    let reason = |error: Error| {
        let report = error.report();
        let cause = report.details.first().map(|detail| &detail.text);
        cause.map_or(report.message.clone(), |c| {
            format!("{}: {c}", report.message)
        })
    };
    let new = match open(after, store, by).await {
        Ok(zip) => zip,
        Err(error) => return PackageContents::Unreadable(reason(error)),
    };
    let old = match before {
        None => None,
        Some(code) => match open(code, store, by).await {
            Ok(zip) => Some(zip),
            Err(error) => return PackageContents::OnlyNew(new.summary(), reason(error)),
        },
    };
    match compare(old, new, DiffDetail::default()).await {
        Ok(diff) => PackageContents::Compared(diff),
        Err(error) => PackageContents::Unreadable(reason(error)),
    }
}

async fn open(code: &CodeInPlan, store: &Store, deadline: Instant) -> Result<ListedZip> {
    let key = code.key.as_deref();
    let key = key.ok_or_else(|| Error::new("it was not deployed from S3"))?;
    let opening = async {
        // With the local store, nothing may need credentials.
        let store = match (store.bucket(), &code.bucket) {
            (Some(_), Some(bucket)) => store.with_bucket(bucket).await?,
            _ => store.clone(),
        };
        let source = ZipSource::stored(store, key, code.version_id.as_deref()).await?;
        ListedZip::open(source.until(deadline)).await
    };
    let left = deadline.checked_duration_since(Instant::now());
    let timed = tokio::time::timeout(left.ok_or_else(source::out_of_time)?, opening);
    timed.await.map_err(|_| source::out_of_time())?
}

/// Seven digits of a hash where there is one, else whatever tells two packages apart.
fn label(code: &CodeInPlan, secrets: &Secrets) -> String {
    let Some(place) = code.image_uri.as_ref().or(code.key.as_ref()) else {
        return "local file".to_owned();
    };
    // Part of a secret would no longer be recognised as one.
    if secrets.find(place).iter().any(|at| at.end == place.len()) {
        return HIDDEN.to_owned();
    }
    let place = &secrets.scrub(place);
    let file = place.rsplit('/').next().unwrap_or(place);
    let hex = file.rsplit(':').next().unwrap_or(file);
    match (
        Sha256::from_hex(hex.trim_end_matches(".zip")),
        &code.version_id,
    ) {
        (Some(hash), _) => hash.short(),
        (None, Some(id)) => format!("{file}@{}", id.chars().take(7).collect::<String>()),
        (None, None) => file.to_owned(),
    }
}
