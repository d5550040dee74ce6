//! Edits files in the native syntax. Only the bytes that an edit names change.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Object};
use hcl_edit::structure::Body;

use super::{Block, SourceFile, plain_key};

/// The edits to any number of files, each given by its place in the file as it was read.
#[derive(Clone, Default)]
pub struct Edits(BTreeMap<PathBuf, (Arc<SourceFile>, Vec<Splice>)>);

#[derive(Clone)]
struct Splice {
    range: Range<usize>,
    text: String,
}

/// The attributes of a block or the entries of an object, with their places in a file.
pub struct BlockSettings<'a> {
    file: &'a Arc<SourceFile>,
    /// The block's or the object's bytes, which end with its closing brace.
    span: Range<usize>,
    entries: Vec<(String, Range<usize>)>,
}

impl<'a> BlockSettings<'a> {
    pub fn of_block(block: &'a Block) -> Self {
        Self::of_body(&block.file, &block.body, block.span.clone())
    }

    pub fn of_body(file: &'a Arc<SourceFile>, body: &Body, span: Range<usize>) -> Self {
        let entries = body
            .attributes()
            .map(|attribute| (attribute.key.as_str().to_owned(), span_of(attribute)));
        Self {
            file,
            span,
            entries: entries.collect(),
        }
    }

    pub fn of_object(file: &'a Arc<SourceFile>, object: &Object) -> Self {
        let entry = |(key, value): (_, &hcl_edit::expr::ObjectValue)| {
            let span = span_of(key).start..span_of(value.expr()).end;
            (plain_key(key).unwrap_or_default().to_owned(), span)
        };
        Self {
            file,
            span: span_of(object),
            entries: object.iter().map(entry).collect(),
        }
    }

    /// The bytes of one of them, from its name to the end of its value.
    pub fn span_of(&self, name: &str) -> Option<Range<usize>> {
        let found = self.entries.iter().find(|(own, _)| own == name);
        found.map(|(_, span)| span.clone())
    }
}

/// The bytes of something that was parsed from the native syntax.
pub fn span_of(part: &impl Span) -> Range<usize> {
    part.span().unwrap_or_default()
}

impl Edits {
    pub fn replace(&mut self, file: &Arc<SourceFile>, range: Range<usize>, text: &str) {
        let line_end = ["\r\n", "\n", "\r"]
            .into_iter()
            .find(|end| file.text.contains(end));
        let text = text.replace('\n', line_end.unwrap_or("\n"));
        let entry = self.0.entry(file.path.clone());
        let (_, splices) = entry.or_insert_with(|| (file.clone(), Vec::new()));
        splices.push(Splice { range, text });
    }

    /// Removes a block, an attribute or an item of a list, with its comma. If nothing else is on
    /// its lines, they go too.
    pub fn remove(&mut self, file: &Arc<SourceFile>, span: Range<usize>) {
        self.replace(file, extent(&file.text, span), "");
    }

    /// Removes a block with the comment lines directly above it, and a blank line after it.
    pub fn remove_block(&mut self, block: &Block) {
        let text = &block.file.text;
        let Range { mut start, mut end } = extent(text, block.span.clone());
        while start > 0 && start == line_start(text, start) {
            let line_end = if text[..start].ends_with("\r\n") {
                2
            } else {
                1
            };
            let above = line_start(text, start - line_end);
            // A comment at the top of the file is about the file.
            match text[above..start].trim_start() {
                line if above > 0 && (line.starts_with('#') || line.starts_with("//")) => {
                    start = above
                }
                _ => break,
            }
        }
        end += line_end_length(&text[end..]);
        self.replace(&block.file, start..end, "");
    }

    /// Removes the named settings, and puts the new ones where the first of those was, else last.
    pub fn set(&mut self, settings: &BlockSettings, old: &[String], new: &[(&str, String)]) {
        let (file, text) = (settings.file, &settings.file.text);
        let mut removed: Vec<_> = old
            .iter()
            .filter_map(|name| settings.span_of(name))
            .collect();
        removed.sort_by_key(|span| span.start);
        let close = settings.span.end - 1;
        let outer = indent_at(text, settings.span.start);
        let first = settings.entries.first().map(|(_, span)| span.start);
        let indent = match first.filter(|at| begins_line(text, *at)) {
            Some(at) => indent_at(text, at).to_owned(),
            None => format!("{outer}  "),
        };
        let lines = assignments(new);
        let lines: String = lines
            .lines()
            .map(|line| format!("{indent}{line}\n"))
            .collect();

        let has_own_line = |span: &&Range<usize>| {
            begins_line(text, span.start)
                && text[..extent(text, (*span).clone()).end].ends_with(['\n', '\r'])
        };
        let place = removed.first().filter(has_own_line).map(|span| span.start);
        match place.or(begins_line(text, close).then_some(close)) {
            Some(at) => self.replace(file, line_start(text, at)..line_start(text, at), &lines),
            None => {
                // A block on one line may have only one attribute, so it is opened up.
                let end_of = |at: usize| text[..at].trim_end_matches([' ', '\t']).len();
                if let Some(at) = first.filter(|at| !begins_line(text, *at)) {
                    self.replace(file, end_of(at)..at, &format!("\n{indent}"));
                }
                let is_last_removed = removed
                    .iter()
                    .any(|span| extent(text, span.clone()).end == close);
                let from = if is_last_removed {
                    close
                } else {
                    end_of(close)
                };
                self.replace(file, from..close, &format!("\n{lines}{outer}"));
            }
        }
        for span in removed {
            self.remove(file, span);
        }
    }

    /// Adds a block at the end of a file.
    pub fn append(&mut self, file: &Arc<SourceFile>, block: &str) {
        let (text, end) = (&file.text, file.text.len());
        let gap = if text.ends_with(['\n', '\r']) {
            "\n"
        } else {
            "\n\n"
        };
        self.replace(file, end..end, &format!("{gap}{block}\n"));
    }

    /// Whether an edit takes these bytes out.
    pub fn removes(&self, file: &SourceFile, span: &Range<usize>) -> bool {
        let mut splices = self
            .0
            .get(&file.path)
            .into_iter()
            .flat_map(|(_, splices)| splices);
        splices.any(|splice| splice.range.start <= span.start && span.end <= splice.range.end)
    }

    /// Each edited file with its new text. An edit inside bytes that another one removes is dropped.
    pub fn finish(self) -> Vec<(Arc<SourceFile>, String)> {
        let apply = |(file, mut splices): (Arc<SourceFile>, Vec<Splice>)| {
            splices.sort_by_key(|splice| {
                (
                    splice.range.start,
                    !splice.range.is_empty(),
                    usize::MAX - splice.range.end,
                )
            });
            let (mut text, mut done) = (String::new(), 0);
            for Splice { range, text: new } in splices {
                if range.start >= done {
                    text += &file.text[done..range.start];
                    text += &new;
                }
                done = done.max(range.end);
            }
            text += &file.text[done..];
            (file, text)
        };
        self.0.into_values().map(apply).collect()
    }
}

/// The text of an expression as it was written.
pub fn text_of<'a>(file: &'a SourceFile, expression: &Expression) -> &'a str {
    &file.text[span_of(expression)]
}

/// Attributes, lined up as `terraform fmt` would.
pub fn assignments(attributes: &[(&str, String)]) -> String {
    let short = attributes.iter().filter(|(_, value)| !value.contains('\n'));
    let width = short.map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |(name, value): &(&str, String)| format!("{name:width$} = {value}\n");
    attributes.iter().map(line).collect()
}

/// The span with the comma after it, and its whole lines if it has them to itself.
fn extent(text: &str, span: Range<usize>) -> Range<usize> {
    let skip_spaces = |at: usize| text.len() - text[at..].trim_start_matches([' ', '\t']).len();
    let mut end = skip_spaces(span.end);
    if text[end..].starts_with(',') {
        end = skip_spaces(end + 1);
    }
    let rest = text[end..].split(['\r', '\n']).next().unwrap_or_default();
    let is_alone = rest.is_empty() || rest.starts_with('#') || rest.starts_with("//");
    if !is_alone || !begins_line(text, span.start) {
        return span.start..end;
    }
    end += rest.len();
    line_start(text, span.start)..end + line_end_length(&text[end..])
}

fn line_end_length(text: &str) -> usize {
    let found = ["\r\n", "\n", "\r"]
        .into_iter()
        .find(|end| text.starts_with(end));
    found.map_or(0, str::len)
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind(['\n', '\r']).map_or(0, |end| end + 1)
}

fn begins_line(text: &str, at: usize) -> bool {
    text[line_start(text, at)..at].trim().is_empty()
}

fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Edits the text with each kind of line end, which must be kept.
    #[track_caller]
    fn check(before: &str, after: &str, edit: impl Fn(&mut Edits, &[Block])) {
        for end in ["\n", "\r\n", "\r"] {
            let file = SourceFile::new("main.tf", before.replace('\n', end));
            let mut edits = Edits::default();
            edit(&mut edits, &file.parse().unwrap().blocks);
            assert_eq!(edits.finish()[0].1, after.replace('\n', end));
        }
    }

    fn swap(edits: &mut Edits, blocks: &[Block]) {
        let new = [("key", "1".to_owned()), ("bucket", "2".to_owned())];
        edits.set(
            &BlockSettings::of_block(&blocks[0]),
            &["old".into(), "hash".into()],
            &new,
        );
    }

    #[test]
    fn new_attributes_take_the_place_and_the_indent_of_the_old() {
        check(
            "a {\n\tname = 1 # kept\n\told = <<X\nzip\nX\n\t# kept\n\thash = 2 # gone\n}\n",
            "a {\n\tname = 1 # kept\n\tkey    = 1\n\tbucket = 2\n\t# kept\n}\n",
            swap,
        );
        check(
            "a {\n  x = 1\n}\n",
            "a {\n  x = 1\n  key    = 1\n  bucket = 2\n}\n",
            swap,
        );
    }

    #[test]
    fn a_block_on_one_line_is_opened_up() {
        check(
            "a { x = 1 }\n",
            "a {\n  x = 1\n  key    = 1\n  bucket = 2\n}\n",
            swap,
        );
        check("a {}\n", "a {\n  key    = 1\n  bucket = 2\n}\n", swap);
    }

    #[test]
    fn a_block_goes_with_its_own_comment_only() {
        check(
            "# File\na {}\n\n# Section\n\n# About b\n// and more\nb {\n  x = 1\n}\n\nc {}\n",
            "# File\n# Section\n\nc {}\n",
            |edits, blocks| {
                edits.remove(
                    &blocks[1].file,
                    span_of(blocks[1].body.get_attribute("x").unwrap()),
                );
                edits.remove_block(&blocks[0]);
                edits.remove_block(&blocks[1]);
            },
        );
    }
}
