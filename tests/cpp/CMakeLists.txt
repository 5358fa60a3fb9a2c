# One kernel_tests_<isa> program an instruction set. Tests under simd/ are compiled with that set's
# flags; the others reach kernels through plain headers, and are compiled once.

include(FetchContent)
set(BUILD_GMOCK OFF)
set(INSTALL_GTEST OFF)
FetchContent_Declare(googletest
  URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
  FIND_PACKAGE_ARGS NAMES GTest)
block(SCOPE_FOR VARIABLES)
  # GoogleTest's own warnings are not ours to fix, and its speed does not matter.
  string(APPEND CMAKE_CXX_FLAGS " -w")
  set(CMAKE_CXX_FLAGS_RELEASE -O0)
  FetchContent_MakeAvailable(googletest)
endblock()

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_library(tests OBJECT ${test_sources})
target_link_libraries(tests PUBLIC GTest::gtest_main)
target_include_directories(tests PUBLIC .)
target_compile_options(tests PRIVATE $<IF:$<BOOL:${HLITE_SANITIZE}>,-Og,-O1>)
hlite_precompile(tests <random> <gtest/gtest.h>)

file(GLOB simd_test_sources CONFIGURE_DEPENDS simd/*.cpp)
hlite_add_kernels(wide)
set_target_properties(kernels_wide PROPERTIES EXCLUDE_FROM_ALL ON)
foreach(isa IN LISTS HLITE_ISAS ITEMS wide)
  add_executable(kernel_tests_${isa} EXCLUDE_FROM_ALL ${simd_test_sources})
  target_link_libraries(kernel_tests_${isa} PRIVATE tests runtime kernels_${isa})
  set_target_properties(kernel_tests_${isa} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
