//! Dependencies as names and versions, without hiding anything else.

use super::{Files, diff, files, listed, node_module, pair, wheel, zip};

/// The lines under `Dependencies`, and the files listed.
fn compare(old: &[Files], new: &[Files]) -> (Vec<String>, Vec<String>) {
    let (a, b) = (zip(&old.concat()), zip(&new.concat()));
    let text = pair(&a, &b)
        .run(&["diff", "a.zip", "b.zip"])
        .success()
        .stdout;
    let lines = text
        .lines()
        .skip_while(|line| *line != "Dependencies")
        .skip(1);
    (
        lines.map(str::to_owned).collect(),
        listed(&diff(&a, &b, &[])),
    )
}

#[test]
fn python_packages_stand_for_their_files_in_functions_and_layers() {
    for root in ["", "python/lib/python3.13/site-packages/"] {
        let bytecode = format!("{root}six_lib/__pycache__/m1.cpython-313.pyc");
        let own = format!("{root}Py_Yaml_lib/not_in_record.py");
        let (dependencies, paths) = compare(
            &[
                wheel(root, "Py_Yaml", "5.4"),
                wheel(root, "six", "1.16"),
                wheel(root, "same", "1"),
                files(&[(&bytecode, "")]),
            ],
            &[
                wheel(root, "Py_Yaml", "6.0"),
                wheel(root, "idna", "3.7"),
                wheel(root, "same", "1"),
                files(&[(&own, "")]),
            ],
        );
        assert_eq!(
            dependencies,
            [
                "+ idna 3.7 added",
                "~ py-yaml 5.4 → 6.0",
                "- six 1.16 removed"
            ]
        );
        assert_eq!(paths, [format!("added {own}")]);
    }
}

#[test]
fn a_package_without_its_record_is_known_by_its_folder() {
    let stripped = |version| {
        let metadata = format!("attrs-{version}.dist-info/METADATA");
        files(&[
            (&metadata, ""),
            ("attrs/a.py", version),
            ("app.py", version),
        ])
    };
    let (dependencies, paths) = compare(&[stripped("1")], &[stripped("2")]);
    assert_eq!(dependencies, ["~ attrs 1 → 2"]);
    assert_eq!(paths, ["changed app.py"]);
}

#[test]
fn node_packages_may_be_scoped_nested_or_present_twice() {
    let tree = |sdk, debug| {
        [
            node_module("node_modules/@aws-sdk/client-s3", sdk),
            node_module("node_modules/debug", "4.3.0"),
            node_module("node_modules/express", "5.0.0"),
            node_module("node_modules/express/node_modules/debug", debug),
            files(&[("index.js", sdk), ("node_modules/loose/x.js", sdk)]),
        ]
    };
    let (dependencies, paths) = compare(&tree("3.1.0", "2.6.8"), &tree("3.2.0", "2.6.9"));
    assert_eq!(
        dependencies,
        [
            "~ @aws-sdk/client-s3 3.1.0 → 3.2.0",
            "~ debug 2.6.8 → 2.6.9"
        ]
    );
    assert_eq!(
        paths,
        ["changed index.js", "changed node_modules/loose/x.js"]
    );
}

#[test]
fn an_edit_to_a_dependency_that_keeps_its_version_is_shown() {
    let old = [
        wheel("", "six", "1.16"),
        node_module("node_modules/ms", "2.1.3"),
    ];
    let mut new = old.clone();
    new.iter_mut().for_each(|package| package[0].1.push(b'!'));
    let (dependencies, paths) = compare(&old, &new);
    assert_eq!(dependencies, [""; 0]);
    assert_eq!(
        paths,
        ["changed node_modules/ms/lib/m0.js", "changed six_lib/m0.py"]
    );

    new[1][..20].iter_mut().for_each(|file| file.1.push(b'!'));
    assert_eq!(compare(&old, &new).0, ["~ ms 2.1.3 with 20 files changed"]);
}

#[test]
fn all_files_lists_those_of_dependencies_too() {
    let [a, b] = ["1.0.0", "2.0.0"].map(|version| zip(&node_module("node_modules/ms", version)));
    let all = diff(&a, &b, &["--all-files"]);
    assert_eq!(listed(&all).len(), 21);
    let expected = serde_json::json!([
        {"ecosystem": "node", "name": "ms", "before": ["1.0.0"], "after": ["2.0.0"], "files": 21}
    ]);
    assert_eq!(all["dependencies"], expected);
}
