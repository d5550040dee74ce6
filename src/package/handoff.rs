//! The files and outputs through which Terraform, Terragrunt and later steps get the artifacts.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::NamedTempFile;

use super::{Artifact, Artifacts, BuildNotes, module_inputs};
use crate::config::{Project, Stack};
use crate::error::{Context, Error, Result};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::{github, text, ui};

const TFVARS: &str = "artifacts.tfvars.json";
const MODULE_INPUTS: &str = "module-inputs.json";
const MANIFEST: &str = "manifest.json";
const MANIFEST_VERSION: u32 = 1;
const MANIFEST_LIMIT: u64 = 64_000_000;

/// An output reaches a script through one environment variable, which Linux holds to 128 KiB.
const OUTPUT_LIMIT: usize = 120_000;

/// What a later `comment` step needs beyond the public fields.
#[derive(Serialize, Deserialize)]
struct HandoffManifest {
    version: u32,
    artifacts: BTreeMap<Name, ManifestArtifact>,
}

#[derive(Serialize, Deserialize)]
struct ManifestArtifact {
    artifact: Artifact,
    placeholder: bool,
    sources: Option<String>,
    #[serde(default, skip_serializing_if = "BuildNotes::is_empty")]
    reusable: BuildNotes,
}

/// Writes the files for the project, or for a stack with a bucket of its own. Returns the path of
/// the variables file.
pub fn write(project: &Project, stack: Option<&Stack>, artifacts: &Artifacts) -> Result<PathBuf> {
    let dir = make_dir(project, &folder(project, stack))?;
    let entries = artifacts.iter().map(|(name, artifact)| {
        let entry = ManifestArtifact {
            artifact: artifact.clone(),
            placeholder: artifact.placeholder,
            sources: artifact.sources.clone(),
            reusable: artifact.notes.clone(),
        };
        (name.clone(), entry)
    });
    let manifest = HandoffManifest {
        version: MANIFEST_VERSION,
        artifacts: entries.collect(),
    };
    let inputs = module_inputs::of(artifacts, &project.output_dir().join("store"));
    write_json(&dir, MANIFEST, &manifest)?;
    write_json(&dir, MODULE_INPUTS, &inputs)?;
    write_tfvars(&dir, artifacts)
}

pub fn write_tfvars(dir: &Path, artifacts: &Artifacts) -> Result<PathBuf> {
    write_json(dir, TFVARS, &json!({ "lambda_artifacts": artifacts }))
}

/// What an earlier step wrote, if there was one.
pub fn read(project: &Project, stack: Option<&Stack>) -> Result<Option<Artifacts>> {
    let dir = project.output_dir().join(folder(project, stack));
    let path = dir.join(MANIFEST);
    if !path.exists() {
        return Ok(None);
    }
    let manifest = serde_json::from_str::<HandoffManifest>(&text::read(&path, MANIFEST_LIMIT)?);
    let manifest = manifest.or_log("read the manifest");
    let Some(manifest) = manifest.filter(|manifest| manifest.version == MANIFEST_VERSION) else {
        return Err(Error::new(format!("cannot read `{}`", path.display()))
            .detail("It is damaged, or another version of lambdaseal wrote it.")
            .help("run `lambdaseal package` again"));
    };
    let artifacts = manifest.artifacts.into_iter().map(|(name, entry)| {
        let artifact = Artifact {
            placeholder: entry.placeholder,
            sources: entry.sources,
            notes: entry.reusable,
            ..entry.artifact
        };
        (name, artifact)
    });
    Ok(Some(artifacts.collect()))
}

/// Sets the step's outputs.
pub fn publish(artifacts: &Artifacts, tfvars: &Path) -> Result<()> {
    let mut outputs = vec![("tfvars-file", tfvars.display().to_string())];
    let map = json!(artifacts).to_string();
    if map.len() <= OUTPUT_LIMIT {
        outputs.push(("artifacts", map));
    } else if ui::in_actions() {
        ui::warn(format!(
            "the output `artifacts` is not set, because {} is too large for one. \
             Read the file that the output `tfvars-file` names.",
            text::size(map.len() as u64)
        ));
    }
    if let [only] = artifacts.values().collect::<Vec<_>>()[..] {
        let fields = [
            ("bucket", only.zip().and_then(|zip| zip.bucket.clone())),
            ("key", only.key().map(str::to_owned)),
            ("sha256", Some(only.sha256.to_string())),
            ("source-code-hash", only.source_code_hash()),
        ];
        outputs.extend(fields.map(|(name, value)| (name, value.unwrap_or_default())));
    }
    github::outputs::set(&outputs)
}

fn folder(project: &Project, stack: Option<&Stack>) -> String {
    let own = stack.filter(|stack| stack.storage != project.storage);
    own.map_or(String::new(), |stack| format!("stacks/{}", stack.name))
}

/// Makes a folder under `.lambdaseal/`, which ignores itself in git.
pub fn make_dir(project: &Project, folder: &str) -> Result<PathBuf> {
    let (dir, ignore) = (project.output_dir(), ".gitignore");
    let make = || {
        fs_err::create_dir_all(dir.join(folder))?;
        if !dir.join(ignore).exists() {
            fs_err::write(dir.join(ignore), "*\n")?;
        }
        io::Result::Ok(dir.join(folder))
    };
    make().map_err(|error| Error::from(error).help("run where `.lambdaseal/` can be written"))
}

/// A file to fill and then rename. Other users may read it, as a container step may be one.
pub(super) fn temporary_in(dir: &Path) -> io::Result<NamedTempFile> {
    let readable = std::fs::Permissions::from_mode(0o644);
    tempfile::Builder::new()
        .permissions(readable)
        .tempfile_in(dir)
}

pub(super) fn write_json(dir: &Path, name: &str, value: &impl Serialize) -> Result<PathBuf> {
    let path = dir.join(name);
    let write = || {
        let mut file = temporary_in(dir)?;
        file.write_all((serde_json::to_string_pretty(value)? + "\n").as_bytes())?;
        io::Result::Ok(file.persist(&path)?)
    };
    write().context(|| format!("cannot write `{}`", path.display()))?;
    Ok(path)
}
