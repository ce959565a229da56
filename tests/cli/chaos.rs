//! Random faults on a fifth of all requests, and every image still arrives whole.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Mutex,
};

use crate::support::{Access, Blob, Image, Kind, Mirror, Registry, Reply, Tokens};

/// Each fault follows from the seed, the request and how often that was seen, not from their order.
fn unleash(registry: &Registry, seed: u64) {
    let seen = Mutex::new(HashMap::<_, u32>::new());
    registry.intercept(move |request, next| {
        let subject = ["digest", "mount", "scope"].iter().find_map(|name| request.parameter(name));
        let key =
            format!("{:?} {} {}", request.kind, request.repository, subject.unwrap_or(&request.reference));
        let turn = *seen.lock().unwrap().entry(key.clone()).and_modify(|turn| *turn += 1).or_default();
        let mut hasher = DefaultHasher::new();
        (seed, key, turn).hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        let has_body = request.method == "GET";
        match random.u8(..35) {
            0 => Reply::new(500),
            1 => Reply::new(503).header("retry-after", 0),
            2 => Reply::new(429),
            3 => Reply::reset(),
            4 => (next(request), Reply::reset()).1,
            5 if has_body => {
                let reply = next(request);
                let length = random.usize(..reply.body.len().max(1));
                reply.cut_after(length)
            }
            6 if request.kind == Kind::BlobGet => next(request).corrupted(),
            5 | 6 => Reply::new(502),
            _ => next(request),
        }
    });
}

#[test]
fn every_image_arrives_whole() {
    for seed in [1, 2] {
        let mirror = Mirror::new();
        let bases = [Blob::layer("small base", 100 << 10), Blob::layer("large base", 9 << 20)];
        let images: Vec<_> = (0..12)
            .map(|number| {
                let name = format!("app{}:{number}", number % 4);
                let layers =
                    |platform| [bases[number % 2].clone(), Blob::layer(&format!("{name} {platform}"), 8192)];
                let image =
                    Image::index(["linux/amd64", "linux/arm64"].map(|it| Image::of_layers(it, layers(it))));
                mirror.upstream.attach(&format!("app{}", number % 4), &image.signature("chaos"));
                (mirror.publish(&name, image), name)
            })
            .collect();
        mirror.cache.configure(|options| options.trusts_digests = true);
        for registry in [&mirror.upstream, &mirror.cache] {
            registry.require(Access::Tokens(Tokens::default()));
            unleash(registry, seed);
        }
        mirror
            .login(&[&mirror.upstream, &mirror.cache])
            .report("sync --retries 30")
            .success()
            .all(12, "copied");
        for (image, name) in &images {
            mirror.cache.assert_has(name, image);
            let repository = name.split(':').next().unwrap();
            assert_eq!(mirror.cache.referrers(repository, image), [image.signature("chaos").digest]);
        }
        let log = mirror.cache.log();
        let faults = log.iter().filter(|it| matches!(it.status, 0 | 429 | 500..)).count();
        assert!(faults * 8 > log.len(), "only {faults} of {} requests failed", log.len());
    }
}
