//! Four failures that the product exists to catch, from the manifest to the mended cache.

use crate::support::{Image, Project, Registry};

const CALICO: &str = include_str!("incidents/calico.yaml");
const FLEXVOL: &str = "cache.example.com/calico/pod2daemon-flexvol:v3.29.4";
const COMPONENTS: [&str; 7] =
    ["cni", "csi", "kube-controllers", "node", "node-driver-registrar", "pod2daemon-flexvol", "typha"];

/// One registry stands in for every upstream, each under its own name.
struct Scene {
    project: Project,
    upstream: Registry,
    cache: Registry,
}

impl Scene {
    fn new() -> Self {
        let (project, upstream, cache) = (Project::new(), Registry::new(), Registry::new());
        project.write("mirrors.toml", "").rule("*", "cache.example.com/{registry}");
        project
            .rule("quay.io/calico", "cache.example.com/calico")
            .rule("quay.io/tigera", "cache.example.com/tigera");
        for name in ["quay.io", "docker.io", "registry.k8s.io", "k8s.gcr.io"] {
            project.route(name, &format!("{}/{name}", upstream.url()));
        }
        project.route("cache.example.com", &cache.url());
        let scene = Self { project, upstream, cache };
        scene.publish("quay.io/tigera/operator:v1.36.9");
        COMPONENTS.iter().for_each(|name| drop(scene.publish(&format!("quay.io/calico/{name}:v3.29.4"))));
        scene
    }

    fn publish(&self, name: &str) -> Image {
        let image = Image::new(name);
        self.upstream.put(name, &image);
        image
    }

    fn publish_kubernetes(&self, registry: &str, version: &str, others: [&str; 3]) {
        let kube = ["apiserver", "controller-manager", "proxy", "scheduler"]
            .map(|name| format!("kube-{name}:{version}"));
        kube.iter()
            .map(String::as_str)
            .chain(others)
            .for_each(|name| drop(self.publish(&format!("{registry}/{name}"))));
    }
}

#[test]
fn an_image_that_only_the_operator_names_is_missing() {
    let Scene { project, cache, .. } = &Scene::new();
    project.write("calico.yaml", CALICO);
    cache.put("tigera/operator:v1.36.9", &Image::new("quay.io/tigera/operator:v1.36.9"));
    for name in COMPONENTS.iter().filter(|name| !FLEXVOL.contains(**name)) {
        cache.put(&format!("calico/{name}:v3.29.4"), &Image::new(&format!("quay.io/calico/{name}:v3.29.4")));
    }
    let failed = project.run("check -q calico.yaml").exits(1).stdout_has("calico.yaml:17:13");
    assert!(
        include_str!("../../README.md").contains(failed.stdout.trim_end()),
        "the README must show this\n{failed}"
    );
    let source = "quay.io/calico/pod2daemon-flexvol:v3.29.4";
    project.report("sync calico.yaml").success().status(FLEXVOL, "copied").field(FLEXVOL, "source", source);
    cache.assert_has("calico/pod2daemon-flexvol:v3.29.4", &Image::new(source));
    project.report("check calico.yaml").success().all(8, "cached");
}

#[test]
fn an_operator_that_skips_the_cache_and_windows_images_without_windows() {
    let scene = Scene::new();
    let manifest = CALICO.replace("cache.example.com/tigera", "quay.io/tigera")
        + "  calicoNetwork: {windowsDataplane: HNS}\n";
    scene.project.write("calico.yaml", manifest);
    scene.upstream.put("quay.io/calico/node-windows:v3.29.4", &Image::for_platform("node", "windows/amd64"));
    scene.cache.put("calico/cni-windows:v3.29.4", &scene.publish("quay.io/calico/cni-windows:v3.29.4"));
    scene.project.report("sync calico.yaml").exits(1).diagnostic("warning", "bypass");
    (scene.project.report("check --require-rewritten calico.yaml").exits(1))
        .status("quay.io/tigera/operator:v1.36.9", "bypass")
        .status("cache.example.com/calico/node-windows:v3.29.4", "cached")
        .status("cache.example.com/calico/cni-windows:v3.29.4", "incomplete");
}

#[test]
fn a_cluster_template_with_variables_and_charts() {
    let scene = Scene::new();
    let project = scene.project.write("cluster.yaml", include_str!("incidents/cluster-template.yaml"));
    scene.publish_kubernetes(
        "registry.k8s.io",
        "v1.33.4",
        ["coredns/coredns:v1.12.0", "etcd:3.5.21-0", "pause:3.10"],
    );
    scene
        .upstream
        .put("docker.io/acme/proxy:v1.33.4-windows", &Image::for_platform("proxy", "windows/amd64"));
    project
        .report("check cluster.yaml")
        .exits(1)
        .diagnostic("error", "unresolved")
        .says("--var CALICO_VERSION=");
    let input = "cluster.yaml --var KUBERNETES_VERSION=v1.33.4 --var CALICO_VERSION=v3.29.4";
    project
        .report(&format!("sync {input}"))
        .exits(1)
        .all(16, "copied")
        .diagnostic("error", "chart-not-rendered");
    project
        .write("mirrors.toml", format!("allow = ['chart-not-rendered']\n{}", project.read("mirrors.toml")));
    project
        .report(&format!("check {input}"))
        .success()
        .all(16, "cached")
        .diagnostic("warning", "chart-not-rendered");
    project.report(&format!("check --strict {input}")).exits(1);
}

#[test]
fn an_upgrade_while_nodes_still_ask_the_old_registry() {
    let scene = Scene::new();
    let project = scene.project.write("cluster.yaml", include_str!("incidents/cluster-class.yaml"));
    scene.publish_kubernetes(
        "k8s.gcr.io",
        "v1.24.3",
        ["coredns/coredns:v1.8.6", "etcd:3.5.3-0", "pause:3.7"],
    );
    project.report("sync cluster.yaml").success().all(7, "copied").never_says("stale-registry");

    let tag = "v1.25.0-alpha.0.839_79cef122765222";
    scene.publish_kubernetes("registry.k8s.io", tag, ["coredns/coredns:v1.9.3", "etcd:3.5.4-0", "pause:3.8"]);
    let (upgrade, asked) = (
        "cluster.yaml --kubernetes-version v1.25.0-alpha.0.839+79cef122765222",
        format!("k8s.gcr.io/kube-apiserver:{tag}"),
    );
    let check = (project.report(&format!("check {upgrade}")).exits(1).status(&asked, "missing"))
        .field(&asked, "source", format!("registry.k8s.io/kube-apiserver:{tag}"))
        .field(&asked, "target", format!("cache.example.com/{asked}"))
        .diagnostic("error", "guessed-release");
    let diagnostics = check.json()["diagnostics"].as_array().unwrap().clone();
    let stale: Vec<_> =
        diagnostics.iter().filter(|it| it["code"] == "stale-registry").map(|it| &it["line"]).collect();
    assert_eq!(stale, [11], "{check}");
    project.report(&format!("sync {upgrade}")).status(&asked, "copied");
    scene
        .cache
        .assert_has("k8s.gcr.io/coredns:v1.9.3", &Image::new("registry.k8s.io/coredns/coredns:v1.9.3"));
}
