//! Keeping text from manifests and registries from acting on whatever shows it.

/// One line with no terminal escape, no reordering mark and no workflow command.
pub(crate) fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => safe.push(' '),
            // GitHub Actions and Azure Pipelines obey `##[…]` and `##vso[…]` anywhere in a line.
            '[' if safe.ends_with("##") || safe.ends_with("##vso") => safe.push_str("\\["),
            _ if is_unsafe(character) => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

/// The same, for XML and HTML.
pub(super) fn markup(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
