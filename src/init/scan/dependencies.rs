//! What becomes of a manifest in the source that nothing in the Terraform installs.
//!
//! Its packages are committed, in a layer, or installed by a step before Terraform.

use std::path::Path;

use super::found::FoundFunction;
use super::tree::RepositoryFiles;
use crate::package::Tracked;
use crate::package::runtimes::Runtime;
use crate::package::{DependencyManifest, manifests_in};

/// The manifests of the source that need more than the runtime has.
pub fn manifests(function: &FoundFunction) -> Vec<DependencyManifest> {
    match (function.shipped_source(), &function.runtime) {
        (Some(source), Some(runtime)) if source.is_dir() => {
            manifests_in(Runtime::parse(runtime).family, &source)
        }
        _ => Vec::new(),
    }
}

/// Settles the manifests that Terraform's packaging does not know, such as a `Gemfile`, a `Pipfile`
/// or `requirements/prod.txt`.
pub fn settle(tree: &RepositoryFiles, function: &mut FoundFunction, has_layers: bool) {
    let Some(source) = function.shipped_source() else {
        return;
    };
    if function.build.is_some()
        || function.manifest.is_some()
        || function.manifest_in(tree, &source).is_some()
    {
        return;
    }
    let is_committed = || has_committed_packages(tree, &source);
    match &manifests(function)[..] {
        [] => {}
        _ if is_committed() => function.build = Some("none"),
        _ if has_layers => (function.build, function.counts_on_layers) = (Some("none"), true),
        [first, ..] if first.is_detected => {}
        [only] => function.manifest = Some(only.file.clone()),
        [first, second, ..] => function.unresolved(format!(
            "set `manifest` to the list that its zip is built from, such as `{}` or `{}`",
            tree.show(&first.file),
            tree.show(&second.file)
        )),
    }
}

/// The advice for a function whose packages are taken to be in layers that no check can open. If a
/// step before Terraform installs them instead, its new zip would lack them unnoticed.
///
/// A layer that is named after a package, as `AWSSDKPandas` is, has that package.
pub fn doubt_about_layers(
    tree: &RepositoryFiles,
    function: &FoundFunction,
    arns: &[String],
) -> Option<String> {
    let plain = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let is_named = |package: &String| {
        let scope = package.split('/').next().unwrap_or(package);
        let mut names = arns.iter().filter_map(|arn| arn.split(':').nth(6));
        names.any(|name| plain(name).contains(&plain(scope)))
    };
    let manifest = manifests(function).into_iter().next()?;
    if !manifest.packages.is_empty() && manifest.packages.iter().all(is_named) {
        return None;
    }
    let file = tree.show(&manifest.file);
    Some(format!(
        "Terraform does not install `{file}`, and its layers may lack those packages: keep `build` if they have them, or else replace it with `manifest = \"{file}\"`"
    ))
}

/// Whether the packages of a source's manifest are committed beside its code.
pub fn has_committed_packages(tree: &RepositoryFiles, source: &Path) -> bool {
    let tracked = Tracked::of(&tree.repository);
    let is_installed = |path: &Path| {
        let path = format!("/{}", path.display());
        let signs = ["/node_modules/", "/site-packages/", ".dist-info/"];
        signs.iter().any(|sign| path.contains(sign))
            || (path.contains("/specifications/") && path.ends_with(".gemspec"))
    };
    let files = tracked.under(source);
    files
        .flat_map(|file| file.strip_prefix(source))
        .any(is_installed)
}
