//! Reads a comment or a step summary as its reviewer does.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Create,
    /// Also a move that changes nothing else.
    Update,
    Replace,
    Destroy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Known(String),
    Unknown,
}

/// What the reviewer was told about one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub address: String,
    pub action: Action,
    pub moved_from: Option<String>,
    /// It happens only if a waiting merge has been applied by then. Such a step shows no values.
    pub is_conditional: bool,
    pub before: BTreeMap<String, Value>,
    pub after: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Shown {
    pub steps: Vec<Step>,
    pub announces_a_second_step: bool,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

static HEADLINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^# ((?:terraform_data|output)\.[^ ]+) (.*)"));
static MOVED: LazyLock<Regex> = LazyLock::new(|| regex(r"moved from (terraform_data\.[^ ,]+)"));
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"("[^"]*"|\(known after apply\))"#;
    regex(&format!("^([-+!]) +([a-z_]+) += {value}(?: -> {value})?"))
});
static CONDITIONAL: LazyLock<Regex> = LazyLock::new(|| {
    let verb = "([Cc]reates|[Cc]hanges|[Mm]oves|[Rr]eplaces|[Dd]estroys)";
    regex(&format!(
        "{verb} `([^`]+)`[^#]*, if #[0-9][^`]* been applied by then"
    ))
});

impl Shown {
    pub fn read(markdown: &str) -> Self {
        let mut steps: Vec<Step> = Vec::new();
        let mut is_in_step = false;
        // The data that a comment carries in HTML comments is hidden from its reader.
        let visible: Vec<&str> = markdown
            .lines()
            .filter(|line| !line.starts_with("<!--"))
            .collect();
        for line in &visible {
            if let Some(headline) = HEADLINE.captures(line) {
                let step = Step::from_headline(&headline[1], &headline[2]);
                is_in_step = step.is_some();
                steps.extend(step);
            } else if line.starts_with("```") {
                is_in_step = false;
            } else if is_in_step {
                steps.last_mut().unwrap().add_values(line);
            } else {
                let sentences = CONDITIONAL.captures_iter(line);
                steps.extend(sentences.map(|found| Step::conditional(&found[1], &found[2])));
            }
        }
        let announces_a_second_step = visible
            .iter()
            .any(|line| line.contains("needs a second step"));
        Self {
            steps,
            announces_a_second_step,
        }
    }

    pub fn mentions(&self, address: &str) -> bool {
        self.steps.iter().any(|step| step.is_about(address))
    }
}

impl Step {
    fn new(address: &str, action: Action) -> Self {
        Self {
            address: address.into(),
            action,
            moved_from: None,
            is_conditional: false,
            before: BTreeMap::new(),
            after: BTreeMap::new(),
        }
    }

    /// None for a headline that promises no change, such as one about a change outside Terraform.
    fn from_headline(address: &str, words: &str) -> Option<Self> {
        let phrases = [
            ("be replaced", Action::Replace),
            ("be created", Action::Create),
            ("be destroyed", Action::Destroy),
            ("be updated", Action::Update),
            ("will change", Action::Update),
            ("has moved", Action::Update),
        ];
        let (_, action) = phrases
            .into_iter()
            .find(|(phrase, _)| words.contains(phrase))?;
        let moved_from = MOVED.captures(words).map(|found| found[1].to_owned());
        Some(Self {
            moved_from,
            ..Self::new(address, action)
        })
    }

    fn conditional(verb: &str, address: &str) -> Self {
        let action = match verb.to_lowercase().as_str() {
            "creates" => Action::Create,
            "replaces" => Action::Replace,
            "destroys" => Action::Destroy,
            _ => Action::Update,
        };
        Self {
            is_conditional: true,
            ..Self::new(address, action)
        }
    }

    fn add_values(&mut self, line: &str) {
        let Some(found) = ATTRIBUTE.captures(line) else {
            return;
        };
        let name = if self.address.starts_with("output.") {
            "input"
        } else {
            &found[2]
        };
        let value = |text: &str| match text.strip_prefix('"') {
            Some(known) => Value::Known(known.trim_end_matches('"').into()),
            None => Value::Unknown,
        };
        let first = if &found[1] == "+" {
            &mut self.after
        } else {
            &mut self.before
        };
        first.insert(name.into(), value(&found[3]));
        if let Some(second) = found.get(4) {
            self.after.insert(name.into(), value(second.as_str()));
        }
    }

    pub fn is_about(&self, address: &str) -> bool {
        self.address == address || self.moved_from.as_deref() == Some(address)
    }
}

/// Whether a stack's row in a comment says that its plan was applied.
pub fn says_applied(comment: &str, stack: &str) -> bool {
    let start = format!("| {stack} |");
    let mut rows = comment.lines().filter(|line| line.starts_with(&start));
    rows.any(|row| row.ends_with("| Applied |"))
}

#[test]
fn a_comment_is_read_for_its_diffs_and_for_what_it_takes_back() {
    let shown = Shown::read(
        r#"<!-- {"warnings":["Destroys `terraform_data.hidden`, if #1 has been applied by then"]} -->
> - **shop**: Destroys `terraform_data.route["api"]`, if #4 has been applied by then

```diff
# terraform_data.table_green must be replaced, moved from terraform_data.table_blue
-/+ resource "terraform_data" "table_green" {
!     input            = "1 1" -> (known after apply)
!     triggers_replace = "1" -> "2" # forces replacement
  }

# terraform_data.policy was changed outside Terraform
!     input = "1" -> "3"
```"#,
    );
    let [taken_back, replaced] = &shown.steps[..] else {
        panic!("{shown:#?}");
    };
    assert_eq!(
        *taken_back,
        Step::conditional("destroys", r#"terraform_data.route["api"]"#)
    );
    assert_eq!(replaced.action, Action::Replace);
    assert!(replaced.is_about("terraform_data.table_blue"));
    assert_eq!(replaced.before["input"], Value::Known("1 1".into()));
    assert_eq!(replaced.after["input"], Value::Unknown);
    assert_eq!(replaced.after["triggers_replace"], Value::Known("2".into()));
}

#[test]
fn each_stacks_row_tells_whether_it_was_applied() {
    let table = "| network | no changes | Applied |\n| shop | 1 to change | Not applied yet |";
    assert!(says_applied(table, "network"));
    assert!(!says_applied(table, "shop"));
}
