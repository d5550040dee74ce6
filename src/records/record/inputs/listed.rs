//! Finds the root variables behind an expression from the references that a plan's JSON lists.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Context, Result};
use crate::records::record::without_indexes;
use crate::terraform::config::child_key;

/// The plan's `configuration`, with each block left as raw JSON until it is asked for.
#[derive(Default)]
pub struct ListedConfiguration<'a> {
    modules: HashMap<String, ListedModule<'a>>,
}

#[derive(Default)]
struct ListedModule<'a> {
    /// By names such as `aws_iam_role.this`, `module.api` and `output.arn`.
    blocks: BTreeMap<String, &'a RawValue>,
    variables: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModuleJson<'a> {
    #[serde(borrow)]
    resources: Vec<&'a RawValue>,
    module_calls: BTreeMap<String, &'a RawValue>,
    outputs: BTreeMap<String, &'a RawValue>,
    variables: BTreeMap<String, &'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BlockJson<'a> {
    address: String,
    #[serde(borrow, alias = "root_module")]
    module: Option<&'a RawValue>,
    expressions: BTreeMap<String, &'a RawValue>,
    expression: Option<&'a RawValue>,
    count_expression: Option<&'a RawValue>,
    for_each_expression: Option<&'a RawValue>,
    provisioners: Option<&'a RawValue>,
}

impl<'a> BlockJson<'a> {
    fn attributes(self) -> BTreeMap<String, &'a RawValue> {
        let special = [
            ("value", self.expression),
            ("count", self.count_expression),
            ("for_each", self.for_each_expression),
            ("provisioner", self.provisioners),
        ];
        let special = special.into_iter();
        let special = special.filter_map(|(name, json)| Some((name.to_owned(), json?)));
        self.expressions.into_iter().chain(special).collect()
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).context(|| "cannot read the plan's `configuration`")
}

/// Where an expression is written, such as `policy` of `aws_iam_policy.this` in module `api`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ExpressionPlace {
    module: String,
    block: String,
    attribute: String,
}

impl ExpressionPlace {
    fn new(module: &str, block: &str, attribute: &str) -> Self {
        Self {
            module: module.to_owned(),
            block: block.to_owned(),
            attribute: attribute.to_owned(),
        }
    }
}

impl<'a> ListedConfiguration<'a> {
    pub fn read(json: &'a str) -> Result<Self> {
        let mut modules = HashMap::new();
        let root: Option<&RawValue> = parse(json)?;
        let mut calls: Vec<_> = root.map(|root| (String::new(), root)).into_iter().collect();
        while let Some((path, call)) = calls.pop() {
            let Some(body) = parse::<BlockJson>(call.get())?.module else {
                continue;
            };
            let body: ModuleJson = parse(body.get())?;
            let mut blocks = BTreeMap::new();
            for resource in body.resources {
                blocks.insert(parse::<BlockJson>(resource.get())?.address, resource);
            }
            for (name, output) in body.outputs {
                blocks.insert(format!("output.{name}"), output);
            }
            for (name, call) in body.module_calls {
                blocks.insert(format!("module.{name}"), call);
                calls.push((child_key(&path, &name), call));
            }
            let variables = body.variables.into_keys().collect();
            modules.insert(path, ListedModule { blocks, variables });
        }
        Ok(Self { modules })
    }

    /// The attributes that the user wrote for an address, as far as the JSON lists them.
    pub fn written(&self, address: &str) -> Result<BTreeMap<String, &'a RawValue>> {
        let (module, block) = locate(address);
        self.written_in(&module, &block)
    }

    fn written_in(&self, module: &str, block: &str) -> Result<BTreeMap<String, &'a RawValue>> {
        let module = self.modules.get(module);
        match module.and_then(|module| module.blocks.get(block)) {
            Some(json) => Ok(parse::<BlockJson>(json.get())?.attributes()),
            None => Ok(BTreeMap::new()),
        }
    }

    /// Follows references from an attribute of an address up to the root variables. It stops at
    /// managed resources, whose own changes the gate checks.
    pub fn variables(&self, address: &str, attribute: &str) -> Result<BTreeSet<String>> {
        let (module, block) = locate(address);
        let mut pending = vec![ExpressionPlace::new(&module, &block, attribute)];
        let (mut seen, mut variables) = (HashSet::new(), BTreeSet::new());
        while let Some(place) = pending.pop() {
            if !seen.insert(place.clone()) {
                continue;
            }
            for reference in self.references(&place)? {
                let plain = without_indexes(&reference);
                let names: Vec<&str> = plain.split('.').collect();
                if let ["var", name, ..] = names[..]
                    && place.module.is_empty()
                {
                    variables.insert(name.to_owned());
                } else {
                    pending.extend(self.follow(&names, &place)?);
                }
            }
        }
        Ok(variables)
    }

    /// What the expression at a place refers to, such as `var.queue` and `module.api.arn`.
    fn references(&self, place: &ExpressionPlace) -> Result<BTreeSet<String>> {
        let mut found = BTreeSet::new();
        let written = self.written_in(&place.module, &place.block)?;
        if let Some(json) = written.get(&place.attribute) {
            collect_references(&parse(json.get())?, &mut found);
        } else if let Some(module) = self.modules.get(&place.module) {
            // The JSON lacks locals and dynamic blocks, which may use any variable of their module.
            found.extend(module.variables.iter().map(|name| format!("var.{name}")));
        }
        Ok(found)
    }

    /// The expressions that give a reference its value. `reference` is split at its dots.
    fn follow(&self, reference: &[&str], from: &ExpressionPlace) -> Result<Vec<ExpressionPlace>> {
        let module = from.module.as_str();
        match *reference {
            ["var", name, ..] => {
                let (parent, call) = module.rsplit_once('.').unwrap_or(("", module));
                self.places(parent, &format!("module.{call}"), Some(name))
            }
            ["local", name, ..] => Ok(vec![ExpressionPlace::new(module, "local", name)]),
            ["each", ..] => self.places(module, &from.block, Some("for_each")),
            ["count", ..] => self.places(module, &from.block, Some("count")),
            ["data", kind, name, ..] => self.places(module, &format!("data.{kind}.{name}"), None),
            ["module", call, output, ..] => self.places(
                &child_key(module, call),
                &format!("output.{output}"),
                Some("value"),
            ),
            ["module", call] => {
                let inner = child_key(module, call);
                let blocks = self.modules.get(&inner).into_iter();
                let blocks = blocks.flat_map(|module| module.blocks.keys());
                let mut places = Vec::new();
                for output in blocks.filter(|block| block.starts_with("output.")) {
                    places.extend(self.places(&inner, output, Some("value"))?);
                }
                places.extend(self.places(module, &format!("module.{call}"), None)?);
                Ok(places)
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The attributes that are written in a block: all of them, or `only` the one with this name.
    fn places(
        &self,
        module: &str,
        block: &str,
        only: Option<&str>,
    ) -> Result<Vec<ExpressionPlace>> {
        let names = self.written_in(module, block)?.into_keys();
        let names = names.filter(|name| only.is_none_or(|only| name == only));
        Ok(names
            .map(|name| ExpressionPlace::new(module, block, &name))
            .collect())
    }
}

/// `module.a["x"].module.b.aws_iam_role.this[0]` is block `aws_iam_role.this` of module `a.b`.
fn locate(address: &str) -> (String, String) {
    let plain = without_indexes(address);
    let (mut module, mut rest) = (String::new(), plain.as_str());
    while let Some((call, inner)) = rest.strip_prefix("module.").and_then(|r| r.split_once('.')) {
        (module, rest) = (child_key(&module, call), inner);
    }
    (module, rest.to_owned())
}

fn collect_references(json: &Value, found: &mut BTreeSet<String>) {
    match json {
        Value::Array(items) => items
            .iter()
            .for_each(|item| collect_references(item, found)),
        Value::Object(fields) => {
            let listed = json["references"].as_array().into_iter().flatten();
            let listed: Vec<&str> = listed.filter_map(Value::as_str).collect();
            // Terraform lists `module.a` beside `module.a.arn`, which alone is what was used.
            let is_prefix = |short: &str| {
                let mut rests = listed.iter().filter_map(|long| long.strip_prefix(short));
                rests.any(|rest| rest.starts_with(['.', '[']))
            };
            let whole = listed.iter().filter(|reference| !is_prefix(reference));
            found.extend(whole.map(|reference| (*reference).to_owned()));
            let nested = fields.iter().filter(|(key, _)| *key != "constant_value");
            nested.for_each(|(_, field)| collect_references(field, found));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn variables(attribute: &str) -> Vec<String> {
        let json = json!({"root_module": {
            "variables": {"action": {}, "queue": {}, "token": {}, "lambda_artifacts": {}},
            "resources": [{
                "address": "data.doc.d",
                "expressions": {"statement": [{"actions": {"references": ["var.action"]}}]},
            }],
            "module_calls": {"api": {
                "expressions": {
                    "document": {"references": ["data.doc.d.json", "data.doc.d"]},
                    "names": {"references": ["local.names"]},
                },
                "module": {"variables": {"document": {}, "names": {}}, "resources": [{
                    "address": "policy.p",
                    "for_each_expression": {"references": ["var.names"]},
                    "expressions": {
                        "policy": {"references": ["var.document"]},
                        "name": {"references": ["each.key"]},
                    },
                }]},
            }},
        }});
        let json = json.to_string();
        let configuration = ListedConfiguration::read(&json).unwrap();
        let variables = configuration.variables(r#"module.api[0].policy.p["a.b"]"#, attribute);
        variables.unwrap().into_iter().collect()
    }

    #[test]
    fn references_lead_through_modules_and_data_sources() {
        assert_eq!(variables("policy"), ["action"]);
    }

    #[test]
    fn a_local_stands_for_every_variable() {
        let all = ["action", "lambda_artifacts", "queue", "token"];
        assert_eq!(variables("name"), all);
    }
}
