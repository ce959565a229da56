//! `${NAME}` and its forms, substituted in the text before it is parsed, as clusterctl and Flux do.

use std::collections::BTreeMap;

use super::placeholder;
use crate::yaml::Substitution;

const LONGEST_EXPRESSION: usize = 4096;
const DEEPEST_DEFAULT: usize = 16;
/// Longer operators come before those that they start with.
const OPERATORS: [&str; 21] = [
    ":=", ":-", ":+", ":?", "=", "-", "+", "?", "//", "/#", "/%", "/", "##", "#", "%%", "%", "^^", "^", ",,",
    ",", ":",
];

pub(super) type Variables = BTreeMap<String, String>;

/// One `${…}`, evaluated.
struct Expression<'t> {
    name: &'t str,
    /// `None` where it depends on a variable that has no value.
    value: Option<String>,
    length: usize,
}

fn trimmed(value: &str, operator: &str, pattern: &str) -> String {
    let mut cuts: Vec<_> =
        (0..=value.len()).filter(|&cut| value.is_char_boundary(cut)).map(|cut| value.split_at(cut)).collect();
    if matches!(operator, "##" | "%") {
        cuts.reverse();
    }
    let glob = pattern.contains(['*', '?', '[']).then(|| globset::Glob::new(pattern).ok()).flatten();
    let matcher = glob.map(|glob| glob.compile_matcher());
    let is_match = |part: &str| matcher.as_ref().map_or(pattern == part, |matcher| matcher.is_match(part));
    let kept = match operator {
        "#" | "##" => cuts.iter().find(|(head, _)| is_match(head)).map(|(_, tail)| *tail),
        _ => cuts.iter().find(|(_, tail)| is_match(tail)).map(|(head, _)| *head),
    };
    kept.unwrap_or(value).to_owned()
}

fn replaced(value: &str, operator: &str, argument: &str) -> String {
    let argument = argument.replace("\\/", "\0");
    let (old, new) = argument.split_once('/').unwrap_or((&argument, ""));
    let (old, new) = (&old.replace('\0', "/"), &new.replace('\0', "/"));
    match operator {
        "/#" => value.strip_prefix(old).map_or_else(|| value.to_owned(), |rest| format!("{new}{rest}")),
        "/%" => value.strip_suffix(old).map_or_else(|| value.to_owned(), |rest| format!("{rest}{new}")),
        _ if old.is_empty() => value.to_owned(),
        "//" => value.replace(old, new),
        _ => value.replacen(old, new, 1),
    }
}

fn apply(value: Option<&str>, operator: &str, argument: String) -> Option<String> {
    let given = value.filter(|value| !value.is_empty());
    let first_letter = |change: fn(&str) -> String| {
        let (first, rest) = value?.split_at(value?.chars().next().map_or(0, char::len_utf8));
        Some(change(first) + rest)
    };
    match operator {
        ":=" | ":-" | "=" => given.map(str::to_owned).or(Some(argument)),
        "-" => value.map(str::to_owned).or(Some(argument)),
        ":+" | "+" => Some(given.map_or_else(String::new, |_| argument)),
        "/" | "//" | "/#" | "/%" => Some(replaced(value?, operator, &argument)),
        "#" | "##" | "%" | "%%" => Some(trimmed(value?, operator, &argument)),
        "^^" => value.map(str::to_uppercase),
        ",," => value.map(str::to_lowercase),
        "^" => first_letter(str::to_uppercase),
        "," => first_letter(str::to_lowercase),
        ":" => {
            let (start, length) =
                argument.split_once(':').map_or((argument.as_str(), None), |(a, b)| (a, Some(b)));
            let length = length.map_or(Ok(usize::MAX), str::parse).ok()?;
            Some(value?.chars().skip(start.parse().ok()?).take(length).collect())
        }
        _ => value.map(str::to_owned),
    }
}

/// The expression at the start of `text`, if there is one that ends on its line.
fn expression<'t>(text: &'t str, variables: &Variables, depth: usize) -> Option<Expression<'t>> {
    // clusterctl still accepts blanks around a bare name.
    let rest = text.strip_prefix("${")?.trim_start_matches(' ');
    let (name, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) || depth > DEEPEST_DEFAULT {
        return None;
    }
    let value = variables.get(name).map(String::as_str);
    if let Some(after) = rest.trim_start_matches(' ').strip_prefix('}') {
        return Some(Expression { name, value: value.map(str::to_owned), length: text.len() - after.len() });
    }
    let operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator))?;
    let mut rest = &rest[operator.len()..];
    let mut argument = String::new();
    while !rest.starts_with('}') {
        let length = if rest.starts_with("${") {
            let inner = expression(rest, variables, depth + 1)?;
            argument.push_str(&inner.value.unwrap_or_else(|| placeholder::for_variable(inner.name)));
            inner.length
        } else {
            let character = rest.chars().next().filter(|&c| c != '\n')?;
            argument.push(character);
            character.len_utf8()
        };
        rest = &rest[length..];
        if text.len() - rest.len() > LONGEST_EXPRESSION {
            return None;
        }
    }
    Some(Expression { name, value: apply(value, operator, argument), length: text.len() - rest.len() + 1 })
}

/// What each expression in `text` becomes. One without a value becomes a placeholder, and so does
/// one whose value `is_usable` refuses.
pub(super) fn substitutions(
    text: &str,
    variables: &Variables,
    is_usable: fn(&str) -> bool,
) -> Vec<Substitution> {
    let mut substitutions: Vec<Substitution> = Vec::new();
    for start in memchr::memmem::find_iter(text.as_bytes(), "${") {
        let is_inside_another = substitutions.last().is_some_and(|last| start < last.range.end);
        if is_inside_another || text[..start].ends_with('$') {
            continue;
        }
        let Some(Expression { name, value, length }) = expression(&text[start..], variables, 0) else {
            continue;
        };
        let text = match value.filter(|value| is_usable(value)) {
            // `"${NAME:=""}"` is a common way to write "empty by default".
            Some(value) if value == "\"\"" && text[..start].ends_with('"') => String::new(),
            Some(value) => value,
            None => placeholder::for_variable(name),
        };
        substitutions.push(Substitution { range: start..start + length, text });
    }
    substitutions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> String {
        let variables =
            [("V", "v1.2.3+a+b"), ("EMPTY", ""), ("P", "a/b/c")].map(|(k, v)| (k.to_owned(), v.to_owned()));
        let mut expanded = text.to_owned();
        for substitution in substitutions(text, &variables.into(), |_| true).into_iter().rev() {
            expanded.replace_range(substitution.range, &substitution.text);
        }
        placeholder::shown(&expanded)
    }

    #[test]
    fn each_form_gives_what_a_shell_gives() {
        for (text, expected) in [
            ("x${V}y${ V }", "xv1.2.3+a+byv1.2.3+a+b"),
            ("${NO:=d} ${EMPTY:-d} ${EMPTY-d}. ${P:=d}", "d d . a/b/c"),
            ("${NO:=${P}-x} ${NO:=${ALSO}}", "a/b/c-x ${ALSO}"),
            (
                "${V/+/_} ${V//+/_} ${V/#v/} ${V/%b/c} ${P//\\//-}",
                "v1.2.3_a+b v1.2.3_a_b 1.2.3+a+b v1.2.3+a+c a-b-c",
            ),
            ("${V#v} ${V%%+*} ${V%+*} ${P##*/}", "1.2.3+a+b v1.2.3 v1.2.3+a c"),
            ("${P^^} ${P^} ${V:1:3} ${P:+set}${NO:+set}", "A/B/C A/b/c 1.2 set"),
            ("${NO/+/_} $${V} $V ${1} ${V", "${NO} $${V} $V ${1} ${V"),
            ("\"${NO:=\"\"}\"", "\"\""),
        ] {
            assert_eq!(expand(text), expected);
        }
    }

    #[test]
    fn any_text_gives_ordered_whole_expressions() {
        let pieces =
            ["${", "${V", "${NO", "}", "}", ":=", "/", "#", "%", ":", "1", "é", "$", "\n", "*", "^", "\\"];
        let mut random = fastrand::Rng::with_seed(2);
        let variables = [("V".to_owned(), "é/x".to_owned())].into();
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut done = 0;
            for Substitution { range, .. } in substitutions(&text, &variables, |_| true) {
                assert!(range.start >= done && text[range.clone()].starts_with("${"), "{text}");
                assert!(text[range.clone()].ends_with('}'), "{text}");
                done = range.end;
            }
        }
    }
}
