//! Terraform's functions, as far as they decide a key, a path or the shape of a collection.
//!
//! Any other function gives an unknown value that is made from all its arguments.

use std::collections::BTreeMap;
use std::path::Path;

use super::{KnownContents, Outline, Scope, Value, files};
use crate::log::OrLog as _;

/// Functions that give another result at each call.
const UNREPEATABLE: [&str; 4] = ["bcrypt", "plantimestamp", "timestamp", "uuid"];

pub fn call(scope: &dyn Scope, name: &str, arguments: &[Value]) -> Value {
    if UNREPEATABLE.contains(&name) {
        scope.log().not_repeatable(|| format!("it calls `{name}`"));
    }
    if let Some(read) = files::call(scope, name, arguments) {
        return read;
    }
    let log = scope.log();
    log.within_size(largest_result(name, arguments), || {
        log.remembering(name, arguments, || pure(scope, name, arguments))
    })
}

/// The size that a function's result may have, which is told before the memory is taken.
fn largest_result(name: &str, arguments: &[Value]) -> usize {
    match (name, arguments) {
        ("replace", [text, old, new]) => {
            let places = text.as_str().zip(old.as_str());
            let places = places.map_or(0, |(text, old)| text.matches(old).count());
            text.size() + places.saturating_mul(new.size())
        }
        ("join", [separator, items]) => {
            let places = items.as_list().map_or(0, <[Value]>::len);
            items.size() + places.saturating_mul(separator.size())
        }
        _ => Value::size_of_all(arguments),
    }
}

/// Calls a function whose result follows from its arguments alone.
fn pure(scope: &dyn Scope, name: &str, arguments: &[Value]) -> Value {
    collection(name, arguments).unwrap_or_else(|| {
        let known = scalar(scope, name, arguments).unwrap_or(KnownContents::Nothing);
        let result = Value::derived(&format!("{name}()"), arguments).holding(known);
        let result = result.outlined(Outline::Apart(arguments.to_vec()));
        // `basename(path.cwd)` is a common way to name things, and leads nowhere.
        if name == "basename" {
            result.without_path()
        } else {
            result
        }
    })
}

/// Functions that rearrange their arguments, so that each part of the result keeps its own digest.
fn collection(name: &str, arguments: &[Value]) -> Option<Value> {
    Some(match (name, arguments) {
        ("sensitive" | "nonsensitive" | "tomap", [same]) => same.clone(),
        ("toset", [items]) => Value::set(items),
        ("tolist" | "values", [items]) => {
            Value::list(items.entries()?.into_iter().map(|(_, item)| item).collect())
        }
        ("keys", [map]) => Value::list(map.as_map()?.keys().map(|key| Value::text(key)).collect()),
        ("merge", maps) => {
            let mut merged = BTreeMap::new();
            for map in maps.iter().filter(|map| !map.is_null()) {
                merged.extend(map.as_map()?.clone());
            }
            Value::map(merged)
        }
        ("concat", lists) => {
            let lists: Option<Vec<_>> = lists.iter().map(Value::as_list).collect();
            Value::list(lists?.concat())
        }
        ("flatten", [list]) => Value::list(flatten(list)?),
        ("coalesce", all) => {
            let first = all
                .iter()
                .find(|candidate| !candidate.is_null() && candidate.as_str() != Some(""))?;
            first.as_str().and(Some(first.clone()))?
        }
        ("lookup", [map, key, default @ ..]) => {
            let found = map.as_map()?.get(&key.to_text()?);
            found.or(default.first())?.clone()
        }
        ("jsondecode", [text]) => {
            if let KnownContents::Encoded(value) = text.known() {
                return Some(value.clone());
            }
            let parsed = serde_json::from_str(text.as_str()?);
            Value::of_json(
                &parsed
                    .map_err(|_| "it is not valid")
                    .or_log("decode JSON")?,
            )
        }
        ("yamldecode", [text]) => {
            // The parser's own message would quote the text, which may be a secret.
            let parsed = serde_saphyr::from_str(text.as_str()?);
            Value::of_json(
                &parsed
                    .map_err(|_| "it is not valid")
                    .or_log("decode YAML")?,
            )
        }
        _ => return None,
    })
}

/// None if an item is unknown, since it may be a list itself.
fn flatten(value: &Value) -> Option<Vec<Value>> {
    match value.known() {
        KnownContents::List(_) | KnownContents::Set(_) => {
            let items = value.entries()?.into_iter().map(|(_, item)| flatten(&item));
            Some(items.collect::<Option<Vec<_>>>()?.concat())
        }
        KnownContents::Nothing | KnownContents::Missing => None,
        _ => Some(vec![value.clone()]),
    }
}

fn scalar(scope: &dyn Scope, name: &str, arguments: &[Value]) -> Option<KnownContents> {
    match (name, arguments) {
        ("length", [items]) => return Some(KnownContents::Integer(items.entries()?.len() as i64)),
        ("contains", [items, wanted]) => {
            return contains(items, wanted.as_str()?).map(KnownContents::Bool);
        }
        ("join", [separator, items]) => {
            let texts: Option<Vec<_>> = items.as_list()?.iter().map(Value::to_text).collect();
            return Some(KnownContents::Text(texts?.join(separator.as_str()?)));
        }
        _ => {}
    }
    let texts: Vec<String> = arguments
        .iter()
        .map(Value::to_text)
        .collect::<Option<_>>()?;
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    let text = match (name, &texts[..]) {
        ("tostring", [text]) => text.to_string(),
        ("lower", [text]) if text.is_ascii() => text.to_lowercase(),
        ("upper", [text]) if text.is_ascii() => text.to_uppercase(),
        ("trimprefix", [text, start]) => text.strip_prefix(start).unwrap_or(text).into(),
        ("trimsuffix", [text, end]) => text.strip_suffix(end).unwrap_or(text).into(),
        // Between slashes it is a regular expression.
        ("replace", [text, old, new]) if old.len() == 1 || !old.starts_with('/') => {
            text.replace(old, new)
        }
        ("format", [pattern, parts @ ..]) => format(pattern, parts)?,
        ("abspath", [path]) => scope.disk().absolute(path).to_str()?.into(),
        ("basename", [path]) => Path::new(path).file_name()?.to_str()?.into(),
        ("dirname", [path]) if !path.ends_with(['/', '.']) => {
            let parent = Path::new(path).parent()?.to_str()?;
            (if parent.is_empty() { "." } else { parent }).into()
        }
        _ => return None,
    };
    Some(KnownContents::Text(text))
}

/// Whether a collection has this text. None unless all its items are known texts.
fn contains(items: &Value, wanted: &str) -> Option<bool> {
    let or_equal = |found, item: &Value| Some(found | (item.as_str()? == wanted));
    match items.known() {
        KnownContents::List(items) => items.iter().try_fold(false, or_equal),
        KnownContents::Map(entries) => entries.values().try_fold(false, or_equal),
        KnownContents::Set(items) => items.as_list()?.iter().try_fold(false, or_equal),
        _ => None,
    }
}

/// None if the pattern has any verb but `%s`.
fn format(pattern: &str, parts: &[&str]) -> Option<String> {
    let pieces: Vec<&str> = pattern.split("%s").collect();
    let is_plain = pieces.len() == parts.len() + 1 && !pieces.concat().contains('%');
    let pairs = pieces.iter().zip(parts.iter().chain([&""]));
    is_plain.then(|| pairs.flat_map(|(piece, part)| [*piece, *part]).collect())
}
