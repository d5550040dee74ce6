//! The code that Terraform's states name, and that Lambda holds.

use std::collections::{BTreeMap, BTreeSet};

use super::Policy;
use super::versions::{self, OldVersion};
use crate::aws::Access;
use crate::aws::lambda::{Lambda, region_of};
use crate::config::{Project, Stack, Storage};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::package::handoff;
use crate::store::Store;
use crate::terraform::tool::{ProviderCache, State, Terraform};

const HEX_DIGITS: usize = 64;

/// What is deployed from one store.
pub struct DeployedCode {
    pub code: BTreeSet<Sha256>,
    /// The published versions to delete. Their code is not in `code`, unless something else has it.
    pub old_versions: Vec<OldVersion>,
}

/// `released` has the ARNs of the versions that the stacks' release logs name.
pub async fn read(
    project: &Project,
    store: &Store,
    storage: &Storage,
    stacks: &[&Stack],
    released: &BTreeSet<String>,
    policy: &Policy,
) -> Result<DeployedCode> {
    let mut states = Vec::new();
    let mut code = BTreeSet::new();
    let mut functions_by_region: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let providers = ProviderCache::default();
    for stack in stacks {
        let state = state_of(project, stack, &providers).await?;
        code.extend(zips_named_in(&state.text));
        let functions = state
            .instances
            .iter()
            .filter(|instance| instance.kind == "aws_lambda_function");
        for arn in functions.filter_map(|function| function.text("arn")) {
            if let Some(region) = region_of(arn) {
                let known = functions_by_region.entry(region.to_owned()).or_default();
                known.insert(arn.to_owned());
            }
        }
        states.extend(policy.deletes_versions.then_some(state));
    }
    // Lambda cannot deploy from the local store.
    let Some(home) = store.region() else {
        return Ok(DeployedCode {
            code,
            old_versions: Vec::new(),
        });
    };
    let old_versions = versions::unneeded(store, &states, released, policy).await?;
    let going = old_versions
        .iter()
        .map(|old| old.version.arn.as_str())
        .collect();
    for region in storage.regional_buckets.keys().cloned().chain([home]) {
        functions_by_region.entry(region).or_default();
    }
    for (region, known) in functions_by_region {
        code.extend(
            Lambda::new(&Access::Usual, Some(&region))
                .await?
                .code_in_use(&known, &going)
                .await?,
        );
    }
    Ok(DeployedCode { code, old_versions })
}

/// No state is what a wrong backend looks like. So is an empty one, which some backends make for
/// any workspace that is asked for.
async fn state_of(project: &Project, stack: &Stack, providers: &ProviderCache) -> Result<State> {
    let name = &stack.name;
    let read = async {
        let mut terraform = Terraform::new(stack)?;
        let dir = handoff::make_dir(project, "providers")?;
        providers.init(&mut terraform, &dir).await?;
        terraform.state().await
    };
    let state = read
        .await
        .map_err(|error| error.within(format!("cannot read the state of `{name}`")))?;
    state
        .filter(|state| !state.instances.is_empty())
        .ok_or_else(|| {
            Error::refused(format!("the stack `{name}` has no state"))
                .detail(format!("It was looked for from `{}`.", stack.dir.display()))
                .help(format!(
                    "check its folder, backend and workspace, or if it has no resources, pass \
                 `--without-state {name}`"
                ))
        })
}

/// Searches the whole text, so that a key counts in any resource, output or deposed object.
fn zips_named_in(state: &str) -> impl Iterator<Item = Sha256> {
    let endings = state.match_indices(".zip");
    endings.filter_map(|(end, _)| Sha256::from_hex(state.get(end.checked_sub(HEX_DIGITS)?..end)?))
}
