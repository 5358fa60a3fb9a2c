# The PJRT plugin, which makes hlite a backend of JAX. It is a part of the module `core`.

file(GLOB pjrt_sources CONFIGURE_DEPENDS cpp/pjrt/*.cpp)
add_library(pjrt OBJECT ${pjrt_sources})
hlite_precompile(pjrt <mutex>)

target_sources(core PRIVATE cpp/bindings/pjrt.cpp)
target_link_libraries(core PRIVATE pjrt)
