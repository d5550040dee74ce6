//! Where a state is kept, as a `backend` block or a `terraform_remote_state` says it.

use std::path::Path;

use serde_json::Value as Json;

use crate::config::absolute;

/// The settings that say which state a backend holds, in any kind of backend.
const NAMING: [&str; 9] = [
    "address",
    "bucket",
    "container_name",
    "key",
    "organization",
    "path",
    "prefix",
    "storage_account_name",
    "workspaces",
];

const DEFAULT_WORKSPACE: &str = "default";

/// One workspace of a backend. Its settings may hold secrets, so it has no `Debug`.
pub struct Backend {
    pub kind: String,
    /// An object, in which null stands for what only Terraform can tell.
    pub settings: Json,
    workspace: String,
}

impl Backend {
    /// `dir` is where Terraform runs, and `settings` must be an object.
    pub fn new(dir: &Path, kind: String, mut settings: Json, workspace: Option<String>) -> Self {
        if kind == "local" && settings.get("path") != Some(&Json::Null) {
            let path = settings["path"].as_str().unwrap_or("terraform.tfstate");
            settings["path"] = absolute(dir, path).to_string_lossy().into();
        }
        // It is a block in a backend, and an object in a data source.
        if let Some(workspaces) = settings["workspaces"].get(0).cloned() {
            settings["workspaces"] = workspaces;
        }
        let workspace = workspace.unwrap_or(DEFAULT_WORKSPACE.into());
        Self {
            kind,
            settings,
            workspace,
        }
    }

    /// Whether the two hold one state, if they have the same bucket where that is not known.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_named = NAMING.iter().any(|name| !self.settings[name].is_null());
        let is_same = |name: &&str| match (self.settings.get(name), other.settings.get(name)) {
            // A bucket is often computed, or given to `init`. The key then tells enough.
            (None | Some(Json::Null), _) | (_, None | Some(Json::Null)) if *name == "bucket" => {
                !self.settings["key"].is_null()
                    || self.settings.get(name) == other.settings.get(name)
            }
            (Some(Json::Null), _) => false,
            (own, others) => own == others,
        };
        is_named
            && self.kind == other.kind
            && self.workspace == other.workspace
            && NAMING.iter().all(is_same)
    }

    /// Whether the two hold one state, whatever their unknown settings turn out to be.
    pub fn is_certainly(&self, other: &Self) -> bool {
        let is_same = |name: &&str| {
            let own = self.settings.get(name);
            own == other.settings.get(name) && own.is_none_or(is_known)
        };
        self.is_same_as(other)
            && NAMING.iter().all(is_same)
            && (self.workspace == DEFAULT_WORKSPACE || is_same(&"workspace_key_prefix"))
    }
}

fn is_known(setting: &Json) -> bool {
    match setting {
        Json::Null => false,
        Json::Object(fields) => fields.values().all(is_known),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_state_is_certainly_the_same_only_if_all_that_names_it_is_known() {
        let s3 = |bucket: Json, key: &str| {
            let settings = json!({"bucket": bucket, "key": key});
            Backend::new("/".as_ref(), "s3".into(), settings, None)
        };
        let network = s3(json!("state"), "network");
        assert!(network.is_certainly(&s3(json!("state"), "network")));
        assert!(!network.is_certainly(&s3(json!("state"), "dev")));
        assert!(!network.is_certainly(&s3(json!("other"), "network")));
        let computed = s3(Json::Null, "network");
        assert!(network.is_same_as(&computed));
        assert!(!network.is_certainly(&computed) && !computed.is_certainly(&computed));

        let local =
            |dir: &str, settings| Backend::new(dir.as_ref(), "local".into(), settings, None);
        let read = local("/shop", json!({"path": "../network/terraform.tfstate"}));
        assert!(local("/network", json!({})).is_certainly(&read));
        assert!(!local("/network", json!({"path": null})).is_certainly(&read));
    }
}
