//! What each loader gives a handler, and what it makes of one that misbehaves.

use serde_json::json;

use super::{assert_verdict, configure, project, sandbox};
use crate::rig;

#[test]
fn each_language_gets_its_event_context_and_layer() {
    let python = "from shared import word\ndef run(e, c):\n    \
                  return [e, word, c.function_name, c.get_remaining_time_in_millis() > 0]";
    let node = "import { word } from 'shared';\n\
                export const run = async (e, c) => [e, word, c.functionName, c.getRemainingTimeInMillis() > 0];";
    let ruby = "require 'shared'\nmodule Shop\n  def self.run(event:, context:) = \
                [event, WORD, context.function_name, context.get_remaining_time_in_millis > 0]\nend";
    let package = (
        "nodejs/node_modules/shared/index.js",
        "exports.word = 'layer';",
    );
    for (runtime, handler, file, (path, text)) in [
        (
            "python3.13",
            "app.run",
            ("app.py", python),
            ("python/shared.py", "word = 'layer'"),
        ),
        ("nodejs22.x", "app.run", ("app.mjs", node), package),
        ("nodejs24.x", "app.run", ("app.mjs", node), package),
        (
            "ruby3.4",
            "app.Shop.run",
            ("app.rb", ruby),
            ("ruby/lib/shared.rb", "WORD = 'layer'"),
        ),
    ] {
        let mut sandbox = project(runtime, handler, &[file]);
        configure(
            &sandbox,
            runtime,
            handler,
            "layers = ['l']\n[layers.l]\nsource = 'l'",
        );
        sandbox
            .write(&format!("l/{path}"), text)
            .write("event.json", r#"{"é": 1}"#);
        for plain in ["", "1"] {
            sandbox.set("LAMBDASEAL_NO_NAMESPACES", plain);
            let run = sandbox
                .run(&["invoke", "api", "--event", "event.json"])
                .success();
            assert_eq!(
                run.json(),
                json!([{"é": 1}, "layer", "api", true]),
                "{runtime}"
            );
        }
    }
}

#[test]
fn each_placeholders_error_is_seen_through_invoke() {
    let message = "This is a lambdaseal placeholder. No code has been deployed yet.";
    for (runtime, handler, expected) in [
        ("python3.13", "pkg.app.run", message),
        ("nodejs22.x", "src/app.routes.get", message),
        ("nodejs24.x", "app.run", message),
        ("ruby3.4", "app.Shop::Api.call", message),
        ("provided.al2023", "any", message),
        (
            "java21",
            "shop.Api::run",
            "the class `shop.Api` is not in the zip",
        ),
        (
            "dotnet8",
            "Shop::Shop.Api::Run",
            "`Shop.dll` is not in the zip",
        ),
    ] {
        let sandbox = sandbox();
        let config = format!(
            "[functions.api]\nplaceholder = true\nruntime = '{runtime}'\nhandler = '{handler}'"
        );
        sandbox.write("lambdaseal.toml", config);
        let run = sandbox.run(&["invoke", "api"]).exits(1).says(expected);
        if expected == message && handler != "any" {
            assert_eq!(run.json()["errorMessage"], message);
            run.says("Start: ").says("`api` returned an error");
        }
    }
}

#[test]
fn ruby_gets_the_three_verdicts() {
    for (load, expected) in [
        ("require 'bigdecimal'; require 'csv'", "starts"),
        (
            "require 'nokogiri'",
            "fails: Init<LoadError>: cannot load such file -- nokogiri",
        ),
        ("ENV['STAGE']\nrequire 'csv'\nrequire 'nokogiri'", "fails"),
        ("def (", "fails: Init<SyntaxError>"),
        ("require 'aws-sdk-s3'", "not proved: it needs aws-sdk-s3"),
        (
            "ENV.fetch('TABLE')",
            "not proved: it wants the variable TABLE",
        ),
        (
            "require 'pry' unless ENV['STAGE']",
            "not proved: it may want the variable STAGE",
        ),
        ("return", "fails: Init<Lambdaseal::HandlerNotFound>"),
    ] {
        let code = format!("{load}\ndef run(event:, context:) = 1\n");
        assert_verdict(
            &project("ruby3.4", "app.run", &[("app.rb", &code)]),
            expected,
        );
    }
}

#[test]
fn a_request_through_the_runtimes_sdk_is_not_proved() {
    let python = "import boto3\nsecret = boto3.client('ssm').get_parameter(Name='a')";
    let node = "import { SSMClient, GetParameterCommand } from '@aws-sdk/client-ssm';\n\
                await new SSMClient().send(new GetParameterCommand({ Name: 'a' }));";
    for (runtime, file, call) in [
        (
            "python3.13",
            ("app.py", python),
            "boto3.client().get_parameter",
        ),
        (
            "nodejs24.x",
            ("app.mjs", node),
            "@aws-sdk/client-ssm.SSMClient.send",
        ),
    ] {
        let expected = format!("not proved: it calls {call} while it loads");
        assert_verdict(&project(runtime, "app.run", &[file]), &expected);
    }
}

#[test]
fn with_the_sdk_and_credentials_a_function_calls_aws() {
    let aws = rig::minio();
    aws.create_bucket("orders");
    let code = "import boto3\nrun = lambda e, c: [b['Name'] for b in boto3.client('s3').list_buckets()['Buckets']]";
    let mut sandbox = project("python3.13", "app.run", &[("app.py", code)]);
    sandbox.set("AWS_ENDPOINT_URL", aws.endpoint());
    let sdk = rig::installed("runtime-clients/clients/boto3");
    let args = [
        "invoke",
        "api",
        "--sdk",
        sdk.to_str().unwrap(),
        "--aws-credentials",
    ];
    sandbox
        .run(&args[..2])
        .exits(1)
        .says("needs the AWS SDK")
        .says("--sdk");
    sandbox.run(&args[..4]).exits(1).says("NoCredentialsError");
    assert_eq!(sandbox.run(&args).success().json(), json!(["orders"]));
}

#[test]
fn the_sdk_is_asked_for_only_when_its_stand_in_was_called() {
    let send = "new (require('@aws-sdk/client-s3').S3Client)().send({})";
    for (code, is_asked) in [
        (format!("{send}; exports.run = async () => 1"), true),
        (
            format!(
                "exports.run = async () => {{ try {{ {send} }} catch {{ throw Error('own') }} }}"
            ),
            true,
        ),
        (
            "exports.run = async () => { throw Error('needs the AWS SDK') }".into(),
            false,
        ),
    ] {
        let sandbox = project("nodejs24.x", "app.run", &[("app.js", &code)]);
        let run = sandbox
            .run(&["invoke", "api"])
            .exits(1)
            .never_says("diagnosis");
        assert_eq!(run.log().contains("`--sdk`"), is_asked, "{code}");
    }
}

#[test]
fn no_way_to_import_the_runtimes_sdk_is_a_failure() {
    let passes_on = ("sdk.mjs", "export /* all */ * from '@aws-sdk/client-s3';");
    for (load, expected) in [
        (
            "import * as s3 from '@aws-sdk/client-s3'; new s3.S3Client();",
            "starts",
        ),
        (
            "import s3 from '@aws-sdk/client-s3'; new s3.S3();",
            "starts",
        ),
        (
            "const { S3 } = await import('@aws-sdk/client-s3'); new S3();",
            "starts",
        ),
        (
            "import { /* {} */ 'S3' as A } /* a note */ from '@aws-sdk/client-s3'; new A();",
            "starts",
        ),
        (
            "import s3, { S3, } from\n// a note\n'@aws-sdk/client-s3'; export { S3Client } from '@aws-sdk/client-s3';",
            "starts",
        ),
        (
            "import * as s3 from '@aws-sdk/client-s3'; const { S3: A } = s3; new A();",
            "starts",
        ),
        (
            "await import('@aws-sdk/' + 'client-s3').then(({ S3 }) => new S3());",
            "starts",
        ),
        (
            "import { S3 } from './sdk.mjs';",
            "not proved: it needs @aws-sdk/client-s3",
        ),
        (
            "import '@smithy/signature-v4';",
            "not proved: it needs @smithy/signature-v4",
        ),
    ] {
        let code = format!("{load}\nexport const run = async () => 1;");
        let files = [("app.mjs", code.as_str()), passes_on];
        assert_verdict(&project("nodejs24.x", "app.run", &files), expected);
    }
}

#[test]
fn an_import_that_lambda_may_resolve_otherwise_is_not_proved() {
    let wants = "not proved: it may want the variable STAGE";
    for load in [
        "importlib.import_module(f'settings_{stage}')",
        "sys.path.append(stage)\nimport numpy",
    ] {
        let code = format!(
            "import importlib, os, sys\nstage = os.getenv('STAGE', 'x')\n{load}\nrun = print"
        );
        assert_verdict(
            &project("python3.13", "app.run", &[("app.py", &code)]),
            wants,
        );
    }
    let computed = "const stage = process.env.STAGE;\nexports.run = require(`./${stage}.js`);";
    assert_verdict(
        &project("nodejs24.x", "app.run", &[("app.js", computed)]),
        wants,
    );
    let newer = "export { addedLater as run } from 'node:util';";
    assert_verdict(
        &project("nodejs24.x", "app.run", &[("app.mjs", newer)]),
        "not proved: this machine's interpreter lacks a part",
    );
}

#[test]
fn ruby_finds_the_gems_in_its_zip_with_or_without_bundler() {
    let gems = "vendor/bundle/ruby/3.4.0";
    let [library, specification] = [
        "gems/greet-1.0/lib/greet.rb",
        "specifications/greet-1.0.gemspec",
    ]
    .map(|path| format!("{gems}/{path}"));
    for first in ["", "require 'bundler/setup'"] {
        let code = format!("{first}\nrequire 'greet'\ndef run(**) = GREETING");
        let files = [
            ("app.rb", code.as_str()),
            (&library, "GREETING = 'hello'"),
            (
                &specification,
                "Gem::Specification.new { |s| s.name = 'greet'; s.version = '1.0' }",
            ),
            ("Gemfile", "gem 'greet'"),
            (
                "Gemfile.lock",
                "GEM\n  specs:\n    greet (1.0)\n\nPLATFORMS\n  ruby\n\nDEPENDENCIES\n  greet\n",
            ),
        ];
        let sandbox = project("ruby3.4", "app.run", &files);
        configure(&sandbox, "ruby3.4", "app.run", "build = 'none'");
        assert_eq!(sandbox.run(&["invoke", "api"]).success().json(), "hello");
    }
}

#[test]
fn a_streamed_response_is_collected() {
    let code = "export const run = awslambda.streamifyResponse(async (event, stream, context) => \
                { stream.write('one '); stream.end('two'); });";
    let sandbox = project("nodejs24.x", "app.run", &[("app.mjs", code)]);
    assert_eq!(
        sandbox.run(&["invoke", "api"]).success().stdout,
        "one two\n"
    );
}

#[test]
fn pure_code_for_the_other_architecture_runs_and_binaries_need_its_interpreter() {
    let sandbox = project("python3.13", "app.run", &[("app.py", "run = print")]);
    configure(&sandbox, "python3.13", "app.run", "architecture = 'arm64'");
    assert_verdict(&sandbox, "starts");
    sandbox.write("api/requirements.txt", "pyyaml==6.0.2");
    assert_verdict(
        &sandbox,
        "not proved: it has binaries, and this machine has no Python 3.13 for Linux on arm64",
    );
}
