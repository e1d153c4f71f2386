//! Other people's text stays text in Markdown: no link, image, tag, mention, emphasis or table cell comes of it.

pub fn escape(text: &str) -> String {
    text.split(' ')
        .map(|word| if would_link(word) { as_code(word) } else { escape_signs(word) })
        .collect::<Vec<_>>()
        .join(" ")
}

/// GitHub links these whatever is escaped in them. It leaves only code alone.
fn would_link(word: &str) -> bool {
    let lower = word.to_lowercase();
    let is_reference = word.split('#').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    lower.contains("://") || lower.contains("www.") || word.contains('@') || is_reference
}

/// A bar would end a table's cell even inside code, and a backslash before it would undo its escape.
fn as_code(word: &str) -> String {
    format!("`{}`", word.replace('`', "'").replace("\\|", "/|").replace('|', "\\|"))
}

fn escape_signs(word: &str) -> String {
    let mut escaped = String::new();
    for (at, sign) in word.char_indices() {
        // Between letters or digits it cannot begin emphasis, and ids stay as people search for them.
        let is_inner =
            || word[..at].ends_with(char::is_alphanumeric) && word[at + 1..].starts_with(char::is_alphanumeric);
        if "\\`*[]<>|&~#$".contains(sign) || (sign == '_' && !is_inner()) {
            escaped.push('\\');
        }
        escaped.push(sign);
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
