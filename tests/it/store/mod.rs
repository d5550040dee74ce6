//! The store, through `package`.

mod connection;
mod existing;
mod lambda;
mod local;
mod permissions;
mod regions;
mod writes;

use serde_json::Value;

use crate::support::s3::{BUCKET, FakeS3};
use crate::support::sandbox::{Run, Sandbox};

/// One function, a bucket, and the key and bytes that `package` will give it.
struct Scene {
    sandbox: Sandbox,
    s3: FakeS3,
    key: String,
    zip: Vec<u8>,
}

const PACKAGE: [&str; 5] = ["package", "code", "--name", "orders", "--json"];

fn function() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("code/app.py", "def handler(event, context):\n    pass\n");
    sandbox
}

fn artifact(run: Run) -> Value {
    run.success().json()["artifacts"]["orders"].clone()
}

impl Scene {
    async fn new() -> Self {
        let mut sandbox = function();
        let built = artifact(sandbox.run(&PACKAGE));
        let key = built["key"].as_str().unwrap().to_owned();
        let zip = std::fs::read(sandbox.path(".lambdaseal/store").join(&key)).unwrap();
        std::fs::remove_dir_all(sandbox.path(".lambdaseal")).unwrap();
        let s3 = FakeS3::start().await;
        sandbox.set_all(s3.env());
        sandbox.set("LAMBDASEAL_BUCKET", BUCKET);
        Self {
            sandbox,
            s3,
            key,
            zip,
        }
    }

    fn package(&self, flags: &[&str]) -> Run {
        self.sandbox.run(&[&PACKAGE, flags].concat())
    }

    /// Packages, and asserts that the key then holds the zip.
    #[track_caller]
    fn stores(&self) -> Value {
        let stored = artifact(self.package(&[]));
        assert_eq!(self.s3.get(&self.key).as_ref(), Some(&self.zip));
        stored
    }

    /// Packages, and asserts that it fails with advice and hands nothing on.
    #[track_caller]
    fn fails(&self, code: i32, flags: &[&str]) -> Run {
        let run = self.package(flags).exits(code).says("help: ");
        assert!(
            !self
                .sandbox
                .path(".lambdaseal/artifacts.tfvars.json")
                .exists()
        );
        run
    }

    /// The methods of the calls since this was last asked.
    fn methods(&self) -> String {
        let calls = self.s3.take_calls().into_iter();
        calls.map(|call| call.method).collect::<Vec<_>>().join(" ")
    }
}
