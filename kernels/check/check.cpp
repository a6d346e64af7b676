#include "kernels/check/check.h"

#include <ctime>

#include "common/error.h"
#include "common/messages.h"
#include "common/text.h"
#include "kernels/backend/host_limits.h"
#include "kernels/backend/module.h"
#include "kernels/check/measurement.h"
#include "kernels/check/peer_copies.h"
#include "kernels/cpu/cpu_device.h"

namespace preheat::kernels::check {
namespace {

using Event = internal::MeasureEvent;

/// CUDA writes GPU- in front of a slice's UUID, where NVML writes MIG-.
bool is_requested(const std::string& found, const internal::MeasureRequest& request) {
  const auto digits = [](std::string_view uuid) { return uuid.substr(uuid.find('-') + 1); };
  return digits(found) == digits(request.uuid()) || found == request.parent_uuid();
}

internal::Measurement measure_gpu(const internal::MeasureRequest& request,
                                  const AnnounceStage& announce) {
  announce(Event::DRIVER);
  auto& driver = backend::load_driver(name_of(request.backend()));
  const int selected = 1 + request.peer_uuids_size();
  if (const int visible = driver.start(); visible != selected) {
    fail(Fault::unavailable, "the runtime shows {} GPUs where {} selected", visible,
         counted(selected, "was", "were"));
  }
  if (request.start_only()) return {};
  if (selected > 1) return measure_peer_copies(driver, request, announce);
  announce(Event::CONTEXT);
  const auto device = driver.open(0);
  announce(Event::PREPARATION);
  if (const auto found = device->facts().gpu_uuid; !is_requested(found, request)) {
    fail(Fault::unavailable, "the runtime opened {} instead", found);
  }
  device->load_kernels();
  return measure_device(*device, request, announce);
}

internal::Measurement measure_cpu(const internal::MeasureRequest& request,
                                  const AnnounceStage& announce) {
  announce(Event::PREPARATION);
  const auto processor = cpu::find_processor();
  const auto plan = cpu::plan_threads(processor.cores, {.quota = backend::cpu_quota()});
  cpu::CpuDevice device(processor.model, plan);
  const auto started = Clock::now();
  const auto ticks = std::clock();
  auto measurement = measure_device(device, request, announce);
  const double running_seconds = static_cast<double>(std::clock() - ticks) / CLOCKS_PER_SEC;
  measurement.set_threads(plan.threads);
  measurement.set_cpu_share(running_seconds / seconds_since(started) / plan.threads);
  return measurement;
}

}  // namespace

void answer_measure_request(Channel& parent) {
  internal::MeasureRequest request;
  if (!parent.receive(request)) return;
  Event event;
  const auto announce = [&](Event::Stage stage) {
    event.set_stage(stage);
    parent.send(event);
  };
  try {
    auto measurement = request.backend() == v1::CPU ? measure_cpu(request, announce)
                                                    : measure_gpu(request, announce);
    *event.mutable_measurement() = std::move(measurement);
  } catch (const WrongAnswer& error) {
    event.set_wrong_answer(printable(error.what()));
  } catch (const std::exception& error) {
    event.set_failure(printable(error.what()));
  }
  parent.send(event);
}

}  // namespace preheat::kernels::check
