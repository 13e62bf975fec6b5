"""Run as a script, because Triton chooses between its interpreter and its compiler when it is imported."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from tests.kernels.kda import assert_matches, load, problem_of

# Each target, its binary, and the shared memory that one program may use there.
TARGETS = {
    "gfx950": (GPUTarget("hip", "gfx950", 64), "hsaco", 160 << 10),
    "sm_90": (GPUTarget("cuda", 90, 32), "cubin", 227 << 10),
    "sm_100": (GPUTarget("cuda", 100, 32), "cubin", 227 << 10),
}
FOLDERS = ("environment/workspace", "solution")
DECAYS = ("mixed", "weak", "strong")


def prefill_kernels():
    return [load(f"kda_prefill/{folder}/kda_gpu.py").kda for folder in FOLDERS]


def decode_kernels():
    return [load(f"kda_decode/{folder}/decode_gpu.py").decode for folder in FOLDERS]


def interpret_prefill():
    start, solution = prefill_kernels()
    problem = problem_of("kda_prefill")
    assert_matches(start, problem, heads=2, lengths=[5, 1, 3])
    for decay in DECAYS:
        assert_matches(start, problem, heads=1, lengths=[6], decay=decay)
        assert_matches(solution, problem, heads=2, lengths=[35, 1, 16], decay=decay)


def interpret_decode():
    problem = problem_of("kda_decode")
    for kernel in decode_kernels():
        assert_matches(kernel, problem, heads=2, steps=1, batch=2, slots=4, decay="strong")
        assert_matches(kernel, problem, heads=2, steps=3, batch=3, slots=12, null_slots=True)


def interpret_library():
    """What a GPU eval takes from flash-linear-attention, less `chunk_kda`, which the interpreter can't run."""
    for task, options in (("kda_prefill", {}), ("kda_forward", {}), ("kda_forward", {"with_state": False})):
        lengths = [3] if options else [2, 1]
        assert_matches(problem_of(task, gpu=True).reference, problem_of(task), heads=1, lengths=lengths, **options)
    baseline = problem_of("kda_decode", gpu=True).baseline
    for steps in (1, 2):
        assert_matches(baseline, problem_of("kda_decode"), heads=1, steps=steps, batch=2, slots=6)


def interpret():
    interpret_prefill()
    interpret_decode()
    interpret_library()


def compile_all(*names):
    for name in names:
        compile_for(name)


def compile_for(name):
    """Call each kernel's real launcher, with a launch that compiles for the target in place of running."""
    target, binary, shared_bytes = TARGETS[name]

    def compile_launch(function, *arguments, grid, warmup, **keywords):
        values = dict(zip(function.arg_names, arguments, strict=False))
        values |= {key: keywords.pop(key) for key in function.arg_names if key in keywords}
        constants = {p.name: values[p.name] for p in function.params if p.is_constexpr or values[p.name] is None}
        signature = {key: "constexpr" if key in constants else mangle_type(values[key]) for key in function.arg_names}
        # As at a real launch, where torch's allocations are aligned. This is what lets loads be pipelined.
        aligned = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(signature.values()) if kind[0] == "*"}
        compiled = triton.compile(ASTSource(function, signature, constants, aligned), target=target, options=keywords)
        assert compiled.asm[binary] and compiled.metadata.shared <= shared_bytes
        print("compiled", function.__name__, "for", name)

    JITFunction.run = compile_launch
    for kernel in prefill_kernels():
        kernel(**problem_of("kda_prefill").inputs(heads=12, lengths=[20, 3]))
    for kernel in decode_kernels():
        for steps in (1, 6):
            kernel(**problem_of("kda_decode").inputs(heads=12, steps=steps, batch=2, slots=13))


if __name__ == "__main__":
    torch.set_num_threads(1)
    globals()[sys.argv[1]](*sys.argv[2:])
