// Hosts that make tracing hard, and runs that last.
#include <fmt/format.h>
#include <sys/syscall.h>

#include <algorithm>
#include <set>

#include "formats/base/units.h"
#include "tests/kernel/fixture/system.h"
#include "tests/kernel/fixture/talk.h"

namespace stbpf::test {
namespace {

using std::to_string;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<uint64_t> cpus_in(const std::string& json) {
  std::vector<uint64_t> cpus;
  for (const Json& record : json_lines(json)) {
    cpus.push_back(record["cpu"].count());
  }
  return cpus;
}

TEST(GuestCpus, ASparseListIsTraced) {
  const Setting one = set_online(1, false);
  const Setting six = set_online(6, true);
  const Result result =
      run_stbpf(run_say({"--format", "json"}, "cpu=6 count cpu=0 count cpu=3 count"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_THAT(cpus_in(result.out), ElementsAre(6, 0, 3));
}

// Entries made just as a CPU comes online may be counted as lost. Once the loader's main thread
// waits again it has dealt with that, and then 500 entries, which fill three packets, must all
// come.
constexpr const char* kOnceOnline =
    "await=online cpu=5 count=500 await=seen count await=settled count=500";

void expect_cpu_is_traced(const Process& loader, uint64_t made_before) {
  write_file("online", "");
  loader.wait_for_output(to_string(made_before + 500) + " ");
  write_file("seen", "");
  loader.wait_for_output(to_string(made_before + 501) + " ");
  EXPECT_TRUE(eventually([&] {
    return contents(fmt::format("/proc/{}/syscall", loader.pid()))
        .starts_with(to_string(SYS_ppoll) + " ");
  }));
  write_file("settled", "");
  const std::string out = loader.wait().out;
  EXPECT_TRUE(accounts_for(out, made_before + 1001));
  EXPECT_TRUE(counts(out.substr(0, made_before * 100), 1, made_before));
  EXPECT_TRUE(counts(out.substr(out.size() - 50'000), made_before + 502, made_before + 1001));
}

TEST(GuestCpus, OneThatGoesOffAndOnKeepsItsEntriesAndIsTracedAgain) {
  const Setting five = set_online(5, true);
  const Process loader = start_stbpf(run_say(
      {}, std::string("width=100 touch=started await=go cpu=5 count=500 cpu=0 touch=left ") +
              kOnceOnline));
  ASSERT_TRUE(eventually([] { return exists("started"); }));
  loader.pause();
  write_file("go", "");
  ASSERT_TRUE(eventually([] { return exists("left"); }));
  five.set("0");
  loader.resume();
  loader.wait_for_output("\n500 ");
  five.set("1");
  expect_cpu_is_traced(loader, 500);
}

TEST(GuestCpus, OneThatComesOnlineDuringARunIsTraced) {
  const Process loader = start_stbpf(run_say({}, std::string("width=100 ") + kOnceOnline));
  const Setting five = set_online(5, true);
  expect_cpu_is_traced(loader, 0);
}

uint64_t free_memory() {
  const std::string text = contents("/proc/meminfo");
  return std::stoul(text.substr(text.find("MemFree:") + 8)) * kKiB;
}

TEST(ManyCpus, FourOnlineOfManyPossibleStayWithinTheMemoryTotal) {
  const uint64_t before = free_memory();
  const Process loader = start_stbpf(run_say({}, "hop=100 await=measured"));
  loader.wait_for_output("\n100\n");
  EXPECT_LT(before - free_memory(), 512 * kMiB);
  write_file("measured", "");
  const Result result = loader.wait();
  EXPECT_TRUE(exited(result, 0));
  EXPECT_TRUE(counts(result.out, 1, 100));
  EXPECT_LE(read_json("stats")["buffer_bytes"].count(), 512 * kMiB);
}

TEST(ManyCpus, TheHighestIsTraced) {
  const Setting highest = set_online(127, true);
  const Result result = run_stbpf(run_say({"--format", "json"}, "cpu=127 count cpu=0 count"));
  EXPECT_THAT(cpus_in(result.out), ElementsAre(127, 0));
}

const std::vector<int> tracing_capabilities{CAP_BPF, CAP_PERFMON};
constexpr const char* kParanoia = "/proc/sys/kernel/perf_event_paranoid";

TEST(GuestRights, BpfAndPerfmonAreEnough) {
  const Setting paranoia(kParanoia, "2");
  const Result result = run_stbpf_as_nobody(run_say({}, "fork count=3"), tracing_capabilities);
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(result.out, "1\n2\n3\n");
}

TEST(GuestRights, TheyAreEnoughForARunningProcess) {
  const Setting paranoia(kParanoia, "2");
  const Process target(talk("await=ready count"));
  const Result result = run_stbpf_as_nobody(
      {"run", program("say"), "--ready-file", "ready", "--pid", to_string(target.pid())},
      tracing_capabilities);
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(result.out, "1\n");
}

TEST(GuestRights, DebiansStricterParanoiaIsNamed) {
  const Setting paranoia(kParanoia, "3");
  for (const Arguments& command : {run_say({}, "count"), Arguments{"doctor"}}) {
    const Result result = run_stbpf_as_nobody(command, tracing_capabilities);
    EXPECT_TRUE(exited(result, 1));
    EXPECT_THAT(result.out + result.err, HasSubstr("perf_event_paranoid"));
  }
}

TEST(Rights, WhatIsMissingIsNamedAndNothingHappens) {
  const Result none = run_stbpf_as_nobody(run_say({"-o", "out"}, "touch=started"), {});
  EXPECT_TRUE(exited(none, 1));
  EXPECT_THAT(none.err, HasSubstr("CAP_BPF"));
  const Result some = run_stbpf_as_nobody(run_say({"-o", "out"}, "touch=started"), {CAP_BPF});
  EXPECT_TRUE(exited(some, 1));
  EXPECT_THAT(some.err, HasSubstr("CAP_PERFMON"));
  EXPECT_FALSE(exists("started"));
  EXPECT_FALSE(exists("out"));
}

TEST(Rights, AnotherUserForTheCommandNeedsMoreAndNothingHappens) {
  const Result result =
      run_stbpf_as_nobody(run_say({"-o", "out", "--user", "root"}, "count"), tracing_capabilities);
  EXPECT_TRUE(exited(result, 1));
  EXPECT_THAT(result.err, HasSubstr("CAP_SETUID"));
  EXPECT_FALSE(exists("out"));
}

TEST(GuestMemory, ALowLockLimitShrinksTheBuffersAndSaysSo) {
  const Setting paranoia(kParanoia, "2");
  const Result result = run_stbpf_as_nobody(run_say({}, "hop=9"), tracing_capabilities, 64 * kKiB);
  EXPECT_TRUE(exited(result, 0));
  EXPECT_TRUE(counts(result.out, 1, 9));
  EXPECT_THAT(result.err, HasSubstr("ulimit -l"));
}

TEST(GuestMemory, ALowLockLimitLeavesRoomToWatchOverAnFexitProbe) {
  const Setting paranoia(kParanoia, "2");
  const Result result = run_stbpf_as_nobody(
      {"run", "-e", "kernel:hrtimer_nanosleep", "--show", "result", "--", "sleep", "0.01"},
      tracing_capabilities, 0);
  EXPECT_TRUE(exited(result, 0));
  EXPECT_THAT(result.out, HasSubstr("result=0"));
}

Result run_with_available_memory(uint64_t available, const Arguments& arguments) {
  write_file("meminfo",
             "MemTotal: 999999 kB\nMemAvailable:    " + to_string(available / kKiB) + " kB\n");
  return run(Arguments{"unshare", "-m", "sh", "-c", "mount --bind meminfo /proc/meminfo && \"$@\"",
                       "sh", stbpf_binary()} +
             arguments);
}

TEST(Memory, BuffersThatWouldNotFitShrinkAndSaySo) {
  const Result result =
      run_with_available_memory(16 * kMiB, run_say({"--buffer-size", "64M"}, "hop=9"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_TRUE(counts(result.out, 1, 9));
  EXPECT_THAT(result.err, HasSubstr("only 16 MiB of memory"));
  EXPECT_LT(read_json("stats")["buffer_bytes"].count(), 16 * kMiB);
}

TEST(Memory, ByDefaultACaptureTakesAtMostATenthOfWhatIsAvailable) {
  for (const Arguments& what : {Arguments{program("say_raw")}, {"payload", "--set", "fd=77"}}) {
    const Arguments command = Arguments{"run", "--stats", "stats"} + what + Arguments{"--", "true"};
    EXPECT_TRUE(exited(run_with_available_memory(400 * kMiB, command), 0));
    EXPECT_LE(read_json("stats")["buffer_bytes"].count(), 40 * kMiB);
  }
}

TEST(GuestMemory, ALimitThatLeavesNoRoomIsNamed) {
  const Setting paranoia(kParanoia, "2");
  const Setting allowance("/proc/sys/kernel/perf_event_mlock_kb", "0");
  const Result result = run_stbpf_as_nobody(run_say({}, "touch=started"), tracing_capabilities, 0);
  EXPECT_TRUE(exited(result, 1));
  EXPECT_THAT(result.err, HasSubstr("ulimit -l"));
  EXPECT_FALSE(exists("started"));
}

TEST(GuestWithoutBtf, IsToldToPassAFileWhichThenWorks) {
  write_file("kernel.btf", contents("/sys/kernel/btf/vmlinux"));
  const Launch hidden = with_tmpfs("/sys/kernel/btf", "4k");
  const Result refused = run_stbpf(run_say({}, "touch=started"), hidden);
  EXPECT_TRUE(exited(refused, 1));
  EXPECT_THAT(refused.err, HasSubstr("--btf"));
  EXPECT_FALSE(exists("started"));
  EXPECT_THAT(run_stbpf({"doctor"}, hidden).out, ContainsRegex("NO +kernel BTF.*--btf FILE"));

  const Result result =
      run_stbpf(run_say({"--btf", "kernel.btf", "--annotate"}, "fork say=hello"), hidden);
  EXPECT_TRUE(exited(result, 0));
  EXPECT_THAT(result.out, ContainsRegex("talk.*hello"));
}

TEST(GuestDoctor, FindsEveryKernelFeatureAndNoCompiler) {
  const Result result = run_stbpf({"doctor"});
  EXPECT_TRUE(exited(result, 0));
  std::vector<std::string> missing = lines(result.out);
  std::erase_if(missing, [](const std::string& line) { return !line.starts_with("NO"); });
  EXPECT_THAT(missing, ElementsAre(HasSubstr("clang"))) << result.out;
  EXPECT_THAT(result.out, ContainsRegex("yes +kprobes"));
}

TEST(GuestDoctor, SaysWhatTwoCapabilitiesLeaveOut) {
  const Setting paranoia(kParanoia, "2");
  const Result result = run_stbpf_as_nobody({"doctor"}, tracing_capabilities, 64 * kKiB);
  EXPECT_TRUE(exited(result, 0));
  for (const std::string feature : {"locked memory", "tracefs", "kernel symbols"}) {
    EXPECT_THAT(result.out, ContainsRegex("NO +" + feature));
  }
}

TEST(Doctor, NamesTheMissingRightsAndFails) {
  const Result result = run_stbpf_as_nobody({"doctor"}, {});
  EXPECT_TRUE(exited(result, 1));
  EXPECT_THAT(result.out, HasSubstr("lacks CAP_BPF and CAP_PERFMON"));
  EXPECT_THAT(result.out, Not(HasSubstr("kprobes")));
}

Arguments record(const Arguments& programs_and_options, const std::string& steps) {
  return Arguments{"record"} + programs_and_options +
         Arguments{"-o", "trace", "--stats", "stats", "--"} + talk(steps);
}

// The text of a trace, which must be complete.
std::string report(const std::string& trace) {
  const Result result = run_stbpf({"report", trace});
  EXPECT_TRUE(exited(result, 0)) << trace;
  return result.out;
}

uint64_t bytes_under(const std::string& directory) {
  uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  }
  return bytes;
}

// A snapshot is whole once it can be reported.
void await_snapshot(const std::string& trace, const std::string& text) {
  ASSERT_TRUE(eventually([&] {
    return exists(trace) && run_stbpf({"report", trace}).out.find(text) != std::string::npos;
  }));
}

TEST(FlightRecorder, KeepsTheNewestHistoryOffTheDiskUntilASignalAndGoesOn) {
  const Process loader =
      start_stbpf(record({program("say"), "--flight-recorder", "256K"},
                         "nth-cpu=0 width=100 count=20000 touch=said await=saved count=100"));
  ASSERT_TRUE(eventually([] { return exists("said"); }));
  EXPECT_LT(bytes_under("trace"), 16 * kKiB);
  loader.signal(SIGUSR2);
  await_snapshot("trace/1", "\n20000 ");
  write_file("saved", "");
  EXPECT_TRUE(exited(loader.wait(), 0));
  EXPECT_EQ(read_json("stats")["lost"].count(), 0);

  const std::string first = report("trace/1");
  EXPECT_GT(first.size(), 128 * kKiB);
  EXPECT_LT(first.size(), 512 * kKiB);
  EXPECT_TRUE(counts(first, numbers_in(first).at(0), 20000));
  const std::string last = report("trace/2");
  EXPECT_TRUE(counts(last, numbers_in(last).at(0), 20100));
}

TEST(FlightRecorder, ASnapshotHoldsItsTriggerThoughAFloodFollows) {
  const Result result =
      run_stbpf(record({program("say"), program("answer"), "--flight-recorder", "256K"},
                       "count=3 ask-snapshot width=1000 count=3000"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_THAT(report("trace/1"), HasSubstr("1\nheard\n2\nheard\n3\nheard\ntrigger\n"));
}

TEST(FlightRecorder, SaysFromWhenASnapshotHoldsEveryCpusEntries) {
  const Result result = run_stbpf(record({program("say"), "--flight-recorder", "256K"},
                                         "nth-cpu=0 count=3 nth-cpu=1 width=100 count=9997"));
  const Json stats = read_json("stats");
  EXPECT_EQ(stats["entries"].count() + stats["overwritten"].count(), 10000);

  const size_t option = result.err.find("--since ");
  ASSERT_NE(option, std::string::npos) << result.err;
  const std::string since =
      result.err.substr(option + 8, result.err.find("s ", option) - option - 7);
  const std::string whole = run_stbpf({"report", "trace/1", "--since", since}).out;
  EXPECT_TRUE(counts(whole, numbers_in(whole).at(0), 10000));
  EXPECT_EQ(report("trace/1"), "1\n2\n3\n" + whole);
}

TEST(FlightRecorder, AStormOfTriggersIsCoalescedAndCounted) {
  const Result result =
      run_stbpf(record({program("say"), "--flight-recorder", "256K"}, "ask-snapshot=5000"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_THAT(names_in("trace"), ElementsAre("1", "2"));
  EXPECT_EQ(read_json("stats")["snapshots_suppressed"].count(), 4999);
}

TEST(HostFlightRecorder, SavesNoMoreSnapshotsForAProgramThanItsLimit) {
  const Process loader = start_stbpf(record({program("say"), "--flight-recorder", "256K",
                                             "--snapshot-interval", "0", "--snapshot-limit", "1"},
                                            "count=1 ask-snapshot await=saved ask-snapshot"));
  await_snapshot("trace/1", "1\n");
  write_file("saved", "");
  EXPECT_TRUE(exited(loader.wait(), 0));
  EXPECT_THAT(names_in("trace"), ElementsAre("1", "2"));
  EXPECT_EQ(read_json("stats")["snapshots_suppressed"].count(), 1);
}

TEST(Rotation, BoundsTheDiskAndThePiecesReadAsOneOrAlone) {
  // On one CPU, so that the oldest piece has no holes at its start.
  const Result result = run_stbpf(
      record({program("say"), "--rotate", "1M,3"}, "nth-cpu=0 width=1000 pace=20 count=12000"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(read_json("stats")["entries"].count(), 12000);
  EXPECT_LT(bytes_under("trace"), 4 * kMiB);

  const std::string whole = report("trace");
  EXPECT_GT(whole.size(), kMiB);
  EXPECT_TRUE(counts(whole, numbers_in(whole).at(0), 12000));
  std::set<uint64_t> in_pieces;
  for (const auto& piece : std::filesystem::directory_iterator("trace")) {
    if (piece.is_directory()) {
      std::ranges::copy(numbers_in(report(piece.path())),
                        std::inserter(in_pieces, in_pieces.end()));
    }
  }
  EXPECT_EQ(in_pieces.size(), numbers_in(whole).size());
  EXPECT_EQ(read_json("stats")["pieces"].count() - read_json("stats")["pieces_removed"].count(), 3);
}

TEST(Rotation, SaysFromWhenTheOldestPieceHasEveryCpusEntries) {
  std::string steps = "width=1000";
  for (int turn = 0; turn < 100; ++turn) {
    steps += " nth-cpu=0 count=3 nth-cpu=1 count=2";
  }
  EXPECT_TRUE(exited(run_stbpf(record({program("say"), "--rotate", "64K,99"}, steps)), 0));
  EXPECT_THAT(run_stbpf({"report", "trace"}).err, Not(HasSubstr("piece")));

  size_t uneven = 0;
  for (int piece = 1; std::filesystem::exists(fmt::format("trace/{}", piece + 1)); ++piece) {
    std::filesystem::remove_all(fmt::format("trace/{}", piece));
    Result result = run_stbpf({"report", "trace"});
    constexpr std::string_view kWords = "some CPUs' entries before ";
    if (const size_t words = result.err.find(kWords); words != std::string::npos) {
      ++uneven;
      const std::string rest = result.err.substr(words + kWords.size());
      result = run_stbpf({"report", "trace", "--since", rest.substr(0, rest.find(','))});
    }
    EXPECT_TRUE(result.out.empty() || counts(result.out, numbers_in(result.out).at(0), 500));
  }
  EXPECT_GT(uneven, 0);
}

}  // namespace
}  // namespace stbpf::test
