//! The lengths, and how each is cut up on a card.

use super::options;
use crate::{
    mersenne::arith::ibdwt::{
        Arithmetic::{self, Doubles, Integers},
        Plan, TransformConfig, TransformOptions, lengths, refinements,
    },
    opencl::DeviceInfo,
    rig::params::Choices,
    testing::opencl_device,
};
use std::collections::BTreeSet;

fn card(local_kib: usize, max_group_size: usize) -> DeviceInfo {
    let mut info = opencl_device();
    (info.is_gpu, info.local_memory, info.max_group_size) = (true, local_kib << 10, max_group_size);
    info
}

#[test]
fn every_exponent_has_a_length_that_fits_it_closely() {
    for (arithmetic, [shorter, longer], names) in
        [(Doubles, [8, 9], ["512", "4M", "7.5M", "56M"]), (Integers, [3, 4], ["512", "2M", "4M", "32M"])]
    {
        let all = Vec::from_iter(lengths::all(arithmetic));
        assert!(all.windows(2).all(|pair| pair[0] < 2048 || shorter * pair[1] <= longer * pair[0]));
        let length_of = |exponent| lengths::for_exponent(arithmetic, exponent, 0).unwrap();
        assert_eq!([10_007, 77_936_863, 136_279_841, 999_999_937].map(|p| lengths::name(length_of(p))), names);
        assert!(lengths::for_exponent(arithmetic, 999_999_937, length_of(999_999_937) + 1).is_some());
    }
    assert_eq!([513, 1281].map(|least| lengths::for_exponent(Doubles, 10_007, least)), [Some(768), None]);
}

#[test]
fn every_length_has_a_config_on_every_kind_of_card() {
    let shapes = [(false, false), (true, false), (false, true)];
    for info in [card(32, 256), card(48, 1024), card(64, 256), card(227, 1024)] {
        for (arithmetic, (is_tall, has_small_tiles)) in
            Arithmetic::ALL.into_iter().flat_map(|one| shapes.map(|shape| (one, shape)))
        {
            let options = TransformOptions { is_tall, has_small_tiles, ..options(arithmetic) };
            for length in lengths::all(arithmetic) {
                let config = TransformConfig::new(&info, &options, length).unwrap();
                let radices = [&config.column.radices[..], &config.row.radices, &config.passes].concat();
                let is_allowed = |radix: &usize| if arithmetic == Doubles { *radix <= 16 } else { 8 % radix == 0 };
                assert!(config.length() == length && radices.iter().all(is_allowed), "{config}");
                assert!(
                    [config.column, config.row]
                        .iter()
                        .all(|line| line.radices[0] > 1 && line.group <= info.max_group_size)
                );
            }
        }
    }
}

#[test]
fn integers_need_no_pass_up_to_186_million_in_48_kib_and_take_no_more_where_there_is_more() {
    for length in lengths::all(Integers) {
        let [small, large] =
            [48, 227].map(|kib| TransformConfig::new(&card(kib, 1024), &options(Integers), length).unwrap());
        assert_eq!((small.column, small.row, small.passes), (large.column, large.row, large.passes));
        assert_eq!(small.pieces() == 1, lengths::largest_exponent(Integers, length) < 187_000_000, "{small}");
    }
}

#[test]
fn only_short_transforms_fuse_iterations_and_their_kernel_fits_the_card() {
    let mut info = card(48, 1024);
    info.compute_units = 128;
    for arithmetic in Arithmetic::ALL {
        for length in lengths::all(arithmetic) {
            let [plain, fast] = [false, true].map(|is_fast| {
                TransformConfig::new(&info, &TransformOptions { is_fast, ..options(arithmetic) }, length).unwrap()
            });
            assert!(!plain.fuses_iterations && fast.local_bytes() < info.local_memory, "{fast}");
            assert_eq!(fast.fuses_iterations, length <= 512 << 10 && fast.pieces() == 1, "{fast}");
            assert!(!fast.fuses_iterations || fast.row.group == fast.column.group, "{fast}");
        }
    }
}

#[test]
fn only_long_transforms_on_ampere_or_later_get_a_cache_policy() {
    let offered = |generation: u8, is_fast: bool, exponent: u32| {
        let mut info = card(48, 1024);
        (info.takes_ptx, info.nvidia_generation, info.compute_units) = (true, Some(generation), 128);
        let percents = refinements(&Choices::default().with_kernel(is_fast)).into_iter().map(|choices| {
            Plan::new(exponent, TransformOptions::new(&info, &choices)).unwrap().shape(&info).unwrap().cached_percent
        });
        Vec::from_iter(BTreeSet::from_iter(percents))
    };
    assert_eq!(offered(8, true, 136_279_841), [0, 50, 100]);
    assert_eq!(offered(7, true, 136_279_841), [100]);
    assert_eq!(offered(8, false, 136_279_841), [100]);
    assert_eq!(offered(8, true, 6_972_593), [100]);
}
