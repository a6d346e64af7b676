#include <random>

#include <gmock/gmock.h>

#include "common/digest.h"
#include "daemon/cache/model/compaction_plan.h"
#include "daemon/cache/store/pack_reader.h"
#include "tests/unit/cache/samples.h"

namespace preheat::daemon::cache {
namespace {

using testing::ElementsAre;

std::string built(const std::vector<std::pair<std::string, std::vector<EntryFile>>>& entries) {
  v1::PackManifest manifest;
  for (const auto& [key, files] : entries) *manifest.add_entries() = describe_entry(key, files);
  const auto contents = [&](const ByteSink& sink) {
    for (const auto& entry : entries) {
      for (const auto& file : entry.second) sink(file.bytes);
    }
  };
  std::string pack;
  const auto header = write_pack(manifest, contents, [&](auto bytes) { pack += bytes; }).header;
  return pack.replace(0, header.size(), header);
}

/// An entry's content, read in small parts. `fetched` gets how far into the pack that went.
std::string content_of(const std::string& bytes, int index = 0, std::uint64_t* fetched = nullptr) {
  const KnownPack pack{{}, read_manifest(bytes, bytes.size()), head_length(bytes)};
  PackReader reader(pack, [&](std::uint64_t offset) { return bytes.substr(offset, 7); });
  std::string content;
  reader.copy_entry(index, [&](std::string_view piece) { content += piece; });
  if (fetched != nullptr) *fetched = reader.fetched_bytes();
  return content;
}

TEST(Pack, GivesBackWhatWentIn) {
  const auto pack = built({{"p/t/k", {{"/a", "one", 5, true}, {"/e", ""}, {"/d/b", "two"}}}});
  EXPECT_EQ(content_of(pack), "onetwo");
  const auto file = read_manifest(pack, pack.size()).entries(0).files(0);
  EXPECT_EQ(file.modified_at(), 5);
  EXPECT_TRUE(file.executable());
}

TEST(Pack, AnEntryIsReadWithoutWhatFollowsIt) {
  std::string noise;
  while (noise.size() < mebibyte) noise += random_name();
  const auto pack =
      built({{"p/t/a", {{"", "first"}}}, {"p/t/b", {{"", noise}}}, {"p/t/c", {{"", "last"}}}});
  std::uint64_t fetched = 0;
  EXPECT_EQ(content_of(pack, 0, &fetched), "first");
  EXPECT_LT(fetched, pack.size() / 4);
  EXPECT_EQ(content_of(pack, 1), noise);
  EXPECT_EQ(content_of(pack, 2), "last");
  EXPECT_EQ(read_manifest(pack, pack.size()).entries(1).content_digest(), digest(noise, digest("")))
      << "as release 0.1.0 computes it, in one piece";
}

TEST(Pack, NoFlippedBitAndNoTruncationGivesAWrongEntry) {
  const auto whole = built({{"p/t/k", {{"", "content"}}}});
  for (std::size_t position = 0; position < whole.size(); ++position) {
    EXPECT_THROW(content_of(whole.substr(0, position)), DamagedPack);
    for (int bit = 0; bit < 8; ++bit) {
      auto damaged = whole;
      damaged[position] = static_cast<char>(damaged[position] ^ (1 << bit));
      std::string content = "refused";
      try {
        content = content_of(damaged);
      } catch (const Error&) {
      }
      EXPECT_THAT(content, testing::AnyOf("refused", "content")) << position;
    }
  }
}

TEST(Pack, CannotNameAPathOutsideItsCache) {
  const std::vector<std::pair<std::string, std::string>> paths{
      {"/etc/x", ""},   {"p/t/../../x", ""}, {"p/t/k", "/../../x"},
      {"p/t/.", "."},   {"p//k", ""},        {"p/t/k", "/"},
      {"p/t/k", "x/y"}, {"", "x"},           {std::string("p/t\0k", 5), ""}};
  for (const auto& [key, suffix] : paths) {
    EXPECT_THROW(content_of(built({{key, {{suffix, "x"}}}})), DamagedPack) << key << suffix;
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

TEST(Listing, KeepsEachToolsLastClear) {
  const auto listing = read_listing(std::vector<std::string>{"cleared.t.10240", "cleared.t.2048",
                                                             "cleared.u.1024", "cleared.u.txt"});
  EXPECT_EQ(listing.cleared_tools, (ClearedTools{{"t", 10240}, {"u", 1024}}));
  EXPECT_THAT(listing.obsolete, ElementsAre("cleared.t.2048"));
}

TEST(PlanCompaction, ALargeEntryThatStaysIsNotCopied) {
  auto hot = entry_of("hot", 1, 2);
  auto cold = entry_of("cold", 1, 1);
  for (auto* entry : {&hot, &cold}) entry->mutable_files(0)->set_size(large_entry_bytes);
  const Catalog catalog("p", {}, {pack_of({hot}), pack_of({cold})});
  const auto plan = plan_compaction(catalog, 150, &v1::PackedEntry::used_at);
  ASSERT_EQ(plan.size(), 1U);
  EXPECT_EQ(plan[0].pack->manifest.entries(0).key(), "cold");
  EXPECT_TRUE(plan[0].entries.empty());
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
