//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::aws::identity;
use crate::config::{self, Project, Stack, StorageSettings, Tool};
use crate::deploy::{earlier_config, role_access};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::report;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ProjectFlags {
    /// The config file [default: the nearest lambdaseal.toml, up to the repository's root]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub storage: StorageSettings,
}

impl ProjectFlags {
    pub fn load(&self) -> Result<Project> {
        let project = config::load(self.config.as_deref(), &self.storage)?;
        let has_role = |stack: &Stack| stack.plan_role.is_some() || stack.apply_role.is_some();
        if project.stacks.iter().any(has_role) {
            identity::keep_from_builds();
        }
        Ok(project)
    }

    /// Like [`Self::load`], with the stacks of an earlier commit if the config does not load. Then it
    /// also gives the error.
    pub fn load_for_rollback(&self) -> Result<(Project, Option<Error>)> {
        let error = match self.load() {
            Ok(project) => return Ok((project, None)),
            Err(error) => error,
        };
        let file = config::locate(self.config.as_deref())?;
        match file.and_then(|file| earlier_config::find(&file, &self.storage)) {
            Some(project) => Ok((project, Some(error))),
            None => Err(error),
        }
    }
}

#[derive(clap::Args)]
pub struct ParallelFlag {
    /// How many stacks to plan at once [default: 4 with skip_unchanged, else 1]
    #[arg(long, value_name = "NUMBER")]
    parallel: Option<NonZeroUsize>,
}

impl ParallelFlag {
    pub fn at_once(&self, project: &Project) -> NonZeroUsize {
        let default = if project.skip_unchanged {
            NonZeroUsize::new(4)
        } else {
            None
        };
        self.parallel.or(default).unwrap_or(NonZeroUsize::MIN)
    }
}

/// What a command does to a stack, which decides the role that it uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackWork {
    Plan,
    Apply,
    /// Like [`Self::Apply`], for stacks in any order: a repair, or one plan by its id.
    ApplyAlone,
}

impl StackWork {
    /// Makes the stack use this work's role.
    pub fn give_role(self, mut stack: Stack) -> Stack {
        if self != Self::Plan {
            stack.role = stack.apply_role.clone();
        }
        stack
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct StackFlags {
    /// A stack of the config; repeat it for more [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub stack: Vec<String>,
    /// A Terraform root or Terragrunt unit that need not be in a config
    #[arg(long, value_name = "DIR")]
    pub stack_dir: Option<PathBuf>,
    /// The tool to run [default: detected]
    #[arg(long, help_heading = "Stack settings")]
    pub tool: Option<Tool>,
    /// The Terraform workspace
    #[arg(long, value_name = "NAME", help_heading = "Stack settings")]
    pub workspace: Option<String>,
    /// A file of variables; repeatable
    #[arg(long, value_name = "FILE", help_heading = "Stack settings")]
    pub var_file: Vec<String>,
    /// A variable; repeatable
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Stack settings")]
    pub var: Vec<String>,
    /// A backend setting, or a file of them; repeatable
    #[arg(long, value_name = "KEY=VALUE|FILE", help_heading = "Stack settings")]
    pub backend_config: Vec<String>,
    /// How long an apply waits for the state lock [default: 5m]
    #[arg(long, value_name = "DURATION", help_heading = "Stack settings")]
    pub lock_timeout: Option<String>,
    /// One more argument for the tool's `init`; repeatable
    #[arg(
        long,
        value_name = "ARG",
        allow_hyphen_values = true,
        help_heading = "Stack settings"
    )]
    pub init_arg: Vec<String>,
    /// One more argument for the tool's `plan`; repeatable
    #[arg(
        long,
        value_name = "ARG",
        allow_hyphen_values = true,
        help_heading = "Stack settings"
    )]
    pub plan_arg: Vec<String>,
    /// One more argument for the tool's `apply`; repeatable
    #[arg(
        long,
        value_name = "ARG",
        allow_hyphen_values = true,
        help_heading = "Stack settings"
    )]
    pub apply_arg: Vec<String>,
    /// An ADDRESS.ATTRIBUTE pattern whose value changes at every plan; repeatable
    #[arg(long, value_name = "PATTERN", help_heading = "Stack settings")]
    pub ignore: Vec<String>,
    /// An address pattern that no plan may destroy or replace; repeatable
    #[arg(long, value_name = "PATTERN", help_heading = "Stack settings")]
    pub protect: Vec<String>,
}

impl StackFlags {
    /// The named stacks, else all of them, in `after` order and with the flags applied.
    pub fn select(&self, project: &Project) -> Result<Vec<Stack>> {
        let stacks = self.choose(project)?.into_iter();
        stacks.map(|stack| self.apply(stack)).collect()
    }

    /// Like [`Self::select`], with each stack's role for the work. If no stack was named, those
    /// whose role does not trust this job are reported and left out.
    pub async fn reachable(&self, project: &Project, work: StackWork) -> Result<Vec<Stack>> {
        let stacks = self.select(project)?.into_iter();
        let stacks = stacks.map(|stack| work.give_role(stack)).collect();
        if !self.stack.is_empty() {
            return Ok(stacks);
        }
        let (stacks, left_out) = role_access::split(stacks, work == StackWork::Apply).await;
        report::role_access::left_out(&left_out)?;
        Ok(stacks)
    }

    /// For a command that is given one plan.
    pub fn select_one(&self, project: &Project) -> Result<Stack> {
        let mut stacks = self.select(project)?;
        if stacks.len() > 1 {
            let names: Vec<&str> = stacks.iter().map(|stack| stack.name.as_str()).collect();
            return Err(
                Error::usage("cannot tell which stack is meant").help(format!(
                    "pass `--stack` with one of `{}`",
                    names.join("`, `")
                )),
            );
        }
        Ok(stacks.remove(0))
    }

    fn choose(&self, project: &Project) -> Result<Vec<Stack>> {
        let names: Vec<&str> = self.stack.iter().map(|name| name.trim()).collect();
        if self.stack_dir.is_some() || project.stacks.is_empty() {
            return match names[..] {
                [] => Ok(vec![self.in_folder(project, None)?]),
                [name] => Ok(vec![self.in_folder(project, Some(Name::new(name)?))?]),
                _ => Err(Error::usage("several stacks are named for one folder")
                    .help("pass `--stack` once, or list the stacks in `lambdaseal.toml`")),
            };
        }
        let stacks = config::pick("stack", &self.stack, &project.stacks, |stack| &stack.name)?;
        Ok(stacks.into_iter().cloned().collect())
    }

    /// The stack in `--stack-dir`, or in the working directory.
    fn in_folder(&self, project: &Project, name: Option<Name>) -> Result<Stack> {
        let here = config::working_dir()?;
        let dir = config::absolute(&here, self.stack_dir.clone().unwrap_or_default());
        let is_meant = |stack: &&Stack| match &name {
            Some(name) => stack.name == *name,
            None => {
                stack.dir == dir && (self.workspace.is_none() || stack.workspace == self.workspace)
            }
        };
        match project.stacks.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [] => {}
            [stack] => {
                return Ok(Stack {
                    dir,
                    ..stack.clone()
                });
            }
            [one, other, ..] => {
                let (one, other) = (&one.name, &other.name);
                return Err(
                    Error::usage(format!("`{one}` and `{other}` share that folder"))
                        .help("pass `--stack` to say which is meant"),
                );
            }
        }
        // Named from the repository's root, so that it is the same from any working directory.
        let repository = project.repository();
        let folder = match &self.stack_dir {
            Some(typed) => dir.strip_prefix(&repository).unwrap_or(typed),
            None => "".as_ref(),
        };
        let workspace = self.workspace.as_deref().filter(|name| *name != "default");
        let described = format!("{} {}", folder.display(), workspace.unwrap_or_default());
        let name = name.unwrap_or_else(|| Name::nearest(&described));
        Ok(Stack::new(name, dir, project.storage.clone()))
    }

    fn apply(&self, mut stack: Stack) -> Result<Stack> {
        stack.tool = self.tool.or(stack.tool);
        stack.workspace = self.workspace.clone().or(stack.workspace);
        stack.lock_timeout = self.lock_timeout.clone().or(stack.lock_timeout);
        stack.add_files(
            &config::working_dir()?,
            &self.var_file,
            &self.backend_config,
        );
        for (index, setting) in self.var.iter().enumerate() {
            // The text may be a secret, so the error gives its position instead.
            let (name, value) = setting.split_once('=').ok_or_else(|| {
                Error::usage(format!("`--var` number {} has no `=`", index + 1))
                    .help("write it as `NAME=VALUE`")
            })?;
            stack.vars.insert(name.trim().to_owned(), value.to_owned());
        }
        stack.init_args.extend_from_slice(&self.init_arg);
        stack.plan_args.extend_from_slice(&self.plan_arg);
        stack.apply_args.extend_from_slice(&self.apply_arg);
        stack.ignore.extend_from_slice(&self.ignore);
        stack.protect.extend_from_slice(&self.protect);
        Ok(stack)
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    const CONFIG: &str = "[stacks.app]\ndir = 'app'\nafter = ['net']\nvars = { a = 1, b = 2 }\n\
                          [stacks.net]\ndir = 'net'";

    fn select(config: &str, args: &str) -> Result<Vec<Stack>> {
        let project = config::from_text("/project/lambdaseal.toml".as_ref(), config.into())?;
        let parser = StackFlags::augment_args(clap::Command::new("test").no_binary_name(true));
        let matches = parser
            .try_get_matches_from(args.split_whitespace())
            .unwrap();
        StackFlags::from_arg_matches(&matches)
            .unwrap()
            .select(&project)
    }

    #[test]
    fn stacks_are_chosen_by_name_or_by_folder() {
        for (config, args, expected) in [
            (CONFIG, "", "net app"),
            (CONFIG, "--stack app,net", "net app"),
            (CONFIG, "--stack-dir /project/app/", "app"),
            (CONFIG, "--stack-dir /project/a/b --workspace eu", "a-b-eu"),
            ("", "", "default"),
            ("", "--stack label", "label"),
        ] {
            let stacks = select(config, args).unwrap();
            let names = stacks.iter().map(|stack| stack.name.as_str());
            assert!(names.eq(expected.split(' ')), "{args}");
        }
        let error = select(CONFIG, "--stack ap").unwrap_err().to_string();
        assert!(error.contains("did you mean `app`?"), "{error}");
    }

    #[test]
    fn a_flag_beats_the_file_and_a_bad_variable_is_not_echoed() {
        let stacks = select(CONFIG, "--stack app --var b=x=y").unwrap();
        assert!(stacks[0].vars.values().eq(["1", "x=y"]));
        let error = select(CONFIG, "--var hunter2").unwrap_err().to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }
}
