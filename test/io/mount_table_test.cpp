// Which lines of the kernel's mount table mean that a file has only one client.
#include "mpixx/core/io/storage/mount_table.hpp"

#include <sys/sysmacros.h>

#include <catch2/catch_test_macros.hpp>
#include <sstream>

namespace mpixx::detail {
namespace {

std::string verdict_on(unsigned minor) {
  std::istringstream mounts{
      "22 1 0:40 / / rw shared:1 - ext4 /dev/vda rw\n"
      "23 22 0:41 / /strict rw - cifs //server/a rw,vers=3.1.1,cache=strict,soft\n"
      "24 22 0:42 / /my\\040share rw shared:2 master:3 - cifs //server/b rw,cache=loose,soft\n"
      "25 22 0:43 / /plain rw - 9p tag rw,trans=virtio\n"
      "26 22 0:44 / /cached rw - 9p tag rw,cache=f,trans=virtio\n"
      "27 22 0:45 / /bucket rw - fuse.s3fs s3fs rw,user_id=0\n"
      "28 22 0:46 / /nameless rw - smb3  rw,cache=singleclient\n"};
  return single_client_mount(mounts, makedev(0, minor)).value_or("");
}

TEST_CASE("a mount that assumes one client is named by its type and option") {
  CHECK(verdict_on(42) == "cifs with cache=loose");
  CHECK(verdict_on(44) == "9p with cache=f");
  CHECK(verdict_on(45) == "fuse.s3fs");
  CHECK(verdict_on(46) == "smb3 with cache=singleclient");
}

TEST_CASE("other mounts, and devices that are not listed, may have many clients") {
  for (const unsigned minor : {4, 40, 41, 43}) CHECK(verdict_on(minor).empty());
}

}  // namespace
}  // namespace mpixx::detail
