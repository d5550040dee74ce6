//! The functions and layers that Terraform declares, through every local module of every stack.

use std::collections::BTreeMap;
use std::path::Path;

use super::configuration::CALL;
use super::found::FoundFunction;
use super::scope::ScanScope;
use super::{code, handlers, packaging, tree::RepositoryFiles};
use crate::terraform::config::{Block, Module};

/// This bounds the work on modules that call themselves.
const MOST_CALLS: usize = 5_000;

/// The variable that lambdaseal passes to a stack.
pub const VARIABLE: &str = crate::terraform::evaluate::ARTIFACTS_VARIABLE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `aws_lambda_function` or `aws_lambda_layer_version`.
    Resource,
    /// A call of terraform-aws-modules/lambda.
    Module,
}

/// A block that declares functions or layers.
pub struct FunctionDeclaration<'a> {
    pub module: &'a Module,
    pub block: &'a Block,
    pub style: Style,
    /// The blocks that build or upload its code now.
    pub replaces: Vec<&'a Block>,
    pub instances: Vec<FunctionInstance<'a>>,
}

pub struct FunctionInstance<'a> {
    pub scope: ScanScope<'a>,
    /// The module calls that lead here from the stack, each with the module that it is in.
    pub calls: Vec<(&'a Module, &'a Block)>,
    pub function: FoundFunction,
}

pub struct DeclarationSearch<'a> {
    tree: &'a RepositoryFiles,
    handlers: &'a [handlers::Handler<'a>],
    calls_followed: usize,
    declarations: BTreeMap<(&'a Path, usize, &'a str), FunctionDeclaration<'a>>,
}

impl<'a> DeclarationSearch<'a> {
    pub fn new(tree: &'a RepositoryFiles, handlers: &'a [handlers::Handler]) -> Self {
        Self {
            tree,
            handlers,
            calls_followed: 0,
            declarations: BTreeMap::new(),
        }
    }

    pub fn visit(&mut self, outer: &ScanScope<'a>, calls: &[(&'a Module, &'a Block)]) {
        let module = outer.module;
        for block in module.blocks() {
            let style = style_of(outer, block);
            if style.is_none() && block.keyword != CALL {
                continue;
            }
            for scope in outer.instances(block) {
                if let Some(style) = style {
                    self.add(scope, block, style, calls);
                } else if self.calls_followed < MOST_CALLS
                    && let Some(inner) = scope.callee()
                {
                    self.calls_followed += 1;
                    self.visit(&inner, &[calls, &[(module, block)]].concat());
                }
            }
        }
    }

    fn add(
        &mut self,
        scope: ScanScope<'a>,
        block: &'a Block,
        style: Style,
        calls: &[(&'a Module, &'a Block)],
    ) {
        if is_wired(scope.module, block) {
            return;
        }
        let builders = packaging::builders(&scope, block);
        let function = code::function(self.tree, self.handlers, &scope, block, &builders);
        let place = (
            block.file.path.as_path(),
            block.span.start,
            block.address.as_str(),
        );
        let declaration = self
            .declarations
            .entry(place)
            .or_insert(FunctionDeclaration {
                module: scope.module,
                block,
                style,
                replaces: Vec::new(),
                instances: Vec::new(),
            });
        // lambdaseal builds no image, so whatever does must stay. So do a caller's blocks, whose
        // results the call still passes.
        let is_replaced = |builder: &&Block| {
            !function.is_image
                && scope
                    .module
                    .block(&builder.address)
                    .is_some_and(|own| std::ptr::eq(own, *builder))
        };
        for builder in builders.into_iter().filter(is_replaced) {
            if declaration
                .replaces
                .iter()
                .all(|known| known.address != builder.address)
            {
                declaration.replaces.push(builder);
            }
        }
        declaration.instances.push(FunctionInstance {
            scope,
            calls: calls.to_vec(),
            function,
        });
    }

    pub fn into_declarations(self) -> Vec<FunctionDeclaration<'a>> {
        self.declarations.into_values().collect()
    }
}

fn style_of(scope: &ScanScope, block: &Block) -> Option<Style> {
    match block.kind() {
        "aws_lambda_function" | "aws_lambda_layer_version" if block.keyword == "resource" => {
            Some(Style::Resource)
        }
        CALL => {
            let source = scope.text(block, "source")?;
            let names = [
                "terraform-aws-modules/lambda/aws",
                "terraform-aws-modules/terraform-aws-lambda",
            ];
            let (_, rest) = names.iter().find_map(|name| source.split_once(name))?;
            // Its wrappers and submodules take other inputs.
            let is_inner = rest.contains("wrappers") || rest.contains("modules/");
            let makes_nothing =
                packaging::only_packages(block) || packaging::is_off(block, "create");
            (!is_inner && !makes_nothing).then_some(Style::Module)
        }
        _ => None,
    }
}

fn is_wired(module: &Module, block: &Block) -> bool {
    let variable = format!("var.{VARIABLE}");
    let mut values = packaging::ATTRIBUTES
        .iter()
        .filter_map(|name| block.get(name));
    values.any(|value| {
        module.references(value).contains(&variable) || value.to_string().contains(".lambdaseal/")
    })
}
