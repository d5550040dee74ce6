//! The config file's text, and errors that point at a line of it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use toml::de::DeTable;

use super::file::{TargetEntry, TomlSettings};
use crate::error::{Error, Exit, Result};
use crate::text;

/// For the config file and for a function list.
pub const SIZE_LIMIT: u64 = 4_000_000;

pub struct TomlDocument {
    path: PathBuf,
    text: String,
}

impl TomlDocument {
    pub fn new(path: &Path, text: String) -> Self {
        let path = path.to_owned();
        Self { path, text }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn root(&self) -> &Path {
        self.path.parent().expect("the path is absolute")
    }

    pub fn parse(&self) -> Result<TomlSettings> {
        toml::from_str(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            at_line(explain(error.message()), &self.path, self.line_at(offset))
        })
    }

    /// Points the error at a key, or at the nearest table above it that the file has.
    pub fn place(&self, error: Error, keys: &[&str]) -> Error {
        if error.report().location.is_some() {
            return error;
        }
        let Ok(parsed) = DeTable::parse(&self.text) else {
            return error;
        };
        let mut table = Some(parsed.get_ref());
        let mut offset = 0;
        for wanted in keys {
            let mut entries = table.into_iter().flatten();
            let Some((key, value)) = entries.find(|(key, _)| key.get_ref() == wanted) else {
                break;
            };
            offset = key.span().start;
            table = value.get_ref().as_table();
        }
        at_line(error, &self.path, self.line_at(offset))
    }

    fn line_at(&self, offset: usize) -> usize {
        let before = self.text.bytes().take(offset);
        before.filter(|byte| *byte == b'\n').count() + 1
    }
}

/// A user's file with plain line ends, so that a multi-line value is the same on every checkout.
pub fn read_text(path: &Path) -> Result<String> {
    let text = text::read(path, SIZE_LIMIT).map_err(|error| error.with_exit(Exit::Usage))?;
    let lines = text
        .trim_end_matches(['\0', '\u{1a}'])
        .replace("\r\r\n", "\n");
    Ok(lines.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn at_line(error: Error, file: &Path, line: usize) -> Error {
    let place = format!("In `{}`, line {line}.", file.display());
    error.with_exit(Exit::Usage).detail(place).at(file, line)
}

/// Serde reports "unknown field `x`, expected one of `a`, `b`", and likewise for a variant.
fn explain(message: &str) -> Error {
    let unknown = |prefix: &str| {
        let (found, expected) = message.strip_prefix(prefix)?.rsplit_once("`, expected")?;
        Some((found, expected.split('`').skip(1).step_by(2)))
    };
    let (noun, (found, valid)) = match (unknown("unknown field `"), unknown("unknown variant `")) {
        (Some(parts), _) => ("key", parts),
        (_, Some(parts)) => ("value", parts),
        _ => {
            return Error::usage("cannot read the config")
                .detail(in_toml_terms(message))
                .help("correct that line; `docs/reference/configuration.md` lists the keys");
        }
    };
    let valid: Vec<&str> = valid.collect();
    let error = Error::usage(format!("unknown {noun} `{found}` in the config"));
    let is_at_top = valid.iter().all(|key| has_key::<TomlSettings>(key));
    let help = if noun == "key" && has_key::<TomlSettings>(found) {
        "move it above the first `[table]`: every line below one belongs to it".to_owned()
    } else if is_at_top && has_key::<TargetEntry>(found) {
        "move it under a `[functions.NAME]` table".to_owned()
    } else if let Some(nearest) = text::nearest(&found.to_lowercase(), valid.iter().copied()) {
        format!("did you mean `{nearest}`?")
    } else {
        format!("use one of `{}`", valid.join("`, `"))
    };
    error.help(help)
}

fn has_key<Table: JsonSchema>(key: &str) -> bool {
    let schema = schemars::schema_for!(Table);
    schema.as_value()["properties"].get(key).is_some()
}

fn in_toml_terms(message: &str) -> String {
    let terms = [
        ("missing field", "missing key"),
        ("type: sequence", "type: list"),
        ("type: map", "type: table"),
        ("expected a sequence", "expected a list in square brackets"),
        ("expected a map", "expected a table"),
    ];
    let reword = |text: String, (serde, toml)| text.replace(serde, toml);
    terms.into_iter().fold(message.trim().to_owned(), reword)
}
