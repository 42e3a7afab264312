thimble_program(thimble_doctor libexec/thimble/thimble-doctor checks.cpp facts.cpp main.cpp parts.cpp)
target_link_libraries(thimble_doctor PRIVATE thimble_tasks thimble_elf)
target_compile_definitions(thimble_doctor PRIVATE THIMBLE_VERSION="${PROJECT_VERSION}"
                           THIMBLE_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
thimble_loads_plugins(thimble_doctor)
