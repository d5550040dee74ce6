//! Writes the GitHub workflows for a config, from templates.

mod additions;
mod caches;
mod chain;
mod header;
mod jobs;
mod setup;
mod template;

use std::path::{Path, PathBuf};

use super::files::{FileAction, InitFile};
use super::git::OriginRemote;
use super::scan::{self, RepositoryFiles, Tools};
use super::{InitRequest, git};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::text;
use additions::Additions;
use caches::CacheAccess;
use header::{Choices, Generated};
use template::{TemplateValues, quoted};

const DEPLOY: &str = include_str!("templates/deploy.yml");
const DRIFT: &str = include_str!("templates/drift.yml");
const COMMENTS: &str = include_str!("templates/comments.yml");

const ACTION: &str = concat!("lambdaseal/lambdaseal@v", env!("CARGO_PKG_VERSION"));

const LARGEST_WORKFLOW: u64 = 5_000_000;

pub struct Workflows {
    pub files: Vec<InitFile>,
    /// The branch that deploys.
    pub branch: String,
    /// What the user should know about them.
    pub notes: Vec<String>,
}

pub fn render(
    tree: &RepositoryFiles,
    tools: &Tools,
    project: &Project,
    request: &InitRequest,
) -> Result<Workflows> {
    // A repository can have a config in each of several folders, each with its own workflows.
    let (name, directory) = match scan::relative(&tree.root, &tree.repository).as_str() {
        "." => ("lambdaseal".to_owned(), String::new()),
        folder => (
            format!("lambdaseal-{}", Name::nearest(folder)),
            format!("working-directory: {}", quoted("folder", folder)?),
        ),
    };
    let folder = tree.repository.join(".github/workflows");
    let paths =
        ["", "-drift", "-comments"].map(|suffix| folder.join(format!("{name}{suffix}.yml")));
    let earlier = paths
        .iter()
        .find_map(|path| generated(path))
        .map(|written| written.choices);
    let choices = Choices {
        enterprise_server: match OriginRemote::of(&tree.repository) {
            Some(origin) => origin.is_enterprise_server(),
            None => earlier.as_ref().is_some_and(|was| was.enterprise_server),
        },
        branch: (request.branch.clone())
            .or(earlier.as_ref().map(|choices| choices.branch.clone()))
            .unwrap_or_else(|| git::default_branch(&tree.repository)),
        action: request
            .action
            .clone()
            .or(earlier.and_then(|choices| choices.action)),
    };

    let [own_file, other] = ["yml", "yaml"].map(|ending| format!(".github/{name}-jobs.{ending}"));
    let own_file = if tree.repository.join(&other).exists() {
        other
    } else {
        own_file
    };
    let additions = Additions::read(&tree.repository.join(&own_file))?;
    let mut notes = Vec::new();
    if choices.enterprise_server && !additions.names_a_runner() {
        notes.push(format!(
            "`origin` looks like GitHub Enterprise Server, which has no hosted runners: set `runs-on` in `{own_file}`, and run `lambdaseal init --update`"
        ));
    }
    let values = common_values(tree, tools, project, &name, &choices, &additions)?;
    let values = values.with("NAME", name).with("DIRECTORY", directory);
    let with_jobs = |jobs: String| values.clone().with("JOBS", jobs);
    let [deploy, drift, comments] = paths;
    let mut texts = vec![
        (
            deploy,
            with_jobs(jobs::apply(&project.stacks, &values)?).fill(DEPLOY),
        ),
        (
            drift,
            with_jobs(jobs::drift(&project.stacks, &values)?).fill(DRIFT),
        ),
    ];
    if request.comments || (request.update && comments.exists()) {
        texts.push((comments, values.fill(COMMENTS)));
    }
    let file = |(path, text): (PathBuf, String)| {
        let file = InitFile::new(path, header::add(&choices, &text));
        if request.update { updated(file) } else { file }
    };
    Ok(Workflows {
        files: texts.into_iter().map(file).collect(),
        branch: choices.branch,
        notes,
    })
}

/// Whether some stack depends on the job's credentials, and so on the repository's role variables.
pub fn needs_role_variables(project: &Project) -> bool {
    let mut stacks = project.stacks.iter();
    project.stacks.is_empty()
        || stacks.any(|stack| stack.plan_role.is_none() || stack.apply_role.is_none())
}

/// Whether some stack has no bucket, so that the workflows read one from a variable.
pub fn needs_bucket_variable(project: &Project) -> bool {
    let mut stacks = project.stacks.iter();
    project.storage.bucket.is_none()
        && (project.stacks.is_empty() || stacks.any(|stack| stack.storage.bucket.is_none()))
}

fn common_values(
    tree: &RepositoryFiles,
    tools: &Tools,
    project: &Project,
    name: &str,
    choices: &Choices,
    additions: &Additions,
) -> Result<TemplateValues> {
    let action = choices.action.as_deref().unwrap_or(ACTION);
    let mut first_steps = setup::checkout_and_tools(tree, tools, project)?;
    if choices.action.is_some() {
        // It may be a commit that has no release, which must be built.
        first_steps += &format!("- uses: {}\n", uses(action, "/cache")?);
    }
    let with_credentials = needs_role_variables(project);
    let setup = |role, access| {
        let credentials = with_credentials.then(|| setup::credentials(role));
        let caches = caches::steps(project, name, access);
        first_steps.clone() + &caches + &credentials.unwrap_or_default() + &additions.steps
    };
    let mut env = String::new();
    env.extend((!with_credentials).then_some("  AWS_REGION: ${{ vars.AWS_REGION }}\n"));
    let bucket = "  LAMBDASEAL_BUCKET: ${{ vars.ARTIFACT_BUCKET }}\n";
    env.extend(needs_bucket_variable(project).then_some(bucket));
    if !env.is_empty() {
        env = format!("env:\n{env}\n");
    }
    let branch = &choices.branch;
    // Enterprise Server rejects the key. There a newer run takes the place of one that waits.
    let queue = if choices.enterprise_server {
        ""
    } else {
        "queue: max"
    };
    Ok(additions
        .add_to(TemplateValues::default())
        .with("QUEUE", queue)
        .with("ACTION", uses(action, "")?)
        .with("BRANCH", quoted("branch", branch)?)
        .with(
            "BRANCH_IN_EXPRESSION",
            format!("'{}'", branch.replace('\'', "''")),
        )
        .with("ENV", env)
        .with("PLAN_SETUP", setup("PLAN", CacheAccess::Restore))
        .with("APPLY_SETUP", setup("APPLY", CacheAccess::RestoreAndSave)))
}

fn existing_text(path: &Path) -> Option<String> {
    text::read(path, LARGEST_WORKFLOW).or_log("read an earlier workflow")
}

fn generated(path: &Path) -> Option<Generated> {
    header::read(&existing_text(path)?)
}

/// Decides what `--update` does with a workflow. One that a user has edited is never rewritten.
fn updated(mut file: InitFile) -> InitFile {
    if let Some(text) = existing_text(&file.path) {
        file.action = match header::read(&text) {
            _ if text.replace("\r\n", "\n") == file.content => FileAction::Keep,
            Some(found) if !found.is_edited => FileAction::Rewrite { before: text },
            _ => FileAction::KeepEdited { before: text },
        };
    }
    file
}

/// The value of `uses:` for the action, or for another one in this folder of its repository.
fn uses(action: &str, folder: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let is_valid = |(name, git_ref): &(&str, &str)| {
        name.contains('/')
            && !git_ref.is_empty()
            && name.chars().chain(git_ref.chars()).all(is_plain)
    };
    let (name, git_ref) = action.split_once('@').filter(is_valid).ok_or_else(|| {
        Error::usage(format!("`{action}` is not an action")).help(format!(
            "write `--action` as OWNER/NAME@REF, such as `{ACTION}`"
        ))
    })?;
    // A release's commit holds its binary's checksum, so the binary can know only its own tag.
    let is_commit = git_ref.len() == 40 && hex::decode(git_ref).is_ok();
    let remark = if is_commit {
        ""
    } else {
        " # zizmor: ignore[unpinned-uses] or pin it by commit"
    };
    Ok(format!("{name}{folder}@{git_ref}{remark}"))
}
