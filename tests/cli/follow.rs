//! `[[follow]]`: mirroring new upstream tags before a manifest names them, and the tag lists behind it.

use serde_json::json;

use crate::support::{APP, Image, Kind, Mirror, Reply};

/// Follows the two newest tags below 2, which are 1.10.0 and 1.9.0.
fn following() -> Mirror {
    let (mirror, _) = Mirror::with_cached_app();
    let follow = "\n[[follow]]\nrepository = \"upstream.test/tool\"\nversions = \"<2\"\nlatest = 2\n";
    mirror.append("mirrors.toml", follow);
    for tag in ["1.0.0", "1.10.0", "1.11.0-rc.1", "1.2.0", "1.9.0", "2.0.0", "latest"] {
        mirror.upstream.put(&format!("tool:{tag}"), &Image::new(tag));
    }
    mirror
}

#[track_caller]
fn assert_follows(mirror: &Mirror) {
    mirror.report("sync --no-referrers").success();
    assert_eq!(mirror.cache.tags("tool"), ["1.10.0", "1.9.0"]);
}

#[test]
fn the_newest_tags_in_the_range_are_copied_as_they_appear() {
    let mirror = following();
    assert_follows(&mirror);
    mirror.upstream.put("tool:1.12.0", &Image::new("new"));
    mirror.report("sync").success().status("upstream.test/tool:1.12.0", "copied");
}

#[test]
fn a_short_page_is_not_the_last() {
    let mirror = following();
    mirror.upstream.configure(|options| options.page_size = Some(2));
    assert_follows(&mirror);
    assert_eq!(mirror.upstream.count(Kind::Tags), 4);
}

#[test]
fn a_list_that_cannot_be_read_fails_the_run_but_not_the_other_images() {
    let mirror = following();
    mirror.upstream.configure(|options| options.page_size = Some(2));
    mirror.upstream.on(Kind::Tags).after(1).reply(Reply::new(500));
    mirror.report("sync").exits(2).says("upstream.test/tool").status(APP, "cached");
    assert_eq!(mirror.cache.tags("tool"), [""; 0]);
}

#[test]
fn pages_that_never_end_are_refused() {
    for loops in [true, false] {
        let mirror = following();
        mirror.upstream.on(Kind::Tags).handle(move |request, _| {
            let page =
                request.parameter("page").map_or(0, |page| page.parse().unwrap()) + usize::from(!loops);
            let next = format!("<{}?page={page}>; rel=\"next\"", request.path);
            Reply::json(200, &json!({"tags": ["1.0.0"]})).header("link", next)
        });
        mirror.report("sync").exits(2);
    }
}

#[test]
fn ecr_refuses_pages_of_more_than_1000() {
    let mirror = following();
    mirror.upstream.on(Kind::Tags).handle(|request, next| match request.parameter("n") {
        Some(n) if n.parse::<usize>().unwrap() > 1000 => Reply::error(405, "UNSUPPORTED", "n is too large"),
        _ => next(request),
    });
    assert_follows(&mirror);
}

#[test]
fn nexus_lists_null_and_artifactory_lists_digests() {
    let mirror = following();
    let tags = json!({"tags": ["1.9.0", null, Image::new("1.0.0").digest, "1.10.0"]});
    mirror.upstream.on(Kind::Tags).reply(Reply::json(200, &tags));
    assert_follows(&mirror);
}

#[test]
fn registry_k8s_io_drops_the_query_so_links_count_from_the_final_url() {
    let mirror = following();
    let backend = mirror.upstream.other_origin();
    backend.intercept(|request, next| {
        let reply = next(&request.at(&request.path.replace("/regional/images", "")));
        match reply.header_value("link").map(|link| link.replace("/v2/", "/v2/regional/images/")) {
            Some(link) => reply.header("link", link),
            None => reply,
        }
    });
    let url = format!("{}/v2/regional/images/tool/tags/list", backend.url());
    mirror.upstream.on(Kind::Tags).reply(Reply::redirect(&url));
    mirror.upstream.configure(|options| options.page_size = Some(2));
    assert_follows(&mirror);
}
