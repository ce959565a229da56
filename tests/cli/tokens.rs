//! The token flow: scopes, caching and renewal.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{APP, Access, Image, Kind, Mirror, Registry, Reply, Tokens, account};

fn signed_in(tokens: Tokens) -> (Mirror, Image) {
    let (mirror, image) = Mirror::with_app();
    mirror.upstream.require(Access::Tokens(Tokens { public: true, ..tokens.clone() }));
    mirror.cache.require(Access::Tokens(tokens));
    mirror.login(&[&mirror.cache]);
    (mirror, image)
}

fn edit_token(reply: Reply, edit: impl FnOnce(&mut serde_json::Value)) -> Reply {
    let mut body = serde_json::from_slice(&reply.body).unwrap();
    edit(&mut body);
    reply.body(body.to_string())
}

#[test]
fn a_token_is_fetched_once_for_each_scope_however_many_wait() {
    let (mirror, _) = signed_in(Tokens::default());
    for tag in 2..=20 {
        mirror.publish(&format!("app:{tag}"), Image::multi_platform(&tag.to_string()));
    }
    mirror.report("sync").success().all(20, "copied");
    assert_eq!(mirror.upstream.count(Kind::Token), 1);
    let asked = mirror.cache.requests(Kind::Token);
    assert_eq!(asked.iter().map(|it| &it.target).collect::<BTreeSet<_>>().len(), asked.len(), "{asked:#?}");
    assert!(asked.len() <= 2, "{asked:#?}");
}

#[test]
fn check_asks_for_no_more_than_pull() {
    let (mirror, image) = signed_in(Tokens { read_only: true, ..Tokens::default() });
    mirror.cache.put("app:1", &image);
    mirror.report("check --deep --upstream").success().status(APP, "cached");
    assert_eq!(
        mirror.cache.count_about(Kind::Token, "push") + mirror.upstream.count_about(Kind::Token, "push"),
        0
    );
}

#[test]
fn a_token_that_stops_working_in_the_middle_of_a_run_is_renewed() {
    let (mirror, image) = signed_in(Tokens { uses: Some(5), ..Tokens::default() });
    mirror.report("sync --concurrency 1").success().status(APP, "copied");
    mirror.cache.assert_has("app:1", &image);
    assert!(mirror.cache.count(Kind::Token) > 2 && mirror.upstream.count(Kind::Token) > 1);
}

#[test]
fn a_streamed_upload_that_meets_an_expired_token_is_sent_afresh() {
    let (mirror, image) = Mirror::with_layer(20 << 20);
    mirror.cache.require(Access::Tokens(Tokens::default()));
    mirror.cache.on(Kind::UploadFinish).about(&image.layer().digest).times(1).handle(|request, next| {
        let mut expired = request.clone();
        expired.headers.remove("authorization");
        next(&expired)
    });
    mirror.login(&[&mirror.cache]);
    mirror.assert_syncs(&image);
}

#[test]
fn a_token_past_its_stated_life_is_not_sent_again() {
    let (mirror, image) = signed_in(Tokens::default());
    mirror
        .upstream
        .on(Kind::Token)
        .times(1)
        .alter(|reply| edit_token(reply, |it| it["expires_in"] = json!(1)));
    mirror.upstream.on(Kind::ManifestGet).about(&image.children[0].digest).alter(|reply| {
        std::thread::sleep(std::time::Duration::from_millis(1100));
        reply
    });
    mirror.assert_syncs(&image);
    let late =
        mirror.upstream.requests(Kind::BlobGet).into_iter().find(|it| it.is_about(&image.layer().digest));
    assert_ne!(late.unwrap().header("authorization"), Some(&*format!("Bearer {}0", account::ISSUED)));
}

#[test]
fn the_reply_may_say_access_token_and_give_any_life_or_none() {
    for life in [None, Some(json!(0)), Some(json!(-1)), Some(json!("300")), Some(json!(u64::MAX))] {
        let (mirror, image) = signed_in(Tokens::default());
        mirror.cache.on(Kind::Token).alter(move |reply| {
            edit_token(reply, |it| {
                *it = json!({"access_token": it["token"]});
                life.iter().for_each(|life| it["expires_in"] = life.clone());
            })
        });
        mirror.assert_syncs(&image);
    }
}

#[test]
fn a_token_that_grants_less_than_was_asked_fails_the_push_without_looping() {
    let (mirror, _) = signed_in(Tokens { read_only: true, ..Tokens::default() });
    mirror.assert_sync_fails().says("config.json");
    assert!(mirror.cache.count(Kind::Token) <= 6, "{:#?}", mirror.cache.log());
}

#[test]
fn a_refusal_for_one_repository_does_not_shut_out_the_others() {
    let (mirror, image) = signed_in(Tokens::default());
    mirror.publish("a-private:1", Image::new("private"));
    mirror.cache.on(Kind::Token).about("a-private").reply(Reply::error(401, "UNAUTHORIZED", "no access"));
    mirror.report("sync --concurrency 1").exits(2).status(APP, "copied");
    mirror.cache.assert_has("app:1", &image);
}

#[test]
fn a_mount_asks_for_the_target_first_and_the_source_second() {
    for first_scope_only in [false, true] {
        let (mirror, image) = signed_in(Tokens { first_scope_only, ..Tokens::default() });
        mirror.publish("twin:1", image.clone());
        mirror.report("sync").success().all(2, "copied");
        mirror.cache.assert_has("app:1", &image);
        mirror.cache.assert_has("twin:1", &image);
        let mounted = mirror.cache.requests(Kind::Mount).iter().filter(|it| it.status == 201).count();
        assert_eq!(mounted, if first_scope_only { 0 } else { 4 }, "{:#?}", mirror.cache.log());
    }
}

#[test]
fn the_token_service_may_be_another_host_with_a_query_of_its_own() {
    let (mirror, image) = signed_in(Tokens::default());
    let service = mirror.cache.other_origin();
    let realm = Some(format!("{}/token?tenant=acme", service.url()));
    mirror.cache.require(Access::Tokens(Tokens { realm, ..Tokens::default() }));
    mirror.assert_syncs(&image);
    assert!(service.log().iter().all(|it| it.parameter("tenant") == Some("acme")), "{:#?}", service.log());
    assert_eq!(mirror.cache.count(Kind::Token), 0);
}

#[test]
fn a_stumbling_token_service_is_asked_again() {
    for fault in [Reply::new(503), Reply::new(429), Reply::reset()] {
        let (mirror, image) = signed_in(Tokens::default());
        mirror.cache.on(Kind::Token).times(2).reply(fault);
        mirror.assert_syncs(&image);
    }
}

#[test]
fn a_token_service_that_is_gone_is_an_error_and_not_an_absent_image() {
    for reply in [
        Reply::new(404),
        Reply::new(200).body("<html>"),
        Reply::json(200, &json!({})),
        Reply::new(200).endless(),
    ] {
        let (mirror, _) = signed_in(Tokens::default());
        mirror.cache.on(Kind::Token).reply(reply);
        mirror.report("check").exits(2).status(APP, "error");
    }
}

#[test]
fn an_identity_token_goes_by_get_where_the_post_is_unknown() {
    let (mirror, image) = signed_in(Tokens::default());
    let entry = json!({"identitytoken": account::IDENTITY_TOKEN});
    mirror.write("~/.docker/config.json", json!({"auths": {mirror.cache.host(): entry}}).to_string());
    mirror
        .cache
        .on(Kind::Token)
        .handle(|it, next| if it.method == "POST" { Reply::new(404) } else { next(it) });
    mirror.assert_syncs(&image);
    assert_eq!(mirror.cache.requests(Kind::Token)[0].method, "POST");
}

#[test]
fn a_registry_whose_probe_is_open_may_still_guard_its_repositories() {
    let (mirror, image) = signed_in(Tokens::default());
    mirror.cache.on(Kind::Probe).reply(Reply::new(200));
    mirror.assert_syncs(&image);
}

#[test]
fn a_registry_may_guard_only_its_writes() {
    for access in [Access::Basic, Access::Tokens(Tokens::default())] {
        let (mirror, image) = signed_in(Tokens::default());
        mirror.cache.require(access);
        let open = mirror.cache.other_origin();
        mirror.cache.intercept(move |it, next| if it.writes() { next(it) } else { open.answer(it) });
        mirror.assert_syncs(&image);
    }
}

#[test]
fn a_registry_that_is_redirected_to_gives_an_anonymous_token_of_its_own() {
    for (uses, tokens) in [(None, 1..2), (Some(3), 2..10)] {
        let ((mirror, _), backend, image) =
            (signed_in(Tokens::default()), Registry::new(), Image::new("moved"));
        backend.put("project/app:1", &image);
        backend.require(Access::Tokens(Tokens { public: true, uses, ..Tokens::default() }));
        let base = format!("{}/v2/project/", backend.url());
        mirror.upstream.intercept(move |request, _| Reply::redirect(&request.path.replace("/v2/", &base)));
        mirror.login(&[&mirror.upstream, &mirror.cache, &backend]).report("sync --concurrency 1").success();
        mirror.cache.assert_has("app:1", &image);
        let asked = backend.requests(Kind::Token);
        assert!(tokens.contains(&asked.len()), "{asked:#?}");
        assert!(asked.iter().all(|it| it.header("authorization").is_none()));
        assert!(mirror.upstream.log().iter().all(|it| it.header("authorization").is_none()));
    }
}

#[test]
fn the_scope_that_a_challenge_names_is_asked_for_too() {
    // As behind a proxy that maps names: the token service knows the repository by another one.
    let (mirror, image) = signed_in(Tokens::default());
    mirror.upstream.put("inner/app:1", &image);
    mirror.upstream.intercept(|it, next| next(&it.at(&it.path.replace("/v2/app/", "/v2/inner/app/"))));
    mirror.assert_syncs(&image);
}
