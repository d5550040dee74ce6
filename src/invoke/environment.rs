//! The variables that Lambda gives a function. None of this machine's is passed on.

use std::collections::BTreeMap;
use std::path::Path;

use super::job::FunctionFolders;
use super::{InvokeRuntime, Request, RunnableFunction};

/// The environment variables that Lambda would set. `folders` are as the function sees them, and
/// `prefix` is where its interpreter is installed.
pub fn variables(
    function: &RunnableFunction,
    request: &Request,
    folders: &FunctionFolders,
    prefix: Option<&Path>,
) -> BTreeMap<String, String> {
    let target = function.target;
    let shown = |path: &Path| path.display().to_string();
    let (task, layers) = (shown(&folders.task), shown(&folders.layers));
    let (runtime, temporary) = (shown(&folders.runtime), shown(&folders.temporary));
    let sdk = request.sdk.as_deref().map_or(runtime.clone(), shown);
    // Lambda has the interpreter's own folders first, as `/var/lang`.
    let own = |folder| match prefix {
        Some(prefix) if prefix != "/usr" => format!("{}:", shown(&prefix.join(folder))),
        _ => String::new(),
    };
    let handler = target.handler.clone().unwrap_or_default();
    let mut variables = vec![
        ("_HANDLER", handler),
        ("AWS_DEFAULT_REGION", request.region.clone()),
        ("AWS_REGION", request.region.clone()),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128".into()),
        ("AWS_LAMBDA_FUNCTION_NAME", target.name.to_string()),
        ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST".into()),
        ("AWS_LAMBDA_INITIALIZATION_TYPE", "on-demand".into()),
        (
            "AWS_LAMBDA_LOG_GROUP_NAME",
            format!("/aws/lambda/{}", target.name),
        ),
        ("AWS_LAMBDA_LOG_STREAM_NAME", "[$LATEST]local".into()),
        ("AWS_XRAY_CONTEXT_MISSING", "LOG_ERROR".into()),
        ("LAMBDA_RUNTIME_DIR", runtime),
        ("LAMBDA_TASK_ROOT", task.clone()),
        ("LANG", "C.UTF-8".into()),
        (
            "LD_LIBRARY_PATH",
            format!("{}{task}:{task}/lib:{layers}/lib", own("lib")),
        ),
        (
            "PATH",
            format!("{}/usr/local/bin:/usr/bin:/bin:{layers}/bin", own("bin")),
        ),
        ("TZ", ":UTC".into()),
        // Lambda lacks these. They keep an SDK from finding this machine's credentials.
        ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ("HOME", temporary.clone()),
        ("TMPDIR", temporary),
    ];
    if let Some(id) = target.runtime.as_ref()
        && prefix.is_some()
    {
        variables.push(("AWS_EXECUTION_ENV", format!("AWS_Lambda_{id}")));
    }
    match function.runtime {
        InvokeRuntime::Python(..) => variables.push(("PYTHONPATH", sdk)),
        InvokeRuntime::Node(major) => {
            let shared =
                format!("{layers}/nodejs/node{major}/node_modules:{layers}/nodejs/node_modules");
            variables.push(("NODE_PATH", format!("{shared}:{sdk}/node_modules:{task}")));
        }
        InvokeRuntime::Ruby(major, minor) => {
            let version = format!("{major}.{minor}.0");
            let gems = format!("{task}/vendor/bundle/ruby/{version}:{layers}/ruby/gems/{version}");
            variables.push(("GEM_PATH", format!("{gems}:{sdk}")));
            variables.push(("RUBYLIB", format!("{layers}/ruby/lib")));
        }
        _ => {}
    }
    let lambdas = variables.into_iter();
    let lambdas = lambdas.map(|(name, value)| (name.to_owned(), value));
    lambdas.chain(request.credentials.clone()).collect()
}
