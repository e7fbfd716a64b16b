// The tests compile this in many ways, and name its instructions.

#ifndef ENTRY
#define ENTRY entry
#endif

extern "C" int elsewhere(int value);

namespace shapes {

template <typename T>
struct Box {
  T side;
  __attribute__((always_inline)) T area() const { return elsewhere(side) * side; }
  __attribute__((noinline)) T volume() const { return area() * elsewhere(side + 1); }
};

__attribute__((always_inline)) inline int doubled_area(int side) {
  int total = 0;
  for (int turn = 0; turn < side; ++turn) {
    const Box<int> box{turn};
    total += box.area();
  }
  return total * 2;
}

}  // namespace shapes

extern "C" {

__attribute__((noinline, visibility("hidden"))) int private_helper(int side) {
  return shapes::doubled_area(side) + elsewhere(7);
}

int ENTRY(int side) {
  return private_helper(side) + static_cast<int>(shapes::Box<long>{side}.volume());
}
}
