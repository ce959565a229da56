//! Independent clients pull what was mirrored, and see the source's digests.

use oci_client::{
    Client,
    client::{ClientConfig, ClientProtocol},
    secrets::RegistryAuth,
};

use crate::{
    support::{Blob, Image, Layout, media},
    tools::{Containerd, Scene, crypto_provider},
};

/// Each image's name in the real cache, after `check` failed, `sync` ran and `check` passed.
fn mirrored() -> (Scene, Vec<(String, Image)>) {
    let (scene, shared) = (Scene::new(), Blob::layer("shared", 10 << 20));
    let on_base = |seed| Image::of_layers("linux/amd64", [shared.clone(), Blob::layer(seed, 2048)]);
    let images = [
        ("oci:1", on_base("oci")),
        ("team/docker:1", on_base("docker").in_docker_format()),
        ("oci-index:1", Image::multi_platform("oci")),
        ("docker-list:1", Image::multi_platform("docker").in_docker_format()),
    ];
    images.iter().for_each(|(name, image)| scene.upstream.put(name, image));
    scene.write_pod("pod.yaml", &images.each_ref().map(|(name, _)| format!("upstream.test/{name}")));
    scene.report("check").exits(1).all(4, "missing");
    scene.report("sync").success().all(4, "copied");
    scene.report("check --deep --upstream").success().all(4, "cached");
    let images = images.map(|(name, image)| (format!("{}/{name}", scene.cache.host()), image));
    (scene, images.into())
}

#[test]
fn skopeo() {
    let (scene, images) = mirrored();
    for (name, image) in images {
        let flags = "--all --preserve-digests --src-tls-verify=false --digestfile digest";
        scene.tool(&format!("skopeo --insecure-policy copy {flags} docker://{name} dir:pulled")).success();
        assert_eq!(scene.read("digest"), image.digest);
    }
}

#[test]
fn crane() {
    let (scene, images) = mirrored();
    for (number, (name, image)) in images.into_iter().enumerate() {
        scene.tool(&format!("crane pull --format oci {name} pulled{number}")).success();
        Layout::at(scene.path(&format!("pulled{number}"))).assert_valid();
        assert!(scene.read(&format!("pulled{number}/index.json")).contains(&image.digest));
    }
}

#[test]
fn containerd() {
    let ((_scene, images), containerd) = (mirrored(), Containerd::start());
    for (name, image) in images {
        containerd.ctr(&format!("content fetch --plain-http --all-platforms {name}")).success();
        containerd.assert_has(&name, &image);
    }
}

#[test]
fn the_oci_client_crate() {
    let (_scene, images) = mirrored();
    crypto_provider();
    let client = Client::new(ClientConfig { protocol: ClientProtocol::Http, ..ClientConfig::default() });
    let types = [media::OCI_INDEX, media::OCI_MANIFEST, media::DOCKER_LIST, media::DOCKER_MANIFEST];
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        for (name, image) in images {
            let name = name.parse().unwrap();
            let pulled = client.pull_manifest_raw(&name, &RegistryAuth::Anonymous, &types).await.unwrap();
            assert_eq!(pulled, (image.bytes.clone(), image.digest.clone()));
            for blob in image.all_blobs() {
                let mut bytes = Vec::new();
                client.pull_blob(&name, blob.digest.as_str(), &mut bytes).await.unwrap();
                assert!(bytes == blob.bytes, "{}", blob.digest);
            }
        }
    });
}
