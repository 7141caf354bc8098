#!/usr/bin/env python3
"""Compiles kernels with AMD's comgr and Intel's ocloc, and fails on a spill or on too few waves.

Usage: check.py VARIANTS.json

The file lists the variants that the tuner times, as {"target", "workload", "variant", "programs"}. The default comes
first for each target and workload, and must not spill. On AMD's targets, the default or a later variant must also keep
two waves on each SIMD.
"""

import ctypes
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "target/compilers"
MIN_WAVES = 2
INTEL_REGISTER_BYTES = 32

# From amd_comgr.h.
SOURCE, LOG = 1, 5
OPENCL_1_2 = 1
SOURCE_TO_BITCODE, BITCODE_TO_ASSEMBLY = 0xF, 0x7


@dataclass
class Kernel:
    name: str
    spilled: int
    details: str
    waves: float = float("inf")

    def __str__(self) -> str:
        return f"{self.name} ({self.details}, {self.spilled} spilled)"


class Comgr:
    def __init__(self) -> None:
        self.library = ctypes.CDLL(str(TOOLS / "rocm/lib/libamd_comgr.so"))

    def call(self, function: str, *arguments: object) -> None:
        if getattr(self.library, f"amd_comgr_{function}")(*arguments):
            raise RuntimeError(f"{function} failed")

    def make(self, function: str, *arguments: object) -> ctypes.c_uint64:
        handle = ctypes.c_uint64()
        self.call(function, *arguments, ctypes.byref(handle))
        return handle

    def text_in(self, outputs: ctypes.c_uint64, kind: int) -> str:
        data = self.make("action_data_get_data", outputs, kind, ctypes.c_size_t(0))
        size = ctypes.c_size_t()
        self.call("get_data", data, ctypes.byref(size), None)
        text = ctypes.create_string_buffer(size.value)
        self.call("get_data", data, ctypes.byref(size), text)
        return text.value.decode()

    def act(self, action: int, target: str, options: list[str], inputs: ctypes.c_uint64) -> ctypes.c_uint64:
        settings, outputs = self.make("create_action_info"), self.make("create_data_set")
        words = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
        self.call("action_info_set_isa_name", settings, f"amdgcn-amd-amdhsa--{target}".encode())
        self.call("action_info_set_language", settings, OPENCL_1_2)
        self.call("action_info_set_logging", settings, True)
        self.call("action_info_set_option_list", settings, words, ctypes.c_size_t(len(options)))
        try:
            self.call("do_action", action, settings, inputs, outputs)
        except RuntimeError:
            sys.exit(self.text_in(outputs, LOG))
        return outputs

    def assembly(self, target: str, text: str, options: str) -> str:
        source, inputs = self.make("create_data", SOURCE), self.make("create_data_set")
        self.call("set_data", source, ctypes.c_size_t(len(text.encode())), text.encode())
        self.call("set_data_name", source, b"program.cl")
        self.call("data_set_add", inputs, source)
        # The precompiled header in conda-forge's package does not load, so clang's plain one declares the built-ins.
        resources = subprocess.check_output(["clang", "-print-resource-dir"], text=True).strip()
        front_end = ["-O3", "-include", f"{resources}/include/opencl-c.h", *options.split()]
        bitcode = self.act(SOURCE_TO_BITCODE, target, front_end, inputs)
        back_end = ["-O3", "-mllvm", "-amdgpu-internalize-symbols"]
        return self.text_in(self.act(BITCODE_TO_ASSEMBLY, target, back_end, bitcode), SOURCE)


def amd_kernels(target: str, text: str, options: str) -> list[Kernel]:
    metadata = Comgr().assembly(target, text, options).split("amdhsa.kernels:")[1]
    kernels = []
    for entry in re.split(r"^  - ", metadata, flags=re.MULTILINE)[1:]:
        fields = dict(re.findall(r"^    \.(\w+): +(\S+)$", entry, flags=re.MULTILINE))
        if "name" not in fields:
            continue
        registers, local, lanes, group = (
            int(fields[key])
            for key in ["vgpr_count", "group_segment_fixed_size", "wavefront_size", "max_flat_workgroup_size"]
        )
        # Four SIMDs share the local memory: those of a GCN compute unit, or of an RDNA work-group processor.
        most, file, granule, shared = (10, 256, 4, 64 << 10) if lanes == 64 else (16, 1536, 24, 128 << 10)
        waves: float = min(most, file // (granule * -(-registers // granule)))
        if local:
            waves = min(waves, shared // (512 * -(-local // 512)) * -(-group // lanes) / 4)
        details = f"{registers} VGPRs, {local} B local, {waves:g} waves"
        kernels.append(Kernel(fields["name"], int(fields["vgpr_spill_count"]), details, waves))
    return kernels


def intel_kernels(target: str, text: str, options: str) -> list[Kernel]:
    environment = {**os.environ, "LD_LIBRARY_PATH": str(TOOLS / "intel/usr/lib/x86_64-linux-gnu")}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.cl").write_text(text)
        command = [str(TOOLS / "intel/usr/bin/ocloc"), "compile", "-device", target, "--format", "zebin"]
        command += ["-file", "program.cl", "-options", options]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        binary = next(Path(folder).glob("*.bin")).read_bytes().decode("latin-1")
    kernels = []
    for entry in re.split(r"^  - name: +", binary.split("\nkernels:")[1].split("\0")[0], flags=re.MULTILINE)[1:]:
        if (lanes := re.search(r"simd_size: +(\d+)", entry)) and not entry.startswith("Intel_Symbol_Table"):
            # ocloc warns of a spill only if it chose the number of lanes itself, so this reads the space for spills.
            spill = re.search(r"usage: +(?:spill_fill|single)_space\s+size: +(\d+)", entry)
            registers = re.search(r"grf_count: +(\d+)", entry)
            details = f"SIMD{lanes[1]}, {registers[1] if registers else 'unknown'} registers"
            kernels.append(Kernel(entry.split()[0], int(spill[1]) // INTEL_REGISTER_BYTES if spill else 0, details))
    return kernels


def compile_variant(variant: dict) -> list[Kernel]:
    target = variant["target"]
    compiler = amd_kernels if target.startswith("gfx") else intel_kernels
    kernels = [kernel for text, options in variant["programs"] for kernel in compiler(target, text, options)]
    if not kernels:
        sys.exit(f"the compiler for {target} reported no kernel")
    print(f"{target} {variant['workload']}, {variant['variant']}: {', '.join(map(str, kernels))}", flush=True)
    return kernels


def problem_of(variants: list[dict]) -> str | None:
    default = compile_variant(variants[0])
    if any(kernel.spilled for kernel in default):
        return "its default spills registers"
    compiled = itertools.chain([default], map(compile_variant, variants[1:]))
    if not any(all(kernel.waves >= MIN_WAVES and not kernel.spilled for kernel in kernels) for kernels in compiled):
        return f"no variant has {MIN_WAVES} waves without a spill"
    return None


def main() -> None:
    variants = json.loads(Path(sys.argv[1]).read_text())
    groups = itertools.groupby(variants, lambda variant: f"{variant['workload']} on {variant['target']}")
    problems = [f"{name}: {problem}" for name, own in groups if (problem := problem_of(list(own)))]
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
