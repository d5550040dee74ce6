//! Lambda's side of the calls that read and update live code.

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::server::query;
use super::{ACCOUNT, Call, Function, State, sha256_base64};

const PAGE: usize = 50;

/// None for a path that is not Lambda's.
pub fn action(path: &str) -> Option<&'static str> {
    match path.trim_end_matches('/').split('/').collect::<Vec<_>>()[..] {
        ["2015-03-31", "functions"] => Some("lambda:ListFunctions"),
        ["2015-03-31", "functions", _] => Some("lambda:GetFunction"),
        ["2015-03-31", "functions", _, "configuration"] => Some("lambda:GetFunctionConfiguration"),
        ["2015-03-31", "functions", _, "code"] => Some("lambda:UpdateFunctionCode"),
        ["2015-03-31", "functions", _, "versions"] => Some("lambda:ListVersionsByFunction"),
        ["2018-10-31", "layers", _, "versions", _] => Some("lambda:GetLayerVersion"),
        _ => None,
    }
}

pub fn error(status: u16, code: &str) -> ResponseTemplate {
    let reply = ResponseTemplate::new(status).insert_header("x-amzn-errortype", code);
    reply.set_body_json(json!({"message": "said the fake Lambda"}))
}

pub fn answer(state: &mut State, call: &Call, request: &Request) -> ResponseTemplate {
    if state.options.denied.contains(&call.action) {
        return error(403, "AccessDeniedException");
    }
    let parts: Vec<&str> = call.key.split('/').collect();
    let body = match call.action {
        "lambda:ListFunctions" => Some(list(state, call, request)),
        "lambda:GetLayerVersion" => {
            let hash = state.layers.get(&format!("{}:{}", parts[1], parts[3]));
            hash.map(|hash| json!({"Content": {"CodeSha256": hash}}))
        }
        "lambda:UpdateFunctionCode" => update(state, call, parts[1], &request.body_json().unwrap()),
        "lambda:ListVersionsByFunction" => {
            read(state, call, parts[1]).map(|f| json!({"Versions": [f]}))
        }
        "lambda:GetFunction" => read(state, call, parts[1]).map(|f| json!({"Configuration": f})),
        _ => read(state, call, parts[1]),
    };
    match body {
        Some(body) => ResponseTemplate::new(200).set_body_json(body),
        None => error(404, "ResourceNotFoundException"),
    }
}

fn read(state: &mut State, call: &Call, name_or_arn: &str) -> Option<Value> {
    let name = name_or_arn.rsplit(":function:").next()?;
    let function = state.functions.get_mut(name)?;
    let reply = configuration(call, name, function);
    function.busy_for = function.busy_for.saturating_sub(1);
    Some(reply)
}

fn update(state: &mut State, call: &Call, name_or_arn: &str, code: &Value) -> Option<Value> {
    let hash = match code["ImageUri"].as_str() {
        Some(uri) => uri.rsplit(':').next()?.to_owned(),
        None => {
            let versions = state.versions(code["S3Bucket"].as_str()?, code["S3Key"].as_str()?);
            sha256_base64(&versions.last()?.as_ref()?.bytes)
        }
    };
    let name = name_or_arn.rsplit(":function:").next()?;
    state.functions.get_mut(name)?.code_sha256 = hash;
    read(state, call, name)
}

fn list(state: &State, call: &Call, request: &Request) -> Value {
    let versions = query(request, "FunctionVersion").is_some();
    let start = query(request, "Marker").map_or(0, |marker| marker.parse().unwrap());
    let all = state.functions.iter();
    let mut rest = all
        .filter(|(name, function)| !function.in_other_account && (versions || !name.contains(':')))
        .skip(start)
        .map(|(name, function)| configuration(call, name, function));
    let page: Vec<Value> = rest.by_ref().take(PAGE).collect();
    json!({"Functions": page, "NextMarker": rest.next().map(|_| (start + PAGE).to_string())})
}

fn configuration(call: &Call, name: &str, function: &Function) -> Value {
    let status = match (function.busy_for, &function.failure) {
        (1.., _) => "InProgress",
        (0, Some(_)) => "Failed",
        (0, None) => "Successful",
    };
    let layers: Vec<Value> = function.layers.iter().map(|a| json!({"Arn": a})).collect();
    json!({
        "FunctionName": name.split(':').next(),
        "FunctionArn": format!("arn:aws:lambda:{}:{ACCOUNT}:function:{name}", call.region()),
        "CodeSha256": function.code_sha256,
        "State": "Active",
        "LastUpdateStatus": status,
        "LastUpdateStatusReason": function.failure,
        "Layers": layers,
    })
}
