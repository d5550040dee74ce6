//! Reads the stores, and all that could need what is in them. Any failure fails it all.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use futures_util::TryStreamExt as _;

use super::retention::{Needs, Newer, Policy, StoredZip};
use super::versions::OldVersion;
use super::{deployed, records};
use crate::config::{Project, Stack, Storage};
use crate::deploy::identity::{self, Identity};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package;
use crate::records::entry::HistoryEntry;
use crate::records::history::History;
use crate::records::planned_commits;
use crate::records::pointer::Pointer;
use crate::records::release::Standing;
use crate::records::release_log::ReleaseLog;
use crate::records::{storage, upgrade};
use crate::recovery::{self, Journal};
use crate::store::{Store, StoredObject};

/// What one store holds that nothing needs.
pub struct Unneeded {
    pub store: Store,
    /// Records come before zips, so that a prune that is cut short leaves none without its code.
    pub unneeded: Vec<(UnneededKind, StoredObject)>,
    pub zips_kept: usize,
    /// They are deleted before any zip.
    pub old_versions: Vec<OldVersion>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnneededKind {
    Record,
    /// An empty object, which names a record's pull request or a revert.
    Pointer,
    Journal,
    Artifact,
}

/// What was read for one store, before anything is decided about its zips.
struct StoreReading {
    store: Store,
    zips: Vec<StoredZip>,
    /// The installed packages that bundles were built from.
    installs: Vec<(Sha256, StoredObject)>,
    needs: Needs,
    deployed: BTreeSet<Sha256>,
    old_versions: Vec<OldVersion>,
    records: Vec<StoredObject>,
    pointers: Vec<StoredObject>,
    journals: Vec<StoredObject>,
}

pub fn same_place(a: &Storage, b: &Storage) -> bool {
    (&a.bucket, &a.prefix) == (&b.bucket, &b.prefix)
}

pub async fn all(
    project: &Project,
    places: &[&Storage],
    stacks: &[&Stack],
    stateless: &[Name],
    policy: &Policy,
) -> Result<Vec<Unneeded>> {
    let (mut readings, mut copies) = (Vec::new(), Vec::new());
    let storages = stacks.iter().map(|stack| &stack.storage);
    let storages: Vec<&Storage> = storages.chain([&project.storage]).collect();
    for storage in places {
        let sharing = storages.iter().filter(|other| same_place(other, storage));
        for other in sharing {
            list_copies(project, other, &storages, &mut copies).await?;
        }
        let store = Store::of(project, storage).await?;
        readings.push(read(project, store, storage, stacks, stateless, policy).await?);
    }
    // Nothing keeps a stack from deploying a zip that lies in another stack's store.
    let deployed = readings.iter().flat_map(|reading| &reading.deployed);
    let mut everywhere: BTreeSet<Sha256> = deployed.copied().collect();
    let mut neighbours = Vec::new();
    for storage in &storages {
        let is_read = |other: &&Storage| same_place(other, storage);
        let shares = |place: &&Storage| share_a_bucket(place, storage, &storages);
        if places.iter().any(shares) && !places.iter().chain(&neighbours).any(is_read) {
            let store = Store::of(project, storage).await?;
            let policy = Policy {
                deletes_versions: false,
                ..*policy
            };
            let reading = read(project, store, storage, stacks, stateless, &policy).await?;
            everywhere.extend(reading.deployed.into_iter().chain(reading.needs.code));
            neighbours.push(*storage);
        }
    }
    if storages
        .iter()
        .any(|storage| !storage.regional_buckets.is_empty())
    {
        everywhere.extend(readings.iter().flat_map(|reading| &reading.needs.code));
    }
    let all = readings.into_iter().chain(copies);
    Ok(all
        .map(|reading| decide(reading, &everywhere, policy))
        .collect())
}

/// Whether two stores keep zips in one bucket, which is a regional one of either.
fn share_a_bucket(one: &Storage, other: &Storage, all: &[&Storage]) -> bool {
    let buckets = |place: &Storage| -> BTreeSet<String> {
        let here = all.iter().filter(|storage| same_place(storage, place));
        let regional = here.flat_map(|storage| storage.regional_buckets.values());
        regional.chain(&place.bucket).cloned().collect()
    };
    one.prefix == other.prefix && !buckets(one).is_disjoint(&buckets(other))
}

/// Adds the zips of each regional bucket that has not been listed and is no stack's own bucket.
async fn list_copies(
    project: &Project,
    storage: &Storage,
    all: &[&Storage],
    copies: &mut Vec<StoreReading>,
) -> Result<()> {
    for (region, bucket) in &storage.regional_buckets {
        let store = Store::of(project, storage)
            .await?
            .for_region(region)
            .await?;
        let top = store.locate(&store.key(""));
        let is_listed = |copy: &StoreReading| copy.store.locate(&copy.store.key("")) == top;
        let is_main = |other: &&Storage| {
            other.bucket.as_ref() == Some(bucket) && other.prefix == storage.prefix
        };
        if storage.bucket.is_none() || copies.iter().any(is_listed) || all.iter().any(is_main) {
            continue;
        }
        let (mut zips, mut names) = (Vec::new(), BTreeSet::new());
        for object in store.list(&store.key("")).await? {
            match store.parse_artifact_key(&object.key) {
                Some((name, sha256)) => zips.push(StoredZip {
                    name,
                    sha256,
                    object,
                }),
                None => names.extend(stack_of(&object.key[storage.prefix.len()..])),
            }
        }
        refuse_strangers(&store, &names, |_| false)?;
        copies.push(StoreReading {
            store,
            zips,
            installs: Vec::new(),
            needs: Needs::default(),
            deployed: BTreeSet::new(),
            old_versions: Vec::new(),
            records: Vec::new(),
            pointers: Vec::new(),
            journals: Vec::new(),
        });
    }
    Ok(())
}

async fn read(
    project: &Project,
    store: Store,
    storage: &Storage,
    stacks: &[&Stack],
    stateless: &[Name],
    policy: &Policy,
) -> Result<StoreReading> {
    // Listed first, so that whatever is stored while the rest is read is out of reach.
    let (mut zips, mut stored_records, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    let (mut pointers, mut notes, mut installs) = (Vec::new(), Vec::new(), Vec::new());
    for object in store.list(&store.key("")).await? {
        if let Some((name, sha256)) = store.parse_artifact_key(&object.key) {
            zips.push(StoredZip {
                name,
                sha256,
                object,
            });
        } else if let Some(sha256) = package::install_at(&store, &object.key) {
            installs.push((sha256, object));
        } else if let Some(id) = storage::id_of(&store, &object.key) {
            stored_records.push((id, object));
        } else if let Some((pointer, _)) = Pointer::parse(&store, &object.key) {
            pointers.push((pointer.id, object));
        } else if planned_commits::is_key(&store, &object.key) {
            notes.extend(policy.is_old(&object).then_some(object));
        } else if upgrade::is_revert_note(&store, &object.key) {
            notes.push(object);
        } else {
            names.extend(stack_of(&object.key[store.key("").len()..]));
        }
    }
    let mut keys = Vec::new();
    for stack in stacks {
        keys.push(Identity::find(project, stack, &store).await?.0.key);
    }
    // The code of another workspace, such as a preview, is kept by its history.
    let is_known = |name: &Name| {
        let is_workspace = |stack: &&Stack| identity::is_other_workspace(project, stack, name);
        stateless.contains(name) || keys.contains(name) || stacks.iter().any(is_workspace)
    };
    refuse_strangers(&store, &names, is_known)?;
    // A stack that has moved to another store runs code from this one until it is applied again.
    let users = stacks.iter().zip(&keys);
    let users =
        users.filter(|(stack, key)| same_place(&stack.storage, storage) || names.contains(*key));
    let with_state: Vec<_> = users
        .map(|(stack, _)| *stack)
        .filter(|stack| !stateless.contains(&stack.name))
        .collect();

    let mut needs = Needs::default();
    let mut histories = BTreeMap::new();
    let (mut journals, mut released) = (Vec::new(), BTreeSet::new());
    for name in names {
        if policy.deletes_versions {
            let standings = ReleaseLog::open(&store, &name).await?.standings();
            released.extend(standings.values().flat_map(Standing::version_arns));
        }
        let entries = read_history(&store, &name, policy, &mut needs).await?;
        needs
            .plans
            .extend(recovery::incomplete_plan(&Journal::of(&store, &name)).await?);
        let runs = recovery::superseded_runs(&store, &name).await?.into_iter();
        let old = runs.filter(|run| run.iter().all(|object| policy.is_old(object)));
        journals.extend(old.flatten());
        histories.insert(name, entries);
    }
    let deployed = deployed::read(project, &store, storage, &with_state, &released, policy).await?;
    let records = records::unneeded(&store, stored_records, &histories, policy, &mut needs).await?;
    let going = records
        .iter()
        .filter_map(|object| storage::id_of(&store, &object.key));
    let going = BTreeSet::from_iter(going);
    pointers.retain(|(id, _)| going.contains(id));
    let pointers = pointers.into_iter().map(|(_, object)| object);
    Ok(StoreReading {
        pointers: pointers.chain(notes).collect(),
        store,
        zips,
        installs,
        needs,
        deployed: deployed.code,
        old_versions: deployed.old_versions,
        records,
        journals,
    })
}

/// Adds what a stack's history needs, and returns its entries, oldest first. They lack their artifacts
/// and inputs, which for a long history would not fit in memory.
async fn read_history(
    store: &Store,
    name: &Name,
    policy: &Policy,
    needs: &mut Needs,
) -> Result<Vec<HistoryEntry>> {
    let history = History::open(store, name).await?;
    let mut newest_first = pin!(history.scan((1..=history.position()).rev()));
    let (mut entries, mut newer) = (Vec::new(), Newer::default());
    while let Some(entry) = newest_first.try_next().await? {
        policy.protect(&entry, &mut newer, needs);
        entries.push(entry.with_artifacts(Default::default()));
    }
    entries.reverse();
    Ok(entries)
}

fn decide(mut reading: StoreReading, deployed: &BTreeSet<Sha256>, policy: &Policy) -> Unneeded {
    reading.needs.code.extend(deployed);
    let zip_count = reading.zips.len();
    let mut zips = policy.unneeded(reading.zips, &reading.needs);
    let zips_kept = zip_count - zips.len();
    for (sha256, object) in reading.installs {
        if policy.is_old(&object) && !reading.needs.code.contains(&sha256) {
            zips.push(object);
        }
    }
    let unneeded = [
        (UnneededKind::Pointer, reading.pointers),
        (UnneededKind::Record, reading.records),
        (UnneededKind::Journal, reading.journals),
        (UnneededKind::Artifact, zips),
    ]
    .into_iter()
    .flat_map(|(kind, objects)| objects.into_iter().map(move |object| (kind, object)))
    .collect();
    Unneeded {
        store: reading.store,
        unneeded,
        zips_kept,
        old_versions: reading.old_versions,
    }
}

/// The stack that a path under the prefix shows to have planned or applied here.
fn stack_of(path: &str) -> Option<Name> {
    let name = match path.split_once('/')? {
        ("_salt", file) => file.strip_suffix(".json")?,
        ("_history" | "_runs", rest) => rest.split_once('/')?.0,
        _ => return None,
    };
    Name::new(name).ok()
}

fn refuse_strangers(
    store: &Store,
    seen: &BTreeSet<Name>,
    known: impl Fn(&Name) -> bool,
) -> Result<()> {
    let strangers: Vec<&str> = seen
        .iter()
        .filter(|name| !known(name))
        .map(Name::as_str)
        .collect();
    if strangers.is_empty() {
        return Ok(());
    }
    let place = store.locate(&store.key(""));
    Err(Error::refused(format!(
        "{place} is also used by stacks whose state cannot be read"
    ))
    .detail(format!(
        "They are not in the config: `{}`.",
        strangers.join("`, `")
    ))
    .help(format!(
        "add them to `lambdaseal.toml`, or if they are gone, pass `--without-state {}`",
        strangers.join(",")
    )))
}
