//! Hiding sensitive values wherever they appear.
//!
//! Terraform marks a path, and a provider's copy of the value loses the mark. So the values
//! themselves are gathered, and looked for in all that is shown.

mod collect;
mod environments;
mod outside;
mod remote;
mod replaced;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

pub use self::remote::RemoteStateOutputs;
use super::plan::Plan;
use crate::log;
use crate::mask::{self, ANYWHERE, Index, spellings};

/// What is shown in a secret's place, as Terraform words it.
pub const HIDDEN: &str = "(sensitive value)";

/// JSON in a string is taken apart, and so is JSON in a string in that, but no more.
pub const EMBEDDINGS: usize = 2;

/// The values to hide: the job's credentials, and what was added to them. Cheap to clone.
#[derive(Clone)]
pub struct Secrets(Arc<Index>);

impl Default for Secrets {
    fn default() -> Self {
        Self(mask::credentials())
    }
}

impl Secrets {
    /// Gathers the plan's secrets, with those among the outputs that it has from other stacks.
    pub fn of(plan: &Plan, states: &[RemoteStateOutputs]) -> Self {
        let mut secrets = Self::default();
        collect::plan(&mut secrets, plan);
        remote::add(&mut secrets, states);
        environments::add(&mut secrets, plan);
        replaced::add(&mut secrets, plan);
        secrets.hide_in_log();
        secrets
    }

    /// Adds every value that the plan found to have been set outside Terraform.
    pub fn with_outside_values(mut self, plan: &Plan) -> Self {
        outside::add_all(&mut self, plan);
        self
    }

    /// Whether applying the plan makes a sensitive value that is not known yet.
    pub fn are_made_by(plan: &Plan) -> bool {
        let changes = plan.effective().map(|resource| &resource.change);
        let mut marked = changes.filter(|change| change.after_sensitive.may_mark());
        marked.any(|change| {
            collect::overlap(
                &change.after_sensitive.value(),
                &change.after_unknown.value(),
            )
        })
    }

    /// Adds the parts of a value that one of Terraform's masks marks.
    pub fn add_marked(&mut self, value: &Value, mask: &Value) {
        collect::marked(self, value, mask);
    }

    /// Keeps the values that are known so far out of the debug log.
    pub fn hide_in_log(&self) {
        log::hide(&self.0);
    }

    pub fn add(&mut self, text: impl AsRef<str>) {
        self.add_text(text.as_ref(), 0);
    }

    /// Adds every string and number in a value that is sensitive as a whole.
    pub fn add_value(&mut self, value: &Value) {
        self.add_tree(value, 0);
    }

    /// Replaces each secret in the text with [`HIDDEN`].
    pub fn scrub(&self, text: &str) -> String {
        mask::replace(text, self.find(text), HIDDEN).into_owned()
    }

    /// Like [`Self::scrub`], but spares a type or a name that merely has a common word in it. Those
    /// come from the source code, and only an instance key can be computed from a secret.
    pub fn scrub_address(&self, address: &str) -> String {
        let keys = address.find("[\"").unwrap_or(0)..address.rfind("\"]").unwrap_or(0);
        let mut found = self.find(address);
        found.retain(|at| keys.contains(&at.start) || at.len() >= 2 * ANYWHERE);
        mask::replace(address, found, HIDDEN).into_owned()
    }

    /// Where the secrets in a text are: in order, and with no overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        self.0.find(text)
    }

    /// Whether the value is, as a whole, a copy of a sensitive one.
    pub fn is_copy(&self, value: &Value) -> bool {
        match value {
            Value::Null | Value::Bool(_) => false,
            Value::Number(number) => !self.find(number.as_str()).is_empty(),
            Value::String(text) => self.0.contains(text.trim()),
            _ => !self.0.trees.is_empty() && self.0.trees.contains(&fingerprint(value)),
        }
    }

    /// `embeddings` counts the strings of JSON that were opened to get here.
    fn add_text(&mut self, text: &str, embeddings: usize) {
        let text = text.trim();
        self.insert(text);
        let decoded = spellings::decoded(text);
        let lines = text.lines().chain(decoded.iter().flat_map(|t| t.lines()));
        for line in lines.map(str::trim) {
            if line.len() >= ANYWHERE && line != text {
                self.insert(line);
            }
        }
        if embeddings < EMBEDDINGS
            && let Some(document) = embedded_json(decoded.as_deref().unwrap_or(text))
        {
            self.add_tree(&document, embeddings + 1);
        }
    }

    fn add_tree(&mut self, value: &Value, embeddings: usize) {
        // The parts of a secret are not all secret: a short one, such as `Allow`, is left alone.
        let shortest = if embeddings == 0 { 1 } else { ANYWHERE };
        match value {
            Value::String(text) if text.len() >= shortest => self.add_text(text, embeddings),
            Value::Number(n) if n.as_str().len() >= shortest => self.insert(n.as_str()),
            Value::Array(items) if !items.is_empty() => {
                Arc::make_mut(&mut self.0).trees.insert(fingerprint(value));
                items
                    .iter()
                    .for_each(|item| self.add_tree(item, embeddings));
            }
            Value::Object(fields) if !fields.is_empty() => {
                Arc::make_mut(&mut self.0).trees.insert(fingerprint(value));
                for (key, field) in fields {
                    if looks_generated(key) {
                        self.insert(key);
                    }
                    self.add_tree(field, embeddings);
                }
            }
            _ => {}
        }
    }

    fn insert(&mut self, text: &str) {
        if !text.is_empty() {
            Arc::make_mut(&mut self.0).insert(text);
        }
    }
}

/// The object or list that a string holds, as one made by `jsonencode` does.
pub fn embedded_json(text: &str) -> Option<Value> {
    let is_container = text.trim_start().starts_with(['{', '[']);
    // serde_json would take such a key for a signal of its own, and read some other value.
    let is_ordinary = is_container && !text.contains("serde_json::private");
    is_ordinary.then(|| serde_json::from_str(text).ok())?
}

/// Most keys of a sensitive object are ordinary names, such as `password`. This one may be a token.
fn looks_generated(key: &str) -> bool {
    let is_name = key.contains('_') && (key == key.to_lowercase() || key == key.to_uppercase());
    key.len() >= 2 * ANYWHERE && key.contains(|c: char| c.is_ascii_digit()) && !is_name
}

fn fingerprint(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrub(secrets: &[&str], text: &str) -> String {
        let mut known = Secrets::default();
        secrets.iter().for_each(|secret| known.add(secret));
        known.scrub(text).replace(HIDDEN, "#")
    }

    #[test]
    fn overlapping_and_nested_secrets_leave_nothing() {
        assert_eq!(scrub(&["abcdefgh", "efghijkl"], "<abcdefghijkl>"), "<#>");
        assert_eq!(scrub(&["abcdef", "abcdefgh"], "abcdefgh abcdefz"), "# #z");
        assert_eq!(scrub(&["pässwörd"], "é pässwörd é"), "é # é");
    }

    #[test]
    fn escaped_and_encoded_forms_are_found() {
        let secret = ["p<a\"ss &wo/rd"];
        for spelling in [
            r#"p<a\"ss &wo/rd"#,
            r#"p\u003ca\"ss \u0026wo/rd"#,
            r#"p\\u003ca\\\"ss \\u0026wo/rd"#,
            "p%3Ca%22ss+%26wo%2Frd",
            "p%3Ca%22ss%20%26wo%2Frd",
            "cDxhInNzICZ3by9yZA==",
            // After one and two other bytes, as in `user:password`.
            "OnA8YSJzcyAmd28vcmQ=",
            "dTpwPGEic3MgJndvL3Jk",
        ] {
            assert_eq!(scrub(&secret, &format!("a {spelling} b")), "a # b");
        }
        assert_eq!(scrub(&["aHVudGVyMjI="], "is hunter22"), "is #");
    }

    #[test]
    fn lines_and_json_fields_of_a_secret_are_secret() {
        assert_eq!(scrub(&["first line\r\n}\nlast line"], "} last line"), "} #");
        let json = r#"{"on":"yes","password":"hunter22"}"#;
        assert_eq!(scrub(&[json], "yes password hunter22"), "yes password #");
    }

    #[test]
    fn the_shorter_a_secret_the_more_it_must_stand_alone() {
        assert_eq!(scrub(&["4821"], "pin=4821, id 148215"), "pin=#, id 148215");
        assert_eq!(scrub(&["42"], "42"), "#");
        assert_eq!(scrub(&["42"], "NDI="), "#");
        assert_eq!(scrub(&["42"], "x = \"42\" in 42s"), "x = \"#\" in 42s");
        assert_eq!(scrub(&["", " ", "true"], "a = true"), "a = true");
    }

    #[test]
    fn an_address_loses_its_key_and_keeps_its_type() {
        let mut secrets = Secrets::default();
        secrets.add("lambda");
        assert_eq!(
            secrets.scrub_address("aws_lambda_alias.a[\"lambda\"]"),
            "aws_lambda_alias.a[\"(sensitive value)\"]"
        );
    }
}
