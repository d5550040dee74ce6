//! Turns Terraform's JSON syntax into the blocks and expressions of its native one.

use std::collections::HashMap;
use std::ops::Range;

use hcl_edit::expr::Expression;
use hcl_edit::parser::{parse_expr, parse_template};
use hcl_edit::structure::{Attribute, Block, Structure};
use hcl_edit::template::{Element, StringTemplate};
use hcl_edit::{Decor, Decorate, Ident};
use jsonc_parser::ast::{Object, ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

/// An attribute or a block, with its bytes in the file.
pub type Spanned = (Structure, Range<usize>);

pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
}

type JsonSyntaxResult<T> = std::result::Result<T, SyntaxError>;

/// What a JSON string stands for, which depends on where it is.
#[derive(Clone, Copy)]
enum Strings {
    Literal,
    /// Text with `${...}` in it.
    Template,
    /// An expression of the native syntax, such as a type or an address.
    Expression,
}

/// The parent of what is at the top of a module's file, and of a variable file.
const MODULE: &str = "";
const VARIABLE_FILE: &str = "tfvars";

const STRICT: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Reads a `.tf.json` or `.tofu.json` file.
pub fn configuration(text: &str) -> JsonSyntaxResult<Vec<Spanned>> {
    file(text, MODULE)
}

/// Reads a `.tfvars.json` file.
pub fn variables(text: &str) -> JsonSyntaxResult<Vec<Spanned>> {
    file(text, VARIABLE_FILE)
}

fn file(text: &str, kind: &str) -> JsonSyntaxResult<Vec<Spanned>> {
    let parsed = parse_to_ast(text, &CollectOptions::default(), &STRICT);
    let parsed = parsed.map_err(|error| SyntaxError {
        offset: error.range().start,
        message: error.kind().to_string(),
    })?;
    match &parsed.value {
        Some(value @ (Value::Object(_) | Value::Array(_))) => body(&objects(value), kind),
        _ => Err(SyntaxError {
            offset: 0,
            message: "expected an object".into(),
        }),
    }
}

/// How many labels a block of the language has. JSON does not tell a block from an object, so
/// those that only a provider's schema defines come out as attributes, with nothing lost.
fn label_count(parent: &str, name: &str) -> Option<usize> {
    match (parent, name) {
        (MODULE, "resource" | "data" | "ephemeral" | "action") | ("check", "data") => Some(2),
        (MODULE, "module" | "variable" | "output" | "provider" | "check")
        | ("terraform", "backend")
        | ("resource" | "removed", "provisioner")
        | ("resource" | "data" | "ephemeral" | "provider" | "config" | "content", "dynamic") => {
            Some(1)
        }
        (MODULE, "locals" | "terraform" | "moved" | "import" | "removed")
        | ("terraform", "cloud" | "required_providers")
        | ("resource" | "data" | "ephemeral" | "module" | "removed", "lifecycle")
        | ("resource" | "removed" | "provisioner", "connection")
        | ("variable", "validation")
        | ("action", "config")
        | ("dynamic", "content") => Some(0),
        _ => None,
    }
}

fn strings_in(parent: &str, name: &str) -> Strings {
    match (parent, name) {
        ("locals", _) => Strings::Template,
        ("variable" | "output", "type")
        | ("resource" | "data" | "ephemeral" | "module" | "output", "depends_on")
        | ("resource" | "data" | "ephemeral" | "action" | "import", "provider")
        | ("module", "providers")
        | ("lifecycle", "ignore_changes" | "replace_triggered_by")
        | ("moved" | "import" | "removed", "from" | "to")
        | ("provisioner", "when" | "on_failure")
        | ("dynamic", "iterator") => Strings::Expression,
        (VARIABLE_FILE | "variable" | "terraform", _) | ("output", "description") => {
            Strings::Literal
        }
        _ => Strings::Template,
    }
}

fn body(objects: &[&Object], parent: &str) -> JsonSyntaxResult<Vec<Spanned>> {
    let mut structures = Vec::new();
    let properties = objects.iter().flat_map(|object| &object.properties);
    for (name, properties) in by_name(properties) {
        // That name marks a comment.
        if name == "//" {
            continue;
        }
        let ident = Ident::new_unchecked(name);
        if let Some(count) = label_count(parent, name) {
            for property in properties {
                add_blocks(&ident, &[], count, property, &mut structures)?;
            }
        } else {
            let value = joined(&properties, strings_in(parent, name))?;
            let span = properties[0].start()..properties[0].end();
            structures.push((Attribute::new(ident, value).into(), span));
        }
    }
    Ok(structures)
}

/// Each level of nesting gives one label, until the block has `count` of them.
fn add_blocks(
    ident: &Ident,
    labels: &[&str],
    count: usize,
    property: &ObjectProp,
    blocks: &mut Vec<Spanned>,
) -> JsonSyntaxResult<()> {
    for (index, object) in objects(&property.value).into_iter().enumerate() {
        if labels.len() < count {
            for inner in &object.properties {
                let labels = [labels, &[inner.name.as_str()]].concat();
                add_blocks(ident, &labels, count, inner, blocks)?;
            }
            continue;
        }
        let structures = body(&[object], ident.as_str())?.into_iter();
        let block = Block::builder(ident.clone())
            .labels(labels.iter().copied())
            .structures(structures.map(|(structure, _)| structure));
        let start = if index == 0 {
            property.start()
        } else {
            object.start()
        };
        blocks.push((block.build().into(), start..object.end()));
    }
    Ok(())
}

/// Wherever an object may stand for a block, so may a list of them.
fn objects<'a>(value: &'a Value<'a>) -> Vec<&'a Object<'a>> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), |array| &array.elements);
    items.iter().filter_map(Value::as_object).collect()
}

/// Groups properties by name, in the order of their first use.
fn by_name<'a>(
    properties: impl Iterator<Item = &'a ObjectProp<'a>>,
) -> Vec<(&'a str, Vec<&'a ObjectProp<'a>>)> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for property in properties {
        let name = property.name.as_str();
        let place = *places.entry(name).or_insert_with(|| {
            groups.push((name, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(property);
    }
    groups
}

/// A name that repeats is a nested block that repeats, which is the same as a list of them.
fn joined(properties: &[&ObjectProp], strings: Strings) -> JsonSyntaxResult<Expression> {
    match properties {
        [only] => expression(&only.value, strings),
        all => all
            .iter()
            .map(|element| expression(&element.value, strings))
            .collect(),
    }
}

fn expression(value: &Value, strings: Strings) -> JsonSyntaxResult<Expression> {
    match value {
        Value::StringLit(text) => string(&text.value, text.start(), strings),
        Value::NumberLit(number) => string(number.value, number.start(), Strings::Expression),
        Value::BooleanLit(switch) => Ok(switch.value.into()),
        Value::NullKeyword(_) => Ok(Expression::null()),
        Value::Array(array) => {
            let items = array.elements.iter();
            items.map(|item| expression(item, strings)).collect()
        }
        Value::Object(object) => {
            let entries = by_name(object.properties.iter()).into_iter();
            let entries = entries.map(|(name, properties)| {
                let key = string(name, properties[0].start(), strings)?;
                Ok((key, joined(&properties, strings)?))
            });
            entries.collect()
        }
    }
}

fn string(text: &str, offset: usize, strings: Strings) -> JsonSyntaxResult<Expression> {
    let parsed = match strings {
        Strings::Literal => return Ok(text.into()),
        Strings::Expression if !text.starts_with("${") => parse_expr(text),
        _ => parse_template(text).map(|template| match template.as_single_element() {
            Some(Element::Literal(literal)) => literal.as_str().into(),
            Some(Element::Interpolation(only)) => only.expr.clone().decorated(Decor::default()),
            None if template.is_empty() => "".into(),
            _ => StringTemplate::from(template).into(),
        }),
    };
    parsed.map_err(|error| SyntaxError {
        offset,
        message: error.message().to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::super::SourceFile;

    fn native(json: &str) -> String {
        let file = SourceFile::new("a.tf.json", json).parse().unwrap();
        let blocks = file.blocks.iter();
        let text: String = blocks
            .map(|block| format!("{} {{ {} }} ", block.address, block.body))
            .collect();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_string_is_text_a_template_or_an_expression_by_its_place() {
        let json = r#"{
          "//": "Generated.",
          "variable": {"v": {"type": "list(string)", "default": ["${not.this}"]}},
          "removed": [{"from": "queue.old", "provisioner": {"local-exec": {"when": "destroy"}}}],
          "resource": {"queue": {"a": {"name": "${var.v[0]}", "size": 1.50, "id": "q-${local.n}"}}}
        }"#;
        assert_eq!(
            native(json),
            "var.v { type = list(string) default = [\"$${not.this}\"] } \
             removed { from = queue.old provisioner \"local-exec\" { when = destroy } } \
             queue.a { name = var.v[0] size = 1.50 id = \"q-${local.n}\" }"
        );
    }

    #[test]
    fn a_name_that_repeats_loses_no_value() {
        let json = r#"{"resource": {"g": {"a": {"rule": {"port": 1}, "rule": {"port": 2}}}}}"#;
        let text = native(json);
        assert!(text.contains("= 1") && text.contains("= 2"), "{text}");
    }

    #[test]
    fn a_template_that_does_not_parse_is_not_taken_for_text() {
        let file = SourceFile::new("a.tf.json", r#"{"locals": {"a": "${var.v @}"}}"#);
        assert!(file.parse().is_err());
    }
}
