//! The step of the generated workflow that leaves one request for approval pending.

use serde_json::{Value, json};
use wiremock::matchers::{method, path, query_param};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{DEPLOY, EXAMPLE};
use crate::rig;

const ACTIONS: &str = "/repos/acme/shop/actions";

#[tokio::test]
async fn a_new_plan_cancels_only_the_older_runs_that_do_nothing_but_wait_for_it() {
    let job = |name, status| json!({"name": name, "status": status});
    let waiting = job("Apply prod", "waiting");
    let runs = [
        (1, json!([job("Apply dev", "completed"), waiting])),
        (2, json!([job("Apply tools", "in_progress"), waiting])),
        (3, json!([job("Apply alarms", "waiting")])),
        (4, json!([waiting])),
        (6, json!([waiting])),
    ];
    let github = MockServer::start().await;
    let reply = |body| ResponseTemplate::new(200).set_body_json(body);
    let mut listed = Vec::new();
    for (number, jobs) in runs {
        let id = 100 + number;
        listed.push(json!({"id": id, "run_number": number}));
        let route = Mock::given(path(format!("{ACTIONS}/runs/{id}/jobs")));
        let route = route.respond_with(reply(json!({"jobs": jobs})));
        route.mount(&github).await;
    }
    Mock::given(path(format!("{ACTIONS}/workflows/lambdaseal.yml/runs")))
        .and(query_param("status", "waiting"))
        .and(query_param("event", "push"))
        .respond_with(reply(json!({"workflow_runs": listed})))
        .mount(&github)
        .await;
    let accepted = Mock::given(method("POST")).respond_with(ResponseTemplate::new(202));
    accepted.mount(&github).await;

    let mut sandbox = rig::sandbox();
    sandbox.copy(EXAMPLE, ".");
    let workflow: Value = serde_saphyr::from_str(&sandbox.read(DEPLOY)).unwrap();
    let steps = workflow["jobs"]["plan-prod"]["steps"].as_array().unwrap();
    let step = steps.last().unwrap();
    for (name, value) in step["env"].as_object().unwrap() {
        sandbox.set(name, value.as_str().unwrap());
    }
    sandbox
        .set("GITHUB_API_URL", github.uri())
        .set("GITHUB_REPOSITORY", "acme/shop")
        .set("GITHUB_RUN_NUMBER", 5);
    let script = step["run"].as_str().unwrap();
    sandbox.tool("bash", &["-eo", "pipefail", "-c", script]);

    let requests = github.received_requests().await.unwrap();
    let posts = requests.iter().filter(|request| request.method == "POST");
    let cancelled: Vec<&str> = posts.map(|request| request.url.path()).collect();
    let expected = [101, 104].map(|id| format!("{ACTIONS}/runs/{id}/cancel"));
    assert_eq!(cancelled, expected);
}
