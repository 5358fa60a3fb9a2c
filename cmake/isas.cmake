# The instruction sets, and the flags that each one's kernels are compiled with.
# Keep the flags in step with the checks in cpp/runtime/isa.cpp.

set(HLITE_FLAGS_baseline -DHLITE_VECTOR_BYTES=16)
set(HLITE_FLAGS_neon -DHLITE_VECTOR_BYTES=16)
set(HLITE_FLAGS_avx2 -DHLITE_VECTOR_BYTES=32 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mlzcnt -mpopcnt)
set(HLITE_FLAGS_avx512 -DHLITE_VECTOR_BYTES=64 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mlzcnt -mpopcnt
    -mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx512cd -mprefer-vector-width=512)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 warns about the deliberately undefined values inside its own AVX-512 intrinsics.
  list(APPEND HLITE_FLAGS_avx512 -Wno-uninitialized -Wno-maybe-uninitialized)
endif()
# For tests alone: the widest vectors from the most basic instructions, so their logic runs anywhere.
# Such code is slow to optimize fully.
set(HLITE_FLAGS_wide -DHLITE_VECTOR_BYTES=64 -O1)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(default_isas avx512 avx2 baseline)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(default_isas neon)
else()
  set(default_isas baseline)
endif()
set(HLITE_ISAS "${default_isas}" CACHE STRING "Instruction sets to build kernels for, or `native`")

# The best one that this machine runs. A compiler defines __FOO__ where it finds what -mfoo asks for.
if(HLITE_ISAS STREQUAL native)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
                  OUTPUT_VARIABLE macros ERROR_QUIET)
  foreach(isa IN LISTS default_isas)
    set(HLITE_ISAS ${isa})
    set(missing ${HLITE_FLAGS_${isa}})
    list(FILTER missing INCLUDE REGEX "^-m[a-z0-9]+$")
    foreach(flag IN LISTS missing)
      string(REGEX REPLACE "^-m(.*)" "__\\1__" macro ${flag})
      string(TOUPPER ${macro} macro)
      if(macros MATCHES "#define ${macro} ")
        list(REMOVE_ITEM missing ${flag})
      endif()
    endforeach()
    if(NOT missing)
      break()
    endif()
  endforeach()
endif()
