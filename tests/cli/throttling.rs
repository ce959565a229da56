//! How hard a host is pressed: the limit on requests, and what a 429 does to it.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread::sleep,
    time::{Duration, SystemTime},
};

use crate::support::{APP, Image, Kind, Mirror, Reply, Table, wait_until};

fn cached(count: usize) -> Mirror {
    let (mirror, image) = (Mirror::new(), Image::new("app"));
    for tag in 1..=count {
        let name = format!("app:{tag}");
        mirror.cache.put(&name, &mirror.publish(&name, image.clone()));
    }
    mirror
}

fn too_many(retry_after: impl ToString) -> Reply {
    Reply::error(429, "TOOMANYREQUESTS", "slow down").header("retry-after", retry_after)
}

#[test]
fn requests_go_out_side_by_side_up_to_the_limit() {
    for (flags, key) in [("--concurrency 3", "# by the flag"), ("", "concurrency = 3")] {
        let mirror = cached(20);
        let gate = mirror.cache.on(Kind::ManifestHead).after(1).hold();
        let running = mirror.set(Table::Cache, key).reporting(&format!("check {flags}")).spawn();
        wait_until("three are waiting", || gate.arrived() >= 3);
        sleep(Duration::from_millis(50));
        gate.open();
        running.wait().success().all(20, "cached");
        assert_eq!(mirror.cache.peak_concurrency(), 3);
    }
}

#[test]
fn a_blob_can_stream_from_a_host_to_itself_at_one_request_a_time() {
    let (mirror, image) = Mirror::with_layer(20 << 20);
    mirror.upstream.configure(|options| options.declines_mounts = true);
    mirror.run("copy --concurrency 1 upstream.test/app:1 upstream.test/twin:1").success();
    mirror.upstream.assert_has("twin:1", &image);
}

#[test]
fn retry_after_holds_back_every_request_to_the_host() {
    for status in [429, 503] {
        let mirror = cached(5);
        mirror.cache.on(Kind::ManifestHead).after(1).times(1).reply(too_many(1).status(status));
        mirror.report("check --concurrency 1").success().all(5, "cached");
        let heads = mirror.cache.requests(Kind::ManifestHead);
        assert!(heads[2].arrived - heads[1].arrived >= Duration::from_secs(1), "{heads:#?}");
    }
}

#[test]
fn retry_after_may_be_a_date() {
    let mirror = cached(1);
    let in_two_seconds = || httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(2));
    mirror.cache.on(Kind::ManifestHead).times(1).handle(move |_, _| too_many(in_two_seconds()));
    mirror.report("check").success();
    let heads = mirror.cache.requests(Kind::ManifestHead);
    assert!(heads[1].arrived - heads[0].arrived >= Duration::from_secs(1));
}

#[test]
fn a_wait_of_hours_is_an_error_at_once() {
    for wait in ["21600", "18446744073709551615"] {
        let mirror = cached(3);
        mirror.cache.on(Kind::ManifestHead).reply(too_many(wait));
        mirror.report("check").exits(2).all(3, "error").reason(APP, "429");
    }
}

#[test]
fn a_retry_after_that_makes_no_sense_is_an_ordinary_retry() {
    for wait in ["soon", "-1", "Thu, 01 Jan 1970 00:00:00 GMT"] {
        let mirror = cached(1);
        mirror.cache.on(Kind::ManifestHead).times(1).reply(too_many(wait));
        mirror.report("check").success().status(APP, "cached");
    }
}

#[test]
fn a_host_that_says_429_for_good_ends_the_run() {
    let mirror = cached(50);
    mirror.cache.on(Kind::ManifestHead).reply(Reply::new(429));
    mirror.report("check").exits(2).all(50, "error");
}

#[test]
fn quay_takes_only_a_few_requests_at_a_time_and_the_run_narrows_to_fit() {
    let (mirror, active) = (cached(200), AtomicUsize::new(0));
    mirror.cache.on(Kind::ManifestHead).handle(move |request, next| {
        let admitted = active.fetch_add(1, Ordering::SeqCst) < 4;
        if admitted {
            sleep(Duration::from_millis(5));
        }
        active.fetch_sub(1, Ordering::SeqCst);
        if admitted { next(request) } else { Reply::new(429) }
    });
    mirror.report("check").success().all(200, "cached");
    let refused = mirror.cache.log().iter().filter(|it| it.status == 429).count();
    assert!(refused < 200, "{refused} requests were refused");
}
