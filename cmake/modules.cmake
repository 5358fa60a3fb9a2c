# The Python modules in hlite._cpu: `core`, which runs plans, `saved`, which finds them in files, and
# `compiler`, the inner loops of reading and compiling.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3.0 CONFIG REQUIRED)

function(hlite_add_module target name folder)
  Python_add_library(${target} MODULE WITH_SOABI ${ARGN})
  target_link_libraries(${target} PRIVATE pybind11::headers)
  hlite_place(${target} ${name} ${folder})
  if(NOT name STREQUAL "compiler")  # Its stub is in the package, beside support/compiler.py.
    install(FILES cpp/bindings/${name}.pyi DESTINATION hlite/${folder})
  endif()
endfunction()

hlite_add_module(core core _cpu cpp/bindings/core.cpp cpp/bindings/executable.cpp)
target_link_libraries(core PRIVATE shared_runtime)

hlite_add_module(saved saved _cpu cpp/bindings/saved.cpp)
target_link_libraries(saved PRIVATE saved_file shared_runtime)

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS cpp/compiler/*.cpp)
hlite_add_module(compiler compiler _cpu ${compiler_sources})
# Each file would spend most of its time on pybind11's headers.
set_target_properties(compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(CMAKE_BUILD_TYPE STREQUAL Quick)
  file(WRITE ${PROJECT_BINARY_DIR}/quick "These libraries are barely optimized.\n")
  install(FILES ${PROJECT_BINARY_DIR}/quick DESTINATION hlite/_cpu)
endif()
