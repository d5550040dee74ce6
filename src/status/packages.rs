//! The packages that stacks run, from their histories and their stored zips.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::config::Stack;
use crate::deploy::artifacts::is_used;
use crate::deploy::{RunContext, StackContext};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::inventory::InventoriedCode;
use crate::name::Name;
use crate::records::stored_artifact::StoredArtifacts;
use crate::{text, ui};

/// The code that a stack runs, and then any that may be in its place: from an apply which did not
/// finish, or behind an alias that has not moved. None if the stack has no history.
pub async fn live_code(run: &RunContext, stack: &Stack) -> Result<Option<Vec<InventoriedCode>>> {
    let cx = StackContext::open(run, stack).await?;
    if cx.history.last().await?.is_none() {
        return Ok(None);
    }
    let mut deployed = cx
        .releases
        .served(&cx.history, cx.history.deployed().await?)
        .await?;
    deployed.retain(|_name, artifact| is_used(artifact));
    let mut attempted = cx.history.last_attempted().await?;
    attempted.retain(|name, artifact| {
        is_used(artifact)
            && deployed
                .get(name)
                .is_none_or(|live| live.sha256 != artifact.sha256)
    });
    let read = async |artifacts: &StoredArtifacts| {
        let artifacts = artifacts
            .iter()
            .map(|(name, stored)| (name, &stored.artifact));
        InventoriedCode::of_artifacts(&cx.store, artifacts.collect()).await
    };
    let mut all = read(&deployed).await;
    all.extend(
        read(&attempted)
            .await
            .into_iter()
            .map(|code| InventoriedCode {
                is_unconfirmed: true,
                ..code
            }),
    );
    Ok(Some(all))
}

/// Where one package is live, as `status --package --json` prints it.
#[derive(Default, Serialize)]
pub struct Search {
    package: String,
    found: Vec<Holder>,
    /// Where it may be without having been found.
    unknown: Vec<Doubt>,
    /// How many functions and layers were looked at.
    searched: usize,
    #[serde(skip)]
    failures: Vec<Error>,
}

/// One version of the package in one function or layer.
#[derive(Serialize)]
struct Holder {
    stack: Name,
    artifact: String,
    sha256: Option<Sha256>,
    ecosystem: &'static str,
    name: String,
    version: Option<String>,
    /// Whether the code is from an apply that did not finish.
    unconfirmed: bool,
}

#[derive(Serialize)]
struct Doubt {
    stack: Name,
    /// None if nothing is known of the whole stack.
    artifact: Option<String>,
    reason: String,
}

impl Search {
    pub fn new(package: &str) -> Self {
        Self {
            package: package.to_owned(),
            ..Self::default()
        }
    }

    /// Adds what [`live_code`] gave for a stack.
    pub fn look_in(&mut self, stack: &Name, live: &Result<Option<Vec<InventoriedCode>>>) {
        let reason = match live {
            Ok(Some(all)) => return all.iter().for_each(|code| self.look_in_code(stack, code)),
            Ok(None) => "It has no apply in its history.",
            Err(error) => {
                self.failures
                    .push(error.clone().within(format!("cannot read `{stack}`")));
                "Its history could not be read."
            }
        };
        self.unknown.push(Doubt {
            stack: stack.clone(),
            artifact: None,
            reason: reason.to_owned(),
        });
    }

    fn look_in_code(&mut self, stack: &Name, code: &InventoriedCode) {
        self.searched += 1;
        self.failures.extend(code.failure.clone());
        for dependency in &code.inventory.dependencies {
            if dependency.is_called(&self.package) {
                self.found.push(Holder {
                    stack: stack.clone(),
                    artifact: code.name.clone(),
                    sha256: code.sha256,
                    ecosystem: dependency.ecosystem.as_str(),
                    name: dependency.name.clone(),
                    version: dependency.version.clone(),
                    unconfirmed: code.is_unconfirmed,
                });
            }
        }
        self.unknown
            .extend(code.inventory.gaps.iter().map(|gap| Doubt {
                stack: stack.clone(),
                artifact: Some(code.name.clone()),
                reason: gap.clone(),
            }));
    }

    pub fn text(&self) -> String {
        let mut blocks = vec![self.table()];
        let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for Doubt {
            stack,
            artifact,
            reason,
        } in &self.unknown
        {
            by_reason.entry(reason).or_default().push(match artifact {
                Some(artifact) => format!("{stack}/{artifact}"),
                None => stack.to_string(),
            });
        }
        for (reason, places) in by_reason {
            blocks.push(format!("Unknown for {}:\n  {reason}", places.join(", ")));
        }
        blocks.join("\n\n")
    }

    fn table(&self) -> String {
        if self.found.is_empty() {
            let searched = text::count(self.searched, "live artifact");
            return format!("`{}` was not found in {searched}.", self.package);
        }
        let row = |holder: &Holder| {
            let mut code = holder.sha256.map(|hash| hash.short()).unwrap_or_default();
            if holder.unconfirmed {
                code += " (unfinished apply)";
            }
            let version = holder.version.as_deref().unwrap_or("unknown");
            let cells = [
                holder.stack.as_str(),
                &holder.artifact,
                &holder.name,
                version,
                &code,
            ];
            cells.map(String::from).to_vec()
        };
        let header = ["STACK", "FUNCTION", "PACKAGE", "VERSION", "CODE"].map(String::from);
        ui::table(&header, &self.found.iter().map(row).collect::<Vec<_>>())
    }

    /// Fails if a history or a zip could not be read.
    pub fn finish(self) -> Result<()> {
        Error::gather(self.failures, |failed| {
            format!("the search is incomplete: {failed} reads failed")
        })
    }
}
