# The module hlite._cuda.executor. It opens NVIDIA's libraries at run time, so it links to none.
#
# It shares the loader, the rules of a call and the control steps with the CPU.

file(GLOB cuda_sources CONFIGURE_DEPENDS cpp/cuda/*.cpp)
set(shared_sources context.cpp control.cpp executable.cpp memory.cpp plan_reader.cpp step.cpp
                   view.cpp)
list(TRANSFORM shared_sources PREPEND cpp/runtime/)

hlite_add_module(cuda_executor executor _cuda
                 cpp/bindings/cuda.cpp cpp/bindings/dlpack.cpp ${cuda_sources} ${shared_sources})
target_link_libraries(cuda_executor PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
hlite_precompile(cuda_executor)

if(HLITE_DEVELOP)
  add_subdirectory(tests/cuda)
endif()
