//! Finds a change's block in the configuration, and evaluates what is written there.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;

use super::address::{self, AddressPart};
use super::{Input, PROVISIONER, scripts};
use crate::error::{Error, Result};
use crate::records::record::planned::{PlannedObject, VALUE, entry_name, is_entry};
use crate::records::record::{Digest, FullPlan, Patterns, Salt};
use crate::terraform::config::{Block, attribute, name_set_by};
use crate::terraform::evaluate::{
    ARTIFACTS_VARIABLE, EvaluationFindings, Evaluator, ModuleInstance, Scope as _, Value,
};
use crate::terraform::plan::Action;

pub struct EvaluatedInputs<'a> {
    evaluator: Evaluator<'a>,
    salt: &'a Salt,
    /// The root variables that are compared.
    variables: BTreeMap<String, Digest>,
    everything: OnceCell<Result<Digest>>,
}

/// The blocks that have a say in a change, each with the instance that it is evaluated in.
#[derive(Default)]
struct Blocks<'a> {
    /// None once the resource has left the configuration.
    own: Option<(ModuleInstance<'a>, &'a Block)>,
    /// The `removed` blocks that name it, in its module or in one above.
    removed: Vec<(ModuleInstance<'a>, &'a Block)>,
}

impl<'a> EvaluatedInputs<'a> {
    /// None if the plan came as JSON.
    pub fn new(full_plan: FullPlan<'a>, salt: &'a Salt, ignore: &Patterns) -> Option<Self> {
        let source = full_plan.source?;
        let (mut given, mut variables) = (HashMap::new(), BTreeMap::new());
        for (name, value) in full_plan.plan.units.iter().flat_map(|unit| &unit.variables) {
            if name == ARTIFACTS_VARIABLE || ignore.cover(&format!("var.{name}")) {
                given.insert(name.clone(), Value::named(&format!("ignored {name}")));
            } else {
                let value = value.value();
                given.insert(name.clone(), Value::of_json(&value));
                variables.insert(name.clone(), salt.value(&value));
            }
        }
        Some(Self {
            evaluator: Evaluator::new(&source.modules, source.disk(), given),
            salt,
            variables,
            everything: OnceCell::new(),
        })
    }

    /// An input for each of the attributes that is written, and one for any provisioners.
    pub fn inputs<'n>(
        &self,
        planned: &PlannedObject<'_>,
        attributes: impl Iterator<Item = &'n str>,
    ) -> Result<BTreeMap<String, Input>> {
        let provisioners = planned.runs_provisioners().then_some(PROVISIONER);
        let names: Vec<&str> = attributes.chain(provisioners).collect();
        let mut inputs = BTreeMap::new();
        if names.is_empty() {
            return Ok(inputs);
        }
        let (log, address) = (&self.evaluator.log, address::parse(&planned.address)?);
        let (blocks, on_the_way) = log.watch(|| self.find(&address));
        let output = OnceCell::new();
        for name in names {
            let (value, findings) = log.watch(|| {
                log.add(&on_the_way);
                if name == PROVISIONER {
                    blocks.provisioners(planned.action)
                } else if planned.is_output() && is_entry(name) {
                    let (entries, findings) =
                        output.get_or_init(|| log.watch(|| self.entries(&blocks)));
                    log.add(findings);
                    entries.get(name).or(entries.get(VALUE)).cloned()
                } else {
                    blocks.attribute(name)
                }
            });
            if let Some(input) = self.input(value, findings)? {
                inputs.insert(name.to_owned(), input);
            }
        }
        Ok(inputs)
    }

    fn find(&self, mut address: &[AddressPart]) -> Blocks<'_> {
        let mut blocks = Blocks::default();
        let mut next = self.evaluator.root();
        while let Some(instance) = next.take() {
            let (module, names) = (instance.module, address::names(address));
            let names_it = |block: &&Block| {
                let from = block.get("from").and_then(address::parts);
                from.is_none_or(|from| names.starts_with(&address::names(&from)))
            };
            let removed = module.blocks_at("removed");
            let removed = removed.filter(|block| block.body.has_blocks(PROVISIONER));
            let removed = removed.filter(names_it);
            let key = || address.last().and_then(|last| last.key.clone());
            blocks
                .removed
                .extend(removed.map(|block| (instance.within(block, key()), block)));
            match address {
                [keyword, call, rest @ ..] if keyword.name == "module" => {
                    let block = module.block(&format!("module.{}", call.name));
                    next =
                        block.and_then(|block| instance.within(block, call.key.clone()).callee());
                    address = rest;
                }
                _ => {
                    let block = module.block(&names.join("."));
                    blocks.own = block.map(|block| (instance.within(block, key()), block));
                }
            }
        }
        blocks
    }

    /// An output's entries by the names that a record has for them. If its keys cannot be told,
    /// the whole output under [`VALUE`].
    fn entries(&self, blocks: &Blocks<'_>) -> HashMap<String, Value> {
        let Some(whole) = blocks.attribute(VALUE) else {
            return HashMap::new();
        };
        let Some(entries) = whole.as_map() else {
            return HashMap::from([(VALUE.to_owned(), whole)]);
        };
        let named = |(key, entry): (&String, &Value)| (entry_name(key, self.salt), entry.clone());
        entries.iter().map(named).collect()
    }

    /// In doubt, anything may be written and anything may reach it, so everything is compared.
    fn input(&self, value: Option<Value>, findings: EvaluationFindings) -> Result<Option<Input>> {
        let digest = value.as_ref().map(Value::digest);
        if let Some(doubt) = findings.doubt {
            let everything = self.everything.get_or_init(|| self.everything(&doubt));
            let both = format!("{} {}", everything.clone()?, digest.unwrap_or_default());
            return Ok(Some(Input {
                digest: self.salt.text(&both),
                variables: BTreeMap::new(),
                from_json: false,
                reads_artifacts: true,
                doubt: Some(doubt),
            }));
        }
        let reads_artifacts = findings.variables.contains(ARTIFACTS_VARIABLE);
        let variables = findings.variables.into_iter();
        let variables = variables.filter_map(|name| {
            let digest = *self.variables.get(&name)?;
            Some((name, digest))
        });
        Ok(digest.map(|digest| Input {
            digest: self.salt.text(&digest),
            variables: variables.collect(),
            from_json: false,
            reads_artifacts,
            doubt: None,
        }))
    }

    /// A digest of every file and variable. It fails if even a file's text cannot be had.
    fn everything(&self, doubt: &str) -> Result<Digest> {
        tracing::debug!("the whole configuration is compared, because {doubt}");
        let mut texts = Vec::new();
        for (key, module) in self.evaluator.modules {
            let has_text = |path: &PathBuf| module.files.iter().any(|file| file.path == *path);
            let lost = module.unreadable.iter().find(|file| !has_text(&file.path));
            let mut calls = module.blocks_of("module");
            let absent = calls.find(|call| !self.evaluator.has_callee(key, call));
            let absent = absent.map(|call| format!("cannot find `{}`", call.address));
            if let Some(reason) = lost.map(ToString::to_string).or(absent) {
                return Err(Error::refused(
                    "the configuration cannot be read, so it cannot be compared",
                )
                .detail(reason)
                .help("make it readable, and plan again"));
            }
            for file in &module.files {
                let name = file.path.file_name().unwrap_or_default().to_string_lossy();
                texts.push((key, name, self.salt.text(&file.text)));
            }
        }
        Ok(self.salt.value(&serde_json::json!([texts, self.variables])))
    }
}

impl Blocks<'_> {
    /// None if the attribute is not written.
    fn attribute(&self, name: &str) -> Option<Value> {
        let (instance, block) = self.own.as_ref()?;
        if block.keyword == "output" {
            return (name == VALUE).then(|| instance.output(block));
        }
        // An action has its arguments in a block of their own.
        let config = if block.keyword == "action" {
            block.body.get_blocks("config").next()
        } else {
            None
        };
        let body = config.map_or(&block.body, |config| &config.body);
        let is_written = body.iter().any(|structure| name_set_by(structure) == name);
        let value = is_written.then(|| instance.evaluation().body(body, &|other| other == name))?;
        // An unknown value that is ignored would never be sent, and would look as if it had stayed the same.
        if block.ignores(name) {
            return Some(Value::derived("ignore_changes", [&value]));
        }
        Some(value)
    }

    /// The provisioners that the action may run, with their connections and the files that they
    /// name. None if there are none.
    fn provisioners(&self, action: Action) -> Option<Value> {
        let mut values = Vec::new();
        for (instance, block) in self.own.iter().chain(&self.removed) {
            let all = block.body.get_blocks(PROVISIONER);
            let mut run = all
                .filter(|provisioner| action.creates() || runs_on_destroy(&provisioner.body))
                .peekable();
            if run.peek().is_some() {
                let mut evaluation = instance.evaluation();
                for provisioner in run {
                    let of_self = attributes_of_self(instance, block, &provisioner.body);
                    for value in evaluation.blocks(provisioner) {
                        let files =
                            scripts::named_by(&value, &of_self, instance.disk(), instance.log());
                        values.push(value);
                        values.extend(files);
                    }
                }
                values.push(evaluation.body(&block.body, &|name| name == "connection"));
            }
        }
        (!values.is_empty()).then(|| Value::list(values))
    }
}

/// The resource's own attributes that a provisioner reads through `self`. They are in the plan, so
/// they are evaluated only for the files that they may name, and add no variable to the input.
fn attributes_of_self(
    instance: &ModuleInstance<'_>,
    resource: &Block,
    provisioner: &Body,
) -> Vec<Value> {
    let text = provisioner.to_string();
    let is_read = |name: &str| {
        // The `output` of a `terraform_data` repeats its `input`.
        text.contains(&format!("self.{name}")) || (name == "input" && text.contains("self.output"))
    };
    let read = resource
        .body
        .attributes()
        .filter(|written| is_read(&written.key));
    let evaluate = || read.map(|written| instance.value(&written.value)).collect();
    instance.log().watch(evaluate).0
}

fn runs_on_destroy(provisioner: &Body) -> bool {
    let is_create = |when: &Expression| {
        when.as_variable()
            .map(|word| word.as_str())
            .or(when.as_str())
            == Some("create")
    };
    attribute(provisioner, "when").is_some_and(|when| !is_create(when))
}
