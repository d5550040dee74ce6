//! Asks a provider whether objects exist, through a throwaway plan of `import` blocks.
//!
//! The blocks sit beside the stack's own files, so they use its providers, roles and regions.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use super::events::TerraformEvent;
use super::planning::flag;
use super::transcript::Transcript;
use super::watchdog::{PrivateDir, Watchdog};
use super::{SavedPlan, Terraform};
use crate::error::Result;
use crate::terraform::secrets::Secrets;
use crate::text::escape_templates;
use crate::ui;

/// Removed after use, and at every init in case the machine died first.
pub(super) const SCRATCH_FILE: &str = "lambdaseal-probe.tf";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    /// The resource type.
    pub kind: String,
    /// A provider of the root module, such as `aws.west`.
    pub provider: String,
    pub region: Option<String>,
    pub by: By,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum By {
    ImportId(String),
    /// An ARN whose partition, region and account are the provider's.
    Arn {
        service: &'static str,
        regional: bool,
        resource: String,
    },
    /// A queue's name, which its data source turns into a URL.
    QueueName(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// With the id that imports it.
    Found(String),
    Absent,
    /// With as much of the reason as a comment may show.
    Unsure(String),
}

impl Query {
    fn address(&self, index: usize) -> String {
        let mode = if matches!(self.by, By::QueueName(_)) {
            "data."
        } else {
            ""
        };
        format!("{mode}{}.lambdaseal_probe_{index}", self.kind)
    }

    /// An import id as the provider takes it. Only those that know of `region` put it in a plan.
    pub fn in_region(&self, id: &str) -> String {
        match &self.region {
            Some(region) => format!("{id}@{region}"),
            None => id.to_owned(),
        }
    }

    /// Behind a custom endpoint a queue's URL may have any host. The provider imports only this one.
    fn standard_url(&self, url: &str) -> String {
        let mut parts = url.rsplit('/');
        match (&self.region, parts.next(), parts.next()) {
            (Some(region), Some(name), Some(account)) if !url.starts_with("https://sqs.") => {
                format!("https://sqs.{region}.amazonaws.com/{account}/{name}")
            }
            _ => url.to_owned(),
        }
    }

    fn hcl(&self, index: usize) -> String {
        let Self { kind, provider, .. } = self;
        let name = format!("lambdaseal_probe_{index}");
        let data = |kind: &str, body: &str| {
            format!("data \"{kind}\" \"{name}\" {{\n  provider = {provider}\n{body}}}\n")
        };
        let import = |id: &str| {
            format!("import {{\n  to = {kind}.{name}\n  provider = {provider}\n  id = {id}\n}}\n")
        };
        match &self.by {
            By::ImportId(id) => import(&quoted(&self.in_region(id))),
            By::QueueName(name) => {
                let mut body = format!("  name = {}\n", quoted(name));
                if let Some(region) = &self.region {
                    let _ = writeln!(body, "  region = {}", quoted(region));
                }
                data(kind, &body)
            }
            By::Arn {
                service,
                regional,
                resource,
            } => {
                let mut text = data("aws_caller_identity", "") + &data("aws_partition", "");
                let region = match &self.region {
                    _ if !regional => quoted(""),
                    Some(region) => quoted(region),
                    None => {
                        text += &data("aws_region", "");
                        format!("data.aws_region.{name}.name")
                    }
                };
                text + &import(&format!(
                    "join(\":\", [\"arn\", data.aws_partition.{name}.partition, \"{service}\", \
                     {region}, data.aws_caller_identity.{name}.account_id, {}])",
                    quoted(&self.in_region(resource))
                ))
            }
        }
    }
}

/// An HCL string.
pub fn quoted(text: &str) -> String {
    escape_templates(&serde_json::Value::from(text).to_string())
}

impl Terraform {
    /// One answer for each query. Changes nothing and takes no lock.
    pub async fn look_up(&self, queries: &[Query], like: &SavedPlan) -> Result<Vec<Answer>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = self.working_dir.join(SCRATCH_FILE);
        let (dir, _removal) = (PrivateDir::new()?, Watchdog::removing(&scratch)?);
        let numbered = || queries.iter().enumerate();
        let blocks: String = numbered().map(|(index, query)| query.hcl(index)).collect();
        fs_err::write(&scratch, blocks)?;

        let mut command = self.command(["plan", "-json", "-input=false", "-lock=false"]);
        command.arg(flag("-generate-config-out", &dir.join("generated.tf")));
        command.args(&like.inputs).args(self.variable_args());
        let mut targets: Vec<_> = numbered()
            .map(|(index, query)| query.address(index))
            .collect();
        // Terraform refuses targets that leave out a pending move.
        for change in &like.plan.resource_changes {
            let ends = change.moved_from().map(|from| [from, &change.address]);
            targets.extend(ends.into_iter().flatten().map(str::to_owned));
        }
        command.args(targets.iter().map(|address| format!("-target={address}")));

        let (mut said, mut found) = (Transcript::default(), BTreeMap::new());
        let ended = self
            .run(command, None, |line| {
                let Some(mut event) = TerraformEvent::parse(&line) else {
                    return;
                };
                said.diagnostics.extend(event.diagnostic.take());
                let id = event.hook.as_ref().and_then(|hook| hook.id_value.clone());
                if let (Some(address), Some(id)) = (event.address(), id)
                    && matches!(event.kind.as_str(), "refresh_complete" | "apply_complete")
                {
                    found.insert(address.to_owned(), id);
                }
            })
            .await?;
        if ended.interrupted {
            return Err(self.failure("plan", &said, &ended, &like.secrets));
        }
        let answer = |(index, query): (usize, &Query)| {
            let address = query.address(index);
            match (found.get(&address), &query.by) {
                (Some(url), By::QueueName(_)) => {
                    Answer::Found(query.in_region(&query.standard_url(url)))
                }
                (Some(_), By::ImportId(id)) | (Some(id), _) => Answer::Found(query.in_region(id)),
                (None, _) => not_found(&address, &said, &like.secrets),
            }
        };
        Ok(numbered().map(answer).collect())
    }
}

/// Only a statement that the object is not there counts as its absence.
fn not_found(address: &str, said: &Transcript, secrets: &Secrets) -> Answer {
    const NO_SUCH_NAME: [&str; 3] = [
        "couldn't find resource",
        "NonExistentQueue",
        "QueueDoesNotExist",
    ];
    let mut reason = None;
    for error in said.errors() {
        let is_own = error.address.as_deref() == Some(address);
        let absent = if is_own {
            NO_SUCH_NAME.iter().any(|text| error.summary.contains(text))
        } else {
            error.detail.contains(&format!("\"{address}\""))
        };
        let about_absence = error.summary.contains("non-existent remote object");
        if absent && (is_own || about_absence) {
            return Answer::Absent;
        }
        if is_own || (reason.is_none() && !about_absence) {
            ui::note(secrets.scrub(&error.to_string()));
            reason = Some(error.without_values(&secrets.scrub(&error.summary)).summary);
        }
    }
    Answer::Unsure(reason.unwrap_or_else(|| "Terraform gave no answer".to_owned()))
}
