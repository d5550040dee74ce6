//! One file of configuration, in either syntax.

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{self, Body, Structure};

use super::json;
use crate::text;

/// The largest file that is parsed.
const SIZE_LIMIT: u64 = 16_000_000;
/// The parser compares each key of a map with all before it, which for 50,000 takes ten seconds.
const MOST_ENTRIES: usize = 10_000;

/// A file's text as it was saved, less any byte order mark. It may hold secrets, so no `Debug`.
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

/// A file that could not be read or parsed. The reason never quotes the file.
#[derive(Clone, Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub reason: String,
}

/// A parsed file.
pub struct ConfigFile {
    pub source: Arc<SourceFile>,
    /// Its top-level attributes, which variable files and Terragrunt's files have.
    pub attributes: Body,
    pub blocks: Vec<Block>,
}

/// A top-level block, such as a resource, a variable or a module call.
#[derive(Clone)]
pub struct Block {
    /// The word that begins it, such as `resource`.
    pub keyword: String,
    pub labels: Vec<String>,
    /// What expressions call it: `aws_iam_role.api`, `data.archive_file.api` or `var.region`.
    pub address: String,
    pub body: Body,
    pub file: Arc<SourceFile>,
    /// Its bytes in the file's text. In the native syntax, the parts of `body` have spans too.
    pub span: Range<usize>,
    /// The override files that have changed `body`. What came from one has its spans there.
    pub overridden_in: Vec<Arc<SourceFile>>,
}

impl SourceFile {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        let (path, text) = (path.into(), text.into());
        Arc::new(Self { path, text })
    }

    pub fn read(path: &Path) -> Result<Arc<Self>, Unreadable> {
        Self::read_up_to(path, SIZE_LIMIT)
    }

    pub fn read_up_to(path: &Path, size_limit: u64) -> Result<Arc<Self>, Unreadable> {
        match text::read(path, size_limit) {
            Ok(text) => Ok(Self::new(path, text)),
            Err(error) => Err(Unreadable::new(path, error.report().message.clone())),
        }
    }

    pub fn is_json(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "json")
    }

    /// The line that a byte is on, counted from 1.
    pub fn line_at(&self, offset: usize) -> usize {
        let before = &self.text.as_bytes()[..offset];
        memchr::memchr_iter(self.line_ending(), before).count() + 1
    }

    fn line_ending(&self) -> u8 {
        if self.text.contains('\n') {
            b'\n'
        } else {
            b'\r'
        }
    }

    /// Parses a file of a module, or one of Terragrunt's.
    pub fn parse(self: &Arc<Self>) -> Result<ConfigFile, Unreadable> {
        let mut file = ConfigFile {
            source: self.clone(),
            attributes: Body::new(),
            blocks: Vec::new(),
        };
        for (structure, span) in self.structures(json::configuration)? {
            match structure {
                Structure::Block(block) => file.blocks.push(Block::new(block, self, span)),
                // JSON may repeat a name, and the native parser has already refused that.
                Structure::Attribute(attribute) => {
                    file.attributes.remove_attribute(attribute.key.as_str());
                    file.attributes.push(attribute);
                }
            }
        }
        Ok(file)
    }

    /// Parses a variable file into each name and its value.
    pub fn parse_variables(&self) -> Result<Vec<(String, Expression)>, Unreadable> {
        let structures = self.structures(json::variables)?.into_iter();
        let attributes = structures.filter_map(|(structure, _)| structure.into_attribute().ok());
        let pairs =
            attributes.map(|attribute| (attribute.key.as_str().to_owned(), attribute.value));
        Ok(pairs.collect())
    }

    fn structures(
        &self,
        read_json: fn(&str) -> Result<Vec<json::Spanned>, json::SyntaxError>,
    ) -> Result<Vec<json::Spanned>, Unreadable> {
        let unreadable = |reason| Unreadable::new(&self.path, reason);
        if self.text.len() as u64 > SIZE_LIMIT {
            let limit = text::size(SIZE_LIMIT);
            return Err(unreadable(format!("it is over the limit of {limit}")));
        }
        if largest_map(&self.text) > MOST_ENTRIES {
            return Err(unreadable(format!(
                "it has a map of over {MOST_ENTRIES} entries"
            )));
        }
        if self.is_json() {
            return read_json(&self.text).map_err(|json::SyntaxError { offset, message }| {
                unreadable(format!("line {}: {message}", self.line_at(offset)))
            });
        }
        let text = self.text.replace(char::from(self.line_ending()), "\n");
        let body = hcl_edit::parser::parse_body(&text).map_err(|error| {
            let line = error.location().line();
            unreadable(format!("line {line}: {}", error.message()))
        })?;
        let with_span = |structure: Structure| {
            let span = structure.span().unwrap_or_default();
            (structure, span)
        };
        Ok(body.into_iter().map(with_span).collect())
    }
}

/// About how many entries the largest map has, told without parsing: the most `=` and `:` directly
/// inside one pair of braces, outside quotes.
fn largest_map(text: &str) -> usize {
    let (mut outer, mut count, mut largest) = (Vec::new(), 0, 0);
    let (mut bytes, mut is_quoted) = (text.bytes(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\n' | b'\r' => is_quoted = false,
            b'"' => is_quoted = !is_quoted,
            b'\\' if is_quoted => _ = bytes.next(),
            _ if is_quoted => {}
            b'{' => outer.push(std::mem::take(&mut count)),
            b'}' => count = outer.pop().unwrap_or(0),
            b'=' | b':' if !outer.is_empty() => count += 1,
            _ => {}
        }
        largest = largest.max(count);
    }
    largest
}

impl Unreadable {
    pub fn new(path: &Path, reason: String) -> Self {
        let unreadable = Self {
            path: path.to_owned(),
            reason,
        };
        tracing::debug!("{unreadable}");
        unreadable
    }
}

impl Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read `{}`: {}", self.path.display(), self.reason)
    }
}

impl Block {
    pub fn new(block: structure::Block, file: &Arc<SourceFile>, span: Range<usize>) -> Self {
        let keyword = block.ident.as_str();
        let labels: Vec<&str> = block.labels.iter().map(|label| label.as_str()).collect();
        let mut parts = match keyword {
            "resource" => labels.clone(),
            "variable" => [&["var"], &labels[..]].concat(),
            _ => [&[keyword], &labels[..]].concat(),
        };
        if keyword == "provider" {
            parts.extend(attribute(&block.body, "alias").and_then(Expression::as_str));
        }
        Self {
            keyword: keyword.to_owned(),
            address: parts.join("."),
            labels: labels.into_iter().map(str::to_owned).collect(),
            body: block.body,
            file: file.clone(),
            span,
            overridden_in: Vec::new(),
        }
    }

    /// The type of a resource or data source, such as `archive_file`. For others, the keyword.
    pub fn kind(&self) -> &str {
        match &self.labels[..] {
            [kind, _] => kind,
            _ => &self.keyword,
        }
    }

    /// Its last label.
    pub fn name(&self) -> &str {
        self.labels.last().map_or("", String::as_str)
    }

    /// Whether the block's `ignore_changes` covers an attribute.
    pub fn ignores(&self, name: &str) -> bool {
        let rules = self.body.get_blocks("lifecycle");
        let ignored = rules.filter_map(|rules| attribute(&rules.body, "ignore_changes"));
        let mut items = ignored.flat_map(|value| match value.as_array() {
            Some(items) => items.iter().collect(),
            None => vec![value],
        });
        items.any(|item| {
            let root = item.as_traversal().map_or(item, |path| &path.expr);
            let word = root.as_variable().map(|word| word.as_str());
            // JSON, and Terraform before 0.12, write the paths as strings.
            let quoted = root.as_str().and_then(|path| path.split(['.', '[']).next());
            word.or(quoted)
                .is_some_and(|word| word == name || word == "all")
        })
    }

    pub fn line(&self) -> usize {
        self.file.line_at(self.span.start)
    }

    pub fn get(&self, name: &str) -> Option<&Expression> {
        attribute(&self.body, name)
    }

    /// Whether a switch, such as `sensitive`, is set. Terraform takes the string `"true"` as well.
    pub fn is_set(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| value.as_bool() == Some(true) || value.as_str() == Some("true"))
    }
}

/// The value of a body's attribute.
pub fn attribute<'a>(body: &'a Body, name: &str) -> Option<&'a Expression> {
    body.get_attribute(name).map(|attribute| &attribute.value)
}

/// An object's key, unless it is computed.
pub fn plain_key(key: &ObjectKey) -> Option<&str> {
    match key {
        ObjectKey::Ident(name) => Some(name.as_str()),
        ObjectKey::Expression(expression) => expression.as_str(),
    }
}

/// The name that an attribute or a nested block sets: `dynamic "rule"` sets `rule`.
pub fn name_set_by(structure: &Structure) -> &str {
    match structure {
        Structure::Attribute(attribute) => attribute.key.as_str(),
        Structure::Block(block) => match (block.ident.as_str(), block.labels.first()) {
            ("dynamic", Some(label)) => label.as_str(),
            (name, _) => name,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NATIVE: &str = "# Queues.\nvariable \"n\" {\n  default = { a = 1 } # one\n}\n\n\
        resource \"queue\" \"a\" {\n  policy = <<-EOT\n    ${var.n.a}\n  EOT\n}\n";

    #[test]
    fn only_the_items_of_ignore_changes_count() {
        for (list, expected) in [
            ("[tags]", true),
            ("all", true),
            ("[name, tags[\"a\"]]", true),
            ("[\"tags.a\"]", true),
            ("[\n# tags,\nname, /* all */\n]", false),
            ("[settings[0].tags, labels[\"all\"]]", false),
        ] {
            let text =
                format!("resource \"a\" \"b\" {{\nlifecycle {{\nignore_changes = {list}\n}}\n}}\n");
            let file = SourceFile::new("main.tf", text.as_str()).parse().unwrap();
            assert_eq!(file.blocks[0].ignores("tags"), expected, "{list}");
        }
    }

    #[test]
    fn a_block_keeps_its_place_in_the_text_with_any_line_ending() {
        for ending in ["\n", "\r\n", "\r"] {
            let text = NATIVE.replace('\n', ending);
            let file = SourceFile::new("main.tf", text.as_str()).parse().unwrap();
            let queue = &file.blocks[1];
            assert_eq!((queue.address.as_str(), queue.line()), ("queue.a", 6));
            assert_eq!(file.source.text, text);
            let written = &text[queue.span.clone()];
            assert!(written.starts_with("resource") && written.ends_with('}'));
        }
    }

    #[test]
    fn one_map_past_the_limit_is_not_parsed_and_many_small_ones_are() {
        let entries = |count| (0..count).map(|key| format!("\"{key}\": \"a:b=c\""));
        let map = |count| format!("{{{}}}", entries(count).collect::<Vec<_>>().join(","));
        let large = map(MOST_ENTRIES + 1);
        for (name, text) in [
            ("a.tf", format!("locals {{\n x = {large}\n}}")),
            ("a.tf.json", format!("{{\"locals\": {{\"x\": {large}}}}}")),
        ] {
            let reason = SourceFile::new(name, text).parse().err().unwrap().reason;
            assert_eq!(reason, "it has a map of over 10000 entries");
        }
        let small = vec![map(100); 101].join(",");
        let text = format!("locals {{\n x = [{small}]\n}}");
        assert!(SourceFile::new("a.tf", text).parse().is_ok());
    }

    #[test]
    fn a_syntax_error_gives_its_line_and_none_of_the_text() {
        for (name, text) in [("a.tf", "\nx = hunter2 @"), ("a.tf.json", "{\n hunter2 }")] {
            let reason = SourceFile::new(name, text).parse().err().unwrap().reason;
            assert!(reason.starts_with("line 2: "), "{reason}");
            assert!(!reason.contains("hunter2"), "{reason}");
        }
    }
}
