//! The arguments that make a plan one of a special kind, such as `-destroy`.

/// Each stands alone.
const SWITCHES: [&str; 2] = ["destroy", "refresh-only"];
/// Each takes an address. `exclude` is OpenTofu's.
const WITH_ADDRESS: [&str; 3] = ["replace", "target", "exclude"];

/// Picks those arguments from a plan's, sorted and in one spelling. Variables are never among
/// them, since they may be secret.
pub fn of_arguments(arguments: &[String]) -> Vec<String> {
    let (mut arguments, mut mode) = (arguments.iter(), Vec::new());
    while let Some(argument) = arguments.next() {
        let Some(flag) = argument.strip_prefix("--").or(argument.strip_prefix('-')) else {
            continue;
        };
        let (name, value) = flag
            .split_once('=')
            .map_or((flag, None), |(n, v)| (n, Some(v)));
        if SWITCHES.contains(&name) && value.is_none_or(|value| value == "true") {
            mode.push(format!("-{name}"));
        } else if WITH_ADDRESS.contains(&name) {
            let address = value.or_else(|| arguments.next().map(String::as_str));
            mode.extend(address.map(|address| format!("-{name}={address}")));
        }
    }
    mode.sort();
    mode.dedup();
    mode
}

/// Whether applying a plan of this kind makes the stack match its whole configuration.
pub fn is_whole(mode: &[String]) -> bool {
    mode.iter().all(|flag| flag.starts_with("-replace="))
}

/// Whether a plan of this kind only destroys: the whole stack, or what it targets.
pub fn destroys(mode: &[String]) -> bool {
    mode.iter().any(|flag| flag == "-destroy")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kind_of_plan_is_kept_however_it_is_spelled() {
        let mode =
            |line: &str| of_arguments(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(
            mode("-var=key=hunter2 --target a.b -destroy=true -refresh=false -target=a.b"),
            ["-destroy", "-target=a.b"]
        );
        assert_eq!(mode("-destroy=false -var destroy"), [""; 0]);
        assert!(is_whole(&mode("-replace=a.b")) && !is_whole(&mode("-refresh-only")));
    }
}
