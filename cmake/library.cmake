# The shared objects that need no Python: the runtime, each instruction set's kernels, and libhlite.
# They lie in one folder: hlite/_cpu in the Python package, and otherwise the usual one for libraries.

set(HLITE_PACKAGE_DIR "${PROJECT_SOURCE_DIR}/python/hlite" CACHE PATH
    "Where a development build puts its modules")
add_custom_target(modules)
include(GNUInstallDirs)

function(hlite_place target name folder)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} BUILD_WITH_INSTALL_RPATH ON
                        INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  if(HLITE_DEVELOP AND HLITE_PYTHON)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${HLITE_PACKAGE_DIR}/${folder})
  else()
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
  endif()
  if(HLITE_PYTHON)
    install(TARGETS ${target} LIBRARY DESTINATION hlite/${folder})
  else()
    install(TARGETS ${target} EXPORT hlite LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
  add_dependencies(modules ${target})
endfunction()

add_library(shared_runtime SHARED)
target_link_libraries(shared_runtime PRIVATE runtime)
hlite_place(shared_runtime hlite_runtime _cpu)

foreach(isa IN LISTS HLITE_ISAS)
  add_library(shared_${isa} MODULE)
  target_link_libraries(shared_${isa} PRIVATE shared_runtime kernels_${isa})
  hlite_place(shared_${isa} hlite_${isa} _cpu)
endforeach()

add_custom_target(build_key BYPRODUCTS ${PROJECT_BINARY_DIR}/build_key.cpp
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${PROJECT_BINARY_DIR}/build_key.cpp
          -P ${CMAKE_CURRENT_LIST_DIR}/build_key.cmake)
add_library(saved_file OBJECT cpp/saved/saved_file.cpp ${PROJECT_BINARY_DIR}/build_key.cpp)
add_dependencies(saved_file build_key)

add_library(hlite SHARED cpp/library/call.cpp cpp/library/hlite.cpp cpp/library/model.cpp)
target_link_libraries(hlite PRIVATE saved_file shared_runtime)
target_include_directories(hlite INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
hlite_place(hlite hlite _cpu)

if(HLITE_PYTHON)
  install(FILES cpp/include/hlite.h DESTINATION hlite/_cpu/include)
  if(HLITE_DEVELOP)
    configure_file(cpp/include/hlite.h ${HLITE_PACKAGE_DIR}/_cpu/include/hlite.h COPYONLY)
  endif()
else()
  install(FILES cpp/include/hlite.h TYPE INCLUDE)
  install(EXPORT hlite FILE hlite-config.cmake NAMESPACE hlite::
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/hlite)
endif()
