# The program and the library look for these in share/thimble/models, of the build folder or of their prefix.
set(models plate-detector.onnx plate-reader.onnx)
foreach(model ${models})
  configure_file(${model} ${PROJECT_BINARY_DIR}/share/thimble/models/${model} COPYONLY)
endforeach()
