//! `--deep`: proving that every part under a tag is there, and repairing what is not.

use crate::support::{APP, Image, Kind, Mirror, Reply, Table};

#[test]
fn the_loss_of_any_one_part_is_found_and_mended() {
    let image =
        Image::index([Image::index([Image::new("inner")]), Image::for_platform("outer", "linux/arm64")]);
    for lost in image.parts().into_keys().filter(|digest| *digest != image.digest) {
        let mirror = Mirror::new();
        mirror.cache.put("app:1", &mirror.publish("app:1", image.clone()));
        mirror.cache.remove("app", lost);
        mirror.report("check --deep").exits(1).status(APP, "incomplete").reason(APP, &lost[..19]);
        mirror.cache.assert_unwritten();
        mirror.report("sync --deep").success().status(APP, "copied");
        mirror.cache.assert_has("app:1", &image);
        assert!(mirror.cache.count(Kind::UploadFinish) <= 1, "only what was lost: {:#?}", mirror.cache.log());
    }
}

#[test]
fn a_whole_image_is_proved_without_downloading_a_blob() {
    let (mirror, image) = Mirror::with_cached_app();
    mirror.report("check --deep").success().status(APP, "cached");
    assert_eq!(mirror.cache.count(Kind::BlobHead), image.all_blobs().len());
    assert_eq!(mirror.cache.count(Kind::BlobGet), 0);
    mirror.upstream.assert_unasked();
}

#[test]
fn a_blob_in_one_repository_proves_nothing_about_another() {
    let (mirror, image) = Mirror::with_cached_app();
    mirror.cache.put("twin:1", &mirror.publish("twin:1", image.clone()));
    mirror.cache.remove("twin", &image.layer().digest);
    mirror.report("check --deep").exits(1).status(APP, "cached").status("upstream.test/twin:1", "incomplete");
}

#[test]
fn a_blob_of_the_wrong_size_is_not_there() {
    let (mirror, image) = Mirror::with_cached_app();
    mirror.cache.on(Kind::BlobHead).about(&image.layer().digest).alter(|reply| reply.body("cut"));
    mirror.report("check --deep").exits(1).status(APP, "incomplete");
}

#[test]
fn a_part_that_cannot_be_asked_about_is_an_error() {
    let (mirror, _) = Mirror::with_cached_app();
    mirror.cache.on(Kind::BlobHead).reply(Reply::new(500));
    mirror.report("check --deep").exits(2).status(APP, "error");
}

#[test]
fn a_drifted_image_is_mended_as_it_is_and_not_replaced() {
    let (mirror, image) = Mirror::with_cached_app();
    mirror.upstream.put("app:1", &Image::new("moved"));
    mirror.cache.remove("app", &image.layer().digest);
    mirror.report("sync --deep").success();
    mirror.cache.assert_has("app:1", &image);
}

#[test]
fn what_upstream_has_lost_too_does_not_pass() {
    let (mirror, image) = Mirror::with_cached_app();
    mirror.cache.remove("app", &image.layer().digest);
    mirror.upstream.remove("app", "1");
    mirror.upstream.remove("app", &image.digest);
    mirror.upstream.remove("app", &image.layer().digest);
    mirror.report("sync --deep").exits(1).status(APP, "incomplete");
    mirror.report("check --deep --allow-missing").exits(1).status(APP, "incomplete");
}

#[test]
fn a_broken_cached_tag_lends_no_parts_to_a_new_one() {
    let (mirror, old) = Mirror::with_cached_app();
    let new = Image::index([old.children[0].clone(), Image::for_platform("new", "linux/arm64")]);
    mirror.cache.remove("app", &old.layer().digest);
    mirror.publish("app:2", new.clone());
    mirror.report("sync").success().status("upstream.test/app:2", "copied");
    mirror.cache.assert_has("app:2", &new);
}

#[test]
fn an_own_image_is_proved_too() {
    let (mirror, image) = (Mirror::new(), Image::new("ours"));
    mirror.set(Table::Rule, r#"source = "cache.test""#).need("cache.test/app:1").cache.put("app:1", &image);
    mirror.cache.remove("app", &image.layer().digest);
    mirror.report("check --deep").exits(1).all(1, "incomplete");
    mirror.report("sync --deep").exits(1).all(1, "incomplete");
}
