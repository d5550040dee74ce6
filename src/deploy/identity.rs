//! Which stack this is: its config's folder, its name and its workspace.
//!
//! A stack of the root's config, in the workspace that the config gives it, goes by its plain name.
//! Any other has a longer one, unless its history of format version 1 is under the plain name already.

use std::path::Path;

use tracing::debug;

use crate::config::{self, Project, Stack, StorageSettings};
use crate::digest::Sha256;
use crate::error::Result;
use crate::log::OrLog;
use crate::name::Name;
use crate::package;
use crate::records::entry::HistoryEntry;
use crate::records::history::History;
use crate::records::place::{DEFAULT_WORKSPACE, Place};
use crate::records::storage::{self, Loaded};
use crate::recovery::Journal;
use crate::store::Store;

/// Leaves room in a name for the hash that ends a key.
const LONGEST_LABEL: usize = 120;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub place: Place,
    /// What comments and issues call the stack, in their markers and headings.
    pub label: Name,
    /// The name of its history, salt and journal in the store.
    pub key: Name,
}

impl Identity {
    /// The identity that the stack has in a store with nothing in it.
    pub fn expected(project: &Project, stack: &Stack) -> Self {
        let place = place_of(project, stack);
        if place.folder.is_empty() && is_own_workspace(project, stack, &place) {
            Self::plain(stack, place)
        } else {
            Self::qualified(project, stack, place)
        }
    }

    /// Finds the stack's identity in its store, and opens its history.
    pub async fn find(project: &Project, stack: &Stack, store: &Store) -> Result<(Self, History)> {
        let expected = Self::expected(project, stack);
        let is_plain = expected.key == stack.name;
        let place = expected.place;
        let qualified = Self::qualified(project, stack, place.clone());
        if is_plain || !storage::has_salt(store, &qualified.key).await? {
            let history = History::open(store, &stack.name).await?;
            let last = history.last().await?;
            let is_ours = match last.as_ref().and_then(|entry| entry.place.as_ref()) {
                Some(owner) => *owner == place,
                None => is_plain || used_plain_name(project, stack, &place, store, last).await?,
            };
            if is_ours {
                return Ok((Self::plain(stack, place), history));
            }
        }
        debug!("`{}` is stored as `{}`", stack.name, qualified.key);
        let history = History::open(store, &qualified.key).await?;
        Ok((qualified, history))
    }

    fn plain(stack: &Stack, place: Place) -> Self {
        let (label, key) = (stack.name.clone(), stack.name.clone());
        Self { place, label, key }
    }

    fn qualified(project: &Project, stack: &Stack, place: Place) -> Self {
        let mut label = in_folder(&place.folder, stack);
        if place.folder.is_empty() || !is_own_workspace(project, stack, &place) {
            label = format!("{label}.{}", Name::nearest(&place.workspace));
        }
        label.truncate(LONGEST_LABEL);
        // Names lose characters on the way into a label, so the hash keeps two keys apart.
        let hash = Sha256::of(format!(
            "{}\0{}\0{}",
            place.folder, stack.name, place.workspace
        ));
        Self {
            key: Name::nearest(&format!("{label}.{}", hash.short())),
            label: Name::nearest(&label),
            place,
        }
    }
}

/// Whether a name in the store is that of this stack in some other workspace.
pub fn is_other_workspace(project: &Project, stack: &Stack, key: &Name) -> bool {
    let start = in_folder(&folder_of(project), stack) + ".";
    let rest = key.as_str().strip_prefix(&start);
    let Some((workspace, _)) = rest.and_then(|rest| rest.rsplit_once('.')) else {
        return false;
    };
    let place = Place {
        folder: folder_of(project),
        workspace: workspace.to_owned(),
    };
    Identity::qualified(project, stack, place).key == *key
}

fn in_folder(folder: &str, stack: &Stack) -> String {
    match folder {
        "" => stack.name.to_string(),
        _ => format!("{}.{}", Name::nearest(folder), stack.name),
    }
}

/// The config's folder, from the repository's root.
pub fn folder_of(project: &Project) -> String {
    // Without a config, a stack's name is made from its folder already.
    let inside = project
        .file
        .as_ref()
        .and(project.root.strip_prefix(project.repository()).ok());
    inside.unwrap_or(Path::new("")).to_string_lossy().into()
}

fn place_of(project: &Project, stack: &Stack) -> Place {
    let variable = |name| std::env::var(name).ok().filter(|text| !text.is_empty());
    let selected = || {
        let data = variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into());
        let file = Some(stack.dir.join(data).join("environment")).filter(|file| file.exists())?;
        let name = fs_err::read_to_string(file).or_log("read the selected workspace")?;
        Some(name.trim().to_owned()).filter(|name| !name.is_empty())
    };
    let workspace = stack.workspace.clone().or_else(|| variable("TF_WORKSPACE"));
    Place {
        folder: folder_of(project),
        workspace: workspace
            .or_else(selected)
            .unwrap_or_else(|| DEFAULT_WORKSPACE.into()),
    }
}

/// Whether the workspace is the one that the config, or else the stack's name, gives it.
fn is_own_workspace(project: &Project, stack: &Stack, place: &Place) -> bool {
    let configured = project.stacks.iter().find(|other| other.name == stack.name);
    let named = |suffix: &Name| stack.name.as_str().ends_with(suffix.as_str());
    match configured {
        Some(one) => one.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE) == place.workspace,
        None => place.workspace == DEFAULT_WORKSPACE || named(&Name::nearest(&place.workspace)),
    }
}

/// Whether what is stored under the plain name, with no place noted, is this stack's.
async fn used_plain_name(
    project: &Project,
    stack: &Stack,
    place: &Place,
    store: &Store,
    last: Option<HistoryEntry>,
) -> Result<bool> {
    let Some(last) = last else {
        return Ok(is_own_workspace(project, stack, place)
            && storage::has_salt(store, &stack.name).await?
            && !has_namesake(project, stack));
    };
    let workspace = workspace_of(store, stack, &last).await?;
    let is_same = workspace.map_or_else(
        || is_own_workspace(project, stack, place),
        |theirs| theirs == place.workspace,
    );
    Ok(is_same && (!has_namesake(project, stack) || has_our_sources(project, &last)))
}

/// The workspace of an apply, from its journal, or else from its record.
async fn workspace_of(
    store: &Store,
    stack: &Stack,
    entry: &HistoryEntry,
) -> Result<Option<String>> {
    if let Some(workspace) = Journal::of(store, &stack.name).last_workspace().await? {
        return Ok(Some(workspace));
    }
    let Some(id) = entry.plan_id else {
        return Ok(None);
    };
    Ok(match storage::load(store, &id).await? {
        Loaded::Found(record) => record
            .about
            .workspace
            .clone()
            .or(Some(DEFAULT_WORKSPACE.into())),
        Loaded::Missing | Loaded::Altered { .. } => None,
    })
}

/// Whether another config of the repository has a stack of this name in the same store.
fn has_namesake(project: &Project, stack: &Stack) -> bool {
    // Each config has a local store of its own.
    let Some(own_file) = project
        .file
        .as_ref()
        .filter(|_| stack.storage.bucket.is_some())
    else {
        return false;
    };
    // Flags are left out on both sides, since those of the other config's runs are not known.
    let storage_in = |file: &Path| {
        let read = config::load(Some(file), &StorageSettings::default()).or_log("read a config")?;
        let same = read
            .stacks
            .into_iter()
            .find(|other| other.name == stack.name)?;
        Some((same.storage.bucket, same.storage.prefix))
    };
    let own = storage_in(own_file);
    let files =
        ignore::Walk::new(project.repository()).filter_map(|entry| entry.or_log("list a folder"));
    let mut others = files.filter(|entry| {
        entry.file_name() == config::FILE_NAME && entry.path() != own_file.as_path()
    });
    own.is_some() && others.any(|other| storage_in(other.path()) == own)
}

/// Whether an entry has an artifact that was built from this project's present sources.
fn has_our_sources(project: &Project, entry: &HistoryEntry) -> bool {
    entry.artifacts.iter().any(|(name, artifact)| {
        let target = project.targets.get(name);
        let digest = target
            .and_then(|target| package::sources_digest(project, target).or_log("read sources"));
        digest.is_some() && digest == artifact.sources
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_or_another_workspace_gives_a_stack_a_name_of_its_own() {
        let config = "[stacks.prod]\ndir = 'infra'\nworkspace = 'live'";
        let project = config::from_text("/shop/lambdaseal.toml".as_ref(), config.into()).unwrap();
        let stack = &project.stacks[0];
        let at = |folder: &str, workspace: &str| {
            let (folder, workspace) = (folder.into(), workspace.into());
            Identity::qualified(&project, stack, Place { folder, workspace })
        };
        assert_eq!(Identity::expected(&project, stack).key, stack.name);
        assert_eq!(at("", "pr-2").label.as_str(), "prod.pr-2");
        assert_eq!(at("apps/orders", "live").label.as_str(), "apps-orders.prod");
        assert_ne!(at("apps/orders", "live").key, at("apps-orders", "live").key);

        assert!(is_other_workspace(&project, stack, &at("", "pr-2").key));
        assert!(!is_other_workspace(
            &project,
            stack,
            &at("prod", "pr-2").key
        ));
    }
}
