//! A rule with several targets, and a run split into shards.

use std::collections::BTreeSet;

use crate::support::{Blob, Image, Kind, Layout, Mirror, Registry, Reply, Table};

const FIRST: &str = "cache.test/app:1";
const SECOND: &str = "second.test/app:1";

fn add_target(mirror: &Mirror) -> Registry {
    let second = Registry::new();
    mirror.set(Table::Rule, r#"target = ["cache.test", "second.test"]"#).route("second.test", &second.url());
    second
}

#[test]
fn the_source_is_read_once_for_all_targets() {
    for size in [2048, 20 << 20] {
        let (mirror, image) = Mirror::with_layer(size);
        let second = add_target(&mirror);
        mirror.set(Table::Rule, r#"target = ["cache.test", "second.test", "folder.test"]"#);
        mirror.route("folder.test", "oci:folder").report("sync --no-referrers").success().all(3, "copied");
        mirror.cache.assert_has("app:1", &image);
        second.assert_has("app:1", &image);
        Layout::at(mirror.path("folder")).assert_has("folder.test/app:1", &image);
        assert_eq!(mirror.upstream.count(Kind::ManifestGet), 1, "{:#?}", mirror.upstream.log());
        assert_eq!(mirror.upstream.count(Kind::BlobGet), 2, "{:#?}", mirror.upstream.log());
    }
}

#[test]
fn check_tests_every_target_and_sync_fills_only_the_one_that_lacks_it() {
    let (mirror, image) = Mirror::with_cached_app();
    let second = add_target(&mirror);
    mirror.report("check").exits(1).status(FIRST, "cached").status(SECOND, "missing");
    mirror.report("sync").success().status(FIRST, "cached").status(SECOND, "copied");
    second.assert_has("app:1", &image);
    mirror.cache.assert_unwritten();
}

#[test]
fn a_target_that_fails_does_not_hold_back_the_other() {
    for kind in [Kind::ManifestHead, Kind::UploadStart, Kind::UploadFinish] {
        let (mirror, image) = Mirror::with_layer(20 << 20);
        let second = add_target(&mirror);
        mirror.cache.on(kind).reply(Reply::reset());
        mirror.report("sync --retries 1").exits(2).status(FIRST, "error").status(SECOND, "copied");
        second.assert_has("app:1", &image);
    }
}

#[test]
fn a_target_that_stumbles_once_catches_up() {
    let (mirror, image) = Mirror::with_layer(20 << 20);
    let second = add_target(&mirror);
    second.on(Kind::UploadFinish).about(&image.layer().digest).times(1).reply(Reply::reset());
    mirror.report("sync").success().all(2, "copied");
    second.assert_has("app:1", &image);
}

#[test]
fn large_blobs_reach_two_targets_at_one_request_a_time() {
    let mirror = Mirror::new();
    let _second = add_target(&mirror);
    for name in ["a", "b", "c"] {
        let layer = Blob::layer(name, 9 << 20);
        mirror.publish(&format!("{name}:1"), Image::of_layers("linux/amd64", [layer]));
    }
    mirror.report("sync --concurrency 1").success().all(6, "copied");
}

#[test]
fn shards_run_at_once_are_disjoint_and_complete() {
    let mirror = Mirror::new();
    let names: Vec<_> = (0..24).map(|number| format!("app{}:{}", number / 2, number % 2)).collect();
    let images: Vec<_> = names.iter().map(|name| mirror.publish(name, Image::new(name))).collect();
    let shards = [0, 1, 2].map(|shard| mirror.reporting(&format!("sync --shard {shard}/3")).spawn());
    let repositories = shards.map(|shard| {
        let report = shard.wait().success().json();
        let targets = report["images"].as_array().unwrap().iter().map(|it| it["target"].as_str().unwrap());
        targets.map(|target| target.split(':').next().unwrap().to_owned()).collect::<BTreeSet<_>>()
    });
    assert!(repositories.iter().all(|shard| !shard.is_empty()), "{repositories:?}");
    assert_eq!(repositories.iter().map(BTreeSet::len).sum::<usize>(), 12, "{repositories:?}");
    names.iter().zip(&images).for_each(|(name, image)| mirror.cache.assert_has(name, image));
    assert_eq!(mirror.cache.count(Kind::ManifestPut), 24);
}

#[test]
fn an_image_without_a_target_fails_exactly_one_shard() {
    let mirror = Mirror::new();
    mirror.need("other.test/app:1");
    let mut codes = [0, 1, 2].map(|shard| mirror.run(&format!("check --shard {shard}/3")).code);
    codes.sort();
    assert_eq!(codes, [Some(0), Some(0), Some(1)]);
}

#[test]
fn a_shard_outside_the_count_is_a_usage_error() {
    let (mirror, _) = Mirror::with_app();
    for shard in ["3/3", "0/0", "1"] {
        mirror.run(&format!("sync --shard {shard}")).exits(2).stderr_has("--shard");
    }
}

#[test]
fn targets_that_serve_different_images_are_a_warning() {
    let (mirror, _) = Mirror::with_cached_app();
    let region = Registry::new();
    region.put("app:1", &Image::new("later"));
    mirror.set(Table::Rule, "target = ['cache.test', 'region.test']").route("region.test", &region.url());
    mirror.report("check").success().diagnostic("warning", "upstream").stderr_has("1 image at 2 targets");
}

#[test]
fn check_compares_two_sources_of_one_cached_tag() {
    let (mirror, _) = Mirror::with_cached_app();
    mirror.publish("other/app:1", Image::new("other"));
    mirror.rule("upstream.test/other", "cache.test").report("check").exits(1).all(2, "conflict");
}
