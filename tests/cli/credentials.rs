//! Where credentials come from, and in which order.

use serde_json::{Value, json};

use crate::support::{APP, Access, Image, Kind, Mirror, Output, Run, Tokens, account};

const DOCKER: &str = "~/.docker/config.json";
const PODMAN: &str = "~/run/containers/auth.json";

/// The image is cached, and the cache wants the account's password.
fn guarded() -> Mirror {
    let (mirror, _) = Mirror::with_cached_app();
    mirror.cache.require(Access::Tokens(Tokens::default()));
    mirror
}

fn auth(password: &str) -> Value {
    json!({"auth": account::encoded(password)})
}

fn auths(mirror: &Mirror, password: &str) -> String {
    json!({"auths": {mirror.cache.host(): auth(password)}}).to_string()
}

/// Installs `docker-credential-NAME`, which notes each call in `~/NAME.calls`.
fn helper(mirror: &Mirror, name: &str, user: &str, secret: &str) {
    let reply = json!({"Username": user, "Secret": secret});
    let script = format!("echo \"$1 $(cat)\" >> ~/{name}.calls; echo '{reply}'");
    mirror.install_script(&format!("docker-credential-{name}"), &script);
}

#[track_caller]
fn assert_admitted(check: Run) {
    check.run().success().status(APP, "cached");
}

#[track_caller]
fn assert_refused(check: Run) -> Output {
    check.run().exits(2).status(APP, "error")
}

#[test]
fn a_password_works_for_basic_and_for_token_registries() {
    for access in [Access::Basic, Access::Tokens(Tokens::default())] {
        let (mirror, image) = Mirror::with_app();
        mirror.upstream.require(access.clone());
        mirror.cache.require(access);
        assert_refused(mirror.reporting("check")).says(&mirror.cache.host()).says("docker login");
        mirror.login(&[&mirror.upstream, &mirror.cache]);
        mirror.assert_syncs(&image);
    }
}

#[test]
fn every_form_of_an_entry_is_understood() {
    let mirror = guarded();
    let (host, right) = (mirror.cache.host(), auth(account::PASSWORD));
    let entries = [
        json!({&host: {"username": account::USER, "password": account::PASSWORD}}),
        json!({format!("https://{host}"): right}),
        json!({format!("http://{host}/v1/"): right}),
        json!({&host: {"identitytoken": account::IDENTITY_TOKEN, "auth": account::encoded("")}}),
        json!({&host: {"registrytoken": account::REGISTRY_TOKEN}}),
        json!({&host: right, "other.test": {"auth": "not base64!"}, "empty.test": {}}),
    ];
    for entries in entries {
        assert_admitted(mirror.write(DOCKER, json!({"auths": entries}).to_string()).reporting("check"));
    }
}

#[test]
fn dockers_folder_is_docker_config_or_else_in_the_home() {
    let mirror = guarded();
    mirror
        .write(DOCKER, auths(&mirror, account::PASSWORD))
        .write("other/config.json", auths(&mirror, "wrong"));
    assert_admitted(mirror.reporting("check").env_remove("DOCKER_CONFIG"));
    assert_refused(mirror.reporting("check").env("DOCKER_CONFIG", "other"));
}

#[test]
fn each_source_beats_all_that_come_after_it() {
    for winner in 0..6 {
        let mirror = guarded();
        let password = |rank| if rank == winner { account::PASSWORD } else { "wrong" };
        let mut check = mirror.reporting("check");
        let mut docker = json!({});
        if winner == 0 {
            check = check.env("DOCKER_AUTH_CONFIG", auths(&mirror, password(0)));
        }
        if winner <= 1 {
            docker["credHelpers"] = json!({mirror.cache.host(): "host"});
            helper(&mirror, "host", account::USER, password(1));
        }
        if winner <= 2 {
            docker["credsStore"] = json!("store");
            helper(&mirror, "store", account::USER, password(2));
        }
        if winner <= 3 {
            docker["auths"] = json!({mirror.cache.host(): auth(password(3))});
        }
        if winner <= 4 {
            mirror.write(PODMAN, auths(&mirror, password(4)));
        }
        mirror.write("~/.config/containers/auth.json", auths(&mirror, password(5)));
        mirror.write(DOCKER, docker.to_string());
        assert_admitted(check);
    }
}

#[test]
fn the_environment_hides_only_the_hosts_that_it_names() {
    let mirror = guarded();
    let other = json!({"auths": {"other.test": auth("wrong")}}).to_string();
    assert_admitted(mirror.login(&[&mirror.cache]).reporting("check").env("DOCKER_AUTH_CONFIG", other));
}

#[test]
fn podmans_file_can_be_named_and_its_longest_key_wins() {
    let mirror = guarded();
    let host = mirror.cache.host();
    let entries = json!({
        &host: auth("wrong"),
        format!("{host}/app"): auth(account::PASSWORD),
        format!("{host}/ap"): auth("wrong"),
        format!("{host}/app/below"): auth("wrong"),
    });
    mirror.write("auth.json", json!({"auths": entries}).to_string());
    assert_admitted(mirror.reporting("check").env("REGISTRY_AUTH_FILE", "auth.json"));
}

#[test]
fn they_are_looked_up_by_the_host_that_is_contacted() {
    let mirror = guarded();
    let right = auth(account::PASSWORD);
    mirror.write(
        DOCKER,
        json!({"auths": {"cache.test": right, "127.0.0.1": right, mirror.upstream.host(): right}})
            .to_string(),
    );
    assert_refused(mirror.reporting("check"));
    assert!(mirror.cache.requests(Kind::Token).iter().all(|it| it.header("authorization").is_none()));
}

#[test]
fn a_helper_is_asked_once_with_the_host() {
    let mirror = guarded();
    for number in 0..10 {
        let name = format!("app{number}:1");
        mirror.cache.put(&name, &mirror.publish(&name, Image::new(&name)));
    }
    helper(&mirror, "cloud", account::USER, account::PASSWORD);
    mirror.write(DOCKER, r#"{"credsStore": "cloud"}"#).report("check").success().all(11, "cached");
    assert_eq!(mirror.read("~/cloud.calls"), format!("get {}\n", mirror.cache.host()));
}

#[test]
fn a_helpers_identity_token_is_exchanged() {
    let mirror = guarded();
    helper(&mirror, "cloud", "<token>", account::IDENTITY_TOKEN);
    assert_admitted(mirror.write(DOCKER, r#"{"credsStore": "cloud"}"#).reporting("check"));
}

#[test]
fn a_helper_with_nothing_stored_means_anonymous() {
    let mirror = guarded();
    mirror.cache.require(Access::Tokens(Tokens { public: true, ..Tokens::default() }));
    mirror.install_script("docker-credential-empty", "echo credentials not found in native keychain; exit 1");
    assert_admitted(mirror.write(DOCKER, r#"{"credsStore": "empty"}"#).reporting("check"));
}

#[test]
fn a_helper_that_fails_is_named() {
    let mirror = guarded();
    mirror.install_script("docker-credential-failing", "echo the session has expired >&2; exit 1");
    mirror.install_script("docker-credential-babbling", "echo not JSON");
    for name in ["failing", "babbling", "absent"] {
        mirror.write(DOCKER, json!({"credsStore": name}).to_string());
        assert_refused(mirror.reporting("check")).says(&format!("docker-credential-{name}"));
    }
}

#[test]
fn a_broken_helper_is_not_passed_over_since_a_private_image_could_then_look_absent() {
    let mirror = guarded();
    mirror.cache.require(Access::Tokens(Tokens { public: true, ..Tokens::default() }));
    assert_refused(mirror.write(DOCKER, r#"{"credsStore": "absent"}"#).reporting("check"));
    assert_eq!(mirror.cache.count(Kind::Token), 0);
}

#[test]
fn a_helper_that_hangs_is_given_up_on() {
    let mirror = guarded();
    mirror
        .install_script("docker-credential-stuck", "exec sleep 600")
        .write(DOCKER, r#"{"credsStore": "stuck"}"#);
    assert_refused(mirror.reporting("check --idle-timeout 1s")).says("docker-credential-stuck");
}

#[test]
fn a_helpers_name_is_no_path() {
    let mirror = guarded();
    mirror.install_script("marker", "touch ~/ran").write("docker-credential-x/.keep", "");
    mirror.write(DOCKER, r#"{"credsStore": "x/../../home/bin/marker"}"#);
    assert_refused(mirror.reporting("check"));
    assert!(!mirror.path("~/ran").exists());
}

#[test]
fn a_refused_password_fails_fast_and_says_where_it_came_from() {
    for access in [Access::Basic, Access::Tokens(Tokens::default())] {
        let mirror = guarded();
        mirror.cache.require(access);
        (0..30).for_each(|number| _ = mirror.need(&format!("upstream.test/app{number}:1")));
        mirror.write(DOCKER, auths(&mirror, "wrong"));
        assert_refused(mirror.reporting("check --concurrency 2"))
            .says(&mirror.cache.host())
            .says("config.json");
        // Registries lock an account after a handful of wrong passwords.
        let attempts = mirror.cache.log().iter().filter(|it| it.header("authorization").is_some()).count();
        assert!(attempts <= 4, "{:#?}", mirror.cache.log());
    }
}

#[test]
fn a_config_that_cannot_be_read_is_named() {
    assert_refused(guarded().write(DOCKER, "{\"auths\": ").reporting("check")).says("config.json");
    assert_refused(guarded().reporting("check").env("DOCKER_AUTH_CONFIG", "{")).says("DOCKER_AUTH_CONFIG");
}
