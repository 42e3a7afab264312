#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>

#include "base/error.h"
#include "watch/outputs/sinks.h"

namespace thimble::watch {
namespace {

// With the thirty libraries that it brings, libcurl would cost every other configuration a third of its budget.
struct Curl {
  Curl() {
    if (library == nullptr) fail("a webhook needs libcurl (on Debian, the package libcurl4): {}", dlerror());
    const auto load = [&]<class Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(dlsym(library, name));
      if (function == nullptr) fail("libcurl has no {}", name);
    };
    load(make, "curl_easy_init");
    load(destroy, "curl_easy_cleanup");
    load(set, "curl_easy_setopt");
    load(perform, "curl_easy_perform");
    load(get, "curl_easy_getinfo");
    load(describe, "curl_easy_strerror");
    load(append, "curl_slist_append");
    load(free_list, "curl_slist_free_all");
  }

  void* library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  decltype(&curl_easy_init) make = nullptr;
  decltype(&curl_easy_cleanup) destroy = nullptr;
  CURLcode (*set)(CURL*, CURLoption, ...) = nullptr;
  decltype(&curl_easy_perform) perform = nullptr;
  CURLcode (*get)(CURL*, CURLINFO, ...) = nullptr;
  decltype(&curl_easy_strerror) describe = nullptr;
  decltype(&curl_slist_append) append = nullptr;
  decltype(&curl_slist_free_all) free_list = nullptr;
};

class Webhook final : public Sink {
 public:
  explicit Webhook(const WebhookConfig& config) : handle_(curl_.make()) {
    if (handle_ == nullptr) fail("cannot start libcurl");
    headers_ = curl_.append(nullptr, "Content-Type: application/json");
    for (const std::string& header : config.headers) headers_ = curl_.append(headers_, header.c_str());
    curl_.set(handle_, CURLOPT_URL, config.url.c_str());
    curl_.set(handle_, CURLOPT_HTTPHEADER, headers_);
    curl_.set(handle_, CURLOPT_USERAGENT, "thimble");
    curl_.set(handle_, CURLOPT_NOSIGNAL, 1L);
    // On a kept connection that has died, libcurl would send the request again by itself.
    curl_.set(handle_, CURLOPT_FORBID_REUSE, 1L);
    const curl_write_callback discard = [](char*, std::size_t size, std::size_t count, void*) { return size * count; };
    curl_.set(handle_, CURLOPT_WRITEFUNCTION, discard);
    if (config.ca_file.empty()) return;
    curl_.set(handle_, CURLOPT_CAINFO, config.ca_file.c_str());
    curl_.set(handle_, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  Webhook(const Webhook&) = delete;
  Webhook& operator=(const Webhook&) = delete;
  ~Webhook() override {
    curl_.destroy(handle_);
    curl_.free_list(headers_);
  }

  void send(const Event& event, bool is_stale, double seconds) override {
    curl_.set(handle_, CURLOPT_COPYPOSTFIELDS, to_json(event, is_stale).c_str());
    curl_.set(handle_, CURLOPT_TIMEOUT_MS, std::max(static_cast<long>(1000 * seconds), 1L));
    // libcurl's longer messages can quote the address, which may be a secret.
    if (const CURLcode code = curl_.perform(handle_); code != CURLE_OK) fail("{}", curl_.describe(code));
    long status = 0;
    curl_.get(handle_, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2) return;
    const std::string message = format("the server answered {}", status);
    if (status >= 500 || status == 408 || status == 429) throw Error(message);
    throw Rejection(message);
  }

 private:
  const Curl curl_;
  CURL* const handle_;
  curl_slist* headers_ = nullptr;
};

}  // namespace

std::unique_ptr<Sink> make_webhook(const WebhookConfig& config) { return std::make_unique<Webhook>(config); }

}  // namespace thimble::watch
