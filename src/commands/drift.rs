//! `drift`: compare each stack with what was applied, and keep one issue about it.

mod findings;
mod inspect;

use std::collections::BTreeMap;

use self::findings::Findings;
use super::deploy::{Checkout, Session};
use super::flags::{ProjectFlags, StackFlags};
use crate::error::{Error, Result};
use crate::github::{Client, Context, Upsert, summary};
use crate::name::Name;
use crate::review::render;
use crate::terraform::tool::cancel;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// Repair a dead apply and finish its reviewed plan. Other drift is still only reported
    #[arg(long)]
    recover: bool,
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
    let stacks = args.stack.select(&project)?;
    let context = Context::from_env()?;
    let client = Client::new(&context)?;
    let mut checkout = Checkout::default();
    let (mut results, mut errors) = (BTreeMap::new(), Vec::new());
    for stack in &stacks {
        let mut findings = Findings::default();
        let inspected = async {
            let mut session = Session::open(&project, stack, &context).await?;
            inspect::stack(&mut session, args.recover, &mut checkout, &mut findings).await
        };
        findings.error = inspected.await.err();
        if let Some(cancelled) = findings.error.take_if(|_| cancel::is_requested()) {
            return Err(cancelled);
        }
        summary::append(&findings.markdown(&stack.name, &context))?;
        let filed = match &client {
            Some(client) => keep_issue(client, &stack.name, &findings, &context).await,
            None => Ok(None),
        };
        let url = filed.unwrap_or_else(|error| {
            errors.push(error);
            None
        });
        if !args.json {
            ui::print(findings.text(&stack.name, url.as_deref()));
        }
        results.insert(&stack.name, findings.json(url));
        errors.extend(findings.verdict(&stack.name).err());
    }
    if args.json {
        ui::print_json(&serde_json::json!({ "stacks": results }))?;
    }
    Error::gather(errors, |count| {
        format!("found {}", text::count(count, "problem"))
    })
}

/// Returns the URL of the issue, while it is open.
async fn keep_issue(
    client: &Client,
    stack: &Name,
    findings: &Findings,
    context: &Context,
) -> Result<Option<String>> {
    let marker = format!("<!-- lambdaseal:v1 drift stack={stack} -->");
    if findings.in_progress {
        return Ok(None);
    }
    if findings.is_clean() {
        if let Some(url) = client.close_issue(&marker).await? {
            ui::note(format!("Closed {url}"));
        }
        return Ok(None);
    }
    let body = format!("{marker}\n{}", findings.markdown(stack, context));
    let same = |old: &str| render::same_but_for_run(old, &body);
    let filed = client
        .upsert_issue(&marker, &findings.title(stack), &body, same)
        .await?;
    if matches!(filed, Upsert::ReadOnly) {
        ui::warn("no issue was filed, because this token lacks `issues: write`");
    }
    Ok(filed.url().map(str::to_owned))
}
