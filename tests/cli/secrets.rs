//! A credential goes to its own host and that host's token service, and nowhere else.

use serde_json::json;

use crate::support::{
    Access, Blob, ClosedPort, Image, Kind, Mirror, Output, Reply, Server, Tokens, account, media,
};

fn signed_in(access: &Access) -> (Mirror, Image) {
    let (mirror, image) = Mirror::with_app();
    mirror.upstream.require(access.clone());
    mirror.cache.require(access.clone());
    mirror.login(&[&mirror.upstream, &mirror.cache]);
    (mirror, image)
}

fn schemes() -> [Access; 2] {
    [Access::Basic, Access::Tokens(Tokens::default())]
}

#[track_caller]
fn assert_got_no_credential(server: &Server) {
    assert!(!server.log().is_empty(), "it was never asked, so this proves nothing");
    for exchange in server.log() {
        assert_eq!(exchange.header("authorization"), None, "{exchange:?}");
        assert_eq!(exchange.header("referer"), None, "{exchange:?}");
        let body = String::from_utf8_lossy(exchange.body().map_or(&[][..], |body| body)).into_owned();
        assert!(!body.contains(account::IDENTITY_TOKEN), "{exchange:?}");
    }
}

/// Runs a sync with every log on and every report written, and finds no secret in any of it.
#[track_caller]
fn sync_telling_all(mirror: &Mirror) -> Output {
    let reports = ["json", "sarif", "junit", "markdown", "github"];
    let sync = mirror.command("-vvv sync --retries 1").env("RUST_LOG", "trace");
    let output = sync.args(reports.map(|format| format!("--report={format}=report.{format}"))).run();
    let all = reports
        .iter()
        .fold(output.to_string(), |all, format| all + &mirror.read(&format!("report.{format}")));
    let encoded = account::encoded(account::PASSWORD);
    let tokens = [account::ISSUED, account::IDENTITY_TOKEN, account::REGISTRY_TOKEN];
    for secret in ["right-password", &encoded, "upload-signature", "url-signature"].iter().chain(&tokens) {
        assert!(!all.contains(secret), "{secret} is in {all}");
    }
    output
}

#[test]
fn none_follows_a_redirect_to_a_cdn_or_on_within_it() {
    for access in schemes() {
        let (mirror, image) = signed_in(&access);
        let cdn = mirror.upstream.other_origin();
        cdn.intercept(|it, next| match it.path.strip_prefix("/edge") {
            Some(path) => Reply::redirect(&format!("{path}?sig=url-signature")),
            None => next(it),
        });
        let url = cdn.url();
        mirror.upstream.on_any(&[Kind::BlobGet, Kind::ManifestGet]).handle(move |it, next| match next(it) {
            reply if reply.status == 200 => {
                Reply::redirect(&format!("{url}/edge{}?sig=url-signature", it.path))
            }
            reply => reply,
        });
        sync_telling_all(&mirror).success().stderr_has("/blobs/");
        mirror.cache.assert_has("app:1", &image);
        assert_got_no_credential(&cdn);
    }
}

#[test]
fn a_redirect_within_the_registry_keeps_its_credential() {
    for access in schemes() {
        let (mirror, image) = signed_in(&access);
        mirror.upstream.on(Kind::BlobGet).handle(|it, next| match it.parameter("moved") {
            Some(_) => next(it),
            None => Reply::redirect(&format!("{}?moved=1", it.path)),
        });
        mirror.assert_syncs(&image);
    }
}

#[test]
fn none_follows_an_upload_location_to_another_origin() {
    for access in schemes() {
        let (mirror, image) = signed_in(&access);
        let storage = mirror.cache.other_origin();
        let url = storage.url();
        mirror.cache.on(Kind::UploadStart).alter(move |reply| match reply.header_value("location") {
            Some(path) => reply.clone().header("location", format!("{url}{path}")),
            None => reply,
        });
        sync_telling_all(&mirror).success();
        mirror.cache.assert_has("app:1", &image);
        assert_got_no_credential(&storage);
    }
}

#[test]
fn a_challenge_from_a_redirects_target_gets_none() {
    for scheme in ["Basic realm=\"cdn\"", "Bearer realm=\"http://HOST/token\",service=\"cdn\""] {
        let (mirror, _) = signed_in(&Access::Tokens(Tokens::default()));
        let cdn = Server::new(move |it| {
            Reply::new(401).header("www-authenticate", scheme.replace("HOST", it.header("host").unwrap()))
        });
        mirror.upstream.on(Kind::BlobGet).reply(Reply::redirect(&format!("{}/blob", cdn.url())));
        mirror.assert_sync_fails();
        assert_got_no_credential(&cdn);
    }
}

#[test]
fn none_follows_a_redirect_of_the_token_service() {
    let password = json!({"auth": account::encoded(account::PASSWORD)});
    for entry in [password, json!({"identitytoken": account::IDENTITY_TOKEN})] {
        let ((mirror, _), other) =
            (signed_in(&Access::Tokens(Tokens::default())), Server::new(|_| Reply::new(403)));
        mirror.write("~/.docker/config.json", json!({"auths": {mirror.cache.host(): entry}}).to_string());
        mirror.cache.on(Kind::Token).reply(Reply::redirect(&format!("{}/token", other.url())));
        mirror.assert_sync_fails();
        assert!(mirror.cache.count(Kind::Token) > 0);
        // Not following the redirect at all is as safe as following it bare.
        if !other.log().is_empty() {
            assert_got_no_credential(&other);
        }
    }
}

#[test]
fn none_follows_a_link_to_another_origin() {
    let (mirror, image) = signed_in(&Access::Basic);
    let other = mirror.upstream.other_origin();
    mirror.upstream.configure(|options| (options.referrers_api, options.page_size) = (true, Some(1)));
    ["a", "b"].iter().for_each(|seed| mirror.upstream.attach("app", &image.signature(seed)));
    let absolute = format!("<{}/", other.url());
    mirror.upstream.on(Kind::Referrers).alter(move |reply| match reply.header_value("link") {
        Some(link) => reply.clone().header("link", link.replace("</", &absolute)),
        None => reply,
    });
    mirror.assert_syncs(&image);
    assert_got_no_credential(&other);
}

#[test]
fn none_goes_to_a_foreign_layers_host() {
    let (mirror, _) = signed_in(&Access::Basic);
    let layer = Blob::layer("base", 2048).typed(media::OCI_FOREIGN_LAYER);
    let bytes = layer.bytes.clone();
    let host = Server::new(move |_| Reply::new(200).body(bytes.clone()));
    mirror.upstream.put("app:1", &Image::of_layers("windows/amd64", [layer.at_url(&host.url())]));
    mirror.report("sync --foreign-layers").success();
    assert_got_no_credential(&host);
}

#[test]
fn the_caches_credential_never_goes_upstream() {
    let (mirror, image) = signed_in(&Access::Basic);
    mirror.upstream.require(Access::Open);
    mirror.login(&[&mirror.cache]);
    mirror.assert_syncs(&image);
    assert_got_no_credential(&mirror.upstream);
}

#[test]
fn no_kind_of_credential_shows_in_any_output() {
    let entries = [
        json!({"username": account::USER, "password": account::PASSWORD}),
        json!({"identitytoken": account::IDENTITY_TOKEN}),
        json!({"registrytoken": account::REGISTRY_TOKEN}),
    ];
    for entry in entries {
        let (mirror, _) = Mirror::with_app();
        mirror.cache.require(Access::Tokens(Tokens::default()));
        mirror.write("~/.docker/config.json", json!({"auths": {mirror.cache.host(): entry}}).to_string());
        sync_telling_all(&mirror).success().stderr_has("/manifests/");
    }
}

#[test]
fn a_signed_url_is_printed_without_its_query_however_it_fails() {
    let closed = ClosedPort::new();
    let faults =
        [Reply::new(403), Reply::new(500), Reply::reset(), Reply::redirect("/blob?sig=url-signature")];
    let servers = faults.map(|fault| Server::new(move |_| fault.clone()));
    let hosts = servers.iter().map(Server::host).chain([closed.host(), "[bad".to_owned()]);
    for host in hosts {
        let (mirror, _) = Mirror::with_app();
        mirror
            .upstream
            .on(Kind::BlobGet)
            .reply(Reply::redirect(&format!("http://{host}/blob?sig=url-signature")));
        sync_telling_all(&mirror).exits(2);
    }
}

#[test]
fn a_registry_that_echoes_the_request_in_its_error_does_not_get_it_printed() {
    for (access, kind) in [(0, Kind::UploadFinish), (1, Kind::UploadFinish), (1, Kind::Token)] {
        let (mirror, _) = signed_in(&schemes()[access]);
        mirror.cache.on(kind).handle(|it, _| {
            let echo =
                format!("cannot serve {} with {}", it.target, it.header("authorization").unwrap_or_default());
            Reply::error(400, "UNKNOWN", &echo)
        });
        sync_telling_all(&mirror).exits(2);
    }
}

#[test]
fn a_malformed_source_of_credentials_is_not_quoted() {
    let (mirror, _) = signed_in(&Access::Tokens(Tokens::default()));
    let host = mirror.cache.host();
    mirror.install_script("docker-credential-bare", &format!("echo '\"{}\"'", account::PASSWORD));
    mirror.install_script(
        "docker-credential-cut",
        &format!("echo '{{\"Secret\":\"{}\"'; exit 1", account::PASSWORD),
    );
    let configs = [
        json!({"auths": {&host: account::PASSWORD}}),
        json!({"auths": {&host: {"auth": account::PASSWORD}}}),
        json!({"auths": {&host: {"registrytoken": format!("{}\n", account::PASSWORD)}}}),
        json!({"credsStore": "bare"}),
        json!({"credsStore": "cut"}),
    ];
    for config in configs {
        mirror.write("~/.docker/config.json", config.to_string());
        sync_telling_all(&mirror).exits(2);
    }
}

#[test]
fn a_malformed_token_reply_is_not_quoted() {
    let token = format!("{}0", account::ISSUED);
    for body in [json!(token), json!({"token": [token]}), json!({"token": "\n", "expires_in": token})] {
        let (mirror, _) = signed_in(&Access::Tokens(Tokens::default()));
        mirror.cache.on(Kind::Token).reply(Reply::json(200, &body));
        sync_telling_all(&mirror).exits(2);
    }
}
