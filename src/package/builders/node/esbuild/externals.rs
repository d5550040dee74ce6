//! The `node_modules` beside a bundle: the packages in `external`, and those that cannot be bundled.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use wildmatch::WildMatch;

use super::super::graph::{NodeDependency, NodePackage};
use super::super::install::NodeInstall;
use super::super::package_json::{self, dependencies, installed_at, package_of};
use super::super::project::NodeProject;
use super::super::purpose::InstallPurpose;
use super::super::{modules, prisma};
use super::arguments;
use super::bundler::Bundled;
use crate::error::{Error, Result};
use crate::package::builders::{BuildJob, Tree, files};
use crate::package::runtimes::{MajorMinor, Runtime};
use crate::ui;

/// The modules of Node's own that can be imported without `node:`.
const BUILT_IN: &str = "assert async_hooks buffer child_process cluster console constants crypto \
    dgram diagnostics_channel dns domain events fs http http2 https inspector module net os path \
    perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls \
    trace_events tty url util v8 vm wasi worker_threads zlib";

/// Installs the packages that the bundle imports when it runs, and the `external` ones among the
/// project's own dependencies, which it may load by a computed name. `built_in` is the install in
/// which the bundle was made.
pub fn tree(
    job: BuildJob,
    project: &NodeProject,
    built_in: &NodeInstall,
    bundled: &Bundled,
) -> Result<Option<Tree>> {
    let patterns = arguments::externals(job.source).map(package_of);
    let patterns: Vec<_> = patterns.map(WildMatch::new).collect();
    let is_listed = |name: &str| patterns.iter().any(|pattern| pattern.matches(name));
    let is_all = arguments::given(job.source, "--packages=") == Some("external");

    // Each package's name, and the file that imports it if any does.
    let mut wanted = BTreeMap::<&str, Option<PathBuf>>::new();
    let declared = dependencies(&project.manifest).map(|(name, _)| name);
    let declared = declared.filter(|name| is_listed(name));
    for name in declared.chain(&bundled.unbundled.peers) {
        wanted.insert(name, None);
    }
    let mut imports = bundled.metafile.externals();
    imports.retain(|import| {
        let name = package_of(import.path);
        is_all || is_listed(name) || bundled.unbundled.names.contains(name)
    });
    for import in &imports {
        let importer = wanted.entry(package_of(import.path)).or_default();
        importer.get_or_insert_with(|| built_in.original(&import.importer));
    }
    if wanted.is_empty() {
        return Ok(None);
    }

    let unasked = wanted
        .keys()
        .filter(|name| bundled.unbundled.names.contains(**name));
    let unasked: Vec<_> = unasked.copied().collect();
    if !unasked.is_empty() {
        let (function, packages) = (&job.target.name, unasked.join(", "));
        ui::note(format!(
            "Shipping beside the bundle of `{function}`: {packages}"
        ));
    }

    let purpose = InstallPurpose::lambda(job.target.architecture, true);
    let install = NodeInstall::shared(job, project, project.location(), purpose)?;
    let mut function = NodePackage {
        dir: install.home_of(project),
        manifest: json!({}),
        is_local: true,
        dependencies: Vec::new(),
    };
    for (name, importer) in wanted {
        let importer = importer.map(|file| files::mirrored(&install.dir, &file));
        let from_importer = importer
            .as_ref()
            .and_then(|file| install.resolve(file, name));
        let found = from_importer.or_else(|| install.resolve(&function.dir, name));
        let Some(dir) = found else {
            if is_listed(name) {
                check_comes_otherwise(job, name, importer.as_deref())?;
            }
            continue;
        };
        let user = match importer.as_deref().and_then(installed_at) {
            Some((folder, _)) => package_json::read(&folder)?,
            None => project.manifest.clone(),
        };
        if package_json::is_optional(&user, name) {
            function.manifest["optionalDependencies"][name] = "*".into();
        }
        function
            .dependencies
            .push(NodeDependency::new(name, Some(dir)));
    }
    let tree = modules::tree(job, project, &install, function)?;
    if tree.dir.join("node_modules").join(prisma::CLIENT).exists() {
        prisma::check(job, imports.iter().map(|import| import.path))?;
    }
    Ok(Some(tree))
}

/// Fails for a package in `external` that is not installed, if the function would lack it.
fn check_comes_otherwise(job: BuildJob, name: &str, importer: Option<&Path>) -> Result<()> {
    let is_built_in = name.starts_with("node:") || BUILT_IN.split(' ').any(|known| known == name);
    let has_old_sdk = Runtime::of(job.target).version < Some(MajorMinor(18, 0));
    let is_in_runtime = ["@aws-sdk/", "@aws/", "@smithy/"]
        .iter()
        .any(|scope| name.starts_with(scope))
        || (name == "aws-sdk" && has_old_sdk);
    // A package often names another that it can do without, as pg does pg-native.
    let is_own_import = importer.is_some_and(|file| installed_at(file).is_none());
    let may_be_added = !job.target.layers.is_empty() || !job.source.include.is_empty();
    if is_built_in || is_in_runtime || !is_own_import || may_be_added {
        tracing::debug!("`{name}` is not installed, and is left to the runtime");
        return Ok(());
    }
    Err(Error::new(format!(
        "`{name}` is in `external`, but is no dependency of the project, so it would not ship"
    ))
    .help(format!(
        "add it to `package.json`. If a layer has it, write `esbuild_args = [\"--external:{name}\"]` instead"
    )))
}
