"""Models the hot loops of the aarch64 kernels with llvm-mca. No figure here is from a device.

usage: neon_model.py [build/linux-aarch64/libpenlight.so]

The library must not be stripped; `./dev dist` builds it.
"""

import re
import subprocess
import sys
from dataclasses import dataclass

# How many of each instruction a core can start in a cycle.
PIPELINES = {
    "neoverse-n1": {"fmla": 2, "sdot": 2},
    "neoverse-v1": {"fmla": 4, "sdot": 4, "smmla": 4, "bfmmla": 4},
    "cortex-a55": {"fmla": 1, "sdot": 1},
}
# The function, and the instruction that does the loop's work.
LOOPS = {
    "product, 6 rows by 16": (r"Width<4>::Tile<6>::run", "fmla"),
    "product, 8 rows by 12": (r"Width<3>::Tile<8>::run", "fmla"),
    "product, 8 rows by 8": (r"Width<2>::Tile<8>::run", "fmla"),
    "depthwise 3x3, forward": (r"Window<3, 3, 1>::forward", "fmla"),
    "depthwise 3x3, input gradient": (r"Window<3, 3, 1>::input_gradient", "fmla"),
    "depthwise 3x3, filter gradient": (r"Window<3, 3, 1>::filter_gradient", "fmla"),
    "depthwise 5x5, forward": (r"Window<3, 5, 1>::forward", "fmla"),
    "depthwise, any window": (r"DepthwiseTile<9>::run", "fmla"),
    "filter gradient, vectors of images": (r"neon::.*dot_vectors", "fmla"),
    "batch norm's gradient": (r"run_rows<.*NormFormula\)3, .*Gate\)2>", "fmla"),
    "elementwise multiply-add": (r"map<&.*::multiply_add\(.*\), 0u, 4,", "fmla"),
    "int8 forward, dotprod": (r"dotprod::.*multiply_tiles<.*\)[01]>", "sdot"),
    "int8 backward, dotprod": (r"dotprod::.*multiply_tiles<.*\)2>", "sdot"),
    "int8 forward, i8mm": (r"i8mm::.*multiply_tiles<.*\)[01]>", "smmla"),
    "int8 backward, i8mm": (r"i8mm::.*multiply_tiles<.*\)2>", "smmla"),
    "bfloat16": (r"bf16::.*multiply_pairs", "bfmmla"),
}


@dataclass
class Instruction:
    address: int
    text: str


def output_of(*command: str, given: str | None = None) -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def functions(library: str) -> dict[str, list[Instruction]]:
    found: dict[str, list[Instruction]] = {}
    body: list[Instruction] = []
    listing = output_of(
        "llvm-objdump-19", "-d", "--mattr=+all", "--demangle", "--no-show-raw-insn", library
    )
    for line in listing.splitlines():
        if start := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            body = found.setdefault(start[1], [])
        elif code := re.fullmatch(r" *([0-9a-f]+):\s+(.*)", line):
            body.append(Instruction(int(code[1], 16), code[2].replace("\t", " ")))
    return found


def count(loop: list[str], mnemonic: str) -> int:
    """A sum's first term is a plain multiplication, which counts with the others."""
    return sum(text.startswith((mnemonic, mnemonic.replace("fmla", "fmul"))) for text in loop)


def stack_accesses(loop: list[str]) -> int:
    """x29 is the frame pointer, unless the loop uses it as one more register."""
    is_scratch = any(re.match(r"\w+ +x29,", text) for text in loop)
    return sum("[sp" in text or ("[x29, #" in text and not is_scratch) for text in loop)


def hottest_loop(body: list[Instruction], mnemonic: str) -> list[str]:
    """The innermost loop with the most such instructions."""
    loops = []
    for end in body:
        branch = re.fullmatch(r"(b\.\w+ |cbn?z \w+, )0x([0-9a-f]+) .*", end.text)
        if branch:
            inside = [i.text for i in body if int(branch[2], 16) <= i.address < end.address]
            if not any(re.match(r"(b|b\.\w+|[ct]bn?z) ", text) for text in inside):
                loops.append([*inside, f"{branch[1]}0"])
    return max(loops, key=lambda loop: count(loop, mnemonic))


def cycles(loop: list[str], core: str) -> float:
    command = ("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=1000")
    report = output_of(*command, given="\n".join(loop))
    return int(report.partition("Total Cycles:")[2].split()[0]) / 1000


def main() -> None:
    found = functions(sys.argv[1] if len(sys.argv) > 1 else "build/linux-aarch64/libpenlight.so")
    print("| Loop | Stack accesses |", " | ".join(PIPELINES), "|")
    print("|---" * (2 + len(PIPELINES)) + "|")
    for title, (pattern, mnemonic) in LOOPS.items():
        body = next(body for name, body in found.items() if re.search(pattern, name))
        loop = hottest_loop(body, mnemonic)
        shares = [
            f"{count(loop, mnemonic) / rates[mnemonic] / cycles(loop, core):.0%}"
            if mnemonic in rates
            else ""
            for core, rates in PIPELINES.items()
        ]
        print(f"| {title} | {stack_accesses(loop)} |", " | ".join(shares), "|")


if __name__ == "__main__":
    main()
