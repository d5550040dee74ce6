//! The modules that a function can import on Lambda without shipping them.

use super::InvokeRuntime;

/// The top-level modules of the layers that AWS and monitoring vendors publish. Terraform attaches
/// such a layer by its ARN, so the config says nothing of it.
const IN_PUBLISHED_LAYERS: &[&str] = &[
    "@aws-lambda-powertools",
    "aws_lambda_powertools",
    "awswrangler",
    "datadog-lambda-js",
    "datadog_lambda",
    "dd-trace",
    "ddtrace",
    "newrelic-lambda-wrapper",
    "newrelic_lambda_wrapper",
];

/// The AWS SDKs of a runtime, its own client, and what those depend on.
fn in_runtime(runtime: InvokeRuntime) -> Vec<&'static str> {
    match runtime {
        InvokeRuntime::Python(major, minor) => {
            let mut names = vec![
                "awslambdaric",
                "boto3",
                "botocore",
                "dateutil",
                "jmespath",
                "pip",
                "python-dateutil",
                "runtime_client",
                "s3transfer",
                "simplejson",
                "six",
                "snapshot_restore_py",
                "urllib3",
            ];
            if (major, minor) < (3, 12) {
                names.extend(["pkg_resources", "setuptools"]);
            }
            if (major, minor) >= (3, 13) {
                names.push("aws_durable_execution_sdk_python");
            }
            names
        }
        InvokeRuntime::Node(..18) => vec!["aws-sdk"],
        InvokeRuntime::Node(_) => vec!["@aws", "@aws-crypto", "@aws-sdk", "@smithy"],
        InvokeRuntime::Ruby(..) => vec![
            "aws-eventstream",
            "aws-partitions",
            "aws-sdk",
            "aws-sigv4",
            "aws_lambda_ric",
            "jmespath",
        ],
        _ => Vec::new(),
    }
}

/// The first part of a module's name: `urllib3` of `urllib3.util`, and `@smithy` of `@smithy/core`.
fn top_level(module: &str) -> &str {
    module.split(['.', '/']).next().unwrap_or(module)
}

/// The package of the runtime that a module belongs to, if the runtime has it.
pub fn by_runtime(runtime: InvokeRuntime, module: &str) -> Option<&'static str> {
    let mut name = top_level(module);
    // Ruby's SDK has a gem for each service.
    if matches!(runtime, InvokeRuntime::Ruby(..)) && name.starts_with("aws-sdk-") {
        name = "aws-sdk";
    }
    in_runtime(runtime).into_iter().find(|known| *known == name)
}

pub fn is_in_a_published_layer(module: &str) -> bool {
    IN_PUBLISHED_LAYERS.contains(&top_level(module))
}
