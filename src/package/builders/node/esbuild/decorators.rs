//! TypeScript's `emitDecoratorMetadata`, which NestJS, TypeORM and tsyringe rely on.
//!
//! The metadata is made of types, which esbuild does not know. So the project's own `tsc` compiles
//! the files that have decorators, and esbuild is shown the result in their place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::super::imports::is_typescript;
use super::super::install::NodeInstall;
use super::super::package_json;
use super::super::tsconfig::{self, TsConfig};
use super::program::{self, Esbuild};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::package::builders::{BuildJob, files, tool};
use crate::package::runtimes::MajorMinor;

/// The first that can leave both `import` and `require` as they are written.
const OLDEST: MajorMinor = MajorMinor(5, 4);
/// The first that can skip checking the types.
const WITH_NO_CHECK: MajorMinor = MajorMinor(5, 6);

/// Compiled code, by the file of the install that it stands for.
#[derive(Default)]
pub struct Compiled(BTreeMap<PathBuf, String>);

pub struct DecoratorCompiler<'a> {
    pub job: BuildJob<'a>,
    pub install: &'a NodeInstall,
    pub esbuild: &'a Esbuild,
    /// The folder of the `typescript` package, if the project has it.
    pub typescript: Option<PathBuf>,
}

impl DecoratorCompiler<'_> {
    /// Compiles those of the user's files that need it. `only_config` is what `--tsconfig` names.
    pub fn compile(&self, code: &[PathBuf], only_config: Option<&Path>) -> Result<Compiled> {
        let mut by_config = BTreeMap::<_, Vec<_>>::new();
        let copy = |path: &Path| files::mirrored(&self.install.dir, path);
        for file in code {
            if is_typescript(file)
                && !files::name(file).contains(".d.")
                && let Some(config) = tsconfig::file_for(file, only_config)
            {
                by_config.entry(copy(&config)).or_default().push(copy(file));
            }
        }
        let mut compiled = Compiled::default();
        for (file, sources) in by_config {
            let installed = |package: &str| self.install.resolve(&file, package);
            let config = TsConfig::read(&file, &installed)?;
            let is_on = |option: &str| config.options.get(option) == Some(&Value::Bool(true));
            if !is_on("emitDecoratorMetadata") || !is_on("experimentalDecorators") {
                continue;
            }
            let decorated = self.with_decorators(&file, sources)?;
            if !decorated.is_empty() {
                compiled.0.extend(self.run_tsc(&config, decorated)?);
            }
        }
        Ok(compiled)
    }

    fn with_decorators(&self, config: &Path, sources: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let mut suspects = Vec::new();
        for file in sources {
            if file.is_file() && program::contains(&file, &["@"])? {
                suspects.push(file);
            }
        }
        let arguments = [format!("--tsconfig={}", config.display())];
        let found =
            (self.esbuild).files_that_give(self.job, &suspects, &arguments, "__decorateClass(");
        // A file that does not parse may be one that is never bundled. If it is, esbuild will say so.
        Ok(found.or_log("look for decorators").unwrap_or(suspects))
    }

    fn run_tsc(&self, config: &TsConfig, sources: Vec<PathBuf>) -> Result<Vec<(PathBuf, String)>> {
        let (typescript, version) = self.typescript()?;
        let work = self.job.scratch.folder()?;
        let (settings, out) = (work.join("tsconfig.json"), work.join("out"));
        let mut options = json!({
            "rootDir": self.install.dir, "outDir": out, "outFile": null,
            "module": "preserve", "moduleResolution": "bundler", "importHelpers": false,
            "noEmit": false, "noEmitOnError": false, "emitDeclarationOnly": false,
            "composite": false, "incremental": false, "declaration": false, "declarationMap": false,
            "sourceMap": true, "inlineSources": true, "inlineSourceMap": false,
            "sourceRoot": null, "mapRoot": null, "skipLibCheck": true, "types": [],
        });
        if version >= WITH_NO_CHECK {
            options["noCheck"] = true.into();
        }
        // In ES5, its default, a class cannot extend one that esbuild has left as it is.
        let target = config.options.get("target").and_then(Value::as_str);
        if target.is_none_or(|target| target.eq_ignore_ascii_case("es5")) {
            options["target"] = "es2021".into();
        }
        let extends = &config.files[0];
        let project = json!({ "extends": extends, "compilerOptions": options, "files": sources, "include": [] });
        fs_err::write(&settings, project.to_string())?;

        let mut node = tool::find(
            "node",
            "install Node.js; in a workflow, use actions/setup-node",
        )?;
        node.arg(typescript.join("bin/tsc"))
            .arg("--project")
            .arg(settings);
        // It fails for a fault in the types too, and still writes the code. Types are not checked here.
        let failure = tool::run(&mut node, "`tsc`").err();
        let mut compiled = Vec::new();
        for source in sources {
            let inside = source.strip_prefix(&self.install.dir).unwrap_or(&source);
            let Some(output) = output_of(&out.join(inside)) else {
                let nothing =
                    || Error::new(format!("`tsc` did not compile `/{}`", inside.display()));
                return Err(failure.map_or_else(nothing, Error::from));
            };
            let code = with_source_map(&output, files::name(&source))?;
            compiled.push((source, code));
        }
        Ok(compiled)
    }

    fn typescript(&self) -> Result<(&Path, MajorMinor)> {
        if let Some(dir) = &self.typescript
            && let Some(version) = package_json::read(dir)?["version"].as_str()
            && let Some(version) = MajorMinor::parse(version).filter(|version| *version >= OLDEST)
        {
            return Ok((dir, version));
        }
        Err(Error::new(format!(
            "`emitDecoratorMetadata` in `tsconfig.json` needs TypeScript {OLDEST} or later, since esbuild cannot emit that"
        ))
        .help("run `npm install --save-dev typescript@5`, and commit the lock file. If no library reads the metadata, turn that option off"))
    }
}

/// The file that `tsc` wrote for a source, given that source's path under the output folder.
fn output_of(source: &Path) -> Option<PathBuf> {
    let endings: &[&str] = match source.extension()?.to_str()? {
        "mts" => &["mjs"],
        "cts" => &["cjs"],
        _ => &["js", "jsx"],
    };
    let mut outputs = endings.iter().map(|ending| source.with_extension(ending));
    outputs.find(|file| file.is_file())
}

/// The compiled code with its map inside it, so that a bundle's map leads back to the source.
fn with_source_map(output: &Path, source_name: &str) -> Result<String> {
    let mut map = files::manifest_as(&output.with_added_extension("map"), "json")?;
    map["sources"] = json!([source_name]);
    let map = BASE64_STANDARD.encode(map.to_string());
    let comment = "//# sourceMappingURL=";
    let code = files::read(output)?;
    let code = code.rsplit_once(comment).map_or(&*code, |(code, _)| code);
    Ok(format!(
        "{code}{comment}data:application/json;base64,{map}\n"
    ))
}

impl Compiled {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Runs `bundle` while the compiled code is in place of the sources. The caller keeps other
    /// builds out meanwhile, and they find the sources again afterwards.
    pub fn in_place<T>(&self, job: BuildJob, bundle: impl FnOnce() -> Result<T>) -> Result<T> {
        let aside = job.scratch.folder()?;
        let (mut kept, new) = (Vec::new(), aside.join("new"));
        let result = self.0.iter().try_for_each(|(file, code)| {
            let original = aside.join(kept.len().to_string());
            fs_err::hard_link(file, &original)?;
            kept.push((original, file));
            // Not written in place: the file may have other links, in a tree that ships.
            fs_err::write(&new, code)?;
            fs_err::rename(&new, file)
        });
        let result = result.map_err(Error::from).and_then(|()| bundle());
        for (original, file) in kept {
            fs_err::rename(original, file)?;
        }
        result
    }
}
