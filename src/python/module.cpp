// The module's entry, its exceptions, and its functions on files.
#include "base/byte_size.h"
#include "inspect/class_names.h"
#include "media/picture_list.h"
#include "media/source_kind.h"
#include "model/packed_model.h"
#include "python/binding.h"
#include "tasks/default_model.h"
#include "thimble/error.h"

namespace thimble::python {
namespace {

template <class... Arguments>
void raise_as(const char* class_name, const Error& error, Arguments... arguments) {
  const nb::object type = nb::module_::import_("thimble._errors").attr(class_name);
  PyErr_SetObject(type.ptr(), type(text(error.what()), arguments...).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const BudgetError& error) {
    raise_as("BudgetError", error, error.needed_bytes());
  } catch (const inspect::UnknownClass& error) {
    PyErr_SetObject(PyExc_ValueError, text(error.what()).ptr());
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

nb::list list_sources(const nb::bytes& source) {
  media::PictureList files;
  std::vector<std::string> warnings;
  files.add(string_of(source), /*is_recursive=*/true, /*takes_video=*/true, &warnings);
  for (const std::string& warning : warnings) nb::module_::import_("warnings").attr("warn")(text(warning));
  if (const std::string skipped = files.describe_skipped(/*takes_video=*/true); !skipped.empty())
    nb::module_::import_("logging").attr("getLogger")("thimble").attr("info")("%s", text(skipped));
  nb::list paths;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string path = files.path(i);
    paths.append(nb::bytes(path.data(), path.size()));
  }
  return paths;
}

void pack(const nb::bytes& model, const nb::bytes& output, Precision precision) {
  const std::string from = string_of(model);
  const std::string to = string_of(output);
  const WithoutGil released;
  model::write_packed_model(model::load_model(from).graph, to, {.precision = precision});
}

nb::tuple default_model() {
  std::string path;
  std::string last_note;
  {
    const WithoutGil released;
    path = tasks::default_model_path([&](std::string_view note) { last_note = note; });
  }
  return nb::make_tuple(nb::bytes(path.data(), path.size()), text(last_note));
}

void define_functions(nb::module_& module) {
  module.def("default_model", default_model);
  module.def("list_sources", list_sources);
  module.def("pack", pack);
  module.def("parse_size", [](const nb::bytes& size) { return parse_byte_size(string_of(size)); });
  module.def("needs_ffmpeg", [](const nb::bytes& path) { return media::needs_ffmpeg(string_of(path)); });
  module.def("has_video_extension", [](const nb::bytes& path) { return media::has_video_extension(string_of(path)); });
  module.def("is_camera", [](const nb::bytes& source) { return media::is_camera_address(string_of(source)); });
  module.def("without_secrets",
             [](const nb::bytes& source) { return text(media::without_secrets(string_of(source))); });
}

}  // namespace
}  // namespace thimble::python

NB_MODULE(_native, module) {
  using namespace thimble::python;
  // What a daemon thread holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = THIMBLE_VERSION;
  define_functions(module);
  define_model(module);
  define_video(module);
  define_detector(module);
  define_dense(module);
  define_results(module);
  define_plates(module);
  define_validate(module);
  define_quantize(module);
  define_memory(module);
}
