//! Ruby: Bundler installs the gems for Lambda's platform, into the folder where its runtime looks.

mod gemfile;

use std::path::{Path, PathBuf};

use super::project_copy::{self, ProjectCopy};
use super::{BuildJob, Builder, Site, Tree, files, mentions, tool};
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::package::runtimes::{Family, MajorMinor, Runtime, machine};
use crate::ui;

pub use gemfile::has_production_gems;

pub const MANIFESTS: &[&str] = &["Gemfile", "gems.rb"];
/// Where a function's gems are, under a folder for the version of Ruby.
const BUNDLE: &str = "vendor/bundle";

pub struct RubyBundle {
    gemfile: PathBuf,
}

fn is_output(dir: &Path) -> bool {
    dir.ends_with(BUNDLE)
}

/// The Gemfile, the version of Ruby, the platform, `inputs`, and whether the Gemfile can ship.
type GemInstallKey = (PathBuf, String, String, Option<Vec<PathBuf>>, bool);

/// The installs of one run.
#[derive(Default)]
struct GemInstalls(Memo<GemInstallKey, Result<GemInstall>>);

#[derive(Clone)]
struct GemInstall {
    gems: PathBuf,
    /// The files with which `require "bundler/setup"` finds them.
    settings: PathBuf,
}

impl Builder for RubyBundle {
    fn open(site: Site) -> Result<Self> {
        let gemfile = match &site.source.manifest {
            Some(file) if files::name(file) == "gems.locked" => file.with_file_name("gems.rb"),
            Some(file) if files::name(file).ends_with(".lock") => file.with_extension(""),
            Some(file) => file.clone(),
            None => {
                let dir = site.nearest_with(MANIFESTS, "ruby")?;
                dir.join(MANIFESTS[usize::from(dir.join("gems.rb").is_file())])
            }
        };
        Ok(Self { gemfile })
    }

    fn detect(site: Site) -> Result<Option<Self>> {
        if site.folder_with(MANIFESTS, "ruby").is_none() {
            return Ok(None);
        }
        let bundle = Self::open(site)?;
        let has_gems = has_production_gems(&files::read(&bundle.gemfile)?);
        Ok(has_gems.then_some(bundle))
    }

    fn inputs(&self) -> Result<Vec<PathBuf>> {
        let dir = files::parent(&self.gemfile);
        let mut inputs = vec![self.lock_file(), dir.join("vendor/cache")];
        files::reachable([self.gemfile.clone()], |file| {
            let (text, base) = (files::read(file)?, files::parent(file));
            let mut included = Vec::new();
            for line in text
                .lines()
                .map(str::trim)
                .filter(|line| !line.starts_with('#'))
            {
                // `File.join(__dir__, "/lib")` and the like.
                let words = mentions::quoted(line).map(|word| word.trim_start_matches('/'));
                let found: Vec<_> = words
                    .flat_map(|word| mentions::paths(word, &[base]))
                    .collect();
                if line.starts_with("eval_gemfile") {
                    included.extend(found.iter().filter(|path| path.is_file()).cloned());
                } else if line.starts_with("gemspec") && found.is_empty() {
                    inputs.push(base.to_owned());
                }
                inputs.extend(found);
            }
            inputs.push(file.clone());
            Ok(included)
        })?;
        inputs.extend(
            local_gems(&files::read_optional(&self.lock_file())?)
                .map(|path| files::join(dir, path)),
        );
        mentions::drop_outputs(&mut inputs, is_output);
        Ok(inputs)
    }

    fn ships_source(&self) -> bool {
        true
    }

    /// `.bundle` may hold a registry's credentials.
    fn replaced(&self) -> Vec<PathBuf> {
        let names = [BUNDLE, "vendor/cache", ".bundle", "Gemfile", "Gemfile.lock"];
        let beside = names.map(|name| files::parent(&self.gemfile).join(name));
        [self.gemfile.clone(), self.lock_file()]
            .into_iter()
            .chain(beside)
            .collect()
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Ruby)
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        let runtime = Runtime::of(job.target);
        let Some(version) = runtime.version_of(Family::Ruby) else {
            return Err(Error::usage(
                "gems are installed for one version of Ruby, and none is set",
            )
            .help("set a runtime such as `ruby3.4`, or `build = \"none\"` to zip the files as they are"));
        };
        if !self.lock_file().is_file() {
            let gems = format!("the gems of `{}`", files::name(&self.gemfile));
            job.warn_unpinned(&[&gems], "Run `bundle lock`, and commit the file");
        }
        let platform = format!("{}-linux", machine(job.target.architecture));
        let can_ship = self.works_in_zip_of(&job.source.path)?;
        let key = (
            self.gemfile.clone(),
            version.to_string(),
            platform.clone(),
            job.source.inputs.clone(),
            can_ship,
        );
        let install = || self.install(job, version, &platform, can_ship);
        let GemInstall { gems, settings } = job.cache::<GemInstalls>().0.get_now(key, install)?;
        let tree = |dir, to| Tree { dir, to };
        if job.target.is_layer {
            return Ok(vec![tree(gems, format!("ruby/gems/{version}.0"))]);
        }
        let mut trees = vec![tree(gems, format!("{BUNDLE}/ruby/{version}.0"))];
        // A Gemfile of the source's own that is not this one ships, and would clash.
        let own = job.source.path.join("Gemfile");
        if !own.is_file() || self.replaced().contains(&own) {
            trees.push(tree(settings, String::new()));
        }
        Ok(trees)
    }
}

/// The folders of a lock file's `PATH` sections.
fn local_gems(lock: &str) -> impl Iterator<Item = &str> {
    let pairs = lock.lines().zip(lock.lines().skip(1));
    let remotes = pairs.filter(|(heading, _)| *heading == "PATH");
    remotes.filter_map(|(_, line)| line.trim().strip_prefix("remote: "))
}

impl RubyBundle {
    fn lock_file(&self) -> PathBuf {
        match files::name(&self.gemfile) {
            "gems.rb" => self.gemfile.with_file_name("gems.locked"),
            name => self.gemfile.with_file_name(format!("{name}.lock")),
        }
    }

    /// Whether each path in the Gemfile leads to the same files from the top of the zip.
    fn works_in_zip_of(&self, source: &Path) -> Result<bool> {
        let dir = files::parent(&self.gemfile);
        let own = [
            self.gemfile.clone(),
            self.lock_file(),
            dir.join("vendor/cache"),
        ];
        let ships = |path: &PathBuf| dir == source && path.starts_with(source);
        Ok(self
            .inputs()?
            .iter()
            .all(|path| own.contains(path) || ships(path)))
    }

    fn install(
        &self,
        job: BuildJob,
        version: MajorMinor,
        platform: &str,
        can_ship: bool,
    ) -> Result<GemInstall> {
        ui::note(format!("Installing gems for `{}`", job.target.name));
        let mut inputs = self.inputs()?;
        // Not an input of the digest: it is each machine's own.
        inputs.push(self.gemfile.with_file_name(".bundle"));
        let copy = ProjectCopy::of(job, &inputs, is_output)?;
        let (work, gems) = (job.scratch.folder()?, job.scratch.folder()?);
        let script = work.join("bundle.rb");
        fs_err::write(&script, include_str!("bundle.rb"))?;

        let get_ruby = format!(
            "put Ruby {version} on PATH; in a workflow, use ruby/setup-ruby with `ruby-version: \"{version}\"`"
        );
        let ruby = || {
            let mut ruby = tool::find(&format!("ruby{version}"), &get_ruby)
                .or_else(|_| tool::find("ruby", &get_ruby))?;
            // A version manager chooses Ruby by the folder. Bundler goes by the Gemfile's.
            ruby.current_dir(files::parent(&self.gemfile));
            ruby.env_remove("RUBYOPT")
                .env("BUNDLE_GEMFILE", copy.path(&self.gemfile));
            // Debug information would name the folder in which an extension was compiled.
            let flags = std::env::var("MAKEFLAGS").unwrap_or_default();
            ruby.env("MAKEFLAGS", format!("{flags} ARCH_FLAG=-g0"));
            Ok::<_, Error>(ruby)
        };
        let found = tool::run(ruby()?.args(["-e", "print RUBY_VERSION"]), "`ruby`")?;
        if MajorMinor::parse(&found) != Some(version) {
            let message = format!(
                "gems are installed for the Ruby that runs Bundler, which is {found}, and the runtime has {version}"
            );
            return Err(Error::new(message).help(&get_ruby));
        }
        let add_platform =
            format!("run `bundle lock --add-platform {platform}`, and commit the lock file");
        let other_runner = format!(
            "build on an {} Linux runner, or choose a version of the gem that comes precompiled",
            job.target.architecture.as_str()
        );
        let advice: [(&[&str], &str); 5] = [
            (&["only supports platforms"], &add_platform),
            (&["must be compiled on"], &other_runner),
            (
                &["frozen mode", "deployment mode"],
                "run `bundle lock`, and commit the lock file",
            ),
            (
                &["Failed to build gem native extension"],
                "install a C compiler, `make` and the libraries that the gem needs",
            ),
            (
                &[
                    "Could not fetch",
                    "Could not reach",
                    "Authentication is required",
                    "Bad username",
                ],
                "give this machine access to the gem server, as with `BUNDLE_<HOST>`, or commit the gems with `bundle cache`",
            ),
        ];
        let bundle = |step: &str| {
            let mut ruby = ruby()?;
            ruby.arg("-C").arg(copy.path(files::parent(&self.gemfile)));
            ruby.arg(&script)
                .args([step, platform])
                .args([&work, &gems]);
            copy.run(&mut ruby, "Bundler")
                .map_err(|failure| project_copy::advise(failure, &advice))
        };
        bundle("install")?;
        let printed = bundle("export")?;
        let without = printed.lines().last().unwrap_or_default();

        let settings = job.scratch.folder()?;
        let (gemfile, lock) = if can_ship {
            (self.gemfile.clone(), copy.path(&self.lock_file()))
        } else {
            (work.join("Gemfile"), work.join("Gemfile.lock"))
        };
        fs_err::copy(gemfile, settings.join("Gemfile"))?;
        fs_err::copy(lock, settings.join("Gemfile.lock"))?;
        fs_err::create_dir(settings.join(".bundle"))?;
        let config = format!("---\nBUNDLE_PATH: \"{BUNDLE}\"\nBUNDLE_WITHOUT: \"{without}\"\n");
        fs_err::write(settings.join(".bundle/config"), config)?;
        Ok(GemInstall { gems, settings })
    }
}
