//! Go: a static `bootstrap` with no path, commit or build id in it.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use regex::Regex;

use super::{BuildJob, Builder, Site, Tree, files, tool};
use crate::config::Architecture;
use crate::error::{Error, Result};
use crate::package::parallel::lock;

/// A main package and the module that it is in.
pub struct GoModule {
    root: PathBuf,
    /// The folder of the main package.
    main: PathBuf,
}

fn has_code(dir: &Path) -> bool {
    dir.join("go.mod").is_file() || files::children(dir).iter().any(|path| is_code(path))
}

fn is_code(path: &Path) -> bool {
    let name = files::name(path);
    name.ends_with(".go") && !name.ends_with("_test.go")
}

/// Assembly, objects and a profile, which Go takes from a package's folder by their names.
fn is_other_input(path: &Path) -> bool {
    [".s", ".h", ".syso", ".pgo"]
        .iter()
        .any(|ending| files::name(path).ends_with(ending))
}

impl Builder for GoModule {
    fn open(site: Site) -> Result<Self> {
        Ok(Self {
            root: site.nearest_with(&["go.mod"], "")?,
            main: files::join(site.dir, site.source.main.as_deref().unwrap_or(".")),
        })
    }

    fn detect(site: Site) -> Result<Option<Self>> {
        let found = files::nearest_with(site.dir, &["go.mod"]).is_some() && has_code(site.dir);
        found.then(|| Self::open(site)).transpose()
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        Ok(vec![compile(job, self)?])
    }

    /// The files of the local packages that `main` imports. The whole module would be too much:
    /// it is often the whole repository, and any merge would then count as a change of code.
    fn inputs(&self) -> Result<Vec<PathBuf>> {
        let work = files::nearest_with(&self.root, &["go.work"]).map(|dir| dir.join("go.work"));
        let mut inputs = Vec::from_iter(work.clone());
        inputs.push(self.root.join("go.mod"));
        let mut roots = vec![self.root.clone()];
        for file in &inputs {
            let text = files::read(file)?;
            roots.extend(local_modules(&text).map(|path| files::join(files::parent(file), path)));
        }
        let mut modules = Vec::new();
        for root in roots {
            let text = files::read_optional(&root.join("go.mod"))?;
            inputs.extend(["go.mod", "go.sum", "vendor/modules.txt"].map(|name| root.join(name)));
            modules.extend(module_path(&text).map(|path| (path.to_owned(), root)));
        }
        files::reachable([self.main.clone()], |package| {
            let mut imported = Vec::new();
            for file in files::children(package).into_iter().filter(|f| is_code(f)) {
                let code = files::read(&file)?;
                imported.extend(quoted(&code).filter_map(|path| package_dir(&modules, path)));
                inputs.extend(embedded(&code, package));
                inputs.push(file);
            }
            inputs.extend(
                files::children(package)
                    .into_iter()
                    .filter(|file| is_other_input(file)),
            );
            Ok(imported)
        })?;
        Ok(inputs)
    }
}

fn module_path(go_mod: &str) -> Option<&str> {
    let mut lines = go_mod.lines();
    let rest = lines.find_map(|line| line.trim().strip_prefix("module"))?;
    Some(rest.split_whitespace().next()?.trim_matches('"'))
}

/// The folders that `replace` and `use` directives name.
fn local_modules(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split_whitespace().map(|word| word.trim_matches('"'));
    words.filter(|word| matches!(word.split('/').next(), Some("." | "..")))
}

/// Every string that could be an import path.
fn quoted(code: &str) -> impl Iterator<Item = &str> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[A-Za-z0-9_./~-]+""#).expect("the pattern is valid"));
    PATH.find_iter(code)
        .map(|path| path.as_str().trim_matches('"'))
}

fn package_dir(modules: &[(String, PathBuf)], import: &str) -> Option<PathBuf> {
    let inside = modules
        .iter()
        .filter_map(|(module, root)| Some((root, Path::new(import).strip_prefix(module).ok()?)));
    let (root, rest) = inside.min_by_key(|(_, rest)| rest.as_os_str().len())?;
    Some(root.join(rest))
}

/// The files and folders of a package in which its `//go:embed` patterns start.
fn embedded(code: &str, package: &Path) -> Vec<PathBuf> {
    let lines = code
        .lines()
        .filter_map(|line| line.trim().strip_prefix("//go:embed "));
    let starts = lines.flat_map(str::split_whitespace).flat_map(|pattern| {
        let pattern = pattern.trim_matches(['"', '`']).trim_start_matches("all:");
        let first = wildmatch::WildMatch::new(pattern.split('/').next().unwrap_or(pattern));
        let children = files::children(package).into_iter();
        children.filter(move |path| first.matches(files::name(path)))
    });
    starts.collect()
}

fn compile(job: BuildJob, module: &GoModule) -> Result<Tree> {
    if !module.main.is_dir() {
        let message = format!("`{}` is not a folder", module.main.display());
        return Err(
            Error::usage(message).help("give `main` as the main package's folder, from `source`")
        );
    }
    let declares_main = |line: &str| line.split_whitespace().take(2).eq(["package", "main"]);
    let code = files::children(&module.main)
        .into_iter()
        .filter(|file| is_code(file));
    let code: Vec<_> = code.map(|file| files::read(&file)).collect::<Result<_>>()?;
    // For any other package, `go build -o` succeeds and writes an archive.
    if !code.iter().flat_map(|code| code.lines()).any(declares_main) {
        let message = format!("`{}` has no `package main`", module.main.display());
        return Err(Error::new(message).help("name its folder, as in `main = \"cmd/api\"`"));
    }
    let (tree, program) = job.program()?;
    let mut go = tool::find("go", "install Go; in a workflow, use actions/setup-go")?;
    let architecture = match job.target.architecture {
        Architecture::X86_64 => "amd64",
        Architecture::Arm64 => "arm64",
    };
    go.current_dir(&module.main)
        .env_remove("GOEXPERIMENT")
        .envs([
            ("GOOS", "linux"),
            ("GOARCH", architecture),
            ("GOAMD64", "v1"),
            ("GOARM64", "v8.0"),
            ("CGO_ENABLED", "0"),
            // Set here so that it replaces the machine's own flags.
            ("GOFLAGS", "-trimpath -buildvcs=false"),
        ]);
    go.args([
        "build",
        "-tags=lambda.norpc",
        "-ldflags=-s -w -buildid=",
        "-o",
    ]);
    let advice = [
        (
            "build constraints exclude all",
            "cgo is off and the target is Linux: use a pure Go package, or build with a `command`",
        ),
        (
            "GOTOOLCHAIN=local",
            "install the version of Go that `go.mod` asks for",
        ),
    ];
    let run =
        || tool::run(go.arg(program), "`go build`").map_err(|failure| failure.advise_by(&advice));
    match files::nearest_with(&module.root, &["go.work"]) {
        Some(workspace) => restoring(&workspace.join("go.work.sum"), run)?,
        None => run()?,
    };
    Ok(tree)
}

/// Go adds to `go.work.sum` even in a read-only build, and no flag stops it or moves the file.
fn restoring<T>(file: &Path, build: impl FnOnce() -> Result<T>) -> Result<T> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    let read = || file.exists().then(|| fs_err::read(file)).transpose();
    let before = read()?;
    let built = build();
    if read()? != before {
        before.map_or_else(
            || fs_err::remove_file(file),
            |bytes| fs_err::write(file, bytes),
        )?;
    }
    built
}
