//! S3's side of the calls that the store makes.

use wiremock::{Request, ResponseTemplate};

use super::server::query;
use super::{ACCOUNT, Call, Object, State, sha256_base64};

const PAGE: usize = 1000;

pub fn error(status: u16, code: &str) -> ResponseTemplate {
    let body = format!("<Error><Code>{code}</Code><Message>said the fake S3</Message></Error>");
    ResponseTemplate::new(status).set_body_raw(body, "application/xml")
}

pub fn answer(state: &mut State, call: &Call, request: &Request) -> ResponseTemplate {
    let options = &state.options;
    let owner = call.header("x-amz-expected-bucket-owner");
    if options.no_such_bucket {
        return error(404, "NoSuchBucket");
    }
    if let Some(region) = options.region.filter(|region| *region != call.region()) {
        return error(301, "PermanentRedirect").insert_header("x-amz-bucket-region", region);
    }
    if options.denied.contains(&call.action) || owner.is_some_and(|owner| owner != ACCOUNT) {
        return error(403, "AccessDenied");
    }
    match call.action {
        "s3:ListBucket" => list(state, call, query(request, "continuation-token")),
        "s3:PutObject" => put(state, call, &request.body),
        "s3:DeleteObject" => {
            state.write(&call.bucket, &call.key, None);
            let marker = state.options.versioned.to_string();
            ResponseTemplate::new(204).insert_header("x-amz-delete-marker", marker)
        }
        _ => get(state, call, query(request, "versionId")),
    }
}

/// As under the policy in examples/bucket, a write must be conditional.
fn put(state: &mut State, call: &Call, bytes: &[u8]) -> ResponseTemplate {
    if call.header("if-none-match") != Some("*") {
        return error(403, "AccessDenied");
    }
    let claimed = call.header("x-amz-checksum-sha256");
    if !state.options.no_checksums && claimed.is_some_and(|sum| sum != sha256_base64(bytes)) {
        return error(400, "BadDigest");
    }
    if let Some(Some(_)) = state.versions(&call.bucket, &call.key).last() {
        return error(412, "PreconditionFailed");
    }
    let mut object = Object::new(bytes.to_vec());
    object.checksum = claimed.map(str::to_owned);
    let number = state.write(&call.bucket, &call.key, Some(object));
    with_version(ResponseTemplate::new(200), state, number)
}

fn get(state: &mut State, call: &Call, version: Option<String>) -> ResponseTemplate {
    let versions = state.versions(&call.bucket, &call.key);
    let number = version.map_or(versions.len(), |id| id[1..].parse().unwrap_or(0));
    let Some(Some(object)) = versions.get(number.wrapping_sub(1)).cloned() else {
        let may_list = !state.options.denied.contains(&"s3:ListBucket");
        return match may_list {
            true => error(404, "NoSuchKey"),
            false => error(403, "AccessDenied"),
        };
    };
    let has = |name| object.headers.iter().any(|(header, _)| *header == name);
    let cold = object.headers.contains(&("x-amz-storage-class", "GLACIER"));
    if call.method == "GET" && cold && !has("x-amz-restore") {
        return error(403, "InvalidObjectState");
    }
    let mut reply = match call.header("range") {
        Some(range) => {
            let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
            let end = object.bytes.len().min(last.parse::<usize>().unwrap() + 1);
            match object.bytes.get(first.parse().unwrap()..end) {
                None | Some([]) => return error(416, "InvalidRange"),
                Some(part) => ResponseTemplate::new(206).set_body_bytes(part),
            }
        }
        None => ResponseTemplate::new(200)
            .insert_header("content-length", object.bytes.len())
            .set_body_bytes(object.bytes),
    };
    let asked = call.header("x-amz-checksum-mode").is_some() && !state.options.no_checksums;
    if let Some(checksum) = object.checksum.filter(|_| asked) {
        reply = reply.insert_header("x-amz-checksum-sha256", checksum);
    }
    let date = object.modified.strftime("%a, %d %b %Y %H:%M:%S GMT");
    let reply = reply.insert_header("last-modified", date.to_string());
    with_version(reply.append_headers(object.headers), state, number)
}

fn with_version(reply: ResponseTemplate, state: &State, number: usize) -> ResponseTemplate {
    match state.options.versioned {
        true => reply.insert_header("x-amz-version-id", format!("v{number}")),
        false => reply,
    }
}

fn list(state: &State, call: &Call, after: Option<String>) -> ResponseTemplate {
    let escape = |key: &str| key.replace('&', "&amp;").replace('<', "&lt;");
    let mut rest = state
        .current(&call.bucket)
        .filter(|(key, _)| key.starts_with(&call.key) && Some(*key) > after.as_ref());
    let page: Vec<_> = rest.by_ref().take(PAGE).collect();
    let mut body = match (rest.next(), page.last()) {
        (Some(_), Some((last, _))) => format!(
            "<IsTruncated>true</IsTruncated><NextContinuationToken>{}</NextContinuationToken>",
            escape(last)
        ),
        _ => "<IsTruncated>false</IsTruncated>".to_owned(),
    };
    for (key, object) in page {
        body += &format!(
            "<Contents><Key>{}</Key><Size>{}</Size><LastModified>{:.3}</LastModified></Contents>",
            escape(key),
            object.bytes.len(),
            object.modified
        );
    }
    let body = format!("<ListBucketResult>{body}</ListBucketResult>");
    ResponseTemplate::new(200).set_body_raw(body, "application/xml")
}
