//! `functions_from`: a team's own YAML or JSON list, in the terms of terraform-aws-modules/lambda.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::Value;

use super::Architecture;
use super::document::{at_line, read_text};
use super::file::{IncludeEntry, TargetEntry};
use super::paths::{written, written_near};
use crate::error::{Error, Result};

const NAME: &str = "function_name";
/// The key of a list that is the document itself.
const TOP: &str = ".";

pub struct Listed {
    pub entry: TargetEntry,
    /// Set when only the config's own `source` can say what to ship.
    pub unusable_source: Option<Error>,
    pub file: PathBuf,
    pub line: usize,
}

pub fn read(root: &Path, file: &str, key: Option<&str>) -> Result<BTreeMap<String, Listed>> {
    let file = written(root, file);
    let text = read_text(&file).map_err(|error| {
        let error = error.within("cannot read the function list");
        error.help("correct `functions_from`; its path starts at the config file")
    })?;
    let document = parse(&text, &file)?;
    let folder = file.parent().unwrap_or(root);
    let locate = |path: &str| written_near(root, folder, path).display().to_string();

    let mut functions = BTreeMap::new();
    for (index, item) in items(&document, key, &file)?.into_iter().enumerate() {
        let Some(name) = field(item, NAME).and_then(scalar) else {
            let (number, list) = (index + 1, file.display());
            return Err(
                Error::usage(format!("item {number} of `{list}` has no `{NAME}`")).help(
                    "give it one, directly or under `options`, in quotes if it looks like a number",
                ),
            );
        };
        // Its code is already somewhere else, and a placeholder would replace it.
        if field(item, "s3_existing_package").is_some() && field(item, "source_path").is_none() {
            continue;
        }
        let line = line_of(&text, &name);
        let mut entry = settings(item).map_err(|error| at_line(error, &file, line))?;
        let unusable_source = add_code(&mut entry, item, &locate).err().map(|reason| {
            Error::usage(format!("cannot tell from the list what code `{name}` has"))
                .detail(reason)
                .help(format!(
                    "set `source` or `image` under `[functions.{name}]`"
                ))
        });
        let listed = Listed {
            entry,
            unusable_source,
            file: file.clone(),
            line,
        };
        if functions.insert(name.clone(), listed).is_some() {
            let error = Error::usage(format!("`{name}` is listed twice")).help("rename one");
            return Err(at_line(error, &file, line));
        }
    }
    Ok(functions)
}

fn parse(text: &str, file: &Path) -> Result<Value> {
    // JSON may be indented with tabs, which YAML forbids.
    if let Ok(value) = serde_json::from_str(text) {
        return Ok(value);
    }
    let mut options = serde_saphyr::Options::default();
    options.strict_booleans = true;
    options.with_snippet = false;
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |at| at.line() as usize);
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let error = Error::usage("cannot read the function list")
            .detail(cause)
            .help("correct the YAML or JSON there");
        at_line(error, file, line)
    })
}

/// The items under `key`, or of the only list of functions that the document has.
fn items<'a>(document: &'a Value, key: Option<&str>, file: &Path) -> Result<Vec<&'a Value>> {
    let mut lists = BTreeMap::new();
    find_lists(document, TOP, &mut lists);
    let file = file.display();
    let keys = lists.keys().cloned().collect::<Vec<_>>().join("`, `");
    let chosen = match key {
        Some(key) => lists.remove(key),
        None if lists.len() > 1 => {
            return Err(
                Error::usage(format!("`{file}` has several lists of functions"))
                    .help(format!("set `functions_key` to one of `{keys}`")),
            );
        }
        None => lists.pop_first().map(|(_, items)| items),
    };
    chosen.ok_or_else(|| match key {
        Some(key) if !keys.is_empty() => {
            Error::usage(format!("`{file}` has no list of functions under `{key}`"))
                .help(format!("set `functions_key` to one of `{keys}`"))
        }
        _ => Error::usage(format!("`{file}` has no list of functions"))
            .help(format!("give each item a `{NAME}`")),
    })
}

/// Collects, by dotted key, each list or map that has a function among its items.
fn find_lists<'a>(value: &'a Value, key: &str, lists: &mut BTreeMap<String, Vec<&'a Value>>) {
    let is_function = |item: &&Value| field(item, NAME).is_some();
    match value {
        Value::Array(items) if items.iter().any(|item| is_function(&item)) => {
            lists.insert(key.into(), items.iter().filter(|i| !i.is_null()).collect());
        }
        Value::Object(map) => {
            let (functions, others): (Vec<_>, Vec<_>) =
                map.iter().partition(|(_, item)| is_function(item));
            if !functions.is_empty() {
                lists.insert(
                    key.into(),
                    functions.iter().map(|(_, item)| *item).collect(),
                );
            }
            for (name, inner) in others {
                let dotted = if key == TOP {
                    name.clone()
                } else {
                    format!("{key}.{name}")
                };
                find_lists(inner, &dotted, lists);
            }
        }
        _ => {}
    }
}

/// `options` is what such a unit passes to the module, so it wins.
fn field<'a>(item: &'a Value, name: &str) -> Option<&'a Value> {
    let is_set = |value: &&Value| !value.is_null() && !matches!(value.as_str(), Some("" | "null"));
    [&item["options"][name], &item[name]]
        .into_iter()
        .find(is_set)
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        // How a fraction or a leading zero was written is lost by now.
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}

fn one_or_many(value: &Value) -> &[Value] {
    let list = value.as_array();
    list.map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn settings(item: &Value) -> Result<TargetEntry> {
    let architecture = match field(item, "architectures").map_or(&[][..], one_or_many) {
        [] => None,
        all => {
            let only = if all.len() == 1 {
                all[0].as_str()
            } else {
                None
            };
            let known = only.and_then(|name| Architecture::from_str(name.trim(), true).ok());
            Some(known.ok_or_else(|| {
                Error::usage(format!("`{}` is not one architecture", Value::from(all)))
                    .help("set `architectures` to `[x86_64]` or `[arm64]`")
            })?)
        }
    };
    Ok(TargetEntry {
        runtime: field(item, "runtime").and_then(scalar),
        handler: field(item, "handler").and_then(scalar),
        architecture,
        ..TargetEntry::default()
    })
}

/// The first `source_path` is the source, and the others are included beside it.
fn add_code(
    entry: &mut TargetEntry,
    item: &Value,
    locate: &dyn Fn(&str) -> String,
) -> Result<(), String> {
    let module_builds = field(item, "create_package").is_none_or(|on| on != false && on != "false");
    let ready_made = if module_builds && field(item, "source_path").is_some() {
        None
    } else {
        field(item, "local_existing_package")
    };
    let paths = ready_made.or(field(item, "source_path"));
    for part in paths.map_or(&[][..], one_or_many) {
        let is_plain = |key: &&String| matches!(key.as_str(), "path" | "prefix_in_zip");
        let mut keys = part.as_object().into_iter().flat_map(|map| map.keys());
        if let Some(key) = keys.find(|key| !is_plain(key)) {
            return Err(format!(
                "Its `source_path` uses `{key}`, which only the module can run."
            ));
        }
        let path = part.as_str().or(part["path"].as_str());
        let path = path.ok_or("Its `source_path` is neither a path nor a list of paths.")?;
        if path.contains("${") {
            return Err(format!("`{path}` is a template."));
        }
        let folder = part["prefix_in_zip"].as_str().unwrap_or_default();
        if entry.source.is_some() {
            entry.include.get_or_insert_default().push(IncludeEntry {
                from: locate(path),
                to: Some(format!("{folder}/")),
            });
        } else if folder.is_empty() {
            entry.source = Some(locate(path));
        } else {
            return Err("Its first `source_path` has a `prefix_in_zip`.".into());
        }
    }
    if entry.source.is_none() {
        entry.image = field(item, "image_uri").and_then(scalar);
        let is_image = field(item, "package_type").is_some_and(|kind| kind == "Image");
        if is_image && entry.image.as_ref().is_none_or(|uri| uri.contains("${")) {
            return Err("It is an image, and has no plain `image_uri`.".into());
        }
        entry.placeholder = Some(entry.image.is_none());
    }
    Ok(())
}

/// The line that names a function, for an error; 1 if the name is spelled in some other way.
fn line_of(text: &str, name: &str) -> usize {
    let found = memchr::memmem::find_iter(text.as_bytes(), name).find(|at| {
        let before = text[..*at].trim_end_matches([' ', '\t', ':', '"', '\'']);
        let after = text[at + name.len()..].chars().next();
        before.ends_with(NAME) && after.is_none_or(|c| !c.is_alphanumeric() && !"-_.".contains(c))
    });
    let before = &text.as_bytes()[..found.unwrap_or(0)];
    memchr::memchr_iter(b'\n', before).count() + 1
}
