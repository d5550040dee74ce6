//! Evaluates templates: quoted ones, heredocs and those in files.

use hcl_edit::template::{Directive, Element, HeredocTemplate, Strip, Template};

use super::expression::loop_names;
use super::{Evaluation, KnownContents, Outline, Value};

impl Evaluation<'_> {
    pub(super) fn heredoc(&mut self, heredoc: &HeredocTemplate) -> Value {
        let operation = match heredoc.indent() {
            Some(spaces) => format!("heredoc Some({spaces})"),
            None => "heredoc None".to_owned(),
        };
        reworded(&operation, self.template(&heredoc.template))
    }

    /// Evaluates the text of a template file, in which the only names are the given variables.
    pub fn template_with(&mut self, template: &Template, variables: &Value) -> Value {
        let variables = variables.as_map().into_iter().flatten();
        self.bound = variables
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        self.template(template)
    }

    pub(super) fn template(&mut self, template: &Template) -> Value {
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.value(&only.expr);
        }
        let parts: Vec<Value> = template.iter().map(|part| self.element(part)).collect();
        let log = self.scope.log();
        log.within_size(Value::size_of_all(&parts), || {
            let text: Option<String> = parts.iter().map(Value::to_text).collect();
            log.spend(text.as_ref().map_or(0, String::len));
            Value::derived("template", &parts)
                .holding(text.map_or(KnownContents::Nothing, KnownContents::Text))
                .outlined(Outline::Joined(parts))
        })
    }

    /// A `~` strips the space beside it, so with one the text is not worked out.
    fn element(&mut self, element: &Element) -> Value {
        match element {
            Element::Literal(text) => Value::text(text),
            Element::Interpolation(inner) => {
                let value = self.value(&inner.expr);
                match inner.strip {
                    Strip::None => value,
                    strip => reworded(side(strip), value),
                }
            }
            Element::Directive(directive) => self.directive(directive),
        }
    }

    fn directive(&mut self, directive: &Directive) -> Value {
        match directive {
            Directive::If(choice) => {
                let (first, otherwise) = (&choice.if_expr, choice.else_expr.as_ref());
                let (start, end) = (side(first.strip), side(choice.endif_expr.strip));
                let operation = match otherwise {
                    Some(middle) => format!("%if ({start}, Some({}), {end})", side(middle.strip)),
                    None => format!("%if ({start}, None, {end})"),
                };
                let mut parts = vec![self.value(&first.cond_expr), self.template(&first.template)];
                parts.extend(otherwise.map(|branch| self.template(&branch.template)));
                Value::derived(&operation, &parts).outlined(Outline::Apart(parts[1..].to_vec()))
            }
            Directive::For(each) => {
                let (head, end) = (&each.for_expr, &each.endfor_expr);
                let collection = self.value(&head.collection_expr);
                let names = loop_names(&head.key_var, &head.value_var);
                let (mut parts, is_known) =
                    self.for_each(&collection, names, |this| this.template(&head.template));
                parts.extend((!is_known).then_some(collection));
                let operation = format!("%for ({}, {})", side(head.strip), side(end.strip));
                Value::derived(&operation, &parts).outlined(Outline::Apart(parts))
            }
        }
    }
}

/// A digest's name for the sides of a tag on which `~` strips space.
fn side(strip: Strip) -> &'static str {
    match strip {
        Strip::None => "None",
        Strip::Start => "Start",
        Strip::End => "End",
        Strip::Both => "Both",
    }
}

/// An unknown text that differs from `text` only in its white space.
fn reworded(operation: &str, text: Value) -> Value {
    Value::derived(operation, [&text]).outlined(Outline::Joined(vec![text]))
}
