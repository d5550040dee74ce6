//! Terraform's errors and warnings: in full for the log, and cut down to what is safe for a comment.
//!
//! A message may quote any value, such as a `sensitive()` local or what a provisioner printed, and
//! no mask knows those. So a comment gets only the words that come from Terraform's or a provider's
//! own source code, and the names that come from the configuration.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::name::Name;
use crate::terraform::config::{self, SourceFile};
use crate::terraform::evaluate::ARTIFACTS_VARIABLE;

/// The summaries whose details hold only fixed words and names, never a value.
const NO_VALUE_IN_DETAIL: [&str; 20] = [
    "Argument is deprecated",
    "Argument or block definition required",
    "Attribute Deprecated",
    "Deprecated attribute",
    "Deprecated Parameter",
    "Deprecated Resource",
    "Instance cannot be destroyed",
    "Invalid expression",
    "Missing required argument",
    "Module not installed",
    "No value for required variable",
    "Reference to undeclared input variable",
    "Reference to undeclared local value",
    "Reference to undeclared module",
    "Reference to undeclared resource",
    "Unclosed configuration block",
    "Unsupported argument",
    "Unsupported block type",
    "Value for undeclared variable",
    "Values for undeclared variables",
];

/// The ways in which a detail begins with the tool's own words and the configuration's names. What
/// follows one may be a value.
const FIXED_BEGINNINGS: [&str; 12] = [
    r"The given key does not identify an element in this collection value(?:: [a-z ]+)?\.",
    r"This (?:object|map|value) does not have (?:any attributes|any indices|an attribute named|an element with the key)",
    r"(?:Can't access attributes on|Attempt to get attribute from) a [a-z -]+",
    r"This value is null, so it does not have any (?:attributes|indices)\.",
    r#"Invalid value for "\w+" parameter(?:: (?:no file exists|argument must not be null))?"#,
    r#"Call to function "[\w:]+" failed(?:: no non-null, non-empty-string arguments)?"#,
    r#"Inappropriate value for attribute "\w+"(?:: (?:a |an )?(?:string|number|bool|list|set|map|object)(?: of [a-z]+)? (?:is )?required)?"#,
    r#"The "(?:count|for_each)" (?:value|map|set) [a-z ]+ that cannot be determined until apply"#,
    r#"The given "(?:count|for_each)" argument value is unsuitable"#,
    r"Sensitive values, or values derived from sensitive values, cannot be used as for_each arguments\.",
    r"The true and false result expressions must have consistent types\.",
    r#"There is no function named "[\w:]+"\."#,
];

/// The summaries whose details begin with an `error_message` of the configuration.
const FAILED_CONDITIONS: [&str; 4] = [
    "Invalid value for variable",
    "Module output value precondition failed",
    "Resource postcondition failed",
    "Resource precondition failed",
];

#[derive(Clone, Debug, Deserialize)]
pub struct Diagnostic {
    severity: String,
    pub summary: String,
    #[serde(default)]
    pub detail: String,
    pub address: Option<String>,
    range: Option<DiagnosticRange>,
    snippet: Option<Snippet>,
    /// The start of the detail, if the configuration has that very text.
    #[serde(skip)]
    written_message: Option<String>,
}

/// The source lines of a diagnostic. They are never printed, since a variables file may hold a secret.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Snippet {
    code: String,
    highlight_start_offset: usize,
    highlight_end_offset: usize,
    values: Vec<SnippetValue>,
}

/// Such as `each.key` and `is "orders"`.
#[derive(Clone, Deserialize)]
struct SnippetValue {
    traversal: String,
    statement: String,
}

impl fmt::Debug for Snippet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snippet").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Deserialize)]
struct DiagnosticRange {
    filename: String,
    start: DiagnosticPosition,
}

#[derive(Clone, Debug, Deserialize)]
struct DiagnosticPosition {
    line: usize,
}

impl Diagnostic {
    /// Finds the errors in the output of a command that has no JSON form, without their details.
    pub fn errors_in(output: &str) -> Vec<Self> {
        static ERROR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^Error: (.+)(?:\n\n +on (\S+) line (\d+))?").expect("a valid pattern")
        });
        let errors = ERROR.captures_iter(output).map(|found| Self {
            severity: "error".to_owned(),
            summary: found[1].to_owned(),
            detail: String::new(),
            address: None,
            snippet: None,
            written_message: None,
            range: found.get(2).map(|file| DiagnosticRange {
                filename: file.as_str().to_owned(),
                start: DiagnosticPosition {
                    line: found[3].parse().unwrap_or_default(),
                },
            }),
        });
        errors.collect()
    }

    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }

    /// The name that the configuration looks up among the artifacts, if this error says that they lack it.
    pub fn missing_artifact(&self) -> Option<Name> {
        let is_lookup = [
            "Invalid index",
            "Missing map element",
            "Unsupported attribute",
        ]
        .contains(&self.summary.as_str());
        let snippet = self.snippet.as_ref()?;
        let (collection, _) = snippet
            .code
            .split_at_checked(snippet.highlight_start_offset)?;
        if !is_lookup || !collection.ends_with(ARTIFACTS_VARIABLE) {
            return None;
        }
        let step = snippet
            .code
            .get(snippet.highlight_start_offset..snippet.highlight_end_offset)?;
        if let Some(attribute) = step.strip_prefix('.') {
            return Name::new(attribute).ok();
        }
        let key = step.strip_prefix('[')?.strip_suffix(']')?.trim();
        let quoted = match snippet.values.iter().find(|value| value.traversal == key) {
            Some(value) => value.statement.strip_prefix("is ")?,
            None => key,
        };
        Name::new(quoted.strip_prefix('"')?.strip_suffix('"')?).ok()
    }

    /// Notes a failed condition's message if it is written out in the module that the error points
    /// to, so that no value can be in it. `dir` is where the tool ran.
    pub fn find_written_message(&mut self, dir: &Path) {
        static RULE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^This was checked by the validation rule at (.+?):\d")
                .expect("a valid pattern")
        });
        if !FAILED_CONDITIONS.contains(&self.summary.as_str()) {
            return;
        }
        let rule = RULE.captures(&self.detail).map(|found| found[1].to_owned());
        let Some(file) = rule.or_else(|| Some(self.range.as_ref()?.filename.clone())) else {
            return;
        };
        let (path, message) = (
            dir.join(file),
            self.detail.lines().next().unwrap_or_default(),
        );
        let quoted = serde_json::Value::from(message).to_string();
        if config::is_module_file(&path)
            && SourceFile::read(&path).is_ok_and(|file| file.text.contains(&quoted))
        {
            self.written_message = Some(message.to_owned());
        }
    }

    /// Keeps only what cannot be a value. `summary` is this one's, with known secrets masked.
    pub fn without_values(&self, summary: &str) -> Self {
        if NO_VALUE_IN_DETAIL.contains(&summary) {
            return self.clone();
        }
        let mut words = leading_words(summary).to_owned();
        if words.len() < summary.trim_end().len() {
            words += " …";
        }
        words.extend(aws_code(summary).map(|code| format!(" {code}")));
        Self {
            summary: words.trim_start().to_owned(),
            detail: self
                .written_message
                .clone()
                .unwrap_or_else(|| fixed_beginning(&self.detail)),
            ..self.clone()
        }
    }
}

/// The start of a detail that says what is wrong without quoting a value. Empty if there is none.
fn fixed_beginning(detail: &str) -> String {
    static BEGINNING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("^(?:{})", FIXED_BEGINNINGS.join("|"))).expect("a valid pattern")
    });
    match BEGINNING.find(detail).map(|found| found.as_str()) {
        Some(sentence) if sentence.ends_with('.') => sentence.to_owned(),
        Some(words) => format!("{words} …"),
        None => String::new(),
    }
}

/// The plain words with which a summary begins, as in `creating IAM Role (NAME): CAUSE`.
fn leading_words(summary: &str) -> &str {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"(?:[A-Za-z][a-z]*(?:[-_'][a-z]+)?|(?:[A-Z][a-z]*){2,5}|S3|EC2)";
        Regex::new(&format!(r"^({word}(?: {word}){{0,11}})(?:[ :,.]|$)")).expect("a valid pattern")
    });
    let found = WORDS.captures(summary).and_then(|found| found.get(1));
    found.map_or("", |words| words.as_str())
}

/// The error code in a message of the AWS SDK, such as `AccessDenied`.
fn aws_code(summary: &str) -> Option<&str> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"StatusCode: \d+, RequestID: [^,]*, (?:HostID: [^,]*, )?(?:api error )?([A-Za-z.]+):";
        Regex::new(pattern).expect("a valid pattern")
    });
    Some(CODE.captures(summary)?.get(1)?.as_str())
}

/// Without the source line that Terraform quotes, which in a variables file may be a secret.
impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.is_error() { "Error" } else { "Warning" };
        write!(f, "{label}: {}", self.summary)?;
        if let Some(address) = &self.address {
            write!(f, "\n  with {address}")?;
        }
        if let Some(range) = &self.range {
            write!(f, "\n  on {} line {}", range.filename, range.start.line)?;
        }
        // Not indented: a secret of several lines must still be found whole.
        match self.detail.trim_end() {
            "" => Ok(()),
            detail => write!(f, "\n{detail}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn posted(summary: &str) -> String {
        let mut error = Diagnostic::errors_in(&format!("Error: {summary}")).remove(0);
        error.detail = "Its detail.".into();
        error.without_values(summary).to_string()
    }

    #[test]
    fn a_summary_ends_where_a_value_may_begin() {
        let sdk = "creating IAM Role (hunter): operation error IAM: CreateRole, https response \
                   error StatusCode: 409, RequestID: 1-2, EntityAlreadyExists: hunter exists";
        for (summary, shown) in [
            (sdk, "creating IAM Role … EntityAlreadyExists"),
            (
                "local-exec provisioner error",
                "local-exec provisioner error",
            ),
            ("Invalid for_each argument", "Invalid for_each argument"),
            (
                "expected name to match, got hunter",
                "expected name to match …",
            ),
            ("invalid value \"hunter\"", "invalid value …"),
            ("cannot use hunter2 here", "cannot use …"),
            ("\"hunter\" is no ARN", "…"),
            ("Unsupported argument", "Unsupported argument\nIts detail."),
        ] {
            assert_eq!(posted(summary), format!("Error: {shown}"));
        }
    }

    #[test]
    fn a_detail_ends_where_a_value_may_begin() {
        for (detail, shown) in [
            (
                "Invalid value for \"path\" parameter: no file exists at \"hunter\"; this function works only",
                "Invalid value for \"path\" parameter: no file exists …",
            ),
            (
                "The given key does not identify an element in this collection value: the collection has no elements.",
                "The given key does not identify an element in this collection value: the collection has no elements.",
            ),
            (
                "Call to function \"regex\" failed: hunter.",
                "Call to function \"regex\" failed …",
            ),
            ("The password hunter is too short.", ""),
        ] {
            assert_eq!(fixed_beginning(detail), shown);
        }
    }

    #[test]
    fn plain_output_gives_each_errors_place() {
        let output = "\nError: Bad module\n\n  on main.tf line 3:\n   3: key = \"x\"\n\nWhy.\n";
        let errors = Diagnostic::errors_in(output);
        assert_eq!(
            errors[0].to_string(),
            "Error: Bad module\n  on main.tf line 3"
        );
    }
}
