//! The options of each packaging tool with which a builder is known to give the same result.

/// The options and words that are known for one tool. One that ends with `=` takes any value, in
/// the same word or in the next. One that ends with `*` stands for all that begin so.
pub struct Options(&'static str);

pub const PIP: Options = Options(
    "-r= --requirement= -t= --target= --platform= --python-version= --python-platform= \
     --implementation= --only-binary= --abi= --cache-dir= -q -qq --quiet -U --upgrade --no-cache \
     --no-cache-dir --no-compile --disable-pip-version-check --force-reinstall --no-user \
     --break-system-packages --require-hashes",
);

pub const NPM: Options = Options(
    "--omit=dev --only=prod --only=production --production --prod --frozen-lockfile --immutable \
     --silent --quiet --no-audit --no-fund --no-progress --ignore-scripts",
);

const ESBUILD: Options = Options(
    "--bundle --platform=node --target=* --format=* --outfile=* --outdir=* --out-extension* \
     --minify* --sourcemap* --log-level=* --external:@aws-sdk*",
);
const GO: Options =
    Options("build mod download tidy -o= -v -trimpath -buildvcs=false -mod=readonly -a");
const CARGO: Options = Options(
    "build lambda zigbuild --release --locked --quiet --arm64 --x86-64 --target= --output-format= \
     --lambda-dir= --target-dir= --manifest-path= --bin=",
);
const MAVEN: Options = Options(
    "clean package verify install -q --quiet -B --batch-mode -ntp -DskipTests* -Dmaven.test.skip* -f=",
);
const GRADLE: Options =
    Options("clean build assemble shadowJar buildZip -q --quiet --no-daemon -x= -p=");
const DOTNET: Options = Options(
    "restore build publish lambda package -c= --configuration= -o= --output= -r= --runtime= -f= \
     --framework= --output-package= --no-self-contained --self-contained=false",
);

/// Variables that only choose Lambda's platform, as the builders do themselves.
const VARIABLES: Options = Options(
    "GOOS=linux GOARCH=* CGO_ENABLED=0 CI=* NODE_ENV=production PIP_DISABLE_PIP_VERSION_CHECK=*",
);

impl Options {
    /// The words that are neither known nor the value of a known option.
    pub fn others<'a>(&self, words: &[&'a str]) -> Vec<&'a str> {
        let (mut others, mut words) = (Vec::new(), words.iter().copied());
        while let Some(word) = words.next() {
            let mut known = self.0.split(' ');
            if known
                .clone()
                .any(|option| option.strip_suffix('=') == Some(word))
            {
                words.next();
            } else if !known.any(|option| match option.strip_suffix('*') {
                Some(start) => word.starts_with(start),
                None => word == option || (option.ends_with('=') && word.starts_with(option)),
            }) {
                others.push(word);
            }
        }
        others
    }
}

/// Whether an assignment such as `GOOS=linux` makes no difference to a builder's result.
pub fn is_known_variable(assignment: &str) -> bool {
    VARIABLES.others(&[assignment]).is_empty()
}

/// Whether the builder does what this command does.
pub fn is_done_by(builder: &str, command: &[&str]) -> bool {
    let is_path = |word: &&str| !word.starts_with('-');
    match (builder, command) {
        ("esbuild", ["esbuild", rest @ ..]) => ESBUILD.others(rest).iter().all(is_path),
        // What `tsc` emits differs from a bundle, as in the metadata of decorators.
        ("esbuild", ["tsc", rest @ ..]) => rest.contains(&"--noEmit"),
        ("go", ["go", verb @ ("build" | "mod"), rest @ ..]) => {
            let line = rest
                .join(" ")
                .replace("-tags=", "-tags ")
                .replace("-ldflags=", "-ldflags ");
            let line = ["-tags lambda.norpc", "-ldflags -s -w", "-ldflags -w -s"]
                .iter()
                .fold(line, |line, usual| line.replace(usual, ""));
            let words: Vec<&str> = line.split_whitespace().collect();
            let others = GO.others(&words);
            others.iter().all(is_path) && (*verb == "build" || others.is_empty())
        }
        ("rust", ["cargo", rest @ ..]) => CARGO.others(rest).is_empty(),
        ("maven", ["mvn" | "./mvnw", rest @ ..]) => MAVEN.others(rest).is_empty(),
        ("gradle", ["gradle" | "./gradlew", rest @ ..]) => GRADLE.others(rest).is_empty(),
        ("dotnet", ["dotnet", rest @ ..]) => DOTNET
            .others(rest)
            .iter()
            .all(|word| word.ends_with("proj")),
        _ => false,
    }
}

/// Whether each option of `cp` or `zip` is made of these letters, as `-qr` is of `qr9`.
pub fn has_only_flags(words: &[&str], letters: &str) -> bool {
    let mut flags = words.iter().filter_map(|word| word.strip_prefix('-'));
    flags.all(|flag| flag.chars().all(|letter| letters.contains(letter)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_that_changes_the_program_is_not_left_to_a_builder() {
        for (builder, command, is_done) in [
            (
                "go",
                "go build -tags lambda.norpc -ldflags='-s -w' -o bootstrap .",
                true,
            ),
            ("go", "go build -tags prod -o bootstrap", false),
            ("go", "go build -ldflags '-s -w -X main.stage=prod'", false),
            ("go", "go generate ./...", false),
            ("rust", "cargo lambda build --release --arm64", true),
            ("rust", "cargo build --release --features tls", false),
            ("maven", "mvn -q clean package -DskipTests", true),
            ("maven", "mvn package -Pprod", false),
            ("gradle", "./gradlew buildZip -x test", true),
            ("gradle", "gradle generateSchema build", false),
            (
                "dotnet",
                "dotnet publish Api.csproj -c Release -o out",
                true,
            ),
            ("dotnet", "dotnet publish -p:DefineConstants=PROD", false),
            ("esbuild", "tsc --noEmit", true),
            ("esbuild", "tsc", false),
        ] {
            let words = shlex::split(command).unwrap();
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            assert_eq!(is_done_by(builder, &words), is_done, "{command}");
        }
    }
}
