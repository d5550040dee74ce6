//! Fills the placeholders of a workflow's template.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::error::{Error, Result};

/// The text for each placeholder, by its name.
#[derive(Clone, Default)]
pub struct TemplateValues(BTreeMap<&'static str, String>);

impl TemplateValues {
    pub fn with(mut self, name: &'static str, text: impl Into<String>) -> Self {
        self.0.insert(name, text.into());
        self
    }

    /// Replaces each `%NAME%`. A line that is only `# %NAME%` gives way to any number of lines, at
    /// its indent. What is put in is never searched for placeholders.
    pub fn fill(&self, template: &str) -> String {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^(?<indent> *)# %(?<lines>[A-Z_]+)%\n|%(?<word>[A-Z_]+)%")
                .expect("the pattern is valid")
        });
        let value = |found: &Captures| match found.name("word") {
            Some(name) => self.0[name.as_str()].clone(),
            None => (self.0[&found["lines"]].lines())
                .map(|line| format!("{}{line}", &found["indent"]).trim_end().to_owned() + "\n")
                .collect(),
        };
        PLACEHOLDER.replace_all(template, value).into_owned()
    }
}

/// Quotes text for YAML, which would read `1.10` or `no` as something else. Nothing can quote an
/// expression, so text that holds one is refused.
pub fn quoted(noun: &str, text: &str) -> Result<String> {
    if text.trim().is_empty() || text.contains("${{") {
        return Err(
            Error::usage(format!("a workflow cannot name the {noun} `{text}`"))
                .help(format!("use another {noun}")),
        );
    }
    Ok(serde_json::Value::from(text).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_take_the_indent_and_values_stay_text() {
        let values = TemplateValues::default()
            .with("A", "x\n\n%B%\n")
            .with("B", "");
        assert_eq!(values.fill("  # %A%\n# %B%\nb%B%c"), "  x\n\n  %B%\nbc");
    }
}
