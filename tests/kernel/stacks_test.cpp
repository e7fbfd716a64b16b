// Whole stacks of programs that have no frame pointers.
#include <filesystem>
#include <map>
#include <set>

#include "tests/kernel/fixture/fixture.h"
#include "tests/kernel/fixture/system.h"

namespace stbpf::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::SizeIs;
using testing::StartsWith;

const Arguments kSave{"--set", "say=false", "--set", "save=true"};

// With "late", the loader walks every stack; with "sleep", BPF has had time to get its tables.
const std::array<Arguments, 2> kWalkers{Arguments{"late"}, Arguments{"sleep", "300"}};

Arguments shapes(const Arguments& steps) {
  return Arguments{"--", workload("stacks_shapes")} + steps;
}

Arguments dynamic_shapes(const Arguments& steps) {
  std::error_code is_there;
  std::filesystem::create_symlink(workload("system/" DYNAMIC_LINKER), DYNAMIC_LINKER, is_there);
  return Arguments{"--", workload("stacks_shapes_dynamic")} + steps;
}

Result trace(const Arguments& rest, const std::string& name = "stack_marks") {
  Result result = run_stbpf(Arguments{"run", program(name), "--format", "json"} + rest);
  EXPECT_TRUE(exited(result, 0));
  return result;
}

// The functions of a stack, and "..." if it is incomplete. What every stack has from the steps
// outwards is written "main".
std::string names_of(const Json& stack) {
  std::string names;
  for (const Json& frame : stack["frames"].items()) {
    names +=
        (frame.has("symbol") && !frame["symbol"].is_null() ? frame["symbol"].text() : "?") + " ";
  }
  if (stack.has("incomplete") || stack.has("cut")) {
    return names + "...";
  }
  const size_t steps = names.find("steps ");
  const bool is_whole = steps != std::string::npos && names.find(" main ") != std::string::npos &&
                        names.ends_with(" _start ");
  return is_whole ? names.substr(0, steps) + "main" : names.substr(0, names.size() - 1);
}

std::vector<std::string> stacks_in(const Result& result) {
  std::vector<std::string> stacks;
  for (const Json& line : json_lines(result.out)) {
    if (line.has("frames")) {
      stacks.push_back(names_of(line));
    }
  }
  return stacks;
}

std::multimap<std::string, uint64_t> rows_in(const Result& result) {
  std::multimap<std::string, uint64_t> rows;
  for (const Json& line : json_lines(result.out)) {
    if (line["kind"].text() == "summary_row") {
      rows.emplace(names_of(line["fields"]["key"]), line["fields"]["value"].count());
    }
  }
  return rows;
}

TEST(Stacks, TheFirstEventOfAProgramThatLivesForMomentsIsWhole) {
  // Each is another file, which stbpf has never seen.
  const std::string script =
      "for n in 1 2 3 4 5 6; do cp " + workload("stacks_shapes") + " copy$n; ./copy$n mark; done";
  EXPECT_THAT(stacks_in(trace({"--", "sh", "-c", script})),
              AllOf(SizeIs(6), Each("leaf middle main")));
}

TEST(Stacks, AFloodFromTheFirstInstructionOnIsWhole) {
  const uint64_t count = scaled(40'000);
  EXPECT_THAT(rows_in(trace(kSave + shapes({"marks", std::to_string(count)}))),
              ElementsAre(Pair("leaf middle main", count)));
}

// With LD_DEBUG, the dynamic linker writes a line as it looks up each function.
TEST(Stacks, GoThroughTheLazyBinder) {
  const Result result = run_stbpf(
      Arguments{"run", "-e", "syscalls:sys_enter_writev", "--stack", "user", "--format", "json"} +
          dynamic_shapes({"sleep", "300", "thread"}),
      {.prepare = [] { setenv("LD_DEBUG", "bindings", 1); }});
  ASSERT_TRUE(exited(result, 0));
  EXPECT_THAT(stacks_in(result),
              AllOf(testing::Contains(testing::EndsWith(" main")), Each(Not(HasSubstr("...")))));
}

TEST(Stacks, ThoseOfThreadsReachTheThreadsStart) {
  EXPECT_THAT(
      stacks_in(trace(shapes({"thread", "sleep", "300", "thread"}))),
      AllOf(SizeIs(2), Each(testing::MatchesRegex(
                           "leaf middle in_thread start_thread (_*clone3?|thread_start)"))));
}

TEST(Stacks, GoThroughSignalHandlersOnEitherStack) {
  for (const Arguments& walker : kWalkers) {
    EXPECT_THAT(
        stacks_in(trace(shapes(walker + Arguments{"signal", "signal-stack"}))),
        AllOf(SizeIs(2), Each(testing::MatchesRegex(
                             "leaf middle in_handler [^ ]* interrupted take_signal main"))));
  }
}

TEST(Stacks, GoThroughHandWrittenCodeAndGeneratedCodeWithFramePointers) {
  for (const Arguments& walker : kWalkers) {
    EXPECT_THAT(stacks_in(trace(shapes(walker + Arguments{"bare", "generated", "framed"}))),
                ElementsAre("leaf middle bare main", "leaf middle ? run_generated generate main"));
  }
}

TEST(Stacks, StartInThePaddingThatAFunctionRunsOnThrough) {
  for (const Arguments& walker : kWalkers) {
    EXPECT_THAT(stacks_in(trace(shapes(walker + Arguments{"padding"}))),
                ElementsAre(testing::MatchesRegex("[^ ]+ main")));
  }
}

#ifdef __x86_64__
TEST(Stacks, ACallOfTheNextInstructionMakesNoFrame) {
  for (const Arguments& walker : kWalkers) {
    const Result result =
        run_stbpf(Arguments{"run", "profile", "--duration", "2s", "--format", "folded"} +
                  shapes(walker + Arguments{"locating"}));
    EXPECT_THAT(result.out, AllOf(HasSubstr("locating"), Not(HasSubstr("locating;locating"))));
  }
}
#endif

// Python makes these for profilers. Only the living process shows what one does.
TEST(Stacks, GoThroughAGeneratedStubThatReturnsAtOnce) {
  for (const Arguments& walker : kWalkers) {
    const Process loader =
        start_stbpf(Arguments{"run", program("stack_marks"), "--format", "json"} +
                    shapes(walker + Arguments{"generated", "stub", "sleep", "100000"}));
    loader.wait_for_output("run_generated");
    EXPECT_THAT(stacks_in(loader.stop()), ElementsAre("leaf middle ? run_generated generate main"));
  }
}

TEST(Stacks, OneThatCannotGoOnHasNoWrongFrameAndIsMarkedAndCounted) {
  for (const Arguments& walker : kWalkers) {
    const Result result = trace(shapes(walker + Arguments{"generated", "unframed", "mark"}));
    EXPECT_THAT(stacks_in(result), ElementsAre("leaf middle ? ...", "leaf middle main"));
    EXPECT_THAT(result.out, HasSubstr(R"("cause":"no_unwind_info")"));
    EXPECT_THAT(result.err, HasSubstr("1 of 2 user stacks is incomplete: 1 in code with neither"));
  }
}

TEST(Stacks, Are500CallsDeepAndCutAt512Frames) {
  for (const Arguments& walker : kWalkers) {
    const Result result = trace(Arguments{"--set", "save=true"} +
                                shapes(walker + Arguments{"deep", "500", "deep", "600"}));
    std::string whole = "leaf ";
    std::string cut = "leaf ";
    for (int depth = 1; depth < 512; ++depth) {
      whole += depth <= 500 ? "recurse " : "";
      cut += "recurse ";
    }
    EXPECT_THAT(stacks_in(result), ElementsAre(whole + "main", cut + "..."));
    EXPECT_THAT(rows_in(result),
                testing::UnorderedElementsAre(Pair(whole + "main", 1), Pair(cut + "...", 1)));
  }
}

// Each is a few bytes in its packet until the loader has walked it, so the packets must be split.
TEST(Stacks, ManyDeepOnesThatTheLoaderWalksAreRecordedInOrder) {
  Arguments steps;
  for (int depth = 400; depth < 440; ++depth) {
    steps = steps + Arguments{"deep-late", std::to_string(depth)};
  }
  ASSERT_TRUE(exited(
      run_stbpf(Arguments{"record", program("stack_marks"), "-o", "trace"} + shapes(steps)), 0));
  const Result result = run_stbpf({"report", "trace", "--format", "json"});
  ASSERT_TRUE(exited(result, 0));
  std::vector<Json> stacks = json_lines(result.out);
  std::erase_if(stacks, [](const Json& line) { return !line.has("frames"); });
  ASSERT_THAT(stacks, SizeIs(40));
  for (size_t index = 0; index < stacks.size(); ++index) {
    EXPECT_THAT(names_of(stacks[index]),
                AllOf(StartsWith("leaf call_late recurse "), testing::EndsWith("recurse main")));
    EXPECT_EQ(stacks[index]["frames"].size(), stacks[0]["frames"].size() + index);
  }
}

TEST(Stacks, ALibraryInThePlaceOfAnotherHasItsOwnFramesAndNames) {
  Arguments steps;
  for (int turn = 0; turn < 3; ++turn) {
    steps = steps + Arguments{"plugin", workload("stacks_small"),
                              "plugin", workload("stacks_large"),
                              "sleep",  "150"};
  }
  const Result result = trace(Arguments{"--set", "save=true"} + dynamic_shapes(steps));
  std::set<std::string> places;
  for (const std::string& line : lines(result.err)) {
    if (line.starts_with("plugin at")) {
      places.insert(line);
    }
  }
  ASSERT_THAT(places, SizeIs(1));
  const std::string small = "small call_plugin main";
  const std::string large = "large call_plugin main";
  EXPECT_THAT(stacks_in(result), ElementsAre(small, large, small, large, small, large));
  EXPECT_THAT(rows_in(result), ElementsAre(Pair(large, 3), Pair(small, 3)));
}

TEST(Stacks, ACorruptTableCostsOnlyItsOwnFilesStacks) {
  std::string image = contents(workload("stacks_large"));
  // Without the nop, the code after the system call would show the frame's size by itself.
  ASSERT_THAT(image, HasSubstr(kIsArm64 ? "\xd4\x1f\x20\x03\xd5" : "\x0f\x05\x90"));
  // DW_CFA_def_cfa_offset 112 becomes an instruction that does not exist.
  const size_t instruction = image.rfind(kIsArm64 ? "\x41\x0e\x70" : "\x44\x0e\x70");
  ASSERT_NE(instruction, std::string::npos);
  image[instruction + 1] = 0x3f;
  write_file("corrupt.so", image);
  const Arguments steps{"plugin", "./corrupt.so", "mark", "sleep", "300"};
  const Result result = trace(dynamic_shapes(steps + steps));
  // The link register still has the caller.
  const std::string cut = kIsArm64 ? "large call_plugin ..." : "large ...";
  EXPECT_THAT(stacks_in(result), ElementsAre(cut, "leaf middle main", cut, "leaf middle main"));
  EXPECT_THAT(result.err, HasSubstr("2 in a file whose unwind table is corrupt"));
}

// Two of these tables fit, and three do not.
TEST(HostStacks, StayWholeWhileTablesGiveWayToEachOther) {
  Arguments steps;
  for (const std::string name : {"./a.so", "./b.so", "./c.so", "./a.so"}) {
    write_file(name, contents(workload("stacks_big")));
    steps = steps + Arguments{"plugin", name, "sleep", "600", "plugin", name, "mark"};
  }
  const std::vector<std::string> stacks = stacks_in(trace(dynamic_shapes(steps)));
  ASSERT_THAT(stacks, SizeIs(12));
  for (size_t index = 0; index < stacks.size(); ++index) {
    EXPECT_EQ(stacks[index], index % 3 == 2 ? "leaf middle main" : "big call_plugin main");
  }
}

#ifdef __aarch64__
// Here the way back is in the Go heap, which is not in the copy of a stack that the loader walks.
TEST(EachMachineStacks, GoFromCIntoTheGoThatCalledItOnceItsTableIsLoaded) {
  const Process loader = start_stbpf({"run", program("stack_marks"), "--format", "json", "--",
                                      workload("stacks_mixed"), "for-ever"});
  loader.wait_for_output("_Cfunc_c_outer");
  const std::string from_c = "getpgid c_inner c_outer runtime.asmcgocall[^ ]* ";
  const std::string to_start = "main.inner main.outer main.main runtime.main runtime.goexit[^ ]*";
  const auto whole =
      testing::MatchesRegex(from_c + "runtime.cgocall main._Cfunc_c_outer[^ ]* " + to_start);
  EXPECT_THAT(stacks_in(loader.stop()),
              AllOf(testing::Contains(whole),
                    Each(testing::AnyOf(whole, testing::MatchesRegex(from_c + "[.]{3}"),
                                        testing::MatchesRegex(".*RawSyscall " + to_start)))));
}
#else
TEST(EachMachineStacks, GoFromCIntoTheGoThatCalledIt) {
  const std::vector<std::string> stacks = stacks_in(trace({"--", workload("stacks_mixed")}));
  const auto reaches_the_start =
      testing::ContainsRegex("main.outer main.main runtime.main runtime.goexit[^ ]*$");
  EXPECT_THAT(stacks, AllOf(SizeIs(4), Each(reaches_the_start)));
  EXPECT_THAT(stacks.back(), HasSubstr("getpgrp c_inner c_outer"));
}
#endif

TEST(EachMachineStacks, OfGoAreWholeInAssemblyThatHasNoFramePointer) {
  for (const std::string& machine : kIsArm64 ? Arguments{"arm64"} : Arguments{"amd64", "386"}) {
    std::vector<std::string> stacks =
        stacks_in(run_stbpf({"run", "profile", "--frequency", "999", "--format", "json", "--",
                             workload("stacks_go_" + machine)}));
    std::erase_if(stacks, [](const auto& stack) {
      return !stack.starts_with(kIsArm64 ? "crypto/sha1.sha1block" : "crypto/sha1.block");
    });
    EXPECT_THAT(stacks, AllOf(Not(testing::IsEmpty()),
                              Each(testing::EndsWith("crypto/sha1.Sum main.inner main.outer "
                                                     "main.main runtime.main runtime.goexit"))))
        << machine;
  }
}

// The loader is stopped while twice as many bytes of stack are copied as can wait for it.
TEST(Stacks, ThoseThatFindNoRoomToWaitForTheLoaderAreMarkedAndCountedAsBacklog) {
  constexpr size_t kStacks = 200;
  std::string steps;
  for (size_t index = 0; index < kStacks; ++index) {
    steps += " deep-late 400";
  }
  const Result result =
      trace({"--", "sh", "-c",
             "kill -STOP $PPID; " + workload("stacks_shapes") + steps + "; kill -CONT $PPID"});
  const std::vector<std::string> stacks = stacks_in(result);
  ASSERT_THAT(stacks, SizeIs(kStacks));
  const std::string& whole = stacks.front();
  ASSERT_THAT(whole, testing::EndsWith("recurse main"));
  size_t incomplete = 0;
  for (const std::string& stack : stacks) {
    if (stack != whole) {
      ASSERT_THAT(stack, testing::EndsWith("..."));
      EXPECT_THAT(whole, StartsWith(stack.substr(0, stack.size() - 3)));
      ++incomplete;
    }
  }
  EXPECT_THAT(result.out, HasSubstr(R"("cause":"backlog")"));
  EXPECT_THAT(result.err, HasSubstr(std::to_string(incomplete) + " taken too fast to be walked"));
}

TEST(Stacks, AreWholeInRawModeAndInAFlightRecorderAndTheirBytesAreInNoTrace) {
  const std::vector<Arguments> ways{{program("stack_marks")},
                                    {program("stack_marks_raw")},
                                    {program("stack_marks"), "--flight-recorder", "1M"}};
  for (const Arguments& way : ways) {
    std::filesystem::remove_all("trace");
    std::filesystem::copy(workload("stacks_shapes"), "gone");
    ASSERT_TRUE(exited(run_stbpf(Arguments{"record", "--no-compress", "-o", "trace"} + way +
                                 Arguments{"--", "./gone", "late", "secret"}),
                       0));
    std::filesystem::remove("gone");
    EXPECT_THAT(stacks_in(run_stbpf({"report", "trace", "--format", "json"})),
                ElementsAre("leaf middle with_secret main"));
    for (const auto& file : std::filesystem::recursive_directory_iterator("trace")) {
      EXPECT_TRUE(file.is_directory() ||
                  contents(file.path()).find("hunter2-on") == std::string::npos)
          << file;
    }
  }
}

#ifdef __x86_64__
TEST(Stacks, AStoredObjectWithNoRoomForTheWalkerStillRuns) {
  const Result result = trace(shapes({"mark"}), "large_frame_abi1");
  EXPECT_THAT(stacks_in(result), ElementsAre(StartsWith("leaf")));
  // Newer kernels give each function a stack of its own.
  EXPECT_TRUE(stacks_in(result).at(0) == "leaf middle main" ||
              result.err.find("follow frame pointers") != std::string::npos);
}
#endif

TEST(SavedStacks, OfManyProcessesAreOneRowThoughTheMapHasRoomForFewer) {
  const uint64_t count = scaled(5000);
  EXPECT_THAT(rows_in(trace(kSave + shapes({"children", std::to_string(count)}))),
              ElementsAre(Pair("leaf middle in_children main", count)));
}

TEST(SavedStacks, AreEqualAfterAnExecThoughTheirAddressesAreNot) {
  const Arguments again{"mark", "exec", workload("stacks_shapes_dynamic")};
  EXPECT_THAT(rows_in(trace(kSave + dynamic_shapes(again + again + Arguments{"mark"}))),
              ElementsAre(Pair("leaf middle main", 3)));
}

TEST(SavedStacks, AreNotCalledUnreadableForBeingLateOrIncomplete) {
  for (const Arguments& walker : kWalkers) {
    const Result result =
        trace(kSave + shapes(walker + Arguments{"generated", "unframed", "mark"}));
    EXPECT_THAT(rows_in(result),
                ElementsAre(Pair("leaf middle ? ...", 1), Pair("leaf middle main", 1)));
    EXPECT_THAT(result.out + result.err, Not(HasSubstr("unreadable")));
  }
}

// Each that is left to the loader is a key of its own, and the map has room for 4096.
TEST(SavedStacks, ThroughGeneratedCodeInAMemfdDoNotFillTheMap) {
  EXPECT_THAT(rows_in(trace(kSave + shapes({"memfd", "10000"}))),
              ElementsAre(Pair("leaf middle ? in_memfd main", 10'000)));
}

TEST(SavedStacks, ThroughAssemblyThatKeepsItsStackPointerElsewhereDoNotFillTheMap) {
  EXPECT_THAT(
      rows_in(trace(kSave + shapes({"realigned", "1", "sleep", "500", "realigned", "9999"}))),
      testing::Contains(Pair("by_register by_stored main", testing::Ge(9999))));
}

TEST(SavedStacks, AMapThatIsFilledByThoseLeftToTheLoaderIsExplained) {
  // With pauses, since those that are lost to a backlog share a key.
  Arguments steps{"late"};
  for (int burst = 0; burst < 12; ++burst) {
    steps = steps + Arguments{"marks", "500", "sleep", "50"};
  }
  const Result result = run_stbpf(Arguments{"run", program("stack_marks")} + kSave + shapes(steps));
  EXPECT_TRUE(exited(result, 3));
  EXPECT_THAT(result.err, AllOf(HasSubstr("was full"), HasSubstr("took a key of its own")));
}

TEST(SavedStacks, OneThatFindsNoLaneIsCounted) {
  const Result result = run_stbpf(Arguments{"run", program("stack_marks"), "--set", "starve=true"} +
                                  kSave + shapes({"marks", "3"}));
  EXPECT_TRUE(exited(result, 3));
  EXPECT_THAT(result.err, HasSubstr("3 stacks were not saved"));
}

TEST(KernelStacks, StartAtTheProbedCodeAndNotInTheTracer) {
  const Result result =
      trace(Arguments{"--set", "kernel=true", "--set", "save=true"} + shapes({"mark"}));
  const auto is_the_kernels = AllOf(HasSubstr(CALL_HANDLER), Not(HasSubstr("bpf_")),
                                    Not(HasSubstr("?")), Not(HasSubstr("__traceiter")));
  EXPECT_THAT(stacks_in(result), ElementsAre(is_the_kernels));
  EXPECT_THAT(rows_in(result), ElementsAre(Pair(is_the_kernels, 1)));
}

TEST(GuestStacks, AreWholeInEveryKindOfKernelProbe) {
  for (const std::string kind : {"kprobe", "fentry", "tracepoint", "tp_btf"}) {
    const std::vector<std::string> stacks = stacks_in(trace(shapes({"mark"}), "stacks_in_" + kind));
    const auto user = std::ranges::find(stacks, "leaf middle main");
    ASSERT_NE(user, stacks.end()) << kind;
    EXPECT_THAT(user[1], AllOf(HasSubstr(CALL_HANDLER), Not(HasSubstr("bpf_")),
                               Not(HasSubstr("perf_trace"))))
        << kind;
  }
}

// One is called through a table, and the other directly.
TEST(GuestStacks, AKprobeAtAFunctionsEntryHasItsCaller) {
  for (const std::string function : {MARK_FUNCTION, "pid_vnr"}) {
    const auto kernel_stack = [&](const std::string& kind) {
      const std::vector<std::string> stacks = stacks_in(trace(
          Arguments{"--attach", "probe=" + function} + shapes({"mark"}), "stacks_in_" + kind));
      const auto user = std::ranges::find(stacks, "leaf middle main");
      return user != stacks.end() ? user[1] : "";
    };
    // A return probe runs in the caller, so there the unwinder needs no help.
    const std::string callers = kernel_stack("kretprobe");
    EXPECT_THAT(callers, HasSubstr(CALL_HANDLER));
    const std::string at_entry = kernel_stack("kprobe");
    EXPECT_EQ(at_entry.substr(at_entry.find(' ') + 1), callers);
  }
}

TEST(GuestStacks, TheKernelsLimitOnDepthIsForItsOwnStacksAlone) {
  // The kernel refuses until it has freed the last program that takes stacks.
  const auto set_limit = [](const std::string& depth) {
    EXPECT_TRUE(eventually([&] {
      return run_shell("echo " + depth + " > /proc/sys/kernel/perf_event_max_stack").status == 0;
    }));
  };
  set_limit("2");
  const Result result = trace(shapes({"mark"}), "stacks_in_kprobe");
  set_limit("127");
  EXPECT_THAT(stacks_in(result), ElementsAre("leaf middle main", testing::EndsWith("...")));
}

// In a copy, so that the probe reaches no other process.
Result probe_copy(const std::string& kind, const Arguments& options, const Arguments& steps) {
  std::filesystem::copy(workload("stacks_shapes"), "shapes",
                        std::filesystem::copy_options::skip_existing);
  return trace(options + Arguments{"--", "./shapes"} + steps, "stacks_in_" + kind);
}

TEST(Stacks, AtAFunctionsEntryHaveItsCaller) {
  for (const Arguments& walker : kWalkers) {
    EXPECT_THAT(stacks_in(probe_copy("uprobe", {"--attach", "probe=./shapes:middle"},
                                     walker + Arguments{"mark"})),
                ElementsAre("middle main", testing::_));
  }
}

TEST(Stacks, InAReturnProbeStartAtTheLineOfTheCall) {
  const std::vector<std::string> source = lines(contents(workload("stacks_shapes.c")));
  const auto call =
      std::ranges::find_if(source, [](const auto& line) { return line.ends_with("the call */"); });
  // With the kernel's own probes, the caller's return address has been replaced too.
  const Arguments both{"--lines", "--attach", "probe=./shapes:leaf", "--attach",
                       "probe=./shapes:middle"};
  for (const Arguments& way : {both, both + Arguments{"--fast-returns"}}) {
    for (const Arguments& walker : kWalkers) {
      const Result result = probe_copy("uretprobe", way, walker + Arguments{"mark"});
      EXPECT_THAT(stacks_in(result), ElementsAre("middle main", testing::_, "main", testing::_));
      EXPECT_EQ(json_lines(result.out).at(0)["frames"][0]["line"].integer(),
                call - source.begin() + 1);
    }
  }
}

}  // namespace
}  // namespace stbpf::test
