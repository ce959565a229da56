//! `copy`: one image, with or without a config.

use crate::support::{APP, Image, Kind, Layout, Mirror, Output, Project, Registry, Reply};

/// A folder with no config, and two registries named by their addresses. The first has `app:1`.
struct Scene {
    project: Project,
    from: Registry,
    to: Registry,
    image: Image,
}

impl Scene {
    fn new() -> Self {
        let (from, image) = (Registry::new(), Image::multi_platform("app"));
        from.put("app:1", &image);
        Self { project: Project::new(), from, to: Registry::new(), image }
    }

    /// `FROM` and `TO` stand for the registries.
    fn run(&self, line: &str) -> Output {
        self.project.run(&line.replace("FROM", &self.from.host()).replace("TO", &self.to.host()))
    }
}

#[track_caller]
fn assert_last_line(output: &Output, target: &str, image: &Image) {
    assert_eq!(output.stdout.lines().last(), Some(&*format!("{target}@{}", image.digest)), "{output}");
}

#[test]
fn needs_no_config_and_ends_with_the_target_and_its_digest() {
    for line in ["copy FROM/app:1 TO/team/app:2", "copy docker://FROM/app:1 docker://TO/team/app:2"] {
        let scene = Scene::new();
        for _again in 0..2 {
            let output = scene.run(line).success();
            assert_last_line(&output, &format!("{}/team/app:2", scene.to.host()), &scene.image);
        }
        scene.to.assert_has("team/app:2", &scene.image);
        assert_eq!(scene.to.count(Kind::ManifestPut), 3, "the second run has nothing to write");
    }
}

#[test]
fn the_rules_choose_the_target_when_none_is_given() {
    let (mirror, image) = Mirror::with_app();
    assert_last_line(&mirror.run("copy upstream.test/app:1").success(), "cache.test/app:1", &image);
    mirror.cache.assert_has("app:1", &image);
    mirror.run("copy other.test/app:1").exits(1).says("rule");
}

#[test]
fn without_a_target_or_a_config_it_says_what_is_needed() {
    Scene::new().run("copy FROM/app:1").exits(2).stderr_has("mirrors.toml");
}

#[test]
fn the_configs_endpoints_apply_to_an_explicit_target() {
    let (mirror, image) = Mirror::with_app();
    (mirror.report("copy upstream.test/app:1 cache.test/other:2").success().status(APP, "copied"))
        .field(APP, "target", "cache.test/other:2")
        .field(APP, "digest", &*image.digest);
    mirror.cache.assert_has("other:2", &image);
}

#[test]
fn replaces_a_tag_unless_told_not_to() {
    let (scene, old) = (Scene::new(), Image::new("old"));
    scene.to.put("app:1", &old);
    scene.run("copy --no-clobber FROM/app:1 TO/app:1").exits(1).says("conflict");
    scene.to.assert_unwritten();
    scene.run("copy FROM/app:1 TO/app:1").success();
    scene.to.assert_has("app:1", &scene.image);
    scene.run("copy --no-clobber FROM/app:1 TO/app:1").success();
}

#[test]
fn an_absent_source_fails_even_if_the_target_has_something() {
    let scene = Scene::new();
    scene.run("copy FROM/app:typo TO/app:1").exits(1).says("not-upstream");
    scene.to.put("app:1", &scene.image);
    scene.run("copy FROM/app:typo TO/app:1").exits(1).says("not-upstream").never_says(&scene.image.digest);
    scene.from.intercept(|_, _| Reply::new(503));
    scene.run("copy FROM/app:1 TO/app:1").exits(2).says("503");
    scene.to.assert_unwritten();
}

#[test]
fn a_digest_is_copied_to_the_tag_that_is_asked_for() {
    let scene = Scene::new();
    scene.from.put("app:1", &Image::new("moved"));
    scene.run(&format!("copy FROM/app@{} TO/app:stable", scene.image.digest)).success();
    scene.to.assert_has("app:stable", &scene.image);
}

#[test]
fn a_target_digest_must_be_the_sources() {
    let scene = Scene::new();
    let output = scene.run(&format!("copy FROM/app:1 TO/app@{}", Image::new("other").digest));
    assert_ne!(output.code, Some(0), "{output}");
    scene.to.assert_unwritten();
    scene.run(&format!("copy FROM/app:1 TO/app@{}", scene.image.digest)).success();
    scene.to.assert_has("app", &scene.image);
}

#[test]
fn one_platform_is_copied_as_its_own_manifest() {
    let scene = Scene::new();
    let (amd64, arm64) = (&scene.image.children[0], &scene.image.children[1]);
    let output = scene.run("copy --platform linux/arm64 FROM/app:1 TO/app:arm").success().says("linux/arm64");
    assert_last_line(&output, &format!("{}/app:arm", scene.to.host()), arm64);
    scene.to.assert_has("app:arm", arm64);
    assert!(!scene.to.holds("app", &amd64.layer().digest));
}

#[test]
fn a_platform_that_the_source_lacks_is_refused() {
    let scene = Scene::new();
    scene.from.put("single:1", &Image::new("single"));
    for source in ["app:1", "single:1"] {
        let output =
            scene.run(&format!("copy --platform windows/amd64 FROM/{source} TO/app:1")).says("windows/amd64");
        assert_ne!(output.code, Some(0), "{output}");
    }
    scene.to.assert_unwritten();
}

#[test]
fn one_platform_needs_an_explicit_target() {
    let (mirror, _) = Mirror::with_app();
    mirror.run("copy --platform linux/arm64 upstream.test/app:1").exits(2).stderr_has("TARGET");
    mirror.cache.assert_unasked();
}

#[test]
fn within_one_registry_it_moves_no_blob() {
    let scene = Scene::new();
    for target in ["app:2", "other:1"] {
        scene.run(&format!("copy FROM/app:1 FROM/{target}")).success();
        scene.from.assert_has(target, &scene.image);
    }
    assert_eq!((scene.from.blob_bytes_sent(), scene.from.blob_bytes_received()), (0, 0));
}

#[test]
fn goes_through_a_folder_and_back() {
    let scene = Scene::new();
    let output = scene.run("copy FROM/app:1 oci:out/folder:team/app:1").success();
    assert_last_line(&output, "oci:out/folder:team/app:1", &scene.image);
    Layout::at(scene.project.path("out/folder")).assert_has("team/app:1", &scene.image);
    scene.run("copy oci:out/folder:team/app:1 TO/app:1").success();
    scene.to.assert_has("app:1", &scene.image);
}

#[test]
fn a_folders_name_may_be_a_bare_tag() {
    let scene = Scene::new();
    scene.run("copy FROM/app:1 oci:folder:v1.0").success();
    Layout::at(scene.project.path("folder")).assert_has("v1.0", &scene.image);
    scene.run("copy oci:folder:v1.0 TO/app:1").success();
    scene.to.assert_has("app:1", &scene.image);
    scene.run("copy oci:folder:v2 TO/app:2").exits(1);
}

#[test]
fn an_invalid_name_is_a_usage_error() {
    let scene = Scene::new();
    scene.run("copy FROM/App:1 TO/app:1").exits(2).stderr_has("lower");
    scene.run("copy FROM/app:1 TO/app:-1").exits(2).stderr_has("tag");
    scene.run("copy FROM/app:1 oci:").exits(2).stderr_has("oci:");
    scene.from.assert_unasked();
}

#[test]
fn progress_outside_a_terminal_has_no_escapes() {
    let scene = Scene::new();
    scene.run("copy FROM/app:1 TO/app:1").success().says("copied").never_says("\x1b").never_says("\r");
    assert_eq!(scene.run("-q copy FROM/app:1 TO/app:2").success().stderr, "");
}
