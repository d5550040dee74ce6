//! One thing that a plan does. Its text is made only when asked for, so a plan far too large to
//! show costs little.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::lines::{Lines, Sign};
use super::node::{ChangeSide, Fields, Node, Text};
use super::place::{DiffPlace, PathStep};
use super::{diff, fit};
use crate::gate::Inherited;
use crate::terraform::plan::{
    Action, DeferredChange, Invocation, OutputChange, Plan, ResourceChange, Values,
};
use crate::terraform::secrets::Secrets;

/// What an item does, in the order shown. When room runs out, the last go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ItemKind {
    Unknown,
    Destroy,
    Replace,
    Forget,
    Invoke,
    /// A layer's replacement by its next version. The functions that have the old one keep it.
    Publish,
    Update,
    Create,
    Import,
    Move,
    Output,
    Deferred,
    Read,
    Drift,
}

/// The part of the plan's JSON that an item comes from.
#[derive(Clone, Copy)]
pub enum PlanItemOrigin<'a> {
    Resource(&'a ResourceChange),
    Deferred(&'a DeferredChange),
    Output(&'a OutputChange),
    Invocation(&'a Invocation),
}

pub struct PlanItem<'a> {
    pub kind: ItemKind,
    pub origin: PlanItemOrigin<'a>,
    pub secrets: &'a Secrets,
    /// Counted from 1, and only where the plan has several.
    pub unit: Option<usize>,
    /// The waiting merges that the change, or a part of it, belongs to.
    pub inherited: Option<&'a Inherited>,
}

/// Lists everything that the plan does: destroys and replacements, and then the rest. In both
/// groups the pull request's own changes come first.
pub fn all<'a>(
    plan: &'a Plan,
    secrets: &'a Secrets,
    inherited: &'a [Inherited],
) -> Vec<PlanItem<'a>> {
    let inherited: HashMap<&str, &Inherited> = inherited
        .iter()
        .map(|change| (change.address.as_str(), change))
        .collect();
    let item = |kind, origin, unit: usize| PlanItem {
        kind,
        origin,
        secrets,
        unit: (plan.units.len() > 1).then_some(unit + 1),
        inherited: match origin {
            PlanItemOrigin::Resource(_) if kind == ItemKind::Drift => None,
            PlanItemOrigin::Resource(resource) => inherited.get(resource.address.as_str()),
            PlanItemOrigin::Deferred(deferred) => {
                inherited.get(deferred.resource_change.address.as_str())
            }
            PlanItemOrigin::Output(output) => {
                inherited.get(format!("output.{}", output.name).as_str())
            }
            PlanItemOrigin::Invocation(action) => inherited.get(action.address.as_str()),
        }
        .copied(),
    };
    let mut items = Vec::new();
    let mut changing = HashSet::new();
    for resource in plan.effective() {
        changing.insert((resource.unit, &resource.address));
        items.push(item(
            kind(resource),
            PlanItemOrigin::Resource(resource),
            resource.unit,
        ));
    }
    for action in &plan.action_invocations {
        items.push(item(
            ItemKind::Invoke,
            PlanItemOrigin::Invocation(action),
            action.unit,
        ));
    }
    for output in &plan.output_changes {
        if output.change.action() != Action::NoOp {
            items.push(item(
                ItemKind::Output,
                PlanItemOrigin::Output(output),
                output.unit,
            ));
        }
    }
    for deferred in &plan.deferred_changes {
        let unit = deferred.resource_change.unit;
        items.push(item(
            ItemKind::Deferred,
            PlanItemOrigin::Deferred(deferred),
            unit,
        ));
    }
    // Drift matters to a reviewer where the plan may undo it.
    for drift in &plan.resource_drift {
        let item = item(ItemKind::Drift, PlanItemOrigin::Resource(drift), drift.unit);
        if changing.contains(&(drift.unit, &drift.address)) && !item.changed_names().is_empty() {
            items.push(item);
        }
    }
    items.sort_by_key(|item| (!item.is_danger(), !item.is_own(), item.kind));
    items
}

fn kind(resource: &ResourceChange) -> ItemKind {
    match resource.action() {
        Action::Unknown | Action::Open => ItemKind::Unknown,
        Action::Delete => ItemKind::Destroy,
        action if action.replaces() && is_same_layer(resource) => ItemKind::Publish,
        Action::DeleteThenCreate | Action::CreateThenDelete => ItemKind::Replace,
        Action::Forget | Action::CreateAndForget => ItemKind::Forget,
        Action::Update => ItemKind::Update,
        Action::Create => ItemKind::Create,
        Action::Read => ItemKind::Read,
        Action::NoOp if resource.change.importing.is_some() => ItemKind::Import,
        Action::NoOp => ItemKind::Move,
    }
}

/// Whether the resource is a version of one layer, both before and after.
fn is_same_layer(resource: &ResourceChange) -> bool {
    if resource.kind != "aws_lambda_layer_version" {
        return false;
    }
    let (before, after) = (
        resource.change.before.value(),
        resource.change.after.value(),
    );
    before["layer_name"].is_string()
        && ["layer_name", "region"]
            .iter()
            .all(|name| before[name] == after[name])
}

impl PlanItem<'_> {
    pub fn resource(&self) -> Option<&ResourceChange> {
        match self.origin {
            PlanItemOrigin::Resource(resource) => Some(resource),
            PlanItemOrigin::Deferred(deferred) => Some(&deferred.resource_change),
            PlanItemOrigin::Output(_) | PlanItemOrigin::Invocation(_) => None,
        }
    }

    pub fn is_danger(&self) -> bool {
        self.kind <= ItemKind::Replace
    }

    /// Whether the pull request itself makes at least a part of this change.
    pub fn is_own(&self) -> bool {
        let is_partly_own = |theirs: &Inherited| !theirs.attributes.is_empty();
        self.kind != ItemKind::Drift && self.inherited.is_none_or(is_partly_own)
    }

    pub fn action(&self) -> Option<Action> {
        match self.origin {
            PlanItemOrigin::Output(output) => Some(output.change.action()),
            _ => self.resource().map(ResourceChange::action),
        }
    }

    /// The lines under the headline. `width` is the most characters shown of one string.
    pub fn diff(&self, width: usize) -> Vec<String> {
        let mut out = Lines::new(width);
        match self.origin {
            PlanItemOrigin::Output(output) => self.output(&mut out, output),
            PlanItemOrigin::Invocation(action) => self.invocation(&mut out, action),
            PlanItemOrigin::Resource(resource) => self.block(&mut out, resource),
            PlanItemOrigin::Deferred(deferred) => self.block(&mut out, &deferred.resource_change),
        }
        out.lines
    }

    /// In place of a diff: the path of each value that differs, with its sign and without the value.
    pub fn changed_paths(&self) -> Vec<String> {
        let (old, new) = self.attributes();
        let mut lines = Vec::new();
        if !old.is_empty() && !new.is_empty() {
            changed_paths("", &Node::Map(old), &Node::Map(new), &mut lines);
        }
        lines
    }

    /// The attributes that an update sets. Those that only become unknown follow from the others.
    pub fn changed_names(&self) -> Vec<String> {
        let (old, new) = self.attributes();
        let mut names: Vec<&Text> = old.keys().chain(new.keys()).collect();
        names.sort();
        names.dedup();
        names.retain(|name| {
            let [old, new] = [&old, &new].map(|side| side.get(name).unwrap_or(&Node::Null));
            old != new
        });
        let is_known = |name: &&Text| new.get(name) != Some(&Node::Unknown);
        if names.iter().any(is_known) {
            names.retain(is_known);
        }
        names.into_iter().map(|name| name.shown.clone()).collect()
    }

    /// The paths of the attributes that force a replacement.
    pub fn forcing(&self) -> Vec<Vec<PathStep>> {
        let paths = self.resource().map(|r| &r.change.replace_paths);
        let paths: Vec<Vec<Value>> = paths.and_then(|raw| raw.parse()).unwrap_or_default();
        let step = |(depth, step): (usize, &Value)| match step.as_str() {
            Some(name) if depth == 0 => PathStep::Key(Text::attribute(name, self.secrets)),
            Some(key) => PathStep::Key(Text::of(key, self.secrets)),
            None => PathStep::Index(step.as_u64().unwrap_or_default() as usize),
        };
        let path = |path: &Vec<Value>| path.iter().enumerate().map(step).collect();
        paths.iter().map(path).collect()
    }

    fn attributes(&self) -> (Fields, Fields) {
        let Some(resource) = self.resource() else {
            return Default::default();
        };
        let mut values = resource.change.values();
        if resource.kind == "terraform_data" {
            // Its output repeats its input without the mark, and a boolean cannot be found by value.
            for mask in [&mut values.before_sensitive, &mut values.after_sensitive] {
                if let Some(input) = mask.get("input").cloned()
                    && !mask["output"].to_string().contains("true")
                {
                    mask["output"] = input;
                }
            }
        }
        let [mut old, mut new] = sides(&values).map(|side| side.attributes(self.secrets));
        if matches!(
            self.kind,
            ItemKind::Drift | ItemKind::Replace | ItemKind::Publish
        ) {
            old.retain(|_, node| !node.is_empty());
            new.retain(|_, node| !node.is_empty());
        }
        (old, new)
    }

    fn block(&self, out: &mut Lines, resource: &ResourceChange) {
        let action = resource.action();
        let (symbol, closing) = match action {
            // Nothing about the object changes, so the headline says it all.
            Action::Forget => return,
            Action::NoOp if self.kind == ItemKind::Move => return,
            Action::Delete if self.kind == ItemKind::Drift => return,
            Action::NoOp | Action::Open => (" ", Sign::Same),
            Action::Create => ("+", Sign::Added),
            Action::Delete => ("-", Sign::Removed),
            Action::Update => ("!", Sign::Same),
            Action::Read => ("<=", Sign::Same),
            Action::DeleteThenCreate => ("-/+", Sign::Same),
            Action::CreateThenDelete => ("! +/-", Sign::Same),
            Action::CreateAndForget => ("! +/.", Sign::Same),
            Action::Unknown => ("?", Sign::Same),
        };
        let keyword = if resource.mode == "data" {
            "data"
        } else {
            "resource"
        };
        let [kind, name] = [&resource.kind, &resource.name]
            .map(|label| out.quoted(&self.secrets.scrub_address(label)));
        out.lines
            .push(format!("{symbol} {keyword} {kind} {name} {{"));
        let (old, new) = self.attributes();
        let forcing = self.forcing();
        out.indented(|out| {
            let place = DiffPlace::root(&forcing, self.kind == ItemKind::Import);
            diff::fields(out, &old, &new, &place);
            if action == Action::Update && old == new {
                let why = "# (no value differs: a sensitive mark or a write-only value may)";
                out.push(Sign::Same, why);
            }
        });
        out.push(closing, "}");
    }

    fn output(&self, out: &mut Lines, output: &OutputChange) {
        let values = output.change.values();
        let [old, new] = sides(&values).map(|side| side.node(self.secrets));
        let pair = match output.change.action() {
            Action::Create => (None, Some(&new)),
            Action::Delete => (Some(&old), None),
            _ => (Some(&old), Some(&new)),
        };
        let label = format!(
            "{} = ",
            out.key(&Text::attribute(&output.name, self.secrets))
        );
        diff::value(out, &label, "", pair, &DiffPlace::value());
    }

    fn invocation(&self, out: &mut Lines, action: &Invocation) {
        let (config, unknown) = (action.config_values.value(), action.config_unknown.value());
        let sensitive = action.config_sensitive.value();
        let config = ChangeSide::new(&config, &unknown, [&sensitive; 2]).attributes(self.secrets);
        let config = Node::Map(config);
        let pair = (None, Some(&config));
        diff::value(out, "config ", "", pair, &DiffPlace::root(&[], false));
    }
}

fn changed_paths(path: &str, old: &Node, new: &Node, lines: &mut Vec<String>) {
    let is_container = |node: &Node| match node {
        Node::Map(_) => true,
        other => other.is_empty() || other.blocks().is_some_and(|blocks| blocks.len() == 1),
    };
    // The one block of a list stands for the list, as in `environment.variables`.
    let fields = |node: &Node| match (node, node.blocks()) {
        (Node::Map(fields), _) | (_, Some([Node::Map(fields)])) => fields.clone(),
        _ => Fields::new(),
    };
    if old == new || *new == Node::Unknown {
        return;
    }
    if !is_container(old) || !is_container(new) {
        let sign = match (old.is_empty(), new.is_empty()) {
            (true, _) => '+',
            (_, true) => '-',
            _ => '!',
        };
        return lines.push(format!("{sign}     {}", fit::text(&path[1..], 300)));
    }
    let (old, new) = (fields(old), fields(new));
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let [old, new] = [&old, &new].map(|side| side.get(key).unwrap_or(&Node::Null));
        let path = format!("{path}.{}", key.shown.replace('\n', "\\n"));
        changed_paths(&path, old, new, lines);
    }
}

fn sides(values: &Values) -> [ChangeSide<'_>; 2] {
    let sensitive = [&values.before_sensitive, &values.after_sensitive];
    [
        ChangeSide::new(&values.before, &Value::Null, sensitive),
        ChangeSide::new(&values.after, &values.after_unknown, sensitive),
    ]
}
