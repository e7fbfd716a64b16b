// The bundled programs against the counts that a workload keeps itself (workloads/counted.c).

#include <fmt/format.h>
#include <netinet/in.h>
#include <unistd.h>

#include <thread>

#include "tests/kernel/fixture/new_kernels.h"
#include "tests/kernel/fixture/system.h"
#include "tests/kernel/programs_fixture.h"
#include "tests/kernel/skipped_probes.h"

namespace stbpf::test {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;
using testing::StartsWith;

Arguments counted(const Arguments& work, const std::string& name = "counted") {
  return Arguments{workload(name)} + work;
}

Result run_json(const Arguments& options, const Arguments& command) {
  return with_no_probe_skipped([&] {
    return run_stbpf(Arguments{"run", "--format", "json", "--stats", "stats"} + options +
                     Arguments{"--"} + command);
  });
}

// The rows of a summary that have the function in a stack.
std::vector<Json> rows_with(const Result& result, const std::string& summary,
                            const std::string& function) {
  std::vector<Json> rows = named(json_lines(result.out), summary);
  std::erase_if(rows, [&](const Json& row) {
    return row.dump().find(fmt::format(R"("symbol":"{}")", function)) == std::string::npos;
  });
  return rows;
}

uint64_t sum(const std::vector<Json>& rows, const std::string& field) {
  uint64_t total = 0;
  for (const Json& row : rows) {
    total += field_of(row, field).value().count();
  }
  return total;
}

// The workload prints what it has leaked, and fails if an allocator behaves otherwise than it
// should.
void expect_its_own_leaks(const Arguments& command) {
  const Result result = run_json({"memleak"}, command);
  ASSERT_TRUE(exited(result, 0));
  EXPECT_EQ(read_json("stats")["command_status"].integer(), 0);
  Texts ours;
  Texts its_own;
  for (const std::string& line : lines(result.err)) {
    if (line.starts_with("by_")) {
      const std::string function = its_own.emplace_back(line).substr(0, line.find(' '));
      const std::vector<Json> rows = rows_with(result, "outstanding", function);
      ours.push_back(fmt::format("{} {} {}", function, sum(rows, "bytes"), sum(rows, "blocks")));
    }
  }
  EXPECT_EQ(its_own.size(), 11);
  EXPECT_EQ(ours, its_own);
  EXPECT_THAT(columns(named(json_lines(result.out), "outstanding"), {"blocks"}), Each(Not("0")));
}

TEST(Memleak, GivesWhatEachAllocatorHasLeftOutstanding) {
  expect_its_own_leaks(counted({"leak"}));
}

TEST(HostMemleak, FollowsTheSystemsLibraryAndA32BitOne) {
  expect_its_own_leaks(counted({"leak"}, "counted_dynamic"));
  expect_its_own_leaks(counted({"leak"}, "counted32"));
}

TEST(HostMemleak, FollowsJemallocAndItsOwnFunctions) {
  const Result result =
      run_json({"memleak"}, {"env", "LD_PRELOAD=libjemalloc.so.2", "python3", "-c", R"(
from ctypes import CDLL, c_void_p
library = CDLL(None)
library.mallocx.restype = c_void_p
block = lambda size: c_void_p(library.mallocx(size, 0))
block(7000001)
library.rallocx(block(7000010), 7000100, 0)
library.dallocx(block(7001000), 0)
library.sdallocx(block(7010000), 7010000, 0)
library.malloc(7100000))"});
  ASSERT_TRUE(exited(result, 0));
  std::vector<Json> large = named(json_lines(result.out), "outstanding");
  std::erase_if(large, [](const Json& row) { return sum({row}, "bytes") < 7'000'000; });
  EXPECT_EQ(sum(large, "bytes"), 21'100'101);
  EXPECT_EQ(sum(large, "blocks"), 3);
}

TEST(HostMemleak, LeavesOutWhatAnExecHasFreed) {
  const Result result = run_json({"memleak"}, counted({"exec"}));
  ASSERT_TRUE(exited(result, 0));
  EXPECT_THAT(result.out, Not(HasSubstr("by_malloc")));
}

TEST(HostMemleak, FollowsAProcessWhoseFirstThreadHasEnded) {
  const Process target({"/usr/bin/python3", "-uc", R"(
import ctypes, threading, time
libc = ctypes.CDLL(None)
def leak():
    while "zombie" not in open("/proc/self/status").read():
        time.sleep(0.01)
    print("alone")
    while libc.malloc(12345) or True:
        time.sleep(0.01)
threading.Thread(target=leak).start()
libc.pthread_exit(None))"});
  target.wait_for_output("alone");
  const Result result = run_stbpf({"run", "memleak", "--format", "json", "--set", "min_size=12345",
                                   "-d", "500ms", "--pid", std::to_string(target.pid())});
  ASSERT_TRUE(exited(result, 0));
  const std::vector<Json> rows = rows_with(result, "outstanding", "ffi_call");
  EXPECT_GT(sum(rows, "blocks"), 0);
  EXPECT_EQ(sum(rows, "bytes"), 12345 * sum(rows, "blocks"));
}

TEST(HostLocks, CountsTheWaitsThatSlept) {
  for (const std::string name : {"counted", "counted32"}) {
    const Result result = run_json({"locks"}, counted({"futex"}, name));
    ASSERT_TRUE(exited(result, 0));
    const Texts said = lines(result.err);
    const std::vector<Json> timed = rows_with(result, "lock_waits", "wait_until_timeout");
    ASSERT_THAT(columns(timed, {"count", "lock"}), ElementsAre("7 " + said.at(0)));
    EXPECT_GE(sum(timed, "time"), 35 * kMillisecond);
    EXPECT_LE(sum(timed, "time"), std::stoull(said.at(1)));
    EXPECT_EQ(sum(rows_with(result, "lock_waits", "wait_until_woken"), "count"), 5);
    EXPECT_THAT(result.out, Not(HasSubstr("never_wait")));
  }
}

// A process whose two threads are both asleep.
Process hung_process() {
  Process process(counted({"hang"}, in_guest() ? "counted" : "counted_dynamic"));
  const std::string tasks = fmt::format("/proc/{}/task/", process.pid());
  EXPECT_TRUE(eventually([&] {
    std::string places;
    for (const std::string& task : names_in(tasks)) {
      places += contents(tasks + task + "/wchan");
    }
    return places.find("pipe") != std::string::npos && places.find("futex") != std::string::npos;
  }));
  return process;
}

// The run lasts for 300 ms or more, and then `ends` it.
void expect_whole_waits(const Arguments& options,
                        const std::function<void(const Process&, const Process&)>& ends) {
  const Process hung = hung_process();
  const std::string pid = std::to_string(hung.pid());
  const Clock::time_point start = Clock::now();
  const Process stbpf =
      start_stbpf(Arguments{"run", "offcpu", "locks", "--format", "json", "--pid", pid} + options);
  std::this_thread::sleep_for(std::chrono::milliseconds(400));
  ends(hung, stbpf);
  const Result result = stbpf.wait();
  const uint64_t most = (Clock::now() - start) / std::chrono::nanoseconds(1);
  ASSERT_TRUE(exited(result, 0));
  for (const auto& [summary, function, thread] : {std::tuple("waits", "stuck_in_read", ""),
                                                  {"waits", "stuck_on_mutex", "locker"},
                                                  {"lock_waits", "stuck_on_mutex", "locker"}}) {
    const std::vector<Json> rows = rows_with(result, summary, function);
    ASSERT_FALSE(rows.empty()) << function << result.out;
    EXPECT_THAT(columns({rows[0]}, {"pid", "count", "comm"}),
                ElementsAre(StartsWith(fmt::format("{} 1 {}", pid, thread))));
    EXPECT_THAT(columns(rows, {"process"}), Each(StartsWith("counted")));
    EXPECT_GE(sum(rows, "time"), 300 * kMillisecond);
    EXPECT_LE(sum(rows, "time"), most);
  }
  EXPECT_THAT(rows_with(result, "waits", "stuck_in_read").at(0).dump(),
              ContainsRegex("pipe_read.*\"main\"|\"main\".*pipe_read"));
}

void stop_tracing(const Process& /*hung*/, const Process& stbpf) {
  stbpf.signal(SIGINT);
}

void end_the_hang(const Process& hung, const Process& /*stbpf*/) {
  hung.send("x");
}

TEST(Waits, OfThreadsThatHangForTheWholeRunAreCountedWithTheirStacks) {
  expect_whole_waits({}, stop_tracing);
}

TEST(HostWaits, ThatBeganBeforeTheRunCountFromItsStart) {
  expect_whole_waits({}, end_the_hang);
  expect_whole_waits({"--set", "min_duration=100ms"}, end_the_hang);
}

TEST(HostWaits, WhoseStacksWerePutOffGetThemAtTheEnd) {
  expect_whole_waits({"--set", "min_duration=100ms"}, stop_tracing);
}

TEST(Offcpu, CountsOnlyLongWaitsWithOrWithoutAProbeWhereTheyEnd) {
  const Arguments options{"offcpu", "--set", "min_duration=390ms", "--set", "preempted=false"};
  const Arguments neither{"--attach", "on_resume=sched_kthread_stop"};
  using Ways = std::vector<Arguments>;
  for (const Arguments& more : in_guest() ? Ways{Arguments{}} : Ways{Arguments{}, neither}) {
    const Result result = run_json(options + more, counted({"naps"}));
    ASSERT_TRUE(exited(result, 0));
    const std::vector<Json> rows = rows_with(result, "waits", "long_nap");
    EXPECT_EQ(sum(rows, "count"), 1) << result.out;
    EXPECT_THAT(result.out, HasSubstr("do_nanosleep"));
    // Kernels without the tracepoint sched_exit_tp need the kprobe.
    EXPECT_TRUE(!in_guest() || kernel_is_at_least(6, 15) ||
                result.out.find("finish_task_switch") != std::string::npos);
    EXPECT_THAT(result.out, Not(HasSubstr("short_naps")));
  }
}

TEST(HostOffcpu, NamesTheFirstFewOfManyShortProcesses) {
  const Result result = run_json({"offcpu", "--set", "preempted=false"}, counted({"brood"}));
  const std::vector<Json> rows = rows_with(result, "waits", "do_nanosleep");
  const Texts pids = columns(rows, {"pid"});
  EXPECT_EQ(sum(rows, "count"), 40);
  EXPECT_THAT(pids, Contains("0"));
  EXPECT_GE(pids.size(), 4);
}

TEST(HostSched, CountsTheSwitchesAtWhichNoProbeRan) {
  const Result result = run_stbpf(
      Arguments{"run", program("skipped_switches"), "--stats", "stats", "--"} + counted({"naps"}));
  const uint64_t missed = read_json("stats")["missed"].count();
  const Texts seen = lines(result.out);
  EXPECT_TRUE(exited(result, 3));
  EXPECT_GE(missed, 10);
  EXPECT_EQ(std::ranges::count(seen, "in") + missed, std::ranges::count(seen, "out") - 1);
}

// The probe is sent to a tracepoint that no target comes to.
TEST(HostSched, CountsTheWakeUpsAtWhichNoProbeRan) {
  for (const std::string name : {"sched", "runqueue"}) {
    const Result result =
        run_json({name, "--attach", "on_wakeup=sched_kthread_stop"}, {workload("known"), "naps"});
    EXPECT_TRUE(exited(result, 3));
    EXPECT_GE(read_json("stats")["missed"].integer(), std::stoi(result.err)) << name;
  }
}

TEST(Filetop, GivesTheBytesAndCallsOfEachFile) {
  const std::string here = std::filesystem::current_path();
  const std::string name(100, 'd');
  const std::string deep = fmt::format("{0}/{0}/{0}/deep", name);
  for (const std::string& size : in_guest() ? Texts{"counted"} : Texts{"counted", "counted32"}) {
    const Result result = run_json({"filetop"}, counted({"files"}, size));
    ASSERT_TRUE(exited(result, 0));
    const std::vector<Json> rows = named(json_lines(result.out), "files");
    EXPECT_THAT(columns(rows, {"path", "bytes", "read", "reads", "written", "writes", "syncs"}),
                ElementsAre(here + "/data 2500 1400 4 1100 3 1", here + "/copy 300 0 0 300 1 0",
                            "..." + deep.substr(deep.size() - 252) + " 7 0 0 7 1 0"));
    EXPECT_THAT(columns(rows, {"time"}), Each(Not("0")));
  }
}

TEST(HostFiletop, CountsDevicesWhenAsked) {
  const Result result = run_json({"filetop", "--set", "devices=true"}, counted({"files"}));
  const Texts rows = columns(named(json_lines(result.out), "files"), {"path", "written"});
  EXPECT_THAT(rows, Contains("/dev/null 20"));
  EXPECT_EQ(rows.size(), 4);
}

// A step that the host's kernel ran no probe for is counted instead.
void expect_steps(const Arguments& work, const Texts& steps) {
  const Result result = run_json({"tcp"}, counted(work));
  Texts seen;
  for (const Json& step : json_lines(result.out)) {
    const bool is_end = step["fields"]["step"].text() == "closed";
    seen.push_back(columns({step}, is_end ? Texts{"step", "sent", "received"} : Texts{"step"})[0]);
  }
  EXPECT_EQ(seen.size() + missed_by(result), steps.size());
  EXPECT_THAT(steps, IsSupersetOf(seen));
}

TEST(HostTcp, GivesEveryStepOfASocketThatConnectsToItself) {
  expect_steps({"self"}, {"connected", "closed 5 5"});
}

// A host may have MPTCP switched off.
TEST(GuestTcp, GivesEveryStepWithMultipathAtEitherEnd) {
  const std::string multipath = std::to_string(IPPROTO_MPTCP);
  for (const std::string& client : Texts{multipath, "0"}) {
    expect_steps({"connect", client, multipath},
                 {"connected", "accepted", "closed 5 0", "closed 0 5"});
  }
}

// The workload's 10 I/Os, in a cgroup that allows 10 a second.
Result trace_under_limit(const Arguments& options, const std::string& limits = "riops=10 wiops=10",
                         const std::string& work = "exec " + workload("known") + " disk") {
  write_file("/sys/fs/cgroup/cgroup.subtree_control", "+io");
  const std::string group = "/sys/fs/cgroup/limited";
  std::filesystem::create_directory(group);
  write_file(group + "/io.max", lines(contents("/sys/block/nvme0n1/dev")).at(0) + " " + limits);
  Result result = run_json(Arguments{"blockio"} + options,
                           {"sh", "-c", fmt::format("echo $$ >{}/cgroup.procs; {}", group, work)});
  write_file(group + "/io.max", lines(contents("/sys/block/nvme0n1/dev")).at(0) + " wbps=max");
  EXPECT_TRUE(eventually([&] { return rmdir(group.c_str()) == 0; }));
  write_file("/sys/fs/cgroup/cgroup.subtree_control", "-io");
  return result;
}

TEST(GuestBlockio, GivesWhatALimitHeldBackWithTheTimeThatItDid) {
  const Result result = trace_under_limit({});
  ASSERT_TRUE(exited(result, 0));
  const std::vector<Json> all = named(json_lines(result.out), "io");
  const Texts seen = columns(all, {"comm", "operation", "size"});
  EXPECT_THAT(seen, Contains("known write 12288").Times(8));
  EXPECT_THAT(seen, Contains("known read 49152").Times(2));
  EXPECT_GE(sum(all, "held"), 200 * kMillisecond);
  EXPECT_GT(sum(all, "duration"), sum(all, "held"));
}

TEST(GuestBlockio, WhatIsStillHeldAtTheEndIsUnfinished) {
  const Result result =
      trace_under_limit({}, "wbps=2",
                        workload("known") +
                            " disk >/dev/null 2>&1 & "
                            "until grep -q dio /proc/$!/stack; do sleep 0.1; done; sleep 0.5");
  EXPECT_THAT(
      columns(named(json_lines(result.out), "unfinished_io"), {"comm", "operation", "size"}),
      Contains("known write 12288").Times(1));
}

TEST(GuestBlockio, ASlowOneSavesASnapshot) {
  for (const std::string least : {"1ns", "1000s"}) {
    EXPECT_TRUE(
        exited(run_stbpf({"record", "blockio", "--flight-recorder", "1M", "--set",
                          "slow_io=" + least, "-o", least, "--", workload("known"), "disk"}),
               0));
  }
  EXPECT_TRUE(exists("1ns/2"));
  EXPECT_THAT(names_in("1000s"), ElementsAre("1"));
}

TEST(GuestBlockio, CountsWhatALimitHeldBackWhereThereIsNoKprobe) {
  const Result result = trace_under_limit({"--attach", "on_limit=kernel_power_off"});
  EXPECT_TRUE(exited(result, 3));
  const Texts seen = columns(named(json_lines(result.out), "io"), {"size"});
  const uint64_t lost = read_json("stats")["lost"].count();
  EXPECT_GT(lost, 0);
  EXPECT_GE(std::ranges::count(seen, "12288") + std::ranges::count(seen, "49152") + lost, 10);
  EXPECT_THAT(result.err, HasSubstr("held back"));
}

TEST(HostPrograms, EachSourceBuildsAloneAndRuns) {
  std::vector<std::pair<std::string, Process>> runs;
  for (const std::string& line : lines(run_stbpf({"list"}).out)) {
    const std::string name = line.substr(0, line.find(' '));
    const std::string source = run_stbpf({"info", name, "--source"}).out;
    const size_t start = std::stoul(source.substr(source.find("at line ") + 8));
    EXPECT_THAT(lines(source).at(start - 1), StartsWith("char LICENSE"));
    write_file(name + ".bpf.c", source);
    const std::string place = name == "funclatency" ? "--attach funclatency=libc:exit" : "";
    runs.emplace_back(
        name, Arguments{"sh", "-c",
                        fmt::format("{0} build {1}.bpf.c -- -Werror && exec {0} run ./{1}.o {2} -o "
                                    "{1}.out --stats {1}.stats -- true",
                                    stbpf_binary(), name, place)});
  }
  for (const auto& [name, process] : runs) {
    const Result result = process.wait();
    ASSERT_TRUE(exists(name + ".stats")) << name << result.err;
    EXPECT_TRUE(exited(result, read_json(name + ".stats")["missed"].count() == 0 ? 0 : 3)) << name;
  }
}

TEST(HostPrograms, HaveNoSourceUnderAMistypedName) {
  const Result result = run_stbpf({"info", "memlek", "--source"});
  EXPECT_TRUE(exited(result, 2));
  EXPECT_THAT(result.err, HasSubstr("memleak"));
}

TEST(HostPrograms, ShowTheirParametersWithHelp) {
  const Result result = run_stbpf({"run", "offcpu", "--help"});
  EXPECT_TRUE(exited(result, 0));
  EXPECT_THAT(result.out, ContainsRegex("preempted=true +[a-z]+ +count tasks that were preempted"));
}

}  // namespace
}  // namespace stbpf::test
