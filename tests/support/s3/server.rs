//! Logs each request, applies any fault, and hands it to the service that it is for.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::{Call, Fault, Object, Rule, State, lambda, objects};

pub async fn start(state: &Arc<Mutex<State>>) -> MockServer {
    let server = MockServer::builder().disable_request_recording();
    let server = server.start().await;
    let [peeking, dropping, answering] = [(); 3].map(|()| Arc::clone(state));
    // Wiremock chooses between a reply and a closed connection before it calls the responder.
    let loses_connection = move |request: &Request| {
        let mut state = peeking.lock().unwrap();
        let rule = rule_for(&mut state, &describe(request));
        rule.is_some_and(|rule| matches!(rule.fault, Fault::Disconnect | Fault::LoseReply))
    };
    let close = Mock::given(loses_connection).respond_with_err(move |request: &Request| {
        handle(&mut dropping.lock().unwrap(), request);
        io::Error::from(io::ErrorKind::ConnectionReset)
    });
    let answer = Mock::given(any())
        .respond_with(move |request: &Request| handle(&mut answering.lock().unwrap(), request));
    close.with_priority(1).mount(&server).await;
    answer.mount(&server).await;
    server
}

pub fn query(request: &Request, name: &str) -> Option<String> {
    let mut pairs = request.url.query_pairs();
    pairs.find_map(|(key, value)| (key == name).then(|| value.into_owned()))
}

fn describe(request: &Request) -> Call {
    let path = percent_decode_str(&request.url.path()[1..]).decode_utf8_lossy();
    let (bucket, key) = path.split_once('/').unwrap_or((&path, ""));
    let prefix = query(request, "prefix").unwrap_or_default();
    let (action, key) = match (lambda::action(&path), request.method.as_str()) {
        (Some(action), _) => (action, key),
        _ if key.is_empty() => ("s3:ListBucket", prefix.as_str()),
        (_, "PUT") => ("s3:PutObject", key),
        (_, "DELETE") => ("s3:DeleteObject", key),
        _ if query(request, "versionId").is_some() => ("s3:GetObjectVersion", key),
        _ => ("s3:GetObject", key),
    };
    Call {
        method: request.method.to_string(),
        action,
        bucket: bucket.to_owned(),
        key: key.to_owned(),
        headers: request.headers.clone(),
    }
}

fn rule_for<'a>(state: &'a mut State, call: &Call) -> Option<&'a mut Rule> {
    state.faults.iter_mut().find(|rule| {
        rule.times > 0
            && (rule.method == "*" || rule.method == call.method)
            && call.key.contains(&rule.key_part)
    })
}

fn handle(state: &mut State, request: &Request) -> ResponseTemplate {
    let call = describe(request);
    state.calls.push(call.clone());
    let fault = rule_for(state, &call).map(|rule| {
        rule.times -= 1;
        rule.fault.clone()
    });
    let for_lambda = call.action.starts_with("lambda:");
    match fault {
        Some(Fault::Error(status, code)) if for_lambda => return lambda::error(status, code),
        Some(Fault::Error(status, code)) => return objects::error(status, code),
        Some(Fault::Disconnect | Fault::Hang) => {
            return ResponseTemplate::new(500).set_delay(Duration::from_secs(3600));
        }
        Some(Fault::Race(bytes)) => {
            state.write(&call.bucket, &call.key, Some(Object::new(bytes)));
        }
        Some(Fault::LoseReply) | None => {}
    }
    if for_lambda {
        lambda::answer(state, &call, request)
    } else {
        objects::answer(state, &call, request)
    }
}
