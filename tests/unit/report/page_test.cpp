#include "client/report/page.h"

#include <cmath>
#include <limits>

#include <gmock/gmock.h>

#include "client/report/html.h"
#include "tests/unit/report/samples.h"

namespace preheat::client {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string page_of(const v1::Report& report) { return render_page(Assessment(report)); }

/// Every section has something to show. With many nodes, they take their other forms.
v1::Report full_report(int nodes) {
  v1::Report report;
  for (int number = 0; number < nodes; ++number) {
    auto& node = add_node(report, fmt::format("gpu{:03}", number), 8);
    add_result(node, v1::ROOFLINE, 3e12);
    auto& reduce = add_result(node, v1::REDUCE, number == 1 ? 1e12 : 2.9e12);
    reduce.add_startup()->set_seconds(0.3);
    auto& startup = add_result(node, v1::STARTUP, 0);
    startup.add_advice("Build native code.");
    startup.add_scenarios()->mutable_seconds()->set_median(1);
    startup.mutable_scenarios(0)->add_phases()->set_seconds(1);
    auto& survey = add_survey(node, nodes);
    for (int other = 0; other < nodes; ++other) {
      // Neighbouring blocks differ, which is the worst case for the picture's size.
      const double rate = (number / 5 + other / 5) % 2 == 0 ? 20e9 : 16e9;
      if (other != number) add_link(survey, fmt::format("gpu{:03}", other), rate);
    }
    for (const std::uint32_t size : {1, 2, 4}) {
      add_result(node, v1::REDUCE, 1e9).mutable_request()->set_elements(size);
      auto& across = add_result(node, v1::REDUCE, 2.9e12);
      across.mutable_share()->set_nodes(2 * size);
      across.set_run_rate(5e12 * size);
    }
    node.add_tools()->set_hits(number + 1);
  }
  auto& first = *report.mutable_nodes(0);
  fail_gpu(first, 3, v1::SLOW).add_causes("the power brake is on");
  first.mutable_status()->mutable_verdict()->mutable_findings(3)->add_faults();
  first.mutable_status()->mutable_drain_history()->add_drains();
  add_slow_link(*first.mutable_results(3), "gpu000", "gpu002");
  first.mutable_results(1)->add_stragglers();
  first.mutable_status()->add_problems("");
  first.mutable_status()->add_disabled("");
  add_result(first, v1::STENCIL, 0).set_verified(false);
  report.mutable_nodes(1)->add_failed_checks();
  report.mutable_nodes(2)->add_unread("");
  report.add_unanswered()->set_node("dead");
  return report;
}

using Change = std::function<void(Message&, const FieldDescriptor*)>;

/// By reflection, so that a field which the page shows later is covered too.
void change_each(Message& message, FieldDescriptor::CppType type, const Change& change) {
  const auto& access = *message.GetReflection();
  for (int index = 0; index < message.GetDescriptor()->field_count(); ++index) {
    const auto* field = message.GetDescriptor()->field(index);
    if (field->cpp_type() == type) change(message, field);
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
    if (!field->is_repeated()) {
      if (access.HasField(message, field)) {
        change_each(*access.MutableMessage(&message, field), type, change);
      }
      continue;
    }
    for (int element = 0; element < access.FieldSize(message, field); ++element) {
      change_each(*access.MutableRepeatedMessage(&message, field, element), type, change);
    }
  }
}

TEST(Html, TextIsEscapedAndMarkupIsNot) {
  const Html inner("<b title='{}'>{}</b>", "' \"", std::string("<&> {}\x1b\xff µ"));
  EXPECT_EQ(Html("<p>{} {:.1f}</p>", inner, 0.5).markup(),
            "<p><b title='&#39; &quot;'>&lt;&amp;&gt; {}?? µ</b> 0.5</p>");
}

TEST(Page, NoTextFromANodeBecomesMarkup) {
  for (const int nodes : {3, 12}) {
    auto report = full_report(nodes);
    change_each(report, FieldDescriptor::CPPTYPE_STRING, [](Message& message, const auto* field) {
      const std::string markup = "<x>'x\"x";
      const auto& access = *message.GetReflection();
      if (!field->is_repeated()) {
        access.SetString(&message, field, markup + access.GetString(message, field));
        return;
      }
      for (int index = 0; index < access.FieldSize(message, field); ++index) {
        access.SetRepeatedString(&message, field, index,
                                 markup + access.GetRepeatedString(message, field, index));
      }
    });
    const auto page = page_of(report);
    EXPECT_THAT(page, HasSubstr("&lt;x&gt;&#39;x&quot;xthe power brake is on"));
    for (const char* raw : {"<x", "x>'", "'x", "\"x", "&amp;lt;"}) {
      EXPECT_EQ(page.find(raw), std::string::npos) << raw;
    }
  }
}

TEST(Page, FiguresThatAreNoMeasurementsAreNotDrawn) {
  for (const double figure : {0.0, -1.0, std::nan(""), std::numeric_limits<double>::infinity()}) {
    auto report = full_report(3);
    report.mutable_nodes(0)->clear_results();  // Its faults are quoted as the run told them.
    change_each(report, FieldDescriptor::CPPTYPE_DOUBLE, [&](Message& message, const auto* field) {
      message.GetReflection()->SetDouble(&message, field, figure);
    });
    EXPECT_THAT(page_of(report), Not(ContainsRegex("[^a-z](nan|inf)[^a-z]|0\\.00 |-1\\.00")));
  }
}

TEST(Page, AFailedGpuIsIdentifiedForItsVendor) {
  const auto page = page_of(full_report(3));
  const auto card = page.substr(page.find("class=card"), 1000);
  for (const char* fact : {"gpu000 GPU 3", "H100", "<dd>GPU-gpu000-3", "0000:3e:00.0", "580.65",
                           "the power brake is on"}) {
    EXPECT_THAT(card, HasSubstr(fact));
  }
}

TEST(Page, FaultsAndDrainsComeWithWhatToDo) {
  v1::Report report;
  auto& fault = *fail_gpu(add_node(report, "n1"), 0, v1::FAULTY).add_faults();
  fault.set_cause(v1::Fault::GPU_MEMORY);
  fault.set_next_step(v1::Fault::RESET_GPU);
  fault.set_serial("1654");
  auto& drain = *add_node(report, "n2").mutable_status()->mutable_drain_history()->add_drains();
  drain.set_reason("preheat (resume by hand): gpu_hang: GPU 0 hung");
  drain.set_resume_by_hand(true);
  const auto page = page_of(report);
  EXPECT_THAT(page, HasSubstr("1 node with a fault, 1 drained"));
  EXPECT_THAT(page, ContainsRegex("<b>n1</b>[^\n]*gpu_memory[^\n]*reset the GPU[^\n]*1654"));
  EXPECT_THAT(page, ContainsRegex("<b>n2</b>[^\n]*resume by hand[^\n]*>gpu_hang: GPU 0 hung"));
  report.mutable_nodes()->DeleteSubrange(0, 1);
  EXPECT_THAT(page_of(report), HasSubstr("<p class='banner note'>1 node drained</p>"));
}

TEST(Page, WhatIsAbsentComesWithItsCommand) {
  v1::Report report;
  add_result(add_node(report, "n1:9000"), v1::ROOFLINE, 3e12);
  add_node(report, "n2:9000").mutable_status()->clear_verdict();
  const auto page = page_of(report);
  for (const char* command :
       {"check -w 'n2:9000'", "bench roofline -w 'n2'", "bench stencil -w 'n[1-2]'",
        "bench links -w 'n[1-2]'", "run -- CMD"}) {
    EXPECT_THAT(page, HasSubstr(fmt::format("<code>preheat {}</code>", command)));
  }
}

TEST(Page, StaysSmallAt500NodesAndStillShowsOneSlowLink) {
  auto report = full_report(500);
  for (int number = 100; number < 500; ++number) {
    for (int gpu = 0; gpu < 8; ++gpu) fail_gpu(*report.mutable_nodes(number), gpu, v1::SLOW);
  }
  fail_gpu(*report.mutable_nodes(499), 7, v1::MISSING);
  const auto page = page_of(report);
  EXPECT_LT(page.size(), 300'000);
  EXPECT_NE(page.find("<path class=l3 d='M0 0h1v1h-1z'/>"), std::string::npos);
  EXPECT_LT(page.find("GPU-gpu499-7 failed"), page.find("id=verdicts"));
  EXPECT_LT(page.find("gpu[100-499]"), page.find("id=verdicts"));
}

}  // namespace
}  // namespace preheat::client
