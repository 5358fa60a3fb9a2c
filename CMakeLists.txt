cmake_minimum_required(VERSION 3.25)
project(hlite LANGUAGES CXX)

option(HLITE_DEVELOP "Build the modules inside python/hlite, with tests and warnings as errors" OFF)
option(HLITE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(HLITE_CUDA "Build the CUDA executor, which needs no CUDA toolkit" ${LINUX})

include(cmake/isas.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_QUICK "-Og -DNDEBUG")  # Builds in half the time. `hlite info` says so.

include_directories(cpp)
# Contraction would fuse a multiply and an add of different ops, and change their rounding.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing
                    -Wall -Wextra -Wno-psabi)
if(HLITE_DEVELOP)
  add_compile_options(-Werror)
endif()
if(HLITE_SANITIZE)
  # Checks made by calls, and little optimisation, keep this build about as quick as a plain one.
  add_compile_options(-Og -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined -fno-sanitize=vptr
                      -fno-sanitize-recover=all --param=asan-instrumentation-with-call-threshold=0)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)

# Parsing the standard headers is half the work for most files. A compiler cache does better alone.
function(hlite_precompile target)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${target} PRIVATE <algorithm> <atomic> <chrono> <cmath> <complex>
      <functional> <memory> <optional> <span> <string> <unordered_map> <variant> <vector> ${ARGN})
  endif()
endfunction()

file(GLOB runtime_sources CONFIGURE_DEPENDS cpp/runtime/*.cpp cpp/native/*.cpp)
add_library(runtime OBJECT ${runtime_sources})
set_target_properties(runtime PROPERTIES CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(runtime PRIVATE $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>)
target_link_libraries(runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
hlite_precompile(runtime)

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cpp/kernels/*.cpp)
# GCC would join a complex number's two registers by way of memory, and stall at each function.
set_source_files_properties(cpp/kernels/elementwise/complex.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
function(hlite_add_kernels isa)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_compile_options(kernels_${isa} PUBLIC ${HLITE_FLAGS_${isa}})
  hlite_precompile(kernels_${isa} ${PROJECT_SOURCE_DIR}/cpp/simd/vec.h)
endfunction()
foreach(isa IN LISTS HLITE_ISAS)
  hlite_add_kernels(${isa})
endforeach()

option(HLITE_PYTHON "Build the Python modules" ON)
include(cmake/library.cmake)
if(HLITE_PYTHON)
  include(cmake/modules.cmake)
  include(cmake/pjrt.cmake)
  if(HLITE_CUDA)
    include(cmake/cuda.cmake)
  endif()
endif()
if(HLITE_DEVELOP)
  add_subdirectory(tests/cpp)
endif()
