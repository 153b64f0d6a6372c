#include "core/base/thread_pool.h"

#include <gtest/gtest.h>

#include <array>
#include <thread>
#include <vector>

namespace tenon::core {
namespace {

template <typename Task>
void For(ThreadPool& pool, uint64_t count, Task task) {
  pool.ParallelFor(
      count,
      [](void* user, uint64_t index, uint32_t worker) {
        (*static_cast<Task*>(user))(index, worker);
      },
      &task);
}

void ExpectEachIndexOnce(ThreadPool& pool) {
  for (uint64_t count = 0; count < 200; ++count) {
    std::vector<int> visits(count);
    std::array<std::atomic<int>, 3> inside{};
    For(pool, count, [&](uint64_t index, uint32_t worker) {
      EXPECT_EQ(inside.at(worker)++, 0);
      For(pool, 2, [&](uint64_t /*inner*/, uint32_t inner_worker) {
        visits[index] += inner_worker == worker ? 1 : 9;
      });
      --inside.at(worker);
    });
    EXPECT_EQ(visits, std::vector<int>(count, 2));
  }
}

TEST(ThreadPool, ServesSeveralCallersAndRunsNestedLoopsInline) {
  ThreadPool pool(3, {});
  const std::jthread other([&] { ExpectEachIndexOnce(pool); });
  ExpectEachIndexOnce(pool);
}

TEST(ThreadPool, HandsLoopsToTheApplicationsPool) {
  int loops = 0;
  const auto run = [](void* user, uint64_t count, tn_task task, void* task_user) {
    ++*static_cast<int*>(user);
    for (uint64_t i = 0; i < count; ++i) task(task_user, i, i % 3);
  };
  ThreadPool pool(3, {run, &loops, 3});
  ExpectEachIndexOnce(pool);
  EXPECT_EQ(loops, 198) << "all but the nested ones, and those of no or one piece";
}

}  // namespace
}  // namespace tenon::core
