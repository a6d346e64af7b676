#include "common/text.h"

#include <gtest/gtest.h>

#include "common/error.h"
#include "common/units.h"

namespace preheat {
namespace {

using namespace std::chrono_literals;

TEST(ParseBytes, TakesWhatPeopleType) {
  for (const char* text : {"20G", "20g", " 20 GiB ", "20gib", "20Gi", "20480M", "21474836480"}) {
    EXPECT_EQ(parse_bytes(text), 20 * gibibyte) << text;
  }
  EXPECT_EQ(parse_bytes("1.5 GB"), 1'500'000'000U);
}

TEST(ParseBytes, RefusesWhatIsNoSize) {
  for (const char* text : {"", "G", "-1G", "20 Gigs", "1,5G", "1.2.3", "9999999999T", "nan"}) {
    EXPECT_THROW(static_cast<void>(parse_bytes(text)), Error) << text;
  }
}

TEST(ParseCount, TakesPowersAndExponents) {
  EXPECT_EQ(parse_count("2^20"), 1048576U);
  EXPECT_EQ(parse_count("1e6"), 1000000U);
  EXPECT_EQ(parse_count("1_000"), 1000U);
  for (const char* text : {"2^64", "1e30", "1.5", "1e-1", "-1", "0x10"}) {
    EXPECT_THROW(static_cast<void>(parse_count(text)), Error) << text;
  }
}

TEST(ParseDuration, ABareNumberIsSeconds) {
  EXPECT_EQ(parse_duration("2"), 2s);
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("1.5 H"), 90min);
  EXPECT_THROW(static_cast<void>(parse_duration("999999d")), Error);
}

TEST(ParseDuration, AddsUpPartsThatEachHaveAUnit) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration(" 2 weeks 1\u00a0day "), 15 * 24h);
  for (const char* text : {"1h30", "1 2", "1M", "h1h", "1h-5min"}) {
    EXPECT_THROW(static_cast<void>(parse_duration(text)), Error) << text;
  }
}

TEST(ParseDuration, ReadsSlurmsFormsAsSlurmDoes) {
  EXPECT_EQ(parse_duration("10:00"), 10min);
  EXPECT_EQ(parse_duration(" 90:05 "), 90min + 5s);
  EXPECT_EQ(parse_duration("48:00:01"), 48h + 1s);
  EXPECT_EQ(parse_duration("2-12"), 60h);
  EXPECT_EQ(parse_duration("1-00:30"), 24h + 30min);
  EXPECT_EQ(parse_duration("1-02:03:04"), 26h + 3min + 4s);
  for (const char* text : {":10", "10:", "1::2", "1:2:3:4", "-1", "1-", "1:2-3", "2026-03-01",
                           "1.5:00", "10:00min", "1:-2", "99999-0"}) {
    EXPECT_THROW(static_cast<void>(parse_duration(text)), Error) << text;
  }
}

TEST(Format, RoundsBeforeItChoosesAPrefix) {
  EXPECT_EQ(format_rate(999.7e9, "B/s"), "1.00 TB/s");
  EXPECT_EQ(format_bytes(gibibyte - 1), "1.00 GiB");
  EXPECT_EQ(format_duration(Seconds(12.7e-6)), "12.7 µs");
}

TEST(Printable, KeepsTextAndReplacesWhatCouldSteerATerminal) {
  EXPECT_EQ(printable("naïve\n\x1b[2J\xff\xc2\x9b"), "naïve ?[2J???");
  EXPECT_EQ(printable("ééé", 5), "éé...");
}

TEST(Suggestion, OnlyForANearMiss) {
  const std::vector<std::string> known{"max_size", "max_age"};
  EXPECT_EQ(suggestion("Max-Size", known), "; did you mean \"max_size\"?");
  EXPECT_EQ(suggestion("colour", known), "");
}

}  // namespace
}  // namespace preheat
