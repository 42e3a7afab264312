#include "watch/outputs/outbox.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "base/format.h"

namespace thimble::watch {
namespace {

constexpr double kIdleSeconds = 0.25;
constexpr double kFirstWaitSeconds = 0.1;
constexpr double kLongestWaitSeconds = 4;

struct Letter {
  std::shared_ptr<const Event> event;
  bool opens = false;
  int tries = 0;
};

std::size_t picture_bytes(const Event& event) {
  return event.pictures ? event.pictures->scene.capacity() + event.pictures->detail.capacity() : 0;
}

}  // namespace

struct Outbox::State {
  State(std::string own_name, std::unique_ptr<Sink> own_sink, const Delivery& own_delivery, const Log& own_log)
      : name(std::move(own_name)), sink(std::move(own_sink)), delivery(own_delivery), log(own_log) {}

  void run();
  // Returns whether all went well. Both are called with the lock, and drop it while the sink works.
  bool take_turn(std::unique_lock<std::mutex>& lock);
  void deliver(std::unique_lock<std::mutex>& lock, Letter& letter);
  bool is_void(const Letter& letter) const {
    return (letter.opens || delivery.drops_stale) && seconds_since(letter.event->captured) >= delivery.fresh_seconds;
  }
  void drop(std::string_view why) {
    ++tally.dropped;
    if (std::exchange(last_loss, why) != why) log.warn(format("{}: an event was dropped, {}", name, why));
  }

  const std::string name;
  const std::unique_ptr<Sink> sink;
  const Delivery delivery;
  const Log log;

  std::mutex mutex;
  std::condition_variable has_changed;
  std::deque<Letter> letters;
  std::size_t in_hand = 0;
  Tally tally;
  std::string_view last_loss;
  bool is_urgent = false;
  bool is_closing = false;
  bool has_ended = false;
};

void Outbox::State::deliver(std::unique_lock<std::mutex>& lock, Letter& letter) {
  const double fresh_for = delivery.fresh_seconds - seconds_since(letter.event->captured);
  // An event that is allowed must not still be on its way when it no longer is.
  const bool is_pressing = fresh_for > 0 && (letter.opens || letter.event->is_allowed());
  ++letter.tries;
  lock.unlock();
  sink->send(
      *letter.event, fresh_for <= 0,
      is_pressing && !delivery.drops_stale ? std::min(fresh_for, delivery.timeout_seconds) : delivery.timeout_seconds);
  lock.lock();
  ++tally.sent;
  last_loss = {};
}

bool Outbox::State::take_turn(std::unique_lock<std::mutex>& lock) {
  Letter letter;
  const auto drop_void = [&] {
    for (auto count = std::erase_if(letters, [&](const Letter& each) { return is_void(each); }); count > 0; --count)
      drop("being stale");
  };
  try {
    lock.unlock();
    sink->prepare();
    lock.lock();
    drop_void();
    is_urgent = false;
    if (!letters.empty()) {
      letter = std::move(letters.front());
      letters.pop_front();
      in_hand = 1;
      deliver(lock, letter);
      in_hand = 0;
    }
    // With nothing to send, only a sink that has never been given anything can be known to work.
    if ((letter.event || tally.failures == 0 || last_loss.empty()) && !std::exchange(tally.problem, {}).empty())
      log.note(format("{}: works again", name));
    return true;
  } catch (const std::exception& error) {
    if (!lock.owns_lock()) lock.lock();
    in_hand = 0;
    is_urgent = false;
    ++tally.failures;
    if (std::exchange(tally.problem, error.what()) != error.what()) log.warn(format("{}: {}", name, error.what()));
    const bool is_hopeless =
        dynamic_cast<const Rejection*>(&error) != nullptr || letter.tries > delivery.retries.value_or(INT32_MAX);
    if (letter.event && is_hopeless) {
      drop("having failed");
      return true;
    }
    if (letter.event) {
      const auto place = letter.opens ? letters.begin() : std::ranges::find(letters, false, &Letter::opens);
      is_urgent = place != letters.begin();
      letters.insert(place, std::move(letter));
    }
    drop_void();
    return false;
  }
}

void Outbox::State::run() {
  std::unique_lock lock(mutex);
  for (double wait = kFirstWaitSeconds; !is_closing || !letters.empty();) {
    const bool was_closing = is_closing;
    const bool has_worked = take_turn(lock);
    has_changed.notify_all();
    if (!has_worked && was_closing) break;
    has_changed.wait_until(lock, after_seconds(has_worked ? kIdleSeconds : wait),
                           [&] { return is_closing || (has_worked ? !letters.empty() : is_urgent); });
    wait = has_worked ? kFirstWaitSeconds : std::min(2 * wait, kLongestWaitSeconds);
  }
  lock.unlock();
  sink->close();
  lock.lock();
  has_ended = true;
  has_changed.notify_all();
}

Outbox::Outbox(std::string name, std::unique_ptr<Sink> sink, const Delivery& delivery, const Log& log)
    : state_(std::make_shared<State>(std::move(name), std::move(sink), delivery, log)),
      thread_([state = state_] { state->run(); }) {}

Outbox::~Outbox() {
  begin_closing();
  finish(after_seconds(1));
}

const std::string& Outbox::name() const { return state_->name; }

Outbox::Tally Outbox::tally() const {
  const std::lock_guard lock(state_->mutex);
  Tally tally = state_->tally;
  tally.queued = state_->letters.size() + state_->in_hand;
  return tally;
}

void Outbox::post(std::shared_ptr<const Event> event, bool opens) {
  const std::lock_guard lock(state_->mutex);
  std::deque<Letter>& letters = state_->letters;
  if (letters.size() >= kMostEvents) {
    const auto oldest = std::ranges::find(letters, false, &Letter::opens);
    letters.erase(oldest != letters.end() ? oldest : letters.begin());
    state_->drop("because the queue is full");
  }
  std::size_t held = picture_bytes(*event);
  for (const Letter& letter : letters) held += picture_bytes(*letter.event);
  if (held > kMostPictureBytes) {
    Event bare = *event;
    bare.pictures.reset();
    event = std::make_shared<const Event>(std::move(bare));
  }
  letters.insert(opens ? std::ranges::find(letters, false, &Letter::opens) : letters.end(), {std::move(event), opens});
  state_->is_urgent = state_->is_urgent || opens;
  state_->has_changed.notify_all();
}

void Outbox::wait_for_room() const {
  constexpr std::size_t kFewEvents = 4;
  std::unique_lock lock(state_->mutex);
  state_->has_changed.wait(lock, [&] { return state_->letters.size() < kFewEvents || !state_->tally.problem.empty(); });
}

void Outbox::begin_closing() {
  const std::lock_guard lock(state_->mutex);
  state_->is_closing = true;
  state_->has_changed.notify_all();
}

bool Outbox::finish(Clock::time_point deadline) {
  std::unique_lock lock(state_->mutex);
  if (!thread_.joinable()) return state_->has_ended;
  const bool has_ended = state_->has_changed.wait_until(lock, deadline, [&] { return state_->has_ended; });
  lock.unlock();
  has_ended ? thread_.join() : thread_.detach();
  return has_ended;
}

}  // namespace thimble::watch
