#include "common/command_guide.h"

#include <gmock/gmock.h>

namespace preheat {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Command example() {
  static std::vector<std::string> remainder;
  return {.name = "tool",
          .options = {{"--json", "", ".starts with a dot, and has a \\fB and a-dash"}},
          .subcommands = {{.name = "sum",
                           .help = "Adds",
                           .options = {{"--fuse", "N|auto", "How many"},
                                       {"-o,--output", "FILE", "Where"},
                                       {"WHAT", "rows|columns", "Which"}}},
                          {.name = "secret"},
                          {.name = "run",
                           .help = "Runs",
                           .options = {{"--with", "TOOLS", "More"}},
                           .remainder = &remainder}}};
}

Completion completion_of(const std::vector<std::string>& typed) {
  return complete(example(), typed);
}

TEST(Complete, OffersTheCommandsThatAreNotHidden) {
  EXPECT_THAT(completion_of({""}).words, ElementsAre("sum", "run"));
  EXPECT_THAT(completion_of({"--json", "s"}).words, ElementsAre("sum"));
}

TEST(Complete, OffersInheritedOptionsByTheirLongNames) {
  EXPECT_THAT(completion_of({"sum", "-"}).words,
              ElementsAre("--help", "--json", "--fuse", "--output"));
}

TEST(Complete, OffersLiteralChoicesAndNoPlaceholders) {
  EXPECT_THAT(completion_of({"sum", "--fuse", ""}).words, ElementsAre("auto"));
  EXPECT_THAT(completion_of({"sum", "--fuse", "="}).words, ElementsAre("auto"));
  EXPECT_THAT(completion_of({"sum", "--fuse", "=", "a"}).words, ElementsAre("auto"));
  EXPECT_THAT(completion_of({"sum", "--fuse", "=", "2", ""}).words, ElementsAre("rows", "columns"));
}

TEST(Complete, LeavesFilesToTheShell) {
  EXPECT_EQ(completion_of({"sum", "-o", ""}).action, "file");
  EXPECT_THAT(completion_of({"sum", "-o", ""}).words, IsEmpty());
}

TEST(Complete, FindsWhereAnotherProgramsLineStarts) {
  const auto inside = completion_of({"run", "--with", "jax", "--", "ls", "--"});
  EXPECT_EQ(inside.action, "command");
  EXPECT_EQ(inside.command_start, 4);
  EXPECT_EQ(completion_of({"run", "py"}).command_start, 1);
  EXPECT_THAT(completion_of({"run", "--w"}).words, ElementsAre("--with"));
}

TEST(ManualSections, HelpStaysText) {
  EXPECT_THAT(manual_sections(example()),
              HasSubstr("\n\\&.starts with a dot, and has a \\efB and a\\-dash\n"));
}

TEST(ManualSections, HiddenCommandsAreLeftOut) {
  EXPECT_THAT(manual_sections(example()), HasSubstr(".SS tool sum\n"));
  EXPECT_THAT(manual_sections(example()), Not(HasSubstr("secret")));
}

}  // namespace
}  // namespace preheat
