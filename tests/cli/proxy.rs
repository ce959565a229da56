//! The proxy variables.

use crate::support::{APP, ClosedPort, Mirror, Reply, Server, Table, account};

/// An address for a port of this machine that does not count as loopback, which no proxy is used for.
fn remote(host: &str) -> String {
    host.replace("127.0.0.1", "0.0.0.0")
}

/// The cache can be reached only through the returned proxy.
fn behind_a_proxy(scheme: &str) -> (Mirror, Server, ClosedPort) {
    let ((mirror, _), port) = (Mirror::with_cached_app(), ClosedPort::new());
    let cache = mirror.cache.clone();
    mirror.set(Table::Cache, &format!("endpoint = \"{scheme}://{}\"", remote(&port.host())));
    (mirror, Server::new(move |request| cache.answer(request)), port)
}

#[test]
fn http_goes_through_the_proxy() {
    for variable in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        let (mirror, proxy, port) = behind_a_proxy("http");
        mirror.reporting("check").env(variable, proxy.url()).run().success().status(APP, "cached");
        assert!(proxy.log()[0].target.starts_with(&format!("http://{}/v2/", remote(&port.host()))));
    }
}

#[test]
fn https_asks_the_proxy_for_a_tunnel_and_shows_its_password_to_nobody_else() {
    let (mirror, proxy, port) = behind_a_proxy("https");
    proxy.intercept(|_, _| Reply::new(407));
    let url = format!("http://{}:proxy-password@{}", account::USER, proxy.host());
    let check = mirror.reporting("-vvv check").env("HTTPS_PROXY", url).env("RUST_LOG", "trace");
    let encoded = account::encoded("proxy-password");
    check.run().exits(2).reason(APP, "proxy").never_says("proxy-password").never_says(&encoded);
    let tunnel = &proxy.log()[0];
    assert_eq!((tunnel.method.as_str(), &tunnel.target), ("CONNECT", &remote(&port.host())));
    assert_eq!(tunnel.header("proxy-authorization"), Some(&*format!("Basic {encoded}")));
}

#[test]
fn loopback_and_the_hosts_in_no_proxy_are_reached_directly() {
    let ((mirror, _), proxy) = (Mirror::with_cached_app(), Server::new(|_| Reply::new(502)));
    let check = || mirror.command("check").env("HTTP_PROXY", proxy.url());
    check().run().success();
    mirror.set(Table::Cache, &format!("endpoint = \"{}\"", remote(&mirror.cache.url())));
    check().env("NO_PROXY", "example.com,0.0.0.0").run().success();
    proxy.assert_unasked();
    check().env("NO_PROXY", "example.com").run().exits(2);
}

#[test]
fn a_host_that_is_not_loopback_never_falls_back_to_plain_http() {
    let (mirror, _) = Mirror::with_cached_app();
    let host = remote(&mirror.cache.host());
    mirror.run(&format!("copy {host}/app:1 oci:folder:app")).exits(2).says("http://");
    mirror.cache.assert_unasked();
}
