# Sets cuda_root to the toolkit in which libpapi is to look for CUPTI after the environment and the loader, or to
# nothing. The build takes no file from it.
set(TALLY_CUDA_ROOT "" CACHE PATH "A CUDA toolkit to look in at run time; by default, the first that the build sees")
set(cuda_root "${TALLY_CUDA_ROOT}")
set(tally_cache "$ENV{XDG_CACHE_HOME}")
if(NOT tally_cache)
  set(tally_cache "$ENV{HOME}/.cache")
endif()
# The last is the one that `make test` fetches.
foreach(root IN ITEMS "$ENV{PAPI_CUDA_ROOT}" "$ENV{CUDA_HOME}" "$ENV{CONDA_PREFIX}" /usr/local/cuda
    "${tally_cache}/tally/cupti-13")
  if(root AND NOT cuda_root AND NOT CMAKE_CROSSCOMPILING)
    file(GLOB found "${root}/lib64/libcupti.so*" "${root}/extras/CUPTI/lib64/libcupti.so*" "${root}/lib/libcupti.so*")
    if(found)
      get_filename_component(cuda_root "${root}" ABSOLUTE)
      set_property(CACHE TALLY_CUDA_ROOT PROPERTY VALUE "${cuda_root}")
    endif()
  endif()
endforeach()
