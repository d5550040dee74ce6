//! Showing what each stack runs: as a table or as JSON, and in the step summary.

use std::collections::BTreeMap;

use serde_json::json;

use crate::config::Stack;
use crate::error::Result;
use crate::github::summary;
use crate::name::Name;
use crate::status::packages::Search;
use crate::status::{self, StackStatus};
use crate::{markdown, ui};

pub fn publish(stacks: &[Stack], read: &BTreeMap<Name, StackStatus>, as_json: bool) -> Result<()> {
    let found = |stack: &Stack| read.get_key_value(&stack.name);
    let table = status::text(&Vec::from_iter(stacks.iter().filter_map(found)));
    summary::append(&markdown::fenced("text", &table))?;
    if as_json {
        ui::print_json(&json!({ "stacks": read }))?;
    } else if !read.is_empty() {
        ui::print(table);
    }
    Ok(())
}

/// Shows which live functions and layers hold a package.
pub fn publish_search(search: &Search, as_json: bool) -> Result<()> {
    let text = search.text();
    summary::append(&markdown::fenced("text", &text))?;
    if as_json {
        return ui::print_json(search);
    }
    ui::print(text);
    Ok(())
}
