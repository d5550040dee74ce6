//! All that a stack is planned from besides its artifacts, as digests for its history.

use crate::config::Stack;
use crate::deploy::{StackContext, traces};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::records::entry::Inputs;
use crate::records::record::Salt;
use crate::terraform::tool::Terraform;
use crate::terraform::trace::RemoteState;

/// Kept among a stack's inputs, for the stacks that come after it.
pub const OWN_STATE: &str = "its own state";

pub struct TracedInputs {
    pub digests: Inputs,
    /// Why equal digests would not prove that nothing has changed.
    pub doubt: Option<String>,
}

pub async fn of(cx: &StackContext<'_>) -> TracedInputs {
    let found = read(cx).await.or_log("read the stack's inputs");
    found.unwrap_or_else(|| TracedInputs {
        digests: Inputs::new(),
        doubt: Some("its inputs could not be read".into()),
    })
}

async fn read(cx: &StackContext<'_>) -> Result<TracedInputs> {
    let (run, trace) = (cx.run, traces::of(cx.run, cx.stack));
    let salt = cx.salt().await?;
    let mut doubt = trace.untraced.clone();
    let traced = trace.digests.iter();
    let mut digests: Inputs = traced
        .map(|(label, digest)| (label.clone(), keyed(&salt, &digest.to_string())))
        .collect();

    let version = run.known.versions.of(cx.stack).await?;
    digests.insert("the tool's version".into(), keyed(&salt, &version));

    let earlier = traces::earlier(run, cx.stack);
    let stacks = &run.project.stacks;
    let is_listed = |dir: &&std::path::PathBuf| stacks.iter().any(|stack| stack.dir == **dir);
    if let Some(dir) = trace.dependencies.iter().find(|dir| !is_listed(dir)) {
        let dir = dir.strip_prefix(&run.project.root).unwrap_or(dir).display();
        doubt = doubt.or(Some(format!("it depends on `{dir}`, which is not a stack")));
    }
    for RemoteState { address, backend } in &trace.remote_states {
        let holds_it = |other: &&Stack| {
            let other = traces::of(run, other);
            let both = other.backend.as_ref().zip(backend.as_ref());
            both.is_some_and(|(theirs, read)| theirs.is_certainly(read))
        };
        if !earlier.iter().any(holds_it) {
            let reason =
                format!("`{address}` may read the state of a stack that is not in `after`");
            doubt = doubt.or(Some(reason));
        }
    }
    for other in earlier {
        let label = format!("the state of `{}`", other.name);
        match state_of(cx, other).await {
            Some(digest) => drop(digests.insert(label, digest)),
            None => doubt = doubt.or(Some(format!("{label} is not known"))),
        }
    }
    Ok(TracedInputs { digests, doubt })
}

/// A variable may be a secret, and a plain hash of one could be looked up.
fn keyed(salt: &Salt, text: &str) -> String {
    salt.text(text).to_string()
}

/// None unless the other stack's last run settled it.
async fn state_of(cx: &StackContext<'_>, other: &Stack) -> Option<String> {
    let read = async { cx.run.history_of(other).await?.last_input(OWN_STATE).await };
    read.await.or_log(format_args!("read `{}`", other.name))?
}

/// The digest of the stack's state that a skipped run hands on. The error is a reason to plan.
pub fn kept_state(
    cx: &StackContext<'_>,
    then: &Inputs,
) -> Result<Option<(String, String)>, String> {
    match then.get(OWN_STATE) {
        None if traces::has_later(cx.run, cx.stack) => {
            Err("a stack now comes after it, and its state has not been noted".into())
        }
        digest => Ok(digest.map(|digest| (OWN_STATE.into(), digest.clone()))),
    }
}

/// Adds the digest of the stack's state to what its history will note. Without it, the stacks
/// after this one are planned, so a failure here is no error.
pub async fn with_state(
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
        let salt = cx.salt().await?;
        let text = state.map(|state| state.text).unwrap_or_default();
        Result::<_>::Ok(keyed(&salt, &text))
    };
    let digest = read.await.or_log("read the stack's state");
    inputs.remove(OWN_STATE);
    inputs.extend(digest.map(|digest| (OWN_STATE.into(), digest)));
    Some(inputs)
}
