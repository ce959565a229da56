//! Every shape of image arrives byte for byte, between every two kinds of store.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use crate::support::{APP, Blob, Image, Kind, Layout, Mirror, Reply, Server, Table, digest_of, media};

fn shapes() -> Vec<(&'static str, Image)> {
    let amd64 = |layers: Vec<Blob>| Image::of_layers("linux/amd64", layers);
    let layer = |seed| Blob::layer(seed, 2048);
    let without_type =
        |image: Image| image.edited(|it| drop(it.as_object_mut().unwrap().remove("mediaType")));
    let (built, attestation) = (Image::new("built"), Image::for_platform("attestation", "unknown/unknown"));
    let attested = Image::index([built.clone(), attestation]).edited(|index| {
        index["manifests"][1]["annotations"] = json!({
            "vnd.docker.reference.type": "attestation-manifest",
            "vnd.docker.reference.digest": built.digest,
        });
    });
    let chart = Blob::new("application/vnd.cncf.helm.config.v1+json", r#"{"name":"chart"}"#);
    let unknown = Image::raw("application/vnd.example.unknown+json", r#"{"kind":"unknown"}"#);
    vec![
        ("oci", Image::new("oci")),
        ("oci-index", Image::multi_platform("oci-index")),
        ("docker", Image::new("docker").in_docker_format()),
        ("docker-list", Image::multi_platform("docker-list").in_docker_format()),
        (
            "mixed",
            Image::index([Image::new("a").in_docker_format(), Image::for_platform("b", "linux/arm/v7")]),
        ),
        ("nested", Image::index([Image::index([Image::multi_platform("inner")]), Image::new("outer")])),
        ("attested", attested),
        ("unknown-child", Image::index([Image::new("known"), unknown])),
        ("repeated-child", Image::index([Image::new("twice"), Image::new("twice")])),
        ("empty-index", Image::index([])),
        ("artifact", Image::artifact("application/vnd.example.model", "weights")),
        (
            "inline",
            Image::artifact("text/plain", "x")
                .edited(|it| it["config"]["data"] = json!(STANDARD.encode("{}"))),
        ),
        ("chart", Image::manifest(media::OCI_MANIFEST, chart, vec![layer("chart")])),
        ("no-layers", amd64(vec![])),
        ("empty-layer", amd64(vec![Blob::new(media::OCI_LAYER, "")])),
        ("repeated-layer", amd64(vec![layer("twice"), layer("once"), layer("twice")])),
        ("sha512-layer", amd64(vec![layer("sha512").by_sha512()])),
        ("large-layer", amd64(vec![Blob::layer("large", 9 << 20)])),
        ("untyped", without_type(Image::new("untyped"))),
        ("untyped-index", without_type(Image::multi_platform("untyped-index"))),
        ("extended", Image::new("extended").edited(|it| it["x-future"] = json!({"ünknown": [1.50, null]}))),
        (
            "large-manifest",
            Image::new("big").edited(|it| it["annotations"] = json!({"a": "a".repeat(4_000_000)})),
        ),
    ]
}

fn every_shape_arrives(from_folder: bool, to_folder: bool) {
    let (mirror, shapes) = (Mirror::new(), shapes());
    let (source, target) = (Layout::at(mirror.path("source")), Layout::at(mirror.path("target")));
    for (name, image) in &shapes {
        let name = format!("shapes/{name}:1");
        mirror.need(&format!("upstream.test/{name}"));
        if from_folder {
            source.put(&format!("upstream.test/{name}"), image)
        } else {
            mirror.upstream.put(&name, image)
        }
    }
    if from_folder {
        mirror.set(Table::Upstream, r#"endpoint = "oci:source""#);
    }
    if to_folder {
        mirror.set(Table::Cache, r#"endpoint = "oci:target""#);
    }
    mirror.report("check").exits(1).all(shapes.len(), "missing");
    mirror.report("sync").success().all(shapes.len(), "copied");
    target.assert_valid();
    for (name, image) in &shapes {
        let name = format!("shapes/{name}:1");
        match to_folder {
            true => assert_eq!(
                target.digest(&format!("cache.test/{name}")).as_ref(),
                Some(&image.digest),
                "{name}"
            ),
            false => mirror.cache.assert_has(&name, image),
        }
    }
    mirror.report("check --deep --upstream").success().all(shapes.len(), "cached");
}

#[test]
fn from_registry_to_registry() {
    every_shape_arrives(false, false);
}

#[test]
fn from_registry_to_folder() {
    every_shape_arrives(false, true);
}

#[test]
fn from_folder_to_registry() {
    every_shape_arrives(true, false);
}

#[test]
fn from_folder_to_folder() {
    every_shape_arrives(true, true);
}

/// A Windows image, its foreign layer, and the host that serves that.
fn windows() -> (Image, Blob, Server) {
    let base = Blob::layer("windows base", 4096).typed(media::OCI_FOREIGN_LAYER);
    let bytes = base.bytes.clone();
    let host = Server::new(move |_| Reply::new(200).body(bytes.clone()));
    let base = base.at_url(&format!("{}/base.tar", host.url()));
    (Image::of_layers("windows/amd64", [base.clone(), Blob::layer("app", 2048)]), base, host)
}

#[test]
fn a_foreign_layer_stays_foreign() {
    let (image, base, host) = windows();
    for image in [image.clone(), image.in_docker_format()] {
        let mirror = Mirror::new();
        mirror.assert_syncs(&mirror.publish("app:1", image));
        mirror.report("check --deep").success();
        assert_eq!(mirror.upstream.count_about(Kind::BlobGet, &base.digest), 0);
        host.assert_unasked();
    }
}

#[test]
fn a_foreign_layer_is_copied_on_request() {
    let ((image, base, _host), mirror) = (windows(), Mirror::new());
    mirror.publish("app:1", image.clone());
    mirror.report("sync --foreign-layers").success().status(APP, "copied");
    mirror.cache.assert_has("app:1", &image);
    assert!(mirror.cache.holds("app", &base.digest));
}

#[test]
fn the_type_makes_a_layer_foreign_and_not_its_urls() {
    let (mirror, host) = (Mirror::new(), Server::new(|_| Reply::new(404)));
    let image = Image::of_layers("linux/amd64", [Blob::layer("app", 2048).at_url(&host.url())]);
    mirror.assert_syncs(&mirror.publish("app:1", image));
    host.assert_unasked();
}

#[test]
fn schema_1_is_refused_by_name() {
    let body = r#"{"schemaVersion":1,"name":"app","tag":"1","fsLayers":[],"history":[],"signatures":[]}"#;
    for media_type in
        [media::SCHEMA_1, "application/vnd.docker.distribution.manifest.v1+json", "application/json"]
    {
        let (mirror, mut image) = (Mirror::new(), Image::raw(media_type, body));
        if media_type == media::SCHEMA_1 {
            image.digest = digest_of(b"the body without its signatures");
        }
        mirror.publish("app:1", image);
        mirror.assert_sync_fails().reason(APP, "schema 1");
    }
}

#[test]
fn a_cached_schema_1_image_does_not_pass_since_nodes_cannot_pull_it() {
    let (mirror, _) = Mirror::with_app();
    mirror.cache.put("app:1", &Image::raw(media::SCHEMA_1, r#"{"schemaVersion":1}"#));
    let output = mirror.report("check").reason(APP, "schema 1");
    assert_ne!(output.code, Some(0), "{output}");
}

#[test]
fn inline_data_that_does_not_match_its_digest_never_reaches_the_cache() {
    let mirror = Mirror::new();
    let image =
        Image::artifact("text/plain", "x").edited(|it| it["config"]["data"] = json!(STANDARD.encode("[]")));
    mirror.cache.configure(|options| options.trusts_digests = true);
    mirror.publish("app:1", image.clone());
    mirror.upstream.remove("app", &image.blobs[0].digest);
    mirror.assert_sync_fails();
    assert!(!mirror.cache.holds("app", &image.blobs[0].digest));
}

#[test]
fn parameters_on_a_content_type_are_ignored() {
    let (mirror, image) = Mirror::with_app();
    mirror.upstream.on_any(&[Kind::ManifestHead, Kind::ManifestGet]).alter(|reply| {
        let media_type = format!("{}; charset=utf-8", reply.header_value("content-type").unwrap_or_default());
        reply.header("content-type", media_type)
    });
    mirror.assert_syncs(&image);
}
