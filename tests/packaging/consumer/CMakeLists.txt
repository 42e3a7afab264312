# A user's project. It takes thimble from THIMBLE_CHECKOUT if that is set, and otherwise finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(THIMBLE_CHECKOUT)
  add_subdirectory(${THIMBLE_CHECKOUT} thimble)
else()
  find_package(thimble 0.1 REQUIRED COMPONENTS memory)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE thimble::memory thimble::thimble)
