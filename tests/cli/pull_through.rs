//! Caches that fill themselves when pulled through, and refuse pushes.

use std::{collections::BTreeSet, sync::Mutex};

use crate::support::{APP, Image, Kind, Mirror, Reply, Table};

/// Makes the cache answer from upstream. `unstored` changes a reply about what no GET has fetched yet.
fn proxy(unstored: impl Fn(Kind, Reply) -> Reply + Send + Sync + 'static) -> (Mirror, Image) {
    let (mirror, image) = Mirror::with_app();
    let (upstream, stored) = (mirror.upstream.clone(), Mutex::new(BTreeSet::new()));
    mirror.set(Table::Cache, "pull-through = true").cache.intercept(move |request, _| {
        if request.writes() {
            return Reply::error(405, "UNSUPPORTED", "pushes to a proxy are refused");
        }
        let (reply, mut stored) = (upstream.answer(request), stored.lock().unwrap());
        let digest = reply.header_value("docker-content-digest").unwrap_or_default().to_owned();
        let was_stored =
            if request.method == "GET" { !stored.insert(digest) } else { stored.contains(&digest) };
        if was_stored || reply.status != 200 { reply } else { unstored(request.kind, reply) }
    });
    (mirror, image)
}

fn acr() -> (Mirror, Image) {
    proxy(|_, reply| reply.header("x-azure-origin", "upstream"))
}

fn harbor() -> (Mirror, Image) {
    proxy(|kind, reply| if kind == Kind::BlobHead { Reply::new(404) } else { reply })
}

#[track_caller]
fn assert_warms((mirror, image): (Mirror, Image)) {
    mirror.report("sync").success().field(APP, "digest", &*image.digest);
    for child in &image.children {
        assert!(mirror.cache.count_about(Kind::ManifestGet, &child.digest) > 0, "{:#?}", mirror.cache.log());
    }
    let by_tag = mirror.cache.count_about(Kind::ManifestGet, "manifests/1");
    assert!(by_tag > 0, "a pull by digest alone stores no tag: {:#?}", mirror.cache.log());
    assert_eq!(
        mirror.cache.blob_bytes_sent(),
        image.all_blobs().iter().map(|it| it.bytes.len()).sum::<usize>()
    );
    mirror.cache.assert_unwritten();
    mirror.report("check --deep").success().status(APP, "cached");
}

#[test]
fn acr_is_warmed_with_every_platform() {
    assert_warms(acr());
}

#[test]
fn harbor_is_warmed_although_its_head_says_200() {
    assert_warms(harbor());
}

#[test]
fn cached_means_that_it_can_be_served() {
    for (mirror, _) in [acr(), harbor()] {
        mirror.report("check").success().status(APP, "cached");
        mirror.cache.assert_requests(&[(Kind::ManifestHead, 1)]);
    }
}

#[test]
fn harbor_blobs_that_were_never_fetched_raise_no_false_alarm() {
    harbor().0.report("check --deep").success().status(APP, "cached");
}

#[test]
fn a_dry_run_pulls_no_blob_through() {
    let (mirror, _) = harbor();
    mirror.report("sync --dry-run").success().status(APP, "cached");
    assert_eq!(mirror.cache.count(Kind::BlobGet), 0);
}

#[test]
fn an_image_without_a_cache_rule_is_missing_and_sync_cannot_mend_it() {
    let (mirror, _) = Mirror::with_app();
    mirror.set(Table::Cache, "pull-through = true");
    for command in ["check", "check --allow-missing", "sync", "sync --dry-run"] {
        mirror.report(command).exits(1).status(APP, "missing").says("add a cache rule for this repository");
    }
    mirror.cache.assert_unwritten();
}

#[test]
fn a_blob_that_does_not_come_through_fails_the_sync() {
    let (mirror, image) = harbor();
    mirror.upstream.on(Kind::BlobGet).about(&image.layer().digest).alter(Reply::corrupted);
    mirror.report("sync").exits(2).status(APP, "error");
}

#[test]
fn harbor_with_an_index_cut_down_to_one_platform_is_incomplete() {
    let (mirror, image) = Mirror::with_app();
    mirror.cache.put("app:1", &Image::index([image.children[0].clone()]));
    mirror.set(Table::Cache, "pull-through = true").set(Table::Rule, r#"platforms = ["linux/arm64"]"#);
    mirror.report("check").exits(1).status(APP, "incomplete");
    mirror.report("sync").exits(1).status(APP, "incomplete");
    mirror.cache.assert_unwritten();
}

#[test]
fn copy_succeeds_only_if_the_cache_serves_that_very_image() {
    let (mirror, image) = harbor();
    mirror.run("copy upstream.test/app:1").success().stdout_has(&image.digest);
    mirror.upstream.put("other:1", &Image::new("other"));
    mirror.run("copy upstream.test/other:1 cache.test/app:1").exits(1).says("conflict");
    mirror.run("copy --platform linux/arm64 upstream.test/app:1 cache.test/app:1").exits(1).says("conflict");
}

#[test]
fn a_refused_push_hints_at_the_setting() {
    let (mirror, _) = Mirror::with_app();
    mirror.cache.on(Kind::UploadStart).reply(Reply::error(
        405,
        "UNSUPPORTED",
        "the operation is unsupported",
    ));
    mirror.assert_sync_fails().says("pull-through");
}
