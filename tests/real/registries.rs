//! Distribution in each of its modes.

use std::fs;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

use crate::{
    support::{APP, Blob, Image, Kind, Mirror, Project, Reply, Request, Server, Table, account, media},
    tools::{Distribution, Scene},
};

#[test]
fn a_lost_blob_is_found_and_mended() {
    let scene = Scene::new();
    let image = scene.publish_app();
    scene.run("sync").success();
    fs::remove_file(scene.cache.blob_path(&image.layer().digest)).unwrap();
    scene.report("check --deep").exits(1).status(APP, "incomplete");
    scene.report("sync --deep").success().status(APP, "copied");
    scene.cache.assert_has("app:1", &image);
}

#[test]
fn tags_are_updated_locked_pinned_and_followed() {
    let scene = Scene::new();
    let (old, new) = (scene.publish_app(), Image::new("new"));
    scene.run("lock").success();
    scene.upstream.put("app:1", &new);
    scene.run("sync").success();
    scene.cache.assert_has("app:1", &old);
    scene.run("lock --update").success();
    scene.report("check").exits(1).status(APP, "conflict");
    scene.write_pod("pod.yaml", &[APP.to_owned(), format!("upstream.test/pin@{}", old.digest)]);
    scene.upstream.put("pin:1", &old);
    scene.upstream.put("app:2", &old);
    scene.append("mirrors.toml", "\n[[follow]]\nrepository = \"upstream.test/app\"\nlatest = 1\n");
    scene.report("sync").success().all(3, "copied");
    scene.cache.assert_has("app:1", &new);
    scene.cache.assert_has("app:2", &old);
    scene.cache.assert_has(&format!("pin:mirrored-{}", old.digest_tag()), &old);
}

#[test]
fn nested_indexes_and_artifacts_are_accepted() {
    let (mirror, cache) = (Mirror::new(), Distribution::start());
    let nested =
        mirror.publish("nested:1", Image::index([Image::multi_platform("inner"), Image::new("outer")]));
    let artifact = mirror.publish("artifact:1", Image::artifact("application/vnd.example.model", "weights"));
    mirror.set(Table::Cache, &format!("endpoint = \"{}\"", cache.url())).run("sync").success();
    cache.assert_has("nested:1", &nested);
    cache.assert_has("artifact:1", &artifact);
}

#[test]
fn foreign_layers_need_their_urls_allowed() {
    let (mirror, host) = (Mirror::new(), Server::new(|_| Reply::new(404)));
    let base =
        Blob::layer("base", 2048).typed(media::OCI_FOREIGN_LAYER).at_url(&format!("{}/base", host.url()));
    let image = Image::of_layers("windows/amd64", [base, Blob::layer("app", 2048)]).in_docker_format();
    mirror.publish("app:1", image.clone());
    let sync = |cache: &Distribution| {
        mirror.set(Table::Cache, &format!("endpoint = \"{}\"", cache.url())).report("sync")
    };
    sync(&Distribution::start()).exits(2).says("validation.manifests.urls.allow");
    let cache =
        Distribution::with(|it| it["validation"] = json!({"manifests": {"urls": {"allow": ["^http://"]}}}));
    sync(&cache).success();
    cache.assert_has("app:1", &image);
    host.assert_unasked();
}

#[test]
fn as_a_proxy_it_is_warmed_with_every_platform() {
    let upstream = Distribution::start();
    let proxy = Distribution::with(|config| config["proxy"] = json!({"remoteurl": upstream.url()}));
    let scene = Scene::between(upstream, proxy);
    let image = scene.publish_app();
    scene.append("mirrors.toml", "pull-through = true\n").report("sync").success();
    scene.cache.assert_stores(&image);
    let (project, cache) = scene.without_upstream();
    project.report("check --deep").success().status(APP, "cached");
    cache.assert_has("app:1", &image);
}

#[test]
fn a_read_only_registry_fails_the_copy_and_says_why() {
    let read_only =
        Distribution::with(|it| it["storage"]["maintenance"] = json!({"readonly": {"enabled": true}}));
    let scene = Scene::between(Distribution::start(), read_only);
    scene.publish_app();
    scene.report("sync").exits(2).status(APP, "error").reason(APP, "405");
}

/// Signs a JWT for all that is asked, if the request has the account's password.
fn issue(keys: &Project, request: &Request) -> Reply {
    if request.header("authorization") != Some(&format!("Basic {}", account::encoded(account::PASSWORD))) {
        return Reply::error(401, "UNAUTHORIZED", "sign in");
    }
    let scopes = request.query.iter().filter(|(name, _)| name == "scope").map(|(_, scope)| {
        let parts: Vec<_> = scope.split(':').collect();
        json!({"type": parts[0], "name": parts[1], "actions": parts[2].split(',').collect::<Vec<_>>()})
    });
    let claims = json!({
        "iss": "tests", "aud": request.parameter("service"), "sub": account::USER,
        "nbf": 0, "exp": u32::MAX, "access": scopes.collect::<Vec<_>>(),
    });
    let certificate: String = keys.read("token.crt").lines().filter(|line| !line.starts_with('-')).collect();
    let header = json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]});
    let signed = [header, claims].map(|part: Value| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let sign = keys.program("sh").args(["-c", "openssl dgst -sha256 -sign token.key | openssl base64 -A"]);
    let signature = STANDARD.decode(sign.stdin(signed.clone()).run().success().stdout.trim()).unwrap();
    Reply::json(200, &json!({"token": format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))}))
}

#[test]
fn token_auth_covers_pushes_and_mounts() {
    let keys = Project::new();
    keys.tool("openssl req -x509 -subj /CN=tests -newkey rsa:2048 -noenc -keyout token.key -out token.crt")
        .success();
    let bundle = keys.path("token.crt");
    let service = Server::new(move |request| issue(&keys, request));
    let realm = format!("{}/token", service.url());
    let token = json!({"realm": realm, "service": "cache", "issuer": "tests", "rootcertbundle": bundle});
    let scene =
        Scene::between(Distribution::start(), Distribution::with(|it| it["auth"] = json!({"token": token})));
    let image = scene.publish_app();
    scene.upstream.put("twin:1", &image);
    scene.write_pod("pod.yaml", &[APP, "upstream.test/twin:1"]).report("sync").exits(2).all(2, "error");

    let login =
        format!("crane auth login {} -u {} -p {}", scene.cache.host(), account::USER, account::PASSWORD);
    scene.tool(&login).success();
    scene.report("sync").success().all(2, "copied");
    let is_for_a_mount = |it: &crate::support::Exchange| it.is_about(":app:") && it.is_about(":twin:");
    assert!(service.requests(Kind::Token).iter().any(is_for_a_mount), "{:#?}", service.log());
    scene.report("check --deep --upstream").success().all(2, "cached").field(APP, "digest", &*image.digest);
    scene.cache.assert_stores(&image);
}
