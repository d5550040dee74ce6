//! The config file, its discovery, and function lists.

mod document;
mod file;
mod function_list;
mod model;
mod paths;
mod release;
mod stacks;
mod storage;
mod targets;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use model::*;
pub use paths::{FILE_NAME, absolute, relative, repository_root, working_dir};
pub use release::{Canary, Release};
pub use storage::StorageSettings;
pub use targets::check_variable;

use crate::error::{Error, Result};
use crate::name::Name;
use crate::text;
use document::TomlDocument;

/// A mistake, and the key of its table that it is in; empty for the table as a whole.
type ConfigMistake = (&'static str, Error);

/// Reads the named file, else the nearest one, else gives a project with nothing in it.
pub fn load(file: Option<&Path>, flags: &StorageSettings) -> Result<Project> {
    match locate(file)? {
        Some(file) => project(
            &TomlDocument::new(&file, document::read_text(&file)?),
            flags,
        ),
        None => without_file(flags),
    }
}

/// The path of the named file, else of the nearest one.
pub fn locate(file: Option<&Path>) -> Result<Option<PathBuf>> {
    let here = working_dir()?;
    match file {
        Some(named) => paths::named_config(&absolute(&here, named)).map(Some),
        None => Ok(paths::discover(&here)),
    }
}

/// Reads the stacks and stores of a config's text, and leaves out its functions and layers.
pub fn stacks_alone(file: &Path, text: String, flags: &StorageSettings) -> Result<Project> {
    let document = TomlDocument::new(file, text);
    without_targets(&document, &document.parse()?, flags)
}

/// Reads a config that is not yet at `file`, which must be absolute.
pub fn from_text(file: &Path, text: String) -> Result<Project> {
    project(&TomlDocument::new(file, text), &StorageSettings::default())
}

/// A project in the working directory that only flags describe.
pub fn without_file(flags: &StorageSettings) -> Result<Project> {
    Ok(Project {
        root: working_dir()?,
        file: None,
        storage: flags.over(Storage::default()).map_err(|(_, error)| error)?,
        targets: BTreeMap::new(),
        stacks: Vec::new(),
        skip_unchanged: false,
        comments: Comments::default(),
    })
}

fn project(document: &TomlDocument, flags: &StorageSettings) -> Result<Project> {
    let file = document.parse()?;
    let listed = match &file.functions_from {
        Some(list) => function_list::read(document.root(), list, file.functions_key.as_deref())
            .map_err(|error| document.place(error, &["functions_from"]))?,
        None => BTreeMap::new(),
    };
    let project = Project {
        targets: targets::resolve(document, &file, listed)?,
        ..without_targets(document, &file, flags)?
    };
    stacks::check_released_names(document, &project)?;
    Ok(project)
}

fn without_targets(
    document: &TomlDocument,
    file: &file::TomlSettings,
    flags: &StorageSettings,
) -> Result<Project> {
    let from_file = file.storage().over(Storage::default());
    let from_file = from_file.map_err(|(key, error)| document.place(error, &[key]))?;
    let storage = flags.over(from_file).map_err(|(_, error)| error)?;
    Ok(Project {
        root: document.root().to_owned(),
        file: Some(document.path().to_owned()),
        targets: BTreeMap::new(),
        stacks: stacks::resolve(document, &file.stacks, &storage)?,
        storage,
        skip_unchanged: file.skip_unchanged,
        comments: file.comments.unwrap_or_default(),
    })
}

/// A setting without its padding. An empty one, as an unset shell variable gives, is not set.
pub fn given(setting: &Option<String>) -> Option<&str> {
    let text = setting.as_deref()?.trim();
    (!text.is_empty()).then_some(text)
}

/// The items that are named, in their own order; all of them if none is.
pub fn pick<'a, T>(
    noun: &str,
    names: &[String],
    items: impl IntoIterator<Item = &'a T>,
    name_of: fn(&T) -> &Name,
) -> Result<Vec<&'a T>> {
    let mut items: Vec<&T> = items.into_iter().collect();
    let names: Vec<&str> = names.iter().map(|name| name.trim()).collect();
    let known = || items.iter().map(|item| name_of(item).as_str());
    if let Some(missing) = names
        .iter()
        .find(|name| known().all(|known_name| known_name != **name))
    {
        return Err(unknown(noun, missing, known()));
    }
    items.retain(|item| names.is_empty() || names.contains(&name_of(item).as_str()));
    Ok(items)
}

/// The error for a name that is none of the known ones.
pub fn unknown<'a>(noun: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    const MOST_SHOWN: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    let help = match text::nearest(name, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => format!("add the {noun} to `{FILE_NAME}`"),
        None if known.len() > MOST_SHOWN => format!("use one such as `{}`", known[0]),
        None => format!("use one of `{}`", known.join("`, `")),
    };
    Error::usage(format!("there is no {noun} `{name}`")).help(help)
}
