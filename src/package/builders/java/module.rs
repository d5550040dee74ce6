//! What Maven's and Gradle's builds have in common: the module to build, the wrapper, and the way
//! from a class path to a zip.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::super::project_copy::ProjectCopy;
use super::super::{BuildJob, Site, Tree, files, layer, tool};
use super::jar;
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::package::parallel::lock;
use crate::package::runtimes::Family;
use crate::ui;

/// The advice for each sign of a missing or unsuitable JDK.
pub const JDK_ADVICE: (&[&str], &str) = (
    &[
        "JAVA_HOME",
        "No compiler is provided",
        "invalid target release",
        "invalid source release",
        "release version",
        "Unsupported class file major version",
        "Cannot find a Java installation",
        "No matching toolchains",
    ],
    "install the JDK that the project asks for; in a workflow, use actions/setup-java",
);

/// Whether a folder is one that Maven or Gradle writes, and not a package of that name.
pub fn is_output(dir: &Path) -> bool {
    let beside = |names: &[&str]| names.iter().any(|name| dir.with_file_name(name).exists());
    match files::name(dir) {
        ".gradle" | ".kotlin" => true,
        "target" | "build" => {
            dir.is_dir() && beside(&["src/main", "pom.xml", "build.gradle", "build.gradle.kts"])
        }
        _ => false,
    }
}

/// Of the modules at or below `home`, the one that has the handler's source file.
pub fn with_handler<'a>(
    site: Site,
    home: &Path,
    modules: impl IntoIterator<Item = &'a Path>,
) -> Result<Option<&'a Path>> {
    let handler = site.target.handler.as_deref();
    let Some(class) = handler.and_then(|handler| Family::Java.handler_file(handler)) else {
        return Ok(None);
    };
    let class = class.split('$').next().unwrap_or(&class);
    let has_source = |module: &&Path| {
        let languages = files::children(&module.join("src/main"));
        let endings = ["java", "kt", "scala", "groovy"];
        let has = |dir: &PathBuf| {
            endings
                .iter()
                .any(|end| dir.join(format!("{class}.{end}")).is_file())
        };
        module.starts_with(home) && languages.iter().any(has)
    };
    match modules.into_iter().filter(has_source).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        ref several if several.contains(&home) => Ok(None),
        [one, other, ..] => {
            let (one, other) = (one.display(), other.display());
            Err(Error::usage(format!(
                "both `{one}` and `{other}` have the handler's class"
            ))
            .help("point `source` at one of them"))
        }
    }
}

/// The project's own launcher, such as `mvnw`, which pins the tool's version.
pub fn wrapper(dir: &Path, name: &str) -> Option<PathBuf> {
    files::nearest_with(dir, &[name]).map(|dir| dir.join(name))
}

/// The wrapper if there is one, else the tool on `PATH`.
pub fn launcher(
    copy: &ProjectCopy,
    wrapper: Option<&Path>,
    tool: &str,
    help: &str,
) -> Result<Command> {
    let Some(wrapper) = wrapper else {
        return tool::find(tool, help);
    };
    // A wrapper that was committed on Windows often has its line endings, and no executable bit.
    let script = copy.path(wrapper);
    fs_err::write(&script, files::read(wrapper)?.replace("\r\n", "\n"))?;
    let mut shell = Command::new("/bin/sh");
    shell.arg(script);
    Ok(shell)
}

/// The folders of classes and the jars that a module needs at run time, in the tool's order.
pub struct JavaBuildClassPath {
    pub copy: ProjectCopy,
    pub entries: Vec<PathBuf>,
}

/// The build file and `inputs`.
type BuildKey = (PathBuf, Option<Vec<PathBuf>>);

/// The builds of one run. Several handlers often share a module.
#[derive(Default)]
struct JavaBuilds {
    done: Memo<BuildKey, Result<Arc<JavaBuildClassPath>>>,
    /// Maven's local repository is not safe for two builds at once, and each uses every core.
    turn: Mutex<()>,
}

/// Compiles a module unless another function has, and lays it out for this function or layer.
pub fn build(
    job: BuildJob,
    module: &Path,
    compile: impl FnOnce() -> Result<JavaBuildClassPath>,
) -> Result<Vec<Tree>> {
    let builds = job.cache::<JavaBuilds>();
    let key = (module.to_owned(), job.source.inputs.clone());
    let class_path = builds.done.get_now(key, || {
        let _turn = lock(&builds.turn);
        ui::note(format!("Compiling `{}`", job.target.name));
        compile().map(Arc::new)
    })?;
    let tree = lay_out(job, &class_path)?;
    if files::list(&tree.dir)?.is_empty() {
        return Err(Error::new(format!(
            "`{}` has no classes and no libraries",
            module.display()
        ))
        .help("point `source` at the module that has the code"));
    }
    Ok(vec![tree])
}

/// A function has its classes at the top and its jars in `lib/`. A layer can hold only jars.
fn lay_out(job: BuildJob, class_path: &JavaBuildClassPath) -> Result<Tree> {
    let classes = job.scratch.folder()?;
    let (dir, libraries) = if job.target.is_layer {
        let dir = job.scratch.folder()?;
        (dir.clone(), dir)
    } else {
        (classes.clone(), classes.join("lib"))
    };
    let mut snapshots = Vec::new();
    for entry in &class_path.entries {
        let name = files::name(entry);
        if entry.is_dir() {
            job.scratch.copy(entry, &classes, |_, _| false)?;
        } else if entry.is_file() && !name.ends_with(".pom") {
            if name.starts_with("quarkus-core-") && !job.target.is_layer {
                return Err(Error::new(
                    "Quarkus starts only from the archive that it makes itself",
                )
                .help(
                    "build it with a `command` that unzips `function.zip` into `$LAMBDASEAL_OUT`",
                ));
            }
            fs_err::create_dir_all(&libraries)?;
            let place = free_place(&libraries, name);
            if class_path.copy.has_built(entry) && name.ends_with(".jar") {
                jar::repack(entry, &place)?;
            } else {
                snapshots.extend(name.contains("-SNAPSHOT").then_some(name));
                fs_err::copy(entry, place)?;
            }
        }
    }
    if job.target.is_layer && !files::list(&classes)?.is_empty() {
        let name = format!("{}.jar", job.target.name);
        jar::pack(&classes, &free_place(&libraries, &name))?;
    }
    job.warn_unpinned(&snapshots, "Depend on a release");
    let to = layer::folder(job.target, Family::Java).to_owned();
    Ok(Tree { dir, to })
}

/// Jars of different groups may have one name. The later ones get a number in front.
fn free_place(dir: &Path, name: &str) -> PathBuf {
    let (mut place, mut number) = (dir.join(name), 1);
    while place.exists() {
        number += 1;
        place = dir.join(format!("{number}.{name}"));
    }
    place
}
