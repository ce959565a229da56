//! Images that manifests pin by digest, and the tags that they get.

use crate::support::{APP, Image, Mirror};

/// The scene with `app:1@DIGEST` in the manifest.
fn pinned() -> (Mirror, Image) {
    let (mirror, image) = (Mirror::new(), Image::multi_platform("pinned"));
    mirror.need(&format!("{APP}@{}", image.digest)).upstream.put("app:1", &image);
    (mirror, image)
}

fn keeper(image: &Image) -> String {
    format!("app:mirrored-{}", image.digest_tag())
}

#[test]
fn a_pin_is_reachable_by_digest_and_tagged() {
    let (mirror, image) = pinned();
    mirror.report("sync").success().all(1, "copied");
    mirror.cache.assert_has("app:1", &image);
    assert_eq!(mirror.cache.tags("app"), ["1"]);
    mirror.report("check").success().all(1, "cached");
}

#[test]
fn an_old_pin_does_not_take_the_tag() {
    let (mirror, image) = pinned();
    mirror.upstream.put("app:1", &Image::new("newer"));
    mirror.report("sync").success().all(1, "copied");
    mirror.cache.assert_has(&keeper(&image), &image);
    mirror.cache.assert_lacks("app:1");
    mirror.report("check --upstream").success().all(1, "cached");
}

#[test]
fn a_pin_whose_tag_is_gone_upstream_is_still_copied() {
    let (mirror, image) = pinned();
    mirror.upstream.remove("app", "1");
    mirror.report("sync").success().all(1, "copied");
    mirror.cache.assert_has(&keeper(&image), &image);
    mirror.cache.assert_lacks("app:1");
}

#[test]
fn a_pin_leaves_a_taken_tag_alone() {
    let ((mirror, image), other) = (pinned(), Image::new("other"));
    mirror.cache.put("app:1", &other);
    mirror.report("check").exits(1).all(1, "missing");
    mirror.report("sync --update").success().all(1, "copied");
    mirror.cache.assert_has("app:1", &other);
    mirror.cache.assert_has(&keeper(&image), &image);
}

#[test]
fn an_old_pin_and_its_plain_tag_are_both_served() {
    let (mirror, old) = pinned();
    let new = mirror.publish("app:1", Image::new("newer"));
    mirror.report("sync").success().all(2, "copied");
    mirror.cache.assert_has("app:1", &new);
    mirror.cache.assert_has(&keeper(&old), &old);
}

#[test]
fn two_pins_of_one_tag_are_no_conflict() {
    let ((mirror, old), new) = (pinned(), Image::new("newer"));
    mirror.need(&format!("{APP}@{}", new.digest)).upstream.put("app:1", &new);
    mirror.report("sync").success().all(2, "copied");
    mirror.cache.assert_has("app:1", &new);
    mirror.cache.assert_has(&keeper(&old), &old);
}

#[test]
fn a_bare_digest_gets_a_tag_that_keeps_it_from_being_collected() {
    let (mirror, image) = (Mirror::new(), Image::multi_platform("app"));
    mirror.need(&format!("upstream.test/app@{}", image.digest)).upstream.put("app:latest", &image);
    mirror.report("sync").success().all(1, "copied");
    mirror.cache.assert_has(&keeper(&image), &image);
    mirror.cache.assert_lacks("app:latest");
}

#[test]
fn a_digest_that_upstream_lacks_is_not_upstream_whatever_the_tag_names() {
    let mirror = Mirror::new();
    mirror.need(&format!("{APP}@{}", Image::new("gone").digest)).upstream.put("app:1", &Image::new("app"));
    mirror.report("check").exits(1).all(1, "not-upstream");
    mirror.report("sync").exits(1).all(1, "not-upstream");
    mirror.cache.assert_unwritten();
}

#[test]
fn a_cache_that_answers_a_digest_with_another_image_does_not_pass() {
    let ((mirror, _), other) = (pinned(), Image::new("other"));
    mirror.cache.put("app:other", &other);
    mirror.cache.intercept(|request, next| next(&request.at("/v2/app/manifests/other")));
    let output = mirror.report("check");
    assert_ne!(output.code, Some(0), "{output}");
}
