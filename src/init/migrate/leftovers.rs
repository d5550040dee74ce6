//! Removes the blocks that used to package the migrated functions, and every reference to them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use hcl_edit::expr::{Traversal, TraversalOperator};
use hcl_edit::structure::Attribute;
use hcl_edit::visit::{self, Visit};

use super::{Migration, MigrationInput, obstacles};
use crate::init::scan::{BlockMigration, is_script};
use crate::terraform::config::edit::{Edits, span_of};
use crate::terraform::config::{Block, Module, SourceFile};

/// The attributes of an archive or an S3 object that an artifact has too, under the second name.
const EQUIVALENTS: [(&str, &str); 5] = [
    ("output_base64sha256", "source_code_hash"),
    ("output_sha256", "sha256"),
    ("bucket", "bucket"),
    ("key", "key"),
    ("version_id", "version_id"),
];

/// One mention of an address in a module.
struct AddressMention {
    address: String,
    /// The one attribute that it reads, if nothing else follows the address.
    field: Option<String>,
    /// The address of the block or the local that it is in.
    owner: String,
    file: Arc<SourceFile>,
    span: Range<usize>,
    /// If it is in a `depends_on`, the bytes of that attribute.
    depends_on: Option<Range<usize>>,
}

pub fn remove(
    repository: &MigrationInput,
    module: &Module,
    (moved, unmoved): (&[&BlockMigration], &[&BlockMigration]),
    edits: &mut Edits,
    migration: &mut Migration,
) {
    // Parsed again, since a module has merged its overrides and forgotten where its locals are.
    let files = module.files.iter().filter_map(|file| file.parse().ok());
    let blocks: Vec<Block> = files.flat_map(|file| file.blocks).collect();
    let mut references = references(&blocks);
    let was_used: BTreeSet<String> = references
        .iter()
        .map(|mention| mention.address.clone())
        .collect();
    references
        .retain(|mention| mention.file.is_json() || !edits.removes(&mention.file, &mention.span));

    let replaced = moved.iter().flat_map(|migration| &migration.replaces);
    let replaced: BTreeMap<&str, &Block> = replaced
        .map(|block| (block.address.as_str(), block))
        .collect();
    let (mut gone, kept) = choose(repository, module, (moved, unmoved), &replaced, &references);
    add_unused_locals(&blocks, moved, &was_used, &references, &mut gone);
    for (address, reason) in kept {
        if let Some(block) = replaced.get(address.as_str()) {
            migration
                .left
                .push(format!("{} was kept: {reason}", repository.place(block)));
        }
    }

    let remaining = references
        .iter()
        .filter(|mention| !gone.contains(&mention.owner));
    for mention in remaining
        .clone()
        .filter(|mention| gone.contains(&mention.address))
    {
        let Some(list) = &mention.depends_on else {
            let value = equivalent(moved, mention).expect("a block with other uses is kept");
            edits.replace(&mention.file, mention.span.clone(), &value);
            continue;
        };
        let mut beside = remaining.clone().filter(|other| {
            other.owner == mention.owner && other.depends_on.as_ref() == Some(list)
        });
        let is_emptied = beside.all(|other| gone.contains(&other.address));
        edits.remove(
            &mention.file,
            if is_emptied {
                list.clone()
            } else {
                mention.span.clone()
            },
        );
    }
    for block in &blocks {
        if block.keyword == "locals" {
            remove_locals(block, &gone, edits);
        } else if gone.contains(&block.address) && block.keyword == "resource" {
            let address = &block.address;
            let forget = format!(
                "removed {{\n  from = {address}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}"
            );
            edits.replace(&block.file, block.span.clone(), &forget);
            migration.expect.insert(format!("`{address}` leaves the state and is not destroyed. After that apply, its `removed` block can go"));
        } else if gone.contains(&block.address) {
            edits.remove_block(block);
        }
    }
}

/// Returns the addresses that can go, and those that cannot, each with the reason.
fn choose(
    repository: &MigrationInput,
    module: &Module,
    (moved, unmoved): (&[&BlockMigration], &[&BlockMigration]),
    replaced: &BTreeMap<&str, &Block>,
    references: &[AddressMention],
) -> (BTreeSet<String>, BTreeMap<String, String>) {
    let mut gone: BTreeSet<String> = replaced.keys().map(|address| address.to_string()).collect();
    let reads_one = |value| {
        module
            .references(value)
            .iter()
            .any(|used| replaced.contains_key(used.as_str()))
    };
    let locals = module.locals.iter().filter(|(_, value)| reads_one(value));
    gone.extend(locals.map(|(name, _)| format!("local.{name}")));

    let may_forget = repository.scan.tools.has_removed_blocks();
    let mut kept = BTreeMap::<String, String>::new();
    loop {
        let is_binding = |mention: &&AddressMention| match mention.depends_on {
            _ if gone.contains(&mention.owner) => false,
            _ if obstacles::in_file(&mention.file).is_some() => true,
            // What else waits for a script may need what it builds.
            Some(_) => {
                replaced
                    .get(mention.address.as_str())
                    .is_some_and(|block| is_script(block))
                    && !moved
                        .iter()
                        .any(|function| function.block.address == mention.owner)
            }
            None => equivalent(moved, mention).is_none(),
        };
        let reason = |address: &String| {
            let is_it = |block: &Block| block.address == *address;
            if let Some(user) = unmoved
                .iter()
                .find(|migration| migration.replaces.iter().any(is_it))
            {
                return Some(format!("`{}` still needs it", user.block.address));
            }
            // A function's blocks are listed from the zip back to the step that begins it.
            let before = moved.iter().filter_map(|migration| {
                Some(&migration.replaces[..migration.replaces.iter().position(is_it)?])
            });
            if let Some(user) = before
                .flatten()
                .find(|block| kept.contains_key(&block.address))
            {
                return Some(format!("`{}` may need it", user.address));
            }
            if let Some(user) = references
                .iter()
                .filter(|mention| mention.address == *address)
                .find(is_binding)
            {
                return Some(format!("`{}` uses it", user.owner));
            }
            let Some(block) = replaced.get(address.as_str()) else {
                let mut files = references
                    .iter()
                    .filter(|mention| mention.owner == *address);
                return files.find_map(|mention| obstacles::in_file(&mention.file));
            };
            let too_old = "this version of the tool has no `removed` block, so deleting it would destroy what it made";
            obstacles::in_block(block)
                .or((block.keyword == "resource" && !may_forget).then(|| too_old.into()))
        };
        let Some((address, reason)) = gone
            .iter()
            .find_map(|address| Some((address.clone(), reason(address)?)))
        else {
            return (gone, kept);
        };
        gone.remove(&address);
        kept.insert(address, reason);
    }
}

/// Adds the locals that only the old packaging read. Terraform evaluates an unused local too, so
/// one that hashes a build's output would fail every plan once nothing builds that.
fn add_unused_locals(
    blocks: &[Block],
    moved: &[&BlockMigration],
    was_used: &BTreeSet<String>,
    references: &[AddressMention],
    gone: &mut BTreeSet<String>,
) {
    let mut candidates = BTreeSet::<String>::new();
    let mut fixed = BTreeSet::<String>::new();
    for block in blocks.iter().filter(|block| block.keyword == "locals") {
        let addresses = block
            .body
            .attributes()
            .map(|local| format!("local.{}", local.key.as_str()));
        match obstacles::in_file(&block.file) {
            None => candidates.extend(addresses),
            Some(_) => fixed.extend(addresses),
        }
    }
    candidates.retain(|address| {
        let mut new_lines = moved.iter().flat_map(|migration| &migration.add);
        was_used.contains(address)
            && !fixed.contains(address)
            && !new_lines.any(|(_, value)| value.contains(address.as_str()))
    });
    loop {
        let is_unused = |address: &&String| {
            let mut uses = references
                .iter()
                .filter(|mention| mention.address == **address);
            !gone.contains(*address) && uses.all(|mention| gone.contains(&mention.owner))
        };
        let Some(address) = candidates.iter().find(is_unused).cloned() else {
            return;
        };
        gone.insert(address);
    }
}

/// The expression that replaces a mention of a removed block: the matching field of the new
/// artifact. None unless the block served exactly one artifact.
fn equivalent(moved: &[&BlockMigration], reference: &AddressMention) -> Option<String> {
    let (_, field) = EQUIVALENTS
        .iter()
        .find(|(old, _)| reference.field.as_deref() == Some(old))?;
    let served = moved.iter().filter(|migration| {
        migration
            .replaces
            .iter()
            .any(|block| block.address == reference.address)
    });
    let artifacts: BTreeSet<_> = served
        .map(|migration| migration.artifact.as_ref())
        .collect();
    if artifacts.len() != 1 {
        return None;
    }
    let artifact = artifacts.first().copied()??;
    Some(format!("{artifact}.{field}"))
}

fn remove_locals(block: &Block, gone: &BTreeSet<String>, edits: &mut Edits) {
    let is_gone = |local: &&Attribute| gone.contains(&format!("local.{}", local.key.as_str()));
    let locals: Vec<&Attribute> = block.body.attributes().filter(is_gone).collect();
    if !locals.is_empty() && locals.len() == block.body.len() {
        edits.remove_block(block);
    }
    for local in locals {
        edits.remove(&block.file, span_of(local));
    }
}

fn references(blocks: &[Block]) -> Vec<AddressMention> {
    let mut found = Vec::new();
    for block in blocks {
        for part in &block.body {
            let attribute = part.as_attribute();
            let local = if block.keyword == "locals" {
                attribute
            } else {
                None
            };
            let mut search = MentionSearch {
                owner: local.map_or(block.address.clone(), |attribute| {
                    format!("local.{}", attribute.key.as_str())
                }),
                file: &block.file,
                depends_on: attribute
                    .filter(|attribute| attribute.has_key("depends_on"))
                    .map(span_of),
                found: &mut found,
            };
            search.visit_structure(part);
        }
    }
    found
}

struct MentionSearch<'a> {
    owner: String,
    file: &'a Arc<SourceFile>,
    depends_on: Option<Range<usize>>,
    found: &'a mut Vec<AddressMention>,
}

impl Visit for MentionSearch<'_> {
    fn visit_traversal(&mut self, traversal: &Traversal) {
        if let Some(root) = traversal.expr.as_variable().map(|name| name.as_str()) {
            let names = traversal
                .operators
                .iter()
                .map_while(|step| match step.value() {
                    TraversalOperator::GetAttr(name) => Some(name.as_str()),
                    _ => None,
                });
            let names: Vec<&str> = [root].into_iter().chain(names).collect();
            let (address, rest) =
                names.split_at(names.len().min(if root == "data" { 3 } else { 2 }));
            let is_last = traversal.operators.len() == address.len();
            self.found.push(AddressMention {
                address: address.join("."),
                field: if is_last {
                    rest.first().map(|name| name.to_string())
                } else {
                    None
                },
                owner: self.owner.clone(),
                file: self.file.clone(),
                span: span_of(traversal),
                depends_on: self.depends_on.clone(),
            });
        }
        visit::visit_traversal(self, traversal);
    }
}
