#include "loader/mappings/mapped_files.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "formats/symbols/elf_file.h"
#include "loader/mappings/sparse_copy.h"
#include "loader/system/kernel_time.h"

#include <fstream>

namespace stbpf {
namespace {

namespace fs = std::filesystem;

constexpr pid_t kGone = INT_MAX;
constexpr uint64_t kMinute = 60'000'000'000;

// Copies of a program, on a file system that is not the root's.
class HeldFiles : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(directory.data()), nullptr); }
  void TearDown() override { fs::remove_all(directory); }

  CodeMapping mapping_of_copy(const std::string& name, pid_t pid = kGone,
                              const char* original = "/bin/true") const {
    const Path path = Path(directory) / name;
    fs::copy_file(original, path);
    struct stat status {};
    stat(path.c_str(), &status);
    return {.pid = pid, .path = path, .device = status.st_dev, .inode = status.st_ino};
  }

  std::string directory = "/dev/shm/stbpf-XXXXXX";
  MappedFiles files{{.files = 3, .copied_bytes = 1 << 20}, false};
};

TEST_F(HeldFiles, OnlyTheMostRecentlyMappedAreKeptAndTheRestAreFoundByPath) {
  const CodeMapping often = mapping_of_copy("often");
  std::vector<std::shared_ptr<MappedFile>> others;
  for (const char* name : {"a", "b", "c"}) {
    files.identify(often, 0);
    others.push_back(files.identify(mapping_of_copy(name), 0));
  }
  EXPECT_FALSE(others[0]->held());
  EXPECT_TRUE(others[0]->open());
  EXPECT_TRUE(others[1]->held());
  EXPECT_TRUE(others[2]->held());
}

TEST_F(HeldFiles, AFileOffTheRootMountIsNotKeptOpenAndOutlivesItsDeletion) {
  const CodeMapping mapping = mapping_of_copy("program");
  const CodeFilePtr file = files.identify(mapping, 0);
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    EXPECT_FALSE(equivalent(entry.path(), mapping.path, closed));
  }
  fs::remove(mapping.path);
  const Descriptor copy_file = file->open();
  const Descriptor original_file = open_to_read("/bin/true");
  const ElfFile copy(copy_file.get());
  const ElfFile original(original_file.get());
  EXPECT_EQ(copy.build_id(), original.build_id());
  for (const char* name : {".dynsym", ".dynstr", ".eh_frame", ".eh_frame_hdr", ".rela.plt"}) {
    EXPECT_EQ(as_text(copy.section(name).value().bytes()),
              as_text(original.section(name).value().bytes()));
  }
  EXPECT_FALSE(copy.section(".text"));
}

TEST_F(HeldFiles, ACopyHasTheCodeOfLlvmsFilesForArm64IfThereIsRoom) {
  constexpr const char* kOfGcc = "/usr/aarch64-linux-gnu/lib/libc.so.6";
  const auto has_code = [&](const std::string& name, char code_factor, uint64_t room) {
    constexpr int kCodeFactorAt = 12;
    const CodeMapping mapping = mapping_of_copy(name, kGone, kOfGcc);
    const Descriptor original = open_to_read(kOfGcc);
    const uint64_t table = ElfFile(original.get()).section(".eh_frame").value().header.sh_offset;
    std::fstream(mapping.path).seekp(static_cast<off_t>(table) + kCodeFactorAt).put(code_factor);
    const CodeFilePtr file =
        MappedFiles({.files = 1, .copied_bytes = 2 * room}, false).identify(mapping, 0);
    fs::remove(mapping.path);
    const Descriptor copy = file->open();
    EXPECT_TRUE(ElfFile(copy.get()).section(".dynsym"));
    return ElfFile(copy.get()).section(".text").has_value();
  };
  const uint64_t size = fs::file_size(kOfGcc);
  EXPECT_FALSE(has_code("gcc", 4, 2 * size));
  EXPECT_TRUE(has_code("llvm", 1, 2 * size));
  EXPECT_FALSE(has_code("large", 1, size / 2));
}

TEST_F(HeldFiles, CopiesStayWithinTheirMemory) {
  const uint64_t size = SparseCopy(open_to_read("/bin/true").get(), {}).size();
  MappedFiles few({.files = 100, .copied_bytes = size * 5 / 2}, false);
  std::vector<bool> held;
  std::vector<std::shared_ptr<MappedFile>> all;
  for (const char* name : {"a", "b", "c", "d"}) {
    CodeMapping mapping = mapping_of_copy(name);
    mapping.time = kernel_time();
    all.push_back(few.identify(mapping, 0));
  }
  std::ranges::transform(all, back_inserter(held), &MappedFile::held);
  EXPECT_EQ(held, std::vector({false, false, true, true}));
}

TEST_F(HeldFiles, AFileWrittenSinceItWasMappedIsNotTakenForIt) {
  CodeMapping mapping = mapping_of_copy("program");
  mapping.time = kernel_time() - kMinute / 60;
  EXPECT_FALSE(files.identify(mapping, 0)->open());
  mapping.time = kernel_time();
  EXPECT_TRUE(files.identify(mapping, 0)->open());
}

TEST_F(HeldFiles, MemoryThatIsNoProgramIsNotHeld) {
  const CodeMapping scratch = mapping_of_copy("scratch");
  fs::resize_file(scratch.path, 2);
  EXPECT_FALSE(files.identify(scratch, 0)->held());
  EXPECT_EQ(files.identify({.pid = kGone, .path = "//anon"}, 0), nullptr);
}

}  // namespace
}  // namespace stbpf
