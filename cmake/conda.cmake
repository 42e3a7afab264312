# Builds with the compilers of a conda-forge environment, for this system. Those compilers bring a C library of their
# own, older than the one that the system's other libraries need, and are here turned to the system's.
#
#   CC=... CXX=... cmake -B FOLDER --toolchain cmake/conda.cmake
set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu)
set(libraries /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(CMAKE_C_FLAGS_INIT "--sysroot=/ -B${libraries} -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
# Search paths become DT_RUNPATH, as with the system's linker.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-Wl,--enable-new-dtags,-rpath-link,${libraries}")
endforeach()
