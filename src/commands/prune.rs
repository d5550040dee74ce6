//! `prune`: delete what nothing needs, once everything that could need it has been read.

mod deployed;
mod records;
mod report;
mod retention;
mod survey;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use jiff::{SignedDuration, Timestamp};

use self::retention::Policy;
use self::survey::Survey;
use super::flags::{ProjectFlags, StackFlags};
use crate::config::{Project, Stack, Storage};
use crate::error::Result;
use crate::name::Name;
use crate::text::count;
use crate::ui;

const DELETES_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// Delete what is listed
    #[arg(long)]
    yes: bool,
    /// Keep everything younger than this
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    grace_days: u16,
    /// Of each function and layer, keep this many of the newest zips, and of those last deployed
    #[arg(long, value_name = "N", default_value_t = 5)]
    keep: usize,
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

pub async fn run(args: Args) -> Result<()> {
    let project = args.project.load()?;
    let selected = args.stack.select(&project)?;
    let stateless = args.without_state.iter().map(|name| Name::new(name.trim()));
    let stateless = stateless.collect::<Result<Vec<_>>>()?;
    let policy = Policy {
        cutoff: Timestamp::now() - SignedDuration::from_hours(24 * i64::from(args.grace_days)),
        keep: args.keep,
    };
    let everywhere = args.stack.stack.is_empty() && args.stack.stack_dir.is_none();
    let stacks = with_the_rest(&selected, &project);
    let wanted = selected.iter().map(|stack| &stack.storage);
    let places = distinct(wanted.chain(everywhere.then_some(&project.storage)));
    let surveys = survey::all(&project, &places, &stacks, &stateless, &policy).await;
    let surveys = surveys.map_err(|error| error.detail("Nothing was deleted."))?;
    if !args.json {
        report::list(&surveys);
    }
    let versioned = args.yes && delete(&surveys).await?;
    report::summary(&surveys, args.yes, versioned);
    match args.json {
        true => ui::print_json(&report::json(&surveys, args.yes)),
        false => Ok(()),
    }
}

/// Leaving a stack out of the selection must not leave its code unprotected.
fn with_the_rest<'a>(selected: &'a [Stack], project: &'a Project) -> Vec<&'a Stack> {
    let same =
        |a: &Stack, b: &Stack| (&a.name, &a.dir, &a.workspace) == (&b.name, &b.dir, &b.workspace);
    let is_left_out = |stack: &&Stack| !selected.iter().any(|one| same(one, stack));
    selected
        .iter()
        .chain(project.stacks.iter().filter(is_left_out))
        .collect()
}

fn distinct<'a>(storages: impl Iterator<Item = &'a Storage>) -> Vec<&'a Storage> {
    let mut places: Vec<&Storage> = Vec::new();
    for storage in storages {
        if !places
            .iter()
            .any(|known| survey::same_place(known, storage))
        {
            places.push(storage);
        }
    }
    places
}

/// True if a versioned bucket still holds some of the bytes.
async fn delete(surveys: &[Survey]) -> Result<bool> {
    let (mut done, mut versioned) = (0, false);
    let _spinner = ui::spinner("Deleting");
    for Survey {
        store, unneeded, ..
    } in surveys
    {
        let deletes = stream::iter(unneeded).map(|(_, object)| store.delete(&object.key));
        let mut deletes = deletes.buffered(DELETES_AT_ONCE);
        while let Some(marked) = deletes.try_next().await.map_err(|error| {
            let deleted = count(done, "object");
            error.detail(format!(
                "At least {deleted} had been deleted. It is safe to run this again."
            ))
        })? {
            done += 1;
            versioned |= marked;
        }
    }
    Ok(versioned)
}
