"""Tally, as Spack's `papi`. For Spack 1.0 and later.

Dependants ask for the package `papi` and its variants, which no virtual package can stand in for. So this
repository replaces that package, and comes before Spack's own once it is added.
"""

from __future__ import annotations

from pathlib import Path

from spack.package import conflicts, depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage

CHECKOUT = Path(__file__).resolve().parents[6]


class Papi(CMakePackage):
    """Tally is an independent implementation of the PAPI 7.2 performance counter API, with a command
    that counts events and profiles programs."""

    git = CHECKOUT.as_uri()

    license("BSD-3-Clause", when="~tools")
    # The command contains part of libiberty.
    license("BSD-3-Clause AND LGPL-2.1-or-later", when="+tools~valgrind")
    # The Valgrind tool, a separate executable, is under the GPL.
    license("BSD-3-Clause AND GPL-2.0-or-later AND LGPL-2.1-or-later", when="+valgrind")

    # The version is that of the API, since that is what dependants constrain.
    version("7.2.0", branch="main")

    variant("tools", default=True, description="Build the tally command and the papi_* programs")
    variant("valgrind", default=False, description="Build `tally instrument`, which counts without a PMU")
    variant("cuda", default=False, description="Count on NVIDIA GPUs with the CUPTI of Spack's CUDA")
    conflicts("+valgrind", when="~tools", msg="Instrumentation is part of the tally command")
    requires("target=x86_64:", "target=aarch64:", when="+valgrind", msg="Instrumentation needs x86-64 or arm64")

    # PAPI's variants, so that a dependant may ask for them. Tally chooses its components at run time.
    for feature in ("shared", "rdpmc", "infiniband", "nvml", "powercap", "rapl", "sde", "topdown"):
        variant(feature, default=True, description="Always built")
    for feature in ("lmsensors", "rocm", "rocm_smi"):
        variant(feature, default=False, description="Not available")
        conflicts(f"+{feature}", msg=f"Tally has no {feature} component")

    requires("platform=linux", msg="Tally counts through Linux's perf_event")

    depends_on("c", type="build")
    depends_on("cmake@3.18:", type="build")
    depends_on("libpfm4")

    depends_on("pkgconfig", type="build", when="+tools")
    depends_on("capstone@4:", when="+tools")
    depends_on("libiberty+pic", when="+tools")
    depends_on("elfutils", when="+tools")
    depends_on("jansson", when="+tools")
    depends_on("protobuf", type="build", when="+tools")
    depends_on("protobuf-c", type=("build", "link"), when="+tools")
    depends_on("zlib-api", when="+tools")
    depends_on("zstd", when="+tools")

    depends_on("valgrind@3.19:", when="+valgrind")
    depends_on("cuda", when="+cuda")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define_from_variant("TALLY_TOOLS", "tools"),
            self.define_from_variant("TALLY_INSTRUMENT", "valgrind"),
            self.define("BUILD_TESTING", False),
        ]
        if self.spec.satisfies("+cuda"):
            arguments.append(self.define("TALLY_CUDA_ROOT", self.spec["cuda"].prefix))
        return arguments
