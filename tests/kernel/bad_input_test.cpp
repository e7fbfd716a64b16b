// Bad input gets a message with the cause and the remedy, and has no other effect.
#include "tests/kernel/fixture/system.h"
#include "tests/kernel/fixture/talk.h"

namespace stbpf::test {
namespace {

using testing::HasSubstr;

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

// Runs `stbpf run ARGUMENTS`, which must fail with all of `words` in its message.
Result expect_refused(const Arguments& arguments, int status, const Arguments& words,
                      const Arguments& command = talk("touch=started")) {
  SCOPED_TRACE(testing::PrintToString(arguments));
  write_file("output", "precious");
  Result result = run_stbpf(Arguments{"run"} + arguments +
                            Arguments{"-o", "output", "--ready-file", "ready", "--"} + command);
  EXPECT_TRUE(exited(result, status));
  for (const std::string& word : words) {
    EXPECT_THAT(result.err, HasSubstr(word));
  }
  EXPECT_EQ(result.out, "");
  EXPECT_EQ(contents("output"), "precious");
  EXPECT_FALSE(exists("started"));
  EXPECT_FALSE(exists("ready"));
  EXPECT_TRUE(eventually([] { return !bpf_program_is_loaded("odd_first_probe"); }));
  return result;
}

TEST(BadObject, IsMissingOrNotAFile) {
  expect_refused({"absent.o"}, kFailed, {"absent.o"});
  std::filesystem::create_directory("folder");
  expect_refused({"./folder"}, kFailed, {"folder", "directory"});
}

TEST(BadObject, IsNotElf) {
  write_file("empty.o", "");
  expect_refused({"empty.o"}, kFailed, {"empty.o", "empty", "stbpf build"});
  write_file("source.bpf.c", "#include <stbpf/stbpf.bpf.h>\n");
  expect_refused({"source.bpf.c"}, kFailed, {"source.bpf.c", "stbpf build"});
}

TEST(BadObject, IsNotBpf) {
  expect_refused({workload("talk")}, kFailed, {"not a BPF object", "--"});
}

TEST(BadObject, IsCutShort) {
  const std::string whole = contents(program("say"));
  for (const size_t length : {size_t{20}, size_t{64}, whole.size() / 2, whole.size() - 1}) {
    write_file("cut.o", whole.substr(0, length));
    expect_refused({"cut.o"}, kFailed, {"cut.o", "cut short"});
  }
}

TEST(BadObject, HasNoBtf) {
  expect_refused({program("no_btf")}, kFailed, {"without BTF", "-g"});
}

TEST(BadObject, HasNoModeOrTwo) {
  expect_refused({program("no_mode")}, kFailed, {"no mode", "STBPF_MODE"});
  expect_refused({program("two_modes")}, kFailed, {"two modes", "STBPF_MODE"});
}

TEST(BadObject, HasANewerAbi) {
  expect_refused({program("newer_abi")}, kFailed, {"999", "Update stbpf"});
}

TEST(BadObject, MakesATailCallWithAnEntryOpen) {
  expect_refused({program("tail_call")}, kFailed, {"odd_first_probe", "tail call"});
}

TEST(BadObject, IsRejectedByTheVerifierWithTheLineAndReasonFirst) {
  const Result result = expect_refused({program("rejected")}, kFailed, {"--verifier-log"});
  const std::string start = result.err.substr(0, 400);
  EXPECT_THAT(start, HasSubstr("odd.bpf.c:4321"));
  EXPECT_THAT(start, HasSubstr("invalid mem access"));
  EXPECT_LT(lines(result.err).size(), 30);

  expect_refused({program("rejected"), "--verifier-log", "log"}, kFailed, {"odd.bpf.c:4321"});
  EXPECT_THAT(contents("log"), HasSubstr("\n0: ")) << "the first instruction is missing";
  EXPECT_THAT(contents("log"), HasSubstr("invalid mem access"));
}

TEST(BadUsage, ProgramsOfDifferentModes) {
  expect_refused({program("say"), program("say_raw")}, kWrongUsage, {"different modes", "--mode"});
}

TEST(BadUsage, ATargetForAProgramThatNeverTestsForOne) {
  expect_refused({program("no_target_test")}, kWrongUsage, {"--all-tasks"});
}

TEST(BadUsage, AnUnknownParameterListsTheKnownOnes) {
  expect_refused({program("settings"), "--set", "tiny=1"}, kWrongUsage, {"tiny", "small"});
}

TEST(BadUsage, AValueThatDoesNotFitItsParameter) {
  for (const std::string setting :
       {"small=128", "small=-129", "small=1x", "small=", "small", "large=-1",
        "large=18446744073709551616", "flag=2", "colour=PINK", "word=far too long"}) {
    expect_refused({program("settings"), "--set", setting}, kWrongUsage,
                   {setting.substr(0, setting.find('='))});
  }
}

TEST(BadUsage, AMalformedOption) {
  for (const Arguments& option : std::vector<Arguments>{{"--duration", "soon"},
                                                        {"--buffer-size", "1"},
                                                        {"--buffer-size", "16Q"},
                                                        {"--order", "random"},
                                                        {"--format", "yaml"},
                                                        {"--frequency", "0"},
                                                        {"--pid", "-5"},
                                                        {"--no-such-option"}}) {
    expect_refused(Arguments{program("say")} + option, kWrongUsage, {option[0]});
  }
}

TEST(BadUsage, ASecondCgroupIsNotSilentlyTakenForTheFirst) {
  const Cgroup cgroup;
  const Cgroup below(cgroup, "below");
  expect_refused({program("say"), "--cgroup", cgroup.path(), "--cgroup", below.path()}, kWrongUsage,
                 {"one cgroup"});
}

TEST(BadUsage, AWordInTheWrongPlaceIsToldWhereItGoes) {
  expect_refused({program("say"), "--rotate", "1M"}, kWrongUsage, {"--rotate", "stbpf record"});
  expect_refused({program("say"), "ls", "-l"}, kWrongUsage, {"-l", "goes after --"});
  EXPECT_THAT(run_stbpf({"opens", "--", "true"}).err, HasSubstr("stbpf run opens"));
  EXPECT_THAT(run_stbpf({"trace"}).err, HasSubstr("run, record"));
  EXPECT_EQ(run_stbpf({"help", "run"}).out, run_stbpf({"run", "--help"}).out);
}

TEST(BadAttachment, IsEmptyOrASecondForAProbeThatIsLoadedForOne) {
  expect_refused({program("say"), "--attach", "on_talk="}, kWrongUsage, {"no target"});
  expect_refused(
      {program("probe_kinds"), "--attach", "on_tp_btf=sys_exit", "--attach", "on_tp_btf=sys_enter"},
      kWrongUsage, {"on_tp_btf", "only one"});
}

TEST(BadAttachment, IsNotGivenOrNamesNoProbe) {
  expect_refused({program("crowd")}, kWrongUsage, {"on_step", "--attach"});
  expect_refused({program("crowd"), "--attach", "on_stop=/bin/sh:main"}, kWrongUsage,
                 {"on_stop", "on_step"});
}

TEST(BadObject, NamesAFieldThatThisKernelLacks) {
  expect_refused({program("missing_field")}, kFailed, {"no_such_field", "This kernel lacks"});
}

TEST(BadAttachment, SaysThatAProbeReadsPastItsTracepoint) {
  expect_refused({program("long_context")}, kFailed, {"reads_too_far", "past the last field"});
}

TEST(BadAttachment, NamesWhatDoesNotExist) {
  expect_refused({program("missing_tracepoint")}, kFailed, {"no_such_tracepoint"});
  expect_refused({program("crowd"), "--attach", "on_step=./absent:main"}, kFailed, {"absent"});
  expect_refused({program("crowd"), "--attach", "on_step=" + workload("crowd") + ":no_function"},
                 kFailed, {"no_function"});
}

TEST(BadTypes, AreNotThoseOfTheKernel) {
  const Result result = expect_refused({program("say"), "--btf", program("answer")}, kFailed,
                                       {"does not describe this kernel"});
  EXPECT_EQ(lines(result.err).size(), 2);
}

TEST(BadTarget, DoesNotExist) {
  expect_refused({program("say"), "--pid", "4194303"}, kFailed, {"4194303"});
  expect_refused({program("say"), "--cgroup", "/no/such/cgroup"}, kFailed, {"/no/such/cgroup"});
  expect_refused({program("say"), "--cgroup", "/proc"}, kFailed, {"/proc", "cgroup"});
  expect_refused({program("say"), "--user", "no-such-user"}, kWrongUsage, {"no-such-user"});
}

TEST(BadCommand, CannotBeRun) {
  expect_refused({program("say")}, kFailed, {"no-such-command"}, {"no-such-command"});
  write_file("plain", "");
  expect_refused({program("say")}, kFailed, {"plain"}, {"./plain"});
}

TEST(BadCommand, IsAScriptWhoseInterpreterIsMissing) {
  for (const auto& [first_line, word] :
       {std::pair{"#! /no/such/shell -e\n", "/no/such/shell"}, {"#!/bin/sh\r\n", "CRLF"}}) {
    write_file("script", first_line);
    std::filesystem::permissions("script", std::filesystem::perms::owner_all);
    expect_refused({program("say")}, kFailed, {"script", word}, {"./script"});
  }
}

TEST(BadOutput, CannotBeCreatedSoTheCommandDoesNotStart) {
  for (const char* option : {"-o", "--stats", "--ready-file"}) {
    const Result result = run_stbpf(Arguments{"run", program("say"), option, "absent/file", "--"} +
                                    talk("touch=started"));
    EXPECT_TRUE(exited(result, kFailed)) << option;
    EXPECT_THAT(result.err, HasSubstr("absent/file"));
    EXPECT_FALSE(exists("started")) << option;
  }
}

TEST(BadOutput, IsTheCommandItself) {
  std::filesystem::copy_file(workload("talk"), "talk");
  EXPECT_TRUE(
      exited(run_stbpf({"run", program("say"), "-o", "talk", "--", "./talk"}), kWrongUsage));
  EXPECT_EQ(contents("talk").size(), contents(workload("talk")).size());
}

TEST(BadOutput, WouldBeOverwrittenByTheTotals) {
  expect_refused({program("say"), "--stats", "./output"}, kWrongUsage, {"overwrite the output"});
  EXPECT_TRUE(exited(run_stbpf(run_say({"-o", "./stats"}, "count")), kWrongUsage));
  EXPECT_FALSE(exists("stats"));
}

TEST(BadOutput, IsStandardOutputForWhatIsADirectory) {
  for (const char* command : {"run", "record"}) {
    const Result result = run_stbpf({command, program("say_raw"), "-o", "-", "--", "true"});
    EXPECT_TRUE(exited(result, kWrongUsage));
    EXPECT_THAT(result.err, HasSubstr("is a directory"));
    EXPECT_THAT(names_in("."), testing::IsEmpty());
  }
}

TEST(BadOutput, IsTheProgramItself) {
  std::filesystem::copy_file(program("say"), "say.o");
  const Result result = run_stbpf({"run", "say.o", "-o", "./say.o", "--", "true"});
  EXPECT_TRUE(exited(result, kWrongUsage));
  EXPECT_EQ(contents("say.o").size(), contents(program("say")).size());
}

}  // namespace
}  // namespace stbpf::test
