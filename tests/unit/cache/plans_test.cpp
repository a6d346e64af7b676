#include <gmock/gmock.h>

#include "daemon/cache/model/compaction_plan.h"
#include "daemon/cache/model/footprint.h"
#include "daemon/cache/model/publish_plan.h"
#include "daemon/cache/model/restore_plan.h"
#include "tests/unit/cache/samples.h"

namespace preheat::daemon::cache {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A node of platform "p", with the tools "t", "lock", whose ranks go in lockstep, and "last".
class Plans : public testing::Test {
 protected:
  static ToolSet make_tools() {
    google::protobuf::RepeatedPtrField<internal::Tool> rows;
    for (const std::string name : {"t", "lock", "last"}) {
      auto& tool = *rows.Add();
      tool.set_name(name);
      tool.set_share(true);
      tool.set_entry("^([a-z]+)$");
      if (name == "lock") tool.set_ranks(internal::Tool::LOCKSTEP);
      tool.set_restore_last(name == "last");
    }
    internal::Platform platform;
    platform.set_name("p");
    return {rows, platform};
  }

  /// A job writes the entry, or the agent does for a restore.
  const v1::LedgerEntry& write(const std::string& key, std::int64_t now = 5) {
    ledger.note_shape(key,
                      {.tool = tools.locate(key).tool,
                       .content_files = 1,
                       .signature = ++signature,
                       .bytes = 100,
                       .inodes = 1},
                      true, now);
    return ledger.find(key)->entry;
  }
  void restore(const v1::PackedEntry& stored) {
    write(stored.key());
    ledger.note_restored(stored);
  }

  void delete_in_a_job(const std::string& key) {
    ledger.deletions().set_canary_since(1);
    ledger.begin_job("job");
    ledger.note_loss(key, {}, 9);
    ledger.note_shape(key, {}, false, 9);
    ledger.deletions().confirm_suspected();
  }
  void observe(const Catalog::Packs& packs, ClearedTools cleared = {}) {
    Listing listing;
    listing.cleared_tools = std::move(cleared);
    ledger.observe_deletions(Catalog("p", listing, packs), ledger.last_serial());
  }

  std::vector<std::string> to_restore(const Catalog::Packs& packs, bool jobs_running = false,
                                      std::uint64_t room = mebibyte) {
    const Catalog catalog("p", {}, packs);
    const auto plan = plan_restore(catalog, ledger, tools, footprint(room, 99), jobs_running);
    defers = plan.deferred > 0;
    std::vector<std::string> keys;
    for (const auto& [pack, entries] : plan.packs) {
      for (const int index : entries) keys.push_back(pack->manifest.entries(index).key());
    }
    return keys;
  }
  std::vector<std::string> to_publish(const Catalog::Packs& packs, std::uint64_t quota = gibibyte) {
    const Catalog catalog("p", {}, packs);
    return plan_publishing(&catalog, ledger, tools, quota);
  }

  ToolSet tools = make_tools();
  Ledger ledger;
  std::uint64_t signature = 0;
  bool defers = false;
};

TEST_F(Plans, RestoreTakesTheNewestThatFitAndOnlyWhatItsToolWouldWrite) {
  const Catalog::Packs packs{
      pack_of({entry_of("p/t/cold", 1, 1), entry_of("p/t/warm", 1, 2)}),
      pack_of({entry_of("p/t/hot", 1, 3), entry_of("p/t/no.entry", 1, 9),
               entry_of("p/other/a", 1, 9), entry_of(".preheat/t/ledger", 1, 9)})};
  EXPECT_THAT(to_restore(packs, false, 8192), ElementsAre("p/t/hot", "p/t/warm"));
}

TEST_F(Plans, LargeEntriesAreRestoredApartHoweverHotTheyAre) {
  auto large = entry_of("p/t/large", 1, 9);
  large.mutable_files(0)->set_size(large_entry_bytes);
  const Catalog catalog("p", {}, {pack_of({large, entry_of("p/t/small")})});
  const auto plan = plan_restore(catalog, ledger, tools, footprint(gibibyte, 99), false);
  EXPECT_THAT(plan.packs.at(0).entries, ElementsAre(1));
  EXPECT_THAT(plan.large_packs.at(0).entries, ElementsAre(0));
}

TEST_F(Plans, EntriesThatAreCheapToMissGetOnlyTheRoomThatIsLeft) {
  const Catalog::Packs packs{pack_of({entry_of("p/last/hot", 1, 3), entry_of("p/last/warm", 1, 2)}),
                             pack_of({entry_of("p/t/cold", 1, 1)})};
  EXPECT_THAT(to_restore(packs, false, 8192), ElementsAre("p/t/cold", "p/last/hot"));
}

TEST_F(Plans, AFullCacheStillGetsEntriesThatAreNewerThanItsOwn) {
  write("p/t/local", 5);
  ledger.note_evicted("p/t/evicted");
  const Catalog catalog("p", {},
                        {pack_of({entry_of("p/t/older", 1, 4), entry_of("p/t/newer", 1, 6),
                                  entry_of("p/t/newest", 1, 7), entry_of("p/t/evicted", 1, 8)})});
  const auto plan = plan_restore(catalog, ledger, tools, {}, true, footprint(4096, 9));
  ASSERT_EQ(plan.packs.size(), 1U);
  EXPECT_THAT(plan.packs[0].entries, ElementsAre(2));
  EXPECT_EQ(plan.without_room, 1U);
}

TEST_F(Plans, UnderARunningJobOnlyNewEntriesArriveAndNoneInLockstep) {
  restore(entry_of("p/t/old"));
  const Catalog::Packs packs{
      pack_of({entry_of("p/t/old", 2, 3, 7), entry_of("p/t/new", 1, 2), entry_of("p/lock/graph")})};
  EXPECT_THAT(to_restore(packs, true), ElementsAre("p/t/new"));
  EXPECT_TRUE(defers);
  EXPECT_THAT(to_restore(packs), ElementsAre("p/t/old", "p/t/new", "p/lock/graph"));
  EXPECT_FALSE(defers);
}

TEST_F(Plans, AnUnpublishedEntryIsReplacedOnlyIfItIsIncomplete) {
  const Catalog::Packs packs{pack_of({entry_of("p/t/a", 9)})};
  const auto before = write("p/t/a");
  EXPECT_THAT(to_restore(packs), IsEmpty());
  ledger.note_withheld("p/t/a", before, /*usable=*/true);
  EXPECT_THAT(to_restore(packs), IsEmpty());
  ledger.note_withheld("p/t/a", before, /*usable=*/false);
  EXPECT_THAT(to_restore(packs), ElementsAre("p/t/a"));
}

TEST_F(Plans, ARestoredEntryIsPublishedOnlyOnceTheStoreHasLostItAndHasRoom) {
  const auto stored = entry_of("p/t/a");
  restore(stored);
  EXPECT_THAT(to_restore({pack_of({stored})}), IsEmpty());
  EXPECT_THAT(to_publish({pack_of({stored})}), IsEmpty());
  EXPECT_THAT(to_publish({}), ElementsAre("p/t/a"));
  EXPECT_THAT(to_publish({}, 100), IsEmpty());
}

TEST_F(Plans, OfTwoNodesThatCompileTheSameKernelOnlyTheFirstPublishes) {
  const auto theirs = entry_of("p/t/a", 1, 1, 7);
  auto ours = entry_of("p/t/a");
  EXPECT_TRUE(assign_version(ours, write("p/t/a"), nullptr));
  EXPECT_FALSE(assign_version(ours, write("p/t/a"), &theirs));
  restore(theirs);
  EXPECT_TRUE(assign_version(ours, write("p/t/a"), &theirs));
  EXPECT_EQ(ours.revision(), 2U);
}

TEST_F(Plans, AnEntryThatChangesWhileItIsPublishedIsPublishedAgain) {
  const auto packed = entry_of("p/t/a");
  const auto before = write("p/t/a");
  write("p/t/a");
  EXPECT_FALSE(ledger.note_withheld("p/t/a", before, false));
  ledger.note_published(before, packed);
  EXPECT_THAT(to_publish({pack_of({packed})}), ElementsAre("p/t/a"));
}

TEST_F(Plans, AClearElsewhereSparesWhatWasWrittenDuringTheListing) {
  write("p/t/before");
  const auto serial = ledger.last_serial();
  write("p/t/during");
  EXPECT_EQ(ledger.observe_generation(1, serial), std::nullopt);
  EXPECT_THAT(to_publish({}), ElementsAre("p/t/during"));
}

TEST_F(Plans, ADeletionBeatsVersionsThatThisNodeNeverSaw) {
  restore(entry_of("p/t/a"));
  delete_in_a_job("p/t/a");
  ledger = Ledger(ledger.to_message());
  const auto later = pack_of({entry_of("p/t/a", 7)});
  EXPECT_THAT(to_restore({later}), IsEmpty());
  const Catalog::Packs packs{later, pack_of(ledger.deletions().tombstones(9))};
  observe(packs);
  EXPECT_EQ(ledger.deletions().count_pending(), 0U);
  EXPECT_THAT(to_restore(packs), IsEmpty());
  EXPECT_THAT(to_restore({packs[1], pack_of({entry_of("p/t/a", deletion_step + 1)})}),
              ElementsAre("p/t/a"));
}

TEST_F(Plans, AnEntryThatACleanerCouldTakeWithoutTheCanaryIsNotTheUsersDeletion) {
  restore(entry_of("p/t/a"));
  ledger.deletions().set_canary_since(6);
  ledger.begin_job("job");
  ledger.note_loss("p/t/a", {}, 9);
  EXPECT_EQ(ledger.deletions().count_pending(), 0U);
  ledger.note_read("p/t/a", 1);
  ledger.note_loss("p/t/a", {}, 9);
  EXPECT_EQ(ledger.deletions().count_pending(), 1U);
}

TEST_F(Plans, ADeletionElsewhereSparesOnlyWhatWasCompiledAfterItWasHeardOf) {
  const Catalog::Packs packs{pack_of({make_tombstone("p/t/before", deletion_step, 1),
                                      make_tombstone("p/t/after", deletion_step, 1),
                                      make_tombstone("p/t/own", deletion_step, 1)})};
  write("p/t/before");
  restore(entry_of("p/t/own"));
  delete_in_a_job("p/t/own");
  write("p/t/own");
  observe(packs);
  write("p/t/after");
  observe({});  // An older listing that took longer.
  observe(packs);
  EXPECT_THAT(to_publish(packs), ElementsAre("p/t/after", "p/t/own"));
  auto packed = entry_of("p/t/after");
  const Catalog catalog("p", {}, packs);
  EXPECT_TRUE(assign_version(packed, ledger.find("p/t/after")->entry, catalog.winner("p/t/after"),
                             catalog.deleted_below("p/t/after")));
  EXPECT_EQ(packed.revision(), deletion_step + 1);
}

TEST_F(Plans, AToolsClearElsewhereIsTakenInOnceAndSparesOtherTools) {
  write("p/t/before");
  write("p/lock/other");
  observe({}, {{"t", deletion_step}});
  write("p/t/after");
  observe({}, {{"t", deletion_step}});
  EXPECT_THAT(to_publish({}), ElementsAre("p/lock/other", "p/t/after"));
}

TEST_F(Plans, ATombstoneOutlastsTheQuotaAndExpiresOnlyAfterWhatItHides) {
  const auto kept = [](const Catalog::Packs& packs, std::int64_t since) {
    const Catalog catalog("p", {}, packs);
    std::vector<std::string> keys;
    for (const auto& [pack, entries] :
         plan_compaction(catalog, 150, &v1::PackedEntry::used_at, since)) {
      for (const int index : entries) keys.push_back(pack->manifest.entries(index).key());
    }
    return keys;
  };
  const auto tombstone = pack_of({make_tombstone("p/t/a", deletion_step, 1)});
  const auto hot = pack_of({entry_of("p/t/hot", 1, 9)});
  EXPECT_THAT(kept({tombstone, hot}, 0), ElementsAre("p/t/a"));
  EXPECT_THAT(kept({tombstone, hot}, 5), ElementsAre("p/t/hot"));
  EXPECT_THAT(kept({tombstone, pack_of({entry_of("p/t/a")})}, 5), ElementsAre("p/t/a"));
}

TEST_F(Plans, AClearHereComesAfterEveryClearInTheStore) {
  ledger.clear(/*shared=*/true);
  EXPECT_FALSE(ledger.is_in_generation(1));
  EXPECT_EQ(ledger.observe_generation(4, 0), 5U);
  ledger.note_generation_stored(5);
  EXPECT_TRUE(ledger.is_in_generation(5));
  EXPECT_EQ(ledger.observe_generation(0, 0), 5U) << "a lost mark is written again";
}

}  // namespace
}  // namespace preheat::daemon::cache
