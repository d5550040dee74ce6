//! Events, URLs, TLS and the runner's files.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use super::{HEAD, Job};
use crate::support::github::{FakeGitHub, TOKEN};
use crate::support::sandbox::{Run, binary};
use crate::support::tls::TlsFront;

#[tokio::test]
async fn only_events_about_a_pull_request_comment_on_it() {
    let mut job = Job::start().await;
    job.github
        .on_pull_request_target(&mut job.sandbox, job.pull);
    job.post("target").success();
    job.assert_only_comment_shows("target");
    assert!(job.github.comment(job.pull).contains(&HEAD[..7]));

    job.github
        .on_issue_comment(&mut job.sandbox, job.pull, "plan");
    job.post("asked").success();
    job.assert_only_comment_shows("asked");

    let writes = job.github.writes();
    let issue = job.github.open_issue_as("colleague", "Question", "");
    job.github.on_issue_comment(&mut job.sandbox, issue, "plan");
    job.post("other").success();
    job.github
        .on_merge_group(&mut job.sandbox, job.pull, &"2".repeat(40));
    job.post("other").success();
    for event in [
        FakeGitHub::on_push,
        FakeGitHub::on_workflow_dispatch,
        FakeGitHub::on_schedule,
    ] {
        event(&job.github, &mut job.sandbox, &"3".repeat(40));
        job.post("other").success();
        assert!(job.sandbox.summary().contains("terraform_data.other"));
    }
    assert_eq!(job.github.writes(), writes);
}

#[tokio::test]
async fn the_comment_links_to_the_attempt_that_wrote_it() {
    let mut job = Job::start().await;
    job.github.rerun(&mut job.sandbox);
    job.post("first").success();
    let link = "https://github.example/acme/shop/actions/runs/1001/attempts/2";
    assert!(job.github.comment(job.pull).contains(link));
}

#[tokio::test]
async fn enterprise_server_works_with_its_urls_given_or_derived() {
    let mut job = Job::on(FakeGitHub::enterprise().await);
    job.post("first").success();

    job.sandbox
        .env
        .retain(|name, _| !name.starts_with("GITHUB_") || name == "GITHUB_REPOSITORY");
    job.sandbox
        .set("GITHUB_SERVER_URL", format!("{}/", job.github.uri()));
    job.sandbox.set("GH_TOKEN", format!("{TOKEN}\n"));
    job.write_plan("second");
    job.sandbox
        .run(&["comment", "plan.json", "--pr", "1"])
        .success();
    job.assert_only_comment_shows("second");
    assert_eq!(job.count("POST", "/api/graphql"), 2);
}

#[tokio::test]
async fn https_needs_a_trusted_certificate() {
    let mut job = Job::start().await;
    let (front, stranger) = (
        TlsFront::start(&job.github.uri()),
        TlsFront::start(&job.github.uri()),
    );
    job.sandbox
        .set("GITHUB_API_URL", &front.url)
        .env
        .remove("GITHUB_GRAPHQL_URL");

    job.sandbox.set("SSL_CERT_FILE", stranger.ca_file.display());
    job.post("first")
        .exits(1)
        .says("is not trusted")
        .says("SSL_CERT_FILE");
    assert_eq!(job.github.requests(), [""; 0]);

    job.sandbox.set("SSL_CERT_FILE", front.ca_file.display());
    job.post("first").success();
    job.assert_only_comment_shows("first");
}

#[tokio::test]
async fn https_goes_through_the_proxy_unless_the_host_is_exempt() {
    let mut job = Job::start().await;
    let front = TlsFront::start(&job.github.uri());
    let (proxy, requests) = proxy_to(front.url.trim_start_matches("https://").to_owned());
    job.sandbox.env.remove("GITHUB_GRAPHQL_URL");
    job.sandbox
        .set("GITHUB_API_URL", &front.url)
        .set("SSL_CERT_FILE", front.ca_file.display());
    job.sandbox
        .set("HTTPS_PROXY", format!("http://user:word@{proxy}"));
    job.sandbox.set("NO_PROXY", "127.0.0.1");
    job.post("first").success();
    let first = requests.try_iter().collect::<String>();
    assert!(first.starts_with("CONNECT localhost:"), "{first}");
    assert!(
        first.contains("Basic dXNlcjp3b3Jk") && !first.contains(TOKEN),
        "{first}"
    );

    job.sandbox.set("NO_PROXY", "127.0.0.1,localhost");
    job.post("second").success();
    job.assert_only_comment_shows("second");
    assert_eq!(requests.try_iter().count(), 0);
}

/// A proxy that leads to one server, and reports the head of each request.
fn proxy_to(server: String) -> (SocketAddr, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (report, requests) = channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            report
                .send(lines.take_while(|line| !line.is_empty()).collect())
                .unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&server).unwrap();
            let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
            for (mut from, mut to) in [(client, server), back] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (address, requests)
}

#[tokio::test]
async fn a_wrong_setting_is_named_before_any_request() {
    for (name, value, code) in [
        ("GITHUB_REPOSITORY", "https://github.example/acme/shop", 2),
        ("GITHUB_REPOSITORY", "acme/..", 2),
        ("GITHUB_API_URL", "localhost:1/api/v3", 2),
        ("LAMBDASEAL_GITHUB_TIMEOUT_SECONDS", "soon", 2),
        ("GITHUB_EVENT_PATH", "missing.json", 1),
        ("GITHUB_EVENT_PATH", "cut.json", 1),
    ] {
        let mut job = Job::start().await;
        job.sandbox
            .set(name, value)
            .write("cut.json", "{\"pull_request\": {");
        job.post("first").exits(code).says(name);
        assert_eq!(job.github.requests(), [""; 0]);
    }
}

#[tokio::test]
async fn the_summary_stays_within_its_limit_and_keeps_what_was_there() {
    let job = Job::start().await;
    job.write_plan("first");
    let earlier = "x".repeat(1024 * 1024 - 100);
    std::fs::write(job.sandbox.outside("summary"), &earlier).unwrap();
    let run = Run::of(job.sandbox.program(binary()).args(["comment", "plan.json"]));
    run.success().says("the step summary is full");
    assert!(job.sandbox.summary() == earlier);
    job.assert_only_comment_shows("first");
}
