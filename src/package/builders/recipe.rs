//! Which builder a target needs, told from its files and its runtime. Nothing here runs a tool.

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::builder::{AnyBuilder, Site};
use super::{BUILDERS, files, layer};
use crate::config::{Build, Source, Target};
use crate::error::{Error, Result};
use crate::package::files::excludes;
use crate::package::runtimes::Runtime;

/// The builder of one target, and where its files go.
pub struct Recipe {
    /// The source, or the folder of a source that is one file.
    pub dir: PathBuf,
    /// None if the files are zipped as they are.
    pub builder: Option<AnyBuilder>,
    has_command: bool,
    folder: String,
}

impl Recipe {
    pub fn detect(target: &Target, source: &Source) -> Result<Self> {
        let is_dir = source.path.is_dir();
        let dir = match source.path.parent() {
            Some(parent) if !is_dir => parent,
            _ => &source.path,
        };
        let site = Site {
            target,
            source,
            dir,
        };
        let named = source.manifest.as_deref();
        let build = named.map(|file| builder_of(file, site)).transpose()?;
        let builder = match build.or(source.build) {
            Some(build) => {
                let row = BUILDERS.iter().find(|row| row.build == build);
                row.map(|row| (row.open)(site)).transpose()?
            }
            None if is_dir && source.command.is_none() => detected(site)?,
            None => None,
        };
        let family = builder.as_ref().and_then(|builder| builder.family());
        let family = family.unwrap_or(Runtime::of(target).family);
        Ok(Self {
            dir: dir.to_owned(),
            builder,
            has_command: source.command.is_some(),
            folder: layer::folder_for(target, family, &source.path),
        })
    }

    /// The zip folder of the source's files. None if they are not shipped.
    pub fn source_at(&self) -> Option<String> {
        let ships = self.builder.iter().all(|builder| builder.ships_source());
        (ships && !self.has_command).then(|| self.folder.clone())
    }

    /// Patterns for the files of the source that the build replaces.
    pub fn source_excludes(&self) -> Vec<String> {
        let replaced: Vec<_> = self
            .builder
            .iter()
            .flat_map(|builder| builder.replaced())
            .collect();
        let inside = replaced
            .iter()
            .flat_map(|path| path.strip_prefix(&self.dir));
        let patterns = inside.filter_map(|path| path.to_str().filter(|path| !path.is_empty()));
        patterns.map(excludes::anchored).collect()
    }

    /// The manifests that are installed, unless the settings leave no doubt about which should be.
    pub fn manifests_read(&self, source: &Source) -> Option<Vec<PathBuf>> {
        if self.has_command || source.manifest.is_some() || source.build == Some(Build::None) {
            return None;
        }
        let builder = self.builder.as_ref();
        builder.map_or(Some(Vec::new()), |builder| builder.manifests_read())
    }

    /// The builder's inputs that exist, sorted.
    pub fn inputs(&self) -> Result<Vec<PathBuf>> {
        let mut inputs = match &self.builder {
            Some(builder) => builder.inputs()?,
            None => Vec::new(),
        };
        inputs.retain(|path| path.exists());
        inputs.sort();
        inputs.dedup();
        Ok(inputs)
    }
}

/// The builder for the file that `manifest` names: the one in `build`, else the runtime's only one,
/// else the one of the runtime's that reads files of this name.
fn builder_of(manifest: &Path, site: Site) -> Result<Build> {
    let shown = manifest.display();
    if !manifest.is_file() {
        return Err(
            Error::usage(format!("the manifest `{shown}` is not a file"))
                .help("give `manifest` as a file's path from the config file's folder"),
        );
    }
    match site.source.build {
        Some(Build::None) => {
            return Err(Error::usage(
                "`build = \"none\"` installs nothing, so `manifest` would not be read",
            )
            .help("remove one of them"));
        }
        Some(build) => return Ok(build),
        None => {}
    }
    let family = Runtime::of(site.target).family;
    let rows: Vec<_> = BUILDERS
        .iter()
        .filter(|row| row.detected_for.contains(&family))
        .collect();
    let fits = |pattern: &&str| WildMatch::new(pattern).matches(files::name(manifest));
    let row = rows
        .iter()
        .find(|row| rows.len() == 1 || row.manifests.iter().any(fits));
    row.map(|row| row.build).ok_or_else(|| {
        Error::usage(format!(
            "the name of `{shown}` does not tell which builder reads it"
        ))
        .help("name the builder in `build`")
    })
}

fn detected(site: Site) -> Result<Option<AnyBuilder>> {
    let (name, family) = (&site.target.name, Runtime::of(site.target).family);
    for row in BUILDERS
        .iter()
        .filter(|row| row.detected_for.contains(&family))
    {
        if let Some(builder) = (row.detect)(site)? {
            tracing::debug!("`{name}` has a manifest for the {:?} builder", row.build);
            return Ok(Some(builder));
        }
    }
    tracing::debug!("`{name}` has no manifest that a builder for its runtime reads");
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Code;
    use crate::name::Name;

    /// What a build of the folder `api` reads, among these files.
    fn inputs(runtime: &str, files: &[(&str, &str)]) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files.iter().chain(&[(".git", "")]) {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let source = Source {
            path: root.path().join("api"),
            ..Source::default()
        };
        let target = Target {
            name: Name::nearest("api"),
            is_layer: false,
            code: Code::Source(source.clone()),
            runtime: Some(runtime.to_owned()),
            handler: None,
            architecture: Default::default(),
            region: None,
            layers: Vec::new(),
            skip_checks: Vec::new(),
            start_check: false,
            env: Default::default(),
        };
        let inputs = Recipe::detect(&target, &source).unwrap().inputs().unwrap();
        let relative = inputs.iter().map(|path| path.strip_prefix(&root).unwrap());
        relative.map(|path| path.display().to_string()).collect()
    }

    #[test]
    fn each_value_of_build_has_one_row() {
        for build in <Build as clap::ValueEnum>::value_variants() {
            let rows = BUILDERS.iter().filter(|row| row.build == *build).count();
            assert_eq!(rows, usize::from(*build != Build::None), "{build:?}");
        }
    }

    #[test]
    fn python_inputs_are_the_lists_locks_and_local_packages_in_use() {
        let listed = [
            ("api/requirements.txt", "-r ../base.txt\n-e lib"),
            ("base.txt", ""),
            ("lib/setup.py", ""),
        ];
        assert_eq!(
            inputs("python3.13", &listed),
            ["api/requirements.txt", "base.txt", "lib"]
        );
        let workspace = [
            (
                "pyproject.toml",
                "[tool.uv]\nworkspace.members = ['*']\nsources.our-lib.workspace = true",
            ),
            ("uv.lock", ""),
            (
                "api/pyproject.toml",
                "project.dependencies = ['Our_Lib>=1']",
            ),
            ("lib/pyproject.toml", "project.name = 'our-lib'"),
            ("other/pyproject.toml", "project.name = 'other'"),
        ];
        assert_eq!(
            inputs("python3.13", &workspace),
            ["api/pyproject.toml", "lib", "uv.lock"]
        );
    }

    #[test]
    fn node_inputs_are_the_lock_and_the_members_in_use() {
        let files = [
            ("package.json", r#"{ "workspaces": ["api", "libs/**"] }"#),
            ("package-lock.json", ""),
            ("api/package.json", r#"{ "dependencies": { "a": "*" } }"#),
            (
                "libs/x/a/package.json",
                r#"{ "name": "a", "dependencies": { "b": "file:../../../b" } }"#,
            ),
            ("libs/other/package.json", r#"{ "name": "other" }"#),
            ("b/package.json", "{}"),
        ];
        let expected = [
            "api/package.json",
            "b",
            "libs/x/a",
            "package-lock.json",
            "package.json",
        ];
        assert_eq!(inputs("nodejs22.x", &files), expected);
    }

    #[test]
    fn go_inputs_are_the_imported_packages_and_what_they_embed() {
        let files = [
            (
                "go.mod",
                "module example.com/shop\nreplace example.com/lib => ./lib\n",
            ),
            (
                "api/main.go",
                "import (\n\"example.com/shop/pages\"\nl \"example.com/lib\"\n)",
            ),
            ("pages/pages.go", "//go:embed html/*.html\n"),
            ("pages/pages_test.go", ""),
            ("pages/sum_arm64.s", ""),
            ("pages/html/a.html", ""),
            ("lib/go.mod", "module example.com/lib"),
            ("lib/lib.go", ""),
            ("other/other.go", ""),
        ];
        let expected = [
            "api/main.go",
            "go.mod",
            "lib/go.mod",
            "lib/lib.go",
            "pages/html",
            "pages/pages.go",
            "pages/sum_arm64.s",
        ];
        assert_eq!(inputs("provided.al2023", &files), expected);
    }

    #[test]
    fn rust_inputs_are_the_workspace_files_and_the_crates_in_use() {
        let files = [
            (
                "Cargo.toml",
                "[workspace.dependencies]\na.path = 'a'\nother.path = 'other'",
            ),
            ("Cargo.lock", ""),
            (
                "api/Cargo.toml",
                "dependencies.a.workspace = true\ndev-dependencies.other.workspace = true",
            ),
            (
                "a/Cargo.toml",
                "target.'cfg(unix)'.build-dependencies.b.path = '../b'",
            ),
            ("b/Cargo.toml", ""),
            ("other/Cargo.toml", ""),
        ];
        assert_eq!(
            inputs("provided.al2023", &files),
            ["Cargo.lock", "Cargo.toml", "a", "api", "b"]
        );
    }
}
