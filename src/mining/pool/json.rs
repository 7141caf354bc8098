//! Reading a server's JSON in bounded memory.
//!
//! A tree of JSON values can take ninety times the memory of its text. So trees are built only from
//! texts with few values, and anything larger is visited in place.

use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, value::RawValue};
use std::fmt;

const MAX_VALUES: usize = 1024;

pub fn parse(text: &str) -> Result<Value, String> {
    if has_too_many_values(text) {
        return Err(format!("it holds over {MAX_VALUES} values"));
    }
    serde_json::from_str(text).map_err(|error| format!("it is not JSON ({error})"))
}

fn has_too_many_values(text: &str) -> bool {
    let (mut values, mut is_quoted, mut is_escaped) = (0, false, false);
    text.bytes().any(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => values += 1,
            _ => {}
        }
        values > MAX_VALUES
    })
}

/// Visits each member of an object with its name, or each item of a list with an empty name.
/// Other values have no parts.
pub fn for_each_part<'a, Stop>(
    json: &'a RawValue,
    visit: impl FnMut(&str, &'a RawValue) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let mut visitor = PartVisitor { visit, result: Ok(()) };
    if json.get().starts_with(['{', '[']) {
        // The text is known to be JSON, so an error only means that `visit` has failed.
        let _ = json.deserialize_any(&mut visitor);
    }
    visitor.result
}

struct PartVisitor<Visit, Stop> {
    visit: Visit,
    result: Result<(), Stop>,
}

impl<'a, Visit: FnMut(&str, &'a RawValue) -> Result<(), Stop>, Stop> PartVisitor<Visit, Stop> {
    fn step<E: de::Error>(&mut self, name: &str, part: &'a RawValue) -> Result<(), E> {
        self.result = (self.visit)(name, part);
        self.result.as_ref().copied().map_err(|_| E::custom("stopped"))
    }
}

impl<'a, Visit: FnMut(&str, &'a RawValue) -> Result<(), Stop>, Stop> Visitor<'a> for &mut PartVisitor<Visit, Stop> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<Members: MapAccess<'a>>(self, mut members: Members) -> Result<(), Members::Error> {
        while let Some((name, part)) = members.next_entry::<&RawValue, _>()? {
            self.step(name.get().trim_matches('"'), part)?;
        }
        Ok(())
    }

    fn visit_seq<Items: SeqAccess<'a>>(self, mut items: Items) -> Result<(), Items::Error> {
        while let Some(part) = items.next_element()? {
            self.step("", part)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_count_towards_the_limit() {
        let list = |item: &str, count| format!("[{}]", vec![item; count].join(","));
        assert!(parse(&list(r#""\\\",[{""#, 1024)).is_ok());
        for text in [list("0", 1025), list(r#""\\""#, 1025), list(r#"{"":0}"#, 513)] {
            assert_eq!(parse(&text).unwrap_err(), "it holds over 1024 values");
        }
    }

    #[test]
    fn parts_are_visited_until_a_visit_fails() {
        let parts = |text| {
            let mut seen = String::new();
            let result = for_each_part(serde_json::from_str(text).unwrap(), |name, part| {
                seen += &format!("{name}={part};");
                if part.get() == "0" { Err(()) } else { Ok(()) }
            });
            (seen, result)
        };
        assert_eq!(parts(r#"{"a": [1, 2], "\ud800": 1e999}"#), (r"a=[1, 2];\ud800=1e999;".into(), Ok(())));
        assert_eq!(parts("[1, 0, 2]"), ("=1;=0;".into(), Err(())));
        assert_eq!(parts("7"), (String::new(), Ok(())));
    }
}
