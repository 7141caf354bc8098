//! Odds and ranges against known figures and against real encoding, and the list of targets.

use super::{
    Form, PrefixOptions, Table, Targets,
    parse::Prefix,
    space::Space,
    table::{density, merge},
};
use crate::{
    testing::seeded,
    vanity::{
        address::{Digest, Kind},
        keys::{CURVE, small_key},
    },
};
use proptest::prelude::*;
use ruint::aliases::U256;

const EXACT: PrefixOptions = PrefixOptions { ignores_case: false, is_uncompressed: false };
const IGNORE_CASE: PrefixOptions = PrefixOptions { ignores_case: true, ..EXACT };

fn targets(list: &str, options: PrefixOptions) -> Targets {
    Targets::new(&[], Some(("list", list)), options, 1).unwrap()
}

fn error_message(list: &str, options: PrefixOptions) -> String {
    format!("{:#}", Targets::new(&[], Some(("list", list)), options, 1).err().expect(list))
}

/// The first and the last digest of each piece of a text without wildcards.
fn pieces(kind: Kind, text: &str) -> Vec<[U256; 2]> {
    let (sets, mut pieces) = (Vec::from_iter(kind.symbols(text).map(|symbol| 1 << symbol)), Vec::new());
    let checksum_bits = if kind == Kind::Bech32 { 30 } else { 32 };
    Space::of(kind).pieces(&sets, sets.len(), &mut |numbers| {
        pieces.push([numbers.start, numbers.end - U256::ONE].map(|end| (end >> checksum_bits) % (U256::ONE << 160)));
    });
    pieces
}

fn digest(number: U256) -> Digest {
    number.to_be_bytes::<32>()[12..].try_into().unwrap()
}

fn kinds() -> impl Strategy<Value = Kind> {
    prop::sample::select(&[Kind::P2pkh, Kind::Nested, Kind::Bech32])
}

/// Digests, many of which have leading zero bytes or lie near the top.
fn digests() -> impl Strategy<Value = Digest> {
    (any::<Digest>(), prop_oneof![Just(0), 0..40usize], any::<bool>()).prop_map(|(bytes, shift, is_high)| {
        let number = U256::from_be_slice(&bytes) >> shift;
        digest(if is_high { !number } else { number })
    })
}

/// A wildcard matcher that shares no code with the product.
fn glob(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([b'*', rest @ ..], _) => (0..=text.len()).any(|skipped| glob(rest, &text[skipped..])),
        ([wanted, rest @ ..], [seen, later @ ..]) => (*wanted == b'?' || wanted == seen) && glob(rest, later),
        _ => pattern.is_empty() && text.is_empty(),
    }
}

#[test]
fn private_key_one_has_its_known_addresses() {
    let key = small_key(1).unwrap().public_key(&CURVE);
    let known = [
        "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH",
        "1EHNa6Q4Jz2uvNExL497mE43ikXhwF6kZm",
        "3JvL6Ymt8MVWiCNHC7oWU6nLeHNJKLZGLN",
        "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4",
    ];
    assert_eq!(Kind::ALL.map(|kind| kind.address(&key)), known);
    assert_eq!(Kind::ALL.map(|kind| kind.encode(&kind.digest(&key))), known);
}

#[test]
fn difficulties_and_pieces_are_the_known_ones() {
    for (text, options, count, difficulty) in [
        ("1TryMe", EXACT, 1, "15318045009.29"),
        ("3MyCoin", EXACT, 1, "15318045009.29"),
        ("bc1quantum", EXACT, 1, "1073741824.00"),
        ("BC1QUANTUM", EXACT, 1, "1073741824.00"),
        ("1Love", EXACT, 2, "4476342.78"),
        ("1Bitcoin", EXACT, 2, "873388193410.94"),
        ("1Q", EXACT, 2, "65.70"),
        ("31h", EXACT, 1, "1375.50"),
        ("111", EXACT, 1, "65536.00"),
        ("1docker", IGNORE_CASE, 48, "925465219.31"),
        ("1Love", IGNORE_CASE, 8, "1119085.70"),
    ] {
        let (targets, mut ranges) = (targets(text, options), Vec::new());
        Prefix::parse(text, options).unwrap().ranges(&mut |range| ranges.push(range));
        merge(&mut ranges);
        assert_eq!((ranges.len(), &*format!("{:.2}", targets.hardest().unwrap().1)), (count, difficulty), "{text}");
        assert_eq!(format!("{:.2}", targets.difficulty()), difficulty, "{text}");
    }
    let love = Vec::from_iter(pieces(Kind::P2pkh, "1Love").concat().into_iter().map(|end| hex::encode(digest(end))));
    let known = [
        "03bf12f95fee4aa058bb9afe0e2fabb76b2a3396",
        "03bf1309a31aa14186bacb8f946ba9a09c1b0d21",
        "d94a4c7fbbfce8541a811d8f36cce78e478fb015",
        "d94a502ef40888d886521e87a0646e635e20f996",
    ];
    assert_eq!(love, known);
}

#[test]
fn a_lists_difficulty_counts_overlaps_once() {
    let difficulty = |list| targets(list, EXACT).difficulty();
    assert_eq!(difficulty("1Love\n1Lov\n1Lover\n1Lov"), difficulty("1Lov"));
    assert!((difficulty("1Love\n1Live") / difficulty("1Love") - 0.5).abs() < 1e-12);
    // P2SH has a target set of its own, which gets every other key.
    assert!((difficulty("1TryMe\n3MyCoin") / difficulty("1TryMe") - 1.0).abs() < 1e-12);
}

#[test]
fn patterns_have_the_odds_that_counting_by_hand_gives() {
    let never_ab =
        (0..38).fold([1.0, 0.0], |[other, a]: [f64; 2], _| [(31.0 * other + 30.0 * a) / 32.0, (other + a) / 32.0]);
    for (text, difficulty) in [
        ("1*", 1.0),
        ("1*z", 58.0),
        ("3*abc", 58f64.powi(3)),
        ("1Love*zz", 4476342.7843 * 58.0 * 58.0),
        ("bc1q????????x", 32.0),
        ("bc1q*x*", 1.0 / (1.0 - (31.0f64 / 32.0).powi(38))),
        ("bc1q*ac*", 1.0 / (1.0 - never_ab[0] - never_ab[1])),
    ] {
        let ratio = targets(text, EXACT).difficulty() / difficulty;
        assert!((ratio - 1.0).abs() < 1e-8, "{text}: {ratio}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn ranges_agree_with_real_encoding_on_both_sides_of_each_end(kind in kinds(), own in digests(), length in 1..=22usize) {
        let text = &kind.encode(&own)[..kind.lead().len() + length];
        let (pieces, set) = (pieces(kind, text), targets(text, EXACT).target_sets().remove(0));
        let is_inside = |number| pieces.iter().any(|&[first, last]| first <= number && number <= last);
        prop_assert!(is_inside(U256::from_be_slice(&own)));
        for &end in pieces.as_flattened() {
            prop_assert!(set.table.holds(kind, &digest(end)));
            // At the end itself, the checksum decides.
            for beside in [end.wrapping_sub(U256::ONE), end + U256::ONE] {
                if beside.bit_len() <= 160 && !pieces.as_flattened().contains(&beside) {
                    prop_assert_eq!(kind.encode(&digest(beside)).starts_with(text), is_inside(beside), "{}", text);
                }
            }
        }
    }

    /// `edits` turn the characters of one address into a pattern that it matches, and the other address mostly does not.
    #[test]
    fn patterns_agree_with_a_plain_matcher(
        kind in kinds(),
        both in [digests(), digests()],
        edits in prop::collection::vec(prop::sample::select(&b"???=*."[..]), 38),
    ) {
        let (address, start) = (kind.encode(&both[0]), kind.lead().len().max(1));
        let mut text = address[..start].to_owned();
        for (character, edit) in address[start..].chars().zip(edits) {
            match edit {
                b'=' if text.bytes().filter(u8::is_ascii_alphanumeric).count() < start + 3 => text.push(character),
                b'*' if text.matches('*').count() < 2 => text.push('*'),
                b'.' if text.ends_with('*') => {}
                _ => text.push('?'),
            }
        }
        let targets = targets(&text, EXACT);
        let whole = if text.contains('*') { text.clone() } else { format!("{text}*") };
        for digest in both {
            let (address, table) = (kind.encode(&digest), &targets.target_sets()[0].table);
            let matches = glob(whole.as_bytes(), address.as_bytes());
            prop_assert_eq!(targets.open_target_of(kind, &address).is_some(), matches, "{} and {}", text, address);
            prop_assert!(table.holds(kind, &digest) || !matches, "{} and {}", text, address);
        }
    }

    #[test]
    fn counting_a_patterns_addresses_gives_the_odds_of_its_ranges(
        kind in kinds(),
        own in digests(),
        length in 1..9usize,
        open in 1..9usize,
        ignores_case: bool,
    ) {
        let mut text = kind.encode(&own)[..kind.lead().len() + length].to_owned();
        text.insert(kind.lead().len() + open.min(length), '?');
        let prefix = Prefix::parse(&text, PrefixOptions { ignores_case, ..EXACT }).unwrap();
        let (counted, in_ranges) = (prefix.pattern().chance(), prefix.ranges(&mut |_| {}));
        prop_assert!(!prefix.needs_pattern() && (counted - in_ranges).abs() <= 1e-9 * counted, "{}", text);
    }

    #[test]
    fn a_table_marks_every_bucket_that_a_range_touches(ranges in prop::collection::vec((any::<u64>(), 0..56u32), 1..300)) {
        let bounds = Vec::from_iter(ranges.iter().map(|&(first, bits)| [first, first.saturating_add((1 << bits) - 1)]));
        let table = Table::new(bounds.clone(), Vec::new());
        for &[first, last] in &bounds {
            for value in [first.wrapping_sub(1), first, first.midpoint(last), last, last.wrapping_add(1)] {
                let is_inside = bounds.iter().any(|&[first, last]| first <= value && value <= last);
                prop_assert_eq!(table.holds(Kind::P2pkh, &digest(U256::from(value) << 96)), is_inside);
                prop_assert!(table.may_hold((value >> 32) as u32) || !is_inside);
            }
        }
    }

    #[test]
    fn any_text_is_read_or_refused_on_one_line(text in "(1|3|bc1q|)([1-4a-cO?*]{0,9}|.{0,70})", ignores_case: bool) {
        if let Err(error_message) = Targets::new(&[text], None, PrefixOptions { ignores_case, ..EXACT }, 1) {
            prop_assert!(!error_message.to_string().contains(char::is_control));
        }
    }
}

#[test]
fn an_impossible_prefix_is_refused_with_the_character_or_the_range_at_fault() {
    for (list, cause) in [
        ("1Love\n1Hello", r#"list, line 2: character 4 of "1Hello" is "l", but"#),
        ("bc1qbob", r#"character 5 of "bc1qbob" is "b", but after bc1q"#),
        ("1А", "(U+0410)"),
        ("1Lo ve", r#"is " ""#),
        ("3z", "run only from 31h1vYVSYuKP6AhS86fbRdMw9XHieotbST to 3R2cuenjG5nFubqX9Wzuukdin2YfBbQ6Kw"),
        ("31g", "run only from 31h1vY"),
        ("3z*a", "run only from 31h1vY"),
        (&format!("1z{}", "?".repeat(32)), "those of 34 characters end at 1QLbz7"),
        (&"1".repeat(35), "is too long: its address has at most 34 characters"),
        (&format!("bc1q{}", "q".repeat(39)), "at most 42 characters"),
        (&"10".repeat(32), r#"line 1: the prefix that starts with "101010..." is too long"#),
        ("*Love", "as 1*Love does"),
        ("bc1pabc", "taproot"),
        ("bc1", "must start with 1, 3 or bc1q"),
        ("# nothing\n\n", "list holds no prefix"),
    ] {
        assert!(error_message(list, EXACT).contains(cause), "{}", error_message(list, EXACT));
    }
    assert_eq!(targets("1Hello", IGNORE_CASE).open(), 1);
    assert!(
        error_message("3Abc", PrefixOptions { is_uncompressed: true, ..EXACT })
            .contains("only for prefixes that start with 1")
    );
    assert!(
        error_message("L4U2Ca2wyo721n7j9nXM9oUWLzCj19nKtLeJuTXZP3AohW9wVgrH", EXACT).ends_with("starts with \"L4U2\"")
    );
}

#[test]
fn lists_past_their_limits_are_refused() {
    assert!(error_message(&"1Tr\n".repeat(1_000_001), EXACT).contains("line 1000001: a search takes at most 1000000"));
    assert!(error_message(&"1a?\n".repeat(257), EXACT).contains("line 257: at most 256 prefixes may have a ? or a *"));
    assert!(error_message(&"1abcdefghjkmnpqrs\n".repeat(99), IGNORE_CASE).contains("too many spellings"));
}

#[test]
fn an_address_counts_for_the_hardest_prefix_that_lacks_one() {
    let list = "  1bgg\r\n\r\n# a comment\r\n1BG\t\r\n1Bg\r\n1*amh\r\n3J";
    let mut targets = Targets::new(&["1b".into()], Some(("list", list)), IGNORE_CASE, 2).unwrap();
    assert_eq!((targets.open(), targets.target_sets().len()), (5, 3));
    let mut served = Vec::new();
    while let Some(target) = targets.open_target_of(Kind::P2pkh, "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH") {
        served.push(targets.text(target).to_owned());
        targets.count_result(target);
        targets.rebuild_stale_sets();
    }
    assert_eq!(served, ["1*amh", "1*amh", "1bgg", "1bgg", "1BG", "1BG", "1b", "1b"]);
    let forms = Vec::from_iter(targets.target_sets().iter().map(|set| set.form));
    assert_eq!((targets.open(), forms), (1, vec![Form { kind: Kind::Nested, has_patterns: false }]));
}

#[test]
fn hard_prefixes_are_widened_even_where_they_cluster_or_touch_an_end() {
    for list in ["1Reaperd123", "1Bitcoi??x", "bc1qllllllllll\nbc1qqqqqqqqqqq", "3Bitcoin\n3Bitcoin1"] {
        let set = targets(list, EXACT).target_sets().remove(0);
        assert_eq!(set.report_chance, [density(&set.table.bounds); 2]);
        assert!((set.report_chance[0] * f64::from(1 << 24) - 1.0).abs() < 0.01, "{list}");
    }
}

#[test]
fn an_estimate_skips_easy_prefixes_unless_all_are_easy() {
    for (list, left) in [("1A\n1Bitcoin\n1TryMe", 2), ("1A\n1Ab", 1)] {
        let mut targets = targets(list, EXACT);
        targets.skip_easy_targets();
        assert!(targets.open() == left && targets.target_sets()[0].chance < 0.001, "{list}");
    }
}

#[test]
fn a_prefix_that_is_met_leaves_the_table() {
    let mut targets = targets("1B\n1Reaperd123", EXACT);
    targets.count_result(targets.open_target_of(Kind::P2pkh, "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH").unwrap());
    targets.rebuild_stale_sets();
    assert!((targets.difficulty() / targets.hardest().unwrap().1 - 1.0).abs() < 1e-9);
}
