//! The functions and layers in a plan, and where their code comes from.

use serde::Deserialize;
use serde_json::Value;

use crate::terraform::plan::{Plan, Raw, ResourceChange};

#[derive(Clone, Debug)]
pub struct Deployment {
    pub address: String,
    pub is_layer: bool,
    /// The function's or layer's name after apply. None while it is unknown.
    pub name: Option<String>,
    /// None for a create.
    pub before: Option<Code>,
    /// None for a destroy.
    pub after: Option<Code>,
    /// The key or image is known only after apply, and so is missing from `after`.
    pub code_is_unknown: bool,
}

/// All None for code that Terraform uploads from a local file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub bucket: Option<String>,
    pub key: Option<String>,
    pub version_id: Option<String>,
    pub image_uri: Option<String>,
}

#[derive(Deserialize)]
struct Attributes {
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
        let before: Option<Attributes> = change.before.parse();
        let after: Option<Attributes> = change.after.parse();
        let latest = after.as_ref().or(before.as_ref())?;
        Some(Self {
            address: resource.address.clone(),
            is_layer,
            name: set(&latest.function_name).or(set(&latest.layer_name)),
            before: before.as_ref().map(Attributes::code),
            after: after.as_ref().map(Attributes::code),
            code_is_unknown: marks_code(&change.after_unknown),
        })
    }

    /// The stored zip or the image that apply will deploy, if it is not the one there now.
    pub fn new_code(&self) -> Option<&Code> {
        let after = self.after.as_ref();
        after.filter(|code| {
            (code.key.is_some() || code.image_uri.is_some()) && after != self.before.as_ref()
        })
    }
}

impl Attributes {
    fn code(&self) -> Code {
        Code {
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
