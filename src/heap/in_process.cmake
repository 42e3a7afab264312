# The probe, the library and the agent. They share core/, and link nothing that would show in what they measure.
set(helper_folder ${PROJECT_BINARY_DIR}/libexec/thimble)

function(thimble_in_process target)
  target_sources(${target} PRIVATE core/hooks.cpp core/range_set.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  # Optimised in every kind of build: the hooks' cost is the measured program's, and some rely on tail calls.
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -U_GLIBCXX_ASSERTIONS)
  target_link_options(${target} PRIVATE LINKER:--gc-sections)
endfunction()

function(thimble_interposer target)
  thimble_in_process(${target})
  target_sources(${target} PRIVATE preload/interposer.cpp preload/operators.cpp)
  target_compile_options(${target} PRIVATE -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free -fno-plt
                                           -fasynchronous-unwind-tables)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
  target_link_options(${target} PRIVATE -static-libgcc LINKER:--as-needed,--no-undefined,-z,now,-z,nodelete)
  # Inlines each route's counting into the hooks.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -flto)
    target_link_options(${target} PRIVATE -flto -flto-partition=one -O2)
  endif()
endfunction()

add_library(thimble_memory SHARED library/memory.cpp library/messages.cpp)
add_library(thimble::memory ALIAS thimble_memory)
thimble_interposer(thimble_memory)
target_include_directories(thimble_memory INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(thimble_memory PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                                LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(NOT THIMBLE_BUILD_PROGRAMS)
  return()
endif()

file(GLOB probe_sources CONFIGURE_DEPENDS probe/*.cpp)
add_library(thimble_probe MODULE ${probe_sources} core/record_space.cpp core/site_tree.cpp unwind/frame_rule.cpp)
thimble_interposer(thimble_probe)
set_target_properties(thimble_probe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${helper_folder})

add_executable(thimble_agent agent/bootstrap.cpp agent/entries.cpp agent/freestanding.cpp agent/sessions.cpp
                             agent/unwinder.cpp core/site_tree.cpp unwind/frame_rule.cpp)
thimble_in_process(thimble_agent)
target_compile_options(thimble_agent PRIVATE -fno-builtin -fno-stack-protector -fno-lto -U_FORTIFY_SOURCE
                                             -fasynchronous-unwind-tables)
target_compile_definitions(thimble_agent PRIVATE THIMBLE_WITHOUT_C_LIBRARY)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_options(thimble_agent PRIVATE -mno-outline-atomics -mbranch-protection=none)
endif()
set_source_files_properties(agent/bootstrap.cpp PROPERTIES COMPILE_OPTIONS -Os)
set(agent_script ${CMAKE_CURRENT_SOURCE_DIR}/agent/agent.ld)
target_link_options(thimble_agent PRIVATE -nostdlib -static-pie LINKER:-T,${agent_script},--build-id=none,--eh-frame-hdr)
set_target_properties(thimble_agent PROPERTIES LINK_DEPENDS ${agent_script})
add_custom_command(OUTPUT ${helper_folder}/thimble-agent.bin DEPENDS thimble_agent VERBATIM
                   COMMAND ${CMAKE_OBJCOPY} -O binary -j .image -j .eh_frame_hdr -j .eh_frame
                           $<TARGET_FILE:thimble_agent> ${helper_folder}/thimble-agent.bin)
add_custom_target(thimble_agent_image ALL DEPENDS ${helper_folder}/thimble-agent.bin)
