file(GLOB cow_sources CONFIGURE_DEPENDS cow_*.cpp)
thimble_program(thimble_cow libexec/thimble/thimble-cow ${cow_sources})
target_link_libraries(thimble_cow PRIVATE thimble_elf)
