//! Reads what a plan does to functions, and to the resources that name them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::aws::lambda::{region_of, short_name};
use crate::name::Name;
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::plan::{Plan, ResourceChange, Values};

pub(super) const FUNCTION: &str = "aws_lambda_function";
pub(super) const ALIAS: &str = "aws_lambda_alias";
/// The attributes that belong to the function as a whole, and to no version.
const NOT_OF_A_VERSION: [&str; 4] = [
    "tags",
    "tags_all",
    "reserved_concurrent_executions",
    "timeouts",
];

/// The functions that will have each artifact after the apply.
pub type PlannedFunctions<'a> = BTreeMap<Name, Vec<ReleaseResource<'a>>>;

/// A resource of the plan. It holds secrets, so it has no `Debug`.
pub struct ReleaseResource<'a> {
    pub resource: &'a ResourceChange,
    values: Values,
}

/// Placeholders are left out: what runs there is another pipeline's.
pub fn functions<'a>(plan: &'a Plan, artifacts: &StoredArtifacts) -> PlannedFunctions<'a> {
    let mut functions = PlannedFunctions::new();
    for function in of_kind(plan, FUNCTION) {
        if let Some((name, artifact)) = stored_artifact::owner(&function.values.after, artifacts)
            && !artifact.placeholder
        {
            functions.entry(name.clone()).or_default().push(function);
        }
    }
    functions
}

/// The resources of one type that will exist after the apply.
pub(super) fn of_kind<'a>(plan: &'a Plan, kind: &str) -> impl Iterator<Item = ReleaseResource<'a>> {
    let resources = plan.resource_changes.iter();
    resources
        .filter(move |resource| {
            resource.kind == kind && resource.mode != "data" && resource.deposed.is_none()
        })
        .map(|resource| ReleaseResource {
            resource,
            values: resource.change.values(),
        })
        .filter(|planned| planned.values.after.is_object())
}

impl ReleaseResource<'_> {
    /// An attribute's text after the apply. None if it is empty, or not known until then.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.values.after[name]
            .as_str()
            .filter(|text| !text.is_empty())
    }

    pub(super) fn before(&self, name: &str) -> &Value {
        &self.values.before[name]
    }

    pub(super) fn after(&self) -> &Value {
        &self.values.after
    }

    pub(super) fn is_unknown(&self, name: &str) -> bool {
        self.values.after_unknown[name] == true
    }

    pub(super) fn differs(&self, name: &str) -> bool {
        self.values.before[name] != self.values.after[name]
    }

    /// Whether it is created or replaced, and so has no version to go back to.
    pub(super) fn is_new(&self) -> bool {
        self.resource.action().creates()
    }

    pub(super) fn region(&self) -> Option<&str> {
        self.text("region").or_else(|| region_of(self.text("arn")?))
    }

    /// Whether a function gets new code, or new settings that its code runs with.
    pub fn changes(&self) -> bool {
        if self.is_new() || self.values.after["publish"] == true {
            return self.is_new() || self.is_unknown("version");
        }
        let sides = [&self.values.before, &self.values.after];
        let mut names = sides
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|side| side.keys());
        names.any(|name| !NOT_OF_A_VERSION.contains(&name.as_str()) && self.differs(name))
    }

    /// Whether this resource names that function's version, and gets a new one with it.
    pub(super) fn follows_version_of(&self, function: &Self) -> bool {
        let follows = |own: &str, theirs: &str| {
            self.is_unknown(own)
                && self.before(own).is_string()
                && self.before(own) == function.before(theirs)
        };
        follows("function_name", "qualified_arn")
            || (self.names(function) && follows("qualifier", "version"))
    }

    /// Whether this resource's `function_name` is that function, with no alias or version after it.
    pub(super) fn names(&self, function: &Self) -> bool {
        let regions = self.region().zip(function.region());
        let is_in_region = regions.is_none_or(|(own, theirs)| own == theirs);
        match self.text("function_name") {
            Some(name) => is_in_region && function.text("function_name") == Some(short_name(name)),
            // The ARN of a new function is not known yet.
            None => {
                function.is_new()
                    && self.resource.module_address == function.resource.module_address
            }
        }
    }
}
