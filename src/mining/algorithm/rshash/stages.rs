//! Compares each building block of the kernels with the CPU, and names the first that differs.

use super::{
    ALGORITHM,
    device_pad::{DevicePad, PadLayout},
    reference,
};
use crate::{
    mining::{
        pow::{Header, Target},
        search::{
            Scan,
            gpu::{KernelConfig, scan_words},
        },
    },
    opencl::{Arg, Context, DeviceInfo, Source, cl_file},
    platform::storage,
};
use anyhow::{Result, ensure};

const HASHES: u32 = 96;
const EDGE_WORDS: [u32; 8] = [0, 1, 31, 32, 0x7fff_ffff, 0x8000_0000, 0xdead_beef, u32::MAX];

/// Stages by name, each with the words that it should give.
type Stages = Vec<(&'static str, Vec<u32>)>;

pub fn check(info: &DeviceInfo, config: &KernelConfig, source: Source) -> Result<()> {
    let context = Context::new(info, storage::cache_folder())?;
    let program = source.with(&[cl_file!("rshash/selftest.cl")]).build(&context)?;
    let (queue, pad) = (context.queue()?, DevicePad::upload(&context, PadLayout::of(&config.own))?);
    let check = |kernel: &'static str, cases: Vec<Stages>, args: &[Arg]| -> Result<()> {
        let words = cases.iter().flatten().map(|(_, words)| words.len()).sum::<usize>();
        let (kernel, results) = (program.kernel(kernel)?, context.allocate::<u32>(words)?);
        let args = [&args[..1], &[results.arg()], &args[1..]].concat();
        // SAFETY: both kernels stop at the count in their first argument, and write each case's words.
        unsafe { queue.launch(&kernel, cases.len(), config.group, &args) }?.wait()?;

        let mut results = queue.read(&results, words)?.into_iter();
        let numbered = cases.iter().flat_map(|stages| stages.iter().enumerate());
        let wrong = numbered.filter(|(_, (_, words))| Vec::from_iter(results.by_ref().take(words.len())) != *words);
        let first = wrong.map(|(order, (name, _))| (order, *name)).min();
        ensure!(first.is_none(), "the first stage that differs from the CPU is: {}", first.unwrap_or_default().1);
        Ok(())
    };

    let edge_cases = (0..4096).map(|case| [0, 3, 6, 9].map(|shift| EDGE_WORDS[case >> shift & 7]));
    let inputs: Vec<[u32; 4]> = edge_cases.chain((0..4096).map(|_| [(); 4].map(|()| fastrand::u32(..)))).collect();
    let uploaded = context.upload(inputs.as_flattened())?;
    let count = [inputs.len() as u32];
    check("selftest_bits", inputs.iter().map(bit_stages).collect(), &[Arg::words(&count), uploaded.arg()])?;

    let header = Header::from_seed(ALGORITHM, fastrand::u64(..));
    let scan = scan_words(&Scan { header, target: Target::one_in(1), first_nonce: 0, count: HASHES });
    let cases = (0..HASHES).map(|nonce| hash_stages(header.with_nonce(nonce).padded())).collect();
    check("selftest_stages", cases, &[&[Arg::words(&scan)], &pad.args()[..]].concat())
}

fn bit_stages(&[x, y, z, bits]: &[u32; 4]) -> Stages {
    let wide = u64::from(y) << 32 | u64::from(x);
    let rotated = wide.rotate_right(32).wrapping_add(1).rotate_right(25);
    let high = |value: u64| (value >> 32) as u32;
    vec![
        ("rotations", vec![x.rotate_right(bits), rotated as u32, high(rotated)]),
        ("shifts by 0 and 32", vec![(wide >> (bits % 32)) as u32, x, x]),
        ("carries", vec![high(wide.wrapping_add(z.into())), high(wide.wrapping_sub(z.into()))]),
        ("remainders", vec![(((wide % 160 / 32) << 24) | ((wide % 320 / 32) << 16) | (wide % 316)) as u32]),
        ("bit selection", vec![(x & y) | (!x & z), (x & y) | (x & z) | (y & z), x.swap_bytes()]),
    ]
}

fn hash_stages(header: &[u8; 128]) -> Stages {
    let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let digest = reference::blake512(header);
    let filled = reference::fill(header, &digest);
    let mut walked = filled;
    reference::walk(&digest, &mut walked);
    vec![
        ("BLAKE-512", words(&digest)),
        ("fill", words(&filled)),
        ("walk", words(&walked)),
        ("SHA-256", words(&reference::finish(header, &digest, &walked))),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mining::algorithm::rshash::device_pad,
        testing::{fast_config, opencl_device},
    };

    /// The default run has the case of a wrong walk, in `tests/daemon`.
    #[test]
    #[ignore = "slow: tests/run --full"]
    fn full_the_first_wrong_stage_is_named() {
        let info = opencl_device();
        let config = &fast_config(&info, ALGORITHM);
        let correct = device_pad::stages(config.common_source(&info), config);
        check(&info, config, correct.clone()).unwrap();
        for (right, wrong, stage) in [
            ("rotate(x, 32u - bits)", "rotate(x, bits)", "rotations"),
            (">> (bits & 31))", ">> (bits & 63))", "shifts by 0 and 32"),
            ("0x636920d871574e69UL", "0x636920d871574e68UL", "BLAKE-512"),
            ("digest[3] >> 24", "digest[3] >> 16", "fill"),
            ("x % 200", "x % 201", "walk"),
            ("0xc67178f2", "0xc67178f3", "SHA-256"),
        ] {
            let broken = Source { text: correct.text.replace(right, wrong), ..correct.clone() };
            let error = check(&info, config, broken).unwrap_err().to_string();
            assert!(error.ends_with(stage), "{stage}: {error}");
        }
    }
}
