#include "common/host_list.h"

#include <set>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "common/error.h"

namespace preheat {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(ExpandHosts, KeepsTheOrderAndThePadding) {
  EXPECT_THAT(expand_hosts("login,gpu[098-100,7]"),
              ElementsAre("login", "gpu098", "gpu099", "gpu100", "gpu7"));
  EXPECT_THAT(expand_hosts("n[9-10]"), ElementsAre("n9", "n10"));
}

TEST(ExpandHosts, MultipliesSeveralGroups) {
  EXPECT_THAT(expand_hosts("r[1-2]n[01-02].ib"),
              ElementsAre("r1n01.ib", "r1n02.ib", "r2n01.ib", "r2n02.ib"));
}

TEST(ExpandHosts, TakesListsAsPeopleTypeThem) {
  EXPECT_THAT(expand_hosts("\xef\xbb\xbf gpu[ 1 - 2 , 4 ] ,, GPU2\r\n\tBig1 big1,\r\n"),
              ElementsAre("gpu1", "gpu2", "gpu4", "Big1"));
}

TEST(ExpandHosts, TakesListsFromPagesAndSpreadsheets) {
  EXPECT_THAT(expand_hosts("'gpu[1\u20132]'\u00a0\"a\";\"\";\u201cb\u201d"),
              ElementsAre("gpu1", "gpu2", "a", "b"));
}

TEST(ExpandHostFile, TakesCommentsAndEveryLineEnd) {
  EXPECT_THAT(expand_host_file("\ufeff# rack 1\ra # spare\r\n\ufeffn[1,\n 3]\n\nA", "f"),
              ElementsAre("a", "n1", "n3"));
}

TEST(ExpandHostFile, NamesTheLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a\r\n\r\n# c\r\ngpu[4-1]", "f:4: \"gpu[4-1]\": the range runs backwards"},
      {"a\ngpu[1-2\nb\n", "f:2: \"gpu[1-2\": a [ has no ]"},
      {"a\ngpu[1,\n2,\n", "f:2: "},
      {"a\rb:0", "f:2: \"b:0\": \"0\" is not a port"},
      {std::string("a\0b\0", 4), "f:1: \"a?b?\": a node's name holds letters"},
      {"# none\n", "f names no node"}};
  for (const auto& [text, cause] : cases) {
    const auto& typed = text;
    EXPECT_THAT([&] { std::ignore = expand_host_file(typed, "f"); },
                testing::ThrowsMessage<Error>(HasSubstr(cause)));
  }
}

TEST(ExpandHosts, NamesTheCauseOfARefusal) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"gpu[08-01]", "runs backwards; write 01-08"},
      {"gpu[1-008]", "padded differently"},
      {"gpu[0-999999999999999999]", "more than 65536"},
      {"a[1-300]b[1-300]", "more than 65536"},
      {"a[1-40000],b[1-40000]", "more than 65536"},
      {"gpu[1-99999999999999999999999]", "numbers and ranges"},
      {"gpu[a-c]", "numbers and ranges"},
      {"gpu[1-]", "numbers and ranges"},
      {"gpu[1 2]", "numbers and ranges"},
      {"gpu[[1]]", "numbers and ranges"},
      {"gpu[]", "empty"},
      {"gpu[1-2", "a [ has no ]"},
      {"gpu1-2]", "a ] has no ["},
      {"gpu [1-2]", "without a blank"},
      {"./hosts", "a file is ^FILE"},
      {"gpu*", "letters, digits"},
      {"-oProxyCommand", "hyphen"},
      {std::string(300, 'a'), "too long"},
      {"\xff\xfeg", "letters, digits"},
      {" ,\r\n", "no node"}};
  for (const auto& [text, cause] : cases) {
    const auto& typed = text;
    EXPECT_THAT([&] { std::ignore = expand_hosts(typed); },
                testing::ThrowsMessage<Error>(HasSubstr(cause)));
  }
}

TEST(FoldHosts, SpellsAsSlurmDoes) {
  EXPECT_EQ(fold_hosts({"n10", "n9", "login", "n12", "gpu002", "gpu001", "n9"}),
            "gpu[001-002],login,n[9-10,12]");
  EXPECT_EQ(fold_hosts({"r1n1.ib", "r1n2.ib", "r2n1.ib"}), "r1n[1-2].ib,r2n1.ib");
  EXPECT_EQ(fold_hosts({"10.0.0.1:9747", "10.0.0.2:9747"}), "10.0.0.[1-2]:9747");
  EXPECT_EQ(fold_hosts({"n1", "n02", "n099", "n100"}), "n[1,02,099-100]");
}

TEST(FoldHosts, ExpandsToTheSameNames) {
  EXPECT_TRUE(rc::check([] {
    const auto name = rc::gen::nonEmpty(rc::gen::resize(
        4, rc::gen::container<std::string>(rc::gen::elementOf(std::string("n001129")))));
    const auto hosts = *rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(name));
    const auto again = expand_hosts(fold_hosts(hosts));
    RC_ASSERT(std::set(again.begin(), again.end()) == std::set(hosts.begin(), hosts.end()));
  }));
}

}  // namespace
}  // namespace preheat
