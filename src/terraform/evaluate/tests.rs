//! Golden digests. Plan records hold digests that are made from these, so a value here may change
//! only with a new version of the record.

use std::collections::{BTreeMap, HashMap};

use super::{Disk, Evaluator};
use crate::terraform::config::{Dialect, read_tree};

const CONFIGURATION: &str = r#"
variable "typed" {
  type    = object({ size = optional(number, 1), tags = optional(set(string), ["a"]) })
  default = {}
}
variable "unset" {}
data "d" "a" {
  name = "x"
  dynamic "rule" {
    for_each = t.a.rules
    content { port = rule.value }
  }
}
module "m" {
  source   = "./m"
  for_each = t.a.keys
}
"#;

/// Each expression, with the first 16 digits of its digest.
#[rustfmt::skip]
const GOLDEN: &[(&str, &str)] = &[
    ("8889b0baa5a06517", r#"[null, true, 1, 1.50, "é"]"#),
    ("85884d238c7eff24", "{ b = 1, a = 2 }"),
    ("6419ff69e76d2e06", "{ (t.a.id) = 1 }"),
    ("fdeff2a5d1632437", "t.a.list[0].b[*].c.*.d"),
    ("c2057c811ea34706", "[!t.a.x, -t.a.x]"),
    ("0770ff963ae9fd21", "t.a.x + 1 - 2 * 3 / 4 % 5"),
    ("6d019f6f1bec6600", "t.a.x == 1 && t.a.x != 2 || t.a.x < 3 || t.a.x <= 4 || t.a.x > 5 || t.a.x >= 6"),
    ("0e1d0e138fb6b747", "t.a.x ? 1 : 2"),
    ("90ecadf728315e63", "[for v in t.a.list : v if v.ok]"),
    ("86bce4f6fb91cf23", "{ for k, v in t.a.map : k => v... }"),
    ("f05c4ef7b567ff2f", "provider::aws::arn_build(t.a.x, t.a.list...)"),
    ("bed9e15c34f1e609", r#"toset(["b", "a"])"#),
    ("c25fb50a4f42a14c", r#""a-${t.a.id}""#),
    ("2aa8bfb7f5f8c424", r#""a ${~t.a.id} b ${t.a.id~} c ${~t.a.id~}""#),
    ("8960aed8a5941ac6", r#""%{ if t.a.x }a%{ endif }""#),
    ("95ee286f57a4c541", r#""%{~ if t.a.x }a%{ else ~}b%{~ endif ~}""#),
    ("8345ce58e47ecd7f", r#""%{ for v in t.a.list ~}${v}%{~ endfor }""#),
    ("95f968f8d28245f8", "<<EOT\n  a ${t.a.id}\nEOT"),
    ("5ed582465c086a5e", "<<-EOT\n  a ${t.a.id}\n  EOT"),
    ("9ab4955e07ca9ff7", "[var.typed, var.unset]"),
    ("2fe3a6b0b94dfc3d", "[path.module, path.root, path.cwd, terraform.workspace]"),
    ("871c22c2df34016f", "data.d.a.json"),
    ("11b15b5aa38e3906", "[module.m, module.m[\"k\"].o]"),
    ("19c2c69c01aff6bb", "[var.lambda_artifacts, var.lambda_artifacts.api.key]"),
    ("04e65e6b5f4f5dbe", r#"[file("f"), filesha256("f"), fileexists("f"), fileset(".", "f*")]"#),
    ("f376169f87ee6fa3", r#"templatefile("f", { name = t.a.id })"#),
];

#[test]
fn the_digest_of_each_kind_of_expression_never_changes() {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    std::fs::create_dir(dir.join("m")).unwrap();
    std::fs::write(dir.join("m/main.tf"), "output \"o\" { value = t.b.id }").unwrap();
    std::fs::write(dir.join("main.tf"), CONFIGURATION).unwrap();
    std::fs::write(dir.join("f"), "Hello, ${name}\n").unwrap();
    let modules = read_tree(dir, Dialect::OpenTofu, &BTreeMap::new());
    let disk = Disk::new(dir.into(), vec![dir.into()]);
    let evaluator = Evaluator::new(&modules, disk, HashMap::new());
    let root = evaluator.root().unwrap();

    let mut wrong = Vec::new();
    for (golden, text) in GOLDEN {
        let body: hcl_edit::structure::Body = format!("x = {text}\n").parse().unwrap();
        let expression = &body.get_attribute("x").unwrap().value;
        let (value, findings) = evaluator.log.watch(|| root.value(expression));
        assert_eq!(findings.doubt, None, "{text}");
        if value.digest()[..16] != **golden {
            wrong.push(format!("now {:.16}: {text}", value.digest()));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
