//! Real tools in a sandbox, and AWS emulators on loopback.

mod act;
mod aws;
pub mod languages;
#[allow(dead_code)]
mod repository;
pub mod scanners;
mod server;
mod tools;

pub use act::act;
pub use aws::{Aws, minio, moto, moto_with};
#[allow(unused_imports)]
pub use repository::{Merge, Object, Repository};
pub use server::Server;
pub use tools::{installed, prefer_tools, sandbox};

/// The AWS provider. Endpoint and credentials come from the sandbox's environment.
pub const PROVIDER: &str = r#"
provider "aws" {
  s3_use_path_style = true
}
"#;

/// State in S3, with its lock beside it.
pub fn backend(bucket: &str, key: &str) -> String {
    format!(
        r#"
terraform {{
  backend "s3" {{
    bucket         = "{bucket}"
    key            = "{key}"
    use_lockfile   = true
    use_path_style = true

    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }}
}}
"#
    )
}

/// Waits for an SDK call, from a plain test or an async one.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    use std::sync::LazyLock;
    use tokio::runtime::Runtime;

    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join().unwrap())
}

#[test]
fn each_emulator_is_private_to_its_test() {
    for start in [moto, minio] {
        let (first, second) = (start(), start());
        first.create_bucket("shared-name");
        second.create_bucket("shared-name");
        first.put("shared-name", "key", "bytes");
        assert_eq!(first.keys("shared-name"), ["key"]);
        assert_eq!(first.get("shared-name", "key"), b"bytes");
        assert_eq!(second.keys("shared-name"), [""; 0]);
    }
}
