//! The simulated service: its files, and what each of its commits should deploy.
//!
//! Every file that the team edits holds one value, and repeats it in a first line `# value: ...`.
//! So a commit can be read from git as a map of values, and a zip in the same way. Several files
//! feed one attribute, which lets git merge two changes that a gate must not.

use std::collections::BTreeMap;

use crate::rig::Repository;
use crate::support::sandbox::Sandbox;

/// In the order in which they apply. `shop` reads an output of `network`.
pub const STACKS: [&str; 2] = ["network", "shop"];
pub const FUNCTIONS: [&str; 4] = ["billing", "mail", "orders", "search"];
const USE_THE_LIBRARY: [&str; 2] = ["billing", "orders"];
pub const MODULES: [&str; 2] = ["first.py", "second.py"];
pub const LIBRARY: &str = "library/shared.py";
pub const README: &str = "README.md";

/// Resources that can be created, destroyed and moved. The value of a store's own file is `none`,
/// the end of its name such as `blue`, or a move such as `green from blue`.
pub const STORES: [&str; 3] = ["bucket", "queue", "table"];
/// A store's size and tier make up its `input`. Another engine replaces it.
pub const STORE_SETTINGS: [&str; 3] = ["size", "tier", "engine"];
/// The keys of a `for_each`. One whose value is `none` has no instance.
pub const ROUTES: [&str; 3] = ["admin", "api", "web"];
pub const NONE: &str = "none";

/// It follows the output of `network`.
pub const SERVER: &str = "terraform_data.server";
/// It exists only after an apply with `--var scratch=true`.
pub const SCRATCH: &str = "terraform_data.scratch[0]";
/// Stands for an object's id, which is not known until that object is created.
pub const ID: &str = "ID";
/// While this variable is set, every provisioner fails.
pub const OUTAGE: &str = "OUTAGE";

const HEADER: &str = "# value: ";

/// The value of each file, by its path.
pub type Tree = BTreeMap<String, String>;
/// An object's `input` and `triggers_replace`, where it has them. An output's value is its `input`.
pub type Attributes = BTreeMap<String, String>;
/// A stack's objects, by address. No two stacks share an address.
pub type Described = BTreeMap<String, Attributes>;

const PROVISIONER: &str = r#"provisioner "local-exec" { command = "test -z \"$OUTAGE\"" }"#;

const NETWORK: &str = r#"
resource "terraform_data" "vpc" {
  input = local.vpc
}

output "subnet" {
  value = local.subnet
}
"#;

const SHOP: &str = r#"
variable "lambda_artifacts" {}

variable "scratch" {
  default = false
}

locals {
  routes = { admin = local.route_admin, api = local.route_api, web = local.route_web }
}

resource "terraform_data" "function" {
  for_each   = toset(["billing", "mail", "orders", "search"])
  input      = var.lambda_artifacts[each.key].key
  depends_on = [terraform_data.key, terraform_data.worker]
}

resource "terraform_data" "key" {
  triggers_replace = local.key
  PROVISIONER
}

resource "terraform_data" "policy" {
  input = "${local.policy} ${terraform_data.key.id}"
}

resource "terraform_data" "worker" {
  count = local.workers
  input = "worker ${count.index}"
  PROVISIONER
}

resource "terraform_data" "route" {
  for_each = { for name, target in local.routes : name => target if target != "none" }
  input    = each.value
}

resource "terraform_data" "server" {
  input = data.terraform_remote_state.network.outputs.subnet
}

resource "terraform_data" "scratch" {
  count = var.scratch ? 1 : 0
  input = "scratch"
}
"#;

/// The path of the file that sets a local of `shop`, or holds a store.
pub fn in_shop(name: &str) -> String {
    format!("shop/{name}.tf")
}

/// The store that a file holds, if it holds one.
pub fn store_in(path: &str) -> Option<&'static str> {
    STORES.into_iter().find(|store| path == in_shop(store))
}

fn first_tree() -> Tree {
    let mut paths = vec![README.to_owned(), LIBRARY.to_owned()];
    paths.extend(["network/vpc.tf", "network/subnet.tf"].map(String::from));
    paths.extend(["key", "policy", "workers"].map(in_shop));
    paths.extend(ROUTES.map(|route| in_shop(&format!("route_{route}"))));
    for function in FUNCTIONS {
        paths.extend(MODULES.map(|module| format!("{function}/{module}")));
    }
    for store in STORES {
        paths.extend(STORE_SETTINGS.map(|setting| in_shop(&format!("{store}_{setting}"))));
    }
    let mut tree: Tree = paths.into_iter().map(|path| (path, "1".into())).collect();
    tree.extend(STORES.map(|store| (in_shop(store), "blue".into())));
    tree
}

/// Writes the whole service. `settings` go at the top of the config.
pub fn write(repo: &Repository, checkout: &Sandbox, settings: &str, merged_code: &str) {
    let mut config = format!("bucket = 'artifacts'\ncomments = 'one'\n{settings}\n");
    config += "[defaults]\nruntime = 'python3.13'\nhandler = 'app.handler'\nstart_check = false\n";
    for function in FUNCTIONS {
        config += &format!("[functions.{function}]\nsource = '{function}'\n");
        if USE_THE_LIBRARY.contains(&function) {
            config += "include = [{ from = 'library' }]\n";
        }
        let handler = format!("def handler(event, context):\n    return '{function}'\n");
        checkout.write(&format!("{function}/app.py"), handler);
    }
    config += "[stacks.network]\ndir = 'network'\n";
    config += "[stacks.shop]\ndir = 'shop'\nafter = ['network']\n";
    config += &format!("merged_code = '{merged_code}'\n");
    checkout.write("lambdaseal.toml", config);

    checkout.write("network/main.tf", repo.backend("network") + NETWORK);
    let shop = repo.backend("shop") + &repo.remote_state("network");
    checkout.write(
        "shop/main.tf",
        shop + &SHOP.replace("PROVISIONER", PROVISIONER),
    );
    write_files(checkout, &first_tree());
}

pub fn write_files(checkout: &Sandbox, files: &Tree) {
    for (path, value) in files {
        let terraform_name = path
            .strip_suffix(".tf")
            .and_then(|stem| stem.rsplit('/').next());
        let body = match (store_in(path), terraform_name) {
            (Some(store), _) => store_file(store, value),
            (None, Some(name)) => format!("locals {{\n  {name} = \"{value}\"\n}}\n"),
            (None, None) => String::new(),
        };
        checkout.write(path, format!("{HEADER}{value}\n{body}"));
    }
}

/// A store, and an alarm whose input is unknown whenever the store is new.
fn store_file(store: &str, value: &str) -> String {
    if value == NONE {
        return String::new();
    }
    let name = format!("{store}_{}", colour(value));
    let mut text = format!(
        r#"
resource "terraform_data" "{name}" {{
  input            = "${{local.{store}_size}} ${{local.{store}_tier}}"
  triggers_replace = local.{store}_engine
  {PROVISIONER}
}}

resource "terraform_data" "{store}_alarm" {{
  input = terraform_data.{name}.id
}}
"#
    );
    if let Some((_, old)) = value.split_once(" from ") {
        let from = format!("from = terraform_data.{store}_{old}");
        text += &format!("\nmoved {{\n  {from}\n  to   = terraform_data.{name}\n}}\n");
    }
    text
}

/// The end of a store's present name.
pub fn colour(value: &str) -> &str {
    value.split(' ').next().unwrap()
}

/// Reads a commit from git.
pub fn tree_at(repo: &Repository, sha: &str) -> Tree {
    let found = repo.git(&["grep", "-e", &format!("^{HEADER}"), sha]);
    let entry = |line: &str| {
        let (path, value) = line[sha.len() + 1..].split_once(':').unwrap();
        (path.to_owned(), value[HEADER.len()..].to_owned())
    };
    found.lines().map(entry).collect()
}

/// A function's code as text, such as `first.py=1 second.py=3`, given the value of each module.
fn code(value_of: impl Fn(&str) -> Option<String>) -> String {
    let modules = MODULES.into_iter().chain([LIBRARY]);
    let parts = modules.filter_map(|module| Some(format!("{module}={}", value_of(module)?)));
    parts.collect::<Vec<_>>().join(" ")
}

/// Reads the code in a stored zip.
pub fn code_in_zip(repo: &Repository, key: &str) -> String {
    code(|module| {
        let text = repo.file_in_zip(key, module)?;
        Some(text.trim().strip_prefix(HEADER).unwrap().to_owned())
    })
}

pub fn is_function(address: &str) -> bool {
    address.starts_with("terraform_data.function[")
}

/// What a stack is once it matches a commit.
pub fn describe(tree: &Tree, stack: &str) -> Described {
    let input = |value: &str| Attributes::from([("input".into(), value.into())]);
    let subnet = input(&tree["network/subnet.tf"]);
    if stack == "network" {
        let vpc = ("terraform_data.vpc".into(), input(&tree["network/vpc.tf"]));
        return Described::from([vpc, ("output.subnet".into(), subnet)]);
    }

    let value = |name: &str| tree[&in_shop(name)].clone();
    let mut objects = Described::from([(SERVER.into(), subnet)]);
    let mut add = |name: String, attributes: Attributes| {
        objects.insert(format!("terraform_data.{name}"), attributes);
    };
    for function in FUNCTIONS {
        let code = code(|module| match module {
            LIBRARY if USE_THE_LIBRARY.contains(&function) => Some(tree[LIBRARY].clone()),
            LIBRARY => None,
            _ => Some(tree[&format!("{function}/{module}")].clone()),
        });
        add(format!("function[\"{function}\"]"), input(&code));
    }
    add(
        "key".into(),
        [("triggers_replace".into(), value("key"))].into(),
    );
    add("policy".into(), input(&format!("{} {ID}", value("policy"))));
    for index in 0..value("workers").parse::<usize>().unwrap() {
        add(
            format!("worker[{index}]"),
            input(&format!("worker {index}")),
        );
    }
    for route in ROUTES {
        let target = value(&format!("route_{route}"));
        if target != NONE {
            add(format!("route[\"{route}\"]"), input(&target));
        }
    }
    for store in STORES.into_iter().filter(|store| value(store) != NONE) {
        let [size, tier, engine] = STORE_SETTINGS.map(|name| value(&format!("{store}_{name}")));
        let mut attributes = input(&format!("{size} {tier}"));
        attributes.insert("triggers_replace".into(), engine);
        add(format!("{store}_{}", colour(&value(store))), attributes);
        add(format!("{store}_alarm"), input(ID));
    }
    objects
}

/// The addresses at which two descriptions differ.
pub fn differences(left: &Described, right: &Described) -> Vec<String> {
    let only_right = right.keys().filter(|address| !left.contains_key(*address));
    let addresses = left.keys().chain(only_right);
    let differing = addresses.filter(|address| left.get(*address) != right.get(*address));
    differing.cloned().collect()
}
