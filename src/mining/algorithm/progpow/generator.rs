//! Writes a period's program as OpenCL C, one line for each step, in the terms of `cl/progpow/steps.cl`.
//!
//! With every register's number a constant, the 32 registers stay in the device's own.

use super::program::{Math, Merge, Step, Value, program};

pub fn source(period: u32) -> String {
    let steps = program(period);
    let (loads, others): (Vec<_>, Vec<_>) = steps.iter().partition(|step| matches!(step.value, Value::Load(_)));
    let [loads, others] = [loads, others].map(|steps| String::from_iter(steps.into_iter().map(line)));
    format!(
        "#line 1 \"period {period}\"\n\
         INLINE void mix_registers(uint *r, Table table)\n{{\n{others}}}\n\n\
         INLINE void mix_row(uint *r, uint4 piece)\n{{\n{loads}}}\n"
    )
}

fn line(&Step { value, into, merge }: &Step) -> String {
    let value = match value {
        Value::Lookup(at) => format!("look_up(table, r[{at}])"),
        Value::Math(math, a, b) => expression(math, &format!("r[{a}]"), &format!("r[{b}]")),
        Value::Load(word) => format!("piece.s{word}"),
    };
    let merged = match merge {
        Merge::ScaleThenAdd => format!("scale_then_add(r[{into}], {value})"),
        Merge::XorThenScale => format!("xor_then_scale(r[{into}], {value})"),
        Merge::RotateThenXor(bits) => format!("rotate_then_xor(r[{into}], {bits}, {value})"),
    };
    format!("    r[{into}] = {merged};\n")
}

fn expression(math: Math, x: &str, y: &str) -> String {
    match math {
        Math::Sum => format!("{x} + {y}"),
        Math::LowProduct => format!("{x} * {y}"),
        Math::HighProduct => format!("mul_hi({x}, {y})"),
        Math::Smaller => format!("min({x}, {y})"),
        Math::RotateLeft => format!("turn_left({x}, {y})"),
        Math::RotateRight => format!("turn_right({x}, {y})"),
        Math::And => format!("{x} & {y}"),
        Math::Or => format!("{x} | {y}"),
        Math::Xor => format!("{x} ^ {y}"),
        Math::LeadingZeros => format!("leading_zeros_of_both({x}, {y})"),
        Math::SetBits => format!("popcount({x}) + popcount({y})"),
    }
}
