//! Runs that are stopped or killed.

use crate::support::{APP, Image, Kind, Layout, Mirror, Reply, Running, Table, wait_until};

#[track_caller]
fn kill_when(running: Running, what: &str, has_come: impl FnMut() -> bool) {
    wait_until(what, has_come);
    running.signal("KILL");
    assert_eq!(running.wait().code, None, "it ended by itself");
}

#[test]
fn int_and_term_stop_the_run_and_the_report_is_still_printed() {
    for (signal, command) in [("INT", "sync"), ("TERM", "sync"), ("TERM", "check")] {
        let (mirror, _) = Mirror::with_app();
        let gate = mirror.cache.on(Kind::ManifestHead).hold();
        let running = mirror.reporting(command).args(["--idle-timeout", "1h"]).spawn();
        wait_until("it is under way", || gate.arrived() > 0);
        running.signal(signal);
        running.wait().exits(2).status(APP, "error").reason(APP, "interrupted");
    }
}

#[test]
fn what_was_finished_before_a_signal_is_reported_as_such() {
    let (mirror, _) = Mirror::with_app();
    mirror.publish("slow:1", Image::new("slow"));
    let _gate = mirror.upstream.on(Kind::BlobGet).about("slow").hold();
    let mut running = mirror.reporting("-v sync --idle-timeout 1h").spawn();
    let is_logged = |line: &str| line.contains("copied") && line.contains("app:1");
    wait_until("one is copied", || running.output().stderr.lines().any(is_logged));
    running.signal("TERM");
    running.wait().exits(2).status(APP, "copied").status("upstream.test/slow:1", "error");
}

#[test]
fn a_stopped_lock_keeps_the_old_entries() {
    let (mirror, _) = Mirror::with_app();
    mirror.run("lock").success();
    let (before, gate) = (mirror.read("mirrors.lock"), mirror.upstream.on(Kind::ManifestHead).hold());
    let running = mirror.command("lock --update").spawn();
    wait_until("it is under way", || gate.arrived() > 0);
    running.signal("INT");
    running.wait().exits(2);
    assert_eq!(mirror.read("mirrors.lock"), before);
}

#[test]
fn after_a_kill_at_any_write_every_tag_is_whole_and_the_next_run_finishes() {
    let image = Image::index([Image::new("app")]);
    let signature = image.signature("a");
    // Two requests for each of four blobs, then three manifests and two tags.
    for writes in 0..13 {
        let mirror = Mirror::new();
        mirror.publish("app:1", image.clone());
        mirror.upstream.attach("app", &signature);
        let cut_off = mirror.cache.on_any(&[Kind::UploadStart, Kind::UploadFinish, Kind::ManifestPut]);
        cut_off.after(writes).reply(Reply::silence());
        let running = mirror.command("sync").spawn();
        kill_when(running, "it gets so far", || {
            mirror.cache.log().iter().filter(|it| it.writes()).count() > writes
        });
        mirror.cache.assert_lacks("app:1");
        mirror.cache.recover();
        mirror.assert_syncs(&image);
        assert_eq!(mirror.cache.referrers("app", &image), [&*signature.digest]);
    }
}

#[test]
fn the_run_after_a_kill_does_not_send_finished_blobs_again() {
    let (mirror, image) = Mirror::with_layer(4 << 20);
    mirror.cache.on(Kind::ManifestPut).reply(Reply::silence());
    let running = mirror.command("sync").spawn();
    kill_when(running, "the blobs are up", || mirror.cache.count(Kind::ManifestPut) > 0);
    mirror.cache.recover();
    mirror.clear_logs();
    mirror.assert_syncs(&image);
    assert_eq!((mirror.cache.count(Kind::UploadFinish), mirror.upstream.count(Kind::BlobGet)), (0, 0));
}

#[test]
fn a_kill_in_the_middle_of_a_blob_leaves_a_folder_valid_and_unlocked() {
    let (mirror, image) = Mirror::with_layer(20 << 20);
    let cache = Layout::at(mirror.path("cache"));
    mirror
        .upstream
        .on(Kind::BlobGet)
        .about(&image.layer().digest)
        .alter(|reply| reply.stalled_after(15 << 20));
    let running = mirror.set(Table::Cache, r#"endpoint = "oci:cache""#).command("sync").spawn();
    let is_under_way = || !mirror.program("find").args([".", "-size", "+2048"]).run().stdout.is_empty();
    kill_when(running, "part of it is on disk", is_under_way);
    cache.assert_valid();
    mirror.report("check").exits(1).status(APP, "missing");
    mirror.upstream.recover();
    mirror.report("sync").success();
    cache.assert_has("cache.test/app:1", &image);
}

#[test]
fn a_closed_stdout_does_not_turn_a_failure_into_a_pass() {
    let (mirror, _) = Mirror::with_app();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = mirror.command("check").into_command().stdout(writer).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
}
