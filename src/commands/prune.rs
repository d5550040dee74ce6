//! `prune`: delete what nothing needs, once everything that could need it has been read.

use jiff::{SignedDuration, Timestamp};

use super::flags::{ProjectFlags, StackFlags};
use crate::error::Result;
use crate::name::Name;
use crate::prune::{self, Policy, PruneRequest};
use crate::report::prune as report;
use crate::ui;

#[derive(clap::Args)]
pub struct PruneArgs {
    /// Delete what is listed
    #[arg(long)]
    yes: bool,
    /// Keep everything younger than this
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    grace_days: u16,
    /// Of each function and layer, keep this many of the newest zips, and of those last deployed
    #[arg(long, value_name = "N", default_value_t = 5)]
    keep: usize,
    /// Also delete the old published versions that nothing names, and then their zips
    #[arg(long)]
    versions: bool,
    /// A stack whose state is not to be read, because it is gone or was never applied; repeatable
    #[arg(long, value_name = "STACK", value_delimiter = ',')]
    without_state: Vec<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

pub async fn run(args: PruneArgs) -> Result<()> {
    let project = args.project.load()?;
    let stateless = args.without_state.iter().map(|name| Name::new(name.trim()));
    let request = PruneRequest {
        stacks: &args.stack.select(&project)?,
        everywhere: args.stack.stack.is_empty() && args.stack.stack_dir.is_none(),
        stateless: stateless.collect::<Result<_>>()?,
        policy: Policy {
            cutoff: Timestamp::now() - SignedDuration::from_hours(24 * i64::from(args.grace_days)),
            keep: args.keep,
            deletes_versions: args.versions,
        },
    };
    let inventories = prune::find(&project, &request).await?;
    if !args.json {
        report::list(&inventories);
    }
    let versioned = args.yes && prune::delete(&inventories).await?;
    report::summary(&inventories, args.yes, versioned);
    if args.json {
        ui::print_json(&report::json(&inventories, args.yes))
    } else {
        Ok(())
    }
}
