//! Maven and Gradle, offline, with Debian's Maven repository.

use super::*;

const CONFIG: &str = "[defaults]\nruntime = 'java21'\n";
const HANDLER: &str = r#"package shop;
public class Api {
    public String handle() {
        return new com.google.gson.Gson().toJson(words.Words.hello()) + (Api.class.getResource("/shared.txt") != null);
    }
    public static void main(String[] args) { System.out.print(new Api().handle()); }
}"#;

/// A handler that uses a sibling module, a library, and a resource from outside its module.
fn shop(files: &[(&str, &str)]) -> Sandbox {
    let words =
        "package words; public class Words { public static String hello() { return \"hello\"; } }";
    let code = [
        ("api/src/main/java/shop/Api.java", HANDLER),
        ("words/src/main/java/words/Words.java", words),
        ("shared/shared.txt", "x"),
    ];
    let mut sandbox = project(&[&code, files].concat());
    rig::languages::add(&mut sandbox);
    sandbox
}

/// The files of an artifact, and what its handler answers.
fn start(sandbox: &Sandbox, artifact: &Value, class_path: &str) -> (Vec<String>, String) {
    let dir = unzip(sandbox, artifact);
    let answer = run_in(sandbox, &dir, &["java", "-cp", class_path, "shop.Api"]);
    (contents(&dir).into_keys().collect(), answer)
}

fn assert_function_and_layer_run(sandbox: &Sandbox, artifacts: &Value) {
    let (files, answer) = start(sandbox, &artifacts["api"], ".:lib/*");
    assert_eq!(
        files,
        [
            "lib/gson-2.10.jar",
            "lib/words-1.jar",
            "shared.txt",
            "shop/Api.class"
        ]
    );
    assert_eq!(answer, "\"hello\"true");
    let (files, answer) = start(sandbox, &artifacts["all"], "java/lib/*");
    assert_eq!(
        files,
        [
            "java/lib/all.jar",
            "java/lib/gson-2.10.jar",
            "java/lib/words-1.jar"
        ]
    );
    assert_eq!(answer, "\"hello\"true");
}

fn pom(name: &str, rest: &str) -> String {
    let parent = "<parent><groupId>shop</groupId><artifactId>parent</artifactId><version>1</version></parent>";
    format!(
        "<project><modelVersion>4.0.0</modelVersion>{parent}<artifactId>{name}</artifactId>{rest}</project>"
    )
}

fn parent_pom() -> String {
    let plugins = [
        ("compiler", "3.10.1"),
        ("dependency", "3.5.0"),
        ("jar", "3.3.0"),
        ("resources", "3.3.0"),
        ("surefire", "2.22.3"),
    ];
    let plugins = plugins.map(|(name, version)| {
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
    });
    format!(
        "<project xmlns='http://maven.apache.org/POM/4.0.0'><modelVersion>4.0.0</modelVersion>
           <groupId>shop</groupId><artifactId>parent</artifactId><version>1</version><packaging>pom</packaging>
           <modules><module>api</module><module>words</module><module>broken</module></modules>
           <properties><maven.compiler.release>17</maven.compiler.release></properties>
           <build><pluginManagement><plugins>{}</plugins></pluginManagement></build>
         </project>",
        plugins.concat()
    )
}

fn dependency(group: &str, name: &str, version: &str, scope: &str) -> String {
    format!(
        "<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version><scope>{scope}</scope></dependency>"
    )
}

#[test]
fn maven_builds_a_module_of_a_reactor_as_a_function_and_as_a_layer() {
    let dependencies = [
        dependency("shop", "words", "1", "compile"),
        dependency("com.google.code.gson", "gson", "2.10", "compile"),
        dependency("commons-io", "commons-io", "debian", "provided"),
        dependency("commons-codec", "commons-codec", "debian", "test"),
    ];
    let resources = "<build><resources><resource><directory>../shared</directory></resource></resources></build>";
    let api = pom(
        "api",
        &format!(
            "<dependencies>{}</dependencies>{resources}",
            dependencies.concat()
        ),
    );
    // The function names the whole reactor, and its handler tells the module.
    let config = format!(
        "{CONFIG}[functions.api]\nsource = '.'\nhandler = 'shop.Api::handle'\n[layers.all]\nsource = 'api'\n"
    );
    let sandbox = shop(&[
        ("lambdaseal.toml", &config),
        ("pom.xml", &parent_pom()),
        ("api/pom.xml", &api),
        ("api/target/classes/Stale.class", ""),
        ("words/pom.xml", &pom("words", "")),
        ("words/src/main/resources/prod.env", "TOKEN=q7Rw2LpZ"),
        ("broken/pom.xml", &pom("broken", "")),
        ("broken/src/main/java/Broken.java", "not Java"),
    ]);
    let artifacts = package_reproducibly(&sandbox);
    assert_function_and_layer_run(&sandbox, &artifacts);
    let dir = unzip(&sandbox, &artifacts["api"]);
    let sibling = run_in(&sandbox, &dir, &["unzip", "-l", "lib/words-1.jar"]);
    assert!(
        sibling.contains("Words.class") && !sibling.contains("prod.env"),
        "{sibling}"
    );

    sandbox.write("words/src/main/java/words/Words.java", "not Java");
    let own_file = sandbox.path("words/src/main/java/words/Words.java");
    sandbox
        .run(&["package"])
        .exits(1)
        .says(own_file.to_str().unwrap());
}

#[test]
fn a_repository_that_lacks_the_dependency_plugin_is_named_as_the_cause() {
    // Offline, Maven finds a plugin only if a pom gives its version.
    let parent = parent_pom().replace("maven-dependency-plugin", "maven-absent-plugin");
    let config = format!("{CONFIG}[functions.words]\nsource = 'words'\nbuild = 'maven'\n");
    let sandbox = shop(&[
        ("lambdaseal.toml", &config),
        ("pom.xml", &parent),
        ("api/pom.xml", &pom("api", "")),
        ("words/pom.xml", &pom("words", "")),
        ("broken/pom.xml", &pom("broken", "")),
    ]);
    sandbox
        .run(&["package"])
        .exits(1)
        .says("No plugin found for prefix 'dependency'")
        .says("gives this machine access to the repository");
}

#[test]
fn gradle_builds_a_subproject_through_its_wrapper_as_a_function_and_as_a_layer() {
    let root = "subprojects {\n apply plugin: 'java-library'\n version = '1'\n repositories { maven { url = 'file:///usr/share/maven-repo' } }\n}";
    let api = "dependencies {\n implementation project(':words')\n implementation 'com.google.code.gson:gson:2.10'\n \
               compileOnly 'commons-io:commons-io:debian'\n}\nsourceSets.main.resources.srcDir \"$rootDir/shared\"";
    let config = format!(
        "{CONFIG}[functions.api]\nsource = 'api'\nhandler = 'shop.Api::handle'\n[layers.all]\nsource = 'api'\nbuild = 'gradle'\n"
    );
    let sandbox = shop(&[
        ("lambdaseal.toml", &config),
        (
            "settings.gradle",
            "include 'api', 'words'\nassert System.getProperty('wrapped')",
        ),
        ("build.gradle", root),
        ("api/build.gradle", api),
        // The real wrapper would download Gradle. This one is as Windows commits it.
        ("gradlew", "#!/bin/sh\r\nexec gradle -Dwrapped=1 \"$@\"\r\n"),
    ]);
    assert_function_and_layer_run(&sandbox, &package_reproducibly(&sandbox));
}

#[test]
fn gradles_own_wrapper_is_told_from_its_download_when_either_is_missing() {
    let config = format!("{CONFIG}[functions.api]\nsource = 'api'\nhandler = 'shop.Api::handle'\n");
    let sandbox = shop(&[("lambdaseal.toml", &config), ("api/settings.gradle", "")]);
    let closed = "--gradle-distribution-url=http://127.0.0.1:1/gradle-bin.zip";
    let wrap = [
        "gradle",
        "--no-daemon",
        "wrapper",
        "--no-validate-url",
        closed,
    ];
    run_in(&sandbox, &sandbox.path("api"), &wrap);
    let run = sandbox.run(&["package"]).exits(1);
    run.says("help: check that this machine can reach the `distributionUrl`");

    std::fs::remove_file(sandbox.path("api/gradle/wrapper/gradle-wrapper.jar")).unwrap();
    let run = sandbox.run(&["package"]).exits(1);
    run.says("help: run `gradle wrapper` and commit all of `gradle/wrapper`");
}

#[test]
fn a_quarkus_function_is_refused_because_only_its_own_archive_starts() {
    let quarkus = dependency("shop", "quarkus-core", "1", "compile");
    let api = pom("api", &format!("<dependencies>{quarkus}</dependencies>"));
    let config = format!("{CONFIG}[functions.api]\nsource = 'api'\n");
    let sandbox = shop(&[
        ("lambdaseal.toml", &config),
        ("pom.xml", &parent_pom()),
        ("api/pom.xml", &api),
        ("words/pom.xml", &pom("quarkus-core", "")),
        ("broken/pom.xml", &pom("broken", "")),
    ]);
    sandbox.write(
        "api/src/main/java/shop/Api.java",
        "package shop; class Api {}",
    );
    let run = sandbox.run(&["package"]).exits(1);
    run.says("Quarkus starts only from").says("function.zip");
}
