//! Finding what nothing needs in the stores, once everything that could need it has been read.

mod deployed;
mod inventory;
mod records;
mod retention;
mod versions;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};

pub use self::inventory::{Unneeded, UnneededKind};
pub use self::retention::Policy;
use crate::aws::Access;
use crate::aws::lambda::{Lambda, region_of};
use crate::config::{Project, Stack, Storage};
use crate::error::Result;
use crate::name::Name;
use crate::text::count;
use crate::ui;

const DELETES_AT_ONCE: usize = 16;

pub struct PruneRequest<'a> {
    /// The stacks whose stores are pruned.
    pub stacks: &'a [Stack],
    /// Whether the project's own store is pruned too.
    pub everywhere: bool,
    /// The stacks whose state is not to be read.
    pub stateless: Vec<Name>,
    pub policy: Policy,
}

/// Lists what is unneeded in each store. It deletes nothing.
pub async fn find(project: &Project, request: &PruneRequest<'_>) -> Result<Vec<Unneeded>> {
    let stacks = with_the_rest(request.stacks, project);
    let wanted = request.stacks.iter().map(|stack| &stack.storage);
    let places = distinct(wanted.chain(request.everywhere.then_some(&project.storage)));
    let found = inventory::all(
        project,
        &places,
        &stacks,
        &request.stateless,
        &request.policy,
    );
    found
        .await
        .map_err(|error| error.detail("Nothing was deleted."))
}

/// The selected stacks, then the others, whose code must be protected all the same.
fn with_the_rest<'a>(selected: &'a [Stack], project: &'a Project) -> Vec<&'a Stack> {
    let same =
        |a: &Stack, b: &Stack| (&a.name, &a.dir, &a.workspace) == (&b.name, &b.dir, &b.workspace);
    let is_left_out = |stack: &&Stack| !selected.iter().any(|chosen| same(chosen, stack));
    selected
        .iter()
        .chain(project.stacks.iter().filter(is_left_out))
        .collect()
}

fn distinct<'a>(storages: impl Iterator<Item = &'a Storage>) -> Vec<&'a Storage> {
    let mut places: Vec<&Storage> = Vec::new();
    for storage in storages {
        if !places
            .iter()
            .any(|known| inventory::same_place(known, storage))
        {
            places.push(storage);
        }
    }
    places
}

/// Deletes what the inventories list as unneeded. True if a versioned bucket still holds some of the bytes.
pub async fn delete(inventories: &[Unneeded]) -> Result<bool> {
    let (mut done, mut versioned) = (0, false);
    let _spinner = ui::spinner("Deleting");
    for old in inventories
        .iter()
        .flat_map(|inventory| &inventory.old_versions)
    {
        let lambda = Lambda::new(&Access::Usual, region_of(&old.function)).await?;
        let deleted = lambda
            .delete_version(&old.function, old.version.number)
            .await;
        deleted
            .map_err(|error| error.detail("No zip was deleted. It is safe to run this again."))?;
    }
    for Unneeded {
        store, unneeded, ..
    } in inventories
    {
        let deletes = stream::iter(unneeded).map(|(_, object)| store.delete(&object.key));
        let mut deletes = deletes.buffered(DELETES_AT_ONCE);
        while let Some(marked) = deletes.try_next().await.map_err(|error| {
            let deleted = count(done, "object");
            error.detail(format!(
                "At least {deleted} had been deleted. It is safe to run this again."
            ))
        })? {
            done += 1;
            versioned |= marked;
        }
    }
    Ok(versioned)
}
