#include "formats/base/error.h"
#include "tests/unit/btf/compiled.h"

namespace stbpf::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

constexpr const char* kScalars = R"(
  struct scalars {
    _Bool yes, bit:1;
    char full[4], names[2][3], none[0];
    const volatile void *pointer;
    float single;
    double twice, nan;
    union { unsigned short word; unsigned char halves[2]; } both;
    union { int same; unsigned alike; };
  } v = {1, 0, "abcd", {"a", "b c"}, {}, (void *)0xff00, 0.1f, -2.5e100, 0.0 / 0.0, {0x0101}, {-1}};
)";

TEST(Types, ShowTheValuesThatCSees) {
  for (const bool big_endian : {false, true}) {
    Compiled compiled(kScalars, big_endian);
    EXPECT_EQ(compiled.render("v"),
              R"(scalars yes=true bit=false full=abcd names=[a,"b c"] none="" pointer=0xff00 )"
              "single=0.1 twice=-2.5e+100 nan=nan both={word=257 halves=[1,1]} same=-1 "
              "alike=4294967295\n");
    EXPECT_THAT(compiled.render("v", Format::json),
                EndsWith(R"({"yes":true,"bit":false,"full":"abcd","names":["a","b c"],"none":"",)"
                         R"("pointer":"0xff00","single":0.1,"twice":-2.5e+100,"nan":"nan",)"
                         R"("both":{"word":257,"halves":[1,1]},"same":-1,"alike":4294967295}})"
                         "\n"));
  }
}

constexpr const char* kEnums = R"(
  enum colour { RED, GREEN, BLUE, AZURE = BLUE };
  enum sign { BELOW = -1, ABOVE = 1 };
  enum mode { READ = 1, WRITE = 2, BOTH = 3, TOP = 0x80000000 };
  enum wide { SMALL = 1, HUGE = 1ULL << 40, HUGER = 0xf000000000000001 };
  struct enums {
    enum colour blue, unknown;
    enum sign below, low, bits:2;
    enum mode both, mixed, odd, zero;
  } v = {BLUE, 3, BELOW, -2, BELOW, BOTH, TOP | READ, WRITE | 0x40, 0};
  struct wides { enum wide each[4]; } w = {{SMALL, HUGE, HUGER, 0}};
)";

TEST(Types, EnumsShowByName) {
  for (const bool big_endian : {false, true}) {
    Compiled compiled(kEnums, big_endian);
    const std::string narrow =
        "enums blue=BLUE unknown=3 below=BELOW low=-2 bits=BELOW both=BOTH mixed=READ|TOP "
        "odd=WRITE|0x40 zero=0\n";
    EXPECT_EQ(compiled.render("v"), narrow);
    EXPECT_EQ(compiled.render("w"), "wides each=[SMALL,HUGE,HUGER,0]\n");
    EXPECT_THAT(compiled.render("w", Format::json), HasSubstr(R"(["SMALL","HUGE","HUGER",0])"));

    compiled.forget_dwarf();
    EXPECT_EQ(compiled.render("v"), narrow);
    EXPECT_THAT(compiled.render("w"), EndsWith(",0]\n")) << "0 is not the lower half of HUGE";
  }
}

constexpr const char* kHints = R"(
  typedef int stbpf_errno_t, stbpf_signal_t, stbpf_hex_t;
  typedef long stbpf_result_t, stbpf_duration_t;
  typedef unsigned long stbpf_size_t, stbpf_kernel_address_t;
  typedef unsigned short stbpf_port_t, stbpf_octal_t;
  typedef unsigned char stbpf_byte_t, stbpf_mac_t[6], stbpf_ipv4_t[4];
  typedef const stbpf_duration_t latency_t;
  struct in6_addr { unsigned char bytes[16]; };
  struct hints {
    stbpf_errno_t errors[5];
    stbpf_result_t results[3];
    stbpf_signal_t signals[2];
    stbpf_hex_t mask;
    stbpf_octal_t mode;
    latency_t waits[5];
    stbpf_size_t sizes[3];
    stbpf_kernel_address_t code[2];
  } v = {{2, -13, 0, -512, 4000}, {2, -2, -5000}, {9, 0}, -1, 0644,
         {0, 999, 1500, -2000001, 90000000000}, {0, 1025, 3 << 20}, {0x1004, 0x9}};
  struct network {
    stbpf_ipv4_t from;
    struct in6_addr to;
    union { unsigned char wire[2]; stbpf_port_t port; };
    stbpf_mac_t mac;
    stbpf_byte_t id[3];
  } n = {{10, 0, 0, 255}, {{0x20, 1, 0xd, 0xb8, [15] = 1}}, {{1, 187}}, {2, 0, 0, 0, 0xab, 1},
         {0xde, 0, 1}};
)";

TEST(Types, HintsComeFromTypedefs) {
  for (const bool big_endian : {false, true}) {
    Compiled compiled(kHints, big_endian);
    EXPECT_EQ(
        compiled.render("v"),
        "hints errors=[ENOENT,-EACCES,0,-ERESTARTSYS,4000] results=[2,-ENOENT,-5000] "
        "signals=[SIGKILL,0] mask=0xffffffff mode=0644 "
        "waits=[0ns,999ns,1.5us,-2.000001ms,90s] sizes=[0B,1025B,3MiB] code=[leaf+0x4,0x9]\n");
    EXPECT_EQ(compiled.render("n"),
              "network from=10.0.0.255 to=2001:db8::1 wire=[1,187] port=443 "
              "mac=02:00:00:00:ab:01 id=de0001\n");
    EXPECT_THAT(compiled.render("n", Format::json),
                HasSubstr(R"("from":"10.0.0.255","to":"2001:db8::1","wire":[1,187],"port":443,)"));
  }
}

constexpr const char* kSpecial = R"(
  typedef unsigned long stbpf_size_t, stbpf_port_t;
  typedef stbpf_size_t length_t;
  struct stbpf_stack { long id; };
  struct sample { length_t length; struct stbpf_stack where; } v = {1024};
  struct {
    unsigned long stbpf_buckets[4];
    char (*stbpf_step[0])[1024];
    char (*stbpf_minimum[0])[(unsigned)-1024];
    stbpf_size_t stbpf_unit[0];
  } histogram = {{0, 1}};
  union either { long number; struct stbpf_stack stack; } in_union;
  struct vast { char bytes[40000]; } too_large;
  struct wrong { stbpf_port_t port; } bad_hint;
)";

TEST(Types, StacksAndHistogramsAreKnownByTheirNames) {
  Compiled compiled(kSpecial);
  Capture capture;
  compiled.emit(capture, "v", capture.stack(STBPF_SPACE_KERNEL, {0x9}));
  EXPECT_EQ(capture.render(), "sample length=1KiB where=kernel_stack\n0x9\n");
  EXPECT_EQ(capture.schema.types.back().fields[0].alias, "length_t");
  EXPECT_THAT(compiled.render("histogram"), HasSubstr("[-1KiB, 0B)      1  #"));
}

TEST(Types, ThoseThatCannotBeShownAreRefusedByName) {
  Compiled compiled(kSpecial);
  for (const auto& refused :
       {std::pair("in_union", "'either' holds a stack"), std::pair("too_large", "40000 bytes"),
        std::pair("bad_hint", "shown as port")}) {
    EXPECT_THAT([&] { compiled.render(refused.first); },
                testing::ThrowsMessage<Error>(HasSubstr(refused.second)));
  }
}

TEST(Types, CyclesInHostileBtfAreRefused) {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__new_empty(), btf__free);
  const int alias = btf__add_typedef(types.get(), "itself", 1);
  const int holder = btf__add_struct(types.get(), "holder", 8);
  btf__add_field(types.get(), "inside", holder, 0, 0);
  const int dangling = btf__add_const(types.get(), 99);
  Schema schema;
  for (const int id : {alias, holder, dangling, 0}) {
    EXPECT_THROW(BtfImporter(types.get(), schema).import(id), Error) << id;
  }
}

}  // namespace
}  // namespace stbpf::test
