//! Signatures, attestations and SBOMs travel with their image.

use serde_json::json;

use crate::support::{APP, Exchange, Image, Kind, Mirror, Reply, Table};

fn with_api(mirror: &Mirror, upstream: bool, cache: bool) {
    mirror.upstream.configure(|options| options.referrers_api = upstream);
    mirror.cache.configure(|options| options.referrers_api = cache);
}

fn attach(mirror: &Mirror, subject: &Image, seed: &str) -> Image {
    let referrer = subject.signature(seed);
    mirror.upstream.attach("app", &referrer);
    referrer
}

#[track_caller]
fn assert_referrers(mirror: &Mirror, subject: &Image, referrers: &[Image]) {
    let mut digests: Vec<_> = referrers.iter().map(|it| it.digest.clone()).collect();
    digests.sort();
    assert_eq!(mirror.cache.referrers("app", subject), digests, "{:#?}", mirror.cache.log());
    referrers.iter().for_each(|referrer| mirror.cache.assert_has("app", referrer));
}

#[test]
fn arrive_for_the_index_its_children_and_each_other_with_or_without_the_api() {
    for (upstream, cache) in [(false, false), (false, true), (true, false), (true, true)] {
        let (mirror, image) = Mirror::with_app();
        with_api(&mirror, upstream, cache);
        let on_index = ["a", "b", "c"].map(|seed| attach(&mirror, &image, seed));
        let on_child = attach(&mirror, &image.children[1], "child");
        let on_referrer = attach(&mirror, &on_index[0], "signed SBOM");
        mirror.assert_syncs(&image);
        assert_referrers(&mirror, &image, &on_index);
        assert_referrers(&mirror, &image.children[1], &[on_child]);
        assert_referrers(&mirror, &on_index[0], &[on_referrer]);
        assert_eq!(
            mirror.cache.tags("app").len(),
            if cache { 1 } else { 4 },
            "a fallback tag only where needed"
        );
    }
}

#[test]
fn cosigns_tags_arrive_for_the_index_and_its_children() {
    for api in [false, true] {
        let (mirror, image) = Mirror::with_app();
        with_api(&mirror, api, api);
        let tagged = [(&image, "sig"), (&image, "att"), (&image, "sbom"), (&image.children[0], "sig")]
            .map(|(subject, kind)| format!("app:{}.{kind}", subject.digest_tag()));
        tagged.iter().for_each(|name| mirror.upstream.put(name, &Image::new(name)));
        mirror.assert_syncs(&image);
        tagged.iter().for_each(|name| mirror.cache.assert_has(name, &Image::new(name)));
    }
}

#[test]
fn come_before_the_tag() {
    let (mirror, image) = Mirror::with_app();
    attach(&mirror, &image, "a");
    mirror.upstream.put(&format!("app:{}.sig", image.digest_tag()), &Image::new("cosign"));
    mirror.assert_syncs(&image);
    assert_eq!(mirror.cache.requests(Kind::ManifestPut).last().unwrap().reference, "1");
}

#[test]
fn a_signature_that_cannot_be_copied_or_looked_for_holds_the_tag_back() {
    for kind in [Kind::Referrers, Kind::BlobGet] {
        let (mirror, image) = Mirror::with_app();
        with_api(&mirror, true, true);
        let signature = attach(&mirror, &image, "a");
        let about = if kind == Kind::BlobGet { &signature.layer().digest } else { &image.digest };
        mirror.upstream.on(kind).about(about).reply(Reply::new(500));
        mirror.assert_sync_fails().reason(APP, about).reason(APP, "--no-referrers");
        mirror.report("sync --no-referrers").success().status(APP, "copied");
    }
}

#[test]
fn a_stale_entry_under_upstreams_fallback_tag_is_passed_over() {
    let (mirror, image) = Mirror::with_app();
    let [deleted, kept] = ["deleted", "kept"].map(|seed| attach(&mirror, &image, seed));
    mirror.upstream.remove("app", &deleted.digest);
    mirror.assert_syncs(&image);
    assert_referrers(&mirror, &image, &[kept]);
}

#[test]
fn every_page_is_read() {
    let (mirror, image) = Mirror::with_app();
    with_api(&mirror, true, true);
    mirror.upstream.configure(|options| options.page_size = Some(2));
    let referrers = ["a", "b", "c", "d", "e"].map(|seed| attach(&mirror, &image, seed));
    mirror.assert_syncs(&image);
    assert_referrers(&mirror, &image, &referrers);
}

#[test]
fn the_fallback_tag_keeps_the_caches_own_entries_and_describes_the_new_ones() {
    let (mirror, image) = Mirror::with_app();
    let ours = image.signature("added in the cache");
    let theirs = image.signature("upstream").edited(|it| it["annotations"] = json!({"signed-by": "release"}));
    mirror.cache.attach("app", &ours);
    mirror.upstream.attach("app", &theirs);
    mirror.assert_syncs(&image);
    assert_referrers(&mirror, &image, &[ours, theirs.clone()]);
    let put =
        mirror.cache.requests(Kind::ManifestPut).into_iter().rfind(|it| it.reference == image.digest_tag());
    let index: serde_json::Value = serde_json::from_slice(put.unwrap().body().unwrap()).unwrap();
    let entry =
        index["manifests"].as_array().unwrap().iter().find(|it| it["digest"] == *theirs.digest).unwrap();
    assert_eq!(entry["artifactType"], theirs.json()["artifactType"]);
    assert_eq!(entry["annotations"], theirs.json()["annotations"]);
}

#[test]
fn a_cosign_tag_that_the_cache_has_signed_too_loses_no_signature() {
    let (mirror, image) = Mirror::with_cached_app();
    let (name, ours) = (format!("app:{}.sig", image.digest_tag()), Image::new("signed in the cache"));
    mirror.upstream.put(&name, &Image::new("signed upstream"));
    mirror.cache.put(&name, &ours);
    mirror.report("sync --deep").success().status(APP, "cached");
    mirror.cache.assert_has(&name, &ours);
}

#[test]
fn a_cosign_tag_that_upstream_added_a_signature_to_is_brought_up_to_date() {
    let (mirror, image) = Mirror::with_cached_app();
    let (name, first) = (format!("app:{}.sig", image.digest_tag()), Image::new("first"));
    let both = Image::of_layers("linux/amd64", [first.layer().clone(), Image::new("second").layer().clone()]);
    mirror.cache.put(&name, &first);
    mirror.upstream.put(&name, &both);
    mirror.report("sync --deep").success();
    mirror.cache.assert_has(&name, &both);
}

#[test]
fn no_referrers_leaves_them_and_does_not_look() {
    let (mirror, image) = Mirror::with_app();
    attach(&mirror, &image, "a");
    mirror.report("sync --no-referrers").success().status(APP, "copied");
    assert_eq!(mirror.cache.tags("app"), ["1"]);
    let looked = |it: &Exchange| it.is_about("sha256-") || matches!(it.kind, Kind::Referrers | Kind::Tags);
    assert!(!mirror.upstream.log().iter().any(looked), "{:#?}", mirror.upstream.log());
}

#[test]
fn ones_added_later_come_only_with_a_deep_sync() {
    let (mirror, image) = Mirror::with_cached_app();
    let late = attach(&mirror, &image, "late");
    mirror.report("sync").success().status(APP, "cached");
    assert_referrers(&mirror, &image, &[]);
    mirror.report("sync --deep").success();
    assert_referrers(&mirror, &image, &[late]);
    mirror.clear_logs();
    mirror.report("sync --deep").success().status(APP, "cached");
    mirror.cache.assert_unwritten();
}

#[test]
fn reach_every_repository_that_the_image_goes_to() {
    let (mirror, image) = Mirror::with_app();
    let signature = attach(&mirror, &image, "a");
    mirror.set(Table::Rule, r#"target = ["cache.test", "cache.test/second"]"#).report("sync").success();
    assert_eq!(mirror.cache.referrers("second/app", &image), [&*signature.digest]);
    assert_referrers(&mirror, &image, &[signature]);
}

#[test]
fn copy_takes_them_along_too() {
    let (mirror, image) = Mirror::with_app();
    let signature = attach(&mirror, &image, "a");
    mirror.run("copy upstream.test/app:1 cache.test/app:2").success();
    assert_referrers(&mirror, &image, &[signature]);
    mirror.run("copy --no-referrers upstream.test/app:1 cache.test/bare:1").success();
    assert_eq!(mirror.cache.tags("bare"), ["1"]);
}
