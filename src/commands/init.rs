//! `init`: a config, workflows and Terraform wiring for the repository as it stands.

mod bucket;
mod config_file;
mod files;
mod git;
mod report;
mod survey;
mod workflows;

use std::path::PathBuf;

use crate::config::{self, FILE_NAME, StorageSettings};
use crate::error::{Error, Result};
use crate::ui;
use files::File;
use report::Report;
use survey::Tree;

#[derive(clap::Args)]
pub struct Args {
    /// The artifact bucket, to write into the config [default: the workflows read a variable]
    #[arg(long)]
    bucket: Option<String>,
    /// Also write Terraform for the bucket and the workflows' roles, into this folder
    #[arg(long, value_name = "DIR")]
    bucket_stack: Option<PathBuf>,
    /// The branch that deploys [default: the repository's default branch]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The action that the workflows use, such as a commit or a mirror [default: this release]
    #[arg(long, value_name = "OWNER/NAME@REF")]
    action: Option<String>,
    /// Also write a workflow that obeys `/lambdaseal plan` and `/lambdaseal apply ID` in comments
    #[arg(long)]
    comments: bool,
    /// Show what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let tree = Tree::read(config::working_dir()?)?;
    let config_path = tree.root.join(FILE_NAME);
    let existing = config_path
        .exists()
        .then(|| config::load(Some(&config_path), &StorageSettings::default()));
    let existing = existing.transpose()?;
    let mut survey = survey::survey(&tree, existing.as_ref());
    if existing.is_some() && args.bucket.is_some() {
        let note = format!("`--bucket` was not used, because `{FILE_NAME}` exists: set it there");
        survey.notes.push(note);
    }

    let text = config_file::render(&tree, &survey, args.bucket.as_deref());
    let project = match existing {
        Some(project) => project,
        // Loading it first means that a bad `--bucket` stops us before anything is written.
        None => config::from_text(&config_path, text.clone())?,
    };
    let branch = args
        .branch
        .unwrap_or_else(|| git::default_branch(&tree.repository));
    let mut files = vec![File::new(config_path, text)];
    files.extend(workflows::render(&workflows::Settings {
        tree: &tree,
        tools: &survey.tools,
        branch: &branch,
        action: args.action.as_deref(),
        has_bucket: project.storage.bucket.is_some(),
        comments: args.comments,
    })?);
    let bucket_stack = args
        .bucket_stack
        .map(|dir| config::absolute(&tree.root, dir));
    if let Some(dir) = &bucket_stack {
        let repository = git::github_repository(&tree.repository);
        files.extend(bucket::files(
            dir,
            &project.storage,
            repository.as_deref(),
            &branch,
        )?);
    }

    let new = files.iter().filter(|file| file.is_new && !args.dry_run);
    for (written, file) in new.enumerate() {
        file.create().map_err(|error| unfinished(error, written))?;
    }
    let report = Report {
        tree: &tree,
        survey: &survey,
        project: &project,
        files: &files,
        bucket_stack: bucket_stack.as_deref(),
        dry_run: args.dry_run,
    };
    report.warnings().iter().for_each(ui::warn);
    if args.json {
        return ui::print_json(&report.json());
    }
    report.print();
    Ok(())
}

fn unfinished(error: Error, written: usize) -> Error {
    error
        .within("cannot finish setting up")
        .detail(format!(
            "Written so far: {}.",
            crate::text::count(written, "file")
        ))
        .help("clear the way and run `init` again; it keeps the files that exist")
}
