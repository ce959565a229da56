//! The registry and the images that the other test binary relies on are ones that real tools accept.

use crate::{
    support::{Access, Image, Project, Registry, Tokens},
    tools::Containerd,
};

#[test]
fn crane_and_skopeo_sign_in_pull_and_push() {
    let (project, registry, image) = (Project::new(), Registry::new(), Image::multi_platform("app"));
    registry.put("app:1", &image);
    registry.require(Access::Tokens(Tokens::default()));
    let host = registry.host();
    project.tool(&format!("crane digest {host}/app:1")).exits(1);
    project.login(&[&registry]).tool(&format!("crane copy {host}/app:1 {host}/crane:1")).success();
    registry.assert_has("crane:1", &image);
    let skopeo = "skopeo --insecure-policy copy --all --preserve-digests --src-tls-verify=false --dest-tls-verify=false";
    project.tool(&format!("{skopeo} docker://{host}/app:1 docker://{host}/skopeo:1")).success();
    registry.assert_has("skopeo:1", &image);
}

#[test]
fn oras_pages_through_the_referrers_api() {
    let (registry, image) = (Registry::new(), Image::new("app"));
    registry.configure(|options| (options.referrers_api, options.page_size) = (true, Some(1)));
    registry.put("app:1", &image);
    let signatures = ["a", "b"].map(|seed| image.signature(seed));
    signatures.iter().for_each(|signature| registry.attach("app", signature));
    let found =
        Project::new().tool(&format!("oras discover --plain-http --format json {}/app:1", registry.host()));
    found.success().stdout_has(&signatures[0].digest).stdout_has(&signatures[1].digest);
}

#[test]
fn containerd_fetches_an_image() {
    let (registry, containerd, image) = (Registry::new(), Containerd::start(), Image::multi_platform("app"));
    registry.put("app:1", &image);
    let name = format!("{}/app:1", registry.host());
    containerd.ctr(&format!("content fetch --plain-http --all-platforms {name}")).success();
    containerd.assert_has(&name, &image);
}
