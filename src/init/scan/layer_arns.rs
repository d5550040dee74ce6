//! Made-up ARNs for the layers that a stack declares, whose real ones exist only after an apply.

use crate::terraform::config::Block;
use crate::terraform::evaluate::{ModuleInstance, Value};

const LAYER: &str = "aws_lambda_layer_version";

/// Text that stands for the ARN of one instance of a layer, wherever Terraform passes that.
pub fn stand_in(module: &ModuleInstance, layer: &Block, key: Option<&str>) -> String {
    format!(
        "layer:{}{}:{}",
        module.id(),
        layer.address,
        key.unwrap_or_default()
    )
}

/// Makes a reference to a layer's ARN give its [`stand_in`].
pub fn resolve_arn(module: &ModuleInstance, root: &str, steps: &[Value]) -> Option<(Value, usize)> {
    let output = match root {
        LAYER => "arn",
        "module" => "lambda_layer_arn",
        _ => return None,
    };
    let block = module
        .module
        .block(&format!("{root}.{}", steps.first()?.as_str()?))?;
    if root != LAYER && block.get("create_layer").is_none() {
        return None;
    }
    let is_repeated = block.get("for_each").or(block.get("count")).is_some();
    let key = if is_repeated {
        Some(steps.get(1)?.to_text()?)
    } else {
        None
    };
    let arn = Value::text(&stand_in(module, block, key.as_deref()));
    Some((
        Value::map([(output.to_owned(), arn)].into()),
        1 + usize::from(is_repeated),
    ))
}
