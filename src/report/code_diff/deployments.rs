//! The functions and layers in a plan, and where their code comes from.

use serde::Deserialize;
use serde_json::Value;

use crate::package::Artifact;
use crate::terraform::plan::{Plan, Raw, ResourceChange};

#[derive(Clone, Debug)]
pub struct Deployment {
    pub address: String,
    pub is_layer: bool,
    /// The function's or layer's name after apply. None while it is unknown.
    pub name: Option<String>,
    /// None for a create.
    pub before: Option<CodeInPlan>,
    /// None for a destroy.
    pub after: Option<CodeInPlan>,
    /// The key or image is known only after apply, and so is missing from `after`.
    pub code_is_unknown: bool,
    /// The hash of the code that runs, in base64.
    live_hash: Option<String>,
}

/// All None for code that Terraform uploads from a local file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CodeInPlan {
    pub bucket: Option<String>,
    pub key: Option<String>,
    pub version_id: Option<String>,
    pub image_uri: Option<String>,
}

#[derive(Deserialize)]
struct CodeAttributes {
    code_sha256: Option<String>,
    function_name: Option<String>,
    layer_name: Option<String>,
    s3_bucket: Option<String>,
    s3_key: Option<String>,
    s3_object_version: Option<String>,
    image_uri: Option<String>,
}

/// Every `aws_lambda_function` and `aws_lambda_layer_version`, changed or not.
pub fn deployments(plan: &Plan) -> Vec<Deployment> {
    let current = plan.resource_changes.iter();
    let current = current.filter(|resource| resource.mode != "data" && resource.deposed.is_none());
    current.filter_map(Deployment::of).collect()
}

impl Deployment {
    fn of(resource: &ResourceChange) -> Option<Self> {
        let is_layer = match resource.kind.as_str() {
            "aws_lambda_function" => false,
            "aws_lambda_layer_version" => true,
            _ => return None,
        };
        let change = &resource.change;
        let before: Option<CodeAttributes> = change.before.parse();
        let after: Option<CodeAttributes> = change.after.parse();
        let latest = after.as_ref().or(before.as_ref())?;
        Some(Self {
            address: resource.address.clone(),
            is_layer,
            name: set(&latest.function_name).or(set(&latest.layer_name)),
            before: before.as_ref().map(CodeAttributes::code),
            after: after.as_ref().map(CodeAttributes::code),
            code_is_unknown: marks_code(&change.after_unknown),
            live_hash: before.as_ref().and_then(|live| set(&live.code_sha256)),
        })
    }

    /// Takes the stored copy of the live code as the old code, if that is among the `copies`.
    pub fn start_from_copy(&mut self, copies: &[&Artifact]) {
        let mut copies = copies.iter();
        let copy = copies.find(|copy| copy.source_code_hash() == self.live_hash);
        if let (Some(zip), Some(_)) = (copy.and_then(|copy| copy.zip()), self.new_code()) {
            self.before = Some(CodeInPlan {
                bucket: zip.bucket.clone(),
                key: Some(zip.key.clone()),
                version_id: zip.version_id.clone(),
                image_uri: None,
            });
        }
    }

    /// The stored zip or the image that apply will deploy, if it is not the one there now.
    pub fn new_code(&self) -> Option<&CodeInPlan> {
        let after = self.after.as_ref();
        after.filter(|code| {
            (code.key.is_some() || code.image_uri.is_some()) && after != self.before.as_ref()
        })
    }
}

impl CodeAttributes {
    fn code(&self) -> CodeInPlan {
        CodeInPlan {
            bucket: set(&self.s3_bucket),
            key: set(&self.s3_key),
            version_id: set(&self.s3_object_version),
            image_uri: set(&self.image_uri),
        }
    }
}

/// The provider writes an unset string as null or as empty.
fn set(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

fn marks_code(mask: &Raw) -> bool {
    let mask = mask.value();
    ["s3_key", "image_uri"]
        .iter()
        .any(|name| mask[name] == Value::Bool(true))
}
