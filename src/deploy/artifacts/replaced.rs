//! Keeps a copy of live code that lambdaseal did not deploy, before a plan replaces it.

use serde::Deserialize;

use crate::aws::lambda::Lambda;
use crate::config::Architecture;
use crate::deploy::StackContext;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::markdown::code;
use crate::name::Name;
use crate::package::{Artifact, Form, Zip};
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::plan::Plan;
use crate::ui;

/// More than the largest zip that Lambda takes.
const LARGEST_ZIP: u64 = 300_000_000;

/// A function or a layer's version, as one side of a plan has it.
#[derive(Deserialize)]
struct Attributes {
    arn: Option<String>,
    code_sha256: Option<String>,
    s3_bucket: Option<String>,
    s3_key: Option<String>,
    image_uri: Option<String>,
    runtime: Option<String>,
    handler: Option<String>,
    architectures: Option<Vec<Architecture>>,
}

/// Stores each live zip that the plan replaces and the history does not know, and notes it on the
/// artifact that replaces it. Returns a warning in Markdown for each one that cannot be had.
pub async fn keep_live_code(
    cx: &StackContext<'_>,
    plan: &Plan,
    artifacts: &mut StoredArtifacts,
) -> Result<Vec<String>> {
    for artifact in artifacts.values_mut() {
        artifact.replaces = None;
    }
    let (deployed, mut warnings) = (cx.history.deployed().await?, Vec::new());
    for (live, place) in replacements(plan) {
        let mut all = artifacts.iter_mut();
        let Some((name, new)) = all.find(|(_, new)| new.key().or(new.image_uri()) == Some(&place))
        else {
            continue;
        };
        let hash = live.code_sha256.as_deref().unwrap_or_default();
        let Some(sha256) = Sha256::from_base64(hash).or(Sha256::from_hex(hash)) else {
            continue;
        };
        let is_known = deployed.get(name).is_some_and(|old| old.sha256 == sha256);
        if is_known || sha256 == new.sha256 {
            continue;
        }
        // An image stays in its registry, where its digest finds it.
        if new.image_uri().is_some() {
            let image = describe(live, sha256, new);
            new.replaces.get_or_insert(image.into());
            continue;
        }
        // Lambda cannot deploy from the local store, so a copy there is no way back.
        if cx.store.bucket().is_none() {
            continue;
        }
        match keep(cx, name, &live, sha256).await {
            Ok(version_id) => {
                let kept = describe(live, sha256, new).stored_in(&cx.store, name, version_id);
                new.replaces.get_or_insert(kept.into());
            }
            Err(error) => {
                ui::warn(error.within(format!("cannot keep a copy of the live code of `{name}`")));
                warnings.push(format!(
                    "The live code of {} could not be copied, so `rollback` cannot bring it back. The log says why.",
                    code(name.as_str())
                ));
            }
        }
    }
    Ok(warnings)
}

/// Each function or layer that gets other code of the same form, with its new key or image.
fn replacements(plan: &Plan) -> Vec<(Attributes, String)> {
    let kinds = ["aws_lambda_function", "aws_lambda_layer_version"];
    let changed = plan.effective();
    let changed = changed.filter(|resource| kinds.contains(&resource.kind.as_str()));
    let replaced = changed.filter_map(|resource| {
        let before: Attributes = resource.change.before.parse()?;
        let after: Attributes = resource.change.after.parse()?;
        let (old, new) = match before.image_uri.as_deref() {
            None | Some("") => (&before.s3_key, after.s3_key?),
            Some(_) => (&before.image_uri, after.image_uri?),
        };
        let is_sent = resource.action().creates() || old.as_ref() != Some(&new);
        is_sent.then_some((before, new))
    });
    replaced.collect()
}

/// Stores the live zip, and returns its version in the bucket.
async fn keep(
    cx: &StackContext<'_>,
    name: &Name,
    live: &Attributes,
    sha256: Sha256,
) -> Result<Option<String>> {
    let key = cx.store.artifact_key(name, &sha256);
    if let Some(stored) = cx.store.verify(&key, &sha256).await? {
        return Ok(stored.version_id);
    }
    // The object that it was deployed from may have been overwritten since.
    let uploaded = read_upload(cx, live).await.or_log("read the uploaded zip");
    let zip = match uploaded.flatten().filter(|zip| Sha256::of(zip) == sha256) {
        Some(zip) => zip,
        None => {
            let arn = live.arn.as_deref().unwrap_or_default();
            let lambda = Lambda::new(cx.store.access(), None).await?;
            lambda.download(arn, LARGEST_ZIP).await?
        }
    };
    if Sha256::of(&zip) != sha256 {
        return Err(Error::new("The code has changed since it was planned.").help("plan again"));
    }
    Ok(cx.store.put_bytes(&key, zip).await?.version_id)
}

/// The object that the state names as the code's source, if it names one.
async fn read_upload(cx: &StackContext<'_>, live: &Attributes) -> Result<Option<Vec<u8>>> {
    match (&live.s3_bucket, &live.s3_key) {
        (Some(bucket), Some(key)) if !bucket.is_empty() => {
            let store = cx.store.with_bucket(bucket).await?;
            store.get(key, LARGEST_ZIP).await
        }
        _ => Ok(None),
    }
}

/// The live code with the settings that it runs with, and the `new` artifact's where it has none.
fn describe(live: Attributes, sha256: Sha256, new: &Artifact) -> Artifact {
    let form = match new.form.clone() {
        Form::Zip(zip) => Form::Zip(Zip {
            runtime: live.runtime.or(zip.runtime),
            handler: live.handler.or(zip.handler),
            ..zip
        }),
        Form::Image { .. } => {
            let uri = live.image_uri.unwrap_or_default();
            let repository = uri.split(['@', ':']).next().unwrap_or_default();
            let uri = format!("{repository}@sha256:{sha256}");
            Form::Image { uri }
        }
    };
    let architecture = live.architectures.into_iter().flatten().next();
    Artifact {
        form,
        sha256,
        architecture: architecture.unwrap_or(new.architecture),
        placeholder: false,
        sources: None,
        notes: Default::default(),
    }
}
