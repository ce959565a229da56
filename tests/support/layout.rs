//! An OCI layout folder, read and written as the image specification describes it.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{
    Image,
    image::{digest_like, is_foreign},
};

const NAME: &str = "org.opencontainers.image.ref.name";

pub struct Layout(PathBuf);

impl Layout {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn blob_path(&self, digest: &str) -> PathBuf {
        self.0.join("blobs").join(digest.replace(':', "/"))
    }

    fn entries(&self) -> Vec<Value> {
        let Ok(index) = fs::read(self.0.join("index.json")) else { return Vec::new() };
        let index: Value = serde_json::from_slice(&index).expect("index.json is JSON");
        index["manifests"].as_array().expect("index.json lists manifests").clone()
    }

    /// Stores the image under a name, which is a whole reference in a folder that stands for a registry.
    pub fn put(&self, name: &str, image: &Image) {
        for (digest, bytes) in image.parts() {
            let path = self.blob_path(digest);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        let mut entries = self.entries();
        entries.retain(|entry| entry["annotations"][NAME] != name);
        let mut entry = image.descriptor();
        entry["annotations"] = json!({NAME: name});
        entries.push(entry);
        fs::write(self.0.join("index.json"), json!({"schemaVersion": 2, "manifests": entries}).to_string())
            .unwrap();
        fs::write(self.0.join("oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#).unwrap();
    }

    pub fn digest(&self, name: &str) -> Option<String> {
        let mut entries = self.entries();
        entries.retain(|entry| entry["annotations"][NAME] == name);
        assert!(entries.len() < 2, "index.json has {name} twice");
        Some(entries.pop()?["digest"].as_str()?.to_owned())
    }

    #[track_caller]
    pub fn assert_has(&self, name: &str, image: &Image) {
        assert_eq!(self.digest(name).as_ref(), Some(&image.digest), "{name} in {:#?}", self.entries());
        assert!(self.0.join("oci-layout").is_file(), "the folder is not marked as a layout");
        self.assert_valid();
    }

    /// Every blob is named by its digest, and every entry of the index is whole.
    #[track_caller]
    pub fn assert_valid(&self) {
        for algorithm in fs::read_dir(self.0.join("blobs")).into_iter().flatten().flatten() {
            for file in fs::read_dir(algorithm.path()).unwrap().flatten() {
                let digest = format!("{}:{}", algorithm.file_name().display(), file.file_name().display());
                assert_eq!(digest_like(&digest, &fs::read(file.path()).unwrap()), digest);
            }
        }
        self.entries().iter().for_each(|entry| self.assert_whole(entry));
    }

    fn read(&self, descriptor: &Value) -> Vec<u8> {
        let bytes = fs::read(self.blob_path(descriptor["digest"].as_str().unwrap()))
            .unwrap_or_else(|cause| panic!("the layout lacks {descriptor}: {cause}"));
        assert_eq!(descriptor["size"], bytes.len());
        bytes
    }

    fn assert_whole(&self, descriptor: &Value) {
        let manifest: Value = serde_json::from_slice(&self.read(descriptor)).unwrap_or_default();
        manifest["manifests"].as_array().into_iter().flatten().for_each(|child| self.assert_whole(child));
        for blob in manifest["layers"].as_array().into_iter().flatten().chain(manifest.get("config")) {
            if !is_foreign(blob["mediaType"].as_str().unwrap()) {
                self.read(blob);
            }
        }
    }
}
