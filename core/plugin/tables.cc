#include "core/plugin/tables.h"

#include "core/base/limits.h"
#include "core/types/shape.h"
#include "tenon/dtype.hpp"

namespace tenon::core {
namespace {

struct Slot {
  template <typename Pointer>
  Slot(const char* slot_name, Pointer pointer) : name(slot_name), filled(pointer != nullptr) {}
  const char* name;
  bool filled;
};

Status Require(std::string_view table, std::initializer_list<Slot> slots) {
  for (const Slot& slot : slots) {
    if (!slot.filled) return Invalid(table, " lacks the required `", slot.name, "`");
  }
  return Ok();
}

StatusOr<tn_kernel> ReadKernel(const tn_kernel* table, std::string_view of) {
  const tn_kernel kernel = CopyTable(table);
  TN_RETURN_IF_ERROR(Require(Cat("the kernel of ", of), {{"launch", kernel.launch}}));
  return kernel;
}

template <typename T>
StatusOr<std::vector<T>> ReadList(const T* const* items, uint32_t count, std::string_view what) {
  std::vector<T> list;
  for (uint32_t i = 0; i < count; ++i) {
    if (items == nullptr || items[i] == nullptr)
      return Invalid("entry ", i, " of `", what, "` is null");
    list.push_back(CopyTable(items[i]));
  }
  return list;
}

Status ReadDeviceTables(Backend& backend) {
  if (backend.table.memory != nullptr) {
    const tn_memory_api& api = backend.memory.emplace(CopyTable(backend.table.memory));
    TN_RETURN_IF_ERROR(Require("tn_memory_api", {{"allocate", api.allocate},
                                                 {"release", api.release},
                                                 {"write", api.write},
                                                 {"read", api.read}}));
  }
  if (backend.table.queues == nullptr) return Ok();
  const tn_queue_api& api = backend.queues.emplace(CopyTable(backend.table.queues));
  TN_RETURN_IF_ERROR(Require("tn_queue_api", {{"create_queue", api.create_queue},
                                              {"destroy_queue", api.destroy_queue},
                                              {"finish", api.finish}}));
  if (!api.create_event && !api.destroy_event && !api.record_event && !api.wait_event) return Ok();
  return Require("tn_queue_api has events, but", {{"create_event", api.create_event},
                                                  {"destroy_event", api.destroy_event},
                                                  {"record_event", api.record_event},
                                                  {"wait_event", api.wait_event}});
}

Status ReadClaims(Backend& backend) {
  TN_ASSIGN_OR_RETURN(const auto claims,
                      ReadList(backend.table.claims, backend.table.num_claims, "claims"));
  for (const tn_claim& table : claims) {
    TN_RETURN_IF_ERROR(Require("a claim", {{"op", table.op}}));
    Claim& claim = backend.claims[table.op].emplace_back(Claim{table, std::nullopt});
    claim.table.version = std::max(table.version, 1U);
    if (table.kernel != nullptr) {
      TN_ASSIGN_OR_RETURN(claim.kernel, ReadKernel(table.kernel, table.op));
    } else if (backend.table.rewrite == nullptr) {
      return Invalid("the claim of ", table.op,
                     " has no `kernel`, and there is no `rewrite` to serve it");
    }
  }
  return Ok();
}

Status ReadOps(Backend& backend) {
  TN_ASSIGN_OR_RETURN(const auto ops, ReadList(backend.table.ops, backend.table.num_ops, "ops"));
  for (const tn_op& op : ops) {
    TN_RETURN_IF_ERROR(Require("an op", {{"name", op.name}}));
    if (std::strchr(op.name, '.') == nullptr) {
      return Invalid("the op ", Quoted(op.name), " has no domain: call it \"vendor.", op.name,
                     "\"");
    }
    if ((op.flags & TN_OP_PRIVATE) == 0) {
      TN_RETURN_IF_ERROR(Require(op.name, {{"definition", op.definition}}));
      TN_RETURN_IF_ERROR(ReadList(op.examples, op.num_examples, "examples").status());
      backend.public_ops.push_back(op);
      continue;
    }
    TN_RETURN_IF_ERROR(Require(op.name, {{"kernel", op.kernel}}));
    TN_ASSIGN_OR_RETURN(const tn_kernel kernel, ReadKernel(op.kernel, op.name));
    if (!backend.private_ops.emplace(op.name, kernel).second) {
      return Invalid("the op ", op.name, " is registered twice");
    }
  }
  return Ok();
}

}  // namespace

StatusOr<Backend> Backend::Read(const tn_backend* table) {
  if (table == nullptr) return Invalid("`init` gave no backend");
  Backend backend{CopyTable(table)};
  TN_RETURN_IF_ERROR(ReadDeviceTables(backend));
  TN_RETURN_IF_ERROR(ReadClaims(backend));
  TN_RETURN_IF_ERROR(ReadOps(backend));
  if (backend.public_ops.empty() || !backend.claims.empty())
    TN_RETURN_IF_ERROR(Require("tn_backend", {{"list_devices", backend.table.list_devices}}));
  if (backend.table.convert_layout != nullptr) {
    TN_ASSIGN_OR_RETURN(backend.convert_layout,
                        ReadKernel(backend.table.convert_layout, "convert_layout"));
  }
  return backend;
}

Status CheckAttribute(const tn_attribute& attribute) {
  TN_RETURN_IF_ERROR(Require("an attribute", {{"name", attribute.name}}));
  const int32_t type = attribute.type;
  bool ok = attribute.data != nullptr || attribute.count == 0;
  if (type == TN_ATTRIBUTE_TENSOR) {
    ok = ok && IsDType(attribute.dtype) && attribute.rank >= 0 && attribute.rank <= kMaxRank &&
         (attribute.dims != nullptr || attribute.rank == 0);
    const DimSpan dims(attribute.dims, ok ? attribute.rank : 0);
    ok = ok && AllKnown(dims) && CheckLimits(dims).ok() && ElementCount(dims) == attribute.count;
  } else if (type >= TN_ATTRIBUTE_FLOAT && type <= TN_ATTRIBUTE_STRING) {
    ok = ok && attribute.count == 1;
  } else {
    ok = ok && type >= TN_ATTRIBUTE_FLOATS && type <= TN_ATTRIBUTE_STRINGS &&
         attribute.count <= kMaxElements;
  }
  if (ok) return Ok();
  return Invalid("the type, count and data of the attribute ", Quoted(attribute.name),
                 " do not agree");
}

}  // namespace tenon::core
