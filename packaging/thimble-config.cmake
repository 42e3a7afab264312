# find_package(thimble) defines thimble::thimble, and where they are installed thimble::memory and the others below.
# To insist on one of those, name it: find_package(thimble REQUIRED COMPONENTS conv_blas).
foreach(_thimble_name thimble memory conv_blas cuda_frames conv_cuda)
  include("${CMAKE_CURRENT_LIST_DIR}/thimble-${_thimble_name}-targets.cmake" OPTIONAL)
endforeach()

foreach(_thimble_name ${thimble_FIND_COMPONENTS})
  if(TARGET thimble::${_thimble_name})
    set(thimble_${_thimble_name}_FOUND TRUE)
  elseif(thimble_FIND_REQUIRED_${_thimble_name})
    set(thimble_FOUND FALSE)
    set(thimble_NOT_FOUND_MESSAGE "The component ${_thimble_name} is not installed.")
  endif()
endforeach()
unset(_thimble_name)
