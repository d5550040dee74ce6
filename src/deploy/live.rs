//! Whether each function runs the code that its state says.
//!
//! The provider never reads a key back, and some versions save a new one after a failed update.

use futures_util::{StreamExt, stream};

use crate::aws::Access;
use crate::aws::lambda::{Lambda, LiveCode};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package::{Artifact, Artifacts};
use crate::records::record::Restore;
use crate::terraform::tool::{State, StateInstance};

/// Lambda allows few control calls a second.
const CALLS_AT_ONCE: usize = 4;

pub struct LiveMismatch {
    /// Its ARN.
    pub function: String,
    pub name: Name,
    pub artifact: Artifact,
    /// None if the function is gone.
    pub live: Option<LiveCode>,
}

impl LiveMismatch {
    pub fn describe(&self) -> String {
        let (function, name) = (&self.function, &self.name);
        let Some(live) = &self.live else {
            return format!("`{function}` does not exist.");
        };
        let (live_hash, wanted) = (live.sha256.short(), self.artifact.sha256.short());
        let failure = live.failure.iter();
        let failure: String = failure.map(|why| format!(" Lambda says: {why}")).collect();
        format!("`{function}` runs {live_hash}, not `{name}` {wanted}.{failure}")
    }

    pub fn restore(&self) -> Option<Restore> {
        Some(Restore {
            function: self.function.clone(),
            artifact: self.name.clone(),
            live: self.live.as_ref()?.sha256,
        })
    }
}

#[derive(Default)]
pub struct LiveCheck {
    pub mismatches: Vec<LiveMismatch>,
    /// One for each function that this role may not read.
    pub denied: Vec<Error>,
}

/// Placeholders are left out: what runs there is another pipeline's.
pub async fn check(access: &Access, state: &State, artifacts: &Artifacts) -> Result<LiveCheck> {
    let functions = state
        .instances
        .iter()
        .filter(|instance| instance.kind == "aws_lambda_function");
    let expected: Vec<_> = functions
        .filter_map(|function| Some((function.text("arn")?, artifact_of(function, artifacts)?)))
        .filter(|(_, (_, artifact))| !artifact.placeholder)
        .collect();
    if expected.is_empty() {
        return Ok(LiveCheck::default());
    }
    let lambda = &Lambda::new(access, None).await?;
    let checks = stream::iter(expected).map(|(arn, (name, artifact))| async move {
        let live = lambda.live_code(arn).await?;
        let matches = live.as_ref().is_some_and(|live| runs(live, artifact));
        Ok((!matches).then(|| LiveMismatch {
            function: arn.to_owned(),
            name: name.clone(),
            artifact: artifact.clone(),
            live,
        }))
    });
    let found: Vec<Result<_>> = checks.buffered(CALLS_AT_ONCE).collect().await;
    let mut checked = LiveCheck::default();
    for result in found {
        match result {
            Ok(mismatch) => checked.mismatches.extend(mismatch),
            Err(error) if error.report().is_denial => checked.denied.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok(checked)
}

pub fn runs(live: &LiveCode, artifact: &Artifact) -> bool {
    live.sha256 == artifact.sha256
}

fn artifact_of<'a>(
    function: &StateInstance,
    artifacts: &'a Artifacts,
) -> Option<(&'a Name, &'a Artifact)> {
    let (key, image) = (function.text("s3_key"), function.text("image_uri"));
    artifacts.iter().find(|(_, artifact)| {
        (key.is_some() && artifact.key() == key)
            || (image.is_some() && artifact.image_uri() == image)
    })
}
