#pragma once

// A struct type, compiled into a flat list of steps, and the one walker over them.

#include <vector>

#include "formats/base/text_buffer.h"
#include "formats/decode/records.h"
#include "formats/schema/schema.h"

namespace stbpf {

// A member of a struct, or the element of an array. Those of an anonymous struct or union belong
// to its parent, as in C.
struct Step {
  Kind kind = Kind::integer;
  Hint hint = Hint::none;
  bool is_signed = false;
  uint8_t bit_offset = 0;
  uint8_t bit_size = 0;
  uint32_t offset = 0;  // from the start of the record, or of the enclosing array's element
  uint32_t size = 0;
  uint32_t inner = 0;  // how many of the steps after it are inside it
  const Type* type = nullptr;
  Literal name{};            // empty for an element
  std::string_view alias{};  // Field::alias
  // Of an enum, by value. Where two have one value, the first declared comes first.
  const std::vector<const Enumerator*>* enumerators = nullptr;

  bool is_element() const { return name.size() == 0; }
  bool is_group() const { return kind >= Kind::array; }
  // The next step that is not inside this one.
  const Step* next() const { return this + 1 + inner; }
};

// The first enumerator of an enum that has this value, or null.
const Enumerator* find_enumerator(const Step& step, uint64_t bits);

struct StructPlan {
  const Event* event = nullptr;
  const Type* type = nullptr;
  uint16_t tag = 0;
  Literal name{};
  std::vector<Step> steps{};
};

// An integer of up to 128 bits.
struct WideInteger {
  uint64_t low = 0;
  uint64_t high = 0;
};

// One field that is not a group. Which accessors apply depends on step.kind.
struct Value {
  const Step& step;
  const uint8_t* at;
  bool swapped;
  const StackRecord* stack = nullptr;  // of a stack

  // Of an integer, boolean, enum or pointer: the lowest 64 bits, sign-extended if it is signed.
  // A port is in the host's byte order.
  uint64_t bits() const {
    if (step.bit_size != 0 || step.size > 8) [[unlikely]] {
      return wide().low;
    }
    switch (step.size) {
      case 8: return load<uint64_t>(at, swapped);
      case 4: return extend<int32_t>(load<uint32_t>(at, swapped));
      case 2:
        return step.hint == Hint::port ? at[0] << 8 | at[1]
                                       : extend<int16_t>(load<uint16_t>(at, swapped));
      default: return extend<int8_t>(*at);
    }
  }
  // The same with all 128 bits.
  WideInteger wide() const;
  double floating() const;
  std::string_view text() const { return up_to_nul(reinterpret_cast<const char*>(at), step.size); }
  Bytes bytes() const { return {at, step.size}; }
  Words buckets() const { return {bytes(), swapped}; }

 private:
  template <typename Signed, typename Unsigned>
  uint64_t extend(Unsigned value) const {
    return step.is_signed ? static_cast<uint64_t>(static_cast<Signed>(value)) : value;
  }
};

// A record that is known to fit its plan.
struct StructRecord {
  const StructPlan* plan = nullptr;
  Bytes memory;  // the struct
  Bytes stacks;  // the stack records after it
  bool swapped = false;
  Flaws flaws = 0;  // of those stacks

  // A field that is not a stack and not inside an array.
  Value value(const Step& step) const { return {step, memory.data() + step.offset, swapped}; }
};

// The flaws of the stacks in `data`, if it is exactly `count` of them.
std::optional<Flaws> check_stacks(Bytes data, size_t count, bool swapped);

inline std::optional<StructRecord> read_struct(const StructPlan& plan, Bytes data, bool swapped) {
  const Type& type = *plan.type;
  if (data.size() == type.size && type.extent.stacks == 0) [[likely]] {
    return StructRecord{&plan, data, {}, swapped};
  }
  if (data.size() <= type.size) {
    return std::nullopt;
  }
  const Bytes stacks = data.subspan(type.size);
  const std::optional<Flaws> flaws = check_stacks(stacks, type.extent.stacks, swapped);
  if (!flaws) {
    return std::nullopt;
  }
  return StructRecord{&plan, data.first(type.size), stacks, swapped, *flaws};
}

// The values that one bucket of a histogram counts, both ends included.
struct BucketRange {
  std::optional<uint64_t> least;  // signed if the histogram is linear
  std::optional<uint64_t> most;
};
BucketRange bucket_range(const Type& histogram, size_t index);

// Whose address a field with an address hint holds.
inline AddressSpace address_space_of(const Step& step, const Entry& entry) {
  if (step.hint == Hint::user_address) {
    return {STBPF_SPACE_USER, entry.task->pid, entry.time};
  }
  return {STBPF_SPACE_KERNEL, 0, entry.time};
}

inline bool is_code_address(Hint hint) {
  return hint == Hint::kernel_address || hint == Hint::user_address;
}

template <typename Emitter>
class StructWalker {
 public:
  StructWalker(const StructRecord& record, Emitter& emitter)
      : emitter_(emitter), stacks_(record.stacks), swapped_(record.swapped) {}

  void walk_members(const Step* step, const Step* end, const uint8_t* base) {
    for (size_t index = 0; step != end; step = step->next()) {
      walk(*step, base, index++);
    }
  }

 private:
  [[gnu::always_inline]] void walk(const Step& step, const uint8_t* base, size_t index) {
    if (step.is_group()) {
      walk_group(step, base, index);
    } else if (step.kind == Kind::stack) {
      const StackRecord stack = take_stack(stacks_, swapped_).value_or(StackRecord{});
      emitter_.value(Value{step, base + step.offset, swapped_, &stack}, index);
    } else {
      emitter_.value(Value{step, base + step.offset, swapped_}, index);
    }
  }

  void walk_group(const Step& step, const uint8_t* base, size_t index) {
    const Step* first = &step + 1;
    emitter_.open(step, index);
    if (step.kind == Kind::array) {
      for (size_t element = 0; element < step.type->count; ++element) {
        walk(*first, base + step.offset + element * first->size, element);
      }
    } else {
      walk_members(first, step.next(), base);
    }
    emitter_.close(step);
  }

  Emitter& emitter_;
  Bytes stacks_;
  bool swapped_;
};

// Goes through the fields of a record in order. `index` counts from 0 within each group:
//   emitter.value(const Value&, size_t index)
//   emitter.open(const Step&, size_t index)    a struct, union or array begins
//   emitter.close(const Step&)
template <typename Emitter>
void walk_fields(const StructRecord& record, Emitter&& emitter) {
  const std::vector<Step>& steps = record.plan->steps;
  StructWalker<std::remove_reference_t<Emitter>>(record, emitter)
      .walk_members(steps.data(), steps.data() + steps.size(), record.memory.data());
}

// Calls visit(const Value&) for each value, whatever group it is in.
template <typename Visit>
void for_each_value(const StructRecord& record, Visit&& visit) {
  struct Emitter {
    Visit& visit;
    void value(const Value& value, size_t /*index*/) { visit(value); }
    void open(const Step& /*step*/, size_t /*index*/) {}
    void close(const Step& /*step*/) {}
  };
  walk_fields(record, Emitter{visit});
}

}  // namespace stbpf
