//! `sync`: what it copies, what it keeps, and what it refuses.

use crate::support::{APP, Image, Kind, Mirror, Registry, Reply, Table, wait_until};

#[test]
fn copies_what_is_missing_and_then_finds_it_cached() {
    let (mirror, image) = Mirror::with_app();
    let output =
        mirror.assert_syncs(&image).field(APP, "digest", &*image.digest).field(APP, "size", image.size());
    assert_eq!(output.json()["summary"]["copied"], 1);
    assert_eq!(mirror.cache.tags("app"), ["1"]);
    mirror.clear_logs();
    mirror.report("sync").success().status(APP, "cached");
    mirror.cache.assert_unwritten();
}

#[test]
fn writes_blobs_then_children_then_the_tag() {
    let (mirror, image) = Mirror::with_app();
    mirror.assert_syncs(&image);
    let writes: Vec<_> = mirror.cache.log().into_iter().filter(|it| it.writes()).collect();
    assert!(writes.iter().all(|it| it.status < 300), "nothing came before its parts: {writes:#?}");
    assert_eq!(writes.last().unwrap().path, "/v2/app/manifests/1");
    assert_eq!(mirror.cache.count_about(Kind::ManifestPut, "manifests/1"), 1);
}

#[test]
fn a_tag_that_moves_during_the_copy_is_resolved_only_once() {
    let (mirror, image) = Mirror::with_app();
    let upstream = mirror.upstream.clone();
    mirror.upstream.on_any(&[Kind::ManifestHead, Kind::ManifestGet]).times(1).alter(move |reply| {
        upstream.put("app:1", &Image::multi_platform("moved"));
        reply
    });
    mirror.assert_syncs(&image).field(APP, "digest", &*image.digest);
}

#[test]
fn a_dry_run_gives_sizes_and_moves_nothing() {
    let (mirror, image) = Mirror::with_app();
    mirror.report("sync --dry-run").success().status(APP, "missing").field(APP, "size", image.size());
    mirror.cache.assert_unwritten();
    assert_eq!(mirror.upstream.count(Kind::BlobGet), 0);
    mirror.need("upstream.test/typo:1").report("sync --dry-run").exits(1);
}

#[test]
fn a_dry_run_writes_nothing_whatever_else_is_asked_for() {
    let (mirror, image) = Mirror::with_cached_app();
    mirror.cache.remove("app", &image.layer().digest);
    mirror.upstream.attach("app", &image.signature("new"));
    mirror.cache.put("moved:1", &Image::new("old"));
    mirror.publish("moved:1", Image::new("new"));
    let pinned = Image::new("pinned");
    mirror.need(&format!("upstream.test/pinned:1@{}", pinned.digest)).upstream.put("pinned:1", &pinned);
    mirror.cache.put("pinned", &pinned);
    mirror.report("sync --dry-run --deep --update").success().status(APP, "missing");
    mirror.cache.assert_unwritten();
}

#[test]
fn a_moved_tag_is_kept_unless_asked_to_follow_it() {
    for by_rule in [false, true] {
        let (mirror, old) = Mirror::with_cached_app();
        let new = Image::new("moved");
        mirror.upstream.put("app:1", &new);
        mirror.report("sync").success().status(APP, "drifted").field(APP, "digest", &*old.digest);
        mirror.cache.assert_unwritten();
        mirror.set(Table::Rule, &format!("update = {by_rule}"));
        mirror.report(if by_rule { "sync" } else { "sync --update" }).success().status(APP, "copied");
        mirror.cache.assert_has("app:1", &new);
        mirror.cache.assert_has("app", &old);
    }
}

#[test]
fn a_failed_update_leaves_the_old_image_under_the_tag() {
    let (mirror, old) = Mirror::with_cached_app();
    let new = Image::new("moved");
    mirror.upstream.put("app:1", &new);
    mirror.upstream.remove("app", &new.layer().digest);
    mirror.report("sync --update").exits(2).status(APP, "error").reason(APP, &new.layer().digest[..19]);
    mirror.cache.assert_has("app:1", &old);
}

#[test]
fn a_typo_is_a_finding_and_the_rest_is_copied() {
    let (mirror, image) = Mirror::with_app();
    mirror.need("upstream.test/app:typo").need("other.test/app:1");
    (mirror.report("sync").exits(1).status(APP, "copied"))
        .status("upstream.test/app:typo", "not-upstream")
        .status("other.test/app:1", "unmapped");
    mirror.cache.assert_has("app:1", &image);
}

#[test]
fn one_image_of_three_that_fails_for_good_does_not_stop_the_other_two() {
    let mirror = Mirror::new();
    let [a, _, c] = ["a", "broken", "c"].map(|name| mirror.publish(&format!("{name}:1"), Image::new(name)));
    mirror.upstream.on(Kind::BlobGet).about("broken").reply(Reply::new(502));
    let broken = "upstream.test/broken:1";
    mirror.report("sync").exits(2).status(broken, "error").reason(broken, "502");
    mirror.cache.assert_has("a:1", &a);
    mirror.cache.assert_has("c:1", &c);
    mirror.cache.assert_lacks("broken:1");
}

#[test]
fn a_shared_blob_that_fails_for_one_repository_still_reaches_the_others() {
    for fails_upstream in [true, false] {
        let mirror = Mirror::new();
        let image = mirror.publish("broken:1", Image::new("shared"));
        mirror.publish("fine:1", image.clone());
        // The broken repository gets to the blobs first.
        let gate = mirror.cache.on(Kind::ManifestHead).about("fine").hold();
        let (side, kinds) = match fails_upstream {
            true => (&mirror.upstream, [Kind::BlobGet, Kind::BlobHead]),
            false => (&mirror.cache, [Kind::UploadStart, Kind::Mount]),
        };
        side.on_any(&kinds).about("/broken/").reply(Reply::error(403, "DENIED", "denied"));
        let running = mirror.reporting("sync").spawn();
        wait_until("it is refused", || side.log().iter().any(|it| it.status == 403));
        gate.open();
        running.wait().status("upstream.test/fine:1", "copied");
        mirror.cache.assert_has("fine:1", &image);
    }
}

#[test]
fn nothing_is_written_where_the_cache_could_not_say_what_it_has() {
    let (mirror, _) = Mirror::with_app();
    mirror.cache.on(Kind::ManifestHead).reply(Reply::new(500));
    mirror.assert_sync_fails();
    mirror.cache.assert_unwritten();
}

#[test]
fn an_upstream_that_cannot_be_asked_is_an_error() {
    for (status, reason) in [(503, "503"), (401, "absent or private"), (403, "absent or private")] {
        let (mirror, _) = Mirror::with_app();
        mirror.upstream.on_any(&[Kind::ManifestHead, Kind::ManifestGet]).reply(Reply::new(status));
        mirror.assert_sync_fails().reason(APP, reason);
    }
}

#[test]
fn a_missing_platform_is_mended_where_upstream_has_it() {
    let (mirror, whole) = Mirror::with_app();
    mirror.cache.put("app:1", &whole.children[0]);
    mirror.set(Table::Rule, r#"platforms = ["linux/arm64"]"#).assert_syncs(&whole);
}

#[test]
fn a_platform_that_upstream_lacks_too_stays_incomplete() {
    let (mirror, _) = Mirror::with_app();
    mirror.set(Table::Rule, r#"platforms = ["windows/amd64"]"#);
    for command in ["sync --dry-run", "sync", "sync"] {
        mirror.report(command).exits(1).status(APP, "incomplete").reason(APP, "windows/amd64");
    }
}

#[test]
fn an_update_never_drops_a_required_platform() {
    let (mirror, old) = Mirror::with_cached_app();
    mirror.upstream.put("app:1", &Image::new("amd64 only"));
    mirror.set(Table::Rule, r#"platforms = ["linux/arm64"]"#).report("sync --update").says("linux/arm64");
    mirror.cache.assert_has("app:1", &old);
}

/// `upstream.test` and `second.test` both lead to `cache.test/shared`.
fn two_sources() -> (Mirror, Registry) {
    let (mirror, second) = (Mirror::new(), Registry::new());
    mirror.set(Table::Rule, r#"target = "cache.test/shared""#);
    mirror.rule("second.test", "cache.test/shared").route("second.test", &second.url());
    (mirror, second)
}

#[test]
fn different_images_that_claim_one_tag_are_a_conflict_and_neither_is_written() {
    let (mirror, second) = two_sources();
    mirror.publish("app:1", Image::new("first"));
    mirror.need("second.test/app:1");
    second.put("app:1", &Image::new("second"));
    mirror.report("sync").exits(1).all(2, "conflict");
    mirror.report("check --allow-missing").exits(1);
    mirror.cache.assert_unwritten();
}

#[test]
fn one_image_from_two_sources_is_no_conflict() {
    let (mirror, second) = two_sources();
    let image = mirror.publish("app:1", Image::new("same"));
    mirror.need("second.test/app:1");
    second.put("app:1", &image);
    mirror.report("sync").success();
    mirror.cache.assert_has("shared/app:1", &image);
    assert_eq!(mirror.cache.count(Kind::ManifestPut), 1);
}

#[test]
fn a_tag_is_not_written_while_a_rival_for_it_cannot_be_asked() {
    let (mirror, second) = two_sources();
    mirror.publish("app:1", Image::new("first"));
    mirror.need("second.test/app:1");
    second.intercept(|_, _| Reply::new(503));
    mirror.report("sync").exits(2);
    mirror.cache.assert_lacks("shared/app:1");
}

#[test]
fn a_cache_name_tries_its_next_source_only_after_a_definite_absent() {
    let ((mirror, second), name) = (two_sources(), "cache.test/shared/app:1");
    let image = Image::new("second");
    mirror.need(name);
    second.put("app:1", &image);
    for status in [503, 401] {
        mirror.upstream.on_any(&[Kind::ManifestHead, Kind::ManifestGet]).reply(Reply::new(status));
        mirror.report("sync").exits(2).status(name, "error");
        second.assert_unasked();
    }
    mirror.upstream.recover();
    mirror.report("sync").success().status(name, "copied").field(name, "source", "second.test/app:1");
    mirror.cache.assert_has("shared/app:1", &image);
}

#[test]
fn a_redirect_changes_the_source_and_keeps_the_target() {
    let (mirror, moved, image) = (Mirror::new(), Registry::new(), Image::new("app"));
    mirror
        .need(APP)
        .append("mirrors.toml", "\n[[redirect]]\nfrom = \"upstream.test\"\nto = \"moved.test\"\n");
    mirror.route("moved.test", &moved.url());
    moved.put("app:1", &image);
    mirror.assert_syncs(&image).field(APP, "source", "moved.test/app:1");
    mirror.upstream.assert_unasked();
}

#[test]
fn a_bypass_is_still_copied_so_that_the_manifest_can_be_rewritten() {
    let (mirror, image) = Mirror::with_app();
    mirror.report("sync --require-rewritten").exits(1).status(APP, "bypass");
    mirror.cache.assert_has("app:1", &image);
}

#[test]
fn two_syncs_at_once_both_succeed() {
    let mirror = Mirror::new();
    let images: Vec<_> =
        (0..8).map(|tag| mirror.publish(&format!("app:{tag}"), Image::new(&format!("{tag}")))).collect();
    for running in [mirror.command("sync").spawn(), mirror.command("sync").spawn()] {
        running.wait().success();
    }
    for (tag, image) in images.iter().enumerate() {
        mirror.cache.assert_has(&format!("app:{tag}"), image);
    }
}
