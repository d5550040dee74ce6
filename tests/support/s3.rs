//! A stateful S3 on wiremock, with a little of Lambda, a log of calls and faults to order.
//!
//! Every bucket exists. The methods act on [`BUCKET`], or on the one given to [`FakeS3::bucket`].

mod lambda;
mod objects;
mod server;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine as _;
use jiff::{SignedDuration, Timestamp};
use sha2::Digest as _;
use wiremock::MockServer;
use wiremock::http::HeaderMap;

pub const BUCKET: &str = "artifacts";
pub const ACCOUNT: &str = "111122223333";
pub const ALWAYS: usize = usize::MAX;

#[derive(Clone)]
pub struct FakeS3 {
    server: Arc<MockServer>,
    state: Arc<Mutex<State>>,
    bucket: String,
}

#[derive(Default)]
struct State {
    options: Options,
    /// Each key's versions, oldest first. None is a delete marker.
    objects: BTreeMap<(String, String), Vec<Option<Object>>>,
    /// By name, or `name:version`.
    functions: BTreeMap<String, Function>,
    /// The hash of each layer version's code, by ARN.
    layers: BTreeMap<String, String>,
    faults: Vec<Rule>,
    calls: Vec<Call>,
}

#[derive(Default)]
pub struct Options {
    pub versioned: bool,
    pub no_such_bucket: bool,
    /// Like moto: neither check nor return checksums.
    pub no_checksums: bool,
    /// Redirect requests that are signed for any other region.
    pub region: Option<&'static str>,
    /// IAM actions to refuse, such as `s3:ListBucket`.
    pub denied: Vec<&'static str>,
}

#[derive(Clone)]
pub struct Object {
    pub bytes: Vec<u8>,
    pub modified: Timestamp,
    pub checksum: Option<String>,
    /// More headers for HEAD and GET, such as `x-amz-storage-class`.
    pub headers: Vec<(&'static str, &'static str)>,
}

#[derive(Clone, Default)]
pub struct Function {
    /// As Lambda spells it: base64 for a zip, hex for an image.
    pub code_sha256: String,
    /// How many more reads see an update in progress.
    pub busy_for: usize,
    /// Why the last update failed.
    pub failure: Option<String>,
    pub layers: Vec<String>,
    /// It can be read by its ARN, but is in no list.
    pub in_other_account: bool,
}

#[derive(Clone)]
pub enum Fault {
    /// Answer with this status and error code.
    Error(u16, &'static str),
    /// Close the connection and do nothing.
    Disconnect,
    /// Do what was asked, then close the connection without a reply.
    LoseReply,
    /// Do nothing, and never reply.
    Hang,
    /// Let another writer store these bytes under the key first.
    Race(Vec<u8>),
}

struct Rule {
    method: String,
    key_part: String,
    times: usize,
    fault: Fault,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// The IAM action that it needs.
    pub action: &'static str,
    pub bucket: String,
    /// A list's prefix, or the path of a call to Lambda.
    pub key: String,
    pub headers: HeaderMap,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The region that it was signed for.
    pub fn region(&self) -> &str {
        let signature = self.header("authorization").unwrap_or_default();
        signature.split('/').nth(2).unwrap_or_default()
    }
}

impl Object {
    fn new(bytes: Vec<u8>) -> Self {
        Self {
            checksum: Some(sha256_base64(&bytes)),
            modified: Timestamp::now(),
            headers: Vec::new(),
            bytes,
        }
    }
}

impl State {
    fn versions(&mut self, bucket: &str, key: &str) -> &mut Vec<Option<Object>> {
        self.objects.entry((bucket.into(), key.into())).or_default()
    }

    /// Returns the new version's number.
    fn write(&mut self, bucket: &str, key: &str, object: Option<Object>) -> usize {
        let versioned = self.options.versioned;
        let versions = self.versions(bucket, key);
        if !versioned {
            versions.clear();
        }
        versions.push(object);
        versions.len()
    }

    fn current<'a>(&'a self, bucket: &'a str) -> impl Iterator<Item = (&'a String, &'a Object)> {
        let all = self.objects.iter().filter(move |(at, _)| at.0 == bucket);
        all.filter_map(|((_, key), versions)| Some((key, versions.last()?.as_ref()?)))
    }
}

impl FakeS3 {
    pub async fn start() -> Self {
        let state = Arc::default();
        Self {
            server: Arc::new(server::start(&state).await),
            state,
            bucket: BUCKET.to_owned(),
        }
    }

    pub fn url(&self) -> String {
        self.server.uri()
    }

    /// For `Sandbox::set_all`. The test names the bucket.
    pub fn env(&self) -> [(&'static str, String); 2] {
        let few_retries = ("AWS_MAX_ATTEMPTS", "3".to_owned());
        [("AWS_ENDPOINT_URL", self.url()), few_retries]
    }

    /// The same server, seen through another bucket.
    pub fn bucket(&self, name: &str) -> Self {
        Self {
            bucket: name.to_owned(),
            ..self.clone()
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn configure(&self, change: impl FnOnce(&mut Options)) {
        change(&mut self.state().options);
    }

    /// Overwrites, as someone with other tools could.
    pub fn put(&self, key: &str, bytes: impl Into<Vec<u8>>) {
        let object = Object::new(bytes.into());
        self.state().write(&self.bucket, key, Some(object));
    }

    pub fn delete(&self, key: &str) {
        self.state().write(&self.bucket, key, None);
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut state = self.state();
        let current = state.versions(&self.bucket, key).last()?.as_ref()?;
        Some(current.bytes.clone())
    }

    #[track_caller]
    pub fn edit(&self, key: &str, change: impl FnOnce(&mut Object)) {
        let mut state = self.state();
        let current = state.versions(&self.bucket, key).last_mut();
        change(current.and_then(Option::as_mut).expect("an object to edit"));
    }

    /// Makes every object whose key begins with `prefix` older.
    pub fn age(&self, prefix: &str, by: SignedDuration) {
        for key in self.keys(prefix) {
            self.edit(&key, |object| object.modified -= by);
        }
    }

    /// Sorted.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let state = self.state();
        let keys = state.current(&self.bucket).map(|(key, _)| key.clone());
        keys.filter(|key| key.starts_with(prefix)).collect()
    }

    /// How many versions hold bytes.
    pub fn version_count(&self, key: &str) -> usize {
        let mut state = self.state();
        state.versions(&self.bucket, key).iter().flatten().count()
    }

    /// Makes a function run the zip with this `source_code_hash`.
    pub fn set_live_code(&self, function: &str, code_sha256: &str) {
        self.edit_function(function, |live| live.code_sha256 = code_sha256.to_owned());
    }

    /// Creates the function if need be. `name:3` is a published version.
    pub fn edit_function(&self, name: &str, change: impl FnOnce(&mut Function)) {
        change(self.state().functions.entry(name.to_owned()).or_default());
    }

    /// Returns the ARN of the layer's version 1.
    pub fn publish_layer(&self, name: &str, code_sha256: &str) -> String {
        let arn = format!("arn:aws:lambda:us-east-1:{ACCOUNT}:layer:{name}:1");
        self.state().layers.insert(arn.clone(), code_sha256.into());
        arn
    }

    /// Spoils the next calls with this method (`*` for any) whose key contains `key_part`.
    pub fn fail(&self, method: &str, key_part: &str, times: usize, fault: Fault) {
        self.state().faults.push(Rule {
            method: method.to_owned(),
            key_part: key_part.to_owned(),
            times,
            fault,
        });
    }

    pub fn clear_faults(&self) {
        self.state().faults.clear();
    }

    /// Every call to any bucket since the last [`Self::take_calls`].
    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.clone()
    }

    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.state().calls)
    }

    pub fn count(&self, method: &str) -> usize {
        self.calls().iter().filter(|c| c.method == method).count()
    }
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(sha2::Sha256::digest(bytes))
}

pub fn sha256_base64(bytes: impl AsRef<[u8]>) -> String {
    base64::engine::general_purpose::STANDARD.encode(sha2::Sha256::digest(bytes))
}
