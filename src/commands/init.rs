//! `init`: a config, workflows and Terraform wiring for the repository as it stands.

use std::path::PathBuf;

use crate::error::Result;
use crate::init::{self, InitRequest};
use crate::{config, ui};

#[derive(clap::Args)]
pub struct InitArgs {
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
    /// The AWS account of an environment or a stack, which then gets roles and a bucket there; repeatable
    #[arg(long, value_name = "NAME=ID")]
    account: Vec<String>,
    /// Also rewrite the Terraform, so that it takes its code from lambdaseal
    #[arg(long)]
    migrate: bool,
    /// Write the workflows again from the config, except those that someone has edited
    #[arg(long)]
    update: bool,
    /// Show what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: InitArgs) -> Result<()> {
    let report = init::run(InitRequest {
        root: config::working_dir()?,
        bucket: args.bucket,
        bucket_stack: args.bucket_stack,
        branch: args.branch,
        action: args.action,
        comments: args.comments,
        accounts: args.account,
        migrate: args.migrate,
        update: args.update,
        dry_run: args.dry_run,
    })?;
    report.warnings().iter().for_each(ui::warn);
    if args.json {
        return ui::print_json(&report.json());
    }
    report.print();
    Ok(())
}
