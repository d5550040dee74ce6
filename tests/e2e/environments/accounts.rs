//! Three accounts in moto, set up by the example's bucket stacks, and a simulator's verdict on each
//! call that their roles make. Moto itself is left to allow everything.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use regex::Regex;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::contracts::iam_allows;
use crate::rig::{self, Aws};
use crate::support::sandbox::Sandbox;

pub const ACCOUNTS: [(&str, &str); 3] = [
    ("dev", "111111111111"),
    ("staging", "222222222222"),
    ("prod", "333333333333"),
];

const ISSUER: &str = "token.actions.githubusercontent.com";

/// Defines `session(account, role)`, whose clients act in that account.
const SESSION: &str = r#"
import json
def keys(account, role):
    arn = f"arn:aws:iam::{account}:role/{role}"
    found = boto3.client("sts").assume_role(RoleArn=arn, RoleSessionName="test")["Credentials"]
    return [found[name] for name in ["AccessKeyId", "SecretAccessKey", "SessionToken"]]
def session(account):
    return boto3.Session(*keys(account, "admin"))
"#;

const READ_ROLES: &str = r#"
roles = {}
for account in ACCOUNTS:
    iam = session(account).client("iam")
    for name in ["lambdaseal-plan", "lambdaseal-apply"]:
        attached, own = [], [iam.get_role_policy(RoleName=name, PolicyName="lambdaseal")["PolicyDocument"]]
        for one in iam.list_attached_role_policies(RoleName=name)["AttachedPolicies"]:
            version = iam.get_policy(PolicyArn=one["PolicyArn"])["Policy"]["DefaultVersionId"]
            (own if "-state-" in one["PolicyName"] else attached).append(iam.get_policy_version(PolicyArn=one["PolicyArn"], VersionId=version)["PolicyVersion"]["Document"])
        roles[f"arn:aws:iam::{account}:role/{name}"] = {
            "keys": keys(account, name),
            "trust": iam.get_role(RoleName=name)["Role"]["AssumeRolePolicyDocument"],
            "own": own,
            "attached": attached,
            "bucket": json.loads(session(account).client("s3").get_bucket_policy(Bucket=f"lambdaseal-{account}")["Policy"]),
        }
    # Moto does evaluate a bucket's policy, and gets its conditions wrong.
    session(account).client("s3").delete_bucket_policy(Bucket=f"lambdaseal-{account}")
print(json.dumps(roles))
"#;

/// The Lambda routes that a run uses, by method and by what follows the function's name.
const LAMBDA_ACTIONS: [(&str, &str); 7] = [
    ("POST ", "CreateFunction"),
    ("GET ", "GetFunction"),
    ("GET /configuration", "GetFunctionConfiguration"),
    ("GET /versions", "ListVersionsByFunction"),
    ("GET /code-signing-config", "GetFunctionCodeSigningConfig"),
    ("PUT /code", "UpdateFunctionCode"),
    ("PUT /configuration", "UpdateFunctionConfiguration"),
];

pub struct Accounts {
    pub moto: Aws,
    /// By ARN: its keys, its trust, its own and attached policies, and its account's bucket policy.
    pub roles: BTreeMap<String, Value>,
    recording: NamedTempFile,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub role: String,
    pub action: String,
    pub resource: String,
    /// Whether it is a write with `If-None-Match`.
    pub is_conditional: bool,
    /// Whether the policies for Terraform's resources count. The store and the state do without.
    pub uses_attached_policies: bool,
}

pub fn role(account: &str, name: &str) -> String {
    format!("arn:aws:iam::{account}:role/lambdaseal-{name}")
}

impl Accounts {
    /// Applies the bucket stacks of a copy of the example, each as its account's administrator.
    pub fn set_up() -> Self {
        let recording = NamedTempFile::new().unwrap();
        let moto = rig::moto_with(&[
            ("MOTO_IAM_LOAD_MANAGED_POLICIES", "true"),
            ("MOTO_ENABLE_RECORDING", "1"),
            ("MOTO_RECORDER_FILEPATH", recording.path().to_str().unwrap()),
        ]);
        let mut accounts = Self {
            moto,
            roles: BTreeMap::new(),
            recording,
        };
        for (name, id) in ACCOUNTS {
            let state =
                format!("session('{id}').client('s3').create_bucket(Bucket='acme-{name}-state')");
            let keys = accounts.python(&format!(
                "{state}\nprint(json.dumps(keys('{id}', 'admin')))"
            ));
            apply_bucket_stack(&mut accounts.moto.sandbox(), name, keys);
        }
        let ids = json!(ACCOUNTS.map(|(_, id)| id));
        let roles = accounts.python(&format!("ACCOUNTS = {ids}\n{READ_ROLES}"));
        accounts.roles = serde_json::from_value(roles).unwrap();
        accounts
    }

    fn python(&self, script: &str) -> Value {
        serde_json::from_str(&self.moto.boto(&format!("{SESSION}\n{script}"))).unwrap()
    }

    /// The `CodeSha256` of the function in each account.
    pub fn live_code(&self) -> [Option<String>; 3] {
        let ids = json!(ACCOUNTS.map(|(_, id)| id));
        let list = "session(one).client('lambda').list_functions()['Functions']";
        let script = format!(
            "print(json.dumps([next((f['CodeSha256'] for f in {list}), None) for one in {ids}]))"
        );
        serde_json::from_value(self.python(&script)).unwrap()
    }

    /// The subjects among these that a role's trust policy accepts.
    pub fn trusted<'a>(&self, role: &str, subjects: &[&'a str]) -> Vec<&'a str> {
        let simulation = |subject: &&str| {
            json!({
                "identityPolicies": [],
                "resourcePolicy": self.roles[role]["trust"],
                "request": {
                    "principal": format!("arn:aws:iam::{}:oidc-provider/{ISSUER}", account_of(role)),
                    "action": "sts:AssumeRoleWithWebIdentity",
                    "resource": {"accountId": account_of(role), "resource": role},
                    "contextVariables": {format!("{ISSUER}:aud"): "sts.amazonaws.com", format!("{ISSUER}:sub"): subject},
                },
            })
        };
        let verdicts = iam_allows(&Vec::from_iter(subjects.iter().map(simulation)));
        let pairs = subjects.iter().zip(verdicts);
        pairs
            .filter_map(|(subject, allowed)| allowed.then_some(*subject))
            .collect()
    }

    /// Each different call that was signed with a role's keys.
    pub fn calls(&self) -> BTreeSet<Call> {
        let text = std::fs::read_to_string(self.recording.path()).unwrap();
        let requests = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
        requests
            .filter_map(|request| self.call(&request.unwrap()))
            .collect()
    }

    fn call(&self, request: &Value) -> Option<Call> {
        let header = |name: &str| request["headers"][name].as_str();
        let scope = header("Authorization")?.split_once("Credential=")?.1;
        let scope: Vec<&str> = scope.split('/').collect();
        let (role, _) = self
            .roles
            .iter()
            .find(|(_, role)| role["keys"][0] == scope[0])?;
        let (service, account) = (scope[3], account_of(role));
        let url = url::Url::parse(request["url"].as_str().unwrap()).unwrap();
        let (method, path) = (request["method"].as_str().unwrap(), url.path());
        let has = |parameter: &str| url.query_pairs().any(|(name, _)| name == parameter);
        let (action, resource) = match service {
            "s3" => {
                let path = path.trim_matches('/').replace("%3A", ":");
                let action = match (method, path.contains('/')) {
                    ("GET", false) if has("list-type") => "ListBucket",
                    ("HEAD", false) => "ListBucket",
                    ("GET" | "HEAD", true) if has("versionId") => "GetObjectVersion",
                    ("GET" | "HEAD", true) => "GetObject",
                    ("PUT", true) => "PutObject",
                    ("DELETE", true) => "DeleteObject",
                    _ => panic!("which action is {method} {url}?"),
                };
                (action.to_owned(), format!("arn:aws:s3:::{path}"))
            }
            "iam" => {
                let body = BASE64_STANDARD
                    .decode(request["body"].as_str().unwrap())
                    .unwrap();
                let form: BTreeMap<_, _> = url::form_urlencoded::parse(&body).collect();
                (
                    form["Action"].to_string(),
                    format!("arn:aws:iam::{account}:role/{}", form["RoleName"]),
                )
            }
            "lambda" => {
                let parts = Regex::new(r"^/[\d-]+/functions/?([^/]*)(.*)").unwrap();
                let (_, [name, rest]) = parts.captures(path).expect(path).extract();
                // A new function's name is in the request's body.
                let name = name
                    .rsplit("%3A")
                    .next()
                    .filter(|name| !name.is_empty())
                    .unwrap_or("new");
                let route = format!("{method} {rest}");
                let found = LAMBDA_ACTIONS.iter().find(|(known, _)| *known == route);
                let (_, action) =
                    found.unwrap_or_else(|| panic!("which action is {method} {url}?"));
                (
                    action.to_string(),
                    format!("arn:aws:lambda:us-east-1:{account}:function:{name}"),
                )
            }
            _ => panic!("which action is {method} {url}?"),
        };
        Some(Call {
            role: role.clone(),
            action: format!("{service}:{action}"),
            resource,
            is_conditional: method == "PUT" && header("If-None-Match").is_some(),
            uses_attached_policies: service != "s3"
                && !header("User-Agent")?.contains("aws-sdk-rust"),
        })
    }

    /// The calls among these that IAM and the bucket policies would deny.
    pub fn denied(&self, calls: &BTreeSet<Call>) -> BTreeSet<Call> {
        let verdicts = iam_allows(&Vec::from_iter(
            calls.iter().map(|call| self.simulation(call)),
        ));
        let denied = calls.iter().zip(verdicts).filter(|(_, allowed)| !allowed);
        denied.map(|(call, _)| call.clone()).collect()
    }

    fn simulation(&self, call: &Call) -> Value {
        let own = &self.roles[&call.role];
        let attached = own["attached"].as_array().unwrap().iter();
        let policies = attached
            .filter(|_| call.uses_attached_policies)
            .chain(own["own"].as_array().unwrap());
        let names = |text: String| call.resource.contains(&text);
        let mut accounts = ACCOUNTS.iter();
        let (_, owner) = accounts
            .find(|(name, id)| names(id.to_string()) || names(format!("acme-{name}-state")))
            .unwrap();
        let mut context = json!({"aws:SecureTransport": "true", "aws:PrincipalArn": call.role});
        if call.action == "s3:PutObject" {
            context["s3:ObjectCreationOperation"] = "true".into();
        }
        if call.is_conditional {
            context["s3:if-none-match"] = "*".into();
        }
        let mut simulation = json!({
            "identityPolicies": Vec::from_iter(policies.map(|policy| json!({"name": "policy", "policy": policy}))),
            "request": {
                "principal": call.role,
                "action": call.action,
                "resource": {"accountId": owner, "resource": call.resource},
                "contextVariables": context,
            },
        });
        if call.resource.starts_with("arn:aws:s3:::lambdaseal-") {
            simulation["resourcePolicy"] = self.roles[&role(owner, "plan")]["bucket"].clone();
        }
        simulation
    }
}

fn account_of(role: &str) -> &str {
    role.split(':').nth(4).unwrap()
}

fn apply_bucket_stack(sandbox: &mut Sandbox, name: &str, keys: Value) {
    let keys: [String; 3] = serde_json::from_value(keys).unwrap();
    sandbox.set_all(
        [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ]
        .into_iter()
        .zip(keys),
    );
    // The provider reads a bucket's tags from ACCOUNT.HOST, a name that only a proxy can serve.
    sandbox.set("HTTP_PROXY", sandbox.env["AWS_ENDPOINT_URL"].clone());
    // It would watch a new lifecycle rule for a minute.
    let without_rule =
        "resource \"aws_s3_bucket_lifecycle_configuration\" \"artifacts\" { count = 0 }";
    sandbox
        .copy("examples/environments/bootstrap", ".")
        .write("module/test_override.tf", without_rule)
        .write(&format!("{name}/test_override.tf"), rig::PROVIDER);
    let folder = format!("-chdir={name}");
    sandbox.tool("terraform", &[&folder, "init"]);
    sandbox.tool("terraform", &[&folder, "apply", "-auto-approve"]);
}
