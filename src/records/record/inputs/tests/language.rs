//! The language's constructs, one by one: an edit that reaches an unknown value or a provisioner
//! changes its input, and an edit that cannot reach it does not.

use super::{differs, inputs};

/// Each is the value of `x` in `t.a`, and what else is in the configuration.
const ROUTES: &[(&str, &str, &str)] = &[
    ("literal", r#""${t.b.id}-@""#, ""),
    ("space in a string", r#""${t.b.id}@SPACE""#, ""),
    ("number past 2^53", "[t.b.id, 900719925474099@.0]", ""),
    ("negative number", "[t.b.id, -@]", ""),
    ("object key", "{ k@ = t.b.id }", ""),
    ("computed key", r#"{ (t.b.id) = @ }"#, ""),
    ("heredoc", "<<-EOT\n  ${t.b.id} @\n  EOT", ""),
    ("template if", r#""%{ if t.b.ok }a%{ else }@%{ endif }""#, ""),
    ("template for", r#""%{ for v in t.b.list }${v}@%{ endfor }""#, ""),
    ("unary operator", "-(t.b.n + @)", ""),
    ("unknown condition", "t.b.ok ? 0 : @", ""),
    ("known condition", "@ == 1 ? t.b.id : t.c.id", ""),
    ("function", "anyfunc@(t.b.id)", ""),
    ("provider function", "provider::aws::arn_build(t.b.id, @)", ""),
    ("expanded arguments", "max(t.b.n, [@]...)", ""),
    ("for over what is known", "[for v in [@] : v + t.b.n]", ""),
    ("for over what is not", "{ for k, v in t.b.map : k => v if v != @ }", ""),
    ("for with grouping", r#"{ for v in [@, t.b.n] : "k" => v... }"#, ""),
    (
        "for with an unknown condition",
        r#"try({ for v in ["k"] : v => 0 if other(@) }.k, 1)"#,
        "",
    ),
    ("coalesce", r#"coalesce(null, "", t.b.id, "@")"#, ""),
    ("splat", "local.l[*].n", "locals { l = [{ n = @ }, t.b] }"),
    ("index", "t.b.list[@]", ""),
    ("legacy index", "t.b.list.@", ""),
    ("unknown index", "local.m[t.b.id]", "locals { m = { a = 0, b = @ } }"),
    ("another resource", "t.b@.id", ""),
    ("try", "try(t.b.list[0], @)", ""),
    ("try of a list that may fail", "try([t.b.list[0]], [@])", ""),
    ("try of a missing key", "try(local.m.b, @)", "locals { m = { a = 0 } }"),
    ("lookup", r#"lookup({ a = 0 }, "b", @)"#, ""),
    ("merge", "merge({ a = 0 }, { a = @ }).a", ""),
    ("merge with an unknown", "merge({ a = @ }, t.b.map).a", ""),
    ("a set's order", r#"tolist(toset(["z", "@"]))[0]"#, ""),
    ("local", "local.a", "locals {\n a = local.b\n b = @\n}"),
    ("local by index", r#"local["a"]"#, "locals { a = @ }"),
    ("reference over lines", "(local\n.a)", "locals { a = @ }"),
    ("root variable", "var.given", ""),
    ("default", "var.v", "variable \"v\" { default = @ }"),
    ("type", "var.v", "variable \"v\" {\n type = object({ k@ = optional(any) })\n default = {}\n}"),
    (
        "optional attribute of a root variable",
        "var.empty.a",
        "variable \"empty\" { type = object({ a = optional(string, \"@\") }) }",
    ),
    (
        "optional attribute deep in a module's variable",
        "module.m.o",
        "module \"m\" {\n source = \"./m\"\n v = { k = [{}] }\n}\n--- m/main.tf
         variable \"v\" { type = map(list(object({ a = optional(string, \"@\") }))) }
         output \"o\" { value = var.v.k[0].a }",
    ),
    (
        "optional attribute of an unknown value",
        "module.m.o",
        "module \"m\" {\n source = \"./m\"\n v = t.b\n}\n--- m/main.tf
         variable \"v\" { type = object({ a = optional(string, \"@\") }) }
         output \"o\" { value = var.v.a }",
    ),
    (
        "default in place of null",
        "module.m.o",
        "module \"m\" {\n source = \"./m\"\n v = t.b.id\n}\n--- m/main.tf
         variable \"v\" {\n nullable = false\n default = @\n}\noutput \"o\" { value = var.v }",
    ),
    (
        "whole module",
        "jsonencode(module.m)",
        "module \"m\" { source = \"./m\" }\n--- m/main.tf\noutput \"o\" { value = @ }",
    ),
    (
        "module's for_each",
        r#"module.m["k"].o"#,
        "module \"m\" {\n source = \"./m\"\n for_each = { k = @ }\n v = each.value\n}\n--- m/main.tf
         variable \"v\" {}\noutput \"o\" { value = var.v }",
    ),
    (
        "module's count",
        "try(module.m[1].o, 0)",
        "module \"m\" {\n source = \"./m\"\n count = @\n}\n--- m/main.tf\noutput \"o\" { value = 1 }",
    ),
    (
        "module's enabled",
        "try(module.m.o, 0)",
        "module \"m\" {\n source = \"./m\"\n lifecycle { enabled = @ == 1 }\n}\n--- m/main.tf
         output \"o\" { value = 1 }",
    ),
    ("data source", "data.d.a.json", "data \"d\" \"a\" {\n statement { n = @ }\n}"),
    (
        "data source's for_each",
        "values(data.d.a)",
        "data \"d\" \"a\" {\n for_each = { k = @ }\n n = each.value\n}",
    ),
    (
        "dynamic block",
        "data.d.a.json",
        "data \"d\" \"a\" {\n dynamic \"s\" {\n for_each = [@]\n iterator = it
         content { n = it.value }\n }\n}",
    ),
    (
        "dynamic block over an unknown",
        "data.d.a.json",
        "data \"d\" \"a\" {\n dynamic \"s\" {\n for_each = t.b.l@\n content {}\n }\n}",
    ),
    ("ephemeral resource", "ephemeral.e.a.v", "ephemeral \"e\" \"a\" { n = @ }"),
    ("file", r#"file("${path.module}/f")"#, "--- f\n@"),
    ("digest of a file", r#"filesha256("f")"#, "--- f\n@"),
    ("file that appears", r#"fileexists("f1")"#, "--- f@\n"),
    ("fileset", r#"fileset(path.root, "d/**/*.txt")"#, "--- d/e/@.txt\n"),
    ("template file", r#"templatefile("f", { v = t.b.id })"#, "--- f\n${v} @"),
    ("template's variable", r#"templatefile("f", { v = @ })"#, "--- f\n${v}"),
    ("file in a template", r#"templatefile("f", t.b)"#, "--- f\n${file(\"g\")}\n--- g\n@"),
    ("decoded file", r#"yamldecode(file("f")).a"#, "--- f\na: @"),
    ("override file", "local.a", "locals { a = 0 }\n--- x_override.tf\nlocals { a = @ }"),
    ("override of the resource", "0", "--- override.tf\nresource \"t\" \"a\" { x = @ }"),
    (".tofu file", "local.a", "--- l.tf\nlocals { a = 0 }\n--- l.tofu\nlocals { a = @ }"),
    (".tf.json file", "local.a", "--- l.tf.json\n{\"locals\": {\"a\": \"${t.b.id}@\"}}"),
    (".tofu.json file", "local.a", "--- l.tofu.json\n{\"locals\": {\"a\": @}}"),
    (
        "type in JSON",
        "var.empty.a",
        "--- v.tf.json\n{\"variable\": {\"empty\": {\"type\": \"object({a = optional(number, @)})\"}}}",
    ),
    (
        "repeated block in JSON",
        "data.d.a.json",
        "--- d.tf.json\n{\"data\": {\"d\": {\"a\": {\"s\": {\"n\": @}, \"s\": {\"n\": 0}}}}}",
    ),
    ("syntax that cannot be read", "0", "--- new.tf\n?? @"),
    ("variable beside such syntax", "0", "--- new.tf\n??\n--- given\n"),
    ("circle", "local.a", "locals {\n a = local.a\n b = @\n}"),
];

/// Each is an address, its action, and the whole configuration.
const BLOCKS: &[(&str, &str, &str)] = &[
    ("t.a", "create", "resource \"t\" \"a\" {\n x { n = @ }\n}"),
    ("t.a", "create", "resource \"t\" \"a\" {\n dynamic \"x\" {\n for_each = [@]\n content { n = x.value }\n }\n}"),
    ("t.a[\"k\"]", "create", "resource \"t\" \"a\" {\n for_each = { k = @ }\n x = each.value\n}"),
    ("t.a[\"a\\\"$${b}\"]", "create", "resource \"t\" \"a\" {\n for_each = { \"a\\\"$${b}\" = @ }\n x = each.value\n}"),
    ("t.a[\"k\"]", "create", "resource \"t\" \"a\" {\n for_each = other({ k = @ })\n x = each.value\n}"),
    ("t.a[1]", "create", "resource \"t\" \"a\" {\n count = 2\n x = [0, @][count.index]\n}"),
    ("data.d.a", "read", "data \"d\" \"a\" { x = @ }"),
    ("output.o", "output", "output \"o\" { value = @ }"),
    ("action.f.a", "invoke", "action \"f\" \"a\" {\n config { x = @ }\n}"),
    (
        "module.m[\"k\"].t.a",
        "create",
        "module \"m\" {\n source = \"./m\"\n for_each = { k = @ }\n v = each.value\n}\n--- m/main.tf
         variable \"v\" {}\nresource \"t\" \"a\" { x = var.v }",
    ),
    ("t.a", "create", "resource \"t\" \"a\" {\n provisioner \"p\" { command = local.a }\n}\nlocals { a = @ }"),
    ("t.a", "create", "resource \"t\" \"a\" {\n provisioner \"p@\" {}\n}"),
    ("t.a", "create", "resource \"t\" \"a\" {\n provisioner \"p\" { on_failure = word@ }\n}"),
    ("t.a", "create", "resource \"t\" \"a\" {\n connection { host = @ }\n provisioner \"p\" {}\n}"),
    ("t.a", "create", "resource \"t\" \"a\" {\n provisioner \"p\" {\n connection { host = @ }\n }\n}"),
    ("t.a", "create", "--- a.tf.json\n{\"resource\": {\"t\": {\"a\": {\"provisioner\": [{\"p\": {\"n\": @}}]}}}}"),
    ("t.a[0]", "delete", "resource \"t\" \"a\" {\n count = 0\n provisioner \"p\" {\n when = destroy\n n = @\n }\n}"),
    ("t.a[0]", "delete", "removed {\n from = t.a\n provisioner \"p\" {\n when = destroy\n n = @\n }\n}"),
    ("t.a", "delete", "removed {\n from = t.a\n connection { host = @ }\n provisioner \"p\" { when = destroy }\n}"),
    ("module.gone[0].t.a", "delete", "removed {\n from = module.gone.t.a\n provisioner \"p\" {\n when = destroy\n n = @\n }\n}"),
    (
        "module.m.t.a",
        "delete",
        "module \"m\" { source = \"./m\" }\n--- m/r.tf.json
         {\"removed\": [{\"from\": \"t.a\", \"provisioner\": {\"p\": {\"when\": \"destroy\", \"n\": @}}}]}",
    ),
];

/// Each is the `for_each` of `t.a`, whose instance `k` has `x = [each.key, each.value]`.
const SIBLINGS: &[(&str, &str)] = &[
    ("local.m", "locals { m = { k = 0, other@ = 0 } }"),
    (r#"toset(["k", "other@"])"#, ""),
    (r#"toset(compact(["k", "other@"]))"#, ""),
    ("merge({ k = 0 }, { other = @ })", ""),
    (
        "{ for key, v in { k = 0, other = @ } : key => [v, t.b.id] if v != null }",
        "",
    ),
    (
        r#"{ for v in [{ name = "k" }, { name = "other@" }] : v.name => v }"#,
        "",
    ),
    (
        r#"{ for v in flatten([[{ name = "k" }], [{ name = "@" }]]) : v.name => v }"#,
        "",
    ),
    (
        "{ for key, v in { k = 0, other = @ } : key => v if can(regex(\"k\", key)) }",
        "",
    ),
    ("true ? { k = 0, other = @ } : {}", ""),
    (
        "try(local.c.m, {})",
        "locals { c = { m = { k = t.b.id, other = @ } } }",
    ),
    (
        "var.map",
        "variable \"map\" { type = map(object({ a = optional(number, 0) })) }",
    ),
    (r#"yamldecode(file("f"))"#, "--- f\nk: 0\nother: @"),
    (
        r#"jsondecode(file("f"))"#,
        "--- f\n{\"k\": 0, \"other\": @}",
    ),
    (r#"fileset("d", "*")"#, "--- d/k\n--- d/other@\n"),
    (
        "data.d.a",
        "data \"d\" \"a\" {\n for_each = { k = 0, other = @ }\n n = each.value\n}",
    ),
    (
        "module.m",
        "module \"m\" {\n source = \"./m\"\n for_each = { k = 0, other = @ }\n v = each.value\n}
         --- m/main.tf\nvariable \"v\" {}\noutput \"o\" { value = var.v }",
    ),
];

const HARMLESS: &[(&str, &str, &str)] = &[
    ("comment", "[t.b.id, /* @ */ 0]", ""),
    ("name of a local", "local.a@", "locals { a@ = t.b.id }"),
    ("unused local", "local.a", "locals {\n a = 0\n b = @\n}"),
    (
        "description",
        "var.v",
        "variable \"v\" {\n default = 0\n description = \"@\"\n}",
    ),
    (
        "value that is overridden",
        "local.a",
        "locals { a = @ }\n--- override.tf\nlocals { a = 0 }",
    ),
    (
        "another resource's argument",
        "t.b.id",
        "resource \"t\" \"b\" { n = @ }",
    ),
    ("artifacts", "var.lambda_artifacts.api.key", ""),
    (
        "hand-over file",
        r#"file(".lambdaseal/module-inputs.json")"#,
        "--- .lambdaseal/module-inputs.json\n@",
    ),
    ("ignored variable", "var.token", ""),
];

fn attribute_differs(value: &str, rest: &str) -> bool {
    let files = format!("resource \"t\" \"a\" {{\n x = {value}\n}}\n{rest}");
    differs("t.a", "create", &files)
}

#[test]
fn every_route_into_an_expression_is_compared() {
    let routes = ROUTES.iter();
    let missed = routes.filter(|(_, value, rest)| !attribute_differs(value, rest));
    assert_eq!(missed.map(|(name, ..)| *name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_kind_of_block_and_provisioner_is_compared() {
    for (address, action, files) in BLOCKS {
        assert!(differs(address, action, files), "{files}");
    }
}

#[test]
fn another_key_of_a_for_each_is_not() {
    for (collection, rest) in SIBLINGS {
        let block = format!("for_each = {collection}\n x = [each.key, each.value]");
        let files = format!("resource \"t\" \"a\" {{\n {block}\n}}\n{rest}");
        assert!(!differs("t.a[\"k\"]", "create", &files), "{collection}");
    }
}

#[test]
fn nor_is_an_edit_that_cannot_reach_the_value() {
    for (name, value, rest) in HARMLESS {
        assert!(!attribute_differs(value, rest), "{name}");
    }
}

#[test]
fn a_destroy_has_no_input_from_provisioners_that_it_does_not_run() {
    let files = "resource \"t\" \"a\" {\n count = 0\n provisioner \"p\" {}\n}
                 removed {\n from = t.ab\n provisioner \"p\" { when = destroy }\n}";
    assert!(inputs("t.a[0]", "delete", files, 1).is_empty());
}

#[test]
fn locals_that_double_at_each_step_are_each_worked_out_once() {
    let step = |n: usize| format!("l{} = max(local.l{n}, local.l{n})\n", n + 1);
    let steps: String = (0..40).map(step).collect();
    let files = format!(
        "resource \"t\" \"a\" {{ x = local.l40 }}\nlocals {{\n l0 = 0\n{steps} other = @\n}}"
    );
    assert!(!differs("t.a", "create", &files));
}
