#pragma once

namespace thimble {

// One callable out of several, for std::visit.
template <class... Callables>
struct Overloaded : Callables... {
  using Callables::operator()...;
};

template <class... Callables>
Overloaded(Callables...) -> Overloaded<Callables...>;

}  // namespace thimble
