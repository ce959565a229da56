use super::*;

const KUBE: [&str; 4] = ["kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"];

fn release(registry: &str, version: &str, others: &str) -> String {
    let kube = KUBE.map(|name| format!("{registry}/{name}:{version}"));
    let others = others
        .split(' ')
        .filter(|other| !other.is_empty())
        .map(|other| other.replace('~', &format!("{registry}/")));
    let mut all: Vec<_> = others.chain(kube).collect();
    all.sort();
    all.join(" ")
}

fn configuration(rest: &str) -> String {
    format!("apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n{rest}")
}

const V1_33: &str = "~coredns/coredns:v1.12.0 ~etcd:3.5.21-0 ~pause:3.10";

#[test]
fn a_cluster_configuration() {
    let at = |version: &str, rest: &str| configuration(&format!("kubernetesVersion: {version}\n{rest}"));
    let overrides =
        "dns: {imageRepository: d.io, imageTag: v9}\netcd: {local: {imageRepository: '', imageTag: '8'}}";
    assert_rows([
        (at("v1.33.4", ""), &release("registry.k8s.io", "v1.33.4", V1_33), ""),
        (
            config_map("ClusterConfiguration", &at("1.33.4", "")),
            &release("registry.k8s.io", "v1.33.4", V1_33),
            "",
        ),
        (
            at("v1.20.0", ""),
            &release("k8s.gcr.io", "v1.20.0", "~coredns:1.7.0 ~etcd:3.4.13-0 ~pause:3.2"),
            "",
        ),
        (
            at("v1.33.4", "imageRepository: c.io/k\netcd: {external: {}}"),
            &release("c.io/k", "v1.33.4", "~coredns:v1.12.0 ~pause:3.10"),
            "",
        ),
        (
            at("v1.33.4", overrides),
            &release("registry.k8s.io", "v1.33.4", "d.io/coredns:v9 ~etcd:8 ~pause:3.10"),
            "",
        ),
        (
            at("v1.33.4+vendor.1", ""),
            &release("registry.k8s.io", "v1.33.4_vendor.1", V1_33),
            "error guessed-release@3",
        ),
        (at("v1.99.0", ""), &release("registry.k8s.io", "v1.99.0", ""), "error unresolved@3"),
        (at("stable-1", ""), "", "error unresolved@3"),
        (at("${VERSION}", ""), "", "error unresolved@3"),
        (at("v1.33.4", "imageRepository: ${REPOSITORY}"), "", "error unresolved@4"),
    ]);
}

#[test]
fn the_config_supplies_versions_and_releases() {
    let config = "kubernetes-versions = ['1.99.0']\n[[release.kubeadm]]\nkubernetes = '1.99.0'\ncoredns = 'v7'\netcd = '8'\npause = '9'";
    let scan = scan_with(config, &configuration(""));
    assert_eq!(
        (images(&scan), remarks(&scan)),
        (release("registry.k8s.io", "v1.99.0", "~coredns/coredns:v7 ~etcd:8 ~pause:9"), String::new())
    );
}

fn cluster(control_plane: &str, worker_version: &str) -> String {
    format!(
        "apiVersion: cluster.x-k8s.io/v1beta2\nkind: MachineDeployment\nspec: {{clusterName: c, template: {{spec: {{version: {worker_version}}}}}}}\n---\n\
         apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {{name: c}}\nspec: {{controlPlaneRef: {{kind: {control_plane}, name: p}}}}\n---\n\
         apiVersion: controlplane.cluster.x-k8s.io/v1beta2\nkind: {control_plane}\nmetadata: {{name: p}}\nspec: {{version: v1.33.4}}"
    )
}

#[test]
fn workers_at_another_version_add_their_own() {
    let with = |extra: &str| release("registry.k8s.io", "v1.33.4", &format!("{V1_33} {extra}"));
    assert_rows([
        (cluster("KubeadmControlPlane", "v1.33.4"), &with(""), ""),
        (cluster("KubeadmControlPlane", "v1.30.0"), &with("~kube-proxy:v1.30.0 ~pause:3.9"), ""),
        (
            cluster("KubeadmControlPlane", "v1.34.1"),
            &with("~kube-proxy:v1.34.1 ~pause:3.10.1"),
            "warning version-skew@3",
        ),
        (cluster("AWSManagedControlPlane", "v1.30.0"), "", ""),
    ]);
}

fn topology(variables: &str, patch: &str) -> String {
    let path = "/spec/template/spec/kubeadmConfigSpec/clusterConfiguration";
    let patch = patch.replace("PATH", path).replace(
        "SELECT",
        "selector: {kind: KubeadmControlPlaneTemplate, matchResources: {controlPlane: true}}",
    );
    format!(
        "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nspec: {{topology: {{classRef: {{name: k}}, version: v1.33.4, variables: [{variables}]}}}}\n---\n\
         apiVersion: cluster.x-k8s.io/v1beta2\nkind: ClusterClass\nmetadata: {{name: k}}\nspec:\n  patches: [{{name: p, {patch}}}]\n  \
         controlPlane: {{templateRef: {{kind: KubeadmControlPlaneTemplate, name: t}}}}\n  \
         variables: [{{name: repo, schema: {{openAPIV3Schema: {{default: default.io}}}}}}]\n---\n\
         apiVersion: controlplane.cluster.x-k8s.io/v1beta2\nkind: KubeadmControlPlaneTemplate\nmetadata: {{name: t}}"
    )
}

#[test]
fn a_cluster_class_is_followed_through_variables_and_patches() {
    let flat = |registry| release(registry, "v1.33.4", "~coredns:v1.12.0 ~etcd:3.5.21-0 ~pause:3.10");
    let usual = release("registry.k8s.io", "v1.33.4", V1_33);
    let by_variable = "enabledIf: '{{ ne .repo \"\" }}', definitions: [{SELECT, jsonPatches: [{op: add, path: PATH/imageRepository, valueFrom: {variable: repo}}]}]";
    let by_template = |path: &str, template: &str| {
        format!(
            "definitions: [{{SELECT, jsonPatches: [{{op: add, path: {path}, valueFrom: {{template: '{template}'}}}}]}}]"
        )
    };
    assert_rows([
        (topology("", by_variable), &flat("default.io"), ""),
        (topology("{name: repo, value: given.io}", by_variable), &flat("given.io"), ""),
        (topology("{name: repo, value: ''}", by_variable), &usual, ""),
        (topology("", &by_template("PATH", "imageRepository: {{ .repo }}/k")), &flat("default.io/k"), ""),
        (topology("", &by_template("PATH/apiServer", "{{ toYaml .repo }}")), &usual, ""),
        (topology("", &by_template("PATH/imageRepository", "{{ toYaml .repo }}")), "", "error unresolved@9"),
        (topology("", "external: {generatePatchesExtension: x}"), &usual, "error unresolved@9"),
        (
            topology("", by_variable).replace("{name: k}\nspec", "{name: other}\nspec"),
            "",
            "error unresolved@3",
        ),
    ]);
}
