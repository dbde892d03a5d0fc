# Cross-compiles for POWER with Debian's gcc-powerpc64le-linux-gnu and libc6-dev-ppc64el-cross.
set(CMAKE_SYSTEM_PROCESSOR ppc64le)
set(triple powerpc64le-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/DebianCross.cmake)
