//! Functions made of real packages, good and broken. Each good one returns `{"ok": ...}`.

pub struct Package {
    pub name: &'static str,
    pub runtime: &'static str,
    /// In the function's folder; those in `layer/` go into a layer.
    pub files: Vec<(&'static str, String)>,
    pub settings: &'static str,
    /// A package that Lambda's runtime has besides boto3.
    pub in_runtime: Option<&'static str>,
    /// How the start check's verdict begins.
    pub verdict: &'static str,
}

const STARTS: &str = "starts";
const PYTHON_IMPORT: &str = "fails: Runtime.ImportModuleError: Unable to import module 'app'";
const NO_XRAY: &str = "fails: Runtime.ImportModuleError: Unable to import module 'app': No module named 'aws_xray_sdk'";
const NODE_IMPORT: &str = "fails: Runtime.ImportModuleError: Error: Cannot find module";
const SYNTAX: &str = "fails: Runtime.UserCodeSyntaxError";
const NO_HANDLER: &str = "fails: Runtime.HandlerNotFound";

fn python(name: &'static str, requirements: &str, load: &str, ok: &str) -> Package {
    let code = format!("{load}\n\ndef handler(event, context):\n    return {{'ok': {ok}}}\n");
    let mut files = vec![("app.py", code)];
    if !requirements.is_empty() {
        files.push(("requirements.txt", requirements.replace(' ', "\n")));
    }
    Package {
        name,
        runtime: "python3.13",
        files,
        settings: "",
        in_runtime: None,
        verdict: STARTS,
    }
}

/// `dependencies` are the members of that object in `package.json`.
fn node(
    name: &'static str,
    file: &'static str,
    dependencies: &str,
    load: &str,
    ok: &str,
) -> Package {
    let export = match file.ends_with(".mjs") {
        true => "export const handler",
        false => "exports.handler",
    };
    let mut files = vec![(
        file,
        format!("{load}\n{export} = async () => ({{ ok: {ok} }});\n"),
    )];
    if !dependencies.is_empty() {
        files.push((
            "package.json",
            format!(r#"{{"dependencies": {{{dependencies}}}}}"#),
        ));
    }
    Package {
        name,
        runtime: "nodejs24.x",
        files,
        settings: "",
        in_runtime: None,
        verdict: STARTS,
    }
}

impl Package {
    fn gives(self, verdict: &'static str) -> Self {
        Self { verdict, ..self }
    }

    fn on(self, runtime: &'static str) -> Self {
        Self { runtime, ..self }
    }

    fn set(self, settings: &'static str) -> Self {
        Self { settings, ..self }
    }

    fn beside(self, package: &'static str) -> Self {
        let in_runtime = Some(package);
        Self { in_runtime, ..self }
    }

    fn with(mut self, path: &'static str, text: &str) -> Self {
        self.files.retain(|(other, _)| *other != path);
        self.files.push((path, text.to_owned()));
        self
    }
}

#[rustfmt::skip]
pub fn in_python() -> Vec<Package> {
    let pydantic = "from pydantic import TypeAdapter";
    let powertools = "aws-lambda-powertools==3.15.0 jmespath==1.0.1 typing-extensions==4.14.0";
    let durable = "from aws_durable_execution_sdk_python import durable_execution\nother = durable_execution(lambda e, c: 1)";
    let table = "import boto3\nfrom botocore.exceptions import ClientError\ntable = boto3.resource('dynamodb').Table('t')";
    vec![
        python("pydantic", "pydantic==2.11.7", pydantic, "TypeAdapter(int).validate_python('3')"),
        python("cryptography", "cryptography==45.0.5", "from cryptography.fernet import Fernet", "len(Fernet.generate_key())"),
        python("psycopg2", "psycopg2-binary==2.9.10", "import psycopg2", "psycopg2.apilevel"),
        python("pandas", "pandas==2.3.1 numpy==2.3.1", "import pandas", "int(pandas.Series([1, 2]).sum())").set("exclude = ['**/tests/']"),
        python("requests", "requests==2.32.4", "import requests", "requests.codes.ok"),
        python("python-layer", "", "import yaml", "yaml.safe_load('[1]')").with("layer/requirements.txt", "pyyaml==6.0.2"),
        python("boto3", "", table, "1"),
        python("cgi-on-3-12", "", "import cgi", "cgi.parse_header('a; b=c')").on("python3.12"),
        python("cgi-on-3-13", "", "import cgi", "1").gives(PYTHON_IMPORT),
        python("old-feedparser", "feedparser==6.0.10", "import feedparser", "1").set("allow_sdist = ['sgmllib3k']").gives(PYTHON_IMPORT),
        python("new-syntax", "", "type Pair[T = int] = tuple[T, T]", "1").on("python3.12").gives(SYNTAX),
        python("pydantic-without-core", "pydantic==2.11.7", pydantic, "1").set("exclude = ['*.so']").gives(PYTHON_IMPORT),
        python("psycopg2-without-libpq", "psycopg2-binary==2.9.10", "import psycopg2", "1").set("exclude = ['libpq*']").gives(PYTHON_IMPORT),
        python("python-dev-dependency", "", &format!("{table}\nimport pytest"), "1").with("requirements-dev.txt", "pytest").gives(PYTHON_IMPORT),
        python("python-no-handler", "", "", "1").with("app.py", "def lambda_handler(e, c): pass").gives(NO_HANDLER),
        python("python-variable", "", "import os\nt = os.environ['TABLE']", "t").gives("not proved: it wants the variable TABLE"),
        python("local-only-import", "", "import os\nif not os.getenv('TABLE'):\n    import dotenv", "1").gives("not proved: it may want the variable TABLE"),
        python("urllib3", "", "import urllib3", "1").gives("not proved: it needs urllib3, which Lambda's runtime provides"),
        python("behind-urllib3", "", "import urllib3\nimport requests", "1").gives(PYTHON_IMPORT),
        python("durable-sdk", "", durable, "1").beside("aws-durable-execution-sdk-python==3.0.1").gives("not proved: it needs aws_durable_execution_sdk_python"),
        python("powertools", powertools, "from aws_lambda_powertools import Logger\nlogger = Logger()", "logger.service"),
        python("powertools-without-xray", powertools, "from aws_lambda_powertools import Logger, Tracer\nlogger = Logger()\ntracer = Tracer()", "1").gives(NO_XRAY),
        python("behind-powertools", &format!("{powertools} aws-xray-sdk==2.14.0"), "from aws_lambda_powertools import Tracer\ntracer = Tracer()\nimport requests", "1").set("exclude = ['/botocore*/']").gives(PYTHON_IMPORT),
        python("library-of-the-machine", "", "import ctypes\nctypes.CDLL('libtinfo.so.6')", "1").gives("not proved: it loads libtinfo.so.6 from this machine"),
    ]
}

#[rustfmt::skip]
pub fn in_node() -> Vec<Package> {
    let (sharp, zod, nanoid) = (r#""sharp": "0.34.3""#, r#""zod": "3.25.76""#, r#""nanoid": "5.1.5""#);
    let sdk = r#"import { DynamoDBClient as Client } from "@aws-sdk/client-dynamodb"; const client = new Client({});"#;
    let esbuild = "command = 'npm ci --ignore-scripts && node_modules/esbuild/bin/esbuild app.ts --bundle \
                   --platform=node --external:@aws-sdk/* --outdir=\"$LAMBDASEAL_OUT\"'";
    let bundler = r#""esbuild": "0.25.8""#;
    let bundled = format!("import {{ z }} from 'zod'; {sdk}");
    let callback = "exports.handler = (event, context, done) => done(null, { ok: 1 });";
    vec![
        node("sharp", "app.js", sharp, "const sharp = require('sharp');", "sharp.versions.sharp"),
        node("bcrypt-6", "app.js", r#""bcrypt": "6.0.0""#, "const bcrypt = require('bcrypt');", "bcrypt.hashSync('a', 4).length").on("nodejs22.x"),
        node("top-level-await", "app.mjs", nanoid, "const { nanoid } = await import('nanoid');", "nanoid().length"),
        node("await-on-22", "app.mjs", "", "const n = await Promise.resolve(2);", "n").on("nodejs22.x"),
        node("node-layer", "app.js", "", "const { z } = require('zod');", "z.string().parse('a')").with("layer/package.json", &format!(r#"{{"dependencies": {{{zod}}}}}"#)),
        node("bundle", "app.ts", r#""zod": "3.25.76", "esbuild": "0.25.8""#, &bundled, "z.number().parse(1)").set(esbuild),
        node("bundled-sharp", "app.ts", &format!("{sharp}, {bundler}"), "const sharp = require('sharp');", "sharp.versions.sharp").set("build = 'esbuild'"),
        node("bundled-import-meta", "app.ts", bundler, "", "").with("app.ts", "const at = new URL(import.meta.url); export const handler = async () => ({ ok: at.protocol });").set("build = 'esbuild'"),
        node("sdk-v3", "app.mjs", "", sdk, "1"),
        node("sdk-with-comments", "app.mjs", "", "import { /* {} */ 'DynamoDB' as D } /* */ from '@aws-sdk/client-dynamodb'; new D({});", "1"),
        node("local-only-dynamic-import", "app.mjs", "", "if (!process.env.TABLE) await import('dotenv');", "1").gives("not proved: it may want the variable TABLE"),
        node("behind-smithy", "app.js", "", "require('@smithy/types'); require('zod');", "1").gives(NODE_IMPORT),
        node("callback-on-22", "app.js", "", "", "").with("app.js", callback).on("nodejs22.x"),
        node("callback-on-24", "app.js", "", "", "").with("app.js", callback).gives("fails: Runtime.CallbackHandlerDeprecated"),
        node("bcrypt-5", "app.js", r#""bcrypt": "5.1.1""#, "const bcrypt = require('bcrypt');", "1").gives(NODE_IMPORT),
        node("prisma", "app.js", r#""@prisma/client": "6.19.0""#, "const { PrismaClient } = require('@prisma/client');", "1").set("exclude = ['*.wasm-base64.*', '*.map']").gives(NODE_IMPORT),
        node("sharp-without-libvips", "app.js", sharp, "const sharp = require('sharp');", "1").set("exclude = ['libvips-cpp*']").gives("fails: Error: Could not load the \"sharp\" module"),
        node("node-dev-dependency", "app.mjs", "", "import 'zod';", "1").with("package.json", &format!(r#"{{"devDependencies": {{{zod}}}}}"#)).gives("fails: Error: Cannot find package 'zod'"),
        node("sdk-v2", "app.js", "", "const AWS = require('aws-sdk');", "1").on("nodejs22.x").gives(NODE_IMPORT),
        node("require-of-esm", "app.js", nanoid, "const { nanoid } = require('nanoid');", "1").on("nodejs22.x").gives("fails: Error: require() of ES Module"),
        node("import-in-commonjs", "app.js", "", "import fs from 'node:fs';", "1").gives(SYNTAX),
        node("node-no-handler", "app.mjs", "", "", "").with("app.mjs", "export default async () => 1;").gives(NO_HANDLER),
        node("json-of-a-variable", "app.js", "", "const t = JSON.parse(process.env.TABLE && '1');", "t").gives("not proved: it may want the variable TABLE"),
    ]
}
