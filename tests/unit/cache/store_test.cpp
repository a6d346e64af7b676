#include <random>

#include <gmock/gmock.h>

#include "daemon/cache/model/compaction_plan.h"
#include "tests/unit/cache/samples.h"

namespace preheat::daemon::cache {
namespace {

using testing::ElementsAre;

std::string built(const std::string& key, const std::vector<EntryFile>& files) {
  PackBuilder builder;
  builder.add(describe_entry(key, files), files);
  return builder.build();
}

TEST(Pack, GivesBackWhatWentIn) {
  const OpenPack pack(built("p/t/k", {{"/a", "one", 5, true}, {"/d/b", "two"}}));
  EXPECT_EQ(pack.content(0), "onetwo");
  EXPECT_EQ(pack.manifest().entries(0).files(0).modified_at(), 5);
  EXPECT_TRUE(pack.manifest().entries(0).files(0).executable());
}

TEST(Pack, EveryFlippedBitAndEveryTruncationIsRefused) {
  const auto whole = built("p/t/k", {{"", "content"}});
  for (std::size_t position = 0; position < whole.size(); ++position) {
    EXPECT_THROW(OpenPack(whole.substr(0, position)), DamagedPack);
    for (int bit = 0; bit < 8; ++bit) {
      auto damaged = whole;
      damaged[position] = static_cast<char>(damaged[position] ^ (1 << bit));
      EXPECT_THROW(OpenPack{damaged}, Error) << position;
    }
  }
}

TEST(Pack, CannotNameAPathOutsideItsCache) {
  const std::vector<std::pair<std::string, std::string>> paths{
      {"/etc/x", ""},   {"p/t/../../x", ""}, {"p/t/k", "/../../x"},
      {"p/t/.", "."},   {"p//k", ""},        {"p/t/k", "/"},
      {"p/t/k", "x/y"}, {"", "x"},           {std::string("p/t\0k", 5), ""}};
  for (const auto& [key, suffix] : paths) {
    EXPECT_THROW(OpenPack(built(key, {{suffix, "x"}})), DamagedPack) << key << suffix;
  }
}

TEST(Listing, SortsNamesByGeneration) {
  const auto listing = read_listing(
      std::vector<std::string>{"generation.1", "generation.2", "p.1.9.a.pack", "p.2.9.b.pack",
                               "q.3.9.c.pack", "draft.0123456789abcdef", "draft.tex", ".."});
  EXPECT_EQ(listing.generation, 2U);
  ASSERT_EQ(listing.packs.size(), 1U);
  EXPECT_EQ(listing.packs[0].name, "p.2.9.b.pack");
  EXPECT_THAT(listing.obsolete, ElementsAre("generation.1", "p.1.9.a.pack"));
  EXPECT_THAT(listing.debris, ElementsAre("draft.0123456789abcdef"));
}

/// Compactors plan on listings of different ages, and write and delete in any order.
TEST(PlanCompaction, CompactorsThatRaceLoseNoWinningVersion) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Catalog::Packs store;
    std::map<std::string, std::uint32_t> highest;
    std::vector<Catalog::Packs> to_delete;
    for (int step = 0; step < 60; ++step) {
      const auto key = "k" + std::to_string(random() % 6);
      const auto revision = static_cast<std::uint32_t>(1 + random() % 3);
      store.push_back(pack_of({entry_of(key, revision)}));
      highest[key] = std::max(highest[key], revision);

      auto seen = store;
      std::erase_if(seen, [&](const auto&) { return random() % 4 == 0; });
      const Catalog catalog("p", {}, seen);
      std::vector<v1::PackedEntry> merged;
      auto& inputs = to_delete.emplace_back();
      for (const auto& [pack, entries] :
           plan_compaction(catalog, gibibyte, &v1::PackedEntry::used_at)) {
        for (const int index : entries) merged.push_back(pack->manifest.entries(index));
        inputs.push_back(
            *std::ranges::find(seen, pack, [](const auto& each) { return each.get(); }));
      }
      if (!merged.empty()) store.push_back(pack_of(merged));
      for (const auto& pack : to_delete[random() % to_delete.size()]) std::erase(store, pack);
    }
    const Catalog after_all("p", {}, store);
    for (const auto& [key, revision] : highest) {
      ASSERT_NE(after_all.winner(key), nullptr) << "seed " << seed;
      EXPECT_EQ(after_all.winner(key)->revision(), revision) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace preheat::daemon::cache
