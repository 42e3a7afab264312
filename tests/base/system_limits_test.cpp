#include "base/system_limits.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <cstring>

#include "base/byte_size.h"
#include "base/file.h"
#include "base/pages.h"
#include "support/temporary_folder.h"

namespace thimble {
namespace {

using testing::TemporaryFolder;

TEST(SystemLimits, Version2TakesTheTightestOfTheGroupAndItsAncestors) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/cameras/gate\n");
  root.write("proc/self/mountinfo", "30 23 0:26 / /sys/my\\040groups rw shared:4 - cgroup2 cgroup2 rw\n");
  root.write("sys/my groups/cameras/cpu.max", "150000 100000\n");
  root.write("sys/my groups/cameras/memory.max", "1000\n");
  root.write("sys/my groups/cameras/memory.current", "950\n");
  root.write("sys/my groups/cameras/memory.stat", "anon 800\nactive_file 50\ninactive_file 100\n");
  root.write("sys/my groups/cameras/gate/cpu.max", "max 100000\n");
  root.write("sys/my groups/cameras/gate/memory.max", "max\n");
  root.write("sys/my groups/cameras/gate/memory.high", "600\n");
  root.write("sys/my groups/cameras/gate/memory.current", "100\n");

  EXPECT_EQ(cgroup_cpu_quota(root.path()), 1.5);
  const MemoryLimit memory = cgroup_memory_limit(root.path()).value();
  EXPECT_EQ(memory.limit_bytes, 600U);
  EXPECT_EQ(memory.available_bytes, 200U);
}

TEST(SystemLimits, Version1InAContainerThatMountsItsOwnGroup) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/f00\n3:cpu,cpuacct:/docker/f00\n0::/\n");
  root.write("proc/self/mountinfo",
             "1 0 0:1 /other /g/cpuset ro - cgroup cgroup rw,cpuset\n"
             "2 0 0:2 /docker/f00 /g/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
             "3 0 0:3 /docker/f00 /g/memory ro - cgroup cgroup rw,memory\n"
             "4 0 0:4 / /g/unified ro - cgroup2 cgroup2 rw\n");
  root.write("g/cpu/cpu.cfs_quota_us", "50000\n");
  root.write("g/cpu/cpu.cfs_period_us", "100000\n");
  root.write("g/memory/memory.limit_in_bytes", "4096\n");
  root.write("g/memory/memory.usage_in_bytes", "3000\n");
  root.write("g/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 2000\n");

  EXPECT_EQ(cgroup_cpu_quota(root.path()), 0.5);
  EXPECT_EQ(cgroup_memory_limit(root.path()).value().available_bytes, 3096U);

  root.write("g/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("g/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_FALSE(cgroup_cpu_quota(root.path()));
  EXPECT_FALSE(cgroup_memory_limit(root.path()));
}

TEST(SystemLimits, ReclaimableSlabIsNotUsedMemory) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/\n");
  root.write("proc/self/mountinfo",
             "1 0 0:1 / /v2 rw - cgroup2 cgroup2 rw\n2 0 0:2 / /v1 rw - cgroup cgroup rw,memory\n");
  root.write("v2/memory.max", "1000\n");
  root.write("v2/memory.current", "990\n");
  root.write("v2/memory.stat", "anon 50\ninactive_file 40\nslab_reclaimable 800\nslab_unreclaimable 100\nslab 900\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()).value().available_bytes, 850U);

  root.write("proc/self/cgroup", "4:memory:/\n");
  root.write("v1/memory.limit_in_bytes", "1000\n");
  root.write("v1/memory.usage_in_bytes", "990\n");
  root.write("v1/memory.kmem.usage_in_bytes", "800\n");
  root.write("v1/memory.stat", "total_inactive_file 40\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()).value().available_bytes, 50U);
  root.write("proc/meminfo",
             "Slab:  900 kB\nSReclaimable:  750 kB\nSUnreclaim:  150 kB\nKernelStack:  60 kB\nPageTables:  40 kB\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()).value().available_bytes, 650U);
}

TEST(SystemLimits, NoProcMeansNoLimit) {
  const TemporaryFolder root;
  EXPECT_FALSE(cgroup_cpu_quota(root.path()));
  EXPECT_FALSE(cgroup_memory_limit(root.path()));
}

TEST(SystemLimits, ThreadCountFollowsTheAffinityMask) {
  cpu_set_t original;
  ASSERT_EQ(sched_getaffinity(0, sizeof original, &original), 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(default_thread_count(), 1);
  ASSERT_EQ(sched_setaffinity(0, sizeof original, &original), 0);
}

TEST(SystemLimits, ThePeakOutlivesReleasedPages) {
  const ResidentSet before = resident_set();
  {
    const Pages pages(32 * kMiB);
    std::memset(pages.data(), 1, pages.size());
    EXPECT_GT(resident_set().anonymous_bytes, before.anonymous_bytes + 30 * kMiB);
  }
  const ResidentSet after = resident_set();
  EXPECT_LT(after.current_bytes, before.current_bytes + 8 * kMiB);
  EXPECT_GT(after.peak_bytes, before.current_bytes + 30 * kMiB);
}

TEST(SystemLimits, AMappedFileCountsUntilItIsRead) {
  const TemporaryFolder folder;
  const InputFile file(folder.write("weights", std::string(8 * kMiB, 'w')));
  const auto before = static_cast<double>(mapped_set().untouched_file_bytes);
  const Pages mapping(file, 0, file.size());
  EXPECT_NEAR(static_cast<double>(mapped_set().untouched_file_bytes), before + 8.0 * kMiB, 2.0 * kMiB);
  EXPECT_EQ(std::memchr(mapping.data(), 'x', mapping.size()), nullptr);
  EXPECT_NEAR(static_cast<double>(mapped_set().untouched_file_bytes), before, 2.0 * kMiB);
}

}  // namespace
}  // namespace thimble
