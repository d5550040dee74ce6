//! One instance of a module or a block, whose settings Terraform's evaluator works out.
//!
//! Values come out as JSON, in which null stands for whatever only Terraform can tell.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl_edit::expr::{Expression, Traversal, TraversalOperator};
use hcl_edit::structure::Body;
use hcl_edit::template::Element;
use hcl_edit::visit::{self, Visit};
use serde_json::Value as Json;

use super::configuration::INPUTS;
use super::loaded::LoadedStack;
use crate::config;
use crate::terraform::config::{Block, Module};
pub use crate::terraform::evaluate::to_json;
use crate::terraform::evaluate::{Evaluator, ModuleInstance, Scope as _, Value};
use crate::terraform::trace::UnitSettings;

#[derive(Clone)]
pub struct ScanScope<'a> {
    pub module: &'a Module,
    pub stack: &'a LoadedStack<'a>,
    /// The instance of the call that leads to this module.
    pub caller: Option<Rc<ScanScope<'a>>>,
    /// The block that this is an instance of.
    pub block: Option<&'a Block>,
    pub instance: ModuleInstance<'a>,
    /// Set while `module` is a Terragrunt unit. `instance` is then the module that it runs.
    unit: Option<&'a UnitSettings>,
}

impl<'a> ScanScope<'a> {
    /// The stack's root module, or its Terragrunt unit.
    pub fn top(stack: &'a LoadedStack<'a>, evaluator: &'a Evaluator<'a>) -> Self {
        let instance = evaluator.root().expect("a loaded stack has a root");
        Self {
            module: stack.unit.map_or(instance.module, |(unit, _)| unit),
            stack,
            caller: None,
            block: None,
            instance,
            unit: stack.unit.map(|(_, settings)| settings),
        }
    }

    pub fn dir(&self) -> &'a Path {
        &self.stack.dir
    }

    pub fn value(&self, expression: &Expression) -> Json {
        to_json(&self.instance.value(expression))
    }

    /// The Terragrunt unit's settings, if `block` is that unit's `inputs`.
    fn unit_of(&self, block: &Block) -> Option<&'a UnitSettings> {
        if block.address == INPUTS {
            self.unit
        } else {
            None
        }
    }

    /// The value of a block's attribute, if it is set.
    pub fn setting(&self, block: &Block, attribute: &str) -> Option<Value> {
        match self.unit_of(block) {
            Some(unit) if attribute == "source" => unit.source.as_deref().map(Value::text),
            Some(unit) => unit.inputs.get(attribute).cloned(),
            None => Some(self.instance.value(block.get(attribute)?)),
        }
    }

    pub fn get(&self, block: &Block, attribute: &str) -> Json {
        let value = self.setting(block, attribute);
        value.map_or(Json::Null, |value| to_json(&value))
    }

    pub fn text(&self, block: &Block, attribute: &str) -> Option<String> {
        self.setting(block, attribute)?.to_text()
    }

    /// Whether the attribute is set to anything but null.
    pub fn has(&self, block: &Block, attribute: &str) -> bool {
        let value = self.setting(block, attribute);
        value.map_or(block.get(attribute).is_some(), |value| !value.is_null())
    }

    /// Whether the attribute is set, and only Terraform can tell its text or one of its items.
    pub fn is_unknown(&self, block: &Block, attribute: &str) -> bool {
        self.has(block, attribute)
            && match self.get(block, attribute) {
                Json::Array(items) => items.contains(&Json::Null),
                other => other.is_null(),
            }
    }

    /// The names of the attributes and the nested blocks that a block sets.
    pub fn arguments(&self, block: &'a Block) -> Vec<&'a str> {
        let own = block.body.iter().map(crate::terraform::config::name_set_by);
        let unit = self.unit_of(block);
        let included = unit.into_iter().flat_map(|unit| unit.inputs.keys());
        own.chain(included.map(String::as_str)).collect()
    }

    /// Terraform reads a relative path from the stack's folder. Terragrunt runs it in a copy of
    /// the module, so there the path may start at the module.
    pub fn path(&self, written: &str) -> PathBuf {
        let from_stack = config::absolute(self.dir(), written);
        let from_module = config::absolute(&self.module.dir, written);
        if !from_stack.exists() && from_module.exists() {
            from_module
        } else {
            from_stack
        }
    }

    /// The value of `each.key` or `count.index`.
    pub fn key(&self) -> Option<String> {
        let (key, _) = self.instance.reference("each", &[Value::text("key")]);
        key.to_text()
    }

    /// The value of `each.key`.
    pub fn each_key(&self) -> Option<String> {
        self.block?.get("for_each").and(self.key())
    }

    /// A scope for each instance of a block, or one for all of them if they are unknown. A block
    /// that `count` switches off may be on elsewhere, and so has one too.
    pub fn instances(&self, block: &'a Block) -> Vec<Self> {
        let mut instances = self.instance.instances(block);
        if instances.is_empty() && block.get("count").is_some() {
            instances.push(self.instance.within(block, Some(Value::integer(0))));
        }
        let scope = |instance| Self {
            instance,
            block: Some(block),
            ..self.clone()
        };
        instances.into_iter().map(scope).collect()
    }

    /// The local module that this instance of a call leads to.
    pub fn callee(&self) -> Option<Self> {
        let instance = match self.unit {
            Some(_) if self.stack.has_local_module => self.instance.clone(),
            Some(_) => return None,
            None => self.instance.callee()?,
        };
        Some(Self {
            module: instance.module,
            stack: self.stack,
            caller: Some(Rc::new(self.clone())),
            block: None,
            instance,
            unit: None,
        })
    }

    /// The scope of a block that this one refers to, in this module or in a caller's. It is the
    /// instance that this block selects, as in `archive_file.code["api"]`, or else that of its key.
    pub fn beside(&self, block: &'a Block) -> Self {
        if self.block.is_some_and(|own| std::ptr::eq(own, block)) {
            return self.clone();
        }
        let is_here = self
            .module
            .blocks()
            .as_ptr_range()
            .contains(&&raw const *block);
        if let Some(caller) = self.caller.as_ref()
            && !is_here
        {
            return caller.beside(block);
        }
        let mut search = IndexSearch {
            address: &block.address,
            found: None,
        };
        if let Some(own) = self.block {
            search.visit_body(&own.body);
        }
        let key = match &search.found {
            Some(index) => self.instance.value(index).to_text(),
            None => self.key(),
        };
        let mut instances = self.instances(block);
        let same = instances.iter().position(|other| other.key() == key);
        match same.or((instances.len() == 1).then_some(0)) {
            Some(place) => instances.swap_remove(place),
            None => Self {
                instance: self.instance.within(block, None),
                block: Some(block),
                ..self.clone()
            },
        }
    }

    /// All the text in a block, such as a provisioner's commands, with gaps for what is unknown.
    pub fn all_text(&self, body: &Body) -> String {
        let mut texts = Texts {
            scope: self,
            text: String::new(),
        };
        texts.visit_body(body);
        texts.text
    }
}

/// Finds the first index that is put after an address.
struct IndexSearch<'a> {
    address: &'a str,
    found: Option<Expression>,
}

impl Visit for IndexSearch<'_> {
    fn visit_traversal(&mut self, traversal: &Traversal) {
        let root = traversal.expr.as_variable();
        let mut address = root
            .map(|name| name.as_str().to_owned())
            .unwrap_or_default();
        for step in &traversal.operators {
            match step.value() {
                TraversalOperator::GetAttr(name) => address += &format!(".{}", name.as_str()),
                TraversalOperator::Index(index) if address == self.address => {
                    self.found.get_or_insert_with(|| index.clone());
                }
                _ => break,
            }
        }
        visit::visit_traversal(self, traversal);
    }
}

struct Texts<'s, 'a> {
    scope: &'s ScanScope<'a>,
    text: String,
}

impl Visit for Texts<'_, '_> {
    fn visit_expr(&mut self, expression: &Expression) {
        let text_of = |part: &Expression| self.scope.instance.value(part).to_text();
        let part = |element: &Element| match element {
            Element::Literal(text) => Some(text.as_str().to_owned()),
            Element::Interpolation(inner) => text_of(&inner.expr),
            Element::Directive(_) => None,
        };
        let parts: Vec<Option<String>> = match expression.as_template() {
            Some(template) => template.iter().map(part).collect(),
            None => vec![text_of(expression)],
        };
        self.text
            .extend(parts.iter().map(|part| part.as_deref().unwrap_or(" ")));
        self.text.push('\n');
        // A template's parts are already here, in their place.
        if expression.as_template().is_none() {
            visit::visit_expr(self, expression);
        }
    }
}

/// A string, or the known strings of a list.
pub fn strings(value: &Json) -> Vec<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items
        .iter()
        .filter_map(Json::as_str)
        .map(str::to_owned)
        .collect()
}
