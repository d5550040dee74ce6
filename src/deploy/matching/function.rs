//! Holds one planned function to its artifact.

use super::layers::{self, Attached};
use super::resources::Resource;
use super::rules::{self, SettingMismatch};
use super::zips::Zips;
use crate::config::{Architecture, Check, Code, Project, Source, Target};
use crate::error::Result;
use crate::invoke::StartVerdict;
use crate::markdown::code;
use crate::name::Name;
use crate::package::start_check::{self, Rerun};
use crate::package::{missing_handler, unloadable_binary};
use crate::records::stored_artifact::{StoredArtifact, StoredArtifacts};

const WRAPPER: &str = "AWS_LAMBDA_EXEC_WRAPPER";

/// A function of the plan whose code is one of the artifacts.
pub struct MatchedFunction<'a> {
    pub resource: &'a Resource,
    pub name: &'a Name,
    artifact: &'a StoredArtifact,
    artifacts: &'a StoredArtifacts,
    /// The settings that the artifact was built for.
    built: Target,
    /// The same, with all that the plan says in their place.
    planned: Target,
    layers: Attached,
}

impl<'a> MatchedFunction<'a> {
    /// None for a layer, a placeholder, and code from elsewhere.
    pub fn of(
        resource: &'a Resource,
        all: &[Resource],
        artifacts: &'a StoredArtifacts,
        project: &Project,
    ) -> Option<Self> {
        let (name, artifact) = artifacts.get_key_value(resource.artifact.as_ref()?)?;
        if resource.is_layer || artifact.placeholder {
            return None;
        }
        let built = settings_of(name, artifact, project);
        let layers = layers::attached(resource, &built.layers, all);
        let mut planned = built.clone();
        if let Some(runtime) = resource.text("runtime") {
            planned.runtime = Some(runtime.to_owned());
        }
        let is_wrapped = built
            .handler
            .as_ref()
            .is_some_and(|handler| rules::leads_to_handler(resource, handler));
        if let Some(handler) = resource.text("handler")
            && !is_wrapped
        {
            planned.handler = Some(handler.to_owned());
        }
        planned.architecture = resource.architecture.unwrap_or(built.architecture);
        planned.layers.clone_from(&layers.ours);
        let mut variables = resource.variables.clone();
        // The wrapper is then in a layer that is not here, and the handler can be loaded without it.
        if layers.has_others {
            variables.remove(WRAPPER);
        }
        planned.env.extend(variables);
        Some(Self {
            resource,
            name,
            artifact,
            artifacts,
            built,
            planned,
            layers,
        })
    }

    /// The difference in its runtime, as far as the two names tell.
    pub fn other_runtime(&self) -> Option<SettingMismatch> {
        let both @ [planned, built] = differing(&self.planned.runtime, &self.built.runtime)?;
        let has_layers = self.layers.has_others || !self.layers.ours.is_empty();
        Some(SettingMismatch {
            is_fatal: rules::is_wrong_runtime(planned, built, has_layers),
            ..SettingMismatch::of_setting(self.resource, "runtime", both, Check::Runtime)
        })
    }

    /// The differences in its runtime and architecture, and in those of its layers.
    pub async fn other_platform(&self, zips: &mut Zips<'_>) -> Result<Vec<SettingMismatch>> {
        let mut found = Vec::new();
        let is_zip = self.artifact.zip().is_some();
        if let Some(mut mismatch) = self.other_runtime() {
            if !mismatch.is_fatal {
                let on_runtime = Target {
                    architecture: self.built.architecture,
                    ..self.planned.clone()
                };
                mismatch = mismatch
                    .proved_by(unloadable_binary(&on_runtime, &zips.get(self.name).await?)?);
            }
            found.push(mismatch);
        }
        let both = [self.planned.architecture, self.built.architecture];
        if both[0] != both[1] {
            let names = both.map(Architecture::as_str);
            let mut mismatch =
                SettingMismatch::of_setting(self.resource, "architecture", names, Check::Native);
            if is_zip {
                let on_architecture = Target {
                    architecture: self.planned.architecture,
                    ..self.built.clone()
                };
                mismatch = mismatch.proved_by(unloadable_binary(
                    &on_architecture,
                    &zips.get(self.name).await?,
                )?);
            } else {
                // An image of one platform is not looked into, so the default says nothing of it.
                mismatch.is_fatal = self.built.architecture != Architecture::default();
            }
            found.push(mismatch);
        }
        for name in &self.layers.ours {
            // `package` has held the config's layers to the config's settings.
            if !found.is_empty() || !self.built.layers.contains(name) {
                found.extend(self.unsuited_layer(name, zips).await?);
            }
        }
        Ok(found)
    }

    async fn unsuited_layer(
        &self,
        name: &Name,
        zips: &mut Zips<'_>,
    ) -> Result<Option<SettingMismatch>> {
        let Some(layer) = self.artifacts.get(name) else {
            return Ok(None);
        };
        let platform = |runtime: Option<&String>, architecture: Architecture| {
            let runtime = runtime.map(|runtime| format!("{} on ", code(runtime)));
            format!("{}`{}`", runtime.unwrap_or_default(), architecture.as_str())
        };
        let built = platform(
            layer.zip().and_then(|zip| zip.runtime.as_ref()),
            layer.architecture,
        );
        let planned = platform(self.planned.runtime.as_ref(), self.planned.architecture);
        if built == planned {
            return Ok(None);
        }
        let fault = unloadable_binary(&self.planned, &zips.get(name).await?)?;
        let mismatch = SettingMismatch {
            sentence: format!(
                "{} has {planned}, and its layer `{name}` was built for {built}.",
                code(&self.resource.address)
            ),
            remedy: "give it a layer that is built for its own `runtime` and `architecture`"
                .to_owned(),
            is_fatal: false,
            check: Some(Check::Native),
        };
        Ok(fault.is_some().then(|| mismatch.proved_by(fault)))
    }

    /// The differences in its handler and its list of layers. One zip may serve several handlers, and
    /// may not need a layer, so neither counts once the function has started.
    pub async fn other_entry(
        &self,
        start: Option<&StartVerdict>,
        zips: &mut Zips<'_>,
    ) -> Result<Vec<SettingMismatch>> {
        let has_started = matches!(start, Some(StartVerdict::Starts { .. }));
        let mut found = Vec::new();
        if let Some(both) = differing(&self.planned.handler, &self.built.handler)
            && !has_started
        {
            let mut mismatch =
                SettingMismatch::of_setting(self.resource, "handler", both, Check::Handler);
            if !self.layers.has_others && self.has_layers_at_hand() {
                let (zip, layers) = (zips.get(self.name).await?, self.layer_zips(zips).await?);
                mismatch = mismatch.proved_by(missing_handler(&self.planned, &zip, &layers)?);
            }
            found.push(mismatch);
        }
        for layer in &self.layers.missing {
            found.push(SettingMismatch {
                sentence: format!(
                    "{} lacks the layer `{layer}`, which the config gives `{}`.",
                    code(&self.resource.address),
                    self.name
                ),
                remedy: format!(
                    "attach `{layer}` in Terraform, or take it out of `layers` in the config"
                ),
                // Pinned code is from another commit than the config.
                is_fatal: !has_started && !self.artifact.pinned,
                check: Some(Check::Layers),
            });
        }
        Ok(found)
    }

    /// Whether the config has turned off the check that a mismatch belongs to.
    pub fn excuses(&self, mismatch: &SettingMismatch) -> bool {
        mismatch
            .check
            .is_some_and(|check| self.built.skip_checks.contains(&check))
    }

    /// Whether the start check has something to learn from the plan.
    pub fn starts_otherwise(&self) -> bool {
        let (planned, built) = (&self.planned, &self.built);
        let is_changing = self.resource.gets_settings || self.resource.gets_variables;
        let differs = (&planned.runtime, &planned.handler) != (&built.runtime, &built.handler)
            || (&planned.layers, &planned.env) != (&built.layers, &built.env);
        // A zip that has not changed is not built again, so nothing has tried it without that layer.
        let needs_other_layers = self.resource.loses_a_layer && !self.resource.gets_code;
        (is_changing && differs) || needs_other_layers
    }

    pub fn has_other_layers(&self) -> bool {
        self.layers.has_others
    }

    /// The start check with the plan's settings. None if it is off, or if a layer's zip is not here.
    pub async fn rerun(&self, zips: &mut Zips<'_>) -> Result<Option<Rerun>> {
        if !self.planned.start_check || !self.has_layers_at_hand() {
            return Ok(None);
        }
        Ok(Some(Rerun {
            target: self.planned.clone(),
            zip: zips.get(self.name).await?,
            layers: self.layer_zips(zips).await?,
            has_other_layers: self.layers.has_others,
        }))
    }

    fn has_layers_at_hand(&self) -> bool {
        self.layers
            .ours
            .iter()
            .all(|name| self.artifacts.contains_key(name))
    }

    async fn layer_zips(&self, zips: &mut Zips<'_>) -> Result<Vec<std::path::PathBuf>> {
        let mut paths = Vec::new();
        for name in &self.layers.ours {
            paths.push(zips.get(name).await?);
        }
        Ok(paths)
    }
}

/// The planned and the built value, if there are both and they differ.
fn differing<'a>(planned: &'a Option<String>, built: &'a Option<String>) -> Option<[&'a str; 2]> {
    let (planned, built) = (planned.as_deref()?, built.as_deref()?);
    (planned != built).then_some([planned, built])
}

/// The artifact's own settings, which for stored code may be older than the config's, and the rest
/// from the config if it has the function.
fn settings_of(name: &Name, artifact: &StoredArtifact, project: &Project) -> Target {
    let configured = project.targets.get(name);
    let zip = artifact.zip();
    Target {
        name: name.clone(),
        is_layer: false,
        code: Code::Source(Source::default()),
        runtime: zip.and_then(|zip| zip.runtime.clone()),
        handler: zip.and_then(|zip| zip.handler.clone()),
        architecture: artifact.architecture,
        region: None,
        layers: configured
            .map(|target| target.layers.clone())
            .unwrap_or_default(),
        skip_checks: configured
            .map(|target| target.skip_checks.clone())
            .unwrap_or_default(),
        start_check: zip.is_some() && configured.is_some_and(start_check::is_checked),
        env: configured
            .map(|target| target.env.clone())
            .unwrap_or_default(),
    }
}
