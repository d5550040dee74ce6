//! Gradle: an init script asks one project for its run-time class path.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::super::project_copy::{self, ProjectCopy};
use super::super::{BuildJob, Builder, Site, Tree, files, mentions};
use super::module::{self, JavaBuildClassPath, is_output};
use crate::error::Result;
use crate::package::runtimes::Family;

const SETTINGS: &[&str] = &["settings.gradle", "settings.gradle.kts"];
const MANIFESTS: &[&str] = &[
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
];
/// What Gradle and common plugins read by name in the root project.
const SHARED: &[&str] = &[
    "buildSrc",
    "gradle",
    "gradle.lockfile",
    "gradle.properties",
    "lombok.config",
    "src",
];

pub struct Gradle {
    /// The folder of the project to build.
    module: PathBuf,
    /// The folder of the settings file.
    root: PathBuf,
    /// Every script of the build.
    scripts: Vec<PathBuf>,
    /// The folders of all its projects.
    projects: Vec<PathBuf>,
}

/// The Gradle scripts at and below a folder.
fn scripts_in(root: &Path) -> Vec<PathBuf> {
    let is_searched = |entry: &DirEntry| {
        let name = files::name(entry.path());
        entry.depth() == 0
            || !(name.starts_with('.') || name == "node_modules" || is_output(entry.path()))
    };
    let walk = WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_searched);
    let paths = files::readable(walk).map(DirEntry::into_path);
    let is_script = |name: &str| name.ends_with(".gradle") || name.ends_with(".gradle.kts");
    paths
        .filter(|path| is_script(files::name(path)) && path.is_file())
        .collect()
}

impl Builder for Gradle {
    fn open(site: Site) -> Result<Self> {
        // The settings may give a project's build file any name.
        let home = match &site.source.manifest {
            Some(file) => files::parent(file).to_owned(),
            None => site.nearest_with(MANIFESTS, "java")?,
        };
        let root = files::nearest_with(&home, SETTINGS)
            .unwrap_or(&home)
            .to_owned();
        let mut scripts = scripts_in(&root);
        let own = scripts
            .iter()
            .filter(|script| MANIFESTS.contains(&files::name(script)));
        let mut projects: Vec<_> = own.map(|script| files::parent(script).to_owned()).collect();
        // A project needs no script of its own, and may lie outside the root.
        for name in SETTINGS {
            for word in mentions::quoted(&files::read_optional(&root.join(name))?) {
                let path = word.trim_start_matches(':').replace(':', "/");
                projects.extend(
                    mentions::paths(&path, &[&root])
                        .into_iter()
                        .filter(|path| path.is_dir()),
                );
            }
        }
        projects.push(home.clone());
        projects.sort();
        projects.dedup();
        let outside = projects.iter().filter(|dir| !dir.starts_with(&root));
        scripts.extend(outside.flat_map(|dir| scripts_in(dir)));

        let is_project =
            site.source.manifest.is_none() && projects.iter().any(|dir| dir == site.dir);
        let home = if is_project && site.dir.starts_with(&home) {
            site.dir
        } else {
            &home
        };
        let module = module::with_handler(site, home, projects.iter().map(PathBuf::as_path))?;
        let module = module.unwrap_or(home).to_owned();
        tracing::debug!(
            "Gradle builds `{}` from `{}`",
            module.display(),
            root.display()
        );
        Ok(Self {
            module,
            root,
            scripts,
            projects,
        })
    }

    fn detect(site: Site) -> Result<Option<Self>> {
        let found = site.folder_with(MANIFESTS, "java").is_some();
        found.then(|| Self::open(site)).transpose()
    }

    /// All projects count. A script is a program, so which ones it uses cannot be read from it.
    fn inputs(&self) -> Result<Vec<PathBuf>> {
        let mut inputs: Vec<_> = SHARED.iter().map(|name| self.root.join(name)).collect();
        // The root is often the whole repository.
        let projects = self.projects.iter();
        inputs.extend(
            projects
                .filter(|dir| **dir != self.root || **dir == self.module)
                .cloned(),
        );
        for script in &self.scripts {
            let (text, bases) = (files::read(script)?, [files::parent(script), &self.root]);
            inputs.extend(mentions::quoted(&text).flat_map(|word| mentions::paths(word, &bases)));
            inputs.push(script.clone());
        }
        if let Some(wrapper) = module::wrapper(&self.module, "gradlew") {
            inputs.extend([wrapper.with_file_name("gradle"), wrapper]);
        }
        mentions::drop_outputs(&mut inputs, is_output);
        Ok(inputs)
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Java)
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        if !self.module.join("gradle.lockfile").is_file() {
            let own = self
                .scripts
                .iter()
                .filter(|script| files::parent(script) == self.module);
            let text = own
                .map(|script| files::read(script))
                .collect::<Result<String>>()?;
            let loose: Vec<_> = mentions::quoted(&text)
                .filter(|word| is_loose(word))
                .collect();
            job.warn_unpinned(
                &loose,
                "Give each one version, or turn on dependency locking",
            );
        }
        module::build(job, &self.module, || self.compile(job))
    }
}

/// Whether a word is a `group:name:version` whose version can change.
fn is_loose(word: &str) -> bool {
    word.split(':').nth(2).is_some_and(|version| {
        let is_range = version.starts_with(['[', '(', ']']) && version.contains(',');
        is_range || version.ends_with('+') || version.starts_with("latest.")
    })
}

impl Gradle {
    fn compile(&self, job: BuildJob) -> Result<JavaBuildClassPath> {
        let copy = ProjectCopy::of(job, &self.inputs()?, is_output)?;
        let (root, module) = (copy.path(&self.root), copy.path(&self.module));
        if !SETTINGS.iter().any(|name| root.join(name).is_file()) {
            // Else Gradle looks for one in the folders above the copy.
            fs_err::write(root.join(SETTINGS[0]), "")?;
        }
        let own = job.scratch.folder()?;
        let (script, listing) = (own.join("init.gradle"), own.join("class-path"));
        fs_err::write(&script, include_str!("class_path.gradle"))?;

        let wrapper = module::wrapper(&self.module, "gradlew");
        let help = "install Gradle, or commit its wrapper, `gradlew`";
        let mut gradle = module::launcher(&copy, wrapper.as_deref(), "gradle", help)?;
        gradle.current_dir(root).arg("--init-script").arg(script);
        gradle.args([
            "--quiet",
            "--console=plain",
            // No process may outlive the copy.
            "--no-daemon",
            "-Pkotlin.compiler.execution.strategy=in-process",
            "-Dorg.gradle.configuration-cache=false",
            "lambdasealClassPath",
        ]);
        gradle.arg(format!("-Dlambdaseal.project={}", module.display()));
        gradle.arg(format!("-Dlambdaseal.listing={}", listing.display()));
        let advice: [(&[&str], &str); 5] = [
            module::JDK_ADVICE,
            (
                &["'lambdasealClassPath' not found"],
                "point `source` at a project that the settings include and that applies the `java` plugin",
            ),
            (
                &["org.gradle.wrapper.Install"],
                "check that this machine can reach the `distributionUrl` in `gradle-wrapper.properties`",
            ),
            (
                &["GradleWrapperMain", "gradle-wrapper.jar"],
                "run `gradle wrapper` and commit all of `gradle/wrapper`; a `*.jar` in `.gitignore` hides its jar",
            ),
            (
                &["Could not resolve"],
                "check the coordinates, and that this machine has access to the repository",
            ),
        ];
        copy.run(&mut gradle, "Gradle")
            .map_err(|failure| project_copy::advise(failure, &advice))?;
        let entries = files::read(&listing)?.lines().map(PathBuf::from).collect();
        Ok(JavaBuildClassPath { copy, entries })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_version_that_can_change_is_loose() {
        for word in ["a:b:1.+", "a:b:latest.release", "a:b:[1.0,2.0)"] {
            assert!(super::is_loose(word), "{word}");
        }
        for word in ["a:b:1.0", "a:b", ":libs:words", "https://host:8081/a+b/"] {
            assert!(!super::is_loose(word), "{word}");
        }
    }
}
