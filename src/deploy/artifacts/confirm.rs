//! Whether a `command` that declares no `inputs` still gives the code that is known.

use tracing::debug;

use crate::config::Target;
use crate::deploy::StackContext;
use crate::deploy::facts::has_known_inputs;
use crate::error::Result;
use crate::package;
use crate::records::stored_artifact::{StoredArtifact, StoredArtifacts};
use crate::ui;

/// Builds the target, and gives the result if that settles what its code is: it has a `known` hash,
/// or a second build repeats it. A build that varies, or that cannot run in this job, proves nothing.
pub async fn proved_code(
    cx: &StackContext<'_>,
    target: &Target,
    known: &[&StoredArtifact],
) -> Option<StoredArtifact> {
    let name = &target.name;
    let build = async || -> Result<Option<StoredArtifact>> {
        let built =
            package::package_for_plan(&cx.run.project, &[target], &cx.store, Default::default())
                .await?
                .remove(name);
        Ok(built.map(|code| StoredArtifact::new(code.artifact)))
    };
    let prove = async {
        let Some(first) = build().await? else {
            return Ok(None);
        };
        let is_proved = known.iter().any(|code| code.sha256 == first.sha256)
            || build()
                .await?
                .is_some_and(|second| second.sha256 == first.sha256);
        Result::<_>::Ok(is_proved.then_some(first))
    };
    let why = match prove.await {
        Ok(Some(proved)) => {
            debug!("the checkout gives `{name}` {}", proved.short());
            return Some(proved);
        }
        Ok(None) => "gives other bytes each time".to_owned(),
        Err(error) => format!("cannot run here ({})", error.report().message),
    };
    ui::warn(format!(
        "cannot tell whether `{name}` has changed outside its `source`, because its command {why}. \
         Its stored zip is used. List what else the command reads in `inputs`, or set `inputs = []`."
    ));
    None
}

/// Replaces each artifact whose `command` is proved to give other code now. A pin stays.
pub async fn confirm_all(cx: &StackContext<'_>, artifacts: &mut StoredArtifacts) {
    for (name, artifact) in artifacts.iter_mut().filter(|(_, code)| !code.pinned) {
        let target = cx.run.project.targets.get(name);
        if let Some(target) = target.filter(|target| !has_known_inputs(target))
            && let Some(proved) = proved_code(cx, target, &[artifact]).await
        {
            *artifact = proved;
        }
    }
}
