// opens, tcp and payload, which run from the exits of their own calls where the kernel lets them.
#include <bpf/bpf.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "loader/system/trials.h"
#include "tests/kernel/fixture/new_kernels.h"
#include "tests/kernel/fixture/system.h"
#include "tests/kernel/programs_fixture.h"

namespace stbpf::test {
namespace {

using testing::ElementsAre;

constexpr uint64_t kCalls = 1000;

// How many times the loader's probes of calls run while this process, no target, calls getppid().
uint64_t runs_for_a_stranger(const Process& loader) {
  const Setting counting("/proc/sys/kernel/bpf_stats_enabled", "1");
  loader.pause();
  const std::vector<uint32_t> ids = bpf_programs_of(loader.pid());
  const auto runs = [&] {
    uint64_t total = 0;
    for (const uint32_t id : ids) {
      const Descriptor program(bpf_prog_get_fd_by_id(id));
      bpf_prog_info info{};
      uint32_t size = sizeof info;
      EXPECT_EQ(bpf_obj_get_info_by_fd(program.get(), &info, &size), 0);
      const bool is_of_calls =
          info.type == BPF_PROG_TYPE_TRACING || std::string_view(info.name) == "on_return";
      total += is_of_calls ? info.run_cnt : 0;
    }
    return total;
  };
  const uint64_t before = runs();
  for (uint64_t call = 0; call < kCalls; ++call) {
    syscall(SYS_getppid);
  }
  const uint64_t after = runs();
  loader.resume();
  return after - before;
}

TEST(GuestCallExits, OtherCallsRunNoProbeWhereFexitMissesNothing) {
  const Process target({"sleep", "1000"});
  for (const std::string name : {"opens", "tcp", "payload"}) {
    const Process loader = start_stbpf({"run", name, "--pid", std::to_string(target.pid())});
    if (kernel_is_at_least(7, 3)) {
      EXPECT_EQ(runs_for_a_stranger(loader), 0) << name;
    } else {
      EXPECT_GE(runs_for_a_stranger(loader), kCalls) << name;
    }
    EXPECT_TRUE(exited(loader.stop(), 0));
  }
}

TEST(CallExits, ACallThatBeganBeforeTheRunIsSeen) {
  const Process target({workload("known"), "hang"});
  target.wait_for_output("hanging");
  const Process loader =
      start_stbpf({"run", "payload", "--set", "fd=0", "--pid", std::to_string(target.pid())});
  target.send("abc");
  EXPECT_EQ(loader.wait().out, "abc");
}

TEST(CallExits, ACallIsSeenThoughAnotherRunComesAndGoesMeanwhile) {
  const Process loader = start_stbpf(
      {"run", "payload", "--set", "fd=0", "-o", "out", "--", workload("known"), "hang"});
  loader.wait_for_output("hanging");
  EXPECT_TRUE(exited(run_stbpf({"run", "payload", "--", "true"}), 0));
  loader.send("abc");
  EXPECT_TRUE(exited(loader.wait(), 0));
  EXPECT_EQ(contents("out"), "abc");
}

// A line on its input ends the sleep.
Process start_on_a_sleeper(const Arguments& event) {
  return start_stbpf(event + Arguments{"-o", "out", "--", "sh", "-c",
                                       "sleep 1000 & echo $! >pid; read line; kill $!; wait"});
}

bool sleeper_falls_asleep() {
  return eventually(
      [] { return run_shell("grep -q nanosleep /proc/$(cat pid)/stack").status == 0; });
}

// With both probes of a function, and with the second alone.
TEST(GuestCallExits, AKernelFunctionsReturnIsSeenOrSaidToBeMissing) {
  for (const std::string fields : {"duration", "result"}) {
    const Arguments event{"run", "-e", "kernel:hrtimer_nanosleep", "--show", fields};
    const Process loader = start_on_a_sleeper(event);
    ASSERT_TRUE(sleeper_falls_asleep());
    EXPECT_TRUE(exited(run_stbpf(event + Arguments{"--", "true"}), 0));
    loader.send("\n");
    const Result result = loader.wait();
    const bool is_seen = !contents("out").empty();
    EXPECT_TRUE(exited(result, is_seen ? 0 : 3));
    EXPECT_EQ(result.err.find("another tool attached") == std::string::npos, is_seen);
    std::filesystem::remove("out");
    std::filesystem::remove("pid");
  }
}

// The kernel announces each in this CPU's buffer, which is then too full for what follows.
void load_many_programs_and_stay() {
  cpu_set_t here{};
  CPU_SET(sched_getcpu(), &here);
  sched_setaffinity(0, sizeof here, &here);
  for (int loaded = 0; loaded < 1500; ++loaded) {
    close(bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "flood", "GPL", kEmptyProgram.data(),
                        kEmptyProgram.size(), nullptr));
  }
}

TEST(GuestCallExits, AFloodOfOtherProgramsDoesNotHideThatAReturnIsMissing) {
  const Arguments event{"run", "-e", "kernel:hrtimer_nanosleep", "--show", "result"};
  const Process loader = start_on_a_sleeper(event);
  ASSERT_TRUE(sleeper_falls_asleep());
  loader.pause();
  EXPECT_TRUE(exited(
      run_stbpf(event + Arguments{"--", "true"}, {.prepare = load_many_programs_and_stay}), 0));
  loader.resume();
  loader.send("\n");
  const Result result = loader.wait();
  EXPECT_TRUE(exited(result, contents("out").empty() ? 3 : 0));
}

TEST(CallExits, AWriteThatASeccompSupervisorAnswersIsSeen) {
  EXPECT_EQ(run_stbpf({"run", "payload", "--", workload("supervised")}).out, "answered\n");
}

TEST(CallExits, OpensByHandleAndThoseThatSeccompRefusesAreSeenOnce) {
  std::vector<Json> opens = records({"opens"}, {workload("known"), "refusals"});
  std::erase_if(opens, [](const Json& open) { return open["comm"].text() == "sh"; });
  EXPECT_THAT(columns(opens, {"path", "flags", "result"}),
              ElementsAre(" O_RDWR -14", "absent O_RDONLY -2", "refused O_WRONLY -33"));
  EXPECT_EQ(opens.at(2)["probe"].text(), "on_return");
}

}  // namespace
}  // namespace stbpf::test
