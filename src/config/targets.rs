//! `[functions.*]` and `[layers.*]`, merged with a function list and the defaults, and checked.

use std::collections::BTreeMap;
use std::path::Path;

use super::document::{TomlDocument, at_line};
use super::file::{IncludeEntry, TargetEntry, TomlSettings, VariableSetting};
use super::function_list::Listed;
use super::paths::written;
use super::{
    Check, Code, ConfigMistake, EsbuildSettings, Include, Source, Target, given, storage, unknown,
};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::text::count;

const MOST_LAYERS: usize = 5;

pub fn resolve(
    document: &TomlDocument,
    file: &TomlSettings,
    mut listed: BTreeMap<String, Listed>,
) -> Result<BTreeMap<Name, Target>> {
    let defaults = file.defaults.clone().unwrap_or_default();
    if let Some(key) = code_keys(&defaults).first() {
        let error =
            Error::usage(format!("`{key}` cannot have a default")).help("set it on each function");
        return Err(document.place(error, &["defaults", key]));
    }
    let build = |name: &str, entry, is_layer| {
        let entry = with_defaults(entry, &defaults, is_layer)?;
        check_layers(&entry, file)?;
        target(document.root(), name, entry, is_layer)
    };

    let mut results = Vec::new();
    for (table, entries) in [("functions", &file.functions), ("layers", &file.layers)] {
        for (name, entry) in entries {
            let is_layer = table == "layers";
            let result = if is_layer && file.functions.contains_key(name) {
                Err(("", taken(name)))
            } else {
                match listed.remove(name) {
                    Some(_) if is_layer => Err(("", taken(name))),
                    Some(item) => over_listed(entry, item).and_then(|e| build(name, e, false)),
                    None => build(name, entry.clone(), is_layer),
                }
            };
            results.push(result.map_err(|(key, error)| document.place(error, &[table, name, key])));
        }
    }
    for (name, item) in listed {
        let (list, line) = (item.file.clone(), item.line);
        let result =
            over_listed(&TargetEntry::default(), item).and_then(|e| build(&name, e, false));
        results.push(result.map_err(|(_, error)| at_line(error, &list, line)));
    }

    let errors = results.iter().filter_map(|result| result.as_ref().err());
    Error::gather(errors.cloned().collect(), |number| {
        format!("the config has {}", count(number, "mistake"))
    })?;
    let targets = results.into_iter().flatten();
    Ok(targets
        .map(|target| (target.name.clone(), target))
        .collect())
}

fn taken(name: &str) -> Error {
    Error::usage(format!("`{name}` is both a function and a layer"))
        .help("rename one: they share a folder in the bucket and a key in the outputs")
}

/// The keys that say where the code comes from.
fn code_keys(entry: &TargetEntry) -> Vec<&'static str> {
    present([
        ("source", entry.source.is_some()),
        ("image", entry.image.is_some()),
        ("placeholder", entry.placeholder == Some(true)),
    ])
}

fn present<const N: usize>(keys: [(&'static str, bool); N]) -> Vec<&'static str> {
    let set = keys.into_iter().filter(|(_, is_set)| *is_set);
    set.map(|(key, _)| key).collect()
}

/// A table of the same name adds to a listed function, and can give it other code.
fn over_listed(own: &TargetEntry, item: Listed) -> Result<TargetEntry, ConfigMistake> {
    let mut listed = item.entry;
    if !code_keys(own).is_empty() {
        (listed.source, listed.image, listed.placeholder) = (None, None, None);
        listed.include = None;
    } else if let Some(error) = item.unusable_source {
        return Err(("", error));
    }
    Ok(merge(own.clone(), listed))
}

fn with_defaults(
    entry: TargetEntry,
    defaults: &TargetEntry,
    is_layer: bool,
) -> Result<TargetEntry, ConfigMistake> {
    let for_functions = present([
        ("handler", entry.handler.is_some()),
        ("layers", entry.layers.is_some()),
        ("start_check", entry.start_check == Some(true)),
        ("env", entry.env.is_some()),
        ("image", entry.image.is_some()),
        ("placeholder", entry.placeholder == Some(true)),
    ]);
    if is_layer && let Some(key) = for_functions.first() {
        let error = Error::usage(format!("a layer cannot have `{key}`")).help("remove it");
        return Err((key, error));
    }
    let mut defaults = defaults.clone();
    let is_archive = entry.source.as_deref().map(Path::new);
    let is_archive = is_archive.is_some_and(Source::names_an_archive);
    if is_layer || is_archive || entry.command.is_some() || entry.build.is_some() {
        // They tell what the default command reads, and nothing about another.
        defaults.inputs.take_if(|_| defaults.command.is_some());
        (defaults.command, defaults.build, defaults.manifest) = (None, None, None);
    }
    if entry.command.is_none() && defaults.command.is_none() {
        defaults.inputs = None;
    }
    if is_layer {
        (defaults.handler, defaults.layers, defaults.main) = (None, None, None);
        (defaults.start_check, defaults.env) = (None, None);
    }
    if is_layer || is_archive {
        defaults.include = None;
        (defaults.groups, defaults.extras) = (None, None);
    }
    if is_archive {
        defaults.exclude = None;
    }
    Ok(merge(entry, defaults))
}

fn merge(own: TargetEntry, base: TargetEntry) -> TargetEntry {
    fn join<T>(first: Option<Vec<T>>, second: Option<Vec<T>>) -> Option<Vec<T>> {
        let is_set = first.is_some() || second.is_some();
        is_set.then(|| first.into_iter().chain(second).flatten().collect())
    }
    TargetEntry {
        source: own.source.or(base.source),
        placeholder: own.placeholder.or(base.placeholder),
        image: own.image.or(base.image),
        runtime: own.runtime.or(base.runtime),
        handler: own.handler.or(base.handler),
        architecture: own.architecture.or(base.architecture),
        region: own.region.or(base.region),
        include: join(base.include, own.include),
        exclude: join(base.exclude, own.exclude),
        build: own.build.or(base.build),
        manifest: own.manifest.or(base.manifest),
        command: own.command.or(base.command),
        inputs: join(base.inputs, own.inputs),
        layers: own.layers.or(base.layers),
        bytecode: own.bytecode.or(base.bytecode),
        allow_sdist: own.allow_sdist.or(base.allow_sdist),
        groups: own.groups.or(base.groups),
        extras: own.extras.or(base.extras),
        install_scripts: own.install_scripts.or(base.install_scripts),
        main: own.main.or(base.main),
        external: own.external.or(base.external),
        sourcemap: own.sourcemap.or(base.sourcemap),
        minify: own.minify.or(base.minify),
        esbuild_args: own.esbuild_args.or(base.esbuild_args),
        skip_checks: own.skip_checks.or(base.skip_checks),
        start_check: own.start_check.or(base.start_check),
        env: Some(base.env.into_iter().chain(own.env).flatten().collect()),
    }
}

fn check_layers(entry: &TargetEntry, file: &TomlSettings) -> Result<(), ConfigMistake> {
    let layers = entry.layers.as_deref().unwrap_or_default();
    if let Some(missing) = layers.iter().find(|name| !file.layers.contains_key(*name)) {
        let error = unknown("layer", missing, file.layers.keys().map(String::as_str))
            .detail("`layers` names `[layers.*]` tables. Attach any other layer in Terraform.");
        return Err(("layers", error));
    }
    if layers.len() > MOST_LAYERS {
        let error = Error::usage(format!("a function can have at most {MOST_LAYERS} layers"))
            .help("merge some of them");
        return Err(("layers", error));
    }
    Ok(())
}

fn target(
    root: &Path,
    name: &str,
    entry: TargetEntry,
    is_layer: bool,
) -> Result<Target, ConfigMistake> {
    let checked = |name: &str| Name::new(name).map_err(|error| ("", error));
    match code_keys(&entry)[..] {
        [_] => {}
        [] => {
            let help = if is_layer {
                "set `source`"
            } else {
                "set `source` or `image`, or `placeholder = true` if it has no code yet"
            };
            return Err(("", Error::usage(format!("`{name}` has no code")).help(help)));
        }
        [first, second, ..] => {
            let message = format!("`{name}` has both `{first}` and `{second}`");
            return Err((second, Error::usage(message).help("remove one")));
        }
    }
    let code = match (entry.source, entry.image) {
        (Some(path), _) if path.trim().is_empty() => {
            let error = Error::usage(format!("the source of `{name}` is empty"))
                .help("name a folder; `.` is the config file's own");
            return Err(("source", error));
        }
        (Some(path), _) => {
            let includes = entry
                .include
                .iter()
                .flatten()
                .map(|listed| include(root, listed));
            let includes: Result<_> = includes.collect();
            let paths = |list: &Vec<String>| list.iter().map(|path| written(root, path)).collect();
            Code::Source(Source {
                path: written(root, &path),
                include: includes.map_err(|error| ("include", error))?,
                exclude: entry.exclude.unwrap_or_default(),
                build: entry.build,
                manifest: given(&entry.manifest).map(|file| written(root, file)),
                command: entry.command,
                inputs: entry.inputs.as_ref().map(paths),
                bytecode: entry.bytecode.unwrap_or_default(),
                allow_sdist: entry.allow_sdist.unwrap_or_default(),
                groups: entry.groups.unwrap_or_default(),
                extras: entry.extras.unwrap_or_default(),
                install_scripts: entry.install_scripts.unwrap_or_default(),
                main: entry.main,
                esbuild: EsbuildSettings {
                    external: entry.external.unwrap_or_default(),
                    sourcemap: entry.sourcemap.unwrap_or_default(),
                    minify: entry.minify.unwrap_or_default(),
                    args: entry.esbuild_args.unwrap_or_default(),
                },
            })
        }
        (None, Some(image)) => Code::Image(image.trim().to_owned()),
        (None, None) => Code::Placeholder,
    };
    // An image brings its own runtime, and Lambda refuses these settings for one.
    let is_zip = !matches!(code, Code::Image(_));
    let (runtime, handler, layers) = if is_zip {
        (
            given(&entry.runtime),
            given(&entry.handler),
            entry.layers.as_ref(),
        )
    } else {
        (None, None, None)
    };
    let layers = layers.into_iter().flatten();
    let skip_checks = entry.skip_checks.unwrap_or_default();
    // These say that what starts the function is in a layer that the config lacks.
    let starts_elsewhere =
        skip_checks.contains(&Check::Handler) || skip_checks.contains(&Check::Bootstrap);
    let region = given(&entry.region).map(storage::region).transpose();
    Ok(Target {
        name: checked(name)?,
        is_layer,
        code,
        runtime: runtime.map(Into::into),
        handler: handler.map(Into::into),
        architecture: entry.architecture.unwrap_or_default(),
        region: region.map_err(|error| ("region", error))?,
        layers: layers.map(|name| checked(name)).collect::<Result<_, _>>()?,
        skip_checks,
        start_check: entry.start_check.unwrap_or(!starts_elsewhere) && is_zip && !is_layer,
        env: variables(entry.env.unwrap_or_default()).map_err(|error| ("env", error))?,
    })
}

fn variables(written: BTreeMap<String, VariableSetting>) -> Result<BTreeMap<String, String>> {
    let checked = |(name, value): (String, VariableSetting)| {
        let value = match value {
            VariableSetting::Text(text) => text,
            VariableSetting::Number(number) => number.to_string(),
            VariableSetting::Switch(on) => on.to_string(),
        };
        check_variable(&name, &value)?;
        Ok((name, value))
    };
    written.into_iter().map(checked).collect()
}

/// Refuses a variable that Lambda would not take.
pub fn check_variable(name: &str, value: &str) -> Result<()> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name {
        return Err(
            Error::usage(format!("Lambda allows no variable named `{name}`"))
                .help("begin with a letter, and use only letters, digits and `_`"),
        );
    }
    if value.contains('\0') {
        let message = format!("the value of `{name}` has a NUL character");
        return Err(Error::usage(message).help("remove it"));
    }
    Ok(())
}

fn include(root: &Path, entry: &IncludeEntry) -> Result<Include> {
    if entry.from.trim().is_empty() {
        return Err(Error::usage("an include's `from` is empty")
            .help("name a file or a folder; `.` is the config file's own"));
    }
    let to = match &entry.to {
        Some(to) => to.replace('\\', "/"),
        None => own_name(&entry.from)?,
    };
    let mut parts: Vec<&str> = to.split('/').collect();
    if parts.contains(&"..") {
        return Err(Error::usage(format!("`{to}` is outside the zip"))
            .help("give `to` as a path from the zip's root, without `..`"));
    }
    parts.retain(|part| !matches!(*part, "" | "."));
    if to.ends_with('/') {
        parts.push("");
    }
    Ok(Include {
        from: written(root, &entry.from),
        to: parts.join("/"),
    })
}

/// The name as it is written. What `.` or `..` is called differs from one checkout to another.
fn own_name(from: &str) -> Result<String> {
    let path = from.trim().replace('\\', "/");
    let name = Path::new(&path).file_name().ok_or_else(|| {
        Error::usage(format!("the include `{from}` has no name of its own"))
            .help("give its place in the zip as `to`; `.` is the root")
    })?;
    Ok(name.to_string_lossy().into_owned())
}
