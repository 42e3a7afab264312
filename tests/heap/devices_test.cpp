// The texts follow the kernel's documentation: no test machine has such devices.
#include "heap/ledger/devices.h"

#include <gtest/gtest.h>

#include "base/byte_size.h"

namespace thimble::heap {
namespace {

TEST(Devices, AreFoundInMappingsAndDescriptors) {
  const std::vector<Mapping> mappings = parse_mappings(
      "7f0000000000-7f0000400000 rw-s 00000000 00:0b 71 /dmabuf:frame\nRss: 1024 kB\n"
      "7f0001000000-7f0003000000 rw-s 00000000 00:05 12 /dev/nvidiactl\nRss: 0 kB\n"
      "7f0004000000-7f0005000000 rw-s 00000000 00:17 13 /dev/shm/queue\nRss: 16 kB\n");
  const std::string buffer = "pos:\t0\nino:\t71\nsize:\t4194304\ncount:\t2\nexp_name:\tvideobuf2\n";
  const std::string client =
      "drm-driver:\tv3d\ndrm-client-id:\t5\ndrm-total-memory:\t9 MiB\ndrm-resident-memory:\t2048 KiB\n";
  const std::vector<DeviceMemory> devices = device_memory(
      mappings, {buffer, buffer, "ino:\t72\nsize:\t4194304\nexp_name:\tvideobuf2\n", client, client, "pos:\t0\n"});
  ASSERT_EQ(devices.size(), 3);
  const auto figures = [&](int i) {
    return std::tuple(devices[i].kind, devices[i].name, devices[i].held_bytes / kMiB, devices[i].mapped_bytes / kMiB,
                      devices[i].resident_bytes / kMiB);
  };
  EXPECT_EQ(figures(0), std::tuple(DeviceKind::kGpu, "/dev/nvidiactl", 0U, 32U, 0U));
  EXPECT_EQ(figures(1), std::tuple(DeviceKind::kDmaBuffer, "videobuf2", 8U, 4U, 1U));
  EXPECT_EQ(figures(2), std::tuple(DeviceKind::kGpu, "v3d", 2U, 0U, 0U));
  EXPECT_NE(ledger_text({.devices = devices}, 5).find("DMA-BUF  videobuf2"), std::string::npos);
}

}  // namespace
}  // namespace thimble::heap
