cmake_minimum_required(VERSION 3.25)
project(controller LANGUAGES C)

find_package(hlite REQUIRED)
add_executable(controller main.c)
target_link_libraries(controller PRIVATE hlite::hlite m)
