//! The routes of GitHub's API that lambdaseal calls, with their limits and errors.

use std::cell::Cell;

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::state::{Note, Planned, State, user};
use super::{APP_TOKEN, BOT, Fault, PERSONAL_TOKEN, READ_ONLY_TOKEN, TOKEN, WRITER};

const NOT_ACCESSIBLE: &str = "Resource not accessible by integration";
const BODY_LIMIT: usize = 65_536;

thread_local! {
    /// A `ResponseTemplate` does not give its status and body back, so `reply` leaves them here.
    static LAST_REPLY: Cell<(u16, Value)> = Cell::default();
}

impl State {
    pub fn will_lose_reply(&mut self, request: &Request) -> bool {
        let planned = self.planned_for(request);
        planned.is_some_and(|planned| matches!(planned.fault, Fault::LoseReply))
    }

    fn planned_for(&mut self, request: &Request) -> Option<&mut Planned> {
        self.faults.iter_mut().find(|planned| {
            planned.times > 0
                && request.method.as_str() == planned.method
                && request.url.path().contains(&planned.path)
        })
    }

    pub fn answer(&mut self, request: &Request) -> ResponseTemplate {
        let path = request.url.path();
        self.requests.push(format!("{} {path}", request.method));
        let fault = self.planned_for(request).map(|planned| {
            planned.times -= 1;
            planned.fault.clone()
        });
        match fault {
            None | Some(Fault::LoseReply) => self.route(request),
            Some(Fault::Refuse(status, message)) => error(status, message),
            Some(Fault::RateLimit(headers)) => {
                error(403, "API rate limit exceeded for installation").append_headers(headers)
            }
            Some(Fault::FailAfter(status)) => {
                self.route(request);
                ResponseTemplate::new(status).set_body_raw("<html>Unicorn!</html>", "text/html")
            }
            Some(Fault::Delay(delay)) => self.route(request).set_delay(delay),
            Some(Fault::Rival(body)) => {
                let mut rival = request.clone();
                rival.body = json!({"title": "Rival", "body": body}).to_string().into();
                self.route(&rival);
                self.route(request)
            }
            Some(Fault::Deleted) => {
                let id = path.rsplit('/').next().map_or(0, number);
                self.comments.retain(|note| note.id != id);
                self.route(request)
            }
        }
    }

    /// Answers a request, and keeps both for the check against GitHub's OpenAPI description.
    fn route(&mut self, request: &Request) -> ResponseTemplate {
        LAST_REPLY.set((204, Value::Null));
        let response = self.respond(request);
        let (status, reply) = LAST_REPLY.take();
        self.exchanges.push(json!({
            "method": request.method.as_str(),
            "url": request.url.as_str(),
            "request": request.body_json::<Value>().unwrap_or_default(),
            "status": status,
            "reply": reply,
        }));
        response
    }

    fn respond(&mut self, request: &Request) -> ResponseTemplate {
        if !request.headers.contains_key("user-agent") {
            return error(403, "Please make sure your request has a User-Agent header");
        }
        let authorization = request.headers.get("authorization");
        let token = authorization.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let login = match token {
            Some(TOKEN | READ_ONLY_TOKEN) => BOT,
            Some(APP_TOKEN) => "deployer[bot]",
            Some(PERSONAL_TOKEN) => "release-user",
            _ => return error(401, "Bad credentials"),
        };
        let (rest, graphql) = self.api_paths();
        let (method, path) = (request.method.as_str(), request.url.path());
        if (method, path) == ("POST", graphql) {
            return reply(200, json!({"data": {"viewer": {"login": login}}}));
        }
        let path = path.strip_prefix(rest).unwrap_or_default();
        let path: Vec<_> = path.split('/').collect();
        let needs = match (method, &path[..]) {
            ("POST", ["", "repos", _, _, "statuses", _]) => "statuses: write",
            ("GET", ["", "repos", _, _, "commits", _, "statuses"]) => "statuses: read",
            _ => "",
        };
        match (method, &path[..]) {
            _ if self.withheld.contains(&needs) => error(403, NOT_ACCESSIBLE),
            ("GET", ["", "repos", _, _, "commits", _, "pulls"]) if self.lagging_lookups > 0 => {
                self.lagging_lookups -= 1;
                reply(200, json!([]))
            }
            ("GET", ["", "user"]) if token == Some(PERSONAL_TOKEN) => reply(200, user(login)),
            ("GET", ["", "user"]) => error(403, NOT_ACCESSIBLE),
            ("GET", ["", "repos", _, _, path @ ..]) => self.read(path, request),
            _ if token == Some(READ_ONLY_TOKEN) => error(403, NOT_ACCESSIBLE),
            (_, ["", "repos", _, _, path @ ..]) => self.write(path, request, login),
            _ => not_found(),
        }
    }

    fn read(&self, path: &[&str], request: &Request) -> ResponseTemplate {
        let pulls = self.pulls.values().rev();
        let list: Vec<Value> = match path {
            [] => return reply(200, self.repository.json()),
            ["pulls", pull] => {
                return self
                    .pulls
                    .get(&number(pull))
                    .map_or_else(not_found, |pull| {
                        let mut json = self.pull_json(pull);
                        json["merged"] = pull.merged_as.is_some().into();
                        reply(200, json)
                    });
            }
            ["actions", "runs", run, "attempts", attempt] => {
                let status = self.attempts.get(&(number(run), number(attempt)));
                return status
                    .map_or_else(not_found, |status| reply(200, json!({"status": status})));
            }
            ["actions", "runs", _, "approvals"] => return reply(200, json!(self.approvals)),
            ["actions", "workflows", _, "runs"] => {
                let run = parameter(request, "head_sha").and_then(|sha| self.pull_runs.get(&sha));
                let runs = Vec::from_iter(run.map(|id| json!({"id": id})));
                return reply(
                    200,
                    json!({"total_count": runs.len(), "workflow_runs": runs}),
                );
            }
            ["environments", _] => {
                let rules = json!([{"type": "required_reviewers"}]);
                return reply(200, json!({"protection_rules": rules}));
            }
            ["collaborators", login, "permission"] => {
                let permission = if *login == WRITER { "write" } else { "read" };
                return reply(200, json!({"permission": permission}));
            }
            ["pulls"] => {
                let base = parameter(request, "base");
                let wants_open = parameter(request, "state").is_none_or(|state| state == "open");
                let listed = pulls.filter(|pull| pull.open == wants_open);
                listed
                    .filter(|pull| base.iter().all(|base| *base == pull.base))
                    .map(|pull| self.pull_json(pull))
                    .collect()
            }
            ["contents", path @ ..] => return self.contents(&path.join("/"), request),
            ["compare", range @ ..] => return self.compare(&range.join("/"), request),
            ["git", "matching-refs", prefix @ ..] => return self.matching_refs(&prefix.join("/")),
            ["commits", sha, "statuses"] => self.statuses_of(sha),
            ["commits", sha, "pulls"] => pulls
                .filter(|pull| pull.open || pull.merged_as.is_some())
                .filter(|pull| pull.holds(sha))
                .map(|pull| self.pull_json(pull))
                .collect(),
            ["issues", on, "comments"] if self.exists(number(on)) => {
                let comments = self.comments.iter().filter(|c| c.number == number(on));
                comments.map(Note::comment_json).collect()
            }
            ["issues"] => {
                let pulls = pulls.map(|pull| {
                    let mut json = self.pull_json(pull);
                    json["pull_request"] = json!({});
                    json
                });
                let creator = parameter(request, "creator");
                let all = self.issues.iter().rev().map(Note::issue_json).chain(pulls);
                all.filter(|issue| issue["state"] == "open")
                    .filter(|issue| creator.iter().all(|by| issue["user"]["login"] == **by))
                    .collect()
            }
            _ => return not_found(),
        };
        let (items, links) = self.page_of(&list, request);
        reply(200, json!(items)).append_headers(links)
    }

    fn write(&mut self, path: &[&str], request: &Request, login: &str) -> ResponseTemplate {
        let content: Value = request.body_json().unwrap_or_default();
        let body = content["body"].as_str().unwrap_or_default();
        if body.chars().count() > BODY_LIMIT {
            let errors = [json!({"message": "Body is too long (maximum is 65536 characters)"})];
            return reply(
                422,
                json!({"message": "Validation Failed", "errors": errors}),
            );
        }
        match (request.method.as_str(), path) {
            ("POST", ["issues", on, "comments"]) if self.exists(number(on)) => reply(
                201,
                self.add_comment(number(on), login, body).comment_json(),
            ),
            ("POST", ["statuses", sha]) => self.add_status(sha, &content, login),
            ("POST", ["issues"]) => match content["title"].as_str() {
                Some(title) => reply(201, self.add_issue(login, title, body).issue_json()),
                None => error(422, "Invalid request. \"title\" wasn't supplied."),
            },
            ("POST", ["actions", "runs", run, "rerun"]) => {
                let mut attempts = self
                    .attempts
                    .iter()
                    .filter(|((id, _), _)| *id == number(run));
                if attempts.all(|(_, status)| status == "completed") {
                    reply(201, json!({}))
                } else {
                    error(403, "This workflow is already running")
                }
            }
            ("POST", ["actions", "workflows", file, "dispatches"]) => {
                self.dispatches.push((file.to_string(), content.clone()));
                ResponseTemplate::new(204)
            }
            ("PATCH", ["issues", "comments", id]) => {
                let comment = self.comments.iter_mut().find(|note| note.id == number(id));
                comment.map_or_else(not_found, |note| {
                    reply(200, edit(note, &content).comment_json())
                })
            }
            ("POST", ["issues", "comments", id, "reactions"])
                if self.comments.iter().any(|note| note.id == number(id)) =>
            {
                self.last_id += 1;
                let key = (number(id), login.into(), content["content"].to_string());
                let id = *self.reactions.entry(key).or_insert(self.last_id);
                let status = if id == self.last_id { 201 } else { 200 };
                reply(status, json!({"id": id, "content": content["content"]}))
            }
            ("DELETE", ["issues", "comments", _, "reactions", id]) => {
                self.reactions.retain(|_, own| *own != number(id));
                ResponseTemplate::new(204)
            }
            ("PATCH", ["issues", issue]) => {
                let issue = self.issues.iter_mut().find(|i| i.number == number(issue));
                issue.map_or_else(not_found, |note| {
                    reply(200, edit(note, &content).issue_json())
                })
            }
            ("DELETE", ["issues", "comments", id]) => {
                let at = self.comments.iter().position(|note| note.id == number(id));
                at.map_or_else(not_found, |at| {
                    self.comments.remove(at);
                    ResponseTemplate::new(204)
                })
            }
            _ => not_found(),
        }
    }

    fn exists(&self, number: u64) -> bool {
        (1..self.next_number()).contains(&number)
    }

    /// The page that the request asks for, and the header that links to the others.
    pub(super) fn page_of<'a>(
        &self,
        list: &'a [Value],
        request: &Request,
    ) -> (&'a [Value], Option<(&'static str, String)>) {
        let setting = |name| parameter(request, name).map(|value| number(&value) as usize);
        let size = setting("per_page").unwrap_or(30).min(100);
        let page = setting("page").unwrap_or(1);
        let last = list.len().div_ceil(size);
        let link = |page: usize, relation: &str| {
            let pairs = request.url.query().unwrap_or_default().split('&');
            let query: Vec<_> = pairs.filter(|pair| !pair.starts_with("page=")).collect();
            let (origin, path, query) = (&self.link_origin, request.url.path(), query.join("&"));
            format!("<{origin}{path}?{query}&page={page}>; rel=\"{relation}\"")
        };
        let mut links = Vec::new();
        if page > 1 {
            links.push(link(page - 1, "prev"));
        }
        if page < last {
            links.extend([link(page + 1, "next"), link(last, "last")]);
        }
        let items = list.chunks(size).nth(page - 1).unwrap_or_default();
        let header = (!links.is_empty()).then(|| ("link", links.join(", ")));
        (items, header)
    }
}

fn edit<'a>(note: &'a mut Note, content: &Value) -> &'a Note {
    if let Some(body) = content["body"].as_str() {
        note.body = body.trim_end().into();
    }
    if let Some(title) = content["title"].as_str() {
        note.title = title.into();
    }
    if let Some(state) = content["state"].as_str() {
        note.open = state == "open";
    }
    note
}

pub(super) fn parameter(request: &Request, name: &str) -> Option<String> {
    let found = request.url.query_pairs().find(|(key, _)| key == name);
    found.map(|(_, value)| value.into_owned())
}

fn number(text: &str) -> u64 {
    text.parse().unwrap_or(0)
}

pub(super) fn reply(status: u16, json: Value) -> ResponseTemplate {
    LAST_REPLY.set((status, json.clone()));
    ResponseTemplate::new(status).set_body_json(json)
}

pub(super) fn error(status: u16, message: &str) -> ResponseTemplate {
    reply(
        status,
        json!({"message": message, "status": status.to_string()}),
    )
}

pub(super) fn not_found() -> ResponseTemplate {
    error(404, "Not Found")
}
