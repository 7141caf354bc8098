// Counters by which work-groups hand data to each other within a launch. OpenCL 1.2 has no fence between work-groups,
// so the host uses these only on NVIDIA's cards. From Volta on, one instruction both counts and fences.

INLINE void device_fence(void) {
#if IS_NVIDIA
    asm volatile("membar.gl;" ::: "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

// Publishes this work-group's writes, and lets it see those of the groups that counted before it.
INLINE uint fenced_increment(volatile global uint *counter) {
    uint before;
#if PTX_GENERATION >= VOLTA
    asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;" : "=r"(before) : "l"(counter) : "memory");
#else
    device_fence();
    before = atomic_inc(counter);
    device_fence();
#endif
    return before;
}

// Waits until the counter reaches `count`, and lets this work-group see the writes of the groups that counted. While
// more than `near` are missing, it looks seldom, so that it does not hold up their increments.
INLINE void wait_for_count(volatile global uint *counter, uint count, uint near) {
#if PTX_GENERATION >= VOLTA
    for (uint seen; (seen = *counter) < count;) {
        if (count - seen > near) asm volatile("nanosleep.u32 1000;");
    }
    // This empties the L1 cache, so the loads above are plain.
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
#else
    while (*counter < count) {}
    device_fence();
#endif
}
