//! Text for people: readable numbers, and foreign text made harmless.

use serde::Serialize;

/// Escapes whatever could forge a line or control a terminal, and cuts at `limit` characters.
pub fn printable(text: &str, limit: usize) -> String {
    let mut shown = String::new();
    for (index, c) in text.chars().enumerate() {
        if index == limit {
            shown.push_str("...");
            break;
        }
        let reorders_or_breaks = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders_or_breaks {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Four significant digits and a metric prefix: `46.40 MH/s`.
pub fn metric(mut value: f64, unit: &str) -> String {
    let mut prefix = "";
    for larger in ["k", "M", "G", "T", "P", "E"] {
        if value < 999.95 {
            break;
        }
        value /= 1000.0;
        prefix = larger;
    }
    let decimals = match value {
        0.0 => 0,
        ..9.9995 => 3,
        ..99.995 => 2,
        _ => 1,
    };
    format!("{value:.decimals$} {prefix}{unit}")
}

pub fn bytes(count: u64) -> String {
    indicatif::BinaryBytes(count).to_string()
}

pub fn seconds(seconds: f64) -> String {
    match seconds as u64 {
        0 if seconds > 0.0 => "<1s".into(),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ ..86400 => format!("{}h{:02}m", s / 3600, s / 60 % 60),
        s @ ..31_557_600 => format!("{}d{:02}h", s / 86400, s / 3600 % 24),
        _ => metric(seconds / 31_557_600.0, "").replace(' ', "") + " years",
    }
}

/// A variant of an enum, as JSON names it.
pub fn name_of(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// The likely fix for a word that is none of `known`.
pub fn suggestion(typed: &str, known: &[&str]) -> String {
    let typed = typed.to_lowercase();
    // Backwards, so that the first of equals wins.
    let closest =
        known.iter().rev().map(|word| (strsim::jaro_winkler(&typed, word), word)).max_by(|a, b| a.0.total_cmp(&b.0));
    match closest {
        Some((0.8.., word)) => format!("did you mean \"{word}\"?"),
        _ => format!("use one of: {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    #[test]
    fn rates_keep_four_digits() {
        assert_eq!(metric(0.0, "H/s"), "0 H/s");
        assert_eq!(metric(46_400_000.0, "H/s"), "46.40 MH/s");
        assert_eq!(metric(999_990.0, "H/s"), "1.000 MH/s");
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("a\n\x1b[2Jé", 80), "a\\n\\u{1b}[2Jé");
        assert_eq!(printable("abcdef", 3), "abc...");
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn printable_text_has_no_controls(text in prop::collection::vec(any::<char>(), 0..99)) {
            let shown = printable(&String::from_iter(text), 40);
            prop_assert!(!shown.chars().any(char::is_control));
            prop_assert_eq!(printable(&shown, usize::MAX), shown);
        }
    }
}
