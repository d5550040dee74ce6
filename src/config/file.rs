//! `lambdaseal.toml` as it is written. The doc comments here are the JSON Schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Architecture, Build, Check, Comments, Release, StorageSettings, Tool};

/// Settings for lambdaseal. Paths are relative to this file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "lambdaseal.toml")]
pub struct TomlSettings {
    /// The S3 bucket, as a name or `s3://bucket/prefix/`. Without one, `.lambdaseal/store`.
    bucket: Option<String>,
    /// A folder in the bucket for everything that lambdaseal stores.
    prefix: Option<String>,
    /// The bucket's region.
    region: Option<String>,
    /// The KMS key that encrypts what is stored.
    kms_key_id: Option<String>,
    /// The account that must own the bucket.
    expected_bucket_owner: Option<AccountSetting>,
    /// By region, a bucket for the functions and layers that have that `region`.
    #[serde(default)]
    regional_buckets: BTreeMap<String, String>,
    /// A YAML or JSON list of functions, in the terms of terraform-aws-modules/lambda.
    pub functions_from: Option<String>,
    /// The key that holds the list, if that file has several. Dots lead into nested keys.
    pub functions_key: Option<String>,
    /// Build and plan only what has changed since the last apply.
    #[serde(default)]
    pub skip_unchanged: bool,
    /// How many comments a pull request gets. The default is `each`.
    pub comments: Option<Comments>,
    /// Settings for each function and layer that does not have its own.
    pub defaults: Option<TargetEntry>,
    /// Functions, by name.
    #[serde(default)]
    pub functions: BTreeMap<String, TargetEntry>,
    /// Layers, by name.
    #[serde(default)]
    pub layers: BTreeMap<String, TargetEntry>,
    /// Terraform roots and Terragrunt units, by name.
    #[serde(default)]
    pub stacks: BTreeMap<String, StackEntry>,
}

/// A function, a layer, or the defaults for them.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, such as [functions.NAME]")]
#[schemars(rename = "Entry")]
pub struct TargetEntry {
    /// A directory, one file, or a ready-made .zip or .jar.
    pub source: Option<String>,
    /// Ship a stand-in, for a function that has no code yet.
    pub placeholder: Option<bool>,
    /// An ECR image, by tag or digest.
    pub image: Option<String>,
    /// The Lambda runtime, such as `python3.13`.
    pub runtime: Option<String>,
    /// The Lambda handler, such as `app.handler`.
    pub handler: Option<String>,
    /// The default is `x86_64`.
    pub architecture: Option<Architecture>,
    /// Where it is deployed. Its artifact names that region's bucket in `regional_buckets`.
    pub region: Option<String>,
    /// More files and folders to ship. Adds to the defaults.
    pub include: Option<Vec<IncludeEntry>>,
    /// Files to leave out, in gitignore syntax. Adds to the defaults.
    pub exclude: Option<Vec<String>>,
    /// The builder. Detected from the source and the runtime when absent.
    pub build: Option<Build>,
    /// The file that lists the dependencies, if it has another name or is in another folder.
    pub manifest: Option<String>,
    /// A shell command that fills `$LAMBDASEAL_OUT`, which ships in place of the source.
    pub command: Option<String>,
    /// All the files and folders that `command` reads besides `source`. Adds to the defaults.
    pub inputs: Option<Vec<String>>,
    /// The layers that the function uses, which count toward its size limit.
    pub layers: Option<Vec<String>>,
    /// Python: ship hash-based .pyc files, for faster cold starts.
    pub bytecode: Option<bool>,
    /// Python: packages that may be built from a source distribution.
    pub allow_sdist: Option<Vec<String>>,
    /// Python: dependency groups to install, beside the project's dependencies.
    pub groups: Option<Vec<String>>,
    /// Python: extras of the project to install.
    pub extras: Option<Vec<String>>,
    /// Node: run the dependencies' install scripts.
    pub install_scripts: Option<bool>,
    /// Rust: the binary to build. Go: the main package. esbuild: the entry file.
    pub main: Option<String>,
    /// esbuild: packages that are installed beside the bundle and not put in it. `!NAME` keeps one in it.
    pub external: Option<Vec<String>>,
    /// esbuild: write a source map beside the bundle.
    pub sourcemap: Option<bool>,
    /// esbuild: minify the bundle.
    pub minify: Option<bool>,
    /// esbuild: more arguments, such as `--keep-names`.
    pub esbuild_args: Option<Vec<String>>,
    /// Checks to turn off.
    pub skip_checks: Option<Vec<Check>>,
    /// Load the handler from the built zip before it is stored. On by default.
    pub start_check: Option<bool>,
    /// Variables for `invoke` and the start check. They are not deployed. Adds to the defaults.
    pub env: Option<BTreeMap<String, VariableSetting>>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, a whole number or a boolean")]
#[schemars(rename = "Variable")]
pub enum VariableSetting {
    Text(String),
    Number(i64),
    Switch(bool),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as { from = \"libs/common\", to = \"common\" }"
)]
pub struct IncludeEntry {
    /// A file or a folder.
    pub from: String,
    /// Its path in the zip; `.` is the root. The default is its own name.
    pub to: Option<String>,
}

/// A Terraform root or a Terragrunt unit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, such as [stacks.NAME]")]
pub struct StackEntry {
    /// The folder that the tool runs in.
    pub dir: String,
    /// Detected when absent.
    pub tool: Option<Tool>,
    /// The Terraform workspace.
    pub workspace: Option<String>,
    /// Files for `-var-file`.
    #[serde(default)]
    pub var_files: Vec<String>,
    /// Values for `-var`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub vars: BTreeMap<String, toml::Value>,
    /// Settings for `-backend-config`.
    pub backend_config: Option<BackendConfig>,
    /// How long an apply waits for the state lock. The default is `5m`.
    pub lock_timeout: Option<String>,
    /// More arguments for `init`.
    #[serde(default)]
    pub init_args: Vec<String>,
    /// More arguments for `plan`.
    #[serde(default)]
    pub plan_args: Vec<String>,
    /// More arguments for `apply`.
    #[serde(default)]
    pub apply_args: Vec<String>,
    /// Stacks that must be applied before this one.
    #[serde(default)]
    pub after: Vec<String>,
    /// The ARN of the role that a workflow assumes to plan the stack, and to read its store.
    pub plan_role: Option<String>,
    /// The ARN of the role that a workflow assumes to apply or recover the stack.
    pub apply_role: Option<String>,
    /// A GitHub environment, whose reviewers approve a fresh plan. A push does not apply the stack.
    pub environment: Option<String>,
    /// The stack whose zips this one deploys, in place of building its own.
    pub promote_from: Option<String>,
    /// More files and folders that the plan depends on, for `skip_unchanged`.
    #[serde(default)]
    pub watch: Vec<String>,
    /// What to do when merged pull requests give code that no plan showed.
    #[serde(default)]
    pub merged_code: super::MergedCode,
    /// `ADDRESS.ATTRIBUTE` patterns whose values change at every plan.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// Address patterns that no plan may destroy or replace.
    #[serde(default)]
    pub protect: Vec<String>,
    /// Shell commands that must all succeed on a plan, which is in the file `$LAMBDASEAL_PLAN_JSON`.
    #[serde(default)]
    pub policy: Vec<String>,
    /// How long each `policy` command may run. The default is `5m`.
    pub policy_timeout: Option<String>,
    /// By function, how its new version is checked after an apply, and how it gets the traffic.
    #[serde(default)]
    pub release: BTreeMap<String, Release>,
    /// A bucket of its own, for a stack in another account or region.
    bucket: Option<String>,
    /// A folder in the stack's bucket.
    prefix: Option<String>,
    /// The region of the stack's bucket.
    region: Option<String>,
    /// The KMS key for the stack's bucket.
    kms_key_id: Option<String>,
    /// The account that must own the stack's bucket.
    expected_bucket_owner: Option<AccountSetting>,
    /// By region, a bucket for the stack's functions and layers that have that `region`.
    #[serde(default)]
    regional_buckets: BTreeMap<String, String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a table, a file, or a list of files and `key=value` strings"
)]
pub enum BackendConfig {
    One(String),
    List(Vec<String>),
    Table(#[schemars(with = "BTreeMap<String, serde_json::Value>")] BTreeMap<String, toml::Value>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a 12-digit account id")]
#[schemars(rename = "Account")]
enum AccountSetting {
    Text(String),
    Number(u64),
}

impl AccountSetting {
    fn id(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
        }
    }
}

// Serde cannot flatten a shared struct and also refuse unknown keys.
macro_rules! storage_settings {
    ($($table:ty),*) => {$(
        impl $table {
            pub fn storage(&self) -> StorageSettings {
                StorageSettings {
                    bucket: self.bucket.clone(),
                    prefix: self.prefix.clone(),
                    region: self.region.clone(),
                    kms_key_id: self.kms_key_id.clone(),
                    expected_bucket_owner: self.expected_bucket_owner.as_ref().map(AccountSetting::id),
                    regional_buckets: self.regional_buckets.clone(),
                }
            }
        }
    )*};
}
storage_settings!(TomlSettings, StackEntry);

#[cfg(test)]
mod tests {
    use schemars::generate::SchemaSettings;

    #[test]
    fn the_committed_schema_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/lambdaseal.schema.json");
        // TOML editors read draft 7.
        let generator = SchemaSettings::draft07().into_generator();
        let schema = generator.into_root_schema_for::<super::TomlSettings>();
        let current = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, &current).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == current,
            "the schema is stale: run `UPDATE_SCHEMA=1 cargo test schema`"
        );
    }
}
