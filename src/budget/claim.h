// Bytes that someone other than a network has written into a ledger, under a name that a refusal can print.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace thimble::budget {

class Ledger;

enum class Hold {
  standing,  // Held all the time, so it adds to every other claim.
  in_turn,   // Held only while no other such claim is, like decoding a picture and saving it. The largest counts.
};

// A claim allocates nothing and checks nothing: the next Ledger::settle() makes room for it or refuses. So claim
// first, settle, and only then take the memory. It is withdrawn when it is destroyed, and must not outlive its ledger.
class Claim {
 public:
  // `name` is a literal.
  Claim(Ledger& ledger, std::string_view name, Hold hold, std::size_t bytes = 0);
  Claim(Claim&& other) noexcept;
  ~Claim();

  std::size_t bytes() const { return bytes_; }
  // `note` is a line for a refusal, where the size needs explaining.
  void resize(std::size_t bytes, std::string note = {});

  struct Growth {
    std::size_t unit_bytes = 1;
    std::size_t most_units = 0;
    std::size_t one_part_in = 1;  // It takes at most this share of what is unclaimed.
  };
  // For what is better large but works small, once the ledger is closed. Returns the units that it has gained.
  std::size_t grow(const Growth& growth);

 private:
  friend class Ledger;

  Ledger* ledger_;  // Null if it is not written in one.
  std::string_view name_;
  Hold hold_;
  std::size_t bytes_;
  std::size_t copies_ = 1;
  std::string note_;
};

}  // namespace thimble::budget
