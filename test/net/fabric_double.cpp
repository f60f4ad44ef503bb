// A test double of libfabric.so.1: a strict provider with FI_HMEM, over the real library's tcp.
//
// It hands out tcp's own objects, and replaces entries in their tables of operations. Each
// replacement applies the rules of double_rules.hpp, and then calls tcp with plain host memory.
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <memory>
#include <utility>

#include "test/net/double_whims.hpp"

namespace fabric_double {
namespace {

#define REAL(name) reinterpret_cast<decltype(&(name))>(real_function(#name))

/// The real library is found under its other name.
void* real_function(const char* name) {
  static void* const library = ::dlopen("libfabric.so", RTLD_NOW);
  require(library != nullptr, "cannot load libfabric.so");
  return ::dlsym(library, name);
}

/// The real library calls its own entry points too, and then wants them as they are.
thread_local bool inside = false;

template <class Call>
auto call_inside(Call call) {
  const bool before = std::exchange(inside, true);
  const auto result = call();
  inside = before;
  return result;
}

/// tcp's table of each kind, before any replacement.
template <class Table>
Table original;

/// Gives an object a table of the double's, to replace entries in.
template <class Table>
Table& own_table(Table*& table) {
  static Table replaced = original<Table> = *table;
  table = &replaced;
  return replaced;
}

/// What tcp has.
auto without_demands(const fi_info* info) {
  std::shared_ptr<fi_info> plain{REAL(fi_dupinfo)(info), REAL(fi_freeinfo)};
  plain->caps &= ~FI_HMEM;
  plain->domain_attr->mr_mode &= ~demanded_modes;
  return plain;
}

auto& domain_of = *new std::map<const void*, const fid*>;

void wrap_messages(fi_ops_msg& table) {
  table.send = [](fid_ep* port, const void* from, size_t size, void* descriptor, fi_addr_t to,
                  void* context) -> ssize_t {
    if (is_busy(size)) return -FI_EAGAIN;
    from = reach(domain_of[port], from, size, descriptor, FI_SEND);
    return note_posted(original<fi_ops_msg>.send(port, from, size, nullptr, to, context), context,
                       descriptor);
  };
  table.recv = [](fid_ep* port, void* to, size_t size, void* descriptor, fi_addr_t from,
                  void* context) -> ssize_t {
    if (is_busy(size)) return -FI_EAGAIN;
    to = reach(domain_of[port], to, size, descriptor, FI_RECV);
    return note_posted(original<fi_ops_msg>.recv(port, to, size, nullptr, from, context), context,
                       descriptor);
  };
  table.inject = [](fid_ep* port, const void* from, size_t size, fi_addr_t to) -> ssize_t {
    require(size <= largest_inject, "an injected message is over inject_size");
    if (is_busy(size)) return -FI_EAGAIN;
    require(!device_memory_at(from), "device memory cannot be injected");
    return original<fi_ops_msg>.inject(port, from, size, to);
  };
}

void wrap_tagged(fi_ops_tagged& table) {
  table.send = [](fid_ep* port, const void* from, size_t size, void* descriptor, fi_addr_t to,
                  uint64_t tag, void* context) -> ssize_t {
    if (is_busy(size)) return -FI_EAGAIN;
    from = reach(domain_of[port], from, size, descriptor, FI_SEND);
    return note_posted(original<fi_ops_tagged>.send(port, from, size, nullptr, to, tag, context),
                       context, descriptor);
  };
  table.recv = [](fid_ep* port, void* to, size_t size, void* descriptor, fi_addr_t from,
                  uint64_t tag, uint64_t ignored, void* context) -> ssize_t {
    if (is_busy(size)) return -FI_EAGAIN;
    to = reach(domain_of[port], to, size, descriptor, FI_RECV);
    return note_posted(
        original<fi_ops_tagged>.recv(port, to, size, nullptr, from, tag, ignored, context), context,
        descriptor);
  };
  table.inject = nullptr;
}

/// What is still posted ends with its endpoint.
int close_endpoint(fid* port) {
  std::erase_if(state.posted, [&](const auto& each) {
    const bool ends = each.second->domain == domain_of[port];
    if (ends) --each.second->uses;
    return ends;
  });
  return original<fi_ops>.close(port);
}

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** made, void* context) {
  // tcp opens one of another type for each connection.
  if (info->ep_attr->type != FI_EP_RDM)
    return original<fi_ops_domain>.endpoint(domain, info, made, context);
  const int result = call_inside([&] {
    return original<fi_ops_domain>.endpoint(domain, without_demands(info).get(), made, context);
  });
  if (result != 0) return result;
  domain_of[*made] = &domain->fid;
  wrap_messages(own_table((*made)->msg));
  wrap_tagged(own_table((*made)->tagged));
  own_table((*made)->fid.ops).close = close_endpoint;
  return 0;
}

int open_queue(fid_domain* domain, fi_cq_attr* attributes, fid_cq** made, void* context) {
  require(attributes->format == FI_CQ_FORMAT_MSG, "that format of completions is not modelled");
  if (const int result = original<fi_ops_domain>.cq_open(domain, attributes, made, context))
    return result;
  fi_ops_cq& table = own_table((*made)->ops);
  table.read = [](fid_cq* queue, void* entries, size_t room) {
    const ssize_t count = original<fi_ops_cq>.read(queue, entries, room);
    for (ssize_t each = 0; each < count; ++each)
      note_completed(static_cast<fi_cq_msg_entry*>(entries)[each].op_context);
    if (count > 0)
      disorder({static_cast<fi_cq_msg_entry*>(entries), static_cast<std::size_t>(count)});
    return count;
  };
  table.readerr = [](fid_cq* queue, fi_cq_err_entry* entry, uint64_t flags) {
    const ssize_t count = original<fi_ops_cq>.readerr(queue, entry, flags);
    if (count > 0) note_completed(entry->op_context);
    if (count > 0 && entry->err == FI_ECANCELED) ++state.counts["cancellations"];
    return count;
  };
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** made, void* context) {
  const int result = call_inside([&] {
    return original<fi_ops_fabric>.domain(fabric, without_demands(info).get(), made, context);
  });
  if (result != 0) return result;
  if ((info->caps & FI_HMEM) != 0) state.domains_with_hmem.insert(&(*made)->fid);
  fi_ops_domain& table = own_table((*made)->ops);
  table.endpoint = open_endpoint;
  table.cq_open = open_queue;
  own_table((*made)->mr) = {
      .size = sizeof(fi_ops_mr), .reg = nullptr, .regv = nullptr, .regattr = register_region};
  return 0;
}

}  // namespace
}  // namespace fabric_double

using namespace fabric_double;

#pragma GCC visibility push(default)
extern "C" {

// For tests: how often something has happened, and refusing memory until told otherwise.

long fabric_double_count(const char* what) { return state.counts[what]; }

void fabric_double_refuse_devices(bool refuses) { state.refuses_devices = refuses; }

void fabric_double_refuse_hosts(bool refuses) { state.refuses_hosts = refuses; }

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const fi_info* hints, fi_info** found) {
  if (inside) return REAL(fi_getinfo)(version, node, service, flags, hints, found);
  const std::uint64_t hmem = hints->caps & FI_HMEM;
  const int modes = hmem != 0 ? demanded_modes : demanded_modes & ~FI_MR_HMEM;
  if (hmem != 0) ++state.counts["requests for FI_HMEM"];
  if ((hints->domain_attr->mr_mode & modes) != modes || (hints->mode & FI_CONTEXT2) == 0)
    return -FI_ENODATA;
  const int result = call_inside([&] {
    return REAL(fi_getinfo)(version, node, service, flags, without_demands(hints).get(), found);
  });
  for (fi_info* each = result == 0 ? *found : nullptr; each != nullptr; each = each->next) {
    each->caps |= hmem;
    each->domain_attr->mr_mode |= modes;
    each->mode |= FI_CONTEXT2;
    each->tx_attr->inject_size = largest_inject;
    // As opx does, this takes a size in the hints for the limit.
    const std::size_t asked = hints->ep_attr->max_msg_size;
    each->ep_attr->max_msg_size = asked != 0 ? asked : largest_message;
  }
  return result;
}

int fi_fabric(fi_fabric_attr* attributes, fid_fabric** made, void* context) {
  const int result = call_inside([&] { return REAL(fi_fabric)(attributes, made, context); });
  if (result == 0 && !inside) own_table((*made)->ops).domain = open_domain;
  return result;
}

uint32_t fi_version() { return REAL(fi_version)(); }

fi_info* fi_dupinfo(const fi_info* info) { return REAL(fi_dupinfo)(info); }

void fi_freeinfo(fi_info* info) { REAL(fi_freeinfo)(info); }

const char* fi_strerror(int error) { return REAL(fi_strerror)(error); }

}  // extern "C"
#pragma GCC visibility pop
