//! Escapes text from a cluster for use in Markdown.

/// Escapes `text` so that it cannot become a link, an image, a tag, a mention, emphasis or a new table cell.
pub fn escape(text: &str) -> String {
    text.split(' ')
        .map(|word| if would_link(word) { as_code(word) } else { escape_punctuation(word) })
        .collect::<Vec<_>>()
        .join(" ")
}

/// Whether GitHub would turn `word` into a link. Backslashes do not prevent that, and only a code span does.
fn would_link(word: &str) -> bool {
    let lower = word.to_lowercase();
    let is_reference = word.split('#').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    lower.contains("://") || lower.contains("www.") || word.contains('@') || is_reference
}

/// Wraps `word` in a code span. A `|` would end a table cell even inside code, so it is escaped. A backslash before it
/// would undo that escape, so it is replaced.
fn as_code(word: &str) -> String {
    format!("`{}`", word.replace('`', "'").replace("\\|", "/|").replace('|', "\\|"))
}

fn escape_punctuation(word: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in word.char_indices() {
        // An underscore between letters or digits cannot begin emphasis. Leaving it alone keeps ids searchable.
        let is_inner =
            || word[..index].ends_with(char::is_alphanumeric) && word[index + 1..].starts_with(char::is_alphanumeric);
        if "\\`*[]<>|&~#$".contains(character) || (character == '_' && !is_inner()) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_become_code_and_ids_stay_as_they_are() {
        assert_eq!(escape("see http://x.test/a|b or WWW.x.test"), r"see `http://x.test/a\|b` or `WWW.x.test`");
        assert_eq!(escape("@bob a@b.test #12 `http://x`"), "`@bob` `a@b.test` `#12` `'http://x'`");
        assert_eq!(escape("__x__ _y_ [a](b) $z$"), r"\_\_x\_\_ \_y\_ \[a\](b) \$z\$");
        assert_eq!(escape("application_1_0001"), "application_1_0001");
    }
}
