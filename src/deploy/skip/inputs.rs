//! All that a stack is planned from besides its artifacts, as digests for its history.

use crate::config::Stack;
use crate::deploy::{StackContext, traces};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::records::entry::Inputs;
use crate::records::record::Salt;
use crate::records::storage;
use crate::terraform::tool::Terraform;

/// Kept among a stack's inputs, for the stacks that come after it.
pub const OWN_OUTPUTS: &str = "its own outputs";

pub struct Found {
    pub digests: Inputs,
    /// Why equal digests would not prove that nothing has changed.
    pub doubt: Option<String>,
}

pub async fn of(cx: &StackContext<'_>) -> Found {
    let found = read(cx).await.or_log("read the stack's inputs");
    found.unwrap_or_else(|| Found {
        digests: Inputs::new(),
        doubt: Some("its inputs could not be read".into()),
    })
}

async fn read(cx: &StackContext<'_>) -> Result<Found> {
    let (run, trace) = (cx.run, traces::of(cx.run, cx.stack));
    let salt = storage::salt(&cx.store, &cx.identity.key).await?;
    let mut doubt = trace.untraced.clone();
    let traced = trace.digests.iter();
    let mut digests: Inputs = traced
        .map(|(label, digest)| (label.clone(), keyed(&salt, &digest.to_string())))
        .collect();

    let version = run.known.versions.of(cx.stack).await?;
    digests.insert("the tool's version".into(), keyed(&salt, &version));

    let earlier = traces::earlier(run, cx.stack);
    let stacks = &run.project.stacks;
    let is_listed = |dir: &&std::path::PathBuf| stacks.iter().any(|one| one.dir == **dir);
    if let Some(dir) = trace.dependencies.iter().find(|dir| !is_listed(dir)) {
        let dir = dir.strip_prefix(&run.project.root).unwrap_or(dir).display();
        doubt = doubt.or(Some(format!("it depends on `{dir}`, which is not a stack")));
    }
    if trace.reads_remote_state && earlier.is_empty() {
        let reason = "it reads another state, and `after` does not say whose";
        doubt = doubt.or(Some(reason.into()));
    }
    for other in earlier {
        let label = format!("the outputs of `{}`", other.name);
        match outputs_of(cx, other).await {
            Some(digest) => drop(digests.insert(label, digest)),
            None => doubt = doubt.or(Some(format!("{label} are not known"))),
        }
    }
    Ok(Found { digests, doubt })
}

/// A variable may be a secret, and a plain hash of one could be looked up.
fn keyed(salt: &Salt, text: &str) -> String {
    salt.text(text).to_string()
}

/// None unless the other stack's last run settled it.
async fn outputs_of(cx: &StackContext<'_>, other: &Stack) -> Option<String> {
    let read = async {
        StackContext::open(cx.run, other)
            .await?
            .history
            .last()
            .await
    };
    let last = read.await.or_log(format_args!("read `{}`", other.name))??;
    last.inputs?.remove(OWN_OUTPUTS)
}

/// The digest of the stack's outputs that a skipped run hands on. The error is a reason to plan.
pub fn kept_outputs(
    cx: &StackContext<'_>,
    then: &Inputs,
) -> Result<Option<(String, String)>, String> {
    match then.get(OWN_OUTPUTS) {
        None if traces::has_later(cx.run, cx.stack) => {
            Err("a stack now comes after it, and its outputs have not been noted".into())
        }
        digest => Ok(digest.map(|digest| (OWN_OUTPUTS.into(), digest.clone()))),
    }
}

/// Adds the digest of the stack's outputs to what its history will note. Without it, the stacks
/// after this one are planned, so a failure here is no error.
pub async fn with_outputs(
    cx: &StackContext<'_>,
    terraform: &Terraform,
    inputs: Option<Inputs>,
) -> Option<Inputs> {
    let mut inputs = inputs?;
    if !traces::has_later(cx.run, cx.stack) {
        return Some(inputs);
    }
    let read = async {
        let state = terraform.state().await?;
        let salt = storage::salt(&cx.store, &cx.identity.key).await?;
        let text = state.map(|state| state.text).unwrap_or_default();
        Result::<_>::Ok(keyed(&salt, outputs_in(&text)))
    };
    let digest = read.await.or_log("read the stack's outputs");
    inputs.remove(OWN_OUTPUTS);
    inputs.extend(digest.map(|digest| (OWN_OUTPUTS.into(), digest)));
    Some(inputs)
}

/// The text of a state's outputs, or all of it if they cannot be picked out.
fn outputs_in(state: &str) -> &str {
    #[derive(serde::Deserialize)]
    struct File<'a> {
        #[serde(borrow)]
        outputs: &'a serde_json::value::RawValue,
    }
    serde_json::from_str::<File>(state).map_or(state, |file| file.outputs.get())
}
