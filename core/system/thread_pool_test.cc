#include "core/system/thread_pool.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <thread>
#include <vector>

#include "core/system/container.h"
#include "core/system/file.h"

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
  ThreadPool pool(3, {run, {std::shared_ptr<void>(), &loops}, 3});
  ExpectEachIndexOnce(pool);
  EXPECT_EQ(loops, 198) << "all but the nested ones, and those of no or one piece";
}

// The limits on a machine that has these files.
ContainerLimits LimitsWith(std::initializer_list<std::pair<const char*, const char*>> files) {
  const std::filesystem::path root = Cat(::testing::TempDir(), "tenon-container-test-", getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    EXPECT_TRUE(WriteFile(root / name, std::array<std::string_view, 1>{text}).ok());
  }
  const ContainerLimits limits = ReadContainerLimits(root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(Container, TheTightestLimitOfAGroupAndItsAncestorsHolds) {
  const ContainerLimits nested =
      LimitsWith({{"proc/self/cgroup", "0::/a.slice/b:c.service\n"},
                  {"sys/fs/cgroup/cpu.max", "800000 100000\n"},
                  {"sys/fs/cgroup/a.slice/cpu.max", "250000 100000\n"},
                  {"sys/fs/cgroup/a.slice/memory.max", "max\n"},
                  {"sys/fs/cgroup/a.slice/b:c.service/cpu.max", "max 100000\n"},
                  {"sys/fs/cgroup/a.slice/b:c.service/memory.max", "4096\n"}});
  EXPECT_EQ(nested.processors, 2.5);
  EXPECT_EQ(nested.memory_bytes, 4096);
  // Version 1, in a container that sees the machine's paths but has only its own group.
  const ContainerLimits old =
      LimitsWith({{"proc/self/cgroup", "5:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n"},
                  {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                  {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
                  {"sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n"}});
  EXPECT_EQ(old.processors, 0.5);
  EXPECT_EQ(old.memory_bytes, 8192);
  EXPECT_EQ(LimitsWith({{"proc/self/cgroup", "1:cpu:/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}})
                .processors,
            HUGE_VAL);
}

}  // namespace
}  // namespace tenon::core
