"""Stands in for `conda create` on a machine with no conda client."""

import argparse
import asyncio
import importlib
import os
import sys


async def install(packages: list[str], prefix: str, *, with_dependencies: bool) -> None:
    rattler = importlib.import_module("rattler")
    specs = [rattler.MatchSpec(package) for package in packages]
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    if not with_dependencies:
        names = {package.split("=")[0] for package in packages}
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, prefix, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rattler", required=True, help="a folder that may hold py-rattler")
    parser.add_argument("--prefix", required=True)
    parser.add_argument("--no-deps", action="store_true")
    parser.add_argument("packages", nargs="+")
    options = parser.parse_args()
    sys.path.append(options.rattler)
    asyncio.run(install(options.packages, options.prefix, with_dependencies=not options.no_deps))
    # py-rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    main()
