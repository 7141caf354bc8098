//! Which of a chain's rules reaperd can follow.

use crate::mining::pow::field;
use bitcoin::{
    ScriptBuf,
    opcodes::{Class, ClassifyContext, all::OP_DROP},
    script::{Instruction, read_scriptbool},
};
use serde_json::Value;

/// Rules that a node marks with "!" change how a block is built, so a miner must know them.
const KNOWN_RULES: [&str; 5] = ["segwit", "mweb", "csv", "taproot", "signet"];
const ALL_NONCES: &str = "00000000ffffffff";

fn rules(template: &Value) -> impl Iterator<Item = &str> {
    template["rules"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub fn is_active(template: &Value, rule: &str) -> bool {
    rules(template).any(|active| active.trim_start_matches('!') == rule)
}

/// The error names the rule that reaperd cannot follow.
pub fn check(template: &Value) -> Result<(), String> {
    if let Some(rule) =
        rules(template).filter_map(|rule| rule.strip_prefix('!')).find(|rule| !KNOWN_RULES.contains(rule))
    {
        return Err(format!("it demands the rule \"{rule}\", which reaperd does not know"));
    }
    if template["noncerange"].as_str().is_some_and(|range| !range.eq_ignore_ascii_case(ALL_NONCES)) {
        return Err("it limits the nonces with noncerange, which reaperd cannot do".into());
    }
    if is_active(template, "signet") || !template["signet_challenge"].is_null() {
        let challenge = field::bytes(&template["signet_challenge"], "signet_challenge")?;
        if !holds_without_signature(&challenge.into()) {
            return Err("it is a signet whose signet_challenge needs a signature, and reaperd holds no keys".into());
        }
    }
    Ok(())
}

/// True for a script that only pushes and drops, and leaves a true value on top.
fn holds_without_signature(challenge: &ScriptBuf) -> bool {
    let mut stack = Vec::new();
    for instruction in challenge.instructions() {
        match instruction {
            Ok(Instruction::PushBytes(bytes)) => stack.push(read_scriptbool(bytes.as_bytes())),
            Ok(Instruction::Op(OP_DROP)) if stack.pop().is_some() => {}
            Ok(Instruction::Op(code)) if matches!(code.classify(ClassifyContext::Legacy), Class::PushNum(_)) => {
                stack.push(true)
            }
            _ => return false,
        }
    }
    // A witness program looks like two pushes.
    stack.last() == Some(&true) && !challenge.is_witness_program()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_a_signet_without_signatures_is_mined() {
        let key = format!("21{}", "02".repeat(33));
        let is_mined = |challenge: &str| check(&json!({"rules": ["!signet"], "signet_challenge": challenge})).is_ok();
        for challenge in ["51", "60", "03abcdef", "03abcdef7551"] {
            assert!(is_mined(challenge), "{challenge}");
        }
        for challenge in
            ["", "00", "0180", "5175", "7551", "02ab", &format!("51{key}51ae"), &format!("0020{}", "ab".repeat(32))]
        {
            assert!(!is_mined(challenge), "{challenge}");
        }
        assert_eq!(check(&json!({"rules": ["!signet"]})).unwrap_err(), "signet_challenge is missing or not text");
    }
}
