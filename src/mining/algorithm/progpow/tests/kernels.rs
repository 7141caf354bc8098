//! Every kernel against the vectors. A device that is no GPU stores only short DAGs.

use super::*;
use crate::{
    mining::{
        algorithm::{
            progpow::{
                KAWPOW_IMPL, KAWPOW_PADDING,
                dag::Layout,
                light_caches,
                params::{DAG_CACHE_COPIES, HASHES_PER_LANE_GROUP},
                period::ProgramKey,
            },
            tests::{Searchers, every_config, every_searcher, main_searchers},
        },
        pow::Target,
        search::{Scan, gpu::KernelConfig},
    },
    opencl::{Arg, Context, Shuffles},
    platform::storage,
    rig::params::{Choices, KERNEL},
    testing::{FIROPOW, amdgcn_assembly, gpu, opencl_device},
};

#[test]
fn the_main_searchers_give_the_short_vectors() {
    check_short_vectors(main_searchers(KAWPOW));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_searcher_gives_the_short_vectors() {
    check_short_vectors(every_searcher(KAWPOW));
}

fn check_short_vectors(searchers: Searchers) {
    let short = Vec::from_iter(vectors().hashes.into_iter().filter(|vector| vector.rows.is_some()));
    for mut searcher in searchers {
        short.iter().for_each(|vector| vector.check(searcher.as_mut()));
    }
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_default_kernel_gives_todays_vectors_of_both_algorithms() {
    let todays =
        Vec::from_iter(vectors().hashes.into_iter().filter(|vector| [4_689_000, 1_400_000].contains(&vector.height)));
    assert_eq!(todays.len(), 2);
    todays.iter().for_each(|vector| vector.check(&mut default_searcher(&opencl_device(), named(&vector.algorithm))));
}

#[test]
fn items_on_both_sides_of_4_gib_are_built_right() {
    let (info, vector) = (opencl_device(), vectors().caches.remove(1));
    let config = default_config(&info, KAWPOW);
    let context = Context::new(&info, storage::cache_folder()).unwrap();
    let program = config.kernels.source(&info, config.common_source(&info), &config).build(&context).unwrap();
    let (kernel, cache) = (program.kernel("progpow_build").unwrap(), light_caches::get(vector.epoch));
    let (items, built) = (context.upload(cache.items().as_flattened()).unwrap(), context.allocate::<u32>(32).unwrap());
    let queue = context.queue().unwrap();
    assert!(vector.dag_items.contains_key(&((1 << 26) - 1)) && vector.dag_items.contains_key(&(1 << 26)));
    for (number, item) in vector.dag_items {
        let slice = [cache.items().len() as u32, number, 1, 1];
        // SAFETY: the slice is the second of the buffer's two items.
        unsafe { queue.launch(&kernel, 1, config.group, &[Arg::words(&slice), items.arg(), built.arg()]) }.unwrap();
        assert_eq!(hex_of(&queue.read_range(&built, 16..32).unwrap()), item);
    }
}

#[test]
fn the_amd_path_compiles_to_permutes_with_no_barrier_in_its_rounds() {
    let mut info = opencl_device();
    (info.is_gpu, info.has_amd_media_ops, info.local_memory) = (true, true, 64 << 10);
    for config in every_config(&info, KAWPOW).into_iter().filter(|config| config.is_fast) {
        let key = ProgramKey { dataset: DatasetKey::today(KAWPOW), layout: Layout::Stored { buffers: 2 } };
        let source = key.source(&info, config.common_source(&info), &config, &KAWPOW_PADDING);
        let assembly = amdgcn_assembly(&source);
        assert!(assembly.contains("ds_bpermute_b32"), "{config}");
        assert_eq!(assembly.matches("barrierj@rel32@lo").count(), 1, "{config}");
    }
}

#[test]
fn the_path_for_rusticl_compiles_to_standard_shuffles() {
    let mut info = opencl_device();
    (info.is_gpu, info.shuffles) = (true, Some(Shuffles::Khronos));
    let config = default_config(&info, KAWPOW);
    let key = ProgramKey { dataset: DatasetKey::today(KAWPOW), layout: Layout::Stored { buffers: 3 } };
    let source = key.source(&info, config.common_source(&info), &config, &KAWPOW_PADDING);
    // A driver that lists the extension defines this.
    assert!(amdgcn_assembly(&source.define("cl_khr_subgroup_shuffle", true)).contains("sub_group_shuffle"));
}

#[test]
fn only_a_card_with_ample_local_memory_gets_eight_copies_of_the_dag_cache() {
    let mut info = opencl_device();
    (info.is_gpu, info.takes_ptx, info.max_group_size) = (true, true, 1024);
    let copies = [48 << 10, 227 << 10].map(|bytes| {
        info.local_memory = bytes;
        default_config(&info, KAWPOW).own.number(&DAG_CACHE_COPIES)
    });
    assert_eq!(copies, [Some(1), Some(8)]);
    let choices = Choices::default().with(&KERNEL, "plain").with(&HASHES_PER_LANE_GROUP, 2).with(&DAG_CACHE_COPIES, 3);
    assert!(KernelConfig::new(&info, KAWPOW_IMPL.kernels, &choices).is_err());
}

#[test]
#[ignore = "needs a GPU with 8 GB"]
fn on_a_gpu_every_variant_gives_the_same_finds_on_a_whole_or_split_dag() {
    let info = gpu();
    let hashes = vectors().hashes;
    for algorithm in [KAWPOW, FIROPOW] {
        let mut searcher = default_searcher(&info, algorithm);
        for vector in hashes.iter().filter(|vector| vector.algorithm == algorithm.name) {
            vector.check(&mut searcher);
        }
    }
    let today = hashes.iter().find(|vector| vector.height == 4_689_000).unwrap();
    let scan = Scan { header: today.header(), target: Target::one_in(1 << 15), first_nonce: 0, count: 1 << 25 };
    let mut first = None;
    for config in every_config(&info, KAWPOW) {
        let mut searcher = GpuSearcher::new(&info, &config).unwrap();
        today.check(&mut searcher);
        let finds = searcher.scan(&scan).unwrap();
        println!("{} finds: {config}", finds.len());
        assert!(finds.len() > 800 && finds == *first.get_or_insert(finds.clone()), "{config}");
    }
    assert!(first.unwrap().iter().all(|&nonce| scan.header.with_nonce(nonce).proof_of_work().meets(scan.target)));
}
