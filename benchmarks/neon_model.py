"""Models the hot loops of the aarch64 kernels with llvm-mca. No figure here is from a device.

usage: neon_model.py [build/linux-aarch64/libpenlight.so]

The library must not be stripped; `./dev dist` builds it.
"""

import re
import subprocess
import sys
from dataclasses import dataclass

# The vector multiply-adds that each core can start in a cycle.
PIPELINES = {"neoverse-n1": 2, "neoverse-v1": 4, "cortex-a55": 1}
LOOPS = {
    "product, 6 rows by 16": r"Width<4>::Tile<6>::run",
    "product, 8 rows by 12": r"Width<3>::Tile<8>::run",
    "product, 8 rows by 8": r"Width<2>::Tile<8>::run",
    "depthwise": r"DepthwiseTile<9>::run",
    "elementwise multiply-add": r"map<&.*::multiply_add\(.*\), 0u, 4,",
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
    listing = output_of("llvm-objdump-19", "-d", "--demangle", "--no-show-raw-insn", library)
    for line in listing.splitlines():
        if start := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            body = found.setdefault(start[1], [])
        elif code := re.fullmatch(r" *([0-9a-f]+):\s+(.*)", line):
            body.append(Instruction(int(code[1], 16), code[2].replace("\t", " ")))
    return found


def multiply_adds(loop: list[str]) -> int:
    return sum(text.startswith("fmla") for text in loop)


def stack_accesses(loop: list[str]) -> int:
    """x29 is the frame pointer, unless the loop uses it as one more register."""
    is_scratch = any(re.match(r"\w+ +x29,", text) for text in loop)
    return sum("[sp" in text or ("[x29" in text and not is_scratch) for text in loop)


def hottest_loop(body: list[Instruction]) -> list[str]:
    """The innermost loop with the most multiply-adds."""
    loops = []
    for end in body:
        branch = re.fullmatch(r"(b\.\w+ |cbn?z \w+, )0x([0-9a-f]+) .*", end.text)
        if branch:
            inside = [i.text for i in body if int(branch[2], 16) <= i.address < end.address]
            if not any(re.match(r"(b|b\.\w+|[ct]bn?z) ", text) for text in inside):
                loops.append([*inside, f"{branch[1]}0"])
    return max(loops, key=multiply_adds)


def cycles(loop: list[str], core: str) -> float:
    command = ("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=1000")
    report = output_of(*command, given="\n".join(loop))
    return int(report.partition("Total Cycles:")[2].split()[0]) / 1000


def main() -> None:
    found = functions(sys.argv[1] if len(sys.argv) > 1 else "build/linux-aarch64/libpenlight.so")
    print("| Loop | Stack accesses |", " | ".join(PIPELINES), "|")
    print("|---" * (2 + len(PIPELINES)) + "|")
    for title, pattern in LOOPS.items():
        loop = hottest_loop(next(body for name, body in found.items() if re.search(pattern, name)))
        spills = stack_accesses(loop)
        shares = [multiply_adds(loop) / width / cycles(loop, c) for c, width in PIPELINES.items()]
        print(f"| {title} | {spills} |", " | ".join(f"{share:.0%}" for share in shares), "|")


if __name__ == "__main__":
    main()
