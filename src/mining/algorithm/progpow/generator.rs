//! Writes a period's program as OpenCL C, one line for each step, with the functions of `cl/progpow/math.cl`.
//!
//! Every index into the mix is then a constant, so the compiler keeps all 32 words in hardware registers.

use super::program::{Math, Merge, Step, Value, program};

pub fn source(period: u32) -> String {
    let steps = program(period);
    let (loads, others): (Vec<_>, Vec<_>) = steps.iter().partition(|step| matches!(step.value, Value::DagLoad(_)));
    let [loads, others] = [loads, others].map(|steps| String::from_iter(steps.into_iter().map(line)));
    format!(
        "#line 1 \"period {period}\"\n\
         INLINE void cache_and_math(uint *r, DagCache c_dag)\n{{\n{others}}}\n\n\
         INLINE void merge_dag_words(uint *r, uint4 dag_words)\n{{\n{loads}}}\n"
    )
}

fn line(&Step { value, into, merge }: &Step) -> String {
    let value = match value {
        Value::CacheLoad(at) => format!("cache_load(c_dag, r[{at}])"),
        Value::Math(math, a, b) => expression(math, &format!("r[{a}]"), &format!("r[{b}]")),
        Value::DagLoad(word) => format!("dag_words.s{word}"),
    };
    let merged = match merge {
        Merge::MulAdd => format!("merge_mul_add(r[{into}], {value})"),
        Merge::XorMul => format!("merge_xor_mul(r[{into}], {value})"),
        Merge::RotateXor(bits) => format!("merge_rotate_xor(r[{into}], {bits}, {value})"),
    };
    format!("    r[{into}] = {merged};\n")
}

fn expression(math: Math, x: &str, y: &str) -> String {
    match math {
        Math::Add => format!("{x} + {y}"),
        Math::Mul => format!("{x} * {y}"),
        Math::MulHi => format!("mul_hi({x}, {y})"),
        Math::Min => format!("min({x}, {y})"),
        Math::RotateLeft => format!("rotl32({x}, {y})"),
        Math::RotateRight => format!("rotr32({x}, {y})"),
        Math::And => format!("{x} & {y}"),
        Math::Or => format!("{x} | {y}"),
        Math::Xor => format!("{x} ^ {y}"),
        Math::Clz => format!("clz_sum({x}, {y})"),
        Math::Popcount => format!("popcount({x}) + popcount({y})"),
    }
}
