if(TARGET thimble_convblas)
  thimble_tests(convlib unit thimble_convblas)
endif()
