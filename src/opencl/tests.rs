//! The wrappers against a real driver.

use super::*;
use crate::testing::opencl_device;
use std::fs;

const ADD: &str = "__kernel void add(uint step, __global uint *sums) { sums[get_global_id(0)] += step; }
                   __kernel void halve(__global float *values) { values[0] /= 2; }";

#[test]
fn many_launches_share_one_flush_and_wrong_arguments_are_refused() {
    let context = Context::new(&opencl_device(), None).unwrap();
    let program = context.build(ADD, "", Caching::Skip).unwrap();
    let (add, halve) = (program.kernel("add").unwrap(), program.kernel("halve").unwrap());
    let (sums, queue) = (context.allocate::<u32>(8).unwrap(), context.queue().unwrap());
    queue.zero(&sums, 8).unwrap();
    // SAFETY: eight items write eight words, and the other launches are refused.
    unsafe {
        (1..100).for_each(|step| queue.enqueue(&add, 8, 8, &[Arg::words(&[step]), sums.arg()]).unwrap());
        queue.launch(&add, 8, 8, &[Arg::words(&[100]), sums.arg()]).unwrap().wait().unwrap();
        assert_eq!(queue.read(&sums, 8).unwrap(), [5050; 8]);

        for (kernel, args, problem) in [
            (&add, &[Arg::words(&[1])][..], "the kernel add got wrong arguments: it takes 2, and was given 1"),
            (&add, &[Arg::words(&[1]), Arg::words(&[1, 2])], "number 2 is not a uint*"),
            (&add, &[sums.arg(), sums.arg()], "number 1 is not a uint"),
            (&halve, &[sums.arg()], "number 1 is not a float*"),
        ] {
            let error = queue.enqueue(kernel, 1, 1, args).unwrap_err().to_string();
            assert!(error.ends_with(problem), "{error}");
        }
    }
}

#[test]
fn joined_programs_keep_their_own_names_and_macros() {
    const PART: &str = "#define TWICE (2 * STEP)
typedef enum { UP, DOWN } Way;
typedef struct {
    uint size;
} Step;
constant Step STEPS[2] = {{TWICE}, {-TWICE}};
INLINE uint next(Way way) { return STEPS[way].size + GROUP_SIZE; }
";
    const MAIN: &str =
        "kernel void both(global uint *out) { vstore2((uint2)(first_next(first_UP), next(DOWN)), 0, out); }\n";
    let context = Context::new(&opencl_device(), None).unwrap();
    let part = |step: usize, group| Source::new(&context.device, false, group).define("STEP", step).with(&[PART]);
    let joined = Source::join([("first_".into(), part(1, 10)), (String::new(), part(3, 100).with(&[MAIN]))]);
    let kernel = joined.build(&context).unwrap().kernel("both").unwrap();
    let (out, queue) = (context.allocate::<u32>(2).unwrap(), context.queue().unwrap());
    // SAFETY: one item writes two words.
    unsafe { queue.enqueue(&kernel, 1, 1, &[out.arg()]) }.unwrap();
    assert_eq!(queue.read(&out, 2).unwrap(), [12, 94]);
}

#[test]
fn a_build_may_skip_the_disk_cache() {
    let folder = tempfile::tempdir().unwrap();
    let context = Context::new(&opencl_device(), Some(folder.path().into())).unwrap();
    let stored = [Caching::Skip, Caching::OnDisk].map(|caching| {
        context.build(ADD, "", caching).unwrap();
        fs::read_dir(folder.path()).unwrap().count()
    });
    assert_eq!(stored, [0, 1]);
}

#[test]
fn memory_is_counted_across_contexts_until_it_is_dropped() {
    let mut device = opencl_device();
    device.memory = 16 << 20;
    let [one, other] = [(); 2].map(|()| Context::new(&device, None).unwrap());
    let held = one.allocate::<u32>(2 << 20).unwrap();
    let refusal = other.allocate::<u8>(8 << 20).err().unwrap().to_string();
    assert_eq!(refusal, "it needs 8 MiB more of the device's memory, and 7 MiB are free");
    drop(held);
    assert!(other.allocate::<u8>(8 << 20).is_ok());
}
