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
pub struct Configuration<'a> {
    modules: HashMap<String, Module<'a>>,
}

#[derive(Default)]
struct Module<'a> {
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

fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T> {
    parse_text(json.get())
}

fn parse_text<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).context(|| "cannot read the plan's `configuration`")
}

/// Where an expression stands: module, block and attribute.
type Place = (String, String, String);

impl<'a> Configuration<'a> {
    pub fn read(json: &'a str) -> Result<Self> {
        let mut modules = HashMap::new();
        let root: Option<&RawValue> = parse_text(json)?;
        let mut calls: Vec<_> = root.map(|root| (String::new(), root)).into_iter().collect();
        while let Some((path, call)) = calls.pop() {
            let Some(body) = parse::<BlockJson>(call)?.module else {
                continue;
            };
            let body: ModuleJson = parse(body)?;
            let mut blocks = BTreeMap::new();
            for resource in body.resources {
                blocks.insert(parse::<BlockJson>(resource)?.address, resource);
            }
            for (name, output) in body.outputs {
                blocks.insert(format!("output.{name}"), output);
            }
            for (name, call) in body.module_calls {
                blocks.insert(format!("module.{name}"), call);
                calls.push((child_key(&path, &name), call));
            }
            let variables = body.variables.into_keys().collect();
            modules.insert(path, Module { blocks, variables });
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
            Some(json) => Ok(parse::<BlockJson>(json)?.attributes()),
            None => Ok(BTreeMap::new()),
        }
    }

    /// Follows references from an attribute of an address up to the root variables. It stops at
    /// managed resources, whose own changes the gate checks.
    pub fn variables(&self, address: &str, attribute: &str) -> Result<BTreeSet<String>> {
        let (module, block) = locate(address);
        let mut pending: Vec<Place> = vec![(module, block, attribute.to_owned())];
        let (mut seen, mut variables) = (HashSet::new(), BTreeSet::new());
        while let Some(place) = pending.pop() {
            if seen.insert(place.clone()) {
                for reference in self.references(&place)? {
                    self.follow(&reference, &place, &mut pending, &mut variables)?;
                }
            }
        }
        Ok(variables)
    }

    fn references(&self, (module, block, attribute): &Place) -> Result<BTreeSet<String>> {
        let mut found = BTreeSet::new();
        if let Some(json) = self.written_in(module, block)?.remove(attribute) {
            collect_references(&parse(json)?, &mut found);
        } else if let Some(module) = self.modules.get(module) {
            // The JSON lacks locals and dynamic blocks, which may use any variable of their module.
            found.extend(module.variables.iter().map(|name| format!("var.{name}")));
        }
        Ok(found)
    }

    fn follow(
        &self,
        reference: &str,
        (module, block, _): &Place,
        pending: &mut Vec<Place>,
        variables: &mut BTreeSet<String>,
    ) -> Result<()> {
        // Queues the attributes of a block that are written and wanted.
        let mut visit = |module: &str, block: &str, wanted: &dyn Fn(&str) -> bool| -> Result<()> {
            let names = self.written_in(module, block)?.into_keys();
            let names = names.filter(|name| wanted(name));
            pending.extend(names.map(|name| (module.to_owned(), block.to_owned(), name)));
            Ok(())
        };
        let plain = without_indexes(reference);
        match plain.split('.').collect::<Vec<_>>()[..] {
            ["var", name, ..] if module.is_empty() => drop(variables.insert(name.to_owned())),
            ["var", name, ..] => {
                let (parent, call) = module.rsplit_once('.').unwrap_or(("", module));
                return visit(parent, &format!("module.{call}"), &|input| input == name);
            }
            ["local", name, ..] => pending.push((module.clone(), "local".into(), name.into())),
            ["each", ..] => return visit(module, block, &|name| name == "for_each"),
            ["count", ..] => return visit(module, block, &|name| name == "count"),
            ["data", kind, name, ..] => {
                return visit(module, &format!("data.{kind}.{name}"), &|_| true);
            }
            ["module", call, output, ..] => {
                let output = format!("output.{output}");
                return visit(&child_key(module, call), &output, &|name| name == "value");
            }
            ["module", call] => {
                let inner = child_key(module, call);
                let blocks = self.modules.get(&inner).into_iter();
                let blocks = blocks.flat_map(|module| module.blocks.keys());
                for output in blocks.filter(|block| block.starts_with("output.")) {
                    visit(&inner, output, &|name| name == "value")?;
                }
                return visit(module, &format!("module.{call}"), &|_| true);
            }
            _ => {}
        }
        Ok(())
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
        let configuration = Configuration::read(&json).unwrap();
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
