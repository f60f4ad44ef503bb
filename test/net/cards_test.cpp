// Which card a rank takes, on machines that are shaped like real nodes.
#include "mpixx/core/topology/cards.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>
#include <fstream>
#include <list>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/device/own_gpu.hpp"
#include "mpixx/core/net/address_record.hpp"
#include "mpixx/core/net/provider.hpp"
#include "mpixx/core/transport/contact.hpp"

namespace mpixx::detail {
namespace {

namespace fs = std::filesystem;

fs::path scratch() { return std::getenv("TEST_TMPDIR"); }

/// Two packages of 16 cores. Each has `groups` NUMA domains, and `cards_in` says how many cards
/// hang from each of those. Each card shares a PCI switch with a GPU.
class node {
 public:
  static constexpr unsigned cores = 32;

  explicit node(const std::vector<unsigned>& cards_in)
      : domain_size{cores / static_cast<unsigned>(cards_in.size())} {
    const unsigned domains = cards_in.size();
    std::string packages;
    for (unsigned package = 0; package < 2; ++package) {
      std::string groups;
      for (unsigned index = package * domains / 2; index < (package + 1) * domains / 2; ++index) {
        std::string inside = object("NUMANode", index, index, 1, "");
        for (unsigned core = index * domain_size; core < (index + 1) * domain_size; ++core) {
          inside +=
              text(R"(<object type="PU" os_index="{}" {}/>)", core, sets(1U << core, 1U << index));
        }
        for (unsigned each = 0; each < cards_in[index]; ++each) {
          const unsigned bus = 1 + static_cast<unsigned>(cards.size());
          cards.push_back({0, bus, 0, 0});
          gpus.push_back({0, bus, 1, 0});
          domain_of.push_back(index);
          inside += text(
              R"(<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{0:02x}-{0:02x}]">)"
              R"(<object type="PCIDev" pci_busid="0000:{0:02x}:00.0" pci_type="0207 [15b3:101b] [15b3:0007] 00"/>)"
              R"(<object type="PCIDev" pci_busid="0000:{0:02x}:01.0" pci_type="0302 [10de:20b0] [10de:134f] a1"/></object>)",
              bus);
        }
        groups += object("Group", index, index, 1, inside);
      }
      packages += object("Package", package, package * domains / 2, domains / 2, groups);
    }
    const fs::path file = scratch() / "node.xml";
    std::ofstream{file} << R"(<?xml version="1.0" encoding="UTF-8"?>)" << '\n'
                        << R"(<topology version="2.0">)"
                        << object("Machine", 0, 0, domains, packages) << "</topology>\n";
    ::setenv("HWLOC_XMLFILE", file.c_str(), 1);
  }
  node(const node&) = delete;
  node& operator=(const node&) = delete;
  ~node() { ::unsetenv("HWLOC_XMLFILE"); }

  [[nodiscard]] std::size_t choose(unsigned rank, unsigned first_core, unsigned width,
                                   std::optional<pci_address> gpu = {}) const {
    cpu_set_t bound{};
    for (unsigned core = first_core; core < first_core + width; ++core) CPU_SET(core, &bound);
    return nearest_card(cards, bound, rank, gpu);
  }

  unsigned domain_size;
  std::vector<pci_address> cards;
  std::vector<pci_address> gpus;
  std::vector<unsigned> domain_of;

 private:
  static std::string sets(std::uint32_t processors, std::uint32_t memory) {
    return text(
        R"(cpuset="{0:#010x}" complete_cpuset="{0:#010x}" nodeset="{1:#010x}" complete_nodeset="{1:#010x}")",
        processors, memory);
  }

  /// An object that spans `count` NUMA domains from `first` on.
  [[nodiscard]] std::string object(const char* type, unsigned index, unsigned first, unsigned count,
                                   const std::string& inside) const {
    const auto bits = [](unsigned from, unsigned length) {
      return static_cast<std::uint32_t>(((std::uint64_t{1} << length) - 1) << from);
    };
    return text(R"(<object type="{}" os_index="{}" {}>{}</object>)", type, index,
                sets(bits(first * domain_size, count * domain_size), bits(first, count)), inside);
  }
};

using counts = std::vector<unsigned>;

TEST_CASE("ranks take a card of their own NUMA domain, and share the cards evenly") {
  const counts cards_in = GENERATE(counts{1, 1}, counts{2, 2}, counts{1, 1, 1, 1}, counts{4, 4},
                                   counts{2, 2, 2, 2}, counts(8, 1));
  const unsigned ranks = GENERATE(8, 32);
  const bool is_dealt_out = GENERATE(false, true);
  CAPTURE(cards_in, ranks, is_dealt_out);
  const node host{cards_in};
  const unsigned domains = cards_in.size();
  const unsigned width = node::cores / ranks;
  counts users(host.cards.size());
  for (unsigned rank = 0; rank < ranks; ++rank) {
    const unsigned core = is_dealt_out
                              ? (rank % domains * host.domain_size) + (rank / domains * width)
                              : rank * width;
    const std::size_t card = host.choose(rank, core, width);
    CHECK(host.domain_of[card] == core / host.domain_size);
    ++users[card];
  }
  CHECK(users == counts(users.size(), ranks / users.size()));
}

TEST_CASE("a NUMA domain without a card uses that of its package") {
  const node host{{0, 1, 0, 0, 0, 0, 1, 0}};
  for (unsigned core = 0; core < node::cores; ++core)
    CHECK(host.choose(core, core, 1) == core / 16);
}

TEST_CASE("ranks that are not bound take all cards in turn") {
  const node host{{2, 2}};
  counts users(4);
  for (unsigned rank = 0; rank < 12; ++rank) ++users[host.choose(rank, 0, node::cores)];
  CHECK(users == counts(4, 3));
}

TEST_CASE("a rank takes the card beside its GPU, wherever it runs") {
  const node host{
      GENERATE(counts{1, 1}, counts{2, 2}, counts{4, 4}, counts{0, 2, 0, 2, 0, 2, 0, 2})};
  for (unsigned gpu = 0; gpu < host.gpus.size(); ++gpu) {
    CHECK(host.choose(0, 0, 1, host.gpus[gpu]) == gpu);
    CHECK(host.choose(3, 0, node::cores, host.gpus[gpu]) == gpu);
  }
}

TEST_CASE("ranks whose GPU has no card beside it share those of its NUMA domain") {
  node host{{3, 3}};
  host.cards.pop_back();
  CHECK(host.choose(0, 0, 1, host.gpus.back()) == 3);
  CHECK(host.choose(1, 1, 1, host.gpus.back()) == 4);
  CHECK(host.choose(0, 0, 1, pci_address{9, 9, 9, 0}) == 0);
}

TEST_CASE("a process has a GPU of its own if it can see only one of several") {
  const fs::path root = scratch() / "root";
  fs::create_directories(root / "dev");
  const auto bus_under = [&](const char* visible) {
    visible != nullptr ? ::setenv("CUDA_VISIBLE_DEVICES", visible, 1)
                       : ::unsetenv("CUDA_VISIBLE_DEVICES");
    return only_visible_gpu(root).value_or(pci_address{}).bus;
  };
  const auto add = [&](const char* address, int minor) {
    const fs::path gpu = root / "proc/driver/nvidia/gpus" / address;
    fs::create_directories(gpu);
    std::ofstream{gpu / "information"} << text(
        "Model: \t\t NVIDIA A100\nGPU UUID: \t GPU-{0}abc-def\nDevice Minor: \t {0}\n", minor);
    std::ofstream{root / text("dev/nvidia{}", minor)} << '\n';
  };
  CHECK(bus_under("0") == 0);
  add("0000:b7:00.0", 0);
  CHECK(bus_under("0") == 0);
  add("0000:07:00.0", 2);
  add("0000:4e:00.0", 1);
  for (const char* several_or_none : {"0,1", "", "3", "-1"}) CHECK(bus_under(several_or_none) == 0);
  CHECK(bus_under(nullptr) == 0);
  CHECK(bus_under("1") == 0x4e);
  CHECK(bus_under("GPU-0abc") == 0xb7);
  fs::remove(root / "dev/nvidia2");
  CHECK(bus_under("1") == 0xb7);
  fs::remove(root / "dev/nvidia0");
  CHECK(bus_under(nullptr) == 0x4e);
}

/// What fi_getinfo says of one card.
struct offer {
  offer(const char* provider, const char* fabric, std::uint8_t bus, std::size_t speed,
        fi_link_state state = FI_LINK_UP) {
    of_fabric.prov_name = const_cast<char*>(provider);
    of_fabric.name = const_cast<char*>(fabric);
    of_bus.bus_type = FI_BUS_PCI;
    of_bus.attr.pci.bus_id = bus;
    of_link.speed = speed;
    of_link.state = state;
    card.bus_attr = &of_bus;
    card.link_attr = &of_link;
    entry.fabric_attr = &of_fabric;
    entry.nic = &card;
  }

  fi_fabric_attr of_fabric{};
  fi_bus_attr of_bus{};
  fi_link_attr of_link{};
  fid_nic card{};
  fi_info entry{};
};

TEST_CASE("only the fastest cards that are up and on one fabric are shared") {
  const node host{{6, 0}};
  std::list<offer> offers;
  offers.emplace_back("verbs;ofi_rxm", "IB-0", 1, 25);
  offers.emplace_back("verbs;ofi_rxm", "IB-0", 2, 200, FI_LINK_DOWN);
  offers.emplace_back("verbs;ofi_rxm", "IB-0", 3, 200);
  offers.emplace_back("verbs;ofi_rxm", "IB-1", 4, 200);
  offers.emplace_back("verbs;ofi_rxm", "IB-0", 5, 200);
  offers.emplace_back("psm3", "IB-0", 6, 400);
  std::vector<const fi_info*> entries;
  for (const offer& each : offers) entries.push_back(&each.entry);
  counts users(7);
  for (unsigned rank = 0; rank < 4; ++rank) {
    ++users[choose_entry(entries, rank).nic->bus_attr->attr.pci.bus_id];
  }
  CHECK(users == counts{0, 0, 0, 2, 0, 2, 0});
}

TEST_CASE("a card counts if one of its ports is active") {
  const fs::path classes = scratch() / "class";
  CHECK(rdma_cards(classes).empty());
  for (const auto& [port, state] : {std::pair{"mlx5_0/ports/1", "1: DOWN"},
                                    {"mlx5_1/ports/1", "2: INIT"},
                                    {"mlx5_1/ports/2", "4: ACTIVE"}}) {
    fs::create_directories(classes / "infiniband" / port);
    std::ofstream{classes / "infiniband" / port / "state"} << state << '\n';
  }
  fs::create_directories(classes / "cxi/cxi0");
  CHECK(rdma_cards(classes) == std::vector<std::string>{"cxi0", "mlx5_1"});
}

TEST_CASE("the longest address fits a contact, and the zeros at an address's end do not travel") {
  address_record record{7, std::string(64, 'h'), "verbs;ofi_rxm",
                        std::string(longest_address, 'a')};
  CHECK(record.packed().size() <= contact{}.network_address.size());
  record.address = std::string{"a\0b", 3} + std::string(900, '\0');
  const address_record back = address_record::from(record.packed());
  CHECK(back.address == std::string{"a\0b", 3});
  CHECK((back.key == 7 && back.host == record.host && back.provider == record.provider));
}

}  // namespace
}  // namespace mpixx::detail
