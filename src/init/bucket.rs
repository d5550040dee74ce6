//! Writes Terraform for the artifact bucket and the workflows' roles, once for each account.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::accounts::{self, AccountStacks};
use super::bucket_folder::{MAIN, is_bucket_stack};
use super::files::InitFile;
use super::git::OriginRemote;
use super::scan::{FoundStack, StateLocation};
use crate::config::{Project, Stack, Storage};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::terraform::config::edit::assignments;
use crate::text;

const FILES: [(&str, &str); 6] = [
    ("main.tf", MAIN),
    (
        "regional.tf",
        include_str!("../../examples/bucket/regional.tf"),
    ),
    (
        "outputs.tf",
        include_str!("../../examples/bucket/outputs.tf"),
    ),
    ("roles.tf", include_str!("../../examples/bucket/roles.tf")),
    ("state.tf", include_str!("../../examples/bucket/state.tf")),
    (
        "variables.tf",
        include_str!("../../examples/bucket/variables.tf"),
    ),
];

/// With several accounts, the folder of the module that each one's stack calls.
const MODULE: &str = "module";

/// The steps after `init` commit everything, and the first apply leaves its state and providers here.
const GITIGNORE: &str = "\
.terraform/
*.tfstate
*.tfstate.*
!terraform.tfvars
";

const POLICIES: &str = r#"# Terraform's rights over your resources. Narrow these to the services that the stacks use.
extra_policy_arns = {
  plan  = ["ReadOnlyAccess"]
  apply = ["AdministratorAccess"]
}
"#;

/// What the roles trust, and where the stacks keep their state.
pub struct BucketSettings<'a> {
    pub project: &'a Project,
    pub found: &'a [FoundStack],
    pub origin: Option<&'a OriginRemote>,
    pub branch: &'a str,
}

impl BucketSettings<'_> {
    /// The stack's region, unless a variable file that the scan does not read may change it.
    fn region_of(&self, stack: &Stack) -> Option<String> {
        let found = self.found.iter().find(|found| found.name == stack.name);
        let found = found.filter(|found| found.other_var_files.is_empty());
        stack
            .storage
            .region
            .clone()
            .or_else(|| found?.region.clone())
    }
}

/// One root to apply by hand.
pub struct BucketStack {
    pub dir: PathBuf,
    /// None if its stacks name no role, so that the workflows read its outputs from variables.
    pub account: Option<String>,
    /// The stacks that use its bucket.
    pub stacks: Vec<Name>,
    /// Their region, if the config or the Terraform tells.
    pub region: Option<String>,
}

/// The stack in `dir`, or with several accounts, a module and a folder for each that calls it.
pub fn files(dir: &Path, settings: &BucketSettings) -> Result<(Vec<BucketStack>, Vec<InitFile>)> {
    let mut present = fs_err::read_dir(dir).into_iter().flatten();
    if dir.is_file()
        || (present.next().is_some()
            && !is_bucket_stack(dir)
            && !is_bucket_stack(&dir.join(MODULE)))
    {
        let message = format!("cannot put the bucket's stack in `{}`", dir.display());
        return Err(Error::usage(message)
            .detail("That place has other files. Nothing was written.")
            .help("give `--bucket-stack` a new folder"));
    }
    // A file of this release may not fit among those of another, so they come all together.
    let module = |dir: &Path| -> Vec<InitFile> {
        let has_roles = dir.join("roles.tf").exists();
        let files = FILES
            .iter()
            .map(|(name, text)| InitFile::new(dir.join(name), text.to_string()));
        files
            .filter(|file| !(has_roles && file.is_written()))
            .collect()
    };
    let gitignore = InitFile::new(dir.join(".gitignore"), GITIGNORE.into());
    let accounts = accounts::of(&settings.project.stacks);
    let stack = |dir: PathBuf, account: Option<&AccountStacks>| {
        let stacks = account.map_or(&[][..], |account| &account.stacks);
        BucketStack {
            dir,
            account: account.and_then(|account| account.id).map(str::to_owned),
            stacks: stacks.iter().map(|stack| stack.name.clone()).collect(),
            region: stacks.iter().find_map(|stack| settings.region_of(stack)),
        }
    };
    if accounts.len() <= 1 {
        let stacks = accounts.first().map_or(&[][..], |account| &account.stacks);
        let values = InitFile::new(dir.join("terraform.tfvars"), values(stacks, settings)?);
        let files = module(dir).into_iter().chain([values, gitignore]).collect();
        return Ok((vec![stack(dir.to_owned(), accounts.first())], files));
    }
    let (mut stacks, mut files) = (Vec::new(), module(&dir.join(MODULE)));
    for account in &accounts {
        let root = dir.join(&account.label);
        files.push(InitFile::new(
            root.join("main.tf"),
            caller(account, settings)?,
        ));
        stacks.push(stack(root, Some(account)));
    }
    files.push(gitignore);
    Ok((stacks, files))
}

/// The root module of one account among several.
fn caller(account: &AccountStacks, settings: &BucketSettings) -> Result<String> {
    let mut text = format!("{}\n\n", MAIN.lines().next().unwrap_or_default());
    if let Some(id) = account.id {
        text += &format!(
            "provider \"aws\" {{\n  allowed_account_ids = [{}]\n}}\n\n",
            quoted(id)
        );
    }
    let values = values(&account.stacks, settings)?;
    let lines = values
        .lines()
        .map(|line| format!("  {line}").trim_end().to_owned() + "\n");
    Ok(format!(
        "{text}module \"lambdaseal\" {{\n  source = \"../{MODULE}\"\n\n{}}}\n\n\
         output \"github_env_file\" {{\n  value = module.lambdaseal.github_env_file\n}}\n",
        lines.collect::<String>()
    ))
}

const NO_REMOTE: &str = "# To do: no GitHub remote was found, so name the repository that may use the roles.\n\
                         # repository = \"OWNER/NAME\"\n";

/// The module's inputs for the stacks of one account.
fn values(stacks: &[&Stack], settings: &BucketSettings) -> Result<String> {
    let storage = shared_storage(stacks, settings.project)?;
    let apply_role = stacks.iter().find_map(|stack| stack.apply_role.as_deref());
    let role_prefix = apply_role.and_then(|arn| arn.rsplit('/').next()?.strip_suffix("apply"));
    let issuer = settings.origin.and_then(OriginRemote::oidc_issuer);
    let known = [
        ("bucket", storage.bucket.as_deref()),
        (
            "prefix",
            Some(storage.prefix.as_str()).filter(|prefix| !prefix.is_empty()),
        ),
        (
            "repository",
            settings.origin.map(|origin| origin.repository.as_str()),
        ),
        ("oidc_issuer", issuer.as_deref()),
        ("branch", Some(settings.branch)),
        (
            "role_prefix",
            role_prefix.filter(|prefix| *prefix != "lambdaseal-"),
        ),
    ];
    let known = known
        .into_iter()
        .filter_map(|(name, value)| Some((name, quoted(value?))));
    let mut parts = vec![assignments(&known.collect::<Vec<_>>())];

    if settings.origin.is_none() {
        parts.push(NO_REMOTE.to_owned());
    }

    let regional = stacks
        .iter()
        .flat_map(|stack| &stack.storage.regional_buckets);
    let regional = regional.chain(&storage.regional_buckets);
    let regional: BTreeSet<String> = regional
        .map(|(region, bucket)| format!("{region} = {}", quoted(bucket)))
        .collect();
    if !regional.is_empty() {
        let entries: Vec<String> = regional.into_iter().collect();
        parts.push(assignments(&[(
            "regional_buckets",
            format!("{{ {} }}", entries.join(", ")),
        )]));
    }

    let environments = stacks
        .iter()
        .filter_map(|stack| stack.environment.as_deref());
    let environments: BTreeSet<String> = environments.map(quoted).collect();
    if !environments.is_empty() {
        let without = stacks.iter().any(|stack| stack.environment.is_none());
        parts.push(assignments(&[
            (
                "environments",
                format!(
                    "[{}]",
                    environments.into_iter().collect::<Vec<_>>().join(", ")
                ),
            ),
            ("apply_without_environment", without.to_string()),
        ]));
    }
    let later = promoted_environments(stacks, settings.project).join(", ");
    if !later.is_empty() {
        parts.push(assignments(&[("promotes_to", format!("[{later}]"))]));
    }
    let found = settings.found.iter();
    let found = found.filter(|found| stacks.iter().any(|stack| stack.name == found.name));
    let mut states: Vec<String> = found
        .filter_map(|stack| stack.state.as_ref().map(state))
        .collect();
    // The workspaces of one root have one entry.
    let mut seen = BTreeSet::new();
    states.retain(|state| seen.insert(state.clone()));
    let states = states.concat();
    parts.extend((!states.is_empty()).then(|| format!("state = [\n{states}]\n")));
    parts.push(POLICIES.to_owned());
    Ok(parts.join("\n"))
}

/// The environments, quoted, of the other accounts' stacks that promote from one of these.
fn promoted_environments(stacks: &[&Stack], project: &Project) -> Vec<String> {
    let is_here = |name: &Name| stacks.iter().any(|stack| stack.name == *name);
    let later = project
        .stacks
        .iter()
        .filter(|stack| !is_here(&stack.name) && stack.promote_from.as_ref().is_some_and(is_here));
    let names = later.filter_map(|stack| stack.environment.as_deref());
    let names: BTreeSet<String> = names.map(quoted).collect();
    names.into_iter().collect()
}

/// The module makes one bucket, so the stacks of an account must agree on it.
fn shared_storage<'a>(stacks: &[&'a Stack], project: &'a Project) -> Result<&'a Storage> {
    let Some(first) = stacks.first() else {
        return Ok(&project.storage);
    };
    let place = |stack: &'a Stack| (&stack.storage.bucket, &stack.storage.prefix);
    match stacks.iter().find(|other| place(other) != place(first)) {
        None => Ok(&first.storage),
        Some(other) => Err(Error::usage(format!(
            "`{}` and `{}` have the same account but another bucket or prefix",
            first.name, other.name
        ))
        .detail("A bucket stack makes one bucket for an account. Nothing was written.")
        .help("give them one bucket while you write the bucket stack, or give each the `plan_role` and `apply_role` of its own account")),
    }
}

fn state(location: &StateLocation) -> String {
    let settings = location
        .iter()
        .map(|(name, value)| format!("{name} = {}", quoted(value)));
    format!("  {{ {} }},\n", settings.collect::<Vec<_>>().join(", "))
}

fn quoted(text: &str) -> String {
    text::escape_templates(&Value::from(text).to_string())
}
