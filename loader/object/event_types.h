#pragma once

// The types that an object's events and summaries have on the kernel that runs it.
//
// CO-RE moves each access to a kernel struct, but stbpf_emit copies one whole, as the running
// kernel lays it out. The values of the kernel's enums change between versions too.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "formats/base/file.h"
#include "formats/btf/importer.h"
#include "loader/object/object_file.h"

namespace stbpf {

// The BTF of the running kernel, which is read only if it is needed.
class KernelTypes {
 public:
  // `file` stands in for the kernel's own.
  explicit KernelTypes(std::optional<Path> file) : file_(std::move(file)) {}

  // Null if it cannot be read, in which case no object will load either.
  const btf* get();

 private:
  std::optional<Path> file_;
  std::shared_ptr<btf> types_;
  bool tried_ = false;
};

class EventTypes {
 public:
  // All three outlive it. With no `kernel`, types stay as they were compiled.
  EventTypes(const ObjectFile& object, Schema& schema, KernelTypes* kernel);

  // Adds a type of the object to the schema. It keeps its size. Throws as BtfImporter does.
  TypeId import(uint32_t btf_id);

 private:
  TypeId adapt(TypeId id);
  Type kernel_struct(const Type& compiled);
  Type kernel_enum(const Type& compiled);
  std::optional<Type> find_in_kernel(const std::string& name, uint32_t btf_kind);

  Schema& schema_;
  KernelTypes* kernel_;
  BtfImporter own_importer_;
  std::optional<BtfImporter> kernel_importer_;
  std::set<std::string> kernel_structs_;  // those that came from vmlinux.h
  std::map<TypeId, TypeId> adapted_;
};

}  // namespace stbpf
