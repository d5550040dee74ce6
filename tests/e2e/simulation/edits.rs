//! The changes that the team makes to the service.
//!
//! A status compares two plans, and does not plan their merge. So it cannot see that one pull
//! request adds an instance while another edits a value which that instance will use. The edits
//! here leave that case out: instances share no value, an edit of something that does not exist
//! is never made, and a create conflicts in git with an edit of its settings.

use fastrand::Rng;

use super::service::{
    self, FUNCTIONS, LIBRARY, MODULES, NONE, README, ROUTES, STACKS, STORE_SETTINGS, STORES, Tree,
    in_shop,
};

/// There are few, so that a value often comes back and two people often choose the same one.
const VALUES: [&str; 3] = ["1", "2", "3"];

/// The new values of some files.
pub type Edit = Tree;

pub fn edit(path: &str, value: &str) -> Edit {
    Edit::from([(path.into(), value.into())])
}

pub fn with_edit(tree: &Tree, edit: &Edit) -> Tree {
    let mut edited = tree.clone();
    edited.extend(edit.clone());
    edited
}

/// An edit of one file that is worth making.
pub fn random(rng: &mut Rng, tree: &Tree) -> Edit {
    loop {
        let edit = any_edit(rng, tree);
        if is_worth_making(&edit, tree) {
            return edit;
        }
    }
}

/// An edit of the same function, store or set of routes as another. That is where a gate goes wrong.
pub fn near(rng: &mut Rng, tree: &Tree, other: &Edit) -> Edit {
    const TRIES: usize = 50;
    let is_near = |path: &String| other.keys().any(|theirs| subject(theirs) == subject(path));
    let mut tries = std::iter::repeat_with(|| random(rng, tree)).take(TRIES);
    let found = tries.find(|edit| edit.keys().any(is_near));
    found.unwrap_or_else(|| random(rng, tree))
}

/// What a file is about: `table` for `shop/table_size.tf`, and `orders` for `orders/first.py`.
fn subject(path: &str) -> &str {
    let name = path.strip_prefix("shop/").unwrap_or(path);
    name.split(['/', '_', '.']).next().unwrap()
}

fn any_edit(rng: &mut Rng, tree: &Tree) -> Edit {
    let roll = rng.u8(..100);
    let mut pick = |choices: &[&'static str]| *rng.choice(choices).unwrap();
    let (store, value) = (pick(&STORES), pick(&VALUES));
    match roll {
        0..28 => edit(&format!("{}/{}", pick(&FUNCTIONS), pick(&MODULES)), value),
        28..32 => edit(LIBRARY, value),
        32..50 => edit(
            &in_shop(&format!("{store}_{}", pick(&STORE_SETTINGS))),
            value,
        ),
        50..62 => {
            let next = match service::colour(&tree[&in_shop(store)]) {
                NONE => "blue",
                "blue" => pick(&[NONE, "green from blue"]),
                _ => pick(&[NONE, "blue from green"]),
            };
            edit(&in_shop(store), next)
        }
        62..72 => edit(
            &in_shop(&format!("route_{}", pick(&ROUTES))),
            pick(&[NONE, value]),
        ),
        72..77 => edit(&in_shop("workers"), pick(&["0", "1", "2", "3"])),
        77..86 => edit(&in_shop(pick(&["key", "policy"])), value),
        86..90 => edit("network/vpc.tf", value),
        90..93 => edit("network/subnet.tf", value),
        _ => edit(README, value),
    }
}

/// Whether each file of the edit changes the README or something that is deployed.
pub fn is_worth_making(edit: &Edit, tree: &Tree) -> bool {
    let described = |tree: &Tree| STACKS.map(|stack| service::describe(tree, stack));
    let edited = with_edit(tree, edit);
    let has_effect = |path: &String| {
        let without_it = with_edit(&edited, &self::edit(path, &tree[path]));
        let is_readme_edit = path == README && tree[path] != edited[path];
        is_readme_edit || described(&without_it) != described(&edited)
    };
    !edit.is_empty() && edit.keys().all(has_effect)
}

/// The edit that takes a commit back. It leaves out the files that have been edited again since.
pub fn revert(parent: &Tree, commit: &Tree, main: &Tree) -> Edit {
    let mut edit = parent.clone();
    edit.retain(|path, old| commit[path] != *old && main[path] == commit[path]);
    edit
}

/// Whether an edit that was made on `base` must be made again before it can be merged into `main`.
pub fn conflicts(edit: &Edit, base: &Tree, main: &Tree) -> bool {
    let has_moved = |path: &String| main[path] != base[path];
    edit.iter().any(|(path, value)| {
        if has_moved(path) && main[path] != *value {
            return true;
        }
        match service::store_in(path) {
            Some(store) if base[path] == NONE => STORE_SETTINGS
                .iter()
                .any(|name| has_moved(&in_shop(&format!("{store}_{name}")))),
            _ => false,
        }
    })
}
