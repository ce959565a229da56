use super::*;
use crate::scan::tests::{DIGEST, pod, scan_files};

fn rule(source: &str, target: &str, rest: &str) -> String {
    format!("[[mirror]]\nsource = '{source}'\ntarget = '{target}'\n{rest}\n")
}

fn plan(config: &str, text: &str) -> Plan {
    let config = config.parse().unwrap();
    Plan::new(&config, scan_files(&config, &[("f.yaml", text)]))
}

/// `SOURCES > TARGET` for each entry, and then each diagnostic.
fn mapped(config: &str, images: &str) -> String {
    let containers: Vec<_> = images.split(' ').map(|image| format!("{{image: '{image}'}}")).collect();
    let plan = plan(config, &pod(&format!("{{containers: [{}]}}", containers.join(", "))));
    let entry = |entry: &Entry| match &entry.task {
        Task::Ignored => "ignored".to_owned(),
        Task::Unmapped(_) => "unmapped".to_owned(),
        Task::Mirror { job, .. } => format!(
            "{}> {}",
            job.sources.iter().flat_map(|source| [source.to_string(), " ".to_owned()]).collect::<String>(),
            job.target
        ),
    };
    let diagnostics = plan.diagnostics.iter().map(|it| format!("{} {}", it.severity, it.code.name()));
    plan.entries.iter().map(entry).chain(diagnostics).collect::<Vec<_>>().join("; ").replace(DIGEST, "DIGEST")
}

#[test]
fn the_longest_source_whose_conditions_hold_wins() {
    let config = [
        "ignore = ['a.io/own/**']\n".to_owned(),
        rule("*", "c.io/{registry}", ""),
        rule("docker.io", "c.io/hub", ""),
        rule("nginx", "c.io/web", ""),
        rule("a.io/x", "c.io/new", "versions = ['>=3.29', '1.2']"),
        rule("a.io/x", "c.io/old", ""),
        rule("a.io/x", "c.io/never", ""),
    ]
    .concat();
    for (image, expected) in [
        ("mysql:8", "docker.io/library/mysql:8 > c.io/hub/library/mysql:8"),
        ("nginx", "docker.io/library/nginx:latest > c.io/web:latest"),
        ("a.io/x/y:v3.29.0-rc.1", "a.io/x/y:v3.29.0-rc.1 > c.io/new/y:v3.29.0-rc.1"),
        ("a.io/x/y:latest", "a.io/x/y:latest > c.io/old/y:latest"),
        ("a.io/xy:1@DIGEST", "a.io/xy:1@DIGEST > c.io/a.io/xy:1@DIGEST"),
        ("b.io:5000/y:1", "b.io:5000/y:1 > c.io/b.io_5000/y:1"),
        ("[::1]:5000/y:1", "unmapped"),
        ("a.io/own/y:1", "ignored"),
    ] {
        assert_eq!(mapped(&config, image), expected);
    }
    assert_eq!(mapped(&rule("a.io", "c.io", ""), "b.io/x:1"), "unmapped");
}

#[test]
fn cache_names_are_read_backwards() {
    let config = [
        rule("*", "c.io/{registry}", ""),
        rule("docker.io/calico", "c.io/calico", ""),
        rule("quay.io/calico", "c.io/calico", ""),
        rule("a.io/deep", "c.io/calico/deep", ""),
        rule("own.io", "own.io", ""),
        rule("docker.io", "bare.io", ""),
        rule("docker.io", "open.io", "reverse = true"),
        rule("b.io", "ghcr.io/acme/mirror", ""),
        rule("c.io/staging", "c.io/released", ""),
    ]
    .concat();
    for (image, expected) in [
        ("c.io/b.io_5000/y:1", "b.io:5000/y:1 > c.io/b.io_5000/y:1"),
        ("c.io/calico/node:1", "docker.io/calico/node:1 quay.io/calico/node:1 > c.io/calico/node:1"),
        ("c.io/calico/deep/x:1", "a.io/deep/x:1 > c.io/calico/deep/x:1"),
        ("c.io/team/api:1", "> c.io/team/api:1"),
        ("c.io/v1.2/api:1", "> c.io/v1.2/api:1"),
        ("own.io/api:1", "> own.io/api:1"),
        ("bare.io/acme/api:1", "> bare.io/acme/api:1"),
        ("open.io/acme/api:1", "docker.io/acme/api:1 > open.io/acme/api:1"),
        ("ghcr.io/acme/api:1", "> ghcr.io/acme/api:1"),
        ("ghcr.io/other/api:1", "ghcr.io/other/api:1 > c.io/ghcr.io/other/api:1"),
        ("c.io/staging/api:1", "c.io/staging/api:1 > c.io/released/api:1"),
        (
            "c.io/k8s.gcr.io/coredns:v1.9.3",
            "registry.k8s.io/coredns/coredns:v1.9.3 > c.io/k8s.gcr.io/coredns:v1.9.3",
        ),
    ] {
        assert_eq!(mapped(&config, image), expected);
    }
}

#[test]
fn the_registry_moves_where_kubeadm_switched() {
    let config = rule("*", "c.io/{registry}", "");
    let moved = ["v1.22.17", "v1.23.15", "v1.24.9", "v1.25.0-alpha.0.839_79cef122765222", "v1.33.4"];
    for tag in moved.into_iter().chain(["v1.21.14", "v1.22.16", "v1.23.0", "v1.23.14", "v1.24.0", "v1.24.8"])
    {
        let (source, warning) = if moved.contains(&tag) {
            ("registry.k8s.io", "; warning stale-registry")
        } else {
            ("k8s.gcr.io", "")
        };
        let expected = format!("{source}/kube-proxy:{tag} > c.io/k8s.gcr.io/kube-proxy:{tag}{warning}");
        assert_eq!(mapped(&config, &format!("k8s.gcr.io/kube-proxy:{tag}")), expected);
    }
}

#[test]
fn other_tags_are_never_read_as_kubernetes_versions() {
    let at = |versions: &str| {
        mapped(
            &format!("kubernetes-versions = [{versions}]\n{}", rule("*", "c.io/{registry}", "")),
            "k8s.gcr.io/etcd:1.20.0",
        )
    };
    assert_eq!(at(""), "registry.k8s.io/etcd:1.20.0 > c.io/k8s.gcr.io/etcd:1.20.0; warning stale-registry");
    assert_eq!(at("'1.24.3'"), "k8s.gcr.io/etcd:1.20.0 > c.io/k8s.gcr.io/etcd:1.20.0");
    assert_eq!(
        at("'1.24.3', '1.25.0'"),
        "registry.k8s.io/etcd:1.20.0 k8s.gcr.io/etcd:1.20.0 > c.io/k8s.gcr.io/etcd:1.20.0; warning stale-registry"
    );
}

#[test]
fn redirects_change_the_source_only() {
    let only_new = rule("registry.k8s.io", "c.io/k8s", "");
    assert_eq!(
        mapped(&only_new, "k8s.gcr.io/pause:3.9"),
        "registry.k8s.io/pause:3.9 > c.io/k8s/pause:3.9; error stale-registry"
    );
    let own = format!(
        "[[redirect]]\nfrom = 'k8s.gcr.io'\nto = 'n.io/k'\nversions = '>=4'\n{}",
        rule("*", "c.io/{registry}", "")
    );
    assert_eq!(mapped(&own, "k8s.gcr.io/pause:3.9"), "k8s.gcr.io/pause:3.9 > c.io/k8s.gcr.io/pause:3.9");
    assert_eq!(
        mapped(&own, "k8s.gcr.io/pause:4"),
        "n.io/k/pause:4 > c.io/k8s.gcr.io/pause:4; warning stale-registry"
    );
}

#[test]
fn each_kubernetes_version_and_each_target_gets_an_entry() {
    let config = format!(
        "kubernetes-versions = ['1.24.3', '1.30.0']\n{}{}",
        rule("a.io", "c.io/new", "kubernetes = '>=1.25'"),
        rule("a.io", "c.io/old", "")
    );
    assert_eq!(mapped(&config, "a.io/x:1"), "a.io/x:1 > c.io/old/x:1; a.io/x:1 > c.io/new/x:1");
    let regional = "[[mirror]]\nsource = 'a.io'\ntarget = ['eu.io/a', 'us.io/a']";
    assert_eq!(mapped(regional, "a.io/x:1"), "a.io/x:1 > eu.io/a/x:1; a.io/x:1 > us.io/a/x:1");
    assert_eq!(mapped(regional, "us.io/a/x:1"), "a.io/x:1 > us.io/a/x:1; a.io/x:1 > eu.io/a/x:1");
}

#[test]
fn shared_targets_and_mixed_naming_are_warnings() {
    assert!(mapped(&rule("*", "c.io/all", ""), "a.io/x:1 b.io/x:1").ends_with("; warning shared-target"));
    let config = rule("a.io", "c.io/a", "");
    assert!(mapped(&config, "a.io/x:1 c.io/a/y:1").ends_with("; warning bypass"));
    assert!(
        !mapped(&format!("require-rewritten = false\n{config}"), "a.io/x:1 c.io/a/x:1").contains("warning")
    );
}

#[test]
fn coredns_under_a_custom_repository_comes_from_its_own_folder() {
    let cluster = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.33.4\nimageRepository: c.io/k8s";
    let plan = plan(&rule("registry.k8s.io", "c.io/k8s", ""), cluster);
    let coredns = &plan.entries()[0];
    assert_eq!(coredns.source().unwrap().to_string(), "registry.k8s.io/coredns/coredns:v1.12.0");
    assert_eq!(coredns.target().unwrap().to_string(), "c.io/k8s/coredns:v1.12.0");
}
