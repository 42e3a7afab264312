#include "graph/graph.h"

#include "base/error.h"

namespace thimble::graph {
namespace {

template <class T>
const T* find_as(const Node& node, std::string_view key, std::string_view expected) {
  const Attribute* attribute = node.find(key);
  if (attribute == nullptr) return nullptr;
  if (const T* value = std::get_if<T>(attribute)) return value;
  fail("the attribute \"{}\" must be {}", key, expected);
}

}  // namespace

const Attribute* Node::find(std::string_view key) const {
  for (const auto& [attribute_key, value] : attributes) {
    if (attribute_key == key) return &value;
  }
  return nullptr;
}

void Node::set(std::string_view key, Attribute value) {
  std::erase_if(attributes, [&](const auto& attribute) { return attribute.first == key; });
  attributes.emplace_back(key, std::move(value));
}

std::int64_t Node::integer(std::string_view key, std::int64_t fallback) const {
  const auto* value = find_as<std::int64_t>(*this, key, "an integer");
  return value != nullptr ? *value : fallback;
}

float Node::real(std::string_view key, float fallback) const {
  const auto* value = find_as<float>(*this, key, "a float");
  return value != nullptr ? *value : fallback;
}

std::string_view Node::text(std::string_view key, std::string_view fallback) const {
  const auto* value = find_as<std::string>(*this, key, "a string");
  return value != nullptr ? *value : fallback;
}

std::span<const std::int64_t> Node::integers(std::string_view key) const {
  const auto* values = find_as<std::vector<std::int64_t>>(*this, key, "a list of integers");
  return values != nullptr ? std::span(*values) : std::span<const std::int64_t>();
}

std::span<const float> Node::reals(std::string_view key) const {
  const auto* values = find_as<std::vector<float>>(*this, key, "a list of floats");
  return values != nullptr ? std::span(*values) : std::span<const float>();
}

TensorId Graph::add(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

const std::string* Graph::find_metadata(std::string_view key) const {
  for (const auto& [entry_key, value] : metadata) {
    if (entry_key == key) return &value;
  }
  return nullptr;
}

}  // namespace thimble::graph
