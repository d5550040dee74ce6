//! What the names in a module mean: variables, locals, data sources, module calls and `each`.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

use hcl_edit::expr::Expression;

use super::extension::{self, Extension};
use super::{
    ARTIFACTS_VARIABLE, Disk, Evaluation, EvaluationFindings, KnownContents, Log, Scope, Value,
    types,
};
use crate::terraform::config::{Block, Module, ModuleTree, attribute, child_key};

/// Arguments that say how many instances there are and when, and set no value.
const META_ARGUMENTS: [&str; 4] = ["count", "depends_on", "for_each", "lifecycle"];

/// A larger `count` is treated as unknown.
const MOST_INSTANCES: i64 = 100_000;

/// About how many bytes it takes to remember one named value.
const SIZE_OF_A_RESULT: usize = 256;

/// Evaluates the expressions of one root module and the modules that it calls.
pub struct Evaluator<'a> {
    pub modules: &'a ModuleTree,
    pub disk: Disk,
    pub log: Log,
    /// The values given to root variables. The others take their defaults.
    variables: HashMap<String, Value>,
    workspace: Value,
    /// Whether every module that is called must be in the tree.
    needs_remote_modules: bool,
    extension: Option<Extension>,
    results: RefCell<Results>,
}

/// Each named value by its module instance and name. None while it is being worked out.
type Results = HashMap<(Rc<str>, String), Option<Rc<(Value, EvaluationFindings)>>>;

/// One instance of a module, and within it perhaps one instance of a block.
#[derive(Clone)]
pub struct ModuleInstance<'a> {
    evaluator: &'a Evaluator<'a>,
    pub module: &'a Module,
    /// The module's key in the tree.
    module_key: &'a str,
    /// Tells this instance of the module from all others.
    id: Rc<str>,
    /// The instance of the `module` block that calls it.
    caller: Option<Rc<ModuleInstance<'a>>>,
    /// The block that `each` and `count` refer to, and the instance's key if it has one.
    within: Option<(&'a Block, Option<Value>)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(modules: &'a ModuleTree, disk: Disk, variables: HashMap<String, Value>) -> Self {
        Self {
            modules,
            disk,
            log: Log::default(),
            variables,
            workspace: Value::named("workspace"),
            needs_remote_modules: true,
            extension: None,
            results: RefCell::default(),
        }
    }

    /// Allows for modules that `init` has not downloaded yet: their outputs are unknown, and raise
    /// no doubt.
    pub fn without_remote_modules(mut self) -> Self {
        self.needs_remote_modules = false;
        self
    }

    /// Works out more than the digests of a plan's record may depend on.
    pub fn extended_by(mut self, extension: Extension) -> Self {
        self.extension = Some(extension);
        self
    }

    pub fn in_workspace(mut self, name: &str) -> Self {
        self.workspace = Value::text(name);
        self
    }

    /// Whether the module that a block calls has been read.
    pub fn has_callee(&self, module_key: &str, call: &Block) -> bool {
        self.modules
            .contains_key(&child_key(module_key, call.name()))
    }

    pub fn root(&'a self) -> Option<ModuleInstance<'a>> {
        self.instance("", "".into(), None)
    }

    fn instance(
        &'a self,
        key: &str,
        id: Rc<str>,
        caller: Option<Rc<ModuleInstance<'a>>>,
    ) -> Option<ModuleInstance<'a>> {
        let Some((module_key, module)) = self.modules.get_key_value(key) else {
            if self.needs_remote_modules {
                let reason = format!("the module `{key}` cannot be found");
                self.log.doubt(&reason);
            }
            return None;
        };
        if let Some(unreadable) = module.unreadable.first() {
            self.log.doubt(&unreadable.to_string());
        }
        Some(ModuleInstance {
            evaluator: self,
            module,
            module_key,
            id,
            caller,
            within: None,
        })
    }
}

impl<'a> ModuleInstance<'a> {
    /// The instance of one of this module's blocks that has the key.
    pub fn within(&self, block: &'a Block, key: Option<Value>) -> Self {
        // However a known key was come by, it is the same instance.
        let key = key.map(|key| match (key.to_text(), block.get("count")) {
            (Some(place), Some(_)) => Value::number(&place),
            (Some(name), None) => Value::text(&name),
            (None, _) => key,
        });
        Self {
            within: Some((block, key)),
            ..self.clone()
        }
    }

    /// Every instance of a block. If they cannot be told, one that stands for any of them.
    pub fn instances(&self, block: &'a Block) -> Vec<Self> {
        let Some(collection) = self.repetition(block) else {
            return vec![self.within(block, None)];
        };
        let keys = keys(&collection).unwrap_or_else(|| vec![Value::derived("key", [&collection])]);
        let keys = keys.into_iter();
        keys.map(|key| self.within(block, Some(key))).collect()
    }

    /// The module that this instance of a `module` block calls.
    pub fn callee(&self) -> Option<Self> {
        let (call, _) = self.within.as_ref()?;
        let key = child_key(self.module_key, call.name());
        let id = format!("{}{}.", self.id, self.block_id());
        let caller = Some(Rc::new(self.clone()));
        self.evaluator.instance(&key, id.into(), caller)
    }

    /// Text that tells this instance of the module from all others of its root.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn evaluation(&self) -> Evaluation<'_> {
        Evaluation::new(self)
    }

    pub fn value(&self, expression: &Expression) -> Value {
        self.evaluation().value(expression)
    }

    /// The value of a block's `for_each` or `count`.
    pub fn repetition(&self, block: &Block) -> Option<Value> {
        let written = block.get("for_each").or(block.get("count"))?;
        Some(self.once(format!("instances of {block:p}"), |module| {
            module.value(written)
        }))
    }

    /// The value of one of this module's outputs.
    pub fn output(&self, block: &Block) -> Value {
        self.once(block.address.clone(), |module| {
            let value = block
                .get("value")
                .map_or(Value::null(), |expression| module.value(expression));
            match block.get("type") {
                Some(kind) => types::convert(&value, kind, &mut module.evaluation()),
                None => value,
            }
        })
    }

    fn block_id(&self) -> String {
        self.within.as_ref().map_or(String::new(), |(block, key)| {
            let key = key.as_ref().map(Value::digest).unwrap_or_default();
            format!("{}[{key}]", block.address)
        })
    }

    /// Works out a named value of the module the first time that it is needed.
    fn once(&self, name: String, evaluate: impl FnOnce(&Self) -> Value) -> Value {
        let Evaluator { results, log, .. } = self.evaluator;
        let place = (self.id.clone(), name);
        let earlier = results.borrow().get(&place).cloned();
        let result = match earlier {
            Some(Some(result)) => result,
            Some(None) => {
                log.doubt("its expressions refer to each other in a circle");
                return Value::named("circle");
            }
            None => {
                log.spend(SIZE_OF_A_RESULT);
                results.borrow_mut().insert(place.clone(), None);
                let module = Self {
                    within: None,
                    ..self.clone()
                };
                let result = Rc::new(log.watch(|| evaluate(&module)));
                results.borrow_mut().insert(place, Some(result.clone()));
                result
            }
        };
        log.add(&result.1);
        result.0.clone()
    }

    fn variable(&self, name: &str) -> Value {
        let given = match &self.caller {
            Some(caller) => {
                let argument = caller.within.as_ref().and_then(|(call, _)| call.get(name));
                argument.map(|argument| caller.value(argument))
            }
            None if name == ARTIFACTS_VARIABLE => {
                self.evaluator.log.variable(name);
                Some(Value::artifacts())
            }
            None => {
                self.evaluator.log.variable(name);
                self.evaluator.variables.get(name).cloned()
            }
        };
        let setting = |setting| self.module.variable(name)?.get(setting);
        let default = || setting("default").map(|default| self.value(default));
        let takes_null = setting("nullable").is_none_or(|switch| switch.as_bool() == Some(true));
        let value = match given {
            Some(given) if takes_null => given,
            Some(given) => types::or_default(given, default().unwrap_or_else(Value::null)),
            None => default().unwrap_or_else(|| Value::named(&format!("var.{name}"))),
        };
        match setting("type") {
            Some(kind) => types::convert(&value, kind, &mut self.evaluation()),
            None => value,
        }
    }

    fn each_value(&self) -> Option<Value> {
        let (block, key) = self.within.as_ref()?;
        let (collection, key) = (self.repetition(block)?, key.as_ref()?);
        // The instance exists, so its key is in the collection.
        Some(match collection.known() {
            KnownContents::Set(_) => key.clone(),
            KnownContents::Filtered(entries) => {
                match key.as_str().and_then(|name| entries.get(name)) {
                    Some([_, item]) => item.clone(),
                    None => collection.index(key),
                }
            }
            _ => self.evaluation().index(&collection, key),
        })
    }

    /// Resolves a reference to a data source or a module call. `read` gives what one instance holds.
    fn repeated(
        &self,
        block: &'a Block,
        steps: &[Value],
        read: impl Fn(&Self, &[Value]) -> (Value, usize),
    ) -> (Value, usize) {
        let Some(collection) = self.repetition(block) else {
            let (value, used) = read(&self.within(block, None), steps);
            // OpenTofu's way to have one instance or none.
            let mut lifecycle = block.body.get_blocks("lifecycle");
            let enabled = lifecycle.find_map(|settings| attribute(&settings.body, "enabled"));
            return match enabled.map(|switch| self.value(switch)) {
                Some(switch) => (Value::derived("enabled", [&switch, &value]), used),
                None => (value, used),
            };
        };
        if let Some((key, rest)) = steps.split_first() {
            let (value, used) = read(&self.within(block, Some(key.clone())), rest);
            return if self.has_instance(block, key) {
                (value, used + 1)
            } else {
                (
                    Value::derived("instance", [&collection, key, &value]),
                    used + 1,
                )
            };
        }
        let instances = self.instances(block).into_iter();
        let values: Vec<Value> = instances.map(|instance| read(&instance, &[]).0).collect();
        let whole = match keys(&collection) {
            None => Value::derived("instances", values.iter().chain([&collection])),
            Some(_) if block.get("count").is_some() => Value::list(values),
            Some(keys) => Value::map(keys.iter().filter_map(Value::to_text).zip(values).collect()),
        };
        (whole, 0)
    }

    /// Whether a block is certain to have an instance with the key.
    fn has_instance(&self, block: &Block, key: &Value) -> bool {
        let all = self.once(format!("keys of {block:p}"), |module| {
            let keys = module.repetition(block).as_ref().and_then(keys);
            let names = keys.iter().flatten().filter_map(Value::to_text);
            Value::map(names.map(|name| (name, Value::null())).collect())
        });
        all.index(key).is_null()
    }

    /// The value of a data source or an ephemeral resource, which is derived from its arguments.
    fn read_source(&self) -> Value {
        let Some((block, key)) = &self.within else {
            return Value::null();
        };
        self.once(self.block_id(), |module| {
            let instance = module.within(block, key.clone());
            let is_argument = |name: &str| !META_ARGUMENTS.contains(&name);
            let arguments = instance.evaluation().body(&block.body, &is_argument);
            Value::derived(&format!("{} {}", block.keyword, block.kind()), [&arguments])
                .without_path()
        })
    }

    /// One output of the module that this instance calls, or all of them if none is named.
    fn outputs(&self, steps: &[Value]) -> (Value, usize) {
        let Some(callee) = self.callee() else {
            return (Value::named("no module"), 0);
        };
        let name = steps.first().and_then(Value::as_str);
        if let Some(block) = name.and_then(|name| callee.module.block(&format!("output.{name}"))) {
            return (callee.output(block), 1);
        }
        let all = callee.module.blocks_of("output");
        let all: BTreeMap<_, _> = all
            .map(|output| (output.name().to_owned(), callee.output(output)))
            .collect();
        (Value::map(all), 0)
    }

    fn resolve(&self, root: &str, steps: &[Value]) -> Option<(Value, usize)> {
        let name = steps.first()?.as_str()?;
        let key = || self.within.as_ref()?.1.clone();
        let value = match (root, name) {
            ("var", _) => self.once(format!("var.{name}"), |module| module.variable(name)),
            ("local", _) => {
                let written = self.module.locals.get(name)?;
                self.once(format!("local.{name}"), |module| module.value(written))
            }
            ("each", "key") | ("count", "index") => key()?,
            ("each", "value") => self.each_value()?,
            ("path", "module") => {
                Value::folder(&format!("module {}", self.module_key), &self.module.dir)
            }
            ("path", "root") => Value::folder("path.root", Path::new(".")),
            ("path", "cwd") => Value::folder("path.cwd", &self.evaluator.disk.absolute(".")),
            ("terraform" | "tofu", "workspace") => self.evaluator.workspace.clone(),
            ("module", _) => {
                let call = self.module.block(&format!("module.{name}"))?;
                let (value, used) = self.repeated(call, &steps[1..], Self::outputs);
                return Some((value, used + 1));
            }
            ("data" | "ephemeral", _) => {
                let address = format!("{root}.{name}.{}", steps.get(1)?.as_str()?);
                let read = |instance: &Self, _: &[Value]| (instance.read_source(), 0);
                let (value, used) = self.repeated(self.module.block(&address)?, &steps[2..], read);
                return Some((value, used + 2));
            }
            _ => return None,
        };
        Some((value, 1))
    }
}

impl Scope for ModuleInstance<'_> {
    fn log(&self) -> &Log {
        &self.evaluator.log
    }

    fn disk(&self) -> &Disk {
        &self.evaluator.disk
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Option<Value> {
        self.evaluator.extension?;
        extension::call(name, arguments)
    }

    fn reads_heredocs(&self) -> bool {
        self.evaluator.extension.is_some()
    }

    /// Any other name is a managed resource or a keyword. A resource is known by its address,
    /// since a change to it is in the plan.
    fn reference(&self, root: &str, steps: &[Value]) -> (Value, usize) {
        let extension = self.evaluator.extension;
        if let Some(given) = extension.and_then(|resolve| resolve(self, root, steps)) {
            return given;
        }
        let resolved = self.resolve(root, steps);
        resolved.unwrap_or_else(|| (Value::named(&format!("name {}{root}", self.id)), 0))
    }
}

/// The keys of the instances that a `for_each` or a `count` makes, if they are known.
fn keys(repetition: &Value) -> Option<Vec<Value>> {
    match repetition.known() {
        KnownContents::Integer(count @ 0..=MOST_INSTANCES) => {
            Some((0..*count as usize).map(Value::integer).collect())
        }
        _ => Some(
            repetition
                .entries()?
                .into_iter()
                .map(|(key, _)| key)
                .collect(),
        ),
    }
}
