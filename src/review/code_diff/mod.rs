//! What changes inside each zip, where Terraform can only say that its key did.

mod archive;
mod compare;
mod dependencies;
mod deployments;
mod markdown;
mod patch;
mod source;
mod usage;

use std::time::{Duration, Instant};

use futures_util::{StreamExt as _, stream};

pub use self::compare::{Detail, Diff, Summary, Zip, compare};
use self::deployments::{Code, Deployment, deployments};
pub use self::source::Source;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::package::Artifacts;
use crate::store::Store;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::{HIDDEN, Secrets};

const AT_ONCE: usize = 8;
/// For all of a plan's zips. The comment is worth more than the rest of the comparison.
const TIME_ALLOWED: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct CodeReport {
    changes: Vec<CodeChange>,
    secrets: Secrets,
    /// Markdown.
    pub warnings: Vec<String>,
}

/// A function or layer whose code the plan sets or replaces.
struct CodeChange {
    name: String,
    is_layer: bool,
    /// Short names of the packages. A new function has none before.
    before: Option<String>,
    after: String,
    contents: Contents,
}

enum Contents {
    Image,
    Compared(Diff),
    /// The new zip alone, and why the old one could not be read.
    OnlyNew(Summary, String),
    Unreadable(String),
}

/// Never fails: a zip that cannot be read is reported as such. Where other stacks share the
/// artifacts, one that this plan does not use is no cause for a warning.
pub async fn for_plan(
    plan: &Plan,
    secrets: &Secrets,
    artifacts: &Artifacts,
    shared: bool,
    store: &Store,
) -> CodeReport {
    let deployments = deployments(plan);
    let deadline = Instant::now() + TIME_ALLOWED;
    let changes: Vec<_> = deployments
        .iter()
        .filter_map(|deployment| Some((deployment, deployment.new_code()?)))
        .map(|(deployment, code)| describe(deployment, code, secrets, store, deadline))
        .collect();
    let stale = usage::stale(&deployments, artifacts, |key| store.parse_artifact_key(key));
    let unused = match shared {
        true => Vec::new(),
        false => usage::unused(plan, &deployments, artifacts, &stale),
    };
    CodeReport {
        changes: stream::iter(changes).buffered(AT_ONCE).collect().await,
        secrets: secrets.clone(),
        warnings: usage::warnings(&stale, &unused, secrets),
    }
}

async fn describe(
    deployment: &Deployment,
    after: &Code,
    secrets: &Secrets,
    store: &Store,
    deadline: Instant,
) -> CodeChange {
    let before = deployment.before.as_ref();
    let contents = match after.image_uri {
        Some(_) => Contents::Image,
        None => contents(before, after, store, deadline).await,
    };
    CodeChange {
        name: deployment
            .name
            .as_ref()
            .unwrap_or(&deployment.address)
            .clone(),
        is_layer: deployment.is_layer,
        before: before.map(|code| label(code, secrets)),
        after: label(after, secrets),
        contents,
    }
}

async fn contents(before: Option<&Code>, after: &Code, store: &Store, by: Instant) -> Contents {
    let reason = |error: Error| {
        let report = error.report();
        let cause = report.details.first();
        cause.map_or(report.message.clone(), |c| {
            format!("{}: {c}", report.message)
        })
    };
    let new = match open(after, store, by).await {
        Ok(zip) => zip,
        Err(error) => return Contents::Unreadable(reason(error)),
    };
    let old = match before {
        None => None,
        Some(code) => match open(code, store, by).await {
            Ok(zip) => Some(zip),
            Err(error) => return Contents::OnlyNew(new.summary(), reason(error)),
        },
    };
    match compare(old, new, Detail::default()).await {
        Ok(diff) => Contents::Compared(diff),
        Err(error) => Contents::Unreadable(reason(error)),
    }
}

async fn open(code: &Code, store: &Store, deadline: Instant) -> Result<Zip> {
    let key = code.key.as_deref();
    let key = key.ok_or_else(|| Error::new("it was not deployed from S3"))?;
    let opening = async {
        // With the local store, nothing may need credentials.
        let store = match (store.bucket(), &code.bucket) {
            (Some(_), Some(bucket)) => store.with_bucket(bucket).await?,
            _ => store.clone(),
        };
        let source = Source::stored(store, key, code.version_id.as_deref()).await?;
        Zip::open(source.until(deadline)).await
    };
    let left = deadline.checked_duration_since(Instant::now());
    let timed = tokio::time::timeout(left.ok_or_else(source::out_of_time)?, opening);
    timed.await.map_err(|_| source::out_of_time())?
}

/// Seven digits of a hash where there is one, else whatever tells two packages apart.
fn label(code: &Code, secrets: &Secrets) -> String {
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
