//! A rule of the S3 backend that a first pull request runs into.

use wiremock::matchers::{method, path_regex, query_param};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::rig;

#[tokio::test]
async fn a_plan_that_may_not_make_its_workspace_names_the_command_that_does() {
    let s3 = MockServer::start().await;
    let error = |status, code| {
        let body = format!("<Error><Code>{code}</Code></Error>");
        ResponseTemplate::new(status).set_body_string(body)
    };
    let empty = ResponseTemplate::new(200).set_body_string("<ListBucketResult/>");
    for mock in [
        Mock::given(query_param("list-type", "2")).respond_with(empty),
        Mock::given(method("PUT")).respond_with(error(403, "AccessDenied")),
        Mock::given(path_regex("")).respond_with(error(404, "NoSuchKey")),
    ] {
        mock.mount(&s3).await;
    }
    for lock in [true, false] {
        let mut sandbox = rig::sandbox();
        sandbox.set("AWS_ENDPOINT_URL", s3.uri());
        let backend = format!(
            "terraform {{\n backend \"s3\" {{\n bucket = \"state\"\n key = \"k\"\n region = \"us-east-1\"\n \
             use_path_style = true\n use_lockfile = {lock}\n skip_credentials_validation = true\n \
             skip_requesting_account_id = true\n }}\n}}\n"
        );
        sandbox.write("main.tf", backend);
        sandbox.write(
            "lambdaseal.toml",
            "[stacks.dev]\ndir = '.'\nworkspace = 'blue'",
        );
        sandbox
            .run(&["plan"])
            .exits(1)
            .says("`terraform workspace select -or-create blue`");
    }
}
