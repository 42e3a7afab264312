// Where the built-in plate models are: in share/thimble/models of the build folder or the install prefix that holds
// the running code, be that the program or the library.
#pragma once

#include <string>

namespace thimble::tasks {

// Each throws if the file is missing.
std::string built_in_plate_detector();
std::string built_in_plate_reader();

}  // namespace thimble::tasks
