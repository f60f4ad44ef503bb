// Which messages go by FI_HMEM, on the doubles of libfabric and of the driver. They run in order.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <mpixx/mpixx.hpp>

#include "test/gpu/support.hpp"

namespace {

/// Counts from when it was made. The helper thread changes a count only during a transfer.
class counter {
 public:
  explicit counter(const char* what) : what_{what}, before_{total()} {}
  [[nodiscard]] long count() const { return total() - before_; }

  [[nodiscard]] long total() const {
    return reinterpret_cast<long (*)(const char*)>(::dlsym(RTLD_DEFAULT, "fabric_double_count"))(
        what_);
  }

 private:
  const char* what_;
  long before_;
};

void refuse_devices(bool refuses) {
  reinterpret_cast<void (*)(bool)>(::dlsym(RTLD_DEFAULT, "fabric_double_refuse_devices"))(refuses);
}

}  // namespace

TEST_CASE("only a large message in device memory asks for FI_HMEM") {
  const counter requests{"requests for FI_HMEM"};
  const bytes in = pattern(large, rank);
  bytes out(large);
  exchange(in.data(), out.data(), large);
  CHECK(out == pattern(large, other));
  CHECK(::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr);
  const gpu device{rank};
  CHECK(exchanges(device, 8, 1));
  CHECK(exchanges(device, large, 2, kind::pinned));
  CHECK(exchanges(device, large, 3, kind::managed));
  CHECK(exchanges(device, large, 4, kind::pool));
  CHECK(requests.total() == 0);
  CHECK(exchanges(device, large, 5));
  CHECK(requests.total() == 1);
}

TEST_CASE("the network moves device memory with no copy, and keeps none of it registered") {
  const kind source = GENERATE(kind::device, kind::host);
  const kind target = GENERATE(kind::device, kind::host);
  const gpu device{1 - rank};
  const memory in{device, source, pattern(std::size_t{2} * large, rank)};
  const memory out{device, target, std::size_t{2} * large};
  const counter sends{"device sends"};
  const counter receives{"device receives"};
  const counter registered{"device regions"};
  const long copies = calls("cuMemcpyAsync");
  exchange(in.data(), out.data(), large + 3);
  exchange(in.data() + large + 3, out.data() + large + 3, large - 3);
  CHECK(calls("cuMemcpyAsync") == copies);
  CHECK((sends.count() >= 2) == (source == kind::device));
  CHECK((receives.count() >= 2) == (target == kind::device));
  CHECK(registered.total() == 0);
  CHECK(out.read() == pattern(std::size_t{2} * large, other));
}

TEST_CASE("new memory at a freed address is registered afresh") {
  const gpu device{0};
  const counter registrations{"device registrations"};
  std::array<char*, 3> addresses{};
  for (unsigned round = 0; round < addresses.size(); ++round) {
    const memory out{device, kind::device, large};
    addresses[round] = out.data();
    exchange(pattern(large, round + rank).data(), out.data(), large);
    CHECK(out.read() == pattern(large, round + other));
  }
  CHECK(addresses[0] == addresses[2]);
  CHECK(registrations.count() == 3);
}

TEST_CASE("memory that the provider refuses is staged, and not offered again") {
  const bool refused_here = GENERATE(0, 1) == rank;
  const gpu device{0};
  const memory in{device, kind::device, pattern(large, rank)};
  const memory out{device, kind::device, large};
  const counter registrations{"device registrations"};
  refuse_devices(refused_here);
  for (int round = 0; round < 2; ++round) exchange(in.data(), out.data(), large);
  refuse_devices(false);
  CHECK(out.read() == pattern(large, other));
  if (refused_here) CHECK(registrations.count() == 2);
}

TEST_CASE("a sender whose stream has begun to wait stages, and the receiver takes its room back") {
  const kind target = GENERATE(kind::device, kind::host);
  const mpixx::session session;
  const gpu device{0};
  const memory in{device, kind::device, pattern(large, 0)};
  const memory out{device, target, large};
  const counter cancellations{"cancellations"};
  const counter sends{"device sends"};
  if (rank == 0) {
    mpixx::request sending =
        session.world().start_send(mpixx::device_span{in.data(), large}, mpixx::to{1});
    mpixx::stream_queue queue{session.world(), device.stream};
    queue.receive(mpixx::device_span{in.data(), 0}, mpixx::from{1});
    session.world().barrier();
    sending.wait();
    CHECK(sends.count() == 0);
  } else {
    session.world().barrier();
    MPI_Recv(out.data(), large, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(out.read() == pattern(large, 0));
    MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    while (cancellations.count() == 0) mpixx::progress();
  }
}

TEST_CASE("a message that is too long fills only the receive's part of its region") {
  const gpu device{0};
  const memory in{device, kind::device, pattern(large, 0)};
  const memory out{device, kind::device, bytes(large)};
  const counter receives{"device receives"};
  CHECK(MPI_Sendrecv(in.data(), large, MPI_BYTE, other, 0, out.data(), large / 2, MPI_BYTE, other,
                     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  bytes expected = pattern(large / 2, 0);
  expected.resize(large);
  CHECK(out.read() == expected);
  CHECK(receives.count() != 0);
}
