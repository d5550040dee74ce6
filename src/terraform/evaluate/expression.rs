//! Evaluates each kind of expression and nested block.

use std::collections::BTreeMap;

use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, ForExpr, FuncCall, Object, ObjectKey,
    Traversal, TraversalOperator, UnaryOperator,
};
use hcl_edit::structure::{Block, Body, Structure};
use hcl_edit::{Decorated, Ident};

use super::{Disk, KnownContents, Log, Outline, Value, functions};
use crate::terraform::config::{attribute, name_set_by};

/// Gives names their meaning: Terraform's in a module, or Terragrunt's in a unit.
pub trait Scope {
    fn log(&self) -> &Log;

    fn disk(&self) -> &Disk;

    /// Resolves the start of a reference such as `local.a.b`, whose root is `local` and whose steps
    /// are `a` and `b`. Returns the value, and how many of the steps led to it.
    fn reference(&self, root: &str, steps: &[Value]) -> (Value, usize);

    /// Calls a function that only this scope has.
    fn call(&self, _name: &str, _arguments: &[Value]) -> Option<Value> {
        None
    }

    /// Whether the text of a heredoc is worked out. That changes digests.
    fn reads_heredocs(&self) -> bool {
        false
    }
}

pub struct Evaluation<'a> {
    pub(super) scope: &'a dyn Scope,
    /// The names that `for` and `dynamic` have introduced, the innermost last.
    pub(super) bound: Vec<(String, Value)>,
}

impl<'a> Evaluation<'a> {
    pub fn new(scope: &'a dyn Scope) -> Self {
        let bound = Vec::new();
        Self { scope, bound }
    }

    pub fn value(&mut self, expression: &Expression) -> Value {
        let log = self.scope.log();
        match log.step(|| self.value_by_kind(expression)) {
            Some(value) => log.within_size(value.size(), || value),
            None => log.past_a_limit(),
        }
    }

    fn value_by_kind(&mut self, expression: &Expression) -> Value {
        match expression {
            Expression::Null(_) => Value::null(),
            Expression::Bool(switch) => Value::bool(*switch.value()),
            Expression::Number(number) => match number.as_repr() {
                Some(written) => Value::number(written),
                None => Value::number(&number.value().to_string()),
            },
            Expression::String(text) => Value::text(text),
            Expression::Array(items) => {
                Value::list(items.iter().map(|item| self.value(item)).collect())
            }
            Expression::Object(object) => self.object(object),
            Expression::StringTemplate(template) => self.template(template),
            Expression::HeredocTemplate(heredoc) if self.scope.reads_heredocs() => {
                self.template(&heredoc.template)
            }
            Expression::HeredocTemplate(heredoc) => self.heredoc(heredoc),
            Expression::Parenthesis(inner) => self.value(inner.inner()),
            Expression::Variable(name) => self.reference(name, &[]).0,
            Expression::Conditional(choice) => self.conditional(choice),
            Expression::FuncCall(call) => self.call(call),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::UnaryOp(unary) => {
                let (operator, operand) = (*unary.operator.value(), self.value(&unary.expr));
                let result = Value::derived(operator.as_str(), [&operand]);
                match (operator, operand.as_bool()) {
                    (UnaryOperator::Not, Some(switch)) => {
                        result.holding(KnownContents::Bool(!switch))
                    }
                    _ => result,
                }
            }
            Expression::BinaryOp(binary) => self.binary(binary),
            Expression::ForExpr(each) => self.for_expression(each),
        }
    }

    fn object(&mut self, object: &Object) -> Value {
        let pairs = object.iter().map(|(key, item)| {
            let key = match key {
                ObjectKey::Ident(name) => Value::text(name),
                ObjectKey::Expression(computed) => self.value(computed),
            };
            (key, self.value(item.expr()))
        });
        map_of(&pairs.collect::<Vec<_>>())
    }

    fn conditional(&mut self, choice: &Conditional) -> Value {
        let parts = [&choice.cond_expr, &choice.true_expr, &choice.false_expr];
        let parts = parts.map(|part| self.value(part));
        let [condition, yes, no] = &parts;
        // A list beside a set may be converted to one, which changes its order.
        let is_set = |value: &Value| matches!(value.known(), KnownContents::Set(_));
        match condition.as_bool() {
            Some(true) if is_set(yes) || !is_set(no) => yes.clone(),
            Some(false) if is_set(no) || !is_set(yes) => no.clone(),
            _ => Value::derived("if", &parts).outlined(Outline::Apart(parts[1..].to_vec())),
        }
    }

    fn binary(&mut self, binary: &BinaryOp) -> Value {
        use BinaryOperator as Op;
        let operator = *binary.operator.value();
        let (left, right) = (self.value(&binary.lhs_expr), self.value(&binary.rhs_expr));
        let equal = || match (left.known(), right.known()) {
            (KnownContents::Text(a), KnownContents::Text(b)) => Some(a == b),
            (KnownContents::Integer(a), KnownContents::Integer(b)) => Some(a == b),
            (KnownContents::Bool(a), KnownContents::Bool(b)) => Some(a == b),
            (KnownContents::Null, KnownContents::Null) => Some(true),
            _ if left.may_be_null() || right.may_be_null() => None,
            (KnownContents::Null, _) | (_, KnownContents::Null) => Some(false),
            _ => None,
        };
        let truth = match (operator, left.known(), right.known()) {
            (Op::Eq, ..) => equal(),
            (Op::NotEq, ..) => equal().map(|equal| !equal),
            (Op::And, KnownContents::Bool(a), KnownContents::Bool(b)) => Some(*a && *b),
            (Op::Or, KnownContents::Bool(a), KnownContents::Bool(b)) => Some(*a || *b),
            (Op::Greater, KnownContents::Integer(a), KnownContents::Integer(b)) => Some(a > b),
            (Op::Less, KnownContents::Integer(a), KnownContents::Integer(b)) => Some(a < b),
            _ => None,
        };
        let result = Value::derived(operator.as_str(), [&left, &right]).without_path();
        result.holding(truth.map_or(KnownContents::Nothing, KnownContents::Bool))
    }

    fn reference(&self, root: &str, steps: &[Value]) -> (Value, usize) {
        match self.bound.iter().rfind(|(name, _)| name == root) {
            Some((_, value)) => (value.clone(), 0),
            None => self.scope.reference(root, steps),
        }
    }

    fn traversal(&mut self, traversal: &Traversal) -> Value {
        let step = |operator: &Decorated<TraversalOperator>| match operator.value() {
            TraversalOperator::GetAttr(name) => Value::text(name),
            TraversalOperator::Index(key) => self.value(key),
            TraversalOperator::LegacyIndex(place) => Value::number(&place.value().to_string()),
            TraversalOperator::AttrSplat(_) => Value::named(".*"),
            TraversalOperator::FullSplat(_) => Value::named("[*]"),
        };
        let steps: Vec<Value> = traversal.operators.iter().map(step).collect();
        let is_splat = |operator: &Decorated<TraversalOperator>| {
            use TraversalOperator::{AttrSplat, FullSplat};
            matches!(operator.value(), AttrSplat(_) | FullSplat(_))
        };
        let plain = traversal.operators.iter().position(is_splat);
        let (start, used) = match traversal.expr.as_variable() {
            Some(root) => self.reference(root, &steps[..plain.unwrap_or(steps.len())]),
            None => (self.value(&traversal.expr), 0),
        };
        let rest = steps[used..].iter();
        rest.fold(start, |value, key| self.index(&value, key))
    }

    /// Like [`Value::index`], and notes an artifact that is looked up by name.
    pub fn index(&self, collection: &Value, key: &Value) -> Value {
        match (collection.known(), key.to_text()) {
            (KnownContents::Artifacts, Some(name)) => {
                self.scope.log().artifacts.borrow_mut().insert(name);
                Value::derived("artifact", [key])
            }
            _ => collection.index(key),
        }
    }

    fn call(&mut self, call: &FuncCall) -> Value {
        let parts = call.name.namespace.iter().chain([&call.name.name]);
        let name = parts
            .map(|part| part.as_str())
            .collect::<Vec<_>>()
            .join("::");
        let name = name.strip_prefix("core::").unwrap_or(&name);
        let mut arguments: Vec<Value> = call
            .args
            .iter()
            .map(|argument| self.value(argument))
            .collect();
        if call.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            match last.as_list() {
                Some(items) => arguments.extend_from_slice(items),
                None => arguments.push(Value::derived("...", [&last])),
            }
        } else if name == "try"
            && let Some(first) = first_that_succeeds(call, &arguments)
        {
            return first.clone();
        }
        let own = self.scope.call(name, &arguments);
        own.unwrap_or_else(|| functions::call(self.scope, name, &arguments))
    }

    /// Runs `body` for each item of a collection, or once for any item if they are not known.
    /// The flag says whether they were.
    pub(super) fn for_each<T>(
        &mut self,
        collection: &Value,
        names: impl Fn(Value, Value) -> Vec<(String, Value)>,
        mut body: impl FnMut(&mut Self) -> T,
    ) -> (Vec<T>, bool) {
        let entries = collection.entries();
        self.scope.log().spend(collection.own_size());
        let is_known = entries.is_some();
        // The depth tells apart two loops over one collection.
        let depth = self.bound.len();
        let any = |part: &str| Value::derived(&format!("{part} {depth}"), [collection]);
        let entries = entries.unwrap_or_else(|| vec![(any("key"), any("item"))]);
        let results = entries.into_iter().map(|(key, item)| {
            self.bound.extend(names(key, item));
            let result = body(self);
            self.bound.truncate(depth);
            result
        });
        (results.collect(), is_known)
    }

    fn for_expression(&mut self, each: &ForExpr) -> Value {
        let collection = self.value(&each.intro.collection_expr);
        let names = loop_names(&each.intro.key_var, &each.intro.value_var);
        let (rounds, is_known) = self.for_each(&collection, names, |this| {
            let condition = each.cond.as_ref().map(|cond| this.value(&cond.expr));
            let condition = condition.unwrap_or(Value::bool(true));
            (condition.as_bool() != Some(false)).then(|| {
                let key = each.key_expr.as_ref().map(|key| this.value(key));
                let key = key.unwrap_or(Value::null());
                [condition, key, this.value(&each.value_expr)]
            })
        });
        let kept: Vec<[Value; 3]> = rounds.into_iter().flatten().collect();
        let is_map = each.key_expr.is_some();
        if !is_known || each.grouping || kept.iter().any(|[test, ..]| test.as_bool().is_none()) {
            let operation = format!("for {is_map} {}", each.grouping);
            let whole = Value::derived(&operation, kept.iter().flatten().chain([&collection]));
            let entries = (is_known && !each.grouping).then(|| by_key(kept)).flatten();
            whole.holding(entries.map_or(KnownContents::Nothing, KnownContents::Filtered))
        } else if is_map {
            let entries: Vec<_> = kept.into_iter().map(|[_, key, item]| (key, item)).collect();
            map_of(&entries)
        } else {
            Value::list(kept.into_iter().map(|[.., item]| item).collect())
        }
    }

    /// A body as a map, from each wanted name to its attribute or to the list of its blocks.
    pub fn body(&mut self, body: &Body, is_wanted: &dyn Fn(&str) -> bool) -> Value {
        let mut settings = BTreeMap::new();
        let mut blocks = BTreeMap::<&str, Vec<Value>>::new();
        for structure in body
            .iter()
            .filter(|structure| is_wanted(name_set_by(structure)))
        {
            let name = name_set_by(structure);
            match structure {
                Structure::Attribute(one) => {
                    drop(settings.insert(name.into(), self.value(&one.value)))
                }
                Structure::Block(one) => blocks.entry(name).or_default().extend(self.blocks(one)),
            }
        }
        for (name, mut blocks) in blocks {
            // An override file in JSON may leave an attribute beside blocks of its name.
            blocks.extend(settings.remove(name));
            settings.insert(name.to_owned(), Value::list(blocks));
        }
        Value::map(settings)
    }

    /// One value for a nested block, and one for each that a `dynamic` block makes.
    pub fn blocks(&mut self, block: &Block) -> Vec<Value> {
        let labels: Vec<&str> = block.labels.iter().map(|label| label.as_str()).collect();
        let collection = if block.has_ident("dynamic") {
            attribute(&block.body, "for_each")
        } else {
            None
        };
        let Some(collection) = collection.map(|collection| self.value(collection)) else {
            let body = self.body(&block.body, &|_| true);
            let with_label = |body, label: &&str| Value::map([(label.to_string(), body)].into());
            return vec![labels.iter().rev().fold(body, with_label)];
        };
        let iterator = attribute(&block.body, "iterator").and_then(Expression::as_variable);
        let iterator = iterator.map(Ident::as_str).or(labels.first().copied());
        let names = |key, item| {
            let entry = Value::map([("key".into(), key), ("value".into(), item)].into());
            vec![(iterator.unwrap_or_default().to_owned(), entry)]
        };
        let is_content = |name: &str| !matches!(name, "for_each" | "iterator");
        let (mut made, is_known) = self.for_each(&collection, names, |this| {
            this.body(&block.body, &is_content)
        });
        made.extend((!is_known).then_some(collection));
        made
    }
}

/// A map of the pairs, or one unknown value if a key is not known.
fn map_of(pairs: &[(Value, Value)]) -> Value {
    let entry = |(key, item): &(Value, Value)| Some((key.to_text()?, item.clone()));
    match pairs.iter().map(entry).collect() {
        Some(entries) => Value::map(entries),
        None => Value::derived("object", pairs.iter().flat_map(|(key, item)| [key, item])),
    }
}

/// The condition and the item of each round of a `for`. None if a key is unknown or comes twice.
fn by_key(rounds: Vec<[Value; 3]>) -> Option<BTreeMap<String, [Value; 2]>> {
    let mut entries = BTreeMap::new();
    for [condition, key, item] in rounds {
        if entries.insert(key.to_text()?, [condition, item]).is_some() {
            return None;
        }
    }
    (!entries.is_empty()).then_some(entries)
}

pub(super) fn loop_names(
    key_name: &Option<Decorated<Ident>>,
    item_name: &Decorated<Ident>,
) -> impl Fn(Value, Value) -> Vec<(String, Value)> {
    move |key, item| {
        let key = key_name
            .as_ref()
            .map(|name| (name.as_str().to_owned(), key));
        let item = (item_name.as_str().to_owned(), item);
        key.into_iter().chain([item]).collect()
    }
}

/// The argument that `try` returns, if that is certain.
fn first_that_succeeds<'a>(call: &FuncCall, arguments: &'a [Value]) -> Option<&'a Value> {
    let mut rest = call.args.iter().zip(arguments).enumerate();
    let is_missing = |value: &Value| matches!(value.known(), KnownContents::Missing);
    let (place, (written, value)) = rest.find(|(_, (_, value))| !is_missing(value))?;
    // A collection that is built here may have an item that fails, but one that is named cannot.
    let is_named = written
        .as_traversal()
        .is_some_and(|traversal| traversal.expr.is_variable());
    let succeeds = match value.known() {
        KnownContents::Nothing => false,
        KnownContents::List(_)
        | KnownContents::Map(_)
        | KnownContents::Filtered(_)
        | KnownContents::Set(_) => is_named,
        _ => true,
    };
    (succeeds || place + 1 == arguments.len()).then_some(value)
}
