#include <fmt/format.h>

#include <random>

#include "tests/unit/btf/compiled.h"

namespace stbpf::test {
namespace {

// A piece of C, the initializer for it, and the text that should come of them.
struct Sample {
  std::string type;
  std::string suffix;  // after the name: array bounds or a bitfield's width
  std::string initializer;
  std::string text;
};

class RandomStructs {
 public:
  Sample make_struct(int depth) {
    Sample members = make_members(depth);
    members.text = "{" + members.text + "}";
    return members;
  }

  Sample make_members(int depth) {
    Sample sample;
    for (uint64_t count = 1 + below(6); count != 0; --count) {
      const bool anonymous = depth < 2 && below(8) == 0;
      const Sample member = anonymous ? make_members(depth + 1) : make_member(depth);
      const std::string name = anonymous ? "" : fmt::format("f{}", ++names_);
      sample.type += fmt::format("{} {}{}; ", member.type, name, member.suffix);
      sample.type += below(8) == 0 ? fmt::format("int :{}; ", below(9)) : "";
      sample.initializer += member.initializer + ", ";
      sample.text += (sample.text.empty() ? "" : " ") + name + (anonymous ? "" : "=") + member.text;
    }
    sample.type = fmt::format("struct {}{{ {}}}", below(3) == 0 ? "__attribute__((packed)) " : "",
                              sample.type);
    sample.initializer = "{" + sample.initializer + "}";
    return sample;
  }

 private:
  uint64_t below(uint64_t bound) { return random_() % bound; }

  Sample make_integer(size_t rank, bool is_signed, unsigned bits) {
    constexpr std::array kTypes = {"char", "short", "int", "long", "__int128"};
    const __uint128_t top = (__uint128_t{random_()} << 64 | random_()) << (128 - bits);
    const __uint128_t value =
        is_signed ? static_cast<__int128_t>(top) >> (128 - bits) : top >> (128 - bits);
    return {
        fmt::format("{} {}", is_signed ? "signed" : "unsigned", kTypes.at(rank)), "",
        fmt::format("(unsigned __int128){}ULL << 64 | {}ULL", static_cast<uint64_t>(value >> 64),
                    static_cast<uint64_t>(value)),
        is_signed ? fmt::format("{}", static_cast<__int128_t>(value)) : fmt::format("{}", value)};
  }

  Sample make_array(size_t rank, bool is_signed, std::span<const uint64_t> bounds) {
    if (bounds.empty()) {
      return make_integer(rank, is_signed, 8 << rank);
    }
    Sample array;
    for (uint64_t index = 0; index < bounds[0]; ++index) {
      const Sample element = make_array(rank, is_signed, bounds.subspan(1));
      array = {element.type, fmt::format("[{}]{}", bounds[0], element.suffix),
               array.initializer + element.initializer + ", ",
               array.text + (index == 0 ? "" : ",") + element.text};
    }
    return {array.type, array.suffix, "{" + array.initializer + "}", "[" + array.text + "]"};
  }

  Sample make_member(int depth) {
    const size_t rank = below(5);
    const bool is_signed = below(2) == 0;
    const uint64_t shape = below(depth < 2 ? 8 : 6);
    if (shape < 3) {
      const unsigned bits = 1 + below(8 << rank);
      Sample bitfield = make_integer(rank, is_signed, bits);
      bitfield.suffix = fmt::format(":{}", bits);
      return bitfield;
    }
    if (shape < 6) {
      std::vector<uint64_t> bounds(shape - 3);
      std::ranges::generate(bounds, [&] { return 1 + below(3); });
      return make_array(rank, is_signed, bounds);
    }
    Sample inner = make_struct(depth + 1);
    if (shape == 6) {
      return inner;
    }
    return {inner.type, "[2]", fmt::format("{{{0}, {0}}}", inner.initializer),
            fmt::format("[{0},{0}]", inner.text)};
  }

  std::mt19937_64 random_{1};
  int names_ = 0;
};

TEST(Layout, RandomStructsDecodeToTheValuesThatTheCompilerStored) {
  RandomStructs structs;
  std::string source;
  std::vector<std::string> expected;
  for (int index = 0; index < 300; ++index) {
    const Sample sample = structs.make_members(0);
    source +=
        fmt::format("typedef {0} t{1}; t{1} v{1} = {2};\n", sample.type, index, sample.initializer);
    expected.push_back(fmt::format("t{} {}", index, sample.text));
  }
  for (const bool big_endian : {false, true}) {
    Compiled compiled(source, big_endian);
    Capture capture;
    for (size_t index = 0; index < expected.size(); ++index) {
      compiled.emit(capture, fmt::format("v{}", index));
    }
    const std::vector<std::string> lines = lines_of(capture.render());
    ASSERT_EQ(lines.size(), expected.size());
    for (size_t index = 0; index < expected.size(); ++index) {
      ASSERT_EQ(lines[index], expected[index]) << lines_of(source)[index];
    }
  }
}

}  // namespace
}  // namespace stbpf::test
