#include "conformance/interleave.h"

#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <exception>
#include <thread>

namespace tenon::conformance {
namespace {

enum Stage { kWaiting, kRunning, kDone };

sem_t go;
std::atomic<Stage> stage;

void Hold(int /*signal*/) {
  constexpr timespec kNap = {0, 100'000};
  const int saved = errno;
  sem_post(&go);
  // Naps until `second` has begun count for less, since a busy machine is slow to start it.
  for (int patience = 600; patience > 0 && stage != kDone; patience -= stage == kRunning ? 20 : 1) {
    nanosleep(&kNap, nullptr);
  }
  errno = saved;
}

std::exception_ptr Attempt(const std::function<void()>& work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

double ThreadSeconds(const std::function<void()>& work) {
  std::array<timespec, 2> times{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &times[0]);
  work();
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &times[1]);
  return static_cast<double>(times[1].tv_sec - times[0].tv_sec) +
         static_cast<double>(times[1].tv_nsec - times[0].tv_nsec) * 1e-9;
}

void Interleave(const std::function<void()>& first, const std::function<void()>& second,
                double seconds) {
  struct sigaction action {};
  action.sa_handler = Hold;
  action.sa_flags = SA_RESTART;
  sigaction(SIGRTMIN, &action, nullptr);
  sem_init(&go, 0, 0);
  stage = kWaiting;
  std::array<std::exception_ptr, 2> problems;
  std::thread other([&] {
    while (sem_wait(&go) != 0) {
    }
    stage = kRunning;
    problems[1] = Attempt(second);
    stage = kDone;
  });

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGRTMIN;
  event._sigev_un._tid = gettid();
  timer_t timer{};
  const bool timed = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
  const auto nanoseconds = static_cast<int64_t>(seconds * 1e9) + 1;
  const itimerspec when{{}, {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}};
  if (timed) timer_settime(timer, 0, &when, nullptr);
  problems[0] = Attempt(first);
  if (timed) timer_delete(timer);

  sem_post(&go);
  other.join();
  for (const std::exception_ptr& problem : problems) {
    if (problem) std::rethrow_exception(problem);
  }
}

}  // namespace tenon::conformance
