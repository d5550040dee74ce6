//! The functions and layers of a plan, as they will be after the apply.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::aws::lambda::region_of;
use crate::config::Architecture;
use crate::name::Name;
use crate::records::record::FullPlan;
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::plan::{Configurations, ResourceChange, Values};

const FUNCTION: &str = "aws_lambda_function";
const LAYER: &str = "aws_lambda_layer_version";
/// The attributes that say which code a resource has.
const CODE: [&str; 5] = [
    "s3_bucket",
    "s3_key",
    "s3_object_version",
    "image_uri",
    "filename",
];
/// The attributes that the code must suit.
const SETTINGS: [&str; 4] = ["runtime", "handler", "architectures", "layers"];

/// A function or a layer version. What is not set, or not known until apply, is `None`.
pub struct Resource {
    /// Without secrets.
    pub address: String,
    pub is_layer: bool,
    /// The artifact whose code it has.
    pub artifact: Option<Name>,
    /// Whether the apply does anything to it.
    pub is_touched: bool,
    /// Whether the apply sends it code.
    pub gets_code: bool,
    /// Whether it gets new code, or a new runtime, handler, architecture or layer.
    pub gets_settings: bool,
    pub gets_variables: bool,
    /// Whether it has had a layer that it is not going to have.
    pub loses_a_layer: bool,
    /// Those of its variables that are known and not secret.
    pub variables: BTreeMap<String, String>,
    pub architecture: Option<Architecture>,
    pub region: Option<String>,
    /// It holds secrets, so it is read only through the methods below.
    values: Values,
}

/// What a plan says of a function's layers.
pub enum Layers<'a> {
    /// Their ARNs in order, with `None` for one that is not known until apply.
    Listed(Vec<Option<&'a str>>),
    /// Not even their number is known until apply.
    Unknown,
    /// The plan has no such attribute.
    Unstated,
}

pub fn all(full_plan: FullPlan<'_>, artifacts: &StoredArtifacts) -> Vec<Resource> {
    let places = artifacts
        .iter()
        .filter_map(|(name, artifact)| Some((artifact.key().or(artifact.image_uri())?, name)));
    let owners: HashMap<&str, &Name> = places.collect();
    let mut configurations = Configurations::default();
    let mut resources = Vec::new();
    for change in &full_plan.plan.resource_changes {
        let is_lambda = [FUNCTION, LAYER].contains(&change.kind.as_str());
        if !is_lambda || change.mode == "data" || change.deposed.is_some() {
            continue;
        }
        let mut resource = Resource::new(change, full_plan);
        if !resource.values.after.is_object() {
            continue;
        }
        let place = resource.text("s3_key").or(resource.text("image_uri"));
        let owner = match (place, resource.text("filename")) {
            (Some(place), _) => owners.get(place),
            // The local store has the same layout as a bucket.
            (None, Some(file)) => owners
                .iter()
                .find_map(|(key, name)| file.ends_with(key).then_some(name)),
            (None, None) => None,
        };
        resource.artifact = owner.map(|name| (*name).clone());
        if resource.region.is_none() && resource.gets_code {
            resource.region = configurations
                .of(full_plan.plan, change)
                .and_then(provider_region);
        }
        resources.push(resource);
    }
    resources
}

fn layers(function: &Value) -> impl Iterator<Item = &Value> {
    function["layers"].as_array().into_iter().flatten()
}

impl Resource {
    fn new(resource: &ResourceChange, full_plan: FullPlan<'_>) -> Self {
        let values = resource.change.values();
        let (before, after) = (&values.before, &values.after);
        let is_new = resource.action().creates();
        let differs = |name: &str| is_new || before[name] != after[name];
        let mut variables = BTreeMap::new();
        // One unknown value makes the provider's whole map unknown. Most of the old ones then stay.
        let is_unknown = values.after_unknown["environment"][0]["variables"] == true;
        let side = if is_unknown { before } else { after };
        for (name, value) in side["environment"][0]["variables"]
            .as_object()
            .into_iter()
            .flatten()
        {
            if let Some(text) = value.as_str()
                && full_plan.secrets.find(text).is_empty()
            {
                variables.insert(name.clone(), text.to_owned());
            }
        }
        // The provider leaves it open if a new function names none, and Lambda then takes its default.
        let architecture = if values.after_unknown["architectures"] == true {
            Some(Architecture::default())
        } else {
            serde_json::from_value(after["architectures"][0].clone()).ok()
        };
        let loses_a_layer = layers(before).any(|old| layers(after).all(|new| new != old));
        let region = after["region"].as_str();
        let region = region.or_else(|| region_of(after["arn"].as_str()?));
        Self {
            address: full_plan.secrets.scrub_address(&resource.address),
            is_layer: resource.kind == LAYER,
            artifact: None,
            is_touched: resource.is_effective(),
            gets_code: CODE.into_iter().any(differs),
            gets_settings: CODE.into_iter().chain(SETTINGS).any(differs),
            gets_variables: differs("environment"),
            loses_a_layer,
            variables,
            architecture,
            region: region.map(str::to_owned),
            values,
        }
    }

    /// An attribute that holds a string. The provider writes one that is not set as null or as empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.after[name]
            .as_str()
            .filter(|text| !text.is_empty())
    }

    pub fn needs_signed_code(&self) -> bool {
        let name = "code_signing_config_arn";
        self.text(name).is_some() || self.values.after_unknown[name] == true
    }

    pub fn layers(&self) -> Layers<'_> {
        if self.values.after_unknown["layers"] == true {
            return Layers::Unknown;
        }
        let Some(layers) = self.values.after.get("layers") else {
            return Layers::Unstated;
        };
        let layers = layers.as_array().into_iter().flatten();
        Layers::Listed(layers.map(Value::as_str).collect())
    }

    /// The ARNs of its layers before the apply. None if it is new.
    pub fn old_layers(&self) -> Option<Vec<&str>> {
        let before = &self.values.before;
        before
            .is_object()
            .then(|| layers(before).filter_map(Value::as_str).collect())
    }

    /// Its own ARN before the apply.
    pub fn old_arn(&self) -> Option<&str> {
        self.values.before["arn"].as_str()
    }

    /// Whether this function has the layer's present version before the apply.
    pub fn had(&self, layer: &Self) -> bool {
        let old_layers = self.values.before["layers"].as_array();
        old_layers.is_some_and(|arns| arns.contains(&layer.values.before["arn"]))
    }
}

/// The region of a resource's provider, if that is a constant. Before version 6 of the provider, nothing
/// else tells the region of a new function.
fn provider_region((configuration, block): (&Value, &Value)) -> Option<String> {
    // Its own `region` overrides the provider's, and is not known yet.
    if block["expressions"].get("region").is_some() {
        return None;
    }
    let provider = &configuration["provider_config"][block["provider_config_key"].as_str()?];
    let region = &provider["expressions"]["region"];
    region["constant_value"].as_str().map(str::to_owned)
}
