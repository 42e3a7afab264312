// The checkout's path is compiled into this file alone, so that compiler caches can share all others between checkouts.
namespace thimble::testing {

const char* source_folder() { return THIMBLE_SOURCE_FOLDER; }

}  // namespace thimble::testing
