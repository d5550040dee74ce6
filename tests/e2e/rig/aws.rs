//! An AWS emulator for one test, and ways to look inside it that do not go through lambdaseal.

use std::path::Path;
use std::process::Command;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::{Credentials, SharedCredentialsProvider};

use super::server::Server;
use super::{block_on, tools};
use crate::support::sandbox::{Run, Sandbox};

/// The sandbox's dummy credentials.
const KEY: &str = "testing";
const SECRET: &str = "testing-secret";

/// Stops when dropped.
pub struct Aws(Server);

/// S3, IAM, Lambda, ECR and more. It neither checks nor returns S3 checksums.
pub fn moto() -> Aws {
    moto_with(&[])
}

/// With some of moto's own settings.
pub fn moto_with(settings: &[(&str, &str)]) -> Aws {
    Aws(Server::start(|port, dir| {
        let mut moto = Command::new(tools::installed("moto/bin/moto_server"));
        moto.env_clear().env("HOME", dir);
        moto.env("AWS_EC2_METADATA_DISABLED", "true");
        moto.envs(settings.iter().copied());
        moto.args(["-H", "127.0.0.1", "-p", &port.to_string()]);
        moto
    }))
}

/// S3 alone, with signatures, checksums and conditional writes enforced.
pub fn minio() -> Aws {
    Aws(Server::start(|port, dir| {
        let mut minio = Command::new(tools::installed("tools/bin/minio"));
        minio.env_clear().env("HOME", dir).envs([
            ("MINIO_ROOT_USER", KEY),
            ("MINIO_ROOT_PASSWORD", SECRET),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
        ]);
        minio.args(["server", "--address", &format!("127.0.0.1:{port}")]);
        minio.arg(dir.join("data"));
        minio
    }))
}

impl Aws {
    pub fn endpoint(&self) -> &str {
        &self.0.endpoint
    }

    /// A sandbox with the real tools, pointed at this emulator.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = tools::sandbox();
        sandbox.set("AWS_ENDPOINT_URL", self.endpoint());
        sandbox
    }

    /// For an SDK client, whose calls go through [`block_on`].
    pub fn config(&self) -> SdkConfig {
        let credentials = Credentials::new(KEY, SECRET, None, None, "test");
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"))
            .endpoint_url(self.endpoint())
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .build()
    }

    pub fn s3(&self) -> aws_sdk_s3::Client {
        let config = aws_sdk_s3::config::Builder::from(&self.config());
        aws_sdk_s3::Client::from_conf(config.force_path_style(true).build())
    }

    pub fn create_bucket(&self, bucket: &str) {
        block_on(self.s3().create_bucket().bucket(bucket).send()).unwrap();
    }

    pub fn put(&self, bucket: &str, key: &str, body: impl Into<Vec<u8>>) {
        let request = self.s3().put_object().bucket(bucket).key(key);
        block_on(request.body(body.into().into()).send()).unwrap();
    }

    /// Stores each file under its path in the folder.
    pub fn put_folder(&self, bucket: &str, folder: &Path) {
        for entry in walkdir::WalkDir::new(folder) {
            let path = entry.unwrap().into_path();
            if path.is_file() {
                let key = path.strip_prefix(folder).unwrap().to_str().unwrap();
                self.put(bucket, key, std::fs::read(&path).unwrap());
            }
        }
    }

    pub fn get(&self, bucket: &str, key: &str) -> Vec<u8> {
        let object = block_on(self.s3().get_object().bucket(bucket).key(key).send()).unwrap();
        block_on(object.body.collect()).unwrap().to_vec()
    }

    pub fn delete(&self, bucket: &str, key: &str) {
        block_on(self.s3().delete_object().bucket(bucket).key(key).send()).unwrap();
    }

    /// Every key in the bucket, in order.
    pub fn keys(&self, bucket: &str) -> Vec<String> {
        let pages = self.s3().list_objects_v2().bucket(bucket).into_paginator();
        let pages = block_on(pages.send().try_collect()).unwrap();
        let objects = pages.iter().flat_map(|page| page.contents());
        objects.map(|object| object.key.clone().unwrap()).collect()
    }

    /// A function's `CodeSha256`, in base64 like `source_code_hash`. None if there is no function.
    pub fn live_code(&self, function: &str) -> Option<String> {
        let lambda = aws_sdk_lambda::Client::new(&self.config());
        let reply = block_on(lambda.get_function().function_name(function).send());
        match reply.map_err(|error| error.into_service_error()) {
            Ok(found) => found.configuration.unwrap().code_sha256,
            Err(error) if error.is_resource_not_found_exception() => None,
            Err(error) => panic!("{error:?}"),
        }
    }

    /// Runs Python with `boto3` imported, for the services that we have no client for.
    /// Returns what it printed.
    #[track_caller]
    pub fn boto(&self, script: &str) -> String {
        let sandbox = self.sandbox();
        let mut python = sandbox.program(tools::installed("moto/bin/python"));
        python.env("AWS_DEFAULT_REGION", "us-east-1");
        python.args(["-c", &format!("import boto3\n{script}")]);
        Run::of(&mut python).success().stdout.trim().into()
    }

    /// moto's log, which has a line for each request.
    pub fn log(&self) -> String {
        self.0.log()
    }
}
