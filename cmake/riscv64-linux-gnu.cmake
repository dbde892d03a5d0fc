# Cross-compiles for RISC-V with Debian's gcc-riscv64-linux-gnu and libc6-dev-riscv64-cross.
set(CMAKE_SYSTEM_PROCESSOR riscv64)
set(triple riscv64-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/DebianCross.cmake)
