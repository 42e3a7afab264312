// One function for each parser. Given any bytes, it must return or throw thimble::Error; anything else is a fault.
// scripts/checks/fuzz searches for such inputs, and those that it has found are replayed from faults/NAME/.
#pragma once

#include <string>
#include <string_view>

namespace thimble::fuzz {

using Target = void (*)(std::string_view input);

// Null if there is none of that name.
Target find_target(std::string_view name);

// Whether the input was accepted.
bool exercise(Target target, std::string_view input);

void onnx_model(std::string_view input);
void packed_model(std::string_view input);
void model_metadata(std::string_view input);
void npy_file(std::string_view input);
void picture(std::string_view input);
void piped_pictures(std::string_view input);
void label_file(std::string_view input);
void dataset(std::string_view input);
void head_description(std::string_view input);
void watch_settings(std::string_view input);
void allow_list(std::string_view input);
void elf_file(std::string_view input);
void ltrace_log(std::string_view input);
void heap_record(std::string_view input);
void server_request(std::string_view input);

// Gives the path of a file with this content, which lasts until the next call.
std::string as_file(std::string_view content, std::string_view name = "input");

// These abort if a name from the input has broken out of a report.
void require_json(std::string_view text);
void require_plain_text(std::string_view text);

}  // namespace thimble::fuzz
