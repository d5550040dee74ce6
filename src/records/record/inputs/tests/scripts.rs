//! The files that a provisioner runs or uploads: an edit to one changes its input.

use super::differs;

/// Whether an edit to `file` changes the input of a provisioner with these settings.
fn script_differs(settings: &str, file: &str) -> bool {
    let files = format!(
        "locals {{ run = \"sh s/run.sh ${{t.b.id}}\" }}
         resource \"t\" \"a\" {{
           triggers = {{ script = \"s/run.sh\", dir = \"s\" }}
           provisioner \"p\" {{\n{settings}\n}}
         }}\n--- {file}\n@"
    );
    differs("t.a", "create", &files)
}

#[test]
fn a_file_that_a_provisioner_names_is_compared() {
    let settings = [
        r#"command = "s/run.sh""#,
        r#"command = "bash ./s/run.sh --fast>log 2>&1""#,
        r#"command = "${path.module}/s/run.sh ${self.id}""#,
        r#"command = "sh '${abspath(path.root)}/s/run.sh'; echo done""#,
        r#"command = "sh \"${path.cwd}\"/s/run.sh""#,
        r#"command = "$PWD/s/run.sh""#,
        r#"command = "bash -c \"s/run.sh now\"""#,
        r#"command = "cd s && ./run.sh""#,
        r#"command = "tool --hook=s/run.sh""#,
        r#"command = "curl -d @s/run.sh""#,
        r#"command = "sh <s/run.sh""#,
        r#"command = "pwsh .\\s\\run.sh""#,
        r#"command = format("%s/s/run.sh %s", path.module, self.id)"#,
        r#"command = join(" ", ["sh", "s/run.sh", self.id])"#,
        r#"command = t.b.ok ? "true" : "s/run.sh""#,
        r#"command = { a = "s/run.sh" }[t.b.id]"#,
        r#"command = "%{ for v in t.b.list }s/run.sh ${v};%{ endfor }""#,
        "command = local.run",
        "command = self.triggers.script",
        r#"command = "${self.triggers.dir}/run.sh""#,
        "command = <<-EOT\n  set -e\n  s/run.sh ${self.id}\n  EOT",
        "command = \"./run.sh\"\nworking_dir = \"${path.module}/s\"",
        "command = \"now\"\ninterpreter = [\"sh\", \"s/run.sh\"]",
        "command = \"sh $HOOK\"\nenvironment = { HOOK = \"s/run.sh\" }",
        r#"script = "s/run.sh""#,
        r#"scripts = ["other.sh", "s/run.sh"]"#,
        r#"source = "s/run.sh""#,
        r#"source = "${path.module}/s/""#,
    ];
    let missed = settings
        .iter()
        .filter(|text| !script_differs(text, "s/run.sh"));
    assert_eq!(missed.collect::<Vec<_>>(), [&""; 0]);
    for with_space in [
        r#"script = "my s/run it.sh""#,
        r#"command = "sh \"my s/run it.sh\" ${self.id}""#,
        r#"command = "sh my\\ s/run\\ it.sh""#,
    ] {
        assert!(script_differs(with_space, "my s/run it.sh"), "{with_space}");
    }
    // A script that was not there at the review.
    assert!(script_differs(r#"command = "sh run2.sh""#, "run@.sh"));
}

#[test]
fn a_file_that_it_only_writes_or_does_not_name_is_not() {
    for (settings, file) in [
        (r#"command = "echo ${self.id} >> s/log""#, "s/log"),
        (r#"command = "date 2>\"${path.module}/s/log\"""#, "s/log"),
        (r#"command = "ls . s && s/other.sh""#, "s/run.sh"),
        (r#"command = "echo ${self.id}""#, "s/run.sh"),
        ("source = t.b.path", "s/run.sh"),
        (r#"inline = ["s/run.sh"]"#, "s/run.sh"),
        (r#"destination = "s/run.sh""#, "s/run.sh"),
        (
            r#"command = "cat .lambdaseal/manifest.json""#,
            ".lambdaseal/manifest.json",
        ),
    ] {
        assert!(!script_differs(settings, file), "{settings}");
    }
}
