//! Runs esbuild until it gives a bundle that can work. For most functions, that is once.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::super::install::NodeInstall;
use super::super::package_json::{self, Formats, package_of};
use super::super::prisma;
use super::metafile::{ImportKind, Metafile};
use super::program::{self, Esbuild};
use super::unbundled::Unbundled;
use super::{EsbuildBundle, arguments};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::package::builders::{BuildJob, files, tool};
use crate::package::warnings::Warning;

/// What takes the place of `import.meta` in CommonJS, where esbuild would leave it empty.
const IMPORT_META: &str = "__bundleImportMeta";
const IMPORT_META_CODE: &str = r#"const { pathToFileURL } = require("url");
const url = pathToFileURL(__filename).href;
export const __bundleImportMeta = {
  url,
  filename: __filename,
  dirname: __dirname,
  resolve: (name) => (name[0] === "." ? new URL(name, url) : pathToFileURL(require.resolve(name))).href,
};
"#;

/// A finished bundle.
pub struct Bundled<'a> {
    pub dir: PathBuf,
    pub metafile: Metafile,
    pub unbundled: Unbundled<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BundleFormat {
    CommonJs,
    Module,
    /// An ES module in place of CommonJS, for the sake of a package that ships beside it.
    ModuleForAPackage,
}

pub struct Bundler<'a> {
    job: BuildJob<'a>,
    bundle: &'a EsbuildBundle,
    install: &'a NodeInstall,
    esbuild: &'a Esbuild,
    /// The copy of the function's folder, in which esbuild runs.
    dir: PathBuf,
    entry: PathBuf,
    /// A source map holds paths from here to the sources, so these must not vary.
    out: PathBuf,
}

impl<'a> Bundler<'a> {
    pub fn new(
        job: BuildJob<'a>,
        bundle: &'a EsbuildBundle,
        install: &'a NodeInstall,
        esbuild: &'a Esbuild,
    ) -> Self {
        let dir = files::mirrored(&install.dir, &bundle.dir);
        Self {
            job,
            bundle,
            install,
            esbuild,
            entry: files::mirrored(&install.dir, &bundle.entry.file),
            out: dir.join(".lambdaseal").join(job.target.name.as_str()),
            dir,
        }
    }

    pub fn run(self) -> Result<Bundled<'a>> {
        let mut unbundled =
            Unbundled::new(self.job, self.esbuild, self.install, &self.bundle.project);
        let mut format = self.own_format()?;
        let (metafile, warnings) = loop {
            let report = self.job.scratch.folder()?.join("metafile.json");
            let ask = [format!("--metafile={}", report.display())];
            match self.run_once(format, &unbundled.names, &ask)? {
                Err(failure) if unbundled.learn_from_failure(&failure) => {}
                Err(failure) => return Err(advise(failure)),
                Ok(warnings) => {
                    let metafile = Metafile::read(&report, &self.dir)?;
                    if !unbundled.learn_from(&metafile)?
                        && !self.allow_for_modules(&metafile, &mut unbundled, &mut format)?
                    {
                        break (metafile, warnings);
                    }
                }
            }
        };
        // Only a bundle that needs a shim gets one, so that the others keep their bytes.
        let shims = match format {
            BundleFormat::CommonJs => self.shim_import_meta()?,
            _ => self.shim_commonjs_imports(&metafile, &unbundled)?,
        };
        if !shims.is_empty() {
            self.run_once(format, &unbundled.names, &shims)?
                .map_err(advise)?;
        }
        if !warnings.is_empty() {
            let message = format!("esbuild warns:\n{warnings}");
            self.job.warn_about(Warning::Esbuild, message);
        }
        Ok(Bundled {
            dir: self.out,
            metafile,
            unbundled,
        })
    }

    /// The format that the settings and the entry file give.
    fn own_format(&self) -> Result<BundleFormat> {
        let (source, entry) = (self.job.source, &self.bundle.entry.file);
        let package = match files::nearest_with(files::parent(entry), &[package_json::FILE]) {
            Some(dir) if source.manifest.is_none() => package_json::read(dir)?,
            _ => self.bundle.project.manifest.clone(),
        };
        if arguments::is_module(source, files::name(entry), package["type"].as_str()) {
            Ok(BundleFormat::Module)
        } else {
            Ok(BundleFormat::CommonJs)
        }
    }

    /// Fills the output folder anew, and returns esbuild's warnings.
    fn run_once(
        &self,
        format: BundleFormat,
        unbundled: &BTreeSet<String>,
        more: &[String],
    ) -> Result<Result<String, tool::BuildToolFailure>> {
        if self.out.exists() {
            fs_err::remove_dir_all(&self.out)?;
        }
        let mut command = self.esbuild.command();
        // Code outside the project's folder finds its packages this way.
        let homes = [
            self.install.home_of(&self.bundle.project),
            self.install.root.clone(),
        ];
        let packages = std::env::join_paths(homes.map(|home| home.join("node_modules")));
        let packages = packages.or_log("put the project's packages on NODE_PATH");
        command.current_dir(&self.dir);
        command.env("NODE_PATH", packages.unwrap_or_default());
        let output = &self.bundle.entry.output;
        command.arg(format!("{output}={}", self.entry.display()));
        let is_module = format != BundleFormat::CommonJs;
        if is_module {
            command.arg("--out-extension:.js=.mjs");
        } else {
            command.arg(format!("--define:import.meta={IMPORT_META}"));
        }
        if format == BundleFormat::ModuleForAPackage {
            // The code was written for CommonJS, and may ask whether `require.main === module`.
            command.arg("--define:module={}");
        }
        command.arg("--loader:.node=copy");
        command.args(unbundled.iter().map(|name| format!("--external:{name}")));
        command.args(arguments::options(
            self.job.target,
            self.job.source,
            is_module,
        ));
        command
            .args(more)
            .arg(format!("--outdir={}", self.out.display()));
        Ok(tool::run_for_warnings(&mut command, "esbuild"))
    }

    /// Lambda's `require` cannot load an ES module. So for such a package beside it, the bundle
    /// becomes an ES module too; if it cannot, the package goes back in. Returns whether either happened.
    fn allow_for_modules(
        &self,
        metafile: &Metafile,
        unbundled: &mut Unbundled,
        format: &mut BundleFormat,
    ) -> Result<bool> {
        let is_required = |kind| match kind {
            ImportKind::RequireCall => true,
            ImportKind::ImportStatement => *format == BundleFormat::CommonJs,
            ImportKind::Other => false,
        };
        let mut imports = unbundled.imports_of(Formats::Module, metafile)?.into_iter();
        let Some((path, kind)) = imports.find(|(_, kind)| is_required(*kind)) else {
            return Ok(false);
        };
        // Others import a layer's bundle by its name, and CommonJS would lose its exports.
        let can_change = !self.job.target.is_layer
            && !arguments::name_a_format(self.job.source)
            && metafile.is_module(&self.entry);
        if kind == ImportKind::ImportStatement && can_change {
            *format = BundleFormat::ModuleForAPackage;
            return Ok(true);
        }
        let name = package_of(path);
        unbundled.bundle_after_all(name);
        self.job.warn_about(
            Warning::BundledWithoutFiles,
            format!(
                "`{name}` may open files of its own, and is bundled without them, because `require` \
                 cannot load an ES module beside the bundle. Load it with `await import()`, or if \
                 it works as it is, set `external = [\"!{name}\"]`"
            ),
        );
        Ok(true)
    }

    /// The argument that gives `import.meta` a value, if the bundle uses it.
    fn shim_import_meta(&self) -> Result<Vec<String>> {
        for file in files::list(&self.out)? {
            if program::contains(&self.out.join(file), &[IMPORT_META])? {
                let shim = self.write_shim("import-meta.js", IMPORT_META_CODE)?;
                return Ok(vec![format!("--inject:{}", shim.display())]);
            }
        }
        Ok(Vec::new())
    }

    /// The arguments that make an ES module `require` the CommonJS packages beside it.
    ///
    /// Node's `import` finds only some of such a package's names, and the code relies on esbuild's,
    /// which finds them all: `import { Database } from "sqlite3"` works only there.
    fn shim_commonjs_imports(
        &self,
        metafile: &Metafile,
        unbundled: &Unbundled,
    ) -> Result<Vec<String>> {
        let imports = unbundled.imports_of(Formats::CommonJs, metafile)?;
        let paths: BTreeSet<_> = imports.into_iter().map(|(path, _)| path).collect();
        let mut aliases = Vec::new();
        for (number, path) in paths.into_iter().enumerate() {
            // esbuild would follow a plain `require`, through the alias and back to this file.
            let name = serde_json::Value::from(path);
            let code = format!("const load = require;\nmodule.exports = load({name});\n");
            let shim = self.write_shim(&format!("require-{number}.cjs"), &code)?;
            aliases.push(format!("--alias:{path}={}", shim.display()));
        }
        Ok(aliases)
    }

    fn write_shim(&self, name: &str, code: &str) -> Result<PathBuf> {
        let folder = self.out.with_added_extension("shims");
        fs_err::create_dir_all(&folder)?;
        fs_err::write(folder.join(name), code)?;
        Ok(folder.join(name))
    }
}

fn advise(failure: tool::BuildToolFailure) -> Error {
    let advice = [
        (".prisma/client", prisma::ADVICE),
        (
            "Top-level await",
            "set `\"type\": \"module\"` in `package.json`, or `esbuild_args = [\"--format=esm\"]`",
        ),
        (
            "\"outfile\"",
            "remove `--outfile` from `esbuild_args`: the bundle gets the path that the handler names",
        ),
        // The first byte of UTF-16, which TypeScript's own compiler reads.
        (r#"Unexpected "\xff""#, "save that file as UTF-8"),
        (
            "Could not resolve",
            "add a missing package to `package.json`, and build a local package or make a generated file in an earlier step. If the file exists, name it in `inputs`",
        ),
    ];
    failure.advise_by(&advice)
}
