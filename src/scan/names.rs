//! What the name of a key, a variable or a flag says about its value, in whichever case it is written.

/// Words for values that are made or matched, not pulled, or that must not be shown.
const NEVER_PULLED: [&str; 10] = [
    "destination",
    "dest",
    "output",
    "password",
    "passwd",
    "credential",
    "credentials",
    "creds",
    "pattern",
    "regex",
];
const LIST_WORDS: [&str; 20] = [
    "allow",
    "allowed",
    "allowlist",
    "whitelist",
    "whitelisted",
    "deny",
    "denied",
    "denylist",
    "blacklist",
    "blocked",
    "blocklist",
    "exempt",
    "exclude",
    "excluded",
    "ignore",
    "ignored",
    "skip",
    "trusted",
    "approved",
    "banned",
];
const ADDRESS_WORDS: [&str; 9] =
    ["addr", "address", "host", "endpoint", "port", "secret", "token", "auth", "size"];
const DISK_WORDS: [&str; 9] = ["os", "vm", "machine", "ami", "boot", "disk", "iso", "logo", "background"];

/// The words of `fooBar`, `FOO_BAR` or `--foo-bar`.
fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let hump = rest
                .as_bytes()
                .windows(2)
                .position(|pair| !pair[0].is_ascii_uppercase() && pair[1].is_ascii_uppercase());
            let (word, next) = rest.split_at(hump.map_or(rest.len(), |before| before + 1));
            rest = next;
            (!word.is_empty()).then_some(word)
        })
    })
}

fn is_one_of(word: &str, known: &[&str]) -> bool {
    known.iter().any(|other| word.eq_ignore_ascii_case(other))
}

pub(super) fn has_word(name: &str, known: &[&str]) -> bool {
    words(name).any(|word| is_one_of(word, known))
}

/// What comes before `suffix`, which is lowercase, without the separator.
pub(super) fn strip<'n>(name: &'n str, suffix: &str) -> Option<&'n str> {
    let (rest, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then(|| rest.trim_end_matches(['_', '-', '.']))
}

/// `image`, `sidecarImage` or `images`, but not `osImage`.
pub(super) fn is_image_key(name: &str) -> bool {
    (strip(name, "image").is_some() || strip(name, "images").is_some()) && !is_disk(name)
}

pub(super) fn is_disk(name: &str) -> bool {
    words(name)
        .zip(words(name).skip(1))
        .any(|(word, next)| is_one_of(word, &DISK_WORDS) && is_one_of(next, &["image", "images"]))
}

/// `RELATED_IMAGE_FOO` or `--shell-image-win`, but not `IMAGE_SERVICE_ADDR`.
pub(super) fn mentions_image(name: &str) -> bool {
    has_word(name, &["image", "images", "img"]) && !is_disk(name) && !is_address(name)
}

pub(super) fn is_address(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_one_of(word, &ADDRESS_WORDS))
}

/// `allowedImages`, `excludes` or `denylist`: references to match others with.
pub(super) fn is_match_list(name: &str) -> bool {
    let is_listing = |last: &str| {
        is_one_of(last, &["images", "list", "patterns", "repos", "registries", "repositories", "references"])
            || is_one_of(last, &LIST_WORDS)
    };
    has_word(name, &LIST_WORDS) && words(name).last().is_some_and(is_listing)
}

/// Whether a value under this name is not pulled, however much it looks like an image.
pub(super) fn rules_out(name: &str) -> bool {
    has_word(name, &NEVER_PULLED) || is_match_list(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_gives_the_same_words() {
        for name in ["fooImageTag", "FOO_IMAGE_TAG", "--foo-image.tag"] {
            assert_eq!(words(name).map(str::to_lowercase).collect::<Vec<_>>(), ["foo", "image", "tag"]);
        }
    }
}
