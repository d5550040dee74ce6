use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::flags::ProjectFlags;
use crate::config::{self, Architecture, Build, Check, Code, Project, Source, Stack, Target};
use crate::deploy::artifacts::earlier;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package::{self, Packaged, handoff};
use crate::report;
use crate::store::Store;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct PackageArgs {
    /// One function's folder, file or ready-made zip; no config file is read
    dir: Option<PathBuf>,
    #[command(flatten)]
    function: FunctionFlags,
    /// Package only this function or layer of the config; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Of the stacks with a bucket of their own, copy only to this one; repeatable. With --deployed, the stack to read
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    stack: Vec<String>,
    /// Install all dependencies, and take none from a deployed zip
    #[arg(long)]
    all: bool,
    /// Build twice, in different places, and fail if any file differs
    #[arg(long)]
    check_reproducible: bool,
    /// Build nothing, and write the variables from what a stack runs
    #[arg(long)]
    deployed: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

#[derive(Default, PartialEq, clap::Args)]
struct FunctionFlags {
    /// With DIR: the function's name [default: that of DIR]
    #[arg(long)]
    name: Option<String>,
    /// With DIR: the Lambda runtime, such as python3.13
    #[arg(long)]
    runtime: Option<String>,
    /// With DIR: the Lambda handler, such as app.handler
    #[arg(long)]
    handler: Option<String>,
    /// With DIR: the architecture [default: x86_64]
    #[arg(long)]
    architecture: Option<Architecture>,
    /// With DIR: the builder [default: detected]
    #[arg(long)]
    build: Option<Build>,
    /// With DIR: files to leave out, in gitignore syntax; repeatable
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Turn off a check before upload; repeatable
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    skip_check: Vec<Check>,
}

pub async fn run(args: PackageArgs) -> Result<()> {
    let project = args.project()?;
    if args.deployed {
        if args.dir.is_some() || !args.only.is_empty() || args.check_reproducible {
            return Err(Error::usage("`--deployed` builds nothing")
                .help("leave out the folder, `--only` and `--check-reproducible`"));
        }
        return super::package_deployed::run(project, args.stack, args.json).await;
    }
    let targets = chosen_targets(&project, &args.only)?;
    let stacks = stacks_with_buckets(&project, &args.stack).await?;
    let store = Store::of_project(&project).await?;

    let in_full = args.all || args.check_reproducible;
    let earlier = earlier::of_project(&project, &targets, &store, in_full).await;

    let title = format!("Packaging {}", text::count(targets.len(), "artifact"));
    let group = ui::group(title);
    let packaged = if args.check_reproducible {
        package::package_twice(&project, &targets, &store, earlier).await?
    } else {
        package::package(&project, &targets, &store, earlier).await?
    };
    let packaged = package::upload_regional(&project, packaged, &store).await?;
    let mut copies = Vec::new();
    for stack in &stacks {
        copies.push((Some(stack), copy_for(&project, stack, &packaged).await?));
    }
    drop(group);

    // With one `--stack` that has its own bucket, the result describes that bucket.
    let shown = usize::from(args.stack.len() == 1 && copies.len() == 1);
    copies.insert(0, (None, packaged));
    let mut written = Vec::new();
    for (stack, packaged) in &copies {
        let artifacts = packaged.iter();
        let artifacts = artifacts.map(|(name, built)| (name.clone(), built.artifact.clone()));
        let artifacts = artifacts.collect();
        written.push((handoff::write(&project, *stack, &artifacts)?, artifacts));
    }
    let ((_, packaged), (tfvars, artifacts)) = (&copies[shown], &written[shown]);
    handoff::publish(artifacts, tfvars)?;
    report::package::summarize(packaged)?;
    if store.bucket().is_none() && copies.len() == 1 {
        say_that_the_store_is_local();
    }
    if args.json {
        let mut result = json!({ "artifacts": packaged });
        let verdicts = package::start_check::verdicts(&project, artifacts);
        if !verdicts.is_empty() {
            result["start_checks"] = json!(verdicts);
        }
        return ui::print_json(&result);
    }
    report::package::print(packaged);
    ui::note(format!("Variables for Terraform: {}", tfvars.display()));
    Ok(())
}

/// In a workflow this is most often a repository variable that was never set.
fn say_that_the_store_is_local() {
    let fact = "No bucket is set, so the zips are in `.lambdaseal/store`";
    if ui::in_actions() {
        ui::warn(format!(
            "{fact}, which Lambda cannot read. To upload them, set `bucket`."
        ));
    } else {
        ui::note(format!("{fact}."));
    }
}

impl PackageArgs {
    fn project(&self) -> Result<Project> {
        let flags = &self.function;
        let mut project = match &self.dir {
            Some(_) if self.project.config.is_some() => {
                return Err(Error::usage("a folder and a config cannot both be given")
                    .help("to package one function of the config, pass `--only NAME`"));
            }
            Some(dir) => {
                let mut project = config::without_file(&self.project.storage)?;
                let target = flags.target(&config::absolute(&project.root, dir))?;
                project.targets.insert(target.name.clone(), target);
                project
            }
            None if flags.describe_a_function() => {
                return Err(
                    Error::usage("the flags describe a function, but no folder is given")
                        .help("run `lambdaseal package DIR`, or set them in `lambdaseal.toml`"),
                );
            }
            None => self.project.load()?,
        };
        for target in project.targets.values_mut() {
            target.skip_checks.extend(&flags.skip_check);
        }
        Ok(project)
    }
}

impl FunctionFlags {
    fn describe_a_function(&self) -> bool {
        let general = Self {
            skip_check: self.skip_check.clone(),
            ..Self::default()
        };
        *self != general
    }

    fn target(&self, path: &Path) -> Result<Target> {
        if path.join(config::FILE_NAME).is_file() {
            ui::warn("the folder's `lambdaseal.toml` is not read; to use it, pass `--config`");
        }
        let own_name = if path.is_dir() {
            path.file_name()
        } else {
            path.file_stem()
        };
        Ok(Target {
            name: match &self.name {
                Some(name) => Name::new(name)?,
                None => Name::nearest(&own_name.unwrap_or_default().to_string_lossy()),
            },
            is_layer: false,
            code: Code::Source(Source {
                path: path.to_owned(),
                exclude: self.exclude.clone(),
                build: self.build,
                ..Source::default()
            }),
            runtime: config::given(&self.runtime).map(Into::into),
            handler: config::given(&self.handler).map(Into::into),
            architecture: self.architecture.unwrap_or_default(),
            region: None,
            layers: Vec::new(),
            skip_checks: Vec::new(),
            start_check: false,
            env: Default::default(),
        })
    }
}

fn chosen_targets<'a>(project: &'a Project, only: &[String]) -> Result<Vec<&'a Target>> {
    if project.targets.is_empty() {
        return Err(match &project.file {
            Some(file) => Error::usage(format!("`{}` has no functions or layers", file.display()))
                .help("add a `[functions.NAME]` table with a `source`"),
            None => Error::usage("there is nothing to package: no `lambdaseal.toml` was found")
                .help("run `lambdaseal package DIR` for one function, or `lambdaseal init`"),
        });
    }
    let targets = project.targets.values();
    config::pick("function or layer", only, targets, |target| &target.name)
}

async fn stacks_with_buckets(project: &Project, named: &[String]) -> Result<Vec<Stack>> {
    // With no stacks in the config, `--stack` is a label that is meant for other commands.
    let named = if project.stacks.is_empty() {
        &[]
    } else {
        named
    };
    let stacks = config::pick("stack", named, &project.stacks, |stack| &stack.name)?;
    let mut stacks: Vec<Stack> = stacks.into_iter().cloned().collect();
    if named.is_empty() && stacks.iter().any(|stack| stack.storage != project.storage) {
        let left_out;
        (stacks, left_out) = crate::deploy::role_access::split(stacks, false).await;
        report::role_access::left_out(&left_out)?;
    }
    stacks.retain(|stack| stack.storage != project.storage);
    Ok(stacks)
}

async fn copy_for(
    project: &Project,
    stack: &Stack,
    packaged: &BTreeMap<Name, Packaged>,
) -> Result<BTreeMap<Name, Packaged>> {
    let store = &Store::of_stack(project, stack).await?;
    let copies = stream::iter(packaged).map(|(name, built)| async move {
        Result::<_>::Ok((name.clone(), package::upload_to(built, name, store).await?))
    });
    let copies = copies.buffer_unordered(package::REQUESTS_AT_ONCE);
    let copies =
        async { package::upload_regional(project, copies.try_collect().await?, store).await };
    copies.await.map_err(|error| {
        error
            .within(format!("cannot copy to the bucket of `{}`", stack.name))
            .detail("No outputs were written.")
    })
}
