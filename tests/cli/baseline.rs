//! Failing only on what a change adds, and the two ways for such a change to turn green.

use crate::support::{APP, Image, Mirror, Table};

const NEW: &str = "upstream.test/new:1";

/// A repository whose base branch, in `~/base`, already lacks one image and leaves one unresolved.
fn in_debt() -> Mirror {
    let (mirror, _) = Mirror::with_app();
    mirror.need("${OLD}");
    save_base(&mirror);
    mirror
}

fn save_base(mirror: &Mirror) {
    for name in
        ["pod.yaml", "mirrors.toml", "mirrors.lock"].into_iter().filter(|name| mirror.path(name).exists())
    {
        mirror.write(&format!("~/base/{name}"), mirror.read(name));
    }
    mirror.run("check --report json=base.json");
}

const BASELINES: [&str; 3] = ["../home/base", "../home/base/pod.yaml", "base.json"];

#[test]
fn old_debts_pass_and_new_ones_fail() {
    for baseline in BASELINES {
        let (mirror, check) = (in_debt(), format!("check --baseline {baseline}"));
        mirror
            .report(&check)
            .success()
            .status(APP, "missing")
            .field(APP, "new", false)
            .diagnostic("note", "unresolved");
        mirror.publish("new:1", Image::new("new"));
        mirror.report(&check).exits(1).field(NEW, "new", true);
    }
}

#[test]
fn only_the_same_image_target_and_object_is_excused_and_never_an_error() {
    let changes = [
        ("pod.yaml", "name: app", "name: other", 1),
        ("mirrors.toml", "= \"cache.test\"", "= \"cache.test/moved\"", 1),
        ("mirrors.toml", "127.0.0.1", "127.0.0.1:1/", 2),
    ];
    for (file, old, new, code) in changes {
        let mirror = in_debt();
        mirror.write(file, mirror.read(file).replace(old, new).replace("/:", "/"));
        BASELINES
            .iter()
            .for_each(|baseline| drop(mirror.run(&format!("check --baseline {baseline}")).exits(code)));
    }
    in_debt().run("check --baseline gone").exits(2).stderr_has("cannot use the baseline gone");
}

#[test]
fn a_maintainer_syncs_the_pull_requests_manifests() {
    let (mirror, _) = Mirror::with_app();
    mirror.write("~/pull/pod.yaml", mirror.read("pod.yaml")).write_pod("pod.yaml", &[""; 0]);
    mirror.run("check ../home/pull").exits(1).stdout_has("run `mirrorplan sync ../home/pull`");
    mirror.run("sync ../home/pull").success();
    mirror.run("check ../home/pull").success();
}

#[test]
fn the_gate_allows_what_the_sync_on_merge_will_copy() {
    let (mirror, image) = Mirror::with_app();
    mirror.run("check --allow-missing").success();
    mirror.assert_syncs(&image);
    mirror.run("check").success();
    mirror.need("upstream.test/typo:1").run("check --allow-missing").exits(1);
}

#[test]
fn asking_more_of_an_old_image_is_new() {
    let lock = format!("version = 1\n[images]\n\"{APP}\" = \"{}\"\n", Image::new("other").digest);
    let changes: [&dyn Fn(&Mirror); 3] = [
        &|mirror| _ = mirror.set(Table::Rule, "platforms = ['windows']"),
        &|mirror| _ = mirror.set(Table::Top, "require-rewritten = true"),
        &|mirror| _ = mirror.write("mirrors.lock", &lock),
    ];
    for (change, status) in changes.into_iter().zip(["incomplete", "bypass", "conflict"]) {
        let (mirror, _) = Mirror::with_cached_app();
        save_base(&mirror);
        change(&mirror);
        BASELINES.iter().for_each(|base| {
            drop(mirror.report(&format!("check --baseline {base}")).exits(1).status(APP, status))
        });
        save_base(&mirror);
        BASELINES.iter().for_each(|base| drop(mirror.run(&format!("check --baseline {base}")).success()));
    }
}

#[test]
fn a_broken_config_in_the_base_does_not_block_its_repair() {
    let (mirror, _) = Mirror::with_cached_app();
    mirror
        .write("~/base/mirrors.toml", "pahts = []")
        .run("check --baseline ../home/base")
        .success()
        .stderr_has("excuses nothing");
}
