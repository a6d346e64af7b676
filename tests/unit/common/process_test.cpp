#include "common/process.h"

#include <unistd.h>

#include <gmock/gmock.h>

#include "common/channel.h"
#include "common/digest.h"
#include "common/run_directory.h"
#include "common/scratch_directory.h"
#include "common/text.h"
#include "preheat/internal/probe.pb.h"

namespace preheat {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

Launch shell(const std::string& script) {
  return {.arguments = {"/bin/bash", "-c", script}, .environment = {{"PATH", "/usr/bin:/bin"}}};
}

TEST(CaptureOutput, GivesTheChildNothingButItsOwnEnvironmentAndStreams) {
  const Descriptor inheritable(dup(STDERR_FILENO));
  EXPECT_EQ(capture_output(shell("echo [$HOME]; ls /proc/$$/fd; true"), after(60s)),
            "[]\n0\n1\n2\n");
}

TEST(CaptureOutput, NamesTheCause) {
  const auto running = [](const Launch& launch, Clock::duration limit) {
    return [=] { static_cast<void>(capture_output(launch, after(limit))); };
  };
  EXPECT_THAT(running(shell("echo no >&2; exit 4"), 60s),
              ThrowsMessage<Error>("bash exited with status 4: no"));
  EXPECT_THAT(running(shell("sleep 600"), 50ms), ThrowsMessage<Error>("bash timed out"));
}

TEST(Process, TakesGrandchildrenInOtherProcessGroupsAlong) {
  const auto output = capture_output(shell("set -m; sleep 600 >&- 2>&- & echo $!"), after(60s));
  const auto facts = facts_of_process(parse_number<pid_t>(trim(output)).value());
  EXPECT_TRUE(!facts || facts->ended);
}

TEST(Channel, RefusesAMessageOverItsLimit) {
  ChildChannel child(shell(R"(printf '\xff\xff\xff\x7f' >&0; sleep 600)"), 1000);
  internal::ProbeResponse response;
  EXPECT_THAT([&] { child.call(internal::ProbeRequest(), response, after(60s)); },
              ThrowsMessage<Error>(HasSubstr("too long")));
}

TEST(ScratchDirectory, AnEmptyNameNeverMeansItsParent) {
  const ScratchDirectory parent("/tmp/preheat-test-" + random_name());
  fs::create_directory(parent.path() / "kept");
  EXPECT_THROW(ScratchDirectory(parent.path() / ""), Error);
  EXPECT_TRUE(fs::exists(parent.path() / "kept"));
}

TEST(ObjectionToDirectory, FollowsLinksAndAllowsOnlyStickyParents) {
  const ScratchDirectory top("/tmp/preheat-test-" + random_name());
  fs::create_directories(top.path() / "open/inner");
  fs::create_symlink("open/inner", top.path() / "link");
  EXPECT_EQ(why_directory_is_unsafe(top.path() / "link/new"), "");
  fs::permissions(top.path() / "open", fs::perms::all);
  EXPECT_THAT(why_directory_is_unsafe(top.path() / "link/new"), HasSubstr("other users can write"));
  EXPECT_THAT(why_directory_is_unsafe("/tmp"), HasSubstr("other users can write"));
}

}  // namespace
}  // namespace preheat
