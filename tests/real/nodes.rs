//! Real clients ask for an upstream name with our exported configuration, and the cache serves them.

use crate::{
    support::{Image, Project},
    tools::{Containerd, Distribution},
};

/// Only the cache has `cached`, and only upstream has `fallback`.
fn scene() -> (Project, [Distribution; 2], [Image; 2]) {
    let (project, upstream, cache) = (Project::new(), Distribution::start(), Distribution::start());
    let images = [Image::new("cached"), Image::new("fallback")];
    cache.put("upstream.test/team/cached:1", &images[0]);
    upstream.put("team/fallback:1", &images[1]);
    project
        .write("mirrors.toml", "paths = ['pod.yaml']\n")
        .write_pod("pod.yaml", &["upstream.test/team/cached:1"]);
    project
        .rule("*", "cache.test/{registry}")
        .route("upstream.test", &upstream.url())
        .route("cache.test", &cache.url());
    (project, [upstream, cache], images)
}

#[test]
fn containerd_follows_the_hosts_tree() {
    let (project, _registries, images) = scene();
    project.run("export containerd --output certs.d").success();
    let containerd = Containerd::start();
    for (name, image) in ["cached", "fallback"].iter().zip(&images) {
        let name = format!("upstream.test/team/{name}:1");
        containerd
            .ctr(&format!(
                "content fetch --all-platforms --hosts-dir {} {name}",
                project.path("certs.d").display()
            ))
            .success();
        containerd.assert_has(&name, image);
    }
}

#[test]
fn skopeo_follows_registries_conf() {
    let (project, _registries, images) = scene();
    project.run("export registries-conf --output ../home/.config/containers/registries.conf").success();
    for (name, image) in ["cached", "fallback"].iter().zip(&images) {
        let copy = format!(
            "skopeo --insecure-policy copy --digestfile digest docker://upstream.test/team/{name}:1 dir:{name}"
        );
        project.tool(&copy).success();
        assert_eq!(project.read("digest"), image.digest);
    }
}
