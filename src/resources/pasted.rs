//! Cleans a line of phrases that was pasted from a note or a spreadsheet.

const BULLETS: [char; 10] = ['-', '*', '+', '•', '◦', '▪', '‣', '·', '–', '—'];
const OPENING_QUOTES: [char; 7] = ['"', '\'', '“', '‘', '„', '«', '`'];
const CLOSING_QUOTES: [char; 7] = ['"', '\'', '”', '’', '“', '»', '`'];

/// Returns the line's phrases without bullets, quotes and separators. A number after one is its weight.
pub(super) fn phrases_in(line: &str) -> Vec<String> {
    let line = without_bullet(line.trim());
    // A phrase with its spoken form is written as the user wants it, commas included.
    if line.contains(" = ") {
        return vec![unquoted(line.trim_end_matches([',', ';', '\t', ' '])).into()];
    }
    let mut cells = Vec::from_iter(cells(line).map(unquoted).filter(|cell| !cell.is_empty()));
    let is_number = |cell: &str| cell.replace(',', ".").parse::<f32>().is_ok_and(f32::is_finite);
    match cells[..] {
        [phrase, weight] if is_number(weight) => vec![format!("{phrase}\t{weight}")],
        _ => cells.drain(..).map(String::from).collect(),
    }
}

fn without_bullet(line: &str) -> &str {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = (1..=4).contains(&(line.len() - after_number.len()));
    let rest = line
        .strip_prefix(BULLETS)
        .or(after_number.strip_prefix(['.', ')']).filter(|_| is_numbered));
    let is_bullet = |rest: &&str| rest.starts_with(char::is_whitespace) || line.starts_with('•');
    rest.filter(is_bullet).map_or(line, str::trim_start)
}

/// Splits at commas, semicolons and tabs, but not within double quotes or a number.
fn cells(line: &str) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut at) = (false, 0);
    line.split(move |symbol: char| {
        let (before, after) = (&line[..at], &line[at + symbol.len_utf8()..]);
        at += symbol.len_utf8();
        is_quoted ^= symbol == '"' && (is_quoted || after.contains('"'));
        let is_digit = |c: char| c.is_ascii_digit();
        let is_in_number =
            symbol == ',' && before.ends_with(is_digit) && after.starts_with(is_digit);
        matches!(symbol, ',' | ';' | '\t') && !is_quoted && !is_in_number
    })
}

fn unquoted(cell: &str) -> &str {
    let cell = cell.trim();
    let inner =
        cell.strip_prefix(OPENING_QUOTES).and_then(|rest| rest.strip_suffix(CLOSING_QUOTES));
    inner.map_or(cell, |inner| inner.trim().trim_end_matches([',', ';']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marks_of_a_list_go_and_those_of_a_phrase_stay() {
        for (line, expected) in [
            ("Kubernetes,,", &["Kubernetes"][..]),
            ("\"Siobhan\",", &["Siobhan"]),
            ("• “New York”", &["New York"]),
            ("- Anna, 'Bob'; Carl\tDora", &["Anna", "Bob", "Carl", "Dora"]),
            ("12. Siri,2", &["Siri\t2"]),
            ("Siri:1,5", &["Siri:1,5"]),
            ("\"Acme, Inc.\"", &["Acme, Inc."]),
            ("Acme, Inc. = acme ink,", &["Acme, Inc. = acme ink"]),
            ("10,000 Maniacs", &["10,000 Maniacs"]),
            ("-ology", &["-ology"]),
            ("'tis O'Neill", &["'tis O'Neill"]),
            (",,,", &[]),
        ] {
            assert_eq!(phrases_in(line), expected, "{line}");
        }
    }
}
