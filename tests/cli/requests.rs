//! The exact cost of each job, in requests and bytes.

use crate::support::{Blob, Image, Kind, Mirror, Project, Table, wait_until};

/// The benchmark's work: 40 images of two platforms. Each platform has two of ten shared 1 MiB layers
/// and two 128 KiB layers of its own.
fn workload() -> (Mirror, Vec<(String, Image)>) {
    let mirror = Mirror::new();
    let shared: Vec<_> = (0..10).map(|number| Blob::layer(&format!("shared {number}"), 1 << 20)).collect();
    let images = (0..40).map(|number| {
        let name = format!("app{number}:1");
        let platforms = [(0, "linux/amd64"), (5, "linux/arm64")].map(|(first, platform)| {
            let bases = [0, 1].map(|layer| shared[first + (number + layer) % 5].clone());
            let own = [0, 1].map(|layer| Blob::layer(&format!("{name} {platform} {layer}"), 128 << 10));
            Image::of_layers(platform, bases.into_iter().chain(own))
        });
        let image = mirror.publish(&name, Image::index(platforms));
        (name, image)
    });
    let images = images.collect();
    (mirror, images)
}

fn cached(count: usize) -> Mirror {
    let (mirror, image) = (Mirror::new(), Image::multi_platform("app"));
    let names: Vec<_> = (0..count).map(|number| format!("app{number}:1")).collect();
    for name in &names {
        mirror.upstream.put(name, &image);
        mirror.cache.put(name, &image);
    }
    mirror
        .write_pod("pod.yaml", &names.iter().map(|name| format!("upstream.test/{name}")).collect::<Vec<_>>());
    mirror
}

#[test]
fn a_cold_sync_moves_each_distinct_blob_once() {
    let (mirror, images) = workload();
    mirror.report("sync --no-referrers").success().all(40, "copied");
    images.iter().for_each(|(name, image)| mirror.cache.assert_has(name, image));
    let configs: usize =
        images.iter().flat_map(|(_, it)| &it.children).map(|it| it.blobs[0].bytes.len()).sum();
    assert_eq!(mirror.upstream.blob_bytes_sent(), (30 << 20) + configs);
    assert_eq!(mirror.cache.blob_bytes_received(), (30 << 20) + configs);
    assert_eq!((mirror.upstream.count(Kind::ManifestGet), mirror.upstream.count(Kind::BlobGet)), (120, 250));
    let writes = [Kind::UploadFinish, Kind::Mount, Kind::ManifestPut].map(|kind| mirror.cache.count(kind));
    assert_eq!(writes, [250, 150, 120]);
    let total = mirror.upstream.log().len() + mirror.cache.log().len();
    assert!(total <= 1300, "{total} requests");
}

#[test]
fn a_sync_with_nothing_changed_costs_two_heads_an_image_and_keeps_no_state() {
    let mirror = cached(40);
    let files = || mirror.program("find").args(["..", "-type", "f"]).run().stdout;
    let before = files();
    mirror.report("sync").success().all(40, "cached");
    mirror.upstream.assert_requests(&[(Kind::ManifestHead, 40)]);
    mirror.cache.assert_requests(&[(Kind::ManifestHead, 40)]);
    assert_eq!(files(), before);
}

#[test]
fn a_check_costs_one_head_an_image_and_nothing_upstream() {
    let mirror = cached(40);
    mirror.report("check").success().all(40, "cached");
    mirror.cache.assert_requests(&[(Kind::ManifestHead, 40)]);
    mirror.upstream.assert_unasked();
}

#[test]
fn a_check_asks_upstream_only_about_what_the_cache_lacks() {
    let mirror = cached(5);
    mirror.cache.remove("app3", "1");
    mirror.report("check").exits(1);
    mirror.upstream.assert_requests(&[(Kind::ManifestHead, 1)]);
}

#[test]
fn an_image_named_in_many_places_and_ways_is_asked_about_once() {
    let mirror = cached(1);
    mirror.set(Table::Rule, "reverse = true");
    mirror.write_pod("pod.yaml", &["upstream.test/app0:1", "upstream.test/app0:1", "cache.test/app0:1"]);
    mirror.report("check").success();
    mirror.cache.assert_requests(&[(Kind::ManifestHead, 1)]);
}

#[test]
fn a_new_tag_does_not_move_the_layers_that_a_cached_tag_has() {
    for old_is_planned in [true, false] {
        let (mirror, bases) = (Mirror::new(), ["a", "b"].map(|seed| Blob::layer(seed, 1 << 20)));
        let image =
            |tag| Image::of_layers("linux/amd64", bases.iter().cloned().chain([Blob::layer(tag, 2048)]));
        mirror.cache.put("app:1", &image("1"));
        if old_is_planned {
            mirror.publish("app:1", image("1"));
        }
        let new = mirror.publish("app:2", image("2"));
        mirror.report("sync --no-referrers").success();
        mirror.cache.assert_has("app:2", &new);
        let own = new.blobs[0].bytes.len() + new.layer().bytes.len();
        assert_eq!((mirror.upstream.blob_bytes_sent(), mirror.cache.blob_bytes_received()), (own, own));
    }
}

#[test]
fn a_new_repository_mounts_the_base_layer_of_a_cached_neighbour() {
    let (mirror, base) = (Mirror::new(), Blob::layer("base", 1 << 20));
    let image = |seed| Image::of_layers("linux/amd64", [base.clone(), Blob::layer(seed, 2048)]);
    mirror.cache.put("team/a:1", &mirror.publish("team/a:1", image("a")));
    let new = mirror.publish("team/b:1", image("b"));
    // One request at a time, so that the neighbour has been seen before the first blob is due.
    mirror.report("sync --no-referrers --concurrency 1").success();
    mirror.cache.assert_has("team/b:1", &new);
    let own = new.blobs[0].bytes.len() + new.layer().bytes.len();
    assert_eq!((mirror.upstream.blob_bytes_sent(), mirror.cache.blob_bytes_received()), (own, own));
}

#[test]
fn two_tags_of_one_image_share_everything_but_the_tag() {
    let (mirror, image) = Mirror::with_app();
    mirror.publish("app:latest", image.clone());
    mirror.report("sync --no-referrers").success().all(2, "copied");
    assert_eq!(
        [Kind::UploadFinish, Kind::Mount, Kind::ManifestPut].map(|it| mirror.cache.count(it)),
        [4, 0, 4]
    );
    assert_eq!(mirror.upstream.count(Kind::BlobGet), 4);
}

#[test]
fn transfers_start_while_other_tags_are_still_resolving() {
    let (mirror, image) = Mirror::with_app();
    mirror.publish("slow:1", Image::new("slow"));
    let gate = mirror.upstream.on_any(&[Kind::ManifestHead, Kind::ManifestGet]).about("slow").hold();
    let running = mirror.command("sync").spawn();
    wait_until("the other is copied", || mirror.cache.digest("app:1").is_some());
    gate.open();
    running.wait().success();
    mirror.cache.assert_has("app:1", &image);
}

#[test]
fn open_files_stay_bounded_however_many_images_there_are() {
    let mirror = cached(1000);
    let limited = ["-c", "ulimit -n 256; exec \"$0\" check --format json --retries 0", Project::BINARY];
    mirror.program("sh").args(limited).run().success().all(1000, "cached");
}

#[cfg(target_os = "linux")]
#[test]
fn a_layer_streams_through_less_memory_than_its_size() {
    const MIB: usize = 96;
    let (mirror, _) = Mirror::with_layer(MIB << 20);
    let gate = mirror.cache.on(Kind::ManifestPut).hold();
    let running = mirror.command("sync").spawn();
    wait_until("the layer is through", || gate.arrived() > 0);
    let peak = running.peak_memory_kib();
    gate.open();
    running.wait().success();
    assert!(peak < (MIB << 10) * 2 / 3, "it used {peak} KiB");
}
