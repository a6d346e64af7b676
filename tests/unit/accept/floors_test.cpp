#include "client/accept/saved_result.h"
#include "tests/unit/accept/samples.h"

namespace preheat::client {
namespace {

TEST(Floors, AGpuAFifthSlowerThanTheOtherNodesRejectsItsNode) {
  Batch batch;
  batch.add_healthy(2);
  batch.add({1, 0.8});
  batch.add({0.91, 0.95});
  const auto result = batch.finish();
  EXPECT_THAT(outcomes_of(result), ElementsAre(accepted, accepted, rejected, accepted));
  ASSERT_EQ(result.nodes(2).reasons_size(), 1);
  EXPECT_THAT(result.nodes(2).reasons(0),
              testing::MatchesRegex("GPU 1 is slow: .* TB/s, expected .* TB/s or more .the other "
                                    "nodes reach .* TB/s., and 2 more rates; serial S-n3-1"));
  EXPECT_DOUBLE_EQ(result.nodes(2).rates(1).floor(), 2.7e12);
  EXPECT_EQ(exit_status_of(result), ExitStatus::finding);
}

TEST(Floors, OneSlowNodeOfTwoIsNotTheNorm) {
  Batch batch;
  batch.add({0.8, 0.8});
  batch.add();
  EXPECT_THAT(outcomes_of(batch.finish()), ElementsAre(rejected, incomplete));
}

TEST(Floors, FindsTheFewAmongFiveHundred) {
  Batch batch;
  for (int node = 1; node <= 500; ++node)
    batch.add({1 - (node % 5) * 0.01, node == 77 ? 0.8 : 1}, 2);
  batch.adapters["n400"] = 0.5;
  std::vector<std::string> others;
  const auto result = batch.finish();
  for (const auto& node : result.nodes()) {
    if (node.outcome() != accepted) others.push_back(node.name() + " " + name_of(node.outcome()));
  }
  EXPECT_THAT(others, ElementsAre("n77 rejected", "n400 rejected"));
}

TEST(Floors, OneLowMeasurementRejectsNothing) {
  Batch batch;
  batch.add_healthy(2);
  batch.add({1, 0.8}, 1);
  set_floors(batch.records, batch.criteria);
  EXPECT_TRUE(has_shortfall(batch.records[2], Acceptance::STENCIL));
  auto unconfirmed = batch;
  EXPECT_EQ(unconfirmed.finish().nodes(2).outcome(), incomplete);
  add_round(batch.records[2], {1, 1});
  EXPECT_EQ(exit_status_of(batch.finish()), ExitStatus::good);
}

TEST(Floors, ANodeThatSlowsDownWhenHotIsRejected) {
  Batch batch;
  batch.add_healthy(3);
  for (int round = 0; round < 2; ++round) add_round(batch.records[0], {0.8, 1});
  EXPECT_THAT(outcomes_of(batch.finish()), ElementsAre(rejected, accepted, accepted));
}

TEST(Floors, OnlyAReferenceOrASavedResultFindsAnEquallySlowBatch) {
  Batch slow;
  for (int node = 0; node < 3; ++node) slow.add({0.8, 0.8});
  auto with_reference = slow;
  with_reference.add_reference();
  auto with_saved = slow;
  with_saved.criteria.saved = parse_saved_result(to_json(healthy_result(3)));
  auto lenient = with_saved;
  lenient.criteria.tolerance = 0.25;

  EXPECT_THAT(outcomes_of(slow.finish()), testing::Each(accepted));
  EXPECT_THAT(outcomes_of(with_reference.finish()), ElementsAre(rejected, rejected, rejected));
  EXPECT_THAT(with_saved.finish().nodes(0).reasons(0), HasSubstr("the saved result has"));
  EXPECT_THAT(outcomes_of(lenient.finish()), testing::Each(accepted));
}

TEST(Floors, OtherHardwareIsNoBasis) {
  Batch batch;
  batch.add_healthy(3);
  batch.add({0.5, 0.5}, 2, "A100");
  batch.add({1});
  const auto result = batch.finish();
  EXPECT_THAT(outcomes_of(result),
              ElementsAre(accepted, accepted, accepted, incomplete, incomplete));
  EXPECT_EQ(result.nodes(4).undecided(0).reason(), "no other node with 1 x H100 was measured");
  EXPECT_EQ(exit_status_of(result), ExitStatus::could_not_tell);
}

TEST(Floors, TheOtherNodesDoNotStandInForAReferenceThatFailed) {
  Batch batch;
  batch.add_healthy(3);
  batch.add_reference().reject("GPU 0", "it hung");
  const auto result = batch.finish();
  EXPECT_THAT(outcomes_of(result), ElementsAre(incomplete, incomplete, incomplete));
  EXPECT_THAT(result.nodes(0).undecided(0).reason(), HasSubstr("no good reference"));
}

Acceptance::Node after_finding(v1::Outcome outcome, v1::Blame blame) {
  Batch batch;
  batch.add_healthy(4);
  auto verdict = passing_verdict({1, 1});
  verdict.mutable_findings(1)->set_outcome(outcome);
  verdict.mutable_findings(1)->set_blame(blame);
  verdict.mutable_findings(1)->set_reason("why");
  for (int round = 0; round < 2; ++round) batch.records[0].add_verdict(verdict);
  return batch.finish().nodes(0);
}

TEST(Records, OnlyAProvedFaultOrAWrongAnswerRejects) {
  EXPECT_THAT(after_finding(v1::SLOW, v1::HARDWARE).reasons(), ElementsAre("why; serial S-n1-1"));
  EXPECT_EQ(after_finding(v1::FAULTY, v1::SHARED_RESOURCE).outcome(), rejected);
  EXPECT_EQ(after_finding(v1::WRONG_ANSWER, v1::BLAME_UNSPECIFIED).outcome(), rejected);
  for (const auto outcome : {v1::SLOW, v1::HUNG, v1::BUSY, v1::COULD_NOT_TELL}) {
    EXPECT_EQ(after_finding(outcome, v1::BLAME_UNSPECIFIED).outcome(), incomplete) << outcome;
  }
  EXPECT_EQ(after_finding(v1::BUSY, v1::BLAME_UNSPECIFIED).skipped(0).reason(),
            "the burn-in was cut short: why");
}

TEST(Records, AWrongBenchmarkOrAGpuShortOfTheGresRejects) {
  Batch batch;
  batch.add_healthy(5);
  batch.records[0].add_result(Acceptance::STENCIL, v1::BenchResult());
  batch.records[1].add_gres_count(3);
  batch.records[2].add_gres_count(2);
  batch.records[3].add_gres_count(0);
  EXPECT_THAT(outcomes_of(batch.finish()),
              ElementsAre(rejected, rejected, accepted, accepted, accepted));
}

TEST(Records, APartWithoutARateIsNoPass) {
  Batch batch;
  batch.add_healthy(3);
  auto& record = batch.add({1, 1}, 0);
  record.add_verdict(passing_verdict({1, 1}));
  EXPECT_EQ(batch.finish().nodes(3).outcome(), incomplete);
}

TEST(Plan, ArraysFitASmallDevice) {
  auto verdict = passing_verdict({1, 1});
  verdict.mutable_findings(0)->set_verified_bytes(78 * gibibyte);
  EXPECT_EQ(array_bytes_for(verdict), gibibyte);
  verdict.mutable_findings(1)->set_verified_bytes(3 * gibibyte);
  EXPECT_EQ(array_bytes_for(verdict), 512 * mebibyte);
  EXPECT_THAT(request_for(Acceptance::STENCIL, 512 * mebibyte).size(), ElementsAre(16384, 8192));
}

TEST(SavedResult, ADamagedOneIsRefused) {
  const auto json = to_json(healthy_result(3));
  EXPECT_EQ(parse_saved_result("\xEF\xBB\xBF" + json).nodes_size(), 3);
  auto endless = healthy_result(3);
  endless.mutable_nodes(1)->mutable_rates(0)->set_value(HUGE_VAL);
  auto failed = healthy_result(1);
  failed.mutable_nodes(0)->add_reasons("it hung");
  for (const auto& [text, cause] : {std::pair{std::string(" \n"), "empty"},
                                    {json.substr(0, json.size() / 2), "damaged"},
                                    {R"({"nodes": [{"name": "n1"}]})", "not what accept"},
                                    {to_json(endless), "n2 has inf as its memory bandwidth"},
                                    {to_json(failed), "no node in the file passed"}}) {
    EXPECT_THAT([&given = text] { std::ignore = parse_saved_result(given); },
                testing::ThrowsMessage<Error>(HasSubstr(cause)));
  }
}

TEST(SavedResult, OneOfOtherHardwareIsRefusedUnlessItFitsSomeNodes) {
  Batch batch;
  batch.criteria.saved = healthy_result(3);
  for (int node = 0; node < 3; ++node) batch.add({1, 1}, 2, "H200");
  EXPECT_THAT([&] { require_usable_basis(batch.records, batch.criteria); },
              testing::ThrowsMessage<Error>(HasSubstr("2 x H100, and the nodes have 2 x H200")));
  batch.add_healthy(2);
  require_usable_basis(batch.records, batch.criteria);
  EXPECT_THAT(outcomes_of(batch.finish()),
              ElementsAre(incomplete, incomplete, incomplete, accepted, accepted));
}

}  // namespace
}  // namespace preheat::client
