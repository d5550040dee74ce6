//! The text of each expression, as records of version 1 have its digest.
//!
//! This must go on giving the same bytes, so it leaves out JSON files and merges no override.

use std::collections::{BTreeMap, HashMap};

use hcl_edit::structure::Structure;

use crate::terraform::config::{SourceFile, name_set_by};
use crate::terraform::source::Source;

/// Only so much of a file was read.
const SIZE_LIMIT: usize = 4 << 20;

/// Expressions by module (`""`, `api`, `api.role`), then block (`aws_iam_role.this`,
/// `data.aws_region.current`, `module.api`, `output.arn`, `local`), then attribute.
#[derive(Default)]
pub struct Texts(HashMap<(String, String), BTreeMap<String, String>>);

impl Texts {
    pub fn of(source: &Source) -> Self {
        let mut texts = Self::default();
        for (key, module) in &source.modules {
            let mut files: Vec<_> = module.files.iter().filter(|one| !one.is_json()).collect();
            files.sort_by_key(|file| &file.path);
            for SourceFile { text, .. } in files.into_iter().map(|file| &**file) {
                let start = text.get(..text.len().min(SIZE_LIMIT));
                texts.add(key, start.unwrap_or_default());
            }
        }
        texts
    }

    /// A file that does not parse adds nothing, and the plan's JSON then stands in for it.
    pub fn add(&mut self, module: &str, text: &str) {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let Ok(file) = SourceFile::new(format!("{module}.tf"), text).parse() else {
            return;
        };
        for block in &file.blocks {
            let labels = block.labels.iter().map(String::as_str);
            let key = (module.to_owned(), block_name(&block.keyword, labels));
            let attributes = self.0.entry(key).or_default();
            for structure in block.body.iter() {
                let (name, text) = attribute(structure);
                // An override file, or a block that repeats, adds to what is there.
                *attributes.entry(name).or_default() += &text;
            }
        }
    }

    pub fn block(&self, module: &str, block: &str) -> Option<&BTreeMap<String, String>> {
        self.0.get(&(module.to_owned(), block.to_owned()))
    }
}

fn block_name<'a>(keyword: &'a str, labels: impl Iterator<Item = &'a str>) -> String {
    let parts: Vec<&str> = match keyword {
        "locals" => vec!["local"],
        "resource" => labels.collect(),
        kind => std::iter::once(kind).chain(labels).collect(),
    };
    parts.join(".")
}

/// The name that an attribute or nested block has in a plan, and its text without layout.
fn attribute(structure: &Structure) -> (String, String) {
    match structure {
        Structure::Attribute(attribute) => {
            let text = attribute.value.to_string();
            let words: Vec<&str> = text.split_whitespace().collect();
            (attribute.key.as_str().to_owned(), words.join(" ") + "\n")
        }
        Structure::Block(block) => {
            let labels = block.labels.iter().map(|label| label.as_str());
            let name = block_name(block.ident.as_str(), labels);
            let inner = block.body.iter().map(attribute);
            let inner: String = inner.map(|(name, text)| format!("{name}={text}")).collect();
            (
                name_set_by(structure).to_owned(),
                format!("{name} {{{inner}}}\n"),
            )
        }
    }
}
