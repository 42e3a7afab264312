#pragma once

#include <type_traits>
#include <utility>

namespace thimble {

template <class Signature>
class FunctionRef;

// Borrows a callable without allocating. The callable must outlive the reference.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
    requires std::is_invocable_r_v<Result, const Callable&, Args...>
  FunctionRef(const Callable& callable)
      : callable_(static_cast<const void*>(&callable)), call_([](const void* erased, Args... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Args>(arguments)...);
        }) {}

  Result operator()(Args... arguments) const { return call_(callable_, std::forward<Args>(arguments)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace thimble
