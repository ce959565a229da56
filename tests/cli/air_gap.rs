//! `sync --to` and `sync --from`: a folder carries the images to a cache that cannot reach upstream.

use crate::support::{APP, Image, Layout, Mirror, Registry};

#[test]
fn digests_and_signatures_cross_with_no_request_to_the_other_side() {
    let (mirror, image) = Mirror::with_app();
    let (signature, inner, cosign) =
        (image.signature("a"), image.children[1].signature("b"), Image::new("cosign"));
    let cosign_tag = format!("app:{}.sig", image.digest_tag());
    mirror.upstream.attach("app", &signature);
    mirror.upstream.attach("app", &inner);
    mirror.upstream.put(&cosign_tag, &cosign);

    mirror.report("sync --to oci:bundle").success().status(APP, "copied");
    mirror.cache.assert_unasked();
    Layout::at(mirror.path("bundle")).assert_valid();

    mirror.clear_logs();
    mirror.report("sync --from oci:bundle").success().status(APP, "copied");
    mirror.upstream.assert_unasked();
    mirror.cache.assert_has("app:1", &image);
    mirror.cache.assert_has(&cosign_tag, &cosign);
    assert_eq!(mirror.cache.referrers("app", &image), [signature.digest]);
    assert_eq!(mirror.cache.referrers("app", &image.children[1]), [inner.digest]);
}

#[test]
fn the_folder_gets_even_what_the_cache_has() {
    let (mirror, _) = Mirror::with_cached_app();
    mirror.report("sync --to oci:bundle").success().status(APP, "copied");
    mirror.report("sync --to oci:bundle").success().status(APP, "cached");
}

#[test]
fn equal_names_on_two_registries_stay_apart() {
    let ((mirror, first), second, other) = (Mirror::with_app(), Image::new("second"), Registry::new());
    mirror
        .need("second.test/app:1")
        .rule("second.test", "cache.test/second")
        .route("second.test", &other.url());
    other.put("app:1", &second);
    mirror.run("sync --to oci:bundle").success();
    mirror.report("sync --from oci:bundle").success().all(2, "copied");
    mirror.cache.assert_has("app:1", &first);
    mirror.cache.assert_has("second/app:1", &second);
}

#[test]
fn pins_get_the_tags_that_a_direct_sync_gives_them() {
    let (mirror, old, current) = (Mirror::new(), Image::new("old"), Image::new("current"));
    for image in [&old, &current] {
        mirror.need(&format!("{APP}@{}", image.digest)).upstream.put("app:1", image);
    }
    mirror.run("sync --to oci:bundle").success();
    mirror.report("sync --from oci:bundle").success().all(2, "copied");
    mirror.cache.assert_has("app:1", &current);
    mirror.cache.assert_has(&format!("app:mirrored-{}", old.digest_tag()), &old);
}

#[test]
fn the_lock_holds_on_both_sides() {
    let (mirror, locked) = Mirror::with_app();
    mirror.run("lock").success();
    mirror.upstream.put("app:1", &Image::new("moved"));
    mirror.run("sync --locked --to oci:bundle").success();
    mirror.run("sync --locked --from oci:bundle").success();
    mirror.cache.assert_has("app:1", &locked);
}

#[test]
fn what_the_folder_lacks_is_reported_and_not_fetched() {
    let (mirror, _) = Mirror::with_app();
    mirror.run("sync --to oci:bundle").success();
    mirror.publish("late:1", Image::new("late"));
    mirror.clear_logs();
    mirror.report("sync --from oci:bundle").exits(1).status("upstream.test/late:1", "not-upstream");
    mirror.upstream.assert_unasked();
}

#[test]
fn a_mistyped_folder_is_an_error() {
    let (mirror, _) = Mirror::with_cached_app();
    mirror.run("sync --from oci:typo").exits(2).says("typo");
    mirror.run("sync --to bundle").exits(2).stderr_has("oci:");
}
