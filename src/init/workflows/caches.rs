//! The steps that keep providers and installers' downloads between runs.
//!
//! Only a job that applies saves them, since it alone is sure to run merged code. All others restore.

use super::template::TemplateValues;
use crate::config::{Code, Project};
use crate::package::runtimes::{Family, Runtime};

const PROVIDERS: &str = r#"- run: echo "LAMBDASEAL_PROVIDER_CACHE=$HOME/.cache/lambdaseal/providers" >> "$GITHUB_ENV"
- uses: %ACTION%@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5%REMARK%
  with:
    path: ~/.cache/lambdaseal/providers
    key: %NAME%-providers-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}
"#;

/// The step that caches installers' downloads. It falls back on an older cache, which still has
/// most of what a changed lock file names.
const DOWNLOADS: &str = "\
- uses: %ACTION%@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5%REMARK%
  with:
    path: |
%FOLDERS%
    key: %NAME%-downloads-${{ runner.arch }}-${{ hashFiles(%MANIFESTS%) }}
    restore-keys: %NAME%-downloads-${{ runner.arch }}-
";

/// Each language with the folders of its installers' downloads, and the files that decide them.
const INSTALLERS: [(Family, &[&str], &[&str]); 5] = [
    (
        Family::Node,
        &[
            "~/.npm",
            "~/.local/share/pnpm/store",
            "~/.cache/yarn",
            "~/.yarn/berry/cache",
            "~/.bun/install/cache",
        ],
        &[
            "package-lock.json",
            "pnpm-lock.yaml",
            "yarn.lock",
            "bun.lock",
        ],
    ),
    (
        Family::Python,
        &["~/.cache/uv"],
        &[
            "requirements*.txt",
            "uv.lock",
            "poetry.lock",
            "Pipfile.lock",
            "pylock*.toml",
        ],
    ),
    (
        Family::Java,
        &["~/.m2/repository", "~/.gradle/caches/modules-2"],
        &["pom.xml", "*.gradle*"],
    ),
    (Family::Dotnet, &["~/.nuget/packages"], &["*.csproj"]),
    (
        Family::Provided,
        &["~/go/pkg/mod/cache/download", "~/.cargo/registry/cache"],
        &["go.sum", "Cargo.lock"],
    ),
];

#[derive(Clone, Copy)]
pub enum CacheAccess {
    Restore,
    RestoreAndSave,
}

/// The steps for one job of the workflow with this name.
pub fn steps(project: &Project, name: &str, access: CacheAccess) -> String {
    let (action, remark) = match access {
        CacheAccess::Restore => ("actions/cache/restore", ""),
        // zizmor warns of any cache in a workflow whose branch is named like a release.
        CacheAccess::RestoreAndSave => (
            "actions/cache",
            " # zizmor: ignore[cache-poisoning] only merged code saves it",
        ),
    };
    let values = TemplateValues::default()
        .with("ACTION", action)
        .with("NAME", name);
    let values = values.with("REMARK", remark);
    let (mut folders, mut manifests) = (Vec::new(), Vec::new());
    for (family, own_folders, own_manifests) in INSTALLERS {
        let mut targets = project.targets.values();
        if targets.any(|target| {
            matches!(target.code, Code::Source(_)) && Runtime::of(target).family == family
        }) {
            folders.extend(own_folders.iter().map(|folder| format!("      {folder}")));
            manifests.extend(own_manifests.iter().map(|file| format!("'**/{file}'")));
        }
    }
    let mut steps = values.fill(PROVIDERS);
    if !folders.is_empty() {
        let values = values.with("FOLDERS", folders.join("\n"));
        steps += &values
            .with("MANIFESTS", manifests.join(", "))
            .fill(DOWNLOADS);
    }
    steps
}
