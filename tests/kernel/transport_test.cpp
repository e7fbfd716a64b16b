// Every entry is delivered, whole and in order, or counted.
#include <stbpf/wire.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>

#include "formats/base/units.h"
#include "tests/kernel/fixture/talk.h"

namespace stbpf::test {
namespace {

using std::to_string;
using testing::HasSubstr;

// What the step `letters` says.
std::string letters(size_t length) {
  std::string text;
  for (size_t i = 0; i < length; ++i) {
    text += static_cast<char>('a' + (length + i) % 26);
  }
  return text;
}

// The loader may take 64 MiB beyond its buffers.
uint64_t memory_bound() {
  return 64 * kMiB + read_json("stats")["buffer_bytes"].count();
}

class Order : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(By, Order, testing::Values("sequence", "clock"),
                         [](const auto& test) { return test.param; });

TEST_P(Order, FollowsAThreadThatChangesCpuAfterEachEntry) {
  const uint64_t made = in_guest() ? 300 : 2000;
  const Result result = run_stbpf(run_say({"--order", GetParam()}, "hop=" + to_string(made)));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_TRUE(counts(result.out, 1, made));
}

TEST_P(Order, ShowsAQuietCpusEntryInItsPlaceDuringAFlood) {
  const Process loader = start_stbpf(
      run_say({"--order", GetParam()}, "nth-cpu=0 count=1 nth-cpu=1 pace=100 count=-1"));
  loader.wait_for_output("\n5000\n");
  const Result result = loader.stop();
  EXPECT_TRUE(counts(result.out, 1, read_json("stats")["entries"].count()));
}

TEST(SequenceOrder, FollowsThreadsThatTakeTurns) {
  const uint64_t made = scaled(200'000);
  const Result result = run_stbpf(run_say({}, "relay=" + to_string(made)));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_TRUE(counts(result.out, 1, made));
}

TEST(SequenceOrder, NumbersEntriesFromOneAndNamesTheirCpus) {
  const Result result = run_stbpf(run_say({"--format", "json"}, "hop=40"));
  uint64_t sequence = 0;
  std::set<uint64_t> cpus;
  for (const Json& record : json_lines(result.out)) {
    EXPECT_EQ(record["seq"].count(), ++sequence);
    cpus.insert(record["cpu"].count());
  }
  EXPECT_EQ(sequence, 40);
  EXPECT_EQ(cpus.size(), std::min(40UL, std::stoul(run({"nproc"}).out)));
}

// A busy machine can hold up any one try, but not all of them.
TEST(HostLatency, ALoneEntryShowsWithin100Milliseconds) {
  std::string steps;
  for (const char* step : {"1", "2", "3", "4", "5"}) {
    steps.append("await=").append(step).append(" count ");
  }
  const Process loader = start_stbpf(run_say({}, steps + "await=never"));
  Clock::duration best = std::chrono::hours(1);
  for (int step = 1; step <= 5; ++step) {
    const auto start = Clock::now();
    write_file(to_string(step), "");
    loader.wait_for_output(to_string(step) + "\n");
    best = std::min(best, Clock::now() - start);
  }
  EXPECT_LT(best, std::chrono::milliseconds(100));
}

TEST(HostLatency, AnEntryWakesALoaderThatHasDozedOff) {
  const Process loader =
      start_stbpf(run_say({}, "await=1 count await=2 count await=3 count await=never"));
  Clock::duration best = std::chrono::hours(1);
  for (int step = 1; step <= 3; ++step) {
    std::this_thread::sleep_for(std::chrono::milliseconds(800));
    const auto start = Clock::now();
    write_file(to_string(step), "");
    loader.wait_for_output(to_string(step) + "\n");
    best = std::min(best, Clock::now() - start);
  }
  EXPECT_LT(best, std::chrono::milliseconds(100));
}

TEST(ExactBytes, ShortRecordsHaveNoPaddingFromADirtyBuffer) {
  std::string steps = "nth-cpu=0 dirty=200 await=drained dirty=200 await=drained-again";
  std::string expected;
  for (int round = 0; round < 100; ++round) {
    for (size_t length = 0; length <= 17; ++length) {
      steps += " letters=" + to_string(length);
      expected += letters(length);
    }
  }
  const Process loader = start_stbpf(run_say({"--buffer-size", "256K"}, steps));
  loader.wait_for_output(std::string(200 * kKiB, '\xff'));
  write_file("drained", "");
  loader.wait_for_output(std::string(400 * kKiB, '\xff'));
  write_file("drained-again", "");
  const Result result = loader.wait();
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(result.out.substr(400 * kKiB), expected);
}

TEST(ExactBytes, AnEntryOverTheLimitIsLostWholeAndHarmsNoOther) {
  static_assert(STBPF_ENTRY_MAX >= 32 * 1024);
  std::string steps;
  std::string expected;
  // The first record moves the start of the second across a packet.
  for (const size_t before : {1, 8000, STBPF_PACKET_FULL - 40, STBPF_PACKET_FULL}) {
    for (const size_t length :
         {STBPF_ENTRY_MAX - 1, STBPF_ENTRY_MAX, STBPF_ENTRY_MAX + 1, 70'000}) {
      steps += "letters=" + to_string(before) + " letters=" + to_string(length) + " ";
      expected += letters(before) + letters(length <= STBPF_ENTRY_MAX ? length : 0);
    }
  }
  const Result result = run_stbpf(run_say({}, steps + "say=last"));
  EXPECT_TRUE(exited(result, 3));
  EXPECT_TRUE(result.out == expected + "last\n");
  EXPECT_EQ(read_json("stats")["lost"].count(), 8);
  EXPECT_EQ(read_json("stats")["entries"].count(), 25);
}

TEST(ExactBytes, AnUnreadableSourceIsCountedAndLeavesNoMarker) {
  const Result result = run_stbpf(run_say({}, "count unreadable=100 count"));
  EXPECT_TRUE(exited(result, 3));
  EXPECT_EQ(result.out, "1\n2\n");
  EXPECT_TRUE(accounts_for(result.out, 3));
}

TEST_P(Order, LossIsExactWhenTheLoaderIsStopped) {
  const Result result =
      say_to_stopped_loader({"run", program("say"), "--order", GetParam(), "--format", "json"},
                            "width=1000 nth-cpu=0 count=700 nth-cpu=1 count=200");
  EXPECT_TRUE(exited(result, 3));
  std::string text;
  uint64_t lost = 0;
  for (const Json& record : json_lines(result.out)) {
    if (record["kind"].text() == "lost") {
      lost += record["count"].count();
    } else {
      text += bytes_in(record);
      EXPECT_EQ(std::stoul(bytes_in(record)), text.size() / 1000 + lost) << "a loss is misplaced";
    }
  }
  EXPECT_TRUE(accounts_for(text, 900));
  EXPECT_GT(lost, 0);
  EXPECT_EQ(lost, read_json("stats")["lost"].count());
  EXPECT_THAT(result.err, HasSubstr(to_string(lost)));
}

TEST_P(Order, StoppingDuringAFloodInventsNoLossAndNoDuplicate) {
  for (int round = 0; round < 3; ++round) {
    const Process loader = start_stbpf(run_say({"--order", GetParam()}, "count=-1"));
    loader.wait_for_output("\n1000\n");
    const Result result = loader.stop();
    EXPECT_EQ(read_json("stats")["lost"].count(), 0);
    EXPECT_TRUE(counts(result.out, 1, read_json("stats")["entries"].count()));
  }
}

// Reads the output only once the workload has finished. It does not poll: on Linux 7, tasks that
// keep waking preempt each other in the probe, which the kernel then skips.
Result say_to_stalled_reader(const std::string& options, const std::string& steps) {
  return run_shell("mkfifo done; { \"$STBPF\" run '" + program("say") + "' --stats stats " +
                   options + " -- '" + workload("talk") + "' " + steps +
                   " touch=done; echo $? >status; } | cat done -");
}

TEST(Pipes, AStalledReaderLosesNothingAndCostsNoMemory) {
  const uint64_t made = 6000;  // 180 MB
  // An emulated loader cannot even copy at the host's pace.
  const std::string pace = " pace=" + to_string(scaled(4));
  const Result result = say_to_stalled_reader(
      "--buffer-size 16M", "nth-cpu=0 width=30000" + pace + " count=" + to_string(made));
  EXPECT_EQ(contents("status"), "0\n") << result.err;
  EXPECT_TRUE(counts(result.out, 1, made));
  EXPECT_LT(result.peak_memory, memory_bound());
}

TEST(Pipes, WhatIsSpilledGoesToTheDirectoryThatIsNamed) {
  std::filesystem::create_directory("spill");
  const std::string script =
      "\"$STBPF\" run '" + program("say") + "' --spill-dir spill -- sh -c '" + workload("talk") +
      " width=30000 pace=4 count=2000; "
      "until ls -l /proc/$PPID/fd | grep -q /spill/; do sleep 0.05; done; ls spill >names' | "
      "{ until [ -e names ]; do sleep 0.05; done; wc -c; }";
  EXPECT_GT(std::stoul(run_shell(script).out), 32 * kMiB);
  EXPECT_EQ(contents("names"), "");
}

TEST(Pipes, PastTheSpillLimitEntriesAreCounted) {
  const Result result =
      say_to_stalled_reader("--buffer-size 256K --spill-limit 1M", "width=30000 pace=4 count=2000");
  EXPECT_EQ(contents("status"), "3\n") << result.err;
  EXPECT_TRUE(accounts_for(result.out, 2000));
}

TEST(Pipes, AReaderThatLeavesEndsTheRunAndTheCommand) {
  const Result result = run_shell("\"$STBPF\" run '" + program("say") + "' -- '" +
                                  workload("talk") + "' pace=10 count=-1 | head -1");
  EXPECT_EQ(result.out, "1\n");
  EXPECT_THAT(lines(result.err),
              testing::ElementsAre(HasSubstr("the reader of the output has gone, so the command")));
}

TEST(Pipes, AReaderThatLeavesEndsARunWithNothingMoreToSay) {
  const Result result = run_shell("\"$STBPF\" run '" + program("say") + "' -- '" +
                                  workload("talk") + "' count await=never | head -1");
  EXPECT_EQ(result.out, "1\n");
  EXPECT_THAT(lines(result.err),
              testing::ElementsAre(HasSubstr("the reader of the output has gone, so the command")));
}

TEST(RawMode, EachCpusFileHoldsExactlyWhatWasWrittenThere) {
  const Result result = run_stbpf(Arguments{"run", program("say_raw"), "--"} +
                                  talk("nth-cpu=0 count=5000 nth-cpu=1 count=3"));
  EXPECT_TRUE(exited(result, 0));
  const std::vector<std::string> names = names_in("stbpf.out");
  ASSERT_THAT(names,
              testing::ElementsAre(testing::MatchesRegex("cpu[0-9]+\\.raw"),
                                   testing::MatchesRegex("cpu[0-9]+\\.raw"), "metadata.json"));
  EXPECT_TRUE(counts(contents("stbpf.out/" + names[0]), 1, 5000));
  EXPECT_TRUE(counts(contents("stbpf.out/" + names[1]), 5001, 5003));
  EXPECT_EQ(read_json("stbpf.out/metadata.json")["mode"].text(), "raw");
}

TEST(RawMode, LossIsCountedAndLeavesNoMarker) {
  const Result result = say_to_stopped_loader({"run", program("say_raw"), "-o", "dump"},
                                              "width=1000 nth-cpu=0 count=900");
  EXPECT_TRUE(exited(result, 3));
  EXPECT_TRUE(accounts_for(contents("dump/" + names_in("dump").at(0)), 900));
}

void expect_no_loss_in_a_flood(const std::string& name, const std::string& output) {
  const Result result =
      run_stbpf(Arguments{"run", program(name), "-o", output, "--stats", "stats", "--"} +
                talk("rush=12500000"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(read_json("stats")["entries"].count(), 100'000'000);
  EXPECT_LT(result.peak_memory, memory_bound());
}

TEST(HostFlood, AHundredMillionMergedEntriesLoseNothing) {
  expect_no_loss_in_a_flood("eightfold", "/dev/null");
}

TEST(HostFlood, AHundredMillionRawEntriesLoseNothing) {
  expect_no_loss_in_a_flood("eightfold_raw", "dump");
}

TEST(Preemption, AUserProbeHasAnotherStackInEachThread) {
  const Result result = run_stbpf({"run", program("stack_address"), "--attach",
                                   "on_step=" + workload("crowd") + ":take_step", "--",
                                   workload("crowd"), "64", "1"});
  ASSERT_TRUE(exited(result, 0));
  const auto addresses = lines(result.out);
  EXPECT_EQ(std::set(addresses.begin(), addresses.end()).size(), 64U);
}

TEST(Preemption, SixtyFourThreadsOnAUprobeStayWholeAndInOrder) {
  constexpr uint64_t kThreads = 64;
  constexpr uint64_t kSteps = 1000;
  const Result result =
      run_stbpf({"run", program("crowd"), "--attach", "on_step=" + workload("crowd") + ":take_step",
                 "--", workload("crowd"), to_string(kThreads), to_string(kSteps)});
  ASSERT_TRUE(exited(result, 0));

  struct Step {
    uint64_t thread;
    uint64_t number;
    uint64_t finished;  // how many had ended before this one began
  };
  std::array<uint64_t, kThreads> next{};
  uint64_t position = 0;
  for (std::string_view rest = result.out; !rest.empty(); ++position) {
    ASSERT_GE(rest.size(), sizeof(Step));
    const auto step = load<Step>(as_bytes(rest).data());
    ASSERT_EQ(step.number, next.at(step.thread)++);
    ASSERT_GE(position, step.finished);
    std::string whole(as_text(bytes_of(step)));
    whole += std::string(step.number % 200, static_cast<char>(step.thread)) + whole;
    ASSERT_TRUE(rest.starts_with(whole)) << "entry " << position << " is torn";
    rest.remove_prefix(whole.size());
  }
  EXPECT_EQ(position, kThreads * kSteps);
}

}  // namespace
}  // namespace stbpf::test
