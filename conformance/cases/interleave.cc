#include "conformance/cases/interleave.h"

#include <fcntl.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>
#include <exception>
#include <future>
#include <thread>

namespace tenon::conformance {
namespace {

sem_t go;
std::atomic<int> other_stat;  // The other thread's /proc file.
std::atomic<bool> other_done;

bool OtherCanRun() {
  std::array<char, 128> line{};
  if (pread(other_stat, line.data(), line.size() - 1, 0) <= 0) return false;
  const char* name_end = std::strrchr(line.data(), ')');
  return name_end != nullptr && name_end[2] == 'R';
}

void Hold(int /*signal*/) {
  constexpr timespec kNap = {0, 100'000};
  const int saved = errno;
  sem_post(&go);
  // A thread that sleeps is likely waiting for this one. One that can run may only lack a core.
  for (int patience = 1000; patience > 0 && !other_done; patience -= OtherCanRun() ? 1 : 200) {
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
  other_done = false;
  std::array<std::exception_ptr, 2> problems;
  std::promise<void> started;
  std::thread other([&] {
    other_stat = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
    started.set_value();
    while (sem_wait(&go) != 0) {
    }
    problems[1] = Attempt(second);
    other_done = true;
  });
  started.get_future().wait();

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
  close(other_stat);
  for (const std::exception_ptr& problem : problems) {
    if (problem) std::rethrow_exception(problem);
  }
}

}  // namespace tenon::conformance
