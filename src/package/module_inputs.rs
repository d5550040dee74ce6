//! Each artifact as inputs of terraform-aws-modules/lambda.
//!
//! There is no name among them: a unit usually adds its own prefix, which a `merge()` would undo.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::{Artifact, Artifacts, Form};
use crate::config::Architecture;
use crate::name::Name;

pub fn of<'a>(artifacts: &'a Artifacts, local_store: &Path) -> BTreeMap<&'a Name, Value> {
    let each = artifacts.iter();
    each.map(|(name, artifact)| (name, inputs(artifact, local_store)))
        .collect()
}

fn inputs(artifact: &Artifact, local_store: &Path) -> Value {
    // A stand-in runs anywhere, so it leaves the choice to the unit unless one was made.
    let is_free = artifact.placeholder && artifact.architecture == Architecture::default();
    let architectures = (!is_free).then_some([artifact.architecture]);
    let mut inputs = match &artifact.form {
        Form::Zip(zip) if !zip.is_layer => json!({
            "handler": zip.handler,
            "runtime": zip.runtime,
            "architectures": architectures,
        }),
        Form::Zip(zip) => json!({
            "create_layer": true,
            "compatible_runtimes": zip.runtime.as_ref().map(|runtime| [runtime]),
            "compatible_architectures": architectures,
        }),
        Form::Image { uri } => json!({
            "package_type": "Image",
            "image_uri": uri,
            "architectures": architectures,
        }),
    };
    inputs = without_nulls(inputs);
    inputs["create_package"] = false.into();
    inputs["ignore_source_code_hash"] = true.into();
    match artifact.zip().map(|zip| (&zip.bucket, zip)) {
        Some((Some(bucket), zip)) => {
            let object = json!({ "bucket": bucket, "key": zip.key, "version_id": zip.version_id });
            inputs["s3_existing_package"] = without_nulls(object);
            // The module would pass on both, and the provider takes only one.
            inputs["local_existing_package"] = Value::Null;
        }
        Some((None, zip)) => {
            inputs["local_existing_package"] = local_store.join(&zip.key).to_string_lossy().into();
        }
        None => {}
    }
    inputs
}

/// Drops the null fields, since in a `merge()` a null would wipe out the unit's own value.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
