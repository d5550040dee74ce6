//! The first lines of a generated workflow, by which `init --update` knows that it may rewrite it.

use serde::{Deserialize, Serialize};

use crate::digest::Sha256;
use crate::log::OrLog as _;

const NOTICE: &str =
    "# `lambdaseal init --update` rewrites this file from the config, until someone edits it.\n";
const MARKER: &str = "# lambdaseal:v1 ";

/// The flags that the workflow was written with, which an update keeps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices {
    pub branch: String,
    /// None for the release that runs `init`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// Whether the repository is on GitHub Enterprise Server.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enterprise_server: bool,
}

#[derive(Serialize, Deserialize)]
struct WorkflowHeader {
    #[serde(flatten)]
    choices: Choices,
    /// The start of the SHA-256 of all that follows the header.
    checksum: String,
}

/// What the header of an existing workflow says.
#[derive(Debug, PartialEq, Eq)]
pub struct Generated {
    pub choices: Choices,
    pub is_edited: bool,
}

pub fn add(choices: &Choices, workflow: &str) -> String {
    let header = WorkflowHeader {
        choices: choices.clone(),
        checksum: checksum(workflow),
    };
    format!("{NOTICE}{MARKER}{}\n{workflow}", serde_json::json!(header))
}

/// None if `init` did not write this text, or its header is gone.
pub fn read(text: &str) -> Option<Generated> {
    // Git may have changed the line ends at checkout.
    let text = text.replace("\r\n", "\n");
    let (before, rest) = text.split_once(MARKER)?;
    let (header, workflow) = rest.split_once('\n')?;
    let header: WorkflowHeader = serde_json::from_str(header).or_log("read a workflow's header")?;
    Some(Generated {
        is_edited: before != NOTICE || header.checksum != checksum(workflow),
        choices: header.choices,
    })
}

fn checksum(workflow: &str) -> String {
    Sha256::of(workflow.as_bytes()).to_string()[..16].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_edit_is_noticed_but_other_line_ends_are_none() {
        let choices = Choices {
            branch: "main".into(),
            action: None,
            enterprise_server: false,
        };
        let text = add(&choices, "name: x\n");
        let is_edited = |text: &str| read(text).map(|found| found.is_edited);
        assert_eq!(read(&text).unwrap().choices, choices);
        assert_eq!(is_edited(&text.replace('\n', "\r\n")), Some(false));
        assert_eq!(is_edited(&text.replace("name: x", "name: y")), Some(true));
        assert_eq!(is_edited(&format!("# Ours\n{text}")), Some(true));
        assert_eq!(is_edited("name: x\n"), None);
    }
}
