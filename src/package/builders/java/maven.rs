//! Maven: one module is built, with the modules of its reactor that it depends on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use roxmltree::Node;

use super::super::project_copy::{self, ProjectCopy};
use super::super::{BuildJob, Builder, Site, Tree, files, mentions};
use super::module::{self, JavaBuildClassPath, is_output};
use crate::error::{Error, Result};
use crate::package::runtimes::Family;

/// Maven writes the class path beside the folder of classes, under its name with this ending.
const CLASS_PATH_ENDING: &str = ".lambdaseal-class-path";

pub struct Maven {
    /// The pom of the module to build.
    module: PathBuf,
    /// The topmost pom that lists it, directly or not.
    root: PathBuf,
    /// Those of the whole reactor, and their parents.
    poms: BTreeMap<PathBuf, Pom>,
}

/// What a pom says about other modules and files.
struct Pom {
    artifact: String,
    has_code: bool,
    modules: Vec<PathBuf>,
    parent: Option<PathBuf>,
    /// The artifacts that it names as a dependency or a plugin.
    uses: Vec<String>,
    /// Its settings that may be paths.
    words: Vec<String>,
    /// The dependencies whose version is a range.
    ranges: Vec<String>,
}

impl Pom {
    fn read(file: &Path) -> Result<Self> {
        let text = files::read(file)?;
        let document = mentions::xml(file, &text)?;
        let project = document.root_element();
        let pom_at = |path: &str| {
            let place = files::join(files::parent(file), path);
            let pom = if place.is_dir() {
                place.join("pom.xml")
            } else {
                place
            };
            pom.is_file().then_some(pom)
        };
        let all = |tag: &'static str| project.descendants().filter(move |node| is(*node, tag));
        let is_used = |node: &Node| !node.ancestors().any(|up| is(up, "dependencyManagement"));
        let names = [
            "artifactId",
            "groupId",
            "module",
            "name",
            "relativePath",
            "scope",
            "id",
        ];
        let settings = project
            .descendants()
            .filter(|node| node.is_element() && !names.iter().any(|tag| is(*node, tag)));
        let is_range = |node: &Node| {
            let version = child(*node, "version").unwrap_or_default();
            matches!(version, "LATEST" | "RELEASE") || version.contains(',')
        };
        let parent = project.children().find(|node| is(*node, "parent"));
        let parent = parent.map(|node| child(node, "relativePath").unwrap_or(".."));
        Ok(Self {
            artifact: child(project, "artifactId").unwrap_or_default().to_owned(),
            has_code: child(project, "packaging") != Some("pom"),
            modules: all("module")
                .filter_map(|node| pom_at(content(node)))
                .collect(),
            parent: parent.filter(|path| !path.is_empty()).and_then(pom_at),
            uses: all("artifactId")
                .filter(is_used)
                .map(|node| content(node).to_owned())
                .collect(),
            words: settings
                .map(content)
                .filter(|word| !word.is_empty())
                .map(str::to_owned)
                .collect(),
            ranges: all("dependency")
                .filter(is_range)
                .filter_map(|node| child(node, "artifactId").map(str::to_owned))
                .collect(),
        })
    }
}

fn is(node: Node, tag: &str) -> bool {
    node.tag_name().name() == tag
}

fn content<'a>(node: Node<'a, '_>) -> &'a str {
    node.text().unwrap_or_default().trim()
}

fn child<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    node.children().find(|node| is(*node, tag)).map(content)
}

/// This pom and all that `next` leads to.
fn linked(start: &Path, next: fn(Pom) -> Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    files::reachable([start.to_owned()], |file| Ok(next(Pom::read(file)?)))
}

/// The pom with the largest reactor that has this one in it.
fn reactor_root(pom: &Path) -> Result<PathBuf> {
    let above = files::upwards(files::parent(pom)).map(|dir| dir.join("pom.xml"));
    let parents = linked(pom, |pom| Vec::from_iter(pom.parent))?;
    let mut best = (0, pom.to_owned());
    for candidate in above.filter(|file| file.is_file()).chain(parents) {
        let reactor = linked(&candidate, |pom| pom.modules)?;
        if reactor.len() > best.0 && reactor.iter().any(|member| member == pom) {
            best = (reactor.len(), candidate);
        }
    }
    Ok(best.1)
}

impl Builder for Maven {
    fn open(site: Site) -> Result<Self> {
        let home = match &site.source.manifest {
            Some(file) => file.clone(),
            None => site.nearest_with(&["pom.xml"], "java")?.join("pom.xml"),
        };
        let root = reactor_root(&home)?;
        let mut poms = BTreeMap::new();
        for file in linked(&root, |pom| {
            pom.modules.into_iter().chain(pom.parent).collect()
        })? {
            let pom = Pom::read(&file)?;
            poms.insert(file, pom);
        }
        let below = linked(&home, |pom| pom.modules)?;
        let folders = below.iter().map(|file| files::parent(file));
        let chosen = module::with_handler(site, files::parent(&home), folders)?;
        let module = below
            .iter()
            .find(|file| Some(files::parent(file)) == chosen);
        let module = module.unwrap_or(&home).clone();
        if !site.target.is_layer && !poms[&module].modules.is_empty() {
            let message = format!(
                "`{}` only lists modules, and the handler does not tell which to build",
                module.display()
            );
            return Err(Error::usage(message)
                .help("check `handler`, or point `source` at the function's module"));
        }
        tracing::debug!(
            "Maven builds `{}` from `{}`",
            module.display(),
            root.display()
        );
        Ok(Self { module, root, poms })
    }

    fn detect(site: Site) -> Result<Option<Self>> {
        let found = site.dir.join("pom.xml").is_file();
        found.then(|| Self::open(site)).transpose()
    }

    /// Maven reads every pom of the reactor, but only the modules in use are compiled.
    fn inputs(&self) -> Result<Vec<PathBuf>> {
        let mut inputs: Vec<_> = self.poms.keys().cloned().collect();
        let in_use = self.in_use()?;
        let compiled = in_use.iter().filter(|file| self.poms[*file].has_code);
        let compiled: Vec<_> = compiled.map(|file| files::parent(file)).collect();
        for file in &in_use {
            let (pom, dir) = (&self.poms[file], files::parent(file));
            inputs.push(if pom.has_code {
                dir.to_owned()
            } else {
                dir.join("src")
            });
            // A path in a parent is read from the folder of each module that inherits it.
            let heirs = if pom.has_code { &[] } else { &compiled[..] };
            let bases: Vec<_> = heirs.iter().copied().chain([dir]).collect();
            inputs.extend(
                pom.words
                    .iter()
                    .flat_map(|word| mentions::paths(word, &bases)),
            );
        }
        for dir in files::upwards(files::parent(&self.module)).chain([files::parent(&self.root)]) {
            inputs.extend([".mvn", "mvnw", "lombok.config"].map(|name| dir.join(name)));
        }
        mentions::drop_outputs(&mut inputs, is_output);
        Ok(inputs)
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Java)
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        let in_use = self.in_use()?;
        let ranges = in_use.iter().flat_map(|file| &self.poms[file].ranges);
        job.warn_unpinned(
            &Vec::from_iter(ranges.map(String::as_str)),
            "Give each one version",
        );
        module::build(job, &self.module, || self.compile(job))
    }
}

impl Maven {
    /// The module's pom, its parents, and those of the modules that any of them uses.
    fn in_use(&self) -> Result<Vec<PathBuf>> {
        files::reachable([self.module.clone()], |file| {
            let pom = &self.poms[file];
            // A name with a property in it could be any.
            let names = |other: &Pom, used: &String| {
                *used == other.artifact || used.contains("${") || other.artifact.contains("${")
            };
            let used = self
                .poms
                .iter()
                .filter(|(_, other)| pom.uses.iter().any(|used| names(other, used)));
            Ok(used
                .map(|(file, _)| file)
                .chain(&pom.parent)
                .cloned()
                .collect())
        })
    }

    fn compile(&self, job: BuildJob) -> Result<JavaBuildClassPath> {
        let copy = ProjectCopy::of(job, &self.inputs()?, is_output)?;
        let (root, dir) = (files::parent(&self.root), files::parent(&self.module));
        let wrapper = module::wrapper(dir, "mvnw").or_else(|| module::wrapper(root, "mvnw"));
        let help = "install Maven, or commit its wrapper, `mvnw`";
        let mut maven = module::launcher(&copy, wrapper.as_deref(), "mvn", help)?;
        maven.current_dir(copy.path(root));
        maven
            .args(["--batch-mode", "--quiet", "--file"])
            .arg(copy.path(&self.root));
        maven
            .args(["--also-make", "--projects"])
            .arg(crate::config::relative(&self.module, root));
        maven.args([
            "-DskipTests",
            "-Dproject.build.outputTimestamp=1980-02-01T00:00:00Z",
        ]);
        maven.args([
            "package",
            "dependency:build-classpath",
            "-DincludeScope=runtime",
        ]);
        maven.arg(format!(
            "-Dmdep.outputFile=${{project.build.outputDirectory}}{CLASS_PATH_ENDING}"
        ));
        let unresolved: (&[&str], &str) = (
            &[
                "Could not resolve",
                "could not be resolved",
                "Non-resolvable",
                "No plugin found",
            ],
            "check the coordinates, and that `settings.xml` gives this machine access to the \
             repository. A module of your own must be in the `<modules>` of a pom above this one",
        );
        let unwrapped: (&[&str], &str) = (
            &["maven-wrapper.", "MavenWrapperMain", ": Failed to fetch "],
            "commit the files in `.mvn/wrapper`, and check that their `distributionUrl` can be reached",
        );
        let advice = [module::JDK_ADVICE, unresolved, unwrapped];
        copy.run(&mut maven, "Maven")
            .map_err(|failure| project_copy::advise(failure, &advice))?;
        let entries = class_path(&copy.path(dir))?;
        Ok(JavaBuildClassPath { copy, entries })
    }
}

/// The module's own classes, then what Maven listed.
fn class_path(module: &Path) -> Result<Vec<PathBuf>> {
    let lists = files::list(module)?.into_iter();
    let lists = lists.filter(|file| files::name(file).ends_with(CLASS_PATH_ENDING));
    // The deeper ones belong to modules inside this one's folder.
    let Some(list) = lists.min_by_key(|file| file.components().count()) else {
        return Err(Error::new("Maven wrote no class path in the module's folder").help(
            "keep its build `<directory>` inside the module, and set `<outputFile>` and `<skip>` of \
             maven-dependency-plugin only inside an `<execution>`",
        ));
    };
    let list = module.join(list);
    let classes = list.with_file_name(files::name(&list).trim_end_matches(CLASS_PATH_ENDING));
    let text = files::read(&list)?;
    let jars = std::env::split_paths(text.trim()).filter(|path| path.is_absolute());
    Ok([classes].into_iter().chain(jars).collect())
}
