//! `[stacks.*.release.*]`: how a function's new version is checked, and how it gets the traffic.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ConfigMistake;
use super::paths::written;
use crate::error::Error;

/// The old version keeps most of the calls, which caps the harm if the runner dies.
const PERCENT: RangeInclusive<u32> = 1..=50;
/// GitHub ends a job after six hours.
const MINUTES: RangeInclusive<u32> = 1..=240;
/// CloudWatch describes this many alarms in one call.
const MOST_ALARMS: usize = 100;

/// The checks of a function's new version, and the alias that it is released through.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as [stacks.NAME.release.FUNCTION]"
)]
pub struct Release {
    /// A JSON file with an event that the new version must answer without an error.
    pub smoke: Option<PathBuf>,
    /// The names of CloudWatch alarms that must not go off.
    #[serde(default)]
    pub alarms: BTreeSet<String>,
    /// An alias that lambdaseal moves to the new version, once the checks pass.
    pub alias: Option<String>,
    /// Gives the new version a share of the alias's calls first.
    pub canary: Option<Canary>,
}

/// A trial of the new version on some of the real calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as { percent = 10, minutes = 5 }"
)]
pub struct Canary {
    /// The new version's share of the calls, from 1 to 50.
    pub percent: u32,
    /// How long it is watched, from 1 to 240.
    pub minutes: u32,
}

impl Release {
    /// Checks the settings as they were written, and makes the event's path absolute.
    pub(super) fn resolve(&self, root: &Path) -> Result<Self, ConfigMistake> {
        let fault = |key, message: &str, help: &str| Err((key, Error::usage(message).help(help)));
        if self.smoke.is_none() && self.alarms.is_empty() && self.alias.is_none() {
            let help = "set `smoke`, `alarms` or `alias`, or remove the table";
            return fault("", "this release has no checks and no alias", help);
        }
        if self.alarms.len() > MOST_ALARMS {
            let help = format!("name at most {MOST_ALARMS}, or one composite alarm");
            return fault("alarms", "a release has too many alarms", &help);
        }
        let is_no_name = |name: &String| name.trim().is_empty() || name.starts_with("arn:");
        if self.alarms.iter().any(is_no_name) {
            let help = "write each alarm's name, such as `orders-5xx`, and not its ARN";
            return fault("alarms", "an entry of `alarms` is not a name", help);
        }
        if let Some(alias) = self.alias.as_ref().filter(|alias| !is_alias_name(alias)) {
            let help = "write the `name` of its `aws_lambda_alias`, such as `live`";
            return fault("alias", &format!("`{alias}` cannot be an alias"), help);
        }
        if let Some(Canary { percent, minutes }) = self.canary {
            if self.alias.is_none() {
                let help = "set `alias` to the alias that callers use, such as `live`";
                return fault("canary", "a canary needs an alias", help);
            }
            for (key, value, range) in
                [("percent", percent, PERCENT), ("minutes", minutes, MINUTES)]
            {
                if !range.contains(&value) {
                    let help = format!(
                        "write a whole number from {} to {}",
                        range.start(),
                        range.end()
                    );
                    return fault(
                        "canary",
                        &format!("a canary's `{key}` cannot be {value}"),
                        &help,
                    );
                }
            }
        }
        let smoke = self.smoke.as_ref();
        Ok(Self {
            smoke: smoke.map(|path| written(root, &path.to_string_lossy())),
            ..self.clone()
        })
    }
}

/// A name of digits alone would be a version.
fn is_alias_name(text: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    text.len() <= 128
        && text.chars().all(is_allowed)
        && !text.chars().all(|letter| letter.is_ascii_digit())
}
