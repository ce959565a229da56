//! What a slow run says while it works, where stderr is not a terminal.

use crate::support::{Kind, Mirror, wait_until};

#[test]
fn plain_lines_go_to_stderr_unless_the_run_is_quiet() {
    let [(quiet, _), (usual, _)] = [Mirror::with_app(), Mirror::with_app()];
    let gates = [&quiet, &usual].map(|mirror| mirror.cache.on(Kind::ManifestPut).hold());
    // The quiet run is under way first, so its line would have come first too.
    let silent = quiet.command("-q sync --idle-timeout 1h").spawn();
    wait_until("the quiet run is held", || gates[0].arrived() > 0);
    let mut running = usual.command("sync --idle-timeout 1h").spawn();
    wait_until("progress is shown", || running.output().stderr.contains("0 of 1 images done; "));
    gates.into_iter().for_each(|gate| gate.open());
    running.wait().success().stderr_has("B/s").never_says("\x1b");
    assert_eq!(silent.wait().success().stderr, "");
}
