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
use crate::store::Store;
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
    let mut surveys = Vec::new();
    for (storage, stacks) in places(&project, &selected, everywhere) {
        let store = Store::of(&project, storage).await?;
        let survey = survey::of(store, &stacks, &stateless, &policy).await;
        surveys.push(survey.map_err(|error| error.detail("Nothing was deleted."))?);
    }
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

/// Each store to prune, with every stack that uses it: leaving a stack out of the selection
/// must not leave its code unprotected.
fn places<'a>(
    project: &'a Project,
    selected: &'a [Stack],
    everywhere: bool,
) -> Vec<(&'a Storage, Vec<&'a Stack>)> {
    let same = |a: &Storage, b: &Storage| (&a.bucket, &a.prefix) == (&b.bucket, &b.prefix);
    let is_selected = |stack: &Stack| {
        let identity = |stack: &Stack| {
            (
                stack.name.clone(),
                stack.dir.clone(),
                stack.workspace.clone(),
            )
        };
        selected.iter().any(|one| identity(one) == identity(stack))
    };
    let others = project.stacks.iter().filter(|stack| !is_selected(stack));
    let all: Vec<&Stack> = selected.iter().chain(others).collect();
    let wanted = selected.iter().map(|stack| &stack.storage);
    let mut places: Vec<(&Storage, Vec<&Stack>)> = Vec::new();
    for storage in wanted.chain(everywhere.then_some(&project.storage)) {
        if !places.iter().any(|(known, _)| same(known, storage)) {
            let users = all.iter().filter(|stack| same(&stack.storage, storage));
            places.push((storage, users.copied().collect()));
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
