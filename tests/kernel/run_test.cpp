// How a run starts and ends, what it attaches, and which tasks it traces.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <list>

#include "tests/kernel/fixture/system.h"
#include "tests/kernel/fixture/talk.h"

namespace stbpf::test {
namespace {

using std::to_string;
using testing::ElementsAre;
using testing::HasSubstr;

void await(const std::string& path) {
  ASSERT_TRUE(eventually([&] { return exists(path); })) << path;
}

TEST(Ending, EachStopSignalDrainsFirst) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    unlink("go");
    unlink("said");
    const Process target(talk("await=go count=3 touch=said await=never"));
    const Process loader = start_stbpf({"run", program("say"), "--pid", to_string(target.pid())});
    write_file("go", "");
    await("said");
    const Result result = loader.stop(signal);
    EXPECT_TRUE(exited(result, 0));
    EXPECT_EQ(result.out, "1\n2\n3\n");
    EXPECT_TRUE(target.running());
  }
}

TEST(HostEnding, AHangupUnderNohupEndsNothing) {
  const Process loader(Arguments{"nohup", stbpf_binary()} +
                       run_say({}, "touch=started await=go count=3"));
  await("started");
  loader.signal(SIGHUP);
  write_file("go", "");
  const Result result = loader.wait();
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(result.out, "1\n2\n3\n");
}

TEST(Ending, CtrlCToTheWholeGroupDrainsFirst) {
  const Process loader = start_stbpf(run_say({}, "count=3 touch=said await=never"));
  await("said");
  kill(-loader.pid(), SIGINT);
  EXPECT_EQ(loader.wait().out, "1\n2\n3\n");
}

TEST(Ending, AProgramCanStopTheRunWhileTheBuffersAreFull) {
  const Process loader = start_stbpf(
      run_say({"--buffer-size", "256K"},
              "touch=started await=go width=1000 count=2000 ask-exit touch=asked await=never"));
  await("started");
  loader.pause();
  write_file("go", "");
  await("asked");
  loader.resume();
  const Result result = loader.wait();
  EXPECT_TRUE(exited(result, 3));
  EXPECT_TRUE(accounts_for(result.out, 2000));
}

TEST(Ending, AKilledLoaderLeavesNothingAttachedThoughItsCommandLives) {
  const Process loader = start_stbpf(run_say({}, "touch=started await=never"));
  await("started");
  const std::vector<uint32_t> programs = bpf_programs_of(loader.pid());
  ASSERT_FALSE(programs.empty());
  loader.stop(SIGKILL);
  for (const uint32_t id : programs) {
    EXPECT_TRUE(eventually([&] { return !bpf_program_is_loaded(id); }));
  }
}

TEST(Ending, DurationStopsTheRunAndTerminatesTheCommand) {
  const Result result =
      run_stbpf({"run", program("say"), "--duration", in_guest() ? "3s" : "500ms", "--", "sh", "-c",
                 "trap 'touch terminated; exit' TERM; while :; do sleep 0.05; done"});
  EXPECT_TRUE(exited(result, 0));
  await("terminated");
}

TEST(Ending, ACommandThatIgnoresTerminationDoesNotHoldTheLoader) {
  const Process loader = start_stbpf(
      {"run", program("say"), "--", "sh", "-c", "trap '' TERM; touch deaf; exec sleep 1000"});
  await("deaf");
  EXPECT_TRUE(exited(loader.stop(), 0));
}

TEST(Ending, AStoppedCommandIsTerminatedToo) {
  const Process loader = start_stbpf({"run", program("say"), "--stats", "stats", "--", "sh", "-c",
                                      "trap 'exit 9' TERM; echo $$ >pid; kill -STOP $$"});
  ASSERT_TRUE(eventually([] {
    return exists("pid") && !contents("pid").empty() &&
           contents("/proc/" + lines(contents("pid")).at(0) + "/stat").find(") T ") !=
               std::string::npos;
  }));
  EXPECT_TRUE(exited(loader.stop(), 0));
  EXPECT_EQ(read_json("stats")["command_status"].count(), 9);
}

TEST(Ending, BeginAndEndComeFirstAndLast) {
  const Result result = run_stbpf(Arguments{"run", program("answer"), "--"} + talk("hop=2"));
  EXPECT_EQ(result.out, "begin\nheard\nheard\nend\n");
}

TEST(Status, TheCommandsOwnIsPassedOnUnlessEntriesWereLost) {
  EXPECT_TRUE(exited(run_stbpf(run_say({}, "count exit=42")), 42));
  const Json stats = read_json("stats");
  EXPECT_EQ(stats["command_status"].count(), 42);
  EXPECT_EQ(stats["missed"].count(), 0);
  EXPECT_TRUE(exited(run_stbpf(run_say({}, "unreadable exit=42")), 3));
  EXPECT_EQ(read_json("stats")["command_status"].count(), 42);
}

TEST(Status, ACommandThatASignalEndsGivesTheShellsStatus) {
  EXPECT_TRUE(exited(run_stbpf({"run", program("say"), "--", "sh", "-c", "kill -9 $$"}), 137));
}

TEST(GuestStatus, ProbeRunsThatTheKernelSkipsAreCounted) {
  const Result result =
      run_stbpf(Arguments{"run", program("recursive"), "--stats", "stats", "--"} + talk("count=7"));
  EXPECT_TRUE(exited(result, 3));
  EXPECT_EQ(read_json("stats")["missed"].count(), 7);
  EXPECT_THAT(result.err, HasSubstr("skipped 7"));
}

// Linux 7 skips a tracepoint's probe while a task that was preempted in it waits for the CPU.
TEST(GuestStatus, EventsAreDeliveredOrCountedWhileTheirProbeIsPreempted) {
  const Result result = run_stbpf({"run", program("say"), "-o", "said", "--stats", "stats", "--",
                                   workload("interrupted"), "100"});
  const uint64_t made = std::stoull(result.out);
  const Json stats = read_json("stats");
  const uint64_t absent = stats["lost"].count() + stats["missed"].count();
  EXPECT_LE(contents("said").size(), made);
  // The kernel's count takes in the runs for other calls and tasks.
  EXPECT_GE(contents("said").size() + absent, made);
  EXPECT_TRUE(exited(result, absent == 0 ? 0 : 3));
}

TEST(Output, TheCommandsOwnGoesToStandardErrorOnlyWhenTheTraceNeedsStandardOutput) {
  const Result shared = run_stbpf(run_say({}, "print=mine count"));
  EXPECT_EQ(shared.out, "1\n");
  EXPECT_THAT(shared.err, HasSubstr("mine\n"));
  EXPECT_EQ(run_stbpf(run_say({"-o", "a file"}, "print=mine count")).out, "mine\n");
  EXPECT_EQ(contents("a file"), "1\n");
}

TEST(Output, NamingAStandardStreamKeepsWhatIsInIt) {
  for (const std::string name : {"-", "/dev/stdout"}) {
    write_file("log", "earlier\n");
    run_shell(fmt::format("\"$STBPF\" run '{0}' -o {1} --stats {1} -- '{2}' count >>log",
                          program("say"), name, workload("talk")));
    EXPECT_THAT(contents("log"), testing::StartsWith("earlier\n1\n{\n  \"entries\": 1,"));
  }
}

TEST(Output, TheTotalsMayGoInTheNewTrace) {
  const Arguments record{"record", program("say"), "-o", "trace/", "--stats", "trace/stats", "--"};
  EXPECT_TRUE(exited(run_stbpf(record + talk("count=2")), 0));
  EXPECT_EQ(read_json("trace/stats")["entries"].count(), 2);
}

TEST(Output, FilesArePrivateToTheUserWhoCalledSudo) {
  const Result result = run(Arguments{"env", "SUDO_UID=65534", "SUDO_GID=65534", stbpf_binary()} +
                            run_say({"-o", "out"}, "count"));
  ASSERT_TRUE(exited(result, 0));
  struct stat file {};
  ASSERT_EQ(stat("out", &file), 0);
  EXPECT_EQ(file.st_uid, kNobody);
  EXPECT_EQ(file.st_mode & 0777, 0600);
}

TEST(Output, ADumpIsReplacedOnlyWithForceWhichSparesOtherFiles) {
  const Arguments dump{"run", program("say_raw"), "-o", "dump/"};
  ASSERT_TRUE(exited(run_stbpf(dump + Arguments{"--"} + talk("nth-cpu=1 say=old")), 0));
  const std::string old_file = "dump/" + names_in("dump").at(0);
  write_file("dump/notes", "mine");

  const Result refused = run_stbpf(dump + Arguments{"--"} + talk("touch=started"));
  EXPECT_TRUE(exited(refused, 1));
  EXPECT_THAT(refused.err, HasSubstr("--force"));
  EXPECT_FALSE(exists("started"));
  EXPECT_EQ(contents(old_file), "old\n");

  EXPECT_TRUE(exited(run_stbpf(dump + Arguments{"--force", "--"} + talk("nth-cpu=0 say=new")), 0));
  EXPECT_FALSE(exists(old_file));
  EXPECT_EQ(contents("dump/" + names_in("dump").at(0)), "new\n");
  EXPECT_EQ(contents("dump/notes"), "mine");
}

TEST(Output, AFullDiskFailsTheRunAndIsNamed) {
  const Result result = run_stbpf(run_say({"-o", "/dev/full"}, "pace=10 count=1000"));
  EXPECT_TRUE(exited(result, 1));
  EXPECT_THAT(result.err, HasSubstr("No space left"));
}

TEST(Command, StartsWithNothingOfTheLoadersButTheAddressForChannels) {
  const Arguments traced{"run", program("say"), "-o", "out", "--"};
  const Arguments state{"sh", "-c",
                        "grep '^Sig[BI]' /proc/self/status; ulimit -a; cat /proc/self/mounts"};
  EXPECT_EQ(run_stbpf(traced + state).out, run(state).out);
  const Arguments descriptors{"ls", "/proc/self/fd"};
  EXPECT_EQ(run_stbpf(traced + descriptors).out, run(descriptors).out);
  const Arguments orphan{"sh", "-c",
                         "rm -f parent; (sh -c 'sleep 0.3; grep PPid /proc/$$/status >parent' &); "
                         "until [ -s parent ]; do sleep 0.05; done; cat parent"};
  EXPECT_EQ(run_stbpf(traced + orphan).out, run(orphan).out);
  const Launch inherited{.prepare = [] {
    static_cast<void>(signal(SIGCHLD, SIG_IGN));
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
  }};
  const Arguments signals{"grep", "^Sig[BI]", "/proc/self/status"};
  EXPECT_EQ(run_stbpf(traced + signals, inherited).out, run(signals, inherited).out);
}

TEST(Command, ReadsTheLoadersInput) {
  Process loader = start_stbpf({"run", program("say"), "-o", "out", "--", "cat"});
  loader.send("typed\n");
  loader.close_input();
  EXPECT_EQ(loader.wait().out, "typed\n");
}

TEST(Command, RunsAsTheGivenUser) {
  EXPECT_EQ(run_stbpf({"run", program("say"), "-o", "out", "--user", "nobody", "--", "sh", "-c",
                       "id -u; id -G"})
                .out,
            "65534\n65534\n");
}

constexpr const char* kFamily = "say=self thread say=thread fork say=child fork say=grandchild";
constexpr const char* kFamilySays = "self\nthread\nchild\ngrandchild\n";

// A process that talks all the time, and must not be heard.
Process start_bystander() {
  Process bystander(talk("touch=bystander pace=1 count=-1"));
  await("bystander");
  return bystander;
}

TEST(Targets, ACommandWithItsThreadsAndDescendants) {
  const Process bystander = start_bystander();
  EXPECT_EQ(run_stbpf(run_say({}, kFamily)).out, kFamilySays);
}

TEST(Targets, AProcessWithItsLaterThreadsAndDescendants) {
  const Process bystander = start_bystander();
  const Process target(talk(std::string("await=go ") + kFamily));
  const Process loader = start_stbpf({"run", program("say"), "--pid", to_string(target.pid())});
  write_file("go", "");
  EXPECT_EQ(loader.wait().out, kFamilySays);
}

TEST(Targets, SeveralProcessesWithTheirEarlierThreadsAndDescendants) {
  const Process first(talk("thread fork fork thread touch=1 await=go say=first"));
  const Process second(talk("thread touch=2 await=later say=second"));
  await("1");
  await("2");
  const Process loader = start_stbpf(
      {"run", program("say"), "--pid", to_string(first.pid()), "--pid", to_string(second.pid())});
  write_file("go", "");
  first.wait();
  loader.wait_for_output("first\n");
  write_file("later", "");
  EXPECT_EQ(loader.wait().out, "first\nsecond\n");
}

TEST(Targets, ACgroupWithThoseBelowIt) {
  const Cgroup cgroup;
  const Cgroup below(cgroup, "below");
  const Process bystander = start_bystander();
  const Process earlier(talk("touch=inside await=go say=earlier"), cgroup.launch());
  await("inside");
  const Process loader = start_stbpf({"run", program("say"), "--cgroup", cgroup.path() + "/"});
  write_file("go", "");
  earlier.wait();
  run(talk(kFamily), below.launch());
  EXPECT_EQ(loader.stop().out, std::string("earlier\n") + kFamilySays);
}

TEST(Targets, ACgroupThatIsMadeAgainIsFollowedByItsPathFromItsFirstEntry) {
  const Cgroup outer;
  std::optional<Cgroup> slice(std::in_place, outer, "slice");
  std::optional<Cgroup> service(std::in_place, *slice, "service");
  const Process loader = start_stbpf({"run", program("say"), "--cgroup", service->path()});
  run(talk("say=first"), service->launch());
  // The loader has no chance to notice.
  loader.pause();
  service.reset();
  service.emplace(*slice, "service");
  run(talk("say=second fork say=child"), service->launch());
  service.reset();
  slice.reset();
  slice.emplace(outer, "slice");
  service.emplace(*slice, "service");
  {
    const Cgroup below(*service, "below");
    const Cgroup beside(*slice, "service2");
    run(talk("say=stranger"), beside.launch());
    const Process leaver(talk("say=third touch=inside await=left say=outside"), below.launch());
    await("inside");
    write_file(beside.path() + "/cgroup.procs", to_string(leaver.pid()));
    write_file("left", "");
    leaver.wait();
  }
  loader.resume();
  EXPECT_EQ(loader.stop().out, "first\nsecond\nchild\nthird\n");
}

TEST(GuestTargets, EveryTaskIfNoneIsNamedOrAllAreAskedFor) {
  const Process unnamed = start_stbpf({"run", program("say")});
  const Process all = start_stbpf(run_say({"--all-tasks"}, "await=never"));
  run(talk("say=stranger"));
  EXPECT_EQ(unnamed.stop().out, "stranger\n");
  EXPECT_EQ(all.stop().out, "stranger\n");
}

TEST(GuestTargets, AProcessThatTakesADeadTargetsPidIsNoTarget) {
  const Process loader = start_stbpf({"run", program("say"), "--", "sh", "-c",
                                      "sh -c 'echo $$ >pid'; touch reaped; exec sleep 1000"});
  await("reaped");
  const int pid = std::stoi(contents("pid"));
  write_file("/proc/sys/kernel/ns_last_pid", to_string(pid - 1));
  const Process stranger(talk("say=stranger"));
  ASSERT_EQ(stranger.pid(), pid);
  stranger.wait();
  EXPECT_EQ(loader.stop().out, "");
}

TEST(Targets, ADeadOneIsForgottenBeforeItsPidIsTakenAgain) {
  const Process loader = start_stbpf(
      {"run", program("first_to_exit"), "--", "sh", "-c", "until [ -e go ]; do sleep 0.1; done"});
  loader.wait_for_output("listed");
  write_file("go", "");
  EXPECT_EQ(loader.wait().out, "listed at its exit\nforgotten\n");
}

TEST(Targets, ADeadOneThatWasNamedByItsPidIsForgottenToo) {
  // There are several, in case the kernel runs no probe when it frees one.
  std::list<Process> targets;
  Arguments arguments{"run", program("first_to_exit")};
  while (targets.size() < 4) {
    const int pid = targets.emplace_back(talk("await=never")).pid();
    arguments = arguments + Arguments{"--pid", to_string(pid)};
  }
  const Process loader = start_stbpf(arguments + Arguments{"--", "sh", "-c", "read line"});
  while (!targets.empty()) {
    targets.pop_front();
    eventually([&] { return !loader.out().empty(); }, std::chrono::seconds(1));
  }
  loader.wait_for_output("listed");
  loader.send("\n");
  EXPECT_EQ(loader.wait().out, "listed at its exit\nforgotten\n");
}

void expect_no_feedback(const Arguments& target_options, const Launch& launch) {
  const Process loader = start_stbpf(
      Arguments{"run", program("writers"), "--format", "json"} + target_options, launch);
  for (const char* sequence : {"\"seq\":1,", "\"seq\":2,"}) {
    run(talk("print=hello"), launch);
    loader.wait_for_output(sequence);
  }
  std::vector<std::string> writers;
  for (const Json& record : json_lines(loader.stop().out)) {
    writers.push_back(record["comm"].text());
    EXPECT_NE(record["pid"].integer(), loader.pid());
  }
  EXPECT_EQ(std::ranges::count(writers, "talk"), 2);
}

TEST(Feedback, TheLoaderIsNoTargetThoughItIsInTheTargetCgroup) {
  const Cgroup cgroup;
  expect_no_feedback({"--cgroup", cgroup.path()}, cgroup.launch());
}

TEST(GuestFeedback, TheLoaderIsNotAmongAllTasks) {
  expect_no_feedback({"--all-tasks"}, {});
}

TEST(Feedback, TheLoaderIsNoTargetThoughItDescendsFromOne) {
  const Result result = run_shell(
      "\"$STBPF\" run '" + program("writers") + "' --pid $$ --ready-file ready -o out & " +
      "until [ -e ready ]; do sleep 0.05; done; echo once; " +
      "until [ -s out ]; do sleep 0.05; done; sleep 0.3; kill $!; wait");
  EXPECT_EQ(contents("out"), "write\n") << result.err;
}

// Each record is the step `ids`, which must agree with the entry's header.
void expect_right_ids(const Result& result, size_t records) {
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(json_lines(result.out).size(), records);
  for (const Json& record : json_lines(result.out)) {
    EXPECT_EQ(bytes_in(record), record["pid"].dump() + "/task/" + record["tid"].dump() + "\n");
    EXPECT_EQ(record["comm"].text(), "talk");
  }
}

constexpr const char* kFamilyIds = "ids thread ids fork ids";

TEST(Namespaces, IdsAreRightInANewPidNamespace) {
  const Process bystander = start_bystander();
  expect_right_ids(run(Arguments{"unshare", "-pf", "--mount-proc", stbpf_binary()} +
                       run_say({"--format", "json"}, kFamilyIds)),
                   3);
}

TEST(Namespaces, APidIsTakenAsTheLoadersNamespaceSeesIt) {
  const Process bystander = start_bystander();
  const std::string script = "'" + workload("talk") + "' await=ready " + kFamilyIds + " & '" +
                             stbpf_binary() + "' run '" + program("say") +
                             "' --format json --ready-file ready --pid $!";
  expect_right_ids(run({"unshare", "-pf", "--mount-proc", "sh", "-c", script}), 3);
}

TEST(Namespaces, ATargetInAChildNamespaceHasTheLoadersIds) {
  expect_right_ids(
      run_stbpf(Arguments{"run", program("say"), "--format", "json", "--", "unshare", "-pf"} +
                talk(kFamilyIds)),
      3);
}

TEST(Probes, TracepointsAndUserProbesAttachAndFire) {
  const std::string file = workload("talk");
  const std::string mounts = contents("/proc/self/mounts");
  const Result result = run_stbpf(Arguments{"run", program("probe_kinds"),                     //
                                            "--attach", "on_uprobe=" + file + ":doubled",      //
                                            "--attach", "on_uretprobe=" + file + ":doubled",   //
                                            "--attach", "on_usdt=" + file + ":talk:doubling",  //
                                            "--"} +
                                  talk("count fork call=21"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_THAT(lines(result.out), ElementsAre("raw_tp", "tp_btf", "uprobe", "usdt", "uretprobe",
                                             "tracepoint", "tracepoint"));
  EXPECT_EQ(contents("/proc/self/mounts"), mounts);
}

TEST(Probes, ATargetGivenTwiceIsAttachedOnce) {
  const Arguments attach{"--attach", "on_talk=sys_enter"};
  EXPECT_EQ(run_stbpf(run_say(attach + attach, "count=2")).out, "1\n2\n");
}

TEST(GuestProbes, KernelFunctionProbesAttachAndFire) {
  const Result result = run_stbpf(
      Arguments{"run", program("kernel_functions"), "--attach", "on_kprobe=do_sys_openat2", "--"} +
      talk("count touch=file"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_THAT(lines(result.out), ElementsAre("ksyscall", "kprobe", "kretprobe", "fexit", "fentry"));
}

TEST(Probes, FrequencySetsTheSamplesForEachSecondOfCpu) {
  const auto samples_at = [](const std::string& frequency) {
    return run_stbpf(Arguments{"run", program("ticks"), "--frequency", frequency, "--"} +
                     talk("spin=400"))
        .out.size();
  };
  const size_t few = samples_at("25");
  EXPECT_GT(few, 0);
  EXPECT_GT(samples_at("500"), 4 * few);
}

std::string settings_output(const std::array<int64_t, 4>& numbers, std::string word) {
  word.resize(8);
  return std::string(as_text(bytes_of(numbers))) + word;
}

TEST(Settings, KeepTheirDefaultsUnlessSet) {
  EXPECT_EQ(run_stbpf({"run", program("settings"), "--", "true"}).out,
            settings_output({1, 2, 0, 1}, "none"));
}

TEST(Settings, TakeEachTypeToItsLimit) {
  const Result result = run_stbpf({"run", program("settings"), "--set", "small=-128", "--set",
                                   "large=0xffffffffffffffff", "--set", "flag=true", "--set",
                                   "colour=BLUE", "--set", "word=a=b, cd", "--", "true"});
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(result.out, settings_output({-128, -1, 1, 7}, "a=b, cd"));
}

TEST(SeveralPrograms, ShareOneOrderAndOneOutput) {
  const Result result =
      run_stbpf(Arguments{"run", program("say"), program("answer"), "--"} + talk("hop=3"));
  EXPECT_TRUE(exited(result, 0));
  EXPECT_EQ(result.out, "begin\n1\nheard\n2\nheard\n3\nheard\nend\n");
}

TEST(Info, DescribesAProgramWithNoPrivilege) {
  const Result result = run_stbpf_as_nobody({"info", program("settings")}, {});
  EXPECT_TRUE(exited(result, 0));
  for (const char* fact : {"merged", "ABI", "small", "colour", "word", "none"}) {
    EXPECT_THAT(result.out, HasSubstr(fact));
  }
  EXPECT_THAT(run_stbpf({"info", program("say_raw")}).out, HasSubstr("raw_tp/sys_enter"));
  EXPECT_EQ(
      Json::parse(run_stbpf({"info", program("say_raw"), "--format", "json"}).out)["mode"].text(),
      "raw");
}

TEST(HostBuild, ACopiedBinaryCompilesAProgramInEitherMode) {
  const std::string source = STBPF_SOURCE_DIR "/tests/kernel/programs/say.bpf.c";
  std::filesystem::copy_file(stbpf_binary(), "alone");
  ASSERT_TRUE(exited(run({"./alone", "build", source, "-o", "merged.o"}), 0));
  ASSERT_TRUE(exited(run({"./alone", "build", source, "-o", "raw.o", "--mode", "raw"}), 0));
  const Arguments no_compiler{"env", "PATH=/nonexistent", "./alone", "run"};
  EXPECT_EQ(run(no_compiler + Arguments{"merged.o", "--"} + talk("count")).out, "1\n");
  EXPECT_TRUE(exited(run(no_compiler + Arguments{"raw.o", "--"} + talk("count")), 0));
  EXPECT_EQ(contents("stbpf.out/" + names_in("stbpf.out").at(0)), "1\n");
}

TEST(HostBuild, AFailureShowsTheCompilersMessageAndKeepsTheOldObject) {
  write_file("broken.bpf.c", "#include <stbpf/stbpf.bpf.h>\nint x = WANTED;\n");
  write_file("old.o", "old");
  const Result result = run_stbpf({"build", "broken.bpf.c", "-o", "old.o"});
  EXPECT_TRUE(exited(result, 1));
  EXPECT_THAT(result.err, HasSubstr("broken.bpf.c:2"));
  EXPECT_EQ(contents("old.o"), "old");
}

}  // namespace
}  // namespace stbpf::test
