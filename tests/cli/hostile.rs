//! Replies that no honest registry gives get a quick refusal, in bounded memory.

use serde_json::{Value, json};

use crate::support::{APP, Blob, Image, Kind, Layout, Mirror, Reply, Table, media};

/// What the sockets' buffers can swallow after the client has stopped reading, and some more.
const SLACK: usize = 30 << 20;

#[track_caller]
fn assert_read_little(mirror: &Mirror) {
    let most = mirror.upstream.log().iter().map(|it| it.sent).max().unwrap();
    assert!(most < SLACK, "it read {most} bytes of one reply");
}

fn serving(image: Image) -> Mirror {
    let mirror = Mirror::new();
    mirror.publish("app:1", image);
    mirror.cache.configure(|options| options.trusts_digests = true);
    mirror
}

#[test]
fn an_endless_manifest_list_or_error() {
    for (kind, status) in [(Kind::ManifestGet, 200), (Kind::Referrers, 200), (Kind::BlobGet, 403)] {
        let (mirror, _) = Mirror::with_app();
        mirror.upstream.configure(|options| options.referrers_api = true);
        mirror.upstream.on(kind).alter(move |reply| reply.status(status).endless());
        mirror.assert_sync_fails();
        assert_read_little(&mirror);
    }
}

#[test]
fn a_blob_longer_or_shorter_than_declared() {
    let faults: [fn(Reply) -> Reply; 4] = [
        Reply::endless,
        |reply| reply.clone().body([&reply.body[..], b"more"].concat()),
        |reply| reply.clone().body([&reply.body[..], b"more"].concat()).without_length(),
        |reply| reply.body("").without_length(),
    ];
    for (size, fault) in [2048, 9 << 20].into_iter().flat_map(|size| faults.map(|fault| (size, fault))) {
        let (mirror, image) = Mirror::with_layer(size);
        mirror.cache.configure(|options| options.trusts_digests = true);
        mirror.upstream.on(Kind::BlobGet).about(&image.layer().digest).alter(fault);
        mirror.report("sync --retries 1").exits(2).status(APP, "error");
        mirror.cache.assert_lacks("app:1");
        assert_read_little(&mirror);
    }
}

#[test]
fn a_size_that_is_not_the_blobs() {
    for size in
        [json!(1), json!(0), json!(-1), json!(1_u64 << 50), json!(u64::MAX), json!("2048"), Value::Null]
    {
        let image = Image::of_layers("linux/amd64", ["a", "b"].map(|seed| Blob::layer(seed, 2048)));
        let edit = |it: &mut Value| (0..2).for_each(|layer| it["layers"][layer]["size"] = size.clone());
        serving(image.edited(edit)).assert_sync_fails();
    }
}

#[test]
fn a_wrong_size_in_one_image_does_not_fail_another_with_the_same_blob() {
    let (mirror, image) = Mirror::with_layer(2048);
    mirror.publish("a-liar:1", image.clone().edited(|it| it["layers"][0]["size"] = json!(7)));
    mirror.report("sync --concurrency 1").status(APP, "copied");
    mirror.cache.assert_has("app:1", &image);
}

#[test]
fn a_digest_that_is_a_path() {
    let digests =
        ["sha256:../../../escaped", "../../escaped:0", "sha256:", "md5:d41d8cd98f00b204e9800998ecf8427e"];
    for digest in digests {
        let layer = Image::new("app").edited(|it| it["layers"][0]["digest"] = json!(digest));
        let child = Image::multi_platform("app").edited(|it| it["manifests"][0]["digest"] = json!(digest));
        for image in [layer, child] {
            let mirror = serving(image);
            mirror
                .set(Table::Cache, r#"endpoint = "oci:cache""#)
                .report("sync")
                .exits(2)
                .status(APP, "error");
            assert!(!mirror.upstream.log().iter().any(|it| it.is_about("escaped")));
            mirror.program("find").args(["..", "-name", "escaped"]).run().stdout_is("");
            Layout::at(mirror.path("cache")).assert_valid();
        }
    }
}

#[test]
fn a_manifest_that_is_none() {
    let deep = "[".repeat(100_000);
    let bodies = ["", "<html>", "[]", "null", "{}", r#"{"schemaVersion":2}"#, r#"{"manifests":7}"#, &deep];
    for body in bodies {
        for media_type in [media::OCI_MANIFEST, media::OCI_INDEX] {
            serving(Image::raw(media_type, body.to_owned())).assert_sync_fails();
        }
    }
}

#[test]
fn a_manifest_that_is_an_index_too() {
    let index = Image::multi_platform("other").json();
    serving(Image::new("app").edited(|it| it["manifests"] = index["manifests"].clone())).assert_sync_fails();
}

#[test]
fn an_index_that_contains_itself() {
    let index = Image::index([Image::new("child")]);
    let (mirror, bytes) = (serving(index.clone()), index.bytes);
    mirror
        .upstream
        .on(Kind::ManifestGet)
        .alter(move |it| it.header("content-type", media::OCI_INDEX).body(bytes.clone()));
    mirror.assert_sync_fails();
}

#[test]
fn indexes_nested_without_end() {
    let mirror = serving((0..100).fold(Image::new("core"), |inner, _| Image::index([inner])));
    mirror.assert_sync_fails();
    assert!(mirror.upstream.count(Kind::ManifestGet) < 50);
}

#[test]
fn indexes_that_multiply_are_walked_once() {
    // 200^4 paths lead to one manifest.
    let widen = |it: &mut Value| it["manifests"] = json!(vec![it["manifests"][0].clone(); 200]);
    let image = (0..4).fold(Image::new("core"), |inner, _| Image::index([inner]).edited(widen));
    let mirror = serving(image.clone());
    mirror.set(Table::Rule, r#"platforms = ["linux/amd64"]"#).assert_syncs(&image);
    mirror.report("check --deep").success();
}

#[test]
fn pages_of_referrers_in_a_loop() {
    let (mirror, _) = Mirror::with_app();
    mirror.upstream.configure(|options| options.referrers_api = true);
    mirror
        .upstream
        .on(Kind::Referrers)
        .handle(|it, next| next(it).header("link", format!("<{}>; rel=\"next\"", it.path)));
    mirror.assert_sync_fails();
}

#[test]
fn an_image_that_is_listed_as_its_own_referrer() {
    let (mirror, image) = Mirror::with_app();
    let list = Image::index([image.clone()]);
    mirror
        .upstream
        .on(Kind::Referrers)
        .reply(Reply::new(200).header("content-type", media::OCI_INDEX).body(list.bytes));
    mirror.assert_syncs(&image);
    assert_eq!(mirror.cache.tags("app"), ["1"]);
}

#[test]
fn referrers_of_referrers_without_end() {
    let (mirror, image) = Mirror::with_app();
    mirror.upstream.configure(|options| options.referrers_api = true);
    (0..100).fold(image, |subject, _| {
        let referrer = subject.signature("next");
        mirror.upstream.attach("app", &referrer);
        referrer
    });
    mirror.report("sync");
    assert!((2..50).contains(&mirror.upstream.count(Kind::Referrers)));
}

#[test]
fn redirects_in_a_loop_or_to_no_web_address() {
    for location in ["/v2/app/manifests/1", "file:///dev/null", "http://[", ""] {
        let (mirror, _) = Mirror::with_cached_app();
        mirror.cache.on(Kind::ManifestHead).reply(Reply::redirect(location));
        mirror.report("check").exits(2).status(APP, "error");
        assert!(mirror.cache.log().len() < 30, "{:#?}", mirror.cache.log());
    }
}

#[test]
fn an_upload_without_a_location() {
    let (mirror, _) = Mirror::with_app();
    mirror.cache.on(Kind::UploadStart).alter(|reply| reply.without("location"));
    mirror.assert_sync_fails().reason(APP, "Location");
}

#[test]
fn an_error_that_holds_terminal_escapes_or_a_novel() {
    let (mirror, _) = Mirror::with_app();
    let message = format!("\x1b[2Jdenied\n::error::injected\r{}", "long ".repeat(2000));
    mirror.cache.on(Kind::UploadStart).reply(Reply::error(403, "DENIED", &message));
    let output = mirror.command("-v sync").env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").run().exits(2);
    output.says("denied").never_says("\x1b[2J").never_says("\n::error").never_says(&"long ".repeat(400));
}
