//! `status`: what each stack runs, and what is waiting to reach it.

use std::num::NonZeroUsize;

use super::flags::{ProjectFlags, StackFlags, StackWork};
use crate::config::Stack;
use crate::deploy::RunContext;
use crate::deploy::schedule::{self, OnFailure};
use crate::error::{Error, Result};
use crate::status::packages::{self, Search};
use crate::{report, status, text};

const STACKS_AT_ONCE: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");
/// Fewer, since each stack reads several zips at once, and a jar or a program whole.
const SEARCHES_AT_ONCE: NonZeroUsize = NonZeroUsize::new(2).expect("it is not zero");

#[derive(clap::Args)]
pub struct StatusArgs {
    /// Only list the live functions and layers that hold this package, with its version
    #[arg(long, value_name = "NAME")]
    package: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

pub async fn run(args: StatusArgs) -> Result<()> {
    let project = args.project.load()?;
    let stacks = args.stack.reachable(&project, StackWork::Plan).await?;
    if let Some(package) = &args.package {
        let run = RunContext::without_github(project);
        return search(&run, &stacks, package.trim(), args.json).await;
    }
    let run = RunContext::new(project).await?;
    let read = async |stack| status::read(&run, stack).await.into();
    let results = schedule::in_parallel(&stacks, STACKS_AT_ONCE, OnFailure::Continue, read);
    let mut results = results.await;
    status::note_waiting(&run, &stacks, &mut results.outputs).await;

    report::deployed::publish(&stacks, &results.outputs, args.json)?;
    for (name, error) in &mut results.errors {
        *error = error.clone().within(format!("cannot read `{name}`"));
    }
    results.finish(|failed| format!("{} could not be read", text::count(failed, "stack")))
}

/// Says which stacks run a package. What was found is printed even if something could not be read.
async fn search(run: &RunContext, stacks: &[Stack], package: &str, as_json: bool) -> Result<()> {
    if package.is_empty() {
        return Err(Error::usage("`--package` is empty").help("name a package, such as `requests`"));
    }
    let read = async |stack| Ok(packages::live_code(run, stack).await).into();
    let results = schedule::in_parallel(stacks, SEARCHES_AT_ONCE, OnFailure::Continue, read).await;
    let mut search = Search::new(package);
    for (stack, code) in &results.outputs {
        search.look_in(stack, code);
    }
    report::deployed::publish_search(&search, as_json)?;
    results.finish(|failed| format!("{} could not be read", text::count(failed, "stack")))?;
    search.finish()
}
