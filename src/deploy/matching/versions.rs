//! The values that are unknown only because Lambda has yet to number a new version.

use std::collections::HashSet;

use crate::terraform::plan::Plan;

const FUNCTION: &str = "aws_lambda_function";
const LAYER: &str = "aws_lambda_layer_version";

/// A type of resource, its attribute that names a version, and the type that has that version.
const NAMING_A_VERSION: [(&str, &str, &str); 6] = [
    ("aws_lambda_alias", "function_version", FUNCTION),
    (
        "aws_lambda_function_event_invoke_config",
        "qualifier",
        FUNCTION,
    ),
    ("aws_lambda_permission", "qualifier", FUNCTION),
    (
        "aws_lambda_provisioned_concurrency_config",
        "qualifier",
        FUNCTION,
    ),
    ("aws_lambda_function", "layers", LAYER),
    (
        "aws_lambda_layer_version_permission",
        "version_number",
        LAYER,
    ),
];

/// Each attribute that names a version of a kind that the plan publishes, as `ADDRESS.NAME`.
pub fn version_attributes(plan: &Plan) -> HashSet<String> {
    let published: HashSet<&str> = plan
        .effective()
        .filter(|resource| [FUNCTION, LAYER].contains(&resource.kind.as_str()))
        .filter(|resource| resource.change.after_unknown.value()["version"] == true)
        .map(|resource| resource.kind.as_str())
        .collect();
    let mut attributes = HashSet::new();
    for resource in plan.effective() {
        for (kind, name, versioned) in NAMING_A_VERSION {
            if resource.kind == kind && published.contains(versioned) {
                attributes.insert(format!("{}.{name}", resource.address));
            }
        }
    }
    attributes
}
