#include "client/hooks/job_end.h"

#include <gtest/gtest.h>

#include "common/messages.h"

namespace preheat::client {
namespace {

v1::Job job_with_one_hit() {
  v1::Job job;
  EXPECT_TRUE(from_json(R"({"id": "7", "node": "n1", "delay_seconds": 2,
      "verdict": {"outcome": "PASS"}, "activity": {"tools": [{"tool": "triton", "hits": 1}]},
      "diagnosis": {"culprit": "APPLICATION",
                    "evidence": [{"text": "Xid 31", "culprit": "APPLICATION"}]}})",
                        job));
  return job;
}

TEST(JobEndLine, TheNodesFaultTakesThePlaceOfTheSummary) {
  auto job = job_with_one_hit();
  EXPECT_EQ(job_end_line(job, false), "");
  EXPECT_EQ(job_end_line(job, true).find("preheat: job 7 on n1: triton: 1 hit, 0 misses"), 0U);
  job.mutable_diagnosis()->set_culprit(v1::Diagnosis::NODE);
  auto& evidence = *job.mutable_diagnosis()->add_evidence();
  evidence.set_text("Xid 79");
  evidence.set_culprit(v1::Diagnosis::NODE);
  for (const bool wants_summary : {false, true}) {
    EXPECT_EQ(job_end_line(job, wants_summary),
              "preheat: node n1 was at fault in job 7: Xid 79; see: preheat job 7");
  }
}

TEST(JobEndLine, AJobThatUsedNoCacheGetsNoSummary) {
  auto job = job_with_one_hit();
  auto& use = *job.mutable_activity()->mutable_tools(0);
  use.clear_hits();
  use.add_causes(v1::ToolUse::MULTI_NODE);
  EXPECT_EQ(job_end_line(job, true), "");
}

TEST(JobEndLine, AUsersPathStaysInOneLine) {
  auto job = job_with_one_hit();
  job.mutable_activity()->set_store_problem("/home/a\nb\x1b[2J%n");
  EXPECT_NE(job_end_line(job, true).find("/home/a b?[2J%n; start"), std::string::npos);
}

}  // namespace
}  // namespace preheat::client
