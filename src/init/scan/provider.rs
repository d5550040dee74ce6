//! Which AWS provider a block uses, and so which region and account it is in.

use hcl_edit::expr::{Expression, ObjectKey};

use super::environments;
use super::found::FoundFunction;
use super::scope::{ScanScope, strings};
use crate::terraform::config::Block;

const DEFAULT: &str = "aws";

/// The settings with which a provider may act in another account than the job's.
const OTHER_IDENTITY: [&str; 4] = [
    "assume_role",
    "assume_role_with_web_identity",
    "profile",
    "access_key",
];

/// The one account that the stack's default provider is held to.
pub fn account(root: &ScanScope) -> Option<String> {
    let mut allowed = strings(&root.get(default_of(root)?, "allowed_account_ids"));
    allowed
        .pop()
        .filter(|id| allowed.is_empty() && environments::is_account(id))
}

/// The region of the stack's default provider.
pub fn region(root: &ScanScope) -> Option<String> {
    root.text(default_of(root)?, "region")
}

fn default_of<'a>(root: &ScanScope<'a>) -> Option<&'a Block> {
    root.module.block("provider.aws")
}

/// Sets the region of a function that is not left to the stack's default provider. Lambda reads a
/// zip only from its own region, and as whoever deploys it.
pub fn place(scope: &ScanScope, block: &Block, function: &mut FoundFunction) {
    let mut name = match block.get("provider") {
        Some(written) => reference(written),
        None => passed(block, DEFAULT),
    };
    let mut owner = scope;
    let provider = loop {
        match (
            owner.module.block(&format!("provider.{name}")),
            &owner.caller,
        ) {
            (Some(provider), _) => break Some(provider),
            (None, Some(caller)) => {
                name = caller
                    .block
                    .map_or(name.clone(), |call| passed(call, &name));
                owner = caller;
            }
            (None, None) => break None,
        }
    };
    let top = std::iter::successors(Some(scope), |inner| inner.caller.as_deref()).last();
    let top = top.unwrap_or(scope);
    let is_default = name == DEFAULT && (std::ptr::eq(owner, top) || scope.stack.unit.is_some());
    let own_region = if scope.has(block, "region") {
        scope.text(block, "region")
    } else if is_default {
        return;
    } else {
        provider.and_then(|provider| owner.text(provider, "region"))
    };
    let identity = |scope: &ScanScope, provider: Option<&Block>| {
        let settings = provider.map(|provider| {
            scope
                .instance
                .evaluation()
                .body(&provider.body, &|name| OTHER_IDENTITY.contains(&name))
        });
        settings
            .filter(|settings| settings.as_map().is_some_and(|set| !set.is_empty()))
            .map(|settings| settings.digest())
    };
    if !is_default && identity(owner, provider) != identity(top, default_of(top)) {
        function.unresolved(format!("its provider `{name}` may be in another account: add that role to the bucket's `reader_arns`, or take out a `profile`, which no runner has"));
    }
    match own_region {
        Some(own) if Some(&own) == region(top).as_ref() => {}
        Some(own) => function.region = Some(own),
        None => function.unresolved("only Terraform can tell its region, and Lambda reads a zip only from its own: check that the bucket is there"),
    }
}

/// The caller's name for a provider of the module that it calls.
fn passed(call: &Block, inner: &str) -> String {
    let providers = call.get("providers").and_then(Expression::as_object);
    let is_inner = |key: &ObjectKey| match key {
        ObjectKey::Ident(name) => name.as_str() == inner,
        ObjectKey::Expression(written) => reference(written) == inner,
    };
    let entry = providers
        .into_iter()
        .flatten()
        .find(|(key, _)| is_inner(key));
    entry.map_or(inner.to_owned(), |(_, outer)| reference(outer.expr()))
}

/// A provider's name as it is written, such as `aws.virginia`.
fn reference(written: &Expression) -> String {
    let mut bare = written.clone();
    hcl_edit::Decorate::decor_mut(&mut bare).clear();
    bare.to_string().trim_matches('"').to_owned()
}
